"""The trade-off between the two exponents, and that between a solver's accuracy and its time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..errors import InputError
from ..hypotheses.law_set import LawSet
from ..model.checks import is_pandas, scalar
from ..model.features import indicators
from ..model.maps import Indicators
from ..model.points import Alphabet
from ..programs.program import Program
from ..quantities.chernoff import chernoff_information
from ..quantities.curve import ExponentCurve, exponent_curve
from ..quantities.exponent import Exponent
from . import marks
from .scene import Scene
from .style import ACCENT, ALTERNATIVE, COLOURS, GREY, INK, MARKERS, NULL, Look, axes, escape, number

EXACT = 1e-16  # where a bracket of no width is drawn
SHARED = 0.9  # of each sample's points, if the other has them too and they have one alphabet


def plot_exponent_curve(curve: ExponentCurve, ax: Axes | None = None, eta: float | None = None) -> Axes:
    """β(η), with the tangent of slope −ρ at `eta`, the Chernoff point, and Hoeffding's curve for comparison.

    Hoeffding's curve needs a common alphabet, so it is left out for samples of continuous data.
    """
    if not isinstance(curve, ExponentCurve):
        raise InputError(f"curve must be an ExponentCurve, not {type(curve).__name__}: see exponent_curve().")
    order, quantity = np.argsort(curve.eta), curve.solutions[0].quantity
    etas, betas = curve.eta[order], curve.beta[order]
    pi0, pi1 = quantity.hypotheses
    if eta is not None:
        touching: Any = Program(quantity.at(scalar(eta, "eta"))).solve()
    else:
        sloped = [curve.solutions[at] for at in order if 0 < curve.rho[at] < np.inf]
        touching = sloped[len(sloped) // 4] if sloped else None
    ax, is_hoeffding = axes(ax), isinstance(quantity.features, Indicators) and not quantity.ridge
    best_name = "the minimax β(η)" if quantity.has_sets else "Hoeffding's β(η)"
    label = best_name if is_hoeffding else "β(η) with these features"
    ax.plot(etas, betas, color=NULL, linewidth=2, marker="o" if len(etas) < 12 else None, gid="curve", label=label)
    if not is_hoeffding and _share_an_alphabet(quantity):
        best = exponent_curve(pi0, pi1, indicators(), etas).beta
        if np.isfinite(best).any():
            ax.plot(etas, best, "--", color=ALTERNATIVE, gid="hoeffding", label=f"{best_name}, with every function")
    nominals = [side.nominal for side in Scene(curve.solutions[0]).sides]
    if quantity.has_sets and nominals[0] and nominals[1]:
        nominal = exponent_curve(nominals[0], nominals[1], quantity.features, etas, quantity.ridge).beta
        if np.isfinite(nominal).any():
            ax.plot(etas, nominal, ":", color=GREY, gid="nominal", label="between the nominal laws")
    if np.isinf(betas).any():
        look: Look = {"facecolor": "0.93", "edgecolor": "0.75", "hatch": "//", "zorder": 0}
        ax.axvspan(etas[0], etas[np.isinf(betas)][-1], gid="infinite", label="β = ∞", **look)
    if not quantity.ridge:  # a ridge is charged differently there, which takes the point off this curve
        chernoff = chernoff_information(pi0, pi1, quantity.features).solve().value
        if chernoff > 0 and etas[0] <= chernoff <= etas[-1]:
            ax.plot([0, chernoff], [0, chernoff], ":", color=GREY, linewidth=1)
            label = f"Chernoff point, {number(chernoff)}"
            ax.plot(chernoff, chernoff, "D", color=ACCENT, markeredgecolor=INK, gid="chernoff", label=label, zorder=4)
    if touching is not None and touching.value < np.inf and touching.rho < np.inf:
        at, rho = touching.quantity.eta, touching.rho
        ax.plot(at, touching.value, "o", color=INK, gid="touching", zorder=4)
        ends = np.array([0.0, max(etas[-1], at)])
        look = {"color": INK, "linewidth": 1, "scalex": False, "scaley": False}
        ax.autoscale_view()
        label = f"tangent at η = {at:.3g}: slope −ρ = −{rho:.3g}"
        ax.plot(ends, touching.value - rho * (ends - at), "-.", gid="tangent", label=label, **look)
    ax.set_xlim(left=0)
    ax.set_ylim(bottom=0)
    title = "The two error exponents, in-sample" if quantity.in_sample else "The two error exponents"
    return marks.finish(ax, title, ["false-alarm exponent η", "miss exponent β"])


def _share_an_alphabet(quantity: Exponent) -> bool:
    if quantity.has_sets and any(
        not law.on_alphabet for h in quantity.hypotheses for law in (h.laws if isinstance(h, LawSet) else [h])
    ):
        return False
    if all(law.on_alphabet for law in quantity.laws):
        return True
    supports = [quantity.features.layout.conform(law.support, "points") for law in quantity.laws]
    # Two samples of continuous data meet only by accident.
    return all(Alphabet(a).contains(b).mean() > SHARED for a, b in (supports, supports[::-1]))


def plot_solver_accuracy(comparison: Any, ax: Axes | None = None) -> Axes:
    """The width of each solver's certified bracket against its time.

    Takes a program, the table from `program.compare()`, or several such tables concatenated.
    """
    table = comparison.compare() if isinstance(comparison, Program) else comparison
    needed = {"solver", "form", "gap", "build_seconds", "solve_seconds"}
    if not is_pandas(table, "DataFrame") or not needed <= set(table.columns) or not len(table):
        raise InputError("comparison is not a program or a table of solvers: pass what program.compare() returns.")
    ax, solvers = axes(ax), list(dict.fromkeys(table["solver"]))
    for (solver, form), runs in table.groupby(["solver", "form"], sort=False):
        runs = runs.assign(seconds=runs["build_seconds"] + runs["solve_seconds"]).sort_values("seconds")
        runs, at = runs[np.isfinite(runs["gap"]) & (runs["seconds"] > 0)], solvers.index(solver) % len(COLOURS)
        label = escape(solver if solver == "NEWTON" else f"{solver}, {form}") + ("" if len(runs) else ": no bracket")
        look: Look = {"color": COLOURS[at], "marker": MARKERS[at], "markersize": 8, "linewidth": 1}
        look |= {"linestyle": "--", "markerfacecolor": "white"} if form == "dual" else {}
        ax.plot(runs["seconds"], np.maximum(runs["gap"], EXACT), gid=f"{solver} {form}", label=label, **look)
    if any(len(np.asarray(line.get_xdata())) for line in ax.lines):
        ax.set(xscale="log", yscale="log")
        low, high = ax.get_xlim()
        ax.set_xlim(10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high)))
    ax.grid(alpha=0.25)
    return marks.finish(ax, "Proven accuracy against time", ["seconds to build and solve", "upper − lower"], 3)
