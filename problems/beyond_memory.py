"""Samples that are never loaded: a memory-mapped file, solved and certified block by block.

Source: the closed form for two Gaussians of unit variance, whose means differ by m. Then D = ‖m‖²/2,
and β(η) = (√D − √η)².
Expected: with m = (0.6, 0.8), D = 0.5 and β(0.125) = 0.125, to within the sampling error of 0.005.
"""

import tempfile
from pathlib import Path

import numpy as np

import ssvm_cvx as sv

rng = np.random.default_rng(0)
with tempfile.TemporaryDirectory() as folder:
    laws = []
    for name, mean in (("null", [0, 0]), ("alternative", [0.6, 0.8])):
        np.save(path := Path(folder) / f"{name}.npy", rng.normal(mean, size=(500_000, 2)))
        laws.append(sv.samples(np.load(path, mmap_mode="r")))  # a Dask array works the same way
    pi0, pi1 = laws

    divergence = sv.mismatched_divergence(pi1, pi0, sv.features.linear()).solve()
    exponent = sv.error_exponent(pi0, pi1, sv.features.linear(), eta=0.125).solve()
    print(divergence, exponent, sep="\n\n")
    assert abs(divergence.value - 0.5) < 0.005 and abs(exponent.value - 0.125) < 0.005
    assert exponent.certificate.verify()
