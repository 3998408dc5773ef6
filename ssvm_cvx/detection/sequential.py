"""A test that stops as soon as it has enough evidence against either hypothesis."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..model.chains import read_path, steps_of
from ..model.checks import has_no_rows
from ..model.frames import from_any_library
from ..model.maps import Indicators
from ..model.points import Points, join, take
from ..numerics.floats import Array
from ..quantities.chernoff import TIE_BREAK, chernoff_information
from ..quantities.divergence import mismatched_divergence
from ..results.drawing import draw
from ..results.hyperplane import PathHyperplane
from .minimax import IN_SAMPLE, checked, default_features
from .universal import probability

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIRST_BLOCK = 64


class Bet:
    """A function f with Λ(f) ≤ 0 under every member of `null`, whose least mean under `other` is D^MM(other‖null).

    By Ville's inequality, Σf ever reaches log(1/level) with a chance of at most `level`. A hyperplane is f less its
    least mean, and the proven lower bound is at most that mean less Λ(f): so their sum will do.
    """

    def __init__(self, null: Any, other: Any, features: Any, level: float) -> None:
        self.solution = fit = mismatched_divergence(other, null, features).solve()
        self.separator = None
        if fit.status == "infinite":  # some points rule the null out. Until one comes, bet as Chernoff's test does
            self.separator, fit = fit.hyperplane, chernoff_information(null, other, features).solve()
        if not fit.lower > 0:
            raise InputError(
                "these features cannot tell h0 from h1, so the test would never stop: "
                "use features in which they differ, or smaller sets."
            )
        assert fit.hyperplane is not None
        self.plane, self.bar = fit.hyperplane, -math.log(level)
        # With no weight on the null's log-MGF, the hyperplane says only that the null has no mass above it.
        self.shift = math.inf if getattr(fit, "rho", 1.0) == 0 else fit.lower * (1 - TIE_BREAK)
        if isinstance(self.plane, PathHyperplane):  # there only a cycle is above the hyperplane, and never one move
            self.separator, self.bar = None, self.bar * (self.shift < math.inf) + self.plane.lead + TIE_BREAK

    def __call__(self, points: Points) -> Array:
        values, features = self.plane(points), self.plane.features
        if isinstance(self.plane, PathHyperplane):
            finite = values + (self.shift if self.shift < math.inf else 0.0)
            return np.where(self.plane.moves.contains(features.layout.conform(points, "points")), finite, np.inf)
        gains = np.where(values > 0, np.inf, 0.0) if self.shift == math.inf else values + self.shift
        if self.separator is not None:
            gains[self.separator(points) > 0] = np.inf
        if isinstance(features, Indicators):  # a symbol that neither hypothesis has is evidence against neither
            gains[~features.alphabet.contains(features.layout.conform(points, "points"))] = 0.0
        return gains


@dataclass(frozen=True, eq=False)
class SequentialResult:
    decision: bool | None  # True for H₁, False for H₀, and None if the stream ended first
    n: int  # the observations used
    evidence: Array = field(repr=False)  # against H₀ and against H₁, in nats, after each one
    thresholds: tuple[float, float] = field(repr=False)
    message: str = ""

    def plot(self, ax: Axes | None = None) -> Axes:
        """The evidence against each hypothesis, as it grew."""
        return draw("plot_sequential", self, ax)


class SequentialTest:
    """Decide H₁ when the evidence against H₀ reaches log(1/α), and H₀ when that against H₁ reaches log(1/β).

    h0, h1: laws, sets or chains. However long it runs, a member of h0 is taken for h1 with a chance of at most
        `alpha`, and a member of h1 for h0 with a chance of at most `beta`.
    features: by default `indicators()`, or `linear()` for samples of measurements.
    """

    def __init__(self, h0: Any, h1: Any, features: Any = None, alpha: float = 0.05, beta: float = 0.05) -> None:
        self.alpha, self.beta = probability(alpha, "alpha"), probability(beta, "beta")
        h0, h1 = checked({"h0": h0, "h1": h1})
        features = default_features([h0, h1]) if features is None else features
        self._bets = Bet(h0, h1, features, self.alpha), Bet(h1, h0, features, self.beta)
        self.solutions = tuple(bet.solution for bet in self._bets)  # D^MM(H₁‖H₀) and D^MM(H₀‖H₁)
        self.thresholds = self._bets[0].bar, self._bets[1].bar
        self.in_sample = self.solutions[0].quantity.in_sample
        self.reset()

    def reset(self) -> None:
        """Forget every observation given to `update`."""
        self._walk = Walk(self._bets)

    @property
    def decision(self) -> bool | None:
        return self._walk.decision

    @property
    def n(self) -> int:
        return self._walk.n

    def update(self, z: Any) -> bool | None:
        """Take one observation: None to go on, True for H₁, False for H₀. A decision stands until `reset`."""
        if self.decision is None:
            self._walk.feed(self._one(z, "z"))
        return self.decision

    def run(self, stream: Any) -> SequentialResult:
        """What a fresh test's `update` would give. An iterator is read no further than the decision."""
        walk = Walk(self._bets)
        for points in self._blocks(list(stream) if isinstance(stream, str) else from_any_library(stream)):
            if walk.feed(points) is not None:
                break
        return self._result(walk)

    @property
    def message(self) -> str:
        return IN_SAMPLE if self.in_sample else "The error rates hold for every member, however long it runs."

    def plot(self, ax: Axes | None = None) -> Axes:
        """The thresholds, and the evidence that `update` has seen."""
        return self._result(self._walk).plot(ax)

    def __repr__(self) -> str:
        state = {None: "undecided", True: "H1", False: "H0"}[self.decision]
        return (
            f"<SequentialTest, alpha = {self.alpha:g}, beta = {self.beta:g}: {state} at n = {self.n:,}. {self.message}>"
        )

    def _result(self, walk: Walk) -> SequentialResult:
        return SequentialResult(walk.decision, walk.n, np.vstack(walk.sums)[1:], self.thresholds, self.message)

    def _read(self, values: Any, name: str) -> Points:
        if isinstance(self._bets[0].plane, PathHyperplane):
            return read_path([values] if np.isscalar(values) else values, name, 1)
        return self._bets[0].plane.features.layout.read(values, name)

    def _one(self, z: Any, name: str) -> Points:
        if len(points := self._read(z, name)) != 1:
            raise InputError(f"{name} holds {len(points)} observations, not one: pass them one at a time, or to run().")
        return points

    def _blocks(self, stream: Any) -> Iterator[Points]:
        if isinstance(stream, Iterator):
            yield from (self._one(z, f"observation {index} of stream") for index, z in enumerate(stream))
        elif not has_no_rows(stream):
            points, start = self._read(stream, "stream"), 0
            while start < len(points):
                stop = 2 * start + FIRST_BLOCK
                yield take(points, slice(start, stop))
                start = stop


class Walk:
    """The two sums of evidence, up to the first that reaches its threshold. If both do at once, H₀ is chosen."""

    def __init__(self, bets: tuple[Bet, Bet]) -> None:
        self.bets, self.sums, self.n = bets, [np.zeros((1, 2))], 0
        self.decision: bool | None = None
        self.last: list[Points] = []  # a path's latest state

    def feed(self, points: Points) -> bool | None:
        gains = np.zeros((len(points), 2))
        if isinstance(self.bets[0].plane, PathHyperplane):
            points, self.last = steps_of(join([*self.last, points])), [points[-1:]]
        if len(points):
            gains[-len(points) :] = np.column_stack([bet(points) for bet in self.bets])
        sums = np.cumsum(np.vstack([self.sums[-1][-1], gains]), axis=0)[1:]
        if (reached := sums >= [bet.bar for bet in self.bets]).any():
            sums = sums[: (last := int(reached.any(axis=1).argmax())) + 1]
            self.decision = not reached[last, 1]
        self.sums.append(sums)
        self.n += len(sums)
        return self.decision
