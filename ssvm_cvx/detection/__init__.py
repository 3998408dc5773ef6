"""Decisions: the universal test, its calibration, and the true error rates of a test."""

from .fit import DensityTest
from .minimax import MinimaxTest
from .paths import ChainTest
from .rates import ErrorRates, RocCurve, error_rates, roc_curve, sample_size
from .result import NullDistribution, UniversalResult
from .sequential import SequentialResult, SequentialTest
from .universal import UniversalTest

__all__ = [
    "ChainTest",
    "DensityTest",
    "ErrorRates",
    "MinimaxTest",
    "NullDistribution",
    "RocCurve",
    "SequentialResult",
    "SequentialTest",
    "UniversalResult",
    "UniversalTest",
    "error_rates",
    "roc_curve",
    "sample_size",
]
