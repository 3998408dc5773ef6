"""A test between two chains, as a table of its function over the pairs."""

import numpy as np
from matplotlib.axes import Axes

from ..model.checks import plain
from ..results.solution import Solution
from .style import GREY, SIDES_SCALE, axes, escape, number

MAX_NAMED = 40


def plot_moves(solution: Solution, ax: Axes | None = None) -> Axes:
    """h at each move. A move that neither chain makes is grey, and one that only one makes is marked with its side."""
    ax, quantity = axes(ax), solution.quantity
    states, allowed = quantity.method.states, [table > 0 for table in quantity.method.whole]
    either, both = allowed[0] | allowed[1], allowed[0] & allowed[1]
    values = np.full(either.shape, np.nan)
    assert solution.hyperplane is not None
    values[either] = solution.hyperplane(quantity.laws[0].points[either.ravel()])
    top = abs(values[both if both.any() else either]).max() or 1.0
    image = ax.imshow(values, cmap=SIDES_SCALE.with_extremes(bad=GREY), vmin=-top, vmax=top)
    ax.figure.colorbar(image, ax=ax, label="h: above 0 speaks for H₁")
    if len(states) <= MAX_NAMED:
        names = [escape(plain(state), 12) or "␣" for state in states]
        is_crowded = max(map(len, names)) * len(names) > 50
        ax.set_xticks(range(len(states)), names, rotation=90 if is_crowded else 0, fontsize=8)
        ax.set_yticks(range(len(states)), names, fontsize=8)
        for x, y in np.argwhere(either & ~both):
            ax.text(y, x, str(int(allowed[1][x, y])), ha="center", va="center", fontsize=min(150 / len(states), 10))
    ax.set(xlabel="next state", ylabel="previous state")
    eta = "" if quantity.eta is None else f"({quantity.eta:.4g})"
    ax.set_title(f"{quantity.symbol}{eta} = {number(solution.value)}")
    return ax
