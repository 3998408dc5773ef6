"""Chains as square tables of rates, whose rows need not add up to 1. A state with a row of zeros is absent."""

from collections.abc import Iterator, Sequence

import numpy as np

from .floats import MEAN_ERROR, ROUNDING, Array
from .progress import tick

LEAST_MASS = 1e-300  # the least mass of an allowed move, so that none is lost to underflow
POWERS = 20


def moves(table: Array) -> Array:
    totals = table.sum(axis=-1, keepdims=True)
    return table / np.where(totals > 0, totals, 1.0)


def stationary(table: Array) -> Array:
    """The law of pairs, by Grassmann, Taksar and Heyman's elimination, which never subtracts."""
    used = table.any(axis=1)
    work, law = moves(table)[np.ix_(used, used)], np.ones(used.sum())
    exits = np.ones(len(work))
    for k in range(len(work) - 1, 0, -1):
        exits[k] = max(work[k, :k].sum(), LEAST_MASS)
        work[:k, :k] += np.outer(work[:k, k], work[k, :k] / exits[k])
    for k in range(1, len(work)):
        law[k] = law[:k] @ work[:k, k] / exits[k]
        law[: k + 1] /= law[: k + 1].sum()
    pairs = np.zeros(table.shape)
    pairs[used] = law[:, None] * moves(table)[used]
    return np.where(table > 0, np.maximum(pairs, LEAST_MASS), 0.0)


def _parents(table: Array, start: int) -> Array:
    """Of each state on a shortest way from the start, or −1."""
    parents, front = np.full(len(table), -1), np.array([start])
    parents[start] = start
    while len(front):
        new = np.flatnonzero(table[front].any(axis=0) & (parents < 0))
        parents[new], front = front[table[np.ix_(front, new)].argmax(axis=0)], new
    return parents


def unreached(table: Array) -> tuple[int, int] | None:
    """Two states with no way from the first to the second."""
    if (forward := _parents(table, 0)).min() < 0:
        return 0, int(forward.argmin())
    return (int(backward.argmin()), 0) if (backward := _parents(table.T, 0)).min() < 0 else None


def route(graphs: Sequence[Array], start: int, goal: int) -> Array:
    """A table that counts the moves of a shortest way in the first graph that has one, or else one direct move."""
    found = np.zeros(graphs[0].shape)
    for graph in graphs:
        if (parents := _parents(graph, start))[goal] >= 0:
            while goal != start:
                found[parents[goal], goal], goal = 1.0, parents[goal]
            return found
    found[start, goal] = 1.0
    return found


def walks(table: Array, starts: Array, steps: int, rng: np.random.Generator) -> Iterator[Array]:
    """Paths side by side, a stretch at a time. Each stretch begins with the row that ended the last."""
    (sources, targets), here = np.nonzero(table), starts
    totals = np.cumsum(table, axis=1)
    ladder = 2 * sources + totals[sources, targets] / totals[sources, -1]
    for done in range(0, steps, length := max(2**20 // len(starts), 1)):
        path = [here]
        for draws in rng.random((min(length, steps - done), len(starts))):
            path.append(here := targets[ladder.searchsorted(2 * here + draws)])
        tick()
        yield np.array(path)


def tilt(logs: Array, v: Array) -> tuple[Array, Array]:
    """The log of each row's sum of exp(logs(x, y) + v(y) − v(x)), and the chain that those terms make."""
    terms = logs + v[..., None, :] - v[..., :, None]
    top = terms.max(axis=-1, keepdims=True)
    terms = np.exp(terms - top)
    return top[..., 0] + np.log(terms.sum(axis=-1)), moves(terms)


def poisson(chain: Array) -> Array:
    """The matrix that takes u to u − chain·u + its mean. It is invertible if the chain has one closed class."""
    return np.eye(chain.shape[-1]) * (1 + 1e-14) - chain + 1 / chain.shape[-1]


def perron(logs: Array, v: Array, steps: int = 30) -> Array:
    """The log of the Perron vector of exp(logs), by Newton's method from v. It is never a worse bound than v."""
    best, least = v, np.inf
    for step in range(steps):
        sums, chain = tilt(logs, v)
        if sums.max() < least:
            best, least = v, sums.max()
        if not np.ptp(sums) > 2 * ROUNDING * (2 + abs(v).max() + abs(least)):
            break
        if not step and np.ptp(sums) < 30:  # for a chain that mixes quickly, powers get there sooner
            power, matrix = np.ones(len(v)), np.exp(sums - sums.mean())[:, None] * chain
            for _ in range(POWERS):
                power = matrix.dot(power)
            if 0 < power.min() <= power.max() < np.inf:
                v = v + np.log(power / power.max())
                continue
        try:
            v = v + np.linalg.solve(poisson(chain), sums - sums.mean())
        except np.linalg.LinAlgError:
            break
    return best


def row_log_sums(chain: Array, scores: Array) -> Array:
    """Upper bounds on log Σ chain·exp(scores) along each row."""
    top = scores.max(axis=1)
    lowered = scores - top[:, None]
    logs = np.log((chain * np.exp(lowered * (1 - ROUNDING))).sum(axis=1) + LEAST_MASS)
    return top + logs + MEAN_ERROR + ROUNDING * (abs(top) + abs(logs))


def mean_between(chain: Array, tables: Array) -> tuple[Array, Array]:
    """Bounds on the stationary mean of each table. Adding w(y) − w(x) changes no mean, and can level the rows'."""
    w = np.linalg.solve(poisson(chain), np.vecdot(tables, chain).T).T
    w -= w.mean(axis=1, keepdims=True)
    rises = w[:, None, :] - w[:, :, None]
    means, doubt = ((tables + rises) * chain).sum(axis=2), MEAN_ERROR * np.vecdot(abs(tables) + abs(rises), chain)
    return (means - doubt).min(axis=1), (means + doubt).max(axis=1)


def less_rises(rows: Array, sources: Array, targets: Array, states: int) -> tuple[Array, Array]:
    """What is left of each column by the nearest constant plus u(y) − u(x), and that u."""
    from scipy.sparse import csr_array

    count, ends = len(rows), np.column_stack([sources, targets, 0 * sources + states]).ravel()
    free = csr_array((np.tile([-1.0, 1.0, 1.0], count), ends, np.arange(0, 3 * count + 1, 3)), (count, states + 1))
    inverse, left, found = np.linalg.pinv((free.T @ free).toarray(), 1e-12, hermitian=True), rows, 0.0
    for _ in range(2):  # the second pass takes out the rounding of the first
        found = found + (fit := inverse @ (free.T @ left))
        left = left - free @ fit
    return left, found[:-1]  # type: ignore[index]


def leading(matrix: Array) -> tuple[float, Array]:
    """The log of a non-negative matrix's spectral radius, and the law of pairs that it makes. It may be reducible."""
    (roots, right), (others, left) = np.linalg.eig(matrix), np.linalg.eig(matrix.T)
    pairs = abs(left[:, others.real.argmax(), None]) * matrix * abs(right[:, roots.real.argmax()])
    return float(np.log(max(roots.real.max(), LEAST_MASS))), pairs / (pairs.sum() or 1.0)


def conditional_divergence(pairs: Array, chain: Array) -> Array:
    """D(ν‖P), for one table of pairs or a stack of them."""
    from scipy.special import rel_entr

    return rel_entr(pairs, pairs.sum(axis=-1, keepdims=True) * chain).sum(axis=(-1, -2)) / pairs.sum(axis=(-1, -2))
