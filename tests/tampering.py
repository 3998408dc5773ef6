"""Solutions whose claim is false, with points bent to suit it. `benchmarks.soundness` tries 1,000."""

from dataclasses import replace
from itertools import cycle, islice
from math import inf

import numpy as np


def _bent(rng, points, factor):
    """Left alone, scaled as the claim was, jittered, or ruined."""
    how = rng.integers(6)
    bend = [
        lambda value: value,
        lambda value: value,
        lambda value: value * factor,
        lambda value: value * (1 + 10.0 ** -rng.uniform(1, 12) * rng.normal(size=np.shape(value))),
        lambda value: value * rng.choice([0.0, -1.0, np.nan, inf]),
        lambda value: np.ravel(value)[1:],
    ][how]
    with np.errstate(all="ignore"):
        return {name: bend(value) for name, value in points.items()}


def false_claims(known, count, seed=0):
    """Each bracket excludes the value that is known by other means."""
    rng, solved = np.random.default_rng(seed), [(case.build().solve(), case.value) for case in known.values()]
    for solution, truth in islice(cycle(solved), count):
        factor = 1 + rng.choice([-1, 1]) * 10.0 ** -rng.uniform(0.1, 11)
        value, status = truth * factor, solution.status
        if truth in (0, inf):
            value, status = 10.0 ** rng.uniform(-6, 3), "optimal"
        elif rng.random() < 0.1:
            value, status = inf, "infinite"
        width = abs(factor - 1) * 1e-3
        certificate = replace(
            solution.certificate,
            lower=value * (1 - width),
            upper=value * (1 + width),
            primal=_bent(rng, solution.certificate.primal, factor),
            dual=_bent(rng, solution.certificate.dual, factor),
        )
        yield replace(solution, value=value, status=status, certificate=certificate)
