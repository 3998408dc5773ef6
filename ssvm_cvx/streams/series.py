"""Watching a stream whose rows depend on one another, by turning them into rows that hardly do.

Its cycles are taken out, it is averaged in blocks about as long as its memory, and each block is replaced by what
the blocks before it could not forecast. A change in the features' means passes through all three steps.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..model.order import latest, normal_scores, sizes
from ..model.sketch import Sketch
from ..numerics import serial
from ..numerics.floats import Array
from .baseline import REACH, Baseline
from .cycles import Cycles, Decycler
from .forecast import Errors, Forecast
from .screen import Row, Screen
from .watch import Finding, Watch

FEWEST_BLOCKS = 16  # in the reference, and in a run
CAUTION = 1.06  # the threshold is this much higher, for the errors of the fitted model
LONGEST_SPELL = 24  # steps: a cycle of calm and wild is averaged out, if that delays an alarm by no more
HISTORY = 4096  # blocks: with this many the forecast is known well enough, and is no longer refitted


@dataclass(frozen=True, eq=False)
class Series:
    """What a reference shows of its dependence, and the baseline of what is left without it."""

    cycles: Cycles | None
    block: int
    blocks: Array  # the reference's
    forecast: Forecast
    baseline: Baseline

    @staticmethod
    def of(rows: Array, group_size: float, run_length: float, seed: int) -> "Series":
        if cycles := Cycles.of(latest(rows)):
            rows, run_length = Decycler(cycles, seed + 1)(rows), max(run_length - cycles.turn, run_length / 2)
        block = _block(latest(rows), group_size, int(min(len(rows), run_length) // FEWEST_BLOCKS))
        blocks, run_length = _means(rows, block), max(run_length / block, 2) ** CAUTION
        forecast = Forecast.fit([blocks[-HISTORY * 4 :]], int(run_length / 8))
        baseline = Baseline.calibrated_on(Sketch.of(forecast.errors(blocks, len(forecast.taps))), run_length, seed)
        return Series(cycles, block, blocks[-HISTORY:], forecast, baseline)

    @cached_property
    def kept(self) -> int:
        """How many of the latest rows an alarm may need."""
        return (self.baseline.longest + 2) * self.block + 100

    def __str__(self) -> str:
        cycle = "" if self.cycles is None else f"a cycle of {round(self.cycles.period, 1):g} steps and "
        return f"{cycle}serial dependence"


def _means(rows: Array, block: int) -> Array:
    whole = rows[: len(rows) // block * block].reshape(-1, block, rows.shape[1])
    return whole[:, 0] + (whole - whole[:, :1]).sum(axis=1) / block  # keeps a constant column exactly constant


def _block(rows: Array, group_size: float, longest: int) -> int:
    """As long as the memory of the rows, or of the size of their surprises, which no linear forecast removes."""
    block = max(serial.dependence([normal_scores(rows)]).reach, group_size)
    errors = Forecast.fit([rows[-HISTORY:]], 8).errors(rows)
    spells = serial.dependence([sizes(normal_scores(errors))])
    if spells.pvalue < serial.DOUBTFUL:
        block = max(2 * block, spells.reach, min(spells.period, LONGEST_SPELL))
    return max(min(round(block), longest), 1)


class _BlockWatch(Watch):
    """Watches the forecast's errors. While the blocks are few, the forecast too is learnt from the stream."""

    def __init__(self, series: Series) -> None:
        super().__init__(series.baseline)
        self.reference, self.forecast = series.blocks, series.forecast
        self.past = series.blocks[:0]
        self.learning = not series.baseline.known and len(series.blocks) < HISTORY
        centre, unit = Sketch.of(series.blocks).location()
        reach = np.where(np.ptp(series.blocks, axis=0) > 0, REACH * unit, np.inf)
        self.limits = centre - reach, centre + reach

    @property
    def _unforeseen(self) -> int:
        """How many more rows the forecast needs before it can start."""
        return 0 if self.seen else max(len(self.forecast.taps) - len(self.past), 0)

    def _clipped(self, rows: Array | Row) -> Array:
        """Or a glitch would echo through the forecast."""
        return np.minimum(np.maximum(rows, self.limits[0]), self.limits[1])

    def step(self, row: Row) -> bool:
        if self._unforeseen:
            return self.feed(np.array([row])) is not None
        return super().step(self._clipped(row).tolist())

    def _screened(self) -> Screen:
        screen = super()._screened()  # first, since it may fit the forecast anew
        self._errors = Errors(self.forecast, self.past)
        return screen

    def _watched(self, row: Row) -> Row:
        return self._errors.next(row)

    def feed(self, rows: Array) -> int | None:
        rows, unforeseen = self._clipped(rows), self._unforeseen
        self.past = np.concatenate([self.past, rows[:unforeseen]])
        at = super().feed(rows[unforeseen:])
        return None if at is None else unforeseen + at

    def _advance(self, rows: Array, quiet: bool = False) -> int | None:
        before = self.past if self.learning else self.past[-len(self.forecast.taps) :]
        self.past = np.concatenate([before, rows])
        return super()._advance(self.forecast.errors(self.past, len(before)), quiet)

    def _renewed(self) -> Baseline:
        if not self.learning:
            return super()._renewed()
        stretches = [self.reference, self.past]
        self.forecast = Forecast.fit(stretches, int(self.baseline.run_length / 8))
        self.learning = sum(map(len, stretches)) < HISTORY
        errors = [self.forecast.errors(self.reference, len(self.forecast.taps))]
        errors.append(self.forecast.errors(self.past, len(self.past) - self.seen))
        self.rows[: self.held] = errors[1][-self.held :]
        return self.baseline.revised(Sketch.of(np.concatenate(errors)))


class SeriesWatch:
    """One pass over a dependent stream, up to its first alarm."""

    _waiting: tuple[Row, ...] = ()

    def __init__(self, series: Series) -> None:
        self.series, self.inner, self.seen = series, _BlockWatch(series), 0
        self.decycler = series.cycles and Decycler(series.cycles, series.baseline.seed)
        self.pending = series.blocks[:0]  # of the block that is not yet whole
        self.recent: list[Array] = []  # the latest rows, less their cycles
        self.held = 0

    @property
    def baseline(self) -> Baseline:
        return self.inner.baseline

    def step(self, row: Row) -> bool:
        """Whether one more row raises an alarm, which only the last row of a block can."""
        self._waiting += (row,)
        if len(self.pending) + len(self._waiting) < self.series.block:
            return False
        rows, self._waiting = np.array(self._waiting), ()
        plain, blocks = self._blocks(rows)
        self._remember(plain)
        self.seen += len(rows)
        return len(blocks) > 0 and self.inner.step(blocks[0].tolist())

    def feed(self, rows: Array) -> int | None:
        """The index of the row that raises an alarm, if one does."""
        plain, blocks = self._blocks(rows.copy())
        at = self.inner.feed(blocks) if len(blocks) else None
        unread = 0 if at is None else (len(blocks) - 1 - at) * self.series.block + len(self.pending)
        self._remember(plain[: len(plain) - unread])
        self.seen += len(rows) - unread
        return None if at is None else len(rows) - unread - 1

    def _blocks(self, rows: Array) -> tuple[Array, Array]:
        """The rows less their cycles, and the means of the blocks that they complete."""
        plain, block = rows, self.series.block
        if self.decycler:
            plain, centre = self.decycler(rows), self.series.forecast.centre
            rows = centre + (plain - centre) / self.decycler.doubt(len(plain))
        if block == 1:
            return plain, rows
        rows = np.concatenate([self.pending, rows])
        self.pending = rows[len(rows) // block * block :]
        return plain, _means(rows, block)

    def _remember(self, rows: Array) -> None:
        if self.held > 2 * (keep := self.series.kept):
            self.recent, self.held = [np.concatenate(self.recent)[-keep:]], keep
        self.recent.append(rows)
        self.held += len(rows)

    def finding(self) -> Finding:
        """The alarm's window, with its start moved to the row at which the change shows best."""
        found, block, rows = self.inner.finding(), self.series.block, np.concatenate(self.recent)
        forecast, length = self.inner.forecast, found.length * block
        before = np.linalg.solve(forecast.gain.T, found.before + self.baseline.centre - forecast.centre)
        before += forecast.centre - self.baseline.centre
        coef = forecast.gain @ found.coef
        scores = (rows[-(length + block) :] - self.baseline.centre - before) @ coef
        evidence = np.cumsum(scores[::-1]) / np.sqrt(np.arange(1, len(scores) + 1))
        length = length // 2 + 1 + int(abs(evidence[length // 2 :]).argmax())
        coef *= math.copysign(1.0, evidence[length - 1])
        return found._replace(rows=rows, length=length, coef=coef, before=before)
