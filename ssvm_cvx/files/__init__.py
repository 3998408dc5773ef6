"""Saving, loading and checking files. docs/files.md describes the format."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..model.checks import scalar
from ..programs import claims
from ..results.hyperplane import Hyperplane
from ..results.saving import Location
from ..results.solution import Solution

if TYPE_CHECKING:
    from ..proof.verdict import Verdict

MAX_CELLS = 50_000_000


def save(given: Solution | Hyperplane, path: Location) -> None:
    from .format1 import write

    with _explained(path, "written"):
        write(given, path)


def load(path: Location, allow_pickle: bool = False, *, features: Any = None, max_cells: float = MAX_CELLS) -> Any:
    """The solution or the hyperplane that `save` wrote. No code in the file is run, for it has none.

    allow_pickle: also open a pickle, such as a program, a solution or a fitted estimator of release 0.1.0.
        A pickle can run any code, so pass this only for a file that you trust.
    features: your own function, kernel or fitted transformer, if the features were one. A hyperplane needs it, and a
        solution does to decide about new points.
    max_cells: the most numbers, beyond the file's own, that building its features may take.
    """
    from . import archive, format1

    max_cells = scalar(max_cells, "max_cells", infinite=True)
    with _explained(path, "read"):
        if not (file := Path(path)).is_file():
            raise InputError(f"{'it is not a file' if file.exists() else 'there is no such file'}: check the path.")
        if not archive.is_pickle(file, bool(allow_pickle)):
            return format1.read(file, features, max_cells)
        if not allow_pickle:
            raise InputError(
                "it is a pickle, and opening one can run any code. If you trust it, use "
                "sv.load(path, allow_pickle=True), and then save() what that gives."
            )
        from .format0 import migrated

        return migrated(file.read_bytes())


def check(source: Solution | Location) -> Verdict:
    """Prove a solution's value again, in exact and ball arithmetic, by code that shares nothing with the solvers.

    It takes a solution or the path of a saved one. The verdict is "proven", "unproven" (with a `reason`) or "refuted".
    """
    if isinstance(source, Solution):
        return claims.check(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"check needs a Solution or a path, not {type(source).__name__}: pass the result of solve().")
    return examined(source)[1]


def examined(source: Location) -> tuple[Solution | None, Verdict]:
    """A file's solution, unless it is too large to build, and the verdict on it."""
    from ..proof.verdict import Verdict
    from .codec import TooLargeError
    from .results import unfounded

    try:
        solution = load(source)
    except TooLargeError:
        return None, Verdict("unproven", -math.inf, math.inf, f"it has over {MAX_CELLS:,} cells, too many to check")
    if not isinstance(solution, Solution):
        raise InputError(f"{source} holds a hyperplane, which makes no claim: check a file from solution.save().")
    with _explained(source, "read"):
        verdict = claims.check(solution)
        if verdict and (name := unfounded(solution)):
            reason = f"the value is proven, but the certificate does not give the file's {name}"
            verdict = replace(verdict, verdict="unproven", reason=reason)
        return solution, verdict


@contextmanager
def _explained(path: Any, action: str) -> Iterator[None]:
    """Whatever a file holds, the caller gets an InputError that names it."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path is a {type(path).__name__}: give a file's name, as a str or a Path.")
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path} cannot be {action}: {error}") from None
    except OSError as error:
        raise InputError(f"{path} cannot be {action} ({error.strerror or error}): check the path.") from error
    except Exception as error:
        cause = f"{error}"[:300] if type(error) is ValueError else f"{type(error).__name__}: {error}"[:300]
        fault = "it is damaged" if action == "read" else "it would not open again"
        raise InputError(f"{path} cannot be {action}: {fault} ({cause}).") from error
