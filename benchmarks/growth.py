"""How the time of each feature grows with ten times the rows, and with ten times the columns.

`python -m benchmarks.growth WORD ...` runs the rows whose names hold one of the words. Times are the processor's.
"""

import contextlib
import io
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import ssvm_cvx as sv
from benchmarks.timing import show, two_samples
from ssvm_cvx.cli import main as command_line

LINEAR, INDICATORS = sv.features.linear(), sv.features.indicators()
FOLDER = tempfile.TemporaryDirectory()
JOBS = {}


def job(name, rows, columns):
    """Register a function of the rows and the columns, which sets the work up and returns the call to time."""
    return lambda prepare: JOBS.setdefault(name, (prepare, rows, columns))


def laws(rows, columns):
    return [sv.samples(part) for part in two_samples(rows, columns)]


def pmfs(symbols, count=2):
    return [sv.pmf(p) for p in np.random.default_rng(0).dirichlet(np.full(symbols, 20.0), count)]


def mixed(rows, columns):
    """Tables in which every other column holds words."""
    tables = [pd.DataFrame(part).add_prefix("x") for part in two_samples(rows, columns)]
    words = np.array(list("abcdefg"))
    return [t.assign(**{c: words[(t[c] + 3).clip(0, 6).astype(int)] for c in t.columns[::2]}) for t in tables]


def drawn(thing):
    axes = Figure().subplots()
    thing.plot(axes)
    axes.figure.savefig(io.BytesIO())


def tested(null, sample, features=None):
    return sv.UniversalTest(null, features, random_state=0).test(sample)


def reference_test(features, tables=two_samples):
    def prepare(rows, columns):
        null, sample = tables(rows, columns)
        return lambda: tested(sv.samples(null), sample, features)

    return prepare


job("UniversalTest, default", 2000, 10)(reference_test(None))
job("UniversalTest, default, with words", 2000, 10)(reference_test(None, mixed))
job("UniversalTest, linear", 2000, 10)(reference_test(LINEAR))
job("UniversalTest, kernel", 500, 10)(reference_test(sv.features.kernel(landmarks=50)))


@job("UniversalTest, linear, a batch of 200", 20_000, 5)
def _(rows, columns):
    null, sample = two_samples(rows, columns)
    return partial(tested, sv.samples(null), sample[:200], LINEAR)


@job("UniversalTest, a series", 2000, 5)
def _(rows, columns):
    null, sample = (part + np.roll(part, 1, 0) + np.roll(part, 2, 0) for part in two_samples(rows, columns))
    return lambda: tested(sv.samples(null), sample)


@job("UniversalTest, groups", 2000, 5)
def _(rows, columns):
    null, sample = (sv.samples(part, groups=np.arange(rows) // 10) for part in two_samples(rows, columns))
    return lambda: tested(null, sample)


@job("UniversalTest, a pmf (columns are symbols)", 1000, 100)
def _(rows, symbols):
    return lambda: tested(pmfs(symbols)[0], np.random.default_rng(0).integers(symbols, size=rows))


@job("UniversalTest, a moment class", 2000, 5)
def _(rows, columns):
    null = sv.MomentClass(LINEAR, np.zeros(columns), support="observed")
    return partial(tested, null, two_samples(rows, columns)[0])


@job("UniversalTest, a path (columns are states)", 1000, 4)
def _(rows, states):
    chain = sv.markov(np.random.default_rng(0).dirichlet(np.full(states, 20.0), states))
    return lambda: tested(chain, np.random.default_rng(0).integers(states, size=rows))


@job("statistics of 100 batches", 1000, 5)
def _(rows, columns):
    null, other = two_samples(rows, columns)
    batches = other[np.random.default_rng(0).integers(rows, size=(100, rows // 10))]
    return lambda: sv.UniversalTest(sv.samples(null), LINEAR).statistics(batches)


@job("Result: columns and text", 2000, 10)
def _(rows, columns):
    null, sample = mixed(rows, columns)
    result = tested(sv.samples(null), sample)
    return lambda: (result.columns, repr(result))


@job("Result: plot", 2000, 10)
def _(rows, columns):
    null, sample = two_samples(rows, columns)
    return partial(drawn, tested(sv.samples(null), sample))


@job("ChangeDetector", 2000, 3)
def _(rows, columns):
    return partial(sv.ChangeDetector, laws(rows, columns)[0], LINEAR, random_state=0)


@job("ChangeDetector, a series", 2000, 3)
def _(rows, columns):
    null = two_samples(rows, columns)[0]
    return lambda: sv.ChangeDetector(sv.samples(null + np.roll(null, 1, 0)), LINEAR, random_state=0)


@job("ChangeDetector.run", 2000, 3)
def _(rows, columns):
    null, stream = np.split(two_samples(rows + 5000, columns)[0], [5000])
    return partial(sv.ChangeDetector(sv.samples(null), LINEAR, 1e7, 0).run, stream)


@job("StreamingExponent, batches of 500", 10_000, 5)
def _(rows, columns):
    batches = list(zip(*(np.split(part, rows // 500) for part in two_samples(rows, columns)), strict=True))

    def learn():
        learner = sv.StreamingExponent(LINEAR, 0.05)
        for batch in batches:
            learner.update(*batch)
        return learner.value

    return learn


@job("MinimaxTest of four", 2000, 5)
def _(rows, columns):
    parts = [two_samples(rows, columns)[0] + 0.3 * k for k in range(4)]
    return lambda: sv.MinimaxTest([sv.samples(part) for part in parts]).decide(parts[0])


@job("SequentialTest.run (columns are symbols)", 10_000, 100)
def _(rows, symbols):
    p = pmfs(symbols)[0].weights
    near, stream = sv.pmf(0.9999 * p + 0.0001 / symbols), np.random.default_rng(0).choice(symbols, rows, p=p)
    return lambda: sv.SequentialTest(sv.pmf(p), near).run(stream)


@job("SequentialTest.update", 500, 5)
def _(rows, columns):
    null = two_samples(5000, columns)[0]
    test = sv.SequentialTest(sv.samples(null), sv.samples(null + 1e-3))
    return lambda: (test.reset(), [test.update(z) for z in null[:rows]])


PROGRAMS = {
    "divergence": lambda a, b: sv.mismatched_divergence(b, a, LINEAR),
    "exponent": lambda a, b: sv.error_exponent(a, b, LINEAR, 0.05),
    "variation": lambda a, b: sv.mismatched_variation(b, a, LINEAR),
    "margin": lambda a, b: sv.soft_margin(np.vstack([a.points, b.points]), np.repeat([0, 1], len(a))),
}
PATH = Path(FOLDER.name, "solution.ssvm")
USES = {
    "interval": lambda program, solution: solution.interval(),
    "audit": lambda program, solution: program.audit(solution.hyperplane),
    "save and load": lambda program, solution: (solution.save(PATH), sv.load(PATH)),
    "check": lambda program, solution: sv.check(solution),
    "text and HTML": lambda program, solution: (repr(solution), solution._repr_html_(), repr(program)),
    "plot": lambda program, solution: drawn(solution),
}


def using(build, use):
    def prepare(rows, columns):
        program = build(*laws(rows, columns))
        return partial(use, program, program.solve())

    return prepare


for use_name, use in USES.items():
    for program_name, build in PROGRAMS.items():
        if (use_name, program_name) != ("interval", "margin"):
            job(f"Solution: {use_name}, {program_name}", 2000, 5)(using(build, use))


def command(words):
    def prepare(rows, columns):
        files = {name: str(Path(FOLDER.name, f"{name}.csv")) for name in ("NULL", "OTHER", "BOTH")}
        null, other = (pd.DataFrame(part).add_prefix("x") for part in two_samples(rows, columns))
        both = pd.concat([null.assign(y="no"), other.assign(y="yes")])
        for table, path in zip((null, other, both), files.values(), strict=True):
            table.to_csv(path, index=False, float_format="%.6f")
        PROGRAMS["exponent"](sv.samples(null), sv.samples(other)).solve().save(PATH)
        arguments = [(files | {"SAVED": str(PATH)}).get(word, word) for word in words.split()]

        def run():
            with contextlib.redirect_stdout(io.StringIO()):
                assert command_line(arguments) in (0, 1)

        return run

    return prepare


for words in (
    "solve mismatched-divergence BOTH --label y",
    "solve soft-margin BOTH --label y --json",
    "test NULL OTHER",
    "check SAVED",
    "decide SAVED OTHER",
):
    job(f"ssvm-cvx {words}", 2000, 5)(command(words))


def seconds(prepare, rows, columns):
    call, started = prepare(rows, columns), time.process_time()
    call()
    return time.process_time() - started


def main(*words):
    warnings.simplefilter("ignore")
    print("| Work | Rows × columns | Time | With 10 × the rows | With 10 × the columns |\n|---|---|---|---|---|")
    for name, (prepare, rows, columns) in JOBS.items():
        if not words or any(word in name for word in words):
            usual = min(seconds(prepare, rows, columns) for _ in range(2))  # the first pays for the imports
            tall, wide = seconds(prepare, 10 * rows, columns) / usual, seconds(prepare, rows, 10 * columns) / usual
            print(f"| {name} | {rows:,} × {columns} | {show(usual)} | {tall:.1f}x | {wide:.1f}x |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
