"""What changed in a column, in the user's words and units."""

import math
from typing import Any

import numpy as np

from ..model.checks import plain
from ..model.columns import DATES, DURATIONS
from ..numerics.floats import Array
from ..numerics.tolerances import TINY_VARIANCE
from .pool import Pool
from .units import Units

SURE = 3.0  # standard errors, for an aspect to be named beside the strongest one
MOST_SHARES = 3


class Change:
    """One column of the reference and the sample. Standard errors come from the units, so they allow for dependence."""

    def __init__(self, pool: Pool, units: Units, column: int) -> None:
        self.pool, self.units, self.column = pool, units, column
        self.levels, self.ranks = pool.levels[column], pool.ranks[:, column]
        self.tallies = [pool.tally(column, seen) for seen in pool.counts]

    def describe(self, strongest: str) -> str:
        """`strongest` is the aspect in which the permutations saw most."""
        before, after = (tally[-1] / tally.sum() for tally in self.tallies)
        found = {"missing": (self._z([self.ranks < 0] * 2), f"missing values {percent(before)} -> {percent(after)}")}
        if all(tally[:-1].any() for tally in self.tallies) and len(self.levels) > 1:
            if self.pool.is_word[self.column] or len(self.levels) == 2:
                found["shares"] = self._shares()
            else:
                found |= self._level_and_spread()
        named = [name for name, (z, _) in found.items() if abs(z) >= SURE]
        if "level" in found and strongest in ("skew", "tails", "bins") and not {"level", "spread"} & set(named):
            return "; ".join([self._shape(), *(found[name][1] for name in named)])
        main = strongest if strongest in found else "shares" if "shares" in found else next(reversed(found))
        return "; ".join(found[name][1] for name in reversed(named or [main]))

    def _z(self, values: list[Array], among: Array | None = None) -> float:
        """The difference of the two sides' means, each of its own values, in standard errors."""
        split, means, variance = len(self.units) - self.units.count, [], 0.0
        among = np.ones(len(self.ranks)) if among is None else among.astype(float)
        for members, own in zip((self.units.members[:split], self.units.members[split:]), values, strict=True):
            sums, sizes = members @ (own * among), members @ among
            if np.count_nonzero(sizes) < 2:
                return 0.0
            means.append(sums.sum() / sizes.sum())
            variance += ((sums - means[-1] * sizes) ** 2).sum() / sizes.sum() ** 2 * len(sums) / (len(sums) - 1)
        return float((means[1] - means[0]) / math.sqrt(variance + TINY_VARIANCE))

    def _shares(self) -> tuple[float, str]:
        before, after = (tally[:-1] / tally[:-1].sum() for tally in self.tallies)
        moves = self._moves(*(tally[:-1] for tally in self.tallies))
        order = np.argsort(-moves, kind="stable")[: MOST_SHARES if len(moves) > 2 else 2]
        if len(moves) == 2:
            order = np.array([np.argmax(after - before)])
        elif moves[order[0]] < (bar := 2 * math.log(len(moves)) + 4):
            return 0.0, f"shares, spread over its {len(moves):,} values"
        else:
            order = order[moves[order] >= max(bar, moves[order[0]] / 4)]
        moved = [f"{self._value(self.levels[at])} {percent(before[at])} -> {percent(after[at])}" for at in order]
        z = self._z([self.ranks == order[0]] * 2, self.ranks >= 0) / math.sqrt(1 + math.log(len(moves) / 2) / 4)
        return z, f"shares of {', '.join(moved)}"

    @staticmethod
    def _moves(before: Array, after: Array) -> Any:
        """The G statistic of each cell against the rest."""
        from scipy.special import rel_entr

        pooled = (before + after) / (before.sum() + after.sum())
        sides = ((seen.sum(), seen / seen.sum()) for seen in (before, after))
        return sum(2 * n * (rel_entr(share, pooled) + rel_entr(1 - share, 1 - pooled)) for n, share in sides)

    def _level_and_spread(self) -> dict[str, tuple[float, str]]:
        """Means and standard deviations, unless stray values would make them tell another story than the ranks do."""
        unit = float(abs(self.levels).max())
        values, present, sides = self.levels / unit, self.ranks >= 0, [t[:-1] / t[:-1].sum() for t in self.tallies]
        quartiles = np.array([values[np.searchsorted(np.cumsum(side), [0.25, 0.5, 0.75])] for side in sides])
        means = np.array([side @ values for side in sides])
        deviations = np.sqrt([side @ (values - mean) ** 2 for side, mean in zip(sides, means, strict=True)])
        # Each side's distances from its own median, so that a change of level is not also one of spread.
        distances = np.log1p(abs(values - quartiles[:, 1, None]) / (deviations.min() or deviations.max() or 1.0))
        level = self._z([self.pool.scores[:, self.column]] * 2, present)
        spread = self._z(list(distances[:, self.ranks]), present)
        centre, (a, b) = ("mean", means) if level * np.diff(means)[0] >= 0 else ("median", quartiles[:, 1])
        width, (c, d) = "standard deviation", deviations
        if spread * (d - c) < 0:
            width, (c, d) = "interquartile range", quartiles[:, 2] - quartiles[:, 0]
        days = " days" * bool(self.pool.is_time[self.column])
        digits, more = _digits(a, b), _digits(c, d)
        return {
            "spread": (spread, f"spread ({width} {c * unit:.{more}g} -> {d * unit:.{more}g}{days})"),
            "level": (level, f"level ({centre} {self._value(a * unit, digits)} -> {self._value(b * unit, digits)})"),
        }

    def _shape(self) -> str:
        """The single value, or the range of values, whose share moved most."""
        before, after = (tally[:-1] for tally in self.tallies)
        edges = np.unique(
            np.searchsorted(self.pool.quantiles(self.column)[:-1], np.sin(np.arange(25) * np.pi / 48) ** 2)
        )
        edges = np.unique(np.append(edges, (before + after).argmax() + np.arange(2)))
        starts, ends = (edges[at] for at in np.triu_indices(len(edges), 1))
        totals = [np.append(0, np.cumsum(side)) for side in (before, after)]
        inside = np.array([total[ends] - total[starts] for total in totals])
        sizes = np.array([total[-1] for total in totals])
        moves = [self._moves(*np.column_stack([seen, sizes - seen]))[0] for seen in inside.T]
        at = int(np.argmax(moves))
        low, high = (self.levels[index] for index in (starts[at], ends[at] - 1))
        where = f"equal to {self._value(low)}"
        if low != high:
            where = f"from {self._value(low, _digits(low, high))} to {self._value(high, _digits(low, high))}"
        return f"shape (values {where}: {' -> '.join(map(percent, inside[:, at] / sizes))})"

    def _value(self, value: object, digits: int = 6) -> str:
        kind, value = self.pool.kinds[self.column], plain(value)
        if not isinstance(value, float):
            return f"{value!r:.60}"
        if kind == DURATIONS:
            return f"{value:.{digits}g} days"
        if self.pool.is_time[self.column]:
            instant = np.datetime64(round(value * 86_400), "s")
            text = str(instant if (self.levels % 1).any() else instant.astype("M8[D]"))
            return text if kind == DATES else f"{text} UTC"
        return f"{value:.{digits}g}"


def _digits(first: float, second: float) -> int:
    """Enough to show two figures of the difference."""
    size, difference = max(abs(float(first)), abs(float(second))), abs(float(second) - float(first))
    return min(max(math.ceil(math.log10(size / difference)) + 2, 4), 15) if difference else 4


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"
