"""Mutated files through `load` and `check`, and the cost of a large file.

python -m benchmarks.files [FIRST_SEED LAST_SEED]
"""

import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import ssvm_cvx as sv

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def fuzz(folder, seeds):
    from mutations import originals, outcome
    from saved_files import OWN, PROGRAMS

    files, tally, slowest = originals(PROGRAMS, OWN, folder), Counter(), (0.0, 0)
    for seed in seeds:
        (source, features, points), started = files[seed % len(files)], time.perf_counter()
        try:
            tally[outcome(source, folder / "mutated.ssvm", seed, features, points)] += 1
        except Exception as error:
            tally["FAULT"] += 1
            print(f"seed {seed}: {error!r:.300}", flush=True)
        slowest = max(slowest, (time.perf_counter() - started, seed))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    print(f"{len(seeds):,} mutated files: {dict(tally)}")
    print(f"slowest {slowest[0]:.1f} s (seed {slowest[1]}), peak memory {peak} MB")


def large(path):
    rows = np.random.default_rng(0).normal(size=(2, 500_000, 10))
    solution = sv.chernoff_information(sv.samples(rows[0]), sv.samples(rows[1] + 0.1), sv.features.linear()).solve()
    for name, action in {"save": solution.save, "load": sv.load}.items():
        started = time.perf_counter()
        action(path)
        print(f"{name} 1,000,000 × 10: {time.perf_counter() - started:.1f} s, {path.stat().st_size / 1e6:.0f} MB")


def main(first=0, last=10_000):
    with tempfile.TemporaryDirectory() as folder:
        fuzz(Path(folder), range(first, last))
        large(Path(folder, "large.ssvm"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
