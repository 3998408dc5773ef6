"""The whole trade-off β(η), and the paper's assumptions on it."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..model.checks import flatten, floats, scalar
from ..model.distributions import Distribution
from ..numerics.floats import Array
from ..numerics.progress import progress
from ..results.solution import ExponentSolution
from ..solvers.conic import Report
from ..solvers.tilt_objective import Tilted
from .divergence import mismatched_divergence
from .exponent import Exponent
from .judging import judge
from .program import NEWTON_STEPS, Program, assemble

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
        from ..plots import plot_exponent_curve

        return plot_exponent_curve(self, ax, **options)

    def __repr__(self) -> str:
        return (
            f"<ExponentCurve: {len(self.eta)} certified points, eta from {self.eta.min():.4g} to {self.eta.max():.4g}>"
        )


def exponent_curve(
    pi0: Distribution, pi1: Distribution, features: Any, etas: Any = None, ridge: float = 0.0
) -> ExponentCurve:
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
            began, point = time.perf_counter(), exponent.at(scalar(etas[index], f"etas[{index}]"))
            evidence, found = point.newton_from(_extrapolate(recent, point.eta), NEWTON_STEPS)
            report = Report("finished", None, found.steps, 0.0, time.perf_counter() - began)
            outcome = judge(point, evidence, "NEWTON", "primal", report, 1e-6)
            certified = outcome.attempt.status != "inaccurate"
            solutions[index] = (
                assemble(point, outcome, [outcome.attempt], began, 1e-6) if certified else Program(point).solve()
            )
            recent = dict([*recent.items(), (point.eta, found)][-6:]) if found.settled and point.eta else {}
            job.advance()
    return ExponentCurve(etas, tuple(solutions[index] for index in range(len(etas))))


def _extrapolate(recent: dict[float, Tilted], eta: float) -> Tilted | None:
    """Guess the next solution. Both g and 1/ρ are smooth in √η, so a polynomial through the last few serves."""
    if not recent:
        return None
    roots, last = np.sqrt(list(recent)), list(recent.values())[-1]
    shares = np.array(
        [np.prod((math.sqrt(eta) - roots[roots != root]) / (root - roots[roots != root])) for root in roots]
    )
    inverse_rho = shares @ [1 / found.rhos[0] for found in recent.values()]
    if not (0.5 < inverse_rho * last.rhos[0] < 2 and abs(shares).sum() < 1e3):
        return last
    return last._replace(g=shares @ [found.g for found in recent.values()], rhos=(1 / inverse_rho, 1.0))


def _last_eta(exponent: Exponent) -> float:
    """Where β reaches 0 or, if it never does, its plateau."""
    (pi0, pi1), weights = exponent.laws, exponent.sides[0].cloud.weights
    # No law on π⁰'s support is further from it than its rarest point, so beyond that the constraint is idle.
    idle = -math.log(weights.min()) or 1.0
    if not exponent.ridge:
        if (last := mismatched_divergence(pi1, pi0, exponent.features).solve().value) < math.inf:
            return last or 1.0
    plateau = Program(exponent.at(2 * idle)).solve()
    if not plateau.witnesses:
        return idle
    nu = plateau.witnesses[0].weights
    return 1.25 * float(nu[nu > 0] @ np.log(nu[nu > 0] / pi0.weights[nu > 0])) or 1.0
