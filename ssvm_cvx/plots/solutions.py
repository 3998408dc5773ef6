"""The picture that suits each solution."""

from matplotlib.axes import Axes

from .alphabet import lines_up, plot_function, plot_laws, plot_members
from .classes import plot_classes
from .moments import plot_moment_space
from .scene import Drawn, Scene
from .simplex import plot_simplex, three_symbols


def plot_solution(solution: Drawn, ax: Axes | None = None) -> Axes:
    """What `solution.plot()` and `audit.plot()` draw: the margin, the simplex, the sets, the balls, or the laws."""
    scene = Scene(solution)
    if scene.is_margin:
        return plot_classes(solution, ax)
    if not scene.is_usual:
        return scene.solution.plot(ax) if scene.rival is None else plot_function(solution, ax)
    if scene.has_sets and scene.is_linear:
        return plot_sets(solution, ax)
    if three_symbols(scene):
        return plot_simplex(solution, ax)
    if scene.rival is not None:
        in_a_plane = scene.is_linear and not (scene.is_symbolic or lines_up(scene))
        return (plot_classes if in_a_plane else plot_function)(solution, ax)
    if not (scene.balls and (scene.is_linear or scene.solution.witnesses)):
        return plot_function(solution, ax)
    return (plot_moment_space if scene.is_linear else plot_laws)(solution, ax)


def plot_sets(solution: Drawn, ax: Axes | None = None) -> Axes:
    """The sets of laws, their least favourable members, and the test between them.

    On three symbols this is the simplex, and with several features the plane of their means. With one feature or
    `indicators()` it is the test's function along the points, above the nominal and the least favourable laws.
    """
    scene = Scene(solution)
    scene.require(scene.has_sets, "plot_sets", "sets of laws")
    if three_symbols(scene):
        return plot_simplex(solution, ax)
    has_means = scene.is_linear and scene.is_usual
    if not has_means or (lines_up(scene) and (scene.is_symbolic or scene.quantity.shape[1] == 1)):
        return plot_members(solution, ax)
    return plot_moment_space(solution, ax)
