"""The universal test of a path against a chain."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.chains import Chain, pairs_of, transitions
from ..model.distributions import Distribution
from ..model.features import indicators
from ..model.points import Alphabet
from ..numerics.floats import Array
from ..numerics.markov import conditional_divergence, poisson, route, stationary, tilt
from ..numerics.progress import progress, tick
from ..programs.program import Program
from ..quantities.divergence import mismatched_divergence
from .calibration import CHI_SQUARE, chi_square_tail, critical_draw, simulated_pvalue
from .path_counts import BLOCK_CELLS, on_states, simulated
from .result import NullDistribution, Outcome, UniversalResult, Verdicts
from .statistic import ChiSquare, LawStatistic
from .tallies import generator
from .universal import UniversalTest

MAX_WORK = 3_000_000  # pairs × features²
CACHED_DRAWS = 256
NO_SPREAD = 1e-11  # the long-run standard deviation of a direction in which the features only add up to a constant
SETTLED = 1e-12  # the gain that a Newton step must promise, and the damping of its Hessian
DIVERGED = 1e6  # a log-eigenvector this large belongs to a path on the edge of those possible


class ChainStatistic(LawStatistic):
    """U = D^MM(transitions ‖ chain), for many paths at once."""

    def __init__(self, chain: Chain, features: Any, ridge: float) -> None:
        self.chain = chain
        self.states, self.moves = on_states(chain, "null")
        super().__init__(Distribution(chain.points, chain.weights), features, ridge)
        self._routes: dict[tuple[int, int], Array] = {}
        if not self.is_kl and self.moves.size * self.rows.shape[1] ** 2 > MAX_WORK:
            raise InputError(
                f"{len(self.states)} states and {self.rows.shape[1]:,} features are too many to simulate: "
                "use fewer features, or indicators() with no ridge."
            )

    def program(self, sample: Distribution) -> Program:
        return mismatched_divergence(sample, self.chain, self.stated, self.ridge)

    def of_paths(self, counts: Array, firsts: Array, lasts: Array) -> Array:
        """Each path is closed as the factory closes it."""
        for ends in set(keys := list(zip(lasts.tolist(), firsts.tolist(), strict=True))) - set(self._routes):
            self._routes[ends] = np.flatnonzero(route([self.moves], *ends))
        closed = counts.reshape(len(counts), -1).copy()
        for row, ends in zip(closed, keys, strict=True):
            row[self._routes[ends]] += 1
        if self.is_kl:
            return np.maximum(conditional_divergence(closed.reshape(counts.shape), self.moves), 0.0)
        psi, _ = self._whitened
        means = closed @ psi.reshape(self.moves.size, -1) / closed.sum(axis=1, keepdims=True)
        parts = np.array_split(means, len(means) * psi.size // BLOCK_CELLS + 1)
        return np.concatenate([self._maximised(part) for part in parts if len(part)])

    def _spread(self, chains: Array, psi: Array) -> tuple[Array, Array, Array]:
        """Under each chain: the law of pairs; ψ's mean; and ψ less that, levelled to have mean 0 from every state."""
        system = poisson(chains)
        states = np.linalg.solve(system.swapaxes(-1, -2), np.ones((*chains.shape[:-1], 1)) / len(psi))
        ahead = np.einsum("bxy,xyd->bxd", chains, psi)
        mean = (states * ahead).sum(axis=1, keepdims=True)
        u = np.linalg.solve(system, ahead - mean)
        return np.maximum(states, 0.0) * chains, mean[:, 0], psi - mean[:, None] + u[:, None] - u[:, :, None]

    @cached_property
    def _whitened(self) -> tuple[Array, Array]:
        """The features in a basis whose long-run covariance is the identity, and the ridge there."""
        allowed = self.moves > 0
        rows = self.features.rows(pairs_of(self.states)[allowed.ravel()], "null")
        rows = rows - stationary(self.moves)[allowed] @ rows
        units = np.where(abs(rows).max(axis=0) > 0, abs(rows).max(axis=0), 1.0)
        psi = np.zeros((*allowed.shape, len(units)))
        psi[allowed] = rows / units
        pairs, _, levelled = (part[0] for part in self._spread(self.moves[None], psi))
        _, sizes, axes = np.linalg.svd(np.sqrt(pairs[allowed])[:, None] * levelled[allowed], full_matrices=False)
        kept = sizes > NO_SPREAD
        basis = axes[kept].T / sizes[kept]
        stated = basis / units[:, None]
        if self.ridge and len(stated) > kept.sum():  # the least norm among coefficients of the same function
            idle = np.linalg.qr(np.linalg.svd(axes[kept])[2][kept.sum() :].T / units[:, None])[0]
            stated = stated - idle @ (idle.T @ stated)
        return psi @ basis, self.ridge * stated.T @ stated

    def _maximised(self, means: Array) -> Array:
        """Newton's method, whose steps change no move's log-chance by more than 2. Each iterate is a lower bound."""
        (psi, ridge), values, left = self._whitened, np.zeros(len(means)), np.arange(len(means))
        logs, allowed = np.log(self.moves, where=self.moves > 0, out=np.full(self.moves.shape, -np.inf)), self.moves > 0
        r, v = np.zeros(means.shape), np.zeros((len(means), len(psi)))
        for _ in range(60 if means.shape[1] else 0):
            tick()
            tilted = logs + np.moveaxis(psi @ r.T, -1, 0)
            for _ in range(3):
                sums, chains = tilt(tilted, v)
                v = v + np.linalg.solve(poisson(chains), (sums - sums.mean(axis=1, keepdims=True))[..., None])[..., 0]
            sums, chains = tilt(tilted, v)
            values[left] = np.fmax(values[left], (r * (means[left] - r @ ridge / 2)).sum(axis=1) - sums.max(axis=1))
            pairs, mean, levelled = self._spread(chains, psi)
            slope, rows = means[left] - mean - r @ ridge, levelled[:, allowed]
            hessian = (rows * pairs[:, allowed, None]).swapaxes(1, 2) @ rows + ridge + SETTLED * np.eye(len(ridge))
            step = np.linalg.solve(hessian, slope[..., None])
            going = ((slope * step[..., 0]).sum(axis=1) > SETTLED) & (abs(v).max(axis=1) < DIVERGED)
            r = r + step[..., 0] / np.maximum(abs(rows @ step).max(axis=1) / 2, 1.0)
            if not len(left := left[going]):
                break
            r, v = r[going], v[going]
        return values

    def limit(self, sample: Distribution | None = None) -> ChiSquare:
        if self.is_kl:
            return ChiSquare(int(np.count_nonzero(self.moves)) - len(self.moves))
        shares = 1 / (1 + np.linalg.eigvalsh(self._whitened[1]))
        return ChiSquare.matching(float(shares.sum()), float(shares @ shares))


class ChainTest(UniversalTest):
    """What `UniversalTest` is for a chain. It simulates from the sample's own first state, so any start will do."""

    null: Chain
    statistic: ChainStatistic

    @staticmethod
    def takes(null: Any) -> bool:
        return isinstance(null, Chain)

    def _state(self, null: Any, features: Any, ridge: float | None) -> None:
        if null.n is not None:
            raise InputError(
                "null is the transitions of one path, and a test needs a chain that is known exactly: give markov(). "
                "markov(null.matrix, null.states) will do only if that path is far longer than the sample."
            )
        if self.independent:
            raise InputError("independent is True, but the null is a chain: leave it out.")
        self.statistic = ChainStatistic(null, indicators() if features is None else features, self.ridge)
        self._draws: dict[tuple[int, int], Array] = {}

    def _resamples(self, given: int | None) -> int:
        return super()._resamples(max(999, min(math.ceil(20 / self.alpha) - 1, 10**6)) if given is None else given)

    def _read(self, sample: Any, name: str = "sample") -> Chain:
        path = sample if isinstance(sample, Distribution) else transitions(sample)
        if not isinstance(path, Chain) or path.ends is None:
            raise InputError(f"{name} has no order, and the null is a chain: pass the path, or its transitions().")
        assert self.statistic.layout is not None
        self.statistic.layout.conform(path.points, name)
        return path

    def _counted(self, path: Chain) -> tuple[Array, Array, Array]:
        at, size = Alphabet(self.statistic.states).locate(path.states), len(self.statistic.states)
        counts = np.zeros((1, size, size))
        counts[0][np.ix_(at, at)] = path.table
        first, last = at[list(path.ends or ())]
        return counts, np.array([first]), np.array([last])

    def test(self, sample: Any) -> UniversalResult:
        """Test a path, or its `transitions`."""
        return self.run(self._read(sample), None)

    def value(self, sample: Any) -> float:
        if self.impossible(sample.support).any():
            return math.inf
        return float(self.statistic.of_paths(*self._counted(sample))[0])

    def statistics(self, batches: Any) -> Array:
        return np.array([self.value(self._read(path, f"batches[{k}]")) for k, path in enumerate(batches)])

    def draws(self, n: int, first: int) -> Array:
        """U under the null, in increasing order."""
        if (found := self._draws.get((n, first))) is None:
            rng, starts = generator(self._seed, f"paths from {first}", n), np.full(self.resamples, first)
            with progress("simulating the null"):
                parts = [self.statistic.of_paths(*part) for part in simulated(self.statistic.moves, starts, n, rng)]
            found = np.sort(np.concatenate(parts))
            self._draws = dict([*self._draws.items(), ((n, first), found)][-CACHED_DRAWS:])
        return found

    def _outcome(self, sample: Any, value: float, independent: bool | None) -> tuple[Outcome, tuple[float, ...]]:
        if self.calibration == "chi2":
            return Outcome(chi_square_tail(self.statistic.limit(), 2 * sample.n * value), CHI_SQUARE), ()
        draws = self.draws(sample.n, int(self._counted(sample)[1][0]))
        return Outcome(simulated_pvalue(draws, value), "Monte Carlo", len(draws)), ()

    @property
    def has_critical_value(self) -> bool:
        return self.calibration != "auto"  # a simulated one depends on the first state

    def level(self, n: int, first: int) -> float:
        if (level := self.critical_value(n)) is not None:
            return level
        return critical_draw(self.draws(n, first), self.alpha)

    def draws_behind(self, sample: Any, outcome: Outcome) -> NullDistribution:
        first = max(int(Alphabet(self.statistic.states).locate(sample.states)[sample.ends[0]]), 0)
        scale = 2 * sample.n
        draws = self.draws(sample.n, first) if self.calibration != "chi2" else np.zeros(0)
        return NullDistribution(scale * draws, scale * self.value(sample), *self.statistic.limit(), "simulated null")

    def verdicts(self, result: Any) -> Verdicts:
        """The test is of the next state, given the previous one."""
        what = "moves that the null forbids" if result.forbidden else "the chances of the moves"
        return Verdicts(np.array([1.0, result.pvalue]), np.array([False, result.reject]), ["", what * result.reject])

    def statistic_for(self, sample: Distribution) -> ChainStatistic:
        return self.statistic
