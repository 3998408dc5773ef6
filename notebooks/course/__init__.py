"""What the notebooks share: two ways to test a step of a derivation, a quick figure, and the exercises' `check`."""

from itertools import cycle, pairwise

import numpy as np

from ssvm_cvx.plots import style

from .marking import EXERCISES, Wrong

__all__ = ["ascending", "check", "curves", "equal"]


def _show(named, sign):
    width = max(len(name) for name, _ in named)
    for at, (name, value) in enumerate(named):
        numbers = "  ".join(f"{number + 0.0:.6f}" for number in np.ravel(value).astype(float).round(6))
        print(f"{sign if at else ' '} {name:<{width}}  {numbers}")
    print()


def equal(*named, digits=6):
    """Print these pairs of a name and a number or array, and fail unless the values agree to so many decimals."""
    _show(named, "=" if digits >= 6 else "≈")
    for (left, a), (right, b) in pairwise(named):
        assert np.allclose(a, b, rtol=0, atol=10.0**-digits), f"{left} is not {right}"


def ascending(*named):
    """Print these pairs of a name and a number, and fail unless each is at most the next."""
    _show(named, "≤")
    for (left, a), (right, b) in pairwise(named):
        assert a <= b, f"{left} is above {right}"


def curves(x, lines, ax=None, **settings):
    """Plot each of these against x, under its name. One number is a level line. The settings go to `ax.set`."""
    ax = style.axes(ax)
    for (name, y), colour, dash in zip(lines.items(), cycle(style.COLOURS), cycle(style.DASHES)):
        ax.plot(x, np.broadcast_to(y, len(x)), dash, color=colour, label=name)
    ax.set(**settings)
    style.legend(ax, len(lines))
    return ax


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
