"""The kinds for the user's constraints and penalties, which are already numbers."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..forms import terms as forms
from ..forms.conic import ConicTerm
from ..forms.reading import tagged
from .codec import Fields, Loading, Number, Saving, all_of, attributes, numbers, register, require

CONES = ("zero", "nonneg", "soc", "psd", "exp", "pow")


def _term(
    type_: Any, _: Loading, matrix: csr_array | None, offset: np.ndarray, size: Number, order: Number
) -> forms.Term:
    offset = numbers(offset, None if matrix is None else matrix.shape[0])
    require(0 <= size < math.inf and order in forms.DUAL_ORDER, "a term is convex")
    require(len(offset) == 1 if type_ is forms.Affine else len(offset), "a term has the right number of rows")
    return type_(matrix, offset, float(size), float(order))


def _conic_fields(term: ConicTerm, _: Saving) -> Fields:
    cones = [list(cone) for cone in term.cones]
    return {"width": len(term.offset), "A": csr_array(term.A), "b": term.b, "c": term.c, "cones": cones}


def _conic(_: Loading, width: int, A: csr_array, b: np.ndarray, c: np.ndarray, cones: list) -> ConicTerm:
    listed = tuple((name, int(rows), float(power)) for name, rows, power in cones)
    require(all(name in CONES and rows > 0 for name, rows, _ in listed), "each cone is a known one")
    require(sum(rows for _, rows, _ in listed) == A.shape[0] and 0 < width <= A.shape[1], "the cones fit their matrix")
    return ConicTerm(None, np.zeros(width), A=A, b=numbers(b, A.shape[0]), c=numbers(c, A.shape[1]), cones=listed)


def of_width(listed: Sequence[Any], width: int) -> tuple[forms.Term, ...]:
    found = all_of(forms.Term, list(listed))
    widths = {len(term.offset) if term.matrix is None else term.matrix.shape[1] for term in found}
    require(widths <= {width}, f"each term takes {width} entries")
    return found


def _restriction(_: Loading, terms: list, inside: dict) -> forms.Penalty:
    return forms.Penalty(tagged(all_of(forms.Term, terms)), {name: numbers(at, None) for name, at in inside.items()})


for _type in (forms.Nonnegative, forms.Zero, forms.Ball, forms.Norm, forms.Square, forms.Affine):
    register(_type.kind, attributes("matrix", "offset", "size", "order"), partial(_term, _type), _type)
register("conic", _conic_fields, _conic, ConicTerm)
register("restriction", lambda h, _: {"terms": list(h.terms), "inside": h.inside}, _restriction, forms.Penalty)
