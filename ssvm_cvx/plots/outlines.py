"""The true outline of any set of laws, traced by asking it for its furthest member in one direction after another."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from ..errors import SolveError
from ..forms.form import minimise
from ..forms.reading import BUILDING
from ..hypotheses.base import Role
from ..hypotheses.law_set import LawSet, Space, place
from ..hypotheses.regions import SetOfLaws
from ..hypotheses.wasserstein import MAX_PLAN, Transport
from ..model.distributions import Distribution
from ..numerics.floats import Array, as_pmf
from .geometry import spread

MAX_CORNERS = 64
UNSEEN = 1e-3  # of the outline's size: a bulge that is not worth another corner
SOLVER_NOISE = 1e-7  # of the rows' range
Furthest = Callable[[Array], Array]  # from a score at each point, to the member with the highest mean score


def outline(given: LawSet, reach: Distribution, rows: Array, normal: Array | None = None) -> Array:
    """The means of `rows` under the set's extreme members, in order, with its extremes along `normal` among them.

    There is one row for each point of the support of `reach`, in one column or two.
    """
    space, role = Space([reach.points]), Role("p", "p", 0, "")
    placed, everywhere = place(given, space, role), np.zeros((len(space), rows.shape[1]))
    everywhere[space.locate(reach.support)] = rows
    hypothesis, rows = SetOfLaws(role, placed.labels, None, placed.regions), everywhere[placed.labels]
    region = placed.regions[0]
    if hypothesis.is_simple and isinstance(region, Transport) and region.cells <= MAX_PLAN:
        furthest: Furthest = partial(_transported, region)
    else:
        furthest = _by_a_solver(hypothesis)
    origin, scale = rows.mean(axis=0), spread(rows)
    unit = (rows - origin) / scale

    def corner(direction: Array) -> Array:
        scores = unit @ direction
        return furthest(scores / (np.ptp(scores) or 1.0)) @ unit

    if rows.shape[1] == 1:
        return origin + scale * np.array([corner(np.array([sign])) for sign in (-1.0, 1.0)])
    x, y = normal * scale if normal is not None and normal.any() else (1.0, 0.0)
    return origin + scale * _traced(corner, np.array([[x, y], [-y, x], [-x, -y], [y, -x]]))


def _traced(corner: Callable[[Array], Array], directions: Array) -> Array:
    """Push out the longest edge that is not yet known to be one of the set's own."""
    corners, settled = [corner(direction) for direction in directions], [False] * len(directions)
    while len(corners) < MAX_CORNERS and not all(settled):
        edges, size = np.roll(corners, -1, axis=0) - corners, np.maximum(np.ptp(corners, axis=0), SOLVER_NOISE)
        at = int(np.where(settled, -1.0, np.hypot(*(edges / size).T)).argmax())
        outward = edges[at, ::-1] * [1, -1]
        least = max(UNSEEN * np.hypot(*(outward * size)), SOLVER_NOISE * np.hypot(*outward))
        if np.hypot(*outward) > SOLVER_NOISE and ((found := corner(outward)) - corners[at]) @ outward > least:
            corners.insert(at + 1, found)
            settled.insert(at + 1, False)
        else:
            settled[at] = True
    return np.array(corners)


def _by_a_solver(hypothesis: SetOfLaws) -> Furthest:
    import cvxpy as cp

    with BUILDING:
        p, scores = hypothesis.member, cp.Parameter(hypothesis.size)
        needs = minimise(p.without_value()).problem().constraints
        problem = cp.Problem(cp.Maximize(scores @ p.built), needs)

    def furthest(values: Array) -> Array:
        scores.value = values
        for solver in ("CLARABEL", "SCS"):
            with BUILDING, warnings.catch_warnings():
                warnings.simplefilter("ignore")  # a solver's doubts about its last digits do not show in a figure
                try:
                    problem.solve(solver)
                except cp.SolverError:
                    continue
            if problem.status in cp.settings.SOLUTION_PRESENT:
                return as_pmf(np.array(p.built.value))
        raise SolveError("no solver could trace the set's outline: draw plot_function(solution) instead.")

    return furthest


def _transported(ball: Transport, scores: Array) -> Array:
    """A plan is too large to give a solver for every corner. At a price for distance, each point just moves to where
    it gains most, so bisect on the price, and mix the two plans on either side of the budget."""
    q, sources = ball.q[ball.q > 0], np.arange(len(ball.cost))

    def plan(price: float) -> tuple[Array, float]:
        targets = (scores - price * ball.cost).argmax(axis=1)
        return np.bincount(targets, q, len(scores)), q @ ball.cost[sources, targets]

    low, high = 0.0, 2 * np.ptp(scores) / ball.radius  # at that price no plan can gain by spending the whole budget
    (far, dear), (near, cheap) = plan(low), plan(high)
    if dear <= ball.radius:
        return far
    while high - low > SOLVER_NOISE * high and high * ball.radius > SOLVER_NOISE**2:
        found, spent = plan(price := (low + high) / 2)
        if spent > ball.radius:
            low, far, dear = price, found, spent
        else:
            high, near, cheap = price, found, spent
    return near + (far - near) * (ball.radius - cheap) / (dear - cheap)
