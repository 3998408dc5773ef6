"""The support vector classifier. Its intercept b is measured from the frame's centre."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..model.labelled import Classes
from ..model.maps import FeatureMap
from ..model.sides import Side
from ..numerics.agreement import Gap
from ..numerics.floats import MEAN_ERROR, ROUNDING, Array, dot_error, norm, total
from ..numerics.rounding import scores_and_doubt
from ..numerics.tolerances import CLOSED, SUMMED
from ..programs.method import Statement
from ..results.certificate import Bounds, Evidence
from ..solvers.conic import Conic
from ..solvers.margins import LABELS, solve_margin
from .two_classes import TwoClasses

if TYPE_CHECKING:
    from ..numerics.precise.newton import Budget


def best_intercept(scores: list[Array], row_weights: list[Array] | None) -> float:
    """The hinge loss is piecewise linear in b, so its minimisers are a weighted quantile of the kinks."""
    if row_weights is None:  # no slack
        return float(-(scores[0].max() + scores[1].min()) / 2)
    kinks = np.concatenate([-1 - scores[0], 1 - scores[1]])
    if len({float(end) for part in row_weights for end in (part.min(), part.max())}) == 1:
        kinks.partition(ranks := [len(scores[1]) - 1, len(scores[1])])
        return float(kinks[ranks].mean())
    weights = np.concatenate(row_weights)
    order, wanted = np.argsort(kinks), row_weights[1].sum()
    ranks = np.searchsorted(np.cumsum(weights[order]), wanted * (1 + np.array([-SUMMED, SUMMED]))).tolist()
    return float(kinks[order[np.minimum(ranks, len(kinks) - 1)]].mean())


class Hinges(TwoClasses):
    def __init__(self, kind: Statement, classes: Classes, features: FeatureMap, sides: list[Side], C: float) -> None:
        super().__init__(kind, classes, features, sides)
        self.C = C
        if C < math.inf:  # equal weights take no memory
            self.caps = [np.broadcast_to(C * (w[:1] if w.strides == (0,) else w), len(w)) for w in self.row_weights]

    def conic(self, run: Conic) -> Evidence:
        frame = self.pair.frame
        unit = float(np.median(frame.units**2 if self.caps is None else np.concatenate(self.caps)))
        on = self.by_class([self.pair.matrix(0), self.pair.matrix(1)], frame.units / math.sqrt(unit), unit)
        point, dual = run(self.kind.form(run.form, on), unit)
        return Evidence({"w": frame.coef(point["w"])}, {"alpha": unit * dual["alpha"]})

    def newton(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        if self.caps is not None:
            found = solve_margin(self.pair.clouds, self.pair.frame, self.caps, max_steps)
            return Evidence({"w": found.coef}, {"alpha": np.concatenate(found.alphas)}), found.steps
        found, shared = self.hard_newton(max_steps)
        if shared:
            return Evidence({}, {"alpha": np.concatenate(shared)}), found.steps
        w, mass = found.coef / (found.level or 1.0), sum(alpha.sum() for alpha in found.alphas)
        for alpha in found.alphas:
            alpha *= norm(w) ** 2 / mass
        return self._repaired(w, found.alphas), found.steps

    def judge(self, evidence: Evidence, is_ours: bool, tol: float) -> tuple[Evidence, Bounds]:
        """Our own points mostly need no more than their exact zeros, and then one look at the rows is enough."""
        if is_ours and self.caps and evidence.primal:
            w, alphas = evidence.primal["w"], self.split(evidence.dual["alpha"])
            b = self.best_intercept(scores := [cloud.scores(w) for cloud in self.pair.clouds])
            snapped = next(self.feasible_duals(alphas, w, (w, b), self.caps, scores))
            bounds = self.check(plain := Evidence({"w": w, "b": b}, {"alpha": np.concatenate(snapped)}))
            if bounds.gap <= min(tol, CLOSED) * bounds.value:
                return plain, bounds
            evidence = self.repair(evidence)
        return super().judge(evidence, is_ours, tol)

    def degeneracy(self) -> Evidence | None:
        shared = self.caps is None and self.overlap()
        return Evidence({}, {"alpha": np.concatenate(shared)}) if shared else None

    def repair(self, evidence: Evidence) -> Evidence:
        return self._repaired(evidence.primal["w"], self.split(evidence.dual["alpha"])) if evidence.primal else evidence

    def _best_plane(self, w: Array) -> tuple[Array, float, float]:
        """w, the intercept that goes with it, and an upper bound on their objective."""
        scores = [cloud.scores(w) for cloud in self.pair.clouds]
        b = self.best_intercept(scores)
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

    def best_intercept(self, scores: list[Array]) -> float:
        return best_intercept(scores, self.row_weights if self.caps else None)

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
            if lower >= upper * (1 - CLOSED):
                break
        caps: list[Array] = self.caps or [np.array(math.inf)] * 2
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

    def _at_the_centre(self, w: Array) -> Array:
        """w · centre, exactly: our intercept is measured from there, and the checker's from zero."""
        from ..proof.exact import rationals

        return rationals(w) @ rationals(self.pair.frame.centre)

    def points(self, evidence: Evidence) -> dict[str, Any]:
        from ..proof.exact import rational

        points = dict(zip(("nu0", "nu1"), self.split(evidence.dual["alpha"]), strict=True))
        if point := evidence.primal:
            points |= {"r": point["w"], "b": rational(float(point["b"])) - self._at_the_centre(point["w"])}
        return points

    def bracketed(self, lower: float, upper: float, evidence: Evidence) -> Bounds:
        return Bounds(lower, upper, upper, "inseparable" if lower == math.inf else "optimal")

    def precisely(self, goal: float, budget: Budget) -> Iterator[Evidence]:
        from ..solvers.precise.linear import margins

        found = margins(self.problem(Evidence()), goal, budget)
        exact: dict[str, Any] = {name: found[name] for name in ("r", "b") if name in found}
        plane = exact and {"w": found["r"].astype(float), "b": float(found["b"] + self._at_the_centre(found["r"]))}
        yield Evidence(plane, {"alpha": np.append(found["nu0"], found["nu1"])}, None, exact)

    def found(self, evidence: Evidence, bounds: Bounds) -> dict[str, object]:
        if not evidence.dual:
            return {"hyperplane": None, "witnesses": (), "alpha": np.zeros(len(self.masks[0]))}
        alphas, point = self.split(evidence.dual["alpha"]), evidence.primal
        return {
            "hyperplane": self.hyperplane(point["w"], -point.get("b", 0.0)) if point else None,
            "witnesses": self.witnesses(alphas),
            "alpha": self.in_row_order(alphas),
        }
