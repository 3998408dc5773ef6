"""The geometry that is drawn, read back from the artists and checked against independent formulas."""

import warnings
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known import EVERY, HIGH, LINE_X, LINE_Y, LOW, QUARTER, THREE_QUARTERS, XOR, bernoulli_kl, kl, mean_is
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.optimize import minimize, minimize_scalar
from scipy.special import logsumexp, rel_entr
from sklearn.datasets import load_digits, make_moons
from sklearn.svm import SVC

import ssvm_cvx as sv
from ssvm_cvx import plots
from ssvm_cvx.features import indicators, kernel, linear, polynomial

Z = np.array([0, 3, 4])
PI0, PI1 = sv.pmf([0.6, 0.3, 0.1], Z), sv.pmf([0.15, 0.2, 0.65], Z)
MOONS = make_moons(60, noise=0.2, random_state=0)
STEP_Z = np.linspace(0, 1, 40)
FLAT, STEP = sv.pmf(np.full(40, 1 / 40), STEP_Z), sv.pmf(np.where(STEP_Z > 0.5, 0.04, 0.01), STEP_Z)


def new():
    return FigureCanvasAgg(Figure(figsize=(6.4, 4.8), layout="constrained")).figure.add_subplot()


def find(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def xy(ax, gid):
    (artist,) = find(ax, gid)
    for getter in ("get_xydata", "get_xy"):
        if hasattr(artist, getter):
            return np.asarray(getattr(artist, getter)(), float)
    return np.asarray(artist.get_offsets())


def pmfs(ax, gid):
    """Points of the triangle, as laws."""
    return np.maximum(
        np.c_[xy(ax, gid), np.ones(len(xy(ax, gid)))] @ np.linalg.inv(np.c_[xy(ax, "simplex")[:3], [1] * 3]), 0
    )


def offsets(ax, gid):
    """Signed distances from the drawn hyperplane, as shares of the Axes."""
    (start, end), points = (ax.transLimits.transform(xy(ax, name)) for name in ("hyperplane", gid))
    along = (end - start) / np.linalg.norm(end - start)
    return (points - start) @ [along[1], -along[0]]


def assert_touching(ax, gids, tolerance=1e-5):
    """Each region reaches the hyperplane and does not cross it, and two lie on opposite sides."""
    sign = np.sign(offsets(ax, gids[0]).mean())
    for gid, side in zip(gids, (sign, -sign), strict=False):
        assert (side * offsets(ax, gid)).min() == pytest.approx(0, abs=tolerance)
        assert (side * offsets(ax, gid)).max() > 1e-3


def assert_legible(ax):
    ax.figure.canvas.draw()
    texts = [ax.title, *ax.texts, *(ax.get_legend().texts if ax.get_legend() else [])]
    for axis in (ax.xaxis, ax.yaxis) if ax.axison else ():
        low, high = sorted(axis.get_view_interval())
        ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
        texts += [axis.label, axis.offsetText, *(label for at, label in ticks if low <= at <= high)]
    boxes = [(text.get_text(), text.get_window_extent().padded(-0.5)) for text in texts if text.get_text()]
    page = ax.figure.bbox.padded(2)
    assert [text for text, box in boxes if not (page.contains(*box.min) and page.contains(*box.max))] == []
    assert [(a, b) for (a, first), (b, second) in combinations(boxes, 2) if first.overlaps(second)] == []


def clouds(n=150, d=2, seed=0):
    rng = np.random.default_rng(seed)
    return rng.exponential(size=(n, d)), rng.normal(1.8, 0.8, size=(n, d))


def cramer(rows, mean):
    return -minimize(lambda r: logsumexp((rows - mean) @ r) - np.log(len(rows)), np.zeros(rows.shape[1])).fun


@pytest.mark.parametrize("name", EVERY)
def test_every_solution_has_a_legible_picture(name):
    with warnings.catch_warnings(action="error"):
        ax = new()
        assert EVERY[name].build().solve().plot(ax) is ax
        assert_legible(ax)
    assert ax.has_data() and "nan" not in ax.get_title()


def test_every_figure_draws_or_refuses_every_solution():
    figures = (plots.plot_simplex, plots.plot_rates, plots.plot_classes, plots.plot_laws, plots.plot_function)
    ax = new()
    for known in EVERY.values():
        solution = known.build().solve()
        for figure in figures:
            try:
                assert figure(solution, ax) is ax
            except sv.InputError as error:
                assert "solution.plot()" in str(error)
            for artist in [*ax.lines, *ax.patches, *ax.collections, *ax.texts]:
                artist.remove()


@pytest.mark.parametrize("name", ["max margin", "soft margin", "exponent", "robust divergence", "robust exponent"])
@pytest.mark.parametrize("limit", [1, 5])
def test_an_inaccurate_solution_says_so(name, limit):
    with pytest.warns(sv.InaccurateWarning):
        solution = EVERY[name].build().solve("SCS", tol=1e-15, max_iters=limit)
    assert "inaccurate" in solution.plot(new()).get_title()


def test_makes_its_own_axes():
    ax = sv.max_margin(LINE_X, LINE_Y).solve().plot()
    assert plt.fignum_exists(ax.figure.number)
    plt.close(ax.figure)


laws = st.lists(st.floats(0.05, 1), min_size=3, max_size=3).map(lambda p: np.array(p) / sum(p))


@given(laws, laws, st.floats(0.1, 0.8), st.sampled_from([linear(), indicators(), polynomial(2)]))
def test_the_balls_in_the_simplex_are_true_and_touch(p0, p1, share, features):
    pi0, pi1 = sv.pmf(p0, Z), sv.pmf(p1, Z)
    eta = share * sv.mismatched_divergence(pi1, pi0, features).solve().value
    if eta < 2e-3:
        return
    solution = sv.error_exponent(pi0, pi1, features, eta).solve()
    ax = solution.plot(new())
    assert_touching(ax, ["ball0", "ball1"])
    for side, (p, radius) in enumerate([(p0, eta), (p1, solution.value)]):
        outline = pmfs(ax, f"ball{side}")
        divergences = rel_entr(outline, p).sum(axis=1)
        assert divergences.max() < radius * (1 + 1e-4)
        assert divergences[outline.min(axis=1) > 1e-4] == pytest.approx(radius, rel=1e-4)
        assert pmfs(ax, f"centre{side}")[0] == pytest.approx(p)
        assert offsets(ax, f"witness{side}") == pytest.approx(0, abs=1e-6)


def test_one_feature_gives_strips_that_meet_on_the_hyperplane():
    ax = sv.error_exponent(PI0, PI1, linear(), 0.1).solve().plot(new())
    assert_touching(ax, ["mismatched0", "mismatched1"])
    means = pmfs(ax, "mismatched0") @ Z
    for mean in (means.min(), means.max()):
        rate = -minimize_scalar(lambda r, mean=mean: logsumexp(r * (Z - mean), b=PI0.weights)).fun
        assert rate == pytest.approx(0.1, rel=1e-4)
    assert not find(sv.error_exponent(PI0, PI1, indicators(), 0.1).solve().plot(new()), "mismatched0")


def test_symbols_are_matched_by_value():
    turned = sv.pmf(PI1.weights[::-1], Z[::-1])
    ax = sv.error_exponent(PI0, turned, linear(), 0.1).solve().plot(new())
    assert pmfs(ax, "centre1")[0] == pytest.approx(PI1.weights)


def test_a_class_and_its_ball():
    solution = sv.robust_divergence(sv.pmf([0.15, 0.3, 0.55]), mean_is(0.8)).solve()
    ax = solution.plot(new())
    assert_touching(ax, ["ball0"])
    assert offsets(ax, "centre1") == pytest.approx(0, abs=1e-7)
    assert pmfs(ax, "class0") @ [0, 1, 2] == pytest.approx(0.8)
    outline, t = pmfs(ax, "ball0"), np.linspace(0, 0.4, 2001)
    members = np.column_stack([0.2 + t, 0.8 - 2 * t, t]).clip(0)
    distances = rel_entr(outline[outline.min(axis=1) > 1e-3, None], members).sum(axis=2).min(axis=1)
    assert distances == pytest.approx(solution.value, rel=0.02)


def test_two_classes_with_bounds():
    low = sv.MomentClass(linear(), lower=[0.3], upper=[0.5], support=[0, 1, 2])
    ax = sv.robust_exponent(low, mean_is(1.5), 0.1).solve().plot(new())
    assert_touching(ax, ["ball0", "ball1"])
    assert set((pmfs(ax, "class0") @ [0, 1, 2]).round(6)) == {0.3, 0.5}


def test_balls_in_moment_space_are_level_sets_of_the_rate():
    a, b = clouds()
    solution = sv.error_exponent(sv.samples(a), sv.samples(b), linear(), 0.1).solve()
    ax = solution.plot(new())
    assert solution.hyperplane(xy(ax, "hyperplane")) == pytest.approx([0, 0], abs=1e-9)
    for rows, gid, radius in ((a, "ball0", 0.1), (b, "ball1", solution.value)):
        assert [cramer(rows, mean) for mean in xy(ax, gid)[::12]] == pytest.approx(
            [radius] * len(xy(ax, gid)[::12]), rel=1e-4
        )
    assert_legible(ax)


@pytest.mark.parametrize(
    ("n", "d", "units", "shift", "features", "ridge"),
    [
        (150, 2, [1e9, 1e-9], 0, linear(), 0),
        (150, 2, 1, 1e7, linear(), 0),
        (150, 5, [1, 1e6, 1, 1e-6, 1], 0, linear(), 0),
        (150, 1, 1, 1000, polynomial(2), 0),
        (150, 2, 1, 0, linear(), 1),
        (40, 2, 1, 0, kernel(), 1),
        (8000, 2, 1, 0, linear(), 0),
    ],
)
def test_balls_touch_whatever_the_features(n, d, units, shift, features, ridge):
    pi0, pi1 = (sv.samples(rows * units + shift) for rows in clouds(n, d))
    ax = sv.error_exponent(pi0, pi1, features, 0.1, ridge).solve().plot(new())
    assert_touching(ax, ["ball0", "ball1"], 1e-3 if n > 3000 else 1e-5)
    assert offsets(ax, "witness0") == pytest.approx(0, abs=1e-5)
    assert_legible(ax)


def test_a_divergence_has_one_ball_with_mu_on_the_hyperplane():
    a, b = clouds()
    ax = sv.mismatched_divergence(sv.samples(b), sv.samples(a), linear()).solve().plot(new())
    assert_touching(ax, ["ball0"])
    assert xy(ax, "centre1")[0] == pytest.approx(b.mean(axis=0)) and not find(ax, "ball1")


def test_rate_functions_of_two_coins():
    ax = sv.error_exponent(QUARTER, THREE_QUARTERS, linear(), bernoulli_kl(0.4, 0.25)).solve().plot(new())
    for gid, bias in (("rate0", 0.25), ("rate1", 0.75)):
        means, rates = xy(ax, gid).T
        assert rates == pytest.approx([bernoulli_kl(mean, bias) for mean in means.clip(0, 1)], abs=1e-5)
    assert xy(ax, "hyperplane")[:, 0] == pytest.approx(0.4)


def test_the_hard_margin():
    X = np.array([[-2, 0], [-1, 2], [3, 4], [6, 3], [5, 9]])
    ax = sv.max_margin(X, [0, 0, 1, 1, 1]).solve().plot(new())
    assert xy(ax, "nearest") == pytest.approx(np.array([[-1, 2], [3, 4]]), abs=1e-6)
    assert xy(ax, "hyperplane") @ [2, 1] == pytest.approx(5)
    assert xy(ax, "margin")[:4] @ [2, 1] == pytest.approx([0, 0, 10, 10], abs=1e-6)
    assert not find(ax, "slack") and ax.get_aspect() == 1


def test_the_soft_margin_agrees_with_libsvm():
    X, y = MOONS
    ax, peer = sv.soft_margin(X, y).solve().plot(new()), SVC(kernel="linear", tol=1e-8).fit(X, y)
    assert sorted(map(tuple, xy(ax, "support"))) == sorted(map(tuple, peer.support_vectors_))
    starts, ends = np.array(find(ax, "slack")[0].get_segments()).transpose(1, 0, 2)
    margins = (2 * y - 1) * peer.decision_function(X)
    assert abs(peer.decision_function(ends)) == pytest.approx(1, abs=1e-4)
    lengths = np.linalg.norm(ends - starts, axis=1) * np.linalg.norm(peer.coef_)
    assert np.sort(lengths) == pytest.approx(np.sort(1 - margins[margins < 1 - 1e-4]), abs=1e-4)
    assert_legible(ax)


def test_a_kernel_boundary_agrees_with_libsvm():
    ax = sv.soft_margin(*MOONS, 10, kernel(gamma=1)).solve().plot(new())
    boundary = find(ax, "hyperplane")[0].get_paths()[0].vertices
    assert len(boundary) > 50
    assert SVC(C=10, gamma=1, tol=1e-8).fit(*MOONS).decision_function(boundary) == pytest.approx(0, abs=0.02)


def test_inseparable_classes_show_a_shared_point():
    ax = sv.max_margin(*XOR).solve().plot(new())
    assert xy(ax, "nearest") == pytest.approx(1) and not find(ax, "hyperplane")


def test_digits_keep_their_margin_when_projected():
    X, y = load_digits(return_X_y=True)
    solution = sv.max_margin(X[np.isin(y, (7, 8))], y[np.isin(y, (7, 8))]).solve()
    ax = solution.plot(new())
    assert [-xy(ax, "points0")[:, 0].max(), xy(ax, "points1")[:, 0].min()] == pytest.approx([4.7625946] * 2)
    assert np.diff(xy(ax, "nearest"), axis=0)[0] == pytest.approx([2 * 4.7625946, 0], abs=1e-5)
    ax = plots.plot_coefficient_image(solution.hyperplane, (8, 8), new())
    assert np.array_equal(ax.images[0].get_array().ravel(), solution.hyperplane.coef)
    assert sum(ax.images[0].get_clim()) == 0
    assert_legible(ax)


@pytest.mark.parametrize(
    ("X", "features"),
    [
        (np.array([[0.1, 1], [0.2, 3], [5, 2], [7, 4]]), np.log),
        (np.array([0, 1, 2, 3]), lambda z: np.eye(4)[z]),
        (np.array(list("abcd")), indicators()),
        (pd.DataFrame({"colour": list("rrgb"), "size": [1, 2, 1, 2]}), indicators()),
        (np.array([0, 1, 2, 3]), [[0, 1], [1, 0], [3, 3], [4, 5]]),
        (LINE_X, kernel()),
        (np.column_stack([LINE_X, LINE_X, [7] * 4]), None),
        (LINE_X * 1e-8, None),
    ],
)
def test_features_that_exist_only_at_the_data(X, features):
    ax = sv.max_margin(X, LINE_Y, features).solve().plot(new())
    assert len(xy(ax, "points0")) == len(xy(ax, "points1")) == 2 and find(ax, "hyperplane")
    assert_legible(ax)


def test_the_curve_of_two_coins():
    eta = bernoulli_kl(0.4, 0.25)
    ax = plots.plot_exponent_curve(sv.exponent_curve(QUARTER, THREE_QUARTERS, linear()), new(), eta=eta)
    assert xy(ax, "chernoff")[0] == pytest.approx([bernoulli_kl(0.5, 0.25)] * 2)
    assert xy(ax, "touching")[0] == pytest.approx([eta, bernoulli_kl(0.4, 0.75)])
    run, rise = np.diff(xy(ax, "tangent"), axis=0)[0]
    assert rise / run == pytest.approx(np.log(2 / 9) / np.log(2))  # the ratio of the two divergences' derivatives
    assert_legible(ax)


def test_the_curve_lies_between_its_tangent_and_hoeffdings():
    ax = sv.exponent_curve(PI0, PI1, linear()).plot(new())
    etas, betas = xy(ax, "curve").T
    assert (np.interp(etas, *xy(ax, "tangent").T) <= betas + 1e-9).all()
    assert (xy(ax, "hoeffding")[:, 1] > betas).all()
    assert xy(ax, "hoeffding")[0, 1] == pytest.approx(kl(PI0.weights, PI1.weights))


def test_curves_with_no_hoeffding_or_no_finite_part():
    assert not find(sv.exponent_curve(*map(sv.samples, clouds()), linear(), [0.2, 0.1]).plot(new()), "hoeffding")
    for etas in ([0.1], [0.1, 0.5, 1]):
        ax = sv.exponent_curve(LOW, HIGH, linear(), etas).plot(new())
        assert find(ax, "infinite")
        assert_legible(ax)


def test_f_star_approaches_the_likelihood_ratio():
    def distance(features):
        ax = plots.plot_function(sv.error_exponent(FLAT, STEP, features, 0.05).solve(), new())
        assert xy(ax, "ratio")[:, 1] == pytest.approx(np.log(STEP.weights * 40))
        return abs(np.interp(STEP_Z, *xy(ax, "function").T) - xy(ax, "ratio")[:, 1]).mean()

    assert distance(indicators()) < 1e-6 < distance(polynomial(7)) < distance(linear()) / 1.5


def test_the_worst_case_law_on_an_interval_has_cantellis_two_atoms():
    ax = EVERY["robust divergence, interval"].build().solve().plot(new())
    assert np.ravel(sorted(xy(ax, "law0").tolist())) == pytest.approx([0.3 - 0.01 / 0.3, 0.9, 0.6, 0.1], abs=1e-3)


@pytest.mark.parametrize("n", [100, 20_000])
def test_many_points_become_distribution_functions(n):
    z = np.random.default_rng(0).normal(size=n)
    ax = sv.robust_divergence(sv.samples(z), sv.MomentClass(linear(), [0.2], support="observed")).solve().plot(new())
    x, heights = xy(ax, "law1")[1:].T
    assert heights == pytest.approx(np.searchsorted(np.sort(z), x, "right") / n) and len(x) < 2100
    x, heights = xy(ax, "law0").T
    assert x[1:] @ np.diff(heights) == pytest.approx(0.2, abs=0.01)


def test_solver_accuracy_keeps_a_solver_that_failed():
    table = sv.error_exponent(PI0, PI1, linear(), 0.1).compare(["NEWTON", "SCS", "NO SUCH"])
    ax = plots.plot_solver_accuracy(table, new())
    row = table.iloc[2]
    assert xy(ax, "SCS dual")[0] == pytest.approx([row.build_seconds + row.solve_seconds, row.gap], rel=1e-9, abs=0)
    assert "NO SUCH, dual: no bracket" in [text.get_text() for text in ax.get_legend().texts]
    assert_legible(ax)


def test_turned_tick_labels_push_the_legend_down():
    names = [f"category {k:05}" for k in range(8)]
    mu, pi = sv.counts(range(1, 9), names), sv.pmf([1 / 8] * 8, names)
    assert_legible(plots.plot_laws(sv.mismatched_divergence(mu, pi, indicators()).solve(), new()))


def test_users_text_stays_text():
    names = [r"$\broken{$", "_x_", "a very long name " * 9]
    X, y = pd.DataFrame(MOONS[0], columns=[names[0], names[2]]), np.array(names[:2])[MOONS[1]]
    ax = sv.soft_margin(X, y).solve().plot(new())
    assert_legible(ax)
    ax = plots.plot_classes(sv.soft_margin(X, y).solve(), new(), labels=names[:2])
    assert "_x_" in [text.get_text().strip() for text in ax.get_legend().texts]
    solution = sv.error_exponent(sv.pmf(PI0.weights, names), sv.pmf(PI1.weights, names), indicators(), 0.1).solve()
    for figure in (plots.plot_simplex, plots.plot_laws, plots.plot_function):
        assert_legible(figure(solution, new()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: plots.plot_solution(sv.max_margin(LINE_X, LINE_Y)), "what solve"),
        (lambda s: plots.plot_simplex(s), "solution.plot"),
        (lambda s: plots.plot_simplex(sv.error_exponent(FLAT, STEP, linear(), 0.1).solve()), "three symbols"),
        (lambda s: plots.plot_classes(s, labels=["one"]), "two names"),
        (lambda s: plots.plot_coefficient_image(s.hyperplane, (8, 8)), "shape"),
        (lambda s: plots.plot_coefficient_image(None, (8, 8)), "inseparable"),
        (lambda s: plots.plot_exponent_curve(s), "exponent_curve"),
        (lambda s: plots.plot_solver_accuracy(s), "compare"),
        (lambda s: plots.explore(print, eta=None), "eta"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(sv.InputError, match=message):
        call(sv.max_margin(LINE_X, LINE_Y).solve())
