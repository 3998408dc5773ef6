"""Learn the optimal test from a million pairs, a thousand at a time.

Source: the Gaussian shift, N(0, 1) against N(1, 1), which has a closed form. The test "mean > c" has
the exponents c²/2 and (1 − c)²/2, so β(η) = (1 − √(2η))²/2.

Expected: at η = 1/8 the test cuts at c = 1/2, and both of its true exponents are within 1% of 1/8.
"""

import numpy as np

import ssvm_cvx as sv

rng = np.random.default_rng(0)
learner = sv.StreamingExponent(sv.features.linear(), eta=1 / 8)
for _ in range(1000):
    learner.update(rng.normal(0, 1, 1000), rng.normal(1, 1, 1000))

cut = learner.hyperplane.threshold / learner.hyperplane.coef[0]
false_alarm, miss = cut**2 / 2, (1 - cut) ** 2 / 2
print(learner)
print(f"The test cuts at {cut:.4f}. Its true exponents are {false_alarm:.5f} and {miss:.5f}.")

assert abs(false_alarm * 8 - 1) < 0.01
assert abs(miss * 8 - 1) < 0.01
