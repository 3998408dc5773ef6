"""A confidence interval for a quantity's value between the populations that its samples came from.

The value is a supremum over functions. On the samples that chose the function it is too high, and so bounds the
populations' value from above. On samples that the function has not met it is too low, and bounds it from below.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice
from statistics import NormalDist
from typing import Any

import numpy as np

from ...errors import InputError, SolveError
from ...hypotheses.moment_class import MomentClass
from ...model.checks import is_number, plain, random_generator
from ...model.distributions import Distribution, StoredSamples
from ...model.points import join
from ...numerics.floats import Array
from .objectives import Direction, Objective
from .units import Units, is_sampled, law_behind, tail

MARGIN = 1.1  # on every standard error, since each is itself estimated, and along a fitted function
FOLDS = 5
PROBES = 10  # a fit to one part in ten strays by three standard errors
BLEND = 0.05  # of the other law, in one whose own function would be unbounded
ROUGH = 1e-4  # the tolerance of a fit, far below any sampling error
REDRAWS = 60
TRIED = 8  # of the redraws: these are solved, to see whether the others can be foretold
STRAY = 0.2  # of the redraws' spread: how far from its forecast a root may be
CLEAR = 10.0  # over √n: a margin, on the root of η, that is many standard errors wide


def interval(solution: Any, level: Any, random_state: Any) -> tuple[float, float]:
    if not is_number(level) or not 0 < level < 1:
        raise InputError(f"level must be a number between 0 and 1, such as 0.95, not {plain(level)!r}.")
    quantity, rng = solution.quantity, random_generator(random_state)
    if quantity.population is None:
        raise InputError(
            f"{quantity.name} has no interval, which is for the divergences, the variation and the exponents. "
            "To judge a margin's hyperplane, score it on rows that it was not fitted to."
        )
    if not quantity.in_sample:
        return solution.lower, solution.upper
    if not quantity.has_interval:
        raise InputError(
            "a program with a set of laws or a restriction has no interval. To allow for sampling error there, "
            "widen the sets; to judge the hyperplane, score it on rows that it was not fitted to."
        )
    fits = Fits(quantity)
    if min(units.size for units in fits.units) < 1.5:  # one unit says nothing about the others
        return 0.0, quantity.population.ceiling
    z = -MARGIN * NormalDist().inv_cdf((1 - float(level)) / 2)
    if not any(isinstance(given, Distribution) for given in quantity.hypotheses):
        return _between_classes(fits, solution, z, rng)
    value = solution.value
    if solution.status == "inaccurate" or any(isinstance(law, StoredSamples) for law in quantity.hypotheses):
        solution = fits.program([units.weights for units in fits.units]).solve()
    if solution.value == math.inf and fits.objective.is_surely_infinite():
        return math.inf, math.inf
    with np.errstate(all="ignore"):
        low, high = _low(fits, z, rng), _high(fits, solution, z, rng)
    return float(min(max(low, 0.0), value)), float(min(max(high, value), fits.objective.ceiling))


class Fits:
    """The quantity, solved again on other weightings of its samples."""

    def __init__(self, quantity: Any) -> None:
        self.quantity = quantity
        # Stored samples are represented by evenly spaced rows, which are a smaller sample of the same population.
        self.hypotheses = [
            given.preview if isinstance(given, StoredSamples) else given for given in quantity.hypotheses
        ]
        self.varied = [isinstance(given, Distribution) or is_sampled(given) for given in self.hypotheses]
        self.laws: list[Any] = [law_behind(h) for h, varied in zip(self.hypotheses, self.varied, strict=True) if varied]
        self.units = [Units.of(law) for law in self.laws]
        self.objective: Objective = quantity.population(quantity, self.laws, self.units)

    def program(self, weights: Sequence[Array], eta: float | None = None) -> Any:
        laws = (replace(law, weights=w / w.sum(), n=None) for law, w in zip(self.laws, weights, strict=True))
        pairs = zip(self.hypotheses, self.varied, strict=True)
        hypotheses = [_like(given, next(laws)) if varied else given for given, varied in pairs]
        return (self.quantity if eta is None else self.quantity.at(eta)).between(*hypotheses)

    def solve(self, weights: Sequence[Array], eta: float | None = None) -> Any:
        """Any function gives a valid bound, so a fit that fails only loses its part of the evidence."""
        if all(part.any() for part in weights):
            with suppress(SolveError):
                return self.program(weights, eta).solve(tol=ROUGH)
        return None

    def candidates(self, solution: Any, weights: Sequence[Array]) -> Iterator[Any]:
        """The solution and, where its function is of no use on other samples, a neighbour's."""
        if solution is not None and _is_zero(solution) and (eta := self.quantity.eta):
            nearer = (self.solve(weights, smaller) for smaller in (eta / 2, eta / 8, 0.0))
            solution = next((found for found in nearer if found is not None and not _is_zero(found)), None)
        yield solution
        two_laws = all(isinstance(given, Distribution) for given in self.hypotheses)
        if two_laws and (solution is None or solution.status != "optimal"):
            yield self._blended(weights)

    def _blended(self, weights: Sequence[Array]) -> Any:
        """Each law with a little of the other, so that no point is decisive and the function is bounded."""
        if not all(part.any() for part in weights):
            return None
        points = join([self.quantity.features.layout.conform(law.points, "points", sparse=True) for law in self.laws])
        laws = [
            Distribution(points, np.concatenate([s * w / w.sum() for s, w in zip(shares, weights, strict=True)]))
            for shares in ((1 - BLEND, BLEND), (BLEND, 1 - BLEND))
        ]
        with suppress(SolveError):
            return self.quantity.between(*laws).solve(tol=ROUGH)
        return None

    def direction(self, solution: Any, weights: Sequence[Array], *, held_out: bool) -> Direction | None:
        if solution is None or _is_zero(solution):
            return None
        return self.objective.direction(solution, [part / part.sum() for part in weights], held_out)

    def dealt(self, count: int, rng: np.random.Generator) -> list[tuple[Units, ...]]:
        return list(zip(*(units.dealt(count, rng) for units in self.units), strict=True))

    def unmet(self, z: float) -> float:
        """The most mass that no unit may have met, which is what samples that favour no function can hide."""
        return -math.log(tail(z)) / min(units.size for units in self.units)


def _like(given: Distribution | MomentClass, law: Distribution) -> Distribution | MomentClass:
    return law if isinstance(given, Distribution) else MomentClass.of(law, given.features)


def _is_zero(solution: Any) -> bool:
    return bool(solution.lower <= 0)


def _low(fits: Fits, z: float, rng: np.random.Generator) -> float:
    """Score each fold by the function of the others. By concavity the pooled objective is no more than their mean."""
    folds, found = fits.dealt(FOLDS, rng), []
    for index in range(FOLDS):
        others = folds[:index] + folds[index + 1 :]
        trained = [np.sum([fold[side].weights for fold in others], axis=0) for side in range(len(fits.laws))]
        solutions = fits.candidates(fits.solve(trained), trained)
        found.append([fits.direction(solution, trained, held_out=True) for solution in solutions])
    choices = (0, -1) if max(map(len, found)) > 1 else (0,)
    return max(_held_out(fits, folds, [options[choice] for options in found], z) for choice in choices)


def _held_out(fits: Fits, folds: list[tuple[Units, ...]], directions: list[Direction | None], z: float) -> float:
    nothing = Direction([np.zeros(len(law)) for law in fits.laws])
    used = [direction or nothing for direction in directions]
    units, values = [], []
    for side, parts in enumerate(zip(*folds, strict=True)):
        units.append(Units.joined(list(parts)))
        values.append(np.concatenate([d.values[side][part.weights > 0] for d, part in zip(used, parts, strict=True)]))
    sides = fits.objective.scores(units, values)
    # Where nothing differs, each fold's noise is met twice, once fitted and once scored, which doubles the variance.
    if not fits.objective.gap(sides, -math.sqrt(2) * z) > 0:
        return 0.0
    return fits.objective.best(sides, float(np.mean([direction.square_norm for direction in used])), -z)


def _high(fits: Fits, solution: Any, z: float, rng: np.random.Generator) -> float:
    """The value, plus what z standard errors could add along its function."""
    if solution.value == math.inf:
        return math.inf
    whole, units = [one.weights for one in fits.units], [Units.joined([one]) for one in fits.units]

    def along(direction: Direction, errors: float) -> float:
        sides = fits.objective.scores(units, [part[w > 0] for part, w in zip(direction.values, whole, strict=True)])
        return max(fits.objective.best(sides, direction.square_norm, errors), 0.0)

    bounds = []
    if own := fits.direction(list(fits.candidates(solution, whole))[-1], whole, held_out=False):
        bounds.append(solution.upper + along(own, z) - min(along(own, 0.0), solution.upper))
    if not own or fits.objective.has_corners or solution.status != "optimal":
        # A little noise could have favoured quite another function, so try those that smaller samples favour.
        for fold in fits.dealt(PROBES, rng):
            weights = [part.weights for part in fold]
            probe = fits.solve(weights, None if fits.quantity.eta is None else 0.0)
            if other := fits.direction(probe, weights, held_out=False):
                bounds.append(along(other, z))
    return max(bounds, default=solution.upper + fits.unmet(z))


def _between_classes(fits: Fits, solution: Any, z: float, rng: np.random.Generator) -> tuple[float, float]:
    """Where only the classes' moments are estimates there is no sample to score, so they are redrawn.

    The root of the value is nearly normal. Where the truth is 0, redrawing shows √2 − 1 of the root's bias.
    """
    if (value := solution.value) == math.inf or np.isinf(roots := _redrawn_roots(fits, solution, rng)).any():
        return 0.0, math.inf
    root, reach = math.sqrt(value), z * float(roots.std())
    bias = max(float(roots.mean()) - root, 0.0) / (math.sqrt(2) - 1)
    low, high = max(root - bias - reach, 0.0), max(root + bias + reach, float(roots.max()))
    return low**2, max(high**2, value + fits.unmet(z))


def _redrawn_roots(fits: Fits, solution: Any, rng: np.random.Generator) -> Array:
    """On large samples the root is linear in the moments, or is 0 with room to spare, and most solves can be saved."""

    def root(weights: Sequence[Array], eta: float | None = None) -> float:
        found = fits.solve(weights, eta)
        if found is None:
            return math.inf
        return 0.0 if _is_zero(found) else math.sqrt(found.value)

    draws = ([units.redrawn(rng) for units in fits.units] for _ in range(REDRAWS))
    first, point = list(islice(draws, TRIED)), solution.certificate.primal
    if _is_zero(solution) and (eta := fits.quantity.eta):
        stricter = max(math.sqrt(eta) - CLEAR / math.sqrt(min(units.size for units in fits.units)), math.sqrt(eta) / 2)
        if not any(root(weights, stricter**2) for weights in first):
            return np.zeros(REDRAWS)
    roots = np.array([root(weights) for weights in first])
    if not _is_zero(solution) and {"lambda0", "lambda1"} <= set(point) and np.isfinite(roots).all():
        # The value falls by as much as the moments' change raises the means of ρℓ₀ and ℓ₁.
        pulls = point["rho"] * point["lambda0"], point["lambda1"]
        gains = [
            given.members.limits.excess(given.law.points) @ pull / (2 * math.sqrt(solution.value))
            for given, pull, varied in zip(fits.quantity.hypotheses, pulls, fits.varied, strict=True)
            if varied
        ]

        def forecast(weights: Sequence[Array]) -> float:
            return -sum(gain @ part / part.sum() for gain, part in zip(gains, weights, strict=True))

        rests = roots - [forecast(weights) for weights in first]
        if rests.std() < STRAY * roots.std():
            return np.append(roots, [forecast(weights) + rest for weights, rest in zip(draws, cycle(rests))])
    return np.append(roots, [root(weights) for weights in draws])
