"""Permutation tests on pools so large, or so wide, that they take short cuts."""

import numpy as np
import pytest
from scipy import stats

import ssvm_cvx as sv
from ssvm_cvx.detection import calibration
from ssvm_cvx.numerics.cloud import Cloud
from ssvm_cvx.solvers.batches import BatchSolver


@pytest.mark.parametrize(
    ("pooled", "n"), [(np.ones(30, int), 12), (np.arange(3000) % 3, 40), (np.array([40, 3, 0, 9]), 20)]
)
def test_every_way_to_deal_is_hypergeometric(pooled, n):
    first = np.arange(len(pooled)) < len(pooled) / 3
    blocks = list(calibration.deals(pooled, n, 3000, np.random.default_rng(0)))
    dealt = np.vstack([block if isinstance(block, np.ndarray) else block.toarray() for block in blocks])
    assert len(dealt) == 3000 and (dealt.sum(axis=1) == n).all() and (dealt <= pooled).all()
    law, seen = stats.hypergeom(pooled.sum(), pooled[first].sum(), n), dealt @ first
    assert max(abs(np.mean(seen <= k) - law.cdf(k)) for k in range(n)) < 0.03


@pytest.mark.parametrize("ridge", [0.0, 0.1])
@pytest.mark.parametrize("law", ["normal", "lognormal", "rare"])
def test_a_sketch_of_the_pool_gives_the_pools_pvalue(law, ridge, monkeypatch):
    rows = getattr(np.random.default_rng(0), law.replace("rare", "normal"))(size=(10_060, 2))
    if law == "rare":  # most batches then lie on a face of the hull
        rows[:, 1] = rows[:, 1] > 2.9
    rows = np.column_stack([rows, rows @ [1, 2], np.full(len(rows), 7.0)])
    test = sv.UniversalTest(sv.samples(rows[60:]), sv.features.linear(), 0.05, 0, ridge=ridge, independent=True)
    batch = rows[:60] + np.array([0.3, 0, 0.3, 0])
    sketched = test.test(batch)
    observed = sketched.null_distribution.observed
    monkeypatch.setattr(calibration, "SKETCH_ROWS", 10**6)
    whole = test.test(batch)
    assert sketched.pvalue == pytest.approx(whole.pvalue, rel=0.2, abs=0.003)
    assert 0 < abs(observed / whole.null_distribution.observed - 1) < 0.05


@pytest.mark.parametrize("law", ["normal", "lognormal", "standard_cauchy"])
def test_the_linear_dual_point_bounds_wide_problems(law):
    rng = np.random.default_rng(0)
    rows = getattr(rng, law)(size=(200, 20))
    solver, targets = BatchSolver(Cloud(rows, np.full(200, 1 / 200))), rng.dirichlet(np.ones(200), 60) @ rows
    values, bounds = solver.solve(targets).values, solver._linear_bound(solver._condition(targets, False)[0])
    assert (values <= bounds).all() and np.median(bounds / values) < 1.3
    assert (solver.reaches(targets, np.median(values)) == (values > np.median(values))).all()
