"""The universal test: its statistic, its explanations and its inputs."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.preprocessing import StandardScaler

import ssvm_cvx as sv
from ssvm_cvx.features import indicators, kernel, linear, polynomial

DIE = sv.pmf([0.3, 0.25, 0.2, 0.15, 0.09, 0.01])
ROWS = np.random.default_rng(0).normal(size=(40, 2))
GRID = np.linspace(0, 1, 6)


def frame(rng, n, shares=(0.6, 0.4, 0.0), shift=0.0):
    return pd.DataFrame(
        {
            "price": 1e9 + 1e3 * rng.normal(shift, 1, n),
            "colour": rng.choice(["red", "blue", "green"], n, p=shares),
            "shop": pd.Categorical(rng.integers(0, 3, n)),
            "sale": rng.random(n) < 0.3,
            "day": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(rng.integers(0, 99, n), "D"),
        }
    )


@pytest.mark.parametrize("ridge", [0.0, 0.2])
@pytest.mark.parametrize(
    "features", [linear(), polynomial(3), indicators(), np.sin(np.arange(14.0)).reshape(7, 2), lambda z: np.cos(z)]
)
def test_statistics_match_the_factory_on_symbols(features, ridge):
    null = sv.pmf([*DIE.weights, 0.0])
    batches = np.random.default_rng(1).integers(0, 7, (12, 4))
    expected = [sv.mismatched_divergence(sv.samples(batch), null, features, ridge).solve().value for batch in batches]
    test = sv.UniversalTest(null, features, ridge=ridge, resamples=99)
    assert test.statistics(batches) == pytest.approx(expected, rel=1e-7, abs=1e-11)
    assert [test.test(batch).statistic for batch in batches] == pytest.approx(expected, rel=1e-7, abs=1e-11)


@pytest.mark.parametrize(
    ("features", "ridge"),
    [(linear(), 0), (polynomial(2), 0), (kernel(), 0.1), (kernel(landmarks=5), 0), (StandardScaler(), 1), (None, 1)],
)
def test_statistics_match_the_factory_on_rows(features, ridge):
    batches = np.random.default_rng(2).normal(0.5, 1.2, (6, 5, 2))
    test = sv.UniversalTest(sv.samples(ROWS), features, random_state=0, ridge=ridge)
    programs = [
        sv.mismatched_divergence(sv.samples(b), sv.samples(ROWS), features or test.features, ridge) for b in batches
    ]
    expected = [program.solve().value for program in programs]
    assert test.statistics(batches) == pytest.approx(expected, rel=1e-7)
    assert test.test(batches[0]).statistic == pytest.approx(expected[0], rel=1e-7)


@pytest.mark.parametrize("support", [GRID, sv.Interval(0, 1), "observed"])
@pytest.mark.parametrize(
    "limits", [{"moments": [0.5, 0.35]}, {"upper": [0.45, 0.3]}, {"lower": [0.45, 0.3], "upper": [0.55, 0.3]}]
)
def test_statistics_match_the_factory_for_a_class(support, limits):
    null = sv.MomentClass(polynomial(2), support=support, **limits)
    batches = np.random.default_rng(3).choice(GRID, (16, 6))
    expected = [sv.robust_divergence(sv.samples(batch), null).solve().value for batch in batches]
    assert sv.UniversalTest(null).statistics(batches) == pytest.approx(expected, rel=1e-6, abs=1e-10)


@given(st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=6), max_size=4))
def test_hoeffdings_statistic_is_the_kl_divergence(batches):
    null = {"c": 0.5, "a": 0.3, "b": 0.2}
    expected = [stats.entropy([batch.count(symbol) for symbol in null], list(null.values())) for batch in batches]
    assert sv.UniversalTest(sv.pmf(null)).statistics(batches) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("symbols", "d"), [(10, 2), (1000, 2), (100, 5)])
def test_mean_and_variance_are_half_the_dimension(symbols, d):
    """Props. 3.1 and 3.2."""
    rng, n = np.random.default_rng(4), 400
    test = sv.UniversalTest(sv.pmf(np.full(symbols, 1 / symbols)), rng.normal(size=(symbols, d)))
    scaled = n * test.statistics(rng.integers(0, symbols, (3000, n)))
    assert scaled.mean() == pytest.approx(d / 2, rel=0.06)
    assert scaled.var() == pytest.approx(d / 2, rel=0.15)
    assert stats.kstest(2 * scaled, stats.chi2(d).cdf).pvalue > 0.001


@pytest.mark.parametrize("features", [None, np.eye(3)])
def test_degrees_of_freedom_are_the_rank(features):
    result = sv.UniversalTest(sv.pmf([1 / 3] * 3), features, calibration="chi2").test(sv.counts([50, 30, 20]))
    assert result.statistic == pytest.approx(0.0689592746)
    assert result.degrees_of_freedom == 2 and result.approximate
    assert result.pvalue == pytest.approx(stats.power_divergence([50, 30, 20], lambda_=0).pvalue)


@pytest.mark.parametrize("options", [{}, {"calibration": "chi2"}, {"eta": 5.0}])
def test_a_forbidden_symbol_is_rejected_and_named(options):
    result = sv.UniversalTest(sv.pmf([0.5, 0.5, 0]), linear(), **options).test(sv.counts([7, 0, 3]))
    assert result.statistic == pytest.approx(0.02013551)
    assert (result.reject, result.pvalue, result.forbidden) == (True, 0.0, (2,))
    assert "forbids the observed symbol 2" in result.summary()


@pytest.mark.parametrize(
    ("null", "features", "sample", "symbol"),
    [
        (sv.pmf({"a": 0.5, "b": 0.5}), None, ["a", "z"], "z"),
        (sv.pmf([0.5, 0.5]), [[0.0], [1.0]], [0, 5], 5),
        (sv.MomentClass(linear(), [0.3], support=sv.Interval(0, 1)), None, [0.2, 1.5], 1.5),
        (sv.MomentClass(linear(), [2], support=[0, 1, 2]), None, [2, 1], 1),
    ],
)
def test_symbols_outside_the_null(null, features, sample, symbol):
    result = sv.UniversalTest(null, features).test(sample)
    assert (result.statistic, result.pvalue, result.forbidden) == (math.inf, 0.0, (symbol,))
    assert result.top_rows(1).index[0] == 1 and repr(symbol) in result.summary()


@pytest.mark.parametrize("calibration", ["auto", "chi2"])
@pytest.mark.parametrize(
    ("null", "sample"),
    [(sv.counts([6, 4]), [0, 1, 0, 2]), (sv.MomentClass(linear(), [1.0], support="observed"), [2.0, 3.0, 4.0])],
)
def test_an_infinite_statistic_is_not_proof(null, sample, calibration):
    result = sv.UniversalTest(null, random_state=0, calibration=calibration).test(sample)
    assert result.statistic == math.inf and result.pvalue > 0.2 and not result.reject


def test_the_threshold_is_strict():
    assert not sv.UniversalTest(sv.pmf([0.5, 0.5]), eta=math.log(2)).test([1, 1]).reject
    assert sv.UniversalTest(sv.pmf([0.5, 0.5]), eta=0.69).test([1, 1]).reject


def test_a_dataframe_is_explained_by_name():
    rng = np.random.default_rng(5)
    test = sv.UniversalTest(sv.samples(frame(rng, 400)), random_state=0)
    batch = frame(rng, 80, (0.5, 0.3, 0.2)).set_axis(range(100, 180))
    result = test.test(batch)
    assert result.reject and result.shifts.index[0] == "colour: any other value"
    assert set(result.top_rows(5)["colour"]) == {"green"} and result.top_rows(5).index.min() >= 100
    assert test.statistics([batch[batch.columns[::-1]]])[0] == pytest.approx(result.statistic)
    moved = test.test(frame(rng, 80, shift=0.8))
    assert moved.reject and moved.shifts.index[0] == "price"


def test_the_tilted_reference_has_the_samples_mean():
    result = sv.UniversalTest(sv.pmf([1 / 6] * 6, range(1, 7)), linear()).test([3, 6, 4, 5])
    assert result.tilted.weights == pytest.approx([0.05435, 0.07877, 0.11416, 0.16545, 0.23977, 0.34749], abs=1e-5)
    assert result.scores.mean() == pytest.approx(result.statistic) and result.scores.argmax() == 1


def test_default_features_ignore_units():
    batch = np.random.default_rng(6).normal(0.3, 1, (30, 2))
    first, second = (
        sv.UniversalTest(sv.samples(ROWS * unit + offset), random_state=0).test(batch * unit + offset)
        for unit, offset in ((1, 0), (np.array([1e-150, 1e150]), np.array([1e-147, 0])))
    )
    assert (first.statistic, first.pvalue) == pytest.approx((second.statistic, second.pvalue))


@pytest.mark.parametrize("reference", [np.ones((9, 2)), ROWS[:1], np.random.default_rng(0).normal(size=(8, 300))])
def test_degenerate_references(reference):
    test = sv.UniversalTest(sv.samples(reference), random_state=0)
    assert not test.test(reference[:3]).reject
    assert test.test(reference[:1].repeat(40, axis=0) + 9).reject


@pytest.mark.parametrize(
    ("null", "features"),
    [
        (DIE, lambda z: z**2),
        (sv.samples([0, 1, 1, 2, 5, 3]), None),
        (sv.samples([0, 1, 1, 2, 5, 3]), kernel(lambda x, y: 1 + x @ y.T)),
        (sv.MomentClass.of(DIE, polynomial(2)), None),
    ],
)
def test_results_repeat_and_pickle(null, features):
    sample = [0, 1, 2, 2, 4, 4, 4, 5]
    test, fresh = (sv.UniversalTest(null, features, random_state=7, resamples=199) for _ in range(2))
    test.test([0, 1, 1])
    result = test.test(sample)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.pvalue == pickle.loads(pickle.dumps(test)).test(sample).pvalue == fresh.test(sample).pvalue
    assert copy.summary() == result.summary()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sv.UniversalTest([0.5, 0.5]), "null must be"),
        (lambda: sv.UniversalTest(DIE, alpha=5), "alpha"),
        (lambda: sv.UniversalTest(DIE, alpha=1e-12), "no p-value below"),
        (lambda: sv.UniversalTest(DIE, calibration="exact"), "calibration"),
        (lambda: sv.UniversalTest(DIE, calibration="threshold"), "eta"),
        (lambda: sv.UniversalTest(DIE, random_state="x"), "random_state"),
        (lambda: sv.UniversalTest(sv.MomentClass.of(DIE, linear()), polynomial(2)), "own features"),
        (lambda: sv.UniversalTest(DIE).test([]), "sample is empty"),
        (lambda: sv.UniversalTest(DIE).test([0, np.nan]), "row 1"),
        (lambda: sv.UniversalTest(DIE).test(DIE), "no n"),
        (lambda: sv.UniversalTest(DIE).test(sv.samples([0, 1], [0.2, 0.7])), "whole numbers"),
        (lambda: sv.UniversalTest(DIE).statistics([0, 1, 2]), "shape"),
        (lambda: sv.UniversalTest(DIE).statistics([[0, 1], [1, np.nan]]), r"batches\[1\]"),
        (lambda: sv.UniversalTest(sv.samples(ROWS)).test(np.ones((4, 3))), "3 columns"),
        (lambda: sv.UniversalTest(sv.samples(ROWS)).test([[1.0, "x"]]), "text"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(sv.InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("null", "observed"),
    [
        (DIE, 16 * stats.entropy([2, 2, 4, 0, 0, 0], DIE.weights)),
        (sv.counts([3, 4, 5]), stats.chi2_contingency([[3, 4, 5], [2, 2, 4]], lambda_=0).statistic),
        (sv.MomentClass(linear(), [1.0], support=[0, 1, 2]), 16 * stats.entropy([2, 2, 4], [3, 2, 3])),
    ],
)
def test_the_plot_shows_the_observed_value(null, observed):
    from matplotlib.figure import Figure

    result = sv.UniversalTest(null, random_state=0).test([0, 1, 2, 2, 2, 1, 0, 2])
    ax = Figure().subplots()
    assert result.plot(ax) is ax
    assert ax.lines[-1].get_xdata()[0] == pytest.approx(observed)
