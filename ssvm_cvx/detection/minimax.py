"""A test among several hypotheses, from Chernoff's hyperplane for each pair of them."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..hypotheses.law_set import LawSet, Space, densities_in
from ..hypotheses.regions import Region
from ..model.chains import Chain, as_chain
from ..model.checks import as_array, whole_number
from ..model.densities import Density
from ..model.distributions import Distribution, as_law, check_distribution
from ..model.features import indicators, linear
from ..model.points import Points
from ..numerics.floats import Array
from ..numerics.progress import progress
from ..quantities.chernoff import chernoff_information
from ..results.drawing import draw
from ..results.solution import Solution
from .default_features import is_symbolic
from .universal import probability

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_HYPOTHESES = 100
IN_SAMPLE = "The hypotheses are samples, so the error rates are in-sample, and promise nothing about the population."


def checked(hypotheses: Mapping[str, Any]) -> list[Any]:
    """If one is a chain, all are."""
    if any(isinstance(h, Chain) for h in hypotheses.values()):
        return [as_chain(h, name) for name, h in hypotheses.items()]
    laws = {name: as_law(h, name) for name, h in hypotheses.items()}
    return [h if isinstance(h, LawSet | Density) else check_distribution(h, name) for name, h in laws.items()]


def default_features(hypotheses: Sequence[Any]) -> Any:
    """Every function of a symbol, or linear functions of samples of measurements."""
    laws = [law for h in hypotheses for law in (h.laws if isinstance(h, LawSet) else [h])]
    return linear() if any(isinstance(law, Distribution) and not is_symbolic(law) for law in laws) else indicators()


class Among(LawSet):
    """A set whose members may have mass on any hypothesis' points, so that it is one set in all its matches."""

    def __init__(self, given: LawSet, everywhere: list[Points]) -> None:
        self.given, self.everywhere = given, everywhere

    def tables(self) -> list[Points]:
        return self.everywhere

    def regions(self, space: Space) -> Iterator[Region]:
        return self.given.regions(space)

    @property
    def laws(self) -> tuple[Distribution, ...]:
        return self.given.laws

    def __repr__(self) -> str:
        return repr(self.given)


class MinimaxTest:
    """Choose the hypothesis that wins all its matches or, failing that, the most.

    hypotheses: two or more laws, sets of laws or chains, in a list or a dict. For chains, n counts transitions.
    features: by default `indicators()`, or `linear()` for samples of measurements.

    On n observations, whichever member of whichever hypothesis is true, it errs with a chance of at most `risk(n)`.
    """

    def __init__(self, hypotheses: Sequence[Any] | Mapping[Any, Any], features: Any = None) -> None:
        if not isinstance(hypotheses, Mapping | list | tuple) or len(hypotheses) < 2:
            raise InputError("hypotheses must be a list or a dict of two or more laws, or sets of laws.")
        if len(hypotheses) > MAX_HYPOTHESES:
            raise InputError(f"there are {len(hypotheses):,} hypotheses, and the limit is {MAX_HYPOTHESES}: use fewer.")
        named = hypotheses if isinstance(hypotheses, Mapping) else dict(enumerate(hypotheses))
        self.labels = list(named)
        given = checked({f"hypotheses[{key!r}]": h for key, h in named.items()})
        features = default_features(given) if features is None else features
        if len(given) > 2 and any(isinstance(h, LawSet) for h in given) and not densities_in(*given):
            tables = [
                table
                for h in given
                for table in (
                    h.tables() if isinstance(h, LawSet) else [check_distribution(h, "a hypothesis beside a set").points]
                )
            ]
            given = [Among(h, tables) if isinstance(h, LawSet) and not h.is_anchored else h for h in given]
        self._matches: dict[tuple[int, int], Solution] = {}
        self.exponents = np.full((len(given), len(given)), math.inf)  # proven lower bounds on Chernoff information
        self._log_factors = np.zeros(self.exponents.shape)  # those of chains
        with progress("matches", math.comb(len(given), 2)) as job:
            for i, j in combinations(range(len(given)), 2):
                match = self._matches[i, j] = chernoff_information(given[i], given[j], features).solve()
                self.exponents[i, j] = self.exponents[j, i] = max(match.lower, 0.0)
                self._log_factors[i, j], self._log_factors[j, i] = np.log(getattr(match.hyperplane, "factors", (1, 1)))
                job.advance()
        self.in_sample = any(match.quantity.in_sample for match in self._matches.values())

    @property
    def matches(self) -> dict[tuple[Any, Any], Solution]:
        """The certified solution of `chernoff_information` for each pair of labels."""
        return {(self.labels[i], self.labels[j]): match for (i, j), match in self._matches.items()}

    def decide(self, sample: Any) -> Any:
        """The index or the key of the hypothesis chosen. A tie goes to the first."""
        sample, wins = list(sample) if isinstance(sample, Iterator | str) else sample, np.zeros(len(self.labels), int)
        for (i, j), match in self._matches.items():
            assert match.hyperplane is not None
            wins[j if match.hyperplane.decide(sample) else i] += 1
        return self.labels[int(wins.argmax())]

    def risks(self, n: Any) -> Array:
        """The bound Σⱼ exp(−nCᵢⱼ) under each hypothesis i, along the last axis."""
        sizes = as_array(n, "n")
        sizes = np.reshape([float(whole_number(size, "n")) for size in sizes.flat], sizes.shape)
        with np.errstate(invalid="ignore"):
            logs = np.fmin(self._log_factors - sizes[..., None, None] * self.exponents, 0.0)
        return np.exp(logs).sum(axis=-1).clip(max=1.0)

    def risk(self, n: Any) -> Any:
        """A bound on the chance of a wrong decision from n observations. `n` may be a sequence."""
        self._warn()
        found = self.risks(n).max(axis=-1)
        return found if found.ndim else float(found)

    def sample_size(self, risk: float) -> int:
        """The least n at which `risk(n)` is at most this."""
        risk, (first, second) = probability(risk, "risk"), self.closest
        if self.exponents.min() <= 1e-15:
            raise InputError(
                f"no n gives that risk, because these features cannot tell {first!r} from {second!r}: "
                "use features in which they differ, or smaller sets."
            )
        if np.isinf(self._log_factors).any():
            raise InputError("these chains have no bound at a finite n with these features: use indicators().")
        self._warn()
        low, high = 0, 1
        while self.risks(high).max() > risk:
            low, high = high, 2 * high
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self.risks(middle).max() <= risk else (middle, high)
        return high

    @property
    def closest(self) -> tuple[Any, Any]:
        """The two hypotheses that are hardest to tell apart."""
        i, j = min(self._matches, key=lambda pair: self.exponents[pair])
        return self.labels[i], self.labels[j]

    @property
    def message(self) -> str:
        first, second = self.closest
        promise = IN_SAMPLE if self.in_sample else "risk(n) holds at every n, for every member."
        return f"The closest pair is {first!r} and {second!r}, with exponent {self.exponents.min():.6g}. {promise}"

    def _warn(self) -> None:
        if self.in_sample:
            warnings.warn(IN_SAMPLE, stacklevel=3)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each hypothesis' bound against n."""
        return draw("plot_risk", self, ax)

    def __repr__(self) -> str:
        return f"<MinimaxTest of {len(self.labels)} hypotheses. {self.message}>"
