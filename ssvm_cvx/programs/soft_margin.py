"""The support vector classifier, with a free intercept.

primal   min  ½‖w‖² + Σ Cᵢξᵢ             over yᵢ(w·ψᵢ + b) ≥ 1 − ξᵢ and ξ ≥ 0
dual     max  Σ αᵢ − ½‖Σ αᵢyᵢψᵢ‖²        over 0 ≤ αᵢ ≤ Cᵢ and Σ αᵢyᵢ = 0
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..model.checks import scalar
from ..numerics.agreement import Gap
from ..numerics.floats import MEAN_ERROR, ROUNDING, Array, dot_error, norm, total
from ..numerics.rounding import scores_and_doubt
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..solvers.conic import Conic
from ..solvers.margins import LABELS, solve_margin
from .atoms import labelled
from .program import Program
from .two_classes import TwoClasses

if TYPE_CHECKING:
    import cvxpy as cp

    from ..numerics.precise.newton import Budget


def soft_margin(X: Any, y: Any, C: float = 1.0, features: Any = None, weights: Any = None) -> Program:
    """min ½‖w‖² + C Σ weightᵢ · max(0, 1 − yᵢ(w·ψᵢ + b)), as in LIBSVM. C = inf allows no slack.

    Where a range of intercepts is optimal, the hyperplane takes its midpoint.
    """
    return Program(SoftMargin(X, y, C, features, weights))


def primal(psi: Array, y: Array, caps: Array | None, units: Array | float = 1.0) -> cp.Problem:
    import cvxpy as cp

    w, b = cp.Variable(psi.shape[1], name="w"), cp.Variable(name="b")
    slack: Any = 0.0 if caps is None else cp.Variable(len(y), name="xi", nonneg=True)
    objective = cp.sum_squares(cp.multiply(units, w)) / 2 + (0.0 if caps is None else caps @ slack)
    return cp.Problem(cp.Minimize(objective), labelled(margins=cp.multiply(y, psi @ w + b) >= 1 - slack))


def dual(psi: Array, y: Array, caps: Array | None, units: Array | float = 1.0) -> cp.Problem:
    import cvxpy as cp

    alpha, w = cp.Variable(len(y), name="alpha", nonneg=True), cp.Variable(psi.shape[1], name="w")
    constraints = labelled(normal=psi.T @ cp.multiply(y, alpha) == cp.multiply(units, w), balance=y @ alpha == 0)
    box = [] if caps is None else labelled(box=alpha <= caps)
    return cp.Problem(cp.Maximize(cp.sum(alpha) - cp.sum_squares(w) / 2), constraints + box)


class SoftMargin(TwoClasses):
    name = "soft_margin"

    def __init__(self, X: Any, y: Any, C: float, features: Any, weights: Any) -> None:
        self.C = scalar(C, "C", positive=True, infinite=True)
        super().__init__(X, y, features, weights)
        self.caps = (
            None
            if self.C == math.inf
            else [np.broadcast_to(self.C * (w if weights is not None else 1.0), len(w)) for w in self.row_weights]
        )

    def statement(self, form: str, eta: cp.Parameter | None) -> cp.Problem:
        psi, y = (
            self.in_row_order(parts, fill=False) for parts in ([side.cloud.rows for side in self.sides], self.signs())
        )
        return (primal if form == "primal" else dual)(
            psi, y, self.in_row_order(self.caps, fill=False) if self.caps else None
        )

    def conic(self, run: Conic) -> Evidence:
        frame, y = self.pair.frame, np.concatenate(self.signs())
        psi = np.concatenate([self.pair.matrix(0), self.pair.matrix(1)])
        unit = float(np.median(frame.units**2 if self.caps is None else np.concatenate(self.caps)))
        caps = None if self.caps is None else np.concatenate(self.caps) / unit
        solved = run(
            lambda: (primal if run.form == "primal" else dual)(psi, y, caps, frame.units / math.sqrt(unit)), unit
        )
        if run.form == "primal":
            w, alpha = solved.variable("w"), solved.multiplier("margins")
        else:
            w, alpha = -solved.multiplier("normal"), solved.variable("alpha")
        return Evidence({"w": frame.coef(w)}, {"alpha": unit * alpha})

    def newton(self, max_steps: int) -> tuple[Evidence, int]:
        if self.caps is not None:
            found = solve_margin(self.pair.clouds, self.pair.frame, self.caps, max_steps)
            return self._repaired(found.coef, found.alphas), found.steps
        found, shared = self.hard_newton(max_steps)
        if shared:
            return Evidence({}, {"alpha": np.concatenate(shared)}), found.steps
        w, mass = found.coef / (found.level or 1.0), sum(alpha.sum() for alpha in found.alphas)
        for alpha in found.alphas:
            alpha *= norm(w) ** 2 / mass
        return self._repaired(w, found.alphas), found.steps

    def degeneracy(self) -> Evidence | None:
        shared = self.caps is None and self.overlap()
        return Evidence({}, {"alpha": np.concatenate(shared)}) if shared else None

    def repair(self, evidence: Evidence) -> Evidence:
        return self._repaired(evidence.primal["w"], self.split(evidence.dual["alpha"])) if evidence.primal else evidence

    def _best_plane(self, w: Array) -> tuple[Array, float, float]:
        """w, the intercept that goes with it, and an upper bound on their objective."""
        scores = [cloud.scores(w) for cloud in self.pair.clouds]
        b = self._best_intercept(scores)
        upper = self._objective(w, b)[0]
        # With a large C, falling short of the margin by a rounding error costs more than stretching w.
        if (half_width := (scores[1].min() - scores[0].max()) / 2) > (0.0 if self.caps is None else 0.99):
            top, bottom = self.edges(w)
            stretch = (1 + 2 * dot_error(len(w)) * (1 + abs(top) / half_width)) * 2 / (bottom - top)
            if stretch > 0 and (stretched := self._objective(stretch * w, -stretch * (top + bottom) / 2)[0]) < upper:
                return stretch * w, -stretch * (top + bottom) / 2, stretched
        return w, b, upper

    def _repaired(self, w: Array, alphas: list[Array]) -> Evidence:
        w, b, upper = self._best_plane(w)
        candidates = self.feasible_duals(alphas, w, (w, b), self.caps)
        alphas = self.first_good(candidates, lambda alphas: 1 - self._dual_objective(alphas, w, upper)[0] / upper)
        return Evidence({"w": w, "b": b}, {"alpha": np.concatenate(alphas)})

    def _best_intercept(self, scores: list[Array]) -> float:
        """The hinge loss is piecewise linear in b, so its minimisers are a weighted quantile of the kinks."""
        if self.caps is None:
            return float(-(scores[0].max() + scores[1].min()) / 2)
        kinks = np.concatenate([-1 - scores[0], 1 - scores[1]])
        if len({float(end) for part in self.row_weights for end in (part.min(), part.max())}) == 1:
            kinks.partition(ranks := [len(scores[1]) - 1, len(scores[1])])
            return float(kinks[ranks].mean())
        weights = np.concatenate(self.row_weights)
        order, wanted = np.argsort(kinks), self.row_weights[1].sum()
        ranks = np.searchsorted(np.cumsum(weights[order]), wanted * (1 + np.array([-1e-13, 1e-13]))).tolist()
        return float(kinks[order[np.minimum(ranks, len(kinks) - 1)]].mean())

    def _objective(self, w: Array, b: float) -> tuple[float, float]:
        """An upper bound on the primal objective, and its value. b is measured from the frame's centre."""

        def losses(side: int, where: slice, rows: Array) -> tuple[float, float]:
            scores, doubt = scores_and_doubt(self.pair.clouds[side], w, rows)
            shortfall = 1 - LABELS[side] * (scores + b)
            worst = np.maximum(shortfall + (doubt + ROUNDING * abs(b)), 0.0)
            if self.caps is None:
                return math.inf if worst.any() else 0.0, 0.0
            cap = self.caps[side][where]
            return (cap * worst).sum(), (cap * np.maximum(shortfall, 0.0)).sum()  # pairwise, unlike a dot product

        parts = [part for side, cloud in enumerate(self.pair.clouds) for part in cloud.each(partial(losses, side))]
        upper, value = norm(w) ** 2 / 2 + total(parts)
        return upper * (1 + MEAN_ERROR), value

    def _dual_objective(self, alphas: list[Array], w: Array, upper: float) -> tuple[float, dict[str, float]]:
        """A lower bound from α, or −∞ if it is outside its box."""
        lower = -math.inf
        for mass, length in self.normals(gap := Gap.of(self.pair, alphas), alphas, w, self.caps):
            lower = max(lower, 2 * mass * (1 - ROUNDING) - length**2 / 2 * (1 + ROUNDING))
            if lower >= upper * (1 - 1e-9):
                break
        caps: list[Any] = self.caps or [np.array(math.inf)] * 2
        boxed = all(alpha.min() >= 0 and (alpha <= cap).all() for alpha, cap in zip(alphas, caps, strict=True))
        residuals = {"normal": norm(gap.difference - w), "balance": abs(gap.masses[1] - gap.masses[0])}
        return lower if boxed else -math.inf, residuals

    def bounds(self, evidence: Evidence) -> Bounds:
        if not evidence.dual:
            return Bounds()
        alphas = self.split(evidence.dual["alpha"])
        if not evidence.primal:
            return self.meeting(alphas, math.inf) if self.caps is None else Bounds()
        upper, value = self._objective(evidence.primal["w"], evidence.primal["b"])
        lower, residuals = self._dual_objective(alphas, evidence.primal["w"], upper)
        return Bounds(lower, upper, value, "optimal", residuals)

    def _at_the_centre(self, w: Any) -> Any:
        """w · centre, exactly: our intercept is measured from there, and the checker's from zero."""
        from ..proof.exact import rationals

        return rationals(w) @ rationals(self.pair.frame.centre)

    def points(self, evidence: Evidence) -> dict[str, Any]:
        from ..proof.exact import rational

        points = dict(zip(("nu0", "nu1"), self.split(evidence.dual["alpha"]), strict=True))
        if point := evidence.primal:
            points |= {"r": point["w"], "b": rational(float(point["b"])) - self._at_the_centre(point["w"])}
        return points

    def exact_bounds(self, evidence: Evidence) -> Bounds:
        found = super().exact_bounds(evidence)
        return found._replace(value=found.upper, regime="inseparable" if found.lower == math.inf else "optimal")

    def precisely(self, goal: float, budget: Budget) -> Iterator[Evidence]:
        from ..solvers.precise.linear import margins

        found = margins(self.problem(Evidence()), goal, budget)
        exact: dict[str, Any] = {name: found[name] for name in ("r", "b") if name in found}
        plane = exact and {"w": found["r"].astype(float), "b": float(found["b"] + self._at_the_centre(found["r"]))}
        yield Evidence(plane, {"alpha": np.append(found["nu0"], found["nu1"])}, None, exact)

    def interpret(self, evidence: Evidence, bounds: Bounds) -> dict[str, Any]:
        if not evidence.dual:
            return {"hyperplane": None, "witnesses": (), "alpha": np.zeros(len(self.masks[0]))}
        alphas, point = self.split(evidence.dual["alpha"]), evidence.primal
        return {
            "hyperplane": self.hyperplane(point["w"], -point.get("b", 0.0)) if point else None,
            "witnesses": self.witnesses(alphas),
            "alpha": self.in_row_order(alphas),
        }

    def explain(self, status: str, value: float) -> str:
        if status == "inseparable":
            return self.explain_overlap()
        if self.caps and value >= (1 - 1e-9) * 2 * min(cap.sum() for cap in self.caps):
            return "No direction does noticeably better than a constant h: raise C, or add features."
        return f"{self.labels.tolist()[1]!r} is on the positive side, and the margin's edges are at h = -1 and h = 1."

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """The objective at (w, b). With C = inf, (w, b) is first scaled to be just feasible."""
        margins, half_square = self.margins_of(hyperplane), norm(hyperplane.coef) ** 2 / 2
        if self.caps is None:
            least = min(part.min() for part in margins)
            return half_square / least**2 if least > 0 else math.inf, None
        return half_square + sum(
            cap @ np.maximum(1 - part, 0.0) for cap, part in zip(self.caps, margins, strict=True)
        ), None
