"""What the methods for two single laws and a linear class have in common."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from ..forms.expressions import constant
from ..forms.terms import Penalty
from ..hypotheses.base import Law, Rivalry
from ..model.distributions import Distribution, check_distribution
from ..model.exactly import law_of
from ..model.maps import FeatureMap
from ..model.polynomial import degree_of
from ..model.sides import Side, sides
from ..numerics.cloud import Cloud
from ..numerics.floats import Array
from ..numerics.pair import Pair
from ..numerics.stored import StoredCloud, StoredPair, StoredRows
from ..numerics.symbols import SymbolPair
from ..programs.method import Method, Statement
from ..proof.claim import Problem
from ..results.certificate import Evidence
from ..results.hyperplane import Hyperplane


@dataclass(frozen=True)
class Fit:
    """A function g of the features, with the weight ρₖ that each side's log-MGF has. Weights (0, 0) are a separator."""

    g: Array
    rhos: tuple[float, float]
    edge: Callable[[int], float]  # ρ₀Λ₀(g/ρ₀) for side 0, and −ρ₁Λ₁(−g/ρ₁) for side 1
    plane: Callable[[Array, float], Hyperplane]  # from coefficients, and a level measured as the edges are
    laws: tuple[Distribution, ...] = ()  # the dual point
    members: tuple[Distribution, ...] = ()  # of each hypothesis, if they are sets
    rho: float = 0.0  # the multiplier of η


class TwoSides(Method):
    """A method with two weighted lists of feature rows. Side 0 is H₀."""

    sides: list[Side]

    @property
    def laws(self) -> tuple[Distribution, ...]:  # type: ignore[override]
        return tuple(side.law for side in self.sides)

    @property
    def has_exact_rows(self) -> bool:  # type: ignore[override]
        return 1 < degree_of(self.features) == self.shape[1]

    @property
    def shape(self) -> tuple[int, int]:
        return sum(len(side.cloud) for side in self.sides), self.sides[0].cloud.rows.shape[1]

    @property
    def cells(self) -> int:
        return sum(side.cloud.cells for side in self.sides)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.sides[0].cloud.rows, np.ndarray | StoredRows)

    def stated_rows(self, side: int) -> Any:
        """In the user's coordinates."""
        if self.features.stated is self.features:
            return self.sides[side].cloud.rows
        return Side.of(self.laws[side], self.features.stated, "the points").cloud.rows

    def project(self, hyperplane: Hyperplane) -> list[Cloud]:
        """Both laws as laws of h(Z)."""
        laws = [check_distribution(law, "the samples") for law in self.laws]
        return [Cloud(hyperplane(law.support)[:, None], law.weights[law.weights > 0]) for law in laws]


class TwoLaws(TwoSides):
    blockwise = True  # stored samples need not be loaded

    def __init__(
        self, kind: Statement, laws: Mapping[str, object], features: object, eta: float | None, ridge: float
    ) -> None:
        self._take(kind, *sides(features, laws, span_only=not ridge, blockwise=self.blockwise), eta, ridge)

    @classmethod
    def on(cls, kind: Statement, features: FeatureMap, sides: list[Side], eta: float | None, ridge: float) -> Self:
        """On rows that are already checked and evaluated."""
        method = cls.__new__(cls)
        method._take(kind, features, sides, eta, ridge)
        return method

    def _take(self, kind: Statement, features: FeatureMap, sides: list[Side], eta: float | None, ridge: float) -> None:
        self.kind, self.features, self.sides, self.eta, self.ridge = kind, features, sides, eta, ridge
        clouds = [side.cloud for side in self.sides]
        self.is_stored = any(isinstance(cloud, StoredCloud) for cloud in clouds)
        self.pair = (SymbolPair if self.is_sparse else StoredPair if self.is_stored else Pair)(clouds, ridge)
        self.pair.degree = degree_of(self.features)

    def setting(self, complete: bool) -> Rivalry:
        h0, h1 = (
            Law(role, len(side.cloud), partial(self.stated_rows, role.side), partial(np.array, side.cloud.weights))
            for role, side in zip(self.kind.roles, self.sides, strict=True)
        )
        return Rivalry(h0=h0, h1=h1, width=self.shape[1], penalty=Penalty.of_ridge(self.ridge, self.shape[1]))

    def conditioned(self, part: Pair, eta: float | None = None) -> Rivalry:
        """In the frame's coordinates. CVXPY has no empty variables, so features of rank 0 become a column of zeros."""
        width = max(part.frame.rank, 1)
        h0, h1 = (
            Law(
                role,
                len(cloud),
                part.matrix(role.side) if part.frame.rank else np.zeros((len(cloud), 1)),
                cloud.weights * math.exp(mass),
            )
            for role, cloud, mass in zip(self.kind.roles, part.clouds, part.log_masses, strict=True)
        )
        penalty = Penalty.of_ridge(self.ridge, width, part.frame.units if self.ridge else 1.0)
        return Rivalry(h0=h0, h1=h1, width=width, penalty=penalty, eta=constant(r"\eta", eta) if eta else None)

    @staticmethod
    def coef(part: Pair, exponent: Array) -> Array:
        return part.frame.coef(exponent[: part.frame.rank])

    def plane(self, pair: Pair, coef: Array, level: float) -> Hyperplane:
        return Hyperplane(self.features, coef, pair.frame.centre, float(level))

    def problem(self, evidence: Evidence) -> Problem:
        first, second = (law_of(side, self.features) for side in self.sides)
        return Problem(self.kind.program, (first, second), self.eta or 0.0, self.ridge)
