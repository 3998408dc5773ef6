"""The paper's two non-degeneracy conditions."""

import math
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from ..model.densities import Density
from ..model.distributions import Distribution, as_law, check_distribution
from ..numerics.frame import span_frame
from ..programs.program import Program
from .divergence import Divergence


@dataclass(frozen=True, repr=False)
class Assumptions:
    width: int  # the number of features
    rank: int  # of Σ₀ + Σ₁
    null_rank: int  # of Σ₀: the degrees of freedom in Prop. 3.2
    forward: float  # D^MM(π¹‖π⁰)
    backward: float  # D^MM(π⁰‖π¹)

    @property
    def a1(self) -> bool:
        """No combination of the features is constant under both laws."""
        return self.rank == self.width

    @property
    def a2(self) -> bool:
        """Both mismatched divergences are finite."""
        return max(self.forward, self.backward) < math.inf

    def __repr__(self) -> str:
        first = "holds" if self.a1 else "fails, which is harmless here, since redundant features are dropped"
        second = "holds" if self.a2 else "fails, so beta(eta) may be infinite, or never reach 0"
        return (
            f"A1 {first}: the {self.width} features vary in {self.rank} directions ({self.null_rank} under pi0).\n"
            f"A2 {second}: D^MM(pi1 || pi0) = {self.forward:.6g} and D^MM(pi0 || pi1) = {self.backward:.6g}."
        )


def assumptions(pi0: Distribution, pi1: Distribution, features: Any) -> Assumptions:
    """Whether A1 and A2 hold. The programs need neither, but Prop. 2.2 is stated under both."""
    laws = {name: as_law(law, name) for name, law in (("pi0", pi0), ("pi1", pi1))}
    pi0, pi1 = (
        cast(Distribution, h) if isinstance(h, Density) else check_distribution(h, name, blockwise=True)
        for name, h in laws.items()
    )
    forward = Divergence(pi0, pi1, features)
    backward = Divergence(pi1, pi0, forward.features)
    clouds = forward.method.pair.given
    if forward.method.is_sparse:
        symbols = [set(cloud.rows.indices) for cloud in clouds]
        null_rank, rank = len(symbols[0]) - 1, len(symbols[0] | symbols[1]) - (1 if symbols[0] & symbols[1] else 2)
    else:
        centres = [cloud.typical_row() for cloud in clouds]
        about_centres = [replace(cloud, origin=-centre) for cloud, centre in zip(clouds, centres, strict=True)]
        null_rank = span_frame(clouds[:1], centres[0]).rank
        rank = span_frame(about_centres, 0 * centres[0], np.maximum(*map(abs, centres))).rank
    return Assumptions(
        forward.shape[1], rank, null_rank, Program(forward).solve().value, Program(backward).solve().value
    )
