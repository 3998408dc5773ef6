"""`update` takes short cuts, and must still raise each alarm at the observation at which `run` does."""

import collections
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import signal, sparse, stats

import ssvm_cvx as sv
from ssvm_cvx.model.sketch import Sketch
from ssvm_cvx.streams.windows import Null, Pools, cap_radii

LINEAR, INDICATORS = sv.features.linear(), sv.features.indicators()
LAWS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: 1e6 - rng.lognormal(size=n),
    "heavy": lambda rng, n: rng.standard_cauchy(size=n),
    "rare": lambda rng, n: 1.0 * (rng.random(n) < 0.05),
    "rows": lambda rng, n: rng.exponential(size=(n, 3)) @ [[1, 1, 0], [0, 1, 0], [0, 0, 1e-6]],
    "tied columns": lambda rng, n: np.column_stack([np.eye(3)[rng.integers(3, size=n)], np.full(n, 7.0)]),
}


def assert_same_alarms(detector, whole, singly):
    start, count = 0, 0
    for at, z in enumerate(singly):
        if detector.update(z):
            ours, theirs = detector.alarm, detector.run(whole[start:])
            assert (ours.time, ours.change_point) == (at, start + theirs.change_point) and at == start + theirs.time
            assert ours.threshold == pytest.approx(theirs.threshold) and ours.cause == theirs.cause
            np.testing.assert_allclose(ours.direction, theirs.direction, rtol=1e-6, atol=1e-9)
            start, count = at + 1, count + 1
    assert detector.run(whole[start:]) is None and detector.seen == len(whole)
    return count


@pytest.mark.parametrize("size", [60, 400, 5000])
@pytest.mark.parametrize("law", LAWS)
def test_every_false_alarm_comes_on_time(law, size):
    """False alarms only just pass the threshold, so they are the first that a loose screen would miss."""
    rng = np.random.default_rng(size)
    detector = sv.ChangeDetector(sv.samples(LAWS[law](rng, size)), LINEAR, 40, 0, independent=True)
    stream = LAWS[law](rng, 700)
    assert assert_same_alarms(detector, stream, stream.tolist()) >= 2


SERIES = {
    "a short memory": lambda rng, n: signal.lfilter([1], [1, -0.3, 0.4], rng.normal(size=n)),
    "blocks": lambda rng, n: signal.lfilter([1], [1, -0.8], rng.standard_t(3, size=n)),
    "a cycle": lambda rng, n: np.sin(np.arange(n) * np.pi / 6) + 0.3 * rng.normal(size=n),
    "one column leads": lambda rng, n: (z := rng.normal(size=(n + 1, 2)))[1:] + [0, 1] * z[:-1, :1],
}


@pytest.mark.parametrize("size", [150, 2500])
@pytest.mark.parametrize("law", SERIES)
def test_a_series_alarms_on_time(law, size):
    rng = np.random.default_rng(size)
    detector = sv.ChangeDetector(sv.samples(SERIES[law](rng, size)), LINEAR, 50, 0, independent=False)
    stream = SERIES[law](rng, 900)
    assert assert_same_alarms(detector, stream, stream.tolist()) >= 2


def test_sparse_streams_are_read_as_their_dense_rows():
    rng = np.random.default_rng(0)
    before, after = (1.0 * (rng.random((200, 3)) < share) for share in (0.1, 0.5))
    null, rows = sv.samples(sparse.csr_array(before)), sparse.csr_array(after)
    detector, test = sv.ChangeDetector(null, LINEAR, 50, 0), sv.SequentialTest(null, sv.samples(rows))
    assert detector.run(rows).time == detector.run(after).time == detector.run(iter(rows)).time
    assert test.run(rows).n == test.run(after).n == test.run(iter(rows)).n and test.run(rows).decision
    assert detector.run(rows[:0]) is None and test.run(rows[:0]).n == 0


@pytest.mark.parametrize("law", ["normal", "skewed", "rare"])
def test_a_sum_at_its_radius_scores_just_under_the_level(law):
    rows = Sketch.of(LAWS[law](np.random.default_rng(0), 300)[:, None]).standardised()
    null, lengths = Null(rows, np.ones(300)), np.array([1, 2, 10, 60, 149, 151, 250, 295])
    pools = Pools(np.full(8, 300), np.zeros((8, 1)), np.ones((8, 1, 1)))
    for others in (300 - lengths, np.full(8, np.inf)):
        radii = np.maximum(null.radii(6.0, lengths, others, 0), cap_radii(6.0, lengths, others, 1))
        for sums in (radii[0, :, None], -radii[1, :, None]):
            known = np.isinf(others[0])
            values = (null.statistics(sums, lengths) if known else null.pooled_statistics(sums, lengths, pools))[0]
            assert values.max() <= 6 + 1e-9 and np.median(values) > 5.8


Point = collections.namedtuple("Point", ["b", "a"])
FORMS = {
    "arrays": lambda table: list(table.to_numpy()),
    "lists": lambda table: table.to_numpy().tolist(),
    "dicts": lambda table: table[["b", "a"]].to_dict("records"),
    "named tuples": lambda table: [Point(b, a) for a, b in table.to_numpy()],
    "series": lambda table: [row for _, row in table[["b", "a"]].iterrows()],
}


@pytest.fixture(scope="module", params=[sv.features.polynomial(2), lambda z: np.tanh(z - 1e4)], ids=["direct", "own"])
def on_table(request):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(1e4 + rng.integers(5, size=(5080, 2)) * [1.0, 0.3], columns=["a", "b"])
    return sv.ChangeDetector(sv.samples(table[:5000]), request.param, 20, 0), table[5000:] + [0.0, 0.2]


@pytest.mark.parametrize("form", FORMS)
def test_rows_in_any_form(on_table, form):
    detector, stream = on_table
    detector.reset()
    assert assert_same_alarms(detector, stream, FORMS[form](stream)) >= 1


@pytest.mark.parametrize(
    ("null", "features", "values"),
    [
        (sv.pmf({"a": 0.5, "b": 0.3, "c": 0.2}), INDICATORS, list("aaaaabbbcc" * 4 + "d")),
        (sv.pmf([0.5, 0.5]), LINEAR, [0, 1] * 20 + [0.5]),
        (stats.uniform(), LINEAR, np.linspace(-0.01, 1.01, 50)),
        (stats.poisson(1), LINEAR, [0, 1, 2] * 15 + [0.5]),
    ],
)
def test_what_the_null_rules_out_alarms_every_time(null, features, values):
    stream = np.random.default_rng(0).choice(values, 300)
    assert assert_same_alarms(sv.ChangeDetector(null, features, 50, 0), stream, stream.tolist()) >= 5


def test_the_caller_may_reuse_its_array_and_pickle_at_any_time():
    rng = np.random.default_rng(0)
    detector = sv.ChangeDetector(sv.samples(rng.normal(size=(100, 2))), LINEAR, 500, 0)
    stream, row = rng.normal(size=(200, 2)) + (np.arange(200) > 120)[:, None], np.zeros(2)
    expected = detector.run(stream)
    for at, row[:] in enumerate(stream):
        detector = detector if at % 7 else pickle.loads(pickle.dumps(detector))
        if detector.update(row):
            break
    assert (detector.alarm.time, detector.alarm.threshold) == (expected.time, pytest.approx(expected.threshold))
    np.testing.assert_allclose(detector.alarm.recent, expected.recent, atol=1e-6)


@pytest.mark.parametrize(
    "z", [[1.0, math.nan], (math.inf, 0.0), ["1", 2.0], [1.0], {"a": 1.0, "b": 2.0}, [1e200, 0.0], None, np.zeros(4)]
)
def test_a_refused_observation_changes_nothing(z):
    null = sv.samples(np.random.default_rng(0).normal(size=(9, 2)))
    detector = sv.ChangeDetector(null, sv.features.polynomial(2), 20, 0)
    detector.update([0.0, 0.0])
    with pytest.raises(sv.InputError):
        detector.update(z)
    assert detector.seen == 1
