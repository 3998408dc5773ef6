"""Simulated paths of a chain, as the counts of their pairs."""

from collections.abc import Iterator

import numpy as np

from ..errors import InputError
from ..model.chains import as_chain, tables
from ..model.distributions import Distribution
from ..model.points import Points
from ..numerics.floats import Array
from ..numerics.markov import moves, walks
from ..numerics.progress import tick

MAX_STEPS = 1_000_000_000  # simulated for one p-value
BLOCK_CELLS = 4_000_000


def on_states(law: Distribution, name: str) -> tuple[Points, Array]:
    """A chain's own states, and its moves."""
    states, (table,) = tables({name: as_chain(law, name)})
    used = table.any(axis=1)
    return states[used], moves(table[np.ix_(used, used)])


def steps_for(states: int, n: int) -> int:
    """The work of simulating one path, in steps: n, or less by halving."""
    return min(n, 3 * states**3 * n.bit_length())


def check_steps(states: int, n: int, paths: int) -> None:
    if steps_for(states, n) * max(paths, 100) > MAX_STEPS:
        raise InputError(
            f"{paths:,} paths of {n:,} transitions are above the limit of {MAX_STEPS:,} simulated steps: use "
            "fewer draws or resamples or, for a universal test, calibration='chi2', which is accurate on long paths."
        )


def _by_halving(table: Array, firsts: Array, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The counts of each path's pairs, and its last state, with their exact law.

    A path is a leap of 2ᵏ steps for each binary digit of n. The leaps with the same ends share out their midpoints by
    one multinomial draw, which leaves twice as many leaps of half the length.
    """
    powers, paths = [table], np.arange(len(firsts))
    while len(powers) < n.bit_length():
        powers.append(moves(powers[-1] @ powers[-1]))
    counts, here = np.zeros((len(firsts), *table.shape), np.int64), firsts
    for digit, power in reversed(list(enumerate(powers))):
        ways = power[:, None, :] * power.T  # from, to, by way of
        totals = ways.sum(axis=2, keepdims=True)
        shared = rng.multinomial(counts, np.divide(ways, totals, out=ways, where=totals > 0))
        counts = shared.sum(axis=2) + shared.sum(axis=1).mT
        if n >> digit & 1:
            there = rng.multinomial(1, power[here]).argmax(axis=1)
            counts[paths, here, there] += 1
            here = there
    return counts.astype(float), here


def simulated(table: Array, starts: Array, n: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array, Array]]:
    """Paths of n transitions, a block at a time: a table of counts for each, and its first and last states."""
    size, n = len(table), int(n)
    check_steps(size, n, len(starts))
    if steps_for(size, n) < n:
        for firsts in np.array_split(starts, min(-(-len(starts) * size**3 // (BLOCK_CELLS // 4)), len(starts))):
            counts, lasts = _by_halving(table, firsts, n, rng)
            tick()
            yield counts, firsts, lasts
        return
    for firsts in np.array_split(starts, -(-len(starts) * size**2 // BLOCK_CELLS)):
        counts, lasts = np.zeros(len(firsts) * size**2), firsts
        for path in walks(table, firsts, n, rng):
            cells = (np.arange(len(firsts)) * size + path[:-1]) * size + path[1:]
            counts, lasts = counts + np.bincount(cells.ravel(), minlength=len(counts)), path[-1]
        yield counts.reshape(-1, size, size), firsts, lasts
