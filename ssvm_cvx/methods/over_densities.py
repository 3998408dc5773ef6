"""The programs over a linear class, where a hypothesis is a density or a set that holds some.

Where the nodes want a coefficient to have a sign that a tail forbids, concavity puts it at 0: the feature is left out.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..errors import SolveError
from ..forms.expressions import variable
from ..forms.form import minimise
from ..forms.reading import well_inside
from ..forms.terms import Penalty
from ..hypotheses.ball import Ball
from ..hypotheses.hull import hull
from ..hypotheses.law_set import LawSet, densities_in, laid, parts_of
from ..model.continuous import Columns, Curve, LikelihoodRatio, numbers
from ..model.densities import Density, Grid
from ..model.distributions import Distribution
from ..model.features import bind, indicators, kernel
from ..model.maps import Indicators, columns
from ..model.points import Alphabet, Layout
from ..numerics.floats import Array
from ..numerics.pair import SIGNS
from ..numerics.quadrature import FLOOR, Function
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from .on_nodes import DEPTHS, SETTLED, OnNodes, Solved
from .refined import ENOUGH, LEAST_ERROR, allowed
from .tails import TILTED_OUT, Tail, Tails, is_free, tails_of
from .tilts import fixed_side
from .two_laws import Fit

LEAST = math.exp(FLOOR)
FAINT = 1e-11  # a mass of the solution's laws at which a solver no longer settles the function
STEEPEST = 1e3  # about the most that a function gains, in nats, where a double loses a law's mass


class OverDensities(OnNodes):
    def __init__(
        self,
        kind: Any,
        given: Mapping[str, Any],
        features: Any,
        eta: float | None,
        build: Callable[..., Any],
        ridge: float,
        restriction: Penalty,
    ) -> None:
        super().__init__(kind, given, eta, build)
        self.restriction, self.is_variation = restriction, kind.program == "mismatched_variation"
        self.is_dear = self.has_sets
        # With sets, every function is one on the nodes. Between two laws the best is known.
        self.is_every = self.has_sets and isinstance(features, indicators | Indicators)
        if self.is_every:
            self.first = build(self.on(self.grid(DEPTHS[0])), indicators())
            self.features = self.first.features
            return
        bulk = {name: self._typical(h) for name, h in self.given.items()}
        if isinstance(features, indicators | LikelihoodRatio):
            layout = Layout.of(*(law.points for law in bulk.values()))
            features = LikelihoodRatio(layout, list(self.given.values()), signs=self.is_variation)
        self.features = bind(features, bulk, span_only=not (ridge or restriction or isinstance(features, kernel)))
        self.shaping = self.features.unchecked
        self.first = build(self.on(self.grid(DEPTHS[0])) if self.has_sets else bulk, self.features)

    def _typical(self, hypothesis: Any) -> Distribution:
        """Points to which features are bound."""
        if isinstance(hypothesis, Distribution):
            return hypothesis
        own = [density.bulk.points for density in densities_in(hypothesis) or self.densities]
        points = np.concatenate(own + [self.atoms] * isinstance(hypothesis, LawSet))
        return Distribution(points, np.full(len(points), 1 / len(points)), on_alphabet=False)

    def at(self, eta: float | None) -> Self:
        other = super().at(eta)
        vars(other).pop("tails", None)
        return other

    @cached_property
    def tails(self) -> Tails:
        fixed = None if self.is_variation else fixed_side(self.kind, self.eta)
        return Tails(self.given, self.features, fixed, self.is_variation)

    @property
    def is_plain(self) -> bool:  # type: ignore[override]
        """Whether the solution is two tilts by all the features."""
        return not (self.has_sets or isinstance(self._latest.features, Columns))

    @property
    def caveat(self) -> str:  # type: ignore[override]
        if not self.is_every or all(density.is_discrete for density in self.densities):
            return ""
        return "the hyperplane is interpolated between the nodes, so it may achieve slightly less than the bracket"

    def law(self, grid: Grid, density: Density) -> Distribution:
        """Among all functions, one would single out the points where a mass has underflowed."""
        return Distribution(*grid.law(density, LEAST)[:2], None, False) if self.is_every else super().law(grid, density)

    def on(self, grid: Grid) -> dict[str, Any]:
        """Features are vast far out in a heavy tail, so a ball is offered those points only if its function rises."""
        if self.is_every or not self.has_sets:
            return super().on(grid)
        laws = {density: self.law(grid, density) for density in self.densities}
        room = np.append(grid.near(np.concatenate([law.points for law in laws.values()])), self.atoms)
        return {name: laid(h, laws.__getitem__, room) for name, h in self.given.items()}

    def _solve(self, grid: Grid, kept: Array) -> Solved:
        from scipy.sparse import csr_array, eye_array

        features, restriction = self.features if kept.all() else Columns(self.features, kept), self.restriction
        if restriction and not kept.all():
            pick = eye_array(len(kept), format="csr")[:, kept] if kept.any() else csr_array((len(kept), 1))
            terms = Penalty(
                tuple(replace(t, matrix=pick if t.matrix is None else t.matrix @ pick) for t in restriction)
            )
            r = variable("r", "r", pick.shape[1])
            if (inside := well_inside(minimise(terms(r).without_value())) if terms.binds else {}) is None:
                raise SolveError(f"{self.tails.outgrown(kept | True)}the restriction does not let them go: loosen it")
            restriction = replace(terms, inside=inside)
        method = self.build(self.on(grid), features, restriction=restriction).at(self.eta)
        return self.solve(method, grid, kept, self.tails.outgrown(kept))

    def within_tails(self, grid: Grid, kept: Array | None) -> Solved:
        if self.is_every:
            found = self.solve(self.build(self.on(grid), indicators()).at(self.eta), grid, None)
            lost, where = max(self._spilt(found), default=(0.0, ""))
            if not lost <= allowed(found.bounds.value, ENOUGH):
                raise SolveError(where)
            return found._replace(lost=lost)
        kept = np.ones(self.first.shape[1], bool) if kept is None else kept.copy()
        upper, is_sure, last_where = math.inf, True, ""
        while len((wall := self.tails.wall(kept))[1]) == 2:
            kept[wall[0]] = False
        while True:
            found, (column, banned) = self._solve(grid, kept.copy()), self.tails.wall(kept)
            upper = found.bounds.upper if is_sure else upper
            sign = np.sign(found.fit.g[kept[:column].sum()]) if banned else 0.0
            lost, where = max([*self.tails.losses(found, kept), *self._spilt(found)], default=(0.0, ""))
            if sign in banned:
                where = TILTED_OUT.format(banned[sign])
            elif lost <= allowed(found.bounds.value, SETTLED * 10):
                break
            elif not banned:
                raise SolveError(where)
            is_sure &= len(banned) == 2 or sign in banned or not sign
            kept[column], last_where = False, where
        lost += 0.0 if upper == found.bounds.upper else abs(upper - found.bounds.upper)
        if not lost <= allowed(found.bounds.value, ENOUGH):
            raise SolveError(last_where)
        return found._replace(lost=lost)

    def _outer_mass(self, found: Solved, side: int, tail: Tail) -> float:
        """Of a side's member and its tilt, at a tail's last node and wherever the side's densities have underflowed."""
        h, edge = list(self.given.values())[side], -math.inf
        for density in densities_in(h) if isinstance(h, hull) else [tail.density]:
            points, weights, _ = found.grid.law(density)
            edge = max(edge, (tail.sign * points)[(weights > 0) | is_free(h)].max())
        laws = [*found.fit.members[side : side + 1], *found.fit.laws[side : side + 1 - self.is_variation]]
        outer = [(tail.sign * numbers(law) >= edge) & tail.density.contains(numbers(law)) for law in laws]
        return sum(law.weights[law.weights > 0] @ at for law, at in zip(laws, outer, strict=True))

    def _spilt(self, found: Solved) -> Iterator[tuple[float, str]]:
        """A set that keeps to its laws' supports needs deeper nodes if its solution has mass at the last."""
        for tail in tails_of(self.given) if found.bounds.value > LEAST_ERROR else ():
            h = list(self.given.values())[tail.side]
            is_judged = self.is_every or any(isinstance(part, Ball) for part in parts_of(h))
            if tail.is_endless and is_judged and not is_free(h):
                yield (
                    self._outer_mass(found, tail.side, tail) * (STEEPEST if self.is_every else 1),
                    TILTED_OUT.format(tail),
                )

    def open_tail(self, found: Solved) -> str:
        function = self.drawn(found)[0]
        for k, h in enumerate(self.given.values()):
            for tail in tails_of(self.given) if is_free(h) and LEAST_ERROR < found.bounds.value else ():
                points = numbers(found.method.laws[k])
                beyond = tail.density.tail(tail.sign, tail.sign * (tail.sign * points).max())[0]
                if tail.is_endless and len(beyond):
                    within, far = (SIGNS[k] * function(z) for z in (points, beyond))
                    rises = np.nanmax(far) > within.max() + SETTLED * np.ptp(within)
                    if rises and found.kept is not None and (np.diff(far) >= 0).all():  # it has no peak out there
                        rises = not self.tails.is_out_of_reach(k, tail, found.kept)
                    if rises or (found.fit.laws and self._outer_mass(found, k, tail) > SETTLED):
                        return str(tail)
        return ""

    def drawn(self, found: Solved) -> tuple[Function, Sequence[Distribution]]:
        fit = self._on_the_line(found.fit, found.method)
        plane = fit.plane(fit.g, 0.0)
        used = plane.normal != 0  # the others may overflow

        def function(z: Array) -> Array:
            return (plane.features.unchecked(z) - plane.centre)[:, used] @ plane.normal[used]

        return function, (*fit.laws, *fit.members)

    def found(self, evidence: Evidence, bounds: Bounds) -> Fit:
        return self._on_the_line(super().found(evidence, bounds), self.settled.method)

    def _on_the_line(self, fit: Fit, method: Any) -> Fit:
        """With hyperplanes in the user's features, and not only in those that the nodes had."""
        features = method.features

        def padded(coef: Array, level: float) -> Hyperplane:
            found = fit.plane(coef, level)
            return Hyperplane(self.features, features.padded(found.normal), features.padded(found.centre), found.level)

        def curved(coef: Array, level: float) -> Hyperplane:
            z, masses = columns(features.alphabet.symbols, "the points")[:, 0], np.zeros(len(coef))
            for law in (*fit.laws, *fit.members) if fit.laws else method.laws:
                np.add.at(masses, features.alphabet.locate(features.layout.conform(law.points, "points")), law.weights)
            is_atom = Alphabet(self.atoms).contains(z) if len(self.atoms) else np.zeros(len(z), bool)
            is_atom |= np.any([d.contains(z) & d.is_discrete for d in self.densities], axis=0)
            sure = z[masses > FAINT * bool(fit.laws)]
            is_sure, order = (sure.min() <= z) & (z <= sure.max()) & (masses > 0), np.argsort(z)
            is_knot = is_sure & ~is_atom if (is_sure & ~is_atom).any() else is_sure
            is_atom &= is_sure | np.isin(z, self.atoms)
            knots, atoms = (np.array([z, coef])[:, order[chosen[order]]] for chosen in (is_knot, is_atom))
            return Hyperplane(Curve(features.layout, knots, atoms), np.ones(1), np.zeros(1), float(level))

        if self.is_every or isinstance(features, Columns):
            return replace(fit, plane=curved if self.is_every else padded)
        return fit
