"""What an estimator keeps of its solutions, so that a pickle holds no training row that prediction can do without."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..model.kernel import KernelColumns, KernelMap
from ..model.points import Alphabet, Points, take
from ..numerics.floats import Array
from ..results.hyperplane import Hyperplane

AGREEMENT = 1e-5  # between the primal's h and the dual's, in units of the margin
SOME_ROWS = 256


@dataclass(frozen=True)
class Findings:
    """A solution without its data."""

    name: str
    value: float
    lower: float
    upper: float
    gap: float
    status: str
    hyperplane: Hyperplane

    @staticmethod
    def of(solution: Any, hyperplane: Hyperplane) -> "Findings":
        bracket = solution.lower, solution.upper, solution.gap
        return Findings(solution.name, solution.value, *bracket, solution.status, hyperplane)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"a pickled estimator's solution has no {name!r}, because it keeps no training rows: "
            "pickle the solution itself before the estimator, or fit again."
        )


def _some(points: Points) -> Points:
    return take(points, slice(None, None, len(points) // SOME_ROWS + 1))


def without_rows(planes: list[Hyperplane], points: Points) -> list[Hyperplane]:
    """The same functions. A solution measures from one training row, and these from the mean of many."""
    features = planes[0].features
    if isinstance(features, KernelMap):  # its factor is as large as the Gram matrix
        from scipy.linalg import solve_triangular

        coefs = [solve_triangular(features.factor, plane.normal, lower=True, trans="T") for plane in planes]
        return _kernel_sums(planes, features.landmarks, coefs)
    if not any(plane.centre.any() for plane in planes):
        return planes
    mean = features.rows(_some(points)).mean(axis=0)
    return [replace(p, centre=mean, level=p.level - float(p.normal @ (mean - p.centre))) for p in planes]


def on_support_vectors(planes: list[Hyperplane], points: Points, duals: list[Array]) -> list[Hyperplane] | None:
    """An exact kernel's margins as Σ αᵢyᵢ k(xᵢ, z) + b, if that takes fewer rows than its landmarks."""
    features, support = planes[0].features, np.flatnonzero(np.any(duals, axis=0))
    if not isinstance(features, KernelMap) or not 0 < len(support) <= len(features.landmarks):
        return None
    sums = _kernel_sums(planes, take(points, support), [dual[support] for dual in duals])
    some = _some(points)
    ours, theirs = sums[0].features.rows(some), features.rows(some)
    errors = [abs(ours @ new.normal - theirs @ old.normal).max() for new, old in zip(sums, planes, strict=True)]
    return sums if max(errors) <= AGREEMENT else None


def on_shared_rows(planes: list[Hyperplane], points: Points, counted: list[Array]) -> list[Hyperplane]:
    """Margins that each span their own `counted` rows, as sums over the rows that any of them uses."""
    coefs = np.zeros((len(planes), len(points)))
    for coef, plane, rows in zip(coefs, planes, counted, strict=True):
        if isinstance(plane.features, KernelMap):  # it had to be solved on a factor
            alphabet, landmarks = Alphabet(points), plane.features.landmarks
            plane, rows = without_rows([plane], points)[0], alphabet.first[alphabet.locate(landmarks)]
        coef[rows] = plane.normal
    used = np.flatnonzero(coefs.any(axis=0))
    return _kernel_sums(planes, take(points, used), list(coefs[:, used]))


def _kernel_sums(planes: list[Hyperplane], landmarks: Points, coefs: list[Array]) -> list[Hyperplane]:
    old: Any = planes[0].features
    features = KernelColumns(old.layout, old.function, landmarks, old.description, old.inputs)
    return [
        Hyperplane(features, coef, np.zeros(len(coef)), -plane.intercept, plane.labels)
        for plane, coef in zip(planes, coefs, strict=True)
    ]
