"""A kernel's functions as a finite linear class, in which ‖coef‖ is the kernel's own norm."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.floats import EPS, Array
from .checks import check_complete, check_size, floats
from .maps import FeatureMap, Function, Indicators, columns
from .points import Alphabet, Layout, Points, take

Kernel = Callable[[Array, Array], Any]

MAX_EXACT = 3_000
DEFAULT_LANDMARKS = 500


def named_kernel(kind: str, gamma: float, degree: int, coef0: float) -> Kernel:
    def kernel(left: Array, right: Array) -> Array:
        from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

        if kind == "rbf":  # distances come from dot products, which lose digits far from the origin
            centre = np.median(right, axis=0)
            return rbf_kernel(left - centre, right - centre, gamma=gamma)
        return polynomial_kernel(left, right, degree=degree, gamma=gamma, coef0=coef0)

    return kernel


class KernelMap(Function):
    """ψ(z) = L⁻¹ k(landmarks, z), where LLᵀ is the landmarks' Gram matrix.

    Pivoting drops the landmarks whose functions the others reproduce to within rounding.
    """

    def __init__(self, layout: Layout, kernel: Kernel, landmarks: Points, description: str) -> None:
        from scipy.linalg import lapack

        super().__init__(layout, kernel)  # type: ignore[arg-type]
        self.description = description
        check_size(len(landmarks), len(landmarks), description, "use fewer landmarks")
        self.landmarks = landmarks
        gram = self.gram(landmarks, "the landmarks")
        top = gram.diagonal().max()
        factor, order, rank, _ = lapack.dpstrf(gram, lower=1, tol=max(len(gram), 100) * EPS * top)
        rest, tail = order[rank:] - 1, factor[rank:, :rank]
        unexplained = gram[np.ix_(rest, rest)] - tail @ tail.T
        if not rank or max(abs(gram - gram.T).max(), abs(unexplained).max(initial=0.0)) > 1e-6 * top:
            raise InputError(
                "kernel is not symmetric and positive semi-definite on these points, or is zero: use one that is."
            )
        self.pivots = order[:rank] - 1
        self.landmarks, self.factor = take(landmarks, self.pivots), np.tril(factor[:rank, :rank])

    def gram(self, points: Points, name: str) -> Array:
        left, right = (_arguments(table, name) for table in (points, self.landmarks))
        values = floats(self.function(left, right), "the output of kernel")  # type: ignore[call-arg]
        if values.shape != (len(left), len(right)):
            raise InputError(
                f"kernel returned shape {values.shape} for tables of {len(left)} and {len(right)} rows: "
                "return the matrix of k(x, y) for every pair."
            )
        check_complete(values, f"the kernel matrix of {name}")
        return values

    def evaluate(self, points: Points, name: str) -> Array:
        from scipy.linalg import solve_triangular

        check_size(len(points), len(self.factor), self.description, "use fewer landmarks")
        rows = np.empty((len(points), len(self.factor)))
        for start in range(0, len(points), 4096):
            gram = self.gram(take(points, slice(start, start + 4096)), name)
            rows[start : start + 4096] = solve_triangular(self.factor, gram.T, lower=True, check_finite=False).T
        return rows

    def names(self, width: int) -> list[str]:
        return [f"k{column + 1}" for column in range(width)]


class Interpolants(Indicators):
    """An RBF class with no norm on it. It holds every function of the points, so its basis is their indicators.

    Elsewhere a point is given the row of the nearest of them, since exact interpolation is too ill-conditioned.
    """

    def __init__(self, layout: Layout, alphabet: Alphabet, description: str) -> None:
        super().__init__(layout, alphabet)
        self.description = description

    def evaluate(self, points: Points, name: str) -> Any:
        codes = self.alphabet.locate(points)
        if (new := codes < 0).any():
            from scipy.spatial import KDTree

            codes[new] = KDTree(columns(self.alphabet.symbols, name)).query(columns(take(points, new), name))[1]
        return self.of_codes(codes)


def is_kernel(features: FeatureMap) -> bool:
    return isinstance(features, KernelMap | Interpolants)


def _arguments(points: Points, name: str) -> Array:
    """A table for the kernel: floats where possible, since a callable may take symbols."""
    array = np.asarray(points)
    return (
        array.reshape(len(array), -1)
        if any(isinstance(cell, str) for cell in array.flat[:1])
        else columns(points, name)
    )
