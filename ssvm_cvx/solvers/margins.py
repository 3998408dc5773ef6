"""NEWTON for margins and for the variation: the interior-point method, on a working set of rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..numerics.cloud import Cloud
from ..numerics.floats import Array, norm
from ..numerics.frame import Frame
from ..numerics.interior import quadratic_program

LABELS = (-1.0, 1.0)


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

    On many rows, a solve on every eighth row shows which lie near the margin. The others are held at
    α = 0 or at their cap, and join the working set if the answer finds them on the wrong side.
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
    steps, slacks = found.steps, _slacks(clouds, found)
    size = few if caps is None else min(max(few, int(14 * np.sqrt(count * frame.rank / 20))), count // 2)
    working = _least([slack if caps is None else abs(slack) for slack in slacks], size)
    held = [(slack < 0) & ~mask & (caps is not None) for slack, mask in zip(slacks, working, strict=True)]
    while True:
        found = _solve_working(clouds, frame, caps, working, held, max(max_steps - steps, 1), rough)
        steps += found.steps
        faults = [
            np.where(h, -slack, np.where(w, 0.0, slack))
            for slack, w, h in zip(_slacks(clouds, found), working, held, strict=True)
        ]
        wrong = sum(int((fault < -1e-12 * found.level).sum()) for fault in faults)
        if wrong <= (size // 20 if rough and caps else 0) or steps >= max_steps or not found.level > 0:
            return found._replace(steps=steps)
        # Take the near misses too: the next answer will move a little.
        candidates = [np.where(w, np.inf, fault) for fault, w in zip(faults, working, strict=True)]
        joining = _least(candidates, min(2 * wrong + few // 2, sum(int(w.sum()) for w in working)))
        working = [w | new for w, new in zip(working, joining, strict=True)]
        held = [h & ~w for h, w in zip(held, working, strict=True)]


def _slacks(clouds: Sequence[Cloud], found: Separation) -> list[Array]:
    return [
        label * (c.scores(found.coef) + found.intercept) - found.level for label, c in zip(LABELS, clouds, strict=True)
    ]


def _least(values: Sequence[Array], count: int) -> list[Array]:
    """Masks for the `count` smallest of all the values, with at least one from each cloud."""
    pooled = np.concatenate(values)
    mask = np.zeros(len(pooled), bool)
    mask[np.argpartition(pooled, min(count, len(pooled) - 1))[: count + 1]] = True
    mask[[values[0].argmin(), len(values[0]) + values[1].argmin()]] = True
    return np.split(mask, [len(values[0])])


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
    accuracy = 1e-5 if rough else 1e-13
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
            weights = cap * mask
            rows[side] = np.vstack([rows[side], cloud.mean(weights) / weights.sum()])
            limits[side] = np.append(limits[side], weights.sum())
    signed, limit = signed_rows(frame, rows), np.concatenate(limits)
    unit = float(np.median(limit))
    lengths = np.maximum(limit / unit, 1.0)  # a heavy row is scaled up, so that it starts as central as the others
    y, x, steps = quadratic_program(
        signed * lengths[:, None],
        -lengths,
        limit / (2 * unit * lengths),
        curvature=np.append(frame.units**2 / unit, 0.0),
        caps=limit / (unit * lengths),
        slacks=_likely_slacks(rows),
        max_steps=min(max_steps, 150),
        accuracy=accuracy,
    )
    for alpha, cap, mask, heavy, part in zip(
        alphas, caps, working, held, np.split(x * lengths * unit, [len(rows[0])]), strict=True
    ):
        alpha[mask] = part[: mask.sum()]
        if heavy.any():
            alpha[heavy] = cap[heavy] * (part[-1] / cap[heavy].sum())
    return Separation(frame.coef(y[:-1]), y[-1], 1.0, alphas, working, steps)


def solve_variation(clouds: Sequence[Cloud], frame: Frame, max_steps: int) -> tuple[Array, list[Array], int]:
    """max (mean 1 − mean 0) · r with 0 ≤ r · row + c ≤ 1. Returns r, σ for each cloud, and the steps."""
    means = frame.project(np.array([cloud.mean(cloud.weights) for cloud in clouds]))
    length = norm(means[1] - means[0])
    sigmas = [np.zeros(len(cloud)) for cloud in clouds]
    if not length:
        return frame.coef(np.zeros(frame.rank)), sigmas, 0
    few, steps = max(400, 8 * frame.rank), 0
    working = [np.arange(len(cloud)) % (len(cloud) // few + 1) == 0 for cloud in clouds]
    while True:
        # The means lie in the hull, so they add no constraint; they do keep a small working set bounded.
        parts = [frame.project(cloud.points(mask)) for cloud, mask in zip(clouds, working, strict=True)]
        guards = means if not all(mask.all() for mask in working) else means[:0]
        rows = np.insert(np.concatenate([*parts, guards]), frame.rank, 1.0, axis=1)
        y, x, taken = quadratic_program(
            np.concatenate([rows, -rows]),
            np.repeat([0.0, 1.0], len(rows)),
            np.full(2 * len(rows), 1 / len(rows)),
            cost=np.append((means[0] - means[1]) / length, 0.0),
            max_steps=min(max(max_steps - steps, 1), 150),
        )
        steps, coef = steps + taken, frame.coef(y[:-1])
        room = [
            np.where(w, np.inf, 0.5 - abs(c.scores(coef) + y[-1] - 0.5)) for c, w in zip(clouds, working, strict=True)
        ]
        if min(part.min() for part in room) > -1e-13 or steps >= max_steps:
            break
        working = [w | new for w, new in zip(working, _least(room, few), strict=True)]
    *found, on_means = np.split(length * (x[len(rows) :] - x[: len(rows)]), np.cumsum([len(part) for part in parts]))
    for side, (sigma, mask, cloud) in enumerate(zip(sigmas, working, clouds, strict=True)):
        sigma[mask] = found[side]
        if len(on_means):
            sigma += on_means[side] * cloud.weights
    return coef, sigmas, steps
