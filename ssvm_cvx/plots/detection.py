"""Figures for tests: a null distribution, ROC curves, and error probabilities against n."""

import math

import numpy as np
from matplotlib.axes import Axes

from ..detection import ErrorRates, NullDistribution, RocCurve, UniversalResult
from .style import ALTERNATIVE, COLOURS, DASHES, GREY, INK, MARKERS, NULL, axes, escape, legend, number


def plot_null_distribution(null: NullDistribution | UniversalResult, ax: Axes | None = None) -> Axes:
    """The statistic's law with no change, its χ² limit, and the observed value."""
    from scipy.stats import chi2

    ax = axes(ax)
    null = null.null_distribution if isinstance(null, UniversalResult) else null
    freedom, finite = null.degrees_of_freedom, null.draws[np.isfinite(null.draws)]
    limit = chi2(freedom or 1, scale=null.scale)
    right = max(limit.isf(0.002) if freedom else 1.0, np.quantile(finite, 0.998) if len(finite) else 0.0)
    in_view = null.observed <= 3 * right
    right = 1.08 * max(right, null.observed if in_view else 0.0)
    top = 0.0
    if len(finite):
        edges = np.linspace(0.0, right, 51)
        heights = np.histogram(finite, edges)[0] / (len(null.draws) * edges[1])
        infinite = f" ({1 - len(finite) / len(null.draws):.0%} infinite)" if len(finite) < len(null.draws) else ""
        ax.stairs(heights, edges, fill=True, color=NULL, alpha=0.4, label=null.source + infinite)
        top = heights.max()
    if freedom:
        grid = np.linspace(right / 200, right, 400)
        scale = "" if null.scale == 1 else f"{null.scale:.2g} × "
        degrees = f"{freedom:.1f}" if freedom % 1 else f"{freedom:,.0f}"
        ax.plot(grid, limit.pdf(grid), "--", color=INK, label=f"limit: {scale}χ²({degrees})")
        top = max(top, limit.pdf(grid[4:]).max())
    value = number(null.observed)
    if in_view:
        ax.axvline(null.observed, color=ALTERNATIVE, linewidth=2.5, label=f"observed: {value}")
    else:
        label = f"observed: {value}, off the scale"
        ax.plot([0.98], [0.05], ">", color=ALTERNATIVE, markersize=11, transform=ax.transAxes, label=label)
    ax.set(xlim=(0, right), ylim=(0, 1.1 * top or 1.0), xlabel=null.name, ylabel="density")
    legend(ax)
    return ax


def plot_roc(curve: RocCurve, ax: Axes | None = None, *, label: str | None = None) -> Axes:
    """Call it again on the same Axes to compare tests. A marker shows each test's own threshold."""
    ax = axes(ax)
    drawn = sum(line.get_gid() == "roc" for line in ax.lines)
    if not drawn:
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    text = f"{'' if label is None else escape(label) + ', '}n = {curve.n:,} (AUC {curve.auc:.3f})"
    colour = COLOURS[drawn % len(COLOURS)]
    ax.plot(curve.false_alarm, curve.power, DASHES[drawn % len(DASHES)], color=colour, label=text, gid="roc")
    ax.plot(*curve.operating_point, MARKERS[drawn % len(MARKERS)], color=colour, markeredgecolor=INK)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel="false-alarm probability", ylabel="power")
    legend(ax)
    return ax


def plot_error_rates(
    rates: ErrorRates, ax: Axes | None = None, *, eta: float | None = None, beta: float | None = None
) -> Axes:
    """Both error probabilities on a log scale, with two standard errors, and the bounds for any exponents given."""
    ax = axes(ax)
    order = np.argsort(np.atleast_1d(rates.n))
    n = np.atleast_1d(rates.n)[order]
    sides = [
        ("false alarm", rates.false_alarm, rates.false_alarm_error, eta, "η", NULL, "o", "--"),
        ("miss", rates.miss, rates.miss_error, beta, "β", ALTERNATIVE, "s", ":"),
    ]
    ax.set_ylim(1e-3, 1.0)  # for when every probability is 0, which a log scale cannot show
    ax.set_yscale("log")
    for name, values, errors, exponent, letter, colour, marker, dash in sides:
        values, errors = np.atleast_1d(values)[order], np.atleast_1d(errors)[order]
        shown = values > 0
        label = name + ("" if shown.all() else " (zeros not shown)")
        ax.plot(n[shown], values[shown], marker=marker, markersize=4, color=colour, label=label)
        if errors[shown].any():
            low, high = np.maximum(values - 2 * errors, values / 10), np.minimum(values + 2 * errors, 1.0)
            ax.vlines(n[shown], low[shown], high[shown], color=colour)
        if exponent is not None and math.isfinite(exponent):
            ax.plot(n, np.exp(-np.minimum(n * exponent, 690)), dash, color=colour, label=f"bound exp(−n{letter})")
        if shown.any():
            ax.set_autoscaley_on(True)
    ax.autoscale_view()
    ax.set_ylim(top=min(ax.get_ylim()[1], 2.0))
    ax.set(xlabel="sample size n", ylabel="probability")
    legend(ax)
    return ax
