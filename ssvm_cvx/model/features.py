"""Function classes. Each factory also takes a callable, a table or a scikit-learn transformer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.floats import Array, smallest
from .checks import floats, is_pandas, random_generator, scalar, whole_number
from .distributions import Distribution, StoredSamples, as_alphabet, samples
from .encoding import EncodedPolynomial, Encoding, encoding
from .frames import from_any_library
from .kernel import DEFAULT_LANDMARKS, MAX_EXACT, Interpolants, Kernel, KernelMap, NamedKernel, arguments
from .maps import FeatureMap, Function, Indicators, Linear, Table, Transformer
from .points import Alphabet, Layout, Points, join, take
from .polynomial import Polynomial
from .transformers import guarded, is_transformer, needs_fitting


@dataclass(frozen=True)
class Setting:
    """What a class of functions may depend on."""

    laws: Mapping[str, Distribution]
    layout: Layout
    span_only: bool  # the program has no norm on the coefficients, so any basis will do
    complete: bool = True  # False if the laws are previews of stored samples
    centre_dates: bool = False

    def supports(self) -> list[Points]:
        return [self.layout.conform(law.support, name) for name, law in self.laws.items()]

    @cached_property
    def inputs(self) -> Linear:
        """The points' columns as numbers."""
        return encoding(self.laws, self.layout, self.centre_dates)

    def tables(self) -> list[Array]:
        return [self.inputs.rows(law.support, name) for name, law in self.laws.items()]

    def alphabet(self) -> Alphabet:
        return Alphabet(join([self.layout.conform(law.points, name) for name, law in self.laws.items()]))


class Features(ABC):
    """A class of functions that is not yet tied to any points."""

    @abstractmethod
    def bind(self, setting: Setting) -> FeatureMap: ...


@dataclass(frozen=True)
class linear(Features):
    """The points' own columns. Words are one-hot encoded, and dates and durations are counted in days."""

    def bind(self, setting: Setting) -> FeatureMap:
        return setting.inputs


@dataclass(frozen=True)
class polynomial(Features):
    """Every monomial of degree 1 to `degree`, with no constant term."""

    degree: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "degree", whole_number(self.degree, "degree"))

    def bind(self, setting: Setting) -> FeatureMap:
        inputs, layout = setting.inputs, setting.layout
        if isinstance(inputs, Encoding):
            layout = Layout(len(inputs.labels), tuple(f"({name})" if " " in name else name for name in inputs.labels))
        Polynomial.check(layout, self.degree, sum(map(len, setting.laws.values())))
        monomials = Polynomial(layout, self.degree)
        if setting.span_only and self.degree > 1:
            monomials = monomials.recentred(setting.tables())
        return EncodedPolynomial(inputs, monomials) if isinstance(inputs, Encoding) else monomials


@dataclass(frozen=True)
class indicators(Features):
    """Every function of the symbol, so that D^MM is the Kullback–Leibler divergence."""

    def bind(self, setting: Setting) -> FeatureMap:
        return Indicators(setting.layout, setting.alphabet())


@dataclass(frozen=True)
class kernel(Features):
    """The functions of a kernel: "rbf", exp(−γ‖x − y‖²); "poly", (γ x·y + coef0)^degree; or a callable k(X, Y).

    γ defaults to 1/(columns × the variance of the data), as in scikit-learn's SVC. A margin is exact on any
    number of points. Other programs are exact on up to 3,000 distinct points, and beyond that use 500 of them as
    landmarks. `landmarks` sets their number, or gives them.
    """

    kind: str | Kernel = "rbf"
    gamma: float | None = None
    landmarks: Any = None
    degree: int = 3
    coef0: float = 1.0
    random_state: Any = 0

    def __post_init__(self) -> None:
        if not callable(self.kind) and self.kind not in ("rbf", "poly", "polynomial"):
            raise InputError(f"kernel must be 'rbf', 'poly' or a callable k(X, Y), not {self.kind!r}.")
        if isinstance(self.gamma, str) and self.gamma == "scale":  # SVC's name for the default
            object.__setattr__(self, "gamma", None)
        if self.gamma is not None:
            scalar(self.gamma, "gamma", positive=True)
        if np.isscalar(self.landmarks):
            whole_number(self.landmarks, "landmarks")
        whole_number(self.degree, "degree")
        scalar(self.coef0, "coef0")

    def bind(self, setting: Setting) -> FeatureMap:
        setting = replace(setting, centre_dates=True)  # or the years since 1970 would set γ
        layout, pooled = setting.layout, join(setting.supports())
        alphabet = Alphabet(pooled)
        if callable(self.kind):
            function, inputs = self.kind, None
        else:
            function, inputs = NamedKernel(self.kind, self._gamma(setting), self.degree, self.coef0), setting.inputs
        title = "the kernel" if callable(self.kind) else f"the {self.kind} kernel"
        if self.landmarks is not None and not np.isscalar(self.landmarks):
            landmarks = layout.read(self.landmarks, "landmarks")
            return KernelMap(layout, function, landmarks, f"{title}, on {len(landmarks):,} landmarks", inputs)
        count = whole_number(
            self.landmarks or (len(alphabet) if len(alphabet) <= MAX_EXACT else DEFAULT_LANDMARKS), "landmarks"
        )
        if count < len(alphabet) or not setting.complete:
            count = min(count, len(alphabet))
            # Sorted first, so that the choice does not depend on the order of the rows.
            symbols = arguments(alphabet.symbols, "the points", inputs)
            symbols = symbols.astype(str) if symbols.dtype.kind == "O" else symbols
            chosen = random_generator(self.random_state).choice(np.lexsort(symbols.T), count, replace=False)
            landmarks = take(alphabet.symbols, chosen)
            return KernelMap(layout, function, landmarks, f"{title}, on {count:,} landmarks", inputs)
        description = f"{title}, exact on {len(alphabet):,} points"
        # With no norm even the weakest eigenfunction counts in full, and a Gram matrix has rounded it away.
        if setting.span_only and self.kind == "rbf":
            return Interpolants(layout, alphabet, description, inputs)
        if setting.span_only and not callable(self.kind) and self.coef0 > 0:
            if math.comb(len(setting.inputs.names(0)) + self.degree, self.degree) <= MAX_EXACT:
                monomials = polynomial(self.degree).bind(setting)
                monomials.description = description
                return monomials
        return KernelMap(layout, function, alphabet.symbols, description, inputs)

    def _gamma(self, setting: Setting) -> float:
        if self.gamma is not None:
            return self.gamma
        weights = np.concatenate([law.weights[law.weights > 0] * (law.n or 1) for law in setting.laws.values()])
        pooled = np.concatenate(setting.tables())
        mean = np.average(pooled.mean(axis=1), weights=weights)
        return 1 / (pooled.shape[1] * float(np.average(((pooled - mean) ** 2).mean(axis=1), weights=weights)) or 1.0)


def for_margins(features: Any, X: Any) -> Any:
    """The features of a margin on X. As in SVC, the default γ counts each row once, whatever its weight."""
    if isinstance(features, kernel) and features.gamma is None and not callable(features.kind):
        law = samples(X)
        return replace(
            features, gamma=features._gamma(Setting({"X": law}, Layout.of(law.points), False, centre_dates=True))
        )
    return linear() if features is None else features


def bind(features: Any, laws: Mapping[str, Distribution], *, span_only: bool = False) -> FeatureMap:
    """Tie any kind of features to the points of the named laws."""
    if isinstance(features, FeatureMap):
        return features
    seen = {name: law.preview if isinstance(law, StoredSamples) else law for name, law in laws.items()}
    complete = all(len(seen[name]) == len(law) for name, law in laws.items())
    setting = Setting(seen, Layout.of(*(law.points for law in seen.values())), span_only, complete)
    if isinstance(features, Features):
        return features.bind(setting)
    if isinstance(features, type):
        raise InputError(f"features is the class {features.__name__}: call it, as in {features.__name__}().")
    if is_transformer(features):
        return _bind_transformer(features, setting)
    if callable(features):
        return Function(setting.layout, features)
    if isinstance(features, str) or not (isinstance(features, Sequence | Mapping) or hasattr(features, "shape")):
        raise InputError(
            f"features is {features!r}: pass features.linear(), polynomial(), indicators() or kernel(), "
            "or a callable, a table or a scikit-learn transformer."
        )
    return _bind_table(features, setting)


def _bind_transformer(transformer: Any, setting: Setting) -> Transformer:
    """One that is not fitted yet is cloned, and fitted to the pooled points, with the number of their law as y."""
    pooled = join(parts := setting.supports())
    if needs_fitting(transformer):
        from sklearn.base import clone

        y = np.repeat(np.arange(len(parts)), list(map(len, parts))) if len(parts) > 1 else None
        guarded(fitted := clone(transformer), "fit")(pooled, y)
    else:
        fitted = deepcopy(transformer)
    return Transformer(setting.layout, fitted, pooled if setting.complete else None)


def _bind_table(table: Any, setting: Setting) -> Table:
    symbols = labels = None
    if isinstance(table, Mapping):
        symbols, table = list(table), list(table.values())
    elif is_pandas(table, "DataFrame") or is_pandas(table, "Series"):
        symbols, labels = table.index, getattr(table, "columns", None)
    elif is_pandas(table := from_any_library(table), "DataFrame"):  # other libraries' frames have no index
        labels = table.columns
    rows = floats(table, "the feature table")
    if rows.ndim not in (1, 2) or not rows.size:
        raise InputError(f"the feature table has shape {rows.shape}: give one row of features for each symbol.")
    rows = rows.reshape(len(rows), -1).copy()
    if symbols is not None:
        name = "the feature table's index"
        return Table(setting.layout, Alphabet(setting.layout.conform(as_alphabet(symbols, name), name)), rows, labels)
    numbered, laws = Alphabet(np.arange(len(rows))), list(setting.laws.values())
    if all(smallest(numbered.locate(law.points)) >= 0 for law in laws):
        if max(map(len, laws)) < len(rows) and all(
            law.on_alphabet and Alphabet(law.points).is_numbered for law in laws
        ):
            raise InputError(
                f"the feature table has {len(rows)} rows but the alphabet has {max(map(len, laws))} symbols: "
                "give one row for each symbol."
            )
        return Table(setting.layout, numbered, rows, labels)
    listed = [
        np.asarray(setting.layout.conform(law.points, name)) for name, law in setting.laws.items() if law.on_alphabet
    ]
    if not listed or len(listed[0]) != len(rows) or not all(np.array_equal(listed[0], other) for other in listed):
        raise InputError(
            f"the feature table's {len(rows)} rows cannot be matched to the symbols, which are neither "
            f"0..{len(rows) - 1} "
            "nor one alphabet of that length in one order: use a DataFrame indexed by symbol."
        )
    return Table(setting.layout, Alphabet(listed[0]), rows, labels)
