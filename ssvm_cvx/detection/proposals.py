"""Ways to weigh the types (the possible tallies of n observations): list them all, or draw the ones that matter.

Each yields blocks of tallies and log weights. Summed over the tallies in an event, the weights give its
probability under the law: exactly for `every_type`, and without bias for the others.
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from ..numerics.cloud import Cloud
from ..numerics.floats import Array, log_mgf
from ..numerics.tolerances import DIAGONAL_SHIFT
from ..solvers.batches import BatchSolver
from .tallies import BLOCK_CELLS, Tallies, draw

Weighted = Iterator[tuple[Tallies, Array]]
Event = Callable[[Tallies], Array]


def count_types(n: int, symbols: int) -> float:
    return math.comb(n + symbols - 1, n) if min(n, symbols - 1) < 40 else math.inf


def every_type(weights: Array, n: int) -> Weighted:
    from scipy.special import gammaln

    symbols = len(weights)
    dividers = itertools.combinations(range(n + symbols - 1), symbols - 1) if symbols > 1 else iter([()])
    while block := list(itertools.islice(dividers, BLOCK_CELLS // symbols + 1)):
        places = np.array(block, dtype=np.int64).reshape(len(block), symbols - 1)
        tallies = np.diff(places, prepend=-1, append=n + symbols - 1, axis=1) - 1
        yield tallies, gammaln(n + 1) - gammaln(tallies + 1).sum(axis=1) + tallies @ np.log(weights)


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
        for count in _blocks(draws // len(priors) + 1, len(weights)):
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
    posterior, kept = BatchSolver(Cloud(white, weights), 1 / spread), 0.5
    for count in _blocks(draws, len(weights) * rank):
        noise = rng.normal(size=(count, rank))
        exponents = noise * math.sqrt(spread / n)
        values, laws = tilts(exponents)
        seen = rng.multinomial(n, laws)
        means = seen @ white / n
        modes = posterior.solve(means).coefs
        laws = tilts(modes)[1]
        deviations = (white - (laws @ white)[:, None]) * np.sqrt(laws)[:, :, None]
        precision = spread * deviations.transpose(0, 2, 1) @ deviations + np.eye(rank)  # in the units of `noise`
        error = noise - modes * math.sqrt(n / spread)
        distance = np.einsum("bi,bij,bj->b", error, precision, error)
        logs = (np.linalg.slogdet(precision)[1] - distance + (noise**2).sum(axis=1)) / 2
        logs += n * (values - (exponents * means).sum(axis=1)) - math.log(kept * draws)
        yield seen, np.where(distance <= chdtri(rank, 1 - kept), logs, -np.inf)


def _pilot(weights: Array) -> int:
    return min(max(BLOCK_CELLS // (8 * len(weights)), 10), 100)


def _spread(occurs: Callable[[float], Array], n: int) -> float:
    """The variance, relative to that of sampling, at which the event occurs about 40% of the time."""
    low, high = math.log(0.1), math.log(30.0 * n)
    for _ in range(10):
        middle = (low + high) / 2
        low, high = (low, middle) if occurs(math.exp(middle)).mean() > 0.4 else (middle, high)
    return math.exp(high)


def _blocks(draws: int, cells: int) -> list[int]:
    step = BLOCK_CELLS // cells + 1
    return [min(step, draws - start) for start in range(0, draws, step)]
