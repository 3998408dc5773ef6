"""The whole trade-off between the two errors, for N(0, 1) against N(Δ, 1).

Source: a closed form. The log-likelihood ratio is linear, so one feature loses nothing, and the tilted laws
are Gaussians with means between 0 and Δ. A fine grid stands in for the real line.

Expected, for Δ = 2: β(η) = (Δ − √(2η))²/2, and Chernoff information Δ²/8 = 0.5.
"""

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import softmax

import ssvm_cvx as sv

shift, grid, linear = 2.0, np.linspace(-9, 11, 201), sv.features.linear()
pi0, pi1 = (sv.pmf(softmax(-((grid - mean) ** 2) / 2), alphabet=grid) for mean in (0, shift))

curve = sv.exponent_curve(pi0, pi1, linear, etas=[0, 0.1, 0.5, 1, 1.9])
exact = (shift - np.sqrt(2 * curve.eta)) ** 2 / 2
chernoff = sv.chernoff_information(pi0, pi1, linear).solve()
for eta, beta, formula in zip(curve.eta, curve.beta, exact, strict=True):
    print(f"beta({eta}) = {beta:.8f}; the formula gives {formula:.8f}")
print(f"Chernoff information: {chernoff.value:.8f}, with the threshold midway between the means.")

assert_allclose(curve.beta, exact, rtol=1e-6)
assert_allclose(chernoff.value, shift**2 / 8, rtol=1e-6)
assert_allclose(chernoff.hyperplane(shift / 2), 0, atol=1e-6)
