"""The shortcut for two chains with no penalty: Newton's method on spectral radii, and a bracket in doubles."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..hypotheses.regions import DOUBT
from ..numerics.agreement import Duals
from ..numerics.feasibility import DEPENDENT
from ..numerics.floats import EPS, MEAN_ERROR, ROUNDING, Array, dot_error, relative_entropy, reserve
from ..numerics.markov import mean_between, moves, row_log_sums, stationary, unreached
from ..numerics.pair import SIGNS
from ..numerics.rounding import scores_and_doubt
from ..results.certificate import Evidence
from ..solvers.chains import TiltedChain, solve
from .shortcut import Shortcut

MAX_STEPS = 60
FADED = 1e-3  # a ρ that is on its way to 0
MAX_WIDTH = 200
SPARE = 100  # times the usual reserve of η: a law of pairs has many more equations to meet


class Perron(Shortcut):
    @staticmethod
    def serves(method: Any) -> bool:
        is_narrow = method.is_sparse or (method.pair is not None and method.shape[1] <= MAX_WIDTH)
        return is_narrow and not (method.ridge or method.restriction)

    def _table(self, side: int, values: Array) -> Array:
        """Values along the last axis, one for each allowed move, as tables on all the states."""
        allowed = self.method.whole[side] > 0
        if allowed.all():
            return values.reshape(*values.shape[:-1], *allowed.shape)
        found = np.zeros((*values.shape[:-1], *allowed.shape))
        found[..., allowed] = values
        return found

    @property
    def _independent(self) -> Array | slice:
        """The features that are not implied by the others."""
        return slice(None) if self.method.independent is None else self.method.independent[0]

    def _columns(self, side: int) -> Array:
        """A row for each independent feature, and a column for each move."""
        return np.ascontiguousarray(self.method.pair.clouds[side].points().T[self._independent])

    def propose(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        method, eta = self.method, self.method.eta or 0.0
        logs, used = [np.log(moves(table)) for table in method.whole], method.used
        if method.is_sparse:  # the best function is a multiple of the log-likelihood ratio, on the moves of both
            shared = (method.whole[0] > 0) & (method.whole[1] > 0)
            ratio, used = np.where(shared, logs[1] - logs[0], 0.0), [shared.any(axis=0) | shared.any(axis=1)] * 2
            is_decisive = self.fixed is not None and method.unshared[self.fixed].any()
            if is_decisive or not shared.any() or unreached(shared[np.ix_(*used)]):
                return Evidence(), 0
            logs, features = [np.where(shared, own, -np.inf) for own in logs], [ratio[None]] * 2
        else:
            features = [self._table(k, self._columns(k)) for k in (0, 1)]
        if not len(features[0]):
            return Evidence(), 0
        sides = [TiltedChain(logs[k][np.ix_(own, own)], features[k][:, own][..., own]) for k, own in enumerate(used)]
        spread, axes = np.linalg.eigh(_correlation(covariance := sides[0].covariance + sides[1].covariance))
        basis = axes / np.sqrt(np.maximum(spread, EPS)) / np.sqrt(covariance.diagonal())[:, None]
        if not np.isfinite(basis).all():
            return Evidence(), 0
        for side in sides:
            side.features, side.mean = np.tensordot(basis.T, side.features, 1), side.mean @ basis
        limit = min(max_steps, MAX_STEPS)
        g, weights, steps = solve(sides, self.fixed, max(eta - SPARE * reserve(eta), eta / 2), limit)
        if eta and weights[0] < FADED:  # β is 0 if H₁ itself is within η of H₀
            sides[1].tilt(0 * g)
            g, weights, steps = 0 * g, (0.0, 1.0), steps + solve(sides, 1, 0.0, limit)[2]
            sides[1].v *= 0
        return self._evidence(sides, used, basis @ g, weights, features[0][0]), steps

    def _evidence(
        self, sides: Sequence[TiltedChain], used: Sequence[Array], g: Array, weights: Sequence[float], ratio: Array
    ) -> Evidence:
        method, r, dual = self.method, np.zeros(self.method.shape[1]), {}
        point: dict[str, Any] = {}
        if method.kind.weight:
            point[method.kind.weight] = float(weights[0]) if self.fixed is None else math.inf
        for k, side in enumerate(sides):
            if k == self.fixed:
                continue
            v, pairs = np.zeros(len(used[k])), np.zeros(method.whole[k].shape)
            v[used[k]], pairs[np.ix_(used[k], used[k])] = weights[k] * side.v, stationary(side.chain)
            point[f"v{k}"], dual[method.kind.tilted[k]] = v[method.used[k]], pairs[method.whole[k] > 0]
        if not method.is_sparse:
            r[self._independent] = g
            return Evidence(point | {"r": r}, dual)
        for table, side in zip(method.whole, method.sides, strict=True):
            r[side.cloud.rows.indices] = g[0] * ratio[table > 0]
        return Evidence(method.levelled(method.silencing(point | {"r": r}) if g.any() else point | {"r": r}), dual)

    def soft_max(self, evidence: Evidence, side: int, rho: float) -> float:
        method = self.method
        cloud = method.sides[side].cloud if method.is_sparse else method.pair.clouds[side]
        scores = np.add(*scores_and_doubt(cloud, SIGNS[side] * evidence.primal["r"], cloud.points()))
        chain = moves(method.tables[side])
        if rho == math.inf:
            return float(mean_between(chain, method.square(side, scores)[None])[1][0])
        v = np.broadcast_to(evidence.primal.get(f"v{side}", 0.0), len(chain))
        levelled = method.square(side, scores + ROUNDING * abs(scores), -np.inf) + (v - v[:, None])
        levelled += ROUNDING * abs(v).max()
        return float(rho * row_log_sums(chain, levelled / rho).max() if rho else levelled.max())

    def duals(self, evidence: Evidence) -> Duals:
        method, free = self.method, [k for k in (0, 1) if k != self.fixed]
        chains = [moves(table) for table in method.whole]
        if method.is_sparse and self.fixed is not None:
            return self._between_the_chains(chains)
        laws = {k: self._table(k, np.asarray(evidence.dual[method.kind.tilted[k]], float)) for k in free}
        if method.is_sparse:  # the two laws are one
            laws[1], equations = laws[0], [_balance(laws[0])]
        else:
            equations = [_balance(law) for law in laws.values()]
        if not all(law.min() >= 0 and not law[chains[k] == 0].any() for k, law in laws.items()):
            return Duals()
        size, residual = self._move(laws, chains, equations)
        spent = [_divergence(laws[k], chains[k], size) if k in free else 0.0 for k in (0, 1)]
        return Duals(spent, 0.0, residual, DEPENDENT * (method.independent is not None)) if size < 0.5 else Duals()

    def _between_the_chains(self, chains: list[Array]) -> Duals:
        """With indicators the fixed chain is the dual point, and its divergence is a mean of the log ratio."""
        assert self.fixed is not None
        at = np.ix_(*[self.method.used[self.fixed]] * 2)
        own, other = chains[self.fixed][at], chains[1 - self.fixed][at]
        ratio = np.log(np.where(own > 0, own / other, 1.0))
        spent = float(mean_between(own, (ratio + DOUBT * (1 + abs(ratio)))[None])[1][0])
        return Duals([spent * (k != self.fixed) for k in (0, 1)], 0.0, 0.0) if spent < math.inf else Duals()

    def _move(
        self, laws: dict[int, Array], chains: list[Array], equations: list[tuple[Array, Array, Array]]
    ) -> tuple[float, float]:
        """‖t‖, where ν(1 + t) meets every equation exactly (see `feasibility`), and the largest residual."""
        from scipy.linalg import block_diag

        gram, residuals = block_diag(*(own for own, _, _ in equations)), [own for _, own, _ in equations]
        if not self.method.is_sparse:
            width, cross = len(self._columns(0)), list[Array]()
            blur = sum(cloud.blur for cloud in self.method.pair.clouds) + np.zeros(self.method.shape[1])
            among, difference, doubt = np.zeros((width, width)), np.zeros(width), MEAN_ERROR * blur[self._independent]
            for k in (0, 1):
                tables, own = self._table(k, self._columns(k)), self.method.used[k]
                if k not in laws:
                    low, high = mean_between(chains[k][np.ix_(own, own)], tables[:, own][..., own])
                    difference, doubt = difference + SIGNS[k] * (low + high) / 2, doubt + (high - low)
                    continue
                terms, kept = tables * laws[k], equations[len(cross)][2]
                flat, squares = terms.reshape(width, -1), terms * laws[k]
                difference, among = difference + SIGNS[k] * flat.sum(axis=1), among + flat @ flat.T
                doubt += (DOUBT + dot_error(width)) * abs(flat).sum(axis=1)
                moving = squares * (1 - np.eye(len(own)))  # staying cancels, and would take a sticky chain's digits
                rises = (moving.sum(axis=1) - moving.sum(axis=2))[:, kept]
                cross.append(SIGNS[k] * np.column_stack([squares.sum(axis=(1, 2)), rises]))
            gram = np.block([[gram, np.hstack(cross).T], [np.hstack(cross), among]])
            residuals.append(abs(difference) + doubt)
        residual, correlation = np.concatenate(residuals), _correlation(gram)
        if not np.isfinite(correlation).all():
            return math.inf, math.inf
        least = np.linalg.eigvalsh(correlation)[0] - EPS * len(gram) * (laws[min(laws)].size + len(gram))
        size = np.linalg.norm(residual / np.sqrt(gram.diagonal())) / math.sqrt(least) if least > 0 else math.inf
        return float(size), float(residual.max())


def _correlation(gram: Array) -> Array:
    return gram / np.sqrt(gram.diagonal()) / np.sqrt(gram.diagonal())[:, None]


def _balance(law: Array) -> tuple[Array, Array, Array]:
    """For a total of 1 and equal marginals: BᵀB, a bound on the residuals, and the states that have an equation."""
    flows = law - np.diag(law.diagonal())
    squares, out, into = flows**2, flows.sum(axis=1), np.ascontiguousarray(flows.T).sum(axis=1)
    kept = np.flatnonzero(out + into)
    kept = np.delete(kept, out[kept].argmax()) if len(kept) else kept  # the others imply the busiest state's
    both, rises = squares + squares.T, (squares.sum(axis=0) - squares.sum(axis=1))[kept]
    among = (np.diag(both.sum(axis=1)) - both)[np.ix_(kept, kept)]
    gram = np.block([[(law**2).sum(), rises], [rises[:, None], among]])
    return gram, np.append(abs(law.sum() - 1) + DOUBT, (abs(out - into) + DOUBT * (out + into))[kept]), kept


def _divergence(law: Array, chain: Array, size: float) -> float:
    """A bound on D(ν(1 + t)‖P) for ‖t‖ ≤ size. Any weights m on the states give one, through Σ ν log(ν/mP)."""
    reference = (law.sum(axis=1, keepdims=True) * chain).ravel()
    nu, reference = law.ravel()[reference > 0], reference[reference > 0]
    slope = np.linalg.norm(nu[nu > 0] * np.log(nu[nu > 0] / reference[nu > 0]))
    spent = sum(relative_entropy(nu, reference)) + DOUBT * abs(nu - reference).sum()
    is_whole = np.count_nonzero(nu) == np.count_nonzero(law)
    return float(spent + size * (slope + size * nu.max())) * (1 + DOUBT) if is_whole else math.inf
