"""scikit-learn's transformers as features."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.floats import Array
from .points import Points


def is_transformer(features: object) -> bool:
    return hasattr(features, "transform") and hasattr(features, "fit")


def needs_fitting(features: object) -> bool:
    """Whether these are a scikit-learn transformer that is not fitted yet. A stateless step says nothing of that."""
    if not hasattr(features, "__sklearn_tags__") or isinstance(features, type):
        return False
    from sklearn.exceptions import NotFittedError
    from sklearn.utils import get_tags
    from sklearn.utils.validation import check_is_fitted

    stateful = [step for step in _steps(features) if get_tags(step).requires_fit]
    try:
        for step in stateful[-1:]:
            check_is_fitted(step)
    except NotFittedError:
        return True
    return False


def guarded(transformer: object, method: str) -> Callable[..., Any]:
    """A method that takes points in any layout, and whose complaints about them are InputErrors."""
    from sklearn.utils import get_tags

    return partial(_call, transformer, method, [not get_tags(s).input_tags.two_d_array for s in _steps(transformer)])


def _call(transformer: Any, method: str, takes_text: list[bool], points: Points, y: Array | None = None) -> Any:
    title = f"features ({type(transformer).__name__})"
    if points.ndim == 1:
        points = points if any(takes_text) else points[:, None]
    elif any(takes_text[:1]):
        if points.shape[1] > 1:
            raise InputError(
                f"{title} takes one column of text, and the points have {points.shape[1]}: "
                "give it that column with a ColumnTransformer."
            )
        points = np.asarray(points)[:, 0]
    try:
        return getattr(transformer, method)(points) if y is None else getattr(transformer, method)(points, y)
    except (ValueError, TypeError, KeyError, IndexError, AttributeError) as error:
        raise InputError(f"{title} refused the points: {error}") from error


def _steps(transformer: Any) -> Iterator[Any]:
    """The transformers inside pipelines and unions, in order."""
    from sklearn.pipeline import FeatureUnion, Pipeline

    if isinstance(transformer, Pipeline | FeatureUnion):
        for _, step in transformer.steps if isinstance(transformer, Pipeline) else transformer.transformer_list:
            yield from _steps(step)
    elif hasattr(transformer, "__sklearn_tags__"):
        yield transformer
