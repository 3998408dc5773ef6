"""Tell handwritten 7s from 8s: one image by a margin, and a batch by an error exponent.

Source: the example of Huang, Unnikrishnan, Meyn, Veeravalli and Surana, on scikit-learn's bundled copy of the
UCI optical digits (Alpaydin and Kaynak).

Expected: the margin on raw pixels is 4.7625946, as LIBSVM finds too. With two features, the ink in each half,
D^MM(8‖7) = 0.664301 and β(0.1) = 0.246947, and batches of 20 err less often than the exponents promise.
"""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.svm import SVC

import ssvm_cvx as sv

X, y = load_digits(return_X_y=True)
X, y = X[np.isin(y, (7, 8))], y[np.isin(y, (7, 8))]

margin = sv.max_margin(X, y).solve()
libsvm = 1 / np.linalg.norm(SVC(kernel="linear", C=1e6, tol=1e-8).fit(X, y).coef_)
print(f"Margin {margin.value:.7f}, with {len(margin.support)} support vectors. LIBSVM: {libsvm:.7f}.")


def ink(images):
    return np.column_stack([images[:, :32].sum(axis=1), images[:, 32:].sum(axis=1)])


sevens, eights, eta, n = sv.samples(X[y == 7]), sv.samples(X[y == 8]), 0.1, 20
divergence = sv.mismatched_divergence(eights, sevens, ink).solve()
test = sv.error_exponent(sevens, eights, ink, eta).solve()
print(f"D^MM = {divergence.value:.6f}, beta({eta}) = {test.value:.6f}.")

assert_allclose([margin.value, libsvm], 4.7625946, rtol=1e-5)
assert_allclose([divergence.value, test.value], [0.664301, 0.246947], atol=5e-7)

# The batches are drawn from the same images, since those are the laws that the promise is about.
rng = np.random.default_rng(0)
for digit, exponent in ((7, eta), (8, test.lower)):
    says_eight = rng.choice(test.hyperplane(X[y == digit]), (20_000, n)).mean(axis=1) > 0
    wrong, promised = np.mean(says_eight != (digit == 8)), np.exp(-n * exponent)
    print(f"Batches of {n} {digit}s: {wrong:.4f} wrong, against a bound of {promised:.4f}.")
    assert 0 < wrong < promised
