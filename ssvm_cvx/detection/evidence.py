"""The default p-value against a reference: many small tests, joined, and ranked among one set of permutations.

To second order, a block's D^MM from the pooled law is the sum of its squared whitened z-scores, and every z-score
of every permutation comes from one matrix product.
"""

import math
from typing import NamedTuple

import numpy as np

from ..numerics.floats import Array
from ..numerics.progress import progress
from ..numerics.tolerances import TIE, TINY
from .blocks import Blocks
from .pool import Pool
from .units import Units

# Each small test's share of the false alarms. Changes of level, share and completeness are the commonest.
MAIN = {
    "means": 2, "directions": 3.5, "level": 2.5, "residuals": 1.2, "all levels": 0.8, "words": 8, "one word": 1.2,
    "missing": 2,
}  # fmt: skip
OTHERS = {
    "moments": 1, "bins": 0.5, "radius": 1.1, "all tails": 0.3, "outliers": 0.35, "pairs": 0.45, "curves": 0.4,
    "triples": 0.3, "products": 0.9, "neighbours": 0.7, "small balls": 0.5, "large balls": 0.6, "kernel": 3.2,
    "kernel's head": 1.8,
}  # fmt: skip
HEADS = np.array([3, 6, 12, 24, 48])  # numbers of the kernel's leading directions, which stand for wider kernels
MANY_UNITS = 150  # fewer can show little but the main changes, and the other tests get less
ASPECTS = {"level": 0.55, "spread": 0.25, "skew": 0.05, "tails": 0.05, "bins": 0.1, "words": 1.0, "missing": 0.5}
FIRST_LOOK, STANDS = 199, 0.25  # after this many permutations, a p-value this large is final
FLAT_SINGLE = 1e-5  # of its size: the spread of a constant in single precision
TIE_SINGLE = 1e-4  # relative: two statistics this close in single precision are equal


class Findings(NamedTuple):
    pvalue: float
    evidence: Array  # log₁₀ of the weighted mean of the small tests' 1/p: for the sample, then for each permutation
    columns: Array  # each column's p-value, adjusted for all of them (Westfall and Young)
    aspects: list[str]  # in which each column departs most


class Evidence:
    def __init__(self, pool: Pool, units: Units) -> None:
        blocks = Blocks(pool, units)
        self.pool, self.units, self.owners, self.graph = pool, units, blocks.owners, blocks.graph
        self.spectrum = blocks.spectrum
        ends = np.cumsum([0, *(sums.shape[1] for sums in blocks.sums.values())])
        self.slices = dict(zip(blocks.sums, map(slice, ends[:-1], ends[1:]), strict=True))
        sums = np.concatenate([np.zeros((len(units), 0)), *blocks.sums.values()], axis=1, dtype=np.float32)
        # Scale the units' sums so that a random sample's total has mean 0 and variance 1.
        size, self.share = abs(sums).max(axis=0), units.count / len(units)
        shares = (units.sizes / units.sizes.sum()).astype(np.float32)
        sums -= shares[:, None] * sums.sum(axis=0, dtype=float).astype(np.float32)
        spread, variance = np.sqrt(_squares(sums.T) / len(units)), self.share * (1 - self.share)
        varies = spread > FLAT_SINGLE * size
        sums *= varies / np.where(varies, spread * len(units) * math.sqrt(variance / (len(units) - 1)), 1)
        self.sums, self.skew = sums, np.einsum("ij,ij,ij->j", sums, sums, sums) * (variance * (1 - 2 * self.share))

    def findings(self, resamples: int, alpha: float) -> Findings:
        tests, aspects = self._statistics(self.units.observed)
        columns = self._columns(aspects)[0]
        rows, largest, rng = [list(tests.values())], [columns.max(keepdims=True)], self.pool.generator("permutations")
        weights = {**{name: w * min(len(self.units) / MANY_UNITS, 1) for name, w in OTHERS.items()}, **MAIN}
        with progress("permuting", resamples) as job:
            for count in (min(FIRST_LOOK, resamples), resamples - FIRST_LOOK):
                for marks in self.units.marks(count, rng):
                    found, by_column = self._statistics(marks)
                    rows.append(list(found.values()))
                    largest.append(self._columns(by_column).max(axis=1))
                    job.advance(len(marks))
                tops = np.concatenate(largest)
                evidence = np.full(len(tops), TINY)
                for name, values in zip(tests, zip(*rows, strict=True), strict=True):
                    evidence += weights[name] * _surprise(np.concatenate(values))
                if (pvalue := float(np.mean(evidence >= evidence[0] * (1 - TIE)))) > max(STANDS, 5 * alpha):
                    break
        evidence = np.log10(np.maximum(evidence / (sum(weights[name] for name in tests) or 1), 1.0))
        strongest = np.argmax([np.zeros(len(columns)), *(part[0] for part in aspects.values())], axis=0)
        adjusted = _share_reaching(np.sort(tops), columns)
        return Findings(pvalue, evidence, adjusted, [["", *aspects][at] for at in strongest])

    def _statistics(self, marks: Array) -> tuple[dict[str, Array], dict[str, Array]]:
        """For each marked sample: the small tests' statistics, and a deviance for each aspect of each column."""
        marks = marks.astype(np.float32)
        scores = marks @ self.sums
        z = {name: scores[:, at] for name, at in self.slices.items()}
        summed = ("directions", "radius", "products", "neighbours", "all levels", "all tails")
        tests = {name: _squares(z[name]) for name in summed if name in z}
        if self.graph is not None:
            centred = np.subtract(marks.T, np.float32(self.share), order="C")
            tests["neighbours"] = np.einsum("ij,ij->j", self.graph @ centred, centred)
        if "kernel" in z:
            squares, heads = z["kernel"] ** 2, np.unique(np.minimum(HEADS, len(self.spectrum)))
            tests["kernel"] = squares @ self.spectrum  # the maximum mean discrepancy
            tests["kernel's head"] = _soft_maximum(_as_one_square(squares.cumsum(axis=1)[:, heads - 1], heads))
        deviances = {
            name: _deviance(z[name], self.skew[self.slices[name]])
            for name in (*ASPECTS, "residuals", "outliers", "pairs", "curves", "triples", "small balls", "large balls")
            if name in z
        }
        for name, values in deviances.items():
            if name not in ("spread", "skew", "tails"):
                tests["one word" if name == "words" else name] = _soft_maximum(values)
        if "level" in z:
            tests["means"] = deviances["level"].sum(axis=1)
            moments = deviances["spread"] + 3, deviances["skew"], deviances["tails"]
            tests["moments"] = _soft_maximum(np.hstack(moments))
        aspects = {}
        for name, owners in self.owners.items():
            columns, starts, cells = np.unique(owners, return_index=True, return_counts=True)
            values = deviances[name]
            if len(columns) < len(owners):
                together = _as_one_square(np.add.reduceat(values, starts, axis=1), np.maximum(cells - 1, 1))
                alone = np.maximum.reduceat(values, starts, axis=1) - 2 * np.log(cells, dtype=np.float32)
                values = np.maximum(together, alone)
            if name == "words":
                tests[name] = _soft_maximum(values)
            aspects[name] = np.full((len(marks), len(self.pool.levels)), -100, np.float32)
            aspects[name][:, columns] = values + 2 * math.log(ASPECTS[name])
        return tests, aspects or {"": np.zeros((len(marks), len(self.pool.levels)))}

    @staticmethod
    def _columns(aspects: dict[str, Array]) -> Array:
        return np.maximum.reduce(list(aspects.values()))


def _squares(z: Array) -> Array:
    return np.einsum("ij,ij->i", z, z)


def _deviance(z: Array, skew: Array) -> Array:
    """z², made smaller on the side of a long tail and larger on the other, as a Poisson count's deviance is.

    So rare values do not drown the rest, and a region that empties stands out.
    """
    stretch = z * (skew * (2 / 3))
    np.maximum(stretch, -2 / 3, out=stretch)
    stretch += 1
    return np.divide(z * z, np.sqrt(stretch, out=stretch), out=stretch)


def _soft_maximum(deviances: Array) -> Array:
    top = deviances.max(axis=1)
    below = (deviances - top[:, None]) / 2
    return top + 2 * np.log(np.exp(np.maximum(below, -30, out=below), out=below).sum(axis=1))


def _as_one_square(sums: Array, freedom: Array) -> Array:
    """The z² whose tail is about that of a χ² with these degrees of freedom (Wilson and Hilferty)."""
    variance = (2 / (9 * freedom)).astype(np.float32)
    z = (np.cbrt(sums / freedom.astype(np.float32)) - 1 + variance) / np.sqrt(variance)
    return np.maximum(z + 0.3, 0) ** 2  # the shift makes one tail of the normal law stand for both


def _share_reaching(draws: Array, values: Array) -> Array:
    """The draws are in order. Those that differ from a value only by single-precision rounding count as ties."""
    return 1 - np.searchsorted(draws, values - TIE_SINGLE * (1 + abs(values))) / len(draws)


def _surprise(values: Array) -> Array:
    """1/p for each value among all. One far beyond the rest gets what an exponential tail would give it."""
    values, draws = values.astype(float), np.sort(values).astype(float)
    surprise, top = 1 / _share_reaching(draws, values), values.argmax()
    lower, upper = (draws[int(share * (len(draws) - 1))] for share in (0.9, 0.98))
    if surprise[top] > 0.9 * len(values) and upper > lower + 1e-3 * abs(lower):
        surprise[top] = max(surprise[top], 50 * 5 ** min((values[top] - upper) / (upper - lower), 6))
    return surprise
