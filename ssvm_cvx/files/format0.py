"""Format 0: the pickles of release 0.1.0. Nothing else in the package knows what they held.

Each of its classes is read as an inert record. Those that users held then become today's objects, built again from
the user's own inputs. That happens as each is read, so they may sit in any container.
"""

import dis
import io
import math
import pickle
import time
import types
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .. import detection, estimators, features, streams
from ..detection.rates import ErrorRates, RocCurve
from ..detection.result import NullDistribution
from ..errors import InaccurateWarning, InputError, SolveError
from ..hypotheses.moment_class import MomentClass
from ..model import kernel, maps
from ..model.distributions import Distribution, samples
from ..model.interval import Interval
from ..model.labelled import Classes
from ..model.points import Alphabet, Layout, as_points, take
from ..model.polynomial import Polynomial
from ..numerics.cloud import uniform
from ..programs.attempts import Outcome, assemble
from ..programs.audit import Audit
from ..programs.program import Program
from ..quantities import chernoff, divergence, exponent, max_margin, soft_margin, variation
from ..quantities.assumptions import Assumptions
from ..quantities.curve import ExponentCurve
from ..quantities.robust_divergence import RobustDivergence
from ..quantities.robust_exponent import RobustExponent
from ..results.certificate import Bounds, Certificate, Evidence
from ..results.hyperplane import Hyperplane, LogHyperplane
from ..results.solution import Attempt, Solution

OLD_PACKAGES = {"detection", "model", "numerics", "programs", "results", "solvers", "streams"}
OWN_CLOSURES = ("named_kernel.<locals>", "Transformer.__init__.<locals>")
UNCHANGED = {kind.__name__: kind for kind in (Attempt, Interval, InputError, SolveError)} | {
    name: getattr(features, name) for name in ("linear", "polynomial", "indicators", "kernel")
}
_PLANES: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # by its new certificate, a solution's old hyperplane


class _RecentError(Exception):
    """The pickle is today's, and needs no migration."""


def migrated(data: bytes) -> Any:
    data = zlib.decompress(data, 32 + zlib.MAX_WBITS) if data[:1] in b"x\x1f" else data  # as joblib compresses
    try:
        found = _unpickled(data)
    except _RecentError:
        return _unpickled(data, is_old=False)
    except (ImportError, AttributeError) as error:
        raise InputError(f"it needs code that is not here ({error}): open it where that can be imported.") from error
    if isinstance(found, _Record):
        raise InputError(f"it holds a {type(found).__name__}, which was private to release 0.1.0: compute it again.")
    return _certificate(found) if isinstance(found, Certificate) else found


class _Record:
    _map_rows = object  # stands for the one bound method that was pickled

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, tuple):
            raise _RecentError
        vars(self).update(_unpickled(state) if isinstance(state, bytes) else state)


class _OldNames:
    stack: list[Any]
    memo: dict[int, Any]

    def build(self, usual: Callable[[Any], None]) -> None:
        usual(self)
        if isinstance(old := self.stack[-1], _Record) and (convert := CONVERTERS.get(type(old).__name__)):
            self.stack[-1] = new = convert(old)
            self.memo.update({key: new for key, held in self.memo.items() if held is old})

    def find_class(self, module: str, name: str) -> Any:
        package, inner, *_ = *module.split("."), ""
        today = partial(super().find_class, module, name)  # type: ignore[misc]
        if package == "cloudpickle" and name in CLOSURES:
            return partial(CLOSURES[name], today())
        if package != "ssvm_cvx":
            return today()
        if inner not in OLD_PACKAGES and module.count(".") > 1:
            raise _RecentError
        if inner == "streams" and name != "StreamingExponent":
            return today()
        return UNCHANGED.get(name) or type(name, (_Record,), {"__new__": lambda cls, *_: object.__new__(cls)})


def _unpickled(data: bytes, is_old: bool = True) -> Any:
    base: Any = pickle._Unpickler  # the one written in Python, whose steps can be changed
    arguments: tuple[Any, ...] = (io.BytesIO(data),)
    if b"joblib.numpy_pickle" in data:
        from joblib.numpy_pickle import NumpyUnpickler as base  # type: ignore[no-redef]

        arguments = ("", *arguments, None)
    if not is_old:
        return base(*arguments).load()
    steps = base.dispatch | {pickle.BUILD[0]: partial(_OldNames.build, usual=base.dispatch[pickle.BUILD[0]])}
    return type("Unpickler", (_OldNames, base), {"dispatch": steps})(*arguments).load()


# Our own closures were pickled as bytecode. Only their variables are read, so any Python can open them.


def _code(*parts: Any) -> Any:
    if parts[12].startswith(OWN_CLOSURES):
        return _Record(*parts[-2])
    if dis.opmap["RESUME"] not in parts[6][::2] or not set(parts[6][::2]) <= set(dis.opmap.values()):
        raise InputError(f"it holds your function {parts[12]} as another Python's bytecode: open it with that Python.")
    return types.CodeType(*parts)


def _closure_state(usual: Any, function: Any, state: Any) -> None:
    if not isinstance(function, _Record):
        return usual(function, state)
    cells = (cell.cell_contents for cell in state[1]["__closure__"] or ())
    return vars(function).update(zip(function.arguments, cells, strict=True))


CLOSURES: dict[str, Any] = {
    "_builtin_type": lambda usual, name: _code if name == "CodeType" else usual(name),
    "_make_function": lambda usual, code, *rest: (
        _Record(*code.arguments) if isinstance(code, _Record) else usual(code, *rest)
    ),
    "_function_setstate": _closure_state,
}


def _as(kind: type, old: Any, **changes: Any) -> Any:
    new: Any = object.__new__(kind)
    vars(new).update(vars(old) | changes)
    return new


def _layout(old: Any) -> Layout:
    if hasattr(old, "kinds"):
        raise _RecentError
    return Layout(old.width, old.columns)


def _distribution(old: Any) -> Distribution:
    if hasattr(old, "complete"):
        raise _RecentError
    weights = uniform(old.weights) if isinstance(old.weights, int) else old.weights
    return Distribution(as_points(old.points, "the points"), weights, old.n, old.on_alphabet)


def _alphabet(old: Any) -> Alphabet:
    new = Alphabet(as_points(old.symbols, "the symbols"))
    if len(new) < len(old.symbols) and new.is_numeric:  # 0.1 + 0.2 and 0.3 were two symbols, and keep their places
        new._keys.places, new.first, new.symbols = new.first, np.arange(len(old.symbols)), old.symbols
    return new


def _kernel_map(old: Any) -> kernel.KernelMap:
    if isinstance(own := old.function, _Record):
        old.function = kernel.NamedKernel(*(vars(own)[name] for name in ("kind", "gamma", "degree", "coef0")))
    return _as(kernel.KernelMap, old, inputs=None)


def _moment_class(old: Any) -> MomentClass:
    lower, upper = (values if names is None else dict(zip(names, values, strict=True)) for names, values in old._given)
    given = {"moments": lower} if old._exact else {"lower": lower, "upper": upper}
    if old.members is None or getattr(old, "why_empty", None):  # with no members, every divergence is infinite
        return MomentClass(old.features, support="observed", **given)
    bound = old.members.limits.features  # the multipliers are about this very basis
    law = None if old.members.known is None else _member(old.members)
    new = MomentClass(bound, support=old.support, **given) if law is None else MomentClass.of(law, bound)
    new.features = old.features
    return new


def _member(old: Any) -> Distribution | None:
    """A law with the moments of `MomentClass.of`, which kept only where its own law had mass."""
    limits, seen = old.limits, np.bincount(old.known, minlength=len(old.points))
    law = Distribution(old.points, seen / seen.sum(), int(seen.sum()))
    rows = limits.features.rows(take(old.points, seen > 0)) - limits.centre - limits.shift
    if (abs(law.weights[seen > 0] @ rows) <= 1e-15 * (law.weights[seen > 0] @ abs(rows))).all():
        return law
    with suppress(SolveError):
        origin, weights = samples(0 * rows[:1]), np.zeros(len(seen))
        for tilted in divergence.mismatched_divergence(origin, samples(rows), features.linear()).solve().witnesses:
            weights[seen > 0] = tilted.weights
            return Distribution(old.points, weights)
    return None


def _two_laws(kind: Any, old: Any) -> Any:
    return kind(*(side.law for side in old.sides), old.features, getattr(old, "eta", None), old.ridge)


def _classes(old: Any) -> Classes:
    return Classes(old.labels, [side.law for side in old.sides], old.masks, old.row_weights)


def _robust_divergence(old: Any) -> RobustDivergence:
    """An "observed" class would tie its features to the points afresh, and so part from the hyperplane's."""
    given = old.moment_class
    return RobustDivergence(given if given.members else _as(MomentClass, given, features=old.features), old.law)


def _solution(old: Any) -> Solution:
    """The bracket is always found again, because that release could certify a wrong one."""
    claim, quantity, last = old.certificate, old.certificate.quantity, old.attempts[-1]
    is_certified, gap = old.status != "inaccurate", claim.upper - claim.lower
    tol = max(1e-6, 2 * gap / old.value) if is_certified and 1e-12 < gap < old.value else 1e-6  # it was not kept

    def made(evidence: Evidence, bounds: Bounds) -> Solution:
        ran = last._replace(status=quantity.method.status(bounds, tol), lower=bounds.lower, upper=bounds.upper)
        return assemble(quantity, Outcome(ran, evidence, bounds), [*old.attempts[:-1], ran], time.perf_counter(), tol)

    def attempts() -> Iterator[Solution]:
        """Its own points; its primal point with a new dual one; and new points."""
        judged, again = partial(quantity.method.judge, is_ours=True, tol=tol), None
        with suppress(ValueError, LookupError, TypeError):  # an interval's grid has changed
            yield made(*judged(Evidence(claim.primal, claim.dual, claim.face)))
        with suppress(SolveError):
            again = Program(quantity).solve(tol=tol)
        if again is not None:
            with suppress(ValueError, LookupError, TypeError):
                yield made(*judged(again.certificate.evidence._replace(primal=claim.primal, exact=None)))
            yield again

    def stands(new: Solution) -> bool:
        room = tol * abs(new.value) + quantity.absolute_tolerance if new.value < math.inf else 0.0
        is_close = new.lower - room <= old.value <= new.upper + room
        return not is_certified or (is_close and new.status != "inaccurate")

    new = made(Evidence(), Bounds())
    with np.errstate(all="ignore"):
        for new in attempts():
            if stands(new):
                break
    _PLANES[new.certificate] = old.hyperplane
    if not stands(new):
        note = f"Release 0.1.0 gave {old.value:.9g} ({old.status}), which does not hold up: this is a new answer."
        warnings.warn(f"{old.name} is {new.value:.9g} ({new.status}). {note}", InaccurateWarning, stacklevel=1)
        return replace(new, message=f"{note} {new.message}")
    value = old.value if new.lower <= old.value <= new.upper else new.value
    return replace(new, value=value, hyperplane=old.hyperplane, seconds=old.seconds)


def _certificate(old: Certificate) -> Certificate:
    """One that was pickled without its solution."""
    ran = Attempt("NEWTON", "primal", "finished", None, "optimal", old.lower, old.upper, 0, 0.0, 0.0)
    status = "optimal" if old.upper <= old.lower * (1 + 1e-6) + 1e-12 else "inaccurate"
    rest = {"name": old.quantity.name, "status": status, "hyperplane": None, "seconds": 0.0}  # type: ignore[attr-defined]
    return _solution(types.SimpleNamespace(certificate=old, value=old.lower, attempts=[ran], **rest)).certificate


def _estimator(kind: type, old: Any) -> Any:
    vars(old).pop("_sklearn_version", None)
    if kind is estimators.SSVMClassifier and hasattr(old, "solution_"):
        old._plane = _PLANES[old.solution_.certificate]  # the held-out scores are this function's
    return _as(kind, old, class_weight=None)


def _universal_test(old: Any) -> Any:
    stated = {"ridge": old.ridge, "calibration": old.calibration, "eta": old.eta, "resamples": old.resamples}
    new = detection.UniversalTest(old.null, old._pooled_features, old.alpha, old._seed, independent=True, **stated)
    new._seed = old._seed
    return new


def _universal_result(old: Any) -> Any:
    verdict = {name: getattr(old, name) for name in ("statistic", "pvalue", "reject")}
    new = old.test.test(old.sample)
    if not np.allclose(list(verdict.values()), [getattr(new, name) for name in verdict]):
        warnings.warn(f"the test was run again, and its result has changed. Release 0.1.0 had {verdict}.", stacklevel=1)
    return new


SAME_FIELDS = (
    *(maps.Linear, maps.Indicators, maps.Table, maps.Function, Polynomial),
    *(Hyperplane, LogHyperplane, ExponentCurve, Audit, Assumptions, ErrorRates, RocCurve, NullDistribution),
    *(Certificate, streams.StreamingExponent),
)
CONVERTERS: dict[str, Callable[[Any], Any]] = {
    **{kind.__name__: partial(_as, kind) for kind in SAME_FIELDS},
    "Layout": _layout,
    "Alphabet": _alphabet,
    "Distribution": _distribution,
    "StoredSamples": lambda old: samples(old.source.array),  # a witness is found again from the certificate
    "Interpolants": partial(_as, kernel.Interpolants, inputs=None),
    "KernelMap": _kernel_map,
    "Transformer": lambda old: maps.Transformer(old.layout, old.function.fitted),
    "MomentClass": _moment_class,
    "Divergence": partial(_two_laws, divergence.Divergence),
    "Exponent": partial(_two_laws, exponent.Exponent),
    "Chernoff": partial(_two_laws, chernoff.Chernoff),
    "Variation": partial(_two_laws, variation.Variation),
    "MaxMargin": lambda old: max_margin.MaxMargin(_classes(old), old.features),
    "SoftMargin": lambda old: soft_margin.SoftMargin(_classes(old), old.features, old.C),
    "RobustDivergence": _robust_divergence,
    "RobustExponent": lambda old: RobustExponent(old.classes[0], old.classes[1], old.eta),
    "Program": lambda old: Program(old._quantity),
    **dict.fromkeys(("Solution", "ExponentSolution", "MarginSolution", "VariationSolution"), _solution),
    **{name: partial(_estimator, getattr(estimators, name)) for name in estimators.__all__},
    "UniversalTest": _universal_test,
    "UniversalResult": _universal_result,
}
