"""A detector's null, read as independent observations or as a series."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..model.distributions import Distribution
from ..model.order import Order, is_surveyed, order_of, repeats_of
from ..model.sketch import Sketch
from ..numerics.floats import Array

FEWEST_ROWS = 8  # to fit a forecast to


@dataclass(frozen=True, eq=False)
class Reference:
    law: Distribution
    rows: Array  # the features of its points that have mass
    independent: bool | None  # as the user gave it

    @cached_property
    def weights(self) -> Array:
        return self.law.weights[self.law.weights > 0]

    @cached_property
    def groups(self) -> Array | None:
        """None if no two rows share a group."""
        groups = None if self.law.groups is None else self.law.groups[self.law.weights > 0]
        return None if groups is None or np.bincount(groups).max() == 1 else groups

    @cached_property
    def surveyed(self) -> bool:
        return not self.independent and is_surveyed(self.law)

    @property
    def counts_repeats(self) -> bool:
        return repeats_of(self.law) is not None and not self.surveyed

    def order(self) -> Order:
        independent = self.independent
        if self.groups is not None:
            if self.groups.min() == self.groups.max():
                raise InputError(
                    "null has only one group, which cannot show how groups differ: give several groups or, "
                    "to watch that one group over time, leave groups out."
                )
            return "dependent"  # within a group, whatever the groups are to one another
        # A tally has lost the order in which its observations came.
        is_tally = self.law.on_alphabet or self.law.n is None or (self.counts_repeats and self.law.n > len(self.rows))
        if independent is None:
            return "independent" if is_tally else order_of(self.law.support, self.rows)
        if not independent and (is_tally or len(self.rows) < FEWEST_ROWS):
            fault = "is a pmf or a tally, which has no order" if is_tally else f"has only {len(self.rows)} rows"
            raise InputError(
                f"independent is False, but null {fault}, and so cannot show the dependence: "
                "give samples() of a long stretch of observations, one in each row, in the order in which they came."
            )
        return "independent" if independent else "dependent"

    def as_sketch(self) -> Sketch:
        """Weights that count repeats give n observations. Other weights give fewer, by Kish's formula."""
        size = (self.law.n or 1) if self.counts_repeats else round(1 / (self.weights**2).sum())
        return Sketch(self.rows, size * self.weights)

    def as_series(self, seed: int) -> tuple[Array, float]:
        """The rows as a stream would bring them, group after group, and the size of a typical row's group."""
        rows, groups = self.rows, self.groups
        if not self.law.is_uniform:  # these rows have the weighted mean, and its standard error
            centre = Sketch(rows, self.weights).location()[0]
            rows = centre + (rows - centre) * (len(rows) * self.weights)[:, None]
        if groups is None:
            return rows, 1.0
        sizes = np.bincount(groups)
        together = np.count_nonzero(np.diff(groups)) < np.count_nonzero(sizes)
        if not together or order_of(self.law.support, self.rows) == "sorted":
            rng = np.random.default_rng(seed)
            rows = rows[np.lexsort((rng.random(len(rows)), rng.permutation(len(sizes))[groups]))]
        return rows, float(sizes @ sizes / len(rows))
