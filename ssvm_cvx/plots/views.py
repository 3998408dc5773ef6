"""What a solution looks like in two dimensions: its laws' feature rows, its hyperplane and its balls' radii."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..methods.tilts import cramer_rate
from ..model.distributions import Distribution
from ..model.maps import Indicators, Table
from ..model.points import Points
from ..numerics.floats import Array
from ..results.solution import Solution
from .geometry import rank, spread
from .style import escape

MARGINS = ("max_margin", "soft_margin")
BALLS = ("mismatched_divergence", "error_exponent", "chernoff_information")
TWO_LAWS = (*BALLS, "mismatched_variation")
ROBUST = ("robust_divergence", "robust_exponent")
SYMBOLS = {
    "max_margin": "M",
    "soft_margin": "objective",
    "mismatched_divergence": "Dᴹᴹ(μ‖π)",
    "error_exponent": "β",
    "chernoff_information": "Chernoff information",
    "mismatched_variation": "mismatched variation",
    "robust_divergence": "D(μ‖class)",
    "robust_exponent": "β",
}
SCORE = "h, the hyperplane's function"


def require(solution: Any, names: tuple[str, ...], figure: str) -> None:
    if not isinstance(solution, Solution):
        raise InputError(f"solution must be a Solution, not {type(solution).__name__}: pass what solve() returns.")
    if solution.name not in names:
        raise InputError(
            f"solution is of {solution.name}, but {figure} draws {', '.join(names)}: use solution.plot() instead."
        )


def number(value: float) -> str:
    return "∞" if value == math.inf else f"{value + 0.0:.4g}"


def title(solution: Solution) -> str:
    eta = solution.quantity.eta
    name = SYMBOLS[solution.name] + ("" if eta is None else f"({number(eta)})")
    if solution.status == "inseparable":
        return "Inseparable: the hulls meet"
    if solution.status == "inaccurate":
        return f"{name} in [{number(solution.lower)}, {number(solution.upper)}] (inaccurate)"
    return f"{name} = {number(solution.value)}" + " (unattained)" * (solution.status == "unattained")


def hypotheses(solution: Solution) -> dict[str, Any]:
    """The law or the moment class of each side, H₀ first, by its name in a legend."""
    quantity = solution.quantity
    if solution.name in MARGINS:
        names = [f"class {escape(label, 20)}" for label in quantity.labels.tolist()]
        return dict(zip(names if len(set(names)) == 2 else ["first class", "second class"], quantity.laws, strict=True))
    if solution.name == "robust_divergence":
        return {"the class": quantity.hypotheses[0], "μ": quantity.hypotheses[1]}
    if solution.name == "robust_exponent":
        names = [
            f"π{'⁰¹'[k]}" if isinstance(s, Distribution) else f"class {k}" for k, s in enumerate(quantity.hypotheses)
        ]
        return dict(zip(names, quantity.hypotheses, strict=True))
    return dict(zip(("π", "μ") if solution.name.startswith("mismatched") else ("π⁰", "π¹"), quantity.laws, strict=True))


def witnesses(solution: Solution) -> dict[str, Distribution]:
    """The witnesses by name. The first belongs to H₀."""
    names = {
        "mismatched_divergence": ("witness ν",),
        "mismatched_variation": ("σ's negative part", "σ's positive part"),
        "robust_divergence": ("worst-case law π*",),
        "robust_exponent": ("least-favourable π⁰", "least-favourable π¹"),
    }.get(solution.name, ("witness ν₀", "witness ν₁"))
    return dict(zip(names, solution.witnesses, strict=False))


def radii(solution: Solution) -> list[float]:
    """The radius of each ball that the hyperplane touches: H₀'s, and H₁'s if it has one."""
    quantity = solution.quantity
    if solution.name == "mismatched_variation":
        return []
    count = 1 if solution.name.endswith("divergence") else 2
    if getattr(quantity, "ridge", 0.0):  # the value includes a penalty, so measure the distances to the hyperplane
        clouds = quantity.method.project(solution.hyperplane)
        return [cramer_rate(cloud, sign, ties=sign < 0) for cloud, sign in zip(clouds, (1.0, -1.0), strict=True)][
            :count
        ]
    return [solution.value if quantity.eta is None else quantity.eta, solution.value][:count]


def masses(law: Distribution) -> Array:
    """The weights of `law.support`."""
    return law.weights[law.weights > 0]


def numbers(points: Points) -> Array | None:
    """Points as rows of floats, unless they are symbols."""
    array = np.asarray(points)
    if array.dtype == object and not any(isinstance(value, str) for value in array.flat):
        try:
            array = array.astype(float)
        except (TypeError, ValueError):
            return None
    return array.astype(float).reshape(len(array), -1) if array.dtype.kind in "biuf" else None


def between_points(solution: Solution, grid: Array) -> Array | None:
    """h at points that are not in the data, if the features are defined there."""
    features = solution.quantity.features
    if solution.hyperplane is None or isinstance(features, Indicators | Table) or hasattr(features, "alphabet"):
        return None
    try:
        return solution.hyperplane(grid)
    except Exception:  # the user's function may be a lookup, or have a smaller domain, and fail in any way
        return None


@dataclass(frozen=True)
class Plane:
    """Two laws in one or two linear functions of the features, among which h is affine."""

    rows: list[Array]  # for each law, one row for each point of its support
    weights: list[Array]
    names: list[str]
    normal: Array | None  # None if there is no hyperplane to draw
    anchor: Array
    height: float  # h at the anchor
    is_projection: bool

    def h(self, points: Array) -> Array:
        return (points - self.anchor) @ self.normal + self.height

    def mean(self, side: int, law: Distribution, witness: Distribution) -> Array:
        return witness.weights[law.weights > 0] @ self.rows[side]


def plane(solution: Solution, most: int = 2, project: bool = False) -> Plane:
    """The features themselves if they are few enough. Otherwise h, and the direction of most variance beside it."""
    quantity, hyperplane = solution.quantity, solution.hyperplane
    laws, width, stated = quantity.laws, quantity.shape[1], quantity.features.stated
    weights = [masses(law) for law in laws]
    scores = np.concatenate([0 * masses(law) if hyperplane is None else hyperplane(law.support) for law in laws])
    is_flat = np.ptp(scores) <= 1e-9 * abs(scores).max()
    is_sparse = isinstance(quantity.features, Indicators) and getattr(quantity.method, "is_sparse", False)
    if own := width <= most and not is_sparse and not project:
        rows = np.vstack([stated(law.support) for law in laws])
        names, normal = [escape(name) for name in stated.names(width)], None if hyperplane is None else hyperplane.coef
    else:
        rows, names = scores[:, None], [SCORE]
        if not is_sparse and (most == 2 or is_flat):
            psi = np.vstack([quantity.features.rows(law.support) for law in laws])
            rows, names = _project(psi, None if is_flat else scores, solution)
            rows, names = rows[:, :most], names[:most]
        normal = np.eye(rows.shape[1])[0]
    at = len(weights[0])
    anchor, height = weights[0] @ rows[:at], float(weights[0] @ scores[:at])
    return Plane([rows[:at], rows[at:]], weights, names, None if is_flat else normal, anchor, height, not own)


def _project(psi: Array, scores: Array | None, solution: Solution) -> tuple[Array, list[str]]:
    psi = psi - psi.mean(axis=0)
    is_margin = solution.name in MARGINS
    psi /= spread(psi).max() if is_margin else spread(psi)  # only a margin depends on the features' units
    size, names = np.linalg.norm(psi), [SCORE, "main direction beside it"]
    if scores is None:
        scores, names[0] = _principal(psi), "the features' main direction"
    if is_margin and solution.hyperplane is not None and solution.hyperplane.normal.any():
        normal = solution.hyperplane.normal / abs(solution.hyperplane.normal).max()
        psi -= np.outer(psi @ normal, normal / (normal @ normal))
    elif np.ptp(scores):
        unit = (scores - scores.mean()) / np.ptp(scores)
        psi -= np.outer(unit, unit @ psi / (unit @ unit))
    if np.linalg.norm(psi) <= 1e-7 * size:
        return scores[:, None], names[:1]
    return np.column_stack([scores, _principal(psi)]), names


def _principal(centred: Array) -> Array:
    """The rows along their direction of most variance, by power iteration."""
    direction = centred[np.einsum("ij,ij->i", centred, centred).argmax()]
    for _ in range(12):
        direction = (centred @ direction) @ centred
        direction /= np.linalg.norm(direction) or 1.0
    return centred @ direction


def is_sliver(view: Plane) -> bool:
    """Whether two features are so correlated that a ball would look like a line."""
    rows = np.vstack(view.rows)
    return rank(rows) < 2 or abs(np.corrcoef((rows / spread(rows)).T)[0, 1]) > 0.995
