"""Every factory on small, tall, wide and badly scaled input; then how time and memory grow with the rows."""

import subprocess
import sys
import tracemalloc

import numpy as np

import ssvm_cvx as sv
from ssvm_cvx.features import kernel, linear

from .timing import labelled, show, timed, two_samples


def calls(rows, width, badly_scaled=False):
    """For each factory: its whole public call, and the bytes of its input."""
    units = np.logspace(-6, 6, width) if badly_scaled else np.ones(width)
    offset = 1e3 * units * badly_scaled
    null, other = (sample * units + offset for sample in two_samples(rows, width, seed=1))
    (noisy, y), (clean, sides) = labelled(rows, width, 0.5, seed=1), labelled(rows, width, 0, seed=1)
    noisy, clean = noisy * units + offset, clean * units + offset
    middle, far = null.mean(axis=0), other.mean(axis=0)

    def laws():
        return sv.samples(null), sv.samples(other)

    def classes():
        return [sv.MomentClass(linear(), mean, support=null) for mean in (middle, far)]

    both = null.nbytes + other.nbytes
    return {
        "max_margin": (lambda: sv.max_margin(clean, sides).solve(), clean.nbytes),
        "soft_margin": (lambda: sv.soft_margin(noisy, y).solve(), noisy.nbytes),
        "mismatched_divergence": (lambda: sv.mismatched_divergence(*laws(), linear()).solve(), both),
        "error_exponent": (lambda: sv.error_exponent(*laws(), linear(), 0.05).solve(), both),
        "chernoff_information": (lambda: sv.chernoff_information(*laws(), linear()).solve(), both),
        "mismatched_variation": (lambda: sv.mismatched_variation(*laws(), linear()).solve(), both),
        "robust_divergence": (
            lambda: sv.robust_divergence(
                sv.samples(null), sv.MomentClass(linear(), (3 * middle + far) / 4, support="observed")
            ).solve(),
            null.nbytes,
        ),
        "robust_exponent": (lambda: sv.robust_exponent(*classes(), 0.001).solve(), null.nbytes),
    }


def seconds(call):
    try:
        return show(timed(call, 0.5)[0])
    except sv.SolveError:
        return "not certified"


def peak_memory(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def table(columns):
    print("| Factory | " + " | ".join(columns) + " |\n|---" + "|---" * len(columns) + "|")
    for name in next(iter(columns.values())):
        print(f"| `{name}` | " + " | ".join(column.get(name, "") for column in columns.values()) + " |")
    print(flush=True)


def heavy_tails(rows, width):
    """The programs of two laws, on Student's t with 2.5 degrees of freedom. Half of the curve is at β = 0."""
    null, other = np.random.default_rng(1).standard_t(2.5, (2, rows, width))
    other += 1 / np.sqrt(width)
    last = sv.mismatched_divergence(sv.samples(other), sv.samples(null), linear()).solve().value

    def of(factory, *more):
        return factory(sv.samples(null), sv.samples(other), linear(), *more)

    return {
        "mismatched_divergence": seconds(lambda: of(sv.mismatched_divergence).solve()),
        "error_exponent": seconds(lambda: of(sv.error_exponent, last / 2).solve()),
        "chernoff_information": seconds(lambda: of(sv.chernoff_information).solve()),
        "mismatched_variation": seconds(lambda: of(sv.mismatched_variation).solve()),
        "exponent_curve": seconds(lambda: of(sv.exponent_curve, last * np.arange(1, 21) / 10.5)),
    }


def kernels():
    from sklearn.svm import SVC

    X, y = labelled(2000, 10, 0.5)
    ours, theirs = timed(lambda: sv.soft_margin(X, y, features=kernel()).solve())[0], timed(lambda: SVC().fit(X, y))[0]
    print(f"RBF soft margin, 2,000 × 10: {show(ours)}; SVC, with no certificate: {show(theirs)}")
    null, other = two_samples(1000, 10)
    taken = seconds(lambda: sv.mismatched_divergence(sv.samples(other), sv.samples(null), kernel(), ridge=0.1).solve())
    print(f"RBF divergence with a ridge, 2 × 1,000 × 10: {taken}")


def main():
    shapes = {
        "100 × 4": (100, 4),
        "10⁶ × 5": (10**6, 5),
        "2,000 × 500": (2000, 500),
        "10⁴ × 20, badly scaled": (10**4, 20, True),
    }
    table(
        {title: {name: seconds(call) for name, (call, _) in calls(*shape).items()} for title, shape in shapes.items()}
    )
    heavy = {"10⁴ × 20": (10**4, 20), "10⁵ × 20": (10**5, 20), "10⁴ × 200": (10**4, 200)}
    table({f"{title}, heavy tails": heavy_tails(*shape) for title, shape in heavy.items()})
    growth = {}
    for title, rows in (("10⁵ × 20", 10**5), ("10⁶ × 20", 10**6)):
        work = calls(rows, 20)
        growth[title] = {name: seconds(call) for name, (call, _) in work.items()}
        growth[f"Peak memory / input, {title}"] = {
            name: f"{peak_memory(call) / size:.2f}" for name, (call, size) in work.items()
        }
    table(growth)
    kernels()
    print("import ssvm_cvx:", seconds(lambda: subprocess.run([sys.executable, "-c", "import ssvm_cvx"], check=True)))
