"""The whole public call, from raw arrays to a certified solution, beside each peer in the same run."""

import sys
import warnings

import cvxpy as cp
import numpy as np
from scipy.optimize import minimize

import ssvm_cvx as sv
from ssvm_cvx.features import linear

from .timing import labelled, race, show, timed, two_samples

CONIC = [name for name in ("CLARABEL", "ECOS", "SCS") if name in cp.installed_solvers()]


def direct(*forms):
    """Each solver on each form of the program, typed straight into CVXPY."""

    def run(form, solver):
        options = {"eps": 1e-6, "time_limit_secs": 10} if solver == "SCS" else {}
        return form().solve(solver=solver, **options)

    return {f"{s} {form.__name__}": (lambda form=form, s=s: run(form, s)) for form in forms for s in CONIC}


def divergence_forms(psi, pi, moments):
    def primal():
        r = cp.Variable(psi.shape[1])
        return cp.Problem(cp.Maximize(moments() @ r - cp.log_sum_exp(psi @ r + np.log(pi))))

    def dual():
        nu = cp.Variable(len(pi))
        return cp.Problem(cp.Minimize(cp.sum(cp.rel_entr(nu, pi))), [psi.T @ nu == moments(), cp.sum(nu) == 1])

    return primal, dual


def divergence(rows=10_000):
    null, other = two_samples(rows, 20)
    peers = direct(*divergence_forms(null, np.full(rows, 1 / rows), lambda: other.mean(axis=0)))
    return lambda: sv.mismatched_divergence(sv.samples(other), sv.samples(null), linear()).solve().value, peers


def exponent():
    null, other = two_samples(10_000, 20)
    pi = np.full(len(null), 1 / len(null))

    def primal():
        g, rho, level, terms = cp.Variable(20), cp.Variable(), cp.Variable(), cp.Variable(len(pi))
        cone = cp.ExpCone(null @ g - level + rho * np.log(pi), rho * np.ones(len(pi)), terms)
        objective = -cp.log_sum_exp(np.log(pi) - other @ g) - level - 0.05 * rho
        return cp.Problem(cp.Maximize(objective), [cone, cp.sum(terms) <= rho])

    def dual():
        a, b = cp.Variable(len(pi)), cp.Variable(len(pi))
        constraints = [cp.sum(cp.rel_entr(a, pi)) <= 0.05, null.T @ a == other.T @ b, cp.sum(a) == 1, cp.sum(b) == 1]
        return cp.Problem(cp.Minimize(cp.sum(cp.rel_entr(b, pi))), constraints)

    return lambda: sv.error_exponent(sv.samples(null), sv.samples(other), linear(), 0.05).solve().value, direct(
        primal, dual
    )


def small_divergence():
    rng = np.random.default_rng(0)
    psi, pi = rng.normal(size=(100, 4)), rng.dirichlet(np.ones(100))
    mu = pi * np.exp(psi @ [0.4, -0.3, 0.2, 0.1] + rng.normal(size=100) / 2)
    mu /= mu.sum()
    return lambda: sv.mismatched_divergence(sv.pmf(mu), sv.pmf(pi), psi).solve().value, direct(
        *divergence_forms(psi, pi, lambda: mu @ psi)
    )


def large_divergence():
    null, other = two_samples(1_000_000, 20)

    def trust_exact():
        target, last = other.mean(axis=0), {}

        def tilt(r):
            if last.get("r") != r.tobytes():
                scores = null @ r
                weights = np.exp(scores - scores.max())
                log_mgf = scores.max() + np.log(weights.mean())
                weights /= weights.sum()
                last.update(r=r.tobytes(), log_mgf=log_mgf, weights=weights, mean=weights @ null)
            return last

        def hessian(r):
            scaled = null * np.sqrt(tilt(r)["weights"])[:, None]
            return scaled.T @ scaled - np.outer(last["mean"], last["mean"])

        def objective(r):
            return tilt(r)["log_mgf"] - target @ r, last["mean"] - target

        return -minimize(objective, np.zeros(20), jac=True, hess=hessian, method="trust-exact").fun

    return lambda: sv.mismatched_divergence(sv.samples(other), sv.samples(null), linear()).solve().value, {
        "SciPy trust-exact": trust_exact
    }


def empirical_likelihood():
    from statsmodels.emplike.descriptive import DescStat

    X, mean = two_samples(150_000, 4)[0], np.full(4, 0.05)
    peers = {"statsmodels": lambda: DescStat(X).mv_test_mean(mean)[0] / (2 * len(X))}
    return (
        lambda: sv.robust_divergence(sv.samples(X), sv.MomentClass(linear(), mean, support="observed")).solve().value,
        peers,
    )


def soft_margin():
    from rehline import ReHLine
    from sklearn.svm import LinearSVC

    X, y = labelled(100_000, 20, noise=0.5)

    def objective(w, b):
        return w @ w / 2 + np.maximum(1 - y * (X @ w + b), 0).sum()

    def liblinear(tol):
        fit = LinearSVC(loss="hinge", tol=tol, max_iter=10**7, random_state=0).fit(X, y)
        return objective(fit.coef_[0], fit.intercept_[0])

    def rehline(tol):
        fit = ReHLine(C=1.0, U=-y[None], V=np.ones((1, len(y))), tol=tol, max_iter=10**7)
        fit.fit(np.column_stack([X, np.ones(len(y))]))
        return objective(fit.coef_[:-1], fit.coef_[-1])

    # Both penalise the intercept, which here moves the objective by less than 1e-8 of itself.
    peers = {
        f"{run.__name__} tol={tol:g}": (lambda run=run, tol=tol: run(tol))
        for run in (liblinear, rehline)
        for tol in (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9)
    }
    return lambda: sv.soft_margin(X, y).solve(tol=1e-8).value, peers


def hard_margin():
    from sklearn.svm import SVC

    X, y = labelled(100_000, 20, noise=0)

    def clarabel():
        w, b = cp.Variable(20), cp.Variable()
        return cp.Problem(cp.Minimize(cp.sum_squares(w)), [cp.multiply(y, X @ w + b) >= 1]).solve("CLARABEL") ** -0.5

    peers = {
        "CLARABEL": clarabel,
        "SVC": lambda: 1 / np.linalg.norm(SVC(kernel="linear", C=1e6, tol=1e-5).fit(X, y).coef_),
    }
    return lambda: sv.max_margin(X, y).solve().value, peers


def curve():
    null, other = two_samples(10_000, 20)
    etas = np.linspace(0.002, 0.25, 100)

    def separate():
        return sum(sv.error_exponent(sv.samples(null), sv.samples(other), linear(), eta).solve().value for eta in etas)

    return lambda: sv.exponent_curve(sv.samples(null), sv.samples(other), linear(), etas).beta.sum(), {
        "100 solves of ours": separate
    }


# The work, its goal, and the relative error within which a peer counts as having solved it.
ROWS = [
    ("D^MM, 10⁴ × 20", divergence, 500, 1e-4),
    ("β, 10⁴ × 20", exponent, 500, 1e-4),
    ("D^MM, 100 symbols × 4", small_divergence, 5, 1e-4),
    ("D^MM, 10⁶ × 20", large_divergence, 2, 1e-6),
    ("Robust divergence, observed, 150,000 × 4", empirical_likelihood, 3, 1e-6),
    ("Soft margin, 10⁵ × 20", soft_margin, 20, 1e-8),
    ("Hard margin, 10⁵ × 20", hard_margin, 10, 1e-4),
    ("Exponent curve, 100 points, 10⁴ × 20", curve, 3, 1e-8),
]


def main():
    warnings.simplefilter("ignore")
    print("| Work | Ours | Fastest peer that agrees | Its time | Ratio | Goal |\n|---|---|---|---|---|---|")
    for title, build, goal, agreement in ROWS:
        ours, peers = build()
        value = ours()
        agreeing = {}
        for name, peer in peers.items():
            if "tol=" in name and any(name.split()[0] in other for other in agreeing):
                continue  # a tighter tolerance could only be slower
            try:
                taken, theirs = timed(peer, 0.3)
            except cp.SolverError:
                taken, theirs = np.inf, np.inf
            print(f"    {name}: {show(taken)}, off by {abs(theirs / value - 1):.1e}", file=sys.stderr)
            if abs(theirs / value - 1) <= agreement:
                agreeing[name] = taken
        best = min(agreeing, key=agreeing.get)
        seconds, taken = race(ours, peers[best], 5 if agreeing[best] < 2 else 1)
        print(
            f"| {title} | {show(seconds)} | {best} | {show(taken)} | {taken / seconds:.3g}x | {goal}x |",
            flush=True,
        )
