"""Progress through a long simulation, and the refusal of one that would take hours."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import InputError
from ..numerics.progress import Progress

CELLS_A_SECOND = 1e8  # work is counted in cells, each about one observation drawn
LONGEST_SECONDS = 3600.0
SETTLED_SECONDS = 2.0  # by now the imports and other first costs no longer hide the pace
FIRST_CELLS = 50_000  # for any one rate, however small


def check_time(seconds: float, advice: str) -> None:
    if seconds > LONGEST_SECONDS:
        raise InputError(f"this would take about {seconds / 3600:,.1f} hours, and the limit is one: {advice}.")


class Effort:
    """The work is judged at once by its size, and again by the pace of its first seconds."""

    def __init__(self, job: Progress, cells: float, advice: str) -> None:
        check_time(cells / CELLS_A_SECOND, advice)
        self.job, self.left, self.floor, self.advice = job, cells, 0.0, advice
        self.started: tuple[float, float, float] | None = None

    @contextmanager
    def part(self, cells: float) -> Iterator[None]:
        """It counts for just this much, however much it turns out to need."""
        self.floor = self.left - cells
        yield
        self.spend(cells)

    def spend(self, cells: float) -> None:
        cells = min(cells, self.left - self.floor)
        self.left -= cells
        self.job.advance(1 if self.job.total is None else cells)
        if self.started is None:
            self.started = self.left, time.monotonic(), time.process_time()
            return
        left, wall, processor = self.started
        # A busy machine stretches the one clock, and threads the other.
        seconds = min(time.monotonic() - wall, time.process_time() - processor)
        if SETTLED_SECONDS < seconds < 10 * SETTLED_SECONDS and left > self.left:  # later, too much would be lost
            check_time(seconds * self.left / (left - self.left), self.advice)
