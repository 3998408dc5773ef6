"""The exchange method, for a program with more constraints than can be listed."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from .floats import Array

Answer = TypeVar("Answer")


def exchange(
    solve: Callable[[Array], Answer], failing: Callable[[Answer], Array], start: Array | None = None, rounds: int = 10
) -> Iterator[Answer]:
    """Solve with the constraints listed so far, add those that the answer fails, and solve again."""
    listed = np.zeros(0) if start is None else start
    for _ in range(rounds):
        yield (answer := solve(listed))
        if not len(more := np.setdiff1d(failing(answer), listed)):
            return
        listed = np.append(listed, more)


def last(answers: Iterator[Answer]) -> Answer:
    *_, answer = answers
    return answer
