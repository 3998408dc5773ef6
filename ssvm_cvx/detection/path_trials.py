"""A test, run on the paths of n transitions that a stationary chain can produce."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.chains import pairs_of
from ..model.points import Alphabet
from ..numerics.floats import Array
from ..numerics.markov import leading, moves, stationary
from ..numerics.ties import tallied_sums
from ..results.hyperplane import Hyperplane
from .calibration import tied_with
from .path_counts import check_steps, on_states, simulated, steps_for
from .paths import ChainTest
from .tallies import Tallies
from .trials import Outcomes, Trial, size_for_divergence, size_for_mean


class PathTrial(Trial):
    """A tally counts each pair, and then gives the first and the last state."""

    draws, max_types = 10_000, 0

    def __init__(self, test: Any, law: Any, name: str) -> None:
        if not isinstance(test, ChainTest) and not (isinstance(test, Hyperplane) and test.features.layout.width == 2):
            raise InputError(f"{name} is a chain, so test must be of pairs: build it from chains too.")
        self.test: Any = test
        self.states, self.moves = on_states(law, name)
        self.weights, allowed = stationary(self.moves).ravel(), self.moves.ravel() > 0
        self.values, self.rounding = np.zeros((2, self.moves.size))
        if isinstance(test, Hyperplane):
            self.values[allowed], self.rounding[allowed] = test._evaluate(pairs_of(self.states)[allowed])
        else:
            self.passes = 1
            self.draws, self.values[allowed] = 2_000, test.impossible(pairs_of(self.states)[allowed])

    def plain(self, n: int, draws: int, rng: np.random.Generator) -> Outcomes:
        return self._from(self.moves, n, draws, rng)

    def check_size(self, n: int, draws: int) -> None:
        check_steps(len(self.moves), n, draws)

    def work(self, n: int) -> float:
        return 2 * steps_for(len(self.moves), n) + self.moves.size

    def _from(self, proposal: Array, n: int, draws: int, rng: np.random.Generator) -> Outcomes:
        starts = rng.choice(len(proposal), draws, p=self.weights.reshape(proposal.shape).sum(axis=1))
        ratios = np.log(np.divide(self.moves, proposal, out=np.ones(proposal.shape), where=proposal > 0)).ravel()
        for counts, firsts, lasts in simulated(proposal, starts, n, rng):
            counts = counts.reshape(len(counts), -1)
            yield self.scores(np.column_stack([counts, firsts, lasts]), n), counts @ ratios - math.log(draws)

    def scores(self, tallies: Tallies, n: int) -> Array:
        """The mean of h, or U less its critical value."""
        counts = tallies[:, :-2]
        if isinstance(self.test, Hyperplane):
            return tallied_sums(counts, self.values, self.rounding) / n
        found, rest = np.full(len(counts), np.inf), counts @ self.values == 0
        if rest.any():
            values, firsts = self._statistics(tallies[rest])
            levels = {first: self.test.level(n, first) for first in set(firsts.tolist())}
            found[rest] = tied_with(values) - np.array([levels[first] for first in firsts.tolist()])
        return found

    def _statistics(self, tallies: Tallies) -> tuple[Array, Array]:
        statistic = self.test.statistic
        at, size = Alphabet(statistic.states).locate(self.states), len(statistic.states)
        counts, known = np.zeros((len(tallies), size**2)), ((at >= 0) & (at[:, None] >= 0)).ravel()
        counts[:, (size * at[:, None] + at).ravel()[known]] = tallies[:, :-2][:, known]
        firsts, lasts = at[tallies[:, -2:].astype(int).T]
        return statistic.of_paths(counts.reshape(-1, size, size), firsts, lasts), firsts

    def threshold(self, n: int) -> float:
        return 0.0

    def least_size(self, is_null: bool) -> float:
        if isinstance(self.test, Hyperplane):
            return size_for_mean(self.values, self.weights, float(self.weights @ self.values), is_null)
        value = math.inf if self.values.any() else self._statistics(np.append(self.weights, [0, 0])[None])[0][0]
        return size_for_divergence(value, self.test.eta, is_null)

    def towards(self, rejection: bool, n: int, draws: int, rng: np.random.Generator) -> Outcomes | None:
        """For a hyperplane, the tilted chain whose mean lies on it."""
        if not isinstance(self.test, Hyperplane) or not np.ptp(self.values):
            return None
        values = (self.values if rejection else -self.values).reshape(self.moves.shape) / np.ptp(self.values)
        low, high, pairs = 0.0, 60.0, self.moves
        for _ in range(16):
            pairs = leading(self.moves * np.exp((theta := (low + high) / 2) * (values - values.max())))[1]
            low, high = (low, theta) if (pairs * values).sum() > 0 else (theta, high)
        return self._from(moves(moves(pairs) + 1e-9 * self.moves), n, draws, rng)
