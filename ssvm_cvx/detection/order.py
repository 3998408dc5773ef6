"""What the order of the rows says about their independence, and what to do about it."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..model.distributions import Distribution
from ..model.order import evenly_spaced
from ..model.points import take
from ..numerics import serial
from ..numerics.cloud import uniform
from ..numerics.floats import Array
from ..numerics.tolerances import FLAT
from .pool import Pool
from .units import whole_groups

COMMON_WORDS = 3
LONG_ENOUGH = 140  # rows, times the reach of a dependence, for it to be sure to show


@dataclass(frozen=True)
class Order:
    """Dependence among the rows. A `doubtful` one may be chance, and an `ambiguous` one may come of sorting."""

    certainty: Literal["stated", "clear", "ambiguous", "doubtful"]
    reach: float
    period: int
    width: int  # the number of columns
    alone: int | None  # the side that is dependent, if the other is not or the null is exact

    @property
    def reason(self) -> str:
        if self.period > 1:
            return f"the rows follow a cycle of {self.period}"
        return f"the rows {'are' if self.certainty in ('stated', 'clear') else 'may be'} serially dependent"

    @property
    def stride(self) -> int:
        """Rows this far apart are as good as independent, and meet every phase of a cycle."""
        least = round(3 * self.reach + 1) if self.period > 1 else max(round(3 * self.reach + 1), 2)
        return next(stride for stride in range(least, least + self.period + 1) if math.gcd(stride, self.period) == 1)

    def thinned(self, law: Distribution) -> Distribution:
        points, kept = law.support, np.arange(np.count_nonzero(law.weights))[:: self.stride]
        kept = kept[: len(kept) // self.period * self.period or None]
        return replace(law, points=take(points, kept), weights=uniform(len(kept)), n=len(kept))


def judge(pool: Pool, independent: bool | None) -> Order | None:
    """None if the rows can be taken as independent. Tallies and repeated rows have no order."""
    sides = [at for at, law in enumerate(pool.laws) if not law.on_alphabet and pool.repeats[at].max() == 1]
    if independent or not sides:
        return None
    series = {at: measurements(pool, pool.rows[at]) for at in sides}
    was_sorted = False
    if independent is None:
        for at in sides:
            if keys := serial.sort_keys(pool.ranks[pool.rows[at]], pool.is_word):
                series[at], was_sorted = measurements(pool, pool.rows[at], keys), True
                if not _remembers(series[at], _is_clock(pool, pool.rows[at], keys[0])):
                    del series[at]
    series = {at: rows for at, rows in series.items() if rows.size}
    found = {at: serial.dependence([rows]) for at, rows in series.items()}
    last = len(pool.laws) - 1
    if last in found and found[last].pvalue <= serial.DOUBTFUL:
        # A sample that changes part of the way through looks dependent, but that change is what we are looking for.
        level = serial.without_steps(series[last])
        if last and 0 in found and found[0].pvalue <= serial.DOUBTFUL:
            if len(series[0]) >= len(level) and found[last].reach > 2 * found[0].reach:
                series[last] = level
        elif independent is None and (rest := serial.dependence([level])).pvalue > 2 * serial.DOUBTFUL:
            series[last], found[last] = level, rest
    if not series:
        return None
    widths = {rows.shape[1] for rows in series.values()}
    both = [serial.dependence(list(series.values()))] if len(series) > 1 and len(widths) == 1 else []
    clearest = min(found, key=lambda at: (found[at].pvalue, at))
    joint = both[0] if both else found[clearest]
    if found[clearest].pvalue * 10 < min(joint.pvalue, serial.CLEAR):  # the other side hides it
        joint = found[clearest]
    if independent is None and joint.pvalue > serial.DOUBTFUL:
        return None
    other, alone = last - clearest, None
    # One side lacks the other's dependence only if it has the rows to show it.
    strength = 1.0 if found[clearest].period > 1 else min(found[clearest].reach, 2.0)
    lacks_it = other in series and strength > 0.7 and len(series[other]) * strength >= LONG_ENOUGH
    if not last or other not in series or (lacks_it and found[other].pvalue > 4 * serial.DOUBTFUL):
        alone, joint = clearest, found[clearest]._replace(pvalue=joint.pvalue)
    order = Order("stated", joint.reach, joint.period, len(pool.levels), alone)
    if independent is False:
        return order
    if joint.pvalue > serial.CLEAR:
        return replace(order, certainty="doubtful")
    return replace(order, certainty="ambiguous" if was_sorted or (last and alone is not None) else "clear")


def measurements(pool: Pool, points: Array, left_out: list[int] | None = None) -> Array:
    """Light-tailed functions of these points: each number's score and its size, common words, and gaps."""
    columns = np.setdiff1d(np.arange(len(pool.levels)), left_out or [])
    scores = pool.scores[np.ix_(points, columns[~pool.is_word[columns]])]
    parts, rng = [scores, abs(scores), pool.flags(COMMON_WORDS, points, columns)], pool.generator("signs")
    for column in columns[pool.is_word[columns]]:
        if (count := len(pool.levels[column])) > COMMON_WORDS + 1:  # random halves of the words stand for the rest
            parts.append(rng.integers(2, size=(count + 1, 2))[pool.ranks[points, column]])
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _is_clock(pool: Pool, points: Array, column: int) -> bool:
    """Dates, or a count in equal steps: sorted by these, a table is a time series."""
    if pool.is_word[column] or pool.is_time[column]:
        return bool(pool.is_time[column])
    ranks = pool.ranks[points, column]
    return evenly_spaced(pool.levels[column][ranks[ranks >= 0]].astype(float))


def _remembers(series: Array, is_clock: bool) -> bool:
    """Whether the other columns of a sorted table show more than the trend that sorting gives them."""
    if is_clock or not series.size:
        return bool(series.size)
    return serial.local_pvalue(series) <= 2 * serial.CLEAR or serial.cycle(series) > 1


def design_effect(pool: Pool, alpha: float) -> float:
    """How many rows of one sample's groups are worth one independent row, erring high when the groups are few."""
    from scipy.special import ndtri, stdtrit

    units = whole_groups(pool)
    largest = float(units.sizes @ units.sizes / units.sizes.sum())  # if each group were one row, repeated
    values = measurements(pool, np.arange(len(pool.ranks))).astype(float)
    values -= np.average(values, axis=0, weights=pool.totals)
    variances = pool.totals @ values**2
    if len(units) < 3 or not (varies := variances > FLAT).any():
        return largest
    effects = ((units.members @ values[:, varies]) ** 2).sum(axis=0) / variances[varies] * len(units) / (len(units) - 1)
    return float(np.clip(effects.max() * (stdtrit(len(units) - 1, alpha / 2) / ndtri(alpha / 2)) ** 2, 1.0, largest))
