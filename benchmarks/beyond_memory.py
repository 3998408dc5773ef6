"""5 × 10⁷ × 10 samples (4 GB) on two Dask workers that have 1 GB each."""

import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import ssvm_cvx as sv
from ssvm_cvx.features import linear

ROWS, WIDTH, CHUNK, SHIFT, ETA = 50_000_000, 10, 500_000, 0.2, 0.05


def on_disk(folder, name, shift, seed):
    """Gaussian rows in one file for each chunk, which the workers read again on every pass."""
    rng = np.random.default_rng(seed)
    paths = [Path(folder) / f"{name}{index}.npy" for index in range(ROWS // CHUNK)]
    for path in paths:
        np.save(path, rng.normal(shift, size=(CHUNK, WIDTH)))
    return da.map_blocks(
        lambda block_id: np.load(paths[block_id[0]]),
        chunks=((CHUNK,) * len(paths), WIDTH),
        dtype=float,
        meta=np.zeros((0, 0)),
    )


def main():
    divergence = WIDTH * SHIFT**2 / 2  # for the laws that the samples come from
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="1GB", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        null, other = on_disk(folder, "null", 0.0, 0), on_disk(folder, "other", SHIFT, 1)
        workers = set(client.nthreads())
        for truth, build in [
            (divergence, lambda: sv.mismatched_divergence(sv.samples(other), sv.samples(null), linear())),
            (
                (divergence**0.5 - ETA**0.5) ** 2,
                lambda: sv.error_exponent(sv.samples(null), sv.samples(other), linear(), ETA),
            ),
        ]:
            started = time.perf_counter()
            found = build().solve()
            seconds = time.perf_counter() - started
            print(
                f"{found.name}: {found.value:.6f} ({found.status}, gap {found.gap:.0e}; "
                f"laws {truth:.6f}) in {seconds:.1f} s"
            )
        peaks = client.run(lambda dask_worker: max(dask_worker.monitor.quantities["memory"]))
        print(f"Peak of a worker: {max(peaks.values()) / 1e6:.0f} MB. Workers restarted: {len(workers - set(peaks))}.")
