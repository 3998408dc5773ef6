"""Time the command line as a user meets it: a new process, from start to exit."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ROWS, COLUMNS = 100_000, 10


def write_tables(folder):
    """Two Gaussian classes with every digit written out, which is the slowest form to read."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=ROWS)
    table = pd.DataFrame(rng.normal(size=(ROWS, COLUMNS)) + 0.3 * y[:, None]).add_prefix("x")
    table[y == 0].head(2_000).to_csv(folder / "reference.csv", index=False)
    table[y == 1].head(200).to_csv(folder / "batch.csv", index=False)
    table["y"] = np.array(["no", "yes"])[y]
    table.to_csv(folder / "data.csv", index=False)
    table.to_csv(folder / "european.csv", index=False, sep=";", decimal=",")
    table.assign(x0=table["x0"] + 12 * y).to_csv(folder / "separable.csv", index=False)


def timed(command, folder, repeats):
    """The median wall time, the mean CPU time, and the last run."""
    seconds, before = [], os.times()
    for _ in range(repeats):
        started = time.perf_counter()
        done = subprocess.run([sys.executable, "-m", "ssvm_cvx", *command.split()], cwd=folder, capture_output=True)
        seconds.append(time.perf_counter() - started)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return statistics.median(seconds), cpu / repeats, done


def main():
    jobs = [
        ("--help", 5, 0.5),
        ("demo", 1, 15),
        ("solve max-margin separable.csv", 2, 3),
        ("solve max-margin data.csv", 2, 3),
        ("solve soft-margin data.csv", 2, 3),
        ("solve mismatched-divergence data.csv", 2, 3),
        ("solve mismatched-divergence european.csv --decimal ,", 2, 3),
        ("solve error-exponent data.csv --eta 0.1", 2, 3),
        ("solve chernoff-information data.csv", 2, 3),
        ("solve mismatched-variation data.csv", 2, 3),
        ("solve robust-divergence data.csv", 1, 3),
        ("solve robust-exponent data.csv --eta 0.01", 1, 3),
        ("test reference.csv batch.csv", 1, None),
    ]
    print(f"solve: {ROWS:,} rows of {COLUMNS} columns. test: 200 rows against 2,000.")
    print(f"{'ssvm-cvx':<54}{'wall s':>7}{'CPU s':>7}{'target':>8}  status")
    with tempfile.TemporaryDirectory() as folder:
        write_tables(Path(folder))
        for command, repeats, target in jobs:
            solves = command.startswith("solve")
            wall, cpu, done = timed(command + " --label y --json" * solves, folder, repeats)
            status = json.loads(done.stdout)["status"] if solves and done.stdout else f"exit {done.returncode}"
            print(f"{command:<54}{wall:>7.2f}{cpu:>7.2f}{target or '-':>8}  {status}", flush=True)
            if not done.stdout or done.returncode > 1:
                print(done.stderr.decode())


if __name__ == "__main__":
    main()
