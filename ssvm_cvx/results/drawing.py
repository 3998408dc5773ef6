"""The one door from a result to the figures, which read results and load Matplotlib."""

from importlib import import_module
from typing import Any


def draw(figure: str, *arguments: Any, **options: Any) -> Any:
    return getattr(import_module("..plots", __package__), figure)(*arguments, **options)
