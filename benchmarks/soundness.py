"""Ugly random problems through `solve` and `check`, and forged certificates through `check`.

python -m benchmarks.soundness [FIRST_SEED LAST_SEED]
"""

import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import ssvm_cvx as sv

from .timing import show, timed, two_samples

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def outcome(seed):
    from ugly_problems import draw

    try:
        program = draw(seed)[2]
    except sv.InputError:
        return "refused as input"
    try:
        solution = program.solve()
    except sv.SolveError:
        return "SolveError"
    verdict = sv.check(solution).verdict
    return verdict + ", on a convention" * (verdict == "unproven" and bool(solution.certificate.convention))


def random_problems(seeds):
    tally, slowest_failure = Counter(), 0.0
    for seed in seeds:
        started = time.perf_counter()
        tally[found := outcome(seed)] += 1
        if found == "SolveError":
            slowest_failure = max(slowest_failure, time.perf_counter() - started)
        if found not in ("proven", "unproven, on a convention"):
            print(f"seed {seed}: {found}", flush=True)
    print(f"{len(seeds):,} random problems: {dict(tally)}. The slowest failure took {show(slowest_failure)}.")


def main():
    from known import EVERY
    from tampering import false_claims

    random_problems(range(1000))
    print("1,000 false claims:", dict(Counter(sv.check(forged).verdict for forged in false_claims(EVERY, 1000))))
    null, other = map(sv.samples, two_samples(10_000, 20))
    linear = sv.features.linear()
    factories = (sv.mismatched_divergence, partial(sv.error_exponent, eta=0.1), sv.mismatched_variation)
    for program in (factory(null, other, linear) for factory in factories):
        solution = program.solve()
        seconds, verdict = timed(lambda solution=solution: sv.check(solution))
        print(f"{solution.name} on two samples of 10,000 x 20: {verdict.verdict} in {show(seconds)}")


if __name__ == "__main__":
    random_problems(range(*map(int, sys.argv[1:]))) if sys.argv[1:] else main()
