"""Features whose values at a problem's points were saved: the user's own code, and kernels, whose rounding varies."""

from abc import abstractmethod
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..model.checks import check_width, is_sparse
from ..model.kernel import KernelColumns, KernelMap
from ..model.maps import FeatureMap
from ..model.points import Alphabet, Points, join, show
from ..numerics.floats import Array

ASK = "pass it again, as in sv.load(path, features=...)"


def same_points(first: Points, second: Points) -> bool:
    if first is second or first.shape != second.shape:
        return first is second
    if is_sparse(first) and is_sparse(second):
        return not (first != second).nnz
    one, other = np.asarray(first), np.asarray(second)
    return bool(((one == other) | (pd.isna(one) & pd.isna(other))).all())


class Recalled(FeatureMap):
    width: int
    values: list[tuple[Points, Array]]
    function: Any  # None until the user gives it again

    @abstractmethod
    def computed(self, points: Points, name: str) -> Array: ...

    def evaluate(self, points: Points, name: str) -> Array:
        for known, rows in self.values:
            if same_points(known, points):
                return deepcopy(rows)  # which keeps their order in memory
        if self.function is not None:
            return self.computed(points, name)
        codes = self._known[0].locate(points) if self.values else np.full(1, -1)
        if codes.min() < 0:
            raise InputError(
                f"{name} has the point {show(points, codes.argmin())}, where the file has no value for the features, "
                f"and it holds no code of yours: {ASK}."
            )
        return self._known[1][codes]

    @cached_property
    def _known(self) -> tuple[Alphabet, Array]:
        alphabet = Alphabet(join([points for points, _ in self.values]))
        return alphabet, join([rows for _, rows in self.values])[alphabet.first]


class OwnFeatures(Recalled):
    labels: list[Any] | None
    used: Array | None  # of a transformer's vast sparse output
    function: FeatureMap | None

    def computed(self, points: Points, name: str) -> Array:
        assert self.function is not None
        rows = self.function.evaluate(self.function.layout.conform(points, name), name)
        check_width(rows.shape[1], self.width, name)
        return rows

    def names(self, width: int) -> list[str]:
        return super().names(width) if self.labels is None else list(map(str, self.labels))


class RecalledColumns(Recalled, KernelColumns):
    def computed(self, points: Points, name: str) -> Array:
        return KernelColumns.evaluate(self, points, name)


class RecalledKernel(RecalledColumns, KernelMap):
    pass
