"""The features of U for a reference, when the user gives none: location, shape and spread, in any units."""

import numpy as np

from ..model.checks import plain
from ..model.columns import MEASURED, NUMBERS, Column, columns_of, is_numeric
from ..model.distributions import Distribution
from ..model.maps import FeatureMap
from ..model.points import Alphabet, Layout, Points, take
from ..numerics.floats import Array

RIDGE = 1.0
LANDMARKS = 50
MAX_CATEGORIES = 50  # for each column; rarer values share one feature
MAX_DIRECTIONS = 150
MAX_FITTED_ROWS = 4_000
CHUNK_ROWS = 8_192
# The Frobenius norm of each block's covariance. It sets the block's share of the noise, whatever its width.
COLUMNS_WEIGHT, KERNEL_WEIGHT, SPREAD_WEIGHT = 0.55, 0.75, 0.7
SAME_POINT = 1e-9  # a squared distance between standardised rows


class Encoder(FeatureMap):
    """Measured columns as they are, and one indicator for each common value of any other column.

    A missing word is one more word. A missing number stands at its column's mean, and is marked.
    """

    fills: Array | None = None  # the mean of each measured column
    gaps: tuple[int, ...] = ()  # the measured columns in which the law has missing values

    def __init__(self, points: Points, weights: Array) -> None:
        super().__init__(Layout.of(points))
        self.categories: dict[int, Alphabet] = {}
        self.numeric, fills = [], []
        for index, column in enumerate(columns_of(points)):
            if _is_measured(column):
                self.numeric.append(index)
                self.gaps += (index,) * bool(column.missing.any())
                fills.append(np.average(_numbers(column, "null")[~column.missing], weights=weights[~column.missing]))
            else:
                alphabet = Alphabet(column.values)
                common = np.argsort(-np.bincount(alphabet.codes, weights), kind="stable")[:MAX_CATEGORIES]
                self.categories[index] = Alphabet(alphabet.symbols[common])
        self.fills = np.array(fills)

    def evaluate(self, points: Points, name: str) -> Array:
        return self.encode(points, name)[0]

    def encode(self, points: Points, name: str) -> tuple[Array, Array]:
        """The rows, and whether each lacks a number that the law never lacked."""
        columns = [] if is_numeric(points) and not self.categories else columns_of(points)
        if columns:
            numbers = np.array([_numbers(columns[index], name) for index in self.numeric]).reshape(-1, len(points)).T
        else:
            numbers = np.asarray(points, dtype=float).reshape(len(points), -1)
        missing, expected = np.isnan(numbers), np.isin(self.numeric, self.gaps)
        if self.fills is not None and missing.any():
            numbers = np.where(missing, self.fills, numbers)
        blocks = [numbers, missing[:, expected]]
        for index, alphabet in self.categories.items():
            blocks.append(alphabet.locate(columns[index].values)[:, None] == np.append(np.arange(len(alphabet)), -1))
        return np.column_stack(blocks), missing[:, ~expected].any(axis=1)

    def names(self, width: int) -> list[str]:
        columns = self.layout.names
        names = [columns[index] for index in self.numeric] + [f"{columns[index]} is missing" for index in self.gaps]
        for index, alphabet in self.categories.items():
            for symbol in map(plain, alphabet.symbols):
                names.append(
                    f"{columns[index]} {'is missing' if symbol is None or symbol != symbol else f'= {symbol!r}'}"
                )
            names.append(f"{columns[index]}: any other value")
        return names


def is_symbolic(null: Distribution) -> bool:
    """An alphabet, or one column of labels."""
    if null.on_alphabet or null.n is None:
        return True
    return null.points.size == len(null) and not any(map(_is_measured, columns_of(null.points)))


def _is_measured(column: Column) -> bool:
    return column.kind in MEASURED and not column.declared


def _numbers(column: Column, name: str) -> Array:
    """Dates and durations in seconds."""
    return column.numbers(name) if column.kind == NUMBERS else column.numbers(name) * 86_400


class DefaultFeatures(FeatureMap):
    """Whitened columns, whitened RBF functions at random landmarks, and the rank of the distance from the centre."""

    description = "the default features"

    def __init__(self, law: Distribution, rng: np.random.Generator, encoder: Encoder | None = None) -> None:
        points, weights = law.support, np.array(law.weights[law.weights > 0])
        self.encoder = encoder or Encoder(points, weights)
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
        apart = distances[distances > SAME_POINT]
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

    def evaluate(self, points: Points, name: str) -> Array:
        rows = np.empty((len(points), len(self.names(0))))
        for start in range(0, len(points), CHUNK_ROWS):
            table, new_gaps = self.encoder.encode(take(points, chunk := slice(start, start + CHUNK_ROWS)), name)
            standard = np.clip((table - self.centre) / self.scale, -1e50, 1e50)
            bumps = np.exp(-self.gamma * self._squared_distances(standard)) - self.mean_bumps
            spread = np.interp(_radii(standard), self.radii, self.ranks)
            gaps = [] if self.encoder.fills is None else [2.0 * new_gaps]
            rows[chunk] = np.column_stack([standard @ self.to_columns, bumps @ self.to_kernel, *gaps, spread])
        return rows

    def names(self, width: int) -> list[str]:
        return [
            *(f"direction {index + 1}" for index in range(self.to_columns.shape[1])),
            *(f"shape {index + 1}" for index in range(self.to_kernel.shape[1])),
            *([] if self.encoder.fills is None else ["a new gap"]),
            "spread",
        ]

    def spread(self, table: Array) -> Array:
        """The rank of each encoded row's distance from the centre, from 0 to 1."""
        standard = np.clip((table - self.centre) / self.scale, -1e50, 1e50)
        return np.interp(_radii(standard), self.radii, self.ranks) / np.sqrt(12 * SPREAD_WEIGHT) + 0.5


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
