"""The kinds of exercise, and how each is marked. A verdict never quotes the right answer."""

from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple

import numpy as np

TOLERANCE = 1e-4  # relative


class Wrong(Exception):
    """What to tell the student."""


class Exercise(NamedTuple):
    mark: Callable
    hint: str


EXERCISES = {}


def exercise(number, hint):
    """Register a function that raises `Wrong` unless its argument is right."""

    def register(mark):
        EXERCISES[number] = Exercise(lambda answer: mark(given(answer)), hint)

    return register


def require(holds, fault):
    if not holds:
        raise Wrong(f"Not yet: {fault}.")


def given(answer):
    if answer is ... or answer is None:
        raise Wrong("Not answered yet.")
    return answer


def called(function, *arguments):
    require(callable(function), "the answer should be a function")
    return given(function(*arguments))


def numbers(answer, shape):
    try:
        found = np.asarray(answer, float)
    except (TypeError, ValueError):
        found = None
    wanted = f"{' by '.join(map(str, shape))} numbers" if shape else "one number"
    require(found is not None and found.squeeze().shape == shape, f"the answer should be {wanted}")
    return found.squeeze()


def agrees(answer, truth, tolerance=TOLERANCE):
    return np.allclose(numbers(answer, np.shape(truth)), truth, rtol=tolerance, atol=1e-7)


def shown(value):
    return np.array2string(np.asarray(value, float), precision=4, threshold=8, separator=", ").replace("\n", "")


def value(number, hint, truth, tolerance=TOLERANCE):
    """An exercise whose answer is a number or an array."""

    @exercise(number, hint)
    def _(answer):
        require(agrees(answer, truth, tolerance), f"{shown(numbers(answer, np.shape(truth)))} is not right")


def function(number, hint):
    """An exercise whose answer is a function. Register a generator of pairs: its arguments, and its value there."""

    def register(cases):
        @exercise(number, hint)
        def _(answer):
            for arguments, truth in cases():
                found = called(answer, *deepcopy(arguments))
                is_right, at = agrees(found, truth), ", ".join(map(shown, arguments))
                require(is_right, f"{shown(found)} is not right for ({at})")

    return register


def constraints(number, hint, size, truth, always=lambda x: []):
    """An exercise whose answer states a convex set. Two sets are equal if they have the same support function."""

    @exercise(number, hint)
    def _(answer):
        import cvxpy as cp

        x, direction = cp.Variable(size), cp.Parameter(size)
        stated = called(answer, x)
        is_list = isinstance(stated, list | tuple) and all(isinstance(one, cp.Constraint) for one in stated)
        require(is_list, "the function should return a list of CVXPY constraints")
        theirs, ours = (cp.Problem(cp.Maximize(direction @ x), [*some, *always(x)]) for some in (stated, truth(x)))
        require(theirs.is_dcp(), "CVXPY cannot see that these constraints are convex")
        for towards in [*np.eye(size), *-np.eye(size), *np.random.default_rng(0).normal(size=(12, size))]:
            direction.value = towards
            excess = theirs.solve("CLARABEL") - ours.solve("CLARABEL")
            require(abs(excess) < TOLERANCE, "your set " + ("allows too much" if excess > 0 else "allows too little"))
