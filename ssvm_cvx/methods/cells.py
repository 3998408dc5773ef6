"""Neyman and Pearson's program between densities. The line is cut into cells, finely where the decision changes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import InputError, SolveError
from ..forms.terms import Penalty
from ..hypotheses.law_set import LawSet
from ..model.continuous import Cells, numbers
from ..model.densities import Density, Grid
from ..model.distributions import Distribution, check_distribution
from ..model.maps import Indicators
from ..model.points import Layout
from ..numerics.floats import Array
from ..numerics.quadrature import halved
from .lemma import MAX_TYPES, Lemma
from .refined import Refined, Settled

MAX_BORDERS = 50


class OverCells(Refined):
    """A test of the cell is a test of the point, with exactly the same error rates. Only its optimality is in doubt."""

    def __init__(self, kind: Any, given: Mapping[str, Any], alpha: float, n: int, restriction: Penalty) -> None:
        if n > 1 or restriction or any(isinstance(h, LawSet) for h in given.values()):
            raise InputError(
                "a density has too many types to list, so neyman_pearson takes it only against a single law, with n=1 "
                "and no restriction: pass the laws of a sufficient statistic, such as the mean, or use error_exponent."
            )
        self.kind, self.alpha = kind, alpha
        self.given = {name: h if isinstance(h, Density) else check_distribution(h, name) for name, h in given.items()}
        densities = [h for h in self.given.values() if isinstance(h, Density)]
        atoms = np.concatenate([[], *(numbers(h) for h in self.given.values() if isinstance(h, Distribution))])
        grid = Grid(densities, 45.0, atoms=atoms)
        edges, self.is_smooth = grid.edges, len(grid.edges) > 0
        while 0 < len(edges) < 1_000 and len(finer := halved(edges)) > len(edges):
            edges = finer
        edges = np.unique(
            np.concatenate([edges, grid.lattice, np.nextafter(grid.lattice, -np.inf)[: MAX_TYPES * self.is_smooth]])
        )
        edges = np.append(np.nextafter(edges[0], -np.inf), edges)  # so that the first cell is only a tail
        if len(edges) > MAX_TYPES:
            raise InputError(
                f"these laws have more than {MAX_TYPES:,} likely values, too many types to list: bin them."
            )
        self.first = self._on(edges)

    def _on(self, edges: Array) -> Lemma:
        cells, laws = Cells(edges), {}
        for name, law in self.given.items():
            if isinstance(law, Density):
                masses = law.between(edges)
            else:
                masses = np.bincount(cells.locate(numbers(law)), law.weights[law.weights > 0], len(cells))
            laws[name] = Distribution(cells.symbols, masses / masses.sum())
        return Lemma(self.kind, laws, self.alpha, 1, Penalty(), Indicators(Layout.of(edges), cells))

    def settle(self) -> Settled:
        method, misses = self.first, []
        for _ in range(8):
            evidence, edges = method.newton(1, 1.0)[0], method.features.alphabet.edges
            masses, phi = method.masses(evidence), evidence.primal["r"]
            misses.append(float(masses[1] @ (1 - phi)))
            # Beyond the edges the ratio is unknown, so the best test might decide those two cells otherwise.
            outer = float(
                np.where(phi == 1, np.nan_to_num(evidence.dual["lambda"] * masses[0]), masses[1])[[0, -1]].sum()
            )
            change = np.ptp(misses[-3:]) if self.is_smooth else 0.0
            if (len(misses) > 2 or not self.is_smooth) and change <= 1e-9 * misses[-1] + 1e-14:
                break
            borders = np.flatnonzero(np.diff(phi))
            borders = borders[np.argsort(-masses[:, borders].sum(axis=0))[:MAX_BORDERS]]
            near = np.unique((borders[:, None] + [-1, 0]).clip(0, len(edges) - 2))
            method = self._on(np.union1d(edges, np.linspace(edges[near], edges[near + 1], 17)[1:-1]))
        if not outer <= 1e-7 * misses[-1] + 1e-13:
            raise SolveError(
                "neyman_pearson has no certified answer, because the test's threshold lies too far out in a tail: "
                "raise alpha."
            )
        return Settled(method, change + outer + 1e-11 * misses[-1])
