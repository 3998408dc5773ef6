"""What the notebooks share: two ways to test a step of a derivation, and the exercises' `check`."""

from itertools import pairwise

import numpy as np

from .marking import EXERCISES, Wrong

__all__ = ["ascending", "check", "equal"]


def _show(values, sign):
    width = max(map(len, values))
    for at, (name, value) in enumerate(values.items()):
        numbers = "  ".join(f"{number + 0.0:.6f}" for number in np.ravel(value).astype(float).round(6))
        print(f"{sign if at else ' '} {name:<{width}}  {numbers}")


def equal(values, digits=6):
    """Print these named numbers or arrays, and fail unless they agree to so many decimals."""
    _show(values, "=" if digits >= 6 else "≈")
    for (left, a), (right, b) in pairwise(values.items()):
        assert np.allclose(a, b, rtol=0, atol=10.0**-digits), f"{left} is not {right}"


def ascending(values):
    """Print these named numbers, and fail unless each is at most the next."""
    _show(values, "≤")
    for (left, a), (right, b) in pairwise(values.items()):
        assert a <= b, f"{left} is above {right}"


def check(number, answer, hint=False):
    """Say whether this answers the exercise. An error in the answer's own code is raised as usual."""
    from . import answers  # noqa: F401  (it fills EXERCISES)

    if number not in EXERCISES:
        raise ValueError(f'There is no exercise {number!r}: give its number as text, such as "1.2".')
    exercise = EXERCISES[number]
    try:
        exercise.mark(answer)
    except Wrong as verdict:
        print(verdict, *[f"Hint: {exercise.hint}"] * hint, sep="\n")
    else:
        print("Correct.")
