"""What a figure is about, read from what the quantity says of itself. No figure asks for a quantity's name."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..hypotheses.law_set import LawSet, densities_in
from ..hypotheses.moment_class import MomentClass
from ..methods.tilts import cramer_rate
from ..model.continuous import on_nodes
from ..model.distributions import Distribution
from ..model.interval import Interval
from ..model.maps import Indicators, Table
from ..numerics.cloud import Cloud
from ..numerics.floats import Array
from ..programs.audit import Audit
from ..results.hyperplane import Hyperplane
from ..results.solution import Solution
from .style import escape, number

Drawn = Solution | Audit
TRACE = 1e-30  # a member's least mass at a point of its set, so that the point keeps its place among the rows


@dataclass(frozen=True)
class Side:
    """One hypothesis, or one class of a margin."""

    index: int  # 0 for H₀
    symbol: str  # of its law
    name: str  # of the law, or of the whole set
    given: Distribution | LawSet
    reach: Distribution | None  # a law with mass wherever a member may have some, if those points are listed
    member: Distribution | None  # the law itself, or the set's least favourable one if the solution has it
    member_name: str

    @property
    def is_set(self) -> bool:
        return isinstance(self.given, LawSet)

    @property
    def on_interval(self) -> bool:
        return isinstance(self.given, MomentClass) and isinstance(self.given.support, Interval)

    @property
    def nominal(self) -> Distribution | None:
        """The law itself, or the one that the set was built round."""
        if isinstance(self.given, Distribution):
            return self.given
        laws = self.given.laws
        return laws[0] if laws and all(law is laws[0] and isinstance(law, Distribution) for law in laws) else None

    @property
    def weights(self) -> Array:
        """The member's masses on the support of `reach`."""
        assert self.reach is not None
        if self.is_set and self.member is not None:
            return np.maximum(self.member.weights[self.reach.weights > 0], TRACE)
        return masses(self.reach)


class Scene:
    """A solution and, for an audit, the user's own hyperplane beside it."""

    def __init__(self, drawn: Drawn) -> None:
        if not isinstance(drawn, Solution | Audit):
            raise InputError(
                f"solution must be a Solution, not {type(drawn).__name__}: pass what solve() or audit() returns."
            )
        self.audit = drawn if isinstance(drawn, Audit) else None
        self.solution = drawn.optimum if isinstance(drawn, Audit) else drawn
        self.quantity, self.hyperplane = self.solution.quantity, self.solution.hyperplane
        self.features = (self.hyperplane or self.quantity).features  # of a single observation
        self.rival = None if self.audit is None else self.audit.hyperplane
        self.is_margin = not self.quantity.hypotheses
        # A quantity that asks for another figure, as chains do, does not have the balls and ratios of single draws.
        self.is_usual = self.quantity.figure == "plot_solution"
        self.balls: int = self.quantity.balls if self.is_usual else 0
        self.is_penalised = bool(self.quantity.ridge or self.quantity.restriction)
        self.has_sets = any(isinstance(given, LawSet) for given in self.quantity.hypotheses)

    def require(self, condition: bool, figure: str, needs: str) -> None:
        if not condition:
            raise InputError(
                f"{figure} draws {needs}, and this solution of {self.solution.name} has none: use solution.plot()."
            )

    @property
    def is_linear(self) -> bool:
        """Whether both sides have feature rows, in which h is affine."""
        quantity, hyperplane = self.quantity, self.hyperplane
        return len(quantity.laws) == 2 and (hyperplane is None or hyperplane.features is quantity.features)

    @property
    def is_symbolic(self) -> bool:
        """Whether each symbol is a feature of its own."""
        return isinstance(self.features, Indicators)

    @property
    def title(self) -> str:
        solution, eta = self.solution, self.quantity.eta
        name = self.quantity.symbol + ("" if eta is None else f"({number(eta)})")
        yours = "" if self.audit is None else f"; yours achieves {number(self.audit.achieved)}"
        if solution.status == "inseparable":
            restricted = "no hyperplane that is allowed parts them" if self.is_penalised else "the hulls meet"
            return f"Inseparable: {restricted}"
        if solution.status == "inaccurate":
            return f"{name} in [{number(solution.lower)}, {number(solution.upper)}] (inaccurate){yours}"
        unattained = " (unattained)" if solution.status == "unattained" else ""
        return f"{name} = {number(solution.value)}{unattained}{yours}"

    @cached_property
    def sides(self) -> list[Side]:
        quantity = self.quantity
        if self.is_margin:
            names = [f"class {escape(label, 20)}" for label in quantity.labels.tolist()]
            names = names if len(set(names)) == 2 else [role.legend for role in quantity.roles]
            return [Side(k, names[k], names[k], law, law, law, names[k]) for k, law in enumerate(quantity.laws)]
        return [self._side(0), self._side(1)]

    def _side(self, k: int) -> Side:
        quantity, given, role = self.quantity, self.quantity.hypotheses[k], self.quantity.roles[k]
        names_a_class = self._is_member(k) and len(role.legend) > 2  # and not a law, which is a letter
        symbol = f"π{'⁰¹'[k]}" if names_a_class else role.legend
        members = quantity.in_argument_order(self.solution.least_favourable)
        reach = quantity.laws[k] if self.is_linear else _reach(given)
        if reach is None and densities_in(*quantity.hypotheses):  # it is drawn on the points that the program chose
            if chosen := quantity.laws if len(quantity.laws) == 2 else members:
                reach = chosen[k]
            elif not isinstance(given, LawSet):
                reach = on_nodes(given, None)
        if not isinstance(given, LawSet):
            law = quantity.laws[k] if reach is None else reach
            return Side(k, symbol, symbol, law, law, law, symbol)
        if self._is_member(k):
            members, member_name = members or self.solution.witnesses, quantity.witnesses[k][1]
        else:
            member_name = f"least-favourable {symbol}"
        name = role.legend if names_a_class else f"H{'₀₁'[k]}'s set"
        return Side(k, symbol, name, given, reach, members[k] if members else None, member_name)

    def _is_member(self, k: int) -> bool:
        """Whether a side's witness is its own law, and not a tilt of it."""
        return any(tex == self.quantity.roles[k].tex for tex, _ in self.quantity.witnesses[k : k + 1])

    @property
    def witnesses(self) -> list[tuple[Side, str, Distribution]]:
        """Those that are not the hypotheses' own members, each with its side and its name."""
        found = zip(self.sides, self.quantity.witnesses, self.solution.witnesses, strict=False)
        return [(side, name, law) for side, (_, name), law in found if not self._is_member(side.index)]

    @cached_property
    def radii(self) -> list[float]:
        """The radius of each ball that the hyperplane touches, round that side's member."""
        value, eta, sides = self.solution.value, self.quantity.eta, self.sides[: self.balls]
        if not self.is_penalised:
            return [value if eta is None else eta, value][: len(sides)]
        # The value includes a penalty, so measure the distances to the hyperplane.
        laws = [law for side in sides if (law := side.member or side.reach) is not None]
        if self.hyperplane is None or len(laws) < len(sides):
            return []
        return [exponent(self.hyperplane(law.support), masses(law), k) for k, law in enumerate(laws)]

    def between_points(self, hyperplane: Hyperplane | None, grid: Array) -> Array | None:
        """h at points that are not in the data, if the features are defined there."""
        if hyperplane is None or isinstance(hyperplane.features, Indicators | Table):
            return None
        try:
            return hyperplane(grid)
        except Exception:  # the user's function may be a lookup, or have a smaller domain, and fail in any way
            return None


def masses(law: Distribution) -> Array:
    """The weights of `law.support`."""
    return law.weights[law.weights > 0]


def exponent(h: Array, weights: Array, side: int) -> float:
    """How fast a test's errors fall under one law of this side."""
    h, weights = tamed(h[weights > 0]), weights[weights > 0]
    return cramer_rate(Cloud(h[:, None], weights), 1.0 - 2 * side, ties=bool(side))


def tamed(h: Array) -> Array:
    """h in units of its largest finite value. An infinite value makes the hyperplane an edge, as a huge one does."""
    return np.clip(h / (abs(h[abs(h) < math.inf]).max(initial=0.0) or 1.0), -1e6, 1e6)


def _reach(given: Distribution | LawSet) -> Distribution | None:
    """A law, or the even law on a class's points."""
    if isinstance(given, Distribution):
        return given
    if not isinstance(given, MomentClass) or given.members is None:
        return None
    return Distribution(given.members.points, np.full(len(given.members), 1 / len(given.members)))
