"""The commands that read a saved file."""

import re
import warnings
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..files import examined, load
from ..model.columns import MEASURED, WORDS, columns_of
from ..model.maps import FeatureMap
from ..results.hyperplane import Hyperplane
from ..results.markup import bracket, counted
from ..results.solution import Solution
from .report import REFUTED, SUCCEEDED, UNCERTIFIED, Report
from .table import Table, listed
from .values import read_column

STATUSES = {"proven": SUCCEEDED, "refuted": REFUTED, "unproven": UNCERTIFIED}


def check(options: Namespace) -> Report:
    solution, found = examined(options.saved)
    fields: dict[str, Any] = {"status": found.verdict, "lower": found.lower, "upper": found.upper}
    lines = [f"{found.verdict}: {found.reason}" if found.reason else found.verdict]
    if solution is not None:
        quantity, claimed = solution.quantity, bracket(solution.lower, solution.upper, 12)
        claim = {name: getattr(solution, name) for name in ("value", "lower", "upper", "status")}
        fields["claim"] = {"quantity": solution.name, **claim, "tol": solution.certificate.tol, **quantity.facts()}
        facts = [f"{name} = {value:g}" for name, value in quantity.facts().items()]
        if quantity.restriction:
            facts.append(f"a restriction of {counted(len(quantity.restriction.terms), 'term')}")
        lines += [
            f"  claim   {solution.name} = {solution.value:.12g} ({solution.status}), in {claimed}",
            f"  proved  {bracket(found.lower, found.upper, 12)}",
            *(f"  H{k}      {given!r}" for k, given in enumerate(quantity.hypotheses or quantity.laws)),
            f"  with    {', '.join([counted(quantity.shape[1], 'feature'), *facts])}",
        ]
    return Report("\n".join(lines), fields | {"reason": found.reason}, STATUSES[found.verdict])


def decide(options: Namespace) -> Report:
    saved = load(options.saved)
    plane = saved.hyperplane if isinstance(saved, Solution) else saved
    if plane is None:
        raise InputError(f"{options.saved} has no hyperplane to decide by, for its solution is {saved.status}.")
    table = Table(options.file, options)
    table.settle_empty_rows(keep=False)
    points = table.complete(_points(table, plane))
    table.note_dropped()
    h, names = plane(points), _names(plane)
    rows = pd.DataFrame({"row": points.index, "decision": [names[int(above)] for above in h > 0], "h": h})
    whole = names[replace(plane, labels=np.arange(2)).decide(points)]
    fields = {"h0": names[0], "h1": names[1], "sample": whole, "dropped_rows": table.dropped}
    text = whole if options.as_sample else rows.to_csv(index=False, lineterminator="\n").removesuffix("\n")
    return Report(text, fields | {"columns": list(points.columns), "rows": rows.to_dict("records")})


def _names(plane: Hyperplane) -> list[str]:
    """`solve --save` marks its labels with their sides."""
    labels = ["H0", "H1"] if plane.labels.dtype == bool else list(map(str, plane.labels))
    return [re.sub(rf"^H{k}: ", "", label) for k, label in enumerate(labels)]


def _points(table: Table, plane: Hyperplane) -> pd.DataFrame:
    """Each column is read as it was when the test was made, whatever these few rows look like."""
    layout = plane.features.layout
    if layout.columns is None:
        if len(names := table.chosen()) != (layout.width or 1):
            raise InputError(
                f"the test takes {counted(layout.width or 1, 'column')} with no names, and {table.path} has "
                f"{listed(names)}: list them in order with --columns."
            )
    elif table.options.columns or table.options.drop:
        raise InputError("--columns and --drop have no effect, for the test names its columns: leave them out.")
    else:
        names = [table.column(str(name), "the saved test") for name in layout.columns]
    columns, known = [], _known_words(plane.features)
    for at, (name, kind) in enumerate(zip(names, layout.kinds or [None] * len(names), strict=True)):
        is_words = kind is not None and kind not in MEASURED
        columns.append(_words(table, name, known.get(at)) if is_words else read_column(table, name, kind))
    return pd.concat(columns, axis=1, keys=layout.columns or names)


def _known_words(features: FeatureMap) -> dict[int, set[Any]]:
    if hasattr(features, "alphabet"):
        columns = enumerate(columns_of(features.alphabet.symbols))
        return {at: set(column.values) for at, column in columns if column.kind == WORDS}
    listed = getattr(getattr(features, "inputs", features), "words", ())
    return {at: set(words) for at, words in enumerate(listed) if words is not None}


def _words(table: Table, name: str, known: set[Any] | None) -> pd.Series:
    if known is None:
        return table.symbols(name)
    written = table.text(name)
    words = written.where(written.isin(known), table.symbols(name))
    if len(new := words[words.notna() & ~words.isin(known)]):
        where = f"{table.path}, column {name!r}"
        warnings.warn(f"{where}: the test never saw {listed(new.unique())} ({counted(len(new), 'row')}).", stacklevel=1)
    return words
