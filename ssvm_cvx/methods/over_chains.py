"""The divergence and the exponents between Markov chains. Each side's rows are its allowed moves."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..forms.terms import Penalty
from ..hypotheses.base import Rivalry, Setting, Support
from ..hypotheses.chain import Cycles, Markov
from ..model.chains import Chain, chain_of, pairs_of, tables
from ..model.distributions import Distribution
from ..model.points import Alphabet
from ..numerics.floats import NEGLIGIBLE, Array, as_pmf, norm
from ..numerics.markov import conditional_divergence, leading, less_rises, moves, perron, stationary
from ..numerics.pair import SIGNS
from ..numerics.tolerances import TINY
from ..proof import claim
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane, PathHyperplane
from .composed import ASSUMED
from .over_sets import OverSets
from .perron import Perron
from .tilts import TiltStatement, fixed_side, weights_of
from .two_laws import Fit

SPREAD = 1e-7
STEEPEST = 600.0  # the span of the largest function whose exponential a double holds


class OverChains(OverSets):
    def __init__(
        self,
        kind: TiltStatement,
        given: Mapping[str, Any],
        features: Any,
        eta: float | None,
        ridge: float,
        restriction: Penalty,
    ) -> None:
        self.given = list(given.values())
        self.states, self.whole = tables(given)
        self.used = [table.any(axis=1) for table in self.whole]
        self.tables = [table[np.ix_(used, used)] for table, used in zip(self.whole, self.used, strict=True)]
        laws = (Distribution(pairs_of(self.states), stationary(table).ravel()) for table in self.whole)
        super().__init__(kind, dict(zip(given, laws, strict=True)), features, eta, ridge, restriction)

    @cached_property
    def shortcut(self) -> Perron | None:
        return Perron(self) if Perron.serves(self) else None

    def rivalry(self, rows: Any, width: int, listed: Array | None) -> Rivalry:
        h0, h1 = (
            Markov(role, partial(rows, role.side), side.cloud.weights, table)
            for role, side, table in zip(self.kind.roles, self.sides, self.tables, strict=True)
        )
        return replace(super().rivalry(rows, width, listed), h0=h0, h1=h1)

    def aside(self, form: str, alter: Callable[[Any], Setting]) -> Evidence:
        def on_cycles(on: Any) -> Setting:
            found: Any = alter(on)
            limits = (name for name in ("h0", "h1") if isinstance(getattr(found, name), Support))
            return replace(found, **{name: Cycles(getattr(on, name)) for name in limits})

        return super().aside(form, on_cycles)

    def square(self, side: int, values: Array, elsewhere: float = 0.0) -> Array:
        """A value for each allowed move, as a table."""
        found = np.full(self.tables[side].shape, elsewhere)
        found[self.tables[side] > 0] = values
        return found

    def _scores(self, side: int, r: Array) -> Array:
        rows = self.sides[side].cloud.rows
        return SIGNS[side] * (rows @ r if self.pair is None else (rows - self.pair.frame.centre) @ r)

    def pulled(self, evidence: Evidence, share: float) -> Evidence:
        """With the v that gives each Λ exactly, as a maximum gives it for a single law."""
        point, dual, fixed = self.silencing(evidence.primal), dict(evidence.dual), fixed_side(self.kind, self.eta)
        for k, (table, rho) in enumerate(zip(self.tables, weights_of(point), strict=True)):
            if k != fixed and 0 < rho < math.inf:
                logs = np.log(moves(table)) + self.square(k, self._scores(k, point["r"]) / rho)
                point[f"v{k}"] = rho * perron(logs, point.get(f"v{k}", np.zeros(len(table))) / rho)
            if (law := self.kind.tilted[k]) in dual:
                dual[law] = as_pmf(dual[law] * ~self.unshared[k])
        if self.is_sparse and not (self.ridge or self.restriction):
            point = self.levelled(point)
        if self.eta:
            (floor, nearest), nu = self._nearest, dual["nu0"]
            spent = float(conditional_divergence(self.square(0, nu), moves(self.tables[0])))
            pull = np.nan_to_num(4 * max(spent - self.eta, 0.0) / max(spent - floor, 1e-300) + 10 * share, nan=1.0)
            dual["nu0"] = nu + min(pull, 1.0) * (nearest - nu)
        return Evidence(point, dual)

    def levelled(self, point: dict[str, Any]) -> dict[str, Any]:
        """Indicators can take H₀'s v into the function, which is then a log-likelihood ratio of moves."""
        if fixed_side(self.kind, self.eta) == 0:
            return point
        u, r = np.zeros(len(self.states)), point["r"].copy()
        u[self.used[0]] = point.get("v0", 0.0)
        for table, side in zip(self.whole, self.sides, strict=True):
            r[side.cloud.rows.indices] = point["r"][side.cloud.rows.indices] + (u - u[:, None])[table > 0]
        made = np.union1d(*(side.cloud.rows.indices for side in self.sides))
        r[made] -= np.median(r[made])  # a constant changes nothing
        other = {"v1": point["v1"] + u[self.used[1]]} if "v1" in point else {}
        return point | other | {"r": r, "v0": 0 * u[self.used[0]]}

    @cached_property
    def _nearest(self) -> tuple[float, Array]:
        """The least divergence from H₀ of a chain that keeps to the shared moves, and that chain."""
        if not self.unshared[0].any():
            return 0.0, self.sides[0].cloud.weights
        radius, pairs = leading(moves(self.tables[0]) * self.square(0, ~self.unshared[0]))
        return -radius, pairs[self.tables[0] > 0]

    def problem(self, evidence: Evidence) -> claim.Problem:
        problem = super().problem(evidence)
        first, second = (
            claim.Chain(law.features, table[table > 0], *np.nonzero(table))
            for law, table in zip(problem.hypotheses, self.tables, strict=True)
        )
        return replace(problem, hypotheses=(first, second))

    @cached_property
    def _rises(self) -> tuple[Array, Array, Array, Array] | None:
        """If some features are, to within rounding, others plus a constant plus u(y) − u(x), as y − x is: the columns
        to keep and to drop, the shares of the first in the second, and each dropped one's u."""
        from scipy.linalg import qr

        if self.pair is None or self.ridge or self.restriction:
            return None
        rows = np.vstack([side.cloud.rows for side in self.sides])
        sizes = (largest := abs(rows).max(axis=0) + TINY) * np.linalg.norm(rows / largest, axis=0) + TINY
        sources, targets = np.hstack([np.nonzero(table) for table in self.whole])
        left, rises = less_rises(rows, sources, targets, len(self.states))
        triangle, order = qr(left / sizes, mode="raw", pivoting=True)[1:]
        rank = int((abs(np.diag(triangle)) > NEGLIGIBLE).sum())
        least = np.where(rows != 0, abs(rows), np.inf).min(axis=0)
        if rank == len(order) or (least < SPREAD * sizes).any():  # beside a vast row, the others all look alike
            return None
        kept, dropped = np.sort(order[:rank]), np.sort(order[rank:])
        shares = np.linalg.lstsq(left[:, kept] / sizes[kept], left[:, dropped])[0] / sizes[kept, None]
        return kept, dropped, shares, rises[:, dropped] - rises[:, kept] @ shares

    @cached_property
    def independent(self) -> Any:
        return self._rises and self._rises[:3]

    def _rise(self, evidence: Evidence, side: int) -> Array:
        """The u that the dropped features add to the function, at the side's states."""
        if self._rises is None or ASSUMED not in evidence.primal:
            return np.zeros(len(self.tables[side]))
        return (self._rises[3] @ evidence.primal["r"][self._rises[1]])[self.used[side]]

    def assuming(self, problem: claim.Problem, points: dict[str, Any], evidence: Evidence) -> Any:
        points |= {f"v{k}": points.get(f"v{k}", 0.0) + SIGNS[k] * self._rise(evidence, k) for k in (0, 1)}
        return super().assuming(problem, points, evidence)

    def edge(self, evidence: Evidence, rhos: list[float], centre: Array, side: int) -> float:
        """It is measured from the first move, where the checker does not see the dropped features' rise."""
        u, (x, y) = self._rise(evidence, side), np.argwhere(self.tables[side])[0]
        return super().edge(evidence, rhos, centre, side) - float(u[y] - u[x])

    def found(self, evidence: Evidence, bounds: Bounds) -> Fit:
        fit = super().found(evidence, bounds)
        spans = [float(np.ptp(evidence.primal.get(f"v{k}", 0.0))) * bool(fit.g.any()) for k in (0, 1)]
        first, second = (
            float(np.exp(span / rho)) if rho else math.inf if span else 1.0
            for span, rho in zip(spans, fit.rhos, strict=True)
        )
        allowed = Alphabet(self.laws[0].support)

        def plane(coef: Array, level: float) -> Hyperplane:
            lead = spans[0] * norm(coef) / (norm(fit.g) or 1.0)
            return PathHyperplane(**vars(fit.plane(coef, level)), factors=(first, second), lead=lead, moves=allowed)

        members = tuple(
            h if isinstance(h, Chain) else chain_of(self.states, t) for h, t in zip(self.given, self.whole, strict=True)
        )
        squares = (law.weights.reshape(self.whole[0].shape) for law in fit.laws)
        laws = tuple(chain_of(self.states, moves(pairs), pairs.ravel()) for pairs in squares)
        return replace(fit, plane=plane, laws=laws, members=members)

    def tilted(self, side: int, values: Array) -> tuple[float, Array]:
        """Λ of a function of the allowed moves, and the law of pairs that it tilts the chain to."""
        radius, pairs = leading(moves(self.tables[side]) * self.square(side, np.exp(values - values.max())))
        return radius + float(values.max()), pairs

    def error_rate(self, hyperplane: Hyperplane, side: int, charged: bool) -> float:
        """Cramér's rate of a test's errors on one side: the largest −Λ(±θh) − penalty, over θ ≥ 0."""
        values = SIGNS[side] * hyperplane(self.laws[side].support)
        penalty = Penalty.of_ridge(self.ridge, self.shape[1]) + self.restriction if charged else Penalty()
        if values.max() < 0 and not penalty or (values.max() == 0 and not side):
            return math.inf

        def rate(theta: float) -> float:
            charge = penalty.at(theta * hyperplane.coef, {})
            return -math.inf if charge.violation > 1e-9 else -self.tilted(side, theta * values)[0] - charge.value

        thetas = np.append(0.0, np.geomspace(1e-9, STEEPEST, 40)) / (abs(values).max() or 1.0) / 2
        for attempt in range(12):
            rates = np.array(list(map(rate, thetas)))
            if (at := int(rates.argmax())) == 40 and not attempt and rates[-1] > rates[-2] + 1:
                return math.inf
            thetas = np.linspace(thetas[max(at - 1, 0)], thetas[min(at + 1, len(thetas) - 1)], 9)
        return float(rates.max())
