"""Moment classes that are too large for every point to take part in every step, and classes of many indicators."""

import pickle
from importlib import import_module

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

import ssvm_cvx as sv
from ssvm_cvx.features import indicators, linear, polynomial
from ssvm_cvx.model import keys
from ssvm_cvx.model.points import Alphabet

interval = import_module("ssvm_cvx.programs.population.interval")
seeds = st.integers(0, 2**32)
quickly = settings(max_examples=8, deadline=None, derandomize=True)


def table(rng, rows, width):
    draws = (rng.normal, lambda size: rng.standard_t(2, size), lambda size: rng.poisson(30, size) * 1.0)
    return draws[rng.integers(3)](size=(rows, width)) * 10.0 ** rng.integers(-3, 4, width)


def leaning(rng, X):
    """Weights that rise along a random direction."""
    weights = np.exp(3 * np.argsort(np.argsort(X / X.std(axis=0) @ rng.normal(size=X.shape[1]))) / len(X))
    return weights / weights.sum()


@quickly
@given(seeds, st.sampled_from([0.0, 1e-4, 0.003, 1.0]), st.sampled_from(["exact", "bounds", "overlapping"]))
def test_a_short_list_of_points_gives_a_proven_exponent(seed, eta, kind):
    X = table(rng := np.random.default_rng(seed), 1600, 3)
    weights = np.full(len(X), 1 / len(X)), leaning(rng, X)
    means, parts = [w @ X for w in weights], (slice(1400), slice(200, None))
    slack = abs(means[0] - means[1]) * 0.1 * (kind == "bounds")
    classes = [sv.MomentClass(linear(), lower=m - slack, upper=m + slack, support=X) for m in means]
    if kind == "overlapping":
        classes = [sv.MomentClass.of(sv.samples(X[p], w[p]), linear()) for p, w in zip(parts, weights, strict=True)]
    solution = sv.robust_exponent(*classes, eta).solve()
    assert len(solution.attempts) == 1 and sv.check(solution).verdict == "proven"


def test_points_inside_the_hull_change_nothing_at_eta_zero():
    """With one mean on [0, 1], both least favourable laws are on the two ends."""
    support = np.append([0.0, 1.0], np.random.default_rng(0).random(20_000))
    solution = sv.robust_exponent(*(sv.MomentClass(linear(), [m], support=support) for m in (0.3, 0.6)), 0.0).solve()
    assert solution.value == pytest.approx(0.3 * np.log(0.3 / 0.6) + 0.7 * np.log(0.7 / 0.4), rel=1e-8)


@pytest.mark.parametrize("mean", [0.0, 1e-4])
def test_a_large_class_on_a_face_is_told_from_one_near_it(mean):
    X = np.column_stack([np.arange(6000) % 2, np.random.default_rng(0).normal(size=6000)])
    solution = sv.robust_divergence(sv.samples(X), sv.MomentClass(linear(), [mean, 0.0], support=X)).solve()
    assert solution.status == ("optimal" if mean else "infinite")
    with pytest.raises(sv.InputError, match="empty"):
        sv.MomentClass(linear(), [-1e-9, 0.0], support=X)


@quickly
@given(seeds, st.sampled_from([4, 500]), st.booleans())
def test_the_divergence_meets_the_walls_of_a_large_support(seed, seen, is_bounded):
    X = table(rng := np.random.default_rng(seed), 1600, 3)
    mean = leaning(rng, X) @ X
    slack = abs(mean - X.mean(axis=0)) * 0.2 * is_bounded
    given = sv.MomentClass(linear(), lower=mean - slack, upper=mean + slack, support=X)
    assert sv.check(sv.robust_divergence(sv.samples(X[:seen]), given).solve()).verdict == "proven"


@pytest.mark.parametrize("mean", [1.001, 1.1, 3.0])
@pytest.mark.parametrize("offset", [0.0, 1e4])
def test_empirical_likelihood_of_many_rows(mean, offset):
    x = np.random.default_rng(1).exponential(size=600_000 if mean == 1.1 else 20_000) + offset
    excess = x - (mean + offset)
    root = brentq(
        lambda t: np.mean(excess / (1 + t * excess)), *(-(1 - 1e-12) / np.array([excess.max(), excess.min()]))
    )
    solution = sv.robust_divergence(
        sv.samples(x), sv.MomentClass(linear(), [mean + offset], support="observed")
    ).solve()
    assert solution.value == pytest.approx(np.log1p(root * excess).mean(), rel=1e-8)


@pytest.mark.parametrize("end", [1.0, np.inf])
def test_a_large_sample_on_an_interval_is_bracketed_soundly(end):
    given = sv.MomentClass(polynomial(2), [1 / 3, 1 / 7], support=sv.Interval(0, end))
    sample = sv.samples(np.random.default_rng(2).beta(4, 3, 1200))
    for program in (sv.robust_divergence(sample, given), sv.robust_exponent(given, sample, 0.02)):
        verdict = sv.check(solution := program.solve())
        assert verdict.verdict == "proven" and solution.lower <= verdict.upper and verdict.lower <= solution.upper


def test_two_classes_share_a_support_that_later_changes_cannot_reach():
    X = np.random.default_rng(3).normal(size=(50, 2))
    first, second = (sv.MomentClass(linear(), [m, 0], support=X) for m in (0.0, 0.1))
    X[0] = 9.0
    third = sv.MomentClass(linear(), [0, 0], support=X)
    assert first.support is second.support and third.support[0, 0] == 9.0 != first.support[0, 0]


@quickly
@given(seeds)
def test_hashed_rows_are_found_as_a_dict_finds_them(seed):
    rng = np.random.default_rng(seed)
    rows, others = (rng.integers(-3, 4, (count, 5)) / 10 * rng.choice([1.0, -1.0], (count, 1)) for count in (4000, 500))
    codes = {}
    alphabet, wanted = Alphabet(rows), [codes.setdefault(tuple(row), len(codes)) for row in rows]
    assert alphabet.codes.tolist() == wanted
    assert alphabet.locate(others.astype(np.float32)).tolist() == [codes.get(tuple(row), -1) for row in others]


def test_rows_with_one_hash_stay_apart(monkeypatch):
    rows, hashed = np.arange(20_000.0).reshape(-1, 2), keys.Keys._of
    monkeypatch.setattr(keys.Keys, "_of", lambda self, rows: hashed(self, rows // 1 if self._salt else rows // 4))
    alphabet = Alphabet(rows)
    assert len(alphabet) == len(rows) and alphabet.locate(np.array([[2.0, 3.0], [2.5, 3.0]])).tolist() == [1, -1]


# Classes of many indicators

SYMBOLS = 60
P, Q = np.random.default_rng(4).dirichlet(np.full(SYMBOLS, 2.0), 2)
SEEN = sv.counts(np.random.default_rng(5).multinomial(150, Q))
BOUNDS = {"exact": (1.0, 1.0), "both": (0.9, 1.1), "upper": (-np.inf, 1.2), "lower": (0.9, np.inf)}


def masses(p, kind, features=None):
    lower, upper = (p * factor for factor in BOUNDS[kind])
    return sv.MomentClass(
        indicators() if features is None else features, lower=lower, upper=upper, support=range(len(p))
    )


def member(p, kind):
    x, (lower, upper) = cp.Variable(len(p)), BOUNDS[kind]
    return x, [cp.sum(x) == 1, x >= max(lower, 0) * p, x <= np.minimum(upper * p, 1)]


@pytest.mark.parametrize("kind", BOUNDS)
def test_the_divergence_from_a_band_keeps_a_class_s_form(kind, tmp_path):
    solution, (x, held) = sv.robust_divergence(SEEN, masses(P, kind)).solve(), member(P, kind)
    assert solution.status == "optimal" and not SEEN.weights.all()
    direct = cp.Problem(cp.Minimize(cp.sum(cp.rel_entr(SEEN.weights + 1e-300, x))), held).solve("CLARABEL")
    assert solution.value == pytest.approx(direct, rel=1e-5)
    ell = solution.hyperplane.offset + solution.hyperplane.coef
    assert ell * solution.witnesses[0].weights == pytest.approx(SEEN.weights, abs=1e-7)
    solution.save(tmp_path / "band.ssvm")
    assert sv.check(tmp_path / "band.ssvm").verdict == "proven"
    assert pickle.loads(pickle.dumps(solution)).value == sv.load(tmp_path / "band.ssvm").value == solution.value


@pytest.mark.parametrize("kind", BOUNDS)
def test_the_exponent_between_bands(kind):
    solution = sv.robust_exponent(masses(P, kind), masses(Q, "both"), 0.02).solve()
    (x, first), (y, second), mu = member(P, kind), member(Q, "both"), cp.Variable(SYMBOLS)
    held = [*first, *second, cp.sum(mu) == 1, cp.sum(cp.rel_entr(mu, x)) <= 0.02]
    direct = cp.Problem(cp.Minimize(cp.sum(cp.rel_entr(mu, y))), held).solve("CLARABEL")
    assert solution.value == pytest.approx(direct, rel=1e-5) and sv.check(solution).verdict == "proven"


@pytest.mark.parametrize("build", [sv.robust_divergence, lambda law, band: sv.robust_exponent(law, band, 0.02)])
def test_a_band_has_the_interval_and_the_test_that_its_feature_rows_give(build):
    seen = sv.counts(np.round(Q * 4000) + 1)
    quick, dense = (build(seen, masses(P, "exact", features)).solve() for features in (None, np.eye(SYMBOLS)))
    assert quick.hyperplane(np.arange(SYMBOLS)) == pytest.approx(dense.hyperplane(np.arange(SYMBOLS)), abs=1e-4)
    assert quick.interval() == pytest.approx(dense.interval(), rel=0.01)


def test_a_band_on_very_many_symbols_needs_no_feature_rows():
    p, q = np.random.default_rng(6).dirichlet(np.ones(50_000), 2)
    solution = sv.robust_divergence(sv.pmf(q), sv.MomentClass.of(sv.pmf(p), indicators())).solve()
    assert solution.value == pytest.approx(q @ np.log(q / p), rel=1e-9)


@pytest.mark.parametrize(
    ("stated", "fault"),
    [({"moments": P * 1.001}, "at least 1.001"), ({"upper": P * 0.9}, "at most 0.9"), ({"upper": P - 0.01}, "z = ")],
)
def test_an_empty_band_is_refused(stated, fault):
    with pytest.raises(sv.InputError, match=f"empty.*{fault}"):
        sv.MomentClass(indicators(), support=range(SYMBOLS), **stated)


@pytest.mark.parametrize("kind", ["exact", "both"])
def test_a_universal_test_on_a_band_is_that_on_its_feature_rows(kind):
    nulls = (masses(P, kind, features) for features in (None, np.eye(SYMBOLS)))
    quick, dense = (sv.UniversalTest(null, random_state=0).test(SEEN) for null in nulls)
    assert quick.statistic == pytest.approx(dense.statistic)
    assert quick.pvalue == pytest.approx(dense.pvalue, rel=1e-3, abs=0)


def test_a_symbol_outside_a_band_is_refused():
    with pytest.raises(sv.InputError, match="outside the class's support"):
        sv.robust_divergence(sv.samples([3, SYMBOLS]), masses(P, "both"))


@pytest.mark.parametrize("eta", [0.002, 1.5])
def test_foretold_redraws_give_the_interval_that_solved_ones_do(eta, monkeypatch):
    X = np.random.default_rng(7).random((600, 2))
    is_second = X[:, 0] + np.random.default_rng(8).random(600) > 1
    classes = (sv.MomentClass.of(sv.samples(X, side), linear()) for side in (~is_second, is_second))
    solution, solves, solve = sv.robust_exponent(*classes, eta).solve(), [], interval.Fits.solve
    monkeypatch.setattr(interval.Fits, "solve", lambda *given: solves.append(1) or solve(*given))
    foretold = solution.interval()
    assert len(solves) == interval.TRIED
    monkeypatch.setattr(interval, "TRIED", interval.REDRAWS)
    assert foretold == pytest.approx(solution.interval(), rel=0.02)
