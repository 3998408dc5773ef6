"""The features of one observation, in the common cases where the general reader would be most of the work."""

import math
import operator
from contextlib import suppress
from typing import Any

import numpy as np

from ..model.checks import is_pandas
from ..model.densities import Density
from ..model.maps import FeatureMap, Linear
from ..model.points import Alphabet
from ..model.polynomial import Polynomial
from .screen import Row

REMEMBERED_CELLS = 1 << 18
NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32})
SYMBOLS = (str, int, float, tuple, np.generic)


class Intake:
    """Monomials of plain numbers are worked out here. Any other observation is known only if it was met before."""

    def __init__(self, features: FeatureMap, possible: Alphabet | Density | None) -> None:
        self.met: dict[tuple[type, Any], Row] = {}
        self.columns, self.width = features.layout.columns, features.layout.width or 1
        self.terms: list[tuple[int, ...]] = []
        if isinstance(features, Polynomial):
            self.terms = features.terms
            self.shift = [0.0] * self.width if features.shift is None else features.shift.tolist()
        smooth = possible if isinstance(possible, Density) and not possible.is_discrete else None
        self.low, self.high = (-math.inf, math.inf) if smooth is None else (smooth.low, smooth.high)
        self.is_direct = type(features) in (Linear, Polynomial) and features.layout.is_numeric and possible is smooth

    def row(self, z: Any) -> Row | None:
        """None leaves it to the general reader, which alone refuses anything."""
        try:
            if not self.is_direct:
                return self.met.get(self._key(z))
            row = [z] if type(z) is float else self._numbers(z)
            if len(row) != self.width or not self.low <= row[0] <= self.high:
                return None
            if self.terms:
                centred = list(map(operator.sub, row, self.shift))
                row = [math.prod(map(centred.__getitem__, term)) for term in self.terms]
        except (TypeError, KeyError, OverflowError):
            return None
        return row if math.isfinite(sum(row)) else None

    def remember(self, z: Any, row: Row) -> None:
        if not self.is_direct and len(self.met) * (len(row) + 16) < REMEMBERED_CELLS:
            with suppress(TypeError):
                self.met[self._key(z)] = row

    def _key(self, z: Any) -> tuple[type, Any]:
        if isinstance(z, SYMBOLS):
            return type(z), z
        if type(z) is np.ndarray and z.ndim == 1 and z.dtype.kind in "biufU":
            return z.dtype.type, tuple(z.tolist())
        if type(z) in (list, dict):
            return type(z), tuple(z.items() if type(z) is dict else z)
        raise TypeError

    def _numbers(self, z: Any) -> Row:
        """Empty if these are not plain numbers."""
        kind = type(z)
        if kind in NUMBERS:
            return [float(z)]
        if kind is np.ndarray:
            return z.astype(float, copy=False).tolist() if z.ndim == 1 and z.dtype.kind in "biuf" else []
        if kind not in (list, tuple):
            if is_pandas(z, "Series"):
                z = dict(zip(z.index.tolist(), z.tolist(), strict=True)) if len(z) == self.width else {}
            z = z._asdict() if isinstance(z, tuple) and hasattr(z, "_asdict") else z
            if self.columns is None or type(z) is not dict or len(z) != self.width:
                return []
            z = [z[label] for label in self.columns]
        return list(map(float, z)) if NUMBERS.issuperset(map(type, z)) else []
