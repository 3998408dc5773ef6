"""The two programs over moment classes.

For any coefficients c, let σ(c) be the largest c·m over the moments m that a class allows. Then ℓ = 1 + c·ψ − σ(c) has
π(ℓ) ≤ 1 for every member π, and if ℓ ≥ −δ on the support, (ℓ + δ)/(1 + δ) is a feasible primal point.
"""

import math
from typing import Any

import numpy as np
from flint import arb, arb_poly, fmpq, fmpq_poly

from .claim import Class, Law, Problem
from .exact import (
    INFINITE,
    Bounds,
    NoProofError,
    Points,
    Rows,
    Side,
    Vector,
    divergence,
    dyadic,
    least,
    matched,
    normalised,
    rational,
    rationals,
    soft_max,
    vector,
    weights_of,
    whole_rows,
)
from .terms import Penalty

Masses = dict[Any, Any]  # by label


def _masses(labels: Any, weights: Vector) -> Masses:
    masses: Masses = {}
    for label, weight in zip(labels, normalised(weights), strict=True):
        masses[label] = masses[label] + weight if label in masses else weight
    return masses


def _divergence(p: Masses, q: Masses) -> arb:
    return divergence(vector(p.values()), vector(q.get(label, 0) for label in p))


def _roots(polynomial: fmpq_poly, ends: tuple[float, float]) -> list[arb]:
    """Balls round every real root that may lie between the ends."""
    roots = [root.real for root, _ in polynomial.complex_roots() if root.imag.contains(0)]
    return [root for root in roots if not root < ends[0] and not root > ends[1]]


def minimum(polynomial: fmpq_poly, ends: tuple[float, float]) -> arb:
    """It is at an end, or at a root of the slope."""
    degree, finite = polynomial.degree(), [rational(end) for end in ends if math.isfinite(end)]
    if degree > 0 and any(math.isinf(z) and polynomial[degree] * (1 if z > 0 else -1) ** degree < 0 for z in ends):
        return arb.neg_inf()
    turns = map(arb_poly(polynomial), _roots(polynomial.derivative(), ends))
    return least([*map(polynomial, finite), *turns] if degree > 0 else [polynomial[0]])


class Members:
    """A class, less the points at which a face proves that no member has mass."""

    def __init__(self, given: Class, face: Any) -> None:
        self.rows, self.labels, self.ends = Rows(given.features), list(given.labels), given.interval
        if given.like is None:
            self.lower, self.upper = (
                vector(rational(end) if math.isfinite(end) else None for end in np.ravel(ends).tolist())
                for ends in (given.lower, given.upper)
            )
        else:
            like = Side(given.like)
            self.lower = self.upper = like.rows.moments(like.law)
        if self.ends and not all(self.ends[0] <= z <= self.ends[1] for z in self.labels):
            raise NoProofError("an atom of the dual point lies outside the interval")
        self.inside, self.face, self.normal = (
            np.ones(len(self.labels), bool),
            fmpq_poly(0),
            rationals([0] * len(self.lower)),
        )
        if face is not None:
            self._restrict(rationals(face))

    def centre(self, coef: Vector) -> Vector:
        """The moments at which c·m is largest."""
        moments = vector(
            up if c > 0 else low if c else 0 for c, low, up in zip(coef, self.lower, self.upper, strict=True)
        )
        if any(moment is None for moment in moments):
            raise NoProofError("the multiplier of a bound has the wrong sign")
        return moments

    def excess(self, coef: Vector) -> Vector:
        """c·ψ − σ(c) at each point: a function whose mean under a member is at most 0."""
        return self.rows.scores(coef) - coef @ self.centre(coef)

    def polynomial(self, coef: Vector) -> fmpq_poly:
        return fmpq_poly([-coef @ self.centre(coef), *coef])

    def _restrict(self, coef: Vector) -> None:
        """If that function is nowhere negative, members have no mass where it is positive."""
        level: list[Vector] = []  # rounded coefficients are not quite level on the face: turn them until they are
        metric = coef**2
        while not self.ends and min(heights := self.excess(coef)) < 0 and len(level) < len(coef):
            row = self.rows.entries[heights.argmin()] * fmpq(1, self.rows.scale) - self.centre(coef)
            for other in level:
                row = row - other * ((row * metric) @ other / ((other * metric) @ other))
            if not (length := (row * metric) @ row):
                break
            coef, level = coef - row * metric * (row @ coef / length), [*level, row]
        sound = min(heights := self.excess(coef)) >= 0
        if self.ends:  # its square factors cannot change its sign, and their roots would defeat the balls
            content, factors = self.polynomial(coef).factor_squarefree()
            sound = (
                minimum(math.prod((f for f, power in factors if power % 2), start=fmpq_poly(content)), self.ends) >= 0
            )
        if not sound:
            raise NoProofError("the class lies on a face of its support only to within rounding")
        self.inside, self.normal = np.array([not height for height in heights]), coef
        self.face = self.polynomial(coef) if self.ends else self.face

    def allows(self, label: Any) -> bool:
        """On an interval."""
        return bool(self.ends and self.ends[0] <= label <= self.ends[1] and not self.face(rational(label)))

    def ell(self, coef: Any, labels: Any) -> tuple[Masses, fmpq_poly, Vector]:
        """A feasible ℓ: at those of the labels where members may have mass, as a polynomial, and its coefficients."""
        coef, polynomial = self.normal if coef is None else rationals(coef), fmpq_poly(0)
        # Adding the face's function changes nothing on the face, and gives the multipliers of its bounds their signs.
        coef = coef + self.normal * max(
            (2 * abs(c / v) for c, v in zip(coef, self.normal, strict=True) if v), default=0
        )
        if self.ends is None:
            listed = zip(self.labels, 1 + self.excess(coef), self.inside, strict=True)
            values = {label: value for label, value, inside in listed if inside}
            if len(values) < self.inside.sum():
                raise NoProofError("the support lists a point twice")
            lowest = least(values.values())
        else:
            polynomial = 1 + self.polynomial(coef)
            values = {label: polynomial(rational(label)) for label in labels if self.allows(label)}
            on_face = map(arb_poly(polynomial), _roots(self.face, self.ends))
            lowest = least(on_face) if self.face else minimum(polynomial, self.ends)
        if not lowest > -(2**20):
            raise NoProofError("the primal point is negative on the support")
        dip = -fmpq(1025, 1024) * dyadic(lowest) if lowest < 0 else fmpq(0)
        values = {z: (values[z] + dip) / (1 + dip) for z in labels if z in values}
        return values, (polynomial + dip) / (1 + dip), coef / (1 + dip)

    def beside(self, weights: Any, penalty: Penalty, points: Points, is_law: bool = False) -> tuple[Masses, Any, Any]:
        """With a penalty on ℓ's coefficients, π may miss the class by Σ Lᵀy, and have any mass m unless it `is_law`.

        Returns π, m − 1, which is added to a divergence from it, and the penalty's cost.
        """
        if not penalty.terms:
            return self.member(weights), 0, 0
        pi, ys = weights_of(weights, len(self.labels)), penalty.multipliers(points)
        if not pi.sum() > 0:
            raise NoProofError("a law in the dual point has no mass")
        pi = normalised(pi) if is_law else pi
        aims = (self.rows.moments(pi) - penalty.pull(ys)) / pi.sum()
        inside = zip(map(dyadic, aims), self.lower, self.upper, strict=True)
        centre = vector(
            low if low is not None and m < low else up if up is not None and m > up else m for m, low, up in inside
        )
        rows = self.rows.entries * fmpq(1, self.rows.scale) - centre
        if penalty.absorbs:
            ys = penalty.absorbed(ys, pi @ rows)
        else:
            totals = np.full((len(pi), int(is_law)), fmpq(1))
            target = np.append(0 * centre, totals[0])
            pi, ys = penalty.matched([whole_rows(np.hstack([rows, totals]))], pi, ys, target)
        masses = _masses(self.labels, pi)
        total = 1 if is_law else pi.sum()
        return {z: mass * total for z, mass in masses.items()}, total - 1, penalty.cost(ys)

    def member(self, weights: Any) -> Masses:
        """A law near these weights that is exactly in the class. Each bound that it breaks is pinned in turn."""
        start = normalised(weights_of(weights, len(self.labels)) * self.inside.astype(int).astype(object))
        rows = np.column_stack([self.rows.entries, np.full(len(start), self.rows.scale, object)])
        pinned, pi = {j: low for j, low in enumerate(self.lower) if low is not None and low == self.upper[j]}, start
        while True:
            if pinned:
                pi = matched([(rows[:, [*pinned, -1]], self.rows.scale)], start, vector([*pinned.values(), fmpq(1)]))
            broken = {
                j: end
                for j, moment in enumerate(self.rows.moments(pi) if len(pinned) < len(self.lower) else ())
                for sign, end in ((-1, self.lower[j]), (1, self.upper[j]))
                if j not in pinned and end is not None and not sign * (moment - end) <= 0
            }
            if not broken:
                return _masses(self.labels, pi)
            pinned |= broken


def robust_divergence(problem: Problem, points: Points) -> Bounds:
    """max μ(log ℓ), and min D(μ‖π) over the members π."""
    given, law = problem.hypotheses
    members, mu = Members(given, points.get("face0")), _masses(law.labels, rationals(law.weights))
    penalty = Penalty(problem.terms, len(members.lower))
    yield -penalty.value(0 * members.normal), None
    ell, _, coef = members.ell(penalty.feasible(points.get("r0", 0 * members.normal)), mu)
    if len(ell) < len(mu):  # the objective grows like a log along the face's normal
        if penalty.recession().value(members.normal) <= 0 and penalty.allows(coef):
            yield INFINITE
        raise NoProofError("the restriction does not let the coefficients grow along the face")
    yield sum(mu[z] * arb(ell[z]).log() for z in mu) - penalty.value(coef), None
    pi, extra, cost = members.beside(points["nu0"], penalty, points)
    yield None, _divergence(mu, pi) + extra + cost


def robust_exponent(problem: Problem, points: Points) -> Bounds:
    """max of the least log ℓ₁ + ρ log ℓ₀ where both may have mass, less ρη; and min D(μ‖π¹) over D(μ‖π⁰) ≤ η.

    A single law's best ℓ turns that least value into a soft minimum under the law.
    """
    eta, given, laws, classes = rational(problem.eta), problem.hypotheses, {}, {}
    for k, side in enumerate(given):
        if isinstance(side, Law):
            laws[k] = _masses(side.labels, rationals(side.weights))
        else:
            classes[k] = Members(side, points.get(f"face{k}"))
    shared = list(dict.fromkeys([*given[0].labels, *given[1].labels]))
    sure, rho = points["rho"] == math.inf, rational(1 if points["rho"] == math.inf else points["rho"])
    held = min(classes)  # the class whose coefficients are restricted: ρλ₀, or else λ₁
    penalty, scale = Penalty(problem.terms, len(classes[held].lower)), 1 if held else rho
    yield -penalty.value(0 * classes[held].normal), None
    coefs = {k: points.get(f"r{k}") for k in classes}
    if penalty.terms and scale:
        coefs[held] = penalty.feasible(scale * rationals(coefs[held])) / scale
    ells = {k: side.ell(coefs[k], shared) for k, side in classes.items()}
    shared = [z for z in shared if all(z in (laws[k] if k in laws else ells[k][0]) for k in (0, 1))]
    powers = {k: power for k, power in enumerate((rho, 0 if sure else 1)) if power and k in classes}
    values = {k: [ells[k][0][z] for z in shared] for k in powers}
    count = len(shared)
    if len(intervals := [side.ends for side in classes.values() if side.ends]) == 2:
        ends = max(a for a, _ in intervals), min(b for _, b in intervals)
        first, second, face = ells[0][1], ells[1][1], classes[0].face.gcd(classes[1].face)
        slope = face or rho * first.derivative() * (1 if sure else second) + (
            0 if sure else second.derivative() * first
        )
        spots = _roots(slope, ends) + ([] if face else [arb(z) for z in (*ends, 0) if ends[0] <= z <= ends[1]])
        spots = [z for z in spots if z.is_finite() and ends[0] <= ends[1]]  # no ℓ ≥ 0 falls towards infinity
        values, count = {k: values[k] + list(map(arb_poly(ells[k][1]), spots)) for k in powers}, count + len(spots)
    if penalty.terms and (sure or not count):  # the coefficients must be free to grow
        if not (penalty.allows(0 * ells[held][2]) and penalty.recession().value(ells[held][2]) <= 0):
            raise NoProofError("the restriction does not let the coefficients grow")
    if not count:
        yield INFINITE
    scores = sum((powers[k] * vector(arb(value).log() for value in values[k]) for k in powers), np.full(count, arb(0)))
    single = next(iter(laws), None)
    if single is None or (single == 1 and sure):
        reached = least(scores)
    else:
        reached = -soft_max(-scores, vector(laws[single][z] for z in shared), fmpq(1) if single else rho)
    if sure:  # the objective grows in proportion to ρ
        if not reached > eta:
            raise NoProofError("the test that never misses does not keep its false alarms below eta")
        yield INFINITE
    yield reached - rho * eta - penalty.value(scale * ells[held][2]) if rho >= 0 else None, None
    (pi0, spare, cost0), (pi1, extra, cost1) = (
        (laws[k], 0, 0)
        if k in laws
        else classes[k].beside(points[f"nu{k}"], penalty if k == held else Penalty((), 0), points, not (eta or k))
        for k in (0, 1)
    )
    mu = _masses(points["shared"], weights_of(points["mu"], len(points["shared"]))) if eta else pi0
    if eta and not _divergence(mu, pi0) + spare <= eta:
        raise NoProofError("the dual point's false-alarm divergence is not below eta in exact arithmetic")
    yield None, _divergence(mu, pi1) + extra + cost0 + cost1
