"""Sums of n draws from a law on the line, at a cost that stops growing with n."""

import math
from collections.abc import Iterator

import numpy as np

from ..numerics.floats import ROUNDING, Array
from ..numerics.ties import untied
from .tallies import BLOCK_CELLS, shuffled

SHORT = 400  # up to here every observation is drawn
FEW_VALUES = 200  # and up to here every value is counted
FINEST_LATTICE, OFF_LATTICE = 1e7, 1e-6  # steps in all, and the share of one that is only rounding
CUTS = 32  # of each of the two kinds


def work_per_sum(values: int, n: int) -> float:
    """In cells: to count one value takes about as long as to draw five observations."""
    return min(n if n <= SHORT else math.inf, 5 * (values if values <= FEW_VALUES else 2 * CUTS))


def draw_sums(
    values: Array, rounding: Array, weights: Array, n: int, count: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Blocks of sums, each 0 at a tie. The values are finite and increasing, and the weights sum to 1.

    For a long sum of many values, neighbours are counted together in narrow bins. What they differ by is a sum of n
    small terms, about a thousandth of the whole variance. It is drawn as a Gaussian, with its exact variance.
    """
    singly = n <= SHORT and n < 5 * len(values)
    variances, spacing, least = None, 0.0, n * values[0]
    if not singly and len(values) > FEW_VALUES:
        bins, spacing = _bins(values, weights), _spacing(values)
        masses = np.bincount(bins, weights)
        shares = weights / np.where(masses > 0, masses, 1.0)[bins]
        means, rounding = np.bincount(bins, shares * values), np.bincount(bins, shares * rounding)
        unit = abs(values).max()
        values, variances, weights = means, np.bincount(bins, shares * ((values - means[bins]) / unit) ** 2), masses
    step = max(BLOCK_CELLS // 4, len(values)) // (n if singly else len(values))
    for size in np.diff([*range(0, count, step), count]):
        if singly:
            codes = shuffled(weights, size * n, rng).reshape(size, n)
            sums = values.take(codes).sum(axis=1)
            close = untied(sums, n * rounding.max()) == 0
            sums[close] = untied(sums[close], rounding.take(codes[close]).sum(axis=1))
        else:
            tallies = rng.multinomial(n, weights / weights.sum(), size).astype(float)
            noise = 0.0 if variances is None else unit * np.sqrt(tallies @ variances) * rng.normal(size=size)
            sums = tallies @ values + noise
            if spacing:  # or the noise would break the ties of whole numbers
                sums = least + spacing * np.round((sums - least) / spacing)
            sums = untied(sums, tallies @ rounding + ROUNDING * abs(least) * bool(spacing))
        yield sums


def _spacing(values: Array) -> float:
    """That of a lattice which holds the values, or 0."""
    gaps, span = np.diff(values), values[-1] - values[0]
    spacing = span / round(span / gaps[gaps > span / FINEST_LATTICE].min(initial=span))
    return spacing if abs(gaps / spacing - np.round(gaps / spacing)).max() < OFF_LATTICE else 0.0


def _bins(values: Array, weights: Array) -> Array:
    """Cut where that leaves the least variance, and at quantiles too, in case outliers take all of those cuts."""
    costs = np.cumsum((weights[1:] + weights[:-1]) ** (1 / 3) * np.diff(values) ** (2 / 3))
    spread = np.searchsorted(costs, costs[-1] * np.linspace(0, 1, CUTS + 1)[1:-1]) + 1
    quantiles = np.searchsorted(np.cumsum(weights), 1 / (1 + np.exp(np.linspace(-6, 6, CUTS))))
    atoms = np.flatnonzero(weights > 1 / CUTS)  # these stand alone, and so can still tie
    cuts = np.unique(np.concatenate([spread, quantiles, atoms, atoms + 1, [np.searchsorted(values, 0.0)]]))
    return np.searchsorted(cuts, np.arange(len(values)), side="right")
