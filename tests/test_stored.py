"""Memory-mapped and Dask samples give what the same rows give in memory."""

import os
import pickle
import tracemalloc

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import ssvm_cvx as sv
from ssvm_cvx.features import indicators, linear, polynomial

RNG = np.random.default_rng(0)
NULL, SHIFTED = RNG.normal(size=(40_000, 3)), RNG.normal(0.3, 1.1, size=(35_000, 3))
RARE = np.column_stack([NULL[:, :2], np.arange(len(NULL)) % 1000 == 1])
NEVER = np.column_stack([SHIFTED[:, :2], np.zeros(len(SHIFTED))])

PROGRAMS = {
    "divergence": lambda wrap: sv.mismatched_divergence(wrap(SHIFTED), wrap(NULL), polynomial(2)),
    "offset and redundant": lambda wrap: sv.mismatched_divergence(
        wrap(SHIFTED + 1e6), wrap(NULL + 1e6), lambda z: z[:, [0, 1, 1]]
    ),
    "ridge": lambda wrap: sv.mismatched_divergence(wrap(SHIFTED + 20), wrap(NULL), linear(), ridge=1.0),
    "only mu stored": lambda wrap: sv.mismatched_divergence(wrap(SHIFTED), sv.samples(NULL), linear()),
    "infinite": lambda wrap: sv.mismatched_divergence(wrap(SHIFTED + 20), wrap(NULL), linear()),
    "unattained": lambda wrap: sv.mismatched_divergence(wrap(NEVER), wrap(RARE), linear()),
    "exponent": lambda wrap: sv.error_exponent(wrap(NULL), wrap(SHIFTED), linear(), 0.03),
    "exponent, eta = 0": lambda wrap: sv.error_exponent(wrap(NULL), wrap(SHIFTED), linear(), 0),
    "exponent, large eta": lambda wrap: sv.error_exponent(wrap(NULL), wrap(SHIFTED), linear(), 2),
    "exponent, infinite": lambda wrap: sv.error_exponent(wrap(NULL), wrap(SHIFTED + 20), linear(), 0.1),
    "chernoff": lambda wrap: sv.chernoff_information(wrap(NULL), wrap(SHIFTED), linear()),
    "loaded: indicators": lambda wrap: sv.mismatched_divergence(
        wrap(SHIFTED[:, 0] > 0), wrap(NULL[:, 0] > 0), indicators()
    ),
    "loaded: robust": lambda wrap: sv.robust_divergence(
        wrap(SHIFTED), sv.MomentClass(linear(), [0, 0, 0], support="observed")
    ),
}


@pytest.fixture(params=["memmap", "dask"])
def stored(request, tmp_path):
    def wrap(rows):
        if request.param == "dask":
            return sv.samples(da.from_array(rows, chunks=(15_000, 2)[: rows.ndim]))
        np.save(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.npy", rows)
        return sv.samples(np.load(path, mmap_mode="r"))

    return wrap


@pytest.mark.parametrize("name", PROGRAMS)
def test_stored_samples_match_those_in_memory(name, stored):
    expected, found = PROGRAMS[name](sv.samples).solve(), PROGRAMS[name](stored).solve()
    assert found.status == expected.status
    assert found.value == pytest.approx(expected.value, rel=1e-9, abs=1e-13)
    assert pickle.loads(pickle.dumps(found)).certificate.verify()
    for ours, theirs in zip(found.witnesses, expected.witnesses, strict=True):
        np.testing.assert_allclose(ours.weights, theirs.weights, atol=1e-9)


def test_a_cvxpy_form_is_refused(stored):
    program = PROGRAMS["exponent"](stored)
    for ask in (lambda: program.primal, lambda: program.dual, lambda: program.solve("CLARABEL")):
        with pytest.raises(sv.InputError, match="every row in memory"):
            ask()


def test_a_missing_value_is_found_in_any_block(stored):
    rows = NULL.copy()
    rows[31_234, 2] = np.nan
    with pytest.raises(sv.InputError, match="row 31234, column 2"):
        sv.mismatched_divergence(sv.samples(NULL), stored(rows), sv.features.linear())


def test_a_mapped_file_is_not_loaded(tmp_path):
    rows = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", float, (1_500_000, 4))
    rows[:] = np.random.default_rng(1).normal(size=rows.shape)
    tracemalloc.start()
    solution = sv.mismatched_divergence(sv.samples([[0.2, 0, 0, 0]]), sv.samples(rows), linear()).solve()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert solution.value == pytest.approx(0.02, rel=0.03)  # half the squared shift
    assert peak < rows.nbytes / 4


def test_a_cluster_gives_the_same_answer_and_survives_a_lost_worker(tmp_path):
    driver, marker = os.getpid(), tmp_path / "lost"

    def fatal_once(points):
        if os.getpid() != driver and not marker.exists():
            marker.touch()
            os._exit(1)
        return points

    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, silence_logs=50) as cluster,
        Client(cluster),
    ):
        null, shifted = (sv.samples(da.from_array(rows, chunks=(10_000, 3))) for rows in (NULL, SHIFTED))
        exponent = sv.error_exponent(null, shifted, fatal_once, 0.03).solve()
        divergence = sv.mismatched_divergence(shifted, null, polynomial(2)).solve()
    assert marker.exists()
    assert exponent.value == pytest.approx(PROGRAMS["exponent"](sv.samples).solve().value, rel=1e-9)
    assert divergence.value == pytest.approx(PROGRAMS["divergence"](sv.samples).solve().value, rel=1e-9)
