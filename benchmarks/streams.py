"""Run lengths, delays and speed of ChangeDetector, and the accuracy of StreamingExponent.

Needs changepoint-online. `python benchmarks/streams.py 5` uses five times as many runs.
"""

import math
import sys
import time

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import logsumexp

import ssvm_cvx as sv

LINEAR = sv.features.linear()
SHIFT = math.sqrt(0.5)  # of a unit Gaussian: 0.25 nat
rng = np.random.default_rng(0)


def mean_and_error(values):
    return np.mean(values), np.std(values) / math.sqrt(len(values))


def stopping_times(detector, draw, runs, length):
    """Observations up to and including the alarm. A stream with none counts as its length."""
    alarms = (detector.run(draw(length)) for _ in range(runs))
    return [alarm.time + 1 if alarm else length for alarm in alarms]


def run_lengths(effort):
    print("Measured run length / the one asked for, on fresh data from the true law")
    three = [0.5, 0.3, 0.2]
    laws = {  # features, a sampler, the reference's size, and the runs at 200 and at 2,000
        "exact, 3 symbols, linear": (LINEAR, lambda n: rng.choice(3, n, p=three), None, 600, 400),
        "exact, 3 symbols, indicators": (sv.features.indicators(), lambda n: rng.choice(3, n, p=three), None, 600, 300),
        "5,000 Gaussian samples": (LINEAR, lambda n: rng.normal(size=n), 5000, 300, 200),
        "20 Gaussian samples": (LINEAR, lambda n: rng.normal(size=n), 20, 200, 100),
        "20 exponential samples": (LINEAR, lambda n: rng.exponential(size=n), 20, 200, 100),
        "200 exponential samples, d = 3": (LINEAR, lambda n: rng.exponential(size=(n, 3)), 200, 100, 40),
    }
    for name, (features, draw, size, *runs) in laws.items():
        cells = []
        for asked, count in zip((200, 2000), runs, strict=True):
            nulls = [sv.pmf(three)] if size is None else [sv.samples(draw(size)) for _ in range(4)]
            start = time.process_time()
            detectors = [sv.ChangeDetector(null, features, asked, random_state=rng) for null in nulls]
            seconds = (time.process_time() - start) / len(nulls)
            times = [stopping_times(one, draw, round(effort * count / len(nulls)), 12 * asked) for one in detectors]
            mean, error = mean_and_error(np.ravel(times) / asked)
            cells.append(f"{asked}: {mean:.2f} ± {error:.2f} (built in {seconds:.2f} s)")
        print(f"  {name:32}", "   ".join(cells), flush=True)


def cusum_delay(run_length):
    """The delay of Page's CUSUM for the known shift, by Gauss–Legendre quadrature of its integral equation."""
    nodes, weights = np.polynomial.legendre.leggauss(80)

    def steps(level, drift):
        from scipy.stats import norm

        points, law = (nodes + 1) * level / 2, norm(drift, SHIFT)
        starts = np.append(points, 0.0)
        moves = np.column_stack([law.pdf(points - starts[:, None]) * weights * level / 2, law.cdf(-starts)])
        return np.linalg.solve(np.eye(len(starts)) - moves, np.ones(len(starts)))[-1]

    return steps(brentq(lambda level: steps(level, -0.25) - run_length, 0.1, 15), 0.25)


def gaussian_detector(width, asked, effort):
    """A detector on a large reference, its measured run length, and its delay for a shift in one column."""
    null = sv.samples(rng.normal(size=(200_000 // width + 40_000, width)))
    detector = sv.ChangeDetector(null, LINEAR, asked, random_state=rng)
    quiet = stopping_times(
        detector, lambda n: rng.normal(size=(n, width)), round(effort * 400 / width**0.5), 10 * asked
    )
    shift = SHIFT * np.eye(width)[0]
    delays = stopping_times(
        detector, lambda n: rng.normal(size=(n, width)) + shift, round(effort * 600 / width**0.5), 400
    )
    return detector, np.mean(quiet), mean_and_error(delays)


def delays(effort):
    print("Delay for a Gaussian shift of 0.25 nat, and its ratio to that of a CUSUM that knows the new law")
    for asked, width in [(200, 1), (2000, 1), (1000, 1), (1000, 2), (1000, 5), (1000, 10)]:
        _, measured, (delay, error) = gaussian_detector(width, asked, effort)
        print(
            f"  d = {width:2}, run length {asked:4} (measured {measured:4.0f}): {delay:.1f} ± {error:.1f}; "
            f"ratio {delay / cusum_delay(measured):.2f} at the measured run length, "
            f"{delay / cusum_delay(asked):.2f} at the one asked for",
            flush=True,
        )


def focus_path(stream, stop=math.inf):
    """FOCuS's statistic at each observation, up to the first that passes `stop`."""
    from changepoint_online import Focus, Gaussian

    focus, path = Focus(Gaussian(loc=0.0)), []
    for z in stream.tolist():
        focus.update(z)
        path.append(focus.statistic())
        if path[-1] > stop:
            break
    return path


def against_focus(effort):
    print("Against changepoint-online (FOCuS, told that the law is N(0, 1)), at the same measured run length")
    detector, measured, (delay, error) = gaussian_detector(1, 500, effort)
    peaks = [max(focus_path(rng.normal(size=round(measured)))) for _ in range(round(effort * 400))]
    level = np.quantile(peaks, math.exp(-1))
    theirs = mean_and_error([len(focus_path(rng.normal(SHIFT, size=400), level)) for _ in range(round(effort * 2000))])
    print(
        f"  delay at run length {measured:.0f}: ours {delay:.1f} ± {error:.1f}, FOCuS {theirs[0]:.1f} ± {theirs[1]:.1f}"
    )

    def speed(count):
        start = time.process_time()
        return f"{count() / (time.process_time() - start):,.0f}"

    stream = rng.normal(size=100_000)
    print(f"  observations a second: FOCuS {speed(lambda: len(focus_path(stream)))}")
    for name, size in (("known null", 400_000), ("pooled null", 20_000)):
        detector = sv.ChangeDetector(sv.samples(rng.normal(size=size)), LINEAR, 10_000, random_state=rng)
        run = speed(lambda one=detector: sum(stopping_times(one, lambda n: rng.normal(size=n), 20, 20_000)))
        print(f"  ours, {name}: run {run}")


def cramer(values, law):
    """The exponent of the chance that the mean of the values is above zero."""
    return -minimize_scalar(lambda t: logsumexp(t * values, b=law), bounds=(0, 50), method="bounded").fun


def streaming():
    print("StreamingExponent after 10^6 pairs: error of the test's true exponents against the optimum")
    grid = np.linspace(-8, 8, 20_001)  # fine enough that the rows are thinned, and exact enough to give the truth

    def gaussian(mean, scale):
        density = np.exp(-(((grid - mean) / scale) ** 2) / 2)
        return density / density.sum()

    cases = {
        "shift, linear": (gaussian(0, 1), gaussian(1, 1), LINEAR, 0.125),
        "shift and scale, polynomial(2)": (gaussian(0, 1), gaussian(1, 1.5), sv.features.polynomial(2), 0.1),
        "the same, polynomial(6) × 10^9": (
            gaussian(0, 1),
            gaussian(1, 1.5),
            lambda z: 1e9 * z[:, None] ** [1, 2, 3, 4, 5, 6],
            0.1,
        ),
    }
    for name, (p0, p1, features, eta) in cases.items():
        best = sv.error_exponent(sv.pmf(p0, grid), sv.pmf(p1, grid), features, eta).solve().value
        z0, z1 = (rng.choice(grid, 10**6, p=p) for p in (p0, p1))
        learner, start = sv.StreamingExponent(features, eta), time.process_time()
        for at in range(0, 10**6, 1000):
            learner.update(z0[at : at + 1000], z1[at : at + 1000])
        seconds = time.process_time() - start
        batch = sv.error_exponent(sv.samples(z0), sv.samples(z1), features, eta).solve()
        for method, test in ((f"stream, {seconds:.1f} s", learner.hyperplane), ("batch, same data", batch.hyperplane)):
            errors = cramer(test(grid), p0) / eta - 1, cramer(-test(grid), p1) / best - 1
            print(f"  {name:32} {method:17} eta {errors[0]:+.2%}, beta {errors[1]:+.2%}", flush=True)


def main(effort=1.0):
    run_lengths(effort)
    delays(effort)
    against_focus(effort)
    streaming()


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
