"""The universal test on series, cycles, groups and sorted files. `benchmarks.dependence` has the full studies."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes

import ssvm_cvx as sv
from benchmarks import dependence as study


def run(reference, sample, **options):
    return sv.UniversalTest(sv.samples(reference), random_state=0, **options).test(sample)


def rejections(make, trials, **options):
    return study.rejections(make, trials, resamples=199, **options)


@pytest.mark.parametrize(("phi", "width"), [(0.5, 1), (0.8, 1), (0.8, 5)])
def test_an_autoregression_keeps_the_level_and_has_power(phi, width):
    make = partial(study.stretches, phi=phi, width=width)
    assert rejections(partial(make, shift=0), 50) <= 0.12
    assert rejections(partial(make, shift=0), 20, independent=True) >= 0.2
    assert rejections(partial(make, shift=3.5), 30) >= 0.55


def test_the_users_features_allow_for_dependence_too():
    make = partial(study.stretches, phi=0.8)
    assert rejections(partial(make, shift=0), 40, features=sv.features.linear()) <= 0.125
    assert rejections(partial(make, shift=3.5), 20, features=sv.features.linear()) >= 0.7


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("cycle of 24, n = 12", "a cycle of 24"),
        ("AR(1), φ = 0.8, against independent rows", "rows of the sample"),
        ("9 + 9 subjects of 10 rows", "18 groups"),
        ("20 subjects of 30 rows, 20 of 3", "40 groups"),
        ("a sticky chain, against a pmf", "serially dependent"),
        ("40 subjects, against a pmf", "groups worth"),
    ],
)
def test_other_dependence_keeps_the_level_and_is_named(name, said):
    make = study.SERIES[name]
    found = list(study.results(partial(make, shift=0), 40, resamples=199))
    assert sum(result.reject for result in found) <= 5
    assert sum(said in repr(result) for result in found) >= 30
    # A part of a cycle could lie at any phase, so only a change beyond the cycle's swing can show.
    assert rejections(partial(make, shift=15 if "cycle" in name else 7), 10) >= 0.8


def test_independent_rows_lose_little():
    make = partial(study.stretches, shift=3, phi=0, m=100, n=60)
    assert rejections(make, 70) >= rejections(make, 70, independent=True) - 0.03


@pytest.mark.parametrize("by", ["size", "noise", "class", ["class", "price"]])
def test_a_sorted_file_gets_the_pvalue_of_its_rows_shuffled(by):
    for seed in range(3):
        (null, sample), (mixed, same) = (study.sorted_table(np.random.default_rng(seed), 0.2, k) for k in (by, None))
        assert run(null.points, sample).pvalue == run(mixed.points, same, independent=True).pvalue


@pytest.mark.parametrize("load", [load_breast_cancer, load_diabetes])
def test_real_tables_sorted_by_a_measurement(load):
    table = load(as_frame=True).data.sample(frac=1, random_state=0)
    first, second = table[:250], table[250:] * 1.02
    expected = run(first, second, independent=True, resamples=99).pvalue
    for column in table.columns[:4]:
        sides = first.sort_values(column), second.sort_values(column, ascending=False)
        assert run(*sides, resamples=99).pvalue == expected


def test_a_series_with_its_clock_is_still_a_series():
    null, sample = study.stretches(np.random.default_rng(0), 0, 0.8, n=600)
    hours = np.delete(np.arange(603), [50, 51, 400])
    tables = (pd.DataFrame({"hour": hours, "load": rows[:, 0]}) for rows in (null.points, sample))
    assert "blocks" in run(*tables).calibration


def test_an_order_that_decides_the_verdict_raises_no_alarm():
    rng = np.random.default_rng(0)
    # Sorted by something that is not in the file.
    first, second = (np.sort(rng.normal(mean, 1, 300)) + 0.5 * rng.normal(size=300) for mean in (0, 0.5))
    result = run(first, second)
    assert not result.reject and result.pvalue_if_independent < 0.05 < result.pvalue_if_dependent == result.pvalue
    assert "independent=True" in result.summary() and f"{result.pvalue_if_independent:.3g}" in result.summary()
    assert run(first, second, independent=True).pvalue == result.pvalue_if_independent
    assert not run(first, second, independent=False).reject


def test_a_change_part_of_the_way_through_is_not_taken_for_dependence():
    rng = np.random.default_rng(1)
    assert run(rng.normal(size=600), rng.normal(size=300) + 2 * (np.arange(300) > 220)).reject


def test_too_few_groups_are_said_to_be_so():
    rows, groups = np.random.default_rng(0).normal(size=40), np.arange(40) // 20
    result = sv.UniversalTest(sv.samples(rows, groups=groups)).test(sv.samples(rows + 9, groups=groups))
    assert not result.reject and "too few to reject" in result.summary()


def test_groups_are_needed_on_both_sides():
    with pytest.raises(sv.InputError, match="the null has groups but the sample has none"):
        sv.UniversalTest(sv.samples([1.0, 2, 3], groups=[0, 0, 1])).test([1.0, 4])
