"""Where the origin lies in a convex hull, decided to rounding level rather than to an LP tolerance."""

from typing import NamedTuple

import numpy as np

from .blocks import gram
from .floats import Array, norm
from .linear import firm_cholesky
from .progress import tick
from .tolerances import TINY

CLEAR_PIVOT = 1e-4  # of its column's size: the rows surely span that direction
RECEDING = 1e-3  # a step that brings no slack down by this share of itself may run on for ever


class Nearest(NamedTuple):
    active: Array  # the rows whose mixture is nearest to the origin
    weights: Array
    direction: Array | None  # positive on every row; None if the origin is in the hull
    needed: Array = np.zeros(0, int)  # if it is: the active rows that move the mixture by more than the noise


def nearest(rows: Array, noise: Array) -> Nearest:
    """The point of the rows' hull nearest to the origin. Rows have length about 1, each known to within its noise.

    This is non-negative least squares on the columns (row, 1) with target (0, 1). The residual is
    taken from a QR factorisation, so that it gives a direction even when it is as small as 1e-13.
    """
    from scipy.linalg import qr_delete, qr_insert, solve_triangular

    size = rows.shape[1] + 1
    q, r = np.eye(size), np.empty((size, 0))
    active: list[int] = []
    weights = np.empty(0)
    for _ in range(100 + 20 * size):
        tick()
        free = q[:, len(active) :]
        residual, distance = free @ free[-1], norm(free[-1])
        if distance <= weights @ noise[active]:
            leverage = np.linalg.norm(solve_triangular(r[: len(active)], np.eye(len(active))), axis=1)
            needed = (weights > leverage * (weights @ noise[active])) | (weights == weights.max())
            return Nearest(np.array(active), weights, None, np.array(active)[needed])
        pull = rows @ residual[:-1] + residual[-1] - noise * (distance / 8)
        pull[active] = 0.0
        best = int(pull.argmax())
        if pull[best] <= 0:
            break
        q, r = qr_insert(q, r, np.append(rows[best], 1.0), len(active), "col", check_finite=False)
        active.append(best)
        weights = np.append(weights, 0.0)
        while True:
            wanted = solve_triangular(r[: len(active)], q[-1, : len(active)], check_finite=False)
            if wanted.min() > 0:
                break
            room = np.where(wanted <= 0, weights / np.maximum(weights - wanted, TINY), np.inf)
            leaving = int(room.argmin())
            weights = np.delete(weights + room[leaving] * (wanted - weights), leaving)
            q, r = qr_delete(q, r, leaving, which="col", check_finite=False)
            del active[leaving]
        weights = wanted
    return Nearest(np.array(active), weights, -residual[:-1] / distance)


def holds_origin(rows: Array) -> bool:
    """True only if the origin is well inside the hull: the rows span the space, and mix to it with positive weights.

    At each of Newton's steps up Σ log(1 + rows @ y), the weights (1 − change)/slack mix the rows to the origin.
    """
    from scipy.linalg import cho_solve

    slacks = np.ones(len(rows))
    for _ in range(20):
        tick()
        if (triangle := firm_cholesky(gram(rows, slacks**-2), CLEAR_PIVOT)) is None:
            return False
        change = rows @ cho_solve((triangle, False), (1 / slacks) @ rows, check_finite=False) / slacks
        if change.max() < 0.9 or not change.min() < -RECEDING:
            return bool(change.max() < 0.9)
        steps = np.minimum([1.0, 2.0, 4.0], -np.array([0.5, 0.75, 0.9]) / change.min())
        slacks *= 1 + steps[np.log1p(steps[:, None] * change).sum(axis=1).argmax()] * change
    return False


def exposing_direction(rows: Array, noise: Array) -> Array | None:
    """A direction v with rows @ v ≥ 0 that is zero only on the rows that can take part in a mixture
    equal to the origin. None if they all can, that is, if the origin is in the relative interior.

    Rows that mix to the origin span directions that v must ignore. Project these out, and repeat.
    """
    remaining, left, blur = np.arange(len(rows)), rows, noise
    axes = np.eye(rows.shape[1])
    while True:
        lengths = np.linalg.norm(left, axis=1)
        off = lengths > blur
        if not off.any():
            return None
        remaining, left, blur = remaining[off], left[off] / lengths[off, None], blur[off] / lengths[off]
        _, _, direction, active = nearest(left, blur)
        if direction is not None:
            break
        mix, singular, basis = np.linalg.svd(left[active])
        rank = len(active) - 1
        blur = blur + abs(left @ (basis[:rank].T / singular[:rank]) @ mix[:, :rank].T) @ blur[active]
        blur[active] = np.inf
        left, axes = left @ basis[rank:].T, axes @ basis[rank:].T
    direction = axes @ direction
    spanned = axes.shape[0] - axes.shape[1]
    if spanned:  # fit the face's normal to all of its rows, not just the few that revealed it
        face = np.delete(rows / np.maximum(noise, TINY)[:, None], remaining, axis=0)
        along = np.linalg.svd(face, full_matrices=False)[2][:spanned]
        direction = direction - along.T @ (along @ direction)
    return direction / norm(direction)
