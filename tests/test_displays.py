"""Displays say what the CVXPY forms really are, and keep users' text as text."""

import re
from fractions import Fraction
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known import EVERY, LINE_X, LINE_Y, QUARTER, REGULAR, THREE_QUARTERS, TILTED, UNIFORM

import ssvm_cvx as sv
from ssvm_cvx.features import indicators, kernel, linear
from ssvm_cvx.model import maps
from ssvm_cvx.results.markup import bracket

WIDE0, WIDE1 = sv.pmf([0.4, 0.3, 0.2, 0.1]), sv.pmf([0.2, 0.3, 0.5], alphabet=[0.5, 2, 3.5])


def between(lower, upper, support=(0, 1, 2)):
    return sv.MomentClass(linear(), lower=[lower], upper=[upper], support=support)


# Sizes differ between the sides here, so that a size given to the wrong side shows.
BUILDERS = {name: known.build for name, known in REGULAR.items()} | {
    "exponent, uneven": lambda: sv.error_exponent(WIDE0, WIDE1, linear(), 0.05),
    "chernoff, uneven": lambda: sv.chernoff_information(WIDE0, WIDE1, linear(), ridge=0.1),
    "variation, uneven": lambda: sv.mismatched_variation(WIDE1, WIDE0, linear()),
    "robust exponent, bounds": lambda: sv.robust_exponent(between(0.2, 0.5), between(1.5, 1.8, [0, 1, 2, 3]), 0.05),
}
# Programs whose primal and dual optimisers are both unique.
UNIQUE = [
    "max margin",
    "soft margin, C = inf",
    "divergence",
    "divergence, ridge",
    "exponent, uneven",
    "chernoff, uneven",
    "variation, uneven",
    "robust divergence",
    "robust divergence, bounds",
    "robust exponent",
    "robust exponent, bounds",
]


def forms(program):
    quantity = program.quantity
    on = quantity.setting(complete=True)
    return (quantity.primal(on), program.primal), (quantity.dual(on), program.dual)


class Page(HTMLParser):
    """A display's tags, its text, and the part of the text that MathJax would search for delimiters."""

    def __init__(self, shown):
        super().__init__()
        self.tags, self.open, self.text, self.searched = set(), [], "", ""
        self.feed(shown._repr_html_())
        assert not self.open

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data
        self.searched += "" if "code" in self.open else data


@pytest.mark.parametrize("name", BUILDERS)
def test_statement_matches_the_cvxpy_form(name):
    for form, problem in forms(BUILDERS[name]()):
        assert form.sense[:3] == problem.objective.NAME[:3]
        assert sorted(c.label for c in form.constraints) == sorted(c.label for c in problem.constraints)
        assert sorted(v.name for v in form.variables) == sorted(problem.var_dict)
        for stated in form.variables:
            variable = problem.var_dict[stated.name]
            assert stated.nonneg == variable.is_nonneg()
            assert variable.shape == (() if stated.size is None else (stated.size,))
        data = problem.get_problem_data("CLARABEL")[0]
        assert form.cones.exponential == data["dims"].exp
        assert form.cones.second_order == len(data["dims"].soc)
        assert bool(form.cones.quadratic) == ("P" in data and data["P"].nnz > 0)


@pytest.mark.parametrize("name", UNIQUE)
def test_each_partner_is_its_constraints_multiplier(name):
    program = BUILDERS[name]()
    both = forms(program)
    for _, problem in both:
        problem.solve("CLARABEL")
    for (form, problem), (_, other) in (both, both[::-1]):
        scope = {name: variable.value for name, variable in other.var_dict.items()}
        scope = {name + "_" * (name == "lambda"): value for name, value in scope.items()}
        scope |= {"norm": np.linalg.norm, "pos": lambda v: v.clip(0), "neg": lambda v: (-v).clip(0)}
        scope["both"] = lambda a, b: np.concatenate([b, a])
        multipliers = {constraint.label: constraint.dual_value for constraint in problem.constraints}
        for constraint in (c for c in form.constraints if c.partner):
            partner = eval(re.sub(r"^lambda$", "lambda_", constraint.partner).replace("(a, b)", "both(a, b)"), scope)
            assert abs(multipliers[constraint.label]) == pytest.approx(abs(partner), abs=2e-3), constraint.label


@pytest.mark.parametrize("name", EVERY)
def test_every_regime_displays(name):
    program = EVERY[name].build()
    solution = program.solve()
    assert solution.message in repr(solution) and solution.status in repr(solution)
    assert max(len(repr(shown).splitlines()) for shown in (program, solution)) <= 5
    for page in (Page(program), Page(solution)):
        assert "nan" not in page.text.split() and "not measured" not in page.text
        assert page.searched.count(r"\(") == page.searched.count(r"\)")
        assert page.searched.count("{") == page.searched.count("}")
    assert ("Hyperplane" in Page(solution).text) == (solution.hyperplane is not None)
    assert program._repr_latex_().count("{") == program._repr_latex_().count("}")


def test_solution_shows_its_numbers():
    solution = sv.mismatched_divergence(TILTED, UNIFORM, linear()).solve()
    assert "h = 0.834115 [z] - 1.25117" in repr(solution)
    assert all(part in Page(solution).text for part in ("0.197377588", "0.834115", "0.6162", "duality gap"))
    assert "h = log(2 - 1 [z]) - 0.693147" in repr(EVERY["robust, unseen points"].build().solve())


def test_inaccurate_solution_displays():
    with pytest.warns(sv.InaccurateWarning):
        solution = sv.error_exponent(WIDE0, WIDE1, linear(), 0.05).solve("SCS", max_iters=2)
    assert "inaccurate" in Page(solution).text and "proves only" in Page(solution).text
    lower, upper = map(float, re.search(r"lie in \[(.+?), (.+?)\]", Page(solution).text).groups())
    assert lower <= sv.error_exponent(WIDE0, WIDE1, linear(), 0.05).solve().value <= upper


def test_users_text_stays_text():
    column, label = "<img src=x> $a_b$", r"<script>\(x\) $$"
    solution = sv.max_margin(pd.DataFrame({column: LINE_X}), ["!", "!", label, label]).solve()
    page = Page(solution)
    assert column in page.text and label in page.text and column in repr(solution)
    assert not page.tags & {"img", "script"}
    assert "$" not in page.searched and r"\(x" not in page.searched


def test_eta_follows_its_parameter():
    program = sv.error_exponent(QUARTER, THREE_QUARTERS, linear(), 0.1, ridge=0.5)
    program.eta.value = 0.25
    assert "eta = 0.25, ridge = 0.5" in repr(program)


@pytest.mark.parametrize("landmarks, mode", [(None, "exact on 4 points"), (3, "on 3 landmarks")])
def test_kernel_mode_is_named(landmarks, mode):
    program = sv.soft_margin(LINE_X, LINE_Y, features=kernel("rbf", landmarks=landmarks))
    for shown in (program, program.solve()):
        assert mode in repr(shown) and mode in Page(shown).text


def test_a_large_program_builds_no_form_and_names_few_symbols(monkeypatch):
    weights = np.ones(50_000)
    weights[31_415] = 9
    program = sv.mismatched_divergence(sv.counts(weights), sv.counts(np.ones(50_000)), indicators())
    solution, named, show = program.solve(), [], maps.show
    monkeypatch.setattr(maps, "show", lambda points, row: named.append(row) or show(points, row))
    assert "50,000 exponential cones" in Page(program).text and "z = 31415" in Page(solution).text
    assert len(named) <= 10 and not program._built


@given(st.floats(0, 1e300, allow_subnormal=False), st.integers(1, 15))
def test_a_printed_bracket_still_holds_the_value(value, digits):
    lower, upper = map(Fraction, bracket(value, value, digits).strip("[]").split(", "))
    assert lower <= Fraction(value) <= upper <= lower * (1 + Fraction(10) ** (1 - digits))
