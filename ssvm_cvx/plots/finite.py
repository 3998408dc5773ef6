"""Figures for tests of a finite number of observations."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..detection.minimax import MinimaxTest
from ..detection.sequential import SequentialResult
from ..numerics.tolerances import TINY
from ..quantities.neyman_pearson import NeymanPearsonSolution
from .style import ACCENT, ALTERNATIVE, COLOURS, DASHES, GREY, INK, NULL, axes, escape, legend


def plot_neyman_pearson(solution: NeymanPearsonSolution, ax: Axes | None = None) -> Axes:
    """The best power at each level, with this test and the tangent whose slope is its threshold."""
    ax, quantity = axes(ax), solution.quantity
    levels, powers = solution.roc()
    alpha, power = quantity.alpha, float(np.interp(quantity.alpha, levels, powers))
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    ax.plot(levels, powers, color=ALTERNATIVE, label="best power at each level")
    if math.isfinite(slope := solution.threshold) and not quantity.restriction:
        run = np.array([-0.25, 0.25]) / math.hypot(1, slope)
        ax.plot(alpha + run, power + slope * run, "--", color=INK, linewidth=1, label=f"slope λ = {slope:.4g}")
    ax.plot(alpha, power, "o", color=ACCENT, markeredgecolor=INK, label=f"this test, α = {alpha:.4g}")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel="false-alarm probability", ylabel="power")
    ax.set_title(f"Miss probability {1 - power if quantity.restriction else solution.value:.4g} at n = {quantity.n:,}")
    legend(ax)
    return ax


def plot_risk(test: MinimaxTest, ax: Axes | None = None) -> Axes:
    """The bound on the chance of an error against n, under each hypothesis, or under the seven most at risk."""
    ax, rates = axes(ax), test.exponents[(test.exponents > 1e-15) & np.isfinite(test.exponents)]
    last = max(math.ceil(10 / rates.min()), 5) if len(rates) else 5
    n = np.unique(np.linspace(1, last, 200).round())
    risks = np.maximum(test.risks(n), TINY)
    for k, at in enumerate(np.sort(np.argsort(-risks.sum(axis=0), kind="stable")[: len(COLOURS)])):
        ax.plot(n, risks[:, at], DASHES[k % len(DASHES)], color=COLOURS[k], label=f"under {escape(test.labels[at])}")
    ax.set(yscale="log", ylim=(1e-5, 1.5), xlabel="sample size n", ylabel="bound on the chance of an error")
    for_all = "Risk, for every member" if risks.max() > TINY else "Risk, for every member: 0"
    ax.set_title("Risk, in-sample only" if test.in_sample else for_all)
    legend(ax, 3)
    return ax


def plot_sequential(result: SequentialResult, ax: Axes | None = None) -> Axes:
    """The evidence against H₀ upwards, and that against H₁ downwards, each with its threshold."""
    ax, bars = axes(ax), result.thresholds
    sums = np.vstack([np.zeros(2), result.evidence]).clip(-3 * max(bars), 3 * max(bars))
    for k, (sign, colour, dash) in enumerate(((1, ALTERNATIVE, "-"), (-1, NULL, "--"))):
        ax.plot(sign * sums[:, k], dash, color=colour, label=f"{'−' * k}evidence against H{'₀₁'[k]}")
        ax.axhline(sign * bars[k], color=colour, linestyle=":", label=f"decide H{'₁₀'[k]}")
    if result.decision is not None:
        ax.plot(result.n, sums[-1, 0] if result.decision else -sums[-1, 1], "o", color=INK)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.set(xlim=(0, max(result.n, 1) * 1.05), xlabel="observations", ylabel="nats")
    verdict = {None: "Undecided", True: "H₁ is chosen", False: "H₀ is chosen"}[result.decision]
    ax.set_title(f"{verdict} at n = {result.n:,}")
    legend(ax)
    return ax
