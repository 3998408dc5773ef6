"""NEWTON for margins that are known by their Gram matrix: kernels, and sparse rows. It works on the dual.

Each round takes a working set of rows, improves their α, and brings every row's margin up to date. While many rows
are on the wrong side, LIBSVM does the improving. Then Newton's steps on the free rows give the last digits.
"""

from functools import partial

import numpy as np

from ..numerics.box import Box, by_gradients, by_pairs, by_pivots
from ..numerics.floats import EPS, Array
from ..numerics.gram import Gram
from ..numerics.progress import tick

NEW_ROWS = 384  # that join a working set, to rise and again to fall
MOST_FREE = 1_000  # of the free rows, in one of LIBSVM's working sets
MOST_FACTORED = 8_000  # rows in a working set of Newton's: its matrix and one face take 1 GB
CLEARLY_WRONG = 0.2  # of the margin. Among rows this far out, a fair sample serves better than the worst
NEAR = 2e-2  # of the margin: the violation at which Newton takes over
SWEEPS = 4  # LIBSVM's steps for each row. A working set that needs more is ill-conditioned
HOPELESS = 1e-5  # of the margin: a rounding error that no certificate survives
PATIENCE = 30  # rounds that leave the objective where it was


class _Scratch:
    """One array for every round's matrix: fresh memory costs as much as the kernel does."""

    def __init__(self) -> None:
        self.cells = np.empty(0)

    def matrix(self, gram: Gram, rows: Array | slice = slice(None)) -> Array:
        gram = gram[rows]
        if len(self.cells) < (size := len(gram) ** 2):
            self.cells = np.empty(2 * size)  # pages that are never written take no memory
        return gram.matrix(gram, self.cells[:size].reshape(len(gram), -1))


def solve_dual(gram: Gram, y: Array, caps: Array, accuracy: float, max_steps: int) -> tuple[Array, Array, int]:
    """c = yα, the scores Kc, and the rounds taken to bring every row within `accuracy` of its side of the margin."""
    box = Box(np.zeros(len(y)), y.copy(), np.minimum(y * caps, 0.0), np.maximum(y * caps, 0.0))
    rng, scratch, lengths = np.random.default_rng(0), _Scratch(), gram.lengths()
    scores, steps, stale, best, is_stiff = np.zeros(len(y)), 0, 0, 0.0, False
    while True:
        box = box._replace(pull=y - scores).centred()
        noise = EPS * np.median(lengths) * np.linalg.norm(box.coef * lengths)
        violation, goal, value = box.violation(), max(accuracy, 4 * noise), float(box.coef @ (y - scores / 2))
        stale, best = 0 if value > best * (1 + 1e-13) else stale + 1, max(best, value)
        if not violation > goal or steps >= max_steps or stale > PATIENCE or noise > HOPELESS:
            return box.coef, scores, steps
        tick()
        free = box.free
        wrong, count = int((np.maximum(*box.urges())[~free] > 0).sum()), int(free.sum())
        by_newton = (is_stiff or violation < NEAR) and count + 2 * NEW_ROWS <= MOST_FACTORED
        rows = _working_set(box, min(NEW_ROWS, wrong + count // 10 + 32), len(y) if by_newton else MOST_FREE, rng)
        part, is_early = gram[rows], wrong > 20 + count // 10
        rough = max(min(violation, 1.0) / 10, goal / 2)
        if by_newton:
            coef = _newton(scratch.matrix(part), box.part(rows), box.coef.sum(), rough if is_early else goal / 2)
        else:
            rough = rough if is_early or count > MOST_FREE else min(rough, NEAR / 10)
            coef, is_done = by_pairs(partial(scratch.matrix, part), box.part(rows), rough, SWEEPS)
            is_stiff |= not is_done
        scores += part.times(coef - box.coef[rows], gram)
        box.coef[rows], steps = coef, steps + 1


def _working_set(box: Box, new: int, most_free: int, rng: np.random.Generator) -> Array:
    """The free rows, and those at a bound that are pulled hardest each way, or are nearest to being so."""
    free, chosen = box.free, np.zeros(len(box.coef), bool)
    for urge in box.urges():
        urge = np.minimum(urge, CLEARLY_WRONG * (1 + rng.random(len(urge))))
        for among, count in ((free, most_free // 2), (~free & (urge > -np.inf), new)):
            rows = np.flatnonzero(among)
            chosen[rows if len(rows) <= count else rows[np.argpartition(-urge[rows], count)[:count]]] = True
    return np.flatnonzero(chosen | free if free.sum() <= most_free else chosen)


def _newton(matrix: Array, box: Box, excess: float, accuracy: float) -> Array:
    """Steps from face to face of a working set. Conjugate gradients are tried while they cost less than a factor."""
    by_factor = False
    for _ in range(30):
        face, change = box.face(accuracy), np.zeros(len(matrix))
        if box.violation() <= accuracy or len(face) < 2:
            break
        tick()
        coef, part = None, box.part(face)
        if not by_factor and len(face) > MOST_FREE:

            def times(values: Array, face: Array = face) -> Array:
                return (matrix @ np.bincount(face, values, len(matrix)))[face]

            coef = by_gradients(times, matrix.diagonal()[face], part, excess, len(face) // 200)
        if by_factor := coef is None:
            coef = by_pivots(matrix[np.ix_(face, face)], part, excess)
        change[face] = coef - part.coef
        box.coef[face], excess = coef, excess + change.sum()
        box = box._replace(pull=box.pull - matrix @ change).centred()
    return box.coef
