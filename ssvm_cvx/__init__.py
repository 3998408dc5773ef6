"""Statistical SVMs as certified convex programs."""

from . import features, sets
from .detection import MinimaxTest, SequentialTest, UniversalTest, error_rates, roc_curve, sample_size
from .errors import InaccurateWarning, InputError, SolveError
from .files import check, load
from .hypotheses.moment_class import MomentClass
from .model.chains import markov, transitions
from .model.distributions import Distribution, counts, pmf, samples
from .model.interval import Interval
from .programs.program import Program
from .quantities.assumptions import assumptions
from .quantities.chernoff import chernoff_information
from .quantities.curve import ExponentCurve, exponent_curve
from .quantities.divergence import mismatched_divergence
from .quantities.exponent import error_exponent
from .quantities.max_margin import max_margin
from .quantities.neyman_pearson import neyman_pearson
from .quantities.robust_divergence import robust_divergence
from .quantities.robust_exponent import robust_exponent
from .quantities.soft_margin import soft_margin
from .quantities.variation import mismatched_variation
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
    "MinimaxTest",
    "MomentClass",
    "Program",
    "SequentialTest",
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
    "load",
    "markov",
    "max_margin",
    "mismatched_divergence",
    "mismatched_variation",
    "neyman_pearson",
    "pmf",
    "robust_divergence",
    "robust_exponent",
    "roc_curve",
    "sample_size",
    "samples",
    "sets",
    "soft_margin",
    "transitions",
]
