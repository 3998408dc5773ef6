"""Deciding whether a class has members, and on which of its points."""

import numpy as np

from ..numerics.dependence import LEVEL
from ..numerics.exchange import growing, last
from ..numerics.floats import Array
from .members import Members
from .polynomial import from_stated

MAX_EXACT_WORK = 5_000_000  # rows × constraints²


def settled(members: Members, lower: Array, upper: Array) -> tuple[Members, Array | None]:
    """The class with enough points to hold a member. If it has none, also the multipliers that show it."""
    if members.interval is None:
        return members, _separator(members)
    from .edges import edge

    if found := edge(lower, upper, members.interval):
        face = members.limits.multipliers(from_stated(members.limits.features, found.coef))
        if found.is_beyond:
            return members, face
        on_edge = Members(
            members.limits, np.append(members.points, np.setdiff1d(found.atoms, members.points)), members.interval
        )
        on_edge.cone.face = -face
        if on_edge.face is not None:  # the higher moments must then be the one member's
            return on_edge, _separator(Members(members.limits, on_edge.points[on_edge.on(face).inside]))
    members, proposed, dips = last(growing(members, _dips, _with_dips, 40))
    if proposed is not None and not len(dips):
        return members, proposed
    members = _with_dips(members, (members, proposed, dips)) or members
    members.cone.face = None  # a face of these points is none of the interval
    return members, None


def _dips(members: Members) -> tuple[Members, Array | None, Array]:
    """A separator of the listed points, and the places in the interval at which it fails."""
    if (face := _separator(members)) is None:
        return members, None, np.zeros(0)
    spots = members.turning_points(face)
    return members, face, spots[members.limits.excess(spots) @ face <= 0]


def _with_dips(members: Members, found: tuple[Members, Array | None, Array]) -> Members | None:
    if not len(dips := found[2]):
        return None
    return Members(members.limits, np.append(members.points, members.around(dips)), members.interval)


def _separator(members: Members) -> Array | None:
    """Multipliers whose function is positive at every point, by more than the rounding of the moments."""
    if (proposed := members.cone.face) is not None and members.cone.separates(proposed):
        return -proposed
    if len(members) * len(members.limits.column) ** 2 > MAX_EXACT_WORK:
        return None
    rows, limits = abs(members.cloud.thinned(1024).points()), members.limits
    uneven = (abs(members.excess).max(axis=0) > 1e6 * np.quantile(rows, 0.25, axis=0)) & (rows > 0).all(axis=0)
    if not (uneven.any() or (proposed is not None and members.face is None)):
        return None
    from ..numerics.precise.faces import exact_face
    from ..numerics.precise.newton import Budget, StalledError
    from ..proof.exact import rationals

    # Each moment becomes two bounds, a rounding error apart.
    signs = np.hstack([np.eye(len(limits.column)), -np.eye(len(limits.column))[:, ~limits.one_sided]])
    relaxed = members.excess @ signs - LEVEL * (abs(members.excess) + members.grain) @ abs(signs)
    stacked = np.vstack([relaxed, np.eye(signs.shape[1])])
    try:
        with np.errstate(all="ignore"):
            inside, _, normal = exact_face(rationals(stacked).reshape(stacked.shape), Budget(500))
    except StalledError:
        return None
    return None if normal is None or inside.any() else signs @ (normal / max(abs(normal))).astype(float)
