"""From distributions and features to weighted feature rows, and back."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..numerics.cloud import Cloud
from ..numerics.floats import Array, smallest
from ..numerics.stored import StoredCloud
from .checks import check_dimension, check_size, check_width, is_sparse
from .distributions import Distribution, StoredSamples, check_distribution
from .features import bind, indicators
from .maps import FeatureMap, Indicators
from .stored import TiltedWeights


@dataclass(frozen=True, eq=False)
class Side:
    """A law and its feature rows. Points of no mass have no row; with indicators, equal points share one."""

    law: Distribution
    cloud: Cloud
    row_of: Array | None = None  # for each of the law's points: its row, or −1

    @staticmethod
    def of(law: Distribution, features: FeatureMap, name: str, *, sparse: bool = False, wide: bool = False) -> "Side":
        if isinstance(law, StoredSamples):
            return Side(law, law.source.cloud(features, name))
        keep = None if law.is_uniform or smallest(law.weights) > 0 else law.weights > 0
        weights = law.weights if keep is None else law.weights[keep]
        rows = features.rows(law.points, name, keep=keep, sparse=sparse or wide)
        row_of = None if keep is None else np.where(keep, np.cumsum(keep) - 1, -1)
        if isinstance(features, Indicators) and sparse:
            symbols, inverse = np.unique(rows.indices, return_inverse=True)
            if len(symbols) < len(weights):
                starts = np.concatenate([[0], np.cumsum(np.bincount(inverse))[:-1]])
                weights = np.add.reduceat(weights[np.argsort(inverse, kind="stable")], starts)
                rows = features.of_codes(symbols)
                row_of = inverse if row_of is None else np.where(row_of >= 0, inverse[row_of], -1)
        return Side(law, Cloud(rows, weights), row_of)

    def dense(self, features: FeatureMap) -> "Side":
        """With the zeros of any sparse rows filled in, if they are within the limits."""
        rows = self.cloud.rows
        return replace(self, cloud=Cloud(features.filled(rows), self.cloud.weights)) if is_sparse(rows) else self

    def reweighted(self, weights: Array) -> Distribution:
        """The law on the user's points that gives the rows these weights."""
        if isinstance(self.law, StoredSamples) and isinstance(self.cloud, StoredCloud):
            return StoredSamples(self.law.source, TiltedWeights(self.cloud, weights))
        return replace(self.law, weights=self.spread(weights).view(), n=None)

    def spread(self, weights: Array) -> Array:
        """Weights on the rows, as weights on the user's points."""
        if self.row_of is None:
            return weights
        share = self.law.weights / self.cloud.weights[self.row_of]
        return np.where(self.row_of >= 0, weights[self.row_of] * share, 0.0)


def sides(
    features: Any,
    laws: Mapping[str, Any],
    *,
    span_only: bool,
    blockwise: bool = False,
    sparse: bool = False,
    wide: bool = False,
) -> tuple[FeatureMap, list[Side]]:
    """Check the laws, and evaluate one feature map on all of them. `sparse` keeps indicators so under a norm too.

    `wide` is for a method that only multiplies by the rows: they may be of any size, and sparse ones stay so.
    """
    blockwise = blockwise and not isinstance(features, indicators | Indicators)
    checked = {name: check_distribution(law, name, blockwise=blockwise, sparse=wide) for name, law in laws.items()}
    bound = bind(features, checked, span_only=span_only)
    sparse = (span_only or sparse) and isinstance(bound, Indicators)
    if sparse:
        checked = {name: check_distribution(law, name) for name, law in checked.items()}
    if isinstance(bound, Indicators) and not (sparse or wide):
        check_size(
            sum(map(len, checked.values())),
            len(bound.alphabet),
            f"{bound.description} with a ridge or a margin",
            "group the rare symbols",
        )
    found = [Side.of(law, bound, name, sparse=sparse, wide=wide) for name, law in checked.items()]
    widths = [side.cloud.rows.shape[1] for side in found]
    check_width(widths[-1], widths[0], list(checked)[-1])
    if sparse:
        return bound, found
    if not wide or any(isinstance(side.cloud, StoredCloud) for side in found):
        return bound, filled(bound, found)
    if any(is_sparse(side.cloud.rows) for side in found):
        from scipy.sparse import csr_array

        found = [replace(side, cloud=Cloud(csr_array(side.cloud.rows), side.cloud.weights)) for side in found]
    return bound, found


def filled(features: FeatureMap, found: list[Side]) -> list[Side]:
    """Dense sides, small enough for a method that factors a matrix."""
    check_dimension(sum(len(side.cloud) for side in found), found[0].cloud.rows.shape[1], features.description)
    return [side.dense(features) for side in found]
