"""The most powerful randomised test of n observations."""

from __future__ import annotations

import math
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..errors import InputError
from ..forms.atoms import total
from ..forms.expressions import Constraint, Expression, constant, variable
from ..forms.form import Form, maximise, minimise
from ..forms.multiples import multiple
from ..forms.terms import Penalty
from ..hypotheses.base import Role
from ..hypotheses.law_set import LawSet, densities_in
from ..methods.cells import FIXED, FixedCells, OverCells
from ..methods.lemma import Lemma, Level
from ..methods.over_sums import OverSums, Sums
from ..methods.refined import Refined
from ..model.checks import random_generator, scalar, whole_number
from ..model.continuous import Cells
from ..model.distributions import Distribution, as_law
from ..model.maps import columns
from ..model.points import Alphabet, show
from ..numerics.floats import Array
from ..numerics.ties import tallied_sums
from ..programs.program import Program
from ..programs.quantity import UNRESTRICTED, Quantity
from ..results.certificate import Evidence
from ..results.drawing import draw
from ..results.hyperplane import Hyperplane
from ..results.solution import Condition, Solution
from .linear_class import Given, refuse_intervals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NEARLY_ONE = 1 - 1e-6
DRAWN_CELLS = 400  # enough for the ROC curve of sets round densities


def neyman_pearson(h0: Given, h1: Given, alpha: float, n: int = 1) -> Program:
    """The least miss probability of a randomised test of n observations whose false alarms are at most α.

    For sets of laws both are the worst over the members, and n is 1. The solution's `phi` is the test, and its
    `threshold` the likelihood ratio of the least favourable pair above which it decides H₁.
    """
    return Program(NeymanPearson(h0, h1, alpha, n))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NeymanPearsonSolution(Solution):
    phi: Array  # the chance of deciding H₁ at each of the `outcomes`
    threshold: float  # λ, the multiplier of α

    @property
    def power(self) -> float:
        return 1 - self.value

    @property
    def outcomes(self) -> Any:
        """The symbols or, for n > 1, the types: rows that count each of the `symbols`.

        For densities they are a point of each cell or, for n > 1, the top of each run of summed log-likelihood ratios.
        """
        if (sums := self.quantity.sums) is not None:
            return sums.outcomes
        types = self.quantity.method.types
        return self.symbols if types is None else types.tallies

    @property
    def symbols(self) -> Any:
        return self.quantity.method.symbols[0].alphabet.symbols

    def chance(self, sample: Any) -> float:
        """The probability with which the test decides H₁ on these n observations."""
        return self.quantity.chance(self, sample)

    def decide(self, sample: Any, random_state: Any = None) -> bool:
        """True for H₁. Where the test is random, so is this."""
        return bool(random_generator(random_state).random() < self.chance(sample))

    def roc(self) -> tuple[Array, Array]:
        """Levels α from 0 to 1, and the best power at each. It is concave, and exact between two single laws."""
        return self.quantity.roc()

    def plot(self, ax: Axes | None = None) -> Axes:
        return draw("plot_neyman_pearson", self, ax)

    def extras(self) -> list[str]:
        return [f"likelihood-ratio threshold {self.threshold:.6g}"]


def _limits(on: Level, phi: Expression) -> list[Constraint]:
    size = on.h0.mean(on.h0.psi @ phi) <= constant(r"\alpha", on.alpha)
    return [size.named("size", "lambda"), (phi >= 0).named("floor"), (phi <= 1).named("cap")]


class NeymanPearson(Quantity):
    name = program = "neyman_pearson"
    title, symbol = "The least miss probability", "miss probability"
    roles = Role("pi0", "p_0", 0, "p₀"), Role("pi1", "p_1", 1, "p₁")
    witnesses = ("p_0", "least favourable p₀"), ("p_1", "least favourable p₁")
    parameters, solution_type = ("alpha", "n"), NeymanPearsonSolution
    tilted, weight = (None, None), None
    limits_in_words = " and make a test of level alpha"

    method: Any

    def __init__(
        self, h0: Given, h1: Given, alpha: float, n: int, restriction: Penalty = UNRESTRICTED, cells: int = 0
    ) -> None:
        """A density's outcomes are refined, unless about so many `cells` are fixed, as a restriction needs."""
        self.alpha, self.n = scalar(alpha, "alpha"), whole_number(n, "n")
        if self.alpha > 1:
            raise InputError(f"alpha is {self.alpha:g}, but it is a probability: give a number from 0 to 1.")
        h0, h1 = as_law(h0, "h0"), as_law(h1, "h1")
        self.hypotheses, self.restriction = (h0, h1), restriction
        refuse_intervals(given := {"h0": h0, "h1": h1})
        build = partial(Lemma, type(self), alpha=self.alpha, n=self.n, restriction=restriction)
        cells = FIXED if restriction else cells
        if not densities_in(h0, h1) or (self.n > 1 and any(isinstance(h, LawSet) for h in self.hypotheses)):
            self.method = build(given)
        elif self.n > 1:
            self.method = OverSums(type(self), given, self.alpha, self.n, restriction, bool(cells))
        else:
            self.method = (
                FixedCells(type(self), given, None, build, cells) if cells else OverCells(type(self), given, build)
            )

    @property
    def sums(self) -> Sums | None:
        """The outcomes of several observations of densities."""
        return self.method.sums if isinstance(self.method, OverSums) else None

    def with_a_norm(self) -> Self:
        return self.rebuilt(cells=FIXED) if isinstance(self.method, Refined) else self

    def rebuilt(self, **changes: Any) -> Self:
        same: dict[str, Any] = {"alpha": self.alpha, "n": self.n, "restriction": self.restriction}
        if self.restriction and changes.get("n", self.n) != self.n:
            raise InputError("the restriction has one coefficient for each type, so n cannot change: set n first.")
        return type(self)(*self.hypotheses[:2], **same | changes)

    @staticmethod
    def primal(on: Level) -> Form:
        phi = variable("phi", r"\varphi", on.width)
        return minimise(on.h1.mean(1 - on.h1.psi @ phi) + on.penalty(phi), *_limits(on, phi))

    @staticmethod
    def dual(on: Level) -> Form:
        price, least = variable("lambda", r"\lambda", nonneg=True), variable("least", "m", on.width)
        pull, cost = on.penalty.conjugate()
        return maximise(
            total(least) - price * constant(r"\alpha", on.alpha) - cost,
            (least <= on.h0.psi.T @ multiple(on.h0.member, price) + pull).named("alarm", "phi"),
            (least <= on.h1.moments).named("miss", "1 - phi"),
        )

    def identity(self, penalty: Penalty) -> str:
        return (
            r"\min_{0 \le \varphi \le 1,\ p_0(\varphi) \le \alpha} p_1(1 - \varphi)"
            + r" + h(\varphi)" * bool(penalty)
            + r"\ =\ \max_{\lambda \ge 0} \sum_z \min(p_1, \lambda p_0"
            + (r" + y) - \lambda\alpha - h^*(y)" if penalty else r") - \lambda\alpha")
        )

    def notation(self, on: Level) -> list[str]:
        sets = r"\text{each mean is the largest over its set, and } \lambda\,[\ldots] \text{ is multiplied through}"
        return [r"\Psi_k \text{ picks the outcomes that } H_k \text{ allows}"] + [sets] * bool(self.method.placed)

    def own_limits(self, r: Expression) -> list[Constraint]:
        return _limits(self.setting(), r)

    def conditions(self, solution: Any) -> list[Condition]:
        ratio = r"\varphi = 1 \text{ where } p_1 > \lambda p_0,\ 0 \text{ where } p_1 < \lambda p_0"
        return [Condition("likelihood ratio", ratio)] * (not self.restriction) + [
            Condition("slackness", r"\lambda\,(\alpha - p_0(\varphi)) = 0")
        ]

    def interpret(self, found: Evidence) -> dict[str, Any]:
        phi, members = np.array(found.primal.get("r", np.zeros(self.shape[1]))), self.method.members(found)
        fields = {"phi": phi, "threshold": float(found.dual.get("lambda", 0.0))}
        plane = self._hyperplane(phi, found, members)
        return fields | {"hyperplane": plane, "witnesses": members, "least_favourable": members}

    def _hyperplane(self, phi: Array, found: Evidence, members: tuple[Distribution, ...]) -> Hyperplane | None:
        """The test without its coin: it decides H₁ where φ is 1."""
        features, sides = self.method.symbols
        if self.sums is not None:
            return None if self.restriction or "phi" in found.primal else self.sums.hyperplane(phi == 1)
        if "phi" in found.primal or not found.primal:  # a conic solver's threshold is too rough to settle a tie
            return Hyperplane(features, phi, 0 * phi, NEARLY_ONE) if self.n == 1 else None
        p0, p1 = (side.cloud.weights @ side.cloud.rows for side in sides)
        ratios = np.where((p0 > 0) & (p1 > 0), np.log(p1) - np.log(p0), 0.0)
        level = max(found.dual["log_lambda"] / self.n, ratios.min() - 1)
        level += 1e-13 * (1 + abs(ratios).max())  # so that every tie goes to H₀
        null, alternative = (Alphabet(features.layout.conform(law.support, "h")) for law in members)
        if isinstance(features.alphabet, Cells):
            null, alternative = features.alphabet.only(p0 > 0), features.alphabet.only(p1 > 0)
        return Hyperplane(features, ratios, 0 * ratios, level, null=null, alternative=alternative)

    def explain(self, status: str, value: float) -> str:
        sets = ", whatever the members of the sets" * bool(self.method.placed)
        misses = "the value, less the penalty" if self.restriction else f"{value:.6g}"
        return (
            f"On {self.n:,} observation{'s' * (self.n > 1)} the test phi has false alarms at most {self.alpha:g} "
            f"and misses at most {misses}{sets}. decide() applies it."
        )

    def chance(self, solution: NeymanPearsonSolution, sample: Any) -> float:
        features, types = self.method.symbols[0], self.method.types
        if isinstance(sample, Distribution):
            points, seen = sample.support, np.round(sample.weights[sample.weights > 0] * (sample.n or 0))
        else:
            points = features.layout.read(sample, "sample")
            seen = np.ones(len(points))
        if seen.sum() != self.n:
            raise InputError(f"sample has {seen.sum():,.0f} observations, but the test is for n = {self.n:,}.")
        if (codes := features.alphabet.locate(features.layout.conform(points, "sample"))).min() < 0:
            raise InputError(f"sample has the symbol {show(points, codes.argmin())}, which neither hypothesis has.")
        if self.sums is not None:
            return float(solution.phi[self.sums.outcome(codes, seen)])
        if isinstance(self.method, OverCells) and self.method.is_sloped:
            return float(np.interp(columns(points, "sample")[0, 0], solution.symbols, solution.phi))
        if types is None:
            return float(solution.phi[codes[0]])
        return float(solution.phi[(types.tallies == np.bincount(codes, seen, len(types.alphabet))).all(axis=1)][0])

    def roc(self) -> tuple[Array, Array]:
        if not (self.method.placed or self.restriction):
            chances = np.cumsum(np.exp(self.method.ranking[2]), axis=1)
            return np.append(0.0, chances[0] / chances[0, -1]), np.append(0.0, chances[1] / chances[1, -1])
        powers = {}
        for alpha in np.union1d(np.linspace(0, 1, 16) ** 2, self.alpha):
            try:
                other = self.rebuilt(alpha=alpha, cells=DRAWN_CELLS)
                other = other.restricted([], self.shape[1]) if self.restriction else other
                solution: Any = Program(other).solve(tol=1e-4)
            except InputError:  # the restriction allows no test of this level
                continue
            powers[alpha] = 1 - other.worst(1, 1 - solution.phi) if self.restriction else solution.power
        return np.array(list(powers)), np.array(list(powers.values()))

    def worst(self, side: int, u: Array) -> float:
        """The largest mean of a function of the outcome."""
        on = self.setting()
        hypothesis = (on.h0, on.h1)[side]
        if side not in self.method.placed:
            return float(self.method.masses(Evidence())[side] @ u)
        mean = hypothesis.mean(hypothesis.psi @ constant("u", u))
        return float(minimise(mean).problem().solve("CLARABEL"))

    def achieved_by(self, hyperplane: Hyperplane) -> tuple[float, float | None]:
        """Its miss probability, which is infinite if it breaks the level or the restriction."""
        if self.sums is not None:
            raise InputError("audit lists outcomes, and n observations of a density have too many: use error_rates.")
        if isinstance(self.method, OverCells):
            other = copy(self)
            other.method = self.method.cut_at(lambda z: 1.0 * (hyperplane(z) > 0)[:, None])
            return other.achieved_by(hyperplane)
        types = self.method.types
        if types is None or hyperplane.features is self.features:
            phi = 1.0 * (hyperplane(self.features.alphabet.symbols) > 0)  # type: ignore[attr-defined]
        else:
            values, rounding = hyperplane._evaluate(types.alphabet.symbols)
            phi = 1.0 * (tallied_sums(types.tallies, values, rounding) > 0)
        charge = self.restriction.at(phi, {})
        is_allowed = self.worst(0, phi) <= self.alpha * (1 + 1e-7) and charge.violation <= 1e-9
        return self.worst(1, 1 - phi) + charge.value if is_allowed else math.inf, None
