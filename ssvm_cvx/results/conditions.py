"""What holds at the optimum of each quantity, and which of a certificate's residuals measures it."""

import math
from typing import Any, NamedTuple


class Condition(NamedTuple):
    words: str
    tex: str
    residual: str | None = None  # without one, it is the duality gap that measures the condition


def _moments(first: str, second: str, ridge: float) -> Condition:
    if ridge:
        return Condition("moments", rf"{second}(\psi) - {first}(\psi) = \lambda r")
    return Condition("moments", rf"{first}(\psi) = {second}(\psi)", "moments")


def _tilt(nu: str, pi: str, sign: str, scale: str, value: float) -> Condition:
    """A law tilted by g/scale, or the limit of one at either end of the scale."""
    if value == 0:
        return Condition("extreme", rf"{nu} \text{{ lies where }} {sign}g \text{{ is largest on supp }} {pi}")
    if value == math.inf:
        return Condition("no tilt", f"{nu} = {pi}")
    return Condition("tilt", rf"{nu} \propto {pi} e^{{{sign}g{scale}}}")


def conditions(solution: Any) -> list[Condition]:
    quantity = solution.quantity
    match solution.name:
        case "mismatched_divergence":
            return [_moments(r"\nu", r"\mu", quantity.ridge), Condition("tilt", r"\nu \propto \pi e^{f}")]
        case "error_exponent":
            return [
                _moments(r"\nu_0", r"\nu_1", quantity.ridge),
                Condition("false alarms", r"D(\nu_0\|\pi^0) \le \eta", "false_alarm"),
                _tilt(r"\nu_0", r"\pi^0", "", r"/\rho", solution.rho),
                _tilt(r"\nu_1", r"\pi^1", "-", "", 1.0),
                Condition("slackness", r"\rho\,(\eta - D(\nu_0\|\pi^0)) = 0"),
            ]
        case "chernoff_information":
            return [
                _moments(r"\nu_0", r"\nu_1", quantity.ridge),
                _tilt(r"\nu_0", r"\pi^0", "", "/s", float(solution.rho > 0)),
                _tilt(r"\nu_1", r"\pi^1", "-", "/(1-s)", float(solution.rho < math.inf)),
                Condition("slackness", r"D(\nu_0\|\pi^0) = D(\nu_1\|\pi^1) \text{ if } 0 < s < 1"),
            ]
        case "mismatched_variation":
            return [
                Condition("moments", r"\sigma(\psi) = \mu(\psi) - \pi(\psi)", "moments"),
                Condition("total", r"\sigma(1) = 0", "total"),
                Condition("slackness", r"\sigma_+ \text{ lies on } \max f,\ \sigma_- \text{ on } \min f"),
            ]
        case "robust_divergence":
            return [
                Condition("membership", r"\pi \in \mathbb{P}", "moments"),
                Condition("likelihood ratio", r"\mu = \ell\,\pi"),
            ]
        case "robust_exponent":
            return [
                *(
                    Condition("membership", rf"\pi^{k} \in \mathbb{{P}}_{k}", f"moments{k}")
                    for k in (0, 1)
                    if f"moments{k}" in solution.certificate.residuals
                ),
                Condition("false alarms", r"D(\mu\|\pi^0) \le \eta", "false_alarm"),
                Condition(
                    "likelihood ratios", r"\mu = \ell_1 \pi^1, \text{ and } \mu = \ell_0 \pi^0 \text{ if } \rho > 0"
                ),
                Condition("slackness", r"\rho\,(\eta - D(\mu\|\pi^0)) = 0"),
            ]
        case "max_margin":
            return [
                Condition("nearest points", r"a(\psi) - b(\psi) = 2M\beta", "hulls"),
                Condition("slackness", r"\alpha_i\,(y_i h(x_i) - M) = 0"),
            ]
        case "soft_margin":
            return [
                Condition("normal", r"w = \textstyle\sum_i \alpha_i y_i \psi_i", "normal"),
                Condition("balance", r"\textstyle\sum_i \alpha_i y_i = 0", "balance"),
                Condition("slackness", r"\alpha_i\,(y_i h(x_i) - 1 + \xi_i) = 0"),
                Condition("slackness", r"\xi_i = 0 \text{ if } \alpha_i < C_i"),
            ]
    return []
