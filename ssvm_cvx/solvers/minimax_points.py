"""The points of a minimax test between classes, and which of them are worth listing.

Between two classes the answer rests on no more points than there are unknowns, so a short list of them will do.
"""

from typing import NamedTuple

import numpy as np

from ..numerics.conditioned import Conditioned
from ..numerics.exchange import evenly_spread, lowest
from ..numerics.floats import EPS, Array

NEAR_A_WALL = 0.25  # an ℓ below this may soon be negative


class Hypothesis(NamedTuple):
    """A class's rows, or a single law, which has none."""

    rows: Conditioned | None
    shared: Array  # the rows of the points that both hypotheses allow
    law: Array | None = None  # its mass at those points


class Candidates:
    """Every point that has a constraint, by number: the shared ones, each class's own, and one that says ρ ≥ 0."""

    def __init__(self, null: Hypothesis, alternative: Hypothesis) -> None:
        self.sides, self.shared = (null, alternative), len(null.shared)
        self.classes = {k: side.rows for k, side in enumerate(self.sides) if side.rows is not None}
        self.widths = [0 if side.rows is None else side.rows.width for side in self.sides]
        self._own = [np.zeros(0, int)] * 2
        for k, rows in self.classes.items():
            self._own[k] = np.flatnonzero(np.bincount(self.sides[k].shared, minlength=len(rows)) == 0)
        self._starts = np.cumsum([self.shared, *map(len, self._own)])
        self.few = max(400, 3 * sum(self.widths) // 2)
        self.are_all_listed = len(self.classes) < 2 or self._starts[2] <= 3 * self.few
        # In steps: a pass that costs several is made less often.
        self.period = 3 if self._starts[2] > 50 * self.few else 1
        bounds = (self._starts[k] + np.flatnonzero(self._own[k] >= rows.size) for k, rows in self.classes.items())
        self._always = np.concatenate([*bounds, self._starts[2:]])

    def first(self) -> Array:
        if self.are_all_listed:
            return np.arange(self._starts[2] + 1)
        ends = zip([0, *self._starts[:2]], self._starts, strict=True)
        spread = (start + np.flatnonzero(evenly_spread(end - start, 2 * self.few)) for start, end in ends)
        return np.unique(np.concatenate([*spread, self._always]))

    def on_side(self, k: int, listed: Array) -> tuple[Array, Array]:
        """Where, in an increasing list, a class's points are, and which of its rows they are."""
        start, end = self._starts[k : k + 2]
        common, own = listed < self.shared, (start <= listed) & (listed < end)
        at = np.append(self.sides[k].shared[listed[common]], self._own[k][listed[own] - start])
        return np.flatnonzero(common | own), at

    def tightest(self, multipliers: list[Array], rho: float) -> Array:
        """The points whose constraints are nearest to failing. It takes one pass over each class."""
        scores, found = np.zeros(self.shared), [self._always]
        for k, power in enumerate((rho, 1.0)):
            excess = self.classes[k].roughly_times(multipliers[k])
            common = excess[self.sides[k].shared]
            for start, part, most in ((0, common, 8), (self._starts[k], excess[self._own[k]], 2)):
                near = np.flatnonzero(part < NEAR_A_WALL - 1)
                found.append(start + near[lowest(part[near], self.few // most)])
            scores += power * np.log1p(np.maximum(common, EPS - 1, out=common), out=common)
        return np.concatenate([*found, lowest(scores, self.few)])

    def members(self, listed: Array, weights: Array) -> list[Array]:
        """From weights on the listed points to weights on each class's rows."""
        found: list[Array] = [np.zeros(0)] * 2
        for k, rows in self.classes.items():
            where, at = self.on_side(k, listed)
            found[k] = np.bincount(at, weights[k, where], len(rows))
        return found
