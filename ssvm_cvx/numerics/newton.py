"""The one damped Newton loop. Leading axes, if any, hold independent problems."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .floats import EPS, Array
from .progress import tick


class Local(NamedTuple):
    """A smooth convex function near a point."""

    value: Any  # (...)
    gradient: Array  # (..., d)
    hessian: Array  # (..., d, d)
    noise: Any  # (...): the rounding of the value
    done: Any  # (...): the gradient is at rounding level, or the function is seen to be unbounded
    extra: Any = None  # the caller's own; kept only for a single problem


class Minimum(NamedTuple):
    point: Array
    local: Local
    steps: int
    finished: Any  # (...): False where the steps ran out


def minimise(
    evaluate: Callable[[Array], Local],
    start: Array,
    max_steps: int,
    goal: float = 0.0,
    barrier: bool = False,
    reach: float = 64.0,
) -> Minimum:
    """Minimise until done, stalled by rounding, or a step promises less than `goal`·|value|.

    Adding ‖gradient‖/radius to the Hessian's diagonal keeps each step within the radius, even
    where tiny masses leave no curvature, and vanishes fast enough to converge quadratically.
    The radius starts at `reach`. A `barrier` has
    curvature everywhere, and its steps are simply shortened, which no change of basis affects.
    """
    point, here = start, evaluate(start)
    finished = np.asarray(here.done)
    radius = np.full(start.shape[:-1], reach)
    slope = _length(here.gradient)
    steps = 0
    while steps < max_steps and not finished.all():
        step = -damped_solve(here.hessian, here.gradient, 0.0 if barrier else slope / radius)
        length = np.sqrt(abs((step * here.gradient).sum(axis=-1))) if barrier else _length(step)
        if barrier and length > radius:
            step, length = step * (radius / length), radius
        promised = -0.5 * (step * here.gradient).sum(axis=-1)
        if goal:
            finished = finished | ((promised < goal * abs(here.value)) & (length < radius / 4))
            if finished.all():
                break
        steps += 1
        tick()
        trial = point + step
        there = evaluate(trial)
        gain, new_slope = here.value - there.value, _length(there.gradient)
        # Once the value is lost in rounding, only the gradient shows progress.
        flat = abs(gain) <= 2 * here.noise
        accept = np.where(flat, new_slope < 0.8 * slope, gain > 0.1 * promised) & ~finished
        finished = finished | np.where(accept, there.done, flat & (promised <= 4 * here.noise))
        radius = np.where(
            accept, np.maximum(radius, (2 if barrier else 8) * length), length / (2 if barrier else 4) + 1e-300
        )
        if accept.all():
            point, here, slope = trial, there, new_slope
        elif accept.any():
            point, slope = _choose(accept, trial, point), _choose(accept, new_slope, slope)
            here = Local(*(_choose(accept, new, old) for new, old in zip(there[:5], here[:5], strict=True)))
    return Minimum(point, here, steps, finished)


def damped_solve(hessian: Array, right: Array, damping: Any = 0.0) -> Array:
    """Solve (hessian + damping·I) x = right, with just enough more damping to be non-singular."""
    damped = hessian.copy()
    diagonal = np.einsum("...ii->...i", damped)
    diagonal *= 1 + 16 * EPS
    diagonal += np.asarray(damping + 1e-100)[..., None]
    if right.ndim == hessian.ndim:
        return np.linalg.solve(damped, right)
    return np.linalg.solve(damped, right[..., None])[..., 0]


def _length(vectors: Array) -> Any:
    return np.sqrt((vectors * vectors).sum(axis=-1))


def _choose(mask: Array, new: Any, old: Any) -> Array:
    return np.where(mask.reshape(mask.shape + (1,) * (np.ndim(new) - mask.ndim)), new, old)
