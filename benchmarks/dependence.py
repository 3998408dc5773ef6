"""False alarms and power of the default test on dependent rows; its verdicts on columns; its level for each seed.

`python -m benchmarks.dependence 100 series` runs 100 trials of one part: series, order, columns or seeds.
"""

import sys
import zlib
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import ssvm_cvx as sv

M, N = 600, 300
SHIFT = 3.5  # long-run standard errors of the difference of the means


def autoregression(rng, rows, width, phi):
    """With unit variance."""
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=(rows + 200, width)), axis=0)[200:]


def stretches(rng, shift, phi, width=1, m=M, n=N):
    """Two stretches of one series. The shift is in the first column only."""
    reference, sample = np.split(autoregression(rng, m + n, width, phi), [m])
    sample[:, 0] += shift * np.sqrt((1 + phi) / (1 - phi) * (1 / m + 1 / n))
    return sv.samples(reference), sample


def shuffled_reference(rng, shift):
    reference, sample = stretches(rng, shift, 0.8)
    return sv.samples(rng.normal(size=reference.points.shape)), sample


def cycle(rng, shift, n):
    steps = rng.integers(24) + np.arange(M + n)
    reference, sample = np.split(np.sin(2 * np.pi * steps / 24) + 0.5 * rng.normal(size=M + n), [M])
    return sv.samples(reference), sample + shift * 0.5 * np.sqrt(1 / M + 1 / n)


def subjects(rng, shift, count, rows=(10, 10), width=1):
    """Half of the variance lies between the subjects."""
    sides = []
    for size in rows:
        groups = rng.permutation(np.repeat(np.arange(count), size))
        sides.append((rng.normal(size=(count, width))[groups] + rng.normal(size=(len(groups), width)), groups))
    sides[1][0][:, 0] += shift * np.sqrt(sum(1 + 1 / size for size in rows) / count)
    return [sv.samples(values, groups=groups) for values, groups in sides]


def sticky_chain(rng, shift):
    """Keeps its symbol with chance 0.8, against its stationary pmf."""
    p = 0.25 + shift * np.sqrt(9 * 0.25 * 0.75 / M)
    draws = rng.choice(4, M, p=[p, *[(1 - p) / 3] * 3])
    return sv.pmf([0.25] * 4), draws[np.maximum.accumulate(np.arange(M) * (rng.random(M) > 0.8))]


def subjects_against_a_pmf(rng, shift):
    chances = rng.beta(2, 2, 40) + shift * np.sqrt(0.07 / 40)
    groups = np.repeat(np.arange(40), 10)
    return sv.pmf([0.5, 0.5]), sv.samples(1 * (rng.random(400) < chances[groups]), groups=groups)


SERIES = {
    **{
        f"AR(1), φ = {phi}, d = {width}": partial(stretches, phi=phi, width=width)
        for width in (1, 5)
        for phi in (0, 0.2, 0.5, 0.8)
    },
    "AR(1), φ = 0.8, d = 30": partial(stretches, phi=0.8, width=30),
    "AR(1), φ = 0.95": partial(stretches, phi=0.95),
    "AR(1), φ = 0.5, 100 and 50 rows": partial(stretches, phi=0.5, m=100, n=50),
    "AR(1), φ = 0.8, against independent rows": shuffled_reference,
    "cycle of 24, n = 300": partial(cycle, n=300),
    "cycle of 24, n = 12": partial(cycle, n=12),
    "9 + 9 subjects of 10 rows": partial(subjects, count=9),
    "9 + 9 subjects of 10 rows, d = 5": partial(subjects, count=9, width=5),
    "30 + 30 subjects of 10 rows, d = 5": partial(subjects, count=30, width=5),
    "20 subjects of 30 rows, 20 of 3": partial(subjects, count=20, rows=(30, 3)),
    "a sticky chain, against a pmf": sticky_chain,
    "40 subjects, against a pmf": subjects_against_a_pmf,
}


def results(make, trials, name="", seed=None, features=None, **options):
    """Each trial has its own data and, unless one is given, its own seed."""
    for trial in range(trials):
        null, sample = make(np.random.default_rng([zlib.crc32(name.encode()), trial]))
        yield sv.UniversalTest(null, features, random_state=trial if seed is None else seed, **options).test(sample)


def rejections(*arguments, **options):
    return np.mean([result.reject for result in results(*arguments, **options)])


def series(trials, only=""):
    print(f"{'':44}{'false alarms':>13}{f'power at {SHIFT}':>14}")
    for name, make in SERIES.items():
        if only in name:
            level = rejections(partial(make, shift=0), trials, name)
            power = rejections(partial(make, shift=SHIFT), trials // 2, name)
            print(f"{name:44}{level:13.1%}{power:14.0%}", flush=True)


def sorted_table(rng, shift, by):
    """Correlated columns, with each side sorted."""
    sides = []
    for rows, moved in ((M, 0), (N, shift)):
        size = rng.normal(moved, 1, rows)
        columns = {"size": size, "price": np.exp(size + 0.3 * rng.normal(size=rows)), "noise": rng.normal(size=rows)}
        table = pd.DataFrame(
            {**columns, "class": pd.cut(size + rng.normal(size=rows), [-9, -1, 1, 9], labels=[*"bca"])}
        )
        sides.append(table.sort_values(by) if by else table)
    return sv.samples(sides[0]), sides[1]


def order(trials):
    for m, n, width in ((M, N, 1), (M, N, 5), (50, 50, 5)):
        make = partial(stretches, shift=3, phi=0, width=width, m=m, n=n)
        judged, told = (rejections(make, trials, independent=flag) for flag in (None, True))
        print(f"independent rows, {m} and {n} × {width}: power {judged:.1%}, and {told:.1%} with independent=True")
    shuffled = [r.reject for r in results(partial(sorted_table, shift=0.2, by=None), trials // 2, independent=True)]
    for by in ("size", "noise", "class", ["class", "price"]):
        found = [r.reject for r in results(partial(sorted_table, shift=0.2, by=by), trials // 2)]
        print(f"sorted by {by}: the verdict of the shuffled rows in {np.mean(np.equal(found, shuffled)):.1%}")


def wide_table(rng, levels, shift=0.0):
    shares = 1 / np.arange(1, levels + 1) ** 0.7
    table = pd.DataFrame(rng.normal(size=(M + N, 3)), columns=["a", "b", "c"]).mask(rng.random((M + N, 3)) < 0.1)
    table["word"] = pd.Categorical(rng.choice(levels, M + N, p=shares / shares.sum()))
    table.loc[M:, "a"] += shift
    return sv.samples(table[:M]), table[M:]


def columns(trials):
    for levels in (2, 20, 200, 1000):
        named = [r.columns["changed"].any() for r in results(partial(wide_table, levels=levels), trials, str(levels))]
        print(f"no change, {levels:,} categories: some column is named in {np.mean(named):.1%}", flush=True)
    found = np.array([r.columns["changed"] for r in results(partial(wide_table, levels=200, shift=0.35), trials)])
    print(
        f"one column shifted: it is named in {found[:, 0].mean():.1%}, another in {found[:, 1:].any(axis=1).mean():.1%}"
    )


def seeds(trials):
    make = partial(stretches, phi=0, width=3, m=120, n=40)
    for seed in range(3):
        level = rejections(partial(make, shift=0), 5 * trials, f"seed {seed}", seed)
        power = rejections(partial(make, shift=3.5), trials, "power", seed)
        print(f"random_state={seed}: false alarms {level:.1%} in {5 * trials:,} trials, power {power:.0%}", flush=True)


def main(trials=300, part=None, *only):
    for run in (series, order, columns, seeds):
        if part in (None, run.__name__):
            run(int(trials), *only)


if __name__ == "__main__":
    main(*sys.argv[1:])
