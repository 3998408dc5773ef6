"""A kernel's functions as a finite linear class, in which ‖coef‖ is the kernel's own norm."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.floats import EPS, Array
from .checks import as_array, check_complete, check_size, floats
from .columns import MEASURED, columns_of, is_numeric
from .maps import FeatureMap, Function, Indicators, Linear, columns
from .points import Alphabet, Layout, Points, take

Kernel = Callable[[Array, Array], Any]

MAX_EXACT = 3_000
DEFAULT_LANDMARKS = 500
LEAST_DOUBT = 1e-6  # of the Gram matrix's size: an asymmetry that is always put down to rounding


@dataclass(frozen=True)
class NamedKernel:
    kind: str
    gamma: float
    degree: int
    coef0: float

    def __call__(self, left: Array, right: Array) -> Array:
        from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

        if self.kind == "rbf":  # distances come from dot products, which lose digits far from the origin
            centre = np.median(right, axis=0)
            return rbf_kernel(left - centre, right - centre, gamma=self.gamma)
        return polynomial_kernel(left, right, degree=self.degree, gamma=self.gamma, coef0=self.coef0)


class KernelColumns(Function):
    """ψ(z) = k(landmarks, z)."""

    inputs: Linear | None = None  # what turns points into the kernel's arguments, if they must be numbers

    def __init__(
        self, layout: Layout, kernel: Kernel, landmarks: Points, description: str, inputs: Linear | None
    ) -> None:
        super().__init__(layout, kernel)  # type: ignore[arg-type]
        self.landmarks, self.description, self.inputs = landmarks, description, inputs

    def gram(self, points: Points, name: str) -> Array:
        left, right = (arguments(table, name, self.inputs) for table in (points, self.landmarks))
        given = as_array(self.function(left, right), "the output of kernel")  # type: ignore[call-arg]
        values = floats(given, "the output of kernel")
        if values.shape != (len(left), len(right)):
            raise InputError(
                f"kernel returned shape {values.shape} for tables of {len(left)} and {len(right)} rows: "
                "return the matrix of k(x, y) for every pair."
            )
        check_complete(values, f"the kernel matrix of {name}")
        return given if given.dtype.kind == "f" else values

    def evaluate(self, points: Points, name: str) -> Array:
        check_size(len(points), len(self.landmarks), self.description, "use fewer landmarks")
        rows = np.empty((len(points), len(self.landmarks)))
        for start in range(0, len(points), 4096):
            rows[start : start + 4096] = self._in_basis(self.gram(take(points, slice(start, start + 4096)), name))
        return rows

    def _in_basis(self, gram: Array) -> Array:
        return gram

    def names(self, width: int) -> list[str]:
        return [f"k{column + 1}" for column in range(width)]


class KernelMap(KernelColumns):
    """ψ(z) = L⁻¹ k(landmarks, z), where LLᵀ is the landmarks' Gram matrix.

    Pivoting drops the landmarks whose functions the others reproduce to within the kernel's own rounding.
    """

    def __init__(
        self, layout: Layout, kernel: Kernel, landmarks: Points, description: str, inputs: Linear | None = None
    ) -> None:
        from scipy.linalg import lapack

        super().__init__(layout, kernel, landmarks, description, inputs)
        check_size(len(landmarks), len(landmarks), description, "use fewer landmarks")
        gram = self.gram(landmarks, "the landmarks")
        # Rounding errors add up like √n. In double precision we can afford to allow for n.
        noise = max(max(len(gram), 100) * EPS, max(len(gram), 100) ** 0.5 * _precision(gram))
        gram = gram.astype(float, copy=False)
        top = gram.diagonal().max()
        factor, order, rank, _ = lapack.dpstrf(gram, lower=1, tol=noise * top)
        rest, tail = order[rank:] - 1, factor[rank:, :rank]
        unexplained = gram[np.ix_(rest, rest)] - tail @ tail.T
        error = max(abs(gram - gram.T).max(), abs(unexplained).max(initial=0.0))
        if not rank or error > np.clip(1000 * noise, LEAST_DOUBT, 0.05) * top:
            raise InputError(
                "kernel is not symmetric and positive semi-definite on these points, or is zero: use one that is."
            )
        self.pivots = order[:rank] - 1
        self.landmarks, self.factor = take(landmarks, self.pivots), np.tril(factor[:rank, :rank])

    def _in_basis(self, gram: Array) -> Array:
        from scipy.linalg import solve_triangular

        return solve_triangular(self.factor, gram.T, lower=True, check_finite=False).T


def _precision(gram: Array) -> float:
    """That of its type, or single if the values were widened from single. Short exact values could be either."""
    if gram.dtype != float:
        return float(np.finfo(gram.dtype).eps)
    with np.errstate(over="ignore"):
        widened = (gram.astype(np.float32) == gram).all() and (gram * 256 % 1).any()
    return float(np.finfo(np.float32).eps) if widened else EPS


class Interpolants(Indicators):
    """An RBF class with no norm on it. It holds every function of the points, so its basis is their indicators.

    Elsewhere a point is given the row of the nearest of them, since exact interpolation is too ill-conditioned.
    """

    inputs: Linear | None = None

    def __init__(self, layout: Layout, alphabet: Alphabet, description: str, inputs: Linear | None) -> None:
        super().__init__(layout, alphabet)
        self.description, self.inputs = description, inputs

    def evaluate(self, points: Points, name: str) -> Any:
        codes = self.alphabet.locate(points)
        if (new := codes < 0).any():
            from scipy.spatial import KDTree

            old, others = (arguments(part, name, self.inputs) for part in (self.alphabet.symbols, take(points, new)))
            codes[new] = KDTree(old).query(others)[1]
        return self.of_codes(codes)


def is_kernel(features: FeatureMap) -> bool:
    return isinstance(features, KernelMap | Interpolants)


def arguments(points: Points, name: str, inputs: Linear | None) -> Array:
    """A table for a kernel. The user's own gets words as they are, since it may take symbols."""
    if inputs is not None:
        return inputs.rows(points, name)
    if is_numeric(points):
        return columns(points, name)
    found = columns_of(points)
    return np.column_stack([column.numbers(name) if column.kind in MEASURED else column.values for column in found])
