"""The mismatched total variation of Prop. 3.4, which gives D^MM ≥ 2·value².

    primal   max  μ(f) − π(f)     over f = r·ψ with max f − min f ≤ 1
    dual     min  ½‖σ‖₁           over signed σ of total 0 with σ(ψ) = μ(ψ) − π(ψ)

The span of f is taken over the points at which either law has mass.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..model.distributions import Distribution
from ..model.points import Alphabet, join, take
from ..model.polynomial import exactly_stated, from_stated
from ..numerics.agreement import Gap
from ..numerics.cloud import uniform
from ..numerics.feasibility import plain_slope
from ..numerics.floats import MEAN_ERROR, ROUNDING, Array, as_pmf
from ..numerics.linear import project
from ..numerics.rounding import soft_max
from ..numerics.symbols import SymbolPair
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..results.solution import Solution
from ..solvers.conic import Conic
from ..solvers.margins import solve_variation
from .atoms import labelled
from .population import VariationObjective
from .program import Program
from .two_laws import TwoLaws

if TYPE_CHECKING:
    import cvxpy as cp

    from ..numerics.precise.newton import Budget


def mismatched_variation(mu: Distribution, pi: Distribution, features: Any) -> Program:
    """max μ(f) − π(f), over f = r·ψ of span at most 1. With `indicators` it is the total variation.

    The hyperplane is f*, with its threshold midway between the two means. The witnesses are the
    negative and the positive part of σ, each scaled to a pmf.
    """
    return Program(Variation({"pi": pi, "mu": mu}, features))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VariationSolution(Solution):
    @property
    def pinsker_bound(self) -> float:
        """A proven lower bound on D^MM(μ‖π), and so on D(μ‖π)."""
        return 2 * self.lower**2


def primal(psi: Any, difference: Array) -> cp.Problem:
    import cvxpy as cp

    r, low = cp.Variable(psi.shape[1], name="r"), cp.Variable(name="low")
    return cp.Problem(cp.Maximize(difference @ r), labelled(floor=psi @ r >= low, ceiling=psi @ r <= low + 1))


def dual(psi: Any, difference: Array) -> cp.Problem:
    import cvxpy as cp

    sigma = cp.Variable(psi.shape[0], name="sigma")
    return cp.Problem(
        cp.Minimize(cp.norm1(sigma) / 2), labelled(moments=psi.T @ sigma == difference, total=cp.sum(sigma) == 0)
    )


class Variation(TwoLaws):
    """σ has an entry for each row of π, and then for each row of μ."""

    name = "mismatched_variation"
    population = VariationObjective
    solution_type = VariationSolution
    blockwise = False

    def _data(self, arrays: list[Any]) -> tuple[Any, Array]:
        from scipy.sparse import vstack

        psi0, pi, psi1, mu = arrays
        return (vstack if self.is_sparse else np.vstack)([psi0, psi1]), mu @ psi1 - pi @ psi0

    def _split(self, sigma: Array) -> list[Array]:
        return np.split(sigma, [len(self.sides[0].cloud)])

    def between(self, h0: Any, h1: Any) -> Program:
        return mismatched_variation(h1, h0, self.features)

    def statement(self, form: str, eta: cp.Parameter | None) -> cp.Problem:
        return (primal if form == "primal" else dual)(*self._data(self.stated()))

    def conic(self, run: Conic) -> Evidence:
        psi, difference = self._data(self.conditioned(self.pair))
        unit = abs(difference).max() or 1.0
        solved = run(lambda: (primal if run.form == "primal" else dual)(psi, difference / unit), unit)
        if run.form == "primal":
            r, sigma = solved.variable("r"), solved.multiplier("ceiling") - solved.multiplier("floor")
        else:
            r, sigma = -solved.multiplier("moments"), solved.variable("sigma")
        return Evidence({"r": self.coef(self.pair, r)}, {"sigma": unit * sigma})

    def newton(self, max_steps: int) -> tuple[Evidence, int]:
        if isinstance(self.pair, SymbolPair):
            return self.repair(Evidence({"r": 1.0 * (self.pair.masses[1] > self.pair.masses[0])})), 0
        r, sigmas, steps = solve_variation(self.pair.clouds, self.pair.frame, max_steps)
        return Evidence({"r": r}, {"sigma": np.concatenate(sigmas)}), steps

    def degeneracy(self) -> Evidence | None:
        return None

    def repair(self, evidence: Evidence) -> Evidence:
        if not evidence.primal:
            return evidence
        if isinstance(self.pair, SymbolPair):  # only σ = μ − π has these moments
            difference = self.pair.masses[1] - self.pair.masses[0]
            parts = [
                self.pair.matrix(0) @ np.minimum(difference, 0.0),
                self.pair.matrix(1) @ np.maximum(difference, 0.0),
            ]
            return evidence._replace(dual={"sigma": np.concatenate(parts)})
        sigma, clouds, frame = evidence.dual["sigma"].copy(), self.pair.clouds, self.pair.frame
        used = abs(sigma) > 1e-15 * abs(sigma).max()
        psi = np.concatenate([frame.project(c.points(mask)) for c, mask in zip(clouds, self._split(used), strict=True)])
        difference = frame.project(clouds[1].mean(clouds[1].weights) - clouds[0].mean(clouds[0].weights))
        signs, rows = np.sign(sigma[used]), np.column_stack([psi, np.ones(len(psi))])
        sigma[used] = signs * project(abs(sigma[used]), rows * signs[:, None], np.append(difference, 0.0))
        return evidence._replace(dual={"sigma": sigma * used})

    def _means_and_span(self, r: Array) -> tuple[list[tuple[float, float]], float]:
        clouds = self.pair.clouds
        span = sum(max(soft_max(cloud, sign * r, 0.0)[0] for cloud in clouds) for sign in (1, -1))
        return [soft_max(cloud, r, math.inf) for cloud in clouds], span

    def bounds(self, evidence: Evidence) -> Bounds:
        if not evidence.primal:
            return Bounds(upper=1.0)
        r, sigma = evidence.primal["r"], evidence.dual["sigma"]
        ((mean0, rounding0), (mean1, rounding1)), span = self._means_and_span(r)
        value = (mean1 - mean0) / max(span, 1.0)
        lower = value * (1 - ROUNDING) - (rounding0 + rounding1) / max(span, 1.0)
        (pi, mu), (sigma0, sigma1) = (cloud.weights for cloud in self.pair.clouds), self._split(sigma)
        gap = Gap.of(self.pair, [pi + sigma0, mu - sigma1], sizes=[pi + abs(sigma0), mu + abs(sigma1)])
        if self.is_sparse:  # each symbol can take up its own residual
            mass, convention = float((abs(gap.difference) + gap.doubt).sum()), ""
        else:  # σ has no sign to keep, so any row may move
            rooms = [uniform(len(cloud)) for cloud in self.pair.clouds]
            _, mass, _, convention = gap.vanished(self.pair, rooms, plain_slope, self.pair)
        upper = min((abs(sigma).sum() + mass) / 2 * (1 + MEAN_ERROR), 1.0)
        residuals = {
            "moments": abs(self.pair.frame.project(gap.difference)).max(initial=0.0),
            "total": abs(sigma.sum()),
        }
        return Bounds(lower, upper, value, "optimal", residuals, convention)

    def points(self, evidence: Evidence) -> dict[str, Any]:
        return {"r": exactly_stated(self.features, evidence.primal["r"]), "sigma": evidence.dual["sigma"]}

    def precisely(self, goal: float, budget: Budget) -> Iterator[Evidence]:
        from ..solvers.precise.linear import variation

        found = variation(self.problem(Evidence()), goal, budget)
        yield Evidence(
            {"r": from_stated(self.features, found["r"])}, {"sigma": found["sigma"]}, None, {"r": found["r"]}
        )

    def interpret(self, evidence: Evidence, bounds: Bounds) -> dict[str, Any]:
        if not evidence.primal:
            return {"hyperplane": self.hyperplane(self.pair, np.zeros(self.shape[1]), 0.0), "witnesses": ()}
        ((mean0, _), (mean1, _)), span = self._means_and_span(evidence.primal["r"])
        scale = max(span, 1.0)
        parts = [side.spread(part) for side, part in zip(self.sides, self._split(evidence.dual["sigma"]), strict=True)]
        on_alphabet = all(law.on_alphabet for law in self.laws)
        # Of a sample, only the rows that carry some of σ are listed.
        listed = [abs(part) >= (0.0 if on_alphabet else 1e-12 * abs(evidence.dual["sigma"]).max()) for part in parts]
        points = join(
            [
                take(self.features.layout.conform(law.points, "points"), rows)
                for law, rows in zip(self.laws, listed, strict=True)
            ]
        )
        sigma = np.concatenate([part[rows] for part, rows in zip(parts, listed, strict=True)])
        if on_alphabet:
            alphabet = Alphabet(points)
            points, sigma = alphabet.symbols, np.bincount(alphabet.codes, sigma)
        return {
            "hyperplane": self.hyperplane(self.pair, evidence.primal["r"] / scale, (mean0 + mean1) / 2 / scale),
            "witnesses": tuple(Distribution(points, as_pmf(sign * sigma), None, on_alphabet) for sign in (-1, 1)),
        }

    def explain(self, status: str, value: float) -> str:
        return f"By the generalised Pinsker inequality, D^MM(mu || pi) is at least {2 * value**2:.6g}."

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        pi, mu = self.project(hyperplane)
        span = np.ptp(np.concatenate([pi.rows, mu.rows])) or math.inf
        return float(mu.weights @ mu.rows[:, 0] - pi.weights @ pi.rows[:, 0]) / span, None
