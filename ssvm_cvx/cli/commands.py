"""Each command: options and files in, library calls, and a report out."""

import dataclasses
import shlex
import sys
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ssvm_cvx as sv

from ..programs.comparison import UNSETTLED
from .arguments import QUANTITIES
from .figures import saving
from .report import CHANGED, SUCCEEDED, UNCERTIFIED, Report, comparison_rows, comparison_text, say, solution_fields
from .table import Table, listed
from .values import read_columns

MOST, NEARLY_ALL = 0.5, 0.9  # shares of distinct rows: indicators are then no default, and can find no change


@dataclasses.dataclass(frozen=True)
class Task:
    """A program, and the facts about the table that it came from."""

    program: sv.Program
    label: str
    classes: list[str]
    sizes: list[int]
    columns: list[str]
    dropped: int

    @property
    def text(self) -> str:
        (h0, h1), (n0, n1) = self.classes, self.sizes
        return (
            f"H1 is {self.label} = {h1} ({n1:,} rows)\nH0 is {self.label} = {h0} ({n0:,} rows)\n"
            f"{_dropped(self.dropped)}columns: {listed(self.columns)}\n"
        )

    @property
    def fields(self) -> dict[str, Any]:
        (h0, h1), (n0, n1) = self.classes, self.sizes
        rows = {"n0": n0, "n1": n1, "dropped_rows": self.dropped}
        return {"label": self.label, "h0": h0, "h1": h1, **rows, "columns": self.columns}


def solve(options: Namespace) -> Report:
    if options.save is not None:
        _check_destination(options)
    with saving(options.figure) as figure:
        task = _task(options)
        solution = task.program.solve(options.solver, options.form, options.tol)
        if options.save is not None:
            plane = solution.hyperplane and dataclasses.replace(solution.hyperplane, labels=_sided(task.classes))
            dataclasses.replace(solution, hyperplane=plane).save(options.save)
            say(f"Saved {options.save}", sys.stderr)
        if figure is not None:
            solution.plot(figure.add_subplot())
    status = UNCERTIFIED if solution.status == "inaccurate" else SUCCEEDED
    interval = _interval(solution, options)
    text = f"{task.text}\n{solution}".replace(" For the populations' value, see interval().", "")
    if interval is not None:
        text += f"\n95% interval for the populations' value: [{interval[0]:.4g}, {interval[1]:.4g}]"
    return Report(text, solution_fields(solution) | {"interval": interval} | task.fields, status)


def _check_destination(options: Namespace) -> None:
    """Before the work, not after."""
    if (path := Path(options.save)).is_dir() or not path.parent.is_dir():
        raise sv.InputError(f"--save {options.save} is a folder, or is in one that does not exist: give another path.")
    if path.resolve() in {Path(other).resolve() for other in (options.file, options.figure) if other}:
        raise sv.InputError(f"--save {options.save} would overwrite the table or the figure: give another path.")


def _sided(classes: list[str]) -> np.ndarray:
    """The library takes the larger label for H₁, and the prefix makes that the user's choice."""
    return np.array([f"H{k}: {name}" for k, name in enumerate(classes)], dtype=object)


def _interval(solution: sv.Solution, options: Namespace) -> tuple[float, float] | None:
    """The certified value stands even where the rows allow no interval."""
    if options.no_interval or not solution.quantity.has_interval or solution.status == "inaccurate":
        return None
    try:
        return solution.interval(0.95, options.seed)
    except (sv.InputError, sv.SolveError) as error:
        warnings.warn(f"no interval for the populations' value: {error}", stacklevel=1)
        return None


def compare(options: Namespace) -> Report:
    with saving(options.figure) as figure:
        task = _task(options)
        table = task.program.compare(options.solver and options.solver.replace(",", " ").split(), options.tol)
        if options.form:
            table = table[(table["form"] == options.form) | (table["solver"] == "NEWTON")]
        if figure is not None:
            from ..plots import plot_solver_accuracy

            plot_solver_accuracy(table, figure.add_subplot())
    status = UNCERTIFIED if table["status"].isin(UNSETTLED).all() else SUCCEEDED
    fields = {"quantity": task.program.quantity.name, "solvers": comparison_rows(table)} | task.fields
    return Report(f"{task.text}\n{comparison_text(table)}", fields, status)


def test(options: Namespace) -> Report:
    if options.reference == options.batch == "-":
        raise sv.InputError("standard input can be read only once: give REFERENCE as a file.")
    with saving(options.figure) as figure:
        tables = [Table(options.reference, options), Table(options.batch, options)]
        before, after = _samples(*tables)
        features = _features(options, None)
        universal = sv.UniversalTest(before, features, options.alpha, options.seed, independent=options.independent)
        result = universal.test(after)
        if figure is not None:
            result.plot(figure.add_subplot())
    names, dropped = list(before.points.columns), sum(table.dropped for table in tables)
    verdict = "changed" if result.reject else "no change found"
    heading = f"{verdict}: {len(after):,} rows against a reference of {len(before):,}\n"
    heading += f"{_dropped(dropped)}columns: {listed(names)}\n"
    fields = {
        "status": "changed" if result.reject else "unchanged",
        **{name: getattr(result, name) for name in ("reject", "statistic", "pvalue", "alpha", "calibration")},
        **{name: getattr(result, name) for name in ("pvalue_if_independent", "pvalue_if_dependent")},
        "n_reference": len(before),
        "n_batch": len(after),
        "dropped_rows": dropped,
        "columns": names,
        "verdicts": result.columns.reset_index().to_dict("records"),
        "shifts": result.shifts.head(20).reset_index().to_dict("records"),
        "top_rows": result.top_rows().index.tolist(),
    }
    summary = result.summary(max(int(result.columns["changed"].sum()), 5))
    summary = summary.replace("independent=True", "--independent").replace("independent=False", "--no-independent")
    return Report(f"{heading}\n{summary}", fields, CHANGED if result.reject else SUCCEEDED)


def _dropped(count: int) -> str:
    return f"incomplete rows left out: {count:,}\n" if count else ""


def _samples(reference: Table, batch: Table) -> list[sv.Distribution]:
    tables, options = [reference, batch], reference.options
    keep = any(table.has_empty_observations for table in tables)
    for table in tables:
        table.settle_empty_rows(keep)
    names = reference.chosen(other=batch)
    batch.grid = batch.grid.rename(columns={batch.column(name): name for name in names})
    for name in batch.chosen(other=reference):
        reference.column(name)
    laws = []
    for table, points in zip(tables, read_columns(tables, names), strict=True):
        points = table.complete(points) if options.drop_incomplete else points
        groups = table.role("groups") if options.groups else None
        table.note_dropped()
        laws.append(sv.samples(points.loc[table.grid.index], groups=groups))
    before, after = (law.points for law in laws)
    if options.features == "indicators" and _is_mostly_unique(pd.concat([before, after]), NEARLY_ALL):
        raise sv.InputError(
            "--features indicators takes each whole row as a symbol, and nearly all rows differ, so it could find no "
            "change: leave it out, and every column is tested."
        )
    for name in before.select_dtypes(["datetime", "datetimetz"]):
        if len(names) > 1 and before[name].dtype == after[name].dtype and before[name].max() <= after[name].min():
            warnings.warn(
                f"the batch's dates in column {name!r} all follow the reference's, which alone is a change. "
                f"If they only say when rows were recorded, give --drop {shlex.quote(name)}.",
                stacklevel=1,
            )
    return laws


def _is_mostly_unique(points: pd.DataFrame, share: float) -> bool:
    return points.shape[1] > 1 and len(points.drop_duplicates()) > max(share * len(points), 10)


def _task(options: Namespace) -> Task:
    parameters = _own_options(options, ("eta", "C", "ridge"), QUANTITIES[options.quantity][0], options.quantity)
    if "eta" in QUANTITIES[options.quantity][0] and options.eta is None:
        raise sv.InputError(f"{options.quantity} needs --eta, the false-alarm exponent: for example, --eta 0.1.")
    if options.groups and (options.command == "compare" or options.quantity.endswith("margin")):
        raise sv.InputError("--groups has no effect where there is no interval: leave that column out with --drop.")
    table = Table(options.file, options)
    table.settle_empty_rows(keep=False)
    names, classes = table.chosen(), table.keep_two_classes()
    X = table.complete(read_columns([table], names)[0])
    groups = table.role("groups") if options.groups else None
    table.note_dropped()
    X = X.loc[table.grid.index]
    is_h1 = (table.role("label") == classes[1]).to_numpy()
    if is_h1.all() or not is_h1.any():
        raise sv.InputError(
            f"{table.path}: every row of class {classes[0 if is_h1.all() else 1]!r} is incomplete: fill the missing "
            "values in, or leave their columns out with --drop."
        )
    words = all(X.dtypes == "category") and not _is_mostly_unique(X, MOST)
    features = _features(options, "indicators" if words else "linear")
    program = _program(options.quantity, X, is_h1, groups, classes, features, parameters)
    sizes = [int((~is_h1).sum()), int(is_h1.sum())]
    return Task(program, table.roles["label"], classes, sizes, list(X.columns), table.dropped)


def _program(
    quantity: str,
    X: pd.DataFrame,
    is_h1: np.ndarray,
    groups: pd.Series | None,
    classes: list[str],
    features: Any,
    parameters: dict[str, float],
) -> sv.Program:
    factory = getattr(sv, quantity.replace("-", "_"))
    if quantity.endswith("margin"):
        return factory(X, _sided(classes)[is_h1.astype(int)], features=features, **parameters)
    laws = [sv.samples(X[rows], groups=None if groups is None else groups[rows]) for rows in (~is_h1, is_h1)]
    if quantity.startswith("robust"):
        class0 = sv.MomentClass.of(sv.samples(X, ~is_h1, groups), features)
        if quantity == "robust-divergence":
            return factory(laws[1], class0)
        return factory(class0, sv.MomentClass.of(sv.samples(X, is_h1, groups), features), **parameters)
    return factory(*(laws[::-1] if quantity.startswith("mismatched") else laws), features, **parameters)


def _features(options: Namespace, default: str | None) -> Any:
    kind = options.features or default
    own = {"polynomial": ("degree",), "rbf": ("gamma", "landmarks")}.get(kind or "", ())
    given = _own_options(options, ("degree", "gamma", "landmarks"), own, f"--features {kind or 'left out'}")
    if kind == "polynomial":
        return sv.features.polynomial(given.get("degree", 2))
    if kind == "rbf":
        return sv.features.kernel("rbf", **given)
    return kind and getattr(sv.features, kind)()


def _own_options(options: Namespace, every: tuple[str, ...], own: tuple[str, ...], owner: str) -> dict[str, Any]:
    """The options that were given. One that would have no effect is refused."""
    given = {name: getattr(options, name) for name in every if getattr(options, name) is not None}
    if idle := [name for name in given if name not in own]:
        raise sv.InputError(f"--{idle[0]} has no effect with {owner}: leave it out.")
    return given
