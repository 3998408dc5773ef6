"""ChangeDetector on rows that depend on one another, and on references that only look as if they did."""

import pickle

import numpy as np
import pandas as pd
import pytest

import ssvm_cvx as sv
from benchmarks.dependent_streams import CASES, LINEAR, SYMBOLS, arma, cycle, delays, grouped, run_lengths
from ssvm_cvx.streams.cycles import Cycles, Decycler
from ssvm_cvx.streams.forecast import Forecast


def detector(reference, features=LINEAR, run_length=300, **options):
    law = reference if isinstance(reference, sv.Distribution) else sv.samples(reference)
    return sv.ChangeDetector(law, features, run_length, random_state=0, **options)


@pytest.mark.parametrize("name", ["AR(1) 0.8, d = 5", "AR(1) -0.5", "chain, stays 0.8", "groups of 10"])
def test_run_length(name):
    case = CASES[name]._replace(asked=200, size=1500)
    assert 0.7 < run_lengths(case, 2, 16, np.random.default_rng(0)).mean() < 3


@pytest.mark.parametrize("name", ["AR(1) 0.5", "AR(1) 0.9", "cycle of 24"])
def test_a_run_length_of_a_thousand(name):
    assert 0.7 < run_lengths(CASES[name], 4, 5, np.random.default_rng(0)).mean() < 3


def test_the_allowance_is_what_keeps_the_run_length():
    assert run_lengths(CASES["AR(1) 0.8"], 1, 20, np.random.default_rng(0), independent=True).mean() < 0.1


@pytest.mark.parametrize(("name", "slowest"), [("AR(1) 0.8", 30), ("cycle of 24", 4), ("groups of 10", 40)])
def test_a_change_is_still_found_soon(name, slowest):
    assert np.median(delays(CASES[name], 1, 12, np.random.default_rng(0))) <= slowest


def test_the_forecast_finds_a_known_autoregression():
    rng = np.random.default_rng(0)
    rows = arma([1.2, -0.7], width=2)(rng, 8000)
    rows[1:, 1] += 0.5 * rows[:-1, 0]
    forecast = Forecast.fit([rows], 16)
    np.testing.assert_allclose(forecast.errors(rows, 20).var(axis=0), [1, 1], rtol=0.2)
    taps = Forecast.fit([rows[:, :1]], 16).taps.ravel()
    np.testing.assert_allclose(taps, [1.2, -0.7] + [0] * (len(taps) - 2), atol=0.03)


@pytest.mark.parametrize(("periods", "size"), [((7.3,), 400), ((24, 168), 2000), ((365,), 2000)])
def test_cycles_are_taken_out_at_any_phase_and_the_mean_is_left(periods, size):
    rng, draw = np.random.default_rng(0), cycle(*periods, noise=0.1)
    cycles = Cycles.of(draw(rng, size))
    assert sorted(1 / np.array(cycles.frequencies)) == pytest.approx(periods, rel=0.01)
    rest = Decycler(cycles, 0)(draw(rng, 2000) + 3)
    assert rest.mean() == pytest.approx(3, abs=0.01) and rest.std() < 0.12


@pytest.mark.parametrize(
    ("draw", "words"), [(arma([0.8]), "serial dependence"), (cycle(24), "a cycle of 24 steps")], ids=["ar", "cycle"]
)
def test_an_alarm_is_in_the_users_terms_however_the_rows_come(draw, words):
    rng = np.random.default_rng(1)
    reference, stream = draw(rng, 1000), draw(rng, 400) + 6 * (np.arange(400) >= 203)[:, None]
    watcher = detector(reference, run_length=5000)
    alarm = watcher.run(stream)
    assert not watcher.independent and words in repr(watcher) and words in repr(alarm)
    assert alarm.change_point == 203 and alarm.time < 230 and alarm.direction[0] == pytest.approx(6, abs=2)
    assert alarm.hyperplane.decide(stream[203:]) and not alarm.hyperplane.decide(stream[:203])
    assert ("cycle" in alarm.plot().get_ylabel()) == ("cycle" in words)
    assert not any(watcher.update(z) for z in stream[:100])
    watcher = pickle.loads(pickle.dumps(watcher))
    single = next(watcher.alarm for z in stream[100:] if watcher.update(z))
    moved = detector(1e9 * reference + 1e12, run_length=5000).run(1e9 * stream + 1e12)
    assert {(one.time, one.change_point) for one in (single, moved)} == {(alarm.time, 203)}


@pytest.mark.parametrize("at", [5, 60])
def test_one_glitch_does_not_come_back_as_a_cycle(at):
    rng = np.random.default_rng(2)
    stream = cycle(24)(rng, 300) + 2 * (np.arange(300) >= 200)[:, None]
    stream[at] = 1e12
    assert 200 <= detector(cycle(24)(rng, 1000), run_length=5000).run(stream).time < 215


def test_a_cycle_with_no_noise_raises_no_alarm_until_it_breaks():
    turns = np.arange(1000) % 3
    alarm = detector(turns[:400], SYMBOLS, 5000).run(np.append(turns[1:301], np.zeros(50, int)))
    assert 300 <= alarm.time < 330


def test_memory_is_bounded_on_a_dependent_stream():
    rng = np.random.default_rng(0)
    watcher, sizes = detector(arma([0.5])(rng, 5000), run_length=1e9), []
    for _ in range(4):  # through the watch itself, since 40,000 calls of update are slow
        assert all(watcher._watch.feed(rows) is None for rows in np.split(arma([0.5])(rng, 10_000), 10))
        sizes.append(len(pickle.dumps(watcher)))
    assert sizes[-1] < 1.2 * sizes[0]


@pytest.mark.parametrize("width", [1, 3])
def test_a_sorted_reference_behaves_as_it_does_shuffled(width):
    rng = np.random.default_rng(0)
    rows, stream = (rng.normal(size=(n, width)) @ np.triu(np.ones((width, width))) for n in (300, 600))
    shuffled, ordered = detector(rows), detector(rows[np.argsort(-rows[:, -1])])
    assert ordered.independent and "sorted" in ordered.message and "sorted" not in shuffled.message
    assert ordered.threshold == pytest.approx(shuffled.threshold)
    assert ordered.run(stream + 0.3).time == shuffled.run(stream + 0.3).time


def test_the_column_that_sorts_a_table_says_whether_it_is_a_series():
    rng = np.random.default_rng(0)
    age, kind, series = np.sort(rng.normal(size=400)), np.repeat(list("bca"), [150, 150, 100]), arma([0.4])(rng, 400)
    tables = [
        ({"key": age, "x": age + rng.normal(size=400)}, True),
        ({"key": kind, "x": 2 * (kind == "c") + rng.normal(size=400)}, True),
        ({"key": pd.date_range("2020", periods=400), "x": series[:, 0]}, False),
        ({"key": np.arange(400), "x": cycle(5)(rng, 400)[:, 0]}, False),
    ]
    for columns, independent in tables:
        assert detector(pd.DataFrame(columns), lambda table: table["x"], 20).independent == independent
    assert detector(kind, SYMBOLS, 20).independent


def test_groups_count_wherever_their_rows_lie():
    rng = np.random.default_rng(0)
    rows, groups = grouped([10])(rng, 1000)
    order = rng.permutation(1000)
    scattered = detector(sv.samples(rows[order], groups=groups[order]))
    assert not scattered.independent and detector(rows[order]).independent
    alarms = [scattered.run(grouped([10])(rng, 3000)[0]) for _ in range(30)]
    assert 0.7 < np.mean([alarm.time if alarm else 3000 for alarm in alarms]) / 300 < 3


def test_survey_weights_are_not_taken_for_repeats():
    rng, times = np.random.default_rng(0), []
    for _ in range(4):
        null = sv.samples(rng.normal(size=30), rng.integers(500, 3000, 30))
        watcher = detector(null, run_length=200)
        times += [alarm.time if (alarm := watcher.run(rng.normal(size=1000))) else 1000 for _ in range(5)]
    assert 0.7 < np.mean(times) / 200 < 3
    assert "counts once" in watcher.message and "counts once" not in detector(null, independent=True).message


def test_independent_settles_it():
    rng = np.random.default_rng(0)
    assert detector(arma([0.9])(rng, 200), run_length=20, independent=True).independent
    assert not detector(rng.normal(size=200), run_length=20, independent=False).independent


@pytest.mark.parametrize(
    ("null", "independent", "message"),
    [
        (sv.samples(np.arange(20.0)), "no", "True, False or None"),
        (sv.counts([30, 40]), False, "has no order"),
        (sv.samples([1.0, 3.0, 2.0]), False, "only 3 rows"),
        (sv.samples(np.arange(20.0), groups=[0] * 20), None, "only one group"),
    ],
)
def test_bad_input(null, independent, message):
    with pytest.raises(sv.InputError, match=message):
        detector(null, independent=independent)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_run_length_holds_for_each_seed_even_on_data_from_that_seed(seed):
    rng, p = np.random.default_rng(seed), [0.5, 0.3, 0.2]
    watcher = sv.ChangeDetector(sv.pmf(p), LINEAR, 100, random_state=seed)
    assert 0.9 < np.mean([watcher.run(rng.choice(3, 2000, p=p)).time + 1 for _ in range(400)]) / 100 < 1.6
