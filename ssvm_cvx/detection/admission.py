"""Input that a test could read, but would give a misleading answer on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import InputError
from ..hypotheses.moment_class import MomentClass
from ..model.checks import as_array, is_pandas
from ..model.columns import DISTINCT_SHARE, MEASURED, columns_of, is_numeric
from ..model.distributions import Distribution
from ..model.interval import Interval
from ..model.order import MANY_REPEATS, MANY_ROWS
from ..model.points import Alphabet, Points
from ..numerics.floats import Array
from .default_features import is_symbolic
from .pool import Pool
from .tallies import THIN_BY_WEIGHT

TALLY_NAMES = ("count", "proportion")


def check_categories(null: Distribution) -> None:
    """Refuse names, notes and IDs, and numbers with a stray word. A tally lists each word once, however common."""
    if null.on_alphabet or is_numeric(null.points):
        return
    for column in columns_of(null.support):
        if column.kind not in MEASURED:
            column.check_no_stray("null")
            if (null.n or 0) <= len(null) or len(null) < null.points.size:
                column.check_not_names("null")


def check_not_tally(sample: Any, null: Distribution | MomentClass) -> None:
    """Refuse the number of times that each symbol was seen, given in place of the observations."""
    symbols = null.points if isinstance(null, Distribution) else getattr(null.members, "points", None)
    if isinstance(sample, Mapping) and not is_pandas(symbols, "DataFrame"):
        raise InputError(
            "sample is a mapping: for the number of times that each symbol was seen, use sv.counts(sample)."
        )
    if symbols is None or symbols.size != len(symbols):
        return
    if is_pandas(sample, "DataFrame") and sample.shape[1] == 1:
        sample = sample.iloc[:, 0]
    elif is_pandas(sample, "DataFrame") and sample.shape[1] == 2 and str(sample.columns[1]) in TALLY_NAMES:
        symbol, seen = sample.columns
        raise InputError(
            f"sample looks like a tally, with a column of symbols and one named {seen!r}. Pass how many times each "
            f"was seen, as in sv.counts(sample['count'], alphabet=sample[{symbol!r}])."
        )
    if _is_tally(sample, symbols, null):
        raise InputError(
            "sample looks like a tally, with one number for each symbol. If it is, pass sv.counts() of how many times "
            "each was seen, and do the same for a reference. If these are the observations, pass sv.samples(sample)."
        )


def _is_tally(sample: Any, symbols: Points, null: Distribution | MomentClass) -> bool:
    is_series = is_pandas(sample, "Series")
    if not (isinstance(sample, list | tuple) or getattr(sample, "ndim", None) == 1):
        return False
    if not 0 < len(sample) <= 2 * len(symbols):
        return False
    values = as_array(sample, "sample")
    if values.ndim != 1 or values.dtype.kind not in "iuf" or not (values >= 0).all():
        return False
    keyed = is_series and sample.index.is_unique
    named = keyed and str(sample.name) in TALLY_NAMES and not is_pandas(sample.index, "RangeIndex")
    if named and sample.is_monotonic_decreasing and (sample.index.name or sample.index.dtype.kind == "O"):
        return True  # as value_counts() leaves it
    listed = is_symbolic(null) if isinstance(null, Distribution) else not isinstance(null.support, Interval)
    if not (listed or named):
        return False
    alphabet = Alphabet(symbols)
    labelled = keyed and alphabet.contains(sample.index.to_numpy()).mean() > 0.5
    foreign = listed and alphabet.contains(values).mean() < 0.5
    return bool((labelled and named) or (foreign and (labelled or 1 < len(values) == len(alphabet))))


def check_repeats(pool: Pool, null: Distribution | MomentClass) -> None:
    """Refuse whole-number weights that do not behave like numbers of repeats.

    A tally lists a row once. And if its rows were each seen many times, most of another sample's are among them.
    With no other sample and no list of symbols, its values should at least lie on a grid.
    """
    unlisted = isinstance(null, MomentClass) and (null.members is None or null.members.interval is not None)
    scattered = unlisted and any(_is_scattered(pool.levels[at]) for at in np.flatnonzero(~pool.is_word))
    for at, (law, rows, seen) in enumerate(zip(pool.laws, pool.rows, pool.repeats, strict=True)):
        if law.on_alphabet or law.groups is not None or len(rows) < MANY_ROWS or seen.mean() < MANY_REPEATS:
            continue
        listed, other = pool.counts[at] > 0, pool.counts[len(pool.laws) - 1 - at]
        if scattered or listed.sum() < DISTINCT_SHARE * len(rows) or other[listed].sum() < other.sum() / 2:
            raise InputError(
                f"{'sample' if law is pool.laws[-1] else 'null'} has weights that make {len(rows):,} rows into "
                f"{seen.sum():,} observations, but they do not look like numbers of repeats. {THIN_BY_WEIGHT} "
                "Only if each row really was observed that many times, separately, pass independent=True."
            )


def _is_scattered(levels: Array) -> bool:
    steps = np.diff(levels.astype(float))
    return len(levels) >= MANY_ROWS and bool(np.median(steps) > 3 * steps.min())


def check_rows_recur(pool: Pool) -> None:
    """With indicators, a row that occurs once says nothing, whatever it holds."""
    total = int(pool.totals.sum())
    if len(pool.levels) > 1 and total >= MANY_ROWS and len(pool.ranks) >= DISTINCT_SHARE * total:
        raise InputError(
            f"indicators() takes each whole row for one symbol, and {len(pool.ranks):,} of these {total:,} rows are "
            "different, so it could find no change: leave out the features, and every column is tested."
        )
