"""Ways to weigh the types (the possible tallies of n observations): list them all, or draw the ones that matter.

Each yields blocks of tallies and log weights. Summed over the tallies in an event, the weights give its
probability under the law: exactly for `every_type`, and without bias for the others.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..model.sketch import Sketch, thin_for_spread
from ..numerics.cloud import Cloud
from ..numerics.floats import Array, log_mgf
from ..numerics.tolerances import DIAGONAL_SHIFT
from ..solvers.batches import BatchSolver
from .tallies import BLOCK_CELLS, Tallies, block_sizes, draw, tally

Weighted = Iterator[tuple[Tallies, Array]]
Event = Callable[[Tallies], Array]


def count_types(n: int, symbols: int) -> float:
    return math.comb(n + symbols - 1, n) if min(n, symbols - 1) < 40 else math.inf


def every_type(weights: Array, n: int) -> Weighted:
    from scipy.special import gammaln

    # Each symbol in turn takes any number of the observations that are left.
    left, choices = np.array([n]), []
    for _ in weights[1:]:
        parents = np.repeat(np.arange(len(left)), left + 1)
        taken = np.arange(len(parents)) - (np.cumsum(left + 1) - left - 1)[parents]
        choices.append((parents, taken))
        left = left[parents] - taken
    step = 8 * BLOCK_CELLS // len(weights) + 1
    for start in range(0, len(left), step):
        at = np.arange(start, min(start + step, len(left)))
        columns = [left[at]]
        for parents, taken in reversed(choices):
            columns.append(taken[at])
            at = parents[at]
        tallies = np.array(columns[::-1]).T
        factorials = gammaln(np.arange(1, n + 2))[tallies] if tallies.size > n else gammaln(tallies + 1)
        yield tallies, gammaln(n + 1) - factorials.sum(axis=1) + tallies @ np.log(weights)


def from_law(weights: Array, proposal: Array, n: int, draws: int, rng: np.random.Generator) -> Weighted:
    """Draw from another law, such as a witness. It must have mass wherever the event needs it."""
    log_ratio = np.log(weights) - np.log(np.where(proposal > 0, proposal, 1.0))
    for tallies in draw(proposal, n, draws, rng):
        yield tallies, tallies @ log_ratio - math.log(draws)


def from_any_law(weights: Array, event: Event, n: int, draws: int, rng: np.random.Generator) -> Weighted:
    """Draw each sample from its own Dirichlet law, spread so that the event is common."""
    from scipy.special import gammaln, logsumexp

    def tallies(prior: Array, count: int) -> Array:
        return rng.multinomial(n, rng.dirichlet(prior, count))

    def log_likelihood(seen: Array, prior: Array) -> Array:
        return (gammaln(seen + prior) - gammaln(prior)).sum(axis=1) - gammaln(n + prior.sum()) + gammaln(prior.sum())

    pilot = _pilot(weights)
    spread = _spread(lambda spread: event(tallies(weights * n / spread, pilot)), n)
    # A floor under the prior reaches the samples in which a rare symbol is common.
    priors = [weights * n / (spread * factor) + floor for factor in (0.5, 1.0) for floor in (0.0, 0.1, 0.5)]
    for prior in priors:
        for count in block_sizes(draws // len(priors) + 1, BLOCK_CELLS // len(weights) + 1):
            seen = tallies(prior, count)
            mixture = logsumexp([log_likelihood(seen, other) for other in priors], axis=0)
            yield seen, seen @ np.log(weights) - mixture - math.log(draws // len(priors) + 1)


def from_any_tilt(weights: Array, rows: Array, event: Event, n: int, draws: int, rng: np.random.Generator) -> Weighted:
    """Draw each sample from its own tilt of the law, spread so that the event is common.

    A universal test raises false alarms in every direction, so no single witness will do. The tilt r is Gaussian.
    The mixture's likelihood has no closed form, but the weight p(sample)·k(r | sample) / q(r, sample) is unbiased
    for any density k. Ours is Laplace's approximation of r's posterior, cut off where it may be too wide.
    """
    from scipy.special import chdtri

    plain = BatchSolver(Cloud(rows, weights))
    if not plain.rank:
        yield from from_law(weights, weights, n, draws, rng)
        return
    if len(weights) <= 2 * plain.rank:  # few directions are wasted, and the mixture's likelihood is exact
        yield from from_any_law(weights, event, n, draws, rng)
        return
    variances, axes = np.linalg.eigh(plain.covariance)
    white, rank = plain.rows @ (axes / np.sqrt(np.maximum(variances, DIAGONAL_SHIFT * variances.max()))), plain.rank

    def tilts(exponents: Array) -> tuple[Array, Array]:
        return log_mgf(exponents @ white.T, weights, np.log(weights))

    pilot = rng.normal(size=(_pilot(weights), rank))
    spread = _spread(lambda spread: event(rng.multinomial(n, tilts(pilot * math.sqrt(spread / n))[1])), n)
    sketch = thin_for_spread(Sketch(white, weights), 100 * (rank + 2), rng)  # k may be anything, so it can be cheap
    few, masses = sketch.rows, sketch.weights
    posterior, kept = BatchSolver(Cloud(few, masses), 1 / spread), 0.5
    for count in block_sizes(draws, BLOCK_CELLS // max(len(few) * rank, len(weights)) + 1):
        noise = rng.normal(size=(count, rank))
        exponents = noise * math.sqrt(spread / n)
        values, laws = tilts(exponents)
        seen = _one_from_each(laws, n, rng)
        means = seen @ white / n
        modes = posterior.solve(means).coefs
        laws = log_mgf(modes @ few.T, masses, np.log(masses))[1]
        deviations = (few - (laws @ few)[:, None]) * np.sqrt(laws)[:, :, None]
        precision = spread * deviations.transpose(0, 2, 1) @ deviations + np.eye(rank)  # in the units of `noise`
        error = noise - modes * math.sqrt(n / spread)
        distance = np.einsum("bi,bij,bj->b", error, precision, error)
        logs = (np.linalg.slogdet(precision)[1] - distance + (noise**2).sum(axis=1)) / 2
        logs += n * (values - (exponents * means).sum(axis=1)) - math.log(kept * draws)
        yield seen, np.where(distance <= chdtri(rank, 1 - kept), logs, -np.inf)


def _one_from_each(laws: Array, n: int, rng: np.random.Generator) -> Tallies:
    if laws.shape[1] < n:
        return rng.multinomial(n, laws)
    ends, keys = laws.cumsum(axis=1), np.sort(rng.random((len(laws), n)), axis=1)
    return tally(
        np.array([row[:-1].searchsorted(key, "right") for row, key in zip(ends, keys, strict=True)]), laws.shape[1]
    )


def _pilot(weights: Array) -> int:
    return min(max(BLOCK_CELLS // (8 * len(weights)), 10), 100)


def _spread(occurs: Callable[[float], Array], n: int) -> float:
    """The variance, relative to that of sampling, at which the event occurs about 40% of the time."""
    low, high = math.log(0.1), math.log(30.0 * n)
    for _ in range(10):
        middle = (low + high) / 2
        low, high = (low, middle) if occurs(math.exp(middle)).mean() > 0.4 else (middle, high)
    return math.exp(high)
