"""Composite Gauss rules on panels that are split until the densities and the features are smooth on each."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander

from .floats import Array
from .progress import tick

ORDER = 10  # nodes in a panel, at the first level
FLOOR = -700.0  # the log of the least mass that a double holds with all its digits
MAX_PANELS = 1_500
STEEP = 10.0  # the most that a log-density may vary in a panel
NARROWEST = 1024  # spacings of doubles: in less, a panel's nodes would run together

Function = Callable[[Array], Array]


def _room(edges: Array) -> Array:
    """Each panel's width, in units of the least that it may be."""
    return np.diff(edges) / (NARROWEST * np.spacing(np.maximum(abs(edges[:-1]), abs(edges[1:]))))


def spaced(edges: Array, ends: Array) -> Array:
    """The edges and the ends of the supports, in order, without those that are too near another."""
    kept: list[float] = []
    for edge in np.union1d(edges, ends):
        if not kept or _room(np.array([kept[-1], edge]))[0] >= 1:
            kept.append(edge)
        elif edge in ends:
            kept[-1] = edge
    return np.array(kept)


def halved(edges: Array, wanted: Array | bool = True) -> Array:
    return np.union1d(edges, (edges[:-1] / 2 + edges[1:] / 2)[wanted & (_room(edges) >= 2)])


def _nodes(edges: Array, places: Array) -> tuple[Array, Array]:
    """Points in each panel, and the places in [−1, 1] to which rounding has moved them."""
    low, half = edges[:-1, None], np.diff(edges)[:, None] / 2
    points = low + half * (1 + places)
    return points, (points - low) / half - 1


def rule(edges: Array, order: int) -> tuple[Array, Array]:
    """A row of nodes and of weights for each panel. The weights suit the nodes as rounded, however far from 0."""
    points, places = _nodes(edges, leggauss(order)[0])
    weights = np.linalg.solve(legvander(places, order - 1).swapaxes(1, 2), np.eye(order)[None, :, :1])[..., 0]
    return points, weights * np.diff(edges)[:, None]


def divided(edges: Array, parts: Array, least: float = 1.0) -> Array:
    """Each panel in so many equal parts, or in as many as are `least` times the narrowest that a panel may be."""
    parts = np.minimum(parts, _room(edges) / least).astype(int)
    new = (np.linspace(edges[k], edges[k + 1], parts[k] + 1)[1:-1] for k in np.flatnonzero(parts > 1))
    return np.unique(np.concatenate([edges, *new]))


def roughness(edges: Array, order: int, points: Array, masses: Array) -> Array:
    """In each panel, the two highest Legendre moments that its nodes can tell. Those of a smooth law are about 0."""
    inside = (edges[0] < points) & (points < edges[-1])
    panels = np.searchsorted(edges, points[inside]) - 1
    places = 2 * (points[inside] - edges[panels]) / np.diff(edges)[panels] - 1
    moments = legvander(places, order - 1)[:, -2:].T * masses[inside]
    return np.sum([abs(np.bincount(panels, moment, len(edges) - 1)) for moment in moments], axis=0)


def smooth_panels(
    edges: Array, log_densities: Sequence[Function], features: Function | None, unit: float, floor: float = FLOOR
) -> Array:
    """A panel is split if a polynomial through its nodes misses the values at its ends, as at a kink or a jump.

    Masses whose log is below the floor need not be accurate.
    """
    for _ in range(60):
        tick()
        points, places = _nodes(edges, np.concatenate([leggauss(ORDER)[0], [-1.0, 1.0]]))
        nudge = np.maximum(2 * np.spacing(abs(points[:, -2:])), 1e-13 * np.diff(edges)[:, None]) * [1, -1]
        points[:, -2:] += nudge
        places[:, -2:] += 2 * nudge / np.diff(edges)[:, None]
        basis = legvander(places, ORDER - 1).swapaxes(1, 2)
        reach = np.linalg.solve(basis[:, :, :-2], basis[:, :, -2:]).swapaxes(1, 2)
        logs = np.stack([density(points.ravel()).reshape(points.shape) for density in log_densities], axis=-1)
        sizes = logs[:, :-2].max(axis=1) + np.log(np.diff(edges))[:, None]
        masses, is_live = np.exp(sizes), np.fmax.reduce(logs, axis=1) + np.log(np.diff(edges))[:, None] > floor
        misses = np.nan_to_num(abs(reach @ logs[:, :-2] - logs[:, -2:]).max(axis=1), nan=1.0, posinf=1.0)
        is_wide = np.diff(edges) > 1e-11 * unit
        steep = np.ptp(logs[:, :-2].clip(min=floor - 40 - np.log(np.diff(edges))[:, None, None]), axis=1) > STEEP
        needed = (is_live & ((misses * masses > 1e-11) | (steep & is_wide[:, None]))).any(axis=1)
        wanted = (is_live & (misses > 1e-3) & (sizes > floor + 20)).any(axis=1)
        if features is not None and (live := is_live.any(axis=1)).any():
            values, mass = features(points[live].ravel()).reshape(live.sum(), ORDER + 2, -1), masses[live].max(axis=1)
            middles = np.nan_to_num(values[:, ORDER // 2], posinf=0.0, neginf=0.0)
            spread = np.minimum(mass, 1) @ abs(middles - middles[mass.argmax()])
            sizes = abs(values).max(axis=1)
            misses = abs(reach[live] @ values[:, :-2] - values[:, -2:]).max(axis=1) - 1e-13 * sizes
            needed[live] |= (misses * mass[:, None] > 1e-11 * spread).any(axis=1)
            wanted[live] |= (misses > 1e-3 * np.maximum(np.ptp(values, axis=1), spread)).any(axis=1)
        finer = halved(edges, needed | (wanted & is_wide & (len(edges) < MAX_PANELS / 2)))
        if len(finer) == len(edges) or len(finer) > MAX_PANELS:
            break
        edges = finer
    return edges
