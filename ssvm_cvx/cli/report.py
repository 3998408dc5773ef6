"""What a command hands back: the same facts for people and for programs."""

from __future__ import annotations

import json
import math
import unicodedata
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

import numpy as np

from ..results.markup import bracket, headline
from ..results.solution import Solution

if TYPE_CHECKING:
    from pandas import DataFrame

SUCCEEDED, CHANGED, FAILED, UNCERTIFIED = range(4)
REFUTED = CHANGED
SOLUTION_FIELDS = ("value", "lower", "upper", "status", "gap", "rho", "message", "solver", "form", "seconds")
HYPERPLANE_FIELDS = ("names", "coef", "intercept", "offset", "power")
SPELLINGS = {"−": "-", "≤": "<=", "≥": ">=", "∞": "inf", "‖": "||", "→": "->", "≈": "~", "·": "*"}


class Report(NamedTuple):
    text: str
    fields: dict[str, Any]
    status: int = SUCCEEDED


def say(text: str, stream: TextIO) -> None:
    """Print it, and spell out what the console has no character for: ψ is psi."""
    encoding = getattr(stream, "encoding", "ascii") or "utf-8"
    lacking = {sign for sign in set(text) if not sign.encode(encoding, "ignore").decode(encoding)}
    print(text.translate({ord(sign): _spelled(sign) for sign in lacking}), file=stream, flush=True)


def _spelled(sign: str) -> str:
    if (name := unicodedata.name(sign, "")).startswith("GREEK SMALL LETTER "):
        return name.split()[3].lower()
    simple = SPELLINGS.get(sign) or unicodedata.normalize("NFKC", sign)
    return simple.encode("ascii", "backslashreplace").decode()


def strict_json(fields: dict[str, Any]) -> str:
    """JSON has no infinite number, so it is the string "Infinity", which float() and Number() both read."""

    def strict(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, dict):
            return {key: strict(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [strict(item) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            return None if math.isnan(value) else json.dumps(value)
        return value

    return json.dumps(strict(fields), indent=2, allow_nan=False)


def solution_fields(solution: Solution) -> dict[str, Any]:
    fields = {name: getattr(solution, name) for name in SOLUTION_FIELDS if hasattr(solution, name)}
    plane: Any = solution.hyperplane
    if plane is not None:
        plane = {name: getattr(plane, name) for name in HYPERPLANE_FIELDS if hasattr(plane, name)}
    features = solution.quantity.features.description
    return {"quantity": solution.name, **fields, "features": features, "hyperplane": plane}


def comparison_rows(table: DataFrame) -> list[dict[str, Any]]:
    return table.astype({"solver_value": float}).to_dict("records")


def comparison_text(table: DataFrame) -> str:
    """A solver that could not run has a sentence for its status, which goes under the table."""
    lines = [["solver", "form", "says", "its value", "status", "proven bracket", "steps", "build s", "solve s"]]
    reasons: dict[str, None] = {}
    for row in table.astype({"solver_value": float}).itertuples():
        if refused := " " in row.solver_status:
            reasons[f"{row.solver}: {row.solver_status}"] = None
        value = headline(row.solver_value, row.lower, row.upper, 10).replace("nan", "-")
        claim = ["failed" if refused else row.solver_status, value]
        cost = [str(row.iterations), f"{row.build_seconds:.3f}", f"{row.solve_seconds:.3f}"]
        lines.append([row.solver, row.form, *claim, row.status, bracket(row.lower, row.upper, 10), *cost])
    return "\n".join([aligned(lines), *reasons])


def aligned(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
