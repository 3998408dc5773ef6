"""The true error probabilities of a test at a given n, its ROC curve, and the n that it needs."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from ..errors import InputError
from ..model.chains import Chain
from ..model.checks import as_array, flatten, whole_number
from ..model.continuous import on_nodes
from ..model.densities import Density
from ..model.distributions import Distribution, as_law, check_distribution
from ..numerics.floats import Array
from ..numerics.progress import progress
from ..results.drawing import draw
from ..results.hyperplane import Hyperplane, PathHyperplane
from ..results.solution import Solution
from .calibration import NOISE
from .effort import CELLS_A_SECOND, FIRST_CELLS, Effort, check_time
from .path_trials import PathTrial
from .paths import ChainTest
from .proposals import count_types
from .tallies import MAX_RESAMPLES, as_seed, generator
from .trials import RARE, HyperplaneTrial, Outcomes, Trial, UniversalTrial
from .universal import UniversalTest, probability

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_N = 10**7
MAX_SIZES = 100_000
PROBES = 10  # the sizes near the answer that a search must try
LOOK_BACK = 25  # sizes, below the least that is known to be enough
SAME_LEVEL = 1e-10  # relative
QUICK_CELLS = 1_000_000
FEWER = "use a smaller n, fewer sizes or fewer draws, or read the rates off the exponents"


@dataclass(frozen=True, eq=False)
class ErrorRates:
    """Each field is a number, or an array with one entry for each n."""

    n: Any
    false_alarm: Any  # P₀(decide H₁)
    miss: Any  # P₁(decide H₀)
    false_alarm_error: Any  # standard errors: 0 where exact
    miss_error: Any
    exact: Any  # both come from listing every type

    def plot(self, ax: Axes | None = None, *, eta: float | None = None, beta: float | None = None) -> Axes:
        """Both probabilities against n, with the bounds e^(−nη) and e^(−nβ) if the exponents are given."""
        return draw("plot_error_rates", self, ax, eta=eta, beta=beta)


@dataclass(frozen=True, eq=False)
class RocCurve:
    """What deciding H₁ strictly above each threshold would give. The last point is the rule that always decides H₁."""

    n: int
    thresholds: Array  # decreasing: on the mean of h, on U or, for tests that need more than U, on minus the p-value
    false_alarm: Array
    power: Array
    operating_point: tuple[float, float]  # the false alarms and the power of the test as it stands
    exact: bool

    @property
    def auc(self) -> float:
        return float(np.trapezoid(self.power, self.false_alarm))

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        return draw("plot_roc", self, ax, label=label)


class Estimate(NamedTuple):
    value: float
    error: float
    exact: bool = False


def error_rates(
    test: Any, pi0: Distribution, pi1: Distribution, n: Any, *, draws: int | None = None, random_state: Any = 0
) -> ErrorRates:
    """How often a test errs on n independent draws from pi0, and from pi1. `n` may be a sequence.

    `test` is a `Hyperplane`, a `Solution` or a `UniversalTest`. The rates are exact where the types can be listed,
    unless `draws` is given. Otherwise they are simulated, with importance sampling for rare errors.
    For chains, n counts the transitions of a path that starts in the stationary law.
    """
    given = flatten(as_array(n, "n"), "n")
    if not 0 < len(given) <= MAX_SIZES:
        fault = f"has {len(given):,} sizes" if len(given) else "is empty"
        raise InputError(f"n {fault}: give 1 to {MAX_SIZES:,} sample sizes.")
    sizes, draws = [_size(size) for size in given], _draws(draws)
    trials, seed = _trials(test, pi0, pi1), as_seed(random_state)
    # In a mixed order, the pace so far is a fair guide to the rest.
    order, found = generator(0, "order").permutation(list(set(sizes))).tolist(), {}
    cells = sum(_plan(side, size, draws).cells for size in order for side in trials)
    with progress("error rates", cells) as job:
        effort = Effort(job, cells, FEWER)
        for size in order:
            alarm, miss = (_chance(side, side is trials[0], size, draws, seed, effort) for side in trials)
            found[size] = size, alarm.value, miss.value, alarm.error, miss.error, alarm.exact and miss.exact
    rows = [found[size] for size in sizes]
    return ErrorRates(*(map(np.array, zip(*rows, strict=True)) if np.ndim(n) else rows[0]))


def roc_curve(
    test: Any, pi0: Distribution, pi1: Distribution, n: int, *, draws: int | None = None, random_state: Any = 0
) -> RocCurve:
    """Power against false alarms at this n, as the test's threshold moves."""
    n, draws, rng = _size(n), _draws(draws), generator(as_seed(random_state), "roc")
    trials = _trials(test, pi0, pi1)
    for side in trials:
        side.decisions_only = False
    exact = [draws is None and side.can_list(n) for side in trials]
    counts = [
        count_types(n, len(side.weights)) if listed else draws or side.draws
        for side, listed in zip(trials, exact, strict=True)
    ]
    cells = sum(count * side.work(n) for side, count in zip(trials, counts, strict=True))
    with progress("ROC curve", cells) as job:
        effort = Effort(job, cells, "use a smaller n, or fewer draws")
        found = [
            _gathered(side.listed(n) if listed else side.plain(n, int(count), rng), side.work(n), effort)
            for side, listed, count in zip(trials, exact, counts, strict=True)
        ]
    levels = np.unique(np.concatenate([scores for scores, _ in found]))
    with np.errstate(invalid="ignore"):  # values that differ only by rounding are one threshold
        apart = (np.diff(levels) > SAME_LEVEL * abs(levels[:-1]) + NOISE) | np.isinf(levels[:-1])
    levels = levels[np.append(apart, True)]
    curves, point = [], []
    for scores, logs in found:
        masses = np.bincount(np.searchsorted(levels, scores), np.exp(logs), len(levels))
        above = np.append(0.0, np.cumsum(masses[::-1]))
        curves.append(above / above[-1])
        point.append(min(float(np.exp(logs[scores > trials[0].threshold(n)]).sum()), 1.0))
    return RocCurve(n, np.append(levels[::-1], -np.inf), curves[0], curves[1], (point[0], point[1]), all(exact))


def sample_size(
    test: Any,
    pi0: Distribution,
    pi1: Distribution,
    false_alarm: float | None = None,
    miss: float = 0.05,
    *,
    draws: int | None = None,
    random_state: Any = 0,
) -> int:
    """The least n at which the test's error rates are within these.

    `false_alarm` defaults to 0.05, or to the alpha of a universal test, which keeps that rate at every n.
    On a lattice the rates do not fall steadily, so a larger n may just exceed them. Where they are
    simulated, the answer is an estimate.
    """
    calibrated = isinstance(test, UniversalTest) and test.calibration == "auto"
    level = test.alpha if isinstance(test, UniversalTest) else 0.05
    limits = [level if false_alarm is None else probability(false_alarm, "false_alarm"), probability(miss, "miss")]
    if calibrated and limits[0] < level:
        raise InputError(f"false_alarm is {limits[0]:g}, but the test's alpha is {level:g}: build it with that alpha.")
    trials, seed, draws = _trials(test, pi0, pi1), as_seed(random_state), _draws(draws)

    sides = [1] if calibrated else [1, 0]

    def advice(n: float) -> str:
        return f"n must be about {n:,.0f} or more, so use fewer draws, or features that tell the laws further apart"

    def cells(n: int) -> float:
        return sum(_plan(trials[side], n, draws).cells for side in sides)

    def is_enough(n: int) -> bool:
        effort = Effort(job, PROBES * cells(n), advice(n))
        return all(_chance(trials[side], side == 0, n, draws, seed, effort).value <= limits[side] for side in sides)

    low, high = 0, 1
    with progress("sample size") as job:
        least = max(trials[side].least_size(side == 0) for side in (0, 1))
        if least < math.inf and max(limits[side] for side in sides) < 0.25:
            check_time(PROBES * cells(int(min(max(least, 1), MAX_N))) / CELLS_A_SECOND, advice(least))
        while not is_enough(high):
            if high >= MAX_N or (high == 256 and least == math.inf):
                raise InputError(
                    f"no n up to {high:,} gives these error rates: the test hardly tells pi0 from pi1, if at all. "
                    "Use features in which they differ, or a threshold that lies between them."
                )
            low, high = high, min(2 * high, MAX_N)
        while high - low > (1 if high < 1000 else high // 1000):
            middle = (low + high) // 2
            low, high = (low, middle) if is_enough(middle) else (middle, high)
        # The rates are a sawtooth in n, so look a little further back where that is cheap and exact.
        n = high - 1
        while n > max(high - LOOK_BACK, 0) and all(_plan(side, n, None).is_quick for side in trials):
            if is_enough(n):
                high = n
            n -= 1
    return high


class Plan(NamedTuple):
    way: Literal["lines", "list", "draws"]
    cells: float

    @property
    def is_quick(self) -> bool:
        return self.way != "draws" and self.cells <= QUICK_CELLS


def _plan(side: Trial, n: int, draws: int | None) -> Plan:
    if draws is None and (cells := side.work_by_lines(n)) < math.inf:
        return Plan("lines", FIRST_CELLS + cells)
    if draws is None and side.can_list(n):
        return Plan("list", FIRST_CELLS + count_types(n, len(side.weights)) * side.work(n))
    side.check_size(n, draws or side.draws)
    return Plan("draws", FIRST_CELLS + side.passes * (draws or side.draws) * side.work(n))


def _chance(side: Trial, rejection: bool, n: int, draws: int | None, seed: int, effort: Effort) -> Estimate:
    """The probability of a rejection, or of an acceptance."""

    def weights_in_event(blocks: Outcomes) -> Array:
        scores, logs = _gathered(blocks, side.work(n), effort)
        return logs[((scores > side.threshold(n)) == rejection) & (logs > -np.inf)]

    plan = _plan(side, n, draws)
    with effort.part(plan.cells):
        if plan.way == "draws":
            return _simulated(side, rejection, n, draws or side.draws, seed, weights_in_event)
        value = side.by_lines(rejection, n) if plan.way == "lines" else np.exp(weights_in_event(side.listed(n))).sum()
        return Estimate(min(float(value), 1.0), 0.0, True)


def _simulated(
    side: Trial, rejection: bool, n: int, draws: int, seed: int, weights_in_event: Callable[[Outcomes], Array]
) -> Estimate:
    rng = generator(seed, f"rejection {rejection}", n)
    hits = 0 if side.is_rare(rejection, n) else len(weights_in_event(side.plain(n, draws, rng)))
    if hits < RARE * draws and (blocks := side.towards(rejection, n, draws, rng)) is not None:
        if len(logs := weights_in_event(blocks)):
            shares = np.exp(logs - logs.max())
            value, variance = shares.sum(), max(shares @ shares - shares.sum() ** 2 / draws, 0.0)
            found = Estimate(min(float(value) * math.exp(logs.max()), 1.0), math.sqrt(variance) * math.exp(logs.max()))
            # A proposal that looks in the wrong place is refuted by what plain simulation saw.
            if not hits or (found.error < math.sqrt(hits) / draws and found.value * draws > hits / 3 - 2):
                return found
    return Estimate(hits / draws, math.sqrt(max(hits * (1 - hits / draws), 1.0)) / draws)


def _gathered(blocks: Outcomes, cells_each: float, effort: Effort) -> tuple[Array, Array]:
    scores, logs = [], []
    for block in blocks:
        scores.append(block[0])
        logs.append(block[1])
        effort.spend(cells_each * len(block[0]))
    return np.concatenate(scores), np.concatenate(logs)


def _trials(test: Any, pi0: Any, pi1: Any) -> tuple[Trial, Trial]:
    if isinstance(test, Solution):
        if test.hyperplane is None:
            raise InputError(f"test is a solution with no hyperplane ({test.status}): use a program that has one.")
        test = test.hyperplane
    if not isinstance(test, Hyperplane | UniversalTest):
        raise InputError(f"test must be a Hyperplane, a Solution or a UniversalTest, not {type(test).__name__}.")
    on_paths = isinstance(test, PathHyperplane | ChainTest) or isinstance(pi0, Chain) or isinstance(pi1, Chain)

    def trial(law: Any, name: str) -> Trial:
        if on_paths:
            return PathTrial(test, law, name)
        if isinstance(law := as_law(law, name), Density):
            side = (lambda z: 1.0 * (test(z) > 0)[:, None]) if isinstance(test, Hyperplane) else None
            found = trial(on_nodes(law, side, 2), name)
            found.max_types = 0  # the types of its nodes are not exactly its own
            return found
        law = check_distribution(law, name)
        return HyperplaneTrial(test, law) if isinstance(test, Hyperplane) else UniversalTrial(test, law, name)

    return trial(pi0, "pi0"), trial(pi1, "pi1")


def _size(n: Any) -> int:
    if (size := whole_number(n, "n")) > MAX_N:
        raise InputError(f"n is {size:,}, above the limit of {MAX_N:,}: at that size, use the exponents.")
    return size


def _draws(draws: Any) -> int | None:
    if draws is not None and whole_number(draws, "draws") > MAX_RESAMPLES:
        raise InputError(f"draws is {draws:,}, above the limit of {MAX_RESAMPLES:,}: use fewer.")
    return None if draws is None else int(draws)
