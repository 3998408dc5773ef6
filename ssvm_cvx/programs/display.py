"""How a program shows itself: both forms side by side, each constraint with the variable that is its multiplier."""

from typing import Any

from ..results.markup import card, code, counted, faint, prose, table, typeset
from .statements import STATEMENTS, Constraint, Form, Variable

ROLES = ("Primal: over functions", "Dual: over distributions")
NOTATION_BREAK = r";\ "


class Displayed:
    quantity: Any

    def __repr__(self) -> str:
        quantity = self.quantity
        statement = STATEMENTS[quantity.name](quantity)
        lines = [f"<Program {quantity.name}: {_facts(quantity)}>"]
        for side, form in (("primal", statement.primal), ("dual", statement.dual)):
            variables = ", ".join(v.name if v.size is None else f"{v.name}[{v.size}]" for v in form.variables)
            constraints = ", ".join(c.label + f" <-> {c.partner}" * bool(c.partner) for c in form.constraints)
            lines += [f"  {side:<7} {form.sense} over {variables}: {_cones(form)}", f"{'':10}subject to {constraints}"]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        quantity = self.quantity
        statement = STATEMENTS[quantity.name](quantity)
        heading = f"<b>{statement.title}</b> ({code(quantity.name)}): {prose(_facts(quantity))}"
        # Typeset in pieces, because a formula cannot wrap.
        identity = " ".join(map(typeset, statement.identity.replace(r"\ =\ ", "\n=").splitlines()))
        notation = "; ".join(map(typeset, statement.notation.split(NOTATION_BREAK)))
        panels = dict(zip(ROLES, map(_form_table, (statement.primal, statement.dual)), strict=True))
        key = f"{notation}; ↔ gives a constraint's multiplier, up to sign."
        return card(heading, [identity], panels) + f'<div style="margin-top:6px;font-size:12px">{key}</div>'

    def _repr_latex_(self) -> str:
        statement = STATEMENTS[self.quantity.name](self.quantity)
        return rf"$$ {_form_latex(statement.primal)} \qquad {_form_latex(statement.dual)} $$"


def _facts(quantity: Any) -> str:
    rows, width = quantity.shape
    facts = [counted(rows, "row"), f"{counted(width, 'feature')} from {quantity.features.description}"]
    facts[1] = facts[1].removesuffix(" from features")  # a user's own function has no name to add
    parameters = {name: getattr(quantity, name, None) for name in ("eta", "C")}
    parameters["ridge"] = getattr(quantity, "ridge", 0.0) or None
    return ", ".join(facts + [f"{name} = {value:g}" for name, value in parameters.items() if value is not None])


def _cones(form: Form) -> str:
    parts = []
    if isinstance(form.exponential, str):
        parts.append(f"{form.exponential} exponential cones")
    elif form.exponential:
        parts.append(counted(form.exponential, "exponential cone"))
    if form.second_order:
        parts.append(counted(form.second_order, "second-order cone"))
    if not parts:
        return "a quadratic program" if form.quadratic else "a linear program"
    return " and ".join(parts + ["a quadratic objective"] * form.quadratic)


def _domain(variable: Variable) -> str:
    power = "" if variable.size is None else f"^{{{variable.size}}}"
    return rf"{variable.tex} \in \mathbb{{R}}{'_+' * variable.nonneg}{power}"


def _pairing(constraint: Constraint) -> str:
    return code(constraint.label) + f" ↔&nbsp;<b>{code(constraint.partner)}</b>" * bool(constraint.partner)


def _form_table(form: Form) -> str:
    over = [["" if k else "over", typeset(_domain(v)), faint(code(v.name))] for k, v in enumerate(form.variables)]
    subject_to = [["" if k else "subject&nbsp;to", typeset(c.tex), _pairing(c)] for k, c in enumerate(form.constraints)]
    return table([[f"{form.sense}&emsp;{typeset(form.objective)}"], *subject_to, *over, [faint(_cones(form))]])


def _form_latex(form: Form) -> str:
    rows = [rf"\text{{{form.sense}}} & {form.objective}"]
    for heading, lines in (("subject to", [c.tex for c in form.constraints]), ("over", map(_domain, form.variables))):
        rows += [rf"\text{{{'' if k else heading}}} & {line}" for k, line in enumerate(lines)]
    return r"\begin{array}[t]{ll} " + r" \\ ".join(rows) + r" \end{array}"
