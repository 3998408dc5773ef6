"""The one door from a result to the files, which read results and build programs."""

import os
from importlib import import_module
from typing import Any

Location = str | os.PathLike[str]


def save(result: Any, path: Location) -> None:
    import_module("..files", __package__).save(result, path)
