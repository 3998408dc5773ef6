"""Samples as tallies: some points, and a matrix whose row b counts them in sample b. It may be sparse."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.checks import as_array, check_complete, is_pandas, random_generator
from ..model.distributions import Distribution, check_distribution, samples
from ..model.points import Alphabet, Layout, Points, as_points, take
from ..numerics.cloud import uniform
from ..numerics.floats import Array

Tallies = Any
BLOCK_CELLS = 1 << 20
MAX_RESAMPLES = 10_000_000
THIN_BY_WEIGHT = (
    "Survey or importance weights w are no such numbers, rounded or not: keep each row with a chance in proportion to "
    "its weight, as in X[np.random.default_rng(0).random(len(X)) < w / w.max()], and give those rows with no weights."
)


def as_seed(random_state: object) -> int:
    """One number that stands for a seed or a generator, so that no result depends on the calls before it."""
    return int(random_generator(random_state).integers(2**63))


def generator(seed: int, purpose: str, n: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), n])


def as_sample(sample: Any, layout: Layout | None, name: str = "sample", *, missing: bool = False) -> Distribution:
    """Raw observations or an empirical law, as an empirical law in the null's layout."""
    if not isinstance(sample, Distribution):
        law = samples((as_points if layout is None else layout.read)(sample, name, missing=missing))
    elif sample.n is None:
        raise InputError(f"{name} is an exact law, which has no n: pass the observations, or their counts().")
    else:
        law = sample
    law = check_distribution(law, name, missing=missing)
    return law if layout is None else replace(law, points=layout.conform(law.points, name))


def repeats(law: Distribution, name: str) -> Array:
    """How often each point of an empirical law's support was observed."""
    seen = law.weights[law.weights > 0] * law.n
    if (abs(seen - np.round(seen)) > 1e-12 * seen + 1e-9).any():
        raise InputError(
            f"{name} has weights that are not whole numbers, and a p-value holds only for weights that count repeats "
            f"of a row. {THIN_BY_WEIGHT}"
        )
    return np.round(seen).astype(np.int64)


def sample_of(points: Points, tallies: Tallies, row: int) -> Distribution:
    """One row of the tallies, as an empirical law."""
    seen = tallies[[row]]
    seen = (seen if isinstance(seen, np.ndarray) else seen.toarray())[0]
    n, at = round(seen.sum()), np.flatnonzero(seen)
    weights = uniform(n) if seen.max() == 1 and len(at) == n else seen[at] / seen.sum()
    return Distribution(take(points, at), weights, n, on_alphabet=False)


def tally(codes: Array, size: int) -> Tallies:
    """Count each row's codes, which run from 0 to size − 1."""
    count, n = codes.shape
    if size <= 4 * n:
        flat = codes + np.arange(0, count * size, size)[:, None]
        return np.bincount(flat.ravel(), minlength=count * size).reshape(count, size)
    from scipy.sparse import csr_array

    found = csr_array((np.ones(codes.size, int), codes.flatten(), np.arange(0, codes.size + 1, n)), (count, size))
    found.sum_duplicates()
    return found


def shuffled(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Independent draws from a pmf. To count them and then deal them out is much quicker than `rng.choice`."""
    if weights.min() == weights.max():
        return rng.integers(len(weights), size=count)
    codes = np.repeat(np.arange(len(weights)), rng.multinomial(count, weights / weights.sum()))
    rng.shuffle(codes)
    return codes


def random_marks(rows: int, marked: int, width: int, rng: np.random.Generator) -> Array:
    """In each row, this many places are marked at random."""
    keys = rng.random((rows, width))
    return keys <= np.partition(keys, marked - 1, axis=1)[:, marked - 1, None]


def block_sizes(count: int, most: int) -> list[int]:
    """Parts of `count`, each of at least one."""
    step = max(most, 1)
    return [min(step, count - start) for start in range(0, count, step)]


def draw(weights: Array, n: int, count: int, rng: np.random.Generator) -> Iterator[Tallies]:
    """`count` samples of n from a pmf, a block at a time."""
    for size in block_sizes(count, BLOCK_CELLS // min(len(weights), 4 * n)):
        if 3 * len(weights) <= n:  # to count a symbol costs about what drawing three observations does
            yield rng.multinomial(n, weights, size)
        else:
            yield tally(shuffled(weights, size * n, rng).reshape(size, n), len(weights))


def stack(batches: Any, layout: Layout | None, missing: bool) -> Array | None:
    """The batches as one array, B × n or B × n × columns. None if they must be read one by one."""
    if is_pandas(batches, "DataFrame") and (layout is None or (layout.width or 1) == 1):
        batches = batches.to_numpy()
    if isinstance(batches, Sequence):
        if not all(isinstance(batch, list | tuple | np.ndarray) for batch in batches):
            if not any(map(np.isscalar, batches)):
                return None
        elif len({len(batch) for batch in batches}) != 1:
            return None
    array = as_array(batches, "batches")
    wide = layout is not None and (layout.width or 1) > 1
    if array.ndim not in ((3,) if wide else (2, 3)) or 0 in array.shape[1:]:
        raise InputError(
            f"batches has shape {array.shape}: give {'' if wide else '(B, n) or '}(B, n, columns), or a list of "
            "samples. For one sample, use test(sample)."
        )
    try:
        if not check_complete(array.reshape(len(array), -1) if len(array) else array, "batches", missing=missing):
            return None
    except InputError:
        for index, batch in enumerate(array):
            check_complete(batch, f"batches[{index}]", missing=missing)
    return array


def split(array: Array, layout: Layout | None, merge: bool) -> Iterator[tuple[Points, Tallies]]:
    """Stacked batches as tallies, a block at a time. Equal points share a column if `merge`, or if that is cheap."""
    n, columns = array.shape[1], array[:1, :1].size
    small = columns == 1 and array.dtype.kind in "iu" and int(array.max()) - int(array.min()) < 1 << 16
    step = max((BLOCK_CELLS >> (2 if small else 5)) // n, 1)
    for start in range(0, len(array), step):
        block = array[start : start + step]
        points = as_points(block.reshape(-1, *block.shape[2:]), "batches", copy=False)
        if small:
            low = points.min()
            codes = (points.ravel() - low).astype(np.intp, copy=False)
            present = np.bincount(codes) > 0
            codes = codes if present.all() else (np.cumsum(present) - 1)[codes]
            points = (np.flatnonzero(present).astype(points.dtype) + low).reshape(-1, *block.shape[2:])
        elif merge or columns == 1:
            alphabet = Alphabet(points)
            points, codes = alphabet.symbols, alphabet.codes
        else:
            codes = np.arange(len(points))
        yield points if layout is None else layout.conform(points, "batches"), tally(codes.reshape(-1, n), len(points))
