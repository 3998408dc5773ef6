"""NEWTON for the variation: the interior-point method, on a working set of rows that changes and then only grows."""

from collections.abc import Sequence

import numpy as np

from ..numerics.cloud import Cloud
from ..numerics.coordinates import Frame
from ..numerics.exchange import lowest
from ..numerics.floats import Array, norm
from ..numerics.interior import ACCURACY, BothWays, quadratic_program

ROUGH = 1e-2  # the accuracy of a round that only chooses the next rows
ROUGH_ROUNDS = 8
NEARLY_INSIDE = 0.05  # of the range: once no row is further out than this, the next round is exact
PER_FEATURE, FEWEST = 6, 600  # the rows of a working set


def solve_variation(clouds: Sequence[Cloud], frame: Frame, max_steps: int) -> tuple[Array, list[Array], int]:
    """max (mean 1 − mean 0) · r with 0 ≤ r · row + c ≤ 1. Returns r, σ for each cloud, and the steps."""
    means = frame.project(np.array([cloud.mean(cloud.weights) for cloud in clouds]))
    split, count = len(clouds[0]), len(clouds[0]) + len(clouds[1])
    sigmas = np.split(sigma := np.zeros(count), [split])
    if not (length := norm(means[1] - means[0])):
        return frame.coef(np.zeros(frame.rank)), sigmas, 0
    few, steps, cost = max(FEWEST, PER_FEATURE * frame.rank), 0, np.append((means[0] - means[1]) / length, 0.0)

    def room(y: Array) -> Array:
        """How far inside the range each row is."""
        scores = np.concatenate([cloud.scores(frame.coef(y[:-1])) for cloud in clouds])
        scores += y[-1] - 0.5
        return np.subtract(0.5, np.abs(scores, out=scores), out=scores)

    if count <= 2 * few:
        working, rough = np.arange(count), 0
    else:  # the rows at both ends of the difference of the means are a good guess
        working, rough = _lowest(room(np.append(-cost[:-1], 0.5 + cost[:-1] @ means.mean(axis=0))), few), ROUGH_ROUNDS
    while True:
        first, second = working[working < split], working[working >= split] - split
        # The means lie in the hull, so they add no constraint; they do keep a small working set bounded.
        parts = frame.project(clouds[0].points(first)), frame.project(clouds[1].points(second))
        rows = np.insert(np.concatenate([*parts, means[: 2 * (len(working) < count)]]), frame.rank, 1.0, axis=1)
        y, x, taken = quadratic_program(
            BothWays(rows),
            np.repeat([0.0, 1.0], len(rows)),
            np.full(2 * len(rows), 1 / len(rows)),
            cost=cost,
            max_steps=min(max(max_steps - steps, 1), 150),
            accuracy=ROUGH if rough else ACCURACY,
        )
        steps, left = steps + taken, room(y)
        if rough and steps < max_steps:
            rough = rough - 1 if left.min() < -NEARLY_INSIDE else 0
            # Those that held the answer stay, or the rounds could go in a circle.
            held = working[_lowest(left[working], few // 2)]
            left[held] = np.inf
            working = np.union1d(held, _lowest(left, few - few // 6))
            continue
        left[working] = np.inf
        if not left.min() < -ACCURACY or steps >= max_steps:
            break
        working = np.union1d(working, _lowest(left, few // 2))
    weights = length * (x[len(rows) :] - x[: len(rows)])
    sigma[working] = weights[: len(working)]
    for part, cloud, on_mean in zip(sigmas, clouds, weights[len(working) :], strict=False):
        part += on_mean * cloud.weights
    return frame.coef(y[:-1]), sigmas, steps


def _lowest(values: Array, count: int) -> Array:
    """Where some of the lowest values are, in order. Equal values stand for copies of a row, of which one is enough."""
    places = lowest(values, count)
    places = places[np.unique(values[places], return_index=True)[1]]
    if 2 * len(places) < count:  # copies have crowded out the other rows, so look among evenly spaced ones too
        stride = len(values) // (32 * count) + 1
        places = np.append(places, stride * np.unique(values[::stride], return_index=True)[1][:count])
    return np.unique(places)
