"""What the order of a sample's rows means: nothing, a sorted file, or a series that remembers."""

import math
from typing import Literal

import numpy as np

from ..numerics import serial
from ..numerics.floats import Array
from .columns import MEASURED, NUMBERS, Column, columns_of
from .points import Points, take

MOST_ROWS, MOST_CELLS = 50_000, 1_000_000  # of a long reference, the end is enough to show its order
EVIDENT = 0.03  # a p-value. Dependence costs far more when it is missed than when it is imagined
MANY_LEVELS = 10

Order = Literal["independent", "sorted", "dependent"]


def latest(rows: Array) -> Array:
    return rows[-min(MOST_ROWS, MOST_CELLS // rows.shape[1]) :]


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
    if column.kind != NUMBERS:
        return column.kind in MEASURED
    steps = np.diff(column.numbers("the sample"))
    return bool(np.isclose(steps, np.median(steps), rtol=1e-3, atol=0).mean() > 0.75 and np.median(steps))


def _any_lag_pvalue(scores: Array) -> float:
    """For a correlation of either sign, at any lag, in a column or across two. Long lags get little of the error."""
    centred = scores - scores.mean(axis=0)
    centred = centred[:, centred.std(axis=0) > 1e-9]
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
