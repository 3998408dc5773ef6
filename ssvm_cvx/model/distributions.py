"""Laws on finitely many points. A pmf and a sample are both weighted points."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.cloud import Weighted, uniform
from ..numerics.floats import Array
from .checks import check_rows_match, is_pandas, masses
from .points import Alphabet, Layout, Points, as_points, show, take
from .stored import Source, TiltedWeights, is_stored


@dataclass(frozen=True, eq=False, repr=False)
class Distribution(Weighted):
    """Weighted points, in the order given. Make one with `pmf`, `counts` or `samples`."""

    points: Points
    weights: Array  # non-negative, with sum 1
    n: int | None = None  # the number of observations behind an empirical law
    on_alphabet: bool = True  # the points list an alphabet, each symbol once

    def __post_init__(self) -> None:
        self.weights.flags.writeable = False

    def __len__(self) -> int:
        return len(self.points)

    @property
    def support(self) -> Points:
        """The points that have mass."""
        return self.points if self.is_uniform or self.weights.all() else take(self.points, self.weights > 0)

    def __repr__(self) -> str:
        kind = "pmf" if self.n is None else f"empirical law (n = {self.n:,})"
        if not self.on_alphabet or len(self) > 8:
            return f"<{kind} on {len(self):,} {'symbols' if self.on_alphabet else 'rows'}>"
        return f"<{kind} {{{', '.join(f'{show(self.points, i)}: {w:.4g}' for i, w in enumerate(self.weights))}}}>"


class StoredSamples(Distribution):
    """Samples that are read block by block. A witness on them computes its weights when they are first used."""

    source: Source
    tilted: TiltedWeights | None

    def __init__(self, source: Source, tilted: TiltedWeights | None = None) -> None:
        n = None if tilted else len(source.array)
        vars(self).update(source=source, tilted=tilted, points=source.array, n=n, on_alphabet=False)

    @property
    def weights(self) -> Array:  # type: ignore[override]
        return self.tilted.values if self.tilted else uniform(len(self))

    @property
    def preview(self) -> Distribution:
        """Evenly spaced rows, in memory."""
        return samples(self.source.preview)


def pmf(p: Any, alphabet: Any = None) -> Distribution:
    """An exact law, from a sequence, a dict or a Series. The default alphabet is 0..N−1."""
    points, weights = _on_alphabet(p, alphabet, "p")
    if abs((mass := weights.sum()) - 1) > 1e-6:
        raise InputError(
            f"p sums to {mass:.8g}, not 1: divide it by its sum, or use counts() if these are numbers of observations."
        )
    return Distribution(points, weights / mass)


def counts(c: Any, alphabet: Any = None) -> Distribution:
    """An empirical law, from the number of times that each symbol was seen."""
    points, seen = _on_alphabet(c, alphabet, "c")
    if (fractional := seen != np.round(seen)).any():
        raise InputError(
            f"c has {seen[fractional][0]:g} at row {fractional.argmax()}, which is not a whole number: "
            "use pmf() for probabilities, or samples(X, weights) for weights."
        )
    return Distribution(points, seen / seen.sum(), int(seen.sum()))


def samples(X: Any, weights: Any = None) -> Distribution:
    """An empirical law of the rows of an array, a Series or a DataFrame.

    Whole-number weights count repeats of a row, and n is their sum. With other weights, n counts the weighted rows.
    The rows are copied, except that a memory-mapped or Dask array with no weights stays where it is.
    """
    if is_stored(X) and weights is None:
        return StoredSamples(Source(X))
    points = as_points(Source(X).load("X with weights") if is_stored(X) else X, "X")
    if weights is None:
        return Distribution(points, uniform(len(points)), len(points), on_alphabet=False)
    given = row_weights(weights, X if hasattr(X, "index") else points)
    repeats = (given == np.round(given)).all() and given.max() < 2**53
    n = int(given.sum()) if repeats else int(np.count_nonzero(given))
    given /= given.max()
    return Distribution(points, given / given.sum(), n, on_alphabet=False)


def row_weights(weights: Any, X: Any) -> Array:
    given = masses(weights, "weights")
    check_rows_match(weights if is_pandas(weights, "Series") else given, X, "weights")
    return given


def as_alphabet(values: Any, name: str) -> Points:
    if isinstance(values, str):
        values = list(values)
    points = as_points(values, name)
    if len(alphabet := Alphabet(points)) < len(points):
        repeat = np.setdiff1d(np.arange(len(points)), alphabet.first)[0]
        raise InputError(f"{name} repeats the symbol {show(points, repeat)}: list each symbol once.")
    return points


def check_distribution(value: Any, name: str, *, blockwise: bool = False) -> Distribution:
    """The law, in memory unless the caller can read it block by block."""
    if isinstance(value, StoredSamples) and not (blockwise and value.tilted is None):
        return Distribution(as_points(value.source.load(name), name), value.weights, value.n, on_alphabet=False)
    if not isinstance(value, Distribution):
        raise InputError(
            f"{name} must be a distribution, not {type(value).__name__}: "
            "wrap probabilities in pmf(), counts in counts(), or observations in samples()."
        )
    return value


def _on_alphabet(values: Any, alphabet: Any, name: str) -> tuple[Points, Array]:
    symbols = None
    if isinstance(values, Mapping):
        symbols, values = list(values), list(values.values())
    elif is_pandas(values, "Series") or (is_pandas(values, "DataFrame") and values.shape[1] == 1):
        # A Series that still has its automatic index names no symbols.
        symbols = None if alphabet is not None and is_pandas(values.index, "RangeIndex") else values.index
    weights = masses(values, name)
    if symbols is not None:
        symbols = as_alphabet(symbols, f"the index of {name}")
    if alphabet is None:
        return np.arange(len(weights)) if symbols is None else symbols, weights
    points = as_alphabet(alphabet, "alphabet")
    if symbols is None:
        if len(points) != len(weights):
            raise InputError(
                f"{name} has {len(weights)} entries but alphabet has {len(points)}: the lengths must be equal."
            )
        return points, weights
    positions = Alphabet(points).locate(Layout.of(points).conform(symbols, f"the index of {name}"))
    if positions.min() < 0:
        raise InputError(
            f"{name} has the symbol {show(symbols, positions.argmin())}, which is not in alphabet: add it there."
        )
    return points, np.bincount(positions, weights, len(points))
