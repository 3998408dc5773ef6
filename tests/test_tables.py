"""A table means the same in any container and any type. What cannot be used is refused by name."""

import datetime as dt
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.feature_selection import SelectKBest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import ssvm_cvx as sv
from ssvm_cvx.estimators import MaxMarginClassifier
from ssvm_cvx.features import indicators, kernel, linear, polynomial

DAYS = pd.Series(pd.date_range("2024-01-01", periods=60))


def universal(first, second):
    return sv.UniversalTest(sv.samples(first), random_state=0).test(second)


def divergence(first, second, features=None, ridge=0.0):
    return sv.mismatched_divergence(sv.samples(first), sv.samples(second), features or linear(), ridge).solve()


def mixed(count, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "size": np.round(rng.normal(shift, size=count), 1),
            "count": rng.poisson(3, count),
            "on": rng.uniform(size=count) < 0.5,
            "word": rng.choice(["9E", "AA", "é"], count),
            "when": pd.Timestamp("2024-03-30", tz="UTC") + pd.to_timedelta(rng.integers(96, size=count), "h"),
            "wait": pd.to_timedelta(rng.integers(9, size=count), "min"),
        }
    )


def gappy(table):
    return table.assign(**{name: table[name].convert_dtypes().mask(np.arange(len(table)) % 11 == at)
                           for at, name in enumerate(table)})  # fmt: skip


def objects(cells, convert):
    return pd.Series([None if pd.isna(cell) else convert(cell) for cell in cells], dtype=object)


# Other ways to store each column.
TYPES = {
    "size": [
        lambda c: c.astype("Float64"),
        lambda c: c.astype("Float32"),
        lambda c: objects(c, lambda x: Decimal(str(x))),
        lambda c: c.astype("double[pyarrow]"),
    ],
    "count": [lambda c: c.astype("UInt8"), lambda c: c.astype("Float32"), lambda c: objects(c, int)],
    "on": [lambda c: c.astype("boolean"), lambda c: objects(c, bool), lambda c: c.astype("Int8")],
    "word": [lambda c: c.astype("category"), lambda c: objects(c, str), lambda c: c.astype("string[pyarrow]")],
    "when": [
        lambda c: c.dt.as_unit("s"),
        lambda c: c.dt.as_unit("ns").dt.tz_convert("Europe/Paris"),
        lambda c: objects(c, lambda t: t.to_pydatetime().astimezone(dt.timezone(dt.timedelta(hours=-7)))),
        lambda c: c.astype(pd.ArrowDtype(pa.timestamp("ms", "Asia/Kolkata"))),
    ],
    "wait": [
        lambda c: c.dt.as_unit("ms"),
        lambda c: c.dt.as_unit("ns"),
        lambda c: objects(c, pd.Timedelta.to_pytimedelta),
    ],
}
CONTAINERS = [
    lambda t: t,
    pa.Table.from_pandas,
    pa.RecordBatch.from_pandas,
    lambda t: pl.from_arrow(pa.Table.from_pandas(t)),
    lambda t: pl.from_arrow(pa.Table.from_pandas(t)).lazy(),
    lambda t: dd.from_map(lambda part: part, [t], meta=t[:0], enforce_metadata=False).optimize(),
    lambda t: t.astype(object),
]


@st.composite
def storages(draw):
    """A function that stores a table in another way, with its columns in another order."""
    types = {name: draw(st.sampled_from(TYPES[name])) for name in draw(st.permutations(list(TYPES)))}
    container = draw(st.sampled_from(CONTAINERS))
    if container is CONTAINERS[5]:  # Dask itself turns every object into text
        types |= {name: TYPES[name][0] for name in types}
    return lambda table: container(pd.DataFrame({name: store(table[name]) for name, store in types.items()}))


@settings(max_examples=15, phases=[Phase.generate])
@given(storages(), storages(), st.integers(0, 99))
def test_a_table_gives_the_same_answers_in_every_container_and_type(one, other, seed):
    first, second = mixed(60, seed), mixed(40, seed + 100, shift=0.5)
    assert divergence(one(first), other(first), indicators()).value == pytest.approx(0, abs=1e-12)

    def by_hand(table):
        days = {"when": table["when"].map(pd.Timestamp.timestamp), "wait": table["wait"].dt.total_seconds()}
        return pd.get_dummies(table.assign(**days).assign(when=lambda t: t.when / 86400, wait=lambda t: t.wait / 86400))

    expected, found = (
        divergence(by_hand(second), by_hand(first), ridge=1),
        divergence(one(second), other(first), ridge=1),
    )
    assert found.value == pytest.approx(expected.value, rel=1e-5)
    assert found.hyperplane(other(second)) == pytest.approx(expected.hyperplane(by_hand(second)), abs=1e-4)

    y = first["size"] + (first["word"] == "AA") > 0.3
    ours, theirs = MaxMarginClassifier().fit(one(first), y), MaxMarginClassifier().fit(by_hand(first), y)
    assert ours.decision_function(other(second)) == pytest.approx(theirs.decision_function(by_hand(second)), abs=1e-3)

    first, second = gappy(first), gappy(second)
    order = list(sv.samples(one(first)).points)
    expected, found = universal(first[order], second), universal(one(first), other(second))
    assert found.pvalue == pytest.approx(expected.pvalue, abs=0.1) and found.statistic < np.inf


def test_swapped_columns_are_matched_by_name():
    table = pl.DataFrame({"a": [0.0, 1, 2], "b": [7.0, 9, 8]})
    assert divergence(table.select("b", "a"), table).value == pytest.approx(0, abs=1e-12)
    records = table.to_numpy(structured=True)
    assert divergence(records[["b", "a"]], records).value == pytest.approx(0, abs=1e-12)


def test_single_rows_are_matched_by_name():
    table = mixed(60)[["size", "count", "word"]]
    for columns in (["count", "size"], ["word", "count", "size"]):
        plane = sv.soft_margin(table[columns[::-1]], table["size"] > 0).solve().hyperplane
        for rows in (table[columns].to_dict("records"), list(table[columns].itertuples(index=False))):
            assert plane(rows) == pytest.approx(plane(table[columns])) and plane(rows[0]) == pytest.approx(
                plane(rows)[0]
            )
        with pytest.raises(sv.InputError, match="missing value.*column 'size'"):
            plane(rows[0]._replace(size=None))


def test_decimals_in_single_precision_are_the_same_symbols():
    prices = np.array([0.1, 19.99, 1234.567, 123456.7])
    assert divergence(prices.astype("f4"), prices, indicators()).value == pytest.approx(0, abs=1e-12)


DATES = {
    "seconds": lambda days: days.dt.as_unit("s"),
    "days": lambda days: days.to_numpy().astype("M8[D]"),
    "dates": lambda days: list(days.dt.date),
    "datetimes": lambda days: [day.to_pydatetime() for day in days],
    "periods": lambda days: days.dt.to_period("D"),
    "UTC": lambda days: days.dt.tz_localize("UTC"),
    "polars": lambda days: pl.Series(list(days.dt.date)),
    "Arrow": lambda days: pa.array(days),
    "masked": lambda days: np.ma.array(days.to_numpy()),
    "a column": lambda days: days.to_frame(),
}


@pytest.mark.parametrize("store", DATES.values(), ids=DATES)
def test_a_date_is_the_same_however_it_is_stored(store):
    exact = DAYS.dt.as_unit("ns")
    assert divergence(store(DAYS), exact, indicators()).value == pytest.approx(0, abs=1e-12)
    assert divergence(exact[:30], store(DAYS), indicators()).value == pytest.approx(np.log(2))
    assert divergence(store(DAYS[20:]), exact).value == pytest.approx(divergence(range(20, 60), range(60)).value)


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_a_year_later_is_a_change_in_any_zone(zone):
    days = DAYS.sample(frac=1, random_state=0).dt.tz_localize(zone)
    assert universal(days, days + pd.Timedelta(days=365)).reject
    assert universal(DAYS.dt.tz_localize(zone), (DAYS + pd.Timedelta(days=365)).dt.tz_localize(zone)).reject


@pytest.mark.parametrize("shift", [0, 3, 0.5, -1.25])
def test_a_listed_law_moves_with_its_location(shift):
    law = sv.pmf(stats.rv_discrete(values=([0, 2], [0.25, 0.75]))(loc=shift))
    assert dict(zip(law.points.tolist(), law.weights, strict=True)) == {shift: 0.25, shift + 2: 0.75}


def test_the_advice_for_a_cut_off_law_keeps_its_tail_possible():
    with pytest.raises(sv.InputError, match="other 0.125 .* one last symbol"):
        sv.pmf([0.5, 0.25, 0.125])
    draws = np.minimum(np.random.default_rng(0).geometric(0.5, 200) - 1, 3)
    assert not sv.UniversalTest(sv.pmf([0.5, 0.25, 0.125, 0.125]), random_state=0).test(draws).reject


@pytest.mark.parametrize("features", [linear(), polynomial(2), kernel(), kernel("poly", degree=2)], ids=str)
def test_words_beside_numbers_are_one_hot_encoded(features):
    table, y = mixed(80)[["size", "word"]], np.arange(80) % 3 == 0
    encoded = pd.get_dummies(table, dtype=float)
    ours, theirs = (sv.soft_margin(X, y, features=features).solve() for X in (table, encoded))
    assert ours.value == pytest.approx(theirs.value, rel=1e-6)
    ours, theirs = (divergence(X[y], X[~y], features, ridge=0.1) for X in (table, encoded))
    assert ours.hyperplane(table) == pytest.approx(theirs.hyperplane(encoded), abs=1e-5)


def test_encoded_columns_have_readable_names():
    table = mixed(60)[["word", "when", "size"]]
    plane = sv.soft_margin(table, table["size"] > 0).solve().hyperplane
    assert plane.names == ["word = '9E'", "word = 'AA'", "word = 'é'", "when (days since 1970)", "size"]
    row = {"size": 0.0, "word": "never seen", "when": pd.Timestamp(0, tz="UTC")}
    assert plane(row) == pytest.approx(plane.intercept)


def test_the_origin_of_dates_does_not_set_a_kernels_width():
    table = mixed(120)[["size", "when"]]
    assert MaxMarginClassifier(features=kernel()).fit(table, table["size"] > 0).score(table, table["size"] > 0) > 0.9


def test_large_whole_numbers_stay_apart_beside_floats():
    table = pd.DataFrame({"tick": [2**60, 2**60 + 1], "x": 0.5})
    assert divergence(table[:1], table, indicators()).value == pytest.approx(np.log(2))


@pytest.mark.parametrize("column", [pl.Series, pa.array])
def test_a_tally_from_a_library_with_no_index(column):
    law = sv.counts(tally := column(list("abb")).value_counts())
    assert dict(zip(law.points, law.weights * law.n, strict=True)) == {"a": 1, "b": 2}
    with pytest.raises(sv.InputError, match=r"sv\.counts"):
        sv.mismatched_divergence(sv.samples(tally), law, indicators())


def test_a_tally_of_numbers_is_not_read_as_a_sample_in_silence():
    with pytest.warns(UserWarning, match=r"sv\.counts"):
        sv.samples(pd.Series([0, 0, 0, 1, 1, 2]).value_counts())


def test_row_labels_in_an_arrow_table_are_no_column():
    table = mixed(40)[["size", "count"]]
    assert divergence(pa.table(table.sample(frac=1, random_state=0)), table).value == pytest.approx(0, abs=1e-12)


def test_polars_vectors_and_long_integers():
    assert divergence(pl.Series(np.eye(3)[:2]), np.eye(3)).value == pytest.approx(np.log(1.5))
    assert divergence(pl.Series([1, 2], dtype=pl.Int128), [1, 2, 3, 4], indicators()).value == pytest.approx(np.log(2))


def test_powers_of_dates_beside_words_keep_their_digits():
    rng = np.random.default_rng(0)
    seconds = pd.DataFrame({"at": rng.integers(600, size=200), "word": rng.choice(["a", "b"], 200)})
    stamps = seconds.assign(at=pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds["at"], "s"))
    found, expected = (divergence(X[:50], X[50:], polynomial(3)).value for X in (stamps, pd.get_dummies(seconds)))
    assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("widen", [False, True])
def test_a_single_precision_kernel_is_judged_at_its_own_precision(widen):
    X, y = np.random.default_rng(0).normal(size=(400, 2)), np.arange(400) % 2
    X += y[:, None]

    def single(function):
        return kernel(lambda A, B: function(A.astype("f4"), B.astype("f4")).astype(float if widen else "f4"))

    for function in (rbf_kernel, lambda A, B: A @ B.T):
        found, expected = (sv.soft_margin(X, y, features=k).solve().value for k in (single(function), kernel(function)))
        assert found == pytest.approx(expected, rel=1e-3)
    rounded = divergence(X[y == 1], X[y == 0], single(lambda A, B: A @ B.T))
    assert rounded.value == pytest.approx(divergence(X[y == 1], X[y == 0]).value, rel=1e-4)


def test_the_default_gamma_is_svcs_whatever_the_weights():
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 2
    weights = 1 + 20 * (X[:, 0] > 1)
    plane = sv.soft_margin(X, y, features=kernel(), weights=weights).solve().hyperplane
    assert plane(X) == pytest.approx(SVC(tol=1e-9).fit(X, y, weights).decision_function(X), abs=1e-4)


def test_a_transformer_learns_from_the_labels_and_is_fitted_whatever_its_last_step():
    X, y = np.random.default_rng(0).normal(size=(80, 3)), np.arange(80) % 2
    X[:, 1] += 2 * y
    features = make_pipeline(SelectKBest(k=1), FunctionTransformer())
    assert sv.soft_margin(X, y, features=features).solve().value == pytest.approx(
        sv.soft_margin(X[:, 1], y).solve().value
    )
    fitted = make_pipeline(StandardScaler(), FunctionTransformer()).fit([[-10] * 3, [10] * 3])
    assert sv.soft_margin(X, y, features=fitted).solve().value == pytest.approx(sv.soft_margin(X / 10, y).solve().value)


def test_groups_are_coded_in_the_order_of_the_rows():
    assert list(sv.samples([5, 6, 7, 8], groups=pl.Series(["b", "a", "b", "c"])).groups) == [0, 1, 0, 2]


def with_cells(cells):
    return pd.DataFrame({"x": np.arange(len(cells)) % 5, "v": cells})


def margin(table):
    return sv.soft_margin(table, np.arange(len(table)) % 2)


NAMES = with_cells([f"guest {k}" for k in range(40)])
ARROW_NAN = pd.arrays.ArrowExtensionArray(pa.array([1.0, np.nan, 2.0, 3.0], from_pandas=False))
REFUSED = {
    "numbers.*text": lambda: universal(["1", "2", "3"] * 20, [1, 2, 3] * 20),
    "numbers.*column 'v'.*text": lambda: divergence(with_cells([1, 2]), with_cells(["1", "2"]), indicators()),
    "no time zone.*in a time zone": lambda: divergence(DAYS, DAYS.dt.tz_localize("Asia/Tokyo")),
    "durations.*numbers": lambda: divergence(DAYS - DAYS[0], range(60)),
    "some have a time zone": lambda: sv.samples([dt.datetime(2024, 1, 1), pd.Timestamp("2024", tz="Asia/Tokyo")]),
    "column 'v' .* 40 different words": lambda: margin(NAMES),
    "column 'v' .* no category": lambda: universal(NAMES[:20], NAMES[20:]),
    "column 'v' .* two samples apart": lambda: divergence(NAMES, NAMES),
    "'n/a' at row 2, column 'v'": lambda: margin(with_cells(["1.5", "2", "n/a", "2"])),
    "'[?]' at row 3, column 'v'": lambda: universal(with_cells([1.5, 2, 2, "?"] * 9), with_cells([1.5, 2] * 9)),
    "'-' at row 0, column 'v'": lambda: margin(with_cells(["-"] * 8 + ["1", "2"])),
    "'soon' at row 1, column 'v'": lambda: margin(with_cells([dt.date(2024, 1, 1), "soon"])),
    "column 'v'.*convert that column to numbers": lambda: margin(with_cells(["1", "2"] * 9)),
    "missing value.*row 1, column 'v'": lambda: margin(with_cells(ARROW_NAN)),
    "missing value.*row 0, column 'v'": lambda: margin(pl.DataFrame({"v": [None, "a"]})),
    "missing value.*row 1, column 0": lambda: margin(np.ma.array([[1], [2]], mask=[[0], [1]])),
    "missing value.*row 1, column 1": lambda: margin(list(np.ma.masked_greater([[1, 2], [3, 4]], 3))),
    "missing value.*row 1, column 'u'": lambda: margin(np.ma.array([(1,), (2,)], [("u", "f8")], mask=[(0,), (1,)])),
    "two columns of one name": lambda: margin(pa.table([[1, 2], [3, 4]], names=["a", "a"])),
    "inf.*row 1, column 'v'": lambda: margin(with_cells(pd.Series([1, np.inf, "a"], dtype=object))),
    "column 'v' has cells that cannot be compared": lambda: margin(with_cells([[1], [2, 3]])),
    "groups has a missing value.*row 1": lambda: sv.samples([1, 2], groups=["a", None]),
    "groups has 1 entries": lambda: sv.samples([1, 2], groups=[1]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_used_is_refused_by_name(message):
    with pytest.raises(sv.InputError, match=message):
        REFUSED[message]()


UGLY = [1, 2.5, 10**30, True, "a", "3", "", b"a", None, np.nan, np.inf, pd.NA, pd.NaT, Decimal("NaN"), Decimal(2), 1j,
        dt.date(1, 1, 1), DAYS[0], DAYS[0].tz_localize("UTC"), dt.timedelta(3), dt.time(3), np.timedelta64(3, "ns"),
        np.datetime64("2024"), (1, 2), [1], {}]  # fmt: skip


@settings(max_examples=150)
@given(st.lists(st.sampled_from(UGLY), min_size=3, max_size=3), st.sampled_from([list, pd.Series, with_cells]))
def test_ugly_cells_give_an_answer_or_an_input_error(cells, container):
    first, second = container(cells[:2] * 2), container(cells[1:] * 2)
    for features in (linear(), indicators(), kernel(landmarks=2)):
        try:
            assert divergence(first, second, features, ridge=1).value >= 0
        except (sv.InputError, sv.SolveError):
            pass
