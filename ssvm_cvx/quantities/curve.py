"""The whole trade-off β(η), and the paper's assumptions on it."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..methods.tilts import Tilts
from ..model.checks import flatten, floats, scalar
from ..numerics.floats import Array
from ..numerics.progress import progress
from ..programs.attempts import assemble, judged
from ..programs.method import NEWTON_STEPS
from ..programs.program import Program
from ..results.drawing import draw
from ..results.solution import ExponentSolution, Solution
from ..solvers.conic import NEWTON, Report
from ..solvers.tilt_objective import Tilted
from .divergence import mismatched_divergence
from .exponent import Exponent
from .linear_class import Given

TOL = 1e-6

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class ExponentCurve:
    """Certified solutions of `error_exponent`, one for each η in the order given."""

    eta: Array
    solutions: tuple[ExponentSolution, ...]

    @property
    def beta(self) -> Array:
        return np.array([solution.value for solution in self.solutions])

    @property
    def lower(self) -> Array:
        return np.array([solution.lower for solution in self.solutions])

    @property
    def upper(self) -> Array:
        return np.array([solution.upper for solution in self.solutions])

    @property
    def rho(self) -> Array:
        return np.array([solution.rho for solution in self.solutions])

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """See `ssvm_cvx.plots.plot_exponent_curve` for the options."""
        return draw("plot_exponent_curve", self, ax, **options)

    def __repr__(self) -> str:
        points = f"{len(self.eta)} certified{', in-sample' * self.solutions[0].quantity.in_sample} points"
        return f"<ExponentCurve: {points}, eta from {self.eta.min():.4g} to {self.eta.max():.4g}>"


def exponent_curve(pi0: Given, pi1: Given, features: Any, etas: Any = None, ridge: float = 0.0) -> ExponentCurve:
    """Solve and certify β(η) along a sweep, starting each solve from the last.

    By default η takes 50 values from 0 to where β stops falling, closer together near 0, where the curve is steep.
    """
    exponent = Exponent(pi0, pi1, features, 0.0, ridge)
    if etas is None:
        etas = _last_eta(exponent) * np.linspace(0, 1, 50) ** 2
    etas = flatten(floats(etas, "etas"), "etas").copy()
    if not len(etas):
        raise InputError("etas is empty: give at least one value.")
    solutions: dict[int, Any] = {}
    recent: dict[float, Tilted] = {}
    with progress("exponent_curve", len(etas)) as job, np.errstate(all="ignore"):
        for index in np.argsort(etas):
            point = exponent.at(scalar(etas[index], f"etas[{index}]"))
            solutions[index] = _from_the_last(point, recent) or Program(point).solve()
            job.advance()
    return ExponentCurve(etas, tuple(solutions[index] for index in range(len(etas))))


def _from_the_last(point: Exponent, recent: dict[float, Tilted]) -> Solution | None:
    """Between two single laws, a solve from an extrapolated start, which then joins the recent ones."""
    if not isinstance(method := point.method, Tilts):
        return None
    began, eta = time.perf_counter(), method.eta or 0.0
    evidence, found = method.newton_from(_extrapolate(recent, eta), NEWTON_STEPS, TOL)
    seconds, (evidence, bounds) = time.perf_counter() - began, method.judge(evidence, True, TOL)
    kept = [*recent.items(), (eta, found)][-6:] if found.settled and eta else []
    recent.clear()
    recent.update(kept)
    outcome = judged(
        method, evidence, bounds, NEWTON, "primal", Report("finished", bounds.value, found.steps, 0.0, seconds), TOL
    )
    return assemble(point, outcome, [outcome.attempt], began, TOL) if method.settles(bounds, TOL) else None


def _extrapolate(recent: dict[float, Tilted], eta: float) -> Tilted | None:
    """Guess the next solution. Both g and 1/ρ are smooth in √η, so a polynomial through the last few serves."""
    if not recent:
        return None
    roots, last = np.sqrt(list(recent)), list(recent.values())[-1]
    if last.limit:  # β has stopped falling
        return last
    shares = np.array(
        [np.prod((math.sqrt(eta) - roots[roots != root]) / (root - roots[roots != root])) for root in roots]
    )
    inverse_rho = shares @ [1 / found.rhos[0] for found in recent.values()]
    if not (0.5 < inverse_rho * last.rhos[0] < 2 and abs(shares).sum() < 1e3):
        return last
    return last._replace(g=shares @ [found.g for found in recent.values()], rhos=(1 / inverse_rho, 1.0))


def _last_eta(exponent: Exponent) -> float:
    """Where β reaches 0 or, if it never does, its plateau."""
    (pi0, pi1), weights = exponent.hypotheses, exponent.method.sides[0].cloud.weights
    # No law on π⁰'s support is further from it than its rarest point, so beyond that the constraint is idle.
    idle = -math.log(weights.min()) or 1.0
    if not exponent.ridge:
        if (last := mismatched_divergence(pi1, pi0, exponent.features).solve().value) < math.inf:
            return last or 1.0
    plateau = Program(exponent.at(2 * idle)).solve()
    if not plateau.witnesses:
        return idle
    nu, null = plateau.witnesses[0].weights, plateau.least_favourable[0].weights
    return 1.25 * float(nu[nu > 0] @ np.log(nu[nu > 0] / null[nu > 0])) or 1.0
