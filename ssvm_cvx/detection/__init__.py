"""Decisions: the universal test, its calibration, and the true error rates of a test."""

from .rates import ErrorRates, RocCurve, error_rates, roc_curve, sample_size
from .result import NullDistribution, UniversalResult
from .universal import UniversalTest

__all__ = [
    "ErrorRates",
    "NullDistribution",
    "RocCurve",
    "UniversalResult",
    "UniversalTest",
    "error_rates",
    "roc_curve",
    "sample_size",
]
