"""Neyman and Pearson's test of n observations of two densities: a threshold on the summed log-likelihood ratio.

Each cell of the line scores its log-ratio, rounded to a lattice, and the scores' sum has the law of a convolution. So
the error rates are those of the very test that is returned. Rounding costs power only to second order, and the
lattice and the cells are halved until the value settles.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..forms.terms import Penalty
from ..model.distributions import Distribution
from ..model.maps import Indicators
from ..numerics.convolution import TooLongError, log_masses_of_sum
from ..numerics.floats import Array
from ..results.certificate import Evidence
from ..results.hyperplane import Hyperplane
from .cells import ROUNDING, Binned
from .lemma import Lemma
from .refined import Settled

MAX_N = 20_000
RESOLUTIONS = (250, 500, 1_000, 2_000, 4_000, 8_000, 16_000)  # lattice points to a standard deviation of the log-ratio
FIXED_RESOLUTION = 2_000  # under a restriction
ENOUGH = 8e-7  # of the value: the most that the last halving may have changed it by
CELLS_A_POINT = 8
DECISIVE = 40.0  # nats: an observation that is so much likelier under one law is taken to rule the other out
USUAL_ALPHA = 1e-4  # down to this level, the threshold is in the bulk of the sum under H₀
RUNS, FIXED_RUNS = 1_000, 4_000  # of sums: without a restriction, and with one
FURTHEST = 6.4  # the normal score to which they reach


class Sums:
    """The outcomes are: H₁ is ruled out; some runs of sums, from the lowest up; and H₀ is ruled out."""

    def __init__(self, features: Indicators, masses: Array, n: int, resolution: int, alpha: float | None) -> None:
        """With a level, the sum at its threshold is an outcome of its own."""
        self.features, self.n, self.masses = features, n, masses
        ratios = np.nan_to_num(np.log(masses[1]) - np.log(masses[0]), nan=0.0, posinf=np.inf, neginf=-np.inf)
        usual = np.quantile(ratios, 0.5, weights=masses[0], method="inverted_cdf")
        self.is_top = ratios > DECISIVE - math.log(max(alpha or 1.0, 1e-250))
        self.is_bottom = ratios < max(min(usual, 0.0), -600.0) - DECISIVE
        is_live = ~(self.is_top | self.is_bottom) & masses.all(axis=0)
        self.scores, self.origin, self.step = np.zeros(len(ratios), int), 0.0, 1.0
        self.tops, middle = np.zeros(1, int), np.full((2, 2), -np.inf)
        beyond = [np.minimum(masses[:, side].sum(axis=1), 1.0) for side in (self.is_top, ~is_live)]
        untopped, inside = (n * np.log1p(-mass) for mass in beyond)
        top = np.log(-np.expm1(untopped))
        bottom = np.nan_to_num(
            untopped + np.log(-np.expm1(np.fmin(inside - untopped, 0.0))), nan=-np.inf, neginf=-np.inf
        )
        if is_live.any():
            self.origin, self.step = _lattice(ratios[is_live], np.sqrt(masses[:, is_live]).prod(axis=0), resolution)
            self.scores[is_live] = np.round((ratios[is_live] - self.origin) / self.step)
            self.tops, middle = self._runs(self.scores[is_live], masses[:, is_live], alpha, top[0])
            for k, end in ((0, 0), (1, -1)):  # each law's mass beyond the convolution's reach
                rest = math.exp(inside[k]) - np.exp(np.delete(middle[k], end)).sum()
                middle[k, end] = math.log(rest) if rest > ROUNDING else middle[k, end]
        self.logs = np.column_stack([bottom, middle, top])

    def _runs(self, scores: Array, masses: Array, alpha: float | None, spent: float) -> tuple[Array, Array]:
        """The highest sum of each run but the last, and the logs of the runs' two chances."""
        from scipy.special import ndtr

        share = _share(scores * self.step, masses[0], self.n, alpha)
        found = [log_masses_of_sum(scores, masses[k], self.n, (share - k) * self.step) for k in (0, 1)]
        first, last = min(start for start, _ in found), max(start + len(logs) for start, logs in found)
        logs = np.full((2, last - first + 1), -np.inf)
        for k, (start, own) in enumerate(found):
            logs[k, start - first : start - first + len(own)] = own
        tilted = logs[0] + share * self.step * np.arange(logs.shape[1])
        below = np.cumsum(np.exp(tilted - tilted.max()))
        tops = np.searchsorted(
            below, below[-1] * ndtr(np.linspace(-FURTHEST, FURTHEST, FIXED_RUNS if alpha is None else RUNS))
        )
        if alpha is not None:
            above = np.logaddexp(np.logaddexp.accumulate(logs[0, ::-1])[::-1], spent)
            tops = np.append(tops, ((above > np.log(alpha)).sum() - np.arange(3)).clip(tops[0], tops[-1]))
        tops = np.unique(tops)
        return first + tops, np.logaddexp.reduceat(logs, np.append(0, tops + 1), axis=1)

    @property
    def outcomes(self) -> Array:
        """The highest summed log-likelihood ratio of each."""
        return np.concatenate([[-np.inf], self.tops * self.step + self.n * self.origin, [np.finfo(float).max, np.inf]])

    def outcome(self, cells: Array, seen: Array) -> int:
        if self.is_top[cells].any() or self.is_bottom[cells].any():
            return -1 if self.is_top[cells].any() else 0
        return 1 + int(np.searchsorted(self.tops, seen @ self.scores[cells]))

    def hyperplane(self, is_alarm: Array) -> Hyperplane:
        """It decides H₁ above the highest outcome that is no alarm."""
        last = int(np.flatnonzero(np.append(True, ~is_alarm[1:-1]))[-1])
        ends = np.concatenate([[self.n * self.scores.min() - 1], self.tops, [self.n * self.scores.max()]])
        normal, cells = self.origin + self.step * self.scores, self.features.alphabet
        level = self.origin + self.step * (ends[last] + 0.5) / self.n
        null, alternative = (cells.only(~out) for out in (self.is_top & is_alarm[-1], self.is_bottom))  # type: ignore[attr-defined]
        return Hyperplane(self.features, normal, 0 * normal, float(level), null=null, alternative=alternative)


def _lattice(ratios: Array, weights: Array, resolution: int) -> tuple[float, float]:
    """An origin and a step. Ratios that are on a lattice already, as those of two Poisson laws are, keep theirs."""
    ratios, weights = ratios[order := np.argsort(-weights)], weights[order] / weights.sum()
    gaps = ratios - ratios[0]
    step = next(iter(abs(gaps[abs(gaps) > 1e-9])), 1.0)
    spread = math.sqrt(weights @ (gaps - weights @ gaps) ** 2) / resolution
    is_lattice = step > spread and weights @ abs(gaps / step - np.round(gaps / step)) < 1e-9
    return float(ratios[0]), float(step if is_lattice else max(spread, 1e-12))


def _share(ratios: Array, masses: Array, n: int, alpha: float | None) -> float:
    """How far from H₀ towards H₁ the law lies that has its bulk at the threshold, by Chernoff's bound."""
    if alpha is None or alpha >= USUAL_ALPHA:
        return 0.0
    shares = np.linspace(0, 1, 41) ** 3
    logs = np.log(masses) + shares[:, None] * ratios
    scales = np.logaddexp.reduce(logs, axis=1)
    rates = shares * (np.exp(logs - scales[:, None]) @ ratios) - scales
    return float(np.interp(-np.log(alpha), n * rates, shares))


class Summed(Lemma):
    """The lemma, on outcomes whose order is known even where their chances underflow."""

    def __init__(self, kind: Any, sums: Sums, laws: Any, alpha: float, restriction: Penalty) -> None:
        self.sums, self._laws = sums, tuple(laws)
        chances = zip(("h0", "h1"), np.exp(sums.logs), strict=True)
        given = {name: Distribution(np.arange(len(p)), p / p.sum()) for name, p in chances}
        super().__init__(kind, given, alpha=alpha, n=1, restriction=restriction)

    @cached_property
    def ranking(self) -> tuple[Array, Array, Array]:
        logs = self.sums.logs[:, ::-1]
        with np.errstate(invalid="ignore"):
            ratios = np.where(np.isneginf(logs[0]), np.inf, logs[1] - logs[0])
        ratios[np.isneginf(np.logaddexp.accumulate(logs[1, ::-1])[::-1])] = -np.inf
        return np.arange(len(ratios))[::-1], ratios, logs

    @cached_property
    def symbols(self) -> Any:
        return self.sums.features, None

    def members(self, evidence: Evidence) -> tuple[Distribution, ...]:
        return self._laws


class OverSums(Binned):
    def __init__(
        self, kind: Any, given: Mapping[str, Any], alpha: float, n: int, restriction: Penalty, is_fixed: bool
    ) -> None:
        """A restriction is about outcomes that are fixed, and do not depend on the level."""
        if n > MAX_N:
            raise InputError(f"n is {n:,}, and for densities the limit is {MAX_N:,}: use error_exponent.")
        super().__init__(kind, given, None, None, False)
        self.alpha, self.n, self.restriction, self.is_fixed = alpha, n, restriction, is_fixed
        try:
            self.first = self._summed(FIXED_RESOLUTION if is_fixed else RESOLUTIONS[0])
        except TooLongError:
            raise InputError(
                f"under a heavy tail, the log-likelihood ratio of {n:,} observations has too many values to list: "
                "lower n, or use error_exponent."
            ) from None

    @property
    def caveat(self) -> str:  # type: ignore[override]
        if not self.is_fixed:
            return ""
        return (
            "the test is constant on each of the runs of rounded log-likelihood ratios that are its outcomes, and "
            "the bracket does not cover what other tests could gain"
        )

    def _summed(self, resolution: int) -> Summed:
        edges = self.edges
        for budget in (resolution, CELLS_A_POINT * resolution) if self.is_smooth else ():
            edges = self.finer(edges, budget)
        laws, features = self.on(edges)
        with np.errstate(all="ignore"):
            sums = Sums(features, self.binned(edges), self.n, resolution, None if self.is_fixed else self.alpha)
        return Summed(self.kind, sums, laws.values(), self.alpha, self.restriction)

    def settle(self) -> Settled:
        if self.is_fixed:
            return Settled(self.first, ROUNDING)
        method, found, change = self.first, self.solved(self.first, 1e-8, 1e-4), math.inf
        for resolution in RESOLUTIONS[1:]:
            try:
                outcome = self.solved(finer := self._summed(resolution), 1e-8, 1e-4)
            except TooLongError:
                break
            change = abs(outcome.bounds.value - found.bounds.value) if found and outcome else math.inf
            method, found = finer, outcome
            if found and change <= ENOUGH * found.bounds.value:
                break
        if found is None or change == math.inf:
            raise self.failure("under a heavy tail, its log-likelihood ratio has too many values to list: lower n")
        # The loss falls fourfold at each halving, so about a third of the last change is left.
        rounding = (ROUNDING + 1e-14 * self.n) * found.bounds.value
        error = change / 2 + rounding + self.n * math.exp(-DECISIVE) * method.sums.is_bottom.any()
        return Settled(method, error, rounding, found)
