"""The kinds that a file can be: a hyperplane, or a solution."""

import dataclasses
import math
from functools import partial
from typing import Any

import numpy as np

from ..model.densities import Density
from ..model.distributions import Distribution
from ..model.interval import Interval
from ..model.maps import FeatureMap, Indicators, Table
from ..model.points import Alphabet
from ..numerics.floats import ROUNDING, Array
from ..programs.quantity import Quantity
from ..results.certificate import Bounds, Certificate
from ..results.hyperplane import Hyperplane, LogHyperplane, PathHyperplane
from ..results.solution import Attempt, Solution
from .codec import Fields, Loading, Number, Saving, all_of, attributes, numbers, register, require
from .features import width_of
from .recalled import same_points

STATUSES = ("optimal", "unattained", "infinite", "inseparable", "inaccurate")
COARSE = 2.0**10  # a saved centre keeps about one part in this many
AGREEMENT = 1e-6  # between a saved result and the one that its certificate gives


def _fields_of(given: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(given)]


def _hyperplane_fields(plane: Hyperplane, saving: Saving) -> Fields:
    saving.widths[id(plane.features)] = len(plane.normal)
    for members in list(saving.members.values())[:1]:  # pickling parts a class's features from its hyperplane's
        saving.tables.setdefault(id(plane.features), saving.tables[id(members.limits.features)])
    fields = attributes(*_fields_of(plane))(plane, saving)
    is_no_secret = isinstance(plane.features, Indicators | Table) or isinstance(plane, LogHyperplane) or plane.null
    return fields if saving.with_data or is_no_secret else fields | _off_the_data(plane)


def _off_the_data(plane: Hyperplane) -> Fields:
    """A solution measures from one of its rows. Deciding needs that only roughly, and only far from the origin."""
    with np.errstate(all="ignore"):
        step = np.fmax(COARSE * abs(plane.level) / abs(plane.normal), abs(plane.centre) / COARSE)
        step = 2 ** np.ceil(np.log2(step))
        centre = np.where(plane.normal == 0, 0.0, np.nan_to_num(np.round(plane.centre / step) * step))
    moved = plane.centre - centre
    level = plane.level + float(plane.normal @ moved)
    is_tie = abs(level) <= ROUNDING * (abs(plane.normal) @ abs(moved) + abs(plane.level)) < math.inf
    return {"centre": centre, "level": 0.0 if is_tie else level}


def _hyperplane(
    type_: Any,
    _: Loading,
    features: FeatureMap,
    normal: np.ndarray,
    centre: np.ndarray,
    level: Number,
    labels: np.ndarray,
    null: Alphabet | Interval | Density | None,
    alternative: Alphabet | Interval | None,
    **own: Any,
) -> Hyperplane:
    normal, centre = (numbers(each, width_of(features)) for each in (normal, centre))
    require(labels.shape == (2,), "a hyperplane has two labels")
    is_on_a_line = isinstance(null, Interval | Density) or isinstance(alternative, Interval)
    require(not is_on_a_line or features.layout.width is None, "an interval's points are single numbers")
    constants = [own.get(name, 0.0) for name in ("cutoff", "power", "lead")] + [level, *own.get("factors", ())]
    require(not np.isnan(all_of(Number, constants)).any(), "a threshold is a number")
    all_of(Alphabet | None, [own.get("moves")])
    return type_(features, normal, centre, float(level), labels, null, alternative, **own)


def _solution_fields(solution: Solution, saving: Saving) -> Fields:
    certificate = solution.certificate
    own = [name for name in _fields_of(solution) if name not in _fields_of(Solution)]
    saving.dual = certificate.dual
    return {
        **attributes("status", "value", "lower", "upper")(solution, saving),
        "tol": certificate.tol,
        "message": solution.message,
        "problem": solution.quantity,
        "certificate": attributes("primal", "dual", "face", "exact", "residuals", "convention")(certificate, saving),
        "hyperplane": solution.hyperplane,
        "witnesses": list(solution.witnesses),
        "least_favourable": list(solution.least_favourable),
        "extras": attributes(*own)(solution, saving),
        "attempts": [attempt._asdict() for attempt in solution.attempts],
        "seconds": solution.seconds,
    }


def _solution(
    _: Loading,
    status: str,
    value: Number,
    lower: Number,
    upper: Number,
    tol: Number,
    message: str,
    problem: Quantity,
    certificate: dict,
    hyperplane: Hyperplane | None,
    witnesses: list,
    least_favourable: list,
    extras: dict,
    attempts: list,
    seconds: Number,
) -> Solution:
    require(status in STATUSES, f"the status is one of {STATUSES}")
    require(not np.isnan([value, lower, upper]).any() and 0 < tol < math.inf, "the claim is made of numbers")
    found = Certificate(float(lower), float(upper), quantity=problem, tol=float(tol), **certificate)
    all_of(dict, [found.primal, found.dual, found.residuals, found.exact or {}])
    all_of(Number, list(found.residuals.values()))
    for field in (field for field in dataclasses.fields(problem.solution_type) if field.name in extras):
        all_of(Number if field.type == "float" else np.ndarray, [extras[field.name]])
    require(isinstance(found.convention, str) and attempts, "a solution says how it was found")
    all_of(str, [attempt[name] for attempt in attempts for name in ("solver", "form", "solver_status", "status")])
    return problem.solution_type(
        name=problem.name,
        value=float(value),
        status=status,
        message=message,
        hyperplane=hyperplane,
        witnesses=all_of(Distribution, witnesses),
        least_favourable=all_of(Distribution, least_favourable),
        certificate=found,
        attempts=tuple(Attempt(**attempt) for attempt in attempts),
        seconds=seconds,
        **extras,
    )


def unfounded(solution: Solution) -> str | None:
    """The first of its results that its certificate does not give. A proof must not vouch for another hyperplane."""
    quantity, regime = solution.quantity, solution.status.replace("inaccurate", "optimal")
    bounds = Bounds(solution.lower, solution.upper, solution.value, regime)
    with np.errstate(all="ignore"):
        given = quantity.interpret(quantity.method.found(solution.certificate.evidence, bounds))
        return next((name for name, true in given.items() if not _agree(getattr(solution, name), true)), None)


def _agree(saved: Any, true: Any) -> bool:
    if saved is true or true is None or saved is None:
        return saved is true
    if isinstance(true, tuple):
        return len(saved) == len(true) and all(map(_agree, saved, true))
    if isinstance(true, Distribution):
        tables = (getattr(law, "table", None) for law in (saved, true))  # a chain's
        return _agree(saved.weights, true.weights) and same_points(saved.points, true.points) and _agree(*tables)
    if isinstance(true, Alphabet):
        return isinstance(saved, Alphabet) and same_points(saved.symbols, true.symbols)
    if isinstance(true, Interval):
        return bool(saved == true)
    if not isinstance(true, Hyperplane):
        return np.shape(saved) == np.shape(true) and _close(saved, true, np.max(np.abs(true), initial=0.0))
    if type(saved) is not type(true) or not _same_features(saved.features, true.features):
        return False
    moved = saved.centre - true.centre
    others = set(_fields_of(true)) - {"features", "normal", "centre", "level", "labels"}
    is_named_later = true.labels.dtype == bool and saved.labels.dtype != bool  # as the command line does
    size = abs(true.level) + abs(true.normal) @ (abs(moved) + AGREEMENT * abs(true.centre))
    return (
        _close(saved.normal, true.normal, abs(true.normal) + AGREEMENT * abs(true.normal).max())
        and _close(saved.level + saved.normal @ moved, true.level, size)
        and (is_named_later or np.array_equal(saved.labels, true.labels))
        and all(_agree(getattr(saved, name), getattr(true, name)) for name in others)
    )


def _same_features(saved: Any, true: Any) -> bool:
    """They are the same if they would be written alike, with their values at the problem's points."""

    def written(features: Any) -> Any:
        saving = Saving(with_data=True, shares=False)
        saving.tables[id(features)] = [points for points, _ in getattr(true, "values", ())]
        saving.widths[id(features)] = width_of(features)
        return saving.encode(features)

    return saved is true or written(saved) == written(true)


def _close(saved: Any, true: Any, size: Array | float) -> bool:
    return bool(np.all((saved == true) | (abs(saved - true) <= AGREEMENT * np.nan_to_num(size, posinf=0.0))))


register("hyperplane", _hyperplane_fields, partial(_hyperplane, Hyperplane), Hyperplane)
register("log hyperplane", _hyperplane_fields, partial(_hyperplane, LogHyperplane), LogHyperplane)
register("path hyperplane", _hyperplane_fields, partial(_hyperplane, PathHyperplane), PathHyperplane)
register("solution", _solution_fields, _solution, subclasses_of=Solution)
