"""NEWTON for the minimax test between two moment classes.

With ℓ₀ = 1 + b/ρ and ℓ₁ = 1 + a, where b and a are linear in the multipliers, it maximises t − ρη under three
constraints at each point: the walls ρℓ₀ ≥ 0 and ℓ₁ ≥ 0, and score = log ℓ₁ + ρ log ℓ₀ ≥ t, whose multiplier is μ.
If one side is a single law p, its ℓ is μ/p.

Each step is Mehrotra's predictor and corrector. b, a and the score's slack are unknowns of their own, which meet their
definitions only at the end, so a point can join the list on the way, even while its constraints fail.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..numerics.exchange import lowest
from ..numerics.floats import EPS, Array
from ..numerics.interior import weighted_centre
from ..numerics.linear import cholesky, firm_cholesky
from ..numerics.progress import tick
from ..numerics.tolerances import TINY, TINY_DAMPING, TO_THE_WALL
from .minimax_points import Candidates, Hypothesis

LIMIT_RHO = 1e30  # stands for ρ = ∞ at η = 0
ACCURACY = 1e-11  # of the value
LEAST_VALUE = 1e-3  # a smaller value is found to the same absolute accuracy as this one
SETTLING = 1e-3  # of the value: beyond this error no point leaves the list
NEARLY_DONE = 1e-7  # of the value: beyond this error only a few steps that do not help are tried
SHORT_STEP = 0.3  # a sign that the list lacks some point
WELL_BACK = 0.7  # of the way to a wall that cuts a step by more than half
LAG = 0.05  # the gap is aimed no lower than this share of the residuals, or it would close on the wrong point
FIRM_PIVOT = 0.01  # of its column's size: single precision is then enough
CHUNK = 384  # rows: enough for a matrix product to run at full speed


class Minimax(NamedTuple):
    multipliers: list[Array]  # of ℓ₀ and ℓ₁
    rho: float
    members: list[Array]  # the least-favourable weights on each class's rows
    steps: int


def solve_minimax(null: Hypothesis, alternative: Hypothesis, eta: float, max_steps: int) -> Minimax:
    if null.law is not None and (rows := alternative.rows) is not None and not eta:  # μ is the null law itself
        mu = np.bincount(alternative.shared, null.law / null.law.sum(), len(rows))
        found = weighted_centre(rows[:], rows.offsets, mu, max_steps)
        return Minimax([np.zeros(0), found.point], LIMIT_RHO, [np.zeros(0), found.multipliers], found.steps)
    points = Candidates(null, alternative)
    path, least, stale, length = _Path(points, eta), math.inf, 0, 1.0
    best, steady = (path.multipliers, path.rho, path.listed, path.weights), (0.0, 0.0)
    for steps in range(max_steps + 1):
        is_done = path.error <= ACCURACY * path.size or stale > (4 if least < NEARLY_DONE * path.size else 100)
        # A list that lacked nothing is trusted for as long as the steps go well, until the error is much smaller.
        is_trusted = length > SHORT_STEP and steady[0] < path.error <= steady[1]
        is_due = is_done or not (is_trusted or (steps - 1) % points.period)
        if steps and is_due and not points.are_all_listed:
            if path.relist(may_drop=steps <= 40 and path.error > SETTLING * path.size):
                least, stale, is_done, steady = math.inf, 0, False, (0.0, 0.0)
            else:
                steady = path.error / 30, path.error
        stale = 0 if path.error < 0.9 * least else stale + 1
        if path.error < least:
            best, least = (path.multipliers, path.rho, path.listed, path.weights), path.error
        if is_done or steps == max_steps or not math.isfinite(path.error):
            break
        tick()
        length = path.step()
    multipliers, rho, listed, weights = best
    # A retreat that costs no more than the accuracy keeps each ℓ clear of zero, where rounding would ruin its log.
    return Minimax([part * (1 - ACCURACY) for part in multipliers], rho, points.members(listed, weights), steps)


class _Path:
    """The unknowns y = (ρλ₀, λ₁, ρ, t); and at the listed points, z = (b, a, the score's slack) and the multipliers x.

    Arrays over the points have a row for each of the three constraints, or for the two walls.
    """

    def __init__(self, points: Candidates, eta: float) -> None:
        self.points, self.eta = points, eta
        self.law = next((side.law for side in points.sides if side.law is not None), None)
        self.y = np.append(np.zeros(sum(points.widths)), [max(1.0, eta**-0.25) if eta else LIMIT_RHO, -1.0])
        self._is_rough = len(self.y) > 100  # single precision is worth trying
        self._list(points.first())
        self.z = np.vstack([self.held[:2] - self.offsets, np.ones(len(self.listed))])
        self.x = self.held / self._slacks() / (len(self.listed) - 1)
        self.ratios = np.zeros((2, len(self.listed)))
        if self.law is not None:
            self.x[2, : points.shared] = self.law / self.law.sum() + self.x[2, : points.shared] / (1 + self._power)
        self._linearise()

    @property
    def rho(self) -> float:
        return float(self.y[-2])

    @property
    def multipliers(self) -> list[Array]:
        return [self.y[: self.points.widths[0]] / self.rho, self.y[self.points.widths[0] : -2]]

    @property
    def _units(self) -> Array:
        """The power of each ℓ in the score, which is also the unit of b and of a."""
        return np.array([[self.rho], [1.0]])

    @property
    def _power(self) -> float:
        """That of a single law's ℓ."""
        if self.law is None:
            return 0.0
        return 1.0 if 0 in self.points.classes else self.rho

    def _list(self, listed: Array) -> None:
        """Where a point lacks a constraint, `held` is zero, and so are its row and its multiplier."""
        self.listed, self.held, self.offsets = listed, np.zeros((3, len(listed))), np.zeros((2, len(listed)))
        self.rows: list[Array] = []
        for k, width in enumerate(self.points.widths):
            self.rows.append(np.zeros((len(listed), width)))
            if rows := self.points.classes.get(k):
                where, at = self.points.on_side(k, listed)
                self.held[k, where], self.offsets[k, where] = 1.0, at < rows.size
                for part in _chunks(len(at), width):
                    self.rows[k][where[part]] = rows[at[part]]
        self.held[2], self.held[0, -1], self.offsets[0, -1] = listed < self.points.shared, 1.0, 1.0

    def relist(self, may_drop: bool) -> bool:
        """List the tightest points and the heaviest. Tells whether a point that had been left out was failing."""
        before, level, few = self.listed, self.gap / self.held.sum(), self.points.few
        kept = before[lowest(-self.weights.sum(axis=0), max(750, few))] if may_drop else before
        if not np.array_equal(listed := np.union1d(kept, self.points.tightest(self.multipliers, self.rho)), before):
            self._list(listed)
        at = np.minimum(np.searchsorted(before, listed), len(before) - 1)
        is_old, excess = before[at] == listed, self._excess(self.y)
        # A constraint that fails starts with as much slack as it lacks.
        ell = 1 + excess / self._units
        walls = np.where(ell > 0, excess, (np.clip(-ell, ACCURACY, 1.0) - 1) * self._units)
        slack = (self._units * self._logs(walls)).sum(axis=0) - self.y[-1]
        fails = (ell <= 0).any(axis=0) | (slack * self.held[2] < 0)
        slack = np.where(self.held[2], np.maximum(abs(slack), 3 * level / self.x[2].max()), 1.0)
        self.z = np.where(is_old, self.z[:, at], np.vstack([walls, slack]))
        self.ratios = self.ratios[:, at] * is_old
        self.x = np.where(is_old, self.x[:, at], self.held * level / self._slacks())
        self._linearise()
        return bool(fails[~is_old].any())

    def _slacks(self) -> Array:
        slacks = self.z + (1 - self.held)
        slacks[:2] += self.offsets * self._units
        return slacks

    def _excess(self, y: Array) -> Array:
        return np.array([self.rows[0] @ y[: self.points.widths[0]], self.rows[1] @ y[self.points.widths[0] : -2]])

    def _logs(self, z: Array) -> Array:
        """log ℓ₀ and log ℓ₁ at the shared points, and zero elsewhere."""
        logs = np.log1p(z[:2] * self.held[2] / self._units)
        if self.law is not None:
            logs[int(0 in self.points.classes), : len(self.law)] = np.log(self.x[2, : len(self.law)] / self.law)
        return logs

    def _linearise(self) -> None:
        """The slopes and the residuals here, and how far they are from a solution's."""
        (rho, t), mu, shared = self.y[-2:], self.x[2], self.held[2]
        self.slacks, (log0, log1) = self._slacks(), self._logs(self.z)
        self.slopes = self.held[:2] * shared * self._units / self.slacks[:2]  # of the score, in b and in a
        self.by_rho = log0 - self.z[0] * shared / self.slacks[0]
        # μ/ℓ is far from linear where ℓ is small, so it too is an unknown of its own, which lags behind its definition.
        self.ratios = np.where(self.ratios > 0, self.ratios, mu * self.slopes)
        self.weights, self.lags = self.ratios + self.x[:2], mu * self.slopes - self.ratios  # π⁰ and π¹
        self.residuals = np.vstack([self._excess(self.y) - self.z[:2], shared * (log1 + rho * log0 - t - self.z[2])])
        self.gap, self.size = float(np.vdot(self.x, self.slacks)), max(abs(t - rho * self.eta), LEAST_VALUE)
        price = self.eta * (1 + min(self.gap / self.held.sum(), SETTLING))  # the excess bounds ρ where β(η) jumps
        price += 0.0 if 0 in self.points.classes else mu.sum() - 1
        self.gradient = self._gathered(
            self.weights, mu * self.by_rho + self.x[0] * self.offsets[0] + self.lags[0] * self.z[0] / rho, mu
        )
        self.gradient[-2:] += -price, 1.0
        self.error = self.gap + np.vdot(self.weights, abs(self.residuals[:2])) + mu @ abs(self.residuals[2])
        self.error += np.vdot(abs(self.lags), np.minimum(abs(self.z[:2]), self.slacks[:2]))
        self.error += abs(self.gradient) @ abs(self.y) + min(self.size, 1.0) * abs(self.gradient).max()

    def _gathered(self, weights: Array, by_rho: Array, mu: Array) -> Array:
        """The Lagrangian's gradient, from each point's share of it."""
        ends = [by_rho.sum() if self.eta else 0.0, -mu.sum()]
        return np.concatenate([weights[0] @ self.rows[0], weights[1] @ self.rows[1], ends])

    def step(self) -> float:
        """Returns its length."""
        from scipy.linalg import lapack

        x, slacks, slopes, offsets, power = self.x, self.slacks, self.slopes, self.offsets[0], self._power
        stiffness, bends, ratio, divisor = x / slacks, self.ratios / slacks[:2], self.z[0] / self.rho, x + TINY
        stiffness[2] = x[2] / (slacks[2] + power)  # raising μ raises a single law's ℓ, and so the score
        triangle = self._factor(partial(self._hessian, stiffness, bends, ratio))

        def changes(dy: Array, goals: Array) -> tuple[Array, ...]:
            """Those of z, the slacks, x and π, and each point's share of the slope in ρ."""
            dz = self.residuals.copy()
            if dy.any():
                dz[:2] += self._excess(dy)
            dz[2] += (slopes * dz[:2]).sum(axis=0) + self.by_rho * dy[-2] - self.held[2] * dy[-1]
            ds = dz.copy()
            ds[0] += offsets * dy[-2]
            dx = stiffness * (goals - ds)
            if power:
                dz[2] = ds[2] = dz[2] + power * dx[2] / divisor[2]
            bent = bends * dz[:2] - self.lags
            bent[0] -= bends[0] * ratio * dy[-2]
            d_pi, by_rho = dx[2] * slopes + dx[:2] - bent, dx[2] * self.by_rho + dx[0] * offsets + ratio * bent[0]
            return dz, ds, dx, d_pi, by_rho

        goals = -slacks  # how each slack would have to change if its multiplier did not
        for predictor in (True, False):
            dz, ds, dx, d_pi, by_rho = changes(dy := np.zeros(len(self.y)), goals)
            for _ in range(1 if predictor or self.gap > NEARLY_DONE else 2):  # stiff points magnify rounding: refine
                dy = dy + lapack.dpotrs(triangle, self.gradient + self._gathered(d_pi, by_rho, dx[2]))[0]
                dz, ds, dx, d_pi, by_rho = changes(dy, goals)
            shrink = max(-(dx / divisor).min(), -(ds / slacks).min())
            # A step that is cut short keeps well back, or the next ones would crawl along the wall that it met.
            wall = TO_THE_WALL if shrink < 2 else WELL_BACK
            step = 1 / max(1.0, shrink if predictor else shrink / wall)
            if predictor:
                share = (np.vdot(x + step * dx, slacks + step * ds) / self.gap) ** 3
                level = min(max(share, 1e-3, LAG * (self.error / self.gap - 1)), 1.0) * self.gap / self.held.sum()
                goals = self.held * (level - step * dx * ds) / divisor - slacks
        self.y, self.z, self.x = self.y + step * dy, self.z + step * dz, x + step * dx
        self.ratios = np.maximum(self.ratios + step * (d_pi - dx[:2]), self.ratios / 100)
        self._linearise()
        return step

    def _factor(self, hessian: Callable[[type], Array]) -> Array:
        """Cholesky's: in single precision for as long as that serves, and then with just enough damping to exist."""
        if self._is_rough and self.gap > SETTLING * self.size:
            if (triangle := firm_cholesky(hessian(np.float32).T, FIRM_PIVOT)) is not None:
                return triangle
        self._is_rough = False
        upper = hessian(np.float64)
        diagonal = upper.diagonal().copy()
        for damping in EPS * 100.0 ** np.arange(8):
            upper.flat[:: len(upper) + 1] = diagonal * (1 + damping) + TINY_DAMPING
            if (triangle := cholesky(upper.T)) is not None:
                return triangle
        return np.full(upper.shape, np.nan)  # which ends the path at its best point so far

    def _hessian(self, stiffness: Array, bends: Array, ratio: Array, kind: type) -> Array:
        """The upper half of the matrix in the equations for the step in y."""
        hessian, firm, slopes = np.zeros((len(self.y),) * 2), stiffness[2], self.slopes
        v, u = slice(self.points.widths[0]), slice(self.points.widths[0], -2)
        roots = np.sqrt(firm * slopes**2 + stiffness[:2] + bends) + TINY
        coupling = firm * slopes[0] * slopes[1] / roots[0] / roots[1]
        for part in _chunks(len(firm), len(self.y)):
            first, second = (np.multiply(self.rows[k][part], roots[k, part, None], dtype=kind) for k in (0, 1))
            hessian[v, v] += first.T @ first
            hessian[u, u] += second.T @ second
            if self.law is None:
                second *= coupling[part, None].astype(kind)
                hessian[v, u] += first.T @ second
        ends = np.array([self.by_rho, -self.held[2]])  # the score's slopes in ρ and in t
        across = firm * slopes[:, None] * ends
        across[0, 0] += stiffness[0] * self.offsets[0] - bends[0] * ratio
        hessian[:-2, -2:] = np.hstack([across[0] @ self.rows[0], across[1] @ self.rows[1]]).T
        hessian[-2:, -2:] = (firm * ends) @ ends.T
        hessian[-2, -2] += stiffness[0] @ self.offsets[0] + bends[0] @ ratio**2
        if not self.eta:  # ρ is held
            hessian[-2], hessian[:, -2], hessian[-2, -2] = 0.0, 0.0, 1.0
        return hessian


def _chunks(length: int, width: int) -> list[slice]:
    step = max(CHUNK, CHUNK**2 // 2 // max(width, 1))
    return [slice(start, start + step) for start in range(0, length, step)]
