"""Two clouds in one frame, and where their hulls seem to meet. A face found here is only a solver's proposal."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from .cloud import Cloud
from .coordinates import Frame
from .floats import MEAN_ERROR, NEGLIGIBLE, ROUNDING, Array, as_pmf, dot_error, norm
from .frame import metric_frame, span_frame
from .hull import exposing_direction
from .newton import damped_solve
from .rounding import Known, Survey, soft_max, survey

SIGNS = (1.0, -1.0)  # cloud 0 is tilted by +g and cloud 1 by −g


class Pair:
    """Clouds 0 and 1, which may be the parts of two larger clouds that lie on a face."""

    degree = 1  # above 1, the rows are monomials that we rounded ourselves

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
        clouds = tuple(cloud.centred(self.frame.centre) for cloud in self.given)
        if self.degree == 1:
            return clouds
        blur = abs(self.frame.centre) * (dot_error(self.degree) / MEAN_ERROR)
        return tuple(replace(cloud, blur=cloud.blur + blur) for cloud in clouds)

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
            pair.log_masses, pair.masks, pair.degree = self.log_masses, self.masks, self.degree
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
        """Whether coef · row is higher on all of cloud 1 than on all of cloud 0, by more than each row's rounding."""
        top, bottom = (soft_max(cloud, sign * coef, 0.0)[0] for cloud, sign in zip(self.clouds, SIGNS, strict=True))
        return not self.ridge and bool(-bottom - top > 2 * ROUNDING * (self.frame.grain @ abs(coef)))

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

    def objective(self, g: Array, rhos: Sequence[float], known: Known = (None, None)) -> tuple[float, float]:
        """−ρ₀Λ₀(g/ρ₀) − ρ₁Λ₁(−g/ρ₁) − ½λ‖g‖², and how much less it can truly be. g is measured from the centre."""
        value = -self.ridge_cost(g)
        rounding = -2 * ROUNDING * value
        for cloud, sign, rho, log_mass, found in zip(self.clouds, SIGNS, rhos, self.log_masses, known, strict=True):
            term, doubt = found or soft_max(cloud, sign * g, rho)
            value -= term + rho * log_mass
            rounding += doubt + ROUNDING * abs(term) - MEAN_ERROR * rho * log_mass
        return value, rounding

    def survey(self, g: Array, rhos: Sequence[float], nus: Sequence[Array]) -> list[Survey]:
        return [survey(self.clouds[k], SIGNS[k] * g, rhos[k], nus[k]) for k in (0, 1)]

    def ridge_cost(self, g: Array) -> float:
        return 0.5 * (math.sqrt(self.ridge) * norm(g)) ** 2 if self.ridge else 0.0

    def divergence(self, side: int, nu: Array) -> float:
        """D(ν‖the whole law on this side)."""
        return self.clouds[side].divergence(nu)[0] - self.log_masses[side]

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


def _log_mass(weights: Array, mask: Array) -> float:
    off = weights[~mask].sum()
    return math.log1p(-off) if off < 0.5 else math.log(weights[mask].sum())
