"""A progress bar that appears only when work turns out to be long, and a time limit."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

QUIET_SECONDS = 0.5
# The share that is done, and not a count: a total may be in any unit, or be only the most that the job can take.
SHARE_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| [{elapsed}<{remaining}]"


class Progress:
    def __init__(self, label: str, total: float | None) -> None:
        self.label, self.total, self.count = label, total, 0.0
        self.started = time.monotonic()
        self.bar: Any = None

    def advance(self, steps: float = 1) -> None:
        self.count += steps
        if (shown := _outermost.get()) is not None:
            shown.show()

    def show(self) -> None:
        if self.bar is None:
            # tqdm's own delay would make every quick solve import it, and build a bar.
            if (elapsed := time.monotonic() - self.started) < QUIET_SECONDS:
                return
            from tqdm import tqdm  # text, even in a notebook: a widget needs ipywidgets, and does not survive saving

            self.bar = tqdm(
                desc=self.label,
                total=self.total,
                unit=" steps",
                bar_format=SHARE_FORMAT if self.total else None,
                leave=False,
                disable=False if "ipykernel" in sys.modules else None,  # None: shown on a terminal only
                miniters=0,
                smoothing=0,
                delay=QUIET_SECONDS,
            )
            self.bar.start_t = self.bar.last_print_t = time.time() - elapsed  # its clock starts with the job
        self.bar.update((min(self.count, self.total) if self.total else int(self.count)) - self.bar.n)


_outermost: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Progress]:
    """Track a job. Only the outermost job is shown; with no total, it counts solver steps."""
    job = Progress(label, total)
    if _outermost.get() is not None:
        yield job
        return
    token = _outermost.set(job)
    try:
        yield job
    finally:
        _outermost.reset(token)
        if job.bar is not None:
            job.bar.close()


class OutOfTimeError(Exception):
    """The time limit has passed."""


_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def seconds_left() -> float:
    return max(_deadline.get() - time.monotonic(), 1e-3)


def tick() -> None:
    """Count one solver step."""
    if time.monotonic() > _deadline.get():
        raise OutOfTimeError
    if (job := _outermost.get()) is not None:
        job.advance(job.total is None)  # one with a total stands still, but its bar appears and its clock runs
