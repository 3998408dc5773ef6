"""The kind for a margin's exact kernel on many rows. Of the user's own, a solution keeps the values that it used."""

from typing import Any

import numpy as np

from ..errors import InputError
from ..model.kernel import KernelSpan, NamedKernel
from ..model.maps import Linear
from ..model.points import Alphabet, Layout, Points, take
from ..numerics.floats import ROUNDING, Array
from ..numerics.gram import Gram, Own
from .codec import Fields, Loading, Saving, attributes, numbers, register, require
from .features import OWN_AGREEMENT, asked_for, own_kernel, width_of
from .recalled import ASK
from .tables import Table, checked

MAX_RECORDED = 50_000_000  # values of the user's kernel: 400 MB


class RecalledSpan(KernelSpan):
    """The certificate is checked against the recorded values, whether or not the function is given again."""

    support: Array
    recorded: Array  # a row for each support vector, and a column for each landmark
    lengths: Array

    def is_precise(self) -> bool:
        return True

    def of_landmarks(self) -> Gram:
        place = np.full(len(self.lengths), -1)
        place[self.support] = np.arange(len(self.support))

        def values(some: Array, others: Array) -> Array:
            some, others = some[:, 0], others[:, 0]
            found = self.recorded[np.ix_(place[some], others)]
            if (is_new := place[some] < 0).any():  # solving again looks beyond the support vectors
                found[is_new] = self.gram(take(self.landmarks, some[is_new]), "X")[:, others]
            return found

        return Own(np.arange(len(place))[:, None], values, self.lengths)

    def _values(self, left: Array, right: Array, name: str) -> Array:
        if self.function is None:
            raise InputError(f"the file has no such values of your kernel, and it holds no code of yours: {ASK}.")
        return super()._values(left, right, name)

    def sums(self, points: Points, coef: Array) -> tuple[Array, Array]:
        if self.function is not None or (at := (known := Alphabet(self.landmarks)).locate(points)).min() < 0:
            return super().sums(points, coef)
        gram, at = self.of_landmarks(), known.first[at]
        return gram.times(coef, gram[at]), ROUNDING * self.lengths[at] * (abs(coef) @ self.lengths)


def _fields(span: Any, saving: Saving) -> Fields:
    is_named, recorded = isinstance(span.function, NamedKernel), None
    if saving.with_data and not is_named:
        gram, support = span.of_landmarks(), np.flatnonzero(saving.dual["alpha"])
        if len(support) * len(gram) > MAX_RECORDED:
            raise InputError(
                f"a file holds no code, and would need {len(support) * len(gram):,} values of your kernel, where the "
                f"limit is {MAX_RECORDED:,}: save solution.hyperplane, or pickle the solution."
            )
        recorded = {"support": support, "values": gram[support].matrix(gram), "lengths": gram.lengths()}
    fields = attributes("layout", "inputs", "landmarks", "description")(span, saving)
    return fields | {"function": span.function if is_named else None, "recorded": recorded}


def _span(
    loading: Loading,
    layout: Layout,
    inputs: Linear | None,
    landmarks: Table,
    description: str,
    function: NamedKernel | None,
    recorded: dict | None,
) -> KernelSpan:
    landmarks = layout.conform(checked(loading, landmarks), "its landmarks")
    loading.spend(len(landmarks) * width_of(inputs) if inputs else 0)
    if function is not None:
        return KernelSpan(layout, function, landmarks, description, inputs)
    if (given := asked_for(loading, [recorded] if recorded else None, "kernel")) is not None:
        given, loading.took_features = own_kernel(given), True
    if recorded is None:
        return KernelSpan(layout, given, landmarks, description, inputs)
    found = RecalledSpan(layout, given, landmarks, description, inputs)
    found.support = numbers(recorded["support"], None).astype(int)
    found.lengths = numbers(recorded["lengths"], len(landmarks))
    found.recorded = numbers(recorded["values"], len(found.support), len(landmarks))
    require(found.lengths.min() >= 0, "a length is not negative")
    require(np.isin(found.support, np.arange(len(landmarks))).all(), "the support vectors are among the rows")
    if given is not None:
        gram = KernelSpan.of_landmarks(found)
        errors = abs(gram[found.support].matrix(gram) - found.recorded)
        loading.took_features = bool(errors.max() <= OWN_AGREEMENT * abs(found.recorded).max())
    return found


register("kernel span", _fields, _span, KernelSpan, RecalledSpan)
