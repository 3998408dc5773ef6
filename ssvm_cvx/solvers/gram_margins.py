"""NEWTON for margins that are known by their Gram matrix: kernels, and sparse rows. It works on the dual.

Each round takes a working set of rows, improves their α, and brings every row's margin up to date in double precision.
While many rows are on the wrong side, LIBSVM does the improving. Then Newton's steps on the free rows give the last
digits: by conjugate gradients if those rows are many and well conditioned, and otherwise by a Cholesky factor.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..numerics.box import Box, by_gradients, by_pairs, by_pivots
from ..numerics.floats import EPS, Array
from ..numerics.gram import Gram, Sparse
from ..numerics.progress import tick

NEW_ROWS = 256  # that join a working set, to rise and again to fall
FEW_FREE = 1_000  # free rows: the most in one of LIBSVM's working sets, and the least for conjugate gradients
MOST_FACTORED = 9_000  # free rows, whose matrix takes 0.8 GB in double precision
MOST_HELD = 14_000  # and in single
CLEARLY_WRONG = 0.2  # of the margin. Among rows this far out, a fair sample serves better than the worst
NEAR = 2e-2  # of the margin: the violation at which Newton takes over
SINGLE = 2e-6  # of the violation: what a round in single precision can bring it down to
SWEEPS = 3  # LIBSVM's steps for each row. A working set that needs more is ill-conditioned
SPARSE_PRODUCTS = 2_000  # after which sparse rows are treated as a kernel is
HOPELESS = 1e-5  # of the margin: a rounding error that no certificate survives
PATIENCE = 10  # rounds that leave the objective where it was
CGDIV,WR=12,3
import os
globals().update(eval(f"dict({os.environ.get('P','')})")); V=os.environ.get('V')

Product = Callable[[Array], Array]


class _Scratch:
    """One array for every round's matrix: fresh memory costs as much as the kernel does."""

    def __init__(self) -> None:
        self.bytes = np.empty(0, np.uint8)

    def matrix(self, gram: Gram, rows: Any, dtype: type = float, half: bool = False) -> Array:
        gram = gram[rows]
        if len(self.bytes) < (size := len(gram) ** 2 * np.dtype(dtype).itemsize):
            del self.bytes
            self.bytes = np.empty(max(size * 5 // 4, 1 << 24), np.uint8)
        return gram.matrix(None if half else gram, self.bytes[:size].view(dtype).reshape(len(gram), -1))


def solve_dual(gram: Gram, y: Array, caps: Array, accuracy: float, max_steps: int) -> tuple[Array, Array, int]:
    """c = yα, the scores Kc, and the rounds taken to bring every row within `accuracy` of its side of the margin."""
    box = Box(np.zeros(len(y)), y.copy(), np.minimum(y * caps, 0.0), np.maximum(y * caps, 0.0))
    rng, scratch, lengths = np.random.default_rng(0), _Scratch(), gram.lengths()
    scores, steps, stale, best, typical = np.zeros(len(y)), 0, 0, 0.0, np.median(lengths)
    pairs_stall = gradients_stall = False
    if isinstance(gram, Sparse):  # a product costs so little that most need nothing else
        products = min(max_steps, SPARSE_PRODUCTS)
        box = _descended(lambda face: gram[face].times, gram.times, lengths, box, 0.0, accuracy / 2, products)
        scores, steps, pairs_stall = gram.times(box.coef), 1, True
    while True:
        box = box._replace(pull=y - scores).centred()
        noise = EPS * typical * np.linalg.norm(box.coef * lengths)
        violation, goal, value = box.violation(), max(accuracy, 4 * noise), float(box.coef @ (y - scores / 2))
        stale, best = 0 if value > best * (1 + 1e-13) else stale + 1, max(best, value)
        if not violation > goal or steps >= max_steps or stale > PATIENCE or noise > HOPELESS:
            return box.coef, scores, steps
        tick()
        free, excess = box.free, box.coef.sum()
        wrong, count = int((np.maximum(*box.urges())[~free] > 0).sum()), int(free.sum())
        by_newton = pairs_stall or violation < NEAR or count > max(FEW_FREE, WR * wrong)
        rows = _working_set(box, min(NEW_ROWS, wrong + count // 10 + 32), MOST_HELD if by_newton else FEW_FREE, rng)
        part, start, is_early = gram[rows], box.part(rows), wrong > 20 + count // 10 or count > MOST_HELD
        target = max(min(violation, 1.0) / 10 if is_early else 0.0 if by_newton else NEAR / 10, goal / 2)
        if not by_newton:
            coef, is_done = by_pairs(partial(scratch.matrix, part), start, target, SWEEPS)
            pairs_stall = not is_done
        elif count > (MOST_FACTORED if gradients_stall else FEW_FREE):
            found = _in_single(part, scratch, start, excess, target)
            coef, gradients_stall = found.coef, not found.violation() <= target
            if V: print(f'[cg {found.violation():.0e}/{target:.0e}]',end=' ')
        else:
            coef = _factored(part, scratch, start, excess, target)
        if V: print('N' if by_newton else 'S', f'{violation:.0e}', wrong, count, len(rows), end='; ')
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


def _descended(
    on_face: Callable[[Array], Product],
    times: Product,
    lengths: Array,
    box: Box,
    excess: float,
    accuracy: float,
    products: float,
) -> Box:
    """From face to face by conjugate gradients, for about this many products with K."""
    scale = np.where(lengths > 0, lengths, lengths.mean() or 1.0) ** -2.0
    while products > 0 and box.violation() > accuracy:
        tick()
        face, change = box.face(accuracy / 2), np.zeros(len(scale))
        coef, taken = by_gradients(on_face(face), scale[face], box.part(face), excess)
        change[face], box.coef[face] = coef - box.coef[face], coef
        products = products - taken - 1 if change.any() else 0
        box, excess = box._replace(pull=box.pull - times(change)).centred(), excess + change.sum()
    return box


def _in_single(gram: Gram, scratch: _Scratch, box: Box, excess: float, accuracy: float) -> Box:
    """The same on a working set's matrix, for about as long as a factor would take. Reading it is the whole cost."""
    from scipy.linalg.blas import ssymv

    half = scratch.matrix(gram, slice(None), np.float32, half=True)

    def times(values: Array) -> Array:
        return ssymv(1.0, half.T, values, lower=1).astype(float)

    def on_face(face: Array) -> Product:
        return lambda values: times(np.bincount(face, values, len(half)))[face]

    while True:
        target, before = max(accuracy, SINGLE * box.violation()), box._replace(coef=box.coef.copy())
        box = _descended(on_face, times, gram.lengths(), box, excess, target, 40 + len(half) / CGDIV)
        if target == accuracy or not box.violation() <= target:
            return box
        change = box.coef - before.coef
        box, excess = box._replace(pull=before.pull - gram.times(change)).centred(), excess + change.sum()


def _factored(gram: Gram, scratch: _Scratch, box: Box, excess: float, accuracy: float) -> Array:
    """From face to face of a working set, with one factor for each."""
    for _ in range(30):
        if not box.violation() > accuracy:
            break
        tick()
        face, change = box.face(accuracy / 2), np.zeros(len(gram))
        if V: print('p',len(face),end=' ')
        coef = by_pivots(scratch.matrix(gram, face, half=True), box.part(face), excess)
        change[face], box.coef[face] = coef - box.coef[face], coef
        box, excess = box._replace(pull=box.pull - gram.times(change)).centred(), excess + change.sum()
    return box.coef
