"""What a dual point on a pair proves: how little its weights must change for the two sides' moments to agree."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .dependence import Weighed, dependences, exposed, grain_of
from .feasibility import Move, Slope, entropy_slope, smallest_move
from .floats import MEAN_ERROR, ROUNDING, Array, largest, norm, pairwise_error
from .pair import Pair
from .rounding import Known, moments_and_doubt
from .tolerances import CLOSED


class Gap(NamedTuple):
    """Side 1's weighted sum of rows, less side 0's."""

    difference: Array
    doubt: Array  # a bound on its error
    size: Array  # the magnitudes that went into it
    masses: Sequence[float]
    mass_doubt: float

    @staticmethod
    def of(
        pair: Pair, weights: Sequence[Array], sizes: Sequence[Array | None] = (None, None), known: Known = (None, None)
    ) -> "Gap":
        """Weights that are signed, or were rounded from larger terms, come with the `sizes` of those."""
        (mean0, doubt0, size0), (mean1, doubt1, size1) = map(moments_and_doubt, pair.clouds, weights, sizes, known)
        masses = [cloud.mass(part) for cloud, part in zip(pair.clouds, weights, strict=True)]
        total = sum(masses) if sizes[0] is None else sum(map(np.sum, sizes))  # type: ignore[arg-type]
        mass_doubt = pairwise_error(max(map(len, pair.clouds))) * total
        return Gap(mean1 - mean0, doubt0 + doubt1, size0 + size1, masses, mass_doubt)

    @property
    def imbalance(self) -> float:
        return abs(self.masses[1] - self.masses[0]) + self.mass_doubt

    def length(self) -> float:
        """A bound on the difference's length, once the heavier side is scaled down to the other's mass."""
        scaling = self.imbalance / (max(self.masses) or 1.0)
        return norm(abs(self.difference) + self.doubt + self.size * scaling) * (1 + ROUNDING)

    def closed(self, pair: Pair, rooms: Sequence[Array | None], slope: Slope, wanted: Array, give: float) -> Move:
        """The move after which the difference is within `give` times its size of the one wanted."""
        residual = np.append(abs(self.difference - wanted) + self.doubt + ROUNDING * abs(wanted), self.imbalance)
        slack = give * np.eye(len(wanted), len(residual))
        return smallest_move(_parts(pair, rooms), residual, slope, slack=slack, total=max(self.masses))

    def vanished(self, pair: Pair, rooms: Sequence[Array | None], slope: Slope, whole: Pair) -> Move:
        """The move after which there is no difference. A side with no room is the mean of its cloud in `whole`."""
        if pair.frame.is_exact:
            return pair.move(rooms, abs(self.difference) + self.doubt)  # type: ignore[attr-defined]

        def implying(few: int | None) -> Array | None:
            fixed = [whole.given[k].centred(pair.frame.centre) for k in (0, 1) if rooms[k] is None]
            grain = grain_of(pair.frame.centre, [*fixed, *(part.cloud for part in parts)])
            found = dependences(parts, grain, Weighed(fixed[0], fixed[0].own_weights) if fixed else None, few)
            return None if found is None else found.kept

        parts, residual = _parts(pair, rooms), np.concatenate([abs(self.difference) + self.doubt, [self.imbalance]])
        return smallest_move(parts, residual, slope, implying=implying)


def _parts(pair: Pair, rooms: Sequence[Array | None]) -> list[Weighed]:
    return [Weighed(cloud, room) for cloud, room in zip(pair.clouds, rooms, strict=True) if room is not None]


class Duals(NamedTuple):
    """Upper bounds on the terms of the dual objective, at an exactly feasible point."""

    divergences: Sequence[float] = (math.inf, math.inf)
    penalty: float = 0.0
    residual: float = math.inf  # the largest conditioned difference of moments, before the move
    convention: str = ""


def dual_bounds(whole: Pair, fixed: int | None, nus: Sequence[Array], r: Array, moments: Known = (None, None)) -> Duals:
    """For laws ν₀ and ν₁, of which the fixed one is its side's own.

    Changing ν by t·ν raises Σ ν log(ν/π) − ν + π by at most Σ tν log(ν/π) + Σ t²ν, and that sum is at least the mass of
    ν times the divergence of ν normalised. A ridge λ lets the moments differ, by λr if that is the cheaper.
    """
    pair = whole if fixed is None else whole.collapsed(fixed)
    plain = [sum(pair.clouds[k].divergence(nus[k])) for k in (0, 1)]
    if not max(plain) < math.inf:
        return Duals()
    gap, rooms = Gap.of(pair, nus, known=moments), [None if k == fixed else nu for k, nu in enumerate(nus)]
    residual = float(largest(abs(pair.frame.project(gap.difference)))) if pair.frame.rank else 0.0

    def after(move: Move, length: float) -> Duals:
        mass, costs = min(gap.masses) - gap.mass_doubt - move.mass, iter(move.costs)
        raised = [0.0 if k == fixed else plain[k] + next(costs) + move.size * move.mass for k in (0, 1)]
        if not mass > 0.5:
            return Duals(residual=residual)
        penalty = (length / mass / math.sqrt(pair.ridge)) ** 2 / 2 * (1 + ROUNDING) if pair.ridge else 0.0
        divergences = [
            (value / mass - log) * (1 + ROUNDING) for value, log in zip(raised, pair.log_masses, strict=True)
        ]
        return Duals(divergences, penalty, residual, move.convention)

    if not pair.ridge:
        return after(gap.vanished(pair, rooms, entropy_slope, whole), 0.0)
    unmoved, wanted = after(Move(0.0, 0.0, (0.0, 0.0)), gap.length()), pair.ridge * r
    value = max(plain) + pair.ridge_cost(r)
    if unmoved.penalty - pair.ridge_cost(r) <= CLOSED * value + MEAN_ERROR**2:
        return unmoved
    give = math.sqrt(pair.ridge * max(value, MEAN_ERROR))
    move = gap.closed(pair, rooms, entropy_slope, wanted, give)
    return min(unmoved, after(move, norm(wanted) + move.size * give), key=lambda d: max(d.divergences) + d.penalty)


def is_face(pair: Pair, face: Array, masks: Sequence[Array]) -> bool:
    """Whether, row by row, the function is level on these rows, lower on cloud 0's others and higher on cloud 1's."""
    if pair.frame.is_exact:
        return True
    level = pair.clouds[0].points(masks[0])[0] @ face
    parts = [Weighed(cloud, 1.0 * mask) for cloud, mask in zip(pair.clouds, masks, strict=True)]
    return exposed(np.append(face, -level), parts, (-1, 1), grain_of(pair.frame.centre, pair.clouds)) is not None
