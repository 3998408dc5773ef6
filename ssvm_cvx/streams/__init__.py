"""Methods that see each observation once, in bounded memory."""

from .alarm import Alarm
from .detector import ChangeDetector
from .exponent import StreamingExponent

__all__ = ["Alarm", "ChangeDetector", "StreamingExponent"]
