"""Each command: options and files in, library calls, and a report out."""

import dataclasses
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

import ssvm_cvx as sv

from .arguments import QUANTITIES
from .figures import saving
from .report import CHANGED, SUCCEEDED, UNCERTIFIED, Report, comparison_rows, comparison_text, solution_fields
from .table import Table, listed


@dataclasses.dataclass(frozen=True)
class Task:
    """A program, and the facts about the table that it came from."""

    program: sv.Program
    label: str
    classes: list[str]
    sizes: list[int]
    columns: list[str]

    @property
    def text(self) -> str:
        (h0, h1), (n0, n1) = self.classes, self.sizes
        return (
            f"H1 is {self.label} = {h1} ({n1:,} rows)\nH0 is {self.label} = {h0} ({n0:,} rows)\n"
            f"columns: {listed(self.columns)}\n"
        )

    @property
    def fields(self) -> dict[str, Any]:
        (h0, h1), (n0, n1) = self.classes, self.sizes
        return {"label": self.label, "h0": h0, "h1": h1, "n0": n0, "n1": n1, "columns": self.columns}


def solve(options: Namespace) -> Report:
    with saving(options.figure) as figure:
        task = _task(options)
        solution = task.program.solve(options.solver, options.form, options.tol)
        if figure is not None:
            solution.plot(figure.add_subplot())
    status = UNCERTIFIED if solution.status == "inaccurate" else SUCCEEDED
    return Report(f"{task.text}\n{solution}", solution_fields(solution) | task.fields, status)


def compare(options: Namespace) -> Report:
    with saving(options.figure) as figure:
        task = _task(options)
        table = task.program.compare(options.solver and options.solver.replace(",", " ").split(), options.tol)
        if options.form:
            table = table[(table["form"] == options.form) | (table["solver"] == "NEWTON")]
        if figure is not None:
            from ..plots import plot_solver_accuracy

            plot_solver_accuracy(table, figure.add_subplot())
    status = UNCERTIFIED if (table["status"] == "inaccurate").all() else SUCCEEDED
    fields = {"quantity": task.program.quantity.name, "solvers": comparison_rows(table)} | task.fields
    return Report(f"{task.text}\n{comparison_text(table)}", fields, status)


def test(options: Namespace) -> Report:
    if options.reference == options.batch == "-":
        raise sv.InputError("standard input can be read only once: give REFERENCE as a file.")
    with saving(options.figure) as figure:
        reference, batch = Table(options.reference, options), Table(options.batch, options)
        names = reference.chosen(other=batch)
        batch.grid = batch.grid.rename(columns={batch.column(name): name for name in names})
        for name in batch.chosen(other=reference):
            reference.column(name)
        symbolic = reference.symbolic(names, may_mix=True)
        before, after = (table.points(names, symbolic) for table in (reference, batch))
        features = _features(options, "indicators" if symbolic == names else None)
        result = sv.UniversalTest(sv.samples(before), features, options.alpha, options.seed).test(after)
        if figure is not None:
            result.plot(figure.add_subplot())
    verdict = "changed" if result.reject else "no change found"
    heading = f"{verdict}: {len(after):,} rows against a reference of {len(before):,}\ncolumns: {listed(names)}\n"
    fields = {
        "status": "changed" if result.reject else "unchanged",
        **{name: getattr(result, name) for name in ("reject", "statistic", "pvalue", "alpha", "calibration")},
        "n_reference": len(before),
        "n_batch": len(after),
        "columns": names,
        "shifts": result.shifts.head(20).reset_index().to_dict("records"),
        "top_rows": result.top_rows().index.tolist(),
    }
    return Report(f"{heading}\n{result.summary()}", fields, CHANGED if result.reject else SUCCEEDED)


def _task(options: Namespace) -> Task:
    parameters = _own_options(options, ("eta", "C", "ridge"), QUANTITIES[options.quantity][0], options.quantity)
    if "eta" in QUANTITIES[options.quantity][0] and options.eta is None:
        raise sv.InputError(f"{options.quantity} needs --eta, the false-alarm exponent: for example, --eta 0.1.")
    table = Table(options.file, options)
    names = table.chosen(label := table.column(options.label, "--label"))
    classes, is_h1 = table.two_classes(label)
    symbolic = table.symbolic(names, may_mix=False)
    X, features = table.points(names, symbolic), _features(options, "indicators" if symbolic else "linear")
    program = _program(options.quantity, X, is_h1, classes, features, parameters)
    return Task(program, label, classes, [int((~is_h1).sum()), int(is_h1.sum())], names)


def _program(
    quantity: str, X: pd.DataFrame, is_h1: np.ndarray, classes: list[str], features: Any, parameters: dict[str, float]
) -> sv.Program:
    factory = getattr(sv, quantity.replace("-", "_"))
    if quantity.endswith("margin"):
        # The library takes the larger label for H₁, and the prefix makes that the user's choice.
        y = np.array([f"H{k}: {name}" for k, name in enumerate(classes)], dtype=object)[is_h1.astype(int)]
        return factory(X, y, features=features, **parameters)
    if quantity.startswith("robust"):
        class0 = sv.MomentClass.of(sv.samples(X, ~is_h1), features)
        if quantity == "robust-divergence":
            return factory(sv.samples(X[is_h1]), class0)
        return factory(class0, sv.MomentClass.of(sv.samples(X, is_h1), features), **parameters)
    laws = sv.samples(X[~is_h1]), sv.samples(X[is_h1])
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
