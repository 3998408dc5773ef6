"""What a sample's rows are: independent observations, a tally of them, a sorted file, or a series that remembers."""

import math
from typing import Literal

import numpy as np

from ..numerics import serial
from ..numerics.floats import Array
from ..numerics.tolerances import FLAT
from .columns import DISTINCT_SHARE, MEASURED, NUMBERS, Column, columns_of
from .distributions import Distribution
from .points import Alphabet, Points, take

MOST_ROWS, MOST_CELLS = 50_000, 1_000_000  # of a long reference, the end is enough to show its order
EVIDENT = 0.03  # a p-value. Dependence costs far more when it is missed than when it is imagined
MANY_LEVELS = 10
MANY_ROWS, MANY_REPEATS = 20, 10

Order = Literal["independent", "sorted", "dependent"]
WHOLE = 1e-9  # relative: a count this near a whole number is one
SAME_STEP = 1e-3  # relative: a clock's steps may differ by this much


def latest(rows: Array) -> Array:
    return rows[-min(MOST_ROWS, MOST_CELLS // rows.shape[1]) :]


def is_surveyed(law: Distribution) -> bool:
    """Whether large whole-number weights say how many others each row stands for, and not how often it was seen.

    A tally lists each row once, and independent measurements recur only where they lie on a grid.
    """
    rows = int(np.count_nonzero(law.weights))
    if law.on_alphabet or rows < MANY_ROWS or (law.n or 0) < MANY_REPEATS * rows:
        return False
    if len(Alphabet(law.support)) < DISTINCT_SHARE * rows:
        return True
    levels = (np.unique(column.numbers("the sample")) for column in columns_of(law.support) if column.kind == NUMBERS)
    return any(len(values) >= DISTINCT_SHARE * rows and not evenly_spaced(values) for values in levels)


def repeats_of(law: Distribution) -> Array | None:
    """How often each row was observed, if the weights are whole numbers of observations."""
    seen = law.weights * (law.n or 0)
    return seen.round().astype(np.int64) if np.allclose(seen, seen.round(), rtol=WHOLE, atol=0) else None


def evenly_spaced(values: Array) -> bool:
    """Whether numbers advance in equal steps, but for a few gaps."""
    steps = np.diff(values)
    return bool(np.isclose(steps, np.median(steps), rtol=SAME_STEP, atol=0).mean() > 0.75 and np.median(steps))


def order_of(points: Points, rows: Array) -> Order:
    """Judge the feature rows. The points' own columns show whether someone has sorted them."""
    if len(rows) < serial.FEWEST_STEPS:
        return "independent"
    scores = normal_scores(latest(rows))
    columns = columns_of(points)
    unordered = np.array([column.kind not in MEASURED for column in columns])
    if keys := serial.sort_keys(np.column_stack([_levels(column) for column in columns]), unordered):
        shown = _ranks(latest(rows))
        if any(shown[:, key].max() >= MANY_LEVELS for key in serial.sort_keys(shown, np.zeros(shown.shape[1], bool))):
            return "sorted"  # no stream could go on in this order
        if len(columns) == 1 or not _is_clock(columns[keys[-1]]):
            return "dependent" if len(columns) > 1 and serial.local_pvalue(scores) < serial.CLEAR else "sorted"
    remembers = (
        serial.dependence([scores]).pvalue < EVIDENT
        or _any_lag_pvalue(scores) < EVIDENT / 5
        or serial.dependence([sizes(scores)]).pvalue < serial.CLEAR
    )
    return "dependent" if remembers else "independent"


def stretches(points: Points) -> Array | None:
    """For rows that clearly remember the ones before, codes of stretches that are nearly independent."""
    recent = take(points, slice(-max(min(MOST_ROWS, MOST_CELLS * len(points) // points.size), 100), None))
    if len(points) < serial.FEWEST_STEPS:
        return None
    levels = [_levels(c) for c in columns_of(recent) if not (_is_clock(c) and (c.values[1:] >= c.values[:-1]).all())]
    rows = np.column_stack(levels or [np.zeros(len(recent))])
    found = serial.dependence([normal_scores(rows)])
    if found.pvalue >= serial.CLEAR or order_of(recent, rows) != "dependent":
        return None
    length = math.ceil(min(sum(serial.block_length(found.reach, len(points))), len(points) / 4) / found.period)
    return np.arange(len(points)) // (length * found.period)


def normal_scores(rows: Array) -> Array:
    """Each column with the light tails that the tests of order need."""
    from scipy.special import ndtri

    scores = np.empty(rows.shape)
    for at, column in enumerate(rows.T):
        _, levels, counts = np.unique(column, return_inverse=True, return_counts=True)
        scores[:, at] = ndtri((np.cumsum(counts) - counts / 2) / len(rows))[levels]
    return scores


def sizes(scores: Array) -> Array:
    """How far each row is from the middle, as one column. Calm and wild spells show here, and not in the rows."""
    return normal_scores((scores**2).sum(axis=1, keepdims=True))


def _ranks(rows: Array) -> Array:
    return np.column_stack([np.unique(column, return_inverse=True)[1] for column in rows.T])


def _levels(column: Column) -> Array:
    """Integers that are in the column's order, if it has one."""
    if column.kind in MEASURED:
        return np.unique(column.values, return_inverse=True)[1]
    seen: dict[object, int] = {}
    return np.array([seen.setdefault(cell, len(seen)) for cell in column.cells()])


def _is_clock(column: Column) -> bool:
    """Dates, or numbers in even steps: rows that are sorted by these are in the order of time."""
    return evenly_spaced(column.numbers("the sample")) if column.kind == NUMBERS else column.kind in MEASURED


def _any_lag_pvalue(scores: Array) -> float:
    """For a correlation of either sign, at any lag, in a column or across two. Long lags get little of the error."""
    centred = scores - scores.mean(axis=0)
    centred = centred[:, centred.std(axis=0) > FLAT]
    if not centred.size:
        return 1.0
    centred /= centred.std(axis=0)
    squares, width, pvalue = centred**2, centred.shape[1], 1.0
    for lag in range(1, min(len(centred) // 8, 30) + 1):
        pairs = "ti,tj->ij" if lag == 1 else "ti,ti->i"
        sums = np.einsum(pairs, centred[lag:], centred[:-lag], optimize=lag == 1)
        # Rare values make either estimate of the variance too small on its own.
        variances = np.maximum(np.einsum(pairs, squares[lag:], squares[:-lag], optimize=lag == 1), len(centred))
        tail = math.erfc(math.sqrt((sums**2 / variances).max() / 2))
        pvalue = min(pvalue, tail * width ** (2 if lag == 1 else 1) * lag * (lag + 1))
    return pvalue
