"""The data as the exact checker takes them: rows, weights and moments, with no rounding of our own."""

from typing import Any

from ..numerics.stored import StoredCloud
from ..proof.claim import Features, Law
from .checks import is_sparse
from .distributions import check_distribution, exact_weights
from .encoding import EncodedPolynomial
from .maps import FeatureMap, Indicators, columns
from .points import Points
from .polynomial import Polynomial
from .sides import Side


def features_at(features: FeatureMap, points: Points, rows: Any = None) -> Features:
    """The features as stated. Monomials are left for the checker to multiply out."""
    if isinstance(stated := features.stated, Polynomial):
        points = stated.layout.conform(points, "points")
        inputs = stated.inputs.rows(points) if isinstance(stated, EncodedPolynomial) else columns(points, "points")
        return Features(inputs, stated.terms)
    rows = features.rows(points) if rows is None else rows
    are_symbols = isinstance(features, Indicators) and is_sparse(rows) and rows.nnz == rows.shape[0]
    return Features(rows.indices, symbols=rows.shape[1]) if are_symbols else Features(rows)


def law_of(side: Side, features: FeatureMap) -> Law:
    if isinstance(side.cloud, StoredCloud):
        side = Side.of(check_distribution(side.law, "the samples"), features, "the samples")
    return Law(features_at(features, side.law.support, side.cloud.rows), exact_weights(side.cloud.weights, side.law.n))
