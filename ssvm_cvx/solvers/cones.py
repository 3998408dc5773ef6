"""NEWTON for a conic form: min c·x + ½x·Px, with b − Ax in a product of linear, second-order and exponential cones.

Each curved cone is taken as a smooth constraint g(s) = w ≥ 0, where g is concave and homogeneous, and primal-dual
Newton steps are taken on that. They do not depend on any entry's units, so a mass of 1e-20 is as easy as 1.
"""

from __future__ import annotations

from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..numerics.floats import EPS, Array
from ..numerics.progress import tick
from ..numerics.saddle import Saddle

MAX_STEPS = 200
FLOOR = 1e-14  # an error this small is enough, whatever the value
TO_THE_WALL = 0.99


class Linearised(NamedTuple):
    """The cones near a point. `slacks` = (linear rows, y and z of each exponential cone, t of each second-order
    cone, and then each cone's w) are what must stay positive."""

    walls: Any  # their slopes in −x
    residual: Array  # what b − Ax makes them, less what they are
    bends: Any  # rows whose weighted squares add up to the Lagrangian's Hessian
    weights: Array
    drift: Array  # how the residuals of y, z and t would turn the bends
    gradient: Any  # of each g, in the rows of the cones
    turning: Any  # the bends, in those rows


class Cones:
    def __init__(self, data: dict[str, Any]) -> None:
        dims, matrix = data["dims"], sparse.csr_array(data["A"])
        self.equations, self.target = matrix[: dims.zero], data["b"][: dims.zero]
        self.rows, self.b = matrix[dims.zero :], data["b"][dims.zero :]
        lengths = np.array(dims.soc, int)
        self.heads = dims.nonneg + np.cumsum(lengths) - lengths
        self.owners = np.repeat(np.arange(len(lengths)), lengths - 1)
        self.tails = np.setdiff1d(dims.nonneg + np.arange(lengths.sum()), self.heads)
        self.firsts = dims.nonneg + lengths.sum() + 3 * np.arange(dims.exp)
        self.positive = np.concatenate([np.arange(dims.nonneg), self.firsts + 1, self.firsts + 2, self.heads])
        self.cuts = np.cumsum([dims.nonneg, dims.exp, dims.exp, len(lengths), dims.exp])
        self.count = self.cuts[-1] + len(lengths)

    def start(self) -> tuple[Array, Array]:
        """Slacks and prices. An entry that is a positive constant starts at its value, however small."""
        slacks, given = np.ones(self.count), self.b[self.positive]
        slacks[: self.cuts[2]] = max(len(self.firsts), 1) ** -0.5
        is_constant = (np.diff(self.rows[self.positive].indptr) == 0) & (given > 0)
        slacks[: len(given)] = np.where(is_constant, given, np.maximum(slacks[: len(given)], given))
        return slacks, max(len(self.firsts), 1) ** -0.5 / slacks

    def _matrix(self, count: int, *entries: tuple[Array, Array, Any]) -> Any:
        rows, columns, values = (np.concatenate(parts) for parts in zip(*entries, strict=True))
        return sparse.csr_array((values, (rows, columns)), shape=(count, len(self.b)))

    def near(self, x: Array, slacks: Array, prices: Array, theta: Array) -> Linearised:
        s = self.b - self.rows @ x
        (_, y, z, t, _, _), (*_, on_exp, on_soc) = np.split(slacks, self.cuts), np.split(prices, self.cuts)
        off = np.zeros(len(s))
        off[self.positive] = s[self.positive] - slacks[: len(self.positive)]
        e, q, k, ones = np.arange(len(y)), np.arange(len(t)), np.arange(len(self.tails)), np.ones(len(y))
        log, ratios = np.log(theta), s[self.tails] / t[self.owners]
        gradient = self._matrix(  # g is −x − y log(y/z), or t − ‖v‖²/t
            len(y) + len(t),
            (e, self.firsts, -ones),
            (e, self.firsts + 1, -log - 1),
            (e, self.firsts + 2, theta),
            (len(y) + q, self.heads, 1 + np.bincount(self.owners, ratios**2, len(t))),
            (len(y) + self.owners, self.tails, -2 * ratios),
        )
        bends = self._matrix(
            len(y) + len(k),
            (e, self.firsts + 1, 1 / (theta * z)),
            (e, self.firsts + 2, -1 / z),
            (len(y) + k, self.tails, np.ones(len(k))),
            (len(y) + k, self.heads[self.owners], -ratios),
        )
        return Linearised(
            sparse.vstack([self.rows[self.positive], gradient @ self.rows], format="csr"),
            np.append(s[self.positive], gradient @ s) - slacks,
            bends @ self.rows,
            np.append(on_exp * theta * z, 2 * (on_soc / t)[self.owners]),
            bends @ off + np.append(y / (theta * z) - 1, np.zeros(len(k))),
            gradient,
            bends,
        )

    def turned(self, theta: Array, change: Array, prices: Array, aimed: Array) -> Array:
        """The new θ. The log curves away from a step, which the prices of y take up, in place, as far as they can."""
        _, on_y, on_z, _, on_w, _ = np.split(prices, self.cuts)
        theta = theta * (1 + change)
        on_y[:] = np.clip(aimed[self.firsts + 1] + on_w * (np.log(theta) + 1), on_y / GIVE, on_y * GIVE)
        on_z[:] = np.clip(aimed[self.firsts + 2] - on_w * theta, on_z / GIVE, on_z * GIVE)
        return theta

    def multipliers(self, here: Linearised, prices: Array) -> Array:
        found = here.gradient.T @ prices[len(self.positive) :]
        found[self.positive] += prices[: len(self.positive)]
        return found


def solve_cones(data: dict[str, Any], accuracy: float, max_steps: int) -> dict[str, Any]:
    """It reads the data that CVXPY prepares for SCS, and answers as SCS does."""
    cones, c, system = Cones(data), data["c"], Saddle()
    square = sparse.csr_array(data["P"]) if "P" in data else sparse.csr_array((len(c), len(c)))
    x, duals, (slacks, prices) = np.zeros(len(c)), np.zeros(len(cones.target)), cones.start()
    theta = np.divide(*np.split(slacks, cones.cuts)[1:3])
    best, least, stale = dict[str, Any](), np.inf, 0
    for steps in count():
        here = cones.near(x, slacks, prices, theta)
        unmet = cones.target - cones.equations @ x
        pull = c + square @ x + cones.equations.T @ duals + here.walls.T @ prices
        gap, value = slacks @ prices, c @ x + x @ (square @ x) / 2
        astray = abs(unmet) @ (1 + abs(duals)) + abs(here.residual) @ prices + abs(pull) @ abs(x)
        error = gap + astray + max(abs(pull).max(), abs(here.residual).max(initial=0.0)) / 100
        stale = 0 if error < 0.8 * least else stale + 1
        if error < least or not best:
            best, least = {"x": x, "y": np.append(duals, cones.multipliers(here, prices)), "value": value}, error
        patience = 4 if least < 1e-9 * (1 + abs(value)) else 25
        if (
            error <= accuracy * abs(value) + FLOOR
            or stale > patience
            or steps >= min(max_steps, MAX_STEPS)
            or not error < 1e30
        ):
            break
        tick()
        rows = sparse.vstack([cones.equations, here.walls, here.bends], format="csr")
        try:
            system.factor(square, rows, np.concatenate([np.full(len(unmet), np.inf), prices / slacks, here.weights]))
        except RuntimeError:  # it is singular, or no longer finite
            break
        goal = np.zeros(len(slacks))
        for predictor in (True, False):  # Mehrotra's
            dx, v = system.solve(-pull, np.concatenate([unmet, here.residual + slacks - goal / prices, here.drift]))
            d_duals, d_prices, turns = np.split(v, np.cumsum([len(unmet), len(slacks)]))
            d_slacks = (goal - slacks * d_prices) / prices - slacks
            shrink = max((-d_slacks / slacks).max(initial=0.0), (-d_prices / prices).max(initial=0.0))
            change = -turns[: len(theta)] / here.weights[: len(theta)]
            shrink = max(shrink, (-change).max(initial=0.0))
            if predictor:
                step = 1 / max(shrink, 1.0)
                centring = np.clip(
                    ((slacks + step * d_slacks) @ (prices + step * d_prices) / (gap or 1.0)) ** 3, CMIN, 1
                )
                level = max(centring * gap, min(ASTRAY * astray, gap), accuracy * abs(value) / 5) / max(len(slacks), 1)
                goal = np.maximum(level - step**2 * d_slacks * d_prices, level / 10)
        step = min(1.0, TO_THE_WALL / max(shrink, EPS))
        aimed = cones.multipliers(here, prices + step * d_prices) + step * (here.turning.T @ turns)
        x, duals = x + step * dx, duals + step * d_duals
        slacks, prices = slacks + step * d_slacks, prices + step * d_prices
        theta = cones.turned(theta, step * change, prices, aimed)
    status = 1 if least <= 100 * (accuracy * abs(best["value"]) + FLOOR) else 2
    info = {"status_val": status, "pobj": best["value"], "iter": steps, "solve_time": 0.0, "setup_time": 0.0}
    return best | {"info": info}


CMIN = 1e-3
ASTRAY = 1e-2
GIVE = 4.0
