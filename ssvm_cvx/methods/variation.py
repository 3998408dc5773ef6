"""The mismatched variation between two single laws. σ has an entry for each row of π, and then for each row of μ."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..model.distributions import Distribution
from ..model.maps import FeatureMap
from ..model.points import Alphabet, join, take
from ..model.polynomial import exactly_stated, from_stated
from ..model.sides import Side
from ..numerics.agreement import Gap
from ..numerics.cloud import Cloud, uniform
from ..numerics.feasibility import plain_slope
from ..numerics.floats import MEAN_ERROR, ROUNDING, Array, as_pmf
from ..numerics.linear import project
from ..numerics.rounding import scores_and_doubt, soft_max
from ..numerics.symbols import SymbolPair
from ..results.certificate import Bounds, Evidence
from ..solvers.conic import Conic
from ..solvers.variation import solve_variation
from .two_laws import Fit, TwoLaws

if TYPE_CHECKING:
    from ..numerics.precise.newton import Budget

UNUSED = 1e-15  # of σ's largest entry: a row that takes no part in its repair
UNLISTED = 1e-12  # of σ's largest entry: a row of a sample that a witness leaves out


class Spans(TwoLaws):
    blockwise = False
    _latest: tuple[Any, Any] = None, None

    def _split(self, sigma: Array) -> list[Array]:
        return np.split(sigma, [len(self.sides[0].cloud)])

    def conic(self, run: Conic) -> Evidence:
        point, dual = run(self.kind.form(run.form, self.conditioned(self.pair)))
        return Evidence({"r": self.coef(self.pair, point["r"])}, {"sigma": dual["sigma"]})

    def newton(self, max_steps: int, tol: float) -> tuple[Evidence, int]:
        if isinstance(self.pair, SymbolPair):
            return self.repair(Evidence({"r": 1.0 * (self.pair.masses[1] > self.pair.masses[0])})), 0
        r, sigmas, steps = solve_variation(self.pair.clouds, self.pair.frame, max_steps)
        return Evidence({"r": r}, {"sigma": np.concatenate(sigmas)}), steps

    def repair(self, evidence: Evidence) -> Evidence:
        if not evidence.primal:
            return evidence
        if isinstance(self.pair, SymbolPair):  # only σ = μ − π has these moments
            difference = self.pair.masses[1] - self.pair.masses[0]
            parts = [
                self.pair.matrix(0) @ np.minimum(difference, 0.0),
                self.pair.matrix(1) @ np.maximum(difference, 0.0),
            ]
            return evidence._replace(dual={"sigma": np.concatenate(parts)})
        sigma, clouds, frame = evidence.dual["sigma"].copy(), self.pair.clouds, self.pair.frame
        used = abs(sigma) > UNUSED * abs(sigma).max()
        psi = np.concatenate([frame.project(c.points(mask)) for c, mask in zip(clouds, self._split(used), strict=True)])
        difference = frame.project(clouds[1].mean(clouds[1].weights) - clouds[0].mean(clouds[0].weights))
        signs, rows = np.sign(sigma[used]), np.column_stack([psi, np.ones(len(psi))])
        sigma[used] = signs * project(abs(sigma[used]), rows * signs[:, None], np.append(difference, 0.0))
        return evidence._replace(dual={"sigma": sigma * used})

    def _means_and_span(self, r: Array) -> tuple[list[tuple[float, float]], float]:
        """Each law's mean of r · row with its rounding, and a bound on its range. `found` reuses the last."""
        clouds = self.pair.clouds
        ends = np.array([end for cloud in clouds for end in cloud.each(partial(_ends, cloud, r), only_reads=True)])
        result = [soft_max(cloud, r, math.inf) for cloud in clouds], float(ends[:, 1].max() - ends[:, 0].min())
        self._latest = r, result
        return result

    def bounds(self, evidence: Evidence) -> Bounds:
        if not evidence.primal:
            return Bounds(upper=1.0)
        r, sigma = evidence.primal["r"], evidence.dual["sigma"]
        ((mean0, rounding0), (mean1, rounding1)), span = self._means_and_span(r)
        value = (mean1 - mean0) / max(span, 1.0)
        lower = value * (1 - ROUNDING) - (rounding0 + rounding1) / max(span, 1.0)
        (pi, mu), (sigma0, sigma1) = (cloud.weights for cloud in self.pair.clouds), self._split(sigma)
        gap = Gap.of(self.pair, [pi + sigma0, mu - sigma1], sizes=[pi + abs(sigma0), mu + abs(sigma1)])
        if self.is_sparse:  # each symbol can take up its own residual
            mass, convention = float((abs(gap.difference) + gap.doubt).sum()), ""
        else:  # σ has no sign to keep, so any row may move
            rooms = [uniform(len(cloud)) for cloud in self.pair.clouds]
            _, mass, _, convention = gap.vanished(self.pair, rooms, plain_slope, self.pair)
        upper = min((abs(sigma).sum() + mass) / 2 * (1 + MEAN_ERROR), 1.0)
        residuals = {
            "moments": abs(self.pair.frame.project(gap.difference)).max(initial=0.0),
            "total": abs(sigma.sum()),
        }
        return Bounds(lower, upper, value, "optimal", residuals, convention)

    def points(self, evidence: Evidence) -> dict[str, Any]:
        return {"r": exactly_stated(self.features, evidence.primal["r"]), "sigma": evidence.dual["sigma"]}

    def precisely(self, goal: float, budget: Budget) -> Iterator[Evidence]:
        from ..solvers.precise.linear import variation

        found = variation(self.problem(Evidence()), goal, budget)
        yield Evidence(
            {"r": from_stated(self.features, found["r"])}, {"sigma": found["sigma"]}, None, {"r": found["r"]}
        )

    def found(self, evidence: Evidence, bounds: Bounds) -> Fit:
        r = evidence.primal.get("r", np.zeros(self.shape[1]))
        judged, known = self._latest
        means, span = known if r is judged else self._means_and_span(r)
        scale = max(span, 1.0)
        laws = signed_parts(self.sides, self.features, evidence.dual["sigma"]) if evidence.dual else ()
        return Fit(r / scale, (math.inf, math.inf), lambda k: means[k][0] / scale, partial(self.plane, self.pair), laws)


def _ends(cloud: Cloud, r: Array, _: slice, rows: Any) -> tuple[float, float]:
    scores, doubt = scores_and_doubt(cloud, r, rows)
    return (scores - doubt).min(), (scores + doubt).max()


def signed_parts(sides: Sequence[Side], features: FeatureMap, sigma: Array) -> tuple[Distribution, ...]:
    """The negative and the positive part of σ, each as a pmf. Of a sample, only the rows that carry some are listed."""
    parts = [side.spread(part) for side, part in zip(sides, np.split(sigma, [len(sides[0].cloud)]), strict=True)]
    on_alphabet = all(side.law.on_alphabet for side in sides)
    listed = [abs(part) >= (0.0 if on_alphabet else UNLISTED * abs(sigma).max()) for part in parts]
    tables = (features.layout.conform(side.law.points, "points") for side in sides)
    points = join(list(map(take, tables, listed)))
    sigma = np.concatenate([part[rows] for part, rows in zip(parts, listed, strict=True)])
    if on_alphabet:
        alphabet = Alphabet(points)
        points, sigma = alphabet.symbols, np.bincount(alphabet.codes, sigma)
    return tuple(Distribution(points, as_pmf(sign * sigma), None, on_alphabet) for sign in (-1, 1))
