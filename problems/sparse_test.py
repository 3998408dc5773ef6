"""Tell a batch of handwritten 7s from one of 8s by only a few of the 64 pixels.

Source: the optimality conditions of an ℓ₁ penalty λ‖r‖₁, as for the lasso. The two tilted laws' means differ by at
most λ in every pixel, and by just λ in those that the test uses. The images are scikit-learn's bundled copy of the
UCI optical digits (Alpaydin and Kaynak).

Expected: with all pixels free the samples are separable, so the exponent is infinite. With λ = 6 the value is 0.369313
and the test reads 7 pixels.
"""

import cvxpy as cp
import numpy as np
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

import ssvm_cvx as sv
from ssvm_cvx import plots

X, y = load_digits(return_X_y=True)
sevens, eights, price = X[y == 7], X[y == 8], 6.0
program = sv.chernoff_information(sv.samples(sevens), sv.samples(eights), sv.features.linear())
assert program.solve().status == "infinite"

solution = program.with_penalty(lambda r: price * cp.norm1(r)).solve()
r = solution.hyperplane.coef
used = r != 0
right = np.append(~solution.hyperplane.predict(sevens), solution.hyperplane.predict(eights)).mean()
print(
    f"Value {solution.value:.6f}, from the pixels {np.flatnonzero(used)}. In-sample, {right:.1%} of images are right."
)
assert_allclose([solution.value, used.sum()], [0.369313, 7], atol=1e-6)

nu0, nu1 = solution.witnesses
difference = nu1.weights @ eights - nu0.weights @ sevens
assert_allclose(difference[used], price * np.sign(r[used]), atol=1e-3)
assert abs(difference[~used]).max() < price

plots.plot_coefficient_image(solution.hyperplane, (8, 8)).figure.savefig("sparse_test.png")
