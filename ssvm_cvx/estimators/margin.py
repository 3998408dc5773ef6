"""The support vector classifier."""

from dataclasses import replace
from itertools import combinations
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..errors import InputError
from ..model.checks import check_rows_match, masses, plain
from ..model.distributions import Distribution, check_distribution
from ..model.features import bind, for_margins, kernel
from ..model.kernel import is_kernel_sum
from ..model.points import take
from ..model.spans import is_spanned, span_on
from ..numerics.cloud import uniform
from ..numerics.floats import Array
from ..quantities.soft_margin import soft_margin
from ..results.hyperplane import Hyperplane
from .base import HyperplaneClassifier, class_weights, fit_features, scores
from .keeping import Findings, on_shared_rows, on_support_vectors, without_rows


class MaxMarginClassifier(HyperplaneClassifier):
    """The support vector machine of `soft_margin`. `C=inf` is the hard margin, and `features=None` is linear.

    `class_weight` is a dict or "balanced", and multiplies C. More than two classes are set one against one, as in SVC.

    Attributes: `classes_`, `coef_` (pairs × features), `intercept_`, `support_`, and `solution_` and `hyperplane_`.
    With more than two classes the last two are `solutions_` and `hyperplanes_`, dicts keyed by the pair of labels.
    """

    solution_: Any
    hyperplane_: Hyperplane
    solutions_: dict[tuple[Any, Any], Any]
    hyperplanes_: dict[tuple[Any, Any], Hyperplane]

    def __init__(self, C: float = 1.0, features: Any = None, class_weight: Any = None) -> None:
        self.C = C
        self.features = features
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        points, y = self._training_data(X, y)
        weights = self._weights(y, sample_weight)
        classes = np.unique(y if weights is None else y[weights > 0])
        features, rows = fit_features(for_margins(self.features, points), points, y)
        spanned = rows is None and is_spanned(features, len(y))
        if rows is None:
            pooled = Distribution(points, uniform(len(y)), len(y), on_alphabet=False)
            laws = {"X": check_distribution(pooled, "X", sparse=not isinstance(features, kernel))}
            points = laws["X"].points
            features = features if spanned else bind(features, laws)
        pairs, solutions, counted = list(combinations(classes, 2)), [], []
        for pair in pairs or [()]:  # soft_margin says what is wrong with one class
            chosen = weights if len(classes) <= 2 else np.isin(y, pair) * (1.0 if weights is None else weights)
            counted.append(np.arange(len(y)) if chosen is None else np.flatnonzero(chosen))
            stated = span_on(features, laws, take(points, counted[-1])) if spanned else features
            data, stated = (points, stated) if rows is None else (rows, None)
            solution: Any = soft_margin(data, y, self.C, stated, chosen).solve()
            if solution.hyperplane is None:
                raise InputError(f"C is {self.C}, but no hyperplane separates {plain(np.array(pair))}: use a finite C.")
            solutions.append(solution)
        planes = [found.hyperplane for found in solutions]
        if spanned:
            planes = on_shared_rows(planes, points, counted)
        elif rows is not None:
            planes = [replace(plane, features=features) for plane in planes]

        sign = 1.0 if len(pairs) == 1 else -1.0  # SVC's pairs are positive for the first class
        self.coef_ = np.zeros((len(pairs), len(planes[0].coef) if self._used is None else self.n_features_in_))
        self.coef_[:, slice(None) if self._used is None else self._used] = [sign * plane.coef for plane in planes]
        self.intercept_ = sign * np.array([plane.intercept for plane in planes])
        duals = [found.alpha * np.where(y == pair[1], 1, -1) for found, pair in zip(solutions, pairs, strict=True)]
        planes = on_support_vectors(planes, points, duals) or without_rows(planes, points)
        if len(pairs) == 1:
            (self.solution_,), (self.hyperplane_,) = solutions, planes
        else:
            keys = list(combinations(plain(classes), 2))
            self.solutions_, self.hyperplanes_ = (dict(zip(keys, each, strict=True)) for each in (solutions, planes))
        self.support_, self.classes_ = np.flatnonzero(np.any(duals, axis=0)), classes
        return self

    def _weights(self, y: Array, sample_weight: Any) -> Array | None:
        weights = None
        if sample_weight is not None:
            given = np.full(len(y), sample_weight) if np.isscalar(sample_weight) else sample_weight
            weights = masses(given, "sample_weight")
            check_rows_match(weights, y, "sample_weight")
        if self.class_weight is None:
            return weights
        by_row = class_weights(self.class_weight, y)[np.unique(y, return_inverse=True)[1]]
        return by_row if weights is None else by_row * weights

    def decision_function(self, X: Any) -> Array:
        """h at each row, positive for `classes_[1]`. With more classes, each one's votes, as SVC gives them."""
        check_is_fitted(self)
        rows = self._rows(X, reset=False)
        if len(self.classes_) == 2:
            return scores([self.hyperplane_], rows)[:, 0]
        planes = list(self.hyperplanes_.values())
        if is_kernel_sum(planes[0].features):  # alone, each skips the rows that it has no use for
            h = np.hstack([scores([plane], rows) for plane in planes])
        else:
            h = scores(planes, rows)
        first, second = np.eye(len(self.classes_))[np.array(np.triu_indices(len(self.classes_), 1))]
        lead = h @ (second - first)  # it breaks ties, and never outweighs a vote
        return (h > 0) @ second + (h <= 0) @ first + lead / (3 * (abs(lead) + 1))

    def predict(self, X: Any) -> Array:
        decision = self.decision_function(X)
        return self.classes_[(decision > 0).astype(int) if decision.ndim == 1 else decision.argmax(axis=1)]

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in super().__getstate__().items() if name != "support_"}
        if "solution_" in state:
            state["solution_"] = Findings.of(self.solution_, self.hyperplane_)
        if "solutions_" in state:
            state["solutions_"] = {pair: Findings.of(s, self.hyperplanes_[pair]) for pair, s in self.solutions_.items()}
        return state
