"""Randomised tests of n observations. The coefficients are the chances φ of deciding H₁, one for each outcome."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from ..errors import InputError
from ..forms.expressions import Variable
from ..forms.form import Points
from ..forms.terms import Penalty
from ..hypotheses.base import Rivalry
from ..hypotheses.law_set import LawSet, Space
from ..model.distributions import Distribution, check_distribution
from ..model.exactly import law_of
from ..model.features import indicators
from ..model.points import Alphabet, take
from ..model.sides import sides
from ..numerics.floats import NEGLIGIBLE, Array
from ..proof.claim import Problem
from ..results.certificate import Bounds, Evidence
from .two_hypotheses import TwoHypotheses

MAX_TYPES = 200_000
MAX_TYPE_CELLS = 2_000_000
SURE = 1e-9  # a solver's chance this near to 0 or 1 is rounded to it


@dataclass(frozen=True, eq=False, kw_only=True)
class Level(Rivalry):
    alpha: float


class Types:
    """The tallies that n observations of two laws can have, with the log of each one's chance under both."""

    def __init__(self, laws: Mapping[str, Distribution], n: int) -> None:
        from scipy.special import gammaln, xlogy

        space = Space([law.points for law in laws.values()])
        masses = np.array([space.masses(law) for law in laws.values()])
        self.alphabet = Alphabet(take(space.alphabet.symbols, masses.any(axis=0)))
        masses, size = masses[:, masses.any(axis=0)], len(self.alphabet)
        count = math.comb(n + size - 1, n) if min(n, size - 1) < 40 else math.inf
        if max(count, n + 1) > MAX_TYPES or count * size > MAX_TYPE_CELLS:
            raise InputError(
                f"{n:,} observations of {size:,} symbols have too many types to list (the limits are {MAX_TYPES:,} "
                f"types, and {MAX_TYPE_CELLS:,} for types × symbols): lower n, group the symbols, or use "
                "error_exponent, whose test has bounds at every n."
            )
        self.laws = laws
        dividers = np.array(list(combinations(range(n + size - 1), size - 1)), int)
        self.tallies = np.diff(dividers, prepend=-1, append=n + size - 1, axis=1) - 1
        ways = gammaln(n + 1) - gammaln(self.tallies + 1).sum(axis=1)
        self.logs = np.array([ways + xlogy(self.tallies, p).sum(axis=1) for p in masses])
        self.masses = masses


class Lemma(TwoHypotheses):
    """For two single laws, NEWTON is Neyman and Pearson's lemma: it sorts the outcomes by their likelihood ratio."""

    is_minimum = True

    def __init__(
        self, kind: Any, given: Mapping[str, Any], cells: Any = None, *, alpha: float, n: int, restriction: Penalty
    ) -> None:
        self.alpha, self.n, self.types = alpha, n, None
        if n > 1:
            if any(isinstance(h, LawSet) for h in given.values()):
                raise InputError(
                    f"n is {n}, but for sets of laws neyman_pearson takes one observation: use n=1 or, for any n, "
                    "error_exponent or MinimaxTest."
                )
            self.types = Types({name: check_distribution(law, name) for name, law in given.items()}, n)
            chances = zip(given, np.exp(self.types.logs), strict=True)
            given = {name: Distribution(np.arange(len(p)), p / p.sum()) for name, p in chances}
        super().__init__(kind, given, cells or indicators(), None, 0.0, restriction)

    def rivalry(self, rows: Any, width: int, listed: Array | None) -> Level:
        return Level(**vars(super().rivalry(rows, width, listed)), alpha=self.alpha)

    def masses(self, evidence: Evidence) -> Array:
        """Of the two members, at each outcome."""
        return np.array([self.member(k, evidence) @ side.cloud.rows for k, side in enumerate(self.sides)])

    @cached_property
    def ranking(self) -> tuple[Array, Array, Array]:
        """Of two single laws: each outcome's rank, from the highest likelihood ratio down; each rank's log ratio; and
        the logs of its two chances. Ratios that agree to within rounding have one rank."""
        masses = self.masses(Evidence()) if self.types is None else self.types.masses
        with np.errstate(all="ignore"):
            logs = np.log(masses) if self.types is None else self.types.logs
            ratios, sizes = (
                np.log(masses[1]) - np.log(masses[0]),
                1 + np.nan_to_num(abs(np.log(masses)), posinf=0).sum(0),
            )
            if self.types is not None:
                finite = self.types.tallies @ np.where(np.isfinite(ratios), ratios, 0.0)
                ratios = np.where(np.isfinite(logs).all(axis=0), finite, logs[1] - logs[0])
                sizes = self.types.tallies @ sizes
            ratios = np.where(np.isnan(ratios), -np.inf, ratios)
            order = np.argsort(-ratios, kind="stable")
            starts = np.append(True, -np.diff(ratios[order]) > NEGLIGIBLE * sizes[order][1:])
        at, ranks = np.flatnonzero(starts), np.empty(len(order), int)
        ranks[order] = np.cumsum(starts) - 1
        return ranks, ratios[order][at], np.logaddexp.reduceat(logs[:, order], at, axis=1)

    def newton(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        if self.placed or self.restriction:
            return super().newton(max_steps, tol)
        ranks, ratios, logs = self.ranking
        spent, level = np.logaddexp.accumulate(logs[0]), np.log(self.alpha)
        useful = int((ratios > -np.inf).sum())  # where H₁ has no mass, an alarm gains nothing
        last = useful if self.alpha == 1 else int(np.searchsorted(spent[:useful], level, side="right"))
        phi, log_lambda = 1.0 * (ranks < last), -math.inf
        if last < useful:
            left = np.exp(level - logs[0, last]) - (np.exp(spent[last - 1] - logs[0, last]) if last else 0.0)
            phi[ranks == last], log_lambda = np.clip(left, 0.0, 1.0), float(ratios[last])
        return Evidence({"r": phi}, {"lambda": float(np.exp(log_lambda)), "log_lambda": log_lambda}), 1

    def read(self, primal: Points, dual: Points, listed: Array) -> Evidence:
        """H₀'s variables in the dual are λ times a member's."""
        price = max(float(dual["lambda"][0]), 0.0)
        scaled = {node.name for node in self.for_solver(listed).h0.member.walk() if isinstance(node, Variable)}
        point: dict[str, Any] = {
            name: value / max(price, 1e-100) if name in scaled else value for name, value in dual.items()
        }
        point |= {"lambda": price, "log_lambda": float(np.log(price))}
        return super().read({**primal, "r": primal["phi"]}, point, listed)

    def pulled(self, evidence: Evidence, share: float) -> Evidence:
        is_ours = "phi" not in evidence.primal
        r = np.clip(self.coefficients(evidence), 0.0, 1.0)
        if not (is_ours or self.restriction):
            r = np.where(r < SURE, 0.0, np.where(r > 1 - SURE, 1.0, r))
        return super().pulled(self.with_coefficients(evidence, r), share)

    def bracketed(self, lower: float, upper: float, evidence: Evidence) -> Bounds:
        return Bounds(lower, upper, upper if self.restriction else min(upper, 1.0))

    def problem(self, evidence: Evidence) -> Problem:
        problem = replace(super().problem(evidence), alpha=self.alpha, n=self.n)
        if self.types is None:
            return problem
        first, second = (law_of(side, self.symbols[0]) for side in self.symbols[1])
        return replace(problem, hypotheses=(first, second))

    @cached_property
    def symbols(self) -> Any:
        """The indicators of one observation, and both sides' rows."""
        if self.types is None:
            return self.features, self.sides
        everywhere = Distribution(self.types.alphabet.symbols, self.types.masses.mean(axis=0))
        features = sides(indicators(), {"h0": everywhere}, span_only=True)[0]
        laws = {
            name: replace(law, points=law.support, weights=law.weights[law.weights > 0])
            for name, law in self.types.laws.items()
        }
        return sides(features, laws, span_only=True)

    def found(self, evidence: Evidence, bounds: Bounds) -> Evidence:
        return evidence

    def members(self, evidence: Evidence) -> tuple[Distribution, ...]:
        if self.types is not None:
            return tuple(self.types.laws.values())
        weights = [np.maximum(self.member(k, evidence), 0.0) for k in (0, 1)]
        return tuple(
            side.reweighted(weights[k] / weights[k].sum()) if k in self.placed else side.law
            for k, side in enumerate(self.sides)
        )
