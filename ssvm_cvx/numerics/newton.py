"""The one damped Newton loop. Leading axes, if any, hold independent problems."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .floats import EPS, Array
from .progress import tick
from .tolerances import TINY, TINY_DAMPING

HIDDEN_NOISE = 1e4  # nearly dependent columns can round a value this much more than its size suggests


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
    arrival: float = 0.0,
    order: int = 2,
) -> Minimum:
    """Minimise until done, stalled by rounding, or a step promises less than `goal`·|value|.

    Adding ‖gradient‖/radius to the Hessian's diagonal keeps each step within the radius, even
    where tiny masses leave no curvature, and vanishes fast enough to converge quadratically.
    The radius starts at `reach`.
    A `barrier` has curvature everywhere, and its steps are simply shortened, which no change of basis affects.
    For a single problem, once the steps shrink so fast that the next would be below `arrival`·‖point‖, the step at
    hand is the last, and is taken on trust. That is judged by the `order` of their convergence.
    """
    point, here = start, evaluate(start)
    finished, slope, steps = np.bool_(here.done), _length(here.gradient), 0
    radius, last = reach + 0 * slope, 0.0
    while steps < max_steps and not _all(finished):
        step = damped_solve(here.hessian, -here.gradient, 0.0 if barrier else slope / radius)
        descent = -_dot(step, here.gradient)
        length = np.sqrt(abs(descent)) if barrier else _length(step)
        if barrier and length > radius:
            step, descent, length = step * (radius / length), descent * (radius / length), radius
        promised = descent / 2
        if goal and _all(finished := finished | ((promised < goal * abs(here.value)) & (length < radius / 4))):
            break
        steps += 1
        tick()
        trial = point + step
        if arrival and 10 * length < last and length * (length / last) ** order < arrival * _length(trial):
            return Minimum(trial, Local(here.value, here.gradient + here.hessian.dot(step), *here[2:]), steps, np.True_)
        there = evaluate(trial)
        gain, new_slope = here.value - there.value, _length(there.gradient)
        # Once the value is lost in rounding, only the gradient shows progress.
        flat = abs(gain) <= 2 * here.noise
        helps = (gain > 0.1 * promised) | ((new_slope < 0.1 * slope) & (abs(gain) <= HIDDEN_NOISE * here.noise))
        accept = _choose(flat, new_slope < 0.8 * slope, helps) & ~finished
        finished = finished | _choose(accept, there.done, flat & (promised <= 4 * here.noise))
        wider, narrower = (2 * length, length / 2 + TINY) if barrier else (8 * length, length / 4 + TINY)
        if accept.ndim:
            radius = _choose(accept, np.maximum(radius, wider), narrower)
            point, slope = _choose(accept, trial, point), _choose(accept, new_slope, slope)
            here = Local(*(_choose(accept, new, old) for new, old in zip(there[:5], here[:5], strict=True)))
        elif accept:
            point, here, slope, radius, last = trial, there, new_slope, max(radius, wider), float(length)
        else:
            radius, last = narrower, 0.0
    return Minimum(point, here, steps, finished)


def damped_solve(hessian: Array, right: Array, damping: Array | float = 0.0) -> Array:
    """Solve (hessian + damping·I) x = right, with just enough more damping to be non-singular."""
    damped = hessian.copy()
    diagonal = damped.ravel()[:: len(damped) + 1] if damped.ndim == 2 else np.einsum("...ii->...i", damped)
    diagonal *= 1 + 16 * EPS
    diagonal += damping + TINY_DAMPING if hessian.ndim == 2 else np.asarray(damping + TINY_DAMPING)[..., None]
    if right.ndim == hessian.ndim or hessian.ndim == 2:
        return np.linalg.solve(damped, right)
    return np.linalg.solve(damped, right[..., None])[..., 0]


def _dot(first: Array, second: Array) -> Any:
    return np.vecdot(first, second) if first.ndim > 1 else first.dot(second)


def _length(vectors: Array) -> Any:
    return _dot(vectors, vectors) ** 0.5


def _all(mask: Array | np.bool_) -> Array | np.bool_:
    return mask.all() if mask.ndim else mask


def _choose(mask: object, new: Any, old: Any) -> Any:
    if not isinstance(mask, np.ndarray) or not mask.ndim:
        return new if mask else old
    return np.where(mask.reshape(mask.shape + (1,) * (np.ndim(new) - mask.ndim)), new, old)
