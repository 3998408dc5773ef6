"""How a program shows itself: both forms side by side, each constraint with the variable that is its multiplier."""

from ..forms.expressions import Constraint, Variable
from ..forms.form import Form
from ..results.markup import card, code, counted, faint, prose, table, typeset
from .quantity import Quantity

ROLES = ("Primal: over functions", "Dual: over distributions")


def _forms(quantity: Quantity) -> tuple[Form, Form]:
    on = quantity.setting()
    return quantity.primal(on), quantity.dual(on)


def program_text(quantity: Quantity) -> str:
    lines = [f"<Program {quantity.name}: {_facts(quantity)}>"]
    for side, form in zip(("primal", "dual"), _forms(quantity), strict=True):
        variables = ", ".join(v.name if v.size is None else f"{v.name}[{v.size}]" for v in form.variables)
        constraints = ", ".join(f"{c.label} <-> {c.partner}" if c.partner else c.label for c in form.constraints)
        lines += [f"  {side:<7} {form.sense} over {variables}: {_cones(form)}", f"{'':10}subject to {constraints}"]
    return "\n".join(lines)


def program_html(quantity: Quantity) -> str:
    on = quantity.setting()
    heading = f"<b>{quantity.title}</b> ({code(quantity.name)}): {prose(_facts(quantity))}"
    # Typeset in pieces, because a formula cannot wrap.
    identity = " ".join(map(typeset, quantity.identity(on.penalty).replace(r"\ =\ ", "\n=").splitlines()))
    notation = "; ".join(map(typeset, [*quantity.notation(on), *on.penalty.notation()]))
    panels = dict(zip(ROLES, map(_form_table, _forms(quantity)), strict=True))
    key = f"{notation}; ↔ gives a constraint's multiplier, up to sign."
    return card(heading, [identity], panels) + f'<div style="margin-top:6px;font-size:12px">{key}</div>'


def program_latex(quantity: Quantity) -> str:
    primal, dual = map(_form_latex, _forms(quantity))
    return rf"$$ {primal} \qquad {dual} $$"


def _facts(quantity: Quantity) -> str:
    rows, width = quantity.shape
    facts = [counted(rows, "row"), f"{counted(width, 'feature')} from {quantity.features.description}"]
    facts[1] = facts[1].removesuffix(" from features")  # a user's own function has no name to add
    return ", ".join(facts + [f"{name} = {value:g}" for name, value in quantity.facts().items()])


def _cones(form: Form) -> str:
    cones = form.cones
    counts = {"exponential": cones.exponential, "second-order": cones.second_order, "other": cones.other}
    parts = [counted(count, f"{kind} cone") for kind, count in counts.items() if count]
    if not parts:
        return "a quadratic program" if cones.quadratic else "a linear program"
    return " and ".join([*parts, "a quadratic objective"] if cones.quadratic else parts)


def _domain(variable: Variable) -> str:
    power = "" if variable.size is None else f"^{{{variable.size}}}"
    return rf"{variable.tex} \in \mathbb{{R}}{'_+' if variable.nonneg else ''}{power}"


def _pairing(constraint: Constraint) -> str:
    return code(constraint.label) + (f" ↔&nbsp;<b>{code(constraint.partner)}</b>" if constraint.partner else "")


def _form_table(form: Form) -> str:
    over = [["" if k else "over", typeset(_domain(v)), faint(code(v.name))] for k, v in enumerate(form.variables)]
    subject_to = [["" if k else "subject&nbsp;to", typeset(c.tex), _pairing(c)] for k, c in enumerate(form.constraints)]
    return table([[f"{form.sense}&emsp;{typeset(form.objective.tex)}"], *subject_to, *over, [faint(_cones(form))]])


def _form_latex(form: Form) -> str:
    rows = [rf"\text{{{form.sense}}} & {form.objective.tex}"]
    for heading, lines in (("subject to", [c.tex for c in form.constraints]), ("over", map(_domain, form.variables))):
        rows += [rf"\text{{{'' if k else heading}}} & {line}" for k, line in enumerate(lines)]
    return r"\begin{array}[t]{ll} " + r" \\ ".join(rows) + r" \end{array}"
