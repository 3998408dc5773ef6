"""The paper's propositions, published figures, and the answers of other libraries."""

from math import log

import numpy as np
import pytest
from known import QUARTER, THREE_QUARTERS, UNIT, bernoulli_kl, kl
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.special import logsumexp
from sklearn.datasets import load_breast_cancer, load_digits, load_wine, make_moons
from sklearn.svm import SVC
from statsmodels.emplike.descriptive import DescStat

import ssvm_cvx as sv
from ssvm_cvx.features import indicators, kernel, linear, polynomial

RNG = np.random.default_rng(7)
P, Q = RNG.dirichlet(np.ones(9), 2)
PSI = RNG.normal(size=(9, 2))
DIE = sv.pmf([1 / 6] * 6, alphabet=range(1, 7))


def geometric(s):
    return P ** (1 - s) * Q**s / (P ** (1 - s) * Q**s).sum()


@pytest.mark.parametrize("everything", [indicators(), np.eye(9), kernel("rbf", gamma=1e-3)])
def test_with_every_function_the_quantities_are_the_classical_ones(everything):
    pi0, pi1 = sv.pmf(P), sv.pmf(Q)
    assert sv.mismatched_divergence(pi1, pi0, everything).solve().value == pytest.approx(kl(Q, P), rel=1e-12)
    hoeffding = kl(geometric(brentq(lambda s: kl(geometric(s), P) - 0.1, 0, 1, xtol=1e-15)), Q)
    assert sv.error_exponent(pi0, pi1, everything, 0.1).solve().value == pytest.approx(hoeffding, rel=1e-10)
    chernoff = -minimize_scalar(lambda s: log((P ** (1 - s) * Q**s).sum()), bounds=(0, 1), options={"xatol": 1e-10}).fun
    assert sv.chernoff_information(pi0, pi1, everything).solve().value == pytest.approx(chernoff, rel=1e-10)
    assert sv.mismatched_variation(pi1, pi0, everything).solve().value == pytest.approx(abs(P - Q).sum() / 2, rel=1e-10)


def test_proposition_2_1_the_log_class_gives_the_worst_case_divergence():
    def negative(r):  # eq. 11 as printed, with f = log(r·ψ) and ψ₁ = 1
        ell = 1 + PSI @ r
        return np.inf if ell.min() <= 0 else log(P @ ell) - Q @ np.log(ell)

    solution = sv.robust_divergence(sv.pmf(Q), sv.MomentClass.of(sv.pmf(P), PSI)).solve()
    worst = solution.witnesses[0].weights
    assert worst @ PSI == pytest.approx(P @ PSI)
    assert solution.value == pytest.approx(kl(Q, worst))
    assert solution.value == pytest.approx(-minimize(negative, [0, 0], method="Nelder-Mead", tol=1e-12).fun)


def test_proposition_2_2_the_two_representations_agree():
    def divergence(mean, pi):
        return -minimize(lambda r: logsumexp(PSI @ r, b=pi) - mean @ r, [0, 0], tol=1e-12).fun

    eta = divergence(Q @ PSI, P) / 3
    ball = {"type": "ineq", "fun": lambda mean: eta - divergence(mean, P)}
    first = minimize(divergence, P @ PSI, args=(Q,), constraints=ball, tol=1e-12).fun
    assert sv.error_exponent(sv.pmf(P), sv.pmf(Q), PSI, eta).solve().value == pytest.approx(first, rel=1e-5)


@pytest.mark.parametrize("run", [("NEWTON", "primal"), ("CLARABEL", "primal"), ("CLARABEL", "dual")])
def test_the_recovered_test_has_exponents_eta_and_beta_by_cramer_s_theorem(run):
    solution = sv.error_exponent(sv.pmf(P), sv.pmf(Q), PSI, 0.001).solve(*run)
    h = solution.hyperplane(range(9))
    rates = [-minimize_scalar(lambda t, pi=pi: logsumexp(t * h, b=pi)).fun for pi in (P, Q)]
    assert P @ h < 0 < Q @ h
    assert rates == pytest.approx([0.001, solution.value], rel=1e-6)
    nu0, nu1 = (witness.weights for witness in solution.witnesses)
    assert nu1 == pytest.approx(Q * np.exp(-solution.rho * h) / (Q @ np.exp(-solution.rho * h)), abs=1e-4)
    assert [nu0 @ h, nu1 @ h] == pytest.approx([0, 0], abs=1e-5)


def test_equation_15_as_printed_has_the_wrong_sign():
    eta = log(4 / 3) / 2
    solution = sv.error_exponent(QUARTER, THREE_QUARTERS, linear(), eta).solve()
    assert solution.value == pytest.approx(0.143841, abs=1e-6)
    assert solution.value + 2 * solution.rho * eta == pytest.approx(0.431523, abs=1e-6)


def test_the_published_dice():
    brandeis = sv.mismatched_divergence(sv.samples([4.5]), DIE, linear()).solve()  # Jaynes (1978)
    assert [brandeis.hyperplane.coef[0], log(6) - brandeis.value] == pytest.approx([0.37105, 1.61358], abs=1e-5)
    assert brandeis.witnesses[0].weights == pytest.approx(
        [0.05435, 0.07877, 0.11416, 0.16545, 0.23977, 0.34749], abs=1e-5
    )

    wolf = sv.counts([3246, 3449, 2897, 2841, 3635, 3932], alphabet=range(1, 7))  # Jaynes (1979)
    table = np.column_stack([np.arange(1, 7) - 3.5, [1, 1, -2, -2, 1, 1]])
    full, mismatched = (sv.mismatched_divergence(wolf, DIE, psi).solve().value for psi in (indicators(), table))
    assert [full, log(6) - mismatched] == pytest.approx([0.006769, 1.785225], abs=1e-6)
    assert 2 * wolf.n * (full - mismatched) == pytest.approx(9.38, abs=0.01)

    bits = sv.mismatched_divergence(sv.samples([4]), DIE, linear()).solve().value / log(2)  # Cover and Thomas
    assert bits == pytest.approx(0.0624, abs=1e-4)


def test_sevens_against_eights():
    X, y = load_digits(return_X_y=True)
    X, y = X[(y == 7) | (y == 8)], y[(y == 7) | (y == 8)]
    assert sv.max_margin(X, y).solve().value == pytest.approx(4.7625946, abs=1e-7)
    sevens, eights = sv.samples(X[y == 7]), sv.samples(X[y == 8])

    def ink(images):
        return images.reshape(-1, 2, 32).sum(axis=2)

    assert sv.mismatched_divergence(eights, sevens, ink).solve().value == pytest.approx(0.664301, abs=1e-6)
    assert sv.error_exponent(sevens, eights, ink, 0.1).solve().value == pytest.approx(0.246947, abs=1e-6)
    raw = sv.error_exponent(sevens, eights, linear(), 0.1).solve()
    assert raw.status == "infinite"
    assert (raw.hyperplane.predict(X) == (y == 8)).all()


@pytest.mark.parametrize(
    ("features", "settings"),
    [
        (None, {"kernel": "linear"}),
        (kernel("rbf"), {"kernel": "rbf"}),
        (kernel("rbf", gamma=4.0), {"kernel": "rbf", "gamma": 4.0}),
        (kernel("poly", degree=2), {"kernel": "poly", "degree": 2, "coef0": 1}),
        (
            kernel(lambda A, B: np.minimum(A[:, None] + 3, B + 3).prod(axis=2)),
            {"kernel": lambda A, B: np.minimum(A[:, None] + 3, B + 3).prod(axis=2)},
        ),
    ],
)
def test_the_soft_margin_matches_libsvm(features, settings):
    X, y = make_moons(150, noise=0.3, random_state=0)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if features is None else None
    solution = sv.soft_margin(X, y, 2.0, features, weights).solve()
    peer = SVC(C=2.0, tol=1e-10, **settings).fit(X, y, sample_weight=weights)
    new = np.random.default_rng(1).uniform(-1, 1, (30, 2))
    assert solution.hyperplane(new) == pytest.approx(peer.decision_function(new), abs=2e-3)
    assert set(solution.support) == set(peer.support_)
    assert solution.alpha[peer.support_] == pytest.approx(abs(peer.dual_coef_[0]), abs=5e-3)


def test_a_kernel_of_full_rank_matches_libsvm():
    X, y = load_digits(return_X_y=True)
    X, y = X[:300], y[:300] % 2
    solution = sv.soft_margin(X, y, features=kernel()).solve("NEWTON")
    assert solution.hyperplane(X + 0.5) == pytest.approx(SVC(tol=1e-10).fit(X, y).decision_function(X + 0.5), abs=1e-4)


def test_unscaled_breast_cancer_and_an_audit_of_libsvm():
    X, y = load_breast_cancer(return_X_y=True)
    peer = SVC(kernel="linear").fit(X, y)
    audit = sv.soft_margin(X, y).audit(peer)
    assert audit.optimum.value == pytest.approx(48.876, abs=1e-3)
    hinge = np.maximum(1 - (2 * y - 1) * peer.decision_function(X), 0).sum()
    assert audit.achieved == pytest.approx((peer.coef_**2).sum() / 2 + hinge)
    assert audit.shortfall > 0.1
    hard = sv.max_margin(X, y).solve()  # separable, by a hair
    assert (hard.solver, (hard.hyperplane.predict(X) == y).all()) == ("NEWTON", True)


def test_a_polynomial_kernel_on_raw_columns_is_inseparable_where_its_monomials_are():
    X, y = load_breast_cancer(return_X_y=True)
    for features in (polynomial(2), kernel("poly", degree=2)):
        assert sv.max_margin(X[:, :4], y, features).solve("NEWTON").status == "inseparable"


def test_an_audit_finds_a_test_s_true_exponents():
    audit = sv.error_exponent(QUARTER, THREE_QUARTERS, linear(), 0.1).audit(([2.0], -0.8))
    assert [audit.eta, audit.achieved] == pytest.approx([bernoulli_kl(0.4, 0.25), bernoulli_kl(0.4, 0.75)])
    assert audit.shortfall < 1e-9  # on two symbols every threshold test is optimal


@pytest.mark.parametrize(
    ("a", "b", "mean", "variance", "z"),
    [(0, 1, 0.3, 0.01, 0.6), (-5, 5, 0, 1, 2), (1000, 1001, 1000.5, 2.0**-10, 1000.75)],
)
def test_cantelli_s_bound_and_its_two_atoms(a, b, mean, variance, z):
    moments = sv.MomentClass(polynomial(2), [mean, mean**2 + variance], support=sv.Interval(a, b))
    solution = sv.robust_divergence(sv.samples([z]), moments).solve()
    assert np.exp(-solution.value) == pytest.approx(variance / (variance + (z - mean) ** 2), rel=1e-7)
    assert solution.witnesses[0].points == pytest.approx([mean - variance / (z - mean), z], abs=1e-5)
    plane, everywhere = solution.hyperplane, np.linspace(a, b, 100_001)
    assert (plane.offset + np.column_stack([everywhere, everywhere**2]) @ plane.coef).min() > -1e-12 * abs(plane.offset)


def test_an_audit_restates_a_hyperplane_in_the_program_s_features():
    X, y = make_moons(60, noise=0.3, random_state=0)
    plane = sv.soft_margin(X, y, features=lambda rows: rows * [5, 0.2]).solve().hyperplane
    program = sv.soft_margin(X, y)
    assert program.audit(plane).achieved == pytest.approx(
        program.audit((plane.coef * [5, 0.2], plane.intercept)).achieved
    )
    with pytest.raises(sv.InputError, match="not a function of this program's features"):
        program.audit(sv.soft_margin(X, y, features=kernel()).solve().hyperplane)
    assert sv.error_exponent(QUARTER, THREE_QUARTERS, linear(), 0.1).audit(([1.0], 100.0)).achieved == 0


def test_at_eta_zero_the_minimax_test_is_linear():
    null = sv.MomentClass.of(sv.counts([2, 3, 2]), polynomial(2))
    h = sv.robust_exponent(null, sv.counts([1, 3, 1]), 0).solve().hyperplane([0, 1, 2])
    assert h == pytest.approx(np.array([-3, 4, -3]) / 7 * log(2))  # the log-likelihood ratio, centred


@pytest.mark.parametrize(("atoms", "degree"), [([0.7], 4), ([0.2, 0.3], 4), ([0, 0.5], 3), ([0.1, 0.6, 1], 5)])
def test_a_class_on_the_edge_of_moment_space_has_one_member(atoms, degree):
    moments = [np.mean(np.power(atoms, k)) for k in range(1, degree + 1)]
    only = sv.MomentClass(polynomial(degree), moments, support=UNIT)
    assert sv.robust_divergence(sv.samples(atoms[:1]), only).solve().value == pytest.approx(log(len(atoms)), abs=1e-9)
    assert sv.robust_divergence(sv.samples([*atoms, 0.9]), only).solve().status == "infinite"


def test_bounds_can_pin_a_class_to_one_point():
    pinned = sv.MomentClass(polynomial(2), lower=[0.6, None], upper=[0.63, 0.36], support=sv.Interval(-1, 1))
    other = sv.MomentClass(polynomial(2), [0.3, 0.6], support=sv.Interval(-1, 1))
    assert sv.robust_exponent(pinned, other, 1).solve().value == pytest.approx(log(0.64 / 0.4))  # E(1 − z²) bounds it


@pytest.mark.parametrize("features", [linear(), polynomial(2)])
def test_a_weak_ridge_on_separable_raw_data_is_the_distance_between_hulls(features):
    X, y = load_wine(return_X_y=True)
    X, y = X[y < 2], y[y < 2]
    width = 2 * sv.max_margin(X, y, features).solve().value
    solution = sv.chernoff_information(sv.samples(X[y == 0]), sv.samples(X[y == 1]), features, ridge=1e-6).solve(
        "NEWTON"
    )
    assert abs(solution.value - width**2 / 2e-6) <= log(len(X)) + 1e-6 * solution.value


def test_two_regular_moment_classes():
    def classes(support):
        return [sv.MomentClass(polynomial(2), moments, support=support) for moments in ([0.3, 0.11], [0.7, 0.51])]

    grid, fine, whole = (
        sv.robust_exponent(*classes(z), 0.1).solve() for z in (np.linspace(0, 1, 21), np.linspace(0, 1, 4001), UNIT)
    )
    assert grid.value == pytest.approx(1.28055, abs=1e-5)
    assert whole.lower <= fine.upper <= grid.lower
    assert whole.value == pytest.approx(fine.value, rel=1e-5)


def test_empirical_likelihood_matches_statsmodels():
    X = np.random.default_rng(3).exponential(size=(200, 3))
    solution = sv.robust_divergence(
        sv.samples(X), sv.MomentClass(linear(), [1.1, 0.9, 1.0], support="observed")
    ).solve()
    statistic, _, weights = DescStat(X).mv_test_mean(np.array([1.1, 0.9, 1.0]), return_weights=True)
    assert 2 * 200 * solution.value == pytest.approx(statistic, rel=1e-9)
    assert solution.witnesses[0].weights == pytest.approx(weights.ravel(), rel=1e-6)


def test_the_assumptions():
    fine = sv.assumptions(sv.pmf(P), sv.pmf(Q), PSI)
    assert (fine.a1, fine.a2, fine.null_rank) == (True, True, 2)
    for everything in (indicators(), np.eye(9)):
        assert (
            sv.assumptions(sv.pmf(P), sv.pmf(Q), everything).a1,
            sv.assumptions(sv.pmf(P), sv.pmf(Q), everything).rank,
        ) == (False, 8)
    apart = sv.assumptions(sv.samples([0, 0]), sv.samples([1, 2]), linear())
    assert (apart.a1, apart.a2, apart.null_rank) == (True, False, 0)
    assert "A2 fails" in repr(apart)
