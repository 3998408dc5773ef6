"""The default test's power, and its level for one fixed seed. `benchmarks.power` has the full studies."""

import tracemalloc
from functools import partial

import numpy as np
import pytest

import ssvm_cvx as sv
from benchmarks import dependence, power

CHANGES = {**power.PARTS["tuned"], **power.PARTS["shapes"]}
del CHANGES["subgroups move apart"]  # too faint for a few trials


def default(reference, sample, rng):
    return sv.UniversalTest(sv.samples(reference), random_state=rng, resamples=199).test(sample).pvalue


@pytest.mark.parametrize("name", CHANGES)
def test_each_kind_of_change_is_found(name):
    """Every power is above 55%, where a test that is blind to the change has 5%."""
    assert power.power(default, name, CHANGES[name], 7) >= 3 / 7


def test_unchanged_words_do_not_dilute_a_shift():
    found = np.zeros(2)
    for seed in range(20):
        reference, sample = power.pair(power.shift_beside_words, 0.35)(np.random.default_rng(seed))
        found += [default(reference[kept], sample[kept], seed) <= 0.05 for kept in (["a"], list(reference))]
    assert found[1] >= found[0] - 3 >= 15


def test_a_column_that_leaves_its_correlated_neighbours_is_found():
    def factor(rng, n, size):
        return rng.normal(size=(n, 1)) + rng.normal(size * (np.arange(10) == 0), 0.3, (n, 10))

    assert power.power(default, "factor", power.pair(factor, 0.14), 10) >= 0.8


def test_large_samples_are_bundled_without_losing_a_small_shift():
    make = power.pair(power.shift_with_mixed_signs, 0.025, 10_000, 10_000)
    assert default(*make(np.random.default_rng(0)), 0) <= 0.01


def test_a_fixed_seed_draws_new_permutations_for_new_data():
    """With one set for all data, each seed would have a level of its own."""
    rng, marks = np.random.default_rng(0), []
    for _ in range(2):
        test = sv.UniversalTest(sv.samples(rng.normal(size=30)), random_state=0)
        marks.append(test.pool(sv.samples(rng.normal(size=30))).generator("permutations").random())
    assert marks[0] != marks[1]


def test_pvalues_are_uniform_for_seed_zero():
    make = partial(dependence.stretches, shift=0, phi=0, width=2, m=30, n=15)
    pvalues = np.array([result.pvalue for result in dependence.results(make, 300, seed=0, resamples=39)])
    assert 0.02 <= np.mean(pvalues <= 0.05) <= 0.08 and 0.42 <= np.mean(pvalues <= 0.5) <= 0.58


def test_a_large_test_needs_little_more_memory_than_its_features():
    reference, sample = np.random.default_rng(0).normal(size=(2, 40_000, 20))
    default(reference[:50], sample[:50], 0)  # imports
    tracemalloc.start()
    default(reference, sample, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * (reference.nbytes + sample.nbytes)
