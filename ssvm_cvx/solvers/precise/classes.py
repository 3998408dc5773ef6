"""The two programs over moment classes. On an interval, points are added where a constraint fails between them."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from flint import ctx, fmpq, fmpq_poly

from ...numerics.exchange import exchange
from ...numerics.floats import Array, reserve
from ...numerics.hoeffding import hoeffding_law
from ...numerics.precise.faces import exact_face
from ...numerics.precise.newton import Budget, Newton, follow
from ...numerics.precise.polynomials import falls_forever, turning_points
from ...numerics.precise.terms import Affine, Terms
from ...proof.claim import Class, Law, Problem
from ...proof.classes import Members
from ...proof.exact import rational
from ...proof.verdict import BITS, PRECISION
from ..minimax import LIMIT_RHO
from .linear import NEGLIGIBLE, UNBOUNDED, Points, form, identity, mean_of, rows_of, spread

Warm = dict[Any, Any]  # where the last round ended: each class's multipliers, and ρ


class _Side:
    """A class, with a multiplier for each constraint. A bound adds a row that keeps its multiplier positive."""

    def __init__(self, given: Class, budget: Budget, earlier: Array | None = None) -> None:
        """`earlier` are the multipliers found on fewer points, on which the class had no face."""
        self.given, rows = given, rows_of(given.features)
        limits = [(j, 1, moment, False) for j, moment in enumerate(mean_of(given.like))] if given.like else []
        for j, (low, up) in enumerate(() if given.like else zip(given.lower, given.upper, strict=True)):
            ends = [(1, up)] if low == up else [(1, up), (-1, low)]
            limits += [(j, sign, rational(end), low != up) for sign, end in ends if math.isfinite(end)]
        column, sign, centre, bounded = (np.array(part, object) for part in zip(*limits, strict=True))
        self.width, self.coefficients = len(limits), identity(rows.shape[1])[:, column.astype(int)] * sign
        self.rows = np.vstack([(rows[:, column.astype(int)] - centre) * sign, identity(self.width)[bounded != 0]])
        self.kept, self.face = np.ones(len(self.rows), bool), None
        if earlier is None:
            self.kept, _, self.face = exact_face(self.rows, budget)
        self.inside = self.kept[: len(rows)]
        self.excess, self.signs = np.split(self.rows[self.kept], [self.inside.sum()])
        self.positions = {label: at for at, label in enumerate(np.array(given.labels, object)[self.inside])}
        self.start = np.full(self.width, fmpq(0))
        if earlier is not None:
            self.start = earlier * rational(0.95 / max(float(max(-self.excess @ earlier)), 1.0))
        elif self.inside.any():
            for j in np.nonzero(self.signs)[1].tolist():
                self.start[j] = rational(0.25 / self.width / (float(max(abs(self.excess[:, j]))) or 1.0))

    def forms(self, before: int, after: int, scale: Any = 1) -> list[Array]:
        """λ·excess and the bounds' multipliers, among other unknowns, which start at zero."""
        return [
            form(
                *(np.zeros((len(part), width), object) if width >= 0 else part for width in (before, -1, after)),
                scale * (part @ self.start)[:, None],
            )
            for part in (self.excess, self.signs)
        ]

    def coef(self, multipliers: Array) -> Array:
        """The coefficients of ψ. On a face, its normal gives the bounds' multipliers their signs."""
        if self.face is not None:
            off = self.rows[~self.kept]
            multipliers = multipliers + max(*(-(off @ multipliers) / (off @ self.face)), 0) * self.face
        coef = self.coefficients @ multipliers
        while self.given.interval and falls_forever(fmpq_poly([0, *coef]), self.given.interval):
            coef[np.flatnonzero(coef)[-1]] = fmpq(0)  # all that is left of it is what the furthest point allows
        return coef

    def points(self, k: int, multipliers: Array | None = None, pi: Array | None = None) -> Points:
        found = {} if self.face is None else {f"face{k}": self.coefficients @ self.face}
        found |= {} if multipliers is None else {f"r{k}": self.coef(multipliers)}
        return found | ({} if pi is None else {f"nu{k}": spread(pi, self.inside)})


def _masses(law: Law) -> dict[object, float]:
    return dict(zip(law.labels, np.array(law.weights, float) / np.sum(law.weights, dtype=float), strict=True))


def _divergence(problem: Problem, goal: float, budget: Budget, warm: Warm) -> Points:
    side, masses = _Side(problem.hypotheses[0], budget, warm.get(0)), _masses(problem.hypotheses[1])
    if not masses.keys() <= side.positions.keys():
        return side.points(0)
    mu = np.bincount([side.positions[z] for z in masses], list(masses.values()), len(side.excess))

    def build(terms: Terms, ell: Affine, signs: Affine) -> Array:
        terms.wall(signs)
        return terms.wall(ell, mu)

    ell, signs = side.forms(0, 0)
    ell[:, -1] += 1
    y, pi, _ = follow(Newton([ell, signs], build, budget), 0.1 / len(ell), goal, NEGLIGIBLE)
    warm[0] = y + side.start if side.face is None else None
    return side.points(0, y + side.start, pi)


def _exponent(problem: Problem, goal: float, budget: Budget, warm: Warm) -> Points:
    """The unknowns are the changes in ρλ₀ and λ₁, a constant t, and the change in ρ."""
    eta, given = problem.eta, problem.hypotheses
    sides = {k: _Side(side, budget, warm.get(k)) for k, side in enumerate(given) if isinstance(side, Class)}
    laws = {k: _masses(side) for k, side in enumerate(given) if isinstance(side, Law)}
    places = [laws[k] if k in laws else sides[k].positions for k in (0, 1)]
    shared = [z for z in places[0] if z in places[1]]
    faces = {name: face for k, side in sides.items() for name, face in side.points(k).items()}
    if not shared:
        return faces | {"rho": math.inf}
    at = [np.array([place[z] for z in shared]) for place in places]  # for a single law, its masses
    rest = [sum(laws[k][z] for z in laws[k].keys() - set(shared)) if k in laws else 0.0 for k in (0, 1)]
    if not eta and 0 in sides and len(shared) < len(sides[0].positions):  # at η = 0, π⁰ itself must lie on them
        beyond = _exponent(Problem(problem.name, given, 1e-300), 1e-3, budget, {})
        if beyond["rho"] == math.inf:
            return beyond
    if not eta and rest[0]:
        return faces | {"rho": math.inf}
    widths = [sides[k].width if k in sides else 0 for k in (0, 1)]
    blank = np.zeros((1, sum(widths) + 1), object)
    rho = warm.get("rho", fmpq(1))
    unwalled = not eta and 1 in laws  # no ℓ has a barrier then, so the soft minimum needs one to hear a far row
    forms = [form(blank, 1, rho)[: bool(eta)], form(blank[:, 1:], 1, 0, 0)[:unwalled]]
    for k, side in sides.items():
        excess, signs = side.forms(widths[0] * k, 2 + widths[1] * (1 - k), 1 if k else rho)
        forms += [excess, signs, excess + (form(blank, 0, 1) if k else forms[0]) if k or eta else excess[:0]]

    def build(terms: Terms, rho: Affine, t: Affine, *parts: Affine) -> dict[int, Array]:
        terms.wall(rho)
        terms.linear(rho, eta)
        score, slope = np.zeros(len(shared)), np.zeros((len(shared), rho.slope.shape[1]))
        pis: dict[int, Array] = {}
        ratios: dict[int, Any] = {}
        bends = []
        for k, (excess, signs, ell) in zip(sides, zip(*[iter(parts)] * 3, strict=True), strict=True):
            terms.wall(signs)
            if not k and not eta:  # ρ log ℓ₀ has become linear, and π⁰ is μ
                pis[k], ratios[k] = np.zeros(len(excess.value)), 1.0
                score, slope = score + excess.value[at[k]], slope + excess.slope[at[k]]
                continue
            pis[k], excess, ell = terms.wall(ell), excess.at(at[k]), ell.at(at[k])
            scale = Affine(np.ones(1), 0 * slope[:1]) if k else rho
            ratios[k] = ell.value / scale.value
            near = ratios[k] > 0.5
            log = np.where(near, np.log1p(excess.value / scale.value), np.log(ratios[k]))
            turn = np.where(near[:, None], excess.slope, ell.slope)
            height = np.where(near, excess.value, ell.value) / scale.value
            turn = (turn - height[:, None] * scale.slope) / ratios[k][:, None]
            score, slope = score + scale.value * log, slope + turn + log[:, None] * scale.slope
            bends.append((turn, scale.value))
        if not laws:
            mu = terms.least(Affine(score, slope))
        elif unwalled:
            terms.linear(t, -1.0)
            terms.value -= rest[1]
            mu = terms.entropy(Affine(t.value - score, t.slope - slope), at[1])
        elif not eta:
            terms.linear(Affine((mu := at[0]) * score, mu[:, None] * slope), -1.0)
        else:
            k = int(1 in laws)
            mu = terms.soft_least(Affine(score, slope), at[k], rest[k], None if k else rho)
        for turn, scale_value in bends:
            terms.bend(turn, np.sqrt(mu / scale_value))
        for k, pi in pis.items():
            pi[at[k]] += mu / ratios[k]
        return pis

    goal = goal if laws else max(goal, 3e-9)  # any closer, and rounding in the scores would blur μ
    y, pis, value = follow(Newton(forms, build, budget), 0.1 / len(shared), goal, NEGLIGIBLE, -UNBOUNDED)
    scales, rho = (rho, 1), rho + y[-1] if eta else rational(LIMIT_RHO)
    multipliers = {
        k: (y[widths[0] * k :][: side.width] + side.start * scales[k]) / (1 if k else rho) for k, side in sides.items()
    }
    if eta and pis is not None:
        warm |= {k: multipliers[k] if side.face is None else None for k, side in sides.items()} | {"rho": rho}
    if pis is None:
        return faces | {"rho": math.inf} | (sides[0].points(0, multipliers[0]) if 0 in sides else {})
    points: Points = {"rho": rho, "shared": shared}
    for k, side in sides.items():
        points |= side.points(k, multipliers[k] * int(value < -4 * NEGLIGIBLE), pis[k])
        with PRECISION, ctx.workprec(BITS):
            member = Members(side.given, points.get(f"face{k}")).member(points[f"nu{k}"])
        laws[k] = {z: float(p) for z, p in member.items()}
        unlisted = dict(laws[k])  # a point that is listed twice has its mass at the first place
        points[f"nu{k}"] = np.array([unlisted.pop(z, 0.0) for z in side.given.labels])
    points["rho"] = rho if value < -4 * NEGLIGIBLE or not eta else fmpq(0)
    both = [
        (np.array([laws[k][z] for z in shared]), sum(laws[k][z] for z in laws[k].keys() - set(shared))) for k in (0, 1)
    ]
    return points | {"mu": hoeffding_law(both, eta - reserve(eta) - 10 * goal * eta)}


def candidates(on: Callable[[Array], Problem], atoms: Array, goal: float, budget: Budget) -> Iterator[Points]:
    """Better and better points. `on` gives the problem with more atoms on its intervals."""
    warm: Warm = {}

    def solve(atoms: Array) -> tuple[Problem, Points]:
        problem = on(atoms)
        points = (_divergence if problem.name == "robust_divergence" else _exponent)(problem, goal, budget, warm)
        return problem, points | {"atoms": atoms}

    return (points for _, points in exchange(solve, lambda found: _failing(*found), atoms, rounds=16))


def _failing(problem: Problem, points: Points) -> Array:
    """New points near where an ℓ is negative, or the score is below its least on the points that we have."""
    sides = {k: side for k, side in enumerate(problem.hypotheses) if getattr(side, "interval", None)}
    found, ells = [np.zeros(0)], {}
    for k, side in sides.items():
        name = f"r{k}" if f"face{k}" not in points else f"face{k}"  # a face of some points need be none of the rest
        ells[k] = Members(side, None).polynomial(points[name]) if name in points else fmpq_poly(0)
        ells[k] += int(name == f"r{k}")
        spots = [z for z in turning_points(ells[k].derivative(), side.interval) if ells[k](rational(z)) < 0]
        found += [_around(z, side.labels, points.get(f"nu{k}")) for z in spots]
    ends = (
        max((side.interval[0] for side in sides.values()), default=0.0),
        min((side.interval[1] for side in sides.values()), default=0.0),
    )
    if len(sides) == 2 and ends[0] < ends[1]:
        sure, (first, second) = points["rho"] == math.inf, ells.values()
        slope = (
            first.derivative() if sure else second.derivative() * first + points["rho"] * first.derivative() * second
        )
        for z in turning_points(slope, ends):
            bend = slope.derivative()(rational(z))
            if bend > 0 or z in ends:
                found.append(_around(z, points.get("shared", sides[0].labels), points.get("mu")))
    return np.concatenate(found)


def _around(spot: float, have: Array, masses: Array | None) -> Array:
    """The spot, and points that close in on it, or on the centre of the mass either side, which is nearer."""
    points, codes = np.unique(np.array(have, float), return_inverse=True)
    pair = slice(max((at := int(np.searchsorted(points, spot))) - 1, 0), at + 1)
    if len(points[pair]) < 2 or spot in points:
        return np.array([spot])
    weights = np.zeros(2) if masses is None else np.bincount(codes, masses)[pair]
    centre = np.average(points[pair], weights=weights) if weights.min() > 1e-6 * weights.max() else spot
    offsets = np.ptp(points[pair]) * np.outer([-1, 1], 4.0 ** -np.arange(1, 7)).ravel()
    return np.append(centre + offsets, [spot, centre])
