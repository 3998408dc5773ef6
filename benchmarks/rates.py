"""error_rates on long samples and over many sizes. No library does this job, so the peer is plain NumPy."""

import time

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, logsumexp, rel_entr, softmax

import ssvm_cvx as sv
from benchmarks.timing import show, two_samples

P0, P1 = np.array([0.5, 0.3, 0.2]), np.array([0.1, 0.3, 0.6])
DRAWS = 20_000


def simulated(values, n, rng):
    """The chance that a sum of n of the values is on the far side of zero, drawn from the tilt whose mean is zero."""
    slope = brentq(lambda t: softmax(t * values) @ values, -50 / values.std(), 50 / values.std())
    law, value = softmax(slope * values), logsumexp(slope * values, b=1 / len(values))
    sums = np.concatenate([rng.choice(values, (500, n), p=law).sum(axis=1) for _ in range(DRAWS // 500)])
    return np.mean((slope * sums > 0) * np.exp(n * value - slope * sums))


def listed(rejects, sizes):
    """Both rates, summed over every tally of three symbols."""
    rates, factorials = [], gammaln(np.arange(1, max(sizes) + 2))
    for n in sizes:
        first, second = np.triu_indices(n + 1)
        tallies = np.column_stack([first, second - first, n - second])
        ways, rejected = factorials[n] - factorials[tallies].sum(axis=1), rejects(tallies / n)
        rates.append([np.exp(ways + tallies @ np.log(p)) @ wrong for p, wrong in ((P0, rejected), (P1, ~rejected))])
    return np.transpose(rates)


def seconds(call):
    started = time.process_time()
    return call(), time.process_time() - started


def row(work, arguments, peer, tolerance):
    (rates, ours), (expected, theirs) = seconds(lambda: sv.error_rates(*arguments)), seconds(peer)
    np.testing.assert_allclose([rates.false_alarm, rates.miss], expected, rtol=tolerance)
    print(f"| {work} | {show(ours)} | NumPy | {show(theirs)} | {theirs / ours:.3g}x | 1x |", flush=True)


def main():
    print("| Work | Ours | Peer | Its time | Ratio | Goal |\n|---|---|---|---|---|---|")
    rng, linear = np.random.default_rng(0), sv.features.linear()
    null, other = two_samples(10_000, 5)
    laws = sv.samples(null), sv.samples(other)
    plane = sv.error_exponent(*laws, linear, 0.07).solve().hyperplane
    sv.error_rates(plane, *laws, 2, draws=10)  # the imports
    for n in (200, 2000):
        work = f"`error_rates`, hyperplane, samples of 10⁴ × 5, n = {n:,}"
        row(work, (plane, *laws, n), lambda n=n: [simulated(plane(rows), n, rng) for rows in (null, other)], 0.25)

    laws, sizes = (sv.pmf(P0), sv.pmf(P1)), range(1, 1001)
    plane = sv.error_exponent(*laws, linear, 0.1).solve().hyperplane
    for name, test, rejects in (
        ("hyperplane", plane, lambda shares: shares @ plane([0, 1, 2]) > 0),
        ("Hoeffding's test", sv.UniversalTest(laws[0], eta=0.1), lambda shares: rel_entr(shares, P0).sum(axis=1) > 0.1),
    ):
        work = f"`error_rates`, {name}, three symbols, n = 1..1,000"
        row(work, (test, *laws, sizes), lambda rejects=rejects: listed(rejects, sizes), 1e-8)


if __name__ == "__main__":
    main()
