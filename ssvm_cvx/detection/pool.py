"""The rows of some samples, pooled and ranked column by column, so that units, types and order leave no trace."""

import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..model.columns import EMPTY, MEASURED, NUMBERS, Column, columns_of
from ..model.distributions import Distribution
from ..model.points import Points, join, take
from ..numerics.floats import EPS, Array
from .tallies import generator, repeats

MAX_POOLED = 10**9 - 1  # NumPy's limit on hypergeometric draws


class Pool:
    """`ranks` has one row for each distinct point. It holds positions in `levels`, and −1 for a missing value.

    Nothing here but `counts` and `rows` shows which sample a point came from.
    """

    def __init__(self, laws: Sequence[Distribution], seed: int) -> None:
        self.laws, self.seed, tables = laws, seed, [law.support for law in laws]
        self.has_groups = any(law.groups is not None for law in laws)
        ranks = np.empty((sum(map(len, tables)), tables[0].size // len(tables[0])), np.int32, order="F")
        self.levels: list[Array] = []
        self.kinds: list[str | None] = []  # None for a column of words
        keys = np.zeros(len(ranks), np.uint64)
        for index, parts in enumerate(zip(*map(columns_of, tables), strict=True)):
            measured = all((part.kind in MEASURED and not part.declared) or part.kind == EMPTY for part in parts)
            ranks[:, index], levels = (_rank_numbers if measured else _rank_words)(parts)
            self.levels.append(levels)
            self.kinds.append(next((p.kind for p in parts if p.kind != EMPTY), EMPTY) if measured else None)
            keys = (keys + ranks[:, index].astype(np.uint64) + np.uint64(2)) * np.uint64(0x9E3779B97F4A7C15)
            keys ^= keys >> np.uint64(29)
        keys, self.first, codes = np.unique(keys, return_index=True, return_inverse=True)
        self.ranks = np.asfortranarray(ranks[self.first])
        self.is_word = np.array([kind is None or laws[0].on_alphabet for kind in self.kinds])
        self.is_time = np.array([kind not in (None, NUMBERS, EMPTY) for kind in self.kinds])
        self.rows = np.split(codes, np.cumsum([len(table) for table in tables[:-1]], dtype=int))  # in the order given
        self.repeats = [repeats(law, "sample" if law is laws[-1] else "null") for law in laws]
        if len(laws) > 1 and (total := sum(law.n or 0 for law in laws)) > MAX_POOLED:
            raise InputError(
                f"null and sample hold {total:,} observations, and permutation is limited to {MAX_POOLED:,}: keep a "
                f"random part of them, as in np.random.default_rng(0).binomial(counts, {MAX_POOLED / total / 2:.1g})."
            )
        sides = zip(self.rows, self.repeats, strict=True)
        self.counts = np.array([np.bincount(rows, seen, len(keys)) for rows, seen in sides]).astype(np.int64)
        # With one set of draws for all data, each seed would have a false-alarm rate of its own.
        self._digest = zlib.crc32(self.counts.tobytes(), zlib.crc32(keys.tobytes()))

    def generator(self, purpose: str) -> np.random.Generator:
        return generator(self.seed, purpose, self._digest)

    def points(self) -> Points:
        """The distinct points, as the user gave them."""
        return take(join([law.support for law in self.laws]), self.first)

    @cached_property
    def totals(self) -> Array:
        return self.counts.sum(axis=0)

    def tally(self, column: int, weights: Array | None = None) -> Array:
        """How often each level occurs, and last a missing value: so a rank can index it."""
        seen = np.bincount(self.ranks[:, column] + 1, self.totals if weights is None else weights, 1)
        return np.concatenate((seen[1:], seen[:1]))

    def quantiles(self, column: int) -> Array:
        """The mid-rank of each level among the values that are present, and last ½ for a missing one."""
        seen = self.tally(column)[:-1]
        return np.concatenate(((seen.cumsum() - seen / 2) / max(seen.sum(), 1), [0.5]))

    @cached_property
    def scores(self) -> Array:
        """The centred normal scores of the measured columns. Those of a missing value and of a word are 0."""
        from scipy.special import ndtri

        scores = np.zeros(self.ranks.shape, np.float32, order="F")
        for column in map(int, np.flatnonzero(~self.is_word)):
            table, seen = ndtri(self.quantiles(column)), self.tally(column)[:-1]
            table[:-1] -= table[:-1] @ seen / max(seen.sum(), 1)
            scores[:, column] = table[self.ranks[:, column]]
        return scores

    def flags(self, most: int, points: Array, columns: Iterable[int]) -> Array:
        """Indicators of missing values, and of up to `most` common words in each column, at these points."""
        found = [np.zeros((len(points), 0), bool)]
        for column in columns:
            if not self.is_word[column] and self.ranks[:, column].min() >= 0:
                continue
            seen = self.tally(column)
            common = np.argsort(-seen[:-1], kind="stable")[: most if self.is_word[column] else 0]
            common = common[seen[common] > 1]
            found.append(self.ranks[points, column][:, None] == (np.append(common, -1) if seen[-1] else common))
        return np.column_stack(found).astype(np.float32)


def _rank_numbers(parts: Sequence[Column]) -> tuple[Array, Array]:
    """Values that differ only by rounding are one level, or the way that a sample was stored would look like change."""
    if all(part.values.dtype.kind in "bi" for part in parts):
        levels, ranks = np.unique(np.concatenate([part.values for part in parts]), return_inverse=True)
        return ranks, levels
    numbers = [part.numbers("sample") for part in parts]
    values = np.concatenate(numbers)
    with np.errstate(over="ignore"):
        if any(map(_was_single, numbers)) and not np.isinf(single := values.astype(np.float32)).any():
            values = single.astype(float)
        order = np.argsort(values)[: np.count_nonzero(values == values)]
        values = values[order]
        starts = np.append(True, np.diff(values) > 8 * EPS * abs(values[1:]))[: len(values)]
    ranks = np.full(sum(map(len, numbers)), -1, np.int32)
    ranks[order] = np.cumsum(starts) - 1
    return ranks, values[starts]


def _was_single(values: Array) -> bool:
    if (values[:8].astype(np.float32) != values[:8])[values[:8] == values[:8]].any():
        return False
    values = values[values == values]
    return bool((values.astype(np.float32) == values).all() and (values * 1024 % 1).any())


def _rank_words(parts: Sequence[Column]) -> tuple[Array, Array]:
    import pandas as pd

    cells = [cell for part in parts for cell in part.cells()]
    codes, words = pd.factorize(np.fromiter(cells, object, len(cells)))
    order = np.argsort([repr(float(word) if isinstance(word, int) else word) for word in words], kind="stable")
    return np.append(np.argsort(order), -1)[codes], words[order]
