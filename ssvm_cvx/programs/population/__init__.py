"""From a value on samples to the value between their populations."""

from .interval import interval
from .objectives import ChernoffObjective, DivergenceObjective, ExponentObjective, Objective, VariationObjective
from .robust import RobustDivergenceObjective, RobustExponentObjective
from .units import is_sampled

__all__ = [
    "ChernoffObjective",
    "DivergenceObjective",
    "ExponentObjective",
    "Objective",
    "RobustDivergenceObjective",
    "RobustExponentObjective",
    "VariationObjective",
    "interval",
    "is_sampled",
]
