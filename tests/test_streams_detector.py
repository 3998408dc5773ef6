"""ChangeDetector: its statistic, its run length on fresh data, and what an alarm says."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ssvm_cvx as sv
from ssvm_cvx.model.sketch import Sketch, thin_for_spread
from ssvm_cvx.streams.windows import RIDGE, Null, Pools, ceiling

LINEAR = sv.features.linear()
THREE = [0.5, 0.3, 0.2]


def times(detector, draw, runs, length):
    return [alarm.time + 1 if (alarm := detector.run(draw(length))) else length for _ in range(runs)]


def first_update(detector, stream):
    return next((detector.alarm for z in stream if detector.update(z)), None)


def test_a_window_scores_its_certified_divergence():
    rng = np.random.default_rng(0)
    rows = Sketch(rng.exponential(size=(60, 2)), np.ones(60)).standardised()
    for length in (1, 3, 20, 50):
        window = rows[rng.choice(60, length)] + 0.3
        sums, lengths = window.sum(axis=0)[None], np.array([length])
        exact = sv.mismatched_divergence(sv.samples(window), sv.samples(rows), LINEAR, ridge=RIDGE / length).solve()
        expected = min(length**2 / (length + 1) * exact.value, ceiling(sums, lengths)[0])
        assert Null(rows, np.ones(60)).statistics(sums, lengths)[0][0] == pytest.approx(expected, rel=1e-3)


def test_a_pool_leaves_out_the_rows_that_come_later():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(4000, 1))
    mean, whiten = rows.mean(axis=0), 1 / rows.std()
    null = Null(np.vstack([rows, [[1e3]]]), np.ones(4001))
    pools = Pools(np.array([4000]), mean[None], np.full((1, 1, 1), whiten))
    value = null.pooled_statistics(np.array([[100.0]]), np.array([1000]), pools)[0][0]
    assert value == pytest.approx(100**2 / 2 * (1 / 1000 + 1 / 3000), rel=0.01)  # the two-sample z²/2


def test_thinning_keeps_mean_and_covariance():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.lognormal(size=(5000, 2)) * [1e-6, 1e6], np.full(5000, 0.1)])
    few = thin_for_spread(Sketch(rows, np.ones(5000)), 200, rng)
    assert len(few.rows) <= 201 and few.counts.sum() == pytest.approx(5000)
    np.testing.assert_allclose(few.weights @ few.rows, rows.mean(axis=0), rtol=1e-9)
    np.testing.assert_allclose(np.cov(few.rows.T[:2], aweights=few.counts, ddof=0), np.cov(rows.T[:2], ddof=0), 1e-5)
    assert (few.rows[:, 2] == 0.1).all()


@pytest.mark.parametrize(("p", "asked"), [(THREE, 200), (THREE, 2000), ([0.99, 0.01], 200)])
def test_run_length_for_an_exact_null(p, asked):
    rng = np.random.default_rng(asked)
    detector = sv.ChangeDetector(sv.pmf(p), LINEAR, asked, random_state=0)
    assert 0.9 < np.mean(times(detector, lambda n: rng.choice(len(p), n, p=p), 200, 10 * asked)) / asked < 2


@pytest.mark.parametrize(("law", "shape"), [("normal", (20,)), ("lognormal", (30,)), ("exponential", (1000, 3))])
def test_run_length_on_fresh_data_for_a_sampled_null(law, shape):
    rng = np.random.default_rng(0)

    def draw(n):
        return getattr(rng, law)(size=(n, *shape[1:]))

    detectors = [sv.ChangeDetector(sv.samples(draw(shape[0])), LINEAR, 200, random_state=seed) for seed in range(3)]
    assert 0.9 < np.mean([times(detector, draw, 45, 2000) for detector in detectors]) / 200 < 2


def test_delay_is_near_that_of_a_cusum_that_knows_the_change():
    rng = np.random.default_rng(0)
    shift = math.sqrt(0.5)
    detector = sv.ChangeDetector(sv.samples(rng.normal(size=50_000)), LINEAR, 1000, random_state=0)

    def siegmund(level, drift):  # his approximation to the CUSUM's mean stopping time, in units of σ
        b = 2 * drift * (level + 1.166)
        return (math.exp(-b) + b - 1) / (2 * drift**2)

    level = next(level for level in np.arange(1, 20, 0.01) if siegmund(level, -shift / 2) >= 1000)
    delay = np.mean(times(detector, lambda n: rng.normal(shift, size=n), 300, 300))
    assert 1 < delay / siegmund(level, shift / 2) < 1.5


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([5, 40, 3000]), st.sampled_from([1, 2]))
def test_update_and_run_agree(seed, size, width):
    rng = np.random.default_rng(seed)
    detector = sv.ChangeDetector(sv.samples(rng.normal(size=(size, width))), LINEAR, 100, random_state=seed)
    stream = rng.normal(size=(300, width)) + 2 * (np.arange(300) >= 150)[:, None]
    whole, lazy, single = detector.run(stream), detector.run(iter(stream)), first_update(detector, stream)
    for other in (lazy, single):
        assert (other.time, other.change_point) == (whole.time, whole.change_point)
        np.testing.assert_allclose(other.direction, whole.direction)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e150, 0), (1, 1e9)])
def test_units_do_not_matter(scale, offset):
    rng = np.random.default_rng(3)
    reference, stream = rng.normal(size=100), rng.normal(size=200) - 2 * (np.arange(200) >= 80)
    plain, moved = (
        sv.ChangeDetector(sv.samples(a * reference + b), LINEAR, 2000, 0).run(a * stream + b)
        for a, b in ((1, 0), (scale, offset))
    )
    assert abs(plain.change_point - 80) <= 2 and plain.direction[0] == pytest.approx(-2, abs=0.8)
    assert (moved.time, moved.change_point) == (plain.time, plain.change_point)
    assert moved.direction == pytest.approx(scale * plain.direction, rel=1e-4)


def test_direction_is_in_the_stated_features():
    rng = np.random.default_rng(0)
    reference, stream = 1e4 + rng.normal(size=3000), 1e4 + 4 * rng.normal(size=100)
    alarm = sv.ChangeDetector(sv.samples(reference), sv.features.polynomial(2), 100, 0).run(stream)
    window = stream[alarm.change_point : alarm.time + 1]
    np.testing.assert_allclose(alarm.direction, [(window**k).mean() - (reference**k).mean() for k in (1, 2)], 1e-6)
    assert alarm.hyperplane.coef[1] > 0 and alarm.hyperplane.decide(window) and not alarm.hyperplane.decide(reference)


def test_named_dependent_and_constant_columns_and_the_plot():
    rng = np.random.default_rng(0)

    def table(n, stuck):
        x = rng.normal(size=n)
        return pd.DataFrame({"$x$": x, "twice": 2 * x, "stuck": stuck})

    detector = sv.ChangeDetector(sv.samples(table(200, 7.0)), LINEAR, 1000, 0)
    alarm = detector.run(pd.concat([table(30, 7.0), table(30, 7.001)])[["stuck", "twice", "$x$"]])
    assert alarm.change_point == 30 and alarm.time < 36
    assert dict(zip(alarm.names, alarm.direction, strict=True))["stuck"] == pytest.approx(0.001)
    ax = alarm.plot()
    assert {line.get_xdata()[0] for line in ax.lines} >= {29.5, alarm.time}
    ax.figure.canvas.draw()


@pytest.mark.parametrize("glitch", [6.0, 1e6, -1e300])
def test_one_glitch_neither_raises_an_alarm_nor_hides_a_later_change(glitch):
    rng = np.random.default_rng(0)
    detector = sv.ChangeDetector(sv.samples(rng.normal(size=50)), LINEAR, 2000, 0)
    stream = rng.normal(size=300) + 2 * (np.arange(300) >= 150)
    stream[10] = glitch
    assert 150 <= detector.run(stream).time < 170


def test_a_symbol_that_the_null_rules_out_is_named():
    alarm = sv.ChangeDetector(sv.pmf({"a": 0.5, "b": 0.5, "c": 0}), sv.features.indicators(), 100, 0).run(list("abac"))
    assert (alarm.time, alarm.change_point, alarm.statistic) == (3, 3, math.inf) and "'c'" in repr(alarm)
    # A sample that merely missed the symbol does not rule it out, but a run of it is a change.
    sampled = sv.ChangeDetector(sv.counts({"a": 30, "b": 30}), sv.features.indicators(), 1000, 0)
    assert sampled.run(list("abacab")) is None
    assert sampled.run(list("abab" + "c" * 10)).change_point == 4


def test_memory_is_bounded_and_a_pickled_detector_carries_on():
    rng = np.random.default_rng(0)
    detector = sv.ChangeDetector(sv.samples(rng.normal(size=300)), lambda z: np.tanh(z), 1e7, 0)
    sizes = []
    for _ in range(2):
        assert not any(detector.update(z) for z in rng.normal(size=2500))
        sizes.append(len(pickle.dumps(detector)))
    assert sizes[1] < 1.01 * sizes[0]
    copy, stream = pickle.loads(pickle.dumps(detector)), rng.normal(2, size=100)
    assert 5000 <= first_update(copy, stream).time == first_update(detector, stream).time


def test_after_an_alarm_it_starts_again():
    detector = sv.ChangeDetector(sv.pmf(THREE), LINEAR, 200, 0)
    alarms = [t for t in range(40) if detector.update(2)]
    assert alarms == list(range(alarms[0], 40, alarms[0] + 1)) and detector.alarm.time == alarms[-1]
    detector.reset()
    assert detector.alarm is None and first_update(detector, [2] * 40).time == alarms[0]
    assert detector.run([]) is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: sv.ChangeDetector([1.0, 2.0], LINEAR), "null must be a distribution"),
        (lambda d: sv.ChangeDetector(sv.pmf(THREE), LINEAR, 0.05), "run_length"),
        (lambda d: sv.ChangeDetector(sv.pmf(THREE), LINEAR, math.inf), "run_length"),
        (lambda d: sv.ChangeDetector(sv.pmf(THREE), LINEAR, random_state="x"), "random_state"),
        (lambda d: sv.ChangeDetector(sv.samples(np.arange(500.0)), sv.features.indicators()), "500 columns"),
        (lambda d: d.update(math.nan), "missing value"),
        (lambda d: d.update([0, 1]), "run()"),
        (lambda d: d.run([0, 1, math.nan]), "row 2"),
        (lambda d: d.run(np.zeros((5, 2))), "2 columns"),
    ],
)
def test_bad_input(call, message):
    detector = sv.ChangeDetector(sv.pmf(THREE), LINEAR, 20, 0)
    with pytest.raises(sv.InputError, match=message):
        call(detector)
    assert detector.seen == 0
