"""Any program on densities: put them all on shared Gauss nodes, and solve the ordinary program there.

The nodes first reach out until the tails no longer matter. Then the panels in which the solution is rough are split,
until its value settles. A set's member is rough where it has an atom, or where its ratio to the centre is clipped.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, SolveError
from ..hypotheses.law_set import laid
from ..model.continuous import numbers
from ..model.densities import Density, Grid
from ..model.distributions import Distribution
from ..numerics.floats import Array
from ..numerics.quadrature import ORDER, Function, divided, roughness, rule
from ..programs.attempts import Outcome
from ..results.certificate import Bounds
from .refined import ENOUGH, Refined, Settled, allowed, disagreement

DEPTHS = (45.0, 150.0, 700.0)  # the nodes reach out to masses of e^−depth
WIDENINGS, ROUNDS = 6, 9
SETTLED = 1e-9  # the relative error that is sought
NEARLY = 5e-8  # a change that is accepted if the one before was at most a hundred times this
NEW_PANELS = 40  # in a round, unless more than half as many are rough
ROUGHEST = 5e-4  # a relative error of a program on sets that is still worth a bracket, for a larger tol
DEFECT = 1e-6  # the most by which a density's weights may miss 1


class Solved(NamedTuple):
    method: Any
    outcome: Outcome
    fit: Any  # what the method found
    grid: Grid
    kept: Array | None  # the features that no tail has ruled out
    lost: float = 0.0  # what the tails beyond the nodes may take from the value

    @property
    def bounds(self) -> Bounds:
        return self.outcome.bounds


class OnNodes(Refined):
    shaping: Function | None = None  # features, which the panels must suit
    is_dear = False  # each node is an unknown of the program

    @abstractmethod
    def within_tails(self, grid: Grid, kept: Array | None) -> Solved:
        """Solve it, or raise a SolveError that names a tail which the nodes cut off too soon."""

    @abstractmethod
    def open_tail(self, found: Solved) -> str:
        """A tail, if there is one, where a set may do better with a mass beyond the nodes."""

    @abstractmethod
    def drawn(self, found: Solved) -> tuple[Function, Sequence[Distribution]]:
        """The solution's function, and its laws."""

    def grid(self, depth: float) -> Grid:
        return Grid(self.densities, depth, self.shaping, self.atoms, self.ends, sparing=self.is_dear)

    def law(self, grid: Grid, density: Density) -> Distribution:
        points, weights, _ = grid.law(density)
        listed = slice(None) if self.has_sets else weights > 0
        return Distribution(points[listed], weights[listed], on_alphabet=False)

    def on(self, grid: Grid) -> dict[str, Any]:
        return {name: laid(h, lambda density: self.law(grid, density)) for name, h in self.given.items()}

    def solve(self, method: Any, grid: Grid, kept: Array | None, cause: str = "") -> Solved:
        tol, enough = (NEARLY, 50 * ENOUGH) if self.is_dear else (10 * SETTLED, ENOUGH)
        if (outcome := self.solved(method, tol, enough)) is None:
            raise SolveError(f"{cause}its quadrature could not be solved: use fewer or bounded features")
        return Solved(method, outcome, method.found(outcome.evidence, outcome.bounds), grid, kept)

    def settle(self) -> Settled:
        causes: list[str] = []
        for depth in DEPTHS:
            try:
                return self._refined(self._reaching(self.within_tails(self.grid(depth), None)))
            except SolveError as error:
                causes.append(str(error))
            except InputError:  # far enough out, any feature overflows
                if not causes:
                    raise
            if self.is_dear and "tail" not in causes[-1]:
                break
        raise self.failure(next((cause for cause in causes[::-1] if "tail" in cause), causes[0]))

    def _reaching(self, found: Solved) -> Solved:
        tail = ""
        with suppress(SolveError, InputError):
            for _ in range(WIDENINGS):
                if not (tail := self.open_tail(found)):
                    return found
                wider = self.within_tails(found.grid.wider(), found.kept)
                change, value = disagreement(found.bounds, wider.bounds), wider.bounds.value
                if change <= allowed(value, NEARLY) and value < math.inf:
                    return found._replace(lost=found.lost + 2 * change)
                found = wider
        raise SolveError(
            f"a set's worst member has mass ever further out in {tail} and the value does not settle: use bounded "
            "features, or a law or a class with a bounded support"
        )

    def _finer_solutions(self, found: Solved) -> Iterator[Solved]:
        """A panel loses about its roughness times the function's change across it. Every node moves too.

        A solver that fails on some nodes often succeeds on others.
        """
        grid, (function, laws) = found.grid, self.drawn(found)
        rough = np.zeros(len(grid.edges) - 1)
        for law in laws:
            points, masses = numbers(law), law.weights[law.weights > 0]
            rough += roughness(grid.edges, grid.order, points, masses * ~np.isin(points, grid.lattice))
        nodes = rule(grid.edges, grid.order)[0][live := rough > 0]
        rough[live] *= np.fmin(np.ptp(function(nodes.ravel()).reshape(nodes.shape), axis=1), 1.0) if live.any() else 0
        is_rough = rough > rough.max() / 50
        parts = np.where(is_rough, np.clip(NEW_PANELS // max(is_rough.sum(), 1), 2, 8), 1)
        for most, order in ((8, ORDER + 2), (3, ORDER + 4), (2, ORDER + 2)):
            edges, order = divided(grid.edges, np.minimum(parts, most)), ORDER if order == grid.order else order
            with suppress(SolveError, InputError):
                yield self.within_tails(grid.but(edges=edges, order=order), found.kept)

    def _refined(self, found: Solved) -> Settled:
        changes, lost = [math.inf] if len(found.grid.edges) else [0.0], found.lost
        while changes[-1] and len(changes) <= ROUNDS:
            if (finer := next(self._finer_solutions(found), None)) is None:
                break
            changes.append(disagreement(found.bounds, finer.bounds))
            found, lost, value = finer, max(lost, finer.lost), finer.bounds.value
            if changes[-1] <= allowed(value, NEARLY if changes[-2] <= allowed(value, 100 * NEARLY) else SETTLED):
                break
        if (value := found.bounds.value) == math.inf and not changes[-1]:
            return Settled(found.method, 0.0, outcome=found.outcome)
        # Two values may agree roughly by chance, and a round seldom gains more than a factor of a hundred.
        change = max(changes[-1], min(changes[-2:][0] / 100, 30 * changes[-1]))
        defect = max(nodes.defect for nodes in found.grid.nodes(0)) + 1e-14  # it shows the density's own rounding
        error = lost + 3 * change + 10 * defect * (abs(value) + math.sqrt(abs(value)))
        if not error <= 4 * allowed(value, ROUGHEST if self.has_sets else 4 * ENOUGH) or defect > DEFECT:
            raise SolveError(
                f"its quadrature does not settle near {value:.6g}: the features, a density or a set may be too rough, "
                "or have a pole. Use smoother features, or your own grid in pmf()"
            )
        return Settled(found.method, error, outcome=found.outcome)
