"""What both classifiers share: scikit-learn's conventions for input, parameters and pickles."""

import dataclasses
import math
from collections.abc import Hashable, Sequence
from copy import deepcopy
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d, validate_data

from ..errors import InputError
from ..model.checks import (
    DENSE_CELLS,
    MAX_DIMENSION,
    as_array,
    check_complete,
    check_rows_match,
    floats,
    is_pandas,
    masses,
)
from ..model.features import Features
from ..model.frames import from_any_library
from ..model.maps import FeatureMap, Linear, Transformer
from ..model.points import Layout, Points, as_points
from ..model.sparse import dense_parts
from ..model.transformers import guarded, is_transformer, needs_fitting
from ..numerics.floats import Array
from ..results.hyperplane import Hyperplane

SAME_ROWS = 1e-6  # of a column's size: if fit_transform and transform differ by more, the rows are cross-fitted


class InputTypeError(InputError, TypeError):
    """scikit-learn's conventions ask for a TypeError where a cell is neither a number nor a word."""


class HyperplaneClassifier(ClassifierMixin, BaseEstimator):
    features: Any
    class_weight: Any
    classes_: Array
    _used: Array | None = None  # of very wide sparse rows, the columns that are not empty

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        if deep and isinstance(self.features, Features):
            params |= {f"features__{name}": value for name, value in vars(self.features).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Our own features are frozen, so a nested parameter makes new ones."""
        features = params.get("features", self.features)
        if isinstance(features, Features):
            nested = {name: params.pop(f"features__{name}") for name in vars(features) if f"features__{name}" in params}
            params["features"] = dataclasses.replace(features, **nested) if nested else features  # type: ignore[type-var]
        for key in params:
            if key.startswith("features__") and not hasattr(features, "set_params"):
                raise InputError(f"{key} is no parameter of features={features!r}: give features that have it.")
        return super().set_params(**params)

    def _training_data(self, X: Any, y: Any) -> tuple[Points, Array]:
        for name in [name for name in vars(self) if name.endswith("_") or name == "_used"]:
            delattr(self, name)  # an earlier fit may have had other columns, or another number of classes
        X = self._rows(X, reset=True)
        if self.features is None and issparse(X) and X.shape[1] > MAX_DIMENSION and X.nnz:
            self._used = np.flatnonzero(np.bincount(X.indices))
            X = X[:, self._used]
        X, y = as_points(X, "X", copy=False, sparse=not is_transformer(self.features)), _labels(y)
        check_rows_match(y, range(X.shape[0]), "y")
        return X, y

    def _rows(self, X: Any, *, reset: bool) -> Any:
        """Checked rows. A table keeps its names, words and dates, and raw text stays a list for the features."""
        X, names = from_any_library(X), getattr(self, "feature_names_in_", None)
        whole = is_pandas(X, "DataFrame")
        if whole and not reset and names is not None and set(X.columns) == set(names) and X.columns.is_unique:
            X = X[list(names)]
        elif not whole and not issparse(X) and getattr(getattr(X, "dtype", None), "kind", None) != "c":
            X = as_array(X, "X")
            whole = X.dtype.kind not in "biuf" and (self.features is not None or _is_table_of_values(X))
        try:
            X = validate_data(self, X, reset=reset, skip_check_array=whole, accept_sparse="csr")
        except TypeError as error:
            raise InputTypeError(f"X was refused: {error}") from error
        except ValueError as error:
            if "convert string" in str(error):
                raise InputError(
                    "X is one list of text: give a table, or features that read text, such as TfidfVectorizer()."
                ) from None
            if "NaN" in str(error) or "infinity" in str(error):
                as_points(X, "X")  # names the row and the column
            raise InputError(f"X was refused: {error}") from error
        if self._used is None:
            return X
        return X.iloc[:, self._used] if is_pandas(X, "DataFrame") else X[:, self._used]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _is_table_of_values(cells: Array) -> bool:
    return cells.ndim == 2 and all(issubclass(kind, Hashable) for kind in set(map(type, cells.flat)))


def _labels(y: Any) -> Array:
    y = from_any_library(y)
    if getattr(y, "ndim", 1) and y is not None:
        check_complete(y := as_array(y, "y"), "y")
    try:
        labels = column_or_1d(y, warn=True)
        kind = type_of_target(labels, input_name="y", raise_unknown=True)
    except (ValueError, TypeError) as error:
        raise InputError(f"y was refused: {error}") from error
    if kind not in ("binary", "multiclass"):
        raise InputError(f"y is {kind}, and a classifier needs classes (Unknown label type): give each row a label.")
    return labels


def class_weights(class_weight: Any, y: Array) -> Array:
    try:
        by_class = compute_class_weight(class_weight, classes=np.unique(y), y=y)
    except (ValueError, TypeError) as error:
        raise InputError(f"class_weight was refused: {error}") from error
    return masses(by_class, "class_weight")


def fit_features(features: Any, points: Points, y: Array) -> tuple[Any, Any]:
    """The features, fitted if they are a transformer, and any rows to train on in place of the points.

    Those are large sparse rows, or cross-fitted ones: TargetEncoder's plain transform would show each row its label.
    """
    if not is_transformer(features) or isinstance(features, type):
        return features, None
    rows, fitted = None, clone(features) if needs_fitting(features) else deepcopy(features)
    if needs_fitting(features) and hasattr(fitted, "fit_transform"):
        rows = guarded(fitted, "fit_transform")(points.copy(), y)
    elif needs_fitting(features):
        guarded(fitted, "fit")(points.copy(), y)
    bound = Transformer(Layout.of(points), fitted, points)
    if rows is None:
        return bound, None
    if issparse(rows := bound.narrowed(rows)) and math.prod(rows.shape) > DENSE_CELLS:
        return bound, as_points(rows, "the output of features for X", copy=False, sparse=True)
    plain = bound.rows(points, "X")
    rows = floats(rows, "the output of features for X").reshape(plain.shape)
    return bound, None if (abs(rows - plain) <= SAME_ROWS * abs(plain).max(axis=0)).all() else rows


def scores(planes: Sequence[Hyperplane], X: Any) -> Array:
    """h at each row, with a column for each of some hyperplanes that share their features."""
    features: FeatureMap = planes[0].features
    if issparse(X) and not features.takes_sparse:
        return np.vstack([scores(planes, part) for part in dense_parts(X)])
    points = features.layout.read(X, "X", sparse=True)
    if len(planes) == 1 and not (isinstance(features, Transformer) and features.is_sparse):
        return planes[0](points)[:, None]
    if issparse(rows := features.rows(points, "X", sparse=True)):
        return rows @ np.column_stack([plane.coef for plane in planes]) + [plane.intercept for plane in planes]
    return np.column_stack([dataclasses.replace(plane, features=Linear(Layout.of(rows)))(rows) for plane in planes])
