"""Markov chains, and the transitions of a path. Their points are the pairs (previous, next), row by row."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.floats import Array
from ..numerics.markov import route, stationary, unreached, walks
from .checks import check_complete, floats, is_pandas, random_generator, whole_number
from .distributions import Distribution, as_alphabet, check_distribution
from .frames import from_any_library
from .points import Alphabet, Layout, Points, as_points, join, show

MAX_STATES = 128


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Chain(Distribution):
    """A law of pairs: a chain's stationary one, or a path's empirical one. Make one with `markov` or `transitions`."""

    states: Points
    table: Array  # the chance of each move or, for a path, the number of times that it was made
    ends: tuple[int, int] | None = None  # a path's first and last states

    is_chain = True

    @property
    def matrix(self) -> Array:
        """P(next | previous). A state that is never left has a row of zeros."""
        totals = self.table.sum(axis=1, keepdims=True)
        return self.table / np.where(totals > 0, totals, 1.0)

    @property
    def stationary(self) -> Array:
        """The law of the previous state."""
        return self.weights.reshape(self.table.shape).sum(axis=1)

    def sample(self, n: int, random_state: Any = None) -> Points:
        """A path of n states, whose first is drawn from the stationary law."""
        rng, table = random_generator(random_state), tables({"the chain": self})[1][0]
        first = rng.choice(len(table), 1, p=self.stationary)
        return self.states[
            np.concatenate([first, *(part[1:, 0] for part in walks(table, first, whole_number(n, "n") - 1, rng))])
        ]

    def __repr__(self) -> str:
        kind = "Markov chain" if self.n is None else f"transitions of a path (n = {self.n:,})"
        if len(self.states) > 3:
            return f"<{kind} on {len(self.states):,} states>"
        rows = (f"{show(self.states, k)}: [{', '.join(f'{p:.4g}' for p in row)}]" for k, row in enumerate(self.matrix))
        return f"<{kind} {{{', '.join(rows)}}}>"


def markov(P: Any, alphabet: Any = None) -> Chain:
    """An irreducible chain, where P[x, y] is the chance of moving from x to y. The default states are 0..N−1.

    A DataFrame, or a dict of dicts, names its own states. Features are functions of rows (previous, next).
    """
    P = from_any_library(P)
    if isinstance(P, Mapping):
        import pandas as pd

        if not all(isinstance(row, Mapping) for row in P.values()):
            raise InputError("P is a dict, so each value must be a dict from the next state to its chance.")
        order = list(dict.fromkeys([*P, *(state for row in P.values() for state in row)]))
        P = pd.DataFrame([[P.get(x, {}).get(y, 0.0) for y in order] for x in order], order, order)
    if is_pandas(P, "DataFrame") and not is_pandas(P.columns, "RangeIndex"):
        P = P.set_axis(P.columns) if is_pandas(P.index, "RangeIndex") and len(P) == P.shape[1] else P
        alphabet = list(P.index if alphabet is None else alphabet)
        if not set(P.index) == set(P.columns) == set(alphabet):
            raise InputError("P's index, its columns and any alphabet must name the same states.")
        P = P.loc[alphabet, alphabet]
    table = floats(P, "P").copy()
    if table.ndim != 2 or not 0 < len(table) == table.shape[1]:
        raise InputError(f"P has shape {table.shape}: give a square matrix, with a row for each previous state.")
    states = _states(np.arange(len(table)) if alphabet is None else as_alphabet(alphabet, "alphabet"), "alphabet")
    if len(states) != len(table):
        raise InputError(f"P has {len(table)} rows but alphabet has {len(states)} states: the lengths must be equal.")
    check_complete(table, "P")
    if table.min() < 0:
        raise InputError(f"P is negative in the row of {show(states, table.min(axis=1).argmin())}: give probabilities.")
    if (off := abs(table.sum(axis=1) - 1)).max() > 1e-6:
        mend = "pass its transpose" if abs(table.sum(axis=0) - 1).max() <= 1e-6 else "for a path, use transitions()"
        row = int(off.argmax())
        raise InputError(f"the row of {show(states, row)} in P sums to {table[row].sum():.8g}, not 1: {mend}.")
    _check_irreducible(table, states, "P")
    return chain_of(states, table)


def transitions(path: Any) -> Chain:
    """The empirical law of a path's pairs of neighbours. A string is a path of letters.

    A program closes the path into a cycle, so that its two marginals agree.
    """
    alphabet = Alphabet(read_path(path))
    states = _states(alphabet.symbols, "path")
    try:
        states = np.sort(states)
    except TypeError:  # states of several types keep the order in which they came
        pass
    codes, size = Alphabet(states).locate(alphabet.symbols)[alphabet.codes], len(states)
    seen = np.bincount(codes[:-1] * size + codes[1:], minlength=size**2).astype(float)
    seen.flags.writeable = False
    ends = int(codes[0]), int(codes[-1])
    return Chain(
        pairs_of(states), seen / seen.sum(), len(codes) - 1, states=states, table=seen.reshape(size, -1), ends=ends
    )


def read_path(path: Any, name: str = "path", least: int = 2) -> Points:
    points = as_points(list(path) if isinstance(path, str) else path, name)
    if points.size != len(points) or len(points) < least:
        raise InputError(f"{name} has shape {points.shape}: a path is one sequence of {least} or more states.")
    return np.asarray(points).reshape(-1)


def steps_of(path: Points) -> Points:
    return np.column_stack([path[:-1], path[1:]])


def pairs_of(states: Points) -> Points:
    return np.column_stack([np.repeat(states, len(states)), np.tile(states, len(states))])


def chain_of(states: Points, table: Array, weights: Array | None = None) -> Chain:
    table.flags.writeable = False
    return Chain(
        pairs_of(states), stationary(table).ravel() if weights is None else weights, states=states, table=table
    )


def as_chain(law: Any, name: str) -> Chain:
    """An independent law is the chain whose rows are equal."""
    if isinstance(law, Chain):
        return law
    if hasattr(law, "regions"):
        raise InputError(f"{name} is a set of laws, which cannot stand beside a chain: give a chain or a single law.")
    law = check_distribution(law, name)
    alphabet = Alphabet(law.points)
    states, masses = _states(alphabet.symbols, name), np.bincount(alphabet.codes, law.weights)
    table = np.outer(masses > 0, masses)
    return Chain(pairs_of(states), np.outer(masses, masses).ravel(), law.n, states=states, table=table)


def tables(given: Mapping[str, Any]) -> tuple[Points, list[Array]]:
    """Some hypotheses as irreducible tables on one list of states. A state that one lacks has a row of zeros there."""
    chains = {name: as_chain(law, name) for name, law in given.items()}
    layout = Layout.of(*(chain.states for chain in chains.values()))
    alphabet = Alphabet(join([layout.conform(chain.states, name) for name, chain in chains.items()]))
    states = _states(alphabet.symbols, " and ".join(given))
    found, ends = np.zeros((len(chains), len(states), len(states))), {}
    for k, chain in enumerate(chains.values()):
        at = alphabet.locate(chain.states)
        found[k][np.ix_(at, at)] = chain.table
        if chain.ends is not None:
            ends[k] = at[list(chain.ends)]
    allowed = sum((table for k, table in enumerate(found) if k not in ends), 0 * found[0])
    for k, (first, last) in ends.items():
        found[k] += route([allowed, found[k]], last, first)
    for name, table in zip(given, found, strict=True):
        used = table.any(axis=0) | table.any(axis=1)
        _check_irreducible(table[np.ix_(used, used)], states[used], name)
    return states, list(found)


def _states(points: Points, name: str) -> Points:
    if points.size != len(points):
        raise InputError(f"{name} has rows of {points.shape[1]} values, but a chain's state is one number or one word.")
    if len(points) > MAX_STATES:
        raise InputError(
            f"{name} has {len(points):,} states, and a chain is limited to {MAX_STATES}: group the rare states, or "
            "bin measurements with np.digitize."
        )
    return np.asarray(as_points(points, name)).reshape(-1)


def _check_irreducible(table: Array, states: Points, name: str) -> None:
    if pair := unreached(table):
        raise InputError(
            f"{name} is reducible: it never gets from {show(states, pair[0])} to {show(states, pair[1])}, so its long "
            "run depends on where it starts. Keep one closed class of states, or allow the missing moves."
        )
