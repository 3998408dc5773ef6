"""One sortable key for each point that is made of numbers. Points that stand for the same decimals have equal keys."""

from itertools import count

import numpy as np

from ..numerics.floats import Array
from .columns import as_typed

HASHED_CELLS = 1 << 14  # beyond this, whole rows are too slow to sort, and too large to copy


class Keys:
    """The distinct keys of some points. Those of a large table are hashes, so each match is confirmed on the rows."""

    places: Array | None = None  # for each code, the position to give in its stead

    def __init__(self, array: Array) -> None:
        rows = array.reshape(len(array), -1)
        self.width, is_hashed = rows.shape[1], rows.shape[1] > 1 and rows.size > HASHED_CELLS
        for salt in count():
            self._salt = salt if is_hashed else None
            keys = self._of(rows)
            order = np.argsort(keys)
            self._sorted = keys[order]
            if (is_new := self._sorted[1:] != self._sorted[:-1]).all():
                self.first = self.codes = np.arange(len(keys))
                self._codes, self._rows = order, rows if is_hashed else None
                return
            starts = np.flatnonzero(is_new := np.append(True, is_new))
            first = np.minimum.reduceat(order, starts)
            self._sorted, self.first, self.codes = self._sorted[starts], np.sort(first), np.empty_like(order)
            self._codes = np.argsort(np.argsort(first))
            self.codes[order] = self._codes[np.cumsum(is_new) - 1]
            self._rows = rows[self.first] if is_hashed else None
            if self._confirmed(rows, self.codes).all():
                return

    def _of(self, rows: Array) -> Array:
        if self._salt is None:
            typed = np.ascontiguousarray(_typed(rows))
            return typed[:, 0] if self.width == 1 else typed.view(f"V{8 * self.width}")[:, 0]
        odd = np.random.default_rng(self._salt).integers(2**63, size=self.width + 1, dtype=np.uint64) * 2 + 1
        keys = np.empty(len(rows), np.uint64)
        for where in _pieces(rows):
            bits = _typed(rows[where]).view(np.uint64)
            bits ^= bits >> 32  # a product carries differences only upwards, and short decimals have them at the top
            bits *= odd[-1]
            bits ^= bits >> 29
            keys[where] = bits @ odd[:-1]
        return keys

    def _confirmed(self, rows: Array, codes: Array) -> Array:
        same = np.ones(len(rows), bool)
        for where in () if self._rows is None else _pieces(rows):
            if not np.array_equal(mine := self._rows[codes[where]], rows[where]):  # type: ignore[index]
                same[where] = (_typed(mine) == _typed(rows[where])).all(axis=1)
        return same

    def locate(self, array: Array) -> Array:
        """The code of each point, or −1."""
        if (rows := array.reshape(len(array), -1)).shape[1] != self.width:
            return np.full(len(rows), -1)
        keys = self._of(rows)
        at = np.minimum(np.searchsorted(self._sorted, keys), len(self._sorted) - 1)
        codes = np.where(self._sorted[at] == keys, self._codes[at], -1)
        if self._rows is not None and len(matched := np.flatnonzero(codes >= 0)):
            pick = slice(None) if len(matched) == len(rows) else matched
            codes[matched[~self._confirmed(rows[pick], codes[pick])]] = -1
        return codes if self.places is None else np.where(codes < 0, -1, self.places[codes])


def _pieces(rows: Array) -> list[slice]:
    step = HASHED_CELLS // rows.shape[1] + 1
    return [slice(start, start + step) for start in range(0, len(rows), step)]


def _typed(rows: Array) -> Array:
    """A copy, in floats."""
    if rows.dtype.kind != "f":
        return rows.astype(float)
    typed = as_typed(np.asarray(rows, dtype=float), sums=rows.shape[1] <= 3)  # a grid has few columns
    typed[np.isnan(typed)] = np.inf  # which equals itself, and is no point's value
    return typed
