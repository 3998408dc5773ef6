"""Feature maps: ψ, tied to the layout of the points that it will meet."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.floats import Array
from .checks import MAX_CELLS, MAX_DIMENSION, STAY_SPARSE, check_complete, check_size, floats, is_pandas, is_sparse
from .frames import from_any_library
from .pickling import HoldsFunctions
from .points import Alphabet, Layout, Points, as_points, show, take
from .transformers import guarded


class FeatureMap(ABC):
    """ψ: from n points to an n × d array."""

    description = "features"
    is_finite = False  # whether checked points are sure to give finite rows
    takes_sparse = False  # whether `evaluate` does

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    @abstractmethod
    def evaluate(self, points: Points, name: str) -> Any:
        """The rows of points that are already in this layout. They may be sparse, and are not checked."""

    def names(self, width: int) -> list[str]:
        return [f"ψ{column + 1}" for column in range(width)]

    @property
    def stated(self) -> "FeatureMap":
        """The features as the user stated them, where this map is a better basis for their span."""
        return self

    def restate(self, coef: Array, intercept: float) -> tuple[Array, float]:
        """An affine function of this map, as one of the stated features."""
        return coef, intercept

    def rows(self, points: Points, name: str = "points", *, keep: Array | None = None, sparse: bool = False) -> Any:
        """Checked rows, for all the points or for those in the mask."""
        with np.errstate(all="ignore"):
            rows = self.evaluate(self.layout.conform(points, name, sparse=self.takes_sparse), name)
        if not isinstance(rows, np.ndarray):
            rows = rows if keep is None else rows[keep]
            if not self.is_finite:
                as_points(rows, f"{self.description} of {name}", copy=False, sparse=True)
            return rows if sparse else self.filled(rows)
        if not self.is_finite:
            check_complete(
                rows if keep is None else np.where(keep[:, None], rows, 0.0), f"{self.description} of {name}"
            )
        return rows if keep is None else rows[keep]

    def filled(self, rows: Any) -> Array:
        """Sparse rows of these features, with their zeros."""
        check_size(rows.shape[0], rows.shape[1], self.description, STAY_SPARSE)
        return rows.toarray()

    def unchecked(self, z: Array) -> Array:
        """The rows of some numbers, which may overflow far out in a tail, or be undefined at the end of a support."""
        rows = self.evaluate(self.layout.conform(z, "points"), "the density's points")
        return rows if isinstance(rows, np.ndarray) else rows.toarray()

    def __call__(self, points: object) -> Array:
        return self.rows(self.layout.read(points, "points"))


def columns(points: Points, name: str) -> Array:
    """Points as a float matrix."""
    return floats(points, name, "correct that cell").reshape(len(points), -1)


class Linear(FeatureMap):
    description = "linear()"
    is_finite = takes_sparse = True

    def evaluate(self, points: Points, name: str) -> Any:
        if is_sparse(points):
            from scipy.sparse import csr_array

            return csr_array(points)
        return columns(points, name)

    def names(self, width: int) -> list[str]:
        return self.layout.names


class Indicators(FeatureMap):
    """One feature for each symbol. A point outside the alphabet has a row of zeros."""

    description = "indicators()"
    is_finite = True

    def __init__(self, layout: Layout, alphabet: Alphabet) -> None:
        super().__init__(layout)
        self.alphabet = alphabet

    def evaluate(self, points: Points, name: str) -> Any:
        return self.of_codes(self.alphabet.locate(points))

    def of_codes(self, codes: Array) -> Any:
        from scipy.sparse import csr_array

        known = codes >= 0
        starts = np.concatenate([[0], np.cumsum(known)])
        return csr_array((np.ones(starts[-1]), codes[known], starts), shape=(len(codes), len(self.alphabet)))

    def names(self, width: int) -> list[str]:
        return [f"z = {show(self.alphabet.symbols, row)}" for row in range(width)]


class Table(FeatureMap):
    description = "the feature table"

    def __init__(self, layout: Layout, alphabet: Alphabet, table: Array, labels: Sequence[object] | None) -> None:
        super().__init__(layout)
        self.alphabet, self.table, self.labels = alphabet, table, labels
        self.is_finite = bool(np.isfinite(table).all())

    def evaluate(self, points: Points, name: str) -> Array:
        codes = self.alphabet.locate(points)
        if codes.min() < 0:
            raise InputError(
                f"{name} has the symbol {show(points, codes.argmin())}, for which the feature table "
                f"({len(self.table)} rows) has no row: add one, in a DataFrame indexed by symbol."
            )
        return self.table.take(codes, axis=0)

    def names(self, width: int) -> list[str]:
        return super().names(width) if self.labels is None else [str(label) for label in self.labels]


class Function(FeatureMap, HoldsFunctions):
    """The user's own callable."""

    def __init__(self, layout: Layout, function: Callable[[Points], Any]) -> None:
        super().__init__(layout)
        self.function = function
        self.labels: list[object] | None = None

    def output(self, points: Points) -> Any:
        return self.function(points.copy())  # the copy keeps the points safe from a function that works in place

    def evaluate(self, points: Points, name: str) -> Any:
        output = from_any_library(self.output(points))
        if is_sparse(output) and output.ndim == 2 and output.shape[0] == len(points) and output.dtype.kind in "biuf":
            from scipy.sparse import csr_array

            return csr_array(output, dtype=float, copy=True)
        if is_pandas(output, "DataFrame"):
            self.labels = self.labels or list(output.columns)
            if set(output.columns) != set(self.labels):
                raise InputError(
                    f"features returned the columns {self.labels} once and {list(output.columns)} for {name}: "
                    "return the same columns for any points."
                )
            output = output if list(output.columns) == self.labels else output[self.labels]
        rows = floats(output, f"the output of features for {name}")
        if rows.ndim not in (1, 2) or len(rows) != len(points) or not rows.size:
            raise InputError(
                f"features returned shape {rows.shape} for the {len(points)} points of {name}: "
                "return one row for each point, for example with np.column_stack."
            )
        return np.array(rows.reshape(len(points), -1))

    def names(self, width: int) -> list[str]:
        return super().names(width) if self.labels is None else [str(label) for label in self.labels]


class Transformer(Function):
    """A scikit-learn transformer that is fitted.

    Of a vast sparse output, such as HashingVectorizer's, it keeps the columns that the given points use.
    """

    is_sparse = False
    used: Array | None = None

    def __init__(self, layout: Layout, fitted: Any, points: Points | None = None) -> None:
        super().__init__(layout, guarded(fitted, "transform"))
        self.description = type(fitted).__name__
        try:
            self.labels = list(fitted.get_feature_names_out())
        except (AttributeError, ValueError):
            self.labels = None
        if points is None or not is_sparse(first := self.output(take(points, slice(1)))):
            return
        self.is_sparse, width = True, first.shape[1]
        if width > MAX_DIMENSION and (self.labels is None or len(points) * width > MAX_CELLS):
            self.used = np.union1d(self.output(points).indices, [0])
            self.labels = [self.labels[at] if self.labels else f"ψ{at + 1}" for at in self.used]

    def output(self, points: Points) -> Any:
        return self.narrowed(super().output(points))

    def narrowed(self, rows: Any) -> Any:
        if not self.is_sparse:
            return rows
        return rows.tocsr() if self.used is None else rows.tocsr()[:, self.used]
