"""Functions that are constant on cells of the line, whose error rates under a density are exact.

Neyman and Pearson's test jumps, which suits cells: they are cut finely where it does. A restriction on `indicators()`
needs coefficients, so there the cells are fixed.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..errors import InputError, SolveError
from ..hypotheses.law_set import LawSet, densities_in, laid, parts_of
from ..hypotheses.moment_class import MomentClass
from ..hypotheses.wasserstein import wasserstein
from ..model.continuous import Cells, numbers
from ..model.densities import Density, Grid
from ..model.distributions import Distribution
from ..model.maps import Indicators
from ..model.points import Layout
from ..numerics.floats import Array
from ..numerics.quadrature import Function, divided
from ..programs.attempts import Outcome
from .refined import Refined, Settled, allowed, disagreement
from .tails import is_free, tails_of

MAX_CELLS = 200_000
MAX_CONIC_CELLS = 20_000
BUDGETS = (300, 1_200, 3_000)  # new cells, in turn
FIXED = 5_000  # about as many cells as a restriction is about
ROUGH = 1e-2  # enough to choose the next cells
ENOUGH = 6e-7  # of the value: the most that halving every cell may still gain
LIGHT = 1e-9  # a cell's mass
ROUNDING = 1e-11  # of the value, from that of the cells' masses


class Binned(Refined):
    def __init__(self, kind: Any, given: Mapping[str, Any], eta: float | None, build: Any, is_conic: bool) -> None:
        super().__init__(kind, given, eta, build)
        self.coarse = Grid(self.densities, 45.0 if is_conic else 150.0, None, self.atoms, self.ends)
        self.is_smooth, lattice = len(self.coarse.edges) > 0, self.coarse.lattice
        self.narrowest = 8.0 if self.has_sets else 1 / 16  # of a panel's least width: a set merges nearer points
        edges = np.union1d(self.coarse.edges, lattice)
        if self.is_smooth:  # each atom gets a cell to itself
            edges = np.union1d(edges, lattice - 1e-14 * np.maximum(abs(lattice), 1e-3))
        edges = np.append(edges[0] - max(abs(edges[0]), 1.0), edges)  # so that the first cell is only a tail
        masses = self.binned(edges).max(axis=0) + np.append(np.isin(edges, [*self.atoms, *self.ends]), False)
        beyond = np.minimum(np.cumsum(masses)[1:], np.cumsum(masses[::-1])[::-1][:-1])
        at = np.flatnonzero(beyond > (1e-13 if is_conic else 1e-100))
        self.edges = edges[at[0] : at[-1] + 1]
        if len(self.edges) > (limit := MAX_CONIC_CELLS if is_conic else MAX_CELLS):
            raise InputError(f"these laws have more than {limit:,} likely values, too many types to list: bin them.")

    def binned(self, edges: Array) -> Array:
        """A row for each law, or for each of a set's own."""
        return np.array(
            [
                law.between(edges)
                if isinstance(law, Density)
                else np.bincount(np.searchsorted(edges, numbers(law)), law.weights[law.weights > 0], len(edges) + 1)
                for h in self.given.values()
                for law in (h.laws if isinstance(h, LawSet) else [h])
            ]
        )

    def finer(self, edges: Array, budget: int, g: Array | None = None) -> Array:
        """A cell loses about its mass times the square of the change across it: of g, or else of the log-ratio."""
        masses = self.binned(edges)
        with np.errstate(all="ignore"):
            steps = abs(np.diff(np.log(masses[1:] / masses[0]) if g is None else g[None]))
        steps = np.nan_to_num(steps, posinf=0.0).max(axis=0, initial=0.0)
        shares = np.cbrt(masses.mean(axis=0)[1:-1] * np.maximum(steps[:-1], steps[1:]) ** 2)
        shares *= np.any([d.between(edges)[1:-1] > 0 for d in self.densities if not d.is_discrete], axis=0)
        return divided(edges, budget * shares / (shares.sum() or 1.0) + 1, self.narrowest)

    def on(self, edges: Array) -> tuple[dict[str, Any], Indicators]:
        cells = Cells(edges, self.coarse.lattice)

        def lay(density: Density) -> Distribution:
            masses = density.between(edges)
            own = (masses > 0) | density.contains(cells.symbols) | (not self.has_sets)
            return Distribution(cells.symbols[own], masses[own] / masses.sum())

        return {name: laid(h, lay) for name, h in self.given.items()}, Indicators(Layout.of(edges), cells)


class FixedCells(Binned):
    caveat = (
        "the function is constant on each of the cells that its coefficients belong to, and the bracket does not "
        "cover what finer cells would change"
    )

    def __init__(
        self, kind: Any, given: Mapping[str, Any], eta: float | None, build: Any, cells: Cells | int = FIXED
    ) -> None:
        """On these cells, or on about so many."""
        super().__init__(kind, given, eta, build, True)
        self.edges = cells.edges if isinstance(cells, Cells) else self._about(cells)
        self.first = build(*self.on(self.edges))

    def _about(self, count: int) -> Array:
        edges = self.edges
        if self.is_smooth:  # the restricted function may change where the ratio does not, so half go by the ranks
            for budget in (count // 10, count // 2):
                edges = self.finer(edges, budget, np.cumsum(np.cbrt(self._spread(edges))))
            edges = self.finer(edges, count // 2)
        # A coefficient that no law sees would leave a restriction's multiplier no room.
        is_seen = self.binned(edges).any(axis=0) | np.append(np.isin(edges, self.atoms), False)
        return np.append(edges, np.inf)[is_seen][:-1]

    def _spread(self, edges: Array) -> Array:
        """Each cell's mass, times the square of its share of the tail beyond it."""
        masses = self.binned(edges).mean(axis=0)
        return masses**3 / np.fmax(np.minimum(np.cumsum(masses), np.cumsum(masses[::-1])[::-1]), 1e-100) ** 2.5

    def settle(self) -> Settled:
        method, hypotheses = self.first.at(self.eta), list(self.given.values())
        is_tilted = self.kind.program not in ("neyman_pearson", "mismatched_variation")
        masses, cells = self.binned(self.edges).max(axis=0), method.features.alphabet
        for tail in tails_of(self.given) if is_tilted else ():
            own = tail.density.contains(cells.symbols) & (tail.sign * (cells.symbols - tail.density.median) > 0)
            if (
                not is_free(hypotheses[tail.side])
                and (own & (tail.density.between(self.edges) < 1e-300) & (masses > 0)).any()
            ):
                raise self.failure(f"{tail} is too light for a double where the other law has mass")
        return Settled(method, 1e-13)


class OverCells(Binned):
    """For one observation."""

    def __init__(self, kind: Any, given: Mapping[str, Any], build: Callable[..., Any]) -> None:
        super().__init__(kind, given, None, build, any(isinstance(h, LawSet) for h in given.values()))
        self.first, parts = build(*self.on(self.edges)), [part for h in given.values() for part in parts_of(h)]
        self._has_a_class = any(isinstance(part, MomentClass) and not part.is_anchored for part in parts)
        # Such a set tells the points of a cell apart, so its test must not jump from one cell to the next.
        self.is_sloped = self.is_smooth and (self._has_a_class or any(isinstance(p, wasserstein) for p in parts))

    def _solve(self, edges: Array, tol: float = ENOUGH / 4) -> tuple[Any, Outcome]:
        if (outcome := self.solved(method := self.build(*self.on(edges)), min(tol, 1e-6), tol)) is None:
            raise self.failure("no solver settled it on its cells: use a grid of your own in pmf()")
        return method, outcome

    def settle(self) -> Settled:
        edges, change = self.edges, 0.0
        method, found = self._solve(edges, ROUGH if self.is_smooth else ENOUGH / 4)
        if self._has_a_class:
            self._check_tails(found)
        for budget in BUDGETS if self.is_smooth else ():
            edges, before = self.finer(edges, budget, found.evidence.primal["r"]), found.bounds
            is_early = budget == BUDGETS[0] and self.has_sets
            method, found = self._solve(edges, ROUGH if is_early else ENOUGH / 4)
            if is_early:
                continue
            try:
                coarse, (method, found) = found, self._solve(halved := self._halved(edges))
                edges, change = halved, disagreement(coarse.bounds, found.bounds)
            except SolveError:  # the round before had about a quarter of the cells, and so sixteen times the loss
                change = (disagreement(before, found.bounds) + before.gap) / 4
            if change <= allowed(found.bounds.value, ENOUGH if self.has_sets else 1e-9):
                break
        if not change <= allowed(value := found.bounds.value, 100 * ENOUGH):
            raise self.failure(f"its cells do not settle near {value:.6g}: use sv.pmf(law), or a grid of your own")
        # The best test would lose no more by never deciding H₁ in the two outer cells.
        outer = max((d.between(edges)[[0, -1]].sum() for d in densities_in(self.given["h1"])), default=0.0)
        error = change + outer + ROUNDING * value
        return Settled(method, error, error if self.is_sloped else ROUNDING * value, found)

    def cut_at(self, decision: Function) -> Any:
        """The ordinary method, on cells in each of which someone else's test is constant."""
        return self.build(*self.on(np.union1d(self.edges, Grid(self.densities, 45.0, decision).edges)))

    def _halved(self, edges: Array) -> Array:
        """For a set, cells too light to matter would only try its solver."""
        matters = self.binned(edges).max(axis=0)[1:-1] > LIGHT * self.has_sets
        return divided(edges, 1 + matters, self.narrowest)

    def _check_tails(self, found: Outcome) -> None:
        """A class may meet its moments with a little mass ever further out."""
        grid = self.coarse.wider()
        far = np.setdiff1d(np.append(grid.edges, grid.lattice), np.append(self.coarse.edges, self.coarse.lattice))
        wider = self._solve(np.union1d(self.edges, far), ROUGH)[1] if len(far) else found
        if disagreement(found.bounds, wider.bounds) > found.bounds.gap + wider.bounds.gap + allowed(1.0, 1e-9):
            raise self.failure(
                "the class's worst member has mass ever further out in a tail: bound an even moment, or its support"
            )
