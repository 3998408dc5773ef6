"""NEWTON for the minimax test between two moment classes.

With ℓ₁ = 1 + a and ℓ₀ = 1 + b/ρ, where a and b are linear in the multipliers, the objective is the
least score log ℓ₁ + ρ log ℓ₀, less ρη. If one side is a single law, its ℓ has a closed form, and the
minimum becomes −κΛ(−score/κ) under that law, with κ = 1 for H₁ and κ = ρ for H₀.

A logarithmic barrier keeps each ℓ positive and smooths the minimum. Its weight τ falls to zero.
"""

import math
from typing import NamedTuple

import numpy as np

from ..numerics.exchange import evenly_spread, growing, last
from ..numerics.floats import ROUNDING, Array, log_mgf, smooth_minimum
from ..numerics.interior import ACCURACY, quadratic_program, strictly_inside
from ..numerics.newton import Local, damped_solve, minimise

LIMIT_RHO = 1e30  # stands for ρ = ∞ at η = 0
SHARPEST = 1e-12  # of the scores' size: the least smoothing at which μ is read
LAST_BARRIER = 1e-10  # of the value
FAINT = 1e-22  # the pull to the origin


class Hypothesis(NamedTuple):
    """A class's conditioned rows and offsets, or a single law, which has neither."""

    rows: Array
    offsets: Array
    shared: Array  # the rows of the points that both hypotheses allow
    law: Array | None = None  # its mass at those points


class Minimax(NamedTuple):
    multipliers: list[Array]  # of ℓ₀ and ℓ₁
    rho: float
    members: list[Array]  # the least-favourable weights on each class's rows
    steps: int


def highest_mean(rows: Array, offsets: Array, scores: Array) -> tuple[float, Array]:
    """The largest mean of the scores over a class: min t with t + λ·row ≥ score. Returns t and λ."""
    unit = abs(scores).max() or 1.0
    padded = np.pad(scores / unit, (0, len(rows) - len(scores)))
    cost = np.append(np.zeros(rows.shape[1]), 1.0)
    start = np.full(len(rows), 1 / len(rows))
    y, _, _ = quadratic_program(
        np.column_stack([rows, offsets]), -padded, start, cost=cost, accuracy=1e-15, least_size=1e-3
    )
    return unit * y[-1], unit * y[:-1]


def solve_minimax(null: Hypothesis, alternative: Hypothesis, eta: float, max_steps: int) -> Minimax:
    """Between two large classes, work on a few points and add those that the answer gets wrong."""
    both = (null, alternative)
    few = max(300, 4 * (null.rows.shape[1] + alternative.rows.shape[1]))
    if null.law is not None or alternative.law is not None or max(len(side.rows) for side in both) <= 5 * few:
        return _follow_barrier(null, alternative, eta, max_steps)
    steps: list[int] = []

    def solve(masks: list[Array]) -> tuple[list[Array], Minimax]:
        """There is a mask for each side's points, and then one for those that they share."""
        common, small = masks[2], []
        for side, mask in zip(both, masks, strict=False):
            mask[side.shared[common]] = True
            small.append(Hypothesis(side.rows[mask], side.offsets[mask], (np.cumsum(mask) - 1)[side.shared[common]]))
        steps.append((found := _follow_barrier(small[0], small[1], eta, max_steps)).steps)
        return masks, found

    def grown(masks: list[Array], answer: tuple[list[Array], Minimax]) -> list[Array] | None:
        found = answer[1]
        excess = [side.rows @ multipliers for side, multipliers in zip(both, found.multipliers, strict=True)]
        logs = [np.log1p(np.maximum(values[side.shared], -1.0)) for side, values in zip(both, excess, strict=True)]
        scores = logs[1] + found.rho * logs[0]
        faults = null.offsets + excess[0], alternative.offsets + excess[1], scores - scores[masks[2]].min()
        unlisted = [np.where(mask, np.inf, fault) for fault, mask in zip(faults, masks, strict=True)]
        if min(fault.min() for fault in unlisted) >= -ACCURACY or sum(steps) > 5 * max_steps:
            return None
        for fault, mask in zip(unlisted, masks, strict=True):
            worst = np.argpartition(fault, min(100, len(fault) - 1))[:100]
            mask[worst[fault[worst] < np.inf]] |= fault.min() < 0
        return masks

    start = [evenly_spread(len(side.rows), few) | (side.offsets == 0) for side in both]
    masks, found = last(growing([*start, evenly_spread(len(null.shared), few)], solve, grown, np.inf))
    members = [np.zeros(len(side.rows)) for side in both]
    for whole, mask, part in zip(members, masks[:2], found.members, strict=True):
        whole[mask] = part
    return found._replace(members=members, steps=sum(steps))


def _follow_barrier(null: Hypothesis, alternative: Hypothesis, eta: float, max_steps: int) -> Minimax:
    objective = _Objective(null, alternative, eta)
    inside = [strictly_inside(side.rows, side.offsets) for side in (null, alternative)]
    x = before = np.concatenate([*inside, [1.0 if eta else LIMIT_RHO]])
    steps, members = 0, None
    objective.tau = 1 / (len(null.rows) + len(alternative.rows))
    while True:
        ahead = x + (x - before) / 8  # near its end the path is linear in τ
        before, start = x, ahead if objective(ahead).value < objective(x).value else x
        x, local, taken, _ = minimise(objective, start, max_steps - steps, barrier=True)
        steps += taken
        value, size, found = local.extra
        if members is None or objective.tau > SHARPEST * size:  # below that, rounding in the scores blurs μ
            members = found
        if objective.tau <= LAST_BARRIER * max(value, 1e-4) or steps >= max_steps:
            break
        objective.tau /= 8
    v, u, (rho,) = np.split(x, objective.cuts)
    return Minimax([v / rho, u], float(rho), members, steps)


class _Objective:
    """Minus the smoothed objective, with the barrier, over τ. The unknowns are (ρλ₀, λ₁, ρ)."""

    def __init__(self, null: Hypothesis, alternative: Hypothesis, eta: float) -> None:
        self.null, self.alternative, self.eta, self.tau = null, alternative, eta, 1.0
        self.cuts = np.cumsum([null.rows.shape[1], alternative.rows.shape[1]])
        self.shared = [
            side.rows[side.shared] if side.law is None else np.zeros((len(side.law), 0)) for side in (null, alternative)
        ]
        law = next((side.law for side in (null, alternative) if side.law is not None), np.ones(len(self.shared[0])))
        self.log_mass = math.log(law.sum()) if null.law is not None or alternative.law is not None else 0.0
        self.law = law / law.sum()
        self.log_law = np.log(self.law)
        self.null_rows = np.column_stack([null.rows, null.offsets])

    def __call__(self, x: Array) -> Local:
        null, alternative, tau = self.null, self.alternative, self.tau
        v, u, (rho,) = np.split(x, self.cuts)
        room0, room1 = null.offsets * rho + null.rows @ v, alternative.offsets + alternative.rows @ u
        if not min(rho, room0.min(initial=1.0), room1.min(initial=1.0)) > 0:
            return Local(np.inf, x, np.eye(len(x)), 0.0, False)
        b, a = self.shared[0] @ v / rho, self.shared[1] @ u
        log0, log1 = np.log1p(b), np.log1p(a)
        scores = log1 + rho * log0
        by_rho = -scores / rho if null.law is not None else log0 - b / (1 + b)
        slopes = np.column_stack([self.shared[0] / (1 + b)[:, None], self.shared[1] / (1 + a)[:, None], by_rho])
        price = self.eta * (1 + tau)  # the excess keeps ρ bounded where β(η) jumps
        if null.law is None and alternative.law is None:
            least, mu = smooth_minimum(scores, tau)
            stiffness, reached = mu**2 / tau, scores.min()
        else:
            kappa = 1.0 if null.law is None else rho
            log_sum, mu = log_mgf(-scores / kappa, self.law, self.log_law)
            log_sum += self.log_mass if self.eta or null.law is None else 0.0
            least = reached = -kappa * float(log_sum)
            stiffness, price = mu / kappa, price + (0.0 if null.law is None else log_sum)
        value, gradient = least - rho * self.eta * (1 + tau), -(mu @ slopes)
        spread = (slopes - stiffness @ slopes / stiffness.sum()) * np.sqrt(stiffness)[:, None]
        hessian = spread.T @ spread
        gradient[-1] += price
        first, second = np.r_[: self.cuts[0], -1], np.arange(self.cuts[0], self.cuts[1])
        bend0 = np.column_stack([self.shared[0], -b]) * (np.sqrt(mu / rho) / (1 + b))[:, None]
        bend1 = self.shared[1] * (np.sqrt(mu) / (1 + a))[:, None]
        for index, bend, rows, room in (
            (first, bend0, self.null_rows, room0),
            (second, bend1, alternative.rows, room1),
        ):
            walls = rows / room[:, None]
            gradient[index] -= tau * walls.sum(axis=0)
            hessian[np.ix_(index, index)] += bend.T @ bend + tau * (walls.T @ walls)
        # A faint pull to the origin keeps the problem bounded when the points at hand do not.
        pull = FAINT * (x if self.eta else np.append(x[:-1], 0.0))
        gradient, hessian = gradient / tau + pull, hessian / tau + FAINT * np.eye(len(x))
        gradient[-1] -= 1 / rho
        hessian[-1, -1] += 1 / rho**2
        if not self.eta:
            gradient[-1], hessian[-1], hessian[:, -1], hessian[-1, -1] = 0.0, 0.0, 0.0, 1.0
        barrier = (
            np.log(room0 if self.eta else room0 / rho).sum()
            + np.log(room1).sum()
            + (math.log(rho) if self.eta else 0.0)
        )

        members = [tau / room0, tau / room1]
        for side, member, weights in zip((null, alternative), members, (mu / (1 + b), mu / (1 + a)), strict=True):
            if side.law is None:
                member[side.shared] += weights
        size = mu @ (abs(slopes[:, :-1]) @ abs(x[:-1]) + abs(scores)) + abs(reached) + rho * self.eta
        noise = ROUNDING * ((size + abs(value)) / tau + abs(barrier) + len(room0) + len(room1))
        done = gradient @ damped_solve(hessian, gradient) < (1e-3 if tau > 1e-8 else 1e-12)
        return Local(
            -value / tau - barrier + 0.5 * pull @ x,
            gradient,
            hessian,
            noise,
            done,
            (reached - rho * self.eta, size, members),
        )
