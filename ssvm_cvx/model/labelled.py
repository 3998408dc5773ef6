"""Rows with two labels, as one empirical law for each class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..numerics.cloud import uniform
from ..numerics.floats import Array
from .checks import as_array, check_complete, check_rows_match, flatten, is_pandas, plain
from .distributions import Distribution, row_weights
from .frames import from_any_library
from .points import Points, as_points, join, take


class Classes(NamedTuple):
    labels: Array  # sorted: the larger is H₁'s
    laws: list[Distribution]
    masks: list[Array]  # the rows of X in each law
    weights: list[Array]

    @property
    def named(self) -> dict[str, Distribution]:
        return {f"X (class {label!r})": law for label, law in zip(self.labels.tolist(), self.laws, strict=True)}

    @property
    def order(self) -> Array:
        """For each row of X that has weight, its place when class 0's rows come first."""
        return np.argsort(np.concatenate([np.flatnonzero(mask) for mask in self.masks]), kind="stable")

    def joined(self, parts: Sequence[Points]) -> Points:
        """Rows for each class, in the order of X."""
        return take(join(list(parts)), self.order)


def split_classes(X: object, y: object, weights: object = None) -> Classes:
    """Rows of weight zero are left out."""
    X, y = from_any_library(X), from_any_library(y)
    points = as_points(X, "X", copy=False, sparse=True)  # taking each class's rows copies them
    table = X if is_pandas(X, "DataFrame") or is_pandas(X, "Series") else points
    values = flatten(as_array(y, "y"), "y")
    check_rows_match(y if is_pandas(y, "Series") else values, table, "y")
    check_complete(values, "y")
    given = None if weights is None else row_weights(weights, table)
    counted = np.ones(len(values), bool) if given is None else given > 0
    try:
        labels = np.unique(values if given is None else values[counted])
    except TypeError:
        raise InputError("y mixes labels that cannot be ordered, such as numbers and text: use one kind.") from None
    if getattr(getattr(y, "dtype", None), "ordered", False):  # an ordered categorical says which is larger
        labels = labels[np.argsort(y.dtype.categories.get_indexer(labels))]
    if len(labels) != 2:
        found = ", ".join(repr(plain(label)) for label in labels[:5]) + ", ..." * (len(labels) > 5)
        where = "" if given is None else " among the rows with weight"
        mend = "add rows of the other class" if len(labels) == 1 else "keep two, or use estimators.MaxMarginClassifier"
        raise InputError(
            f"y has {len(labels)} class{'es' * (len(labels) > 1)}{where} ({found}), but exactly two are needed: {mend}."
        )
    masks = [(values == label) & counted for label in labels]
    laws, shares = [], []
    for mask in masks:
        size = int(mask.sum())
        shares.append(np.broadcast_to(1.0, size) if given is None else given[mask])
        law = uniform(size) if given is None else shares[-1] / shares[-1].sum()
        laws.append(Distribution(take(points, mask), law, max(round(shares[-1].sum()), 1), on_alphabet=False))
    return Classes(labels, laws, masks, shares)
