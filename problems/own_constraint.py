"""Add a constraint of your own to a program: here, that no coefficient is negative.

Source: a closed form. On three symbols z and z² span every function, so the free optimum is the log-likelihood
ratio. That is concave here, so the constraint removes z², and what is left is D^MM with z alone.

Expected: 0.200667 without the constraint; with it 0.197378, at r = (0.834115, 0). The dual no longer matches the
moments: its law need only have at least μ's.
"""

from numpy.testing import assert_allclose
from scipy.stats import entropy

import ssvm_cvx as sv

mu, pi = sv.pmf([0.1, 0.3, 0.6]), sv.pmf([1 / 3] * 3)
program = sv.mismatched_divergence(mu, pi, sv.features.polynomial(2))
free, constrained = program.solve(), program.subject_to(lambda r: [r >= 0]).solve()

for name, solution in (("Free", free), ("With r >= 0", constrained)):
    print(f"{name:<12} [{solution.lower:.8f}, {solution.upper:.8f}], at r = {solution.hyperplane.coef.round(4)}")

assert_allclose(free.value, [entropy(mu.weights, pi.weights), 0.200667], atol=1e-6)
assert_allclose(
    constrained.value, [sv.mismatched_divergence(mu, pi, sv.features.linear()).solve().value, 0.197378], atol=1e-6
)
assert_allclose(constrained.hyperplane.coef, [0.834115, 0], atol=1e-3)

(nu,) = constrained.witnesses
excess = [(nu.weights - mu.weights) @ mu.points**power for power in (1, 2)]
print(f"The witness's moments exceed mu's by {abs(excess[0]):.4f} and {excess[1]:.4f}.")
assert abs(excess[0]) < 1e-4 < excess[1]
