"""The shortcut for hulls. The value between two mixtures is convex in their few weights, so it is minimised there."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..hypotheses.hull import Hull
from ..hypotheses.regions import places
from ..numerics.floats import Array, as_pmf
from ..numerics.pair import SIGNS
from ..results.certificate import Evidence
from .planning import MAX_STEPS, MAX_WIDTH, Planning

MAX_LAWS = 100
LEAST_WEIGHT = 1e-13  # so that a member has mass wherever one of its laws has
STEEPEST = 1e6  # a slope is cut off here, as where only one law has the tail that the function tilts


class NoSlopeError(Exception):
    """The value is infinite, or a side's log-MGF has no weight."""


class Mixing(Planning):
    @staticmethod
    def serves(method: Any) -> bool:
        regions = [region for placed in method.placed.values() for region in placed.regions]
        is_simple = 0 < len(regions) == len(method.placed) and all(isinstance(region, Hull) for region in regions)
        if not is_simple or method.restriction or method.kind.program == "mismatched_variation":
            return False
        is_small = not method.ridge if method.is_sparse else method.pair is not None and method.shape[1] <= MAX_WIDTH
        return is_small and sum(len(region.masses) for region in regions) <= MAX_LAWS

    def propose(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        from scipy.optimize import minimize

        method, hulls = self.method, list[Any](region for region, _ in self.regions.values())
        owners = np.repeat(list(self.regions), [len(hull.masses) for hull in hulls])
        laws = {
            k: h.laws[:, places(self.method.placed[k].labels, h.labels)]
            for k, h in zip(self.regions, hulls, strict=True)
        }

        def solved(weights: Array) -> tuple[Evidence, float, Array]:
            """With the value, and its slope in each weight."""
            shares = {k: as_pmf(np.maximum(weights[owners == k], LEAST_WEIGHT)) for k in laws}
            members = [shares[k] @ laws[k] if k in laws else s.cloud.weights for k, s in enumerate(method.sides)]
            plain = self.between(members)
            evidence, bounds = plain.judge(plain.newton(max_steps, tol)[0], True, tol)
            fit, slopes, dual = plain.found(evidence, bounds), [], dict(evidence.dual)
            for k, hull in zip(laws, hulls, strict=True):
                scores, rho = SIGNS[k] * (method.sides[k].cloud.rows @ fit.g), fit.rhos[k]
                if "r" not in evidence.primal or bounds.value == math.inf or (not rho and bounds.value):
                    raise NoSlopeError
                means = laws[k] @ (scores if k == self.fixed else np.exp((scores - scores.max()) / (rho or 1.0)))
                excess = means - shares[k] @ means
                slopes.append(-excess if k == self.fixed else -rho * excess / (shares[k] @ means))
                dual |= {method.kind.roles[k].name: members[k], f"weights{hull.tag}": shares[k]}
            point = method.silencing({**evidence.primal, "r": fit.g})
            return Evidence(point, dual), bounds.value, np.concatenate(slopes).clip(-STEEPEST, STEEPEST)

        def objective(weights: Array) -> tuple[float, Array]:
            _, value, slopes = solved(weights)
            return value / unit, slopes / unit

        start, sums = 1 / np.bincount(owners)[owners], 1.0 * np.equal.outer(list(laws), owners)
        try:
            evidence, unit, _ = solved(start)
            if not unit or len(start) == len(laws):
                return evidence, 1
            totals = {"type": "eq", "fun": lambda weights: sums @ weights - 1, "jac": lambda _: sums}
            options = {"ftol": 1e-16, "maxiter": min(max_steps, MAX_STEPS)}
            found = minimize(
                objective, start, (), "SLSQP", True, bounds=[(0, 1)] * len(start), constraints=totals, options=options
            )
            return solved(found.x)[0], found.nit
        except NoSlopeError:
            return Evidence(), 0
