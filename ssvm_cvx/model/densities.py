"""Frozen laws of scipy.stats, and the weighted points that stand for them."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..numerics.floats import Array
from ..numerics.quadrature import FLOOR, NARROWEST, ORDER, Function, halved, rule, smooth_panels, spaced

MAX_LISTED = 10_000  # points of a finite support that is simply a pmf
MAX_REACH = 2**19  # points of a lattice, on either side of the median
QUANTILES = np.array([0.001, 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 0.999])


def is_frozen(value: Any) -> bool:
    return hasattr(value, "ppf") and hasattr(value, "support")


class Nodes(NamedTuple):
    points: Array
    weights: Array  # they add up to 1
    defect: float = 0.0  # how far they were from doing so


class Density:
    """A law of one variable, continuous or on a lattice. It has no points until a program chooses some."""

    n, laws, on_alphabet = None, (), False  # it is no sample, holds none, and lists no symbols

    def __init__(self, law: Any, name: str) -> None:
        if not hasattr(law, "dist"):
            if not (hasattr(law, "xk") or type(law).__name__ == "rv_histogram"):
                raise InputError(f"{name} is a family of laws: give its parameters, as in scipy.stats.norm(0, 1).")
            law = law()
        self.law, self.is_discrete = law, hasattr(law.dist, "pmf")
        if any(np.ndim(value) for value in (*law.support(), self._call("ppf", 0.5))):
            raise InputError(f"{name} has arrays for parameters, so it is several laws: give one law of one variable.")
        self.low, self.high = map(float, law.support())
        self.quantiles = self._call("ppf", QUANTILES)
        if not (np.isfinite(self.quantiles).all() and self.low <= self.high):
            raise InputError(f"{name} is {self!r}, whose parameters scipy rejects: check that they are in range.")
        self.median, self.unit = float(self.quantiles[4]), float(self.quantiles[5] - self.quantiles[3])
        if self.is_discrete:
            self.unit = max(self.unit, 1.0)
        elif not np.ptp(self.quantiles) > 8 * NARROWEST * np.spacing(abs(self.median)):
            raise InputError(f"{name} is {self!r}, too narrow for doubles so far from 0: subtract its location.")

    def _call(self, method: str, z: Any) -> Array:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return np.asarray(getattr(self.law, method)(z), float)

    def log(self, z: Array) -> Array:
        """The log of the density, or of the mass."""
        found = self._call("logpmf" if self.is_discrete else "logpdf", z)
        return np.where(np.isnan(found), -np.inf, found)

    def between(self, edges: Array) -> Array:
        """The masses of (−∞, first], (first, second], ... and (last, ∞), each from its own tail."""
        below = np.diff(self._call("cdf", edges), prepend=0, append=1)
        above = -np.diff(self._call("sf", edges), prepend=1, append=0)
        return np.maximum(np.where(np.append(edges, np.inf) <= self.median, below, above), 0.0)

    def contains(self, points: Any) -> Array:
        z = np.asarray(points, float).reshape(-1)
        on_lattice = (z - self.median) % 1 == 0 if self.is_discrete else True
        return (self.low <= z) & (z <= self.high) & on_lattice

    def listed(self) -> Nodes | None:
        """The whole law, if it has few points and none of their masses is lost to underflow."""
        if hasattr(self.law.dist, "xk"):
            points, masses = self.law.dist.xk, self.law.dist.pk
            shift = float(self.low - points[0])
            return Nodes(points + (int(shift) if shift.is_integer() else shift), masses / masses.sum())
        if not self.is_discrete or self.high - self.low >= MAX_LISTED:
            return None
        points = self.low + np.arange(self.high - self.low + 1)
        logs, masses = self.log(points), self._call("pmf", points)
        if ((logs < FLOOR) & (logs > -np.inf)).any():
            return None
        return Nodes(points if self.low % 1 else points.astype(int), masses / masses.sum())

    def outwards(self, depth: float, *, sparing: bool = False) -> Array:
        """Edges from the quantiles to where the log of the mass is −depth, or ever nearer to a finite end.

        If `sparing`, they are fewer, and go hardly any deeper.
        """
        found = [self.quantiles]
        for sign, start, end in ((-1, self.quantiles[0], self.low), (1, self.quantiles[-1], self.high)):
            if math.isinf(end) or self.is_discrete:
                steps = max(abs(start - self.median), self.unit) * (2.0 ** np.arange(1, 85) - 1) / 2
                steps = np.ceil(steps) if self.is_discrete else steps
                edges = start + sign * steps
            else:
                steps = max(abs(end - self.median), abs(end - start)) * 4.0 ** -np.arange(1, 200, 1 + 2 * sparing)
                edges = end - sign * steps
            is_deep = np.append(self.log(edges) + np.log(steps) < -depth, True)
            found.append(edges := edges[: is_deep.argmax() + 1].clip(self.low, self.high))
            if sparing and math.isinf(end):
                last = np.linspace(np.append(start, edges)[-2], edges[-1], 17)[1:]
                is_deep = self.log(last) + np.log(abs(last - self.median)) < -depth
                edges[-1] = last[is_deep.argmax() if is_deep.any() else -1]
        return np.concatenate(found)

    def lattice(self, depth: float) -> Array:
        edges = (self.outwards(depth) - self.median).clip(-MAX_REACH, MAX_REACH)
        return self.median + np.arange(round(edges.min()), round(edges.max()) + 1)

    def tail(self, sign: int, edge: float) -> tuple[Array, Array, Array]:
        """Points from an edge out to 1e40 units or to the end; the log-density there; and the gaps between them.

        Where scipy's logarithm has underflowed, it is continued as a power of the distance.
        """
        distances = np.union1d(self.unit * 2 ** np.arange(0, 133, 0.125), max(sign * (edge - self.median), 0.0))
        distances = np.unique(np.floor(distances)) if self.is_discrete else distances
        distances = distances[distances <= sign * ((self.high if sign > 0 else self.low) - self.median)]
        logs = self.log(points := self.median + sign * distances)
        sure = np.flatnonzero((logs > FLOOR) & (distances > 0))
        if len(sure) > 4 and logs[-1] == -np.inf and math.isinf(self.high if sign > 0 else self.low):
            (first, last), falls = sure[[-4, -1]], logs[sure].max() - logs[sure[[-4, -1]]]
            power = np.log(falls[1] / falls[0]) / np.log(distances[last] / distances[first])
            guess = logs[last] - falls[1] * ((distances / distances[last]) ** power - 1)
            logs = np.where((logs == -np.inf) & (distances > distances[last]) & (power > 0), guess, logs)
        beyond = distances >= sign * (edge - self.median) + self.is_discrete / 2
        gaps = np.diff(distances, append=distances[-1:] + self.is_discrete)
        return points[beyond], logs[beyond], gaps[beyond]

    @property
    def bulk(self) -> Nodes:
        """Typical points, to which features are bound."""
        points = np.interp(np.linspace(0, 8, 49), range(9), self.quantiles)
        points = np.unique(self.median + np.round(points - self.median) if self.is_discrete else points)
        return Nodes(points, np.full(len(points), 1 / len(points)))

    def __repr__(self) -> str:
        stated = [*(f"{value}" for value in self.law.args), *(f"{key}={value}" for key, value in self.law.kwds.items())]
        return f"{self.law.dist.name}({', '.join(stated)})"


class Grid:
    """Nodes for some densities. Those of one kind share theirs, so each has some wherever another has mass.

    They reach out to masses of e^−depth, and to the `atoms`. Panels also break at the `ends` of any other supports.
    If nodes are dear, they are `sparing` where every mass is below that.
    """

    order = ORDER
    reach = 64.0  # in units of a density's width, of the points that are `near`

    def __init__(
        self,
        densities: Sequence[Density],
        depth: float,
        features: Function | None = None,
        atoms: Any = (),
        ends: Any = (),
        sparing: bool = False,
    ) -> None:
        self.densities, smooth = densities, [density for density in densities if not density.is_discrete]
        self.lattice = np.unique(np.concatenate([atoms, *(d.lattice(depth) for d in densities if d.is_discrete)]))
        self.edges = np.zeros(0)
        if smooth:
            ends = np.append(ends, [(density.low, density.high) for density in smooth])
            marks = np.quantile(atoms, [0, 0.1, 0.5, 0.9, 1]) if len(atoms) else np.zeros(0)
            edges = spaced(
                np.concatenate([marks, *(d.outwards(depth, sparing=sparing) for d in smooth)]), ends[np.isfinite(ends)]
            )
            with np.errstate(all="ignore"):
                unit = min(d.unit for d in smooth)
                self.edges = smooth_panels(edges, [d.log for d in smooth], features, unit, -depth if sparing else FLOOR)

    def but(self, **changes: Any) -> Grid:
        vars(other := copy(self)).update(changes)
        return other

    def wider(self) -> Grid:
        """About a hundred times as far along each endless tail, with nodes that suit only massless points."""
        far: dict[bool, list[Array]] = {False: [self.edges], True: [self.lattice]}
        for density in self.densities:
            known = far[density.is_discrete][0]
            for end, edge in ((density.low, known[0]), (density.high, known[-1])):
                steps = (edge - density.median) * 3.0 ** np.arange(1, 5 * math.isinf(end))
                far[density.is_discrete].append(density.median + (np.round(steps) if density.is_discrete else steps))
        return self.but(
            edges=np.unique(np.concatenate(far[False])),
            lattice=np.unique(np.concatenate(far[True])),
            reach=100 * self.reach,
        )

    def near(self, points: Array) -> Array:
        """Those that are not far out in an endless tail."""
        ends = [
            end if math.isfinite(end) else density.median + math.copysign(self.reach * density.unit, end)
            for density in self.densities
            for end in (density.low, density.high)
        ]
        return points[(min(ends) <= points) & (points <= max(ends))]

    def nodes(self, level: int) -> list[Nodes]:
        """Each level halves the panels, and adds a node to each."""
        edges = self.edges
        for _ in range(level if len(edges) else 0):
            edges = halved(edges)
        return [self._nodes(density, edges, self.order + level) for density in self.densities]

    def law(self, density: Density, least: float = 0.0) -> Nodes:
        """On all the points of its support. Where its mass has underflowed it has the `least`."""
        own = self._nodes(density, self.edges, self.order)
        points = self.lattice if density.is_discrete else rule(self.edges, self.order)[0].ravel()
        points = points[density.contains(points) & (self._is_underflow(density, points) | np.isin(points, own.points))]
        weights = np.full(len(points), least)
        weights[np.isin(points, own.points)] = own.weights
        return Nodes(points, weights, own.defect)

    @staticmethod
    def _is_underflow(density: Density, points: Array) -> Array:
        """SciPy's logarithm may itself underflow in a tail, but elsewhere −∞ is a gap in the support."""
        return (density.log(points) > -np.inf) | (points < density.quantiles[0]) | (points > density.quantiles[-1])

    def _nodes(self, density: Density, edges: Array, order: int) -> Nodes:
        if density.is_discrete:
            points, weights = self.lattice, np.exp(density.log(self.lattice))
        else:
            points, widths = rule(edges, order)
            weights = np.exp(np.minimum(density.log(points.ravel()).reshape(points.shape) + np.log(widths), 0.0))
            for end, method, at in ((density.low, "cdf", 0), (density.high, "sf", 1)):  # where it may have a pole
                for panel in np.flatnonzero((edges[at : len(edges) - 1 + at] == end) & weights.any(axis=1)):
                    weights[panel] *= density._call(method, edges[panel + 1 - at]) / weights[panel].sum()
        kept = weights > math.exp(FLOOR)
        return Nodes(points[kept], weights[kept] / weights[kept].sum(), abs(weights[kept].sum() - 1))
