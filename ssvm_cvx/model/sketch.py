"""A few weighted rows that stand for many."""

from typing import NamedTuple

import numpy as np

from ..numerics.floats import Array, log_mgf
from ..numerics.linear import project
from ..numerics.moments import strong_axes
from ..numerics.tolerances import DUST, TINY_VARIANCE
from .points import Alphabet

REPEATED = 1e-14  # of the largest variance: what a moment that repeats the others adds to them
WIDENING = 1e-9  # of each variance, so that a covariance is definite


class Sketch(NamedTuple):
    rows: Array
    counts: Array  # how many observations each row stands for

    @staticmethod
    def of(rows: Array) -> "Sketch":
        return Sketch(rows, np.ones(len(rows)))

    @property
    def weights(self) -> Array:
        return self.counts / self.counts.sum()

    def joined(self, rows: Array) -> "Sketch":
        return Sketch(np.concatenate([self.rows, rows]), np.concatenate([self.counts, np.ones(len(rows))]))

    def location(self) -> tuple[Array, Array]:
        """The mean of each column, and a unit in which the rows lie within 1 of it."""
        anchor = self.rows[self.counts.argmax()]  # keeps a constant column exactly constant
        centre = anchor + self.weights @ (self.rows - anchor)
        unit = np.maximum(abs(self.rows - centre).max(axis=0), 0.01 * abs(centre))
        return centre, np.where(unit > 0, unit, 1.0)

    def covariance(self, centred: Array) -> Array:
        return (centred.T * self.weights) @ centred

    def standardised(self) -> Array:
        centre, unit = self.location()
        centred = (self.rows - centre) / unit
        return centred @ whitening(self.covariance(centred))

    def sorted(self) -> "Sketch":
        """In an order that depends neither on the order given nor on the units."""
        centre, unit = self.location()
        order = np.argsort((self.rows - centre) / unit @ np.log(np.arange(len(unit)) + np.pi))
        return Sketch(self.rows[order], self.counts[order])

    def merged(self) -> "Sketch":
        """Equal rows as one, if they are common. A small alphabet then needs no thinning, and stays exact."""
        sample = self.rows[-64:]
        if len(Alphabet(sample)) == len(sample):
            return self
        alphabet = Alphabet(self.rows)
        return Sketch(alphabet.symbols, np.bincount(alphabet.codes, self.counts))


def whitening(covariance: Array) -> Array:
    """W with WᵀΣW = I, for a stack of covariances. Directions that hold only rounding stay near zero."""
    floored = covariance * (1 + WIDENING * np.eye(covariance.shape[-1])) + TINY_VARIANCE * np.eye(covariance.shape[-1])
    if covariance.shape[-1] == 1:
        return floored**-0.5
    return np.linalg.inv(np.linalg.cholesky(floored)).swapaxes(-1, -2)


def thin_for_tilt(sketch: Sketch, size: int, exponent: Array, rng: np.random.Generator) -> Sketch:
    """At most `size` of the rows, with the same mass and mean, both as they are and tilted by `exponent`.

    So Λ and its gradient are kept at the exponent. The rows that score highest are kept as they are.
    """
    if len(sketch.rows) <= size or len((sketch := sketch.merged()).rows) <= size:
        return sketch
    standard, scores = sketch.standardised(), (sketch.rows - sketch.rows[0]) @ exponent
    order = np.argsort(scores if exponent.any() else standard[:, 0])
    bulk, top = order[: -(size // 16)], order[-(size // 16) :]
    weights = sketch.counts[bulk] / sketch.counts[bulk].sum()
    tilted = log_mgf(scores[bulk], weights, np.log(weights))[1]
    chances = _chances((weights + tilted) * _leverage(standard[bulk]), size - len(top))
    drawn = _systematic(chances, rng)
    plain = np.column_stack([np.ones(len(bulk)), standard[bulk]])
    moments = np.hstack([plain, plain * (tilted / weights)[:, None]])
    counts = (sketch.counts[bulk] / chances)[drawn]
    # With little tilt, or with dependent features, some of these moments repeat others.
    moments = moments @ strong_axes((moments[drawn].T * counts) @ moments[drawn], REPEATED)[1]
    counts = project(counts, moments[drawn], sketch.counts[bulk] @ moments)
    kept = np.concatenate([bulk[drawn][counts > DUST], top])
    return Sketch(sketch.rows[kept], np.concatenate([counts[counts > DUST], sketch.counts[top]]))


def thin_for_spread(sketch: Sketch, size: int, rng: np.random.Generator) -> Sketch:
    """At most `size` rows with the same mass, mean and covariance. Outlying rows are the likeliest to stay."""
    if len(sketch.rows) <= size or len((sketch := sketch.merged()).rows) <= size:
        return sketch
    centre, unit = sketch.location()
    centred = (sketch.rows - centre) / unit
    whiten = whitening(sketch.covariance(centred))
    standard = centred @ whiten
    order = np.argsort(standard[:, 0])
    chances = _chances(sketch.weights * _leverage(standard), size)
    kept = np.sort(order[_systematic(chances[order], rng)])
    counts = sketch.counts[kept] / chances[kept]
    few = Sketch(centred[kept], counts * (sketch.counts.sum() / counts.sum()))
    # Reweighting cannot match d² moments with O(d) rows, but a small affine move does.
    deviations = few.rows - few.weights @ few.rows
    moved = deviations @ whitening(few.covariance(deviations)) @ np.linalg.inv(whiten)
    return Sketch(centre + unit * moved * centred.any(axis=0), few.counts)


def _leverage(standard: Array) -> Array:
    return 1 + (standard**2).mean(axis=1)


def _chances(importance: Array, size: int) -> Array:
    """Probabilities in proportion to importance, cut off at 1, that sum to `size`."""
    ascending = np.sort(importance)
    levels = np.cumsum(ascending)[-size:] / np.arange(1, size + 1)
    return np.minimum(importance / levels.min(), 1.0)


def _systematic(chances: Array, rng: np.random.Generator) -> Array:
    """Draw each row with its chance, evenly along the order given."""
    certain = chances >= 1
    return certain | (np.diff(np.floor(np.cumsum(chances * ~certain) + rng.random()), prepend=0.0) > 0)
