"""A moment class on a list of points: the laws π ≥ 0 with π(excess) = 0, or ≤ 0 for a bound."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from ..numerics.cloud import CENTRED_CELLS, Cloud, uniform
from ..numerics.conditioned import FEW_CELLS, Conditioned
from ..numerics.coordinates import Frame
from ..numerics.dependence import Weighed, dependences, exposed, grain_of
from ..numerics.feasibility import Move, Slope, smallest_move
from ..numerics.floats import MEAN_ERROR, ROUNDING, Array, as_pmf, dot_error, is_pmf, total
from ..numerics.frame import span_frame
from ..numerics.linear import project
from ..numerics.pair import Pair
from ..numerics.rounding import moments_and_doubt, scores_and_doubt
from .checks import check_dimension
from .interval import Interval
from .limits import Limits
from .points import Alphabet, Points
from .polynomial import Polynomial

TWINS = 1e-7  # of the points' range: atoms this close stand for one
TOUCHING = 1e-6  # where ℓ is below this, a worst-case law may have an atom
BINDING = 1e-8  # a scaled multiplier above this holds its bound tight
SPARE = 1e-9  # of its size: a moment this far inside its bound is not held to it


class _Cone(Pair):
    """Excess rows, and the origin that they must average to. Each row is judged at its own scale."""

    _height = 0.0

    @cached_property
    def frame(self) -> Frame:
        return span_frame(self.given, np.zeros(self.given[0].rows.shape[1]), self.floor)

    @cached_property
    def face(self) -> Array | None:
        """Most classes lie well inside their support's hull, and a few of many rows are enough to show it."""
        return None if Conditioned(self.clouds[0], self.frame, 0).surround_origin() else super().face


class Members:
    """A class's constraints on some points of its support.

    A bound adds a row that can take up its slack. A function ℓ = 1 + λ·excess then has π(ℓ) ≤ 1
    across the class, and is non-negative, exactly when `offsets + rows @ λ` ≥ 0.
    """

    known_weights: Array | None = None  # a member, if the moments were taken from one

    def __init__(
        self, limits: Limits, points: Points, interval: Interval | None = None, psi: Array | None = None
    ) -> None:
        self.limits, self.points, self.interval = limits, points, interval
        self._extensions: dict[bytes, Members] = {}
        if psi is not None:
            self.cloud = self._cloud_of(psi)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def cloud(self) -> Cloud:
        """ψ − moments. A class that is solved as a band never needs it."""
        check_dimension(len(self), self.limits.width, self.limits.features.description)
        return self._cloud_of(self.limits.features.rows(self.points, "support"))

    def _cloud_of(self, psi: Array) -> Cloud:
        limits = self.limits
        if limits.is_plain and psi.size > CENTRED_CELLS and not limits.shift[limits.centre != 0].any():
            return Cloud(psi, uniform(len(psi)), -limits.centre - limits.shift)  # subtracted block by block
        return Cloud(limits.excess(self.points, psi), uniform(len(psi)))

    @cached_property
    def cone(self) -> _Cone:
        limits, whole = self.limits, self.cloud
        if limits.one_sided.any():
            scale = abs(self.excess).mean(axis=0)
            rows = np.vstack([self.excess, np.diag(np.where(scale > 0, scale, 1.0))[limits.one_sided]])
            whole = Cloud(rows, uniform(len(rows)))
        origin = Cloud(np.zeros((1, len(limits.column))), uniform(1), None, limits.blur)
        return _Cone([whole, origin], 0.0, abs(limits.centre))

    @cached_property
    def excess(self) -> Array:
        return self.cloud.points()

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.points)

    @property
    def slack_rows(self) -> Array:
        return self.cone.given[0].points(slice(len(self), None))

    @property
    def grain(self) -> Array:
        """The magnitudes at which the moments were rounded."""
        return abs(self.limits.centre) + 4 * self.limits.blur

    @property
    def face(self) -> Array | None:
        """Multipliers v with v·excess ≥ 0 everywhere, so that no member has mass where it is positive."""
        if self.cone.face is None:
            return None
        return self.on(-self.cone.face).face

    def on(self, face: Array | None) -> Working:
        """The part that a face leaves. One that fails at any row is no face, and leaves everything."""
        if face is not None and (key := face.tobytes()) not in self._workings:
            self._workings[key] = self._on(face)
        found = None if face is None else self._workings[key]
        return found or Working(self, self.cone, np.ones(len(self.cone.given[0]), bool), None)

    @cached_property
    def _workings(self) -> dict[bytes, Working | None]:
        return {}

    def _on(self, face: Array) -> Working | None:
        if self.cone.separates(-face) and self.known_weights is None:
            return Working(self, self.cone, np.zeros(len(self.cone.given[0]), bool), face)
        if (part := self.cone.on_face(-face)) is None or part.masks is None:
            return None
        working = Working(self, part, part.masks[0], face)
        tight = ~working.loose
        cloud, grain, target = self.uncentred(tight)
        level = cloud.points(working.inside)[:1] @ face[tight]
        if not len(level):
            return None
        found = exposed(np.append(face[tight], -level), [Weighed(cloud, 1.0 * working.inside)], [1.0], grain, target)
        return working if found is not None and (found[:-1][self.limits.one_sided[tight]] > 0).all() else None

    def uncentred(self, constraints: Array) -> tuple[Cloud, Array, Weighed]:
        """Some constraints' rows, their grain, and what they must average to, all measured from a typical row.

        Dependence is judged on these. Less a moment that one far point has made huge, all other rows would look alike.
        """
        limits = self.limits
        rows = limits.features.rows(self.points, "support")[:, limits.column[constraints]] * limits.sign[constraints]
        centre = Cloud(rows, uniform(len(rows))).typical_row().copy()
        cloud = Cloud(np.subtract(rows, centre, out=rows), uniform(len(rows)))
        if self.known_weights is not None:
            return cloud, grain_of(centre, [cloud]), Weighed(cloud, self.known_weights)
        moments = (limits.sign * limits.centre)[constraints] - centre + limits.shift[constraints]
        target = Cloud(moments[None], uniform(1), None, limits.blur[constraints] + abs(centre) / 4)
        return cloud, grain_of(centre, [cloud]), Weighed(target, np.ones(1))

    # On an interval

    def extended(self, atoms: Array | None) -> Members:
        if atoms is None or not len(atoms) or self.interval is None:
            return self
        if (found := self._extensions.get(atoms.tobytes())) is None:
            found = Members(self.limits, np.append(self.points, np.clip(atoms, *self.interval.ends)), self.interval)
            found.cone.face = self.cone.face  # the interval's own, whatever the points
            self._extensions = {atoms.tobytes(): found}
        return found

    @property
    def far_points(self) -> Array:
        return np.zeros(0) if self.interval is None else self.interval.beyond(self.points, self.limits.width)

    def polynomial(self, multipliers: Array) -> Any:
        """multipliers · excess, with rational coefficients."""
        from flint import fmpq, fmpq_poly

        normal, centre, constant = self.limits.affine(np.nan_to_num(multipliers, posinf=0.0, neginf=0.0))
        features = self.limits.features
        *coef, shifted = features.rebased(normal, 1) if isinstance(features, Polynomial) else [*normal, 0]
        level = (
            shifted + Fraction(constant) - sum(Fraction(c) * Fraction(m) for c, m in zip(normal, centre, strict=True))
        )
        return fmpq_poly([fmpq(*c.as_integer_ratio()) for c in (level, *coef)])

    def turning_points(self, multipliers: Array) -> Array:
        """Where multipliers · excess is least or greatest. A far point stands for an end that is infinite."""
        if self.interval is None:
            return np.zeros(0)
        from ..numerics.precise.polynomials import real_roots

        every = np.append(self.points, self.far_points)
        ends = every.min(), every.max()
        return np.unique(np.append(real_roots(self.polynomial(multipliers).derivative(), ends), ends))

    def depth(self, multipliers: Array) -> float:
        """A bound on how far ℓ = 1 + multipliers · excess falls below zero between the points."""
        if self.interval is None:
            return 0.0
        from ..proof.classes import minimum

        doubt = (self.limits.doubt + 2 * dot_error(len(multipliers)) * abs(self.limits.centre)) @ abs(multipliers)
        return float(doubt + ROUNDING) - float(minimum(1 + self.polynomial(multipliers), self.interval.ends).lower())

    def bounded_below(self, multipliers: Array) -> Array:
        """Without the top powers that take ℓ down for ever. They tend to 0 from below where mass escapes to ∞."""
        for column in reversed(range(self.limits.width)):
            if self.interval is None or np.isfinite(self.interval.ends).all() or self.depth(multipliers) < math.inf:
                break
            multipliers = np.where(self.limits.column == column, 0.0, multipliers)
        return multipliers

    def failing(self, multipliers: Array, accuracy: float) -> Array:
        """New points, near where ℓ = 1 + multipliers · excess dips below zero."""
        spots = self.turning_points(multipliers)
        return self.around(spots[self.limits.excess(spots) @ multipliers < -1 - accuracy]) if len(spots) else spots

    def around(self, spots: Array) -> Array:
        """New points, finer than those that we have, near each spot. A far one is approached by stages."""
        have = np.unique(self.points)
        spots = np.clip(spots, have[0] - 3 * np.ptp(have), have[-1] + 3 * np.ptp(have))
        at = np.searchsorted(have, spots)
        finer = np.linspace(have[np.maximum(at - 2, 0)], have[np.minimum(at + 1, len(have) - 1)], 25)
        return np.setdiff1d(np.append(finer, spots), have)

    def gathered(self, pi: Array, fixed: Array, multipliers: Array) -> tuple[Array, Array]:
        """Mass that is not fixed belongs at the roots of ℓ, but is smeared over the points nearby.

        Gather it there, and nudge the roots and weights until the moments hold again. Returns the roots,
        and weights on the points and then the roots.
        """
        assert self.interval is not None
        (a, b), excess = (self.points.min(), self.points.max()), self.limits.excess
        spots = self.turning_points(multipliers)
        roots, kept = spots[excess(spots) @ multipliers < -1 + TOUCHING], np.where(fixed, pi, 0.0)
        if not len(roots):
            return roots, kept
        masses = np.bincount(abs(self.points[~fixed, None] - roots).argmin(axis=1), pi[~fixed], len(roots))
        scale = abs(self.excess).max(axis=0)
        binding, nudge = ~self.limits.one_sided | (multipliers * scale > BINDING), 1e-5 * (b - a)
        for _ in range(4):
            weights, rows = np.append(kept, masses), np.vstack([self.excess, excess(roots)])
            slopes = (excess(roots + nudge) - excess(roots - nudge)) * ((a < roots) & (roots < b))[:, None] / 2e-5
            moves = (np.vstack([rows * np.sqrt(weights)[:, None], slopes * masses[:, None]]) / scale)[:, binding]
            step = np.linalg.lstsq(moves.T, -(weights @ rows / scale)[binding], rcond=1e-12)[0]
            kept, masses = np.split(np.maximum(weights + np.sqrt(weights) * step[: len(rows)], 0.0), [len(kept)])
            roots = np.clip(roots + (b - a) * step[len(rows) :], a, b)
        # So few atoms could meet the moments only to within rounding, so each is split in two.
        twins = np.clip(np.add.outer(roots, TWINS * (b - a) * np.array([-0.5, 0.5])).ravel(), a, b)
        return twins, np.append(kept, np.repeat(masses / 2, 2))


@dataclass(frozen=True, eq=False)
class Working:
    """The rows of a class that lie on its face."""

    members: Members
    part: Pair
    mask: Array  # over the points, and then the slack rows
    face: Array | None

    @property
    def inside(self) -> Array:
        return self.mask[: len(self.members)]

    @cached_property
    def size(self) -> int:
        return int(np.count_nonzero(self.inside))

    @property
    def rows(self) -> Conditioned:
        return Conditioned(self.part.clouds[0], self.part.frame, self.size)

    @property
    def offsets(self) -> Array:
        return self.rows.offsets

    @cached_property
    def conditioned(self) -> Array:
        return self.rows[:]

    @property
    def loose(self) -> Array:
        """The bounds that a member may meet with room to spare."""
        loose = self.members.limits.one_sided.copy()
        loose[loose] = self.mask[len(self.members) :]
        return loose

    def multipliers(self, conditioned: Array) -> Array:
        found = self.part.frame.coef(conditioned[: self.part.frame.rank])
        return np.where(self.loose, np.maximum(found, 0.0), found)

    def widen(self, weights: Array) -> Array:
        if self.face is None:
            return weights[: self.size]
        whole = np.zeros(len(self.members))
        whole[self.inside] = weights[: self.size]
        return whole

    def _gains(self, multipliers: Array, excess: Array) -> tuple[Array, Array]:
        """ℓ − 1 at some points, and the least that it can be."""
        values, doubt = scores_and_doubt(self.members.cloud, multipliers, excess)
        doubt += self.members.limits.doubt @ abs(multipliers)
        return values, np.subtract(values, doubt, out=doubt)

    def log_ell(self, multipliers: Array, spots: Array | None = None, surely: bool = False) -> tuple[Array, Array]:
        """log ℓ at the points on the face and then at the spots, and a lower bound on it for an ℓ that is feasible.

        If ℓ dips to −δ anywhere on the support, (ℓ + δ)/(1 + δ) is feasible. On an interval δ is proven only if
        that is asked for.
        """
        members, cloud = self.members, self.members.cloud
        parts = (cloud if self.face is None else cloud.subset(self.inside)).each(
            lambda _, excess: self._gains(multipliers, excess)
        )
        if members.interval is not None and self.face is None:
            spots = np.append(np.zeros(0) if spots is None else spots, members.turning_points(multipliers))
            parts.append(self._gains(multipliers, members.limits.excess(spots)))
        values, least = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        dip = 2 * max(-1 - least.min() + ROUNDING, members.depth(multipliers) if surely else 0.0, 0.0)
        if (multipliers[self.loose] < 0).any() or dip == math.inf:
            return values * np.nan, values * np.nan
        if dip:
            return (np.log1p(least + dip) - math.log1p(dip),) * 2
        return np.log1p(values, out=values), np.log1p(least, out=least)

    def mean_log_ell(self, multipliers: Array, mu: Array) -> tuple[float, float]:
        """μ(log ℓ) for a μ on the face, and a lower bound on it for an ℓ that is feasible."""

        def of_block(where: slice, excess: Array) -> tuple[float, float]:
            least = self._gains(multipliers, excess)[1]
            if not least.min() > ROUNDING - 1:
                return math.nan, math.nan
            terms = np.multiply(np.log1p(least, out=least), mu[where], out=least)
            return terms.sum(), abs(terms).sum()

        members = self.members
        if members.cloud.cells > FEW_CELLS and self.face is None and not (members.interval or self.loose.any()):
            value, size = total(np.array(members.cloud.each(of_block)))  # with no copy, unless ℓ comes to 0
            if not math.isnan(value):
                return value, value - MEAN_ERROR * size
        logs, least = (part[: len(mu)] * mu for part in self.log_ell(multipliers, surely=self.face is None))
        return logs.sum(), least.sum() - MEAN_ERROR * abs(least).sum()

    def _holding(self, pi: Array) -> Array | None:
        """The points that have mass, if leaving out the others saves much work."""
        is_sparse = self.members.cloud.cells > FEW_CELLS and 1 < np.count_nonzero(pi) < len(pi) / 2
        return np.flatnonzero(pi) if is_sparse else None

    def move(self, pi: Array, other: Array, slope: Slope) -> tuple[Move, float]:
        """How little π must change to be exactly in the class, and its residual. The slope is given π and `other`."""
        members = self.members
        if not is_pmf(pi, len(members)) or (self.face is not None and pi[~self.inside].any()):
            return Move(), math.inf
        cloud = members.cloud
        if (at := self._holding(pi)) is not None:
            cloud, pi, other = cloud.subset(at), pi[at], other[at]
        moments, doubt, size = moments_and_doubt(cloud, pi)
        doubt = doubt + members.limits.doubt
        spare = members.limits.one_sided & (moments < -SPARE * size - 4 * doubt)
        residual = np.where(spare, 0.0, abs(moments))
        rows = Weighed(replace(cloud, weights=other), pi, ones=False)
        slack = np.diag(moments)[spare] if spare.any() else None

        def implying(few: int | None) -> Array | None:
            whole, grain, target = members.uncentred(~spare)
            found = dependences([Weighed(whole if at is None else whole.subset(at), pi)], grain, target, few)
            if found is None or len(grain) - 1 not in found.kept:
                return None
            return np.append(np.flatnonzero(~spare)[np.sort(found.kept)[:-1]], np.flatnonzero(spare))

        move = smallest_move([rows], residual + doubt, slope, slack=slack, implying=implying)
        return move, float(abs(self.part.frame.project(np.where(spare, 0.0, moments))).max(initial=0.0))

    def nearest_member(self, pi: Array, multipliers: Array) -> Array:
        """Reweight π until it is in the class, and on each bound that the multipliers show to be active."""
        weights, members = as_pmf(pi[self.inside]), self.members
        slack_rows, at = members.slack_rows[self.mask[len(members) :]], np.flatnonzero(weights)
        spare = -members.cloud.mean(self.widen(weights))[self.loose] if len(slack_rows) else np.zeros(0)
        slack = np.maximum(spare, 0.0) / slack_rows.sum(axis=1)
        slack[slack < slack_rows @ multipliers] = 0.0
        used = np.append(at, self.size + np.arange(len(slack)))
        rows = np.column_stack([self.rows[used], used < self.size])
        weights[at] = project(np.append(weights[at], slack), rows, np.eye(rows.shape[1])[-1])[: len(at)]
        return self.widen(as_pmf(weights))

    def lift(self, multipliers: Array) -> Array:
        """Add enough of the face's function that ℓ is at least 1 at the points off the face."""
        if self.face is None:
            return multipliers
        rows = self.members.cone.given[0].points(~self.mask)
        return multipliers + max((-(rows @ multipliers) / (rows @ self.face)).max(initial=0.0), 0.0) * self.face
