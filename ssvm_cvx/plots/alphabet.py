"""Functions of the symbol: the laws with their witnesses, and f* beside the log-likelihood ratio."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from ..errors import InputError
from ..hypotheses.law_set import densities_in
from ..model.checks import plain
from ..model.distributions import Distribution
from ..model.points import Alphabet, join, take
from ..numerics.floats import Array
from ..numerics.tolerances import DUST
from ..results.hyperplane import Hyperplane
from . import marks, views
from .geometry import ROUND_OFF
from .scene import Drawn, Scene, masses
from .style import ACCENT, ALTERNATIVE, COLOURS, DASHES, GREY, INK, MARKERS, NULL, RIVAL, Look, axes, escape

MAX_SYMBOLS = 30  # as many as an axis can name
MAX_STEPS = 2_000
STRIP = 0.34  # the share of the height that the laws take, below a function
Entry = tuple[Distribution, int, str, str]  # a law to draw: its place among the colours, its gid and its label
UNSEEN = 1e-3  # of the tallest stem
LIGHT_TAIL, HEAVY_TAIL = 1e-4, 0.03  # the least and the most of a density's mass beyond each end of the axis
LEAST_OVERLAP = 0.05  # two samples that share no more mass than this have no likelihood ratio


def plot_laws(solution: Drawn, ax: Axes | None = None) -> Axes:
    """The given laws and the witnesses, such as a moment class's worst-case law.

    Few points are drawn with their masses. Many are drawn as distribution functions: of the point if it is
    a number, and otherwise of the hyperplane's function.
    """
    scene = Scene(solution)
    scene.require(not scene.is_margin, "plot_laws", "two hypotheses")
    given = _own_laws(scene)
    given += [(law, side.index + 2, f"law{side.index + 2}", name) for side, name, law in scene.witnesses]
    if not given:
        return plot_function(solution, ax)
    ax, (alphabet, laws) = axes(ax), _on_one_alphabet(scene, [law for law, *_ in given])
    x, name = _positions(alphabet), _axis_name(scene)
    if len(alphabet) <= MAX_SYMBOLS:
        x = _name_symbols(ax, alphabet, x)
    elif x is None:
        x, name = _scores(scene.hyperplane, alphabet), views.SCORE
    height = _draw_laws(ax, x, laws, given, cumulative=len(alphabet) > MAX_SYMBOLS)
    return marks.finish(ax, scene.title, [name, height])


def _own_laws(scene: Scene) -> list[Entry]:
    """Each side's law, or its set's nominal and least favourable ones."""
    found = []
    for k, side in enumerate(scene.sides):
        if side.is_set and side.nominal is not None:
            found.append((side.nominal, k, f"nominal{k}", f"nominal {side.symbol}"))
        if side.member is not None:
            found.append((_atoms(side.member) if side.on_interval else side.member, k, f"law{k}", side.member_name))
    return found


def _draw_laws(ax: Axes, x: Array, laws: list[Array], given: list[Entry], *, cumulative: bool) -> str:
    """Returns what the heights are. A nominal law is paler than the member that takes its place."""
    order = np.argsort(x)
    faint, most_stems = (0.0, MAX_SYMBOLS) if len(x) <= MAX_SYMBOLS else (UNSEEN, MAX_SYMBOLS // 2)
    # Stems at one point stand side by side, by a few points of the page whatever the units.
    room = 200 * np.diff(x[order]).min() / np.ptp(x) if np.ptp(x) else 200
    nudges = (np.arange(len(given)) - (len(given) - 1) / 2) * min(7.0, room / len(given))
    for (_, k, gid, label), weights, nudge in zip(given, laws, nudges, strict=True):
        look: Look = {"color": COLOURS[k], "gid": gid, "label": label}
        is_nominal = gid.startswith("nominal")
        if cumulative:
            look |= {"alpha": 0.3, "linewidth": 4} if is_nominal else {"linestyle": DASHES[k]}
            ax.step(*_steps(x[order], weights[order]), where="post", **look)
        elif (seen := weights > faint * weights.max()).sum() <= most_stems:
            look |= {"alpha": 0.4, "markerfacecolor": "white"} if is_nominal else {}
            _draw_stems(ax, x[seen], weights[seen], nudge, MARKERS[k], look)
        elif is_nominal:
            ax.fill_between(x[order], weights[order], alpha=0.2, linewidth=0, **look)
        else:
            ax.plot(x[order], weights[order], DASHES[k], **look)
    if not cumulative:
        marks.frame(ax, np.array([[x.min(), 0.0], [x.max(), np.max(laws)]]))
    ax.set_ylim(bottom=0)
    return "cumulative probability" if cumulative else "probability"


def _atoms(law: Distribution) -> Distribution:
    """On an interval a solver smears each atom over its neighbours. Gather those that a figure cannot tell apart."""
    if len(law) <= MAX_SYMBOLS // 2:
        return law
    kept = law.weights > DUST
    points, weights = law.points[kept], law.weights[kept]
    cell = np.unique(np.round(2000 * (points - points.min()) / (np.ptp(points) or 1.0)), return_inverse=True)[1]
    masses = np.bincount(cell, weights)
    return Distribution(np.bincount(cell, weights * points) / masses, masses)


def _steps(x: Array, weights: Array) -> tuple[Array, Array]:
    """A distribution function, without the steps that are too small to see."""
    heights = np.cumsum(weights)
    kept = np.append(np.diff(np.floor(heights * MAX_STEPS), prepend=-1) > 0, True)
    return np.append(x[0], np.append(x, x[-1])[kept]), np.append(0.0, np.append(heights, heights[-1])[kept])


def _draw_stems(ax: Axes, x: Array, heights: Array, nudge: float, marker: str, look: Look) -> None:
    moved = ax.transData + ScaledTranslation(nudge / 72, 0, ax.figure.dpi_scale_trans)
    ax.vlines(x, 0, heights, color=look["color"], alpha=look.get("alpha"), linewidth=1.5, transform=moved)
    ax.plot(x, heights, marker, markersize=5, transform=moved, **look)


def plot_function(solution: Drawn, ax: Axes | None = None) -> Axes:
    """The optimal function f* and its threshold, against the log-likelihood ratio if the two laws have one.

    A test is the same for any positive multiple of f* plus a constant, so f* is drawn in the units that fit
    the ratio best. Points where the ratio is infinite are marked on the edge. For sets, f* is fitted to the
    ratio of the least favourable laws, and drawn against that of the nominal ones.
    """
    scene = Scene(solution)
    scene.require(not scene.is_margin, "plot_function", "two hypotheses")
    ax = axes(ax)
    return marks.finish(ax, scene.title, [_draw_function(ax, scene)[2], "value at that point"], 3)


def plot_members(solution: Drawn, ax: Axes | None = None) -> Axes:
    """`plot_function`, above a strip with the nominal and the least favourable laws."""
    scene = Scene(solution)
    if not (given := _own_laws(scene)):
        return plot_function(solution, ax)
    ax, own = axes(ax), [law for law, *_ in given]
    alphabet, x, name = _draw_function(ax, scene, own)
    shown, laws = _on_one_alphabet(scene, own)
    low, high = ax.get_ylim()
    ticks = [tick for tick in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= tick <= high]
    ax.set(yticks=ticks, ylim=(low - (high - low) * (STRIP + 0.04) / (0.96 - STRIP), high))
    ax.spines["left"].set_bounds(low, high)
    for mark in (line for line in ax.lines if line.get_gid() == "−∞"):
        mark.set_ydata(STRIP + 0.04 + np.asarray(mark.get_ydata()))
    strip = ax.inset_axes((0, 0, 1, STRIP), sharex=ax, facecolor="none")
    strip.spines[["top", "right", "bottom"]].set_visible(False)
    strip.tick_params(bottom=False, labelbottom=False)
    strip.locator_params("y", nbins=3)
    # The masses of a sample are all alike, and those of a density's nodes are the quadrature's: they show nothing.
    has_masses = all(law.on_alphabet for law in own) and not densities_in(*scene.quantity.hypotheses)
    cumulative = len(shown) > MAX_SYMBOLS and not has_masses
    limits = ax.get_xlim()
    _draw_laws(strip, x[alphabet.locate(shown.symbols)], laws, given, cumulative=cumulative)
    strip.set_ylabel("cumulative" if cumulative else "mass")
    if len(shown) < len(alphabet):
        strip.set_xlim(limits)
    marks.finish(ax, scene.title, [name, "value"], 3).yaxis.label.set_y(0.52 + STRIP / 2)
    return ax


def lines_up(scene: Scene) -> bool:
    """Whether an axis can hold the points: they are numbers, or few."""
    laws = [side.reach for side in scene.sides if side.reach is not None]
    is_numeric = all((rows := views.numbers(law.points)) is not None and rows.shape[1] == 1 for law in laws)
    return is_numeric or (scene.is_symbolic and len(_on_one_alphabet(scene, laws)[0]) <= MAX_SYMBOLS)


def _draw_function(ax: Axes, scene: Scene, more: Sequence[Distribution] = ()) -> tuple[Alphabet, Array, str]:
    """Returns the points, with those of any more laws, where they stand, and the name of that axis."""
    reaches = [side.reach for side in scene.sides if side.reach is not None]
    alphabet, weights = _on_one_alphabet(scene, [*reaches, *more])
    h = _scores(scene.hyperplane, alphabet, finite=False)
    x, name = _positions(alphabet), _axis_name(scene)
    is_lattice = any(density.is_discrete for density in densities_in(*scene.quantity.hypotheses))
    grid = None if x is None or len(x) < 2 or is_lattice else np.linspace(x.min(), x.max(), 400)
    if len(alphabet) <= MAX_SYMBOLS:
        x = _name_symbols(ax, alphabet, x)
    elif x is None:
        x, name = np.argsort(np.argsort(h)), "points, in order of f*"
    slope, shift, label = 1.0, 0.0, "h = f* − threshold"
    members = [side.member for side in scene.sides]
    if scene.is_usual and (scene.is_linear or not scene.has_sets) and (fitted := _ratio(scene, alphabet, members)):
        if not scene.has_sets:
            _draw_values(ax, x, fitted[0], "ratio", "log-likelihood ratio", ALTERNATIVE, "s")
        elif nominal := _ratio(scene, alphabet, [side.nominal for side in scene.sides]):
            _draw_values(ax, x, nominal[0], "ratio", "nominal log-likelihood ratio", GREY, "s")
        else:
            _draw_values(ax, x, fitted[0], "ratio", "least-favourable log-likelihood ratio", GREY, "s")
        slope, shift, label = *_fit(h, *fitted), "f*, rescaled"
    if scene.has_sets and scene.balls == 1 and not scene.is_linear and not more:
        seen = weights[-1] > 0
        at = marks.thinned(np.column_stack([x[seen], h[seen]]))
        look: Look = {"color": ALTERNATIVE, "markerfacecolor": "none", "zorder": 3}
        ax.plot(*at.T, "s", gid="points1", label=f"{scene.sides[1].symbol}'s points", **look)
    curves = [(scene.hyperplane, h, slope, "function", label, ACCENT if scene.has_sets else NULL, "o")]
    if scene.rival is not None:  # in units that share the optimum's threshold and its spread
        yours, mass = scene.rival(alphabet.symbols), np.sum(weights, axis=0)
        scale = slope * (_deviation(h, mass) or 1.0) / (_deviation(yours, mass) or 1.0)
        curves.append((scene.rival, yours, scale, "audited", "yours, rescaled", RIVAL, "x"))
    for hyperplane, values, scale, gid, label, colour, marker in curves:
        if grid is not None and (smooth := scene.between_points(hyperplane, grid)) is not None:
            dashes = "-" if marker == "o" else "-."
            ax.plot(grid, scale * smooth + shift, dashes, color=colour, linewidth=2, gid=gid, label=label)
            _draw_infinities(ax, x, values, label, colour)
        else:
            _draw_values(ax, x, scale * values + shift, gid, label, colour, marker)
    ax.axhline(shift, color=INK, linewidth=1, linestyle="--", gid="hyperplane", label="threshold on its mean")
    return alphabet, x, name


def _ratio(scene: Scene, alphabet: Alphabet, laws: list[Distribution | None]) -> tuple[Array, Array] | None:
    """The log-likelihood ratio of two laws, and their average. Two samples of continuous data have none."""
    known, layout = [law for law in laws if law is not None], scene.features.layout
    if len(known) < 2:
        return None
    places = [alphabet.locate(layout.conform(law.support, "points")) for law in known]
    first, second = (
        np.bincount(at[at >= 0], masses(law)[at >= 0], len(alphabet)) for at, law in zip(places, known, strict=True)
    )
    if not all(law.on_alphabet for law in known) and np.minimum(first, second).sum() <= LEAST_OVERLAP:
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(second) - np.log(first), (first + second) / 2


def _deviation(values: Array, weights: Array) -> float:
    known = np.isfinite(values) & (weights > 0)
    return float(np.sqrt(np.cov(values[known], aweights=weights[known], bias=True))) if known.any() else 0.0


def _fit(h: Array, ratio: Array, weights: Array) -> tuple[float, float]:
    """The positive slope and the shift that bring h nearest to the ratio, where that is finite."""
    if not (known := np.isfinite(ratio) & np.isfinite(h)).any():
        return 1.0, 0.0
    h, ratio, weights = h[known], ratio[known], weights[known] / weights[known].sum()
    centred = h - weights @ h
    covariance = weights @ (centred * (ratio - weights @ ratio))
    slope = covariance / (weights @ centred**2) if covariance > ROUND_OFF * abs(h).max() else 1.0
    return slope, weights @ (ratio - slope * h)


def _draw_values(ax: Axes, x: Array, values: Array, gid: str, label: str, colour: str, marker: str) -> None:
    order = np.argsort(x)
    shown = marks.thinned(np.column_stack([x, values])[order][np.isfinite(values[order])], 5 * MAX_STEPS)
    look: Look = {
        "markersize": 7 if len(x) <= MAX_SYMBOLS else 3,
        "markerfacecolor": "none" if marker == "s" else colour,
    }
    ax.plot(*shown.T, marker, color=colour, gid=gid, label=label, **look)
    _draw_infinities(ax, x, values, label, colour)


def _draw_infinities(ax: Axes, x: Array, values: Array, name: str, colour: str) -> None:
    name = "ratio" if name.endswith("ratio") else name.split(",")[0].split(" =")[0]
    for limit, sign, height, marker in ((np.inf, "+", 0.985, "^"), (-np.inf, "−", 0.015, "v")):
        if len(at := marks.thinned(x[values == limit])):
            look: Look = {"color": colour, "markersize": 5, "transform": ax.get_xaxis_transform()}
            ax.plot(at, np.full(len(at), height), marker, gid=f"{sign}∞", label=f"{name} = {sign}∞", **look)
            ax.margins(y=0.12)


def _on_one_alphabet(scene: Scene, laws: list[Distribution]) -> tuple[Alphabet, list[Array]]:
    layout = scene.features.layout
    alphabet = Alphabet(join([layout.conform(law.support, "points") for law in laws]))
    weights = [masses(law) for law in laws]
    codes = np.split(alphabet.codes, np.cumsum([len(part) for part in weights])[:-1])
    weights = [np.bincount(at, part, len(alphabet)) for at, part in zip(codes, weights, strict=True)]
    if not densities_in(*scene.quantity.hypotheses) or (x := _positions(alphabet)) is None:
        return alphabet, weights
    # A density's nodes reach masses of e⁻⁷⁰⁰, and would leave its bulk a sliver of the figure.
    bulk = [side.member or side.reach for side in scene.sides] + list(scene.solution.witnesses)
    ends = np.array([_ends(law) for law in bulk if law is not None])
    seen, below = (ends.min() <= x) & (x <= ends.max()), x < ends.min()
    for part in weights:  # so that a distribution function starts at its true height
        part[np.where(seen, x, np.inf).argmin()] += part[below].sum()
    return Alphabet(take(alphabet.symbols, seen)), [part[seen] for part in weights]


def _ends(law: Distribution) -> Array:
    """Of a law on the line: a sample's extremes, or where the tails are cut."""
    x = np.ravel(law.support).astype(float)
    if law.n is not None:
        return np.array([x.min(), x.max()])
    shares = [LIGHT_TAIL, HEAVY_TAIL, 1 - HEAVY_TAIL, 1 - LIGHT_TAIL]
    first, low, high, last = np.quantile(x, shares, weights=masses(law), method="inverted_cdf")
    room = (high - low) / 2 or np.inf
    return np.array([max(first, low - room), min(last, high + room)])


def _scores(hyperplane: Hyperplane | None, alphabet: Alphabet, finite: bool = True) -> Array:
    """h at each symbol, with any infinite values drawn in to just beyond the others."""
    if hyperplane is None:
        raise InputError("solution has no hyperplane to draw: solve it with no solver named.")
    h = hyperplane(alphabet.symbols)
    known = np.append(h[np.isfinite(h)], 0.0)
    return np.clip(h, known.min() - 1, known.max() + 1) if finite else h


def _positions(alphabet: Alphabet) -> Array | None:
    rows = views.numbers(alphabet.symbols)
    return rows[:, 0] if rows is not None and rows.shape[1] == 1 else None


def _axis_name(scene: Scene) -> str:
    return escape(", ".join(scene.features.layout.names))


def _name_symbols(ax: Axes, alphabet: Alphabet, x: Array | None) -> Array:
    """Where a few symbols stand: numbers at their values, and others side by side under their names."""
    if x is not None:
        if (x == np.round(x)).all():
            ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        return x
    names = [escape(plain(symbol), 14) for symbol in np.asarray(alphabet.symbols)]
    ax.set_xticks(range(len(names)), names, rotation=90 if len(names) * max(map(len, names)) > 45 else 0)
    return np.arange(len(names), dtype=float)
