"""A progress bar that appears only when work turns out to be long, and a time limit."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

QUIET_SECONDS = 1.0


class Progress:
    def __init__(self, label: str, total: int | None) -> None:
        self.label, self.total, self.count = label, total, 0
        self.started = time.monotonic()
        self.bar: Any = None

    def advance(self, steps: int = 1) -> None:
        self.count += steps
        if self.bar is not None:
            self.bar.update(steps)
        elif time.monotonic() - self.started > QUIET_SECONDS:
            from tqdm.auto import tqdm

            hidden = False if "ipykernel" in sys.modules else None  # None: shown on a terminal only
            self.bar = tqdm(
                desc=self.label, total=self.total, initial=self.count, unit=" steps", leave=False, disable=hidden
            )


_outermost: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Progress]:
    """Track a job. Only the outermost job is shown; with no total, it counts solver steps."""
    job = Progress(label, total)
    if _outermost.get() is not None:
        job.started = float("inf")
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
    job = _outermost.get()
    if job is not None and job.total is None:
        job.advance()
