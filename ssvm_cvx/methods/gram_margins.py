"""Margins that are solved from inner products alone: an exact kernel on many rows, and sparse rows.

The dual point is α, in the order of X. The primal point is h = scale·Σ αᵢyᵢ k(xᵢ, ·) + b.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..forms.terms import Penalty
from ..hypotheses.base import Labelled
from ..model.checks import MAX_CELLS, is_sparse
from ..model.distributions import check_distribution, samples
from ..model.kernel import KernelSpan, NamedKernel
from ..model.labelled import Classes
from ..model.maps import FeatureMap, Indicators
from ..model.sides import Side, sides
from ..model.spans import FEW, is_spanned, span_on
from ..numerics.floats import MEAN_ERROR, ROUNDING, Array, as_pmf
from ..numerics.gram import Gram, Sparse
from ..programs.method import Method, Statement
from ..proof.claim import Features, Kernel, Law, Problem
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..solvers.conic import Conic
from ..solvers.gram_margins import solve_dual
from .soft_margin import best_intercept

MAX_RECHECKED = 1e10  # entries of the Gram matrix that a solve may hand to the exact checker


def rows_for(classes: Classes, features: Any, table: Any, by_rows: bool) -> tuple[FeatureMap, list[Side] | Gram]:
    """The features, tied to the points, with each class's rows or else their Gram matrix."""
    given = features
    try:
        if is_spanned(features, sum(map(len, classes.laws))):
            laws = {name: check_distribution(law, name) for name, law in classes.named.items()}
            features = span_on(features, laws, classes.joined([law.points for law in laws.values()]))
        if isinstance(features, KernelSpan):
            if not by_rows and features.is_precise():
                return features, features.of_landmarks()
            features = features.factored()
        bound, found = sides(features, classes.named, span_only=False, wide=True)
    except InputError:
        if table is not None and not isinstance(features, KernelSpan):
            sides(given, {"X": samples(table)}, span_only=False, wide=True)
        raise
    rows = [side.cloud.rows for side in found]
    shape = rows[0].shape[0] + rows[1].shape[0], rows[0].shape[1]
    is_small = math.prod(shape) <= (MAX_CELLS if shape[1] <= FEW or isinstance(bound, Indicators) else FEW**2)
    if by_rows or is_small or not is_sparse(rows[0]):
        return bound, found
    from scipy.sparse import vstack

    stacked = vstack(rows, format="csr")[classes.order]
    stacked.sum_duplicates()
    return bound, Sparse(stacked)


def _first_of(keys: Array) -> Array:
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first[inverse]


class GramMargin(Method):
    newton_form = "dual"
    max_fallback_cells = 0

    def __init__(self, kind: Statement, classes: Classes, features: FeatureMap, gram: Gram, C: float) -> None:
        self.kind, self.classes, self.features, self.gram, self.C = kind, classes, features, gram, C
        self.laws, self.counted = tuple(classes.laws), classes.masks[0] | classes.masks[1]
        self.masks = [mask[self.counted] for mask in classes.masks]
        self.y, self.caps = np.where(self.masks[1], 1.0, -1.0), C * np.concatenate(classes.weights)[classes.order]
        self.is_width = kind.program == "max_margin"  # the value is then M, and otherwise the objective, 1/2M²

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({} if isinstance(self.gram, Sparse) else {"gram": None})  # the features have its rows

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, gram=state["gram"] or state["features"].of_landmarks())

    @property
    def shape(self) -> tuple[int, int]:
        return self.gram.tables[0].shape if isinstance(self.gram, Sparse) else (len(self.y), len(self.y))

    @property
    def cells(self) -> int:
        return self.gram.tables[0].nnz if isinstance(self.gram, Sparse) else len(self.y)

    @property
    def can_be_precise(self) -> bool:
        return isinstance(self.gram, Sparse) or len(self.y) ** 2 <= MAX_RECHECKED

    def why_unsettled(self) -> tuple[str, str]:
        if self.C == math.inf:
            return "the classes overlap, or are too near for double precision to part them", "use a finite C"
        return (
            "C is too large, or the rows too different in size, for double precision",
            "lower C, scale the features, or pass a larger tol",
        )

    def setting(self, complete: bool) -> Labelled:
        """A kernel's is only displayed: CVXPY is given its factor."""
        caps = self.caps if self.C < math.inf else None
        return Labelled(rows=self.gram.tables[0], y=self.y, caps=caps, width=self.shape[1], penalty=Penalty())

    def conic(self, run: Conic) -> Evidence:
        dual = run(self.kind.form(run.form, self.setting(True)))[1]
        if self.is_width:
            dual = {"alpha": np.concatenate([dual["b"], dual["a"]])[self.classes.order]}
        alpha = np.clip(dual["alpha"], 0.0, self.caps)
        return self._evidence(alpha, self.gram.times(self.y * alpha))

    def newton(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        if (shared := self.degeneracy()) is not None:
            return shared, 0
        # Equal rows with one label are solved for as one, and then take its α in turn.
        first, group = np.unique(_first_of(2 * self._originals() + (self.y > 0)), return_inverse=True)
        gram, caps = self.gram if len(first) == len(group) else self.gram[first], np.bincount(group, self.caps)
        coef, scores, steps = solve_dual(gram, self.y[first], caps, min(tol, 1e-6) / 20, max_steps)
        alpha = np.zeros(len(group))
        alpha[first] = abs(coef)
        if self.C < math.inf and len(first) < len(group):
            order = np.argsort(group, kind="stable")
            before = np.zeros(len(group))
            before[order[1:]] = np.cumsum(self.caps[order[:-1]])
            left = abs(coef)[group] - (before - before[first][group])
            alpha = np.where((abs(coef) == caps)[group], self.caps, np.clip(left, 0.0, self.caps))
        return self._evidence(alpha, scores[group]), steps

    def _originals(self) -> Array:
        """For each row, an earlier one that equals it, or else itself."""
        rows, found = self.gram.tables[0], np.arange(len(self.y))
        if rows.dtype.kind != "f":
            return found
        weights = np.random.default_rng(0).random(rows.shape[1])  # BLAS might round two equal rows differently
        likely = _first_of(rows @ weights if is_sparse(rows) else np.einsum("ij,j->i", rows, weights))
        later = np.flatnonzero(likely != found)
        later = later[(rows[later] != rows[likely[later]]).sum(axis=1) == 0]
        found[later] = likely[later]
        return found

    def _evidence(self, alpha: Array, scores: Array, caution: float = 1.0) -> Evidence:
        """α with its best hyperplane, given that the scores are off by this share of the bound on their rounding."""
        parts, doubt = [scores[mask] for mask in self.masks], caution * self.gram.doubt(alpha)
        b = best_intercept(parts, self.classes.weights if self.C < math.inf else None)
        margins, square = self.y * (scores + b), (alpha * self.y) @ scores
        # With a large C, falling short of the margin by a rounding error costs more than stretching h.
        least = (margins - 2 * doubt)[alpha < self.caps].min(initial=1.0 if self.C < math.inf else math.inf)
        scales = [1.0, 1 / least] if least > 0 else [1.0]
        if self.is_width:
            scale = square**-0.5 if square > 0 else 1.0
        elif self.C == math.inf:
            scale = scales[-1]
        else:
            scale = min(scales, key=lambda t: t**2 * square / 2 + self._loss(t * (margins - doubt)))
        return Evidence({"scale": float(scale), "b": float(scale * b)}, {"alpha": alpha})

    def _loss(self, margins: Array) -> float:
        return (self.caps * np.maximum(1 - margins, 0.0)).sum()

    def degeneracy(self) -> Evidence | None:
        """With no slack allowed: one row that has both labels."""
        if self.C < math.inf or self._kernel().kind == "own":
            return None
        originals = self._originals()
        if not len(later := np.flatnonzero(self.y[originals] != self.y)):
            return None
        return Evidence({}, {"alpha": np.bincount([originals[later[0]], later[0]], minlength=len(self.y)) * 1.0})

    def _is_shared(self, alpha: Array) -> bool:
        rows, pair = self.gram.tables[0], np.flatnonzero(alpha > 0)
        return len(pair) == 2 and not self.y[pair].sum() and not (rows[pair[:1]] != rows[pair[1:]]).sum()

    def judge(self, evidence: Evidence, is_ours: bool, tol: float) -> tuple[Evidence, Bounds]:
        """There is nothing to repair, and each look at the points costs a pass over the Gram matrix."""
        bounds = self.check(evidence)
        if not self.settles(bounds, tol) and not is_ours and (shared := self.degeneracy()):
            return shared, self.check(shared)
        if self.settles(bounds, tol) or not bounds.gap < bounds.upper or not self.can_be_precise:
            return evidence, bounds
        alpha = evidence.dual["alpha"]  # the exact checker allows far less for rounding
        exact = self.check(judged := self._evidence(alpha, self.gram.times(self.y * alpha), 0.01)._replace(exact={}))
        return (judged, exact._replace(residuals=bounds.residuals)) if exact.gap < bounds.gap else (evidence, bounds)

    def bounds(self, evidence: Evidence) -> Bounds:
        if not evidence.dual or not ((alpha := evidence.dual["alpha"]).min() >= 0 and (alpha <= self.caps).all()):
            return Bounds()
        if not evidence.primal:
            value = 0.0 if self.is_width else math.inf
            return (
                Bounds(value, value, value, "inseparable")
                if self.C == math.inf and self._is_shared(alpha)
                else Bounds()
            )
        coef, scale, b = self.y * alpha, evidence.primal["scale"], evidence.primal["b"]
        scores, doubt = self.gram.times(coef), self.gram.doubt(coef)
        square = (coef * scores).sum()
        most = (square + (alpha * (doubt + MEAN_ERROR * abs(scores))).sum()) * (1 + MEAN_ERROR)  # of ‖Σ αᵢyᵢψᵢ‖²
        margins = self.y * (scale * scores + b)
        least = margins - abs(scale) * (doubt + ROUNDING * abs(scores)) - ROUNDING * abs(b)

        # The heavier class's α shrink until the two totals are equal.
        masses, excess = [alpha[mask].sum() for mask in self.masks], abs(math.fsum(coef[alpha > 0].tolist()))
        mass = min(masses) * (1 - MEAN_ERROR)
        length = (np.sqrt(most) + 2 * excess / max(masses) * (alpha @ self.gram.lengths())) * (1 + ROUNDING)
        residuals = {"normal": abs(scale - 1) * length, "balance": excess}
        if self.C < math.inf:
            upper = (scale**2 * most / 2 + self._loss(least)) * (1 + MEAN_ERROR)
            value = scale**2 * square / 2 + self._loss(margins)
            return Bounds(2 * mass - length**2 / 2, upper, value, "optimal", residuals)
        narrowest = np.maximum(least.min(), 0.0) / (abs(scale) * np.sqrt(most)) * (1 - 2 * ROUNDING)
        width, widest = np.maximum(margins.min(), 0.0) / (abs(scale) * np.sqrt(square)), length / (2 * mass)
        if self.is_width:
            return Bounds(narrowest, widest, width, "optimal", {"hulls": 2 * abs(widest - width)})
        return Bounds(0.5 / widest**2, 0.5 / narrowest**2, 0.5 / width**2, "optimal", residuals)

    def _kernel(self) -> Kernel:
        if isinstance(self.gram, Sparse):
            return Kernel("linear")
        if isinstance(function := getattr(self.features, "function", None), NamedKernel):
            return Kernel("rbf" if function.kind == "rbf" else "poly", function.gamma, function.degree, function.coef0)
        gram = self.gram
        return Kernel("own", values=lambda some, others: gram[some].block(gram[others]), lengths=gram.lengths())

    def problem(self, evidence: Evidence) -> Problem:
        rows = Law(Features(self.gram.tables[0]), np.concatenate(self.classes.weights)[self.classes.order])
        return Problem(self.kind.program, (rows, self.y), C=self.C, kernel=self._kernel())

    def points(self, evidence: Evidence) -> dict[str, Any]:
        return {**evidence.primal, **evidence.dual}

    def bracketed(self, lower: float, upper: float, evidence: Evidence) -> Bounds:
        meets = upper == 0 if self.is_width else lower == math.inf
        return Bounds(lower, upper, lower if self.is_width else upper, "inseparable" if meets else "optimal")

    def found(self, evidence: Evidence, bounds: Bounds) -> dict[str, object]:
        whole, hyperplane = np.zeros(len(self.counted)), None
        if not evidence.dual:
            return {"hyperplane": None, "witnesses": (), "alpha": whole}
        alpha = evidence.dual["alpha"]
        if point := evidence.primal:
            normal = point["scale"] * self.y * alpha
            normal = normal @ self.gram.tables[0] if isinstance(self.gram, Sparse) else normal
            hyperplane = Hyperplane(self.features, normal, np.zeros(len(normal)), -point["b"], self.classes.labels)
        laws = [as_pmf(alpha[mask]) for mask in self.masks]
        whole[self.counted] = np.concatenate(laws)[self.classes.order] if self.is_width else alpha
        witnesses = tuple(replace(law, weights=masses, n=None) for law, masses in zip(self.laws, laws, strict=True))
        return {"hyperplane": hyperplane, "witnesses": witnesses, "alpha": whole}
