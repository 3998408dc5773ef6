"""How a solution shows itself. Only the largest few coefficients and weights are listed, so size costs little."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..model.distributions import Distribution
from ..model.maps import Indicators
from ..model.points import Alphabet, take
from ..numerics.floats import Array
from .hyperplane import Hyperplane, LogHyperplane
from .markup import bracket, card, code, counted, faint, headline, prose, shortened, table, typeset


def solution_text(solution: Any) -> str:
    lines = [
        f"{solution.name} = {_value(solution)} ({solution.status}), "
        f"in {bracket(solution.lower, solution.upper)}, by {_author(solution)}",
        f"  features    {', '.join([solution.quantity.features.description, *solution.extras()])}",
    ]
    if solution.hyperplane is not None:
        lines.append(f"  hyperplane  {_formula(solution.hyperplane)}")
    if solution.witnesses:
        lines.append(f"  witnesses   {', '.join(map(repr, solution.witnesses))}")
    return "\n".join([*lines, solution.message])


def solution_html(solution: Any) -> str:
    heading = f"<b>{code(solution.name)} = {_value(solution)}</b> ({solution.status})"
    facts = [
        f"by {_author(solution, f' on the {solution.form}')}",
        f"with {solution.quantity.features.description}",
        *solution.extras(),
    ]
    proven = "The in-sample value is proven" if solution.quantity.in_sample else "Proven"
    lines = [
        f"{proven} to lie in {bracket(solution.lower, solution.upper)}; {prose(', '.join(facts))}.",
        faint(prose(solution.message)),
    ]
    panels = {}
    if solution.hyperplane is not None:
        panels["Hyperplane"] = _hyperplane_table(solution.hyperplane)
    if solution.witnesses:
        panels["Witnesses"] = _witness_table(solution)
        if members := _chosen_members(solution):
            panels["Least favourable"] = _law_table(list(map(typeset, members)), list(members.values()))
        if solution.status != "inseparable":
            panels["Optimality conditions"] = _condition_table(solution)
    return card(heading, lines, panels)


def _value(solution: Any) -> str:
    return headline(solution.value, solution.lower, solution.upper)


def _author(solution: Any, form: str = "") -> str:
    run = solution.attempts[-1]
    if run.has_borrowed_proof:
        return f"a proof of our own ({run.solver}{form} said {run.solver_status!r})"
    return run.solver if run.solver == "NEWTON" else run.solver + form


def _largest(values: Array, count: int) -> Array:
    """The positions of the values of largest magnitude, in their own order."""
    if len(values) <= count:
        return np.arange(len(values))
    return np.sort(np.argpartition(-abs(values), count)[:count])


def leading_terms(hyperplane: Hyperplane, count: int) -> list[tuple[str, float]]:
    """The largest coefficients, with their features' names."""
    chosen, features = _largest(hyperplane.coef, count), hyperplane.features
    if isinstance(features, Indicators):  # naming a million symbols takes seconds
        names = Indicators(features.layout, Alphabet(take(features.alphabet.symbols, chosen))).names(len(chosen))
    else:
        every = hyperplane.names
        names = [every[at] for at in chosen]
    return [(shortened(name), float(coef)) for name, coef in zip(names, hyperplane.coef[chosen], strict=True)]


def _signed(value: float) -> str:
    return f"{'-' if value < 0 else '+'} {abs(value):.6g}"


def _formula(hyperplane: Hyperplane) -> str:
    terms = leading_terms(hyperplane, 4)
    parts = [f"{_signed(coef)} [{name}]" for name, coef in terms]
    if hidden := len(hyperplane.coef) - len(terms):
        parts.append(f"+ ({counted(hidden, 'more term')})")
    body = " ".join(parts)
    if isinstance(hyperplane, LogHyperplane):
        body = f"{'-' if hyperplane.power < 0 else ''}log({hyperplane.offset:.6g} {body})"
    return f"h = {body.removeprefix('+ ')} {_signed(hyperplane.intercept)}"


def _hyperplane_table(hyperplane: Hyperplane) -> str:
    terms, function = leading_terms(hyperplane, 10), r"\text{coef}\cdot\psi"
    rows = [[code(name), f"{coef:.6g}"] for name, coef in terms]
    if hidden := len(hyperplane.coef) - len(terms):
        rows.append([faint(f"and {hidden:,} more, none larger")])
    if isinstance(hyperplane, LogHyperplane):
        function = rf"{'-' if hyperplane.power < 0 else ''}\log(\text{{offset}} + {function})"
        rows.append(["offset", f"{hyperplane.offset:.6g}"])
    side = "H₁" if hyperplane.labels.dtype == bool else code(shortened(str(hyperplane.labels[1])))
    formula = typeset(rf"h = {function} + \text{{intercept}}")
    return table([[formula], *rows, ["intercept", f"{hyperplane.intercept:.6g}"], [faint(f"h &gt; 0 decides {side}")]])


def _point(law: Distribution, row: int) -> str:
    cells = np.asarray(take(law.points, slice(row, row + 1))).ravel()[:12].tolist()
    text = ", ".join(f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in cells)
    return shortened(text if len(cells) == 1 else f"({text})", 28)


def _witness_table(solution: Any) -> str:
    titles = [typeset(tex) for tex, _ in solution.quantity.witnesses]
    titles = titles or [f"class {code(shortened(str(label)))}" for label in solution.quantity.labels]
    return _law_table(titles, solution.witnesses)


def _chosen_members(solution: Any) -> dict[str, Distribution]:
    """The least favourable members of the hypotheses that are sets, by their symbols."""
    quantity = solution.quantity
    roles, given = map(quantity.in_argument_order, (quantity.roles, quantity.hypotheses))
    return {
        role.tex: member
        for role, hypothesis, member in zip(roles, given, solution.least_favourable, strict=False)
        if member is not hypothesis and not any(member is witness for witness in solution.witnesses)
    }


def _law_table(titles: list[str], laws: Sequence[Distribution]) -> str:
    rows = []
    for title, law in zip(titles, laws, strict=True):
        weights, atoms = law.weights, int(np.count_nonzero(law.weights))
        chosen = [row for row in _largest(weights, 6 if atoms <= 6 else 3) if weights[row]]
        rows += [["" if k else title, code(_point(law, row)), f"{weights[row]:.4g}"] for k, row in enumerate(chosen)]
        if atoms > len(chosen):
            rest = max(1 - weights[chosen].sum(), 0.0)
            rows.append(["", faint(counted(atoms - len(chosen), "more point")), faint(f"{rest:.4g}")])
    return table([["", faint("point"), faint("mass")], *rows])


def _condition_table(solution: Any) -> str:
    residuals = solution.certificate.residuals
    rows = [
        ["", "", faint("residual")],
        ["duality gap", typeset(r"\text{primal} = \text{dual}"), f"{solution.gap:.1e}"],
    ]
    for words, tex, key in solution.quantity.conditions(solution):
        measure = f"{residuals[key]:.1e}" if key in residuals else faint("exact" if key else "in the gap")
        rows.append([words, typeset(tex), measure])
    if solution.status == "unattained":
        rows.append([faint("These hold in the limit, as the coefficients grow.")])
    return table(rows)
