"""Features for a sampled null when the user gives none: location, shape and spread, in any units."""

from typing import Any

import numpy as np

from ..model.checks import floats, is_number, is_pandas, plain
from ..model.distributions import Distribution
from ..model.maps import FeatureMap
from ..model.points import Alphabet, Layout, Points, take
from ..numerics.floats import Array

RIDGE = 1.0
LANDMARKS = 50
MAX_CATEGORIES = 50  # for each column; rarer values share one feature
MAX_DIRECTIONS = 150
MAX_FITTED_ROWS = 4_000
# The Frobenius norm of each block's covariance. It sets the block's share of the noise, whatever its width.
COLUMNS_WEIGHT, KERNEL_WEIGHT, SPREAD_WEIGHT = 0.55, 0.75, 0.7


class Encoder(FeatureMap):
    """Numeric columns as they are, and one indicator for each common value of any other column."""

    def __init__(self, points: Points, weights: Array) -> None:
        super().__init__(Layout.of(points))
        self.categories: dict[int, Alphabet] = {}
        for index, column in self._symbolic(points):
            alphabet = Alphabet(column)
            common = np.argsort(-np.bincount(alphabet.codes, weights), kind="stable")[:MAX_CATEGORIES]
            self.categories[index] = Alphabet(alphabet.symbols[common])
        self.numeric = [index for index in range(self.layout.width or 1) if index not in self.categories]

    @staticmethod
    def _symbolic(points: Points) -> list[tuple[int, Array]]:
        if is_pandas(points, "DataFrame"):
            others = [index for index, dtype in enumerate(points.dtypes) if dtype.kind not in "biufmM"]
            declared = [index for index in others if points.dtypes.iloc[index].name == "category"]
        else:
            others, declared = [] if points.dtype.kind in "biufmM" else list(range(points[:1].size)), []
        found = [(index, _column(points, index).astype(object)) for index in others]
        return [(index, cells) for index, cells in found if index in declared or not all(map(is_number, cells))]

    def evaluate(self, points: Points, name: str) -> Array:
        if not self.categories and not is_pandas(points, "DataFrame") and points.dtype.kind in "biuf":
            return points.reshape(len(points), -1).astype(float, copy=False)
        blocks = []
        for index in self.numeric:
            cells = _column(points, index)
            if cells.dtype.kind in "mM":
                cells = (cells - np.zeros((), cells.dtype)) / np.timedelta64(1, "s")
            blocks.append(floats(cells, f"column {self.layout.names[index]!r} of {name}", "the null has numbers there"))
        for index, alphabet in self.categories.items():
            codes = alphabet.locate(_column(points, index).astype(object))
            blocks.append(codes[:, None] == np.append(np.arange(len(alphabet)), -1))
        return np.column_stack(blocks).astype(float, copy=False)

    def names(self, width: int) -> list[str]:
        columns = self.layout.names
        names = [columns[index] for index in self.numeric]
        for index, alphabet in self.categories.items():
            names += [f"{columns[index]} = {plain(symbol)!r}" for symbol in alphabet.symbols]
            names.append(f"{columns[index]}: any other value")
        return names


def _column(points: Points, index: int) -> Array:
    if not is_pandas(points, "DataFrame"):
        return points.reshape(len(points), -1)[:, index]
    column = points.iloc[:, index]
    return np.asarray(column.dt.tz_convert(None) if getattr(column.dtype, "tz", None) else column)


class DefaultFeatures(FeatureMap):
    """Whitened columns, whitened RBF functions at random landmarks, and the rank of the distance from the centre.

    Nothing but the law and the generator decides them, so features fitted to pooled rows keep those exchangeable.
    """

    description = "the default features"

    def __init__(self, law: Distribution, rng: np.random.Generator) -> None:
        points, weights = law.support, np.array(law.weights[law.weights > 0])
        self.encoder = Encoder(points, weights)
        super().__init__(self.encoder.layout)
        if len(weights) > MAX_FITTED_ROWS:
            points = take(points, rng.choice(len(weights), MAX_FITTED_ROWS, p=weights))
            weights = np.full(MAX_FITTED_ROWS, 1 / MAX_FITTED_ROWS)
        table = self.encoder.evaluate(points, "null")
        self.centre = table[0] + weights @ (table - table[0])
        reach = abs(table - self.centre).max(axis=0)
        reach[reach == 0] = 1.0
        self.scale = reach * np.sqrt(weights @ ((table - self.centre) / reach) ** 2)
        self.scale[self.scale == 0] = 1.0
        self.scale[len(self.encoder.numeric) :] = 0.7  # two categories are as far apart as two numbers typically are
        standard = (table - self.centre) / self.scale

        chosen = rng.choice(len(weights), min(LANDMARKS, len(weights)), replace=False, p=weights)
        self.landmarks = standard[chosen]
        distances = self._squared_distances(standard)
        apart = distances[distances > 1e-9]
        self.gamma = 2 / float(np.median(apart)) if len(apart) else 1.0
        bumps = np.exp(-self.gamma * distances)
        self.mean_bumps = weights @ bumps
        # With few rows for each column, whitening in full would leave every row equally far from every other.
        self.to_columns = _whitening(standard, weights, standard.shape[1] / len(standard), COLUMNS_WEIGHT)
        self.to_kernel = _whitening(bumps - self.mean_bumps, weights, 0.1, KERNEL_WEIGHT)
        self.radii, codes = np.unique(_radii(standard), return_inverse=True)
        masses = np.bincount(codes, weights)
        self.ranks = (np.cumsum(masses) - masses / 2 - 0.5) * np.sqrt(12 * SPREAD_WEIGHT)

    def _squared_distances(self, standard: Array) -> Array:
        squares = (standard**2).sum(axis=1)[:, None] + (self.landmarks**2).sum(axis=1)
        return np.maximum(squares - 2 * standard @ self.landmarks.T, 0.0)

    def evaluate(self, points: Points, name: str) -> Any:
        standard = np.clip((self.encoder.evaluate(points, name) - self.centre) / self.scale, -1e50, 1e50)
        bumps = np.exp(-self.gamma * self._squared_distances(standard)) - self.mean_bumps
        spread = np.interp(_radii(standard), self.radii, self.ranks)
        return np.column_stack([standard @ self.to_columns, bumps @ self.to_kernel, spread])

    def names(self, width: int) -> list[str]:
        return [
            *(f"direction {index + 1}" for index in range(self.to_columns.shape[1])),
            *(f"shape {index + 1}" for index in range(self.to_kernel.shape[1])),
            "spread",
        ]

    def readable(self, points: Points) -> tuple[list[str], Array]:
        """The features that a person can name: the columns and categories, and the spread."""
        spread = self.rows(points)[:, -1] / np.sqrt(12 * SPREAD_WEIGHT) + 0.5
        names = [*self.encoder.names(0), "spread (rank of the distance from the centre)"]
        return names, np.column_stack([self.encoder.rows(points), spread])


def _radii(standard: Array) -> Array:
    """Rounded, so that the last digits cannot order rows that are equally far."""
    return np.round(np.log1p((standard**2).sum(axis=1)), 9)


def _whitening(centred: Array, weights: Array, shrinkage: float, size: float) -> Array:
    """Axes along which the variances are nearly equal, and have this Euclidean norm."""
    scaled = centred * np.sqrt(weights)[:, None]
    if len(scaled) < scaled.shape[1] or scaled.shape[1] > 8 * MAX_DIRECTIONS:
        from sklearn.utils.extmath import randomized_svd

        _, singular, axes = randomized_svd(scaled, min(len(scaled), MAX_DIRECTIONS), random_state=0)
        variances, axes = singular**2, axes.T
    else:
        variances, axes = np.linalg.eigh(scaled.T @ scaled)
        variances, axes = np.maximum(variances[::-1][:MAX_DIRECTIONS], 0.0), axes[:, ::-1][:, :MAX_DIRECTIONS]
    if not variances[0] > 1e-20:
        return axes
    divisors = variances + shrinkage * (scaled**2).sum() / scaled.shape[1]
    return axes * np.sqrt(size / np.linalg.norm(variances / divisors) / divisors)
