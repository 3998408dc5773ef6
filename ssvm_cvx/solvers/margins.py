"""NEWTON for margins on dense rows: the interior-point method, on a working set of rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..numerics.cloud import Cloud, uniform
from ..numerics.coordinates import Frame
from ..numerics.floats import Array
from ..numerics.interior import ACCURACY, quadratic_program
from ..numerics.newton import Local, minimise

LABELS = (-1.0, 1.0)
BAND = 4  # times the rows across which a hinge is rounded off: those that may come to be among them
ROUGH = 1e-3  # the accuracy of an answer that only serves as a start
WIDEST = 0.3  # of the margin: rounding a hinge off any further would move the optimum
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
    picks: Sequence[Any] = [slice(None, None, 8 if len(cloud) > few else 1) for cloud in clouds]
    scaled = None
    if caps is not None:
        picks, scaled = zip(*map(_thinned, caps, picks), strict=True)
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


def _thinned(cap: Array, pick: slice) -> tuple[Any, Array]:
    """Some rows, and the caps that they stand for. A heavy row is picked that much more often."""
    if pick.step == 1 or cap.min() == cap.max():
        return pick, cap[pick] * (cap.sum() / cap[pick].sum())
    unit = pick.step * cap.mean()
    counts = np.diff(np.ceil(np.cumsum(cap) / unit), prepend=0.0)
    return counts > 0, unit * counts[counts > 0]


def _smoothed(clouds: Sequence[Cloud], frame: Frame, caps: Sequence[Array], start: Separation, near: int) -> Separation:
    """A few Newton steps over all the rows, with the hinge rounded off across the `near` rows nearest the margin."""
    distances, share = (
        abs(np.concatenate(_slacks([cloud.thinned(2048) for cloud in clouds], start))),
        near / sum(map(len, clouds)),
    )
    width, band = np.quantile(distances, np.minimum([share, BAND * share], 1.0)).tolist()
    width = min(width, WIDEST)
    if not width > 1e-6:
        return start
    if BAND * share < 0.25:  # rows further out are unlikely to cross, so these steps need not read them
        parts = [
            _with_held(cloud, cap, abs(slack) <= band, slack < -band)
            for cloud, cap, slack in zip(clouds, caps, _slacks(clouds, start), strict=True)
        ]
        if all(len(rows) for rows, _ in parts):
            clouds, caps = [Cloud(rows, uniform(len(rows))) for rows, _ in parts], [limits for _, limits in parts]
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

    y, _, steps, _ = minimise(
        objective, np.append(frame.exponent(start.coef), start.intercept), 12, ROUGH / 100, barrier=True, reach=np.inf
    )
    return start._replace(coef=frame.coef(y[:-1]), intercept=y[-1], steps=start.steps + steps)


def _with_held(cloud: Cloud, cap: Array, working: Array, held: Array) -> tuple[Array, Array]:
    """The working rows and their caps. The held rows enter as their mean, which relaxes the problem and bounds it."""
    at = np.flatnonzero(working)
    if not held.any():
        return cloud.points(at), cap[at]
    masses = cap * held
    rows, limits = cloud.points(np.append(at, 0)), np.append(cap[at], masses.sum())
    rows[-1] = cloud.mean(masses) / limits[-1]
    return rows, limits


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
    accuracy = ACCURACY if not rough else ROUGH if caps else ROUGH**2
    if caps is None:
        rows = [cloud.points(mask) for cloud, mask in zip(clouds, working, strict=True)]
        alphas = [np.zeros(len(cloud)) for cloud in clouds]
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
    rows, limits = map(list, zip(*map(_with_held, clouds, caps, working, held), strict=True))
    alphas = [cap * mask for cap, mask in zip(caps, held, strict=True)]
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
