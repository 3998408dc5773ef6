"""False alarms of the default test, its power and time against hyppo's MMD, and the speed of `statistics`.

`python -m benchmarks.detection 4` runs four times as many trials.
"""

import sys
import time

import numpy as np
from scipy import optimize, special, stats
from scipy.spatial.distance import pdist
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

import ssvm_cvx as sv

from .timing import show, timed

ALPHA = 0.05
DIGITS, DIGIT = load_digits(return_X_y=True)
CANCER = load_breast_cancer().data
WINE, CULTIVAR = load_wine(return_X_y=True)


def rate(decisions):
    return f"{np.mean(decisions):6.1%}"


def report(name, decisions, aside=""):
    limit = ALPHA + 3 * np.sqrt(ALPHA * (1 - ALPHA) / len(decisions))
    print(f"{name:58}{rate(decisions)}  (limit {limit:.1%}, {len(decisions):,} trials)  {aside}", flush=True)


def default_test(reference, batch, seed):
    return sv.UniversalTest(sv.samples(reference), random_state=seed).test(batch).reject


def false_alarms(scale):
    rng = np.random.default_rng(0)
    zipf = 1 / np.arange(1, 1001)
    zipf /= zipf.sum()
    test, seen = sv.UniversalTest(sv.pmf(zipf), random_state=0), rng.multinomial(100, zipf, 2000 * scale)
    pearson = stats.chisquare(seen, 100 * zipf, axis=1).pvalue <= ALPHA
    decisions = [test.test(sv.counts(row)).reject for row in seen]
    report("Zipf on 1,000 symbols, n = 100", decisions, f"Pearson: {rate(pearson)}")

    for name, rows, m, n, trials in (("digits", DIGITS, 600, 100, 500), ("breast cancer", CANCER, 225, 50, 1000)):
        splits = (np.split(rng.permutation(rows)[: m + n], [m]) for _ in range(trials * scale))
        report(f"{name}, m = {m}, n = {n}", [default_test(*split, seed) for seed, split in enumerate(splits)])

    interval = sv.Interval(0, 1)
    classes = {
        "mean 0.3": (sv.MomentClass(sv.features.linear(), [0.3], support=interval), (0, 1), (0.28, 1), (0.2, 0.4)),
        "two moments": (
            sv.MomentClass(sv.features.polynomial(2), [0.3, 0.11], support=interval),
            (0.3 - 0.02 / 0.7, 1),
        ),
    }
    for name, (null, *members) in classes.items():
        tests = [sv.UniversalTest(null, random_state=0, calibration=kind) for kind in ("auto", "chi2")]
        for low, high in members:
            chances = stats.binom.pmf(np.arange(101), 100, (0.3 - low) / (high - low))
            default, limit = (
                sum(
                    p * test.test(sv.counts([100 - k, k], [low, high])).reject
                    for k, p in enumerate(chances)
                    if p > 1e-9
                )
                for test in tests
            )
            title = f"{name} on [0, 1], member on {{{low:.3g}, {high:g}}}, n = 100"
            print(f"{title:58}{default:6.1%}  (exact)  χ²: {limit:.1%}")


def mixed_in(rows, strangers, m, n, count):
    def make(rng):
        usual = rng.permutation(rows)
        return usual[:m], np.vstack([usual[m : m + n - count], rng.permutation(strangers)[:count]])

    return make


def shrunk(rng):
    return rng.normal(size=(400, 10)), 0.9 * rng.normal(size=(100, 10))


def shifted(rng):
    return rng.standard_t(5, (400, 20)), rng.standard_t(5, (100, 20)) + 0.15


def power(scale):
    from hyppo.ksample import MMD

    def half_bandwidth(reference, batch, seed):
        gamma = 2 / np.median(pdist(np.vstack([reference, batch]))) ** 2
        return MMD(gamma=gamma).test(reference, batch).pvalue <= ALPHA

    methods = {
        "default": default_test,
        "MMD": lambda reference, batch, seed: MMD().test(reference, batch).pvalue <= ALPHA,
        "MMD, half bandwidth": half_bandwidth,
    }
    # The default features were chosen on the first two problems and others, but not on the last three.
    problems = {
        "digits, 20 of 100 are 8s": (mixed_in(DIGITS[DIGIT != 8], DIGITS[DIGIT == 8], 800, 100, 20), 100),
        "Gaussian in 10-D, spread × 0.9": (shrunk, 50),
        "digits, 15 of 100 are 3s": (mixed_in(DIGITS[DIGIT != 3], DIGITS[DIGIT == 3], 400, 100, 15), 50),
        "wine, 6 of 30 from a third cultivar": (mixed_in(WINE[CULTIVAR < 2], WINE[CULTIVAR == 2], 100, 30, 6), 50),
        "Student's t in 20-D, mean + 0.15": (shifted, 50),
    }
    for method in methods.values():  # compile and import before timing
        method(*shrunk(np.random.default_rng(0)), 0)
    print(f"\n{'power, and median time with set-up':38}" + "".join(f"{name:>22}" for name in methods))
    for name, (make, trials) in problems.items():
        pairs, cells = [make(np.random.default_rng([1, seed])) for seed in range(trials * scale)], []
        for method in methods.values():
            decisions, seconds = [], []
            for seed, pair in enumerate(pairs):
                started = time.process_time()
                decisions.append(method(*pair, seed))
                seconds.append(time.process_time() - started)
            cells.append(f"{rate(decisions)} {show(np.median(seconds)):>9}")
        print(f"{name:38}" + "".join(f"{cell:>22}" for cell in cells), flush=True)


def speed():
    rng = np.random.default_rng(0)
    table, weights = rng.normal(size=(100, 5)), rng.dirichlet(np.full(100, 5.0))
    batches = rng.choice(100, (10_000, 100), p=weights)
    test = sv.UniversalTest(sv.pmf(weights), table)

    def with_scipy(batch):
        target = table[batch].mean(axis=0)

        def loss(r):
            scores = table @ r + np.log(weights)
            total = special.logsumexp(scores)
            return total - r @ target, np.exp(scores - total) @ table - target

        return -optimize.minimize(loss, np.zeros(5), jac=True, method="BFGS").fun

    ours, values = timed(lambda: test.statistics(batches))
    theirs, expected = timed(lambda: [with_scipy(batch) for batch in batches[:250]])
    print(
        f"\nstatistics, 10,000 batches of 100 (100 symbols, d = 5): {show(ours)}. SciPy's BFGS with gradients, scaled "
        f"from 250 batches: {show(40 * theirs)}, {40 * theirs / ours:.0f}x. "
        f"They differ by {abs(values[:250] - expected).max():.0e}."
    )


def main(scale=1):
    false_alarms(scale)
    power(scale)
    speed()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
