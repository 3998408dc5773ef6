"""The kinds for problems: what was given to a factory, with the features as they were tied to the points."""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from ..forms.terms import Penalty
from ..hypotheses.hull import hull
from ..hypotheses.law_set import LawSet, densities_in, parts_of
from ..hypotheses.moment_class import MomentClass
from ..hypotheses.wasserstein import MAX_PLAN, wasserstein
from ..methods.gram_margins import GramMargin
from ..methods.lemma import MAX_TYPE_CELLS
from ..model.chains import MAX_STATES, Chain
from ..model.checks import scalar
from ..model.densities import Density
from ..model.distributions import Distribution
from ..model.kernel import KernelSpan
from ..model.labelled import Classes
from ..model.maps import FeatureMap, Indicators
from ..numerics.cloud import uniform
from ..programs.quantity import Quantity
from ..quantities.chernoff import Chernoff
from ..quantities.divergence import Divergence
from ..quantities.exponent import Exponent
from ..quantities.max_margin import MaxMargin
from ..quantities.neyman_pearson import NeymanPearson
from ..quantities.robust_divergence import DivergenceFromBand, DivergenceFromSet, RobustDivergence
from ..quantities.robust_exponent import ExponentBetweenBands, ExponentBetweenSets, RobustExponent
from ..quantities.soft_margin import SoftMargin
from ..quantities.variation import Variation
from .codec import SOLVE, Fields, Loading, Number, Saving, all_of, numbers, register, require
from .features import width_of
from .hypotheses import note_tables
from .recalled import same_points
from .tables import Rows, checked
from .terms import of_width

Given: Any = Distribution | LawSet | Density  # the constructors refuse what they cannot take
NODES = 50_000  # charged for a quadrature


def _shared_fields(quantity: Any, saving: Saving, features: FeatureMap | None) -> Fields:
    saving.method, saving.hypotheses = quantity.method, quantity.hypotheses
    note_tables(saving, features, quantity.hypotheses)
    fields = dict(zip(("h0", "h1"), quantity.hypotheses, strict=False))
    fields |= {} if features is None else {"features": features}
    fields |= {name: getattr(quantity, name) for name in quantity.parameters}
    return fields | {"restriction": quantity.restriction or None}


def _has_sparse_rows(features: FeatureMap, laws: list[Given]) -> bool:
    given = [getattr(law, "points", None) for law in laws] if features.takes_sparse else []
    return any(map(issparse, [*given, *(rows for _, rows in getattr(features, "values", ()))]))


def _spend_on(loading: Loading, hypotheses: list[Given], width: int, stays_sparse: bool = False) -> None:
    """Every set may spread over all the points, and a hull does so once for each of its laws."""
    parts = [part for given in hypotheses for part in parts_of(given)]
    parts = [part for part in parts if isinstance(part, hull) or not densities_in(part)]
    tables = [table for part in parts for table in (part.tables() if isinstance(part, LawSet) else [part.points])]
    rows, sets = sum(map(len, tables)), [part for part in parts if isinstance(part, LawSet)]
    if any(isinstance(part, Chain) for part in parts):  # a law beside one becomes pairs
        rows += 2 * MAX_STATES**2
    if densities_in(*hypotheses):
        rows += NODES
    width += sum(max(len(part.laws), 1) for part in sets)
    classes = [part for part in sets if isinstance(part, MomentClass) and not part.is_anchored]
    width += sum(part.members.limits.width if part.members else width_of(part.features) for part in classes)
    held = sum(table.size if stays_sparse else math.prod(table.shape) for table in tables)
    loading.spend((rows + width if stays_sparse else rows * width) + held + SOLVE * (1 + len(sets)))
    for part in sets:
        loading.spend(min(len(part.law) * rows, MAX_PLAN) if isinstance(part, wasserstein) else 0)


def _checked(quantity: Quantity) -> Quantity:
    """Its restriction must fit its features."""
    of_width(list(restriction := quantity.restriction), quantity.shape[1])
    if restriction.binds:
        numbers(restriction.inside["r"], quantity.shape[1])
    require(not restriction or quantity.features.stated is quantity.features, "restricted features are as stated")
    return quantity


def _test(
    type_: Any,
    _loading: Loading,
    h0: Given,
    h1: Given,
    features: FeatureMap,
    restriction: Penalty | None,
    eta: Number | None = None,
    ridge: Number | None = None,
) -> Any:
    require([eta is None, ridge is None] == [n not in type_.parameters for n in ("eta", "ridge")], "its parameters fit")
    is_composed = restriction or any(isinstance(given, LawSet | Chain) for given in (h0, h1))
    is_symbolic, is_ridged = isinstance(features, Indicators), bool(ridge) and not is_composed
    is_counted = is_symbolic and not is_ridged  # it needs no rows
    stays_sparse = is_ridged and (is_symbolic or _has_sparse_rows(features, [h0, h1]))
    _spend_on(_loading, [h0, h1], 1 if is_counted else width_of(features), stays_sparse)
    require(not ridge or features.stated is features, "a ridge is on the features as stated")
    eta = None if eta is None else scalar(eta, "eta")
    quantity = _checked(type_(h0, h1, features, eta, ridge or 0.0, restriction or Penalty()))
    if is_counted:
        listed = (features.rows(law.support, sparse=True).nnz == len(law.support) for law in quantity.laws)
        require(all(listed), "every point has an indicator")
    return quantity


def _between_sets(type_: Any, _loading: Loading, h0: Given, h1: Given, features: Indicators, **fields: Any) -> Any:
    """Its name promises every function."""
    quantity = _test(type_, _loading, h0, h1, features, **fields)
    require(all(features.alphabet.contains(law.points).all() for law in quantity.laws), "every point has a feature")
    return quantity


def _robust_divergence(
    _loading: Loading, h0: MomentClass, h1: Distribution | Density, restriction: Penalty | None
) -> Any:
    _spend_on(_loading, [h0, h1], 1)
    return _checked(RobustDivergence(h0, h1, restriction or Penalty()))


def _robust_exponent(_loading: Loading, h0: Given, h1: Given, eta: Number, restriction: Penalty | None) -> Any:
    _spend_on(_loading, [h0, h1], 1)
    return _checked(RobustExponent(h0, h1, scalar(eta, "eta"), restriction or Penalty()))


def _neyman_pearson(_loading: Loading, h0: Given, h1: Given, alpha: Number, n: int, restriction: Penalty | None) -> Any:
    _spend_on(_loading, [h0, h1], 1)
    _loading.spend(MAX_TYPE_CELLS)
    return _checked(NeymanPearson(h0, h1, alpha, n, restriction or Penalty()))


def _margin_fields(quantity: Any, saving: Saving) -> Fields:
    labels, laws, masks, weights = quantity.classes
    return {
        "labels": labels,
        "y": masks[1].astype(np.int8) - masks[0],
        "points": [law.points for law in laws],
        "weights": None if all(law.is_uniform for law in laws) else list(weights),
        **({"by_gram": True} if isinstance(quantity.method, GramMargin) else {}),
    } | _shared_fields(quantity, saving, quantity.features)


def _margin(
    type_: Any,
    _loading: Loading,
    labels: np.ndarray,
    y: np.ndarray,
    points: list,
    weights: list | None,
    features: FeatureMap,
    restriction: Penalty | None,
    by_gram: bool = False,
    **parameters: Any,
) -> Any:
    require(labels.shape == (len(all_of(Rows, points)),) == (2,), "a margin has two classes")
    require(set(parameters) == set(type_.parameters) and features.stated is features, "its parameters fit")
    masks = [numbers(y, None) == sign for sign in (-1, 1)]
    laws, shares = [], []
    for stored, mask, given in zip(points, masks, weights or (None, None), strict=True):
        table = checked(_loading, stored, sparse=True)
        shares.append(share := np.broadcast_to(1.0, len(table)) if given is None else numbers(given, len(table)))
        require(mask.sum() == len(table) and share.min() > 0, "each row has a label and a weight")
        masses = uniform(len(table)) if given is None else share / share.sum()
        laws.append(Distribution(table, masses, max(round(share.sum()), 1), on_alphabet=False))
    classes = Classes(labels, laws, masks, shares)
    if is_span := isinstance(features, KernelSpan):
        rows = features.layout.conform(classes.joined([law.points for law in laws]), "its rows")
        require(by_gram and not restriction and same_points(rows, features.landmarks), "a kernel spans its rows")
    stays_sparse = by_gram and not restriction and _has_sparse_rows(features, laws)
    _spend_on(_loading, list(laws), 1 if is_span else width_of(features), stays_sparse)
    quantity = type_(classes, features, restriction=restriction or Penalty(), by_rows=not by_gram, **parameters)
    return _checked(quantity)


def _test_fields(quantity: Any, saving: Saving) -> Fields:
    return _shared_fields(quantity, saving, quantity.features)


for _type in (Divergence, Exponent, Chernoff, Variation):
    register(_type.name, _test_fields, partial(_test, _type), _type)
for _type in (DivergenceFromSet, ExponentBetweenSets):
    register(f"{_type.name} of sets", _test_fields, partial(_between_sets, _type), _type)
for _type in (DivergenceFromBand, ExponentBetweenBands):
    register(f"{_type.name} of bands", _test_fields, partial(_between_sets, _type), _type)
for _margin_type in (MaxMargin, SoftMargin):
    register(_margin_type.name, _margin_fields, partial(_margin, _margin_type), _margin_type)
register("robust_divergence", partial(_shared_fields, features=None), _robust_divergence, RobustDivergence)
register("robust_exponent", partial(_shared_fields, features=None), _robust_exponent, RobustExponent)
register("neyman_pearson", partial(_shared_fields, features=None), _neyman_pearson, NeymanPearson)
