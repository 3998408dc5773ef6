"""The programs over a linear class, where a hypothesis is a density.

Cutting a law's tails off lowers its Λ, so the value on nodes is an upper bound. It is the value itself if the function
found leaves no mass beyond the nodes. If a feature outgrows a log-density, its coefficient must not have the sign that
would make Λ infinite. Where the nodes want that sign, concavity puts the true coefficient at 0: it is left out.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, SolveError
from ..model.continuous import Columns, LikelihoodRatio, numbers
from ..model.densities import Density, Grid, Nodes
from ..model.distributions import Distribution, check_distribution
from ..model.features import bind, indicators, kernel
from ..model.maps import FeatureMap
from ..model.points import Layout
from ..numerics.floats import Array
from ..numerics.pair import SIGNS
from ..programs.attempts import attempt
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..solvers.conic import NEWTON
from .refined import Refined, Settled
from .tilts import fixed_side
from .two_laws import Fit

DEPTHS = (45.0, 150.0, 700.0)  # the nodes reach out to masses of e^−depth
LEVELS = 4
SETTLED, ENOUGH = 1e-9, 2e-7  # relative errors: the one sought, and the largest accepted
LEAST_ERROR = 2e-13  # an absolute one that is accepted whatever the value
SHRINK = 1 - 1e-7  # a function at the very edge of where Λ is finite is tested just inside it


class Solved(NamedTuple):
    method: Any
    bounds: Bounds
    fit: Fit
    nodes: dict[int, Nodes]


class OverDensities(Refined):
    kind: Any

    def __init__(
        self,
        kind: Any,
        given: Mapping[str, Any],
        features: Any,
        eta: float | None,
        build: Callable[[Mapping[str, Any], Any], Any],
        *,
        has_norm: bool,
        is_restricted: bool,
    ) -> None:
        self.kind, self.eta, self.build, self.is_restricted = kind, eta, build, is_restricted
        self.is_variation, self.names = kind.program == "mismatched_variation", list(given)
        self.given = [h if isinstance(h, Density) else check_distribution(h, name) for name, h in given.items()]
        self.densities = {k: h for k, h in enumerate(self.given) if isinstance(h, Density)}
        self.atoms = np.concatenate(
            [[], *(numbers(h, name) for name, h in zip(given, self.given, strict=True) if isinstance(h, Distribution))]
        )
        bulk = self._laws({k: density.bulk for k, density in self.densities.items()})
        if isinstance(features, indicators | LikelihoodRatio):
            if has_norm:
                raise InputError(
                    "on a density, indicators() stands for every function, which has no coefficients for a ridge or "
                    "a restriction: use features such as polynomial(2)."
                )
            layout = Layout.of(*(law.points for law in bulk.values()))
            features = LikelihoodRatio(layout, self.given, signs=self.is_variation)
        self.features = bind(features, bulk, span_only=not (has_norm or isinstance(features, kernel)))
        self.first, self._grids = build(bulk, self.features), dict[float, Grid]()

    def _laws(self, nodes: Mapping[int, Nodes]) -> dict[str, Any]:
        return {
            name: Distribution(*nodes[k][:2], on_alphabet=False) if k in nodes else self.given[k]
            for k, name in enumerate(self.names)
        }

    def _solve(self, depth: float, level: int, kept: Array) -> Solved | None:
        if depth not in self._grids:
            self._grids[depth] = Grid(list(self.densities.values()), depth, self.features.unchecked, self.atoms)
        nodes = dict(zip(self.densities, self._grids[depth].nodes(level), strict=True))
        features: FeatureMap = self.features if kept.all() else Columns(self.features, kept)
        try:
            method = self.build(self._laws(nodes), features).at(self.eta)
        except InputError:  # far enough out, any feature overflows
            if depth == DEPTHS[0] and not level:
                raise
            return None
        _, evidence, bounds = attempt(method, NEWTON, "primal", 1e-8, {})
        return Solved(method, bounds, method.found(evidence, bounds), nodes) if method.settles(bounds, ENOUGH) else None

    def settle(self) -> Settled:
        causes: list[str] = []
        for depth in DEPTHS:
            try:
                return self._settle_at(depth)
            except SolveError as error:
                causes.append(str(error))
        cause = next((cause for cause in causes[::-1] if "tail" in cause), causes[0])
        raise SolveError(f"{self.kind.name} has no certified answer, because {cause}.")

    def _settle_at(self, depth: float) -> Settled:
        kept, upper, is_open = np.ones(self.first.shape[1], bool), math.inf, True
        while len((wall := self._wall(kept))[1]) == 2:
            kept[wall[0]] = False
        while True:
            if (found := self._solve(depth, 0, kept)) is None:
                raise SolveError(
                    f"{self._heavy(kept)}its quadrature could not be solved: use fewer or bounded features"
                )
            upper = found.bounds.upper if is_open else upper
            lost, where = max(self._tails(found, kept), default=(0.0, ""))
            value, (column, banned) = found.bounds.value, self._wall(kept)
            if lost <= _allowed(value, SETTLED * 10):
                break
            if not banned:
                raise SolveError(where)
            sign = np.sign(found.fit.g[kept[:column].sum()])
            is_open &= len(banned) == 2 or sign in banned or not sign
            kept[column], last_where = False, where
        lost += 0.0 if upper == found.bounds.upper else abs(upper - found.bounds.upper)
        if not lost <= _allowed(value, ENOUGH):
            raise SolveError(last_where)
        return self._refine(found, depth, kept, lost)

    def _refine(self, found: Solved, depth: float, kept: Array, lost: float) -> Settled:
        value, change = found.bounds.value, 0.0
        for level in range(1, LEVELS * any(not d.is_discrete for d in self.densities.values())):
            if (finer := self._solve(depth, level, kept)) is None:
                change = change or math.inf
                break
            ends = [end for bounds in (found.bounds, finer.bounds) for end in bounds[:2]]
            found, value, change = finer, finer.bounds.value, 0.0 if min(ends) == math.inf else max(ends) - min(ends)
            if change <= _allowed(value, SETTLED):
                break
        if value == math.inf and not change:
            return Settled(found.method, 0.0)
        defect = max(nodes.defect for nodes in found.nodes.values()) + 1e-14  # it shows the density's own rounding
        error = lost + 3 * change + 10 * defect * (abs(value) + math.sqrt(abs(value)))
        if not error <= _allowed(value, 4 * ENOUGH) * 4 or defect > 1e-6:
            raise SolveError(
                f"its quadrature does not settle near {value:.6g}: the features or a density may be too rough, or have "
                "a pole. Use smoother features, or your own grid in pmf()"
            )
        return Settled(found.method, error)

    def _each_tail(self) -> Iterator[tuple[int, int, Density, str]]:
        for k, density in self.densities.items():
            for sign, word in ((-1, "left"), (1, "right")):
                yield k, sign, density, f"the {word} tail of {self.names[k]}, {density!r},"

    def _probes(self, found: Solved, k: int, sign: int) -> tuple[Array, Array, Array]:
        """A tail's points, and the other law's where this one has no node: a feature may single those out."""
        density, nodes = self.densities[k], found.nodes[k].points
        points, logs, gaps = density.tail(sign, nodes[-1 if sign > 0 else 0])
        if is_ratio := isinstance(self.features, LikelihoodRatio):  # further out it is a difference of vast numbers
            points, logs, gaps = (part[logs > -1e4] for part in (points, logs, gaps))
        others = np.setdiff1d(numbers(found.method.laws[1 - k]), nodes)
        others = others[density.contains(others) & (sign * (others - density.median) >= 0)]
        if is_ratio and not density.is_discrete and getattr(self.given[1 - k], "is_discrete", True):
            return points, logs, gaps
        masses = np.full(len(others), 1.0 * density.is_discrete)
        return np.append(points, others), np.append(logs, density.log(others)), np.append(gaps, masses)

    def _tails(self, found: Solved, kept: Array) -> Iterator[tuple[float, str]]:
        """What each tail beyond the nodes takes from the objective."""
        fit, fixed = found.fit, None if self.is_variation else fixed_side(self.kind, self.eta)
        for k, sign, _, tail in self._each_tail():
            nodes = found.nodes[k]
            points, logs, gaps = self._probes(found, k, sign)
            if not (len(points) and kept.any()):
                continue
            rows, own = self.features.unchecked(points)[:, kept], self.features.unchecked(nodes.points)[:, kept]
            centre, masses = own[nodes.weights.argmax()], np.exp(logs) * gaps
            beyond, within = (SIGNS[k] * (part - centre) @ fit.g for part in (rows, own))
            if k == fixed:
                shares = np.nansum(masses[:, None] * abs(rows - centre), axis=0) / (nodes.weights @ abs(own - centre))
                lost = math.inf if (shares > 1e-9).any() else np.nansum(masses * abs(beyond))
                yield (
                    lost,
                    f"{tail} is so heavy that a feature has no mean, or nearly none: use features that grow less",
                )
                continue
            if self.is_variation or not fit.rhos[k]:
                everywhere = np.concatenate(
                    [self.features.unchecked(numbers(law))[:, kept] for law in found.method.laws]
                )
                within = SIGNS[k] * (everywhere - centre) @ fit.g if self.is_variation else within
                over = np.append(beyond - within.max(), (within.min() - beyond) * self.is_variation)
                lost = np.nanmax(over, initial=0.0)
                lost = math.inf if lost > 1e-9 * np.ptp(within) else lost
            else:
                rho, shrink = fit.rhos[k], SHRINK / fit.rhos[k]
                level = np.logaddexp.reduce(shrink * within + np.log(nodes.weights))
                lost = rho * np.nansum(np.exp(logs + shrink * beyond - level) * gaps)
            yield (
                lost,
                f"the best function tilts {tail} beyond the masses that a double can hold, or so far that its "
                "log-MGF diverges: use features that grow less there, or laws that are closer together",
            )

    @cached_property
    def _far(self) -> list[tuple[int, Array, Array, str]]:
        """For each endless tail that is tilted: how much each feature grows far out, in logs and with the log-density's
        growth last; and each one's sign there."""
        found = []
        for k, sign, density, tail in self._each_tail():
            if math.isinf(density.high if sign > 0 else density.low) and (
                self.is_variation or k != fixed_side(self.kind, self.eta)
            ):
                points, logs, _ = density.tail(sign, density.median)
                rows = np.column_stack(
                    [self.features.unchecked(points), np.ones(len(logs)) if self.is_variation else logs]
                )
                if len(rows := rows[np.isfinite(rows).all(axis=1)]) > 16:
                    far, near = rows[-len(rows) // 8 :], rows[len(rows) // 3 : len(rows) // 2]
                    growth = np.log(abs(far).max(axis=0) / abs(near).max(axis=0))
                    signs = np.sign(far[0]) * (np.sign(far) == np.sign(far[0])).all(axis=0)
                    found.append((k, np.nan_to_num(growth, nan=0.0, posinf=0.0, neginf=0.0), signs, tail))
        return found

    def _wall(self, kept: Array) -> tuple[int, set[float]]:
        """A feature that outgrows a log-density and all the other features, and the signs that this forbids it."""
        banned: dict[int, set[float]] = {}
        for k, growth, signs, _ in [] if self.is_restricted else self._far:
            order = np.argsort(-np.where(np.append(kept, True), growth, -np.inf))
            if kept.any() and order[0] < len(kept) and growth[order[0]] > growth[order[1]] + 5 and signs[order[0]]:
                found = {-1.0, 1.0} if self.is_variation else {SIGNS[k] * signs[order[0]]}
                banned.setdefault(int(order[0]), set()).update(found)
        return max(banned.items(), key=lambda item: len(item[1]), default=(0, set()))

    def _heavy(self, kept: Array) -> str:
        tails = (tail for _, growth, _, tail in self._far if growth[:-1][kept].max(initial=0) > growth[-1] + 5)
        return next((f"the features outgrow {tail} and " for tail in tails), "")

    def found(self, evidence: Evidence, bounds: Bounds) -> Fit:
        fit, features = super().found(evidence, bounds), self.settled.method.features

        def plane(coef: Array, level: float) -> Hyperplane:
            found = fit.plane(coef, level)
            return Hyperplane(self.features, features.padded(found.normal), features.padded(found.centre), found.level)

        return replace(fit, plane=plane) if isinstance(features, Columns) else fit


def _allowed(value: float, share: float) -> float:
    return LEAST_ERROR + share * (abs(value) if value < math.inf else 0.0)
