"""What the quantities of two laws and a linear class have in common."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..model.checks import scalar
from ..model.distributions import check_distribution
from ..model.kernel import is_kernel
from ..model.polynomial import degree_of, exactly_stated, from_stated
from ..model.sides import Side, sides
from ..numerics.agreement import Duals
from ..numerics.cloud import CENTRED_CELLS, Cloud, uniform
from ..numerics.floats import Array, norm
from ..numerics.pair import SIGNS, Pair
from ..numerics.rounding import soft_max
from ..numerics.stored import StoredCloud, StoredPair
from ..numerics.symbols import SymbolPair
from ..proof.claim import Problem
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..solvers.tilt_objective import Tilted
from ..solvers.tilt_path import Balance
from ..solvers.tilting import solve_tilts
from .atoms import nonempty
from .claims import law_of
from .quantity import TwoSides

if TYPE_CHECKING:
    from ..numerics.precise.newton import Budget


class TwoLaws(TwoSides):
    """Side 0 is H₀ and side 1 is H₁."""

    blockwise = True  # stored samples need not be loaded
    law_names: tuple[str | None, ...] = ("nu0", "nu1")  # in the dual point

    def __init__(self, laws: Mapping[str, Any], features: Any, ridge: float = 0.0) -> None:
        self.ridge = scalar(ridge, "ridge")
        self.features, self.sides = sides(features, laws, span_only=not self.ridge, blockwise=self.blockwise)
        self.names = tuple(laws)
        clouds = [side.cloud for side in self.sides]
        self.is_sparse = hasattr(clouds[0].rows, "indices")
        self.is_stored = any(isinstance(cloud, StoredCloud) for cloud in clouds)
        self.pair = (SymbolPair if self.is_sparse else StoredPair if self.is_stored else Pair)(clouds, self.ridge)
        self.pair.degree = degree_of(self.features)

    @property
    def whole(self) -> Pair:
        """The pair, with a side that cannot be tilted replaced by its mean."""
        return self.pair

    def weights(self, point: Mapping[str, Any]) -> tuple[float, float]:
        """The ρ₀ and ρ₁ of a primal point."""
        return 1.0, 1.0

    def lifted(self, evidence: Evidence, name: str = "r") -> Array:
        """A primal point on a face, taken far enough along its normal to serve for all the rows."""
        if evidence.exact:
            return evidence.primal[name]
        return self.whole.lift(evidence.face, evidence.primal[name], self.weights(evidence.primal))

    def on_a_face(self, evidence: Evidence) -> list[bool]:
        """For each side, whether the face leaves out some of its rows."""
        if evidence.face is None:
            return [False, False]
        if evidence.exact:
            return [
                name is not None and name in evidence.dual and not evidence.dual[name].all() for name in self.law_names
            ]
        masks = (self.whole.on_face(evidence.face) or self.whole).masks
        return [True, True] if masks is None else [not mask.all() for mask in masks]

    def regime(self, evidence: Evidence) -> str:
        rhos = self.weights(evidence.primal) if evidence.primal else (1.0, 1.0)
        return "unattained" if any(map(all, zip(self.on_a_face(evidence), rhos, strict=True))) else "optimal"

    def bracket(self, evidence: Evidence, value: float, rounding: float, upper: float, duals: Duals) -> Bounds:
        # If the dual point needed every column, its rows span everything, and so lie on no face.
        regime = self.regime(evidence) if duals.convention or self.is_sparse else "optimal"
        return Bounds(
            value - rounding, upper + duals.penalty, value, regime, {"moments": duals.residual}, duals.convention
        )

    def problem(self, evidence: Evidence) -> Problem:
        first, second = (law_of(side, self.features) for side in self.sides)
        return Problem(self.name, (first, second), self.eta or 0.0, self.ridge)

    def points(self, evidence: Evidence) -> dict[str, Any]:
        if evidence.face is not None and not evidence.primal:
            return {"ray": exactly_stated(self.features, evidence.face), "rho": 0.0}
        points = {"rho": 1.0} | dict(evidence.primal)
        points |= {
            name: exactly_stated(self.features, self.lifted(evidence, name)) for name in {"r", "ray"} & set(points)
        }
        for k, (name, cloud) in enumerate(zip(self.law_names, self.whole.clouds, strict=True)):
            if name and name in evidence.dual:
                points[f"nu{k}"] = cloud.listed(evidence.dual[name])
        return points

    def precisely(self, goal: float, budget: Budget) -> Iterator[Evidence]:
        from ..solvers.precise.linear import tilts

        found = tilts(self.problem(Evidence()), goal, budget)
        exact: dict[str, Any] = {name: found[name] for name in ("r", "ray", "rho", "s") if name in found}
        face = from_stated(self.features, found["face"], unit=True) if "face" in found else None
        if "ray" in found and not (found["rho"] and self.eta):
            yield Evidence(face=from_stated(self.features, found["ray"], unit=True), exact=exact)
        elif "ray" in found:
            yield Evidence({"ray": from_stated(self.features, found["ray"] / found["rho"])}, {}, face, exact)
        else:
            point = {name: float(found[name]) for name in ("rho", "s") if name in found and self.law_names[1]}
            laws = {name: found[f"nu{k}"] for k, name in enumerate(self.law_names) if name and f"nu{k}" in found}
            yield Evidence({"r": from_stated(self.features, found["r"])} | point, laws, face, exact)

    @property
    def cells(self) -> int:
        return sum(side.cloud.cells for side in self.sides)

    def stated(self) -> list[Any]:
        """ψ₀, π⁰, ψ₁ and π¹, in the user's coordinates."""
        found = self.sides
        if self.features.stated is not self.features:
            found = [Side.of(law, self.features.stated, name) for name, law in zip(self.names, self.laws, strict=True)]
        return [array for side in found for array in (side.cloud.rows, np.array(side.cloud.weights))]

    @staticmethod
    def conditioned(part: Pair) -> list[Any]:
        """ψ₀, π⁰, ψ₁ and π¹, in the frame's coordinates. On a face the weights keep their total mass."""
        weights = [cloud.weights * math.exp(mass) for cloud, mass in zip(part.clouds, part.log_masses, strict=True)]
        return [nonempty(part.matrix(0)), weights[0], nonempty(part.matrix(1)), weights[1]]

    @staticmethod
    def coef(part: Pair, exponent: Array) -> Array:
        return part.frame.coef(exponent[: part.frame.rank])

    def hyperplane(self, pair: Pair, coef: Array, level: float) -> Hyperplane:
        return Hyperplane(self.features, coef, pair.frame.centre, float(level))

    def separator(self, pair: Pair, coef: Array) -> Hyperplane:
        """The plane midway between the two hulls, with a unit normal."""
        coef = coef / norm(coef)
        top, bottom = (
            sign * soft_max(cloud, sign * coef, 0.0)[0] for sign, cloud in zip(SIGNS, pair.clouds, strict=True)
        )
        return self.hyperplane(pair, coef, (top + bottom) / 2)

    def project(self, hyperplane: Hyperplane) -> list[Cloud]:
        """Both laws as laws of h(Z)."""
        laws = [check_distribution(law, name) for name, law in zip(self.names, self.laws, strict=True)]
        return [Cloud(hyperplane(law.support)[:, None], law.weights[law.weights > 0]) for law in laws]

    def suggest_ridge(self) -> str:
        if is_kernel(self.features):
            return "A kernel separates almost any two samples: set a ridge, such as ridge=0.1, for a finite value."
        if self.is_sparse:
            return "A symbol that only one law has is decisive: check that the symbols match, or group them."
        return "For a finite value, use fewer features or set a ridge."

    def degeneracy(self) -> Evidence | None:
        return None if self.whole.face is None else Evidence(face=self.whole.face)


def solve_on_face(
    pair: Pair, balance: Balance | None, max_steps: int, strict: bool = False
) -> tuple[Pair | None, Array | None, Tilted]:
    """Solve as if the problem were regular. If it is not, find the face that it lives on and solve there."""
    found = solve_tilts(pair, balance, patient=False, max_steps=max_steps, strict=strict)
    if found.settled or found.steps >= max_steps:
        return pair, None, found
    face = face_after(pair, found)
    if face is not None and pair.separates(face):
        return None, face, found
    part = pair.on_face(face) or pair
    again = solve_tilts(part, balance, patient=True, max_steps=max_steps - found.steps, strict=strict)
    return part, face, again._replace(steps=found.steps + again.steps)


def face_after(pair: Pair, unsettled: Tilted) -> Array | None:
    """The pair's face. On many rows the search is dear, so first see if Newton's method was running off along one."""
    if max(cloud.cells for cloud in pair.given) > CENTRED_CELLS and pair.separates(
        coef := pair.frame.coef(unsettled.g)
    ):
        return coef
    return pair.face


def tilted_laws(part: Pair, found: Tilted, names: Sequence[str | None]) -> dict[str, Array]:
    """The dual point that goes with a primal one: each law, tilted."""
    laws = {}
    for side, (name, cloud) in enumerate(zip(names, part.conditioned, strict=True)):
        if name:
            nu = cloud.tilted_weights(SIGNS[side] * found.g / found.rhos[side])
            laws[name] = part.widen(
                side, nu if found.shortfall is None else cloud.nudged(nu, -SIGNS[side] * found.shortfall[0])
            )
    return laws


def cramer_rate(scores: Cloud, sign: float, ridge: float = 0.0) -> float:
    """The exponent of the probability that the mean of the scores is above zero (sign 1), or is not (sign −1)."""
    values = sign * scores.rows[:, 0]
    if not ridge and (values.max() < 0 or (values.max() == 0 and sign > 0)):
        return math.inf
    if values @ scores.weights >= 0:
        return 0.0
    return divergence_from(scores, 0.0, ridge)


def divergence_from(scores: Cloud, mean: float, ridge: float = 0.0) -> float:
    """D^MM for one feature: how far the law must be tilted to have this mean."""
    pair = Pair([replace(scores, rows=scores.rows - mean), Cloud(np.zeros((1, 1)), uniform(1))], ridge)
    part, _, found = solve_on_face(pair, None, 500)
    if part is None:
        return math.inf
    return max(0.0, part.objective(part.frame.coef(found.g), (1.0, 1.0))[0])
