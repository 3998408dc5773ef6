"""What a solution looks like in two dimensions: its laws' feature rows, among which its hyperplane is a line."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..methods.gram_margins import GramMargin
from ..model.distributions import Distribution
from ..model.points import Points, join
from ..model.sparse import glimpse
from ..numerics.floats import Array
from ..numerics.tolerances import FLAT
from .geometry import INVISIBLE, rank, spread
from .scene import Scene, Side
from .style import escape

SCORE = "h, the hyperplane's function"
SOME_ROWS = 64
SLIVER = 0.995  # a correlation


def numbers(points: Points) -> Array | None:
    """Points as rows of floats, unless they are symbols."""
    array = np.asarray(points)
    if array.dtype == object and not any(isinstance(value, str) for value in array.flat):
        try:
            array = array.astype(float)
        except (TypeError, ValueError):
            return None
    return array.astype(float).reshape(len(array), -1) if array.dtype.kind in "biuf" else None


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
    rival: Plane | None = None  # the same view, with an audited hyperplane for h

    def h(self, points: Array) -> Array:
        return (points - self.anchor) @ self.normal + self.height

    def mean(self, side: Side, witness: Distribution) -> Array:
        assert side.reach is not None
        return witness.weights[side.reach.weights > 0] @ self.rows[side.index]

    def widened(self) -> Plane:
        """A view of one column, with a second in which each side has a height of its own."""
        return replace(
            self,
            rows=[np.column_stack([rows, np.full(len(rows), side)]) for side, rows in enumerate(self.rows)],
            names=[*self.names, ""],
            normal=None if self.normal is None else np.append(self.normal, 0.0),
            anchor=np.append(self.anchor, 0.0),
            rival=self.rival and self.rival.widened(),
        )


def plane(scene: Scene, most: int = 2, project: bool = False) -> Plane:
    """The features themselves if they are few enough. Otherwise h and, beside it, an audited hyperplane's function
    or else the direction of most variance."""
    quantity, hyperplane = scene.quantity, scene.hyperplane
    laws, width, stated = quantity.laws, quantity.shape[1], quantity.features.stated
    weights = [side.weights for side in scene.sides]
    scores, yours = (
        np.zeros(sum(map(len, weights))) if h is None else np.concatenate([h(law.support) for law in laws])
        for h in (hyperplane, scene.rival)
    )
    if not np.isfinite([scores, yours]).all():
        raise InputError("the hyperplane is infinite at some points, so it is no line: use plot_function.")
    is_sparse = scene.is_symbolic and not scene.is_margin and quantity.method.is_sparse
    if own := width <= most and not is_sparse and not project:
        rows = np.vstack([stated(law.support) for law in laws])
        names, normal = [escape(name) for name in stated.names(width)], None if hyperplane is None else hyperplane.coef
    else:
        rows, names = scores[:, None], [SCORE]
        if most == 2 and not _is_flat(yours) and (_is_flat(scores) or rank(np.column_stack([scores, yours])) == 2):
            skip = 1 if _is_flat(scores) else 0
            rows, names = np.column_stack([scores, yours][skip:]), [SCORE, "your hyperplane's function"][skip:]
        elif not is_sparse and (most == 2 or _is_flat(scores)):
            rows, names = _project(*_directions(scene), None if _is_flat(scores) else scores, scene)
            rows, names = rows[:, :most], names[:most]
        normal = np.eye(rows.shape[1])[0]
    at = len(weights[0])
    anchor, height = weights[0] @ rows[:at], float(weights[0] @ scores[:at])
    view = Plane([rows[:at], rows[at:]], weights, names, None if _is_flat(scores) else normal, anchor, height, not own)
    if _is_flat(yours):
        return view
    level, unit = float(weights[0] @ yours[:at]), (rows - anchor) / spread(rows)
    slopes = np.linalg.lstsq(unit, yours - level)[0]
    if np.ptp(unit @ slopes - yours) <= INVISIBLE * np.ptp(yours):
        return replace(view, rival=replace(view, normal=slopes / spread(rows), height=level))
    if most == 1 or not own:
        raise InputError("the audited hyperplane has another function than the optimum's: use audit.plot().")
    return plane(scene, project=True)


def _is_flat(scores: Array) -> bool:
    return bool(np.ptp(scores) <= FLAT * abs(scores).max())


def _directions(scene: Scene) -> tuple[Array, Array | None]:
    """The feature rows, and the normal if it is at right angles to the boundary among them.

    Where a margin has no dense rows, each row's inner products with a few of the others stand in.
    """
    quantity, hyperplane = scene.quantity, scene.hyperplane
    if isinstance(method := quantity.method, GramMargin):
        coef = method.y * scene.solution.certificate.dual.get("alpha", 1.0)
        picked, along = np.flatnonzero(coef)[:: np.count_nonzero(coef) // SOME_ROWS + 1], method.gram.times(coef)
        some, normal = method.gram[picked].matrix(method.gram).T, None
        if hyperplane is not None and (square := coef @ along) > 0:  # the normal becomes an axis of its own
            some = np.column_stack([along / np.sqrt(square), some - np.outer(along, along[picked] / square)])
            normal = np.eye(some.shape[1])[0]
        return np.vstack([some[mask] for mask in method.masks]), normal
    psi = join([quantity.features.rows(law.support, sparse=True) for law in quantity.laws])
    if not isinstance(psi, np.ndarray) and (psi := glimpse(psi)).shape[1] < quantity.shape[1]:
        return psi, None
    return psi, hyperplane.normal if scene.is_margin and hyperplane is not None and hyperplane.normal.any() else None


def _project(psi: Array, normal: Array | None, scores: Array | None, scene: Scene) -> tuple[Array, list[str]]:
    psi = psi - psi.mean(axis=0)
    psi /= spread(psi).max() if scene.is_margin else spread(psi)  # only a margin depends on the features' units
    size, names = np.linalg.norm(psi), [SCORE, "main direction beside it"]
    if scores is None:
        scores, names[0] = _principal(psi), "the features' main direction"
    if normal is not None:
        normal = normal / abs(normal).max()
        psi -= np.outer(psi @ normal, normal / (normal @ normal))
    elif np.ptp(scores):
        unit = (scores - scores.mean()) / np.ptp(scores)
        psi -= np.outer(unit, unit @ psi / (unit @ unit))
    if np.linalg.norm(psi) <= INVISIBLE * size:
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
    return rank(rows) < 2 or abs(np.corrcoef((rows / spread(rows)).T)[0, 1]) > SLIVER
