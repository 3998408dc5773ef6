"""What the two robust quantities share where a class bounds each of many symbols' masses.

Such a class is a band, or a single law, and so needs no matrix of features. The answers keep a class's form.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..forms.terms import Penalty
from ..hypotheses.moment_class import MomentClass
from ..methods.over_sets import OverSets
from ..methods.tilts import Tilts
from ..methods.two_laws import Fit
from ..model.distributions import Distribution
from ..model.points import Alphabet
from ..programs.method import Method
from ..results.certificate import Bounds
from ..results.hyperplane import Hyperplane, LogHyperplane
from .linear_class import LinearTest

MAX_EXPONENT = 700.0


def is_band(side: Any) -> bool:
    return isinstance(side, MomentClass) and side.band is not None


class _Attained(Method):
    def status(self, bounds: Bounds, tol: float) -> str:
        """Where a linear function must run off to −∞, ℓ is simply 0."""
        return "optimal" if (status := super().status(bounds, tol)) == "unattained" else status


class _OverBands(_Attained, OverSets):
    pass


class _OverLaws(_Attained, Tilts):
    pass


class OnBands(LinearTest):
    @classmethod
    def _method(cls, given: Any, features: Any, eta: float | None, ridge: float, restriction: Penalty) -> Any:
        given = {name: side.only_law() or side if is_band(side) else side for name, side in given.items()}
        if not restriction and all(isinstance(side, Distribution) for side in given.values()):
            return _OverLaws(cls, given, features, eta, ridge)
        return _OverBands(cls, given, features, eta, ridge, restriction)

    @property
    def has_interval(self) -> bool:
        return True

    def interpret(self, found: Fit) -> dict[str, Any]:
        return super().interpret(replace(found, members=found.members or self.laws))

    def log_plane(self, log_ell: Hyperplane, cutoff: float, power: float = 1.0, **sides: int) -> LogHyperplane:
        """power · log ℓ − cutoff, in terms of ℓ's coefficients. `sides` are those whose supports it should know."""
        conform = self.features.layout.conform
        excess = np.expm1(np.minimum(log_ell.coef + log_ell.intercept, MAX_EXPONENT))
        supports: dict[str, Any] = {name: Alphabet(conform(self.laws[k].support, name)) for name, k in sides.items()}
        return LogHyperplane(self.features, excess, 0 * excess, 0.0, cutoff=cutoff, power=power, **supports)
