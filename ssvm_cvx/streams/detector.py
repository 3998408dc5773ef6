"""Sequential change detection when the law after the change is unknown."""

from collections.abc import Iterator
from functools import cached_property
from operator import length_hint
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.checks import check_width, has_no_rows, optional_flag, random_generator, scalar
from ..model.continuous import bound_on_nodes
from ..model.densities import Density
from ..model.distributions import Distribution, as_law, check_distribution
from ..model.features import bind, kernel
from ..model.frames import from_any_library
from ..model.maps import FeatureMap
from ..model.order import Order
from ..model.points import Alphabet, Points, show, take
from ..numerics.floats import Array
from ..numerics.progress import progress
from ..results.hyperplane import Hyperplane
from .alarm import Alarm
from .baseline import Baseline
from .intake import Intake
from .reference import Reference
from .series import Series, SeriesWatch
from .watch import Finding, Watch

MAX_FEATURES = 100
BLOCK = 8192


class ChangeDetector:
    """Raise an alarm when some recent window has a large w·D^MM(window ‖ null).

    The threshold is calibrated so that, with no change, an alarm comes every `run_length` observations
    on average, or a little less often. A sampled null is pooled with the stream as it goes, and each
    window is compared with all that came before it, so a small reference does not cause false alarms.

    If a sample's rows, in the order given, show serial dependence or cycles, the threshold allows for them
    and `message` says so. `independent` settles the matter either way.
    """

    _series: Series | None = None  # set if the rows depend on one another
    _order: Order = "independent"
    _surveyed = False

    def __init__(
        self,
        null: Distribution,
        features: Any,
        run_length: float = 1000,
        random_state: Any = None,
        independent: bool | None = None,
    ) -> None:
        density = law if isinstance(law := as_law(null, "null"), Density) else None
        if density is not None:
            law, features = bound_on_nodes(density, features, span_only=not isinstance(features, kernel))
        null = check_distribution(law, "null")
        self.run_length = scalar(run_length, "run_length")
        if self.run_length < 2:
            raise InputError(
                f"run_length is {run_length!r}: give the mean number of observations between false alarms, 2 or more. "
                "For a chance p of a false alarm at each observation, that is 1/p."
            )
        seed = int(random_generator(random_state).integers(2**62))
        # With no norm, an exact kernel would give every reference point a feature of its own.
        self._features = bind(features, {"null": null}, span_only=not isinstance(features, kernel))
        self._width = self._features.rows(take(null.support, slice(1)), "null").shape[1]
        if self._width > MAX_FEATURES:
            raise InputError(
                f"features has {self._width:,} columns, and a detector allows {MAX_FEATURES}: "
                f"use fewer features, give a kernel at most {MAX_FEATURES} landmarks, or group the rare symbols "
                "by one rule that is applied to the stream too."
            )
        self._possible = density or (Alphabet(null.support) if null.n is None else None)
        reference = Reference(null, self._rows(null.support, "null"), optional_flag(independent, "independent"))
        self._order, self._surveyed = reference.order(), reference.surveyed
        if self._order == "dependent":
            self._series = Series.of(*reference.as_series(seed), self.run_length, seed)
            self._baseline = self._series.baseline
        else:
            self._baseline = Baseline.calibrated_on(reference.as_sketch(), self.run_length, seed, null.n is None)
        self.reset()

    @property
    def independent(self) -> bool:
        """Whether the observations are taken to be independent."""
        return self._series is None

    @property
    def message(self) -> str:
        """What the threshold is calibrated for."""
        weights = " The reference's weights do not look like repeats, so each row counts once." * self._surveyed
        if (series := self._series) is not None:
            blocks = f", and watches means of {series.block} observations" * (series.block > 1)
            return f"It is calibrated for {series}{blocks}.{weights}"
        why = ": the reference is sorted, so its order was ignored" * (self._order == "sorted")
        return f"It is calibrated for independent observations{why}.{weights}"

    @property
    def threshold(self) -> float:
        """The level, in nats, that a window must pass. With a sampled null it is revised as data come."""
        return self._watch.baseline.threshold

    def reset(self) -> None:
        """Forget every observation given to `update`. The calibration is kept."""
        self.alarm: Alarm | None = None  # the latest one from `update`
        self.seen = 0
        self._watch = self._fresh()

    def update(self, z: Any) -> bool:
        """Take one observation, and say whether it raises an alarm, which is then in `alarm`.

        After an alarm the detector starts again from the null, and its indices go on counting.
        """
        alarm = self._step(self._watch, z, self.seen, "z")
        self.seen += 1
        if alarm is not None:
            self.alarm, self._watch = alarm, self._fresh()
        return alarm is not None

    def run(self, stream: Any) -> Alarm | None:
        """The first alarm in a stream, as a fresh detector's `update` would give it. This one is not changed.

        An iterator is read one observation at a time, and no further than the alarm.
        """
        watch, stream = self._fresh(), from_any_library(stream)
        if isinstance(stream, Iterator):
            with progress("watching", length_hint(stream) or None) as job:
                for time, z in enumerate(stream):
                    if alarm := self._step(watch, z, time, f"observation {time} of stream"):
                        return alarm
                    job.advance()
        elif not has_no_rows(stream):
            points = self._features.layout.read(stream, "stream")
            with progress("watching", len(points)) as job:
                for start in range(0, len(points), BLOCK):
                    if alarm := self._feed(watch, take(points, slice(start, start + BLOCK))):
                        return alarm
                    job.advance(BLOCK)
        return None

    def __repr__(self) -> str:
        state = f"run length {self.run_length:g}, {self.seen:,} seen"
        return f"<ChangeDetector on {self._features.description}: {state}. {self.message}>"

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_intake"}

    @cached_property
    def _intake(self) -> Intake:
        return Intake(self._features, self._possible)

    def _fresh(self) -> Watch | SeriesWatch:
        return Watch(self._baseline) if self._series is None else SeriesWatch(self._series)

    def _step(self, watch: Watch | SeriesWatch, z: Any, time: int, name: str) -> Alarm | None:
        if (row := self._intake.row(z)) is None:
            point = self._one(z, name)
            if self._possible is not None and not self._possible.contains(point)[0]:
                return self._ruled_out(watch, point, time)
            self._intake.remember(z, row := self._rows(point, name)[0].tolist())
        return self._alarm(watch.baseline, watch.finding(), time) if watch.step(row) else None

    def _one(self, z: Any, name: str) -> Points:
        points = self._features.layout.read(z, name)
        if len(points) != 1:
            raise InputError(
                f"{name} holds {len(points)} observations, not one: pass them to update() one at a time. "
                "Do not pass each batch to run(), which starts afresh at every call and would miss a small change."
            )
        return points

    def _rows(self, points: Points, name: str) -> Array:
        rows = self._features.rows(points, name)
        check_width(rows.shape[1], self._width, name)
        return rows

    def _feed(self, watch: Watch | SeriesWatch, points: Points) -> Alarm | None:
        possible, start = len(points), watch.seen
        if self._possible is not None and not (allowed := self._possible.contains(points)).all():
            possible = int(allowed.argmin())
        if possible:
            at = watch.feed(self._rows(points if possible == len(points) else take(points, slice(possible)), "stream"))
            if at is not None:
                return self._alarm(watch.baseline, watch.finding(), start + at)
        if possible == len(points):
            return None
        return self._ruled_out(watch, take(points, slice(possible, possible + 1)), start + possible)

    def _ruled_out(self, watch: Watch | SeriesWatch, point: Points, time: int) -> Alarm:
        try:
            row = self._rows(point, "stream")
        except InputError:  # the features need not be defined where the null has no mass
            row = watch.baseline.centre[None]
        assert isinstance(watch, Watch)  # an exact null has no order
        return self._alarm(watch.baseline, watch.ruled_out(row), time, f"the null rules out {show(point, 0)}")

    def _alarm(self, baseline: Baseline, found: Finding, time: int, cause: str = "") -> Alarm:
        rows, length, statistic, coef, before = found
        centre, series = baseline.centre, self._series
        history = baseline.longest * (series.block if series else 1)
        centred = rows[-min(max(4 * length, 100), length + history) :] - centre
        after = centred[-length:].mean(axis=0)
        coef = coef / (abs(coef).max() or 1.0)
        coef /= abs(coef @ (after - before)) / 2 or 1.0
        hyperplane = Hyperplane(self._features, coef, centre, float(coef @ (before + after)) / 2)
        if self._width == 1:
            recent, level = centred[:, 0] + centre[0], before[0] + centre[0]
        else:
            recent, level = centred @ coef - hyperplane.level, before @ coef - hyperplane.level
        return Alarm(
            time=time,
            change_point=time + 1 - length,
            direction=_stated(self._features, after - before),
            hyperplane=hyperplane,
            statistic=statistic,
            threshold=baseline.threshold,
            recent=recent,
            level=float(level),
            cause=cause,
            allowance=str(series or ""),
            decycled=bool(series and series.cycles),
        )


def _stated(features: FeatureMap, shift: Array) -> Array:
    """A difference of means in the features as the user stated them, and not in a better basis."""
    if features.stated is features:
        return shift
    from scipy.linalg import solve_triangular

    expansions = np.array([features.restate(unit, 0.0)[0] for unit in np.eye(len(shift))])
    return solve_triangular(expansions, shift, lower=True)
