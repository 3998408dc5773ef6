"""The robust factories: beside `error_exponent` on the same rows, beside their peers, and as their input grows."""

import math
import warnings
from functools import partial

import cvxpy as cp
import numpy as np

import ssvm_cvx as sv
from ssvm_cvx.features import indicators, linear, polynomial

from .shapes import peak_memory
from .timing import against_cvxpy, race, show, timed, two_samples

SYMBOLS, ETA = 1_000, 0.02


def on_rows(rows, width):
    """Whole calls that return only a value, so that none can reuse the support of the one before."""
    null, other = two_samples(rows, width, seed=2)
    means, slack = (null.mean(axis=0), other.mean(axis=0)), 0.1 / math.sqrt(width)
    pooled, is_other = np.vstack([null[::2], other[::2]]), np.arange(rows) >= rows // 2
    classes = {
        "a stated support": lambda: [sv.MomentClass(linear(), mean, support=null) for mean in means],
        "the classes of two samples": lambda: [
            sv.MomentClass.of(sv.samples(pooled, side), linear()) for side in (~is_other, is_other)
        ],
        "bounds": lambda: [sv.MomentClass(linear(), lower=m - slack, upper=m + slack, support=null) for m in means],
        "a class against a sample": lambda: [sv.MomentClass(linear(), means[1], support=null), sv.samples(null)],
    }
    calls = {name: lambda two=two: sv.robust_exponent(*two(), 0.001).solve().value for name, two in classes.items()}
    calls["divergence"] = lambda: (
        sv.robust_divergence(sv.samples(other[::2]), sv.MomentClass.of(sv.samples(pooled, ~is_other), linear()))
        .solve()
        .value
    )
    return calls, lambda: sv.error_exponent(sv.samples(null), sv.samples(other), linear(), 0.05).solve().value


def beside_the_exponent():
    print("| `robust_exponent` on | Ours | `error_exponent` | Times as long | Peak memory / rows given | Goals |")
    print("|---|---|---|---|---|---|")
    for rows, width in ((100_000, 20), (5_000, 200)):
        calls, plain = on_rows(rows, width)
        for name, tables in (("a stated support", 1), ("the classes of two samples", 2)):
            seconds, theirs = race(calls[name], plain)
            memory = peak_memory(calls[name]) / (8 * rows * width * tables)
            cells = f"{show(seconds)} | {show(theirs)} | {seconds / theirs:.2g} | {memory:.2g}"
            print(f"| {rows:,} × {width}, {name} | {cells} | 3; 2.5 |", flush=True)


def masses(p, tolerance):
    return sv.MomentClass(indicators(), lower=p * (1 - tolerance), upper=p * (1 + tolerance), support=range(len(p)))


def member(p, tolerance):
    x = cp.Variable(len(p))
    return (x, [cp.sum(x) == 1, x >= p * (1 - tolerance), x <= p * (1 + tolerance)]) if tolerance else (p, [])


def divergence(p, q, tolerance):
    def problem():
        x, held = member(p, tolerance) if tolerance else (x := cp.Variable(len(p)), [x == p])
        return cp.Problem(cp.Minimize(cp.sum(cp.rel_entr(q, x))), held)

    return lambda: sv.robust_divergence(sv.pmf(q), masses(p, tolerance)).solve().value, problem


def exponent(p, q, tolerance):
    def problem():
        (x, first), (y, second), mu = member(p, tolerance), member(q, tolerance), cp.Variable(len(p))
        held = [*first, *second, cp.sum(mu) == 1, cp.sum(cp.rel_entr(mu, x)) <= ETA]
        return cp.Problem(cp.Minimize(cp.sum(cp.rel_entr(mu, y))), held)

    return lambda: sv.robust_exponent(masses(p, tolerance), masses(q, tolerance), ETA).solve().value, problem


def beside_peers():
    from statsmodels.emplike.descriptive import DescStat

    print("\n| Work | Ours | Peer | Its time | Ratio | Goal |\n|---|---|---|---|---|---|")
    p, q = np.random.default_rng(1).dirichlet(np.full(SYMBOLS, 4.0), 2)
    for build in (divergence, exponent):
        for title, tolerance in (("exact masses", 0.0), ("masses within 10%", 0.1)):
            cells = against_cvxpy(*build(p, q, tolerance))
            print(f"| `robust_{build.__name__}`, {SYMBOLS:,} symbols, {title} | {cells} | 5x |", flush=True)
    X = two_samples(150_000, 4, seed=2)[0]
    for shift in (0.003, 0.05, 0.2):
        given = sv.MomentClass(linear(), mean := np.full(4, shift), support="observed")

        def ours(given=given):
            return sv.robust_divergence(sv.samples(X), given).solve().value

        def peer(mean=mean):
            return DescStat(X).mv_test_mean(mean)[0] / (2 * len(X))

        assert math.isclose(ours(), peer(), rel_tol=1e-6)
        seconds, theirs = race(ours, peer)
        cells = f"{show(seconds)} | statsmodels | {show(theirs)} | {theirs / seconds:.3g}x"
        print(f"| Empirical likelihood, 150,000 × 4, means {shift} off | {cells} | 3x |", flush=True)


def growth():
    shapes = ((10_000, 20), (100_000, 20), (1_000_000, 20), (10_000, 200))
    columns = [{name: timed(call, 0.2)[0] for name, call in on_rows(*shape)[0].items()} for shape in shapes]
    print("\n| Work | " + " | ".join(f"{rows:,} × {width}" for rows, width in shapes) + " |\n|---|---|---|---|---|")
    for name in columns[0]:
        title = "`robust_divergence`, a stated support" if name == "divergence" else f"`robust_exponent`, {name}"
        print(f"| {title} | " + " | ".join(show(column[name]) for column in columns) + " |")
    print("\n| Two moments on [0, 1], against a sample of | 1,000 | 10,000 | 100,000 |\n|---|---|---|---|")
    given = sv.MomentClass(polynomial(2), [1 / 3, 1 / 7], support=sv.Interval(0, 1))
    laws = [sv.samples(np.random.default_rng(0).beta(4, 3, size)) for size in (1_000, 10_000, 100_000)]
    factories = partial(sv.robust_divergence, moment_class=given), partial(sv.robust_exponent, given, eta=ETA)
    for factory in factories:
        times = (timed(lambda law=law, factory=factory: factory(law).solve(), 0.2)[0] for law in laws)
        print(f"| `{factory.func.__name__}` | " + " | ".join(map(show, times)) + " |")


def main():
    warnings.simplefilter("ignore")
    beside_the_exponent()
    beside_peers()
    growth()
