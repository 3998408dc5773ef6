"""Saving, loading and checking files."""

import os
from pathlib import Path
from typing import Any

from ..errors import InputError


def load(path: str | os.PathLike[str], allow_pickle: bool = False) -> Any:
    """With `allow_pickle=True`, what release 0.1.0 pickled."""
    if not allow_pickle:
        raise InputError(f"{path} is a pickle, which can run any code: if you trust it, pass allow_pickle=True.")
    from .format0 import migrated

    return migrated(Path(path).read_bytes())
