"""What the checker is asked to believe, as plain numbers. Every double stands for the rational number that it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Features:
    """ψ at some points, in one of three forms."""

    values: Any  # n × d feature rows, dense or sparse; with `terms`, the points; with `symbols`, the number of each
    terms: Sequence[tuple[int, ...]] | None = None  # for each monomial, the columns to multiply
    symbols: int | None = None  # the size of the alphabet, whose indicators are the features


@dataclass(frozen=True)
class Law:
    """Weighted points. The weights are positive, and need not sum to 1."""

    features: Features | None
    weights: Any
    labels: Sequence[Any] = ()  # beside a class: equal labels are one point. On an interval, a point is its own label


@dataclass(frozen=True)
class Chain:
    """A Markov chain's allowed moves, between the states 0..k−1. The rates from a state need not sum to 1."""

    features: Features
    rates: Any
    sources: Any
    targets: Any


@dataclass(frozen=True)
class Class:
    """The laws with lower ≤ π(ψ) ≤ upper, or else with the moments of the law `like`."""

    features: Features  # at the points of the support; on an interval, at the atoms of the dual point
    labels: Sequence[Any]
    lower: Any = None
    upper: Any = None
    like: Law | None = None
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Term:
    """φ(Lr + a). A constraint is a φ that is 0 or ∞."""

    kind: str  # "nonnegative", "zero", "ball" (‖v‖ ≤ size), "norm" (size·‖v‖), "square" (½size·‖v‖²) or "affine" (v)
    multiplier: str  # the name of its y among the points
    entries: Any  # L's rows, columns and values; None for the identity
    offset: Any
    size: float = 0.0
    order: float = 2.0


@dataclass(frozen=True)
class Part:
    """One convex set of laws on some points. `sets` gives the kinds, and their data."""

    kind: str
    tag: str  # ends the names of its points
    labels: Sequence[int]
    data: Mapping[str, Any]


@dataclass(frozen=True)
class Set:
    """The laws that are in every part. All their mass is claimed to be on `labels`."""

    features: Features
    labels: Sequence[int]
    parts: Sequence[Part]
    name: str  # of its member among the points


@dataclass(frozen=True)
class Kernel:
    """The inner product of a margin's rows: "rbf", "poly", "linear" (of sparse rows), or the user's "own"."""

    kind: str
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0
    values: Any = None  # of the user's own: from two arrays of row numbers to their block of the Gram matrix
    lengths: Any = None  # and √k(x, x)


@dataclass(frozen=True)
class Problem:
    name: str  # the factory's
    hypotheses: tuple[Any, Any]  # H₀ and H₁. A divergence has (π, μ), and a margin the rows with y = −1 and y = 1
    eta: float = 0.0
    ridge: float = 0.0
    C: float = 1.0
    terms: Sequence[Term] = ()  # their sum is charged against the primal objective
    alpha: float = 0.0  # the level of a test of n observations
    n: int = 1
    quadrature: bool = False  # the laws only stand for densities
    kernel: Kernel | None = None  # if set, `hypotheses` is a margin's rows, as one law, and their labels ±1


@dataclass(frozen=True)
class Claim:
    """The value lies in [lower, upper]. The points are only hints: no choice of them can prove a false claim."""

    problem: Problem
    points: Mapping[str, Any]
    status: str
    value: float
    lower: float
    upper: float
    tol: float
