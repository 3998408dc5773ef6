"""Newton's method on exact rows.

The unknowns, the rows and a change of basis are held in high precision. The rows in that basis are rounded to doubles,
and each step is found from those. Whenever the Hessian there becomes ill-conditioned, the basis is changed again.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from flint import arb_mat, ctx, fmpq, fmpq_mat, nmod_mat

from ...proof.verdict import PRECISION
from ..floats import Array
from ..progress import tick
from ..tolerances import DIAGONAL_SHIFT
from .terms import Affine, OutsideError, Terms

Build = Callable[..., Any]  # adds its terms, given them and each form; returns the dual weights
PRIME = 2**61 - 1


class StalledError(Exception):
    """The steps ran out, or made no progress."""


class Budget:
    def __init__(self, steps: int) -> None:
        self.limit, self.steps = steps, 0

    def spend(self) -> None:
        if self.steps >= self.limit:
            raise StalledError
        self.steps += 1
        tick()


def exact(rows: Array) -> fmpq_mat:
    return fmpq_mat(*rows.shape, rows.ravel().tolist())


def doubles(matrix: Any) -> Array:
    return np.array([float(entry) for entry in matrix.entries()]).reshape(matrix.nrows(), matrix.ncols())


def pivots(reduced: Any, rank: int) -> list[int]:
    """The leading columns of a matrix in reduced row echelon form."""
    found: list[int] = []
    for column in range(reduced.ncols()):
        if len(found) < rank and reduced[len(found), column] != 0:
            found.append(column)
    return found


class Newton:
    """Each form is an array of rationals, whose rows are affine functions of the unknowns with their constants last."""

    def __init__(self, forms: Sequence[Array], build: Build, budget: Budget) -> None:
        self.build, self.budget, self.cuts = build, budget, np.cumsum([len(form) for form in forms])[:-1]
        stacked = np.vstack(forms)
        whole = exact(stacked[:, :-1]).numer_denom()[0]
        self.width, self.used = whole.ncols(), pivots(*nmod_mat(whole, PRIME).rref())
        self.bits = 256 + min(2 * max((entry.bit_length() for entry in whole.entries()), default=0), 2048)
        with self.precision():
            self.rows, self.constants = arb_mat(exact(stacked[:, self.used])), arb_mat(exact(stacked[:, -1:]))
            self.basis, self.y = arb_mat(len(self.used), len(self.used), 1), arb_mat(len(self.used), 1)
            self.slopes, self.values = doubles(self.rows), doubles(self.constants)[:, 0]
        self.inverse = self.last = np.zeros(0)

    @contextmanager
    def precision(self) -> Iterator[None]:
        with PRECISION, ctx.workprec(self.bits):
            yield

    def unknowns(self, y: arb_mat | None = None) -> Array:
        """As rationals. Those that the others can stand in for are zero."""
        found = np.full(self.width, fmpq(0))
        for column, entry in zip(self.used, (self.y if y is None else y).entries(), strict=True):
            mantissa, exponent = entry.mid().man_exp()
            found[column] = fmpq(mantissa) * fmpq(2) ** int(exponent)
        return found

    def evaluate(self, tau: float, values: Array, slopes: Array) -> tuple[Terms, Any]:
        terms = Terms(slopes.shape[1], tau)
        return terms, self.build(terms, *map(Affine, np.split(values, self.cuts), np.split(slopes, self.cuts)))

    def direction(self, tau: float, predict: bool = False) -> tuple[Terms, Any, float]:
        """Find the next step, and return the terms, the dual weights and Newton's decrement.

        Just after τ falls, the old Hessian predicts where the barriers will move to, and the new one overshoots.
        """
        for _ in range(60):
            terms, duals = self.evaluate(tau, self.values, self.slopes)
            if predict or not self.used or self._factor(np.concatenate(terms.roots)):
                pull = terms.gradient @ self.inverse if self.used else terms.gradient
                self.last = -(self.inverse @ pull) if self.used else pull
                return terms, duals, float(np.sqrt(pull @ pull / tau))
        raise StalledError

    def _factor(self, roots: Array) -> bool:
        """Invert the Hessian's factor. If it is ill-conditioned, change the basis by it and return False."""
        scale = abs(roots).max(axis=0, initial=0.0)
        if not 0 < scale.min() <= scale.max() < np.inf:
            raise StalledError
        inverse = np.linalg.inv(np.linalg.qr(np.vstack([roots / scale, DIAGONAL_SHIFT * np.eye(len(scale))]), mode="r"))
        self.inverse = inverse / scale[:, None]
        if abs(inverse).max() < 1e4:
            return True
        with self.precision():
            self.basis = (self.basis * arb_mat(self.inverse.tolist())).mid()
            self.slopes = doubles(self.rows * self.basis)
        return False

    def step(self, length: float = 1.0) -> arb_mat:
        with self.precision():
            return self.basis * arb_mat(len(self.last), 1, (length * self.last).tolist())

    def advance(self, tau: float, decrement: float) -> None:
        self.budget.spend()
        length, before = 1.0 if decrement < 0.25 else self._search(tau), self.y
        for _ in range(30):  # the rounded step can cross a barrier that it was thought to stop at
            with self.precision():
                self.y = (before + self.step(length)).mid()
                self.values = doubles(self.rows * self.y + self.constants)[:, 0]
            if self._slope(tau, self.values, self.slopes[:, :1]) < np.inf:
                return
            length /= 2
        raise StalledError

    def _slope(self, tau: float, values: Array, change: Array) -> float:
        try:
            slope = float(self.evaluate(tau, values, change)[0].gradient[0])
        except OutsideError:
            return np.inf
        return np.inf if np.isnan(slope) else slope

    def _search(self, tau: float) -> float:
        """A length near the best. It reads only slopes, which keep their digits when the value has lost them.

        A step is stretched only if it can be stretched far. Whole steps settle the other rows while a far row's
        slack doubles, and it is then that the next one can go far; a small stretch would unsettle them again.
        """
        change = self.slopes @ self.last

        def slope(length: float) -> float:
            return self._slope(tau, self.values + length * change, change[:, None])

        if (at_one := slope(1.0)) < 0:
            length = 1.0
            while length < 1e12 and slope(16 * length) < 0:
                length *= 16
            return max(length / 2, 1.0)
        first, low, high = slope(0.0), 0.0, 1.0
        if at_one < -first / 4:
            return 1.0
        for _ in range(60):
            length = (low + high) / 2 if low else high / (2 if high > 0.1 else 8)
            low, high = (length, high) if (here := slope(length)) < 0 else (low, length)
            if low and (high - low < low / 4 or first / 4 < here < 0):
                return low
        raise StalledError


class Centre(NamedTuple):
    unknowns: Array
    duals: Any
    value: float


def follow(newton: Newton, tau: float, goal: float, negligible: float, floor: float = -np.inf) -> Centre:
    """Lower τ until the barriers cost a share `goal` of the value, or the value falls through the floor.

    If the steps stall on the way, the last central point is returned.
    """
    best, fall, predict = None, 16.0, False
    try:
        while True:
            steps, least, last = 0, np.inf, False
            while True:
                terms, duals, decrement = newton.direction(tau, predict)
                if terms.value < floor:
                    return Centre(newton.unknowns(), None, -np.inf)
                enough = (goal * abs(terms.value) + negligible) / max(terms.barriers, 1.0)
                last, idle = tau <= 1.5 * enough, least < min(decrement * 2, 0.3)
                if not predict and (decrement < (1e-7 if last else 0.3) or idle):
                    break
                if best is not None and steps > 150:
                    raise StalledError
                newton.advance(tau, np.inf if predict else decrement)
                steps, least, predict = steps + 1, np.inf if predict else min(least, decrement), False
            best = Centre(newton.unknowns(), duals, terms.value)
            if last:
                return best
            fall = min(fall * 4, 1e4) if steps <= 2 else 16.0
            tau, predict = max(tau / fall, enough), True
    except StalledError:
        if best is None:
            raise
        return best
