"""A bracket on the true value, and the points that prove it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..numerics.floats import Array

# Another machine may add in another order, and so move an end of the bracket by these shares of the value.
LAST_DIGITS = 1e-15
REORDERED = 1e-10  # but by no more than the bracket's width
NEGLIGIBLE = 1e-12  # a gap that is tight whatever the value


class Evidence(NamedTuple):
    """What a solver proposes: a point of each form, by the names of its variables."""

    primal: Mapping[str, Any] = {}
    dual: Mapping[str, Any] = {}
    face: Array | None = None  # a function of the features that separates the hulls, or exposes the face to work on
    exact: Mapping[str, Any] | None = None  # if the exact checker is to judge: the points that need more digits


class Bounds(NamedTuple):
    """What some evidence proves."""

    lower: float = 0.0
    upper: float = math.inf
    value: float = 0.0  # the primal objective
    regime: str = "optimal"  # the status, if the bracket is tight
    residuals: Mapping[str, float] = {}
    convention: str = ""  # what the bracket takes to be exact, though it holds only to within rounding

    @property
    def gap(self) -> float:
        return 0.0 if self.lower == self.upper else self.upper - self.lower


class Checkable(Protocol):
    def check(self, evidence: Evidence) -> Bounds: ...


@dataclass(frozen=True, eq=False)
class Certificate:
    """A primal point, a dual point, and the bracket that they give. No solver is trusted."""

    lower: float
    upper: float
    primal: Mapping[str, Any] = field(repr=False)
    dual: Mapping[str, Any] = field(repr=False)
    face: Array | None = field(repr=False)
    residuals: Mapping[str, float]
    quantity: Checkable = field(repr=False)
    tol: float = 1e-6
    convention: str = ""
    exact: Mapping[str, Any] | None = field(default=None, repr=False)

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.primal, self.dual, self.face, self.exact)

    def verify(self) -> bool:
        """Recompute the bracket from the data and the points, and say whether it is the one claimed."""
        try:
            found = self.quantity.check(self.evidence)
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):  # misshapen points prove nothing
            return False
        is_tight = found.gap <= self.tol * abs(found.value) + NEGLIGIBLE < math.inf
        if "quadrature" in found.residuals and is_tight:  # its nodes may have changed, so the brackets need only meet
            return bool(self.lower <= found.upper and found.lower <= self.upper)
        slack = LAST_DIGITS * min(abs(found.value), 1.0) + min(found.upper - found.lower, REORDERED * abs(found.value))
        claims = ((self.lower, found.lower), (self.upper, found.upper))
        return all(claimed == true or (np.isfinite(true) and abs(claimed - true) <= slack) for claimed, true in claims)
