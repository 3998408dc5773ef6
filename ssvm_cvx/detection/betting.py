"""A p-value that holds for every member of a moment class, at every n.

Any ℓ = 1 + λ·(ψ − moments) that is non-negative on the support has mean at most 1 under every member, and
Gaffke's test of such a mean is valid for every law. One constraint leaves only two directions λ to try, so
nothing is missed. With more, α is shared between fixed directions, a direction learnt on one half of the
sample and tested on the other, and a bound on the tail of U itself.
"""

import itertools
import math
import zlib

import numpy as np

from ..model.distributions import Distribution
from ..model.points import take
from ..numerics.cloud import Cloud, uniform
from ..numerics.floats import Array
from ..numerics.tolerances import SUMMED, TINY
from ..programs.program import Program
from ..solvers.batches import BatchSolver
from .statistic import ClassStatistic
from .tallies import generator, repeats, sample_of

MAX_EXACT = 10_000  # observations; the exact recursion is quadratic in them
FIXED_SHARE, LEARNT_SHARE, BOUND_SHARE = 0.8, 0.18, 0.02
NO_EDGE = 1e-3  # standard errors: a mean gain so small is not worth a bet
SPANNED = 1e-7  # of its size: what is left of an axis that the earlier ones span


def gaffke(gains: Array, seen: Array) -> float:
    """P(Σ gainᵢEᵢ ≤ E₀), for one standard exponential Eᵢ for each observation. Gains are ℓ − 1, so at least −1.

    For an ℓ with two values, one of them 0, this is the binomial test.
    """
    if seen.sum() > MAX_EXACT:
        return _saddlepoint(gains, seen)
    gains = np.repeat(gains, seen)
    wins, losses = gains[gains > 0], np.append(-gains[gains < 0], 1.0)[::-1]
    # Two queues of exponential clocks race. chance[j] is the probability that j of the wins' clocks have rung.
    chance, first = np.eye(1, len(wins) + 1)[0], 0
    for step in range(len(wins) + len(losses) - 1):
        first, last = max(step - len(losses) + 1, 0), min(step + 1, len(wins))
        loss = losses[len(losses) - 1 - step + first : len(losses) - 1 - step + last]
        moved = chance[first:last] * loss / (loss + wins[first:last])
        chance[first:last] -= moved
        chance[first + 1 : last + 1] += moved
    return float(chance[-1])


def _saddlepoint(gains: Array, seen: Array) -> float:
    """Lugannani and Rice's approximation of the same probability."""
    from scipy.optimize import brentq
    from scipy.special import erfcx

    gains, seen = np.append(gains, -1.0), np.append(seen, 1)
    if seen @ gains <= NO_EDGE * math.sqrt(seen @ gains**2):
        return 1.0
    bet = brentq(lambda s: seen @ (gains / (1 + s * gains)), 0.0, 1 - 0.1 / seen.sum(), xtol=TINY, rtol=1e-12)
    log_wealth = max(float(seen @ np.log1p(bet * gains)), 1e-12)
    root, curvature = math.sqrt(2 * log_wealth), bet * math.sqrt(seen @ (gains / (1 + bet * gains)) ** 2)
    mills = erfcx(root / math.sqrt(2)) / 2 + (1 / curvature - 1 / root) / math.sqrt(2 * math.pi)
    return float(np.clip(math.exp(-log_wealth) * mills, 0.0, 1.0))


class Betting:
    """The directions are fixed by the class alone, before any sample is seen."""

    def __init__(self, statistic: ClassStatistic, seed: int) -> None:
        assert statistic.working is not None
        self.statistic, self.seed, self.working = statistic, seed, statistic.working
        axes = self._axes()
        pairs = [a + b for a, b in itertools.combinations(axes, 2)] if len(axes) <= 6 else []
        self.is_complete = statistic.limit().degrees_of_freedom <= 1
        groups = [self._bets(axes), [] if self.is_complete else self._bets(pairs)]
        shares = np.array([0.65, 0.35] if groups[1] else [1.0, 0.0]) * (1.0 if self.is_complete else FIXED_SHARE)
        self.bets = [(bet, share / len(group)) for group, share in zip(groups, shares, strict=True) for bet in group]

    def _axes(self) -> list[Array]:
        """One direction for each constraint and sign. Exact moments are made uncorrelated under a central member."""
        members, loose = self.working.members, self.working.loose
        excess = members.excess[self.working.inside]
        exact, weights = excess[:, ~loose], uniform(len(excess))
        if exact.size:
            cloud = Cloud(exact, weights)
            weights = cloud.tilted_weights(BatchSolver(cloud).solve(np.zeros((1, exact.shape[1]))).coefs[0])
        rows = excess * np.sqrt(weights)[:, None]
        axes: list[Array] = []
        basis = np.zeros((0, len(loose)))
        for axis, is_loose in zip(np.eye(len(loose)), loose, strict=True):
            size = np.linalg.norm(rows @ axis)
            if not is_loose:
                axis = axis - basis @ (rows.T @ (rows @ axis)) @ basis
            if (length := np.linalg.norm(rows @ axis)) > SPANNED * size:
                axes += [axis / length] if is_loose else [axis / length, -axis / length]
                basis = basis if is_loose else np.vstack([basis, axis / length])
        return axes

    def _bets(self, directions: list[Array]) -> list[Array]:
        """The largest multiple of each direction that keeps ℓ non-negative, where ℓ is not just 1 or less."""
        members, bets = self.working.members, []
        size = abs(members.excess).max(axis=0) + abs(members.limits.centre) + members.limits.blur
        for direction in directions:
            (least, most), rounding = self.statistic.span(direction), SUMMED * float(size @ abs(direction))
            if most > rounding and least < -rounding:
                bets.append(direction / (rounding - least * (1 + SUMMED)))
        return bets

    def pvalue(self, sample: Distribution, value: float, effect: float = 1.0) -> float:
        """`value` is the sample's U. If `effect` rows are worth one observation, the p-value is approximate."""
        seen, excess = repeats(sample, "sample"), self.statistic.directions(sample.support)
        seen = seen if effect == 1 else seen / effect
        n = float(seen.sum())
        trials = [(excess @ bet, seen, share) for bet, share in self.bets]
        bound = 1.0
        if not self.is_complete:
            bound = math.exp(min(1 + excess.shape[1] * math.log1p(n) - n * value - math.log(BOUND_SHARE), 0.0))
            if n * value > 4 and 4 <= n < 10**9 and effect == 1:  # skipping a trial can only raise the p-value
                trials += self._learnt(sample, seen, excess)
        if not trials:
            return bound
        gains, seen, share = min(trials, key=lambda trial: _saddlepoint(trial[0], trial[1]) / trial[2])
        return max(min((gaffke if effect == 1 else _saddlepoint)(gains, seen) / share, bound), math.ulp(0.0))

    def _learnt(self, sample: Distribution, seen: Array, excess: Array) -> list[tuple[Array, Array, float]]:
        # Equal rows are merged and sorted, so that the halves do not depend on the order of the observations.
        _, first, codes = np.unique(excess, axis=0, return_index=True, return_inverse=True)
        points, seen = take(sample.support, first), np.bincount(codes.ravel(), seen).astype(np.int64)
        # The halves must be random for each seed too, so the draws depend on the data.
        rng = generator(self.seed, "halves", zlib.crc32(seen.tobytes() + np.frexp(excess[first])[0].round(3).tobytes()))
        half = rng.multivariate_hypergeometric(seen, int(seen.sum()) // 2)
        halves, trials = np.array([half, seen - half]), []
        for side in (0, 1):
            quantity = self.statistic.program(sample_of(points, halves, side)).quantity
            direction = Program(quantity.with_a_norm()).solve().certificate.primal["lambda"]  # a band has no λ
            for bet in self._bets([np.where(self.working.loose, np.maximum(direction, 0.0), direction)]):
                trials.append((excess[first] @ bet, halves[1 - side], LEARNT_SHARE / 2))
        return trials
