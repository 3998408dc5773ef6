"""The classifier with the best error exponent, and a calibrated false-alarm rate."""

import math
import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..detection.calibration import mean_shift_pvalue
from ..detection.tallies import as_sample, as_seed, generator, repeats
from ..detection.universal import probability
from ..errors import InputError
from ..model.checks import plain
from ..model.distributions import Distribution, samples
from ..model.features import linear
from ..model.labelled import split_classes
from ..model.points import Points, take
from ..model.standardised import standardised
from ..numerics.floats import Array
from ..quantities.chernoff import chernoff_information
from ..quantities.divergence import mismatched_divergence
from ..quantities.exponent import error_exponent
from ..results.hyperplane import Hyperplane
from ..results.solution import Solution
from .base import HyperplaneClassifier, class_weights, fit_features, scores
from .keeping import Findings, without_rows

KEPT_SCORES = 1_000  # held-out scores that batches are ranked against: more would add little power
NUDGE = 1e-9  # so that rounding does not turn a whole multiple of alpha into the number below


class SSVMClassifier(HyperplaneClassifier):
    """The hyperplane with the best error exponent, thresholded to keep false alarms at or below `alpha`.

    A false alarm is deciding `classes_[1]` for data from `classes_[0]`. Exponents from samples are optimistic, so a
    share `holdout` of `classes_[0]` takes no part in the program, and sets the threshold.

    features: by default the columns, standardised. Sparse ones are scaled, and stay sparse.
    eta: the false-alarm exponent of `error_exponent`. By default the direction is `chernoff_information`'s.
    class_weight: a dict or "balanced". Single rows then get, of the thresholds that keep `alpha`, the one with the
        least weighted error. By default they get the one that misses least.

    Attributes: `solution_`, `hyperplane_` (with the calibrated threshold), `classes_`, and `false_alarm_`, the
    rate guaranteed for single rows. It is above `alpha` only if fewer than 1/alpha − 1 rows could be held out.
    """

    solution_: Any
    _plane: Hyperplane  # the solution's, in the form that is kept

    def __init__(
        self,
        features: Any = None,
        alpha: float = 0.05,
        eta: float | None = None,
        ridge: float = 1.0,
        holdout: float = 0.3,
        random_state: Any = 0,
        class_weight: Any = None,
    ) -> None:
        self.features = features
        self.alpha = alpha
        self.eta = eta
        self.ridge = ridge
        self.holdout = holdout
        self.random_state = random_state
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any) -> Self:
        alpha, holdout = probability(self.alpha, "alpha"), probability(self.holdout, "holdout")
        X, y = self._training_data(X, y)
        if len(np.unique(y)) > 2:
            raise InputError(
                "Only binary classification is supported, since a false alarm is one class taken for the other: "
                "keep two classes, or use MaxMarginClassifier."
            )
        labels, _, masks, _ = split_classes(np.arange(len(y)), y)
        null, alternative = map(np.flatnonzero, masks)
        if len(null) < 2:
            raise InputError(f"y has 1 sample of class {plain(labels[0])!r}, which leaves none to hold out: add rows.")
        self._seed = as_seed(self.random_state)
        needed = math.ceil(1 / alpha - 1 - NUDGE)
        # Hold out more than was asked for, if that is what alpha takes and a quarter of the class remains.
        size = max(round(holdout * len(null)), needed if needed <= 0.75 * len(null) else len(null) // 2)
        held, kept = np.split(generator(self._seed, "holdout").permutation(len(null)), [min(size, len(null) - 1)])
        training, is_h1 = np.r_[null[kept], alternative], np.repeat([0, 1], [len(kept), len(alternative)])
        self.solution_, plane = self._direction(take(X, training), is_h1)
        h0, h1 = (scores([plane], take(X, rows))[:, 0] for rows in (null[held], alternative))
        self._plane, self._held_out = plane, np.sort(h0[: max(KEPT_SCORES, 20 * needed)])
        h0, h1 = np.sort(h0), np.sort(h1)

        # A new row of the null class is as likely as each held-out one to rank among the highest.
        allowed = max(math.floor(alpha * (len(held) + 1) + NUDGE), 1)
        self.false_alarm_ = allowed / (len(held) + 1)
        if len(held) < needed:
            warnings.warn(
                f"alpha={alpha:g} needs {needed} held-out rows of class {plain(labels[0])!r}, but there are only "
                f"{len(held)}: single rows have false alarms of {self.false_alarm_:.2g}. Add rows, or raise alpha.",
                stacklevel=2,
            )
        threshold, lowest = h0[-allowed], h1[0]
        # Where the classes leave a gap, a threshold in the middle of it misses nothing and raises fewer false alarms.
        self._floor = (h0[h0 < lowest][-1] + lowest) / 2 if lowest > threshold else -math.inf
        threshold = max(threshold, self._floor)
        if self.class_weight is not None:
            costs = class_weights(self.class_weight, y) * [len(null) / len(held), 1]
            cuts = np.r_[threshold, h0[h0 > threshold], max(h0[-1], h1[-1])]
            errors = [len(h0) - np.searchsorted(h0, cuts, "right"), np.searchsorted(h1, cuts, "right")]
            threshold = cuts[(costs @ errors).argmin()]
        level = plane.level + float(threshold)
        self.classes_, self.hyperplane_ = labels, Hyperplane(plane.features, plane.normal, plane.centre, level, labels)
        return self

    def _direction(self, points: Points, y: Array) -> tuple[Solution, Hyperplane]:
        features, rows = fit_features(standardised() if self.features is None else self.features, points, y)
        if rows is None:
            solution: Any = self._solve(samples(take(points, y == 0)), samples(take(points, y == 1)), features)
            plane = solution.hyperplane
        else:
            solution = self._solve(samples(rows[y == 0]), samples(rows[y == 1]), linear())
            plane = replace(solution.hyperplane, features=features)
        return solution, without_rows([plane], points)[0]

    def _solve(self, null: Distribution, alternative: Distribution, features: Any) -> Solution:
        if self.eta is None:
            return chernoff_information(null, alternative, features, self.ridge).solve()
        solution = error_exponent(null, alternative, features, self.eta, self.ridge).solve()
        if solution.value > solution.quantity.absolute_tolerance:
            return solution
        # So large an eta leaves no exponent and no direction. This is the direction just before that happens.
        return mismatched_divergence(alternative, null, features, self.ridge).solve()

    def decision_function(self, X: Any) -> Array:
        """h at each row: positive for `classes_[1]`."""
        check_is_fitted(self)
        return scores([self.hyperplane_], self._rows(X, reset=False))[:, 0]

    def predict(self, X: Any) -> Array:
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def decide(self, sample: Any) -> Any:
        """Eq. 3: the label of a whole batch of independent rows, with false alarms at most `alpha` at any size."""
        h, seen = self._scores(sample)
        if seen.sum() == 1:
            return plain(self.classes_[int(h[0] > self.hyperplane_.level - self._plane.level)])
        above = seen @ h / seen.sum() > self._floor
        return plain(self.classes_[int(above and self._pvalue(h, seen) <= self.alpha * (1 + NUDGE))])

    def pvalue(self, sample: Any) -> float:
        """How often the held-out rows and the batch, dealt again at random, give a batch that scores as high."""
        return self._pvalue(*self._scores(sample))

    def _pvalue(self, h: Array, seen: Array) -> float:
        resamples = max(999, min(math.ceil(20 / self.alpha), 1_000_000))
        return mean_shift_pvalue(self._held_out, h, seen, resamples, generator(self._seed, "batch"))

    def _scores(self, sample: Any) -> tuple[Array, Array]:
        check_is_fitted(self)
        law = samples(sample) if issparse(sample) else sample
        if not (isinstance(law, Distribution) and issparse(law.points)):
            law = as_sample(law, None)
        return scores([self._plane], self._rows(law.support, reset=False))[:, 0], repeats(law, "sample")

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "solution_" in state:
            state["solution_"] = Findings.of(self.solution_, self._plane)
        return state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
