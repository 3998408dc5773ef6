"""Tell a bed of Iris versicolor from one of virginica by petal length, if the ruler may be off by 1 mm on average.

Source: Fisher's irises, which Anderson measured, from scikit-learn's bundled copy. The answer is checked from both
sides without this package: by the distance and the Chernoff information of the two least favourable laws, and by a
linear program over all transport plans.

Expected: both errors fall with an exponent of 0.310060, for every pair of laws within W₁ = 0.1 cm of the two samples.
The samples alone suggest 1.488377, since few of their lengths coincide.
"""

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import linprog, minimize_scalar
from scipy.stats import wasserstein_distance
from sklearn.datasets import load_iris

import ssvm_cvx as sv

X, y = load_iris(return_X_y=True)
lengths, radius, ruler = [X[y == 1, 2], X[y == 2, 2]], 0.1, np.arange(25, 76) / 10
samples = [sv.samples(part) for part in lengths]
near = [sv.sets.wasserstein(sample, radius, support=ruler) for sample in samples]
solution = sv.chernoff_information(*near, sv.features.indicators()).solve()
naive = sv.chernoff_information(*samples, sv.features.indicators()).solve()
print(f"The exponent is {solution.value:.6f} for the two balls, and {naive.value:.6f} for the samples alone.")
assert_allclose([solution.value, naive.value], [0.310060, 1.488377], atol=1e-6)

# No test can do better, since the balls hold a pair of laws that are this hard to tell apart.
first, second = solution.least_favourable
for member, part in zip((first, second), lengths, strict=True):
    assert wasserstein_distance(member.points, part, member.weights) <= radius + 1e-9
overlap = minimize_scalar(lambda s: first.weights**s @ second.weights ** (1 - s), bounds=(0, 1)).fun
assert_allclose(-np.log(overlap), solution.value, atol=1e-5)

# This test does as well: by Chernoff's bound, under the worst plan that moves each sample.
for part, scores in zip(lengths, np.outer([1, -1 * solution.rho], solution.hyperplane(ruler)), strict=True):
    plan = linprog(
        -np.tile(np.exp(scores), len(part)),
        A_ub=abs(part[:, None] - ruler).reshape(1, -1),
        b_ub=[radius],
        A_eq=np.kron(np.eye(len(part)), np.ones(len(ruler))),
        b_eq=np.full(len(part), 1 / len(part)),
    )
    assert_allclose(-np.log(-plan.fun), solution.value, atol=1e-5)

solution.plot().figure.savefig("wasserstein_irises.png")
