"""Each program in mathematical notation, with the names that its CVXPY forms use.

Nothing here builds a problem or reads a row, so a program of any size is described at once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..model.members import Members, Working

Size = int | str  # a symbol stands for a number of points that is known only once the form is built


class Variable(NamedTuple):
    name: str
    tex: str
    size: Size | None = None  # None for a scalar
    nonneg: bool = False


class Constraint(NamedTuple):
    label: str
    tex: str
    partner: str = ""  # its multiplier, up to sign, in the other form's variables


class Form(NamedTuple):
    sense: str
    objective: str
    variables: list[Variable]
    constraints: list[Constraint]
    exponential: Size = 0  # the numbers of cones
    second_order: int = 0
    quadratic: bool = False


class Statement(NamedTuple):
    title: str
    identity: str  # the two forms as a textbook would write them
    primal: Form
    dual: Form
    notation: str


ROWS = r"\Psi \text{ has one row } \psi(z) \text{ for each point}"
LOG_MGF = rf"{ROWS};\ \Lambda_\pi(f) = \log \pi(e^f)"


def _total(label: str, tex: str) -> Constraint:
    return Constraint(label, rf"\mathbf{{1}}^\top {tex} = 1")


class _Ridge:
    """What a ridge adds to each form. Without one, every part is empty."""

    def __init__(self, quantity: Any) -> None:
        self.on = bool(quantity.ridge)
        self.penalty = r" - \tfrac{\lambda}{2}\|r\|^2" * self.on
        self.slack = r" + \sqrt{\lambda}\,u" * self.on
        self.cost = r" + \tfrac12\|u\|^2" * self.on
        self.variables = [Variable("slack", "u", quantity.shape[1])] * self.on
        self.notation = r";\ \lambda \text{ is the ridge}" * self.on

    def matching(self, first: str, second: str) -> tuple[str, str]:
        """The textbook dual's equality of moments, or the penalty that replaces it."""
        if self.on:
            return "", rf" + \tfrac{{1}}{{2\lambda}}\|{first}(\psi) - {second}(\psi)\|^2"
        return rf"{first}(\psi) = {second}(\psi)", ""


def _sizes(quantity: Any) -> tuple[int, int, int]:
    first, second = (len(side.cloud) for side in quantity.sides)
    return first, second, quantity.shape[1]


def _divergence(quantity: Any) -> Statement:
    (n, _, d), ridge = _sizes(quantity), _Ridge(quantity)
    equal, price = ridge.matching(r"\nu", r"\mu")
    primal = Form(
        "maximise",
        rf"\mu(\psi)\cdot r - \Lambda_\pi(f){ridge.penalty}",
        [Variable("r", "r", d), Variable("f", "f", n)],
        [Constraint("linear_class", r"\Psi r = f", "nu")],
        exponential=n,
        quadratic=ridge.on,
    )
    dual = Form(
        "minimise",
        rf"D(\nu\|\pi){ridge.cost}",
        [Variable("nu", r"\nu", n), *ridge.variables],
        [Constraint("moments", rf"\Psi^\top \nu{ridge.slack} = \mu(\psi)", "r"), _total("total", r"\nu")],
        exponential=n,
        quadratic=ridge.on,
    )
    identity = (
        rf"D^{{\mathrm{{MM}}}}(\mu\|\pi) = \max_{{f = r\cdot\psi}}\ \mu(f) - \Lambda_\pi(f){ridge.penalty}"
        rf"\ =\ \min_{{{equal}}}\ D(\nu\|\pi){price}"
    )
    return Statement("The mismatched divergence", identity, primal, dual, LOG_MGF + ridge.notation)


def _perspective(name: str, level: str, terms: str, f: str, pi: str, scale: str) -> list[Constraint]:
    """The constraints that make `level` at least scale · Λ(f/scale)."""
    return [
        Constraint(f"{name}_cone", rf"{scale}\,{pi} e^{{({f} - {level})/{scale}}} \le {terms}"),
        Constraint(f"{name}_total", rf"\mathbf{{1}}^\top {terms} \le {scale}"),
    ]


def _two_tilts(quantity: Any) -> tuple[Form, Form]:
    """What the error exponent and Chernoff information share."""
    (n0, n1, d), ridge = _sizes(quantity), _Ridge(quantity)
    primal = Form(
        "maximise",
        ridge.penalty,
        [Variable("r", "r", d), Variable("g0", "g_0", n0), Variable("g1", "g_1", n1)],
        [Constraint("under_h0", r"\Psi_0 r = g_0", "nu0"), Constraint("under_h1", r"g_1 = \Psi_1 r", "nu1")],
        exponential=n0 + n1,
        quadratic=ridge.on,
    )
    moments = Constraint("moments", rf"\Psi_1^\top \nu_1 = \Psi_0^\top \nu_0{ridge.slack}", "r")
    dual = Form(
        "minimise",
        ridge.cost,
        [Variable("nu0", r"\nu_0", n0), Variable("nu1", r"\nu_1", n1), *ridge.variables],
        [moments, _total("total0", r"\nu_0"), _total("total1", r"\nu_1")],
        exponential=n0 + n1,
        quadratic=ridge.on,
    )
    return primal, dual


def _extended(form: Form, objective: str, variables: list[Variable], constraints: list[Constraint]) -> Form:
    return form._replace(
        objective=objective + form.objective,
        variables=form.variables + variables,
        constraints=form.constraints + constraints,
    )


def _exponent(quantity: Any) -> Statement:
    (primal, dual), ridge = _two_tilts(quantity), _Ridge(quantity)
    equal, price = ridge.matching(r"\nu_0", r"\nu_1")
    primal = _extended(
        primal,
        r"-\Lambda_1(-g_1) - c - \rho\eta",
        [
            Variable("rho", r"\rho", nonneg=True),
            Variable("level", "c"),
            Variable("level_terms", "v", _sizes(quantity)[0]),
        ],
        _perspective("level", "c", "v", "g_0", r"\pi^0", r"\rho"),
    )
    dual = _extended(dual, r"D(\nu_1\|\pi^1)", [], [Constraint("false_alarm", r"D(\nu_0\|\pi^0) \le \eta", "rho")])
    identity = (
        rf"\beta(\eta) = \max_{{g = r\cdot\psi,\ \rho \ge 0}} -\Lambda_1(-g) - \rho\Lambda_0(g/\rho) - \rho\eta"
        rf"{ridge.penalty}\ =\ \min_{{\substack{{D(\nu_0\|\pi^0) \le \eta \\ {equal}}}}} D(\nu_1\|\pi^1){price}"
    )
    notation = rf"{ROWS};\ \Lambda_i(f) = \log \pi^i(e^f);\ c = \rho\Lambda_0(g/\rho) \text{{ at the optimum}}"
    return Statement("The best miss exponent", identity, primal, dual, notation + ridge.notation)


def _chernoff(quantity: Any) -> Statement:
    (primal, dual), (n0, n1, _), ridge = _two_tilts(quantity), _sizes(quantity), _Ridge(quantity)
    equal, price = ridge.matching(r"\nu_0", r"\nu_1")
    levels = [Variable(f"level{k}", f"c_{k}") for k in (0, 1)]
    terms = [Variable(f"level{k}_terms", f"v_{k}", n) for k, n in enumerate((n0, n1))]
    cones = _perspective("level0", "c_0", "v_0", "g_0", r"\pi^0", "s")
    cones += _perspective("level1", "c_1", "v_1", "-g_1", r"\pi^1", "(1-s)")
    primal = _extended(primal, "-c_0 - c_1", [Variable("s", "s"), *levels, *terms], cones)
    balls = [Constraint(f"ball{k}", rf"D(\nu_{k}\|\pi^{k}) \le R", share) for k, share in enumerate(("s", "1 - s"))]
    dual = _extended(dual, "R", [Variable("radius", "R")], balls)
    identity = (
        r"\max_{g = r\cdot\psi,\ 0 \le s \le 1} -s\Lambda_0(\tfrac{g}{s}) - (1-s)\Lambda_1(\tfrac{-g}{1-s})"
        + rf"{ridge.penalty}\ =\ \min_{{{equal}}}\ \max_i\ D(\nu_i\|\pi^i){price}"
    )
    notation = rf"{ROWS};\ \Lambda_i(f) = \log \pi^i(e^f)"
    return Statement("Chernoff information", identity, primal, dual, notation + ridge.notation)


def _variation(quantity: Any) -> Statement:
    n, d = quantity.shape
    primal = Form(
        "maximise",
        r"(\mu(\psi) - \pi(\psi))\cdot r",
        [Variable("r", "r", d), Variable("low", "m")],
        [
            Constraint("floor", r"\Psi r \ge m", "neg(sigma)"),
            Constraint("ceiling", r"\Psi r \le m + 1", "pos(sigma)"),
        ],
    )
    dual = Form(
        "minimise",
        r"\tfrac12\|\sigma\|_1",
        [Variable("sigma", r"\sigma", n)],
        [
            Constraint("moments", r"\Psi^\top \sigma = \mu(\psi) - \pi(\psi)", "r"),
            Constraint("total", r"\mathbf{1}^\top \sigma = 0", "low + 1/2"),
        ],
    )
    identity = (
        r"\max_{f = r\cdot\psi,\ \max f - \min f \le 1} \mu(f) - \pi(f)"
        r"\ =\ \min_{\sigma(1) = 0,\ \sigma(\psi) = \mu(\psi) - \pi(\psi)} \tfrac12\|\sigma\|_1"
    )
    return Statement("The mismatched variation", identity, primal, dual, ROWS)


def _max_margin(quantity: Any) -> Statement:
    negatives, positives, d = _sizes(quantity)
    primal = Form(
        "maximise",
        "M",
        [Variable("beta", r"\beta", d), Variable("beta0", r"\beta_0"), Variable("M", "M")],
        [
            Constraint("margins", r"y_i(\beta\cdot\psi_i + \beta_0) \ge M", "(a, b) / 2"),
            Constraint("unit_norm", r"\|\beta\| \le 1", "norm(between) / 2"),
        ],
        second_order=1,
    )
    dual = Form(
        "minimise",
        r"\tfrac12\|\delta\|",
        [Variable("a", "a", positives, True), Variable("b", "b", negatives, True), Variable("between", r"\delta", d)],
        [
            Constraint("hulls", r"\Psi_+^\top a - \Psi_-^\top b = \delta", "beta / 2"),
            _total("total_a", "a")._replace(partner="(M - beta0) / 2"),
            _total("total_b", "b")._replace(partner="(M + beta0) / 2"),
        ],
        second_order=1,
    )
    identity = (
        r"M = \max_{\|\beta\| \le 1,\ \beta_0}\ \min_i\ y_i(\beta\cdot\psi_i + \beta_0)"
        r"\ =\ \min_{\text{pmfs } a,\,b}\ \tfrac12\|a(\psi) - b(\psi)\|"
    )
    notation = r"\Psi_\pm \text{ has one row } \psi_i \text{ for each point with } y_i = \pm 1"
    return Statement("The largest margin", identity, primal, dual, notation)


def _soft_margin(quantity: Any) -> Statement:
    (n, d), soft = quantity.shape, quantity.caps is not None
    primal = Form(
        "minimise",
        r"\tfrac12\|w\|^2" + r" + \textstyle\sum_i C_i \xi_i" * soft,
        [Variable("w", "w", d), Variable("b", "b"), *[Variable("xi", r"\xi", n, True)] * soft],
        [Constraint("margins", r"y_i(w\cdot\psi_i + b) \ge 1" + r" - \xi_i" * soft, "alpha")],
        quadratic=True,
    )
    dual = Form(
        "maximise",
        r"\mathbf{1}^\top \alpha - \tfrac12\|w\|^2",
        [Variable("alpha", r"\alpha", n, True), Variable("w", "w", d)],
        [
            Constraint("normal", r"\textstyle\sum_i \alpha_i y_i \psi_i = w", "w"),
            Constraint("balance", r"\textstyle\sum_i \alpha_i y_i = 0", "b"),
            *[Constraint("box", r"\alpha_i \le C_i", "xi")] * soft,
        ],
        quadratic=True,
    )
    if soft:
        left, box = r"\min_{w,\,b}\ \tfrac12\|w\|^2 + \sum_i C_i\,(1 - y_i(w\cdot\psi_i + b))_+", r" \le C_i"
    else:
        left, box = r"\min_{y_i(w\cdot\psi_i + b) \ge 1} \tfrac12\|w\|^2", ""
    identity = (
        rf"{left}\ =\ \max_{{0 \le \alpha_i{box},\ y\cdot\alpha = 0}}\ \sum_i \alpha_i"
        r" - \tfrac12\Big\|\sum_i \alpha_i y_i \psi_i\Big\|^2"
    )
    notation = r"y_i = \pm 1" + r";\ C_i \text{ is } C \text{ times the weight of row } i" * soft
    return Statement("The support vector classifier", identity, primal, dual, notation)


class _Class:
    """What a moment class adds to each form. `k` numbers it when there are two."""

    def __init__(self, members: Members, k: str, multipliers: str, tex: str, mean: str) -> None:
        sub, self.pi = f"_{k}" * bool(k), r"\pi" + f"^{k}" * bool(k)
        self.size: Size = len(members) if members.interval is None else f"N{sub}"
        self.bounds = int(members.limits.one_sided.sum())
        bounded = bool(self.bounds)
        self.multipliers = Variable(multipliers, tex, len(members.limits.column))
        self.ceiling = f"{mean} + E{sub} {tex}"
        self.signs = [Constraint(f"signs{k}", rf"B{sub} {tex} \ge 0", f"slack{k}")] * bounded
        self.variables = [Variable(f"pi{k}", self.pi, self.size, True)]
        self.variables += [Variable(f"slack{k}", f"u{sub}", self.bounds, True)] * bounded
        slack = rf" + B{sub}^\top u{sub}" * bounded
        self.holds = [
            Constraint(f"moments{k}", rf"E{sub}^\top {self.pi}{slack} = 0", multipliers),
            _total(f"total{k}", self.pi),
        ]


def _class_notation(classes: list[_Class]) -> str:
    notation = r"E \text{ has one row } \psi(z) - \text{moments for each point}"
    if any(side.bounds for side in classes):
        notation += r", \text{ negated for lower bounds};\ B \text{ picks the bounds}"
    if any(isinstance(side.size, str) for side in classes):
        notation += r";\ N \text{ counts a grid and the worst-case atoms}"
    return notation


def _robust_divergence(quantity: Any) -> Statement:
    side = _Class(quantity.members, "", "lambda", r"\lambda", "1")
    seen = int((quantity.mu(quantity.members) > 0).sum())
    primal = Form(
        "maximise",
        r"\mu(\log \ell)",
        [side.multipliers, Variable("ell", r"\ell", side.size, True)],
        [Constraint("log_class", rf"\ell \le {side.ceiling}", "pi"), *side.signs],
        exponential=seen,
    )
    dual = Form("minimise", r"D(\mu\|\pi)", side.variables, side.holds, exponential=seen)
    identity = (
        r"\max_{\ell \ge 0,\ \pi(\ell) \le 1 \text{ on } \mathbb{P}} \mu(\log \ell)"
        r"\ =\ \min_{\pi \in \mathbb{P}}\ D(\mu\|\pi)"
    )
    return Statement("The divergence from a moment class", identity, primal, dual, _class_notation([side]))


def _robust_exponent(quantity: Any) -> Statement:
    rho, least = Variable("rho", r"\rho", nonneg=True), Variable("t", "t")
    primal = Form("maximise", r"t - \rho\eta", [rho, least], [], exponential="2S")
    dual = Form("minimise", r"D(\mu\|\pi^1)", [Variable("mu", r"\mu", "S")], [], exponential="2S")
    parts = [("rho_", r"\tilde\ell_0", r"\tilde\lambda_0", r"\rho"), ("", r"\ell_1", r"\lambda_1", "1")]
    classes = []
    for k, (given, (prefix, ell, multipliers, mean)) in enumerate(zip(quantity.rivals.sides, parts, strict=True)):
        if not isinstance(given, Working):
            primal.variables.append(Variable(f"{prefix}ell{k}", ell, len(given.law), True))
            primal.constraints.append(Constraint(f"mean{k}", rf"\pi^{k}({ell}) \le {mean}"))
            continue
        classes.append(side := _Class(given.members, str(k), f"{prefix}lambda{k}", multipliers, mean))
        primal.variables.extend([Variable(f"{prefix}ell{k}", ell, side.size, True), side.multipliers])
        primal.constraints.extend([Constraint(f"log_class{k}", rf"{ell} \le {side.ceiling}", f"pi{k}"), *side.signs])
        dual.variables.extend(side.variables)
        dual.constraints.extend(side.holds)
    primal.constraints.append(Constraint("least", r"\log \ell_1 + \rho \log(\tilde\ell_0/\rho) \ge t", "mu"))
    dual.constraints.extend([Constraint("false_alarm", r"D(\mu\|\pi^0) \le \eta", "rho"), _total("total", r"\mu")])
    identity = (
        r"\beta(\eta) = \max_{\ell_0,\,\ell_1,\,\rho \ge 0}\ \min_z\ \log \ell_1(z) + \rho \log \ell_0(z) - \rho\eta"
        r"\ =\ \min_{\pi^i \in \mathbb{P}_i,\ D(\mu\|\pi^0) \le \eta} D(\mu\|\pi^1)"
    )
    notation = _class_notation(classes) + r";\ \tilde\ell_0 = \rho\ell_0;\ S \text{ counts the points of both supports}"
    return Statement("The minimax miss exponent", identity, primal, dual, notation)


STATEMENTS: dict[str, Callable[[Any], Statement]] = {
    "mismatched_divergence": _divergence,
    "error_exponent": _exponent,
    "chernoff_information": _chernoff,
    "mismatched_variation": _variation,
    "max_margin": _max_margin,
    "soft_margin": _soft_margin,
    "robust_divergence": _robust_divergence,
    "robust_exponent": _robust_exponent,
}
