"""Every factory, solver and form, against values that are known independently."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from known import DEGENERATE, EVERY, REGULAR, TILT_COEF

import ssvm_cvx as sv

CONIC = [name for name in ("CLARABEL", "ECOS", "SCS") if name in cp.installed_solvers()]
RUNS = [(solver, form) for solver in CONIC for form in ("primal", "dual")]


def holds(solution, truth):
    slack = 0 if np.isinf(truth) else 1e-14 * truth + 1e-15  # the rounding of the known value itself
    return (
        solution.lower - slack <= truth <= solution.upper + slack and solution.lower <= solution.value <= solution.upper
    )


@pytest.mark.parametrize("name", EVERY)
def test_the_default_is_newton_and_certifies(name):
    known = EVERY[name]
    solution = known.build().solve()
    assert (solution.solver, solution.status) == ("NEWTON", known.status)
    assert solution.value == pytest.approx(known.value, rel=1e-8, abs=1e-13)
    assert holds(solution, known.value)
    assert solution.certificate.verify()
    assert solution.message in repr(solution)
    assert (solution.hyperplane is None) == (known.status == "inseparable")


@pytest.mark.parametrize(("solver", "form"), RUNS)
@pytest.mark.parametrize("name", REGULAR)
def test_each_solver_and_form_certifies_a_regular_problem(name, solver, form):
    program = REGULAR[name].build()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sv.InaccurateWarning)
        solution = program.solve(solver, form)
    assert (solution.solver, solution.form) == (solver, form)
    assert holds(solution, REGULAR[name].value)
    assert solution.certificate.verify()
    if solver != "CLARABEL" and ("interval" in name or "single" in name):
        return  # only Clarabel can resolve the nearly equal points of an interval
    assert solution.status == "optimal"
    if "indicators" not in name and "ridge" not in name:  # there the optimal coefficients are not unique
        assert solution.hyperplane.coef == pytest.approx(program.solve().hyperplane.coef, rel=2e-3, abs=2e-3)


@pytest.mark.filterwarnings("ignore::ssvm_cvx.InaccurateWarning")
@pytest.mark.parametrize(("solver", "form"), RUNS)
@pytest.mark.parametrize("name", DEGENERATE)
def test_no_solver_is_wrong_on_a_degenerate_problem(name, solver, form):
    known = DEGENERATE[name]
    solution = known.build().solve(solver, form)
    assert holds(solution, known.value)
    assert solution.certificate.verify()
    assert (
        solution.status == known.status
        if known.status in ("infinite", "inseparable")
        else solution.status in (known.status, "inaccurate")
    )


@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize("name", REGULAR)
def test_each_form_is_a_plain_cvxpy_problem_with_the_right_value(name, form):
    problem = getattr(REGULAR[name].build(), form)
    assert type(problem) is cp.Problem
    assert problem.is_dcp(dpp=True)
    assert all(constraint.label for constraint in problem.constraints)
    assert not any(variable.name().startswith("var") for variable in problem.variables())
    assert problem.solve(solver="CLARABEL") == pytest.approx(REGULAR[name].value, abs=2e-6)


@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize("name", [name for name in REGULAR if "indicators" not in name and "ridge" not in name])
def test_a_solver_stopped_early_is_inaccurate_with_a_true_bracket(name, form):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        solution = REGULAR[name].build().solve("SCS", form, max_iters=5)
    assert holds(solution, REGULAR[name].value)
    assert (solution.status == "inaccurate") == (solution.gap > 1e-6 * solution.value + 1e-12)
    assert (solution.status == "inaccurate") == any(w.category is sv.InaccurateWarning for w in caught)
    if name in ("max margin", "divergence", "exponent", "robust divergence"):
        assert solution.status == "inaccurate"


@pytest.mark.parametrize("name", REGULAR)
def test_a_tampered_certificate_fails(name):
    certificate = REGULAR[name].build().solve().certificate
    assert not replace(certificate, lower=certificate.lower * 1.0001).verify()
    assert not replace(certificate, upper=certificate.upper * 0.9999).verify()
    assert not replace(certificate, primal={key: 0.7 * value for key, value in certificate.primal.items()}).verify()
    assert not replace(certificate, dual={key: 1.01 * value for key, value in certificate.dual.items()}).verify()
    assert not replace(certificate, dual={key: value[:-1] for key, value in certificate.dual.items()}).verify()
    assert not replace(certificate, lower=np.inf, upper=np.inf).verify()


@pytest.mark.parametrize(
    "name", ["divergence, outside", "divergence, on the boundary", "robust, off a face", "chernoff, disjoint hulls"]
)
def test_a_false_separator_fails(name):
    certificate = DEGENERATE[name].build().solve().certificate
    assert not replace(certificate, face=-certificate.face).verify()
    assert not replace(certificate, face=0 * certificate.face).verify()


@pytest.mark.parametrize("name", EVERY)
def test_programs_and_solutions_pickle(name):
    program = EVERY[name].build()
    solution = program.solve()
    program.dual.size_metrics  # noqa: B018 (a built form must not get in the way)
    assert pickle.loads(pickle.dumps(program)).solve().value == pytest.approx(solution.value)
    assert pickle.loads(pickle.dumps(solution)).certificate.verify()


def test_separate_programs_solve_in_threads():
    jobs = [(known, solver) for known in REGULAR.values() for solver in (None, "CLARABEL")] * 2
    with ThreadPoolExecutor(8) as pool:
        values = list(pool.map(lambda job: job[0].build().solve(job[1]).value, jobs))
    assert values == pytest.approx([known.value for known, _ in jobs], rel=2e-6)


@pytest.mark.parametrize(("solver", "form"), RUNS)
def test_the_multiplier_has_the_right_sign(solver, form):
    assert REGULAR["divergence"].build().solve(solver, form).hyperplane.coef == pytest.approx([TILT_COEF], abs=1e-4)


@pytest.mark.parametrize("name", REGULAR)
def test_a_solution_s_own_hyperplane_passes_its_audit(name):
    program = REGULAR[name].build()
    assert program.audit(program.solve().hyperplane).shortfall < 1e-5
