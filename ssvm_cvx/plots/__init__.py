"""One-call Matplotlib figures. Each takes `ax=` and returns the Axes."""

from .alphabet import plot_function, plot_laws
from .chains import plot_moves
from .classes import plot_classes, plot_coefficient_image
from .curves import plot_exponent_curve, plot_solver_accuracy
from .detection import plot_error_rates, plot_null_distribution, plot_roc
from .finite import plot_neyman_pearson, plot_risk, plot_sequential
from .moments import plot_moment_space, plot_rates
from .simplex import plot_simplex
from .sliders import explore
from .solutions import plot_sets, plot_solution
from .streams import plot_alarm

__all__ = [
    "explore",
    "plot_alarm",
    "plot_classes",
    "plot_coefficient_image",
    "plot_error_rates",
    "plot_exponent_curve",
    "plot_function",
    "plot_laws",
    "plot_moment_space",
    "plot_moves",
    "plot_neyman_pearson",
    "plot_null_distribution",
    "plot_rates",
    "plot_risk",
    "plot_roc",
    "plot_sequential",
    "plot_sets",
    "plot_simplex",
    "plot_solution",
    "plot_solver_accuracy",
]
