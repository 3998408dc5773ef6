"""The paper's example: handwritten 7s against 8s, from the digits that scikit-learn bundles."""

from argparse import Namespace

import numpy as np
import pandas as pd

import ssvm_cvx as sv

from ..results.markup import bracket, headline
from .figures import saving
from .report import Report, aligned, comparison_rows, comparison_text, solution_fields

ETA = 0.1


def run(options: Namespace) -> Report:
    from sklearn.datasets import load_digits

    from ..plots import plot_classes, plot_coefficient_image

    pixels, digit = load_digits(return_X_y=True)
    pixels, digit = pixels[np.isin(digit, (7, 8))], digit[np.isin(digit, (7, 8))]
    # The raw pixels are separable, which makes every exponent infinite, so the tests see two features only.
    ink = pd.DataFrame({"ink in top half": pixels[:, :32].sum(1), "ink in bottom half": pixels[:, 32:].sum(1)})
    sevens, eights, linear = sv.samples(ink[digit == 7]), sv.samples(ink[digit == 8]), sv.features.linear()
    like_sevens = sv.MomentClass.of(sv.samples(ink, weights=digit == 7), linear)
    exponent = sv.error_exponent(sevens, eights, linear, ETA)
    programs = {
        "margin M, on all 64 pixels": sv.max_margin(pixels, digit),
        "divergence D^MM(8 || 7)": sv.mismatched_divergence(eights, sevens, linear),
        f"miss exponent beta({ETA})": exponent,
        "robust divergence, 7s' means": sv.robust_divergence(eights, like_sevens),
    }
    with saving(options.figure, (15, 4.8)) as figure:
        solutions = [program.solve() for program in programs.values()]
        verdicts = [sv.check(solution).verdict for solution in solutions]
        table = exponent.compare()
        margin, _, test, _ = solutions
        assert margin.hyperplane is not None and figure is not None
        left, middle, right = figure.subplots(1, 3, width_ratios=(1, 1.15, 1.15))
        plot_coefficient_image(margin.hyperplane, (8, 8), left).set_title("The hyperplane of widest margin")
        plot_classes(test, middle, labels=("7", "8")).set_title(f"The best test at η = {ETA}")
        curve = sv.exponent_curve(sevens, eights, linear)
        curve.plot(right, eta=ETA).set_title("Miss exponent against false-alarm exponent")

    rows = [
        [title, one.name, headline(one.value, one.lower, one.upper), bracket(one.lower, one.upper), verdict]
        for title, one, verdict in zip(programs, solutions, verdicts, strict=True)
    ]
    paragraphs = [
        f"Handwritten 7s (H0, {sevens.n} images) against 8s (H1, {eights.n} images).\n"
        "All but the margin use two features: the ink in the top and in the bottom half.",
        aligned([["quantity", "factory", "value", "bracket", "exact check"], *rows]),
        f"{verdicts.count('proven')} of {len(verdicts)} answers were proven again by sv.check, in exact arithmetic.",
        test.message,
        f"beta({ETA}) again, by each solver on each form:\n{comparison_text(table)}",
    ]
    fields = {
        solution.name: solution_fields(solution) | {"check": verdict}
        for solution, verdict in zip(solutions, verdicts, strict=True)
    }
    return Report("\n\n".join(paragraphs), fields | {"solvers": comparison_rows(table), "figure": options.figure})
