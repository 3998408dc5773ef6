"""A change detector's alarm."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..streams.alarm import Alarm
from .style import ALTERNATIVE, GREY, INK, NULL, axes, escape, legend


def plot_alarm(alarm: Alarm, ax: Axes | None = None) -> Axes:
    """The observations that led to the alarm, with their mean before and after the change point."""
    ax = axes(ax)
    times = np.arange(alarm.time + 1 - len(alarm.recent), alarm.time + 1)
    changed, edge = times >= alarm.change_point, alarm.change_point - 0.5
    size = 4 if len(times) <= 300 else 1.5
    for part, colour, marker, label in ((~changed, NULL, "o", "before"), (changed, ALTERNATIVE, "s", "after")):
        if part.any():
            ax.plot(times[part], alarm.recent[part], marker, color=colour, markersize=size, alpha=0.7, label=label)
    means = [alarm.level, alarm.recent[changed].mean()]
    ax.hlines(means, [times[0] - 0.5, edge], [edge, alarm.time + 0.5], INK, label="mean", zorder=3)
    ax.axvline(edge, color=GREY, linestyle="--", label=f"change point, {alarm.change_point:,}")
    ax.axvline(alarm.time, color=ALTERNATIVE, linestyle=":", label=f"alarm, {alarm.time:,}")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.set_xlabel("index in the stream")
    shown = escape(alarm.names[0]) if len(alarm.names) == 1 else "h(z): the features, along the change"
    ax.set_ylabel(f"{shown},\nless the cycle" if alarm.decycled else shown)
    evidence = f"{alarm.statistic:.3g} nats against a threshold of {alarm.threshold:.3g}"
    ax.set_title(f"Change detected: {escape(alarm.cause, 45) if alarm.cause else evidence}")
    legend(ax, 3)
    return ax
