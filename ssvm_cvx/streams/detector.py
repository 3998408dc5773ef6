"""Sequential change detection when the law after the change is unknown."""

import math
from collections.abc import Iterator
from operator import length_hint
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.checks import check_width, random_generator, scalar
from ..model.distributions import Distribution, check_distribution
from ..model.features import bind, kernel
from ..model.maps import FeatureMap
from ..model.points import Alphabet, Points, show, take
from ..numerics.floats import Array
from ..numerics.progress import progress
from ..results.hyperplane import Hyperplane
from .alarm import Alarm
from .baseline import Baseline
from .sketch import Sketch
from .watch import Watch

MAX_FEATURES = 100
KNOWN = 20  # a sample of this many run lengths is as good as the law itself
BLOCK = 8192


class ChangeDetector:
    """Raise an alarm when some recent window has a large w·D^MM(window ‖ null).

    The threshold is calibrated so that, with no change, an alarm comes every `run_length` observations
    on average, or a little less often. A sampled null is pooled with the stream as it goes, and each
    window is compared with all that came before it, so a small reference does not cause false alarms.
    """

    def __init__(self, null: Distribution, features: Any, run_length: float = 1000, random_state: Any = None) -> None:
        null = check_distribution(null, "null")
        self.run_length = scalar(run_length, "run_length")
        if self.run_length < 2:
            raise InputError(f"run_length is {run_length!r}: give the mean gap between false alarms, 2 or more.")
        seed = int(random_generator(random_state).integers(2**62))
        # With no norm, an exact kernel would give every reference point a feature of its own.
        self._features = bind(features, {"null": null}, span_only=not isinstance(features, kernel))
        self._width = self._features.rows(take(null.support, slice(1)), "null").shape[1]
        if self._width > MAX_FEATURES:
            raise InputError(
                f"features has {self._width:,} columns, and a detector allows {MAX_FEATURES}: "
                "use fewer features, group the rare symbols, or give a kernel fewer landmarks."
            )
        self._possible = Alphabet(null.support) if null.n is None else None
        size = _effective_size(null)
        whole = Sketch(self._rows(null.support, "null"), size * null.weights[null.weights > 0]).merged()
        known = null.n is None or size >= KNOWN * max(self.run_length, 10 * self._width)
        self._baseline = Baseline.of(whole, known, self.run_length, seed).with_threshold(whole)
        self.reset()

    @property
    def threshold(self) -> float:
        """The level, in nats, that a window must pass. With a sampled null it is revised as data come."""
        return self._watch.baseline.threshold

    def reset(self) -> None:
        """Forget every observation given to `update`. The calibration is kept."""
        self.alarm: Alarm | None = None  # the latest one from `update`
        self.seen = 0
        self._watch = Watch(self._baseline)

    def update(self, z: Any) -> bool:
        """Take one observation, and say whether it raises an alarm, which is then in `alarm`.

        After an alarm the detector starts again from the null, and its indices go on counting.
        """
        alarm = self._feed(self._watch, self._one(z, "z"), "z", self.seen)
        self.seen += 1
        if alarm is not None:
            self.alarm, self._watch = alarm, Watch(self._baseline)
        return alarm is not None

    def run(self, stream: Any) -> Alarm | None:
        """The first alarm in a stream, as a fresh detector's `update` would give it. This one is not changed.

        An iterator is read one observation at a time, and no further than the alarm.
        """
        watch = Watch(self._baseline)
        with progress("watching", length_hint(stream) or None) as job:
            for points in self._blocks(stream):
                if alarm := self._feed(watch, points, "stream", watch.seen):
                    return alarm
                job.advance(len(points))
        return None

    def __repr__(self) -> str:
        return f"<ChangeDetector on {self._features.description}: run length {self.run_length:g}, {self.seen:,} seen>"

    def _one(self, z: Any, name: str) -> Points:
        points = self._features.layout.read(z, name)
        if len(points) != 1:
            raise InputError(f"{name} holds {len(points)} observations, not one: give a whole stream to run().")
        return points

    def _blocks(self, stream: Any) -> Iterator[Points]:
        if isinstance(stream, Iterator):
            yield from (self._one(z, f"observation {index} of stream") for index, z in enumerate(stream))
        elif not (hasattr(stream, "__len__") and getattr(stream, "ndim", None) != 0 and len(stream) == 0):
            points = self._features.layout.read(stream, "stream")
            yield from (take(points, slice(start, start + BLOCK)) for start in range(0, len(points), BLOCK))

    def _rows(self, points: Points, name: str) -> Array:
        rows = self._features.rows(points, name)
        check_width(rows.shape[1], self._width, name)
        return rows

    def _feed(self, watch: Watch, points: Points, name: str, start: int) -> Alarm | None:
        possible = len(points)
        if self._possible is not None and not (allowed := self._possible.contains(points)).all():
            possible = int(allowed.argmin())
        if possible:
            at = watch.feed(self._rows(points if possible == len(points) else take(points, slice(possible)), name))
            if at is not None:
                length, statistic, coef = watch.best_window()
                return self._alarm(watch, watch.observed[: watch.held], start + at, length, statistic, coef)
        if possible == len(points):
            return None
        try:
            row = self._rows(take(points, slice(possible, possible + 1)), name)
        except InputError:  # the features need not be defined where the null has no mass
            row = watch.baseline.centre[None]
        coef = watch.baseline.whiten @ watch.baseline.standardise(row)[0] / watch.baseline.unit
        cause = f"the null rules out {show(points, possible)}"
        return self._alarm(
            watch, np.vstack([watch.observed[: watch.held], row]), start + possible, 1, math.inf, coef, cause
        )

    def _alarm(
        self, watch: Watch, rows: Array, time: int, length: int, statistic: float, coef: Array, cause: str = ""
    ) -> Alarm:
        centre, before = watch.baseline.centre, watch.mean_before(length)
        centred = rows[-min(max(4 * length, 100), length + watch.baseline.longest) :] - centre
        after = centred[-length:].mean(axis=0)
        coef = coef / (abs(coef).max() or 1.0)
        coef /= abs(coef @ (after - before)) / 2 or 1.0
        hyperplane = Hyperplane(self._features, coef, centre, float(coef @ (before + after)) / 2)
        if self._width == 1:
            recent, level = centred[:, 0] + centre[0], before[0] + centre[0]
        else:
            recent, level = centred @ coef - hyperplane.level, before @ coef - hyperplane.level
        direction, threshold = _stated(self._features, after - before), watch.baseline.threshold
        return Alarm(time, time + 1 - length, direction, hyperplane, statistic, threshold, recent, float(level), cause)


def _effective_size(null: Distribution) -> float:
    """Weights that count repeats give n. Other weights give fewer, by Kish's formula."""
    if null.n is None or null.is_uniform:
        return null.n or 1
    counts = null.n * null.weights
    return null.n if np.allclose(counts, counts.round(), rtol=1e-9) else round(1 / (null.weights**2).sum())


def _stated(features: FeatureMap, shift: Array) -> Array:
    """A difference of means in the features as the user stated them, and not in a better basis."""
    if features.stated is features:
        return shift
    from scipy.linalg import solve_triangular

    expansions = np.array([features.restate(unit, 0.0)[0] for unit in np.eye(len(shift))])
    return solve_triangular(expansions, shift, lower=True)
