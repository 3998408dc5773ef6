"""The worst-case divergence from a moment class (Prop. 2.1).

Every ℓ = 1 + λ·(ψ − moments) has π(ℓ) ≤ 1 across the class, if the multiplier of each one-sided bound is non-negative.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from ..errors import InputError
from ..forms.atoms import entries, log, relative_entropy
from ..forms.expressions import variable
from ..forms.form import Form, maximise, minimise
from ..forms.terms import Penalty
from ..hypotheses.base import Role, floored
from ..hypotheses.law_set import LawSet
from ..hypotheses.moment_class import MomentClass
from ..hypotheses.moments import Classes, notation
from ..methods.classes_on_nodes import ClassesOnNodes
from ..methods.restricted import RestrictedLikelihood
from ..methods.robust_divergence import Likelihood, places_of
from ..methods.two_laws import Fit
from ..model.densities import Density
from ..model.distributions import Distribution, as_law, check_distribution
from ..model.features import indicators, linear
from ..programs.population import RobustDivergenceObjective
from ..programs.program import Program
from ..programs.quantity import UNRESTRICTED, Quantity
from ..results.hyperplane import Hyperplane
from ..results.solution import Condition
from .bands import OnBands
from .divergence import Divergence
from .linear_class import Given, under

WORST_CASE = ((r"\pi", "worst-case law π*"),)
MEANING = "The witness is the worst-case law: the member of the class under which mu is most likely."


def robust_divergence(mu: Given, moment_class: LawSet) -> Program:
    """min D(μ‖π) over the π in a moment class, or in any other set of laws.

    For a class the hyperplane is log ℓ*, with threshold μ(log ℓ*). The witness is the worst-case law π*.
    On the "observed" support, 2n times the value is Owen's empirical likelihood statistic.
    """
    if not isinstance(moment_class, LawSet):
        raise InputError(
            f"moment_class must be a MomentClass, not {type(moment_class).__name__}: see MomentClass.of() and sv.sets."
        )
    if isinstance(mu, LawSet) or not isinstance(moment_class, MomentClass):
        return Program(DivergenceFromSet(moment_class, mu, indicators()))
    if isinstance(law := as_law(mu, "mu"), Density):
        return Program(RobustDivergence(moment_class, law))
    law = check_distribution(law, "mu")
    if moment_class.band is not None and moment_class.members is not None:
        places_of(law, moment_class.members)
        return Program(DivergenceFromBand(moment_class, law, indicators()))
    return Program(RobustDivergence(moment_class, law))


class DivergenceFromSet(Divergence):
    """With every function allowed, the mismatched divergence is the true one."""

    name, title, symbol, witnesses = "robust_divergence", "The divergence from a set", "D(μ‖set)", WORST_CASE

    def interpret(self, found: Fit) -> dict[str, Any]:
        return super().interpret(found) | {"witnesses": found.members[: len(found.laws[:1])]}

    def explain(self, status: str, value: float) -> str:
        return super().explain(status, value) if status == "infinite" else MEANING


class DivergenceFromBand(OnBands, DivergenceFromSet):
    population = RobustDivergenceObjective  # type: ignore[assignment]

    def hyperplane(self, fit: Fit) -> Hyperplane:
        """log ℓ − μ(log ℓ), as for any class."""
        return self.log_plane(fit.plane(fit.g, edge := fit.edge(0)), fit.edge(1) - edge)

    def between(self, h0: Any, h1: Any) -> Program:
        return robust_divergence(h1, h0)

    def with_a_norm(self) -> Any:
        return RobustDivergence(*self.hypotheses)


class RobustDivergence(Quantity):
    name = program = "robust_divergence"
    title, symbol = "The divergence from a moment class", "D(μ‖class)"
    roles, witnesses = (Role("pi", r"\pi", 0, "the class"), Role("mu", r"\mu", 1, "μ")), WORST_CASE
    balls = 1
    population = RobustDivergenceObjective

    method: Any

    def __init__(self, h0: MomentClass, h1: Distribution | Density, restriction: Penalty = UNRESTRICTED) -> None:
        self.hypotheses, self.restriction = (h0, h1), restriction
        build, given = partial(self._method, restriction), {"moment_class": h0, "mu": h1}
        self.method = ClassesOnNodes(type(self), given, None, build) if isinstance(h1, Density) else build(h0, h1)

    @classmethod
    def _method(cls, restriction: Penalty, h0: MomentClass, h1: Any) -> Any:
        plain = Likelihood(cls, h1, h0, plainly=bool(restriction))
        return RestrictedLikelihood(plain, restriction) if restriction else plain

    @property
    def _plain(self) -> Any:
        return self.method.plain if self.restriction else self.method

    def rebuilt(self, **changes: Any) -> Self:
        return type(self)(*self.hypotheses, **changes)

    def between(self, h0: MomentClass, h1: Distribution) -> Program:
        return robust_divergence(h1, h0)

    @staticmethod
    def primal(on: Classes) -> Form:
        (moments, mu), seen = on.sides, on.shared[0]
        ell, (gain, r) = variable("ell", r"\ell", moments.size, nonneg=True), moments.gain("lambda", r"\lambda")
        return maximise(
            mu.mean(log(entries(ell, seen), len(seen))) - on.penalty(r), (ell <= gain + 1).named("log_class", "pi")
        )

    @staticmethod
    def dual(on: Classes) -> Form:
        (moments, mu), seen = on.sides, on.shared[0]
        pi, surplus, cost = moments.member(RobustDivergence.roles[0], "lambda", on.penalty)
        return minimise(relative_entropy(mu.member, floored(entries(pi, seen), on.floor), len(seen)) + surplus + cost)

    def identity(self, penalty: Penalty) -> str:
        (limit, price), (match, cost) = penalty.textbook_primal(r"\lambda"), penalty.textbook_dual(r"\pi(\psi - m)")
        functions = under(r"\ell \ge 0,\ \pi(\ell) \le 1 \text{ on } \mathbb{P}", limit)
        laws, surplus = (under(r"\pi \ge 0", match), r" + \pi(1) - 1") if penalty else (r"_{\pi \in \mathbb{P}}", "")
        return rf"\max{functions} \mu(\log \ell){price}\ =\ \min{laws}\ D(\mu\|\pi){surplus}{cost}"

    def notation(self, on: Classes) -> list[str]:
        return notation(on, self._plain.members.interval is not None)

    def conditions(self, solution: Any) -> list[Condition]:
        membership = [Condition("membership", r"\pi \in \mathbb{P}", "moments")] * (not self.restriction)
        return [*membership, Condition("likelihood ratio", r"\mu = \ell\,\pi")]

    def in_argument_order(self, sides: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(sides[::-1])

    def interpret(self, found: dict[str, Any]) -> dict[str, Any]:
        worst = found["witnesses"]
        return found | {"least_favourable": (self.laws[0], *worst) if worst else ()}

    def explain(self, status: str, value: float) -> str:
        if status == "infinite":
            return (
                "No member of the class has mass at all of mu's points, so the divergence is infinite: the hyperplane "
                "has every member's mean on one side and mu's on the other. Check the moments, or widen the support."
            )
        return (
            "The witness is the law under which mu is most likely, once it has paid for missing the moments."
            if self.restriction
            else MEANING
        )

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """The best ℓ along the hyperplane's direction, of which the class bounds the mean from above."""
        scores, top = self._plain.highest_mean(hyperplane)
        line = MomentClass(linear(), upper=[top], support=scores.points)
        charged = Penalty(tuple(self.restriction.along(hyperplane.coef)))
        return Program(RobustDivergence(line, scores, charged)).solve().value, None
