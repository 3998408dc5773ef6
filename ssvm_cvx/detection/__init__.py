"""Decisions: the universal test, its calibration, and the true error rates of a test."""

from .result import UniversalResult
from .universal import UniversalTest

__all__ = ["UniversalResult", "UniversalTest"]
