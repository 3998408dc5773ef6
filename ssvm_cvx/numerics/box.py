"""Three ways to lower ½cᵀKc − y·c, over lower ≤ c ≤ upper with Σc = 0: the dual of a margin, with c = yα."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .floats import NEGLIGIBLE, Array
from .tolerances import TINY

ANCHOR = 1e20  # a curvature that outweighs any other, and that single precision holds
WIDEST = 1e15  # stands for no bound, in units of a likely step
DAMPING = 1e-11  # of K's diagonal: makes a face's matrix definite
FORCING = 1e-3  # of its squared residual: what a run of conjugate gradients leaves
LONGEST = 100  # steps in one such run
LONGEST_STEP = 1e4  # in widths of the box: bending a longer one back would lose its digits
BATCH = 32  # columns of an inverse that cost little more than one


class Box(NamedTuple):
    """A point. With an intercept b taken off, `pull` is y − Kc − b: at the optimum it moves no c that has room."""

    coef: Array
    pull: Array
    lower: Array
    upper: Array

    def part(self, rows: Array) -> Box:
        return Box(*(values[rows] for values in self))

    @property
    def free(self) -> Array:
        return (self.lower < self.coef) & (self.coef < self.upper)

    def urges(self) -> tuple[Array, Array]:
        """How hard each c is pulled up, and how hard down: −∞ where it has no room."""
        rises, falls = self.coef < self.upper, self.coef > self.lower
        return np.where(rises, self.pull, -np.inf), np.where(falls, -self.pull, -np.inf)

    def violation(self) -> float:
        """The most that a row is on the wrong side of the margin, under the best intercept."""
        return sum(urge.max() for urge in self.urges()) / 2

    def centred(self) -> Box:
        """With the intercept that suits the free rows."""
        up, down = self.urges()
        shift = self.pull[free].mean() if (free := self.free).any() else (up.max() - down.max()) / 2
        return self._replace(pull=self.pull - shift) if np.isfinite(shift) else self

    def moved(self, step: Array) -> Array:
        """c + step, exactly at any bound that it reaches to within rounding."""
        coef, near = self.coef + step, NEGLIGIBLE * (abs(self.coef) + abs(step))
        return np.where(coef - self.lower <= near, self.lower, np.where(self.upper - coef <= near, self.upper, coef))

    def face(self, accuracy: float) -> Array:
        """The rows that are free, or are pulled off their bound."""
        return np.flatnonzero(self.free | (np.maximum(*self.urges()) > accuracy))


def by_pairs(matrix_of: Callable[..., Array], box: Box, accuracy: float, sweeps: int) -> tuple[Array, bool]:
    """A better c from LIBSVM, which moves two rows at a time, and whether it reached the accuracy.

    LIBSVM starts from 0 and pulls each row by its label. So it is asked for the change in c: a row that may rise gets
    the label 1, and one that may fall −1. Two more rows, which a negative curvature holds at their bounds, make up the
    difference between those labels and our pulls. The units make a step about 1, since its K is in single precision.
    `matrix_of` gives a square array of a `size`, with K in its first corner.
    """
    from sklearn import config_context
    from sklearn.svm import SVC

    free, size = box.free, box.violation()
    once = np.argsort(free, kind="stable")  # the free rows come last, and then again with the other label
    rows, count, again = np.append(once, np.flatnonzero(free)), len(once), slice(len(once) - free.sum(), len(once))
    rises = np.append(box.coef[once] < box.upper[once], np.zeros(free.sum(), bool))
    labels, matrix = np.append(np.where(rises, 1, -1), [-1, 1]), matrix_of(once, size=len(rows) + 2)
    matrix[:count, count:-2] = matrix[:count, again]
    matrix[count:-2] = matrix[again]
    matrix[-2:], matrix[:, -2:] = 0.0, 0.0
    if not 1e-3 < (unit := matrix.diagonal().mean() + TINY) < 1e3:
        matrix /= unit
    else:
        unit = 1.0
    matrix[-1, :-2] = matrix[:-2, -1] = labels[:-2] - box.pull[rows] / size
    matrix[-1, -1] = matrix[-2, -2] = -ANCHOR
    rooms = np.where(rises, (box.upper - box.coef)[rows], (box.coef - box.lower)[rows]) * (unit / size)
    solver = SVC(kernel="precomputed", tol=2 * accuracy / size, max_iter=sweeps * len(labels), shrinking=False)
    with config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings(action="ignore"):
        solver.set_params(random_state=0).fit(matrix, labels, np.append(np.clip(rooms, TINY, WIDEST), [1.0, 1.0]))
    changes = np.zeros(len(labels))
    changes[solver.support_] = solver.dual_coef_[0] * (size / unit)
    return box.moved(np.bincount(rows, changes[:-2], len(box.coef))), not solver.fit_status_


def by_pivots(matrix: Array, box: Box, excess: float) -> Array:
    """Newton's step on a face, which also takes `excess` off Σc. K's upper triangle is used up.

    Each row that meets its bound on the way is held there, and the step bends: that is one rank-one change to the
    inverse. So one factor serves, the objective only falls, and a large C or a flat kernel costs nothing more.
    """
    from scipy.linalg import lapack

    count, diagonal = len(matrix), matrix.diagonal().copy()
    restraint = abs(box.pull).max() / (LONGEST_STEP * (box.upper - box.lower))
    matrix.flat[:: count + 1] += DAMPING * (diagonal + np.median(diagonal)) + restraint + TINY
    factor, failed = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1, clean=0)
    if failed:
        raise np.linalg.LinAlgError
    step, even = lapack.dpotrs(factor, np.column_stack([box.pull, np.ones(count)]), lower=1)[0].T
    step = step - even * ((step.sum() + excess) / even.sum())
    taken, held, columns = np.zeros(count), np.zeros(count, bool), dict[int, Array]()
    bends = np.empty((min(count, 512), count))  # the inverse, on what is left of the face, is K⁻¹ − bendsᵀ·bends
    bends[0] = even / np.sqrt(even.sum())
    for pivots in range(1, len(bends) + 1):
        ends = np.where(step > 0, box.upper, box.lower) - box.coef
        reach = np.divide(ends - taken, step, out=np.full(count, np.inf), where=step != 0)
        share = min(max(reach[row := int(reach.argmin())], 0.0), 1.0)
        taken += share * step
        if share == 1 or pivots == len(bends):
            break
        taken[row] = ends[row]
        if row not in columns:
            likely = list(
                {row, *(at for at in np.argsort(reach)[:BATCH].tolist() if reach[at] < 1)}.difference(columns)
            )
            units = np.equal.outer(likely, np.arange(count)).T
            columns.update(zip(likely, lapack.dpotrs(factor, units, lower=1)[0].T, strict=True))
        bend = columns[row] - bends[:pivots, row] @ bends[:pivots]
        if not bend[row] > DAMPING * columns[row][row]:  # the subtraction has left no digits
            break
        step = (1 - share) * (step - bend * (step[row] / bend[row]))
        bends[pivots], held[row] = bend / np.sqrt(bend[row]), True
        step[held] = 0.0
    coef = box.moved(taken)
    inside = (box.lower < coef) & (coef < box.upper)  # these take up what rounding did to the sum
    return balanced(box, taken, excess, np.where(inside, 1.0, NEGLIGIBLE))


def by_gradients(times: Callable[[Array], Array], scale: Array, box: Box, excess: float) -> tuple[Array, int]:
    """Newton's step on a face by conjugate gradients, projected on the box, and the products with K that it took.

    `scale` is about 1 over K's diagonal. The search stops once the box would cut off more than is left to gain.
    """
    shares, step = scale / scale.sum(), np.zeros(len(scale))
    residual = box.pull - shares @ box.pull
    direction = scale * residual
    size = first = residual @ direction
    products = 0
    while size > FORCING * first and products < LONGEST:
        image, products = times(direction) + DAMPING * direction / scale, products + 1
        if not 0 < (length := size / (direction @ image)) < np.inf:
            break
        step += length * direction
        residual -= length * image
        residual -= shares @ residual
        size, previous = residual @ (scale * residual), size
        direction = scale * residual + size / previous * direction
        outside = np.clip(box.coef + step, box.lower, box.upper) - box.coef - step
        if outside @ (outside / scale) > min(size, step @ (step / scale) / 2):
            break
    for halvings in range(40):
        change = (coef := balanced(box, step / 2**halvings, excess, scale)) - box.coef
        if change @ (box.pull - times(change) / 2) > 0:
            return coef, products + halvings + 1
    return box.coef, products + 40


def balanced(box: Box, step: Array, excess: float, scale: Array) -> Array:
    """The point of the box that is nearest to c + step, among those whose sum is less than c's by `excess`."""
    least, most = box.lower - box.coef, box.upper - box.coef
    below, above, shift = -np.inf, np.inf, 0.0
    for _ in range(200):
        change = np.clip(wanted := step - shift * scale, least, most)
        error, free = change.sum() + excess, change == wanted
        below, above = (shift, above) if error > 0 else (below, shift)
        if not free.any():
            if not abs(error) > NEGLIGIBLE * abs(change).sum():
                return box.moved(change)
            shift += 4 * np.sign(error) * abs(shift) + error / scale.sum()
        else:  # the last move is added to the change itself, which may have digits that the step has not
            change[free] -= (move := error / scale[free].sum()) * scale[free]
            if abs(np.clip(change, least, most).sum() + excess) <= NEGLIGIBLE * (abs(change).sum() + abs(excess)):
                return box.moved(change)
            shift += move
        shift = shift if below < shift < above else (below + above) / 2
    return box.coef
