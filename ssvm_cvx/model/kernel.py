"""A kernel's functions as a finite linear class, in which ‖coef‖ is the kernel's own norm."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np

from ..errors import InputError
from ..numerics.floats import EPS, ROUNDING, Array
from ..numerics.gram import Gaussian, Gram, Own, Power
from .checks import as_array, check_complete, check_size, floats
from .columns import MEASURED, columns_of, is_numeric
from .maps import FeatureMap, Function, Indicators, Linear, columns
from .points import Alphabet, Layout, Points, join, take

Kernel = Callable[[Array, Array], Any]

MANY = 100  # points: for fewer, looking them up among the landmarks saves nothing
MAX_EXACT = 3_000
DEFAULT_LANDMARKS = 500
LOW_RANK = 1_000  # landmarks that are tried, to see whether they span the functions of all the points
LEAST_DOUBT = 1e-6  # of the Gram matrix's size: an asymmetry that is always put down to rounding


@dataclass(frozen=True)
class NamedKernel:
    kind: str
    gamma: float
    degree: int
    coef0: float

    def gram_of(self, rows: Array, like: Array) -> Gram:
        """Distances come from dot products, which lose digits far from the origin: so it moves to the rows `like`."""
        if self.kind == "rbf":
            return Gaussian(rows, self.gamma, np.median(like[:: len(like) // 256 + 1], axis=0))
        return Power(rows, self.gamma, self.coef0, self.degree)

    def __call__(self, left: Array, right: Array) -> Array:
        return self.gram_of(left, right).matrix(self.gram_of(right, right))


class KernelColumns(Function):
    """ψ(z) = k(landmarks, z)."""

    inputs: Linear | None = None  # what turns points into the kernel's arguments, if they must be numbers

    def __init__(
        self, layout: Layout, kernel: Kernel, landmarks: Points, description: str, inputs: Linear | None
    ) -> None:
        super().__init__(layout, kernel)  # type: ignore[arg-type]
        self.landmarks, self.description, self.inputs = landmarks, description, inputs

    def gram(self, points: Points, name: str) -> Array:
        return self._values(arguments(points, name, self.inputs), arguments(self.landmarks, name, self.inputs), name)

    def _values(self, left: Array, right: Array, name: str) -> Array:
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

    def gram_of(self, points: Points, like: Points, name: str) -> Gram:
        """The same `like` must be given for any two that are to meet."""
        rows = arguments(points, name, self.inputs)
        if isinstance(self.function, NamedKernel):
            return self.function.gram_of(rows, rows if like is points else arguments(like, name, self.inputs))
        return Own(rows, lambda left, right: self._values(left, right, name))

    def sums(self, points: Points, coef: Array) -> tuple[Array, Array]:
        """Σ coef·k(landmark, z) at each point, and its rounding, with no table of them all."""
        used = np.flatnonzero(coef) if coef.any() else np.arange(1)
        landmarks, points = take(self.landmarks, used), self.layout.conform(points, "points")
        with np.errstate(all="ignore"):
            terms, at = (self.gram_of(table, landmarks, "points") for table in (landmarks, points))
            check_complete(values := terms.times(coef[used], at), f"{self.description} of points")
        return values, ROUNDING * at.lengths() * (abs(coef[used]) @ terms.lengths())

    def names(self, width: int) -> list[str]:
        return [f"k{column + 1}" for column in range(len(self.landmarks))]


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

    def evaluate(self, points: Points, name: str) -> Array:
        """A landmark's row is already in the factor, and solving for it again would take longer than factoring did."""
        if not (isinstance(points, np.ndarray) and is_numeric(points) and MANY < len(points) <= MAX_EXACT):
            return super().evaluate(points, name)
        known = {row.tobytes(): at for at, row in enumerate(columns(self.landmarks, name))}
        found = np.array([known.get(row.tobytes(), -1) for row in columns(points, name)])
        rows = self.factor[found]
        if (found < 0).any():
            rows[found < 0] = super().evaluate(points[found < 0], name)
        return rows

    def _in_basis(self, gram: Array) -> Array:
        from scipy.linalg import solve_triangular

        return solve_triangular(self.factor, gram.T, lower=True, check_finite=False).T


class KernelSpan(KernelColumns):
    """The exact class of a margin on many rows, all of which are its landmarks.

    Its norm is not ‖coef‖ but √(coefᵀ K coef), and its rows are never formed.
    """

    def of_landmarks(self) -> Gram:
        return self.gram_of(self.landmarks, self.landmarks, "X")

    def shares_its_norm_with(self, other: FeatureMap) -> bool:
        """Whether the other is a sum of the same kernel, of the same arguments."""
        if not is_kernel_sum(other) or (other.function, other.layout) != (self.function, self.layout):
            return False
        ours, theirs = (arguments(other.landmarks, "points", each.inputs) for each in (self, other))
        return np.array_equal(ours, theirs)

    def _on(self, landmarks: Points) -> KernelMap:
        return KernelMap(self.layout, self.function, landmarks, self.description, self.inputs)  # type: ignore[arg-type]

    def _spread(self, count: int) -> Points:
        return take(self.landmarks, slice(None, None, len(self.landmarks) // count + 1))

    def is_precise(self) -> bool:
        """Whether it works in double precision. A function that is no kernel on a sample of the rows is refused."""
        return (
            isinstance(self.function, NamedKernel)
            or _precision(self._on(self._spread(300)).gram(self._spread(8), "X")) == EPS
        )

    def factored(self) -> KernelMap:
        """The same class with explicit rows. On many points its Gram matrix must be of low rank, but for rounding."""
        if len(alphabet := Alphabet(self.landmarks)) <= MAX_EXACT:
            return self._on(alphabet.symbols)
        landmarks, diagonal = self._spread(LOW_RANK), self.of_landmarks().lengths() ** 2
        for _ in range(4):
            if len((found := self._on(landmarks)).landmarks) > 0.75 * LOW_RANK:
                break
            rows = found.rows(self.landmarks, "X")
            missed = diagonal - np.einsum("ij,ij->i", rows, rows)
            if missed.max() <= 4 * LOW_RANK * EPS * diagonal.max():
                return found
            landmarks = join([found.landmarks, take(self.landmarks, np.argsort(-missed)[: LOW_RANK // 2])])
        raise InputError(
            f"{self.description} has too high a rank to be written as feature rows, which CVXPY, restrictions "
            f"and single precision need: use at most {MAX_EXACT:,} points, or give the kernel landmarks."
        )


def is_kernel_sum(features: FeatureMap) -> TypeGuard[KernelColumns]:
    return isinstance(features, KernelColumns) and not isinstance(features, KernelMap)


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
