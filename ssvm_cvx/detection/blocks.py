"""Blocks of features of the pooled rows, summed over each unit. They never see which sample a row came from."""

import math
from collections.abc import Callable, Iterable
from itertools import combinations, permutations
from typing import Any

import numpy as np

from ..numerics.floats import Array
from ..numerics.moments import strong_axes
from ..numerics.tolerances import TINY_SINGLE
from .pool import Pool
from .units import Units

CHUNK_CELLS = 1 << 21
FITTED_POINTS = 4_000
MOST_DIRECTIONS, PRODUCT_DIRECTIONS = 150, 16
PAIRED_COLUMNS, CURVED_COLUMNS, TRIPLED_COLUMNS = 24, 12, 8  # at most, for each kind of product
MOST_WORDS, PLACED_WORDS = 500, 8  # for each column: those counted, and those that place a row among the others
MOST_BINS, ALL_BINS = 16, 256  # for one measured column, and for all of them
FEW_POINTS = 1_000  # up to here, each has a ball of its nearest neighbours
# Centres, points in a ball, and the power of the number of points with which a ball grows beyond FEW_POINTS.
BALLS = {"neighbours": (FEW_POINTS, 10, 0.5), "small balls": (320, 24, 0.75), "large balls": (120, 96, 1.0)}
KERNEL_CENTRES, KERNEL_DIRECTIONS, KERNEL_REACH = 128, 48, 0.06  # the bandwidth takes in this share of the points
NO_VARIANCE = 1e-6, 1e-12  # in single precision: as a share of the largest, and on its own
REDUNDANT = 1e-3  # what is left, in single precision, of a degree that the lower ones span
SAME_DISTANCE = 1e-5  # in single precision


class Blocks:
    """`sums[name]` has a row for each unit. Where a block's features belong to columns, `owners[name]` gives them."""

    def __init__(self, pool: Pool, units: Units) -> None:
        self.pool, self.units = pool, units
        self.used = np.flatnonzero(units.members.sum(axis=0))
        self.members = units.members.tocsc()[:, self.used].astype(np.float32)
        self.weights = (pool.totals[self.used] / pool.totals[self.used].sum()).astype(np.float32)
        self.fitted = pool.generator("features").permutation(len(self.used))[:FITTED_POINTS]
        self.measured = np.flatnonzero(~pool.is_word & [len(levels) > 1 for levels in pool.levels])
        self.sums: dict[str, Array] = {}
        self.owners: dict[str, Array] = {}
        self.graph: Any = None  # among few rows: which are near which, for counting pairs that fall on one side
        self.spectrum = np.zeros(0)  # of the kernel: one eigenvalue for each of its features
        self._count_values()
        places = pool.scores[np.ix_(self.used, self.measured)]
        if places.size:
            self._polynomials(places)
            self._directions(places)
            self._links(places)
        places = np.column_stack([places, pool.flags(PLACED_WORDS, self.used, range(len(pool.levels)))])
        places -= self.weights @ places
        if places.size:
            self._products(places)
            self._restore_distances(places)
            self._surroundings(places)

    def _sum(self, features: Callable[[slice], Any], width: int) -> Any:
        """The sum of some features over each unit, a chunk of points at a time."""
        step = max(CHUNK_CELLS // width, 1)
        if step >= len(self.used):
            return self.members @ features(slice(None))
        chunks = (slice(start, start + step) for start in range(0, len(self.used), step))
        return sum(self.members[:, chunk] @ features(chunk) for chunk in chunks)

    def _count_values(self) -> None:
        """Missing values, words, and bins of the measured columns."""
        pool, entries = self.pool, self.members.tocoo()
        found: dict[str, list[tuple[Array, Array]]] = {}
        bins = min(MOST_BINS, max(ALL_BINS // max(len(self.measured), 1), 4), math.isqrt(len(self.used)) // 2 + 3)

        def count(name: str, column: int, cells: Array) -> None:
            """`cells` has the cell of each level, and last that of a missing value. Cell 0 is not counted."""
            width = int(cells.max()) + 1
            at = entries.row * np.int64(width) + cells[pool.ranks[self.used, column]][entries.col]
            sums = np.bincount(at, entries.data, len(self.units) * width).reshape(-1, width)
            found.setdefault(name, []).append((sums[:, 1:].astype(np.float32), np.full(width - 1, column)))

        for column, levels in enumerate(pool.levels):
            seen = pool.tally(column)
            if seen[-1] and len(levels):
                count("missing", column, np.append(np.zeros(len(levels), int), 1))
            if pool.is_word[column] and len(levels) > 1:
                place = np.argsort(np.argsort(-seen[:-1], kind="stable"))
                common = min(int((seen[:-1] > 2).sum()), MOST_WORDS)  # the rest share a cell
                count("words", column, np.append(np.minimum(place, common) + 1, 0))
            elif len(levels) > 2:
                # Narrow in the tails, where stray values go. A value that repeats, as a default does, stands alone.
                cut = (np.arccos(1 - 2 * pool.quantiles(column)[:-1]) * bins / np.pi).astype(int)
                if seen[:-1].max() >= 5:
                    cut[seen[:-1].argmax()] = bins
                count("bins", column, np.append(np.cumsum(np.bincount(cut) > 0)[cut], 0))
        for name, parts in found.items():
            self.sums[name], self.owners[name] = (np.hstack(each) for each in zip(*parts, strict=True))

    def _polynomials(self, scores: Array) -> None:
        """Orthonormal in each column, so that a degree which ties make redundant drops out."""
        found: dict[str, list[Array]] = {name: [] for name in ("level", "spread", "skew", "tails")}
        step = max(CHUNK_CELLS // len(scores), 1)
        for chunk in (slice(start, start + step) for start in range(0, scores.shape[1], step)):
            present = self.pool.ranks[np.ix_(self.used, self.measured[chunk])] >= 0
            basis = [present / np.sqrt(np.maximum(self.weights @ present, np.float32(TINY_SINGLE)))]
            for parts in found.values():
                term = basis[-1] * scores[:, chunk]
                for lower in basis:
                    term -= lower * (self.weights @ (term * lower))
                size = np.sqrt(self.weights @ (term * term))
                term *= (size > REDUNDANT) / np.maximum(size, np.float32(REDUNDANT))
                basis = [basis[-1], term]
                parts.append(self.members @ term)
        for name, parts in found.items():
            self.sums[name], self.owners[name] = np.hstack(parts), self.measured
        if scores.shape[1] > 1:  # every column moves the same way, as when an instrument drifts
            self.sums["all levels"] = self.sums["level"].sum(axis=1, keepdims=True)
        self.sums["all tails"] = self.sums["tails"].sum(axis=1, keepdims=True)

    def _directions(self, scores: Array) -> None:
        """The whitened columns, and the rank of each row's distance from the centre."""
        from scipy.special import ndtri

        axes, variances = _axes(scores[self.fitted], MOST_DIRECTIONS)
        if not len(variances):
            return
        turned = scores @ axes
        directions = self.members @ turned
        # With few rows for each column, whitening in full would leave every row equally far from the centre.
        shrunk = variances + variances.mean() * min(scores.shape[1] / len(self.fitted), 1.0)
        _, place, tied = np.unique(np.square(turned, out=turned) @ (1 / shrunk), False, True, True)
        beyond = (len(place) - np.cumsum(tied) + tied / 2)[place]
        if len(variances) > 1:
            self.sums["directions"] = directions
            if scores.shape[1] <= MOST_DIRECTIONS:  # each column, less what the others predict of it
                self.sums["residuals"] = directions @ (axes / variances).T
            self.sums["radius"] = self.members @ ndtri(beyond / len(place))[:, None]
        if len(counts := [count for count in 6 * 3 ** np.arange(6) if count < len(place) / 8]):
            self.sums["outliers"] = self.members @ (beyond[:, None] < counts).astype(np.float32)

    def _links(self, scores: Array) -> None:
        """Each column times another, times the square of another, and times two others."""
        columns = range(scores.shape[1])

        def add(name: str, factors: list[Array], terms: Iterable[tuple[int, ...]]) -> None:
            if len(at := np.array(list(terms))):
                sides = list(zip(factors, at.T, strict=True))
                self.sums[name] = self._sum(lambda chunk: math.prod(f[chunk].take(i, 1) for f, i in sides), len(at))

        if 2 < len(columns) <= PAIRED_COLUMNS:
            add("pairs", [scores, scores], combinations(columns, 2))
        if len(columns) <= CURVED_COLUMNS:
            add("curves", [scores, scores**2 - self.weights @ scores**2], permutations(columns, 2))
        if len(columns) <= TRIPLED_COLUMNS:  # clipped, or a few rows would carry the whole product
            add("triples", [np.clip(scores, -0.5, 0.5)] * 3, combinations(columns, 3))

    def _products(self, places: Array) -> None:
        axes, variances = _axes(places[self.fitted], PRODUCT_DIRECTIONS)
        i, j = np.triu_indices(len(variances))

        def products(chunk: slice) -> Array:
            turned = places[chunk] @ axes
            return turned.take(i, 1) * turned.take(j, 1)

        if len(variances) > 1:
            self.sums["products"] = self._sum(products, len(i))

    def _restore_distances(self, places: Array) -> None:
        """Ranks close the gaps between clusters, so a column with light tails goes back to its own scale."""
        for index, column in enumerate(map(int, self.measured)):
            levels, seen = self.pool.levels[column].astype(float), self.pool.tally(column)[:-1]
            levels = levels / abs(levels).max()
            levels -= levels @ seen / seen.sum()
            squares = levels * levels
            if 0 < (squares * squares) @ seen / seen.sum() < 6 * (variance := squares @ seen / seen.sum()) ** 2:
                places[:, index] = np.append(levels / np.sqrt(variance), 0.0)[self.pool.ranks[self.used, column]]

    def _surroundings(self, places: Array) -> None:
        """Balls and Gaussian bumps about random points."""
        lengths, centres = np.einsum("ij,ij->i", places, places), self.fitted[:FEW_POINTS]
        doubled = -2 * places[centres]

        def distances(at: slice | Array, count: int) -> Array:
            """Squared, to the first centres."""
            found = places[at] @ doubled[:count].T
            found += lengths[at, None]
            found += lengths[centres[:count]]
            return found

        apart = distances(self.fitted, len(centres))
        nearest = np.ascontiguousarray(apart.T)
        nearest.sort(axis=1)
        self._balls(distances, apart, nearest)
        reach = np.median(nearest[:KERNEL_CENTRES, math.ceil(KERNEL_REACH * (len(self.fitted) - 1))])
        self._kernel(distances, np.float32(max(reach, 1e-3 * lengths.mean(), TINY_SINGLE)))  # most points may coincide

    def _balls(self, distances: Callable[[slice | Array, int], Array], apart: Array, nearest: Array) -> None:
        """`apart` has the fitted points' distances from the centres, and `nearest` each centre's, in order."""
        points = len(self.used)
        radii: dict[str, Array] = {}
        for name, (count, size, power) in BALLS.items():
            rank = round(size * max(points / FEW_POINTS, 1.0) ** power * len(self.fitted) / points)
            if rank <= len(self.fitted) // 3 or not radii:
                radii[name] = nearest[:count, min(rank, len(self.fitted) // 3)] + np.float32(SAME_DISTANCE)
        if points <= FEW_POINTS and self.units.sizes.sum() == len(self.units) <= 1.5 * points:
            from scipy.sparse import csr_array

            members = self.members[:, self.fitted]
            self.graph = (members @ csr_array(apart <= radii.pop("neighbours")) @ members.T).tocsr()
            if not radii:
                return
        widths = [len(radius) for radius in radii.values()]

        def inside(chunk: slice) -> Array:
            apart = distances(chunk, max(widths))
            return np.concatenate([apart[:, : len(radius)] <= radius for radius in radii.values()], 1, dtype=np.float32)

        self.sums |= zip(radii, np.split(self._sum(inside, sum(widths)), np.cumsum(widths)[:-1], axis=1), strict=True)

    def _kernel(self, distances: Callable[[slice | Array, int], Array], bandwidth: np.float32) -> None:
        """The leading eigenfunctions of a Gaussian kernel."""

        def bumps(at: slice | Array) -> Array:
            heights = distances(at, KERNEL_CENTRES)
            heights /= -bandwidth
            return np.exp(np.clip(heights, -30, 0, out=heights), out=heights)

        fitted = bumps(self.fitted)
        axes, variances = _axes(fitted - fitted.mean(axis=0), KERNEL_DIRECTIONS)
        if len(variances):
            self.sums["kernel"], self.spectrum = self._sum(bumps, KERNEL_CENTRES) @ axes, np.sqrt(variances)


def _axes(centred: Array, most: int) -> tuple[Array, Array]:
    """The leading principal axes, and their variances."""
    rows = centred.astype(float) / math.sqrt(len(centred))
    wide = len(rows) < rows.shape[1]
    variances, axes = strong_axes(rows @ rows.T if wide else rows.T @ rows, *NO_VARIANCE)
    variances, axes = variances[::-1][:most], axes[:, ::-1][:, :most]
    return (rows.T @ axes / np.sqrt(variances) if wide else axes).astype(np.float32), variances.astype(np.float32)
