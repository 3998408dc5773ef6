"""D^MM of many target means against one law, all in one Newton loop.

For each target t it maximises r·t − Λ(r·ψ) − ½·ridge·‖r‖². The values are accurate, but carry no certificate.
"""

import math
from copy import copy
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..numerics.cloud import Cloud
from ..numerics.coordinates import Frame
from ..numerics.floats import EPS, NEGLIGIBLE, ROUNDING, Array, log_mgf
from ..numerics.frame import metric_frame, span_frame
from ..numerics.moments import outer_products, second_moments
from ..numerics.newton import Local, damped_solve, minimise

CHUNK_CELLS = 1 << 17  # the scores of the problems solved together stay in the cache
PRODUCT_CELLS = 1 << 20  # up to here, every Hessian comes from one product with the rows' outer products
ROUNDS = (7, 25, 1000)  # steps; after each round the finished problems are dropped
MARGIN = 1e-4  # of a bound, for the error in the inverse of the curvature
LIFTS = 8
GOAL = 1e-12  # of the value: a step that promises less is not taken


class Divergences(NamedTuple):
    values: Array  # (B,); inf where no law on the rows has the target's mean
    coefs: Array  # (B, d): r, in the rows' units. Where the value is inf, it points from the rows to the target


def _frame(cloud: Cloud, centre: Array, ridge: float) -> Frame:
    if not ridge:
        return span_frame([cloud], centre)
    root, reach = math.sqrt(ridge), abs(cloud.centred(centre).points()).max(axis=0)
    if len(cloud) < len(centre) or reach.max() > 1e3 * root:
        return metric_frame([cloud], centre, root)
    length = np.hypot(reach / 4, root)  # a ridge this strong conditions the problem, with no need to find axes
    return Frame(centre, 1 / length, length, reach, abs(centre))


class BatchSolver:
    """One law, conditioned once, and ready for any number of targets. The cloud's rows are dense."""

    def __init__(self, cloud: Cloud, ridge: float = 0.0) -> None:
        self.ridge = ridge
        centre = cloud.typical_row() + (0.0 if cloud.origin is None else cloud.origin)
        self.frame = _frame(cloud, centre, ridge)
        self.centre = self.frame.centre
        self.weights = np.array(cloud.weights)
        offsets = cloud.centred(self.centre).points()
        rows = self.frame.project(offsets)
        # How far the rows themselves lie from the span that the frame keeps.
        self._misfit = abs(offsets - rows @ self.frame.inverse).max(axis=0) if self.rank < len(centre) else 0.0
        self.mean = self.weights @ rows
        self.rows = np.ascontiguousarray(rows - self.mean)
        self.penalty = ridge * self.frame.units**2 if ridge else np.zeros(self.frame.rank)
        # Λ ≥ 0 on centred rows, so adding 1 keeps log_mgf off its slower path for values near zero.
        self._raised_log_weights = np.log(self.weights) + 1

    @property
    def rank(self) -> int:
        """Without a ridge, the degrees of freedom of Prop. 3.2."""
        return self.frame.rank

    @cached_property
    def covariance(self) -> Array:
        """Of the conditioned rows."""
        return (self.rows.T * self.weights) @ self.rows

    def standing_on(self, rows: Array, weights: Array) -> "BatchSolver":
        """The solver for another law, whose rows are conditioned and centred as these are."""
        other = copy(self)
        for name, member in vars(BatchSolver).items():
            if isinstance(member, cached_property):
                vars(other).pop(name, None)
        other.rows, other.weights, other._raised_log_weights = rows, weights, np.log(weights) + 1
        return other

    def solve(self, targets: Array, start: Array | None = None, *, centred: bool = False) -> Divergences:
        """`targets` and `start` (earlier coefs) are B × d. Means taken from `rows − centre` keep more digits."""
        targets, outside, beyond = self._condition(targets, centred)
        values, exponents = np.zeros(len(targets)), np.zeros(targets.shape)
        if start is not None:
            exponents = start * self.frame.inverse if self.frame.inverse.ndim == 1 else start @ self.frame.inverse.T
        elif self.rank:
            exponents = targets @ self._inverse_curvature
            exponents /= np.maximum(np.sqrt(abs(exponents * targets).sum(axis=1, keepdims=True)), 1.0)
        pending = np.flatnonzero(np.isfinite(beyond) & (self.rank > 0))
        for steps in ROUNDS:
            unfinished = [pending[:0]]
            for at in self._chunks(pending, self.rank if self._products is None else 1):
                found = minimise(partial(self._local, targets[at]), exponents[at], steps, goal=GOAL)
                values[at], exponents[at] = -found.local.value, found.point
                if not self.ridge:
                    values[at[self._separates(found.point, found.point @ self.rows.T, targets[at])]] = np.inf
                unfinished.append(at[~found.finished & np.isfinite(values[at])])
            pending = np.concatenate(unfinished)
        basis = self.frame.basis
        coefs = exponents * basis if basis.ndim == 1 else exponents @ basis.T
        coefs = coefs + outside / self.ridge if self.ridge else np.where(np.isinf(beyond)[:, None], outside, coefs)
        return Divergences(np.maximum(values, 0.0) + beyond, coefs)

    def reaches(self, targets: Array, bar: float, *, centred: bool = False) -> Array:
        """Whether each divergence is at least `bar`. Cheap bounds settle most targets without a Hessian."""
        conditioned, _, beyond = self._condition(targets, centred)
        lower, upper = self._near_mean(conditioned)
        answers, unsure = beyond + lower >= bar, [np.zeros(0, int)]
        # The law itself is a dual point, so only targets far enough from its mean can reach the bar.
        far = ~answers & (beyond + np.minimum(upper, self._price(conditioned)) >= bar)
        for at in self._chunks(np.flatnonzero(far), 1):
            if not self.ridge and self._is_inverted:
                at = at[self._linear_bound(conditioned[at]) >= bar]
            exponents = conditioned[at] @ self._inverse_curvature
            for _ in range(4 if self.rank and len(at) else 0):
                value, gradient, _, _ = self._first_order(conditioned[at], exponents)
                lower = beyond[at] - value
                upper = lower + self._price(gradient)  # from the tilted law
                answers[at] = lower >= bar
                left = (lower < bar) & (upper >= bar)
                at, exponents = at[left], exponents[left] - gradient[left] @ self._inverse_curvature
                if not self.ridge or not len(at):
                    break
            unsure.append(at)
        if len(at := np.concatenate(unsure)):
            answers[at] = self.solve(targets[at], centred=centred).values >= bar
        return answers

    @np.errstate(over="ignore", invalid="ignore")
    def _near_mean(self, targets: Array) -> tuple[Array, Array]:
        """Bounds that need no pass over the rows, and are close where the law's mean is near.

        With r the Gaussian guess and u = r·ψ, they come from Taylor's series: of E exp(u) for the lower, and of the
        divergence of the dual point (1 + u)·law for the upper.
        """
        if not 0 < self.rank <= len(targets) or not self._is_inverted:  # few targets would not repay the moments
            return np.zeros(len(targets)), np.full(len(targets), np.inf)
        (reach, fourth), exponents = self._shape, targets @ self._inverse_curvature
        squares = abs((exponents * targets).sum(axis=1))  # at least E u²
        quartics = squares * abs(((exponents @ fourth) * exponents).sum(axis=1))  # at least E u⁴
        cubes, largest = np.sqrt(squares * quartics), reach * np.sqrt(squares)  # at least E |u|³ and |u|
        lower = (0.5 - MARGIN) * squares - cubes / 6 * np.exp(np.minimum(largest, 1.0))
        upper = (0.5 + MARGIN) * squares + cubes / 6 + quartics / 3
        return np.where(largest < 1, lower, 0.0), np.where(largest < 1, upper, np.inf)

    @cached_property
    def _shape(self) -> tuple[float, Array]:
        """The rows' greatest length once whitened, and their second moments weighted by its square."""
        squares = abs(((self.rows @ self._inverse_curvature) * self.rows).sum(axis=1))
        return math.sqrt(squares.max()), (self.rows.T * (self.weights * squares)) @ self.rows

    def _linear_bound(self, targets: Array) -> Array:
        """The divergence of a dual point (1 + u)·law. Where 1 + u is negative it is lifted, and the moments mended."""
        u = targets @ self._inverse_curvature @ self.rows.T
        for _ in range(LIFTS):
            if not len(at := np.flatnonzero(u.min(axis=1) <= -1)):
                break
            lift = np.maximum(-0.6 - u[at], 0.0)
            masses = lift * self.weights
            u[at] += (
                lift - masses.sum(axis=1, keepdims=True) - masses @ self.rows @ self._inverse_curvature @ self.rows.T
            )
        with np.errstate(all="ignore"):
            return np.nan_to_num((1 + MARGIN) * (((1 + u) * np.log1p(u) - u) @ self.weights), nan=np.inf)

    @cached_property
    def _is_inverted(self) -> bool:
        """Whether the curvature's inverse is accurate enough for bounds to rest on it."""
        product = (self.covariance + np.diag(self.penalty)) @ self._inverse_curvature
        return bool(abs(product - np.eye(self.rank)).sum(axis=0).max(initial=0.0) < MARGIN / 100)

    def _price(self, mismatches: Array) -> Array:
        """What the dual pays for moments that are off by this much."""
        return (mismatches**2 / self.penalty).sum(axis=1) / 2 if self.ridge else np.full(len(mismatches), np.inf)

    def _condition(self, targets: Array, centred: bool) -> tuple[Array, Array, Array]:
        """Conditioned targets, their parts outside the rows' span, and what those parts add to the value."""
        offsets = targets if centred else targets - self.centre
        inside, outside = self.frame.project(offsets), np.zeros(offsets.shape)
        beyond = np.zeros(len(offsets))
        if self.rank < offsets.shape[1]:
            outside = offsets - inside @ self.frame.inverse
            if self.ridge:
                beyond = (outside**2).sum(axis=1) / (2 * self.ridge)
            else:
                size = abs(offsets) + abs(targets) + self.frame.scale + self.frame.grain
                size = size + self.frame.spread(size) @ abs(self.frame.inverse)
                beyond[(abs(outside) > NEGLIGIBLE * size + 8 * self._misfit).any(axis=1)] = np.inf
        return inside - self.mean, outside, beyond

    def _chunks(self, index: Array, depth: int) -> list[Array]:
        step = max(CHUNK_CELLS // max(len(self.rows) * depth, self.rank**2 // 8, 1), 1)
        return [index[start : start + step] for start in range(0, len(index), step)]

    @cached_property
    def _inverse_curvature(self) -> Array:
        curvature = self.covariance + np.diag(self.penalty)
        return damped_solve(curvature, np.eye(self.rank), 1e-12 * curvature.diagonal().max(initial=0.0))

    @cached_property
    def _products(self) -> Array | None:
        return outer_products(self.rows, PRODUCT_CELLS)

    @cached_property
    def _size(self) -> Array:
        """The magnitude at which each coordinate of a target was rounded."""
        return np.sqrt(self.covariance.diagonal()) + abs(self.mean) + self.frame.spread(self.frame.grain) / 16

    def _separates(self, exponents: Array, scores: Array, targets: Array) -> Array:
        slack = NEGLIGIBLE * (abs(exponents) * (self._size + abs(targets))).sum(axis=1)
        return (exponents * targets).sum(axis=1) - scores.max(axis=1) > 4 * slack

    def _first_order(self, targets: Array, exponents: Array) -> tuple[Array, Array, Array, Array]:
        """The function to minimise, its gradient, the tilted weights and the scores."""
        scores = exponents @ self.rows.T
        raised, tilted = log_mgf(scores, self.weights, self._raised_log_weights)
        pull = self.penalty * exponents
        value = raised - 1 + (exponents * (pull / 2 - targets)).sum(axis=1)
        return value, tilted @ self.rows + pull - targets, tilted, scores

    def _local(self, targets: Array, exponents: Array) -> Local:
        value, gradient, tilted, scores = self._first_order(targets, exponents)
        mean = gradient + targets - self.penalty * exponents
        hessian = second_moments(tilted, self.rows, self._products)
        diagonal = np.einsum("bii->bi", hessian)
        diagonal *= 1 + 16 * EPS  # so that cancellation cannot make it indefinite
        diagonal += self.penalty
        hessian -= mean[:, :, None] * mean[:, None, :]
        size = self._size + abs(targets)
        done = (abs(gradient) <= NEGLIGIBLE * size).all(axis=1)
        # Only a target whose value is above −log of the best row's weight can be outside the hull.
        if not self.ridge and (far := value < self._raised_log_weights.max() - 1).any():
            done[far] |= self._separates(exponents[far], scores[far], targets[far])
        noise = ROUNDING * ((abs(exponents) * size).sum(axis=1) + abs(value) + math.log(len(self.rows)) + 1)
        return Local(value, gradient, hessian, noise, done)
