"""NEWTON for margins that are known by their Gram matrix: kernels, and sparse rows. It works on the dual.

Each round takes a working set of rows, improves their α, and brings every row's score up to date. While many rows are
on the wrong side, LIBSVM does the improving, and single precision will do. Then Newton's steps on the free rows give
the last digits: by conjugate gradients if those rows are many and well conditioned, and otherwise by a Cholesky factor.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..numerics.box import Box, by_gradients, by_pairs, by_pivots
from ..numerics.floats import EPS, Array
from ..numerics.gram import Gram, Sparse
from ..numerics.progress import tick
from ..numerics.threads import one_thread
from ..numerics.tolerances import SUMMED

NEW_ROWS = 256  # that join a working set, to rise and again to fall
FEW_FREE = 1_000  # free rows: the most in one of LIBSVM's working sets, and the least for conjugate gradients
MOST_FACTORED = 9_000  # free rows, whose matrix takes 0.8 GB in double precision
MOST_HELD = 14_000  # and in single
CLEARLY_WRONG = 0.2  # of the margin. Among rows this far out, a fair sample serves better than the worst
NEAR = 2e-2  # of the margin: the violation at which Newton takes over
SINGLE = 1e-5  # of the violation: what a round in single precision can bring it down to
BLUR = 1e-4  # of ‖c‖: more than the rounds in single precision can put a score out by
SWEEPS = 3  # LIBSVM's steps for each row. A working set that needs more is ill-conditioned
SPARSE_PRODUCTS = 2_000  # after which sparse rows are treated as a kernel is
HOPELESS = 1e-5  # of the margin: a rounding error that no certificate survives
TOO_NARROW = 5e7  # (a row's length over a hard margin)²: the same, and likely there is no margin at all
PATIENCE = 10  # rounds in a row that gain next to nothing

Product = Callable[[Array], Array]


@one_thread()
def solve_dual(gram: Gram, y: Array, caps: Array, accuracy: float, max_steps: int) -> tuple[Array, Array, int]:
    """c = yα, the scores Kc, and the rounds taken to bring every row within `accuracy` of its side of the margin."""
    dual, stale, best, is_hard = _Dual(gram, y, caps), 0, -np.inf, caps.min() == np.inf
    before = None
    if isinstance(gram, Sparse):
        dual.descend(accuracy / 2, min(max_steps, SPARSE_PRODUCTS))
    while dual.steps < max_steps and stale <= PATIENCE:
        box, noise = dual.refreshed(), EPS * dual.size
        violation, goal, value = box.violation(), max(accuracy, 4 * noise), float(box.coef @ (y - dual.scores / 2))
        if not violation > goal or noise > HOPELESS or (is_hard and value * dual.typical**2 > TOO_NARROW):
            break
        state = *_counts(box), f"{violation:.3g}"  # if this is as it was, any gain is a crawl
        stale = 0 if value > best * (1 + SUMMED) and state != before else stale + 1
        best, before = -np.inf if dual.is_rough else max(best, value), state
        dual.improve(box, violation, goal, is_stuck=stale % 2 == 1)
    return dual.coef, dual.scores, dual.steps


class _Dual:
    """The point, and what the rounds so far have shown about the matrix."""

    def __init__(self, gram: Gram, y: Array, caps: Array) -> None:
        self.gram, self.y, self.limits = gram, y, (np.minimum(y * caps, 0.0), np.maximum(y * caps, 0.0))
        self.coef, self.scores, self.steps = np.zeros(len(y)), np.zeros(len(y)), 0
        self.rng, self.scratch, self.lengths = np.random.default_rng(0), _Scratch(), gram.lengths()
        self.pairs_stall = self.gradients_stall = False
        self.quick, self.typical = gram.rough(), np.median(self.lengths)
        self.blurred, self.blur = np.full(len(y), self.is_rough), 0.0  # scores from single precision, and their error

    @property
    def is_rough(self) -> bool:
        return self.quick is not self.gram

    @property
    def size(self) -> float:
        """Of the terms in a score, and so of its rounding."""
        return float(self.typical * np.linalg.norm(self.coef * self.lengths))

    @property
    def box(self) -> Box:
        return Box(self.coef, self.y - self.scores, *self.limits).centred()

    def refreshed(self) -> Box:
        """Once single precision no longer serves, a score that is near enough the margin to matter is found again."""
        box = self.box
        if self.is_rough:
            self.blur = BLUR * self.size
            if _is_early(*_counts(box)) and box.violation() > max(NEAR, 3 * self.blur):
                return box
            self.quick = self.gram
        reach = self.blur + 2 * min(box.violation(), NEAR)  # the next round may free a row this far out
        while len(near := np.flatnonzero(self.blurred & (box.free | (abs(box.pull) <= reach)))):
            self.scores[near], self.blurred[near] = self.gram.times(self.coef, self.gram[near]), False
            box = self.box
        return box

    def descend(self, accuracy: float, products: int) -> None:
        """On all the rows at once. A product with sparse rows costs so little that most need nothing else."""
        gram = self.gram
        _descended(lambda face: gram[face].times, gram.times, self.lengths, self.box, 0.0, accuracy, products)
        self.scores, self.steps, self.pairs_stall = gram.times(self.coef), 1, True

    def improve(self, box: Box, violation: float, goal: float, is_stuck: bool) -> None:
        """One round. If the last one gained nothing, the other way is tried."""
        tick()
        (wrong, free), excess = _counts(box), self.coef.sum()
        is_crowded = wrong > free + 100  # each wrong row may cost a pivot
        is_due = (self.pairs_stall or violation < NEAR) and not is_crowded
        by_newton = is_stuck != (is_due or free > max(FEW_FREE, 2 * wrong))
        most_free = MOST_HELD if by_newton else 2 * NEW_ROWS if is_crowded else FEW_FREE
        rows = _working_set(
            box,
            min(max(NEW_ROWS, 2 * NEW_ROWS - 2 * free), wrong + free // 10 + 32),
            most_free,
            self.rng,
        )
        start, quick = box.part(rows), self.quick[rows]
        # While the working set is far from the last one, its own last digits are of no use.
        target = max(
            min(violation, 1.0) / (3 if is_crowded else 10)
            if _is_early(wrong, free)
            else 0.0
            if by_newton
            else min(NEAR, violation) / 10,
            goal / 2,
        )
        if not by_newton:
            coef, is_done = by_pairs(
                partial(self.scratch.matrix, quick), start, target, SWEEPS * (1 + 3 * self.pairs_stall)
            )
            self.pairs_stall |= not is_done
        elif free > (MOST_FACTORED if self.gradients_stall else FEW_FREE):
            found = _in_single(self.gram[rows], self.scratch, start, excess, target)
            coef, self.gradients_stall = found.coef, not found.violation() <= max(target, violation / 1000)
        else:
            coef = _factored(self.gram[rows], self.scratch, start, excess, target)
        self.scores += quick.times(coef - self.coef[rows], self.quick)
        self.coef[rows], self.steps = coef, self.steps + 1


class _Scratch:
    """One array for every round's matrix: fresh memory costs as much as the kernel does."""

    def __init__(self) -> None:
        self.bytes = np.empty(0, np.uint8)

    def matrix(self, gram: Gram, rows: Any, dtype: type = float, half: bool = False, size: int = 0) -> Array:
        gram = gram[rows]
        size = size or len(gram)
        if len(self.bytes) < (needed := size**2 * np.dtype(dtype).itemsize):
            del self.bytes
            self.bytes = np.empty(max(needed * 5 // 4, 1 << 24), np.uint8)
        whole: Array = self.bytes[:needed].view(dtype).reshape(size, size)
        gram.matrix(None if half else gram, whole[: len(gram), : len(gram)])
        return whole


def _counts(box: Box) -> tuple[int, int]:
    """The rows that are pulled off a bound, and those that are free."""
    free = box.free
    urges = np.maximum(*box.urges())
    return int((urges[~free] > min(urges.max(), 1.0) / 1000).sum()), int(free.sum())


def _is_early(wrong: int, free: int) -> bool:
    return wrong > 20 + free // 10 or free > MOST_HELD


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
    """From face to face by conjugate gradients, for about this many products with K. It moves `box.coef` itself."""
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

    half = scratch.matrix(gram.rough(), slice(None), np.float32, half=True)

    def times(values: Array) -> Array:
        return ssymv(1.0, half.T, values, lower=1).astype(float)

    def on_face(face: Array) -> Product:
        return lambda values: times(np.bincount(face, values, len(half)))[face]

    while True:
        target, before = max(accuracy, SINGLE * box.violation()), box._replace(coef=box.coef.copy())
        box = _descended(on_face, times, gram.lengths(), box, excess, target, 40 + len(half) / 12)
        if box.violation() <= target == accuracy or not box.violation() <= max(target, before.violation() / 1000):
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
        coef = by_pivots(scratch.matrix(gram, face, half=True), box.part(face), excess)
        change[face] = coef - box.coef[face]
        if not change @ (box.pull - (image := gram.times(change)) / 2) > 0:  # rounding has undone the step
            break
        box.coef[face] = coef
        box, excess = box._replace(pull=box.pull - image).centred(), excess + change.sum()
    return box.coef
