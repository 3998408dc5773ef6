"""Coverage and width of solution.interval(), against values that are known in closed form or from exact laws.

`python -m benchmarks.intervals 3 skewed` uses three times as many trials, on the cases with that word.
"""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.signal import lfilter
from scipy.special import ndtri

import ssvm_cvx as sv

LINEAR, SQUARES, SYMBOLS = sv.features.linear(), sv.features.polynomial(2), sv.features.indicators()
ETA = 0.05


class Case(NamedTuple):
    build: Callable[..., Any]  # a program between H₀ and H₁
    draw: Callable[..., Any]  # the two of them
    truth: float


def divergence(h0, h1, features=LINEAR, ridge=0.0):
    return sv.mismatched_divergence(h1, h0, features, ridge)


def exponent(h0, h1, features=LINEAR, eta=ETA):
    return sv.error_exponent(h0, h1, features, eta)


def chernoff(h0, h1, features=LINEAR):
    return sv.chernoff_information(h0, h1, features)


def variation(h0, h1, features=LINEAR):
    return sv.mismatched_variation(h1, h0, features)


def gaussians(distance, n=2000, d=5):
    return lambda rng: [sv.samples(rng.normal(shift / math.sqrt(d), size=(n, d))) for shift in (0, distance)]


def exponentials(scale, n=2000, d=5):
    return lambda rng: [sv.samples(rng.exponential(mean, (n, d))) for mean in (1, scale)]


def between_exponentials(first, second, d=5):
    """D between d independent exponential variables with these means."""
    return d * (first / second - 1 - math.log(first / second))


def exponential_exponent(scale, eta=ETA):
    return between_exponentials(brentq(lambda mean: between_exponentials(mean, 1) - eta, 1, scale), scale)


def exponential_chernoff(scale):
    return between_exponentials(math.log(scale) / (1 - 1 / scale), 1)


def grouped(rng, groups=60, size=10):
    """Each row is standard normal, and half of its variance is its group's."""
    labels = np.repeat(np.arange(groups), size)
    rows = ((rng.normal(size=(groups, 2))[labels] + rng.normal(size=(len(labels), 2))) / math.sqrt(2) for _ in range(2))
    return [sv.samples(part + [shift, 0], groups=labels) for part, shift in zip(rows, (0, 0.7), strict=True)]


def series(distance, n=600, phi=0.8):
    """Two stretches of AR(1) with unit variance."""

    def draw(rng):
        paths = (lfilter([math.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=n + 100))[100:] for _ in range(2))
        return [sv.samples(path + shift) for path, shift in zip(paths, (0, distance), strict=True)]

    return draw


def weighted(rng, n=1000):
    """Drawn from a wider law, and weighted back to N(0, 1) and N(0.7, 1)."""
    rows = [rng.normal(0, 1.5, n) for _ in range(2)]
    return [sv.samples(z, np.exp(z**2 / 4.5 - (z - m) ** 2 / 2)) for z, m in zip(rows, (0, 0.7), strict=True)]


def cut_lognormals(n=2000, d=5, size=20_000):
    """Each column is drawn from this many quantiles of a lognormal law, so its tail ends far beyond most samples."""
    laws = [np.exp(shift + ndtri((np.arange(size) + 0.5) / size)) for shift in (0, 0.2)]
    truth = d * divergence(*map(sv.samples, laws)).solve().value
    return Case(divergence, lambda rng: [sv.samples(rng.choice(law, (n, d))) for law in laws], truth)


def on_alphabet(build, laws, sizes):
    """Counts of each law that has a size. The others stay as they are, and the exact program gives the truth."""

    def draw(rng):
        return [sv.counts(rng.multinomial(n, p)) if n else sv.pmf(p) for p, n in zip(laws, sizes, strict=True)]

    return Case(build, draw, build(*map(sv.pmf, laws)).solve().value)


def symbols(build, **options):
    return lambda h0, h1: build(h0, h1, SYMBOLS, **options)


def cases():
    a, b = np.array([0.3, 0.25, 0.2, 0.12, 0.08, 0.05]), np.array([0.05, 0.25, 0.05, 0.2, 0.15, 0.3])
    zipf, flatter = (p / p.sum() for p in (1 / np.arange(1, 41) ** power for power in (1.5, 1.0)))
    low_mean = sv.MomentClass(LINEAR, upper=[2.0], support=range(6))
    mean_of_b = float(b @ np.arange(6))
    near_mean = sv.MomentClass(LINEAR, upper=[mean_of_b - 0.1], support=range(6))
    on_interval = sv.MomentClass(LINEAR, [0.4], support=sv.Interval(0, 1))
    grid = (np.arange(4000) + 0.5) / 4000

    def estimated(law):
        return sv.MomentClass.of(law, LINEAR)

    return {
        "divergence, Gaussian": Case(divergence, gaussians(0.7), 0.245),
        "exponent, Gaussian": Case(exponent, gaussians(0.7), (math.sqrt(0.245) - math.sqrt(ETA)) ** 2),
        "Chernoff, Gaussian": Case(chernoff, gaussians(0.7), 0.7**2 / 8),
        "divergence, skewed": Case(divergence, exponentials(1.3), between_exponentials(1.3, 1)),
        "divergence, skewed the other way": Case(divergence, exponentials(0.7), between_exponentials(0.7, 1)),
        "exponent, skewed": Case(exponent, exponentials(1.3), exponential_exponent(1.3)),
        "Chernoff, skewed": Case(chernoff, exponentials(1.3), exponential_chernoff(1.3)),
        "divergence, one law": Case(divergence, gaussians(0), 0.0),
        "exponent, one law, 100 × 30": Case(exponent, gaussians(0, 100, 30), 0.0),
        "Chernoff, one skewed law, d = 1": Case(chernoff, exponentials(1, 200, 1), 0.0),
        "variation, one law": Case(variation, gaussians(0, 500), 0.0),
        "divergence, faint, d = 1": Case(divergence, gaussians(0.15, 200, 1), 0.15**2 / 2),
        "exponent, barely above 0": Case(exponent, gaussians(0.36, 300, 2), (0.36 / 2**0.5 - ETA**0.5) ** 2),
        "divergence, Gaussian, far": Case(divergence, gaussians(2, 500, 2), 2.0),
        "divergence, Gaussian, 30 rows": Case(divergence, gaussians(1, 30, 2), 0.5),
        "divergence, Gaussian, 200 × 30": Case(divergence, gaussians(1.5, 200, 30), 1.125),
        "Chernoff, Gaussian, separable": Case(chernoff, gaussians(7, 100, 1), 49 / 8),
        "divergence, very skewed, d = 1": Case(divergence, exponentials(3, 500, 1), between_exponentials(3, 1, 1)),
        "divergence, lognormal": Case(  # no upward tilt has a finite log-MGF, and no sample can show that
            divergence, lambda rng: [sv.samples(rng.lognormal(shift, size=(2000, 5))) for shift in (0, 0.2)], 0.0
        ),
        "divergence, lognormal, cut off": cut_lognormals(),
        "divergence, one lognormal law": Case(
            divergence, lambda rng: [sv.samples(rng.lognormal(size=(2000, 5))) for _ in range(2)], 0.0
        ),
        "divergence, polynomial(2)": Case(
            lambda h0, h1: divergence(h0, h1, SQUARES),
            lambda rng: [sv.samples(rng.normal(0, spread, 1000)) for spread in (1, 1.5)],
            (1.5**2 - 1) / 2 - math.log(1.5),
        ),
        "divergence, ridge": Case(lambda h0, h1: divergence(h0, h1, ridge=1.0), gaussians(1, 300), 0.25),
        "divergence, groups": Case(divergence, grouped, 0.245),
        "exponent, 12 groups": Case(exponent, lambda rng: grouped(rng, 12), (0.245**0.5 - ETA**0.5) ** 2),
        "divergence, series": Case(divergence, series(0.7), 0.245),
        "divergence, series of one law": Case(divergence, series(0), 0.0),
        "divergence, weights": Case(divergence, weighted, 0.245),
        "variation, uniform": Case(
            variation, lambda rng: [sv.samples(rng.uniform(start, start + 1, 1000)) for start in (0, 0.25)], 0.2
        ),
        "divergence, counts": on_alphabet(symbols(divergence), (a, b), (300, 300)),
        "divergence, counts from a pmf": on_alphabet(symbols(divergence), (a, b), (0, 100)),
        "divergence, a pmf from counts": on_alphabet(symbols(divergence), (a, b), (100, 0)),
        "divergence, counts, rare symbols": on_alphabet(symbols(divergence), (zipf, flatter), (2000, 2000)),
        "exponent, counts": on_alphabet(symbols(exponent), (a, b), (300, 300)),
        "Chernoff, counts, a rare event": on_alphabet(symbols(chernoff), ([0.995, 0.005], [0.97, 0.03]), (200, 200)),
        "variation, counts": on_alphabet(symbols(variation), (a, b), (300, 300)),
        "variation, counts, near a corner": on_alphabet(
            symbols(variation), ([0.75, 0.25, 0], [0.3, 0.3, 0.4]), (100, 0)
        ),
        "variation, counts, linear": on_alphabet(variation, (a, b), (300, 300)),
        "robust divergence, counts": on_alphabet(lambda _, mu: sv.robust_divergence(mu, low_mean), (a, b), (0, 200)),
        "robust divergence, near a bound": on_alphabet(
            lambda _, mu: sv.robust_divergence(mu, near_mean), (a, b), (0, 200)
        ),
        "robust divergence, interval": Case(
            lambda _, mu: sv.robust_divergence(mu, on_interval),
            lambda rng: [None, sv.samples(rng.uniform(size=300))],
            sv.robust_divergence(sv.pmf(np.full(len(grid), 1 / len(grid)), grid), on_interval).solve().value,
        ),
        "robust divergence, estimated class": on_alphabet(
            lambda pi, mu: sv.robust_divergence(mu, estimated(pi)), (a, b), (200, 200)
        ),
        "robust exponent, class first": on_alphabet(
            lambda _, h1: sv.robust_exponent(low_mean, h1, ETA), (a, b), (0, 300)
        ),
        "robust exponent, sample first": on_alphabet(
            lambda _, h0: sv.robust_exponent(h0, low_mean, ETA), (a, b), (0, 300)
        ),
        "robust exponent, estimated classes": on_alphabet(
            lambda h0, h1: sv.robust_exponent(estimated(h0), estimated(h1), ETA), (a, b), (300, 300)
        ),
    }


def intervals(case, trials, rng):
    return np.array([case.build(*case.draw(rng)).solve().interval() for _ in range(trials)]).T


def main(effort=1.0, word=""):
    print("95% intervals: coverage (aim: 93%), the shares that were too high and too low, and the median interval")
    for name, case in cases().items():
        if word in name:
            trials = round(effort * (50 if "classes" in name else 200))
            low, high = intervals(case, trials, np.random.default_rng(0))
            above, below = np.mean(low > case.truth + 1e-12), np.mean(high < case.truth - 1e-12)
            print(
                f"  {name:36} {1 - above - below:6.1%} of {trials} ({above:.1%}, {below:.1%})   truth {case.truth:.3f} "
                f"in [{np.median(low):.3f}, {np.median(high):.3f}], width {np.median(high - low):.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:2]), *sys.argv[2:])
