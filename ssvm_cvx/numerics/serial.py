"""Whether the order of some rows matters: serial dependence, cycles, sorting, and the blocks that contain them.

A series is an array with one row for each step and one column for each measurement. The columns should have light
tails, as normal scores have. Several series are stretches of one process, and each is measured from its own mean.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .floats import Array
from .tolerances import TINY_SINGLE

FEWEST_STEPS = 10  # fewer say nothing about their order
DOUBTFUL, CLEAR = 0.05, 0.002  # p-values for independence
NEIGHBOURS = 10  # frequencies on each side of a spectral line, which give the level of the noise
SPECTRUM_STEPS = 1 << 16  # a cycle too long for these shows as dependence between long means
CHUNK_CELLS = 1 << 19
EXPLAINED = 1e-3  # what is left of a standardised column that a fit accounts for


class Dependence(NamedTuple):
    pvalue: float  # for independent rows
    reach: float  # in steps: sums over blocks of L miss a share reach/L of the long-run variance
    period: int  # of a cycle, or 1


def dependence(series: Sequence[Array]) -> Dependence:
    """Judge the rows by their cycles, and by how neighbouring means of 1, 2, 4, ... rows are correlated."""
    series = [_standard(part) for part in series if len(part) > 1]
    if sum(map(len, series)) < FEWEST_STEPS:
        return Dependence(1.0, 0.0, 1)
    period = cycle(max(series, key=len))
    if period > 1:
        series = [_without_cycle(part, period) for part in series if len(part) >= 2 * period]
    pvalue, reach = 1.0, 0.0
    for scale, means in _scales(series):
        correlations, pvalues = _neighbours(means)
        # Half of the error is spent on single rows, where weak dependence shows best.
        pvalue = min(pvalue, float(pvalues.min()) * (2 if scale == 1 else 4 * scale))
        # Longer means count only where chance cannot explain them. Their noise would lengthen every block.
        counted = pvalues <= (DOUBTFUL if scale == 1 else 2 * CLEAR)
        r = min(float(correlations[counted].max(initial=0.0)), 0.999)
        reach = max(reach, 2 * r / (1 - r * r) if scale == 1 else 1.5 * r * scale)
    return Dependence(0.0 if period > 1 else pvalue, reach, period)


def block_length(reach: float, rows: int, width: int = 1) -> tuple[int, int]:
    """The length of blocks that are nearly independent, and the gap to leave between them, for this many rows.

    A gap removes the correlation of neighbouring blocks far more cheaply than length does. What is left of it adds
    up over the `width` columns, so wide rows get a wider gap.
    """
    reach = max(reach, 0.2)
    stride = min(max(rows / 60, 6 * reach), 50 * reach)
    tolerated = 0.04 / math.sqrt(max(width / 5, 1.0))
    gap = max(round(reach * math.log(reach / stride / tolerated)), 0)
    return max(round(stride) - gap, 2 * gap, 2), gap


def cycle(series: Array) -> int:
    """The longest period that stands out of the spectrum and fits four times into the series, or 1."""
    if len(series) < 22:
        return 1
    series = series[-SPECTRUM_STEPS:]
    bar, step = math.log(CLEAR / 4 / (len(series) // 2 + 1) / series.shape[1]), max(CHUNK_CELLS // len(series), 1)
    starts = range(0, series.shape[1], step)
    lines = [(at, start + column) for start in starts for at, column in _lines(series[:, start : start + step], bar)]
    if not lines:
        return 1
    at, column = min(lines)
    centred, steps = series[:, column] - series[:, column].mean(), np.arange(len(series))
    finer = (at + np.linspace(-0.5, 0.5, 21)) / len(series)
    return round(1 / max(finer, key=lambda frequency: abs(np.exp(2j * np.pi * frequency * steps) @ centred)))


def _lines(series: Array, bar: float) -> Iterator[tuple[int, int]]:
    """The frequency and column of each peak whose chance has a logarithm below the bar."""
    power = abs(np.fft.rfft(series - series.mean(axis=0), axis=0)) ** 2
    power += 1e-9 * power.mean(axis=0) + TINY_SINGLE  # rounding is not a line
    tallest = 4 + np.argpartition(-power[4:], 5, axis=0)[:6]
    # A line must tower over the whole spectrum, which a few rare values cannot do, and then over its neighbours.
    for rank, column in np.argwhere(np.take_along_axis(power, tallest, 0) > -bar * power.mean(axis=0)):
        at, heights = int(tallest[rank, column]), power[:, column]
        side = min(NEIGHBOURS, at - 2)
        around = np.append(heights[at - 1 - side : at - 1], heights[at + 2 : at + 2 + max(side, 6)])
        # The exact chance that an exponential variable exceeds this multiple of the median of some others.
        others = len(around) - np.arange((len(around) + 1) // 2)
        ratio = heights[at] / np.sort(around)[len(others) - 1]
        if heights[at] >= heights[at - 1 : at + 2].max() and np.log(others / (others + ratio)).sum() < bar:
            yield at, column


def sort_keys(ranks: Array, unordered: Array) -> list[int]:
    """The columns by which the rows are sorted, the main one first. A negative rank is a missing value.

    An `unordered` column, of words, is sorted if equal values lie together. A later key orders the earlier ones' ties.
    """
    keys: list[int] = []
    runs = np.zeros(len(ranks), int)  # of rows that tie on the keys so far

    def is_key(column: int) -> bool:
        present = ranks[:, column] >= 0
        values = ranks[present, column]
        steps = np.diff(values)[np.diff(runs[present]) == 0]
        if np.count_nonzero(steps) < (1 if not keys and 2 * len(values) > len(ranks) else FEWEST_STEPS):
            return False  # a few values fall into order by chance
        if not unordered[column] or keys:
            return bool(steps.min() >= 0 or steps.max() <= 0)
        return bool(np.count_nonzero(steps) < np.count_nonzero(np.bincount(values)))

    while (key := next(filter(is_key, range(ranks.shape[1])), None)) is not None:
        keys.append(key)
        runs[1:] += np.cumsum(np.diff(ranks[:, key]) != 0)
    return keys


def local_pvalue(series: Array) -> float:
    """For rows that are independent about a trend: then a row is no closer to the next than to those soon after.

    A column that seldom turns is all trend, and is left out.
    """
    if len(series) < 2 * FEWEST_STEPS:
        return 1.0
    series = _standard(series)
    steps = np.diff(series, axis=0)
    turns = [np.count_nonzero(np.diff(np.sign(column[column != 0]))) for column in steps.T]
    series = series[:, np.array(turns) > 0.1 * np.count_nonzero(steps, axis=0)]
    # A step and the three steps around it share no end, so they are uncorrelated unless the rows remember.
    outer, inner = series[3:] - series[:-3], series[2:-1] - series[1:-2]
    sums, squares = _product_sums(outer, inner, 0.0)
    return float(_tails(sums, 2 * squares).min())  # neighbouring terms overlap


def without_steps(series: Array, cuts: int = 3) -> Array:
    """The series less its best few changes of level, so that a change part of the way through is not dependence."""
    pieces = [_standard(series)]

    def best_cut(piece: Array) -> tuple[float, int]:
        before = np.arange(1.0, len(piece))
        gains = (np.cumsum(piece, axis=0)[:-1] ** 2).sum(axis=1) * len(piece) / (before * (len(piece) - before))
        return (float(gains.max()), int(gains.argmax()) + 1) if len(gains) else (0.0, 0)

    for _ in range(cuts):
        (gain, at), index = max((best_cut(piece), index) for index, piece in enumerate(pieces))
        if gain <= series.shape[1] + 3 * math.sqrt(2 * series.shape[1]) + 6:  # as much as chance gives
            break
        pieces[index : index + 1] = [part - part.mean(axis=0) for part in np.split(pieces[index], [at])]
    rest = np.concatenate(pieces)
    return rest * (abs(rest).max(axis=0) > EXPLAINED)


def _standard(series: Array) -> Array:
    centred = series - series[0]
    centred -= centred.mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    centred /= np.where(spread > 0, spread, 1)
    return centred


def _without_cycle(series: Array, period: int) -> Array:
    cycles = series[: len(series) // period * period].reshape(-1, period, series.shape[1])
    rest = (cycles - cycles.mean(axis=0)).reshape(-1, series.shape[1])
    return _standard(rest * (abs(rest).max(axis=0) > EXPLAINED))


def _scales(series: list[Array]) -> Iterator[tuple[int, list[Array]]]:
    scale = 1
    while sum(map(len, series)) >= FEWEST_STEPS:
        yield scale, series
        scale, series = 2 * scale, [(part[:-1:2] + part[1::2]) / 2 for part in series if len(part) >= 4]


def _neighbours(series: list[Array]) -> tuple[Array, Array]:
    """Each column's correlation with the next row, then that of all together; and their adjusted p-values."""
    squares = sum(np.einsum("ij,ij->j", part, part, dtype=float) for part in series)
    squares = np.maximum(np.append(squares, np.sum(squares)), TINY_SINGLE)
    rows = sum(map(len, series))
    lost = (squares * len(series) / rows**2).astype(series[0].dtype)  # what measuring from the mean took away
    sums, sizes = np.sum([_product_sums(part[1:], part[:-1], lost) for part in series], axis=0)
    return sums / squares * (1 + 3 * len(series) / rows), _tails(sums, sizes)


def _product_sums(first: Array, second: Array, offset: Array | float) -> Any:
    """The sums, and the sums of squares, of each column's products and last of their total."""
    found, step = np.zeros((2, first.shape[1] + 1)), max(CHUNK_CELLS // (first.shape[1] + 1), 1)
    for start in range(0, len(first), step):
        terms = first[start : start + step] * second[start : start + step]
        terms = np.column_stack([terms, terms.sum(axis=1)]) + offset
        found += terms.sum(axis=0, dtype=float), np.einsum("ij,ij->j", terms, terms, dtype=float)
    return found


def _tails(sums: Array, squares: Array) -> Array:
    """Adjusted p-values for each column's mean being above 0. The last column, a total, gets half of the error.

    Each sum is measured against its own terms, so that two rare values side by side are no evidence.
    """
    from scipy.special import ndtr

    z = sums / np.maximum(np.sqrt(squares), TINY_SINGLE)
    return np.minimum(ndtr(-z) * 2 * np.append(np.full(len(z) - 1, len(z) - 1), 1), 1.0)
