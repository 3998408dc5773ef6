"""The universal test on tables: verdicts on columns, gaps, tallies, weights, and what a pickle keeps."""

import pickle
import re
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ssvm_cvx as sv
from benchmarks import dependence as study

LETTERS = sv.pmf({"a": 1 / 2, "b": 1 / 3, "c": 1 / 6})
SEEN = pd.Series(["a"] * 60 + ["b"] * 40 + ["c"] * 20, name="letter")


def run(reference, sample, *features, **options):
    return sv.UniversalTest(sv.samples(reference), *features, random_state=0, **options).test(sample)


def with_gaps(rng, n, share):
    return np.where(rng.random(n) < share, np.nan, rng.normal(size=n))


def orders(rng, n):
    columns = {"price": rng.normal(100, 10, n), "weight": rng.normal(5, 1, n), "age": with_gaps(rng, n, 0.02)}
    return pd.DataFrame({**columns, "channel": rng.choice(["web", "shop", "phone"], n, p=[0.6, 0.35, 0.05])})


@pytest.mark.parametrize(
    ("column", "change", "said"),
    [
        ("price", lambda old: old + 8, r"^level \(mean (99|100)\.?\d* -> 10[789]"),
        ("weight", lambda old: 2 * old - 5, r"^spread \(standard deviation [01]\.\d+ -> [12]\."),
        ("age", lambda old: old.mask(old.index % 10 < 3), r"^missing values [0-3]\.?\d*% -> 3"),
        ("channel", lambda old: old.mask(old.index % 10 < 2, "phone"), r"^shares of 'phone' [3-6]\.?\d*% -> 2"),
    ],
)
def test_only_the_changed_column_is_named_with_what_changed(column, change, said):
    rng = np.random.default_rng(0)
    reference, sample = orders(rng, 600), orders(rng, 300)
    result = run(reference, sample.assign(**{column: change(sample[column])}).sample(frac=1, random_state=0))
    assert list(result.columns.index) == list(reference)
    assert list(result.columns.index[result.columns["changed"]]) == [column]
    assert re.search(said, result.columns["what"][column])
    assert [name for name in reference if name in result.summary()] == [column]


def test_a_joint_change_blames_no_column():
    first, second = np.random.default_rng(0).normal(size=(2, 300))
    result = run(np.column_stack([first, first + second]), np.column_stack([first, -first + second]))
    assert result.reject and not result.columns["changed"].any() and "joint" in result.summary()


def test_columns_against_an_exact_null():
    rng, pairs = np.random.default_rng(0), pd.DataFrame({"coin": [*"HHTT"], "size": [*"SLSL"]})
    sample = pd.DataFrame({"coin": rng.choice([*"HT"], 200, p=[0.7, 0.3]), "size": rng.choice([*"SL"], 200)})
    result = sv.UniversalTest(sv.pmf([0.25] * 4, pairs), random_state=0).test(sample)
    assert result.columns["changed"].to_dict() == {"coin": True, "size": False}


@pytest.mark.parametrize("levels", [20, 1000])
def test_a_column_of_many_categories_is_not_blamed(levels):
    found = study.results(partial(study.wide_table, levels=levels), 30, resamples=199)
    assert sum("word" in result.summary() for result in found) <= 3


def test_a_column_is_not_blamed_for_anothers_change():
    found = study.results(partial(study.wide_table, levels=200, shift=0.6), 20, resamples=199)
    named = np.sum([result.columns["changed"] for result in found], axis=0)
    assert named[0] == 20 and named[1:].sum() <= 3


@pytest.mark.parametrize("features", [None, sv.features.linear()])
@pytest.mark.parametrize(("before", "after"), [(0.02, 0.4), (0, 0.2), (0, 1), (1, 0.5)])
def test_a_change_in_the_missing_share_is_found(before, after, features):
    rng = np.random.default_rng(1)
    result = run(with_gaps(rng, 200, before), with_gaps(rng, 200, after), features)
    assert result.reject and "missing values" in result.summary()


def test_the_same_missing_share_keeps_the_level():
    rng = np.random.default_rng(2)
    assert sum(run(*with_gaps(rng, 400, 0.1).reshape(2, -1), resamples=199).reject for _ in range(80)) <= 8


@pytest.mark.parametrize(
    ("null", "tally"),
    [
        (LETTERS, SEEN.value_counts()),
        (LETTERS, SEEN.value_counts(normalize=True)),
        (LETTERS, SEEN.value_counts().to_frame()),
        (LETTERS, SEEN.value_counts().reset_index()),
        (LETTERS, pl.Series("letter", list(SEEN)).value_counts()),
        (LETTERS, [60, 40, 20]),
        (LETTERS, {"a": 60, "b": 40, "c": 20}),
        (sv.samples(SEEN), SEEN.value_counts()),
        (sv.samples([60, 40, 20]), SEEN[50:].value_counts()),
        (sv.pmf([0.5, 0.5]), pd.Series([0, 0, 1]).value_counts()),
    ],
)
def test_a_tally_is_not_taken_for_observations(null, tally):
    with pytest.raises(sv.InputError, match=r"sv\.counts\("):
        sv.UniversalTest(null).test(tally)


def test_the_advice_on_a_tally_gives_the_right_answer():
    table = pl.Series("letter", list(SEEN)).value_counts()
    for tally in (sv.counts(SEEN.value_counts()), sv.counts(table["count"], alphabet=table["letter"])):
        assert sv.UniversalTest(LETTERS).test(tally).pvalue == 1


def test_a_measurement_named_count_is_no_tally():
    rides = pd.Series(np.random.default_rng(0).poisson(30, 200), pd.date_range("2020", periods=200), name="count")
    assert run(rides[:100], rides[100:] + 9).reject


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("rows", [np.random.default_rng(0).normal(size=600), np.tile(SEEN, 5)])
def test_survey_weights_are_refused_rounded_or_not(rows, whole):
    weights = np.random.default_rng(0).uniform(500, 3000, 300)
    with pytest.raises(sv.InputError, match=r"random\(len\(X\)\) < w / w.max\(\)"):
        sv.UniversalTest(sv.samples(rows[:300], weights.round() if whole else weights)).test(rows[300:])


@pytest.mark.parametrize("support", [sv.Interval(0, 1), "observed"])
def test_survey_weights_are_refused_against_a_class_but_a_tally_is_not(support):
    rng, test = np.random.default_rng(0), sv.UniversalTest(sv.MomentClass(sv.features.linear(), [0.5], support=support))
    with pytest.raises(sv.InputError, match="do not look like numbers of repeats"):
        test.test(sv.samples(rng.random(300), rng.integers(500, 3000, 300)))
    assert not test.test(sv.samples(np.linspace(0, 1, 51), np.full(51, 40))).reject


def test_the_advice_on_survey_weights_keeps_the_level():
    rng, alarms = np.random.default_rng(3), 0
    for _ in range(60):
        X = rng.normal(size=1200)
        X = X[rng.random(1200) < np.where(X > 0, 1 / 6, 1)]  # the survey misses most of one half
        w = np.where(X > 0, 3000, 500)
        kept = X[np.random.default_rng(0).random(len(X)) < w / w.max()]
        alarms += run(kept, rng.normal(size=200), resamples=199).reject
    assert alarms <= 7


@pytest.mark.parametrize("features", [None, sv.features.linear(), sv.features.kernel(landmarks=10)])
def test_a_pickled_result_keeps_its_findings_and_no_rows(features):
    rng = np.random.default_rng(4)
    reference, sample = orders(rng, 900), orders(rng, 700).eval("price = price + 5")
    result = run(*(table.drop(columns="age") for table in (reference, sample)), features)
    data = pickle.dumps(result)
    assert not any(value.tobytes() in data for table in (reference, sample) for value in table["price"].to_numpy())
    copy = pickle.loads(data)
    assert len(data) < 20_000 and copy.summary() == result.summary() and copy.columns.equals(result.columns)
    with pytest.raises(sv.InputError, match="keeps only its findings"):
        copy.top_rows()


def test_huge_values_have_finite_shifts():
    rows = np.random.default_rng(0).normal(size=100) * 1e300
    assert np.isfinite(run(rows, 3 * rows).shifts["z"]).all()
