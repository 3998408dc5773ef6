"""Saving a figure, with no window."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..files.archive import replacing
from .report import say

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = (".png", ".pdf", ".svg", ".eps", ".jpg", ".jpeg")


@contextmanager
def saving(path: str | None, size: tuple[float, float] = (7, 5)) -> Iterator["Figure | None"]:
    """A figure to draw on, or None if there is no path. A bad path is refused before the work, not after."""
    if path is None:
        yield None
        return
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"--figure {path} has no picture's extension: end it with one of {', '.join(FORMATS)}.")
    if not Path(path).parent.is_dir():
        raise InputError(f"--figure {path} is in a folder that does not exist: make it, or give another path.")

    from matplotlib.figure import Figure

    yield (figure := Figure(figsize=size, layout="constrained"))
    try:
        with replacing(path) as draft:
            figure.savefig(draft, dpi=150)
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"{path} cannot be written ({reason}): give another path with --figure.") from None
    say(f"Saved {path}", sys.stderr)
