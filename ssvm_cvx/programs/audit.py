"""Judging a hyperplane that came from somewhere else."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..model.checks import DENSE_CELLS, check_complete, floats, is_sparse
from ..model.kernel import KernelSpan
from ..model.maps import Indicators, Linear
from ..model.points import join
from ..model.standardised import Standardised
from ..results.drawing import draw
from ..results.hyperplane import Hyperplane, LogHyperplane
from ..results.solution import Solution
from .quantity import Quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SAME_FUNCTION = 1e-7  # of its range: how closely the program's features must reproduce a function


@dataclass(frozen=True, repr=False)
class Audit:
    achieved: float  # the program's objective at the audited hyperplane
    optimum: Solution
    eta: float | None = None  # for a test: its true false-alarm exponent, at which the optimum is taken
    hyperplane: Hyperplane | None = None  # the audited one

    @property
    def shortfall(self) -> float:
        """How much worse than the optimum it is."""
        return 0.0 if self.achieved == self.optimum.value else abs(self.achieved - self.optimum.value)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The audited hyperplane beside the optimum."""
        return draw("plot_solution", self, ax)

    def __repr__(self) -> str:
        where = "" if self.eta is None else f" at its false-alarm exponent of {self.eta:.6g}"
        return (
            f"The hyperplane achieves {self.achieved:.6g}{where}. The optimum of {self.optimum.name} is "
            f"{self.optimum.value:.6g} ({self.optimum.status}), so it is off by {self.shortfall:.3g}."
        )


def audited(given: Any, quantity: Quantity) -> tuple[Quantity, Hyperplane]:
    """The hyperplane, and a statement of the program in whose features it is written."""
    if isinstance(given, Hyperplane) and not quantity.hypotheses:  # a margin may have no dense rows to restate it on
        ours, theirs = quantity.features, given.features
        is_linear = type(ours) is type(theirs) is Linear and ours.layout == theirs.layout
        if is_linear or (isinstance(ours, KernelSpan) and (ours is theirs or ours.shares_its_norm_with(theirs))):
            return quantity, given
    quantity = quantity.for_cvxpy()
    return quantity, as_hyperplane(given, quantity)


def as_hyperplane(given: Any, quantity: Quantity) -> Hyperplane:
    """Coefficients are those of the program's features."""
    if isinstance(given, Hyperplane):
        return given if given.features is quantity.features else _restated(given, quantity)
    features, width = quantity.features.stated, quantity.shape[1]
    if hasattr(given, "coef_"):
        coef, intercept = given.coef_, getattr(given, "intercept_", 0.0)
    elif isinstance(given, tuple | list) and len(given) == 2:
        coef, intercept = given
    else:
        raise InputError(
            "hyperplane must be a Hyperplane, a fitted linear model with coef_, or a pair (coef, intercept)."
        )
    labels = getattr(given, "feature_names_in_", getattr(coef, "index", None))
    coef, intercept = floats(coef, "coef").ravel(), floats(intercept, "intercept").ravel()
    if len(coef) != width or len(intercept) != 1:
        raise InputError(
            f"hyperplane has {len(coef)} coefficients and {len(intercept)} intercepts: give {width} and 1."
        )
    check_complete(np.append(coef, intercept), "hyperplane")
    if isinstance(labels, Iterable) and set(order := list(map(str, labels))) == set(names := features.names(width)):
        coef = coef[[order.index(name) for name in names]]
    return Hyperplane(features, coef, np.zeros(width), -float(intercept[0]))


def _restated(given: Hyperplane, quantity: Quantity) -> Hyperplane:
    """The same function of the data in the program's own features, whose norm and span the optimum is about."""
    laws = quantity.laws
    if (
        not laws
        or isinstance(given, LogHyperplane)
        or isinstance(quantity.features, Indicators)
        or quantity.method.is_stored
    ):
        return given
    rows = join([quantity.features.rows(law.support, sparse=True) for law in laws])
    values, centre = np.concatenate([given(law.support) for law in laws]), np.zeros(rows.shape[1])
    if not is_sparse(rows) or math.prod(rows.shape) <= DENSE_CELLS:
        rows = rows.toarray() if is_sparse(rows) else rows
        rows = rows - (centre := rows.mean(axis=0))

    def candidates() -> Iterator[np.ndarray]:
        if len(given.normal) == len(centre):
            yield given.normal
        if not is_sparse(rows):
            yield np.linalg.lstsq(rows, values - values.mean())[0]
        elif isinstance(given.features, Standardised) and len(given.normal) == len(centre):
            yield given.normal / given.features.scale

    for normal in candidates():
        if np.ptp(intercepts := values - rows @ normal) <= SAME_FUNCTION * np.ptp(values):
            return Hyperplane(quantity.features, normal, centre, -float(intercepts.mean()))
    raise InputError("hyperplane is not a function of this program's features: build both with the same features.")
