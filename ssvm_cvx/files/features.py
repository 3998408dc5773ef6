"""The kinds for feature maps."""

from typing import Any

import numpy as np

from ..errors import InputError
from ..model import maps
from ..model.checks import as_array, is_sparse
from ..model.continuous import LikelihoodRatio
from ..model.densities import Density
from ..model.distributions import samples
from ..model.encoding import EncodedPolynomial, Encoding
from ..model.features import bind, kernel
from ..model.kernel import Interpolants, KernelColumns, KernelMap, NamedKernel
from ..model.points import Alphabet, Layout, Points, take
from ..model.polynomial import Polynomial
from ..model.standardised import Standardised
from ..model.transformers import is_transformer, needs_fitting
from ..numerics.floats import Array
from .codec import Fields, Loading, Number, Saving, all_of, attributes, made, numbers, register, require
from .recalled import ASK, OwnFeatures, Recalled, RecalledColumns, RecalledKernel
from .tables import Table, checked

AGREEMENT = 1e-9  # of a named kernel with its saved values, relative to the largest
OWN_AGREEMENT = 1e-5  # the user's code may work in single precision


def width_of(features: maps.FeatureMap) -> int:
    if isinstance(features, Recalled | LikelihoodRatio):
        return features.width
    if isinstance(features, maps.Table):
        return features.table.shape[1]
    if isinstance(features, Polynomial):
        return len(features.terms)
    if type(features) is maps.Linear:
        return features.layout.width or 1
    return len(features.alphabet if isinstance(features, maps.Indicators) else features.names(0))


def _linear(_: Loading, layout: Layout) -> maps.Linear:
    return maps.Linear(layout)


def _encoding(_: Loading, layout: Layout, words: list, gaps: list, origins: np.ndarray, labels: list) -> Encoding:
    count = layout.width or 1
    require(len(all_of(list | None, words)) == len(all_of(bool, gaps)) == count, "each column has an encoding")
    require(all(len(set(each)) == len(each) for each in words if each), "a column's words differ")
    width = sum(1 if each is None else len(each) for each in words) + sum(gaps)
    require(len(all_of(str, labels)) == width, "each feature has a name")
    return made(Encoding, layout=layout, words=words, gaps=gaps, origins=numbers(origins, count), labels=labels)


def _standardised(_: Loading, inputs: maps.Linear, mean: np.ndarray, scale: np.ndarray) -> Standardised:
    mean, scale = (numbers(each, width_of(inputs)) for each in (mean, scale))
    return made(Standardised, layout=inputs.layout, inputs=inputs, mean=mean, scale=scale)


def _polynomial_fields(features: Any, saving: Saving) -> Fields:
    inputs, layout = getattr(features, "inputs", None), getattr(features, "monomials", features).layout
    return {"layout": layout, "inputs": inputs} | attributes("degree", "shift", "description")(features, saving)


def _polynomial(
    _loading: Loading, layout: Layout, inputs: Encoding | None, degree: int, shift: np.ndarray | None, description: str
) -> Polynomial:
    require(degree > 0 and (inputs is None or width_of(inputs) == layout.width), "a polynomial fits its columns")
    _loading.spend(degree**2)
    Polynomial.check(layout, degree, 1)
    found = Polynomial(layout, degree, None if shift is None else numbers(shift, layout.width or 1))
    _loading.spend(degree * len(found.terms))
    found = found if inputs is None else EncodedPolynomial(inputs, found)
    found.description = description
    return found


def _indicators(_: Loading, layout: Layout, alphabet: Alphabet) -> maps.Indicators:
    layout.conform(alphabet.symbols, "its alphabet")
    return maps.Indicators(layout, alphabet)


def _nearest(
    _: Loading, layout: Layout, alphabet: Alphabet, inputs: maps.Linear | None, description: str
) -> Interpolants:
    layout.conform(alphabet.symbols, "its alphabet")
    return Interpolants(layout, alphabet, description, inputs)


def _table_fields(features: maps.Table, saving: Saving) -> Fields:
    labels = None if features.labels is None else features.names(0)
    return attributes("layout", "alphabet", "table")(features, saving) | {"labels": labels}


def _table(_: Loading, layout: Layout, alphabet: Alphabet, table: np.ndarray, labels: list | None) -> maps.Table:
    table = numbers(table, len(alphabet), None if labels is None else len(labels), finite=False)
    return maps.Table(layout, alphabet, table, labels)


def _value_fields(features: maps.FeatureMap, saving: Saving) -> list[Fields] | None:
    if not saving.with_data:
        return None
    is_own = not isinstance(getattr(features, "function", None), NamedKernel)
    if is_own and any(isinstance(given, Density) for given in saving.hypotheses):
        raise InputError(
            "a density needs its features everywhere, and of your own code a file holds only some values: save "
            "solution.hyperplane, or solve with sv.pmf(law) and save that."
        )
    tables = {id(table): table for table in saving.tables.get(id(features), [])}.values()
    with np.errstate(all="ignore"):  # a point of no mass may have no finite value
        shaped = [features.layout.conform(table, "points") for table in tables]
        return [{"points": points, "rows": features.evaluate(points, "points")} for points in shaped]


def _values(loading: Loading, layout: Layout, width: int, values: list | None) -> list[tuple[Points, Array]]:
    found = []
    for each in values or ():
        loading.spend(each["rows"].size)
        points = layout.conform(checked(loading, each["points"], missing=True), "points")
        rows = each["rows"]
        require(rows.shape == (len(points), width), "each point has a row of features")
        found.append((points, rows if is_sparse(rows) else numbers(rows, len(points), width, finite=False)))
    return found


def _named_fields(function: NamedKernel, saving: Saving) -> Fields:
    return {"name": function.kind} | attributes("gamma", "degree", "coef0")(function, saving)


def _named(_: Loading, name: str, gamma: Number, degree: int, coef0: Number) -> NamedKernel:
    kernel(name, gamma, degree=degree, coef0=coef0)  # for its checks
    return NamedKernel(name, gamma, degree, coef0)


def _kernel_fields(features: Any, saving: Saving) -> Fields:
    return attributes("layout", "inputs", "landmarks", "description")(features, saving) | {
        "function": features.function if isinstance(features.function, NamedKernel) else None,
        "factor": getattr(features, "factor", None),
        "values": _value_fields(features, saving),
    }


def _kernel(
    _loading: Loading,
    layout: Layout,
    inputs: maps.Linear | None,
    landmarks: Table,
    description: str,
    function: NamedKernel | None,
    factor: np.ndarray | None,
    values: list | None,
) -> Recalled:
    landmarks, width = layout.conform(checked(_loading, landmarks, missing=True), "its landmarks"), len(landmarks)
    state = {"layout": layout, "inputs": inputs, "landmarks": landmarks, "description": description, "labels": None}
    found = made(RecalledColumns if factor is None else RecalledKernel, **state, function=function, width=width)
    found.values = _values(_loading, layout, width, values)
    _loading.spend(width_of(inputs) * (width + sum(len(at) for at, _ in found.values)) if inputs else 0)
    if factor is not None:
        _loading.spend(factor.size)
        found.factor, found.pivots = np.tril(numbers(factor, width, width)), np.arange(width)
        require(factor.diagonal().all(), "a kernel's factor can be inverted")
    if function is not None:
        require(_is_its_kernel(found, AGREEMENT), "the saved values of the features are those of the kernel")
    elif (given := asked_for(_loading, values, "kernel")) is not None:
        found.function = own_kernel(given)
        _offer(_loading, found, _is_its_kernel(found, OWN_AGREEMENT))
    return found


def own_kernel(given: Any) -> Any:
    """The user's function, from itself, from `kernel(function)` or from a hyperplane's features."""
    function = given.kind if isinstance(given, kernel) else getattr(given, "function", given)
    if not callable(function):
        raise InputError(f"features is {given!r}, but the kernel was a function k(X, Y) of your own: {ASK}.")
    return function


def _is_its_kernel(features: Any, agreement: float) -> bool:
    """Whether ψ(landmark)·ψ(z) = k(landmark, z), which is well conditioned though ψ itself is not."""
    factor = getattr(features, "factor", None)
    for points, rows in features.values + ([] if factor is None else [(features.landmarks, factor)]):
        gram = features.gram(points, "points")
        if not abs((rows if factor is None else rows @ factor.T) - gram).max() <= agreement * abs(gram).max():
            return False
    return True


def _own_fields(features: Any, saving: Saving) -> Fields:
    values, width = _value_fields(features, saving), saving.widths.get(id(features))
    width = values[0]["rows"].shape[1] if values else width
    labels = features.labels if isinstance(features, maps.Function | OwnFeatures) else features.names(width)
    return attributes("layout", "description")(features, saving) | {
        "width": width,
        "labels": labels,
        "used": getattr(features, "used", None),
        "values": values,
    }


def _own(
    _loading: Loading,
    layout: Layout,
    description: str,
    width: int,
    labels: list | None,
    used: np.ndarray | None,
    values: list | None,
) -> OwnFeatures:
    require(width > 0 and (labels is None or len(labels) == width), "each feature has a name")
    found = made(OwnFeatures, layout=layout, description=description, width=width, labels=labels, used=used)
    found.values, found.function = _values(_loading, layout, width, values), None
    if (given := asked_for(_loading, values, "function" if description == "features" else description)) is not None:
        found.function = _bound(given, found)
        _offer(_loading, found, all(_reproduces(found, points, rows) for points, rows in found.values))
    return found


def _bound(given: Any, saved: OwnFeatures) -> maps.FeatureMap:
    if isinstance(given, maps.FeatureMap):
        return given
    if needs_fitting(given) and saved.values:
        return bind(given, {str(k): samples(points) for k, (points, _) in enumerate(saved.values)})
    if needs_fitting(given):
        raise InputError("features is not fitted, and a hyperplane's file has no data: pass the fitted transformer.")
    if is_transformer(given):
        found = maps.Transformer(saved.layout, given)
        found.is_sparse, found.used = saved.used is not None, saved.used
        return found
    if not callable(given):
        raise InputError(f"features is {given!r}, but they were a function or a transformer of your own: {ASK}.")
    return made(maps.Function, layout=saved.layout, function=given, labels=saved.labels)


def _reproduces(features: OwnFeatures, points: Points, rows: Any) -> bool:
    kept = np.isfinite(rows.sum(axis=1))
    try:
        found, rows = features.computed(take(points, kept), "points"), rows[kept]
    except InputError:
        return False
    error, size = (np.ravel(as_array(abs(part).max(axis=0), "features")) for part in (found - rows, rows))
    return bool((error <= OWN_AGREEMENT * size).all())


def asked_for(loading: Loading, values: list | None, what: str) -> Any:
    if loading.features is None and values is None and loading.needs_features:
        raise InputError(f"its features are your own {what}, and a file holds no code: {ASK}.")
    return loading.features


def _offer(loading: Loading, features: Recalled, fits: bool) -> None:
    """Two classes may each have their own function."""
    loading.took_features |= fits
    features.function = features.function if fits else None


register("linear", attributes("layout"), _linear, maps.Linear)
register("encoding", attributes("layout", "words", "gaps", "origins", "labels"), _encoding, Encoding)
register("standardised", attributes("inputs", "mean", "scale"), _standardised, Standardised)
register("polynomial", _polynomial_fields, _polynomial, Polynomial, EncodedPolynomial)
register("indicators", attributes("layout", "alphabet"), _indicators, maps.Indicators)
register("nearest", attributes("layout", "alphabet", "inputs", "description"), _nearest, Interpolants)
register("feature table", _table_fields, _table, maps.Table)
register("named kernel", _named_fields, _named, NamedKernel)
register("kernel", _kernel_fields, _kernel, KernelColumns, KernelMap, RecalledColumns, RecalledKernel)
register("own features", _own_fields, _own, subclasses_of=maps.FeatureMap)
