"""The largest margin. The dual point is a law on each class: b on class 0, and a on class 1."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..numerics.agreement import Gap
from ..numerics.floats import ROUNDING, Array, as_pmf, is_pmf, norm
from ..numerics.tolerances import CLOSED
from ..results.certificate import Bounds, Evidence
from ..solvers.conic import Conic
from .two_classes import TwoClasses

if TYPE_CHECKING:
    from ..numerics.precise.newton import Budget


class Hulls(TwoClasses):
    def conic(self, run: Conic) -> Evidence:
        frame = self.pair.frame
        unit = 1 / float(np.median(frame.units))
        on = self.by_class([self.pair.matrix(0), self.pair.matrix(1)], frame.units * unit)
        point, laws = run(self.kind.form(run.form, on), unit)
        return Evidence({"beta": frame.coef(point["beta"])}, {"a": laws["a"], "b": laws["b"]})

    def newton(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        found, shared = self.hard_newton(max_steps)
        if shared:
            return Evidence({}, {"a": shared[1], "b": shared[0]}), found.steps
        return self.repair(Evidence({"beta": found.coef}, {"a": found.alphas[1], "b": found.alphas[0]})), found.steps

    def degeneracy(self) -> Evidence | None:
        shared = self.overlap()
        return Evidence({}, {"a": shared[1], "b": shared[0]}) if shared else None

    def repair(self, evidence: Evidence) -> Evidence:
        if not evidence.primal:
            return evidence
        beta, laws = evidence.primal["beta"], [as_pmf(evidence.dual["b"]), as_pmf(evidence.dual["a"])]
        beta = beta / (norm(beta) or 1.0)
        top, bottom = self.edges(beta)
        if (width := bottom - top) > 0:
            plane = 2 * beta / width, -(top + bottom) / width
            candidates = (list(map(as_pmf, alphas)) for alphas in self.feasible_duals(laws, width * beta, plane, None))
            laws = self.first_good(candidates, lambda laws: 2 * self._half_distance(laws, width * beta)[0] / width - 1)
        return Evidence({"beta": beta}, {"a": laws[1], "b": laws[0]})

    def _half_distance(self, laws: Sequence[Array], between: Array) -> tuple[float, float]:
        """An upper bound on the dual objective, and how far the difference of the means is from `between`."""
        upper = math.inf
        for mass, length in self.normals(gap := Gap.of(self.pair, laws), laws, between, None):
            upper = min(upper, length / (2 * mass) if mass > 0 else math.inf)
            if upper <= norm(between) / 2 * (1 + CLOSED):
                break
        return upper * (1 + ROUNDING), norm(gap.difference - between)

    def bounds(self, evidence: Evidence) -> Bounds:
        if not evidence.dual:
            return Bounds()
        laws = [evidence.dual["b"], evidence.dual["a"]]
        if not evidence.primal:
            return self.meeting(laws, 0.0)
        beta = evidence.primal["beta"]
        top, bottom = self.edges(beta)
        margin = (bottom - top) / (2 * max(norm(beta), 1.0))
        upper, residual = self._half_distance(laws, 2 * max(margin, 0.0) * beta)
        feasible = all(is_pmf(law, len(side.cloud)) for law, side in zip(laws, self.sides, strict=True))
        return Bounds(
            margin * (1 - ROUNDING),
            upper if feasible and upper > 0 else math.inf,
            margin,
            "optimal",
            {"hulls": residual},
        )

    def points(self, evidence: Evidence) -> dict[str, Any]:
        plane = {"r": evidence.primal["beta"]} if evidence.primal else {}
        return plane | {"nu0": evidence.dual["b"], "nu1": evidence.dual["a"]}

    def bracketed(self, lower: float, upper: float, evidence: Evidence) -> Bounds:
        return Bounds(lower, upper, lower, "inseparable" if lower == upper == 0 else "optimal")

    def precisely(self, goal: float, budget: Budget) -> Iterator[Evidence]:
        from ..solvers.precise.linear import margins

        found = margins(self.problem(Evidence()), goal, budget)
        laws = {"a": as_pmf(found["nu1"]), "b": as_pmf(found["nu0"])}
        if "r" not in found:
            yield Evidence({}, laws, None, {})
        else:
            beta = found["r"].astype(float)
            yield Evidence({"beta": beta / norm(beta)}, laws, None, {"r": found["r"]})

    def found(self, evidence: Evidence, bounds: Bounds) -> dict[str, object]:
        if not evidence.dual:
            return {"hyperplane": None, "witnesses": (), "alpha": np.zeros(len(self.masks[0]))}
        laws, beta = [evidence.dual["b"], evidence.dual["a"]], evidence.primal.get("beta")
        return {
            "hyperplane": None if beta is None else self.hyperplane(beta, sum(self.edges(beta)) / 2),
            "witnesses": self.witnesses(laws),
            "alpha": self.in_row_order(laws),
        }
