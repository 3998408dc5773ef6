"""The exchange method, for a program with more constraints than can be listed."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from .floats import Array

Answer = TypeVar("Answer")
Listed = TypeVar("Listed")


def growing(
    start: Listed, solve: Callable[[Listed], Answer], grown: Callable[[Listed, Answer], Listed | None], rounds: float
) -> Iterator[Answer]:
    """Solve with what is listed so far, add what the answer fails, and solve again. `grown` gives None to stop."""
    listed: Listed | None = start
    while listed is not None and (rounds := rounds - 1) >= 0:
        yield (answer := solve(listed))
        listed = grown(listed, answer)


def exchange(
    solve: Callable[[Array], Answer], failing: Callable[[Answer], Array], start: Array | None = None, rounds: int = 10
) -> Iterator[Answer]:
    """The same, where each constraint is known by a number."""

    def grown(listed: Array, answer: Answer) -> Array | None:
        return np.append(listed, more) if len(more := np.setdiff1d(failing(answer), listed)) else None

    return growing(np.zeros(0) if start is None else start, solve, grown, rounds)


def evenly_spread(count: int, few: int) -> Array:
    """A mask with at most a few of the constraints, to start from."""
    return np.arange(count) % (count // few + 1) == 0


def lowest(values: Array, count: int) -> Array:
    """Where so many of the lowest values are, in no order."""
    return np.arange(len(values)) if len(values) <= count else np.argpartition(values, count)[:count]


def last(answers: Iterator[Answer]) -> Answer:
    *_, answer = answers
    return answer
