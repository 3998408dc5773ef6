"""When a margin's kernel is kept as sums over its rows, rather than factored."""

from collections.abc import Mapping
from typing import Any

from .distributions import Distribution
from .features import Setting, kernel
from .kernel import KernelSpan, NamedKernel
from .points import Layout, Points

FEW = 300  # rows, or columns: up to this many, dense feature rows cost little, and can be solved in extra precision


def is_spanned(features: Any, rows: int) -> bool:
    return isinstance(features, kernel) and features.landmarks is None and rows > FEW


def span_on(features: kernel, laws: Mapping[str, Distribution], points: Points) -> KernelSpan:
    """The laws fix how columns become numbers. `points` are the margin's rows that have weight, in their order."""
    setting = Setting(laws, Layout.of(points), False, centre_dates=True)
    exact = f"kernel, exact on {len(points):,} points"
    if callable(features.kind):
        return KernelSpan(setting.layout, features.kind, points, f"the {exact}", None)
    function = NamedKernel(features.kind, features._gamma(setting), features.degree, features.coef0)
    return KernelSpan(setting.layout, function, points, f"the {features.kind} {exact}", setting.inputs)
