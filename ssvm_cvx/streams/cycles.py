"""Cycles in a series, and their removal from a stream whose phase is not known."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..numerics import serial
from ..numerics.floats import Array

MOST_LINES = 60
MOST_TURNS = 12  # the forecast rests on this many turns, and so can follow a cycle that drifts
SHORTEST_TURN = 8
FINEST = 0.005  # of a column's spread: below this, what is left of a cycle is the error in its frequency
REACH = 4  # a surprise enters the forecast at no more than this many times the reference's largest


@dataclass(frozen=True, eq=False)
class Cycles:
    """Spectral lines. Their amplitudes and phases are fitted afresh from each stream's own past."""

    frequencies: tuple[float, ...]
    turn: int  # steps enough to tell the lines from one another, and from the mean
    turns: int
    span: Array  # of each column of the reference
    surprise: Array  # the most that a row may pull on the forecast
    dither: Array  # noise that hides what is left of a cycle that has none of its own

    @staticmethod
    def of(rows: Array) -> "Cycles | None":
        span = np.ptp(rows, axis=0)
        rest, found = (rows - rows[0]) / np.where(span > 0, span, 1.0), list[float]()
        spread = rest.std(axis=0)
        rest = (rest - rest.mean(axis=0)) / np.where(spread > 0, spread, 1.0)
        for _ in range(MOST_LINES):
            if (frequency := _next_line(rest * (rest.std(axis=0) > FINEST))) is None:
                break
            waves = _waves((frequency,), len(rest))
            rest = rest - waves @ np.linalg.lstsq(waves, rest, rcond=1e-3)[0]
            if all(abs(frequency - other) > 3 / len(rest) for other in found):  # else it is what a drift left behind
                found.append(frequency)
        if not found:
            return None
        turn = min(max(math.ceil(0.98 / np.diff(np.sort([0, *found])).min()), SHORTEST_TURN), len(rows) // 3)
        turns = min(max(len(rows) // turn // 2, 1), MOST_TURNS)
        surprise = REACH * np.maximum(abs(rest).max(axis=0), FINEST)
        dither = np.sqrt(np.maximum(FINEST**2 - rest.var(axis=0), 0.0))
        return Cycles(tuple(found), turn, turns, span, span * spread * surprise, span * spread * dither)

    @property
    def period(self) -> float:
        return 1 / min(self.frequencies)


class Decycler:
    """Takes the cycles out of a stream, and leaves its mean in. The first turn only shows the phase."""

    def __init__(self, cycles: Cycles, seed: int) -> None:
        self.cycles, self.seen, self.rng = cycles, 0, np.random.default_rng(seed)
        self.past = self.begun = self.swing = np.zeros((0, len(cycles.span)))  # whole turns, this one, its forecast
        self.level = 0 * cycles.span

    def __call__(self, rows: Array) -> Array:
        cycles, parts, self.seen = self.cycles, [rows[:0]], self.seen + len(rows)
        while len(rows):
            done = len(self.begun)
            new, rows = rows[: cycles.turn - done], rows[cycles.turn - done :]
            if len(self.past):
                swing = self.swing[done : done + len(new)]
                parts.append(new - swing)
                # One glitch would otherwise come back as a false cycle.
                new = swing + np.clip(parts[-1], self.level - cycles.surprise, self.level + cycles.surprise)
            self.begun = np.concatenate([self.begun, new])
            if len(self.begun) == cycles.turn:
                self._refit()
        rest = np.concatenate(parts)
        return rest + cycles.dither * self.rng.normal(size=rest.shape) if cycles.dither.any() else rest

    def _refit(self) -> None:
        cycles, turn = self.cycles, self.begun
        if not len(self.past):
            middle = np.median(turn, axis=0)
            turn = np.clip(turn, middle - cycles.span, middle + cycles.span)
        self.past, self.begun = np.concatenate([self.past, turn])[-cycles.turn * cycles.turns :], turn[:0]
        fit, ahead = _forecaster(cycles.frequencies, len(self.past), cycles.turn)
        coefs = fit @ (self.past - self.past[-1])
        self.swing, self.level = ahead[:, 1:] @ coefs[1:], coefs[0] + self.past[-1]

    def doubt(self, count: int) -> Array:
        """The factor by which a young forecast's own error widens the noise, at the last rows given back."""
        cycles = self.cycles
        turns = np.minimum(np.arange(self.seen - count, self.seen) // cycles.turn, cycles.turns)
        # The error is a share of 2·lines/turn of one row's variance, but is smooth, and so counts more in a sum.
        share = min(math.sqrt(2 * len(cycles.frequencies) / cycles.turn), 1.0)
        return np.sqrt((1 + share / turns) / (1 + share / cycles.turns))[:, None]


def _waves(frequencies: tuple[float, ...], length: int) -> Array:
    angles = 2 * np.pi * np.outer(np.arange(length), frequencies)
    return np.column_stack([np.ones(length), np.cos(angles), np.sin(angles)])


@lru_cache(2 * MOST_TURNS)
def _forecaster(frequencies: tuple[float, ...], past: int, ahead: int) -> tuple[Array, Array]:
    """From past rows to the waves' coefficients, and from those to the rows ahead."""
    waves = _waves(frequencies, past + ahead)
    return np.linalg.pinv(waves[:past], rcond=0.2), waves[past:]


def _next_line(series: Array) -> float | None:
    if (period := serial.cycle(series)) > 1:
        return _tallest_line(series, period - 0.5, period + 0.5)
    if len(series) < 3 * SHORTEST_TURN:
        return None
    # With few turns, a broken last one smears the line over the neighbours that it must stand out of.
    frequency = _tallest_line(series, 2, len(series) / 4)
    whole = round(math.floor(len(series) * frequency) / frequency)
    period = serial.cycle(series[-whole:])
    return frequency if period > 1 and abs(period * frequency - 1) < 0.05 + frequency / 2 else None


def _tallest_line(series: Array, shortest: float, longest: float) -> float:
    """Its frequency, among these periods. The taper keeps other lines from pulling on it."""
    from scipy.optimize import minimize_scalar

    length = len(series)
    tapered, steps = series * np.hanning(length)[:, None], np.arange(length)
    power, bins = abs(np.fft.rfft(tapered, axis=0)) ** 2, np.fft.rfftfreq(length)
    near = (bins >= 1 / longest - 0.6 / length) & (bins <= 1 / shortest + 0.6 / length)
    at, column = np.unravel_index((power * near[:, None]).argmax(), power.shape)

    def depth(shift: float) -> float:
        return -abs(np.exp(2j * np.pi * (at + shift) / length * steps) @ tapered[:, column])

    return min(float(at + minimize_scalar(depth, bounds=(-1, 1), options={"xatol": 1e-7}).x) / length, 0.5)
