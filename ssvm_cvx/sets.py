"""Sets of laws, which go wherever a law or a moment class goes. `P & Q` holds the members of both."""

from .hypotheses.ball import Ball
from .hypotheses.band import band
from .hypotheses.contamination import contamination
from .hypotheses.hull import hull
from .hypotheses.law_set import LawSet
from .hypotheses.relative_entropy import relative_entropy
from .hypotheses.total_variation import total_variation
from .hypotheses.wasserstein import wasserstein
from .hypotheses.where import where

__all__ = [
    "Ball",
    "LawSet",
    "band",
    "contamination",
    "hull",
    "relative_entropy",
    "total_variation",
    "wasserstein",
    "where",
]
