"""Add a constraint of your own to a program: here, that no coefficient is negative.

Source: a closed form. On three symbols z and z² span every function, so the free optimum is the log-likelihood
ratio. That is concave here, so the constraint removes z², and what is left is D^MM with z alone.

Expected: 0.200667 without the constraint; with it 0.197378, at r = (0.834115, 0).
"""

import cvxpy as cp
from numpy.testing import assert_allclose
from scipy.stats import entropy

import ssvm_cvx as sv

mu, pi = sv.pmf([0.1, 0.3, 0.6]), sv.pmf([1 / 3] * 3)
program = sv.mismatched_divergence(mu, pi, sv.features.polynomial(2))
free = program.solve()

p = program.primal
constrained = cp.Problem(p.objective, p.constraints + [p.var_dict["r"] >= 0])
constrained.solve(cp.CLARABEL)  # a plain CVXPY problem, so its value is the solver's word and has no certificate

r = p.var_dict["r"].value
print(f"Free:        {free.value:.6f}, at r = {free.hyperplane.coef.round(4)}")
print(f"With r >= 0: {constrained.value:.6f}, at r = {r.round(4)}")

assert_allclose(free.value, [entropy(mu.weights, pi.weights), 0.200667], atol=1e-6)
assert_allclose(constrained.value, 0.197378, atol=1e-6)
assert_allclose(r, [0.834115, 0], atol=1e-3)
