"""A program on densities is solved on points that were refined until its value settled, and the bracket is widened."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ..errors import SolveError
from ..hypotheses.base import Setting
from ..hypotheses.law_set import LawSet, densities_in, parts_of
from ..model.continuous import numbers
from ..model.densities import Density
from ..model.distributions import Distribution, check_distribution
from ..model.interval import Interval
from ..model.maps import columns
from ..model.points import Layout
from ..programs.attempts import Outcome, attempt
from ..programs.method import NEWTON_STEPS, Method
from ..proof.claim import Problem
from ..results.certificate import Bounds, Evidence
from ..solvers.conic import NEWTON, Conic, MissingConeError
from .composed import Composed

ENOUGH = 2e-7  # the largest relative error that is accepted of a solve, or of a tail
LEAST_ERROR = 2e-13  # an absolute one that is accepted whatever the value


class Settled(NamedTuple):
    method: Any  # on the points
    error: float
    primal_error: float = math.inf  # a smaller one, if the primal's objective is the same under the density
    outcome: Outcome | None = None  # of solving it


def allowed(value: float, share: float) -> float:
    return LEAST_ERROR + share * (abs(value) if value < math.inf else 0.0)


def disagreement(first: Bounds, second: Bounds) -> float:
    """Between two values. What a solver leaves open is in its own bracket."""
    return 0.0 if first.value == second.value else abs(first.value - second.value)


class Refined(Method):
    kind: Any
    first: Any  # the method on coarse points, which is enough to show the program
    caveat = ""  # what the bracket does not cover, for the solution's message
    is_plain = False

    def __init__(self, kind: Any, given: Mapping[str, Any], eta: float | None, build: Any) -> None:
        """`build` makes the ordinary method, from hypotheses whose densities are on points."""
        self.kind, self.eta, self.build = kind, eta, build
        self.given: dict[str, Any] = {
            name: h if isinstance(h, Density | LawSet) else check_distribution(h, name) for name, h in given.items()
        }
        self.densities = densities_in(*self.given.values())
        self.has_sets = any(isinstance(h, LawSet) for h in given.values())
        listed = [numbers(h, name) for name, h in self.given.items() if isinstance(h, Distribution)]
        for name, h in self.given.items():
            tables = h.tables() if isinstance(h, LawSet) else []
            listed += [columns(Layout(None, None).conform(table, name), name)[:, 0] for table in tables]
        self.atoms = np.concatenate([[], *listed])
        # A class on an interval has mass near the points of its own grid.
        classes = [p for h in given.values() for p in parts_of(h) if isinstance(getattr(p, "support", 0), Interval)]
        self.ends = np.concatenate([[], *(np.append(c.support.ends, np.sort(c.members.points)[::8]) for c in classes)])

    @abstractmethod
    def settle(self) -> Settled:
        """Or raise SolveError."""

    def solved(self, method: Any, tol: float, enough: float) -> Outcome | None:
        """The first outcome that is accurate enough. A conic solver has its turn only on a composed program."""
        for solver in (NEWTON, "CLARABEL")[: 1 + isinstance(method, Composed)]:
            with suppress(MissingConeError):
                if method.settles((outcome := attempt(method, solver, "dual", tol, {})).bounds, enough):
                    return outcome
        return None

    def failure(self, cause: str) -> SolveError:
        return SolveError(f"{self.kind.name} has no certified answer, because {cause}.")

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
    def cells(self) -> int:
        return self._latest.cells

    @property
    def can_be_precise(self) -> bool:
        return self._latest.can_be_precise

    def setting(self, complete: bool) -> Setting:
        return self.settled.method.setting(True).for_tiny_masses() if complete else self._latest.setting(False)

    def conic(self, run: Conic) -> Evidence:
        return self.settled.method.conic(run)

    def newton(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        method, known = self.settled.method, self.settled.outcome
        if known and known.attempt.solver == NEWTON and max_steps >= NEWTON_STEPS:
            if method.settles(known.bounds, tol / 4):
                return known.evidence, known.attempt.iterations or 0
        return method.newton(max_steps, tol)

    def _widened(self, found: Bounds) -> Bounds:
        error = self.settled.error
        words = f"a density is replaced by a quadrature, whose error is estimated at {error:.1e} and is in the bracket"
        floor = min(found.lower, 0.0) if found.lower < math.inf else math.inf
        primal_error = min(error, self.settled.primal_error)
        below, above = (error, primal_error) if getattr(self, "is_minimum", False) else (primal_error, error)
        return found._replace(
            lower=max(found.lower - below, floor),
            upper=found.upper + above,
            residuals={**found.residuals, "quadrature": error},
            convention="; ".join(filter(None, [words, self.caveat, found.convention])),
        )

    def bounds(self, evidence: Evidence) -> Bounds:
        """Another release or machine may have saved its points on other nodes. Then ours stand in for them."""
        ours = self.settled.outcome.evidence if self.settled.outcome else evidence
        for side in ("primal", "dual"):
            given, own = getattr(evidence, side), getattr(ours, side)
            if any(np.shape(point) != np.shape(own.get(name, point)) for name, point in given.items()):
                evidence = evidence._replace(**{side: own})
        return self._widened(self.settled.method.check(evidence))

    check = bounds

    def judge(self, evidence: Evidence, is_ours: bool, tol: float) -> tuple[Evidence, Bounds]:
        method, known = self.settled.method, self.settled.outcome
        is_known = known and evidence is known.evidence
        evidence, bounds = known[1:] if known and is_known else method.judge(evidence, is_ours, tol / 4)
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
        """The checker reads no more than that it is a quadrature."""
        return replace(self.first.problem(Evidence()), quadrature=True)

    def points(self, evidence: Evidence) -> dict[str, Any]:
        return {}

    def found(self, evidence: Evidence, bounds: Bounds) -> Any:
        return self.settled.method.found(evidence, bounds)
