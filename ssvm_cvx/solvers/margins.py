"""NEWTON for margins and for the variation: the interior-point method, on a working set of rows."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..numerics.cloud import Cloud
from ..numerics.coordinates import Frame
from ..numerics.exchange import evenly_spread, growing, last
from ..numerics.floats import Array, norm
from ..numerics.interior import ACCURACY, quadratic_program
from ..numerics.newton import Local, minimise

LABELS = (-1.0, 1.0)
ROUGH = 1e-5  # the accuracy of an answer that only serves as a start
WRONG_SIDE = 1e-12  # of the margin: how far past it a row must be to join the working set


class Separation(NamedTuple):
    coef: Array
    intercept: float
    level: float  # the value of label · (coef · row + intercept) on the margin
    alphas: list[Array]  # for each cloud
    working: list[Array]
    steps: int


def signed_rows(frame: Frame, rows: Sequence[Array]) -> Array:
    """label · (z, 1) for the centred rows of both classes."""
    signed = np.empty((len(rows[0]) + len(rows[1]), frame.rank + 1), order="F")
    signed[: len(rows[0]), :-1], signed[len(rows[0]) :, :-1] = frame.project(rows[0]), frame.project(rows[1])
    signed[:, -1] = 1.0
    signed[: len(rows[0])] *= -1.0
    return signed


def solve_margin(
    clouds: Sequence[Cloud], frame: Frame, caps: Sequence[Array] | None, max_steps: int, rough: bool = False
) -> Separation:
    """The soft margin with these caps on α, or the hard margin if there are none.

    On many rows, a solve on every eighth row, refined on all, shows which lie near the margin.
    The others are held at α = 0 or at their cap, and join the working set if the answer
    finds them on the wrong side. A `rough` answer only serves as such a start.
    """
    count = sum(map(len, clouds))
    few = max(400, 8 * frame.rank)
    if count <= 3 * few:
        everything = [np.ones(len(cloud), bool) for cloud in clouds]
        return _solve_working(clouds, frame, caps, everything, [~mask for mask in everything], max_steps, rough)
    picks = [slice(None, None, 8 if len(cloud) > few else 1) for cloud in clouds]
    scaled = caps and [cap[pick] * (cap.sum() / cap[pick].sum()) for cap, pick in zip(caps, picks, strict=True)]
    found = solve_margin(
        [c.subset(pick) for c, pick in zip(clouds, picks, strict=True)], frame, scaled, max_steps, True
    )
    size = few if caps is None else min(max(few, int(np.sqrt(count * frame.rank))), count // 2)
    if caps is not None:
        found = _smoothed(clouds, frame, caps, found, 3 * size)
        if rough:
            return found
    steps, working, held = found.steps, [np.zeros(len(cloud), bool) for cloud in clouds], None
    while True:
        slacks = _slacks(clouds, found)
        held = held or [(slack < 0) & (caps is not None) for slack in slacks]
        for slack, w, h in zip(slacks, working, held, strict=True):
            np.negative(slack, out=slack, where=h)  # now a row on its wrong side is negative
            slack[w] = np.inf
        if any(map(np.any, working)):
            wrong = sum(int((slack < -WRONG_SIDE * found.level).sum()) for slack in slacks)
            if not wrong or steps >= max_steps or not found.level > 0:
                return found._replace(steps=steps)
            # Take the near misses too: the next answer will move a little.
            size = min(2 * wrong + few // 2, sum(int(w.sum()) for w in working))
        working = [w | new for w, new in zip(working, _least(slacks, size), strict=True)]
        held = [h & ~w for h, w in zip(held, working, strict=True)]
        del slacks, slack, found
        found = _solve_working(clouds, frame, caps, working, held, max(max_steps - steps, 1), rough)
        steps += found.steps


def _smoothed(clouds: Sequence[Cloud], frame: Frame, caps: Sequence[Array], start: Separation, near: int) -> Separation:
    """A few Newton steps over all the rows, with the hinge rounded off across the `near` rows nearest the margin."""
    distances = abs(np.concatenate(_slacks([cloud.thinned(2048) for cloud in clouds], start)))
    width = float(np.quantile(distances, min(near / sum(map(len, clouds)), 1.0)))
    curvature = np.append(frame.units**2, 0.0)

    def of_block(y: Array, side: int, where: slice, rows: Array) -> tuple[float, Array, Array]:
        cap, shortfall = caps[side][where], 1 - LABELS[side] * (rows @ frame.coef(y[:-1]) + y[-1])
        share = np.clip((shortfall + width) / (2 * width), 0.0, 1.0)
        pull, bending = cap * share, abs(shortfall) < width
        scaled = (
            np.insert(frame.project(rows[bending]), frame.rank, 1.0, axis=1)
            * np.sqrt(cap[bending] / (2 * width))[:, None]
        )
        value = pull @ (width * share + np.maximum(shortfall - width, 0.0))
        return value, -LABELS[side] * np.append(frame.project(pull @ rows), pull.sum()), scaled.T @ scaled

    def objective(y: Array) -> Local:
        parts = [
            part for k, cloud in enumerate(clouds) for part in cloud.each(partial(of_block, y, k), only_reads=True)
        ]
        value, gradient, hessian = map(sum, zip(*parts, strict=True))
        return Local(value + curvature @ y**2 / 2, gradient + curvature * y, hessian + np.diag(curvature), 0.0, False)

    if not width > 1e-6:
        return start
    y, _, steps, _ = minimise(
        objective, np.append(frame.exponent(start.coef), start.intercept), 6, 1e-6, barrier=True, reach=np.inf
    )
    return start._replace(coef=frame.coef(y[:-1]), intercept=y[-1], steps=start.steps + steps)


def _slacks(clouds: Sequence[Cloud], found: Separation) -> list[Array]:
    slacks = [cloud.scores(label * found.coef) for label, cloud in zip(LABELS, clouds, strict=True)]
    for label, slack in zip(LABELS, slacks, strict=True):
        slack += label * found.intercept - found.level
    return slacks


def _least(values: Sequence[Array], count: int) -> list[Array]:
    """Masks for the `count` smallest of all the values, with at least one from each cloud."""
    nearest = [np.argpartition(part, min(count, len(part) - 1))[: count + 1].copy() for part in values]
    pooled = np.concatenate([part[at] for part, at in zip(values, nearest, strict=True)])
    bar = np.sort(pooled)[min(count, len(pooled) - 1)]
    masks = [np.zeros(len(part), bool) for part in values]
    for mask, part, at in zip(masks, values, nearest, strict=True):
        mask[at[part[at] <= max(bar, part[at].min())]] = True
    return masks


def _likely_slacks(rows: Sequence[Array]) -> Array:
    """1, except that an outlying row is likely to be as far from the margin as it is from the others."""
    lengths = np.concatenate([np.sqrt(np.einsum("ij,ij->i", part, part)) for part in rows])
    return np.maximum(lengths / (100 * np.median(lengths) or np.inf), 1.0)


def _solve_working(
    clouds: Sequence[Cloud],
    frame: Frame,
    caps: Sequence[Array] | None,
    working: list[Array],
    held: list[Array],
    max_steps: int,
    rough: bool,
) -> Separation:
    rows = [cloud.points(mask) for cloud, mask in zip(clouds, working, strict=True)]
    accuracy = ROUGH if rough else ACCURACY
    alphas = [np.zeros(len(cloud)) for cloud in clouds]
    if caps is None:
        # max t − ½‖w‖² with every margin at least t. Unlike t = 1, it is feasible on any data.
        signed, curvature = signed_rows(frame, rows), (frame.units / frame.units.min()) ** 2
        cost = np.append(np.zeros(frame.rank + 1), -1.0)
        y, x, steps = quadratic_program(
            np.asfortranarray(np.column_stack([signed, np.full(len(signed), -1.0)])),
            np.zeros(len(signed)),
            np.full(len(signed), 1 / len(signed)),
            curvature=np.append(curvature, [0.0, 0.0]),
            cost=cost,
            slacks=_likely_slacks(rows),
            max_steps=min(max_steps, 150),
            accuracy=accuracy,
            least_size=1e-17 / curvature.max(),
        )
        for alpha, mask, part in zip(alphas, working, np.split(x, [len(rows[0])]), strict=True):
            alpha[mask] = part
        separable = (signed @ y[:-1]).min() > 0
        return Separation(frame.coef(y[:-2]), y[-2], y[-1] if separable else 0.0, alphas, working, steps)
    # The held rows of a class enter as their mean, which relaxes the problem and keeps it bounded.
    limits = [cap[mask] for cap, mask in zip(caps, working, strict=True)]
    for side, (cloud, cap, mask) in enumerate(zip(clouds, caps, held, strict=True)):
        if mask.any():
            np.multiply(cap, mask, out=alphas[side])
            limits[side] = np.append(limits[side], alphas[side].sum())
            rows[side] = np.vstack([rows[side], cloud.mean(alphas[side]) / limits[side][-1]])
    signed, limit = signed_rows(frame, rows), np.concatenate(limits)
    unit = float(limit.max())
    lengths = limit / unit  # each row is scaled by its weight, so that all start equally central
    y, x, steps = quadratic_program(
        signed * lengths[:, None],
        -lengths,
        np.full(len(limit), 0.5),
        curvature=np.append(frame.units**2 / unit, 0.0),
        caps=np.ones(len(limit)),
        slacks=_likely_slacks(rows),
        max_steps=min(max_steps, 150),
        accuracy=accuracy,
    )
    parts = np.split(x * lengths * unit, [len(rows[0])])
    for alpha, mask, bounds, part in zip(alphas, working, limits, parts, strict=True):
        alpha *= part[-1] / bounds[-1]
        alpha[mask] = part[: mask.sum()]
    return Separation(frame.coef(y[:-1]), y[-1], 1.0, alphas, working, steps)


def solve_variation(clouds: Sequence[Cloud], frame: Frame, max_steps: int) -> tuple[Array, list[Array], int]:
    """max (mean 1 − mean 0) · r with 0 ≤ r · row + c ≤ 1. Returns r, σ for each cloud, and the steps."""
    means = frame.project(np.array([cloud.mean(cloud.weights) for cloud in clouds]))
    length = norm(means[1] - means[0])
    sigmas = [np.zeros(len(cloud)) for cloud in clouds]
    if not length:
        return frame.coef(np.zeros(frame.rank)), sigmas, 0
    few, steps = max(400, 8 * frame.rank), list[int]()

    def solve(working: list[Array]) -> tuple[list[Array], Array, Array]:
        # The means lie in the hull, so they add no constraint; they do keep a small working set bounded.
        parts = [frame.project(cloud.points(mask)) for cloud, mask in zip(clouds, working, strict=True)]
        guards = means if not all(mask.all() for mask in working) else means[:0]
        rows = np.insert(np.concatenate([*parts, guards]), frame.rank, 1.0, axis=1)
        y, x, taken = quadratic_program(
            np.concatenate([rows, -rows]),
            np.repeat([0.0, 1.0], len(rows)),
            np.full(2 * len(rows), 1 / len(rows)),
            cost=np.append((means[0] - means[1]) / length, 0.0),
            max_steps=min(max(max_steps - sum(steps), 1), 150),
        )
        steps.append(taken)
        return working, y, length * (x[len(rows) :] - x[: len(rows)])

    def grown(working: list[Array], found: tuple[list[Array], Array, Array]) -> list[Array] | None:
        coef, level = frame.coef(found[1][:-1]), found[1][-1]
        room = [
            np.where(w, np.inf, 0.5 - abs(c.scores(coef) + level - 0.5)) for c, w in zip(clouds, working, strict=True)
        ]
        if min(part.min() for part in room) > -ACCURACY or sum(steps) >= max_steps:
            return None
        return [w | new for w, new in zip(working, _least(room, few), strict=True)]

    start = [evenly_spread(len(cloud), few) for cloud in clouds]
    working, y, weights = last(growing(start, solve, grown, np.inf))
    *found, on_means = np.split(weights, np.cumsum([mask.sum() for mask in working]))
    for side, (sigma, mask, cloud) in enumerate(zip(sigmas, working, clouds, strict=True)):
        sigma[mask] = found[side]
        if len(on_means):
            sigma += on_means[side] * cloud.weights
    return frame.coef(y[:-1]), sigmas, sum(steps)
