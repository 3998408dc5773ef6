"""Laws on finitely many points. A pmf and a sample are both weighted points."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.cloud import Weighted, uniform
from ..numerics.floats import Array
from .checks import check_rows_match, is_pandas, is_sparse, masses
from .densities import Density, Grid, is_frozen
from .frames import from_any_library
from .points import TALLY_NAMES, Alphabet, Layout, Points, as_points, read_points, refuse_missing, show, take
from .stored import Source, TiltedWeights, is_stored


@dataclass(frozen=True, eq=False, repr=False)
class Distribution(Weighted):
    """Weighted points, in the order given. Make one with `pmf`, `counts` or `samples`."""

    points: Points
    weights: Array  # non-negative, with sum 1
    n: int | None = None  # the number of observations behind an empirical law
    on_alphabet: bool = True  # the points list an alphabet, each symbol once
    groups: Array | None = None  # for each point, the unit that it belongs to: 0..G−1
    complete: bool = True  # no point has a missing value

    is_chain = False  # the points are pairs of neighbours, which are not independent draws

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
        vars(self).update(
            source=source, tilted=tilted, points=source.array, n=n, on_alphabet=False, complete=source.gap is None
        )

    @property
    def weights(self) -> Array:  # type: ignore[override]
        return self.tilted.values if self.tilted else uniform(len(self))

    @property
    def preview(self) -> Distribution:
        """Evenly spaced rows, in memory."""
        return samples(self.source.preview)


def pmf(p: Any, alphabet: Any = None) -> Distribution:
    """An exact law, from a sequence, a dict or a Series. The default alphabet is 0..N−1.

    Of a frozen scipy.stats law it is a fixed quadrature, and a program's answer is then about that pmf.
    """
    if is_frozen(p):
        law = as_law(p, "p")
        return Distribution(*Grid([law], 30.0).nodes(0)[0][:2]) if isinstance(law, Density) else law
    points, weights = _on_alphabet(p, alphabet, "p")
    if abs((mass := weights.sum()) - 1) > 1e-6:
        mend = (
            f"give the other {1 - mass:.3g} to the symbols that have it, or to one last symbol for the whole tail. "
            "Rescaling would make them impossible, so do that only if p is complete, and merely rounded"
            if mass < 1
            else "rescale it only if it is a law known exactly, in percent or rounded"
        )
        raise InputError(f"p sums to {mass:.8g}, not 1: {mend}. For numbers of observations, use counts().")
    return Distribution(points, weights / mass, complete=_is_complete(points))


def counts(c: Any, alphabet: Any = None) -> Distribution:
    """An empirical law, from the number of times that each symbol was seen."""
    points, seen = _on_alphabet(c, alphabet, "c")
    if (fractional := seen != np.round(seen)).any():
        raise InputError(
            f"c has {seen[fractional][0]:g} at row {fractional.argmax()}, which is not a whole number: "
            "give the number of times that each symbol was seen, not a share or a weighted total. pmf() is only for a "
            "law known exactly: a test would take the sampling error in measured shares for a change."
        )
    return Distribution(points, seen / seen.sum(), int(seen.sum()), complete=_is_complete(points))


def samples(X: Any, weights: Any = None, groups: Any = None) -> Distribution:
    """An empirical law of the rows of an array, a sparse matrix, a Series or any library's DataFrame.

    Whole-number weights count repeats of a row, and n is their sum. With other weights, n counts the weighted rows.
    Rows with one value of `groups` are one unit: a subject, a day, a customer.
    Missing values are kept for `UniversalTest`, to which they are one more value. Everything else refuses them.
    The rows are copied, except that a memory-mapped or Dask array, given alone, stays where it is.
    """
    if is_stored(X):
        if weights is None and groups is None:
            return StoredSamples(Source(X))
        X = Source(X).load("X with weights or groups")
    X = from_any_library(X)
    points, complete = read_points(X, "X", sparse=True)
    table = X if is_pandas(X, "Series") else points
    codes = None if groups is None else _group_codes(groups, table)
    if weights is None:
        return Distribution(points, uniform(len(points)), len(points), False, codes, complete)
    given = row_weights(weights, table)
    repeats = (given == np.round(given)).all() and given.max() < 2**53
    n = int(given.sum()) if repeats else int(np.count_nonzero(given))
    given /= given.max()
    return Distribution(points, given / given.sum(), n, False, codes, complete)


def _group_codes(groups: Any, X: Any) -> Array:
    if isinstance(groups, str):
        raise InputError(f"groups is {groups!r}: give the column itself, as in X[{groups!r}], and leave it out of X.")
    labels = as_points(groups, "groups", copy=False)
    check_rows_match(groups if is_pandas(groups, "Series") else labels, X, "groups")
    codes = Alphabet(labels).codes.astype(np.intp)
    codes.flags.writeable = False
    return codes


def row_weights(weights: Any, X: Any) -> Array:
    given = masses(weights, "weights")
    check_rows_match(weights if is_pandas(weights, "Series") else given, X, "weights")
    return given


def as_alphabet(values: Any, name: str) -> Points:
    if isinstance(values, str):
        values = list(values)
    points = as_points(values, name, missing=True)
    if len(alphabet := Alphabet(points)) < len(points):
        repeat = np.setdiff1d(np.arange(len(points)), alphabet.first)[0]
        raise InputError(f"{name} repeats the symbol {show(points, repeat)}: list each symbol once.")
    return points


def as_law(value: Any, name: str) -> Any:
    """A frozen scipy.stats law as a pmf if it has few points, or else as a Density. Anything else is left as it is."""
    if not is_frozen(value):
        return value
    listed = (density := Density(value, name)).listed()
    return density if listed is None else Distribution(listed.points, listed.weights)


def check_distribution(
    value: Any, name: str, *, blockwise: bool = False, missing: bool = False, sparse: bool = False
) -> Distribution:
    """The law, in memory unless the caller can read it block by block. By default it is complete, and dense."""
    if isinstance(value := as_law(value, name), Density):
        raise InputError(
            f"{name} is the density {value!r}, and here a law needs a finite list of points: sv.pmf(law) gives a "
            "quadrature of it, and the answer is then about that pmf."
        )
    if isinstance(value, StoredSamples):
        if value.source.gap is not None and not missing:
            raise InputError(f"{name} {value.source.gap}")
        if not (blockwise and value.tilted is None):
            points = as_points(value.source.load(name), name, missing=True)
            return Distribution(points, value.weights, value.n, on_alphabet=False, complete=value.complete)
    if not isinstance(value, Distribution):
        raise InputError(
            f"{name} must be a distribution, not {type(value).__name__}: "
            "wrap observations in samples(), counts in counts(), or probabilities that are known exactly in pmf()."
        )
    if value.is_chain:
        raise InputError(
            f"{name} is a Markov chain, which only these take: mismatched_divergence, error_exponent, exponent_curve, "
            "chernoff_information, UniversalTest, MinimaxTest, SequentialTest, error_rates, roc_curve and sample_size."
        )
    if not (value.complete or missing):
        refuse_missing(value.points, name)
    if is_sparse(value.points) and not sparse:
        return replace(value, points=as_points(value.points, name, copy=False, missing=True))
    return value


def exact_weights(weights: Array, n: int | None) -> Array:
    """The counts, if these are counts over n, since dividing rounded them."""
    counts = np.round(weights * (n or 0))
    return counts if n and (abs(counts - weights * n) <= 1e-14 * counts).all() else np.array(weights)


def _is_complete(alphabet: Points) -> bool:
    is_whole = isinstance(alphabet, np.ndarray) and alphabet.dtype.kind == "i"
    return is_whole or read_points(alphabet, "alphabet", copy=False)[1]


def _on_alphabet(values: Any, alphabet: Any, name: str) -> tuple[Points, Array]:
    symbols, values = None, from_any_library(values)
    if alphabet is None and isinstance(values, np.ndarray):
        return np.arange(len(weights := masses(values, name))), weights
    if is_pandas(values, "DataFrame") and values.shape[1] > 1 and values.columns[-1] in TALLY_NAMES:
        values = values.set_index(list(values.columns[:-1]))  # value_counts(), from a library with no index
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
