"""Sums of n draws from a law on the line, at a cost that stops growing with n."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..numerics.floats import ROUNDING, Array
from ..numerics.ties import untied
from .tallies import BLOCK_CELLS, block_sizes, shuffled

SHORT = 400  # up to here every observation is drawn
FEW_VALUES = 200  # and up to here every value is counted
COUNTING = 5  # to count one value takes about as long as to draw this many observations
FEW_DRAWS = 8  # a bin that expects fewer is drawn from, since their sum would be far from Gaussian
FINEST_LATTICE, OFF_LATTICE = 1e9, 1e-6  # steps in all, and the share of one that is only rounding
CUTS = 32  # for the variance, and as many at quantiles
CUTS_AN_OCTAVE = 2  # of the distance from the median


def work_per_sum(values: int, n: int) -> float:
    """In cells."""
    return min(n if n <= SHORT else math.inf, COUNTING * (values if values <= FEW_VALUES else 2 * CUTS))


def draw_sums(
    values: Array, rounding: Array, weights: Array, n: int, count: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Blocks of sums, each 0 at a tie. The values are finite and increasing, and the weights sum to 1."""
    values, rounding, weights = (part[weights > 0] for part in (values, rounding, weights))
    sums: Callable[[int, int, np.random.Generator], Array]
    if n <= SHORT and n < COUNTING * len(values):
        width, sums = n, partial(_drawn, values, rounding, weights)
    elif len(values) <= FEW_VALUES:
        width, sums = len(values), partial(_counted, values, rounding, weights)
    else:
        binned = _Binned(values, rounding, weights, n)
        width, sums = binned.width, binned.sums
    for size in block_sizes(count, max(BLOCK_CELLS // 4, len(values)) // width):
        yield sums(n, size, rng)


def _drawn(values: Array, rounding: Array, weights: Array, n: int, size: int, rng: np.random.Generator) -> Array:
    codes = shuffled(weights, size * n, rng).reshape(size, n)
    sums = values.take(codes).sum(axis=1)
    close = untied(sums, n * rounding.max()) == 0
    sums[close] = untied(sums[close], rounding.take(codes[close]).sum(axis=1))
    return sums


def _counted(values: Array, rounding: Array, weights: Array, n: int, size: int, rng: np.random.Generator) -> Array:
    tallies = rng.multinomial(n, weights / weights.sum(), size).astype(float)
    return untied(tallies @ values, tallies @ rounding)


class _Binned:
    """For a long sum of many values, neighbours are counted together in narrow bins.

    What they differ by is a sum of many small terms, and is drawn as a Gaussian with its exact variance. The values
    of bins that are seldom met, such as outliers, are drawn one by one.
    """

    def __init__(self, values: Array, rounding: Array, weights: Array, n: int) -> None:
        bins = _bins(values, weights)
        rare = (n * np.bincount(bins, weights) < FEW_DRAWS)[bins]
        self.rare_values, self.rare_rounding, self.rare_weights = values[rare], rounding[rare], weights[rare]

        values, rounding, weights = values[~rare], rounding[~rare], weights[~rare]
        bins = np.unique(bins[~rare], return_inverse=True)[1]
        masses = np.bincount(bins, weights)
        shares = weights / masses[bins]
        self.means, self.rounding = np.bincount(bins, shares * values), np.bincount(bins, shares * rounding)
        self.unit = abs(values).max(initial=0.0) or 1.0
        self.variances = np.bincount(bins, shares * ((values - self.means[bins]) / self.unit) ** 2)
        self.spacing = _spacing(values, rounding)
        self.origin = values[abs(values).argmin()] if self.spacing else 0.0  # a point of the lattice

        self.masses = np.append(self.rare_weights.sum(), masses)
        self.width = len(self.masses) + math.ceil(n * self.masses[0])

    def sums(self, n: int, size: int, rng: np.random.Generator) -> Array:
        counts = rng.multinomial(n, self.masses / self.masses.sum(), size)
        rare, tallies = counts[:, 0], counts[:, 1:].astype(float)
        sums = tallies @ self.means + self.unit * np.sqrt(tallies @ self.variances) * rng.normal(size=size)
        rounding = tallies @ self.rounding
        if self.spacing:  # or the noise would break the ties of whole numbers
            origins = (n - rare) * self.origin
            sums = origins + self.spacing * np.round((sums - origins) / self.spacing)
            rounding += ROUNDING * abs(origins)
        if rare.any():
            codes, owners = shuffled(self.rare_weights, rare.sum(), rng), np.repeat(np.arange(size), rare)
            sums += np.bincount(owners, self.rare_values.take(codes), size)
            rounding += np.bincount(owners, self.rare_rounding.take(codes), size)
        return untied(sums, rounding)


def _spacing(values: Array, rounding: Array) -> float:
    """That of a lattice which holds the values, or 0."""
    gaps = np.diff(values)
    real = gaps[untied(gaps, rounding[1:] + rounding[:-1]) > 0]
    if not len(real) or real.min() < (span := values[-1] - values[0]) / FINEST_LATTICE:
        return 0.0
    spacing = span / round(span / real.min())
    return spacing if abs(gaps / spacing - np.round(gaps / spacing)).max() < OFF_LATTICE else 0.0


def _bins(values: Array, weights: Array) -> Array:
    """Cut where that leaves the least variance; and at quantiles, in case outliers take all of those cuts."""
    costs = np.cumsum((weights[1:] + weights[:-1]) ** (1 / 3) * np.diff(values) ** (2 / 3))
    spread = np.searchsorted(costs, costs[-1] * np.linspace(0, 1, CUTS + 1)[1:-1]) + 1
    quantiles = np.searchsorted(np.cumsum(weights), 1 / (1 + np.exp(np.linspace(-6, 6, CUTS))))
    atoms = np.flatnonzero(weights > 1 / CUTS)  # these stand alone, and so can still tie
    # In a heavy tail too, a bin must be narrow beside its distance from the median.
    lower, median, upper = values[np.searchsorted(np.cumsum(weights), [0.25, 0.5, 0.75])]
    distances = np.maximum(abs(values - median), max(min(upper - median, median - lower), math.ulp(0.0)))
    tails = np.flatnonzero(np.diff(np.floor(CUTS_AN_OCTAVE * np.log2(distances)))) + 1
    cuts = np.unique(np.concatenate([spread, quantiles, atoms, atoms + 1, tails, [np.searchsorted(values, 0.0)]]))
    return np.searchsorted(cuts, np.arange(len(values)), side="right")
