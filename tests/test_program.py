"""Working with a program: sweeps, extra constraints, solvers, comparisons and large inputs."""

import subprocess
import sys
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from known import EVERY, QUARTER, THREE_QUARTERS, TILT_VALUE, bernoulli_kl, mean_is

import ssvm_cvx as sv
from ssvm_cvx.features import linear, polynomial
from ssvm_cvx.numerics import progress


@pytest.mark.parametrize("name", ["exponent", "robust exponent"])
def test_eta_is_swept_without_rebuilding(name):
    program = EVERY[name].build()
    primal, first = program.primal, program.solve()
    for level in (0.3, 0.6):
        primal.param_dict["eta"].value = bernoulli_kl(level, 0.25)
        values = [primal.solve("CLARABEL"), program.dual.solve("CLARABEL"), program.solve().value]
        assert values == pytest.approx([bernoulli_kl(level, 0.75)] * 3, abs=1e-6)
    assert program.primal is primal and program.eta is primal.param_dict["eta"]
    assert first.certificate.verify()


def test_a_user_adds_a_constraint_in_two_lines():
    primal = EVERY["divergence"].build().primal
    capped = cp.Problem(primal.objective, [*primal.constraints, primal.var_dict["r"] <= 0.5])
    assert capped.solve("CLARABEL") == pytest.approx(0.75 - np.log(np.exp([0, 0.5, 1]).mean()), abs=1e-7)


def test_unusable_solvers_say_what_to_do():
    program = EVERY["divergence"].build()
    for solver, message in [
        ("MOSEK", "pip install"),
        ("nonsense", "choose one of NEWTON"),
        ("OSQP", "choose CLARABEL"),
    ]:
        with pytest.raises(sv.InputError, match=message):
            program.solve(solver)
    for arguments, message in [
        ({"form": "both"}, "form must"),
        ({"tol": 0}, "tol must"),
        ({"max_iters": 5}, "name one"),
        ({"solver": "CLARABEL", "speed": 1}, "refused"),
    ]:
        with pytest.raises(sv.InputError, match=message):
            program.solve(**arguments)


@pytest.mark.parametrize(("name", "solver"), [("soft margin", "OSQP"), ("variation", "HIGHS"), ("variation", "scipy")])
def test_any_installed_solver_that_has_the_cones_will_do(name, solver):
    assert EVERY[name].build().solve(solver).value == pytest.approx(EVERY[name].value)


def test_compare_has_a_row_for_each_solver_and_form_even_if_it_fails():
    table = EVERY["divergence"].build().compare(["NEWTON", "CLARABEL", "SCS", "OSQP"])
    assert list(table.solver + " " + table.form)[:3] == ["NEWTON primal", "CLARABEL primal", "CLARABEL dual"]
    assert list(table.status) == ["optimal"] * 5 + ["lacks the cone"] * 2
    assert ((table.lower <= TILT_VALUE) & (table.upper >= TILT_VALUE)).all()
    assert list(table.solver_value[:5]) == pytest.approx([TILT_VALUE] * 5)
    assert (table.iterations[:5] > 0).all() and (table.solve_seconds[:5] > 0).all()
    assert "lacks a cone" in table.solver_status.iloc[-1]


def test_compare_lists_every_solver_that_has_the_cones():
    assert {"HIGHS", "OSQP", "SCIPY"} <= set((table := EVERY["variation"].build().compare()).solver)
    assert set(table.status) == {"optimal"}
    assert not {"HIGHS", "OSQP"} & set(EVERY["divergence"].build().compare().solver)


def test_compare_takes_options_and_a_time_limit_for_each_solver():
    program = EVERY["divergence"].build()
    table = program.compare({"SCS": {"max_iters": 3}, "CLARABEL": {}, "MOSEK": None})
    assert list(table.status[::2]) == ["inaccurate", "optimal", "not run"] and table.iterations[0] == 3
    assert set(program.compare(["NEWTON", "SCS"], time_limit=1e-9).status) == {"out of time"}
    with pytest.raises(sv.InputError, match="refused the options"):
        program.compare({"SCS": {"speed": 1}})


@pytest.mark.parametrize(
    "solver", ["CLARABEL", "SCS", "OSQP", "HIGHS", "SCIPY", *{"ECOS"} & set(cp.installed_solvers())]
)
def test_a_wrong_option_is_named(solver):
    with pytest.raises(sv.InputError, match="refused the options.*speed"):
        EVERY["variation"].build().solve(solver, speed=1)


@pytest.mark.parametrize(("form", "end"), [("primal", "lower"), ("dual", "upper")])
def test_a_solver_with_no_multipliers_still_bounds_its_own_side(form, end, monkeypatch):
    from cvxpy.reductions.solvers.solving_chain import SolvingChain

    def invert(*arguments, honest=SolvingChain.invert):
        (solution := honest(*arguments)).dual_vars = None
        return solution

    monkeypatch.setattr(SolvingChain, "invert", invert)
    program = sv.error_exponent(sv.pmf([0.4, 0.3, 0.2, 0.1]), sv.pmf([0.1, 0.5, 0.1, 0.3]), linear(), 0.02)
    with pytest.warns(sv.InaccurateWarning):
        assert getattr(program.solve("CLARABEL", form), end) == pytest.approx(program.solve().value, rel=1e-5)


def test_the_default_escalates_and_records_what_it_tried(monkeypatch):
    monkeypatch.setattr("ssvm_cvx.programs.attempts.NEWTON_STEPS", 1)
    solution = EVERY["divergence"].build().solve()
    assert [(a.solver, a.status) for a in solution.attempts] == [("NEWTON", "inaccurate"), ("CLARABEL", "optimal")]


def test_what_double_precision_cannot_settle_is_solved_in_more():
    """On 31 points the polynomials of degree 30 are all the functions."""
    p, q = np.random.default_rng(0).dirichlet(np.ones(31), 2)
    solution = sv.mismatched_divergence(*(sv.pmf(row, np.linspace(0, 1, 31)) for row in (p, q)), polynomial(30)).solve()
    assert solution.value == pytest.approx(p @ np.log(p / q), rel=1e-6)


def test_a_failure_leads_with_its_cause(monkeypatch):
    monkeypatch.setattr("ssvm_cvx.programs.method.MAX_PRECISE_CELLS", 0)
    p, q = (sv.pmf(row, np.linspace(0, 1, 60)) for row in np.random.default_rng(0).dirichlet(np.ones(60), 2))
    with pytest.raises(sv.SolveError, match=r"^mismatched_divergence has no certified answer, because double .* in \["):
        sv.mismatched_divergence(p, q, polynomial(30)).solve()


def test_the_default_curve_runs_from_zero_to_where_beta_vanishes():
    curve = sv.exponent_curve(QUARTER, THREE_QUARTERS, linear())
    assert [curve.eta[0], curve.eta[-1], curve.beta[0], curve.beta[-1]] == pytest.approx(
        [0, np.log(3) / 2, np.log(3) / 2, 0]
    )
    assert list(sv.exponent_curve(QUARTER, THREE_QUARTERS, linear(), curve.eta[::-7]).beta) == pytest.approx(
        curve.beta[::-7]
    )


RNG = np.random.default_rng(0)
TALL, OTHER = RNG.standard_t(6, size=(2, 70_000, 8)) + np.array([0, 0.2])[:, None, None]
NOISY, CLEAN = TALL[:, 0] + OTHER[:, 0] > 0.5, TALL @ np.arange(8) > 1
LARGE = {
    "divergence": lambda: sv.mismatched_divergence(sv.samples(OTHER), sv.samples(TALL), linear()),
    "offset": lambda: sv.mismatched_divergence(sv.samples(OTHER + 1e6), sv.samples(TALL + 1e6), linear()),
    "exponent": lambda: sv.error_exponent(sv.samples(TALL), sv.samples(OTHER), linear(), 0.02),
    "plateau": lambda: sv.error_exponent(sv.samples(np.tanh(TALL[:, :2]) - 1), sv.samples(OTHER[:, :2]), linear(), 20),
    "chernoff": lambda: sv.chernoff_information(
        sv.samples(TALL, np.exp(np.tanh(TALL[:, 0]))), sv.samples(OTHER), linear()
    ),
    "variation": lambda: sv.mismatched_variation(sv.samples(OTHER), sv.samples(TALL), linear()),
    "soft margin": lambda: sv.soft_margin(TALL, NOISY),
    "soft margin, rare class": lambda: sv.soft_margin(TALL, TALL[:, 0] + OTHER[:, 0] > 7),
    "soft margin, ties": lambda: sv.soft_margin(np.sign(TALL[:, :2]).round() + (TALL[:, :2] > 1), NOISY),
    "soft margin, uneven weights": lambda: sv.soft_margin(TALL, NOISY, 100, weights=OTHER[:, 1] ** 6),
    "hard margin": lambda: sv.max_margin(TALL, CLEAN),
    "empirical likelihood": lambda: sv.robust_divergence(
        sv.samples(TALL), sv.MomentClass(linear(), [0.1] * 8, support="observed")
    ),
    "fine support": lambda: sv.robust_divergence(sv.samples([0.0, 1.0]), mean_is(0.1, np.linspace(0, 1, 50_001))),
    "interval": lambda: sv.robust_divergence(sv.samples(np.tanh(TALL[:, 0])), mean_is(0.9, sv.Interval(-2, 2))),
    "two classes": lambda: sv.robust_exponent(
        *(sv.MomentClass(linear(), [m] * 3, support=TALL[:20_000, :3]) for m in (-1, 1)), 0.001
    ),
}


@pytest.mark.parametrize("name", LARGE)
def test_many_rows_are_certified_by_newton(name):
    solution = LARGE[name]().solve("NEWTON", tol=1e-8)
    assert solution.status == "optimal" and solution.certificate.verify()


@pytest.mark.parametrize("name", ["divergence", "exponent", "chernoff"])
def test_newton_meets_a_tight_tolerance(name):
    solution = LARGE[name]().solve("NEWTON", tol=1e-12)
    assert solution.gap <= 1e-12


def test_a_margin_whose_square_overflows():
    assert sv.max_margin(np.array([0, 1, 3, 5]) * 1e170, [0, 0, 1, 1]).solve().value == pytest.approx(1e170)


def test_one_stray_row_among_many_makes_them_inseparable():
    labels = CLEAN.copy()
    labels[1 + 8 * (TALL[1::8] @ np.arange(8)).argmin()] = True
    assert (
        sv.max_margin(np.vstack([TALL, TALL[~labels].mean(axis=0)]), np.append(CLEAN, True)).solve().status
        == "inseparable"
    )


def test_memory_stays_near_one_copy_of_the_input():
    null, other = np.random.default_rng(0).normal(size=(2, 250_000, 20)) + np.array([0, 0.1])[:, None, None]
    tracemalloc.start()
    solution = sv.mismatched_divergence(sv.samples(other), sv.samples(null), linear()).solve()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert solution.value == pytest.approx(0.1, rel=0.02) and solution.gap < 1e-8 * solution.value
    tilted = np.exp(solution.hyperplane(null))
    for weights, accuracy in ((solution.witnesses[0].weights, 1e-13), (tilted / tilted.sum(), 1e-6)):
        assert weights @ null == pytest.approx(other.mean(axis=0), abs=accuracy)
    assert peak < 1.5 * (null.nbytes + other.nbytes)


def test_importing_and_solving_loads_nothing_heavy():
    script = (
        "import sys, ssvm_cvx as sv;"
        "sv.error_exponent(sv.pmf([.5, .5]), sv.pmf([.1, .9]), sv.features.linear(), 0.1).solve();"
        "print(*{'cvxpy', 'pandas', 'scipy', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_long_work_shows_a_bar_only_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    EVERY["exponent"].build().solve()
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    EVERY["exponent"].build().solve()
    assert "error_exponent" in capsys.readouterr().err
