"""NEWTON for sets whose members are plans: a primal-dual interior-point method on the saddle

    min over (g, c, w), max over the members p, of  Σₖ cₖ + wₖ(pₖ·uₖ − 1) + w₀η + ½λ‖g‖²,  uₖ = exp((±g − cₖ)/wₖ).

A plan's routes each touch one point, so a step only solves for g, the few c and w, and the plans' multipliers.
With indicators g has one entry for each point, but its block is diagonal, and is eliminated too.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..numerics.bordered import bordered_solver
from ..numerics.floats import Array
from ..numerics.pair import SIGNS
from ..numerics.plans import Barrier, Plan
from ..numerics.progress import tick
from ..numerics.tolerances import LEAST_GAP, TINY

FIRST_LEVEL = 1.0  # of the barrier
WEIGHT_SHARE = 0.1  # of the barrier, for a weight w
SHORT_OF_THE_WALL = 0.005, 0.1  # the least and the most of a step that is left untaken
LAG = 0.003  # of the shortfall: the barrier waits there for the exponentials to catch up
BLOCKED = 0.1  # a step so short that the point needs centring
STALLED = 100  # times the goal: an error that will do, once it stops falling
RUNAWAY = 1e4  # a value that is on its way to infinity
SILENT = -1e3  # the log of u where the other side has no mass
MOST_TURNS = 40
STILL = 1e-12  # the mass that a last turn may move


@dataclass
class Contender:
    """One side's current member, and the plan that moves it. A single law has no plan."""

    member: Array
    rows: Array | None  # conditioned features, a row for each. None for indicators
    is_fixed: bool  # its weight is infinite, so only its mean matters
    plan: Plan | None = None
    highest: Callable[[Array, float], float] | None = None  # σ, given the price of the budget


class Found(NamedTuple):
    r: Array
    weights: Array
    prices: list[float]


class _Ratio(NamedTuple):
    f: Array  # log u
    u: Array
    nu: Array
    gain: Array  # the saddle's slope in the member
    term: float  # wΛ(±g/w)


class Game:
    """The weights are (1, 1); or (ρ, 1) if there is an η; or (s, 1 − s) if neither side is fixed."""

    def __init__(self, sides: Sequence[Contender], eta: float | None, penalty: Array | None) -> None:
        self.sides, self.plans, self.eta = sides, [side.plan for side in sides], eta or 0.0
        self.penalty = np.zeros(len(sides[0].member)) if penalty is None else penalty
        self.r = 0 * self.penalty
        is_free = not any(side.is_fixed for side in sides)
        self.rates = np.array([1.0, 0.0 if eta else -1.0]) * is_free  # dw/dt
        self.moving = np.flatnonzero(self.rates)
        self.weights = np.array([1.0, 1.0] if eta or not is_free else [0.5, 0.5])
        self.positive: Barrier | None = None
        self.are_symbols = sides[0].rows is None
        self.tilt()

    def tilt(self) -> None:
        if self.are_symbols:  # the best function is a multiple of the log-likelihood ratio
            ratio = np.log(self.sides[1].member / self.sides[0].member)
            lost = np.flatnonzero(~np.isfinite(ratio))
            ratio[lost] = 0.0
            self.r = ratio / sum(1 / w for w, side in zip(self.weights, self.sides, strict=True) if not side.is_fixed)
        self.tilts = []
        for side, sign, w in zip(self.sides, SIGNS, self.weights, strict=True):
            scores = (sign / w) * self.r if side.rows is None else ((sign / w) * self.r) @ side.rows
            if side.is_fixed:
                self.tilts.append(_Ratio(0 * scores, np.ones(len(scores)), side.member, scores, side.member @ scores))
                continue
            if self.are_symbols:
                scores[lost] = SILENT
            u = np.exp(scores - (top := scores.max()))
            u /= (mass := side.member @ u)
            level = top + np.log(mass)
            self.tilts.append(_Ratio(scores - level, u, side.member * u, w * u, w * level))
        self.spent = np.array([tilt.nu @ tilt.f for tilt in self.tilts])
        price = self.weights[0] * self.eta + self.r @ (self.penalty * self.r) / 2
        self.value = -sum(tilt.term for tilt in self.tilts) - price

    def linearise(self) -> None:
        """The few unknowns are c₀, c₁, t, each plan's multipliers, and r. The many are the rest."""
        responses = [plan.response(self.tilts[k].gain) if plan else None for k, plan in enumerate(self.plans)]
        few = np.cumsum([3, *(len(r.corner) if r else 0 for r in responses), len(self.r) * (not self.are_symbols)])
        many = np.cumsum(
            [len(self.r) * self.are_symbols, *(len(r.sources[2]) if r and r.sources else 0 for r in responses)]
        )
        self.own, self.sources = ([slice(*ends[k : k + 2]) for k in (0, 1)] for ends in (few, many))
        corner, border = np.zeros((few[-1], few[-1])), np.zeros((few[-1], many[-1]))
        with_r = border[:, : many[0]] if self.are_symbols else corner[:, few[2] :]
        diagonal, links, self.slopes = np.zeros(many[0]), list[Any](), []
        for k, (side, tilt, response) in enumerate(zip(self.sides, self.tilts, responses, strict=True)):
            u, own, at = tilt.u, self.own[k], np.array([k, 2])
            curvature = tilt.nu * ((not side.is_fixed) / self.weights[k])
            shifts = np.stack([np.full(len(u), -1.0), -self.rates[k] * tilt.f])  # of w·log u, by c and by t
            slopes = (not side.is_fixed) * u * (shifts + [[0.0], [self.rates[k]]])  # of the gain
            cross = shifts * curvature
            corner[at[:, None], at] += cross @ shifts.T
            if response:
                pushed = slopes * response.diagonal
                corner[at[:, None], at] += pushed @ slopes.T
                corner[at, own], corner[own, own] = -slopes @ response.border.T, response.corner
                curvature, cross = curvature + response.diagonal * u * u, cross + pushed * u
                with_r[own] = -SIGNS[k] * self._moments(k, response.border * u)
            if response and response.sources:
                reach, among, with_price = response.sources
                border[at, self.sources[k]], border[own, self.sources[k]] = -(reach @ slopes.T).T, with_price
                reach.data *= -SIGNS[k] * u[reach.indices]
                if side.rows is not None:
                    border[few[2] :, self.sources[k]] = (reach @ side.rows.T).T
                links.append((among, many[k], many[k]))
                if self.are_symbols:
                    links.append((reach, many[k], 0))
            with_r[at] += SIGNS[k] * self._moments(k, cross)
            if side.rows is None:
                diagonal += curvature
            else:
                with_r[few[2] :] += (side.rows * curvature) @ side.rows.T
            self.slopes.append(slopes)
        corner[2, 2] += self.positive.prepare().sum() if self.positive else 1.0
        for k, side in enumerate(self.sides):  # a fixed side has no c, and with indicators a constant in g is free
            corner[k, k] += side.is_fixed or (self.are_symbols and k == self.sides[0].is_fixed)
        if not self.are_symbols:
            with_r[few[2] :] += np.diag(self.penalty)
        self.solver, self.sizes = bordered_solver(diagonal, links, border, corner), border.shape

    def _moments(self, k: int, weights: Array) -> Array:
        return weights if (rows := self.sides[k].rows) is None else weights @ rows.T

    def direction(self) -> None:
        rest, many = map(np.zeros, self.sizes)
        first = many[: len(self.r)] if self.are_symbols else rest[-len(self.r) :]
        first -= self.penalty * self.r
        if self.positive:
            held = self.rates[self.moving] @ (self.positive.s + self.positive.goal)
            rest[2] = self.rates @ self.spent - self.eta + held
        for k, (tilt, plan) in enumerate(zip(self.tilts, self.plans, strict=True)):
            nu = tilt.nu
            if plan:
                push, pull = plan.push_and_pull()
                many[self.sources[k]], rest[self.own[k]] = np.split(pull, [len(many[self.sources[k]])])
                nu = nu + tilt.u * push
                rest[[k, 2]] -= self.slopes[k] @ push
            first -= SIGNS[k] * self._moments(k, nu)
        many, rest = self.solver(many, rest)
        self.dr = many[: len(self.r)] if self.are_symbols else rest[-len(self.r) :]
        if self.positive:
            self.positive.follow(self.rates[self.moving] * rest[2])
        self.dt, self.changes = rest[2], []  # of log u
        for k, (side, tilt, plan) in enumerate(zip(self.sides, self.tilts, self.plans, strict=True)):
            dg = SIGNS[k] * (self.dr if side.rows is None else self.dr @ side.rows)
            self.changes.append((dg - rest[k] - (self.rates[k] * rest[2]) * tilt.f) / self.weights[k])
            if plan:
                d_gain = tilt.u * dg + rest[[k, 2]] @ self.slopes[k]
                plan.follow(d_gain, np.append(many[self.sources[k]], rest[self.own[k]]))

    def trusted(self, step: float) -> float:
        """No more of the step than keeps the exponentials near their tangents."""
        falls = np.maximum(-self.rates * self.dt / self.weights, 0.0)  # a smaller weight magnifies the change
        for side, tilt, change, fall in zip(self.sides, self.tilts, self.changes, falls, strict=True):
            if not side.is_fixed:
                size = math.sqrt(tilt.nu @ change**2)
                if (change.max() + fall) * step > 1:
                    room = 1 + (tilt.f.max() - tilt.f if side.plan else -np.log(tilt.nu + TINY))
                    size = max(size, (change / room).max())
                step = min(step, 1 / (size + fall + TINY))
        return step

    def move(self, step: float) -> None:
        self.r = self.r + step * self.dr
        if self.positive:
            self.weights[self.moving] = self.positive.x
        for side, plan in zip(self.sides, self.plans, strict=True):
            if plan:
                plan.move(step)
                side.member = plan.member
        self.tilt()

    def step(self, least: float) -> tuple[float, float]:
        """Mehrotra's predictor and corrector. The barrier's level falls no lower than `least`."""
        tick()
        barriers = [barrier for plan in self.plans if plan for barrier in plan.barriers]
        if self.positive:
            barriers.append(self.positive)
        gap, total = _gap(barriers), sum(float(b.weights.sum()) for b in barriers)
        self.linearise()

        def reach(level: float, correction: float, wall: float) -> float:
            for barrier in barriers:
                barrier.aim(level, correction)
            self.direction()
            return self.trusted(1 / max([1.0, *(b.shrinking / wall for b in barriers)]))

        bold = reach(0.0, 0.0, 1.0)
        left = min(abs(1 - bold + bold**2 * sum(float(b.dx @ b.ds) for b in barriers) / gap), 1.0)
        level, wall = max(left**2 * gap / total, least), 1 - float(np.clip(left, *SHORT_OF_THE_WALL))
        step = reach(level, 1.0, wall)
        if step < max(bold / 2, BLOCKED):
            step = reach(level := max(level, gap / total / 2), 0.0, wall)
        for barrier in barriers:
            barrier.move(step)
        self.move(step)
        return (gap := _gap(barriers)), gap / total

    @property
    def is_nothing(self) -> bool:
        """Whether the members are too alike for any test."""
        return bool(self.spent[1] < LEAST_GAP and self.spent[0] < self.eta + LEAST_GAP and abs(self.value) < LEAST_GAP)

    def shortfall(self) -> float:
        """How much better the sets' best members would do against this function."""
        short = 0.0
        for side, tilt in zip(self.sides, self.tilts, strict=True):
            if side.plan and side.highest:
                gain = tilt.gain - min(tilt.gain.min(), 0.0)
                short += side.highest(gain, side.plan.price) - float(side.member @ gain)
        return short

    def solve(self, precision: float, max_steps: int) -> tuple[Found, int]:
        """Returns the primal point, and leaves the sides at their members."""
        level = FIRST_LEVEL
        if len(self.moving):
            self.positive = Barrier(self.weights[self.moving], np.full(len(self.moving), WEIGHT_SHARE), level)
        for plan, tilt in zip(self.plans, self.tilts, strict=True):
            if plan:
                plan.start(tilt.gain, level)
        steps, short, error = 0, 0.0, math.inf
        while steps < max_steps and abs(self.value) < RUNAWAY:
            steps, goal = steps + 1, precision * abs(float(self.value)) + LEAST_GAP
            try:
                gap, level = self.step(max(goal / 30, min(LAG * short, level)))
            except np.linalg.LinAlgError:
                break
            short = abs(self.shortfall())
            before, error = error, gap + short
            if error < 3 * goal or before / 2 < error < STALLED * goal or (steps > 3 and self.is_nothing):
                break
            for plan, tilt in zip(self.plans, self.tilts, strict=True):
                if plan:
                    plan.widen(tilt.gain, level)
        for side in self.sides:
            if side.plan:
                side.plan.settle()
                side.member = side.plan.member
        return Found(self.r, self.weights, [plan.price if plan else 0.0 for plan in self.plans]), steps


def _gap(barriers: Sequence[Barrier]) -> float:
    return np.sum([barrier.x @ barrier.s for barrier in barriers])


def huber_pair(sides: Sequence[Contender]) -> int:
    """With indicators and plans that have no costs, one pair of members is least favourable for every quantity (Huber
    and Strassen). Each is a clipped multiple of the other, so take turns. Returns the turns, or 0 if they go on."""
    free = {k: side.plan for k, side in enumerate(sides) if side.plan}
    if any(plan.costs is not None for plan in free.values()):
        return 0
    for turns in range(1, MOST_TURNS):
        change = 0.0
        for k, plan in free.items():
            before = sides[k].member
            plan.approach(np.maximum(sides[1 - k].member, 1e10 * TINY))
            sides[k].member = plan.member
            change += abs(sides[k].member - before).sum()
        if change < STILL or (len(free) == 1 and len(plan.totals) == 1):
            return turns
    for k, plan in free.items():
        plan.retreat(1.0)
        sides[k].member = plan.member
    return 0
