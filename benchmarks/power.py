"""The default test's power and time beside four other tests, at a level of 5%.

    python -m benchmarks.power [PART] [TRIALS] [TESTS]

PART is tuned, shapes, untuned, small, large, speed or scale. TESTS is a list such as default,mmd_fuse.
"""

import resource
import subprocess
import sys
import time
import zlib
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.datasets import load_breast_cancer, load_digits

import ssvm_cvx as sv

from . import rivals
from .timing import race, show

DIGITS, TUMOURS = load_digits(return_X_y=True), load_breast_cancer(return_X_y=True)

# A law is a function of a generator, a number of rows, and the size of the change, which is 0 for the reference.


def shift_in_every_column(rng, n, size):
    return rng.normal(size, 1, (n, 20))


def shift_with_mixed_signs(rng, n, size):
    return rng.normal(size * (-1) ** np.arange(20), 1, (n, 20))


def shift_in_one_of_fifty(rng, n, size):
    return rng.normal(size * (np.arange(50) == 0), 1, (n, 50))


def less_spread(rng, n, size):
    return rng.normal(0, 1 - size, (n, 10))


def more_spread(rng, n, size):
    return less_spread(rng, n, -size)


def common_factor(rng, n, size):
    return rng.multivariate_normal(np.zeros(10), size + (1 - size) * np.eye(10), n)


def far_cluster(rng, n, size):
    rows, direction = rng.normal(size=(n, 10)), rng.normal(size=10)
    strays = rng.permutation(n) < round(size * n)
    rows[strays] = 0.3 * rows[strays] + 13 * direction / np.linalg.norm(direction)
    return rows


def heavy_tails(rng, n, size):
    return rng.standard_t(1 / size, (n, 5)) * np.sqrt(1 - 2 * size) if size else rng.normal(size=(n, 5))


def tilted_blobs(rng, n, size):
    return 10 * rng.integers(3, size=(n, 2)) + rng.multivariate_normal([0, 0], [[1, size], [size, 1]], n)


def shift_beside_words(rng, n, size):
    table = pd.DataFrame({"a": rng.normal(size, 1, n), "b": rng.normal(size=n), "c": rng.lognormal(0, 0.5, n)})
    for count in range(20, 101, 20):
        shares = np.arange(1, count + 1) ** -0.7
        table[f"word of {count}"] = pd.Categorical(rng.choice(count, n, p=shares / shares.sum()), range(count))
    return table


def skew(rng, n, size):
    """The means and variances stay."""
    shape = 4 / max(size, 1e-4) ** 2
    return np.hstack([(rng.gamma(shape, size=(n, 3)) - shape) / np.sqrt(shape), rng.normal(size=(n, 3))])


def cluster_weights(rng, n, size):
    centres = np.random.default_rng(0).normal(0, 2, (6, 12))
    return centres[rng.choice(6, n, p=(1 + size * np.array([1, -1, 1, -1, 0, 0])) / 6)] + rng.normal(size=(n, 12))


def ripples_on_a_ring(rng, n, size):
    angles = rng.uniform(0, 2 * np.pi, 3 * n + 100)
    angles = angles[2 * rng.random(len(angles)) < 1 + size * np.cos(5 * angles)][:n]
    return np.column_stack([np.cos(angles), np.sin(angles)]) + 0.1 * rng.normal(size=(n, 2))


def linked_words(rng, n, size):
    """Each column keeps its shares."""
    first, second, third = rng.integers(4, size=(3, n))
    words = {"first": first, "second": np.where(rng.random(n) < size, first, second), "third": third}
    return pd.DataFrame(words).astype(pd.CategoricalDtype(range(4))).assign(number=rng.normal(size=n))


def a_curved_link(rng, n, size):
    rows = rng.normal(size=(n, 5))
    rows[:, 1] = np.sqrt(1 - size**2) * rows[:, 1] + size * (rows[:, 0] ** 2 - 1) / np.sqrt(2)
    return rows


def overdispersed_counts(rng, n, size):
    return rng.poisson(2 * (rng.gamma(1 / size, size, (n, 8)) if size else np.ones((n, 8))))


def subgroups_move_apart(rng, n, size):
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=[*"abc"]).assign(group=rng.integers(4, size=n))
    table["a"] += size * np.array([1, -1, 0, 0])[table["group"]]
    return table.astype({"group": pd.CategoricalDtype(range(4))})


def a_turned_ellipse(rng, n, size):
    rows = rng.normal(size=(n, 6)) * [2, 1, 1, 1, 1, 1]
    rows[:, :2] = rows[:, :2] @ [[np.cos(size), np.sin(size)], [-np.sin(size), np.cos(size)]]
    return rows


def a_three_way_link(rng, n, size):
    """Every pair of columns keeps its law."""
    rows = rng.normal(size=(n, 3))
    rows[:, 2] *= np.where(rng.random(n) < size, np.sign(rows.prod(axis=1)), 1)
    return rows


def a_hole(rng, n, size):
    rows = rng.normal(size=(2 * n + 50, 3))
    return rows[np.linalg.norm(rows - 0.5, axis=1) >= size][:n]


def sparse_flags(rng, n, size):
    return 1.0 * (rng.random((n, 60)) < 0.1 + size * (np.arange(60) < 6))


def drift_along_a_spiral(rng, n, size):
    turns = 1.5 * np.pi * (1 + 2 * rng.beta(2 + size, 2 + size, n))
    return np.column_stack([turns * np.cos(turns), turns * np.sin(turns), 10 * rng.random(n)]) + rng.normal(size=(n, 3))


def a_funnel(rng, n, size):
    """One column's spread comes to depend on another."""
    rows = rng.normal(size=(n, 4))
    rows[:, 1] *= np.exp(size * np.abs(rows[:, 0]) - size)
    return rows


def smoother_profiles(rng, n, size):
    return lfilter([np.sqrt(1 - size**2)], [1, -size], rng.normal(size=(n, 60)))[:, 30:]


def tilted_word_shares(rng, n, size):
    shares = np.exp(size * np.cos(np.arange(30))) / np.arange(1, 31) ** 0.5
    words = pd.Categorical(rng.choice(30, n, p=shares / shares.sum()), range(30))
    return pd.DataFrame(rng.lognormal(size=(n, 4)), columns=[*"abcd"]).assign(word=words)


def more_malignant_tumours(rng):
    rows, benign = TUMOURS
    reference, rest = np.split(rng.permutation(len(rows)), [300])
    return pd.DataFrame(rows[reference]), pd.DataFrame(rows[rest[rng.random(len(rest)) >= 0.45 * benign[rest]]])


def pair(law, size, m=600, n=200):
    return lambda rng: (pd.DataFrame(law(rng, m, 0)), pd.DataFrame(law(rng, n, size)))


def digits_without_sixes(rng):
    images, digits = DIGITS
    reference, rest = np.split(rng.permutation(len(images)), [600])
    return pd.DataFrame(images[reference]), pd.DataFrame(images[rest[digits[rest] != 6][:200]])


def problems(sizes, *rows):
    return {law.__name__.replace("_", " "): pair(law, size, *rows) for law, size in sizes.items()}


# The default test was designed on every kind of change here but those of `untuned`.
PARTS = {
    "tuned": {
        **problems(
            {
                shift_in_every_column: 0.084,
                shift_in_one_of_fifty: 0.41,
                less_spread: 0.075,
                more_spread: 0.085,
                common_factor: 0.16,
                far_cluster: 0.04,
                heavy_tails: 1 / 5.5,
                tilted_blobs: 0.72,
                shift_beside_words: 0.31,
                shift_with_mixed_signs: 0.084,
            }
        ),
        "digits without sixes": digits_without_sixes,
    },
    "shapes": problems(
        {
            skew: 0.9,
            cluster_weights: 0.35,
            ripples_on_a_ring: 0.65,
            linked_words: 0.3,
            a_curved_link: 0.62,
            overdispersed_counts: 0.13,
            subgroups_move_apart: 0.55,
            a_three_way_link: 0.42,
            a_hole: 0.9,
            tilted_word_shares: 0.55,
        }
    ),
    "untuned": {
        **problems(
            {
                a_turned_ellipse: 0.25,
                sparse_flags: 0.06,
                drift_along_a_spiral: 1.6,
                a_funnel: 0.55,
                smoother_profiles: 0.14,
            }
        ),
        "more malignant tumours": more_malignant_tumours,
    },
    "small": problems(
        {
            shift_with_mixed_signs: 0.21,
            shift_in_one_of_fifty: 0.95,
            more_spread: 0.22,
            shift_beside_words: 0.8,
            skew: 2.5,
            cluster_weights: 0.8,
            ripples_on_a_ring: 1.0,
            linked_words: 0.75,
            a_curved_link: 0.95,
            overdispersed_counts: 0.35,
        },
        50,
        50,
    ),
    "large": problems(
        {
            shift_with_mixed_signs: 0.0145,
            shift_in_one_of_fifty: 0.065,
            more_spread: 0.03,
            shift_beside_words: 0.055,
            skew: 0.16,
            cluster_weights: 0.06,
            ripples_on_a_ring: 0.13,
            linked_words: 0.05,
            a_curved_link: 0.1,
            overdispersed_counts: 0.035,
        },
        10_000,
        10_000,
    ),
}


def default(reference, sample, rng):
    return sv.UniversalTest(sv.samples(reference), random_state=rng).test(sample).pvalue


TESTS = {
    test.__name__: test for test in (default, rivals.mmd_fuse, rivals.forest, rivals.each_column, rivals.hotelling)
}


def power(test, name, make, trials):
    generators = (np.random.default_rng([zlib.crc32(name.encode()), trial]) for trial in range(trials))
    return np.mean([test(*make(rng), rng) <= 0.05 for rng in generators])


def table(part, trials, tests):
    if part == "large":  # twenty kernels on 20,000 rows, or a forest, would take hours
        tests = [test for test in tests if test not in ("mmd_fuse", "forest")]
    print(f"\n{part:28}" + "".join(f"{test:>13}" for test in tests))
    rows = []
    for name, make in PARTS[part].items():
        rows.append([power(TESTS[test], name, make, trials) for test in tests])
        print(f"{name:28}" + "".join(f"{share:13.0%}" for share in rows[-1]), flush=True)
    print(f"{'mean':28}" + "".join(f"{share:13.0%}" for share in np.mean(rows, axis=0)))


def speed():
    """On samples that are rejected, which take every permutation."""
    print(f"\n{'':28}{'default':>10}{'MMD-FUSE':>10}{'ratio':>7}")
    for name, make in PARTS["tuned"].items():
        rng = np.random.default_rng(0)
        while default(*(data := make(rng)), 0) > 0.05:
            pass
        ours, theirs = race(partial(default, *data, 0), partial(rivals.mmd_fuse, *data, rng))
        print(f"{name:28}{show(ours):>10}{show(theirs):>10}{ours / theirs:7.2f}", flush=True)


def one_large_test(rows):
    reference, sample = np.random.default_rng(0).normal(size=(2, rows, 20))
    sample[:, 0] += 0.03
    started = time.perf_counter()
    pvalue = default(reference, sample, 0)
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{rows:,} × 20 in each sample: {show(seconds)}, the process peaks at {peak:.0f} MB (p = {pvalue:g})")


def scale():
    """Each in a process of its own, whose peak memory is then that test's."""
    for rows in (100_000, 200_000):
        subprocess.run([sys.executable, "-c", f"import benchmarks.power as p; p.one_large_test({rows})"], check=True)


def main(part=None, trials=60, tests=None):
    for name in PARTS:
        if part in (None, name):
            table(name, int(trials), tests.split(",") if tests else list(TESTS))
    for run in (speed, scale):
        if part in (None, run.__name__):
            run()


if __name__ == "__main__":
    main(*sys.argv[1:])
