"""A sparse autoregression. What it cannot forecast is nearly uncorrelated, and still moves when the mean does."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..numerics.floats import Array
from ..numerics.moments import strong_axes
from ..numerics.tolerances import TINY

LONGEST_LAG = 32
MOST_TERMS = 8
MOST_PERSISTENT = 0.98  # at 1 the errors would not show a change in the mean at all

Span = tuple[int, int]  # the nearest and the furthest lag of a moving average
COLLINEAR = 1e-10  # the variance, among standardised columns, of a direction in which they are tied
SPANNED = 1e-9  # of its sum of squares: what is left of a term that the chosen ones span


@dataclass(frozen=True, eq=False)
class Forecast:
    """The next row is the centre, plus each lagged row's deviation from it times a matrix."""

    centre: Array
    taps: Array  # one matrix for each lag

    @staticmethod
    def fit(stretches: Sequence[Array], furthest: int) -> "Forecast":
        """Terms that all columns share are chosen first, since each one more blurs the long-run variance."""
        rows = np.concatenate(stretches)
        centre, (count, width) = rows[0] + (rows - rows[0]).mean(axis=0), rows.shape
        into, back, apart = _coordinates(rows - centre)
        spans = _spans(max(min(furthest, count // 8, LONGEST_LAG), 1))
        lagged = np.concatenate([_averages((part - centre) @ into, spans) for part in stretches], axis=1)
        targets = (rows - centre) @ into
        prices = np.array([0.0] + [4 + 2 * math.log(far - 1) for _, far in spans[1:]])
        shared = _stepwise(lagged.reshape(len(spans), -1), targets.ravel(), prices, width)
        # Least squares about an estimated mean understates persistence (Kendall).
        shared[0] += (1 + 3 * min(max(shared.sum(), -1 / 3), 1.0)) / count
        coefs = shared[:, None, None] * np.eye(width)
        if apart:
            errors = targets - np.tensordot(shared, lagged, 1)
            for column in range(width):
                others = np.delete(np.arange(width), column)
                terms = np.concatenate([lagged[:, :, column], *(part[:, others].T for part in lagged[:2])])
                costs = np.append(
                    prices + 3 + 2 * math.log(width), [5 + 4 * math.log(width)] * (len(terms) - len(spans))
                )
                own, across = np.split(_stepwise(terms, errors[:, column], costs), [len(spans)])
                coefs[:, column, column] += own
                coefs[:2, others, column] += across.reshape(-1, len(others))
        if (persistence := np.linalg.eigvals(coefs.sum(axis=0)).real.max()) > MOST_PERSISTENT:
            coefs *= MOST_PERSISTENT / persistence
        taps = np.zeros((spans[-1][1], width, width))
        for (near, far), coef in zip(spans, coefs, strict=True):
            if coef.any():
                taps[near - 1 : far] += into @ coef @ back / (far - near + 1)
        return Forecast(centre, taps[: 1 + np.flatnonzero(taps.any(axis=(1, 2))).max(initial=0)])

    def errors(self, rows: Array, start: int = 0) -> Array:
        """The rows from `start`, less what their past adds to the centre. Rows before the first add nothing."""
        first = max(start - len(self.taps), 0)
        deviations, errors = rows[first:] - self.centre, rows[first:].copy()
        for lag, tap in enumerate(self.taps[: len(errors)], 1):
            errors[lag:] -= deviations[:-lag] @ tap
        return errors[start - first :]

    @property
    def gain(self) -> Array:
        """A lasting shift in the rows, times this, is the shift in the errors."""
        return np.eye(len(self.centre)) - self.taps.sum(axis=0)


class Errors:
    """The `errors` of the rows that follow `past`, one at a time."""

    def __init__(self, forecast: Forecast, past: Array) -> None:
        self.centre, self.taps = forecast.centre.tolist(), np.concatenate(forecast.taps).T
        latest = (past[::-1][: len(forecast.taps)] - forecast.centre).ravel()
        self.deviations = np.pad(latest, (0, self.taps.shape[1] - len(latest))).tolist()  # the newest first

    def next(self, row: list[float]) -> list[float]:
        error = list(map(operator.sub, row, self.taps.dot(self.deviations).tolist()))
        self.deviations = [*map(operator.sub, row, self.centre), *self.deviations[: -len(row)]]
        return error


def _coordinates(centred: Array) -> tuple[Array, Array, bool]:
    """To and from uncorrelated columns that stay near the given ones, and whether each may have terms of its own.

    If the rows are too few to show the correlations, only a shared forecast respects the ties between columns.
    """
    largest = abs(centred).max(axis=0)
    spread = largest * (centred / np.where(largest > 0, largest, 1.0)).std(axis=0)
    scale = np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 0)
    if len(scale) == 1 or len(centred) < 8 * len(scale):
        return np.diag(scale), np.diag(spread), False
    standard = centred * scale
    strengths, axes = strong_axes(standard.T @ standard / len(standard), least=COLLINEAR)
    roots = np.sqrt(strengths)
    return scale[:, None] * (axes / roots) @ axes.T, (axes * roots) @ axes.T * spread, True


def _spans(furthest: int) -> list[Span]:
    """Single lags, and means of the last 4, 8, ... rows, which catch a faint but long memory."""
    spans = [(lag, lag) for lag in range(1, furthest + 1)] + [(1, 2**k) for k in range(2, furthest.bit_length())]
    return sorted(spans, key=lambda span: span[1])


def _averages(rows: Array, spans: Sequence[Span]) -> Array:
    furthest = spans[-1][1]
    totals = np.concatenate([np.zeros((furthest + 1, rows.shape[1])), rows]).cumsum(axis=0)

    def until(lag: int) -> Array:
        return totals[furthest + 1 - lag : len(totals) - lag]

    return np.array([(until(near) - until(far + 1)) / (far - near + 1) for near, far in spans])


def _stepwise(terms: Array, target: Array, prices: Array, width: int = 1) -> Array:
    """Least squares on the terms whose t² pays their price, taken in turn. A price of 0 is always paid.

    Each `width` values belong to one row, and may be correlated.
    """
    rest, error, chosen = terms, target, list[int]()
    sizes = np.einsum("kt,kt->k", terms, terms)
    while len(chosen) < MOST_TERMS:
        norms, pulls = np.einsum("kt,kt->k", rest, rest), (rest * error).reshape(len(rest), -1, width).sum(axis=2)
        variances = np.maximum(np.einsum("kt,kt->k", pulls, pulls), norms * error.var()) + TINY
        gains = np.where(prices > 0, pulls.sum(axis=1) ** 2 / variances - prices, np.inf)
        gains[norms <= SPANNED * sizes] = -np.inf
        if not gains[best := int(gains.argmax())] > 0:
            break
        unit = rest[best] / math.sqrt(norms[best])
        rest, error = rest - np.outer(rest @ unit, unit), error - (error @ unit) * unit
        chosen.append(best)
    coefs = np.zeros(len(terms))
    if chosen:
        coefs[chosen] = np.linalg.lstsq(terms[chosen].T, target, rcond=None)[0]
    return coefs
