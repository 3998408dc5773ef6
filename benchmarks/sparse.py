"""The divergence and the exponent with a ridge on sparse text, against SciPy's L-BFGS on the primal.

Ours is the whole call, from the matrices to the certificate. L-BFGS has no certificate, so it is timed twice: stopping
by its own rule, at the loosest `ftol` that gets within 1e-6 of the value; and told the value, to stop on reaching it.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

import ssvm_cvx as sv

from .margins import documents
from .timing import show, timed

ETA, ACCURACY = 0.02, 1e-6

# Rows, words, words in a document, whether they are tf-idf, and the ridges.
TEXTS = [
    (6_000, 10_000, 100, True, (1e-1, 1e-2, 1e-3, 1e-4)),
    (6_000, 10_000, 100, False, (1.0, 1e-2)),
    (3_000, 200_000, 200, True, (1e-3,)),
    (60_000, 5_000, 20, False, (1e-3,)),
]


def ours(null, other, ridge, eta):
    h0, h1, linear = sv.samples(null), sv.samples(other), sv.features.linear()
    if eta is None:
        return sv.mismatched_divergence(h1, h0, linear, ridge).solve()
    return sv.error_exponent(h0, h1, linear, eta, ridge).solve()


def lbfgs(null, other, ridge, eta, ftol=0.0, target=np.inf):
    """The exponent's last variable is log ρ."""
    mean = np.ravel(other.mean(axis=0)) if eta is None else None

    def tilt(rows, f):
        scores = rows @ f
        return logsumexp(scores) - np.log(len(scores)), rows.T @ softmax(scores)

    def divergence(g):
        log_mgf, moments = tilt(null, g)
        return log_mgf - mean @ g + ridge / 2 * g @ g, moments - mean + ridge * g

    def exponent(x):
        g, rho = x[:-1], np.exp(x[-1])
        (first, moments0), (second, moments1) = tilt(null, g / rho), tilt(other, -g)
        gradient = np.append(moments0 - moments1 + ridge * g, rho * (first + eta) - moments0 @ g)
        return second + rho * (first + eta) + ridge / 2 * g @ g, gradient

    def stop(intermediate_result):
        if -intermediate_result.fun >= target:
            raise StopIteration

    objective, start = divergence if eta is None else exponent, np.zeros(null.shape[1] + (eta is not None))
    options = {"ftol": ftol, "gtol": 0.0, "maxiter": 3_000}
    return -minimize(objective, start, jac=True, method="L-BFGS-B", callback=stop, options=options).fun


def row(*problem):
    seconds, solution = timed(lambda: ours(*problem), 0.3)
    target = solution.upper * (1 - ACCURACY)
    ftol = next(ftol for ftol in (*10.0 ** -np.arange(7, 16), 0.0) if lbfgs(*problem, ftol) >= target)
    own, value = timed(lambda: lbfgs(*problem, ftol), 0.3)
    told, _ = timed(lambda: lbfgs(*problem, target=target), 0.3)
    assert value <= solution.upper * (1 + 1e-12)
    return f"{show(seconds)} | {show(own)} | {own / seconds:.2g}x | {show(told)} | {told / seconds:.2g}x"


def main():
    print("| Work | Ridge | Ours | L-BFGS | Ratio | Told the value | Ratio | Goal |\n|" + "---|" * 8)
    for rows, words, length, tfidf, ridges in TEXTS:
        X, y = documents(rows, words, 1, length, tfidf)
        for name, eta in (("Divergence", None), ("Exponent", ETA)):
            for ridge in ridges:
                work = f"{name}, {rows:,} × {words:,}, {'tf-idf' if tfidf else 'counts'}"
                print(f"| {work} | {ridge:g} | {row(X[y == 0], X[y == 1], ridge, eta)} | 2x |", flush=True)


if __name__ == "__main__":
    main()
