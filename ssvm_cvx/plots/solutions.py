"""The picture that suits each solution."""

from matplotlib.axes import Axes

from ..results.solution import Solution
from . import views
from .alphabet import plot_function, plot_laws
from .classes import plot_classes
from .moments import plot_moment_space
from .simplex import plot_simplex, three_symbols


def plot_solution(solution: Solution, ax: Axes | None = None) -> Axes:
    """What `solution.plot()` draws: the margin, the simplex, the balls in moment space, or else the laws."""
    views.require(solution, tuple(views.SYMBOLS), "plot_solution")
    if solution.name in views.MARGINS:
        return plot_classes(solution, ax)
    if three_symbols(solution):
        return plot_simplex(solution, ax)
    if solution.name in views.BALLS:
        return plot_moment_space(solution, ax)
    if solution.name == "mismatched_variation" or not solution.witnesses:
        return plot_function(solution, ax)
    return plot_laws(solution, ax)
