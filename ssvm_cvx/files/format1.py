"""Format 1, whole: every kind, written and read."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..results.hyperplane import Hyperplane
from ..results.solution import Solution
from . import archive, chains, densities, problems, results, spans  # noqa: F401  (each registers its kinds)
from .codec import Loading, Saving, require


def write(given: Solution | Hyperplane, path: Any) -> None:
    saving = Saving(with_data=isinstance(given, Solution))
    content = saving.encode(given)
    with archive.replacing(path) as draft:
        archive.write(draft, content, saving.arrays)
        del saving
        copy = read(draft, None, math.inf, needs_features=False)  # a file that cannot be read replaces nothing
        if isinstance(given, Solution) and not copy.certificate.verify() and given.certificate.verify():
            raise InputError(
                "its certificate would not hold for the saved data. If the features are your own function, it no "
                "longer gives the values that were solved for: solve again, with one that does not change."
            )


def read(path: Path, features: Any, max_cells: float, needs_features: bool = True) -> Any:
    with archive.Archive.open(path) as opened, np.errstate(all="ignore"):
        loading = Loading(opened, features, max_cells, needs_features)
        found = loading.decode(opened.content)
    require(isinstance(found, Solution | Hyperplane), "it holds a solution or a hyperplane")
    if features is not None and not loading.took_features:
        raise InputError(
            "the features that were given do not have the values in the file, or it needs none: give the very "
            "function that was saved, or leave features out."
        )
    return found
