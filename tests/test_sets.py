"""Sets of laws and restricted tests, against closed forms and against each program's own two CVXPY forms."""

import itertools
import pickle
import warnings
from dataclasses import replace
from math import inf, log

import composed_problems
import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from composed_problems import HYPOTHESES, QUANTITIES, RESTRICTIONS
from known import LINE_X, LINE_Y, QUARTER, THREE_QUARTERS, TILTED, UNIFORM, bernoulli_kl, kl, mean_is
from scipy.optimize import brentq
from sklearn.datasets import load_iris

import ssvm_cvx as sv
from ssvm_cvx import sets
from ssvm_cvx.features import indicators, kernel, linear, polynomial
from ssvm_cvx.methods.composed import Composed

Z, P, Q = np.arange(6.0), np.array([0.3, 0.25, 0.2, 0.12, 0.08, 0.05]), np.array([0.05, 0.25, 0.05, 0.2, 0.15, 0.3])
A, B = sv.pmf(P), sv.pmf(Q)


def exponent(h0=A, h1=B, eta=0.05):
    return sv.error_exponent(h0, h1, indicators(), eta)


def proven(program):
    solution = program.solve()
    assert (verdict := sv.check(solution)), verdict.reason
    assert solution.certificate.verify() and solution.solver == "NEWTON"
    return solution


@pytest.mark.parametrize(
    ("build", "value"),
    [
        (exponent, 0.31286006),
        (lambda: exponent().subject_to(lambda r: [cp.diff(r) >= 0]), 0.25041138),
        (lambda: exponent(sets.contamination(A, 0.05), sets.contamination(B, 0.05)), 0.13338318),
        (lambda: exponent(sets.total_variation(A, 0.05)), 0.19198459),
        (lambda: exponent(sets.wasserstein(A, 0.1)), 0.20796903),
        (lambda: exponent(sets.wasserstein(A, 0.1, abs(np.subtract.outer(Z, Z)))), 0.20796903),
        (lambda: exponent(sets.wasserstein(A, 0.1, lambda x, y: abs(x - y))), 0.20796903),
        (lambda: exponent(sets.wasserstein(A, 0.1, lambda X, Y: abs(X[:, None] - Y))), 0.20796903),
        (lambda: exponent(sets.relative_entropy(A, 0.02)), 0.16979311),
        (lambda: exponent(sets.contamination(A, 0), sets.hull([B])), 0.31286006),
        (lambda: exponent(sets.band(P, 1), sets.band(dict(enumerate(Q)), Q)), 0.31286006),
    ],
)
def test_known_values(build, value):
    assert proven(build()).value == pytest.approx(value, abs=2e-8)


def huber(q0, q1, epsilon):
    """His least favourable pair, whose likelihood ratio is the nominal one, clipped."""
    ratio = q1 / q0
    high = brentq(lambda c: (1 - epsilon) * np.maximum(q0, q1 / c).sum() - 1, 1, ratio.max(), xtol=1e-14)
    low = brentq(lambda c: (1 - epsilon) * np.maximum(q1, c * q0).sum() - 1, ratio.min(), 1, xtol=1e-14)
    return (1 - epsilon) * np.maximum(q0, q1 / high), (1 - epsilon) * np.maximum(q1, low * q0)


@pytest.mark.parametrize("reach", [4, 10])
@pytest.mark.parametrize("factory", ["error_exponent", "robust_exponent"])
@pytest.mark.parametrize("stated_as", ["ball", "class"])
def test_huber_s_test_on_201_gaussian_points(stated_as, factory, reach):
    z = np.linspace(-reach, reach + 1, 201)
    nominal = [weights / weights.sum() for weights in np.exp(-((z - [[0], [1]]) ** 2) / 2)]
    if stated_as == "ball":
        given = [sets.contamination(sv.pmf(q, z), 0.05) for q in nominal]
    else:
        given = [sv.MomentClass(indicators(), lower=0.95 * q, support=z) for q in nominal]
    solution = proven(exponent(*given, 0.02) if factory == "error_exponent" else sv.robust_exponent(*given, 0.02))
    worst = huber(*nominal, 0.05)
    assert solution.value == pytest.approx(exponent(*map(sv.pmf, worst), 0.02).solve().value, rel=1e-6)
    assert (
        np.corrcoef(solution.hyperplane(z)[bulk := nominal[0] > 1e-4], np.log(worst[1] / worst[0])[bulk])[0, 1]
        > 1 - 1e-6
    )
    found = [law.weights for law in solution.least_favourable]
    assert np.log(found[1] / found[0])[bulk] == pytest.approx(np.log(worst[1] / worst[0])[bulk], abs=2e-3)


KINDS, LIMITS = list(HYPOTHESES), list(RESTRICTIONS)
CROSSED = [
    (quantity, KINDS[k % len(KINDS)], KINDS[(k + 1 + j) % len(KINDS)], LIMITS[(k + j) % len(LIMITS)], k + j)
    for j, quantity in enumerate(QUANTITIES)
    for k in range(quantity == "robust_divergence", len(KINDS))
]
CROSSED += [("robust_divergence", "class", "law", limit, 0) for limit in LIMITS]
CROSSED += [
    ("robust_exponent", *pair, limit, 0)
    for limit, pair in zip(LIMITS, itertools.cycle([("class", "class"), ("class", "law"), ("law", "class")]))
]


def agrees(program, is_conic):
    """The bracket, both plain CVXPY forms, and a named solver on each form."""
    solution = program.solve("NEWTON")
    assert sv.check(solution).verdict == ("unproven" if is_conic else "proven")
    assert ("only up to a residual" in solution.message) == is_conic == ("residual" in sv.check(solution).reason)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for form in ("primal", "dual"):
            assert getattr(program, form).solve("CLARABEL") == pytest.approx(solution.value, rel=2e-5, abs=2e-6)
            named = program.solve("CLARABEL", form)
            assert named.gap < 1e-4 * abs(named.value) + 1e-9 or is_conic
            assert named.lower <= solution.upper and solution.lower <= named.upper
    return solution


@pytest.mark.parametrize(("quantity", "null", "alternative", "limit", "turn"), CROSSED)
def test_every_quantity_hypothesis_and_restriction(quantity, null, alternative, limit, turn):
    h0, h1 = HYPOTHESES[null](P, Z / 2), HYPOTHESES[alternative](Q, Z / 2)
    program = RESTRICTIONS[limit](QUANTITIES[quantity](h0, h1, [indicators(), polynomial(2)][turn % 2], 0.02))
    solution = agrees(program, "conic" in (null, alternative, limit))
    assert len(solution.least_favourable) == 2 and solution.message in repr(solution)
    for shown in (program._repr_html_(), program._repr_latex_(), solution._repr_html_()):
        assert shown.count("{") == shown.count("}")
    assert pickle.loads(pickle.dumps(solution)).certificate.verify()


FLOWERS, SPECIES = load_iris(return_X_y=True)


@pytest.mark.parametrize("limit", LIMITS[1:])
@pytest.mark.parametrize("C", [None, 0.1, inf])
def test_every_margin_and_restriction(C, limit):
    X, y = 10 * FLOWERS[:100:3, [1, 2]], SPECIES[:100:3]
    agrees(RESTRICTIONS[limit](sv.max_margin(X, y) if C is None else sv.soft_margin(X, y, C)), limit == "conic")


@pytest.mark.parametrize("seed", range(40))
def test_ugly_compositions_are_never_refuted(seed):
    solution = composed_problems.draw(seed)[1].solve()
    verdict = sv.check(solution).verdict
    assert verdict == "proven" or (verdict == "unproven" and solution.certificate.convention)


@pytest.mark.parametrize("solver", [name for name in ("ECOS", "SCS") if name in cp.installed_solvers()])
@pytest.mark.parametrize("form", ["primal", "dual"])
def test_any_solver_takes_a_set(solver, form):
    program = exponent(sets.contamination(A, 0.05), sets.contamination(B, 0.05))
    assert program.solve(solver, form).value == pytest.approx(0.13338318, abs=2e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_the_guarantees_hold_for_the_members_of_a_set(kind):
    """Chernoff's bounds are tight at the least favourable pair, and hold at the centres too."""
    z = Z / 2
    program = sv.error_exponent(HYPOTHESES[kind](P, z), HYPOTHESES[kind](Q, z), polynomial(2), 0.02)
    solution = program.solve()
    h, worst = solution.hyperplane(z), [law.weights for law in solution.least_favourable]
    rates = [[-log(p0 @ np.exp(h)), -log(p1 @ np.exp(-solution.rho * h))] for p0, p1 in (worst, (P, Q))]
    assert rates[0] == pytest.approx([0.02, solution.value], abs=1e-6)
    assert rates[1][0] >= 0.02 - 1e-9 and rates[1][1] >= solution.lower - 1e-9
    audit = program.audit(solution.hyperplane)
    assert audit.eta == pytest.approx(0.02, abs=1e-6) and audit.shortfall < 1e-5


def test_least_favourable_follows_the_arguments():
    mu, pi = proven(
        sv.mismatched_divergence(sets.total_variation(THREE_QUARTERS, 0.1), QUARTER, linear())
    ).least_favourable
    assert mu.weights == pytest.approx([0.35, 0.65]) and pi is QUARTER
    solution = proven(sv.robust_divergence(THREE_QUARTERS, sets.contamination(QUARTER, 0.2)))
    assert solution.name == "robust_divergence" and solution.value == pytest.approx(bernoulli_kl(0.75, 0.4))
    assert solution.least_favourable == (THREE_QUARTERS, solution.witnesses[0])
    assert sv.mismatched_divergence(B, A, linear()).solve().least_favourable == (B, A)


def test_a_ball_lives_on_the_points_of_both_hypotheses():
    here, there = sv.pmf({"a": 1.0, "b": 0.0}), sv.pmf({"c": 0.5, "a": 0.5})
    assert proven(sv.robust_divergence(there, sets.contamination(here, 0.1))).value == pytest.approx(
        kl([0.5, 0.5], [0.1, 0.9])
    )
    for confined in (sets.contamination(here, 0.1, support=["a", "b"]), sets.relative_entropy(here, 5)):
        assert proven(sv.robust_divergence(there, confined)).status == "infinite"


def test_a_wasserstein_ball_round_samples_moves_the_mean_by_its_radius():
    """With a linear feature on a line, the variation is the distance between the means over the span."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=120), rng.normal(1, size=90)
    for cost in (None, lambda X, Y: abs(X[:, None] - Y)):
        solution = proven(sv.mismatched_variation(sv.samples(y), sets.wasserstein(sv.samples(x), 0.25, cost), linear()))
        assert solution.value == pytest.approx((y.mean() - x.mean() - 0.25) / np.ptp(np.append(x, y)))
        assert "in-sample" in solution.message and "interval()" not in solution.message


LOW, HIGH = sv.pmf([0.5, 0.5, 0]), sv.pmf([0, 0.5, 0.5])


@pytest.mark.parametrize(
    ("build", "value", "status"),
    [
        (lambda: exponent(sets.total_variation(A, 0.3), sets.total_variation(B, 0.3)), 0, "optimal"),
        (lambda: exponent(sets.contamination(QUARTER, 0.2), THREE_QUARTERS, 0), bernoulli_kl(0.4, 0.75), "optimal"),
        (lambda: exponent(sets.relative_entropy(LOW, 0.01), HIGH, 0.1), inf, "infinite"),
        (lambda: exponent(sets.hull([LOW]), HIGH, 1), log(2), "unattained"),
        (lambda: sv.robust_divergence(sets.total_variation(HIGH, 0.4), sets.hull([LOW])), inf, "infinite"),
        (
            lambda: sv.robust_divergence(sets.total_variation(HIGH, 0.6), sets.hull([LOW])),
            kl([0.5, 0.5], [0.5, 0.5]),
            "optimal",
        ),
        (
            lambda: sv.mismatched_divergence(sets.total_variation(HIGH, 0.5), sv.pmf([0.9, 0.1, 0]), indicators()),
            kl([0.5, 0.5], [0.9, 0.1]),
            "optimal",
        ),
        (
            lambda: sv.mismatched_divergence(HIGH, sets.where(lambda p: [p[2] == 0], range(3)), linear()),
            inf,
            "infinite",
        ),
        (lambda: sv.mismatched_divergence(UNIFORM, mean_is(2), linear()), inf, "infinite"),
        (
            lambda: sv.chernoff_information(sets.hull([sv.samples([0, 1])]), sv.samples([2, 3]), linear()),
            inf,
            "infinite",
        ),
        (lambda: sv.mismatched_divergence(HIGH, LOW, linear()).subject_to(lambda r: [r >= 0]), inf, "infinite"),
        (
            lambda: sv.mismatched_divergence(HIGH, LOW, linear()).with_penalty(lambda r: 0.4 * cp.norm1(r)),
            inf,
            "infinite",
        ),
        (
            lambda: sv.mismatched_divergence(HIGH, LOW, linear()).subject_to(lambda r: [r <= 1]),
            1.5 - log((1 + np.e) / 2),
            "optimal",
        ),
        (
            lambda: sv.mismatched_divergence(LOW, LOW, linear()).subject_to(lambda r: [r >= 1]),
            0.5 - log((1 + np.e) / 2),
            "optimal",
        ),
        (lambda: sv.max_margin(LINE_X, LINE_Y).subject_to(lambda r: [r <= 0]), 0, "inseparable"),
        (lambda: sv.max_margin(LINE_X, LINE_Y).with_penalty(lambda r: 1.5 * cp.norm1(r)), 0, "inseparable"),
        (lambda: sv.max_margin(LINE_X, LINE_Y).with_penalty(lambda r: 0.75 * cp.norm1(r)), 0.25, "optimal"),
        (lambda: sv.max_margin(LINE_X, LINE_Y).subject_to(lambda r: [r <= 0.25]), 0.25, "optimal"),
        (lambda: sv.soft_margin(LINE_X, LINE_Y, inf).subject_to(lambda r: [cp.abs(r) <= 0.9]), inf, "inseparable"),
        (lambda: sv.robust_divergence(UNIFORM, mean_is(2)).subject_to(lambda r: [r <= 0]), inf, "infinite"),
        (lambda: sv.robust_divergence(UNIFORM, mean_is(2)).subject_to(lambda r: [r >= -1]), log(6) / 3, "optimal"),
        (
            lambda: sv.robust_divergence(sv.samples([0.9]), mean_is(0.3, sv.Interval(0, 1))).subject_to(
                lambda r: [r <= 2]
            ),
            log(2.2),
            "optimal",
        ),
    ],
)
def test_degenerate_regimes(build, value, status):
    solution = proven(build())
    assert (solution.value, solution.status) == (pytest.approx(value, rel=1e-6, abs=1e-11), status)


@pytest.mark.parametrize("ball", [sets.contamination, sets.total_variation])
@pytest.mark.parametrize(("sentinel", "degree"), [(99999, 2), (99999, 3), (1e9, 2)])
def test_a_sentinel_in_a_set_is_as_good_as_any_far_point(ball, sentinel, degree):
    rng = np.random.default_rng(1)
    rest, other = rng.normal(size=100)[1:], sv.samples(rng.normal(1, size=100))
    far, near = (
        sv.chernoff_information(ball(sv.samples([point, *rest]), 0.05), other, polynomial(degree)).solve()
        for point in (sentinel, 1000)
    )
    assert far.value == pytest.approx(near.value, rel=1e-6)
    assert sv.check(far).verdict == "proven"


def test_dependent_equations_on_many_points_do_not_stop_the_first_step():
    z = np.linspace(-8, 9, 10_000)
    laws = (sv.pmf((mass := np.exp(-((z - mean) ** 2) / 2)) / mass.sum(), z) for mean in (0, 1))
    program = sv.error_exponent(*(sets.total_variation(law, 0.05) for law in laws), indicators(), 0.02)
    assert Composed.newton(program.quantity.method, 1, 1e-6)[1] == 1


def test_features_that_are_dependent_to_within_rounding():
    ball = sets.total_variation(A, 0.05)
    solution = sv.mismatched_divergence(B, ball, lambda z: np.column_stack([z, 0.1 * z])).solve()
    assert solution.value == pytest.approx(sv.mismatched_divergence(B, ball, linear()).solve().value)


def test_a_ridge_is_one_more_penalty():
    ridged = sv.error_exponent(A, B, polynomial(2), 0.05, ridge=0.3).solve()
    penalised = proven(sv.error_exponent(A, B, polynomial(2), 0.05).with_penalty(lambda r: 0.15 * cp.sum_squares(r)))
    beside_a_set = proven(sv.error_exponent(sets.hull([A]), B, polynomial(2), 0.05, ridge=0.3))
    assert [penalised.value, beside_a_set.value] == pytest.approx([ridged.value] * 2)


def test_r_is_in_the_user_s_units():
    """Far from zero, polynomials are solved in a shifted basis, and a kernel with no norm in another."""
    null, other = sv.pmf(P, Z + 100), sv.pmf(Q, Z + 100)
    solution = proven(sv.mismatched_divergence(other, null, polynomial(3)).subject_to(lambda r: [r[1:] == 0]))
    assert solution.value == pytest.approx(sv.mismatched_divergence(B, A, linear()).solve().value)
    penalised = sv.mismatched_divergence(B, A, kernel(gamma=0.5)).with_penalty(lambda r: 0.05 * cp.sum_squares(r))
    assert penalised.solve().value == pytest.approx(
        sv.mismatched_divergence(B, A, kernel(gamma=0.5), 0.1).solve().value
    )


def test_a_sparse_test_has_exact_zeros_and_few_support_vectors():
    X, y = FLOWERS[50:], SPECIES[50:]
    lasso = sv.mismatched_divergence(sv.samples(X[y == 2]), sv.samples(X[y == 1]), linear())
    assert list(proven(lasso.with_penalty(lambda r: cp.norm1(r))).hyperplane.coef != 0) == [False, False, True, False]
    assert len(proven(sv.max_margin(FLOWERS[:100, :2], SPECIES[:100]).subject_to(lambda r: [r[0] <= 0.62])).support) < 5


def test_the_curve_of_a_set():
    curve = sv.exponent_curve(
        sets.contamination(QUARTER, 0.2), THREE_QUARTERS, linear(), [0, bernoulli_kl(0.5, 0.4), 1]
    )
    assert curve.beta == pytest.approx([bernoulli_kl(0.4, 0.75), bernoulli_kl(0.5, 0.75), 0], abs=1e-7)


@pytest.mark.parametrize(
    ("limit", "tex"),
    [
        ("diamond", r"0.4\,\|\nu_1(\psi) - \nu_0(\psi)\|_\infty"),
        ("box", r"0.3\,\|\nu_1(\psi) - \nu_0(\psi)\|_1"),
        ("lasso", r"\|\nu_1(\psi) - \nu_0(\psi)\|_\infty \le 0.02"),
        ("signs", r"\nu_1(\psi) - \nu_0(\psi) \le 0"),
    ],
)
def test_the_dual_of_a_restriction_is_shown_in_closed_form(limit, tex):
    assert tex in RESTRICTIONS[limit](exponent())._repr_html_()


@pytest.mark.parametrize(
    "constraint",
    [
        lambda r: [cp.pnorm(r, 3, approx=False) <= 0.5],
        lambda r: [cp.lambda_max(cp.bmat([[r[0], r[1]], [r[1], -r[0]]])) <= 0.2],
        lambda r: [r == (t := cp.Variable(2)) - (s := cp.Variable(2)), cp.norm1(t) <= 0.1, cp.norm2(s) <= 0.1],
    ],
)
def test_any_convex_constraint_has_a_dual(constraint):
    program = sv.mismatched_divergence(B, A, polynomial(2))
    direct = cp.Problem(program.primal.objective, program.primal.constraints + constraint(program.primal.var_dict["r"]))
    restricted = program.subject_to(constraint)
    assert [restricted.solve().value, restricted.dual.solve("CLARABEL")] == pytest.approx(
        [direct.solve("CLARABEL")] * 2, rel=1e-5
    )


@pytest.mark.parametrize("kind", [kind for kind in KINDS[1:] if kind != "conic"])
def test_a_member_outside_its_set_proves_nothing(kind):
    """With H₁ itself as H₀'s member, the dual objective would be 0."""
    solution = sv.mismatched_divergence(sv.pmf(Q, Z), HYPOTHESES[kind](P, Z), indicators()).solve()
    dual = {**solution.certificate.dual, "pi": Q, "nu": Q}
    forged = replace(solution, value=0.0, certificate=replace(solution.certificate, lower=0.0, upper=1e-9, dual=dual))
    assert not sv.check(forged) and not forged.certificate.verify()
    assert sv.check(forged).upper >= solution.lower


REFUSED = {
    "is empty: no law": lambda: sets.where(lambda p: [p[0] >= 0.6, p[1] >= 0.6], range(3)),
    r"&.* is empty": lambda: sets.total_variation(A, 0.01) & sv.MomentClass(linear(), [4.0], support=Z),
    r"total_variation.* is empty": lambda: exponent(sets.total_variation(A, 0.01) & sets.contamination(B, 0.01)),
    "lower sums to 1.2": lambda: sets.band([0.6, 0.6], [0.9, 0.9]),
    "lower is above upper at 'b'": lambda: sets.band({"a": 0.1, "b": 0.6}, {"b": 0.5}),
    "upper has 3 entries": lambda: sets.band([0.1, 0.1], [0.9, 0.9, 0.9]),
    "epsilon is 5": lambda: sets.contamination(A, 5),
    "radius is 1.5": lambda: sets.total_variation(A, 1.5),
    "radius must be": lambda: sets.relative_entropy(A, -1),
    "must be a distribution": lambda: sets.wasserstein(P, 0.1),
    "at least one law": lambda: sets.hull([]),
    "plan from 3,000 points": lambda: exponent(
        *[sets.wasserstein(sv.samples(np.arange(6000.0).reshape(-1, 2)), 0.1)] * 2
    ),
    "needs cost=": lambda: exponent(sets.wasserstein(sv.pmf({"a": 1.0}), 0.1), sv.pmf({"b": 1.0})),
    "cost has shape": lambda: sets.wasserstein(A, 0.1, np.ones((2, 2))),
    "no entry for the point 6": lambda: exponent(sets.wasserstein(A, 0.1, 1 - np.eye(6)), sv.pmf([1.0], [6])),
    "diagonal must be 0": lambda: exponent(sets.wasserstein(A, 0.1, np.ones((6, 6)))),
    "joins two sets": lambda: sets.hull([A]) & A,
    "constraint 1 of where is not DCP": lambda: sets.where(lambda p: [p >= 0, cp.norm2(p) >= 0.5], range(3)),
    "constraint 0 of subject_to is not DCP": lambda: exponent().subject_to(lambda r: [cp.norm2(r) == 1]),
    "penalty is not DCP": lambda: exponent().with_penalty(lambda r: -cp.norm1(r)),
    "returned 6 values": lambda: exponent().with_penalty(cp.abs),
    "returned bool as item 0": lambda: exponent().subject_to(lambda r: [True]),
    "with 6 entries": lambda: exponent().subject_to(lambda r: [r <= np.ones(4)]),
    "needs a function": lambda: exponent().subject_to([]),
    "integer variable": lambda: exponent().subject_to(lambda r: [r == cp.Variable(6, integer=True)]),
    "no coefficients meet all the constraints:": lambda: exponent().subject_to(lambda r: [r >= 1, r <= 0]),
    "length of at most 1": lambda: sv.max_margin(LINE_X, LINE_Y).subject_to(lambda r: [r >= 2]),
    "has no interval": lambda: exponent(sets.hull([sv.counts([3, 4])]), QUARTER).solve().interval(),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_mistake_is_refused_with_its_cause(message):
    with pytest.raises(sv.InputError, match=message):
        REFUSED[message]()


def test_assigning_to_a_program_works_or_shows_the_way():
    margin, divergence = sv.soft_margin(LINE_X, LINE_Y), sv.mismatched_divergence(sv.samples([2]), LOW, linear())
    assert margin.dual.solve("CLARABEL") == pytest.approx(0.5)
    margin.C, divergence.ridge = 0.01, 1e-3
    assert [margin.C, margin.solve().value, margin.dual.solve("CLARABEL")] == pytest.approx([0.01, 0.03755, 0.03755])
    assert divergence.solve().value == pytest.approx(500 + log(2))
    program = exponent(QUARTER, THREE_QUARTERS)
    program.eta = bernoulli_kl(0.4, 0.25)
    assert program.solve().value == pytest.approx(bernoulli_kl(0.4, 0.75))
    for name in ("primal", "C", "features"):
        with pytest.raises(AttributeError, match="subject_to"):
            setattr(program, name, None)
    with pytest.raises(sv.InputError, match="C must be"):
        margin.C = -1


def test_a_hyperplane_of_one_s_own():
    own = sv.Hyperplane.from_coefficients([2.0], -0.8)
    assert own.decide([0, 1]) and not own.decide([0, 0, 1])
    assert sv.error_exponent(QUARTER, THREE_QUARTERS, linear(), 0.1).audit(own).eta == pytest.approx(
        bernoulli_kl(0.4, 0.25)
    )
    named = sv.Hyperplane.from_coefficients({"b": 1, "a": -2}, 1, labels=("no", "yes"))
    assert list(named.predict(pd.DataFrame({"a": [0, 3], "b": [1, 1]}))) == ["yes", "no"]
    symbols = sv.Hyperplane.from_coefficients(
        {"y": 1, "x": -1}, features=indicators(), like=sv.pmf({"x": 0.5, "y": 0.5})
    )
    assert list(symbols(["x", "y"])) == [-1, 1]
    assert sv.Hyperplane.from_coefficients([0, 1], -4, polynomial(2))([3.0]) == pytest.approx([5])
    with pytest.raises(sv.InputError, match="coef has 3 entries"):
        sv.Hyperplane.from_coefficients([1, 2, 3], features=polynomial(2), like=TILTED)
