"""Between objects and JSON. An object is its `kind` and its fields, and only registered kinds are ever built.

To add a kind, register a function that gives its fields and one that builds it from them. The builder's annotations
are checked against what the file holds.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..model.points import Points
from ..numerics.floats import Array
from .archive import Archive, packed

Fields = dict[str, Any]
SOLVE = 250_000  # the cells that we charge for a step that runs a solver, so that time is limited too
LARGEST_WHOLE = 2**53  # many JSON readers round larger ones


class TooLargeError(InputError):
    """A small file can describe a vast problem."""


class Kind(NamedTuple):
    name: str
    fields: Callable[[Any, "Saving"], Fields]
    build: Callable[..., Any]
    is_shared: bool  # written once, and then referred to


BY_NAME: dict[str, Kind] = {}
BY_TYPE: dict[type, Kind] = {}
FALLBACKS: dict[type, Kind] = {}  # for any other subclass of these


def register(
    name: str,
    fields: Callable[[Any, "Saving"], Fields],
    build: Callable[..., Any],
    *types: type,
    subclasses_of: type | None = None,
    is_shared: bool = True,
) -> None:
    BY_NAME[name] = kind = Kind(name, fields, build, is_shared)
    BY_TYPE.update(dict.fromkeys(types, kind))
    if subclasses_of:
        FALLBACKS[subclasses_of] = kind


def attributes(*names: str) -> Callable[[Any, "Saving"], Fields]:
    return lambda given, _: {name: getattr(given, name) for name in names}


class As(NamedTuple):
    """A value that is written as the named kind, whatever its type."""

    kind: str
    value: Any


class Saving:
    def __init__(self, with_data: bool, shares: bool = True) -> None:
        self.with_data, self.shares = with_data, shares
        self.arrays: dict[str, bytes] = {}
        self.method: Any = None  # of the problem that is being written
        self.hypotheses: tuple[Any, ...] = ()  # its own
        self.dual: Mapping[str, Any] = {}  # its solution's dual point
        self.tables: dict[int, list[Points]] = {}  # by the id of a feature map, the points that the problem gives it
        self.widths: dict[int, int] = {}  # by the same id, where no points can show it
        self.members: dict[int, Any] = {}  # by the id of a moment class, that class on its points
        self._written: dict[int, tuple[Any, Fields]] = {}

    def encode(self, value: Any, at: str = "/content") -> Any:
        value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) and value.dtype.kind != "m" else value
        if value is None or type(value) in (bool, str) or (type(value) is int and abs(value) <= LARGEST_WHOLE):
            return value
        if type(value) is float and math.isfinite(value):
            return value
        if type(value) is list:
            return [self.encode(item, f"{at}/{index}") for index, item in enumerate(value)]
        if isinstance(value, Mapping):
            return {key: self.encode(item, f"{at}/{key}") for key, item in value.items()}
        if id(value) in self._written:
            return self._written[id(value)][1]
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufmM":
            name, self.arrays[name] = packed(value)
            self._written[id(value)] = value, (found := {"kind": "array", "file": name})
            return found
        kind, given = (BY_NAME[value.kind], value.value) if isinstance(value, As) else (_kind_of(value), value)
        if kind.is_shared and self.shares:
            self._written[id(value)] = value, {"kind": "same", "as": at}
        return {"kind": kind.name} | self.encode(kind.fields(given, self), at)


def _kind_of(value: Any) -> Kind:
    kind = BY_TYPE.get(type(value)) or next((k for base, k in FALLBACKS.items() if isinstance(value, base)), None)
    if kind is None:
        raise InputError(f"format 1 cannot write a {type(value).__name__} without code: use pickle for this one.")
    return kind


class Loading:
    def __init__(self, archive: Archive, features: Any, max_cells: float, needs_features: bool) -> None:
        self.archive, self.max_cells, self.needs_features = archive, max_cells, needs_features
        self.features, self.took_features = features, False  # the user's own function
        self._cells = -2 * archive.size  # a file pays for reading the numbers that it holds
        self._built: dict[str, Any] = {}

    def spend(self, cells: int) -> None:
        """Call this before making anything that may be larger than the file."""
        self._cells += cells
        if self._cells > self.max_cells:
            raise TooLargeError(
                f"it is oversized: its features would take more than {self.max_cells:,.0f} cells beyond the file's "
                "own. If you trust it, pass sv.load a larger max_cells."
            )

    def decode(self, node: Any, at: str = "/content") -> Any:
        if isinstance(node, list):
            return [self.decode(item, f"{at}/{index}") for index, item in enumerate(node)]
        if not isinstance(node, dict):
            return node
        fields = {key: self.decode(item, f"{at}/{key}") for key, item in node.items()}
        if (name := fields.pop("kind", None)) is None:
            return fields
        if name == "array":
            return self.archive.array(fields["file"])
        if name == "same":
            return self._built[fields["as"]]
        if name not in BY_NAME:
            raise InputError(f"{at} is of the kind {name!r:.40}, which is not known here: upgrade ssvm-cvx.")
        kind = BY_NAME[name]
        expected = inspect.get_annotations(getattr(kind.build, "func", kind.build))
        for key, value in fields.items():
            if (type_ := expected.get(key, Any)) is not Any and not _is_a(type_, value):
                raise ValueError(f"{at}/{key} cannot be a {type(value).__name__}")
        found = kind.build(self, **fields)
        if kind.is_shared:
            self._built[at] = found
        return found


def _is_a(type_: Any, value: Any) -> bool:
    return isinstance(value, type_) and (type_ is bool or not isinstance(value, bool))


Number = int | float


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"it is not so that {what}")


def numbers(array: Any, *shape: int | None, finite: bool = True) -> Array:
    """Floats of this shape, in which None is any length."""
    fits = array.ndim == len(shape) and all(want in (None, has) for want, has in zip(shape, array.shape, strict=True))
    require(fits and array.dtype.kind in "biuf", f"an array of {array.shape} is numbers in the shape {shape}")
    require(not finite or np.isfinite(array).all(), "an array is finite")
    return array.astype(float, copy=False)


def all_of(type_: Any, items: list[Any]) -> tuple[Any, ...]:
    require(all(isinstance(item, type_) for item in items), f"a list holds only {getattr(type_, '__name__', type_)}")
    return tuple(items)


def made(type_: type, **state: Any) -> Any:
    """An object whose constructor would need the data that it was fitted to."""
    found: Any = object.__new__(type_)
    vars(found).update(state)
    return found
