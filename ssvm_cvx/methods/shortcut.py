"""What a structured hypothesis may offer in place of the general solver and the exact bracket."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any

from ..numerics.agreement import Duals
from ..numerics.floats import ROUNDING, norm
from ..results.certificate import Bounds, Evidence
from .tilts import fixed_side, weights_of

IN_DOUBLES = "doubles"  # marks a primal point whose bracket is a shortcut's


class Shortcut(ABC):
    """If its points do not settle the program, the general way is taken after all."""

    def __init__(self, method: Any) -> None:
        self.method, self.fixed = method, fixed_side(method.kind, method.eta)

    @abstractmethod
    def propose(self, max_steps: int, tol: float) -> tuple[Evidence, int]: ...

    @abstractmethod
    def soft_max(self, evidence: Evidence, side: int, rho: float) -> float:
        """An upper bound on ρΛ(±g/ρ), rounding included. It is a mean at ρ = ∞."""

    @abstractmethod
    def duals(self, evidence: Evidence) -> Duals: ...

    def bounds(self, evidence: Evidence) -> Bounds:
        eta, ridge = self.method.eta, self.method.ridge
        rhos = [math.inf if k == self.fixed else rho for k, rho in enumerate(weights_of(evidence.primal))]
        if not all(0 <= rho and (rho < math.inf or k == self.fixed) for k, rho in enumerate(rhos)):
            return Bounds()
        terms = [self.soft_max(evidence, k, rho) for k, rho in enumerate(rhos)]
        terms += [rhos[0] * eta if eta else 0.0, ridge and ridge * norm(evidence.primal["r"]) ** 2 / 2]
        value, duals = -sum(terms), self.duals(evidence)
        lower = value - 2 * ROUNDING * sum(map(abs, terms))
        spent = duals.divergences
        upper = (spent[1] if eta else max(spent)) + duals.penalty
        if eta and not spent[0] <= eta:
            upper = math.inf
        lower = lower if lower > 0 else 0.0  # which the function 0 achieves
        if duals.convention:  # the upper end is then about slightly other data, so cover the lower one too
            upper = math.inf if self.method.has_exact_rows else max(upper, 2 * value - lower)
        if not lower <= upper:
            return Bounds(lower, math.inf, lower)
        return Bounds(lower, upper, lower, residuals={"moments": duals.residual}, convention=duals.convention)
