"""Where the pickles of earlier releases look for a sketch."""

from ..model.sketch import Sketch

__all__ = ["Sketch"]
