"""Conjugate gradients on the primal. They suit tall rows, and a ridge so strong that a few steps finish."""

import math

import numpy as np

from ...numerics.floats import NEGLIGIBLE, Array
from .dual import Answer, Dual, Point

TALL, FEW_ENTRIES = 3, 2  # rows for each column, or entries in each row: then a diagonal preconditions the primal well
MOST_STEPS = 14, 150  # that it may look likely to take on other rows, and on those
MILD = 0.4  # of the step that the ridge alone would take: on other rows a first step must be this long
STALE = 0.3  # a change in the log weights, after which the diagonal is worked out again
HALVINGS = 12


def descend(dual: Dual, at: Point, scores: Array, goal: float, max_steps: int) -> Answer | None:
    """From the untilted laws, whose g has these scores. It gives up as soon as it is slow."""
    ridge, eta, rows = dual.ridge, dual.eta, len(scores)
    is_tall = rows >= TALL * dual.width or dual.entries <= FEW_ENTRIES * rows
    g, heights, value, drift = np.zeros(dual.width), np.zeros(rows), 0.0, 0.0
    diagonal = _diagonal(dual, at) if is_tall else 1.0
    downhill, direction = at.g, at.g / diagonal
    first = energy = downhill @ direction
    scores, steps = dual.scores(direction) if is_tall else scores, 0
    while steps < min(max_steps, 2 * MOST_STEPS[is_tall]):
        rhos = np.array(dual.weights(at.t)[: len(dual.sides)])
        deviations = at.nu * dual.centred(scores, at.nu)
        variances, flat = dual.dots(deviations, scores), ridge * (direction @ direction)
        slope, bends = ridge * (downhill @ direction), variances / rhos
        if dual.balance and steps:
            pulls, spreads = dual.dots(deviations, at.u), dual.dots(at.nu * at.u, at.u) - np.square(at.divergences)
            bends[0] -= pulls[0] ** 2 / spreads[0] / rhos[0] if eta else 0.0  # ρ₀ follows g
        elif eta:  # from 0 it grows in proportion, so side 0 has a slope and no curvature
            slope, bends[0] = slope - math.sqrt(2 * eta * abs(variances[0])), 0.0
        length = slope / (flat + bends.sum())
        if not length > (0.0 if steps or is_tall else MILD):
            break
        for halvings in range(HALVINGS):
            t, moved = at.t, heights + length * scores
            if dual.balance and steps:
                slopes = -spreads * dual.balance.growth(dual.weights(t))
                t += dual.move(t, at.divergences + length * pulls / rhos, slopes, 0.0) / 2**halvings
            elif eta:
                t = float(np.log(length * np.sqrt(variances[0] / (2 * eta))))
            to = dual.tilted(t, moved / dual.by_row(dual.weights(t)), goal * value / 2 if steps else None)
            if (reached := _value(dual, g + length * direction, moved, *to)) >= value - NEGLIGIBLE * abs(value):
                break
            length /= 2
        else:
            break
        drift += length * math.sqrt(abs(variances / rhos**2).max()) + abs(to[0] - at.t)
        g, heights, value, at, steps = g + length * direction, moved, reached, dual.pulled(*to), steps + 1
        if dual.is_feasible(at) and dual.upper(at) - value <= goal * value:
            break
        if is_tall and drift > STALE:
            diagonal, drift = _diagonal(dual, at), 0.0
        last, downhill = downhill, at.g - g
        direction = downhill / diagonal + max((downhill - last) @ (downhill / diagonal) / energy, 0.0) * direction
        energy = downhill @ (downhill / diagonal)
        if not downhill @ direction > energy / 2:  # the last step was too far from exact to build on
            direction = downhill / diagonal
        if steps > MOST_STEPS[is_tall] / 5 and not energy / first < goal ** (steps / MOST_STEPS[is_tall]):
            break
        scores = dual.scores(direction)
    return dual.judged(at, g, heights)._replace(steps=steps) if steps else None


def _value(dual: Dual, g: Array, heights: Array, t: float, _: Array, nu: Array, divergences: list[float]) -> float:
    """The primal objective, from the tilts by g: each ρΛ is ν(g) − ρD."""
    rhos = dual.weights(t)
    spent = np.dot(rhos[: len(divergences)], divergences) - rhos[0] * (dual.eta or 0.0)
    return float(dual.offset @ g - dual.ridge / 2 * (g @ g) - nu @ heights + spent)


def _diagonal(dual: Dual, at: Point) -> Array:
    """Of the primal's Hessian, with mean squares for variances."""
    return dual.ridge + dual.squares(at.nu / dual.by_row(dual.weights(at.t)))
