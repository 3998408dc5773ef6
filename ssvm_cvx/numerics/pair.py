"""Two clouds in one frame: where their hulls meet, and what it costs for two laws on them to agree."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from .cloud import Cloud
from .floats import NEGLIGIBLE, ROUNDING, Array, as_pmf, norm
from .frame import Frame, metric_frame, span_frame
from .hull import exposing_direction
from .newton import damped_solve

SIGNS = (1.0, -1.0)  # cloud 0 is tilted by +g and cloud 1 by −g


class Pair:
    """Clouds 0 and 1, which may be the parts of two larger clouds that lie on a face."""

    def __init__(self, clouds: Sequence[Cloud], ridge: float = 0.0, floor: Array | float = 0.0) -> None:
        self.given, self.ridge, self.floor = tuple(clouds), ridge, floor
        self.log_masses = (0.0, 0.0)  # of these clouds within the larger ones
        self.masks: tuple[Array, ...] | None = None
        self._faces: dict[bytes, Pair | None] = {}
        self._collapsed: dict[int, Pair] = {}

    @cached_property
    def frame(self) -> Frame:
        largest = max(self.given, key=len)
        centre = largest.typical_row() + (0.0 if largest.origin is None else largest.origin)
        if self.ridge:
            return metric_frame(self.given, centre, math.sqrt(self.ridge))
        return span_frame(self.given, centre, self.floor)

    @cached_property
    def clouds(self) -> tuple[Cloud, ...]:
        """Centred, and still in the user's units. Certificates are computed on these."""
        return tuple(cloud.centred(self.frame.centre) for cloud in self.given)

    @cached_property
    def conditioned(self) -> tuple[Cloud, ...]:
        return tuple(cloud.through(self.frame) for cloud in self.clouds)

    @cached_property
    def penalty(self) -> Array:
        """The ridge, for each conditioned coordinate."""
        return (math.sqrt(self.ridge) * self.frame.units) ** 2 if self.ridge else np.zeros(self.frame.rank)

    def matrix(self, side: int) -> Array:
        """All the conditioned rows of one cloud."""
        return self.frame.project(self.clouds[side].points())

    def collapsed(self, side: int) -> Pair:
        """The pair with one cloud held fixed, and so replaced by its mean."""
        if side not in self._collapsed:
            clouds = [self._mean(k) if k == side else cloud for k, cloud in enumerate(self.given)]
            pair = self._like(clouds)
            pair.log_masses, pair.masks = self.log_masses, self.masks
            self._collapsed[side] = pair
        return self._collapsed[side]

    def _like(self, clouds: Sequence[Cloud]) -> Pair:
        return type(self)(clouds, self.ridge, self.floor)

    def _mean(self, side: int) -> Cloud:
        return self.given[side].collapsed()

    # Faces

    @cached_property
    def face(self) -> Array | None:
        """Coefficients of a function that is nowhere higher on cloud 0 than on cloud 1, and is level only on
        the points that laws with equal moments can use. None if such laws can use every point."""
        if self.ridge or not self.frame.rank:
            return None
        direction = exposing_direction(*self.cone())
        if direction is None:
            return None
        coef = self.frame.coef(direction[:-1])
        return coef if self.separates(coef) or self.on_face(coef) else None

    def cone(self) -> tuple[Array, Array]:
        """Rows that mix to zero exactly when laws on the clouds agree, and the noise of each."""
        frame = self.frame
        rows = [-sign * np.insert(self.matrix(k), frame.rank, self._height, axis=1) for k, sign in enumerate(SIGNS)]
        sizes = np.concatenate([_uncertainty(cloud, frame, cloud.points()) for cloud in self.clouds])
        return np.concatenate(rows), np.linalg.norm(frame.spread(sizes), axis=1) + NEGLIGIBLE * self._height

    @cached_property
    def _height(self) -> float:
        """The length of a typical conditioned row."""
        rows = np.concatenate([cloud.thinned(256).points() for cloud in self.clouds])
        lengths = np.linalg.norm(self.frame.project(rows), axis=1)
        return float(np.quantile(lengths[lengths > 0], 0.4, method="lower")) if lengths.any() else 1.0

    def _extremes(self, coef: Array) -> list[tuple[Array, Array]]:
        """For each cloud, bounds (least, most) on its lowest score, and on its highest."""
        levels = partial(_levels, self.frame, self._height, coef)
        parts = [np.array(cloud.map(lambda part: _ends(levels(part)))) for cloud in self.clouds]
        return [(ends[..., 0].min(axis=0), ends[..., 1].max(axis=0)) for ends in parts]

    def separates(self, coef: Array) -> bool:
        """Whether coef · row is higher on all of cloud 1 than on all of cloud 0, beyond doubt."""
        (_, highest), (lowest, _) = self._extremes(coef)
        return not self.ridge and bool(highest[1] < lowest[0])

    def overhangs(self, coef: Array) -> bool:
        """Whether no point of cloud 1 is below the top of cloud 0, and some are above it, however light they are."""
        (_, top), (lowest, highest) = self._extremes(coef)
        return not self.ridge and bool(lowest[1] >= top[0] and highest[0] > top[1])

    def on_face(self, coef: Array | None) -> Pair | None:
        """The points at which the function is level. None if it exposes no face."""
        if coef is None:
            return self
        if coef.tobytes() not in self._faces:
            self._faces[coef.tobytes()] = self._restrict(coef)
        return self._faces[coef.tobytes()]

    def _restrict(self, coef: Array) -> Pair | None:
        (least0, most0), (least1, most1) = (_levels(self.frame, self._height, coef, c) for c in self.clouds)
        masks = (most0 >= least1.min(), least1 <= most0.max())
        if self.ridge or not least0.max() <= most1.min() or not masks[0].any() or all(mask.all() for mask in masks):
            return None
        # What was level to within this pair's rounding must not look like a slope on the face.
        floor = 32 * (self._height or 1.0) * self.frame.scale + self.frame.grain
        pair = type(self)([c if m.all() else c.subset(m) for c, m in zip(self.given, masks, strict=True)], 0.0, floor)
        first, second = (_log_mass(cloud.weights, mask) for cloud, mask in zip(self.given, masks, strict=True))
        pair.masks, pair.log_masses = masks, (first, second)
        return pair

    def widen(self, side: int, weights: Array) -> Array:
        """Weights on a face, as weights on the whole cloud."""
        if self.masks is None or len(weights) != self.masks[side].sum():
            return weights
        whole = np.zeros(len(self.masks[side]))
        whole[self.masks[side]] = weights
        return whole

    def narrow(self, side: int, weights: Array) -> Array:
        return weights if self.masks is None or len(weights) != len(self.masks[side]) else weights[self.masks[side]]

    def lift(self, face: Array | None, g: Array, rhos: Sequence[float]) -> Array:
        """Add enough of the face's function to g that the points off the face no longer count."""
        part = self.on_face(face)
        if face is None or part is None or part.masks is None:
            return g
        amount = 0.0
        for cloud, mask, sign, rho, log_mass in zip(self.clouds, part.masks, SIGNS, rhos, part.log_masses, strict=True):
            if not mask.all():
                scores, heights = cloud.scores(sign * g), cloud.scores(sign * face)
                level = soft_max(cloud.subset(mask), sign * g, rho)[0] + rho * (log_mass - 32)
                amount = max(amount, ((scores[~mask] - level) / (heights[mask].min() - heights[~mask])).max())
        return g + amount * face

    # Bounds

    def soft_maxima(self, g: Array, rhos: Sequence[float]) -> list[tuple[float, float]]:
        """ρ₀Λ₀(g/ρ₀) and ρ₁Λ₁(−g/ρ₁), each with its rounding. g is measured from the frame's centre."""
        terms = []
        for cloud, sign, rho, log_mass in zip(self.clouds, SIGNS, rhos, self.log_masses, strict=True):
            value, rounding = soft_max(cloud, sign * g, rho)
            terms.append((value + rho * log_mass, rounding - ROUNDING * rho * log_mass))
        return terms

    def ridge_cost(self, g: Array) -> float:
        return 0.5 * (math.sqrt(self.ridge) * norm(g)) ** 2 * (1 + ROUNDING) if self.ridge else 0.0

    def divergence(self, side: int, nu: Array) -> tuple[float, float]:
        """D(ν‖the whole law on this side), and its rounding."""
        (value, rounding), mass = self.clouds[side].divergence(nu), self.log_masses[side]
        return value - mass, rounding - ROUNDING * mass

    def mismatch(self, nus: Sequence[Array], g: Array) -> tuple[float, float]:
        """What the dual pays because the two laws' moments differ, and the largest conditioned difference."""
        (mean0, size0), (mean1, size1) = (cloud.moments(nu) for cloud, nu in zip(self.clouds, nus, strict=True))
        return self.price(mean1 - mean0, size0 + size1, g)

    def price(self, difference: Array, size: Array, g: Array) -> tuple[float, float]:
        residual = abs(self.frame.project(difference))
        largest, rounding = float(residual.max(initial=0.0)), ROUNDING * float(abs(g) @ size)
        if self.ridge:
            forgiven = np.clip(difference - self.ridge * g, -NEGLIGIBLE * size, NEGLIGIBLE * size)
            penalty = 0.5 * (norm(difference - forgiven) / math.sqrt(self.ridge)) ** 2
            return penalty * (1 + ROUNDING) + abs(float(g @ forgiven)) + rounding, largest
        allowed = NEGLIGIBLE * self.frame.spread(size)
        if not (residual <= allowed).all() and not (residual <= allowed + NEGLIGIBLE * self._height).all():
            return math.inf, largest
        return float(abs(self.frame.exponent(g)) @ residual) + rounding, largest

    def match(self, nus: Sequence[Array], g: Array, rhos: Sequence[float]) -> list[Array]:
        """Reweight two laws until their moments agree. The one with the smaller ρ moves more."""
        rows, nus = [self.matrix(0), self.matrix(1)], [as_pmf(nu) for nu in nus]
        wanted = self.penalty * self.frame.exponent(g)
        for _ in range(8):
            means = [self.frame.project(cloud.moments(nu)[0]) for cloud, nu in zip(self.clouds, nus, strict=True)]
            residual = means[1] - means[0] - wanted
            if (abs(residual) <= ROUNDING * (nus[0] @ abs(rows[0]) + nus[1] @ abs(rows[1]))).all():
                break
            deviations = [z - mean for z, mean in zip(rows, means, strict=True)]
            spread = sum((z.T * nu) @ z / rho for z, nu, rho in zip(deviations, nus, rhos, strict=True))
            step = damped_solve(spread + np.diag(self.penalty), residual)
            nus = [as_pmf(nus[k] * (1 + SIGNS[k] * (deviations[k] @ step) / rhos[k])) for k in (0, 1)]
            wanted = wanted + self.penalty * step
        return nus


def _uncertainty(cloud: Cloud, frame: Frame, rows: Array) -> Array:
    return NEGLIGIBLE * (abs(rows) + cloud.blur) + ROUNDING * frame.grain


def _levels(frame: Frame, height: float, coef: Array, cloud: Cloud) -> Array:
    """The least and the most that coef · row can be, given rounding."""
    length = norm(frame.exponent(coef))

    def of_block(_: slice, rows: Array) -> list[Array]:
        scores, slack = rows @ coef, np.zeros(1)
        if not frame.is_exact:
            sizes = np.linalg.norm(frame.project(rows), axis=1)
            slack = _uncertainty(cloud, frame, rows) @ abs(coef) + NEGLIGIBLE * length * (sizes + height)
        return [scores - slack, scores + slack]

    return np.concatenate(cloud.each(of_block), axis=1)


def _ends(levels: Array) -> Array:
    return np.column_stack([levels.min(axis=1), levels.max(axis=1)])


def soft_max(cloud: Cloud, g: Array, rho: float) -> tuple[float, float]:
    """ρΛ(g/ρ), which is the maximum of g at ρ = 0 and its mean at ρ = ∞, and its rounding."""
    if rho == 0:
        return max(cloud.map(lambda part: _maximum(part, g))), 0.0
    tilt = cloud.tilt(g / rho, size=True)
    assert tilt.size is not None
    rounding = ROUNDING * float(abs(g) @ tilt.size)
    if rho == math.inf:
        return float(g @ tilt.mean), rounding
    return rho * tilt.log_mgf, rounding + ROUNDING * rho * tilt.log_mgf_terms(len(cloud))


def _maximum(cloud: Cloud, g: Array) -> float:
    highest = max(cloud.each(lambda _, rows: (rows @ g + ROUNDING * (abs(rows) @ abs(g))).max()))
    return float(highest + ROUNDING * np.sum(cloud.blur * abs(g)))


def _log_mass(weights: Array, mask: Array) -> float:
    off = weights[~mask].sum()
    return math.log1p(-off) if off < 0.5 else math.log(weights[mask].sum())
