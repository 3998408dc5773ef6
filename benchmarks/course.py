"""Chains and densities against closed forms, and the error rates of the tests for a finite n."""

import math
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np

import ssvm_cvx as sv

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))


def main():
    from test_chains import against_spectral_radii
    from test_densities import families, holds
    from test_densities_everywhere import FAMILIES, HYPOTHESES, PROGRAMS, agrees_with_a_grid
    from test_finite import COINS, NOISY, SETS, A, B

    started = time.perf_counter()
    proven = sum(bool(sv.check(against_spectral_radii(seed))) for seed in range(200))
    print(f"200 random chains agree with spectral radii; {proven} proven; {time.perf_counter() - started:.0f} s")

    sizes = 10.0 ** np.arange(-6, 7, 2)
    cases = [case for loc in (0, *sizes, -1e6) for scale in sizes for case in families(loc, scale).values()]
    worst = max(abs(holds(program, value).value / value - 1) for program, value in cases)
    print(f"{len(cases)} programs on densities hold their closed form; the worst relative error is {worst:.1e}")

    cross, declined = list(product(FAMILIES, HYPOTHESES, PROGRAMS)), []
    for case in cross:
        try:
            agrees_with_a_grid(*case)
        except sv.SolveError:
            declined.append(case)
    agreed = len(cross) - len(declined)
    print(f"{agreed} of {len(cross)} pairings of a hypothesis and a program agree with a grid; declined: {declined}")

    rng = np.random.default_rng(0)
    pairs = {"laws": (A, B), "coins": COINS, "contaminated": NOISY, "Wasserstein": (SETS["transport"], B)}
    print("\n| Hypotheses | False alarms at 0.05 | Misses at 0.05 | Mean n·D/log 1000 | Minimax errors at 0.05 |")
    print("|---|---|---|---|---|")
    for name, pair in pairs.items():
        loose, strict = (sv.SequentialTest(*pair, alpha=level, beta=level) for level in (0.05, 0.001))
        minimax = sv.MinimaxTest(pair)

        def drawn(law, n=500):
            return rng.choice(law.points, (2000, n), p=law.weights)

        errors = [
            np.mean([loose.run(row).decision is wrong for row in drawn(solution.least_favourable[1])])
            for solution, wrong in zip(loose.solutions, (True, False), strict=True)
        ]
        first = strict.solutions[0]
        stop = np.mean([strict.run(row).n for row in drawn(first.least_favourable[0])]) * first.value / math.log(1000)
        members, n = minimax.matches[0, 1].least_favourable, minimax.sample_size(0.05)
        risk = max(np.mean([minimax.decide(row) != k for row in drawn(law, n)]) for k, law in enumerate(members))
        print(f"| {name} | {errors[0]:.3f} | {errors[1]:.3f} | {stop:.2f} | {risk:.3f} |")
