"""A moment class on a list of points: the laws π ≥ 0 with π(excess) = 0, or ≤ 0 for a bound."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Chebyshev

from ..numerics.cloud import CENTRED_CELLS, Cloud, uniform
from ..numerics.floats import ROUNDING, Array, as_pmf, is_pmf
from ..numerics.frame import Frame, span_frame
from ..numerics.linear import project
from ..numerics.pair import Pair
from .interval import Interval
from .limits import Limits
from .points import Points


class _Cone(Pair):
    """Excess rows, and the origin that they must average to. Each row is judged at its own scale."""

    _height = 0.0

    @cached_property
    def frame(self) -> Frame:
        return span_frame(self.given, np.zeros(self.given[0].rows.shape[1]), self.floor)


class Members:
    """A class's constraints on some points of its support.

    A bound adds a row that can take up its slack. A function ℓ = 1 + λ·excess then has π(ℓ) ≤ 1
    across the class, and is non-negative, exactly when `offsets + rows @ λ` ≥ 0.
    """

    def __init__(
        self, limits: Limits, points: Points, interval: Interval | None = None, psi: Array | None = None
    ) -> None:
        self.limits, self.points, self.interval = limits, points, interval
        psi = limits.features.rows(points, "support") if psi is None else psi
        if limits.is_plain and not limits.shift.any() and psi.size > CENTRED_CELLS:  # subtract block by block
            self.cloud = whole = Cloud(psi, uniform(len(psi)), -limits.centre)
        else:
            self.cloud = whole = Cloud(limits.excess(points, psi), uniform(len(psi)))
        if limits.one_sided.any():
            scale = abs(self.excess).mean(axis=0)
            rows = np.vstack([self.excess, np.diag(np.where(scale > 0, scale, 1.0))[limits.one_sided]])
            whole = Cloud(rows, uniform(len(rows)))
        origin = Cloud(np.zeros((1, len(limits.column))), uniform(1), None, limits.blur)
        self.cone = _Cone([whole, origin], 0.0, abs(limits.centre))
        self.known: Array | None = None  # points on which some member is known to have mass
        self._extensions: dict[bytes, Members] = {}

    def __len__(self) -> int:
        return len(self.cloud)

    @cached_property
    def excess(self) -> Array:
        return self.cloud.points()

    @property
    def slack_rows(self) -> Array:
        return self.cone.given[0].points(slice(len(self), None))

    @property
    def face(self) -> Array | None:
        """Multipliers v with v·excess ≥ 0 everywhere, so that no member has mass where it is positive."""
        if self.cone.face is None:
            return None
        face = -self.cone.face
        return face if self.known is None or self.on(face).inside[self.known].all() else None

    def on(self, face: Array | None) -> Working:
        """The part that a face leaves. A face that is none leaves everything."""
        if face is not None and self.cone.separates(-face):
            return Working(self, self.cone, np.zeros(len(self.cone.given[0]), bool), face)
        part = None if face is None else self.cone.on_face(-face)
        if part is None or part.masks is None:
            return Working(self, self.cone, np.ones(len(self.cone.given[0]), bool), None)
        return Working(self, part, part.masks[0], face)

    # On an interval

    def extended(self, atoms: Array | None) -> Members:
        if atoms is None or not len(atoms) or self.interval is None:
            return self
        if atoms.tobytes() not in self._extensions:
            inside = np.clip(atoms, self.interval.a, self.interval.b)
            self._extensions = {atoms.tobytes(): Members(self.limits, np.append(self.points, inside), self.interval)}
        return self._extensions.get(atoms.tobytes()) or self.extended(atoms)

    def polynomial(self, multipliers: Array, over: Interval) -> Chebyshev:
        return Chebyshev.interpolate(lambda z: self.limits.excess(z) @ multipliers, self.limits.width, (over.a, over.b))

    def turning_points(self, multipliers: Array) -> Array:
        if self.interval is None:
            return np.zeros(0)
        return self.interval.turning_points(self.polynomial(multipliers, self.interval).deriv())

    def around(self, spots: Array) -> Array:
        """New points, finer than those that we have, near each spot."""
        have = np.unique(self.points)
        at = np.searchsorted(have, spots)
        finer = np.linspace(have[np.maximum(at - 2, 0)], have[np.minimum(at + 1, len(have) - 1)], 25)
        return np.setdiff1d(np.append(finer, spots), have)

    def gathered(self, pi: Array, fixed: Array, multipliers: Array) -> tuple[Array, Array]:
        """Mass that is not fixed belongs at the roots of ℓ, but is smeared over the points nearby.

        Gather it there, and nudge the roots and weights until the moments hold again. Returns the roots,
        and weights on the points and then the roots.
        """
        assert self.interval is not None
        (a, b), excess = (self.interval.a, self.interval.b), self.limits.excess
        spots = self.turning_points(multipliers)
        roots, kept = spots[excess(spots) @ multipliers < -1 + 1e-6], np.where(fixed, pi, 0.0)
        if not len(roots):
            return roots, kept
        masses = np.bincount(abs(self.points[~fixed, None] - roots).argmin(axis=1), pi[~fixed], len(roots))
        scale = abs(self.excess).max(axis=0)
        binding, nudge = ~self.limits.one_sided | (multipliers * scale > 1e-8), 1e-5 * (b - a)
        for _ in range(4):
            weights, rows = np.append(kept, masses), np.vstack([self.excess, excess(roots)])
            slopes = (excess(roots + nudge) - excess(roots - nudge)) * ((a < roots) & (roots < b))[:, None] / 2e-5
            moves = (np.vstack([rows * np.sqrt(weights)[:, None], slopes * masses[:, None]]) / scale)[:, binding]
            step = np.linalg.lstsq(moves.T, -(weights @ rows / scale)[binding], rcond=1e-12)[0]
            kept, masses = np.split(np.maximum(weights + np.sqrt(weights) * step[: len(rows)], 0.0), [len(kept)])
            roots = np.clip(roots + (b - a) * step[len(rows) :], a, b)
        return roots, np.append(kept, masses)

    def holds_between(self, face: Array | None) -> bool:
        """Whether a face found on these points is also one of the whole interval."""
        if face is None or self.interval is None:
            return True
        return self.extended(self.turning_points(face)).on(face).face is not None

    def settled(self) -> Members:
        """Add points until the class has no face here that it does not have on the interval."""
        members = self
        for atoms, edge in self.interval.edges(self.limits) if self.interval else ():
            finer = self.extended(np.setdiff1d(atoms, self.points))
            if (working := finer.on(edge)).face is not None and finer.holds_between(edge):
                if working.size and (working.part.face is None or not working.part.separates(working.part.face)):
                    finer.cone.face = -edge
                    return finer
        for _ in range(60):
            if (face := members.face) is None or members.interval is None:
                break
            spots = members.turning_points(face)
            if members.holds_between(face):
                finer = members.extended(np.setdiff1d(spots, members.points))
                finer.cone.face = -face
                return finer
            members = members.extended(members.around(spots[members.limits.excess(spots) @ face <= 0]))
        return members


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
    def offsets(self) -> Array:
        return np.repeat([1.0, 0.0], [self.size, len(self.part.given[0]) - self.size])

    @cached_property
    def conditioned(self) -> Array:
        return self.part.matrix(0)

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

    def log_ell(self, multipliers: Array, spots: Array | None = None) -> tuple[Array, Array]:
        """log ℓ at the points on the face and then at the spots, and a lower bound on it for an ℓ that is feasible.

        If ℓ dips to −δ anywhere on the support, (ℓ + δ)/(1 + δ) is feasible.
        """
        members = self.members
        inherited = members.limits.blur @ abs(multipliers)
        if members.interval is not None:  # here the features' own rounding is ours to answer for
            inherited += abs(members.limits.centre) @ abs(multipliers)

        def of_block(_: slice, excess: Array) -> tuple[Array, Array]:
            values = excess @ multipliers
            return values, values - ROUNDING * (abs(excess) @ abs(multipliers) + inherited)

        parts = (members.cloud if self.face is None else members.cloud.subset(self.inside)).each(of_block)
        if members.interval is not None and self.face is None:
            spots = np.append(np.zeros(0) if spots is None else spots, members.turning_points(multipliers))
            parts.append(of_block(slice(None), members.limits.excess(spots)))
        values, least = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        dip = 2 * max(-1 - least.min() + ROUNDING, 0.0)
        if (multipliers[self.loose] < 0).any():
            return values * np.nan, values * np.nan
        if dip:
            return (np.log1p(least + dip) - math.log1p(dip),) * 2
        return np.log1p(values, out=values), np.log1p(least, out=least)

    def mismatch(self, pi: Array, multipliers: Array) -> tuple[float, float]:
        """What the dual pays for π's distance from the class, and that distance."""
        if not is_pmf(pi, len(self.members)) or (self.face is not None and pi[~self.inside].any()):
            return math.inf, math.inf
        moments, size = self.members.cloud.moments(pi)
        return self.part.price(
            np.where(self.loose, np.maximum(moments, 0.0), moments), size + self.members.limits.blur, multipliers
        )

    def nearest_member(self, pi: Array, multipliers: Array) -> Array:
        """Reweight π until it is in the class, and on each bound that the multipliers show to be active."""
        weights, members = as_pmf(pi[self.inside]), self.members
        slack_rows = members.slack_rows[self.mask[len(members) :]]
        slack = np.maximum(-(weights @ members.excess[self.inside])[self.loose], 0.0) / slack_rows.sum(axis=1)
        slack[slack < slack_rows @ multipliers] = 0.0
        rows = np.column_stack([self.conditioned, self.offsets])
        return self.widen(as_pmf(project(np.append(weights, slack), rows, np.eye(rows.shape[1])[-1])[: self.size]))

    def lift(self, multipliers: Array) -> Array:
        """Add enough of the face's function that ℓ is at least 1 at the points off the face."""
        if self.face is None:
            return multipliers
        rows = self.members.cone.given[0].points(~self.mask)
        return multipliers + max((-(rows @ multipliers) / (rows @ self.face)).max(initial=0.0), 0.0) * self.face
