"""Functions of the symbol: the laws with their witnesses, and f* beside the log-likelihood ratio."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from ..errors import InputError
from ..model.checks import plain
from ..model.distributions import Distribution
from ..model.interval import Interval
from ..model.points import Alphabet, join
from ..numerics.floats import Array
from ..results.solution import Solution
from . import marks, views
from .style import ALTERNATIVE, COLOURS, DASHES, INK, MARKERS, NULL, Look, axes, escape

MAX_SYMBOLS = 30  # as many as an axis can name
MAX_STEPS = 2_000


def plot_laws(solution: Solution, ax: Axes | None = None) -> Axes:
    """The given laws and the witnesses, such as a moment class's worst-case law.

    Few points are drawn with their masses. Many are drawn as distribution functions: of the point if it is
    a number, and otherwise of the hyperplane's function.
    """
    views.require(solution, views.TWO_LAWS + views.ROBUST, "plot_laws")
    sides = list(views.hypotheses(solution).items())
    given = [(name, law, k) for k, (name, law) in enumerate(sides) if isinstance(law, Distribution)]
    for k, (name, law) in enumerate(views.witnesses(solution).items()):
        if solution.name != "robust_exponent" or not isinstance(sides[k][1], Distribution):
            given.append((name, law, k if solution.name in views.ROBUST else k + 2))
    if not given:
        return plot_function(solution, ax)
    supports = {k: getattr(side, "support", None) for k, (_, side) in enumerate(sides)}
    visible = [_atoms(law) if isinstance(supports.get(k), Interval) else law for _, law, k in given]
    ax, (alphabet, laws) = axes(ax), _on_one_alphabet(solution, visible)
    x = _positions(alphabet)
    if is_many := len(alphabet) > MAX_SYMBOLS:
        x, name = (_scores(solution, alphabet), views.SCORE) if x is None else (x, _axis_name(solution))
    else:
        x, name = _name_symbols(ax, alphabet, x), _axis_name(solution)
    order = np.argsort(x)
    # Stems at one point stand side by side, by a few points of the page whatever the units.
    room = 200 * np.diff(x[order]).min() / np.ptp(x) if np.ptp(x) else 200
    nudges = (np.arange(len(given)) - (len(given) - 1) / 2) * min(7.0, room / len(given))
    for (label, _, k), weights, nudge in zip(given, laws, nudges, strict=True):
        look: Look = {"color": COLOURS[k], "gid": f"law{k}", "label": label}
        if is_many:
            ax.step(*_steps(x[order], weights[order]), where="post", linestyle=DASHES[k], **look)
        else:
            _draw_stems(ax, x[weights > 0], weights[weights > 0], nudge, MARKERS[k], look)
    if not is_many:
        marks.frame(ax, np.array([[x.min(), 0.0], [x.max(), np.max(laws)]]))
    ax.set_ylim(bottom=0)
    return marks.finish(ax, views.title(solution), [name, "cumulative probability" if is_many else "probability"])


def _atoms(law: Distribution) -> Distribution:
    """On an interval a solver smears each atom over its neighbours. Gather those that a figure cannot tell apart."""
    if len(law) <= MAX_SYMBOLS // 2:
        return law
    kept = law.weights > 1e-9
    points, weights = law.points[kept], law.weights[kept]
    cell = np.unique(np.round(2000 * (points - points.min()) / (np.ptp(points) or 1.0)), return_inverse=True)[1]
    masses = np.bincount(cell, weights)
    return Distribution(np.bincount(cell, weights * points) / masses, masses)


def _steps(x: Array, weights: Array) -> tuple[Array, Array]:
    """A distribution function, without the steps that are too small to see."""
    heights = np.cumsum(weights)
    kept = np.append(np.diff(np.floor(heights * MAX_STEPS), prepend=-1) > 0, True)
    return np.append(x[0], np.append(x, x[-1])[kept]), np.append(0.0, np.append(heights, 1.0)[kept])


def _draw_stems(ax: Axes, x: Array, heights: Array, nudge: float, marker: str, look: Look) -> None:
    moved = ax.transData + ScaledTranslation(nudge / 72, 0, ax.figure.dpi_scale_trans)
    ax.vlines(x, 0, heights, color=look["color"], linewidth=1.5, transform=moved)
    ax.plot(x, heights, marker, markersize=5, transform=moved, **look)


def plot_function(solution: Solution, ax: Axes | None = None) -> Axes:
    """The optimal function f* and its threshold, against the log-likelihood ratio if the two laws have one.

    A test is the same for any positive multiple of f* plus a constant, so f* is drawn in the units that fit
    the ratio best. Points where the ratio is infinite are marked on the edge.
    """
    views.require(solution, views.TWO_LAWS + views.ROBUST, "plot_function")
    sides = [law for side in views.hypotheses(solution).values() if (law := _as_law(side)) is not None]
    ax, (alphabet, laws) = axes(ax), _on_one_alphabet(solution, sides)
    h, x, name = _scores(solution, alphabet, finite=False), _positions(alphabet), _axis_name(solution)
    grid = None if x is None or len(x) < 2 else np.linspace(x.min(), x.max(), 400)
    smooth = None if grid is None else views.between_points(solution, grid)
    if len(alphabet) <= MAX_SYMBOLS:
        x = _name_symbols(ax, alphabet, x)
    elif x is None:
        x, name = np.argsort(np.argsort(h)), "points, in order of f*"
    order = np.argsort(x)
    slope, shift, label = 1.0, 0.0, "h = f* − threshold"
    if solution.name in views.TWO_LAWS and (all(law.on_alphabet for law in sides) or np.minimum(*laws).sum() > 0.05):
        with np.errstate(divide="ignore"):
            ratio = np.log(laws[1]) - np.log(laws[0])
        _draw_values(ax, x[order], ratio[order], "ratio", "log-likelihood ratio", ALTERNATIVE, "s")
        slope, shift, label = *_fit(h, ratio, (laws[0] + laws[1]) / 2), "f*, rescaled"
    if solution.name == "robust_divergence":
        seen = laws[-1] > 0
        at = marks.thinned(np.column_stack([x[seen], h[seen]]))
        ax.plot(*at.T, "s", color=ALTERNATIVE, markerfacecolor="none", gid="points1", label="μ's points", zorder=3)
    if grid is not None and smooth is not None:
        ax.plot(grid, slope * smooth + shift, color=NULL, linewidth=2, gid="function", label=label)
        _draw_infinities(ax, x, h, "f*", NULL)
    else:
        _draw_values(ax, x[order], slope * h[order] + shift, "function", label, NULL, "o")
    ax.axhline(shift, color=INK, linewidth=1, linestyle="--", gid="hyperplane", label="threshold on its mean")
    return marks.finish(ax, views.title(solution), [name, "value at that point"], 3)


def _fit(h: Array, ratio: Array, weights: Array) -> tuple[float, float]:
    """The positive slope and the shift that bring h nearest to the ratio, where that is finite."""
    if not (known := np.isfinite(ratio)).any():
        return 1.0, 0.0
    h, ratio, weights = h[known], ratio[known], weights[known] / weights[known].sum()
    centred = h - weights @ h
    covariance = weights @ (centred * (ratio - weights @ ratio))
    slope = covariance / (weights @ centred**2) if covariance > 1e-12 * abs(h).max() else 1.0
    return slope, weights @ (ratio - slope * h)


def _draw_values(ax: Axes, x: Array, values: Array, gid: str, label: str, colour: str, marker: str) -> None:
    shown = marks.thinned(np.column_stack([x, values])[np.isfinite(values)], 5 * MAX_STEPS)
    look: Look = {
        "markersize": 7 if len(x) <= MAX_SYMBOLS else 3,
        "markerfacecolor": "none" if marker == "s" else colour,
    }
    ax.plot(*shown.T, marker, color=colour, gid=gid, label=label, **look)
    _draw_infinities(ax, x, values, label if gid == "ratio" else "f*", colour)


def _draw_infinities(ax: Axes, x: Array, values: Array, name: str, colour: str) -> None:
    for limit, sign, height, marker in ((np.inf, "+", 0.985, "^"), (-np.inf, "−", 0.015, "v")):
        if len(at := marks.thinned(x[values == limit])):
            look: Look = {"color": colour, "markersize": 5, "transform": ax.get_xaxis_transform()}
            ax.plot(at, np.full(len(at), height), marker, gid=f"{sign}∞", label=f"{name} = {sign}∞", **look)
            ax.margins(y=0.12)


def _as_law(side: Any) -> Distribution | None:
    """A law, or the even law on a class's points."""
    if isinstance(side, Distribution) or side.members is None:
        return side if isinstance(side, Distribution) else None
    return Distribution(side.members.points, np.full(len(side.members), 1 / len(side.members)))


def _on_one_alphabet(solution: Solution, laws: list[Distribution]) -> tuple[Alphabet, list[Array]]:
    layout = solution.quantity.features.layout
    alphabet = Alphabet(join([layout.conform(law.support, "points") for law in laws]))
    weights = [views.masses(law) for law in laws]
    codes = np.split(alphabet.codes, np.cumsum([len(part) for part in weights])[:-1])
    return alphabet, [np.bincount(at, part, len(alphabet)) for at, part in zip(codes, weights, strict=True)]


def _scores(solution: Solution, alphabet: Alphabet, finite: bool = True) -> Array:
    """h at each symbol, with any infinite values drawn in to just beyond the others."""
    if solution.hyperplane is None:
        raise InputError("solution has no hyperplane to draw: solve it with no solver named.")
    h = solution.hyperplane(alphabet.symbols)
    known = np.append(h[np.isfinite(h)], 0.0)
    return np.clip(h, known.min() - 1, known.max() + 1) if finite else h


def _positions(alphabet: Alphabet) -> Array | None:
    rows = views.numbers(alphabet.symbols)
    return rows[:, 0] if rows is not None and rows.shape[1] == 1 else None


def _axis_name(solution: Solution) -> str:
    return escape(", ".join(solution.quantity.features.layout.names))


def _name_symbols(ax: Axes, alphabet: Alphabet, x: Array | None) -> Array:
    """Where a few symbols stand: numbers at their values, and others side by side under their names."""
    if x is not None:
        if (x == np.round(x)).all():
            ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        return x
    names = [escape(plain(symbol), 14) for symbol in np.asarray(alphabet.symbols)]
    ax.set_xticks(range(len(names)), names, rotation=90 if len(names) * max(map(len, names)) > 45 else 0)
    return np.arange(len(names), dtype=float)
