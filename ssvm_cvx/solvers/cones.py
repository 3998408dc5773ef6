"""NEWTON for a conic form: min c·x + ½x·Px, with b − Ax in a product of linear, second-order and exponential cones.

A curved cone is the set where some concave g(s) ≥ 0, and so the envelope of g's tangent planes. Each cone keeps one
tangent as an unknown of its own, beside the slacks and their prices, and Newton's method moves them all together.
No step depends on the units of an entry, so a mass of 1e-20 is as easy as a mass of 1.

    exponential    (x, y, z)    g = −x − y log(y/z)    the tangent is θ = y/z
    second-order   (t, v)       g = t − ‖v‖²/t         the tangent is v/t
"""

from __future__ import annotations

from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..numerics.floats import EPS, Array
from ..numerics.progress import tick
from ..numerics.saddle import Saddle
from ..numerics.tolerances import NO_GAP, TO_THE_WALL

MAX_STEPS = 200
FIRST_PRICE = 30.0  # a start that is too small costs many steps, and one that is too large only a few
FAR = 100.0  # times the upper quartile of its equation: an entry beyond this is an outlier's
GIVE = 4.0  # the factor by which a price may be moved to take up the curvature of a log


class Point(NamedTuple):
    """The slacks are: the linear rows; y and then z of each exponential cone; t of each other; and each cone's g."""

    x: Array
    duals: Array  # of the equations
    slacks: Array
    prices: Array
    tangents: Array


class Linearised(NamedTuple):
    walls: sparse.csr_array  # the slacks' slopes in −x
    residual: Array  # what b − Ax makes the slacks, less what they are
    bends: sparse.csr_array  # in the cones' rows: their weighted squares add up to the Lagrangian's Hessian
    weights: Array
    drift: Array  # how far the tangents are from those at b − Ax
    planes: sparse.csr_array  # the tangent planes, in the cones' rows


class Cones:
    def __init__(self, data: dict[str, Any]) -> None:
        dims, matrix = data["dims"], sparse.csr_array(data["A"])
        self.equations, self.target = matrix[: dims.zero], data["b"][: dims.zero]
        self.rows, self.b = matrix[dims.zero :], data["b"][dims.zero :]
        lengths = np.array(dims.soc, int)
        self.heads = dims.nonneg + np.cumsum(lengths) - lengths
        self.tails = np.setdiff1d(dims.nonneg + np.arange(lengths.sum()), self.heads)
        self.owners = np.repeat(np.arange(len(lengths)), lengths - 1)
        self.firsts = dims.nonneg + lengths.sum() + 3 * np.arange(dims.exp)
        self.positive = np.concatenate([np.arange(dims.nonneg), self.firsts + 1, self.firsts + 2, self.heads])
        self.positive_rows = self.rows[self.positive]
        self.cuts = np.cumsum([dims.nonneg, dims.exp, dims.exp, len(lengths), dims.exp])

    def start(self) -> Point:
        """A positive constant starts at its value, however small. An outlier's weight starts small."""
        slacks, given, unit = np.ones(self.cuts[-1] + len(self.heads)), self.b[self.positive], len(self.firsts) or 1
        slacks[: self.cuts[2]] = unit**-0.5
        is_constant = (np.diff(self.positive_rows.indptr) == 0) & (given > 0)
        slacks[: len(given)] = np.where(is_constant, given, np.maximum(slacks[: len(given)], given))
        alone = np.flatnonzero((np.diff(self.positive_rows.indptr) == 1) & (given == 0))
        slacks[alone] /= self._leverage()[self.positive_rows[alone].indices]
        tangents = np.append(np.divide(*np.split(slacks, self.cuts)[1:3]), np.zeros(len(self.tails)))
        x, duals = np.zeros(self.rows.shape[1]), np.zeros(len(self.target))
        return Point(x, duals, slacks, FIRST_PRICE * unit**-0.5 / slacks, tangents)

    def _leverage(self) -> Array:
        """For each unknown, by how much it would outweigh the others in a long equation, or else 1."""
        found, rows = np.ones(self.rows.shape[1]), self.equations
        for row in np.flatnonzero(np.diff(rows.indptr) > 16):
            entries = slice(*rows.indptr[row : row + 2])
            sizes = abs(rows.data[entries])
            np.maximum.at(found, rows.indices[entries], sizes / (FAR * np.quantile(sizes, 0.75) or np.inf))
        return found

    def _matrix(self, height: int, *entries: tuple[Array, Array, Array]) -> sparse.csr_array:
        rows, columns, values = (np.concatenate(parts) for parts in zip(*entries, strict=True))
        return sparse.csr_array((values, (rows, columns)), shape=(height, len(self.b)))

    def near(self, point: Point) -> Linearised:
        _, y, z, t, _, _ = np.split(point.slacks, self.cuts)
        *_, on_exp, on_soc = np.split(point.prices, self.cuts)
        s, (theta, ratios) = self.b - self.rows @ point.x, np.split(point.tangents, [len(y)])
        e, q, k = np.arange(len(y)), len(y) + np.arange(len(t)), len(y) + np.arange(len(ratios))
        planes = self._matrix(
            len(y) + len(t),
            (e, self.firsts, -np.ones(len(y))),
            (e, self.firsts + 1, -np.log(theta) - 1),
            (e, self.firsts + 2, theta),
            (q, self.heads, 1 + np.bincount(self.owners, ratios**2, len(t))),
            (q[self.owners], self.tails, -2 * ratios),
        )
        bends = self._matrix(
            len(y) + len(k),
            (e, self.firsts + 1, 1 / (theta * z)),
            (e, self.firsts + 2, -1 / z),
            (k, self.tails, 1 / t[self.owners]),
            (k, self.heads[self.owners], -ratios / t[self.owners]),
        )
        walls = sparse.vstack([self.positive_rows, planes @ self.rows], format="csr")
        weights = np.append(on_exp * theta * z, 2 * (on_soc * t)[self.owners])
        return Linearised(
            walls, np.append(s[self.positive], planes @ s) - point.slacks, bends, weights, bends @ s, planes
        )

    def multipliers(self, here: Linearised, prices: Array) -> Array:
        """One for each of the cones' rows."""
        found = here.planes.T @ prices[len(self.positive) :]
        found[self.positive] += prices[: len(self.positive)]
        return found

    def moved(self, point: Point, here: Linearised, step: Point) -> Point:
        """The step's tangents are relative changes of θ. The log curves away from it, which y's price takes up."""
        x, duals, slacks, prices = (mine + change for mine, change in zip(point[:4], step[:4], strict=True))
        aimed = self.multipliers(here, prices) - here.bends.T @ (here.weights * step.tangents)
        (theta, ratios), (growth, shift) = (np.split(part.tangents, [len(self.firsts)]) for part in (point, step))
        theta, (_, on_y, on_z, _, on_g, _) = theta * (1 + growth), np.split(prices, self.cuts)
        on_y[:] = np.clip(aimed[self.firsts + 1] + on_g * (np.log(theta) + 1), on_y / GIVE, on_y * GIVE)
        on_z[:] = np.clip(aimed[self.firsts + 2] - on_g * theta, on_z / GIVE, on_z * GIVE)
        return Point(x, duals, slacks, prices, np.append(theta, ratios + shift))


def solve_cones(data: dict[str, Any], accuracy: float, max_steps: int) -> dict[str, Any]:
    """It reads the data that CVXPY prepares for SCS, and answers as SCS does."""
    cones, c, system = Cones(data), data["c"], Saddle()
    square = sparse.csr_array(data["P"]) if "P" in data else sparse.csr_array((len(c), len(c)))
    point, best, least = cones.start(), dict[str, Any](), np.inf
    marks, progressed = (np.inf, np.inf), 0  # the error and the infeasibility at the last step that made progress
    for steps in count():
        x, duals, slacks, prices, _ = point
        here, unmet = cones.near(point), cones.target - cones.equations @ x
        pull = c + square @ x + cones.equations.T @ duals + here.walls.T @ prices
        gap, value, outside = float(slacks @ prices), c @ x + x @ (square @ x) / 2, abs(here.residual).max(initial=0.0)
        astray = abs(unmet) @ (1 + abs(duals)) + abs(here.residual) @ prices + abs(pull) @ abs(x)
        error = gap + astray + max(abs(pull).max(), outside) / 100
        if error < 0.8 * marks[0] or 1e-9 < outside < 0.5 * marks[1]:
            marks, progressed = (min(error, marks[0]), min(outside, marks[1])), steps
        if error < least or not best:
            best, least = {"x": x, "y": np.append(duals, cones.multipliers(here, prices)), "value": value}, error
        is_stuck = steps - progressed > (4 if least < 1e-9 * (1 + abs(value)) else 20)
        if not accuracy * abs(value) + NO_GAP < error < 1e30 or is_stuck or steps >= min(max_steps, MAX_STEPS):
            break
        tick()
        rows = sparse.vstack([cones.equations, here.walls, here.bends @ cones.rows], format="csr")
        stiffness = np.concatenate([np.full(len(unmet), np.inf), prices / slacks, here.weights])
        try:
            system.factor(square, rows, stiffness, len(here.weights))
        except RuntimeError:  # it is singular, or no longer finite
            break
        least_gap = max(min(astray / 100, gap), accuracy * abs(value) / 5)  # no use in running ahead of the residuals
        point = cones.moved(point, here, _step(system, point, here, pull, unmet, least_gap, len(cones.firsts)))
    status = 1 if least <= 100 * (accuracy * abs(best["value"]) + NO_GAP) else 2
    info = {"status_val": status, "pobj": best["value"], "iter": steps, "solve_time": 0, "setup_time": 0}
    return best | {"info": info}


def _step(
    system: Saddle, point: Point, here: Linearised, pull: Array, unmet: Array, least_gap: float, thetas: int
) -> Point:
    """Mehrotra's predictor and corrector, as far as the slacks, the prices and each θ stay positive."""
    slacks, prices = point.slacks, point.prices

    def towards(products: Array | float) -> tuple[Point, float]:
        dx, v = system.solve(-pull, np.concatenate([unmet, here.residual + slacks - products / prices, here.drift]))
        d_duals, d_prices, turns = np.split(v, np.cumsum([len(unmet), len(slacks)]))
        step = Point(dx, d_duals, (products - slacks * d_prices) / prices - slacks, d_prices, -turns / here.weights)
        falls = np.concatenate([step.slacks / slacks, d_prices / prices, step.tangents[:thetas]])
        return step, 1 / max(-falls.min(initial=0.0), EPS)

    step, reach = towards(0.0)
    reach, gap = min(reach, 1.0), slacks @ prices
    centring = np.clip(((slacks + reach * step.slacks) @ (prices + reach * step.prices) / (gap or 1.0)) ** 3, 1e-3, 1)
    level = max(centring * gap, least_gap) / max(len(slacks), 1)
    step, reach = towards(np.maximum(level - reach**2 * step.slacks * step.prices, level / 10))
    return Point(*(min(1.0, TO_THE_WALL * reach) * change for change in step))
