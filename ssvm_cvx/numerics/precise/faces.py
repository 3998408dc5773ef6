"""Which rows can take part in a mixture equal to zero, decided exactly."""

from typing import NamedTuple

import numpy as np
from flint import fmpq

from ...proof.exact import rationals
from ..floats import Array
from .newton import Budget, Newton, exact, pivots
from .terms import Affine, Terms


class Face(NamedTuple):
    inside: Array  # the rows that can
    weights: Array  # a mixture that uses them all, to within rounding
    normal: Array | None  # rationals, whose product with a row is 0 inside and positive elsewhere


def exact_face(rows: Array, budget: Budget) -> Face:
    """Maximise Σ log(size + row·y). It is bounded if every row can take part, and otherwise runs off along a normal."""
    inside, normal, weights = np.ones(len(rows), bool), None, np.zeros(len(rows))
    while inside.any():
        weights[inside], found = _search(rows[inside], budget)
        if found is None:
            break
        heights = rows @ found
        if normal is not None:  # enough of the earlier normal to keep its rows positive
            found = found + normal * (2 * max(abs(heights[~inside]) / (rows[~inside] @ normal)) or 1)
        inside, normal = inside & (heights == 0), found
    return Face(inside, weights * inside, normal)


def _search(rows: Array, budget: Budget) -> tuple[Array, Array | None]:
    def build(terms: Terms, slack: Affine) -> Array:
        return terms.wall(slack)

    sizes = abs(rows.astype(float))
    typical = [np.median(column[column > 0]) if column.any() else 1.0 for column in sizes.T]
    sizes = np.clip((sizes / typical).max(axis=1), 1e-150, 1e150)  # each row starts at its own scale
    newton, before = Newton([np.column_stack([rows, rationals(sizes)])], build, budget), np.zeros(0, bool)
    while True:
        _, weights, decrement = newton.direction(1.0)
        growth = (newton.slopes @ newton.last) * weights
        if decrement < 0.5:
            return weights * (1 - growth), None
        if (weights * sizes).max() < 0.99:
            return weights, newton.unknowns()
        leaving = growth > 0.5
        if leaving.any() and np.array_equal(leaving, before) and abs(growth[~leaving]).max(initial=0.0) < 0.1:
            normal = _levelled(newton.unknowns(newton.step()), rows[~leaving])
            if min(heights := rows[leaving] @ normal) >= 0 and max(heights) > 0:
                return weights, normal
        before = leaving
        newton.advance(1.0, decrement)


def _levelled(normal: Array, rows: Array) -> Array:
    """Change as few of its entries as will make it exactly zero on these rows."""
    if not len(rows):
        return normal
    whole = exact(rows).numer_denom()[0]
    reduced, denominator, rank = (whole.transpose() * whole if len(rows) > rows.shape[1] else whole).rref()
    levelled, leading = normal.copy(), pivots(reduced, rank)
    levelled[leading] = fmpq(0)
    if rank:
        levelled[leading] = -(np.array(reduced.tolist()[:rank], object) @ levelled) / denominator
    return levelled
