"""StreamingExponent against closed forms, and against the batch program on the same data."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

import ssvm_cvx as sv
from ssvm_cvx.model.sketch import Sketch, thin_for_tilt

LINEAR = sv.features.linear()
N = 40_000


def learn(z0, z1, features, eta, batch=1000, **options):
    learner = sv.StreamingExponent(features, eta, **options)
    for at in range(0, max(len(z0), len(z1)), batch):
        learner.update(z0[at : at + batch], z1[at : at + batch])
    return learner


def test_true_exponents_after_a_million_pairs_in_fixed_memory():
    rng = np.random.default_rng(0)
    learner, sizes = sv.StreamingExponent(LINEAR, 0.125), []
    for _ in range(50):
        learner.update(rng.normal(size=(20_000, 4)), rng.normal(0.5, size=(20_000, 4)))
        sizes.append(len(pickle.dumps(learner)))
    test = learner.hyperplane
    spread = 2 * test.coef @ test.coef
    assert test.threshold**2 / spread == pytest.approx(0.125, rel=0.01)
    assert (0.5 * test.coef.sum() - test.threshold) ** 2 / spread == pytest.approx(0.125, rel=0.01)
    assert learner.value == pytest.approx(0.125, rel=0.01) and "estimate" in repr(learner)
    assert max(sizes) < 1.01 * sizes[0]


CASES = {
    "scale": lambda a, b: (a, 1.5 * b + 0.5, sv.features.polynomial(2), 0.05),
    "far from the origin": lambda a, b: (a + 1e6, 0.6 * b + 0.5 + 1e6, sv.features.polynomial(3), 0.05),
    "huge units": lambda a, b: (1e150 * a, 1e150 * (b + 1), LINEAR, 0.1),
    "lognormal": lambda a, b: (np.exp(2 * a), np.exp(2 * b + 2), LINEAR, 0.001),
    "a late outlier": lambda a, b: (np.append(a, 1e6), b + 1, LINEAR, 0.1),
    "separable at first": lambda a, b: (a, b + 7, LINEAR, 4.0),
    "dependent": lambda a, b: (a, b + 1, lambda z: np.c_[z, 2 * z, 0 * z + 7], 0.1),
    "sorted": lambda a, b: (np.sort(a), np.sort(b + 1), LINEAR, 0.1),
    "unequal lengths": lambda a, b: (a[:3000], b + 1, LINEAR, 0.1),
    "eta too large": lambda a, b: (a, b + 0.3, LINEAR, 0.1),
    "eta zero": lambda a, b: (a, b + 1, LINEAR, 0.0),
    "plateau": lambda a, b: (1 * (a > 0), 1 + (b > 0), LINEAR, 1.0),
    "disjoint": lambda a, b: (np.tanh(a), np.tanh(b) + 3, LINEAR, 0.1),
    "late symbols": lambda a, b: (np.sort(a.round()), np.sort((b / 2).round()), sv.features.indicators(), 0.05),
}


@pytest.mark.parametrize("case", CASES)
def test_it_reaches_the_batch_answer(case):
    z0, z1, features, eta = CASES[case](*np.random.default_rng(0).normal(size=(2, N)))
    batch = sv.error_exponent(sv.samples(z0), sv.samples(z1), features, eta).solve()
    learner = learn(z0, z1, features, eta)
    assert learner.value == pytest.approx(batch.value, rel=0.01, abs=1e-9)
    if 0 < batch.rho < math.inf:
        assert (learner.hyperplane.predict(z1) == batch.hyperplane.predict(z1)).mean() > 0.995


def test_single_pairs_give_the_batch_answer_at_once():
    learner = sv.StreamingExponent(LINEAR, 0.5 * math.log(4 / 3))
    for z0, z1 in zip([0, 0, 0, 1], [1, 1, 1, 0], strict=True):
        learner.update(z0, z1)
    assert learner.value == pytest.approx(0.143841, rel=1e-4)  # Bern(¼) against Bern(¾)


def test_named_columns_a_kernel_with_a_ridge_and_pickling():
    rng = np.random.default_rng(0)
    z0, z1 = (pd.DataFrame(rng.normal(size=(6000, 2)) + [shift, 0], columns=["a", "b"]) for shift in (0, 1))
    features = sv.features.kernel(gamma=0.2, landmarks=z0[:8])
    learner = pickle.loads(pickle.dumps(learn(z0[:3000], z1[:3000], features, 0.05, 700, ridge=0.01)))
    learner.update(z0[3000:][["b", "a"]], z1[3000:])
    batch = sv.error_exponent(sv.samples(z0), sv.samples(z1), features, 0.05, ridge=0.01).solve()
    assert learner.value == pytest.approx(batch.value, rel=0.01)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 4), st.floats(-2, 2))
def test_thinning_keeps_the_log_mgf_and_its_gradient(seed, width, strength):
    rng = np.random.default_rng(seed)
    whole, exponent = Sketch(rng.standard_t(4, (3000, width)), np.ones(3000)), strength * rng.normal(size=width)
    few = thin_for_tilt(whole, 300, exponent, rng)
    assert len(few.rows) <= 301
    for tilt in (0 * exponent, exponent):
        a, b = (sketch.rows @ tilt + np.log(sketch.counts) for sketch in (whole, few))
        assert logsumexp(b) == pytest.approx(logsumexp(a), abs=1e-8)
        np.testing.assert_allclose(softmax(b) @ few.rows, softmax(a) @ whole.rows, atol=1e-7)


def test_a_bad_batch_is_refused_and_leaves_no_trace():
    learner = sv.StreamingExponent(np.log, 0.01)
    with pytest.raises(sv.InputError, match="no points yet"):
        learner.value  # noqa: B018
    before = learner.update([1, 2, 3], [2, 3, 4]).value
    for z0, z1, message in [([1], [math.nan], "z1"), ([1], [-1], "z1"), (np.ones((2, 2)), [1], "2 columns")]:
        with pytest.raises(sv.InputError, match=message):
            learner.update(z0, z1)
    assert learner.seen == (3, 3) and learner.update([], [2, 3, 4]).value == pytest.approx(before, rel=1e-4)
    with pytest.raises(sv.InputError, match="eta"):
        sv.StreamingExponent(LINEAR, -1)
    with pytest.raises(sv.InputError, match="501 columns"):
        sv.StreamingExponent(LINEAR, 0.1).update(np.ones((2, 501)), np.ones((2, 501)))
