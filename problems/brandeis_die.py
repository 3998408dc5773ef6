"""A die averages 4.5. What is its most likely law, and how surprising is that for a fair die?

Source: Jaynes (1978), the Brandeis die; Cover and Thomas, Elements of Information Theory, example 11.5.1.
Maximum entropy under a moment constraint is the dual of D^MM from the uniform law.

Expected: r = 0.37105, entropy 1.61358, and the law (.05435, .07877, .11416, .16545, .23977, .34749).
For a mean of 4 the divergence is 0.0624 bit.
"""

import numpy as np
from numpy.testing import assert_allclose

import ssvm_cvx as sv

fair = sv.pmf([1 / 6] * 6, alphabet=range(1, 7))


def surprise(mean):
    """Only the mean of mu matters, so a single point can stand for it."""
    return sv.mismatched_divergence(sv.samples([mean]), fair, sv.features.linear()).solve()


solution = surprise(4.5)
entropy, bits = np.log(6) - solution.value, surprise(4).value / np.log(2)
print(solution)
print(f"Entropy: {entropy:.5f}. A fair die averages 4 or more over n throws with probability near 2^(-{bits:.4f} n).")

assert_allclose([*solution.hyperplane.coef, entropy], [0.37105, 1.61358], atol=5e-6)
assert_allclose(solution.witnesses[0].weights, [0.05435, 0.07877, 0.11416, 0.16545, 0.23977, 0.34749], atol=5e-6)
assert_allclose(bits, 0.0624, atol=5e-5)
