"""ChangeDetector.update against changepoint-online, one observation at a time. Needs changepoint-online."""

import sys
import time

import numpy as np
import pandas as pd
from scipy import signal, stats

import ssvm_cvx as sv

LINEAR, INDICATORS = sv.features.linear(), sv.features.indicators()
RUN_LENGTH = 10_000


def cases(rng, count):
    """Each has a null, features, a stream with no change, and what the peer is told and is given."""
    from changepoint_online import Bernoulli, Focus, Gaussian, MDFocus, MDGaussian

    def known():
        return Focus(Gaussian(loc=0.0))

    def unknown():
        return Focus(Gaussian())

    numbers = rng.normal(size=count).tolist()
    yield "Numbers, 400,000 in the reference", sv.samples(rng.normal(size=400_000)), LINEAR, numbers, known, numbers
    yield "Numbers, a density", stats.norm(), LINEAR, numbers, known, numbers
    yield "Numbers, 20,000 in the reference", sv.samples(rng.normal(size=20_000)), LINEAR, numbers, unknown, numbers
    yield "Numbers, 1,000 in the reference", sv.samples(rng.normal(size=1000)), LINEAR, numbers, unknown, numbers
    yield "Numbers, 200 in the reference", sv.samples(rng.normal(size=200)), LINEAR, numbers, unknown, numbers
    # The peer has no model of dependence, so it is timed on independent numbers.
    noise, hours = rng.normal(size=2000 + count), np.arange(2000 + count)
    for name, series in (
        ("AR(1), φ = 0.3", signal.lfilter([1], [1, -0.3], noise)),
        ("AR(1), φ = 0.8", signal.lfilter([1], [1, -0.8], noise)),
        ("A cycle of 24", np.sin(2 * np.pi * hours / 24) + 0.3 * noise),
    ):
        null = sv.samples(series[:2000])
        yield f"{name}, 2,000 in the reference", null, LINEAR, series[2000:].tolist(), unknown, numbers
    bits = rng.random(count) < 0.3
    coin, words = sv.pmf({"no": 0.7, "yes": 0.3}), np.where(bits, "yes", "no").tolist()
    yield "Two symbols", coin, INDICATORS, words, lambda: Focus(Bernoulli(p=0.3)), bits.astype(int).tolist()

    rows = list(rng.normal(size=(count, 3)))

    def several():
        return MDFocus(MDGaussian(loc=np.zeros(3)))

    yield "3 columns, 400,000 in the reference", sv.samples(rng.normal(size=(400_000, 3))), LINEAR, rows, several, rows
    table, records = pd.DataFrame(rng.normal(size=(20_000, 3)), columns=list("abc")), pd.DataFrame(rows)
    records = records.set_axis(table.columns, axis=1).to_dict("records")
    yield "3 columns as dicts, 20,000 in the reference", sv.samples(table), LINEAR, records, several, rows


def main(count=60_000):
    print("| `update`, observations a second | Ours | changepoint-online | Ratio | Goal |\n|---|---|---|---|---|")
    for name, null, features, stream, peer, theirs in cases(np.random.default_rng(0), count):
        detector, rounds = sv.ChangeDetector(null, features, RUN_LENGTH, random_state=0), []
        for _ in range(3):
            detector.reset()
            started = time.process_time()
            alarms = [at for at, z in enumerate(stream) if detector.update(z)]
            ours, focus, started = count / (time.process_time() - started), peer(), time.process_time()
            for z in theirs[:RUN_LENGTH]:  # it slows down as it goes, and would start again after an alarm
                focus.update(z)
                focus.statistic()
            rounds.append((ours, RUN_LENGTH / (time.process_time() - started)))
        whole = detector.run(stream)
        assert alarms[:1] == ([whole.time] if whole else [])
        ours, other = sorted(rounds, key=lambda pair: pair[0] / pair[1])[1]
        print(f"| {name} | {ours:,.0f} | {other:,.0f} | {ours / other:.2f}x | 1x |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
