"""Statistical SVMs as certified convex programs."""

from . import features
from .detection import UniversalTest, error_rates, roc_curve, sample_size
from .errors import InaccurateWarning, InputError, SolveError
from .model.distributions import Distribution, counts, pmf, samples
from .model.interval import Interval
from .model.moment_class import MomentClass
from .programs.assumptions import assumptions
from .programs.chernoff import chernoff_information
from .programs.claims import check
from .programs.curve import ExponentCurve, exponent_curve
from .programs.divergence import mismatched_divergence
from .programs.exponent import error_exponent
from .programs.max_margin import max_margin
from .programs.program import Program
from .programs.robust_divergence import robust_divergence
from .programs.robust_exponent import robust_exponent
from .programs.soft_margin import soft_margin
from .programs.variation import mismatched_variation
from .results.certificate import Certificate
from .results.hyperplane import Hyperplane
from .results.solution import Solution
from .streams import Alarm, ChangeDetector, StreamingExponent

__all__ = [
    "Alarm",
    "Certificate",
    "ChangeDetector",
    "Distribution",
    "ExponentCurve",
    "Hyperplane",
    "InaccurateWarning",
    "InputError",
    "Interval",
    "MomentClass",
    "Program",
    "Solution",
    "SolveError",
    "StreamingExponent",
    "UniversalTest",
    "assumptions",
    "check",
    "chernoff_information",
    "counts",
    "error_exponent",
    "error_rates",
    "exponent_curve",
    "features",
    "max_margin",
    "mismatched_divergence",
    "mismatched_variation",
    "pmf",
    "robust_divergence",
    "robust_exponent",
    "roc_curve",
    "sample_size",
    "samples",
    "soft_margin",
]
