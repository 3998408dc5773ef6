"""Far from zero, our monomials are rounded by more than a tight bracket is wide. Every fast path must allow for it."""

import numpy as np
import pytest

import ssvm_cvx as sv

SQUARES = sv.features.polynomial(2)


def far_samples(offset, shape, seed=0):
    rng = np.random.default_rng(seed)
    return [sv.samples(offset + shift + 0.01 * rng.normal(size=shape)) for shift in (0, 0.002)]


@pytest.mark.parametrize("offset", [1e4, 1e6])
def test_wide_rows(offset):
    solution = sv.mismatched_divergence(*far_samples(offset, (200, 26)), SQUARES, ridge=1e-3 * offset**2).solve()
    assert sv.check(solution).verdict == "proven"


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("around", [lambda law: sv.sets.contamination(law, 1e-4), lambda law: sv.sets.hull([law])])
def test_a_set(around, seed):
    mu, pi = far_samples(1e6, (6, 2), seed)
    solution = sv.mismatched_divergence(mu, around(pi), SQUARES, ridge=1e9).solve()
    assert sv.check(solution).verdict == "proven"


@pytest.mark.parametrize("ball", [sv.sets.wasserstein, sv.sets.contamination, sv.sets.total_variation])
def test_the_checker_keeps_the_digits_of_a_sets_highest_mean(ball):
    mu, pi = far_samples(1e8, (30, 2))
    assert sv.check(sv.mismatched_divergence(ball(mu, 1e-4), pi, SQUARES).solve()).verdict == "proven"
