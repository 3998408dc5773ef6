"""What the methods for the hard and the soft margin have in common."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import product

import numpy as np

from ..forms.terms import Penalty
from ..hypotheses.base import Labelled
from ..model.distributions import Distribution
from ..model.exactly import features_at
from ..model.labelled import Classes
from ..model.maps import FeatureMap
from ..model.polynomial import degree_of
from ..model.sides import Side, filled
from ..numerics.agreement import Gap
from ..numerics.coordinates import Frame
from ..numerics.feasibility import plain_slope
from ..numerics.floats import NEGLIGIBLE, ROUNDING, Array, as_pmf, is_pmf, norm
from ..numerics.frame import metric_frame
from ..numerics.hull import nearest
from ..numerics.linear import project
from ..numerics.pair import Pair
from ..numerics.rounding import soft_max
from ..numerics.tolerances import CLOSED
from ..programs.method import Statement
from ..proof.claim import Law, Problem
from ..results.certificate import Bounds, Evidence
from ..results.hyperplane import Hyperplane
from ..solvers.margins import LABELS, Separation, signed_rows, solve_margin
from .two_laws import TwoSides

MOST_CLOSED = 500  # features, where the rows are fewer: moving the weights takes a square matrix of this size
ON_THE_MARGIN = 1e-9  # of its half-width: a row this near keeps its weight


class _Metric(Pair):
    """A pair whose frame keeps angles, since a margin depends on them."""

    @cached_property
    def frame(self) -> Frame:
        return metric_frame(self.given, max(self.given, key=len).typical_row())


class TwoClasses(TwoSides):
    """Side 0 has the smaller label, y = −1. Dual weights are kept as one vector, class 0 first."""

    caps: list[Array] | None = None  # the most that each α may be
    C = math.inf

    def __init__(self, kind: Statement, classes: Classes, features: FeatureMap, sides: list[Side]) -> None:
        self.kind, (self.labels, _, self.masks, self.row_weights) = kind, classes
        self.features, self.sides = features, filled(features, sides)
        self.pair = _Metric([side.cloud for side in self.sides], ridge=1.0)
        self.pair.degree = degree_of(self.features)

    def setting(self, complete: bool) -> Labelled:
        def in_order(parts: Sequence[Array]) -> Array:
            return self.in_row_order(parts, fill=False)

        return Labelled(
            rows=lambda: in_order([side.cloud.rows for side in self.sides]),
            y=in_order(self.signs()),
            caps=in_order(self.caps) if self.caps else None,
            width=self.shape[1],
            penalty=Penalty(),
        )

    def by_class(self, rows: Sequence[Array], units: Array | float = 1.0, unit: float = 1.0) -> Labelled:
        """For a solver: class 0's rows first, whose coefficients are `units` times the true ones."""
        caps = np.concatenate(self.caps) / unit if self.caps else None
        y, stacked = np.concatenate(self.signs()), np.concatenate(rows)
        return Labelled(rows=stacked, y=y, caps=caps, units=units, width=stacked.shape[1], penalty=Penalty())

    def split(self, values: Array) -> list[Array]:
        return np.split(values, [len(self.sides[0].cloud)])

    def in_row_order(self, parts: Sequence[Array], fill: bool = True) -> Array:
        """Values for each class, in the order of X. Rows of weight zero get zeros, or are left out."""
        whole = np.zeros((len(self.masks[0]), *parts[0].shape[1:]))
        whole[self.masks[0]], whole[self.masks[1]] = parts
        return whole if fill else whole[self.masks[0] | self.masks[1]]

    def signs(self) -> list[Array]:
        return [np.full(len(side.cloud), label) for side, label in zip(self.sides, LABELS, strict=True)]

    def hyperplane(self, coef: Array, level: float) -> Hyperplane:
        return Hyperplane(self.features, coef, self.pair.frame.centre, float(level), self.labels)

    def witnesses(self, alphas: Sequence[Array]) -> tuple[Distribution, ...]:
        return tuple(side.reweighted(as_pmf(alpha)) for side, alpha in zip(self.sides, alphas, strict=True))

    def edges(self, coef: Array) -> tuple[float, float]:
        """The most that coef · row can be in class 0, and the least in class 1."""
        return soft_max(self.pair.clouds[0], coef, 0.0)[0], -soft_max(self.pair.clouds[1], -coef, 0.0)[0]

    def normals(
        self, gap: Gap, alphas: Sequence[Array], w: Array, caps: Sequence[Array] | None
    ) -> Iterator[tuple[float, float]]:
        """For weights near α with exactly the same total in each class: a lower bound on that total, and an upper one
        on ‖Σ αᵢyᵢψᵢ‖. The second pair, in which the free weights move until that sum is w, costs more to find."""
        mass = min(gap.masses) - gap.mass_doubt
        yield mass, gap.length()
        if len(w) > max(self.shape[0], MOST_CLOSED):
            return
        rooms = alphas if caps is None else [np.minimum(a, cap - a) for a, cap in zip(alphas, caps, strict=True)]
        move = gap.closed(self.pair, rooms, plain_slope, w, norm(w))
        yield mass - move.mass, norm(w) * (1 + move.size + ROUNDING)

    def problem(self, evidence: Evidence) -> Problem:
        first, second = (
            Law(features_at(self.features, side.law.points, side.cloud.rows), weights)
            for side, weights in zip(self.sides, self.row_weights, strict=True)
        )
        return Problem(self.kind.program, (first, second), C=self.C)

    def feasible_duals(
        self,
        alphas: Sequence[Array],
        w: Array,
        plane: tuple[Array, float],
        caps: Sequence[Array] | None,
        scores: Sequence[Array] | None = None,
    ) -> Iterator[list[Array]]:
        """Repairs of α, the most useful first: with exact zeros off the support, and with Σ αᵢyᵢψᵢ = w.

        The plane is scaled so that the margin's edges are at ±1. `scores` are its normal's, if they are known.
        """
        frame, clouds, largest = self.pair.frame, self.pair.clouds, max(alpha.max() for alpha in alphas)
        limits = caps or [np.broadcast_to(np.inf, len(alpha)) for alpha in alphas]

        scores = scores or [cloud.scores(plane[0]) for cloud in clouds]

        def snap(part: Array, side: int) -> None:
            at = np.flatnonzero(part > 0)
            slack, inside, cap = LABELS[side] * (scores[side][at] + plane[1]) - 1, part[at], limits[side][at]
            inside[inside < largest * (slack - ON_THE_MARGIN)] = 0.0
            part[at] = np.where(inside > cap * (1 + slack + ON_THE_MARGIN), cap, inside) if caps else inside

        for snapped, projected in product((True, False), (False, True)):
            parts = [np.clip(alpha, 0.0, limit) for alpha, limit in zip(alphas, limits, strict=True)]
            for side in (0, 1) if snapped else ():
                snap(parts[side], side)
            free = [(part > 0) & (part < limit) for part, limit in zip(parts, limits, strict=True)]
            if projected and any(map(np.any, free)):
                moving, room = (
                    np.concatenate([a[f] for a, f in zip(arrays, free, strict=True)]) for arrays in (parts, limits)
                )
                for part, mask in zip(parts, free, strict=True):
                    part[mask] = 0.0
                sums = [cloud.mean(part) if part.any() else 0.0 for cloud, part in zip(clouds, parts, strict=True)]
                target = np.append(frame.project(w - sums[1] + sums[0]), parts[0].sum() - parts[1].sum())
                rows = signed_rows(frame, [cloud.points(mask) for cloud, mask in zip(clouds, free, strict=True)])
                parts[0][free[0]], parts[1][free[1]] = np.split(project(moving, rows, target, room), [free[0].sum()])
            least = min(part.sum() for part in parts)
            for part in parts:
                if part.sum() > least * (1 + ROUNDING):
                    part *= least / part.sum()
            yield parts

    @staticmethod
    def first_good(candidates: Iterator[list[Array]], gap: Callable[[list[Array]], float]) -> list[Array]:
        """The first candidate whose relative gap is negligible, or else is near the least."""
        tried = []
        for candidate in candidates:
            tried.append((float(np.nan_to_num(gap(candidate), nan=math.inf)), candidate))
            if tried[-1][0] <= CLOSED:
                break
        enough = max(2 * min(size for size, _ in tried), CLOSED)
        return next(candidate for size, candidate in tried if size <= enough)

    # Hard margins

    def hard_newton(self, max_steps: int) -> tuple[Separation, list[Array] | None]:
        """The hard margin's points, or a point in both hulls."""
        found = solve_margin(self.pair.clouds, self.pair.frame, None, max_steps)
        return found, None if found.level > 0 or found.steps >= max_steps else self.overlap(found.working)

    def overlap(self, masks: Sequence[Array] | None = None) -> list[Array] | None:
        """A law on each class with the same mean, if there is one among these rows."""
        masks = masks or [np.ones(len(side.cloud), bool) for side in self.sides]
        rows, noise = Pair([side.cloud.subset(mask) for side, mask in zip(self.sides, masks, strict=True)]).cone()
        lengths = np.linalg.norm(rows, axis=1)
        # The nearer the better; but hulls that touch only to within the input's rounding still meet.
        for blur in (np.full(len(rows), NEGLIGIBLE), noise / lengths):
            active, weights, direction, needed = nearest(rows / lengths[:, None], blur)
            if direction is None:
                break
        else:
            return None
        whole = np.zeros(self.shape[0])
        whole[np.flatnonzero(np.concatenate(masks))[active]] = weights / lengths[active] * np.isin(active, needed)
        return [as_pmf(part) for part in self.split(whole)]

    def meeting(self, laws: Sequence[Array], value: float) -> Bounds:
        """The hulls meet if these two laws need only a small change to have exactly the same mean."""
        if not all(is_pmf(law, len(cloud)) for law, cloud in zip(laws, self.pair.clouds, strict=True)):
            return Bounds()
        gap = Gap.of(self.pair, laws)
        move = gap.vanished(self.pair, laws, plain_slope, self.pair)
        upper = max(value, gap.length() / 2 * (1 + 2 * NEGLIGIBLE))
        found = Bounds(value, upper, value, "inseparable", {"hulls": norm(gap.difference)}, move.convention)
        return found if move.size < 1 else Bounds()
