"""Sets, restrictions and audits, read back from the artists and checked against independent formulas."""

import cvxpy as cp
import numpy as np
import pytest
from composed_problems import HYPOTHESES, QUANTITIES, RESTRICTIONS
from scipy import stats
from scipy.optimize import brentq, linprog
from scipy.special import rel_entr
from test_plots import MOONS, PI0, PI1, Z, assert_legible, assert_touching, clouds, find, new, offsets, pmfs, xy

import ssvm_cvx as sv
from ssvm_cvx import plots, sets
from ssvm_cvx.features import indicators, linear, polynomial
from ssvm_cvx.programs.program import Program
from ssvm_cvx.quantities.exponent import Exponent

FIVE = np.arange(5.0)
A, B = np.array([0.4, 0.3, 0.15, 0.1, 0.05]), np.array([0.05, 0.15, 0.2, 0.2, 0.4])
GRID = np.linspace(-4, 5, 61)
BELLS = [bell / bell.sum() for bell in np.exp(-((GRID - [[0], [1]]) ** 2) / 2)]
NOISY = [sets.contamination(sv.pmf(bell, GRID), 0.05) for bell in BELLS]


def test_sets_on_the_simplex_have_their_true_outlines():
    program = sv.error_exponent(sets.contamination(PI0, 0.1), sets.relative_entropy(PI1, 0.02), indicators(), 0.03)
    ax = (solution := program.solve()).plot(new())
    corners = 0.9 * PI0.weights + 0.1 * np.eye(3)
    assert abs(pmfs(ax, "class0")[:, None] - corners).max(axis=2).min(axis=0).max() < 1e-6
    assert rel_entr(pmfs(ax, "class1"), PI1.weights).sum(axis=1) == pytest.approx(0.02, abs=1e-6)
    assert len(xy(ax, "class1")) > 24
    for k, member in enumerate(solution.least_favourable):
        assert pmfs(ax, f"member{k}")[0] == pytest.approx(member.weights)
    assert_touching(ax, ["ball0", "ball1"], 1e-4)
    assert_legible(ax)


def test_a_wasserstein_ball_of_moments_reaches_as_far_as_the_best_plan():
    ball = sets.wasserstein(sv.pmf(A, FIVE), 0.3)
    ax = sv.mismatched_divergence(sets.total_variation(sv.pmf(B, FIVE), 0.1), ball, polynomial(2)).solve().plot(new())
    for direction in np.random.default_rng(0).normal(size=(8, 2)) * [4, 1]:
        scores, cost = np.c_[FIVE, FIVE**2] @ direction, abs(FIVE[:, None] - FIVE).reshape(1, -1)
        plan = linprog(-np.tile(scores, 5), cost, [0.3], np.kron(np.eye(5), np.ones(5)), A)
        assert (xy(ax, "class0") @ direction).max() == pytest.approx(-plan.fun, abs=1e-3)
    assert_touching(ax, ["ball0", "class1"], 1e-4)
    assert_legible(ax)


def test_hubers_clipping_is_drawn_against_the_nominal_ratio():
    ax = sv.chernoff_information(*NOISY, indicators()).solve().plot(new())
    c = brentq(lambda c: 0.95 * np.maximum(BELLS[0], BELLS[1] / c).sum() - 1, 1, 100)
    assert xy(ax, "ratio")[:, 1] == pytest.approx(GRID - 0.5)
    assert xy(ax, "function")[:, 1] == pytest.approx(np.clip(GRID - 0.5, -np.log(c), np.log(c)), abs=5e-3)
    (strip,) = ax.child_axes
    assert xy(strip, "law0")[:, 1] == pytest.approx(0.95 * np.maximum(BELLS[0], BELLS[1] / c), abs=1e-5)
    assert find(strip, "nominal1") and "nominal π¹" in [text.get_text() for text in ax.get_legend().texts]
    assert_legible(ax)


def test_the_curve_of_sets_is_theirs_and_not_a_typical_members():
    ax = sv.exponent_curve(*NOISY, indicators(), [0.0, 0.05, 0.1]).plot(new(), eta=0.02)
    assert xy(ax, "touching")[0, 1] == pytest.approx(sv.robust_exponent(*NOISY, 0.02).solve().value, rel=1e-5)
    assert xy(ax, "chernoff")[0, 0] == pytest.approx(0.065, abs=1e-3)
    assert xy(ax, "nominal")[:, 1] == pytest.approx((1 - np.sqrt([0, 0.1, 0.2])) ** 2 / 2, abs=1e-3)
    assert "in-sample" not in ax.get_title()
    assert "in-sample" in sv.exponent_curve(*map(sv.samples, clouds()), linear(), [0.1]).plot(new()).get_title()


@pytest.mark.parametrize("points", [3, 5])
def test_a_penalised_tests_balls_reach_its_hyperplane(points):
    laws = [sets.total_variation(sv.pmf(p[:points] / p[:points].sum()), 0.02) for p in (A, B)]
    solution = sv.error_exponent(*laws, polynomial(2), 0.01).with_penalty(lambda r: 0.05 * cp.norm1(r)).solve()
    assert_touching(solution.plot(new()), ["ball0", "ball1"], 1e-4)


def test_a_restricted_margin_has_its_own_band_and_few_support_vectors():
    X, y = np.array([[0, 0], [-1, 3], [-3, -3], [2, 2], [5, 2], [6, 6.0]]), np.repeat([0, 1], 3)
    ax = sv.max_margin(X, y).with_penalty(lambda r: 0.3 * cp.norm1(r)).solve().plot(new())
    nearest = min(abs(offsets(ax, gid)).min() for gid in ("points0", "points1"))
    assert abs(offsets(ax, "margin")) == pytest.approx(nearest) and len(xy(ax, "support")) <= 3


@pytest.mark.parametrize(("quantity", "index"), list(zip(QUANTITIES, range(6), strict=True)))
def test_every_quantity_draws_sets_and_restrictions(quantity, index):
    first, second = (HYPOTHESES[name] for name in list(HYPOTHESES)[::-1][2 * index : 2 * index + 2])
    program = QUANTITIES[quantity](first(A, FIVE), second(B, FIVE), polynomial(2), 0.02)
    solution = RESTRICTIONS["ball"](program).solve()
    for figure in (plots.plot_sets, plots.plot_laws, plots.plot_rates):
        ax = figure(solution, new())
        assert f"{solution.value:.4g}" in ax.get_title() and len(ax.get_legend().texts) >= 3


def test_a_new_quantity_needs_no_edit_in_the_figures():
    class Renamed(Exponent):
        name, symbol = "a_new_one", "N"

    ax = Program(Renamed(PI0, PI1, linear(), 0.1)).solve().plot(new())
    assert ax.get_title().startswith("N(0.1) = ")
    assert_touching(ax, ["ball0", "ball1"])


def test_an_audited_test_is_drawn_beside_the_optimum():
    audit = sv.error_exponent(PI0, PI1, polynomial(2), 0.1).audit(([1, 0], -2))
    ax = audit.plot(new())
    ends = np.c_[xy(ax, "audited"), [1, 1]] @ np.linalg.inv(np.c_[xy(ax, "simplex")[:3], [1] * 3])
    assert ends @ Z == pytest.approx([2, 2]) and f"{audit.achieved:.4g}" in ax.get_title()
    assert_touching(ax, ["ball0", "ball1"])
    ax = sv.soft_margin(*MOONS).audit(([0.2, -1], 0.1)).plot(new())
    assert xy(ax, "audited") @ [0.2, -1] == pytest.approx([-0.1, -0.1])
    assert_legible(ax)


def test_in_many_dimensions_both_hyperplanes_are_seen_edge_on():
    first, second = clouds(40, 4)
    audit = sv.soft_margin(np.r_[first, second], np.repeat([0, 1], 40)).audit(([1, 1, 0, 0], -3))
    ax = audit.plot(new())
    assert xy(ax, "points0") == pytest.approx(np.c_[audit.optimum.hyperplane(first), first[:, :2].sum(axis=1) - 3])
    assert xy(ax, "audited")[:, 1] == pytest.approx([0, 0], abs=1e-9)


def test_an_audited_function_crosses_the_threshold_where_its_test_does():
    ax = sv.error_exponent(*NOISY, indicators(), 0.02).audit((GRID, -0.7)).plot(new())
    x, values = xy(ax, "audited").T
    assert np.interp(xy(ax, "hyperplane")[0, 1], values, x) == pytest.approx(0.7)


def test_a_test_of_several_observations_is_drawn_on_the_symbols():
    solution = sv.neyman_pearson(sv.pmf(A), sv.pmf(B), 0.1, n=3).solve()
    assert xy(plots.plot_function(solution, new()), "function")[:, 1] == pytest.approx(np.log(B / A))


def test_chains_are_not_given_the_balls_of_independent_draws():
    program = sv.error_exponent(sv.markov([[0.5, 0.5]] * 2), sv.markov([[0.9, 0.1], [0.1, 0.9]]), indicators(), 0.1)
    solution = program.solve()
    with pytest.raises(sv.InputError, match=r"solution\.plot"):
        plots.plot_rates(solution)
    ax = program.audit(solution.hyperplane).plot(new())
    assert xy(ax, "audited") == pytest.approx(xy(ax, "function"), abs=1e-4) and not find(ax, "ratio")


def test_a_figure_that_cannot_be_drawn_says_why():
    with pytest.raises(sv.InputError, match="sets of laws"):
        plots.plot_sets(sv.error_exponent(PI0, PI1, linear(), 0.1).solve())
    with pytest.raises(sv.InputError, match=r"audit\.plot"):
        plots.plot_rates(sv.error_exponent(PI0, PI1, polynomial(2), 0.1).audit(([1, 0], -2)))


@pytest.mark.parametrize("family, reach", [(stats.norm, 6), (stats.cauchy, 30)])
def test_densities_are_drawn_where_their_mass_is(family, reach):
    solution = sv.chernoff_information(family(), family(1), indicators()).solve()
    z, heights = xy(plots.plot_laws(solution, new()), "law1").T
    assert -reach < z.min() < -3 and 4 < z.max() < reach
    assert heights[[1, -1]] == pytest.approx(family(1).cdf(z[[1, -1]]), abs=0.005)


def test_a_lattice_has_no_function_between_its_points():
    solution = sv.chernoff_information(stats.poisson(3), stats.poisson(6), indicators()).solve()
    z, drawn = xy(plots.plot_function(solution, new()), "function").T
    assert drawn == pytest.approx(z * np.log(2) - 3, abs=1e-6) and len(z) < 25


def test_a_set_round_a_density_shows_its_member_and_not_the_quadrature():
    ball = sets.relative_entropy(stats.norm(1), 0.02)  # its member of least mean is N(0.8, 1)
    ax = sv.mismatched_divergence(ball, stats.norm(), linear()).solve().plot(new())
    z, heights = xy(ax.child_axes[0], "law1").T
    assert heights == pytest.approx(stats.norm(0.8).cdf(z), abs=0.03)
