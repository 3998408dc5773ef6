"""Programs over every function of a real number: the line is cut into cells, finely where the function changes.

A function of the cell is a function of the point, with exactly the same error rates, so only its optimality is in
doubt. That holds for a ball round a density too, if its members' masses in the cells make the same kind of ball.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

import numpy as np

from ..errors import InputError, SolveError
from ..hypotheses.ball import Ball
from ..hypotheses.contamination import contamination
from ..hypotheses.law_set import LawSet
from ..hypotheses.relative_entropy import relative_entropy
from ..hypotheses.total_variation import total_variation
from ..model.continuous import Cells, numbers
from ..model.densities import Density, Grid
from ..model.distributions import Distribution, check_distribution
from ..model.features import indicators
from ..model.maps import Indicators
from ..model.points import Layout
from ..numerics.floats import Array
from ..programs.attempts import attempt
from ..results.certificate import Bounds
from ..solvers.conic import NEWTON
from .refined import Refined, Settled

MAX_CELLS = 200_000
MAX_CONIC_CELLS = 20_000
BUDGETS = (300, 1_200, 3_000)  # new cells, in turn
ROUGH = 1e-2  # enough to choose the next cells
ENOUGH = 6e-7  # of the value: the most that halving every cell may still gain


def is_round_a_density(hypothesis: Any) -> bool:
    return isinstance(hypothesis, Ball) and isinstance(hypothesis.law, Density)


class OverCells(Refined):
    kind: Any

    def __init__(
        self, kind: Any, given: Mapping[str, Any], eta: float | None, build: Callable[..., Any], features: Any = None
    ) -> None:
        self.kind, self.eta, self.build, self.given = kind, eta, build, dict(given)
        self.has_sets = any(isinstance(h, LawSet) for h in given.values())
        balls = [h for h in given.values() if isinstance(h, LawSet)]
        is_every = (
            features is None
            or isinstance(features, indicators)
            or isinstance(getattr(features, "alphabet", None), Cells)
        )
        if not is_every or not all(
            type(h) in (contamination, total_variation, relative_entropy)
            and is_round_a_density(h)
            and h.support is None  # type: ignore[attr-defined]
            for h in balls
        ):
            raise InputError(
                "with a density, a set must be a contamination, total_variation or relative_entropy ball round one, "
                "with indicators() and no ridge or restriction. For any other, sv.pmf(law) gives a quadrature."
            )
        centres = {name: h.law if isinstance(h, Ball) else h for name, h in given.items()}
        self.centres = {
            name: h if isinstance(h, Density) else check_distribution(h, name) for name, h in centres.items()
        }
        atoms = np.concatenate([[], *(numbers(h) for h in self.centres.values() if isinstance(h, Distribution))])
        grid = Grid(
            [h for h in self.centres.values() if isinstance(h, Density)], 45.0 if self.has_sets else 150.0, atoms=atoms
        )
        self.is_smooth = len(grid.edges) > 0
        edges = np.union1d(grid.edges, grid.lattice)
        if self.is_smooth:  # each atom gets a cell to itself
            edges = np.union1d(edges, grid.lattice - 1e-9 * np.maximum(abs(grid.lattice), 1e-3))
        edges = np.append(edges[0] - max(abs(edges[0]), 1.0), edges)  # so that the first cell is only a tail
        beyond = np.cumsum(self._masses(edges), axis=1), np.cumsum(self._masses(edges)[:, ::-1], axis=1)[:, ::-1]
        least = 1e-13 if self.has_sets else 1e-100
        at = np.flatnonzero((beyond[0][:, 1:].max(axis=0) > least) & (beyond[1][:, :-1].max(axis=0) > least))
        edges = edges[at[0] : at[-1] + 1]
        if len(edges) > (limit := MAX_CONIC_CELLS if self.has_sets else MAX_CELLS):
            raise InputError(f"these laws have more than {limit:,} likely values, too many types to list: bin them.")
        self.first, self.edges = self._on(edges), edges

    def _masses(self, edges: Array) -> Array:
        return np.array(
            [
                law.between(edges)
                if isinstance(law, Density)
                else np.bincount(np.searchsorted(edges, numbers(law)), law.weights[law.weights > 0], len(edges) + 1)
                for law in self.centres.values()
            ]
        )

    def _on(self, edges: Array) -> Any:
        cells, given = Cells(edges), {}
        for (name, hypothesis), masses in zip(self.given.items(), self._masses(edges), strict=True):
            given[name] = law = Distribution(cells.symbols, masses / masses.sum())
            if isinstance(hypothesis, Ball):
                given[name] = ball = copy(hypothesis)  # type: ignore[assignment]
                ball.law = law
        return self.build(given, Indicators(Layout.of(edges), cells)).at(self.eta)

    def _solve(self, edges: Array, tol: float = ENOUGH / 4) -> tuple[Any, Bounds, Array]:
        """With the function on each cell."""
        method = self._on(edges)
        for solver in (NEWTON, "CLARABEL"):
            _, evidence, bounds = attempt(method, solver, "dual", min(tol, 1e-6), {})
            if method.settles(bounds, tol):
                return method, bounds, evidence.primal.get("r", np.zeros(len(edges) + 1))
        raise self._failure("no solver settled it on its cells: use a grid of your own in pmf()")

    def _finer(self, edges: Array, g: Array, budget: int) -> Array:
        """A cell loses about its mass times the square of the function's change across it."""
        steps, masses = abs(np.diff(g)), self._masses(edges).mean(axis=0)[1:-1]
        shares = np.cbrt(masses * np.maximum(steps[:-1], steps[1:]) ** 2)
        parts = np.floor(budget * shares / (shares.sum() or 1.0)).astype(int) + 1
        least = 1e-12 if self.has_sets else 1e-14  # of an edge: a set takes nearer points for one
        parts = np.minimum(
            parts, np.maximum(np.diff(edges) / (least * np.maximum(abs(edges[1:]), abs(edges[:-1]))), 1).astype(int)
        )
        new = (np.linspace(edges[k], edges[k + 1], parts[k] + 1)[1:-1] for k in np.flatnonzero(parts > 1))
        return np.unique(np.concatenate([edges, *new]))

    def settle(self) -> Settled:
        edges, change = self.edges, 0.0
        method, bounds, g = self._solve(edges, ROUGH if self.is_smooth else ENOUGH)
        for budget in BUDGETS if self.is_smooth else ():
            edges = self._finer(edges, g, budget)
            if budget == BUDGETS[0] and self.has_sets:
                g = self._solve(edges, ROUGH)[2]
                continue
            method, coarse, g = self._solve(edges)
            method, bounds, _ = self._solve(np.union1d(edges, edges[1:] / 2 + edges[:-1] / 2))
            change = 0.0 if coarse.value == bounds.value else abs(coarse.value - bounds.value)
            if change <= (ENOUGH if self.has_sets else 1e-9) * bounds.value + 1e-13 < math.inf or not change:
                break
        if not change <= ENOUGH * min(bounds.value, 1e300) + 1e-13:
            raise self._failure(
                f"its cells do not settle near {bounds.value:.6g}: use sv.pmf(law), or a grid of your own"
            )
        outer = self._outer(method, bounds.value)
        rounding = 1e-11 * bounds.value if bounds.value < math.inf else 0.0
        return Settled(method, change + outer + rounding, rounding)

    def _outer(self, method: Any, value: float) -> float:
        """What the two outer cells, or a mass that has underflowed, may hide."""
        edges = method.features.alphabet.edges
        masses = self._masses(edges)
        for k, (name, law) in enumerate(self.centres.items()):
            hypothesis = self.given[name]
            is_firm = not isinstance(hypothesis, Ball) or hypothesis.keeps_support or not hypothesis.radius
            if (
                isinstance(law, Density)
                and is_firm
                and not method.is_minimum
                and self.kind.program != "mismatched_variation"
            ):
                inside = (law.low < np.append(edges, np.inf)) & (np.append(-np.inf, edges) < law.high)
                if (lost := inside & (masses[k] < 1e-300) & (masses[1 - k] > 0)).any() and (
                    not law.is_discrete or not self.is_smooth
                ):
                    side = "left" if edges[min(lost.argmax(), len(edges) - 1)] < law.median else "right"
                    raise self._failure(
                        f"the {side} tail of {name}, {law!r}, is too light for a double where the other law has mass"
                    )
        outer = masses[:, [0, -1]].sum(axis=1)
        if not method.is_minimum:
            return float(outer.sum()) * (700 if value else 1)  # no log-likelihood ratio of doubles is above 700
        return float(outer[1])  # what the best test would lose by never deciding H₁ there

    def _failure(self, cause: str) -> SolveError:
        return SolveError(f"{self.kind.name} has no certified answer, because {cause}.")
