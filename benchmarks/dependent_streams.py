"""Run lengths and delays of ChangeDetector on streams whose rows depend on one another.

`python -m benchmarks.dependent_streams 3 cycle` uses three times as many runs, on the cases with that word.
"""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import lfilter

import ssvm_cvx as sv

LINEAR, SQUARES, SYMBOLS = sv.features.linear(), sv.features.polynomial(2), sv.features.indicators()
BURN_IN = 500


def arma(ar, ma=(), width=1, noise=lambda rng, shape: rng.normal(size=shape)):
    def draw(rng, n):
        return lfilter([1, *ma], [1, *-np.array(ar)], noise(rng, (n + BURN_IN, width)), axis=0)[BURN_IN:]

    return draw


def cycle(*periods, shape=np.sin, noise=0.3, ar=(0.0,)):
    """Each stretch starts at a phase of its own."""

    def draw(rng, n):
        steps = np.arange(n) + rng.integers(10_000)
        return sum(shape(2 * np.pi * steps / period) for period in periods)[:, None] + noise * arma(ar)(rng, n)

    return draw


def chain(stay, symbols=3):
    def draw(rng, n):
        moves = np.where(rng.random(n) < stay, 0, rng.integers(1, symbols, n))
        return (rng.integers(symbols) + moves.cumsum()) % symbols

    return draw


def grouped(sizes):
    """Half of the variance is between the groups."""

    def labelled(rng, n):
        groups = np.repeat(np.arange(n), rng.choice(sizes, n))[:n]
        return (rng.normal(size=n)[groups] + rng.normal(size=n))[:, None], groups

    return labelled


def mixed(rng, n):
    columns = np.hstack([arma([phi])(rng, n) for phi in (0.9, 0.6, 0.3, 0.0, -0.4)])
    return columns @ (np.eye(5) + 0.5 * np.tri(5, k=-1))


def spells(rng, n):
    return arma([0.0])(rng, n) * np.exp(0.15 * arma([0.95])(rng, n))


def beside_noise(draw):
    return lambda rng, n: np.hstack([draw(rng, n), rng.normal(size=(n, 4))])


def swelling(rng, n):
    return cycle(24, noise=0)(rng, n) * (1 + 0.05 * arma([0.98])(rng, n)) + 0.3 * rng.normal(size=(n, 1))


def daily_counts(rng, n):
    return rng.poisson(5 + 4 * cycle(24, noise=0)(rng, n))


class Case(NamedTuple):
    draw: Callable[..., Any]
    size: int = 1000  # of the reference
    features: Any = LINEAR
    asked: int = 1000
    groups: bool = False


CASES = {
    "independent": Case(arma([0.0])),
    **{f"AR(1) {phi}": Case(arma([phi])) for phi in (0.2, 0.5, 0.8, 0.9, -0.5)},
    **{f"AR(1) {phi}, d = 5": Case(arma([phi], width=5)) for phi in (0.5, 0.8, 0.9)},
    "AR(1) 0.8, beside four of noise": Case(beside_noise(arma([0.8]))),
    "AR(1) 0.8, 200 rows": Case(arma([0.8]), 200),
    "AR(1) 0.8, 50,000 rows": Case(arma([0.8]), 50_000),
    "AR(1) 0.8, run length 200": Case(arma([0.8]), asked=200),
    "AR(1) 0.8, run length 5,000": Case(arma([0.8]), asked=5000),
    "AR(1) 0.8, polynomial(2)": Case(arma([0.8]), features=SQUARES),
    "AR(1) 0.7, Student t(3) noise": Case(arma([0.7], noise=lambda rng, shape: rng.standard_t(3, shape))),
    "AR(1) 0.7, exponentiated": Case(lambda rng, n: np.exp(0.6 * arma([0.7])(rng, n))),
    "AR(1) 0.95 under noise": Case(lambda rng, n: 0.2 * arma([0.95])(rng, n) + arma([0.0])(rng, n), 2000),
    "AR(2) 0.5, 0.3": Case(arma([0.5, 0.3])),
    "AR(2) 1.2, -0.7": Case(arma([1.2, -0.7])),
    "AR at lag 12 only": Case(arma([0.0] * 11 + [0.6])),
    "MA(4)": Case(arma([0.0], [1, 1, 1, 1])),
    "five unlike AR(1), mixed": Case(mixed),
    "calm and wild spells": Case(spells),
    "chain, stays 0.8": Case(chain(0.8), features=SYMBOLS),
    "chain, stays 0.95": Case(chain(0.95), 2000, SYMBOLS),
    "groups of 10": Case(grouped([10]), groups=True),
    "groups of 2 to 20": Case(grouped(range(2, 21)), groups=True),
    "groups of 10, not declared": Case(lambda rng, n: grouped([10])(rng, n)[0]),
    "cycle of 24": Case(cycle(24)),
    "cycle of 24, faint": Case(cycle(24, noise=2.0)),
    "cycle of 24, strong": Case(cycle(24, noise=0.01)),
    "cycle of 24, polynomial(2)": Case(cycle(24), features=SQUARES),
    "cycle of 24, AR(1) noise": Case(cycle(24, ar=(0.6,))),
    "cycle of 24, counts": Case(daily_counts),
    "cycle of 24, beside four of noise": Case(beside_noise(cycle(24))),
    "cycle of 24, swelling and fading": Case(swelling, 2000),
    "cycle of 7.3": Case(cycle(7.3)),
    "cycle of 50, square": Case(cycle(50, shape=lambda angle: 1.0 * (np.sin(angle) > 0.5))),
    "cycles of 24 and 168": Case(cycle(24, 168), 2000),
}


def detector_for(case, rng, **options):
    reference = case.draw(rng, case.size)
    null = sv.samples(reference[0], groups=reference[1]) if case.groups else sv.samples(reference)
    return sv.ChangeDetector(null, case.features, case.asked, random_state=0, **options)


def stream_of(case, rng, n):
    return case.draw(rng, n)[0] if case.groups else case.draw(rng, n)


def run_lengths(case, references, runs, rng, **options):
    """For each reference, the times to a false alarm over the one asked for. A run is cut off at 12."""
    limit, ratios = 12 * case.asked, []
    for _ in range(references):
        detector = detector_for(case, rng, **options)
        alarms = [detector.run(stream_of(case, rng, limit)) for _ in range(runs)]
        ratios.append([(alarm.time + 1 if alarm else limit) / case.asked for alarm in alarms])
    return np.array(ratios)


def delays(case, references, runs, rng, size=2.0, start=200):
    """For a shift of the first column by `size` standard deviations, or for a chain's loss of one symbol."""
    found = []
    for _ in range(references):
        detector = detector_for(case, rng)
        for _ in range(runs):
            stream = stream_of(case, rng, start + 1000)
            if stream.ndim == 1:
                stream[start:] = np.minimum(stream[start:], 1)
            else:
                stream = stream + size * stream[:, 0].std() * np.outer(
                    np.arange(len(stream)) >= start, np.eye(stream.shape[1])[0]
                )
            alarm = detector.run(stream)
            if alarm is None or alarm.time >= start:
                found.append(alarm.time + 1 - start if alarm else 1000)
    return np.array(found)


def main(effort=1.0, word=""):
    print("Run length / the one asked for (aim: 0.7 to 3), and the median delay for a shift of 2 standard deviations")
    for name, case in CASES.items():
        if word in name:
            rng, references = np.random.default_rng(1), round(20 * effort)
            each = run_lengths(case, references, 4, rng).mean(axis=1)
            delay = np.median(delays(case, references // 4, 6, rng))
            print(
                f"  {name:34} {each.mean():.2f} ± {each.std() / math.sqrt(len(each)):.2f}   delay {delay:.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:2]), *sys.argv[2:])
