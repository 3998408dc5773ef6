"""The six programs over a linear class."""

import math
from typing import Any

import numpy as np
from flint import fmpq

from ...numerics.floats import Array
from ...numerics.precise.faces import exact_face
from ...numerics.precise.newton import Budget, Newton, follow
from ...numerics.precise.terms import Affine, Terms
from ...proof.claim import Features, Law, Problem
from ...proof.exact import Rows, normalised, rational, rationals

Points = dict[str, Any]
NEGLIGIBLE = 1e-15  # of a value in nats
UNBOUNDED = 1e5  # no finite value comes near: the lightest mass that a double holds costs 745 nats
SIGNS = (-1, 1)


def rows_of(features: Features | None) -> Array:
    assert features is not None
    if features.symbols is not None:
        features = Features(1.0 * (np.reshape(features.values, (-1, 1)) == np.arange(features.symbols)))
    rows = Rows(features)
    return rows.entries * fmpq(1, rows.scale)


def mean_of(law: Law) -> Array:
    return normalised(rationals(law.weights)) @ rows_of(law.features)


def form(*columns: Any, rows: int | None = None) -> Array:
    """Blocks of rationals side by side. A number is repeated down its column."""
    count = next((len(block) for block in columns if np.ndim(block) == 2), 1) if rows is None else rows
    blocks = [block if np.ndim(block) == 2 else np.full((count, 1), rational(block)) for block in columns]
    return np.hstack(blocks).astype(object)


def identity(size: int) -> Array:
    return np.eye(size, dtype=int).astype(object)


def spread(weights: Array, inside: Array) -> Array:
    whole = np.zeros(len(inside))
    whole[inside] = weights / (weights.sum() or 1.0)
    return whole


def tilts(problem: Problem, goal: float, budget: Budget) -> Points:
    """The unknowns are r, a constant for each side, and ρ (or s). A fixed side is its mean."""
    chernoff, eta = problem.name == "chernoff_information", problem.eta
    fixed = None if chernoff or eta else int(problem.name == "mismatched_divergence")
    rows = [mean_of(law)[None] if k == fixed else rows_of(law.features) for k, law in enumerate(problem.hypotheses)]
    laws = [np.array(law.weights, float) / np.sum(law.weights, dtype=float) for law in problem.hypotheses]
    width, face, inside = rows[0].shape[1], None, [np.ones(len(part), bool) for part in rows]
    if not problem.ridge:
        on_face, _, face = exact_face(
            np.vstack([form(part, 1) * sign for part, sign in zip(rows, SIGNS, strict=True)]), budget
        )
        if face is not None and not on_face.any():
            return {"ray": face[:-1], "rho": 0.0}
        inside = np.split(on_face, [len(rows[0])])
    tilted = [int(k != fixed) for k in (0, 1)]
    scores = [form(rows[0], tilted[0], 0, 0, 0), form(-rows[1], 0, tilted[1], 0, 0)]
    blank = np.zeros((1, width), object)
    weights = [form(blank, 0, 0, 1, 0.5), form(blank, 0, 0, -1, 0.5)]
    free = [chernoff or bool(eta), chernoff]

    def build(terms: Terms, gain: Affine, r: Affine, *forms: Affine) -> list[Array]:
        terms.linear(gain, -1.0)
        terms.square(r, problem.ridge)
        nus, count = [], sum(mask.sum() for mask in inside)
        for k, (f, rho) in enumerate(zip(forms[:2], forms[2:], strict=True)):
            if k == fixed:
                nus.append(np.ones(1))
                continue
            rest = laws[k][~inside[k]].sum()
            if free[k]:  # a heavy barrier leaves some of η unspent, for the repair of ν₀
                terms.wall(rho, barrier=count)
                terms.linear(rho, eta - rest)
            else:
                terms.value -= rest
            nus.append(terms.entropy(f, laws[k][inside[k]], rho if free[k] else None))
        return nus

    forms = [
        form(blank, *tilted, 0, 0) - (0 if fixed is None else scores[fixed]),
        form(identity(width), 0, 0, 0, 0)[: width * bool(problem.ridge)],
        *(scores[k][inside[k] & (k != fixed)] for k in (0, 1)),
        *(part[: int(used)] for part, used in zip(weights, free, strict=True)),
    ]
    floor = -np.inf if problem.ridge else -UNBOUNDED
    apart = (mean_of(problem.hypotheses[1]) - mean_of(problem.hypotheses[0])).astype(float) if problem.ridge else 0.0
    most = 1 + np.sum(apart**2) / (2 * problem.ridge or 1.0)  # with a ridge, the untilted laws are a dual point
    y, nus, value = follow(Newton(forms, build, budget), most / sum(map(len, rows)), goal, NEGLIGIBLE, floor)
    y = np.append(y, fmpq(1))
    rhos = [(part @ y)[0] if used else fmpq(1) for part, used in zip(weights, free, strict=True)]
    r = y[:width]
    if face is not None:  # go along the face's normal until the rows off it count for nothing
        steps = [
            (score + 50 * rho) / height
            for k, (part, mask, rho) in enumerate(zip(scores, inside, rhos, strict=True))
            for score, height in zip(part[~mask] @ y, SIGNS[k] * form(rows[k], 1)[~mask] @ face, strict=True)
        ]
        r = r + max(*steps, 0) * face[:-1]
    points: Points = {} if face is None else {"face": face[:-1]}
    if nus is None:
        return points | {"ray": r, "rho": rhos[0]}
    idle = [free[k] and 1e3 * float(rhos[k]) < 1e3 * goal * abs(value) + 100 * NEGLIGIBLE for k in (0, 1)]
    rho = 0 * rhos[0] if idle[0] else fmpq(1) if idle[1] else rhos[0]
    points |= {"r": r * int(abs(value) > 4 * NEGLIGIBLE), "s" if chernoff else "rho": rho if free[0] else math.inf}
    return points | {f"nu{k}": spread(nus[k], inside[k]) for k in (0, 1) if k != fixed}


def variation(problem: Problem, goal: float, budget: Budget) -> Points:
    """The unknowns are r and a constant, which keep f between 0 and 1."""
    rows = np.vstack([rows_of(law.features) for law in problem.hypotheses])
    difference = mean_of(problem.hypotheses[1]) - mean_of(problem.hypotheses[0])

    def build(terms: Terms, gain: Affine, above: Affine, below: Affine) -> Array:
        terms.linear(gain, -1.0)
        return terms.wall(below) - terms.wall(above)

    forms = [form(difference[None], 0, 0), form(rows, 1, 0.5), form(-rows, -1, 0.5)]
    y, sigma, _ = follow(Newton(forms, build, budget), 1 / len(rows), goal, NEGLIGIBLE)
    return {"r": y[:-1], "sigma": sigma}


def margins(problem: Problem, goal: float, budget: Budget) -> Points:
    """min ½‖w‖² plus the hinge losses, or with every margin at least 1. The unknowns are w and b."""
    rows = np.vstack(
        [form(rows_of(law.features), 1) * sign for law, sign in zip(problem.hypotheses, SIGNS, strict=True)]
    )
    cut, width = [len(problem.hypotheses[0].weights)], rows.shape[1] - 1
    hard = problem.name == "max_margin" or problem.C == math.inf
    caps = problem.C * np.concatenate([law.weights for law in problem.hypotheses])
    start, tau = np.full(width + 1, fmpq(0)), caps.mean()
    if hard:
        inside, weights, normal = exact_face(rows, budget)
        if normal is None or inside.any():
            return {f"nu{k}": part / part.sum() for k, part in enumerate(np.split(weights, cut))}
        start = normal * rational(float(2 / min(rows @ normal)))
        tau = float(start[:-1] @ start[:-1]) / len(rows)

    def build(terms: Terms, w: Affine, margin: Affine) -> Array:
        terms.square(w)
        return terms.wall(margin) if hard else terms.hinge(Affine(-margin.value, -margin.slope), caps)

    forms = [form(identity(width), 0, start[:-1, None]), form(rows, (rows @ start - 1)[:, None])]
    y, alpha, _ = follow(Newton(forms, build, budget), tau, goal, 0.0)
    return {"r": (y + start)[:-1], "b": (y + start)[-1]} | {
        f"nu{k}": part for k, part in enumerate(np.split(alpha, cut))
    }
