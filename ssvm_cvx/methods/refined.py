"""A program on densities is solved on nodes that were refined until its value settled, and the bracket is widened."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ..hypotheses.base import Setting
from ..model.continuous import Columns
from ..model.distributions import Distribution
from ..programs.method import Method
from ..proof.claim import Problem
from ..results.certificate import Bounds, Evidence
from ..solvers.conic import Conic


class Settled(NamedTuple):
    method: Any  # on the nodes
    error: float
    primal_error: float = math.inf  # a smaller one, if the primal's objective is the same under the density


class Refined(Method):
    first: Any  # the method on coarse nodes, which is enough to show the program

    @abstractmethod
    def settle(self) -> Settled:
        """Or raise SolveError."""

    @cached_property
    def settled(self) -> Settled:
        with np.errstate(all="ignore"):
            return self.settle()

    @property
    def _latest(self) -> Any:
        return self.settled.method if "settled" in vars(self) else self.first

    def __getattr__(self, name: str) -> Any:
        """What a quantity reads from its own kind of method."""
        if name.startswith("_") or name in ("first", "settled"):
            raise AttributeError(name)
        return getattr(self._latest, name)

    def at(self, eta: float | None) -> Self:
        other = super().at(eta)
        vars(other).pop("settled", None)
        return other

    @property
    def laws(self) -> tuple[Distribution, ...]:  # type: ignore[override]
        return self._latest.laws

    @property
    def shape(self) -> tuple[int, int]:
        return self._latest.shape[0], self.first.shape[1]

    @property
    def leaves_out(self) -> bool:
        """Whether a tail has ruled some features out."""
        return isinstance(self._latest.features, Columns)

    @property
    def cells(self) -> int:
        return self._latest.cells

    @property
    def can_be_precise(self) -> bool:
        return self._latest.can_be_precise

    def setting(self, complete: bool) -> Setting:
        return (self.settled.method if complete else self._latest).setting(complete)

    def conic(self, run: Conic) -> Evidence:
        return self.settled.method.conic(run)

    def newton(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        return self.settled.method.newton(max_steps, tol)

    def _widened(self, found: Bounds) -> Bounds:
        error = self.settled.error
        words = f"a density is replaced by a quadrature, whose error is estimated at {error:.1e} and is in the bracket"
        floor = min(found.lower, 0.0) if found.lower < math.inf else math.inf
        below, above = (min(error, self.settled.primal_error), error)[
            :: -1 if getattr(self, "is_minimum", False) else 1
        ]
        return found._replace(
            lower=max(found.lower - below, floor),
            upper=found.upper + above,
            residuals={**found.residuals, "quadrature": error},
            convention="; ".join(filter(None, [words, found.convention])),
        )

    def bounds(self, evidence: Evidence) -> Bounds:
        return self._widened(self.settled.method.check(evidence))

    check = bounds

    def judge(self, evidence: Evidence, is_ours: bool, tol: float) -> tuple[Evidence, Bounds]:
        evidence, bounds = self.settled.method.judge(evidence, is_ours, tol / 4)
        return evidence, self._widened(bounds)

    def in_more_precision(
        self, evidence: Evidence, bounds: Bounds, steps: int, tol: float
    ) -> tuple[Evidence, Bounds, int]:
        method = self.settled.method
        evidence, bounds, steps = method.in_more_precision(evidence, method.check(evidence), steps, tol / 2)
        return evidence, self._widened(bounds), steps

    def why_unsettled(self) -> tuple[str, str]:
        return f"its quadrature is accurate only to {self.settled.error:.1e}", "pass a larger tol"

    def problem(self, evidence: Evidence) -> Problem:
        return replace(self._latest.problem(evidence), quadrature=True)

    def points(self, evidence: Evidence) -> dict[str, Any]:
        return self._latest.points(evidence)

    def found(self, evidence: Evidence, bounds: Bounds) -> Any:
        return self.settled.method.found(evidence, bounds)
