"""Tell N(0, 1) from N(1, 1) when one reading in twenty may be anything at all.

Source: Huber (1965), "A robust version of the probability ratio test". The least favourable pair has the nominal
likelihood ratio, clipped at the two levels at which both laws have a total mass of 1.

Expected: on 201 points the best exponent of both errors is 0.064971, as Huber's formula gives, against 0.125 with no
contamination. The test is the log-likelihood ratio, clipped at ±0.950. Unclipped, it is worth only 0.013489.
"""

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import ssvm_cvx as sv

z, epsilon = np.linspace(-4, 5, 201), 0.05
p0, p1 = (density / density.sum() for density in (np.exp(-((z - mean) ** 2) / 2) for mean in (0, 1)))
noisy0, noisy1 = (sv.sets.contamination(sv.pmf(p, z), epsilon) for p in (p0, p1))
program = sv.chernoff_information(noisy0, noisy1, sv.features.indicators())
solution = program.solve()
print(solution)

# Huber's pair. The grid is symmetric, so the two levels are c and 1/c, and Chernoff's s is ½.
c = brentq(lambda c: (1 - epsilon) * np.maximum(p0, p1 / c).sum() - 1, 1, 100)
q0, q1 = (1 - epsilon) * np.maximum(p0, p1 / c), (1 - epsilon) * np.maximum(p1, p0 / c)
assert_allclose(solution.value, [-np.log(np.sqrt(q0 * q1).sum()), 0.064971], atol=1e-6)
assert_allclose([law.weights for law in solution.least_favourable], [q0, q1], atol=1e-5)
assert_allclose(solution.hyperplane(z), np.clip(np.log(p1 / p0), -np.log(c), np.log(c)) / 2, atol=2e-3)

unclipped = program.audit((np.log(p1 / p0), 0.0))
print(f"Clipped at ±{np.log(c):.3f}, the exponent is {solution.value:.6f}. Unclipped, it is {unclipped.achieved:.6f}.")
assert_allclose([np.log(c), unclipped.achieved], [0.950, 0.013489], rtol=1e-3)

unclipped.plot().figure.savefig("hubers_test.png")
