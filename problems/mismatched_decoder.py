"""What rate does a decoder reach when it uses the wrong metric?

Source: closed forms for a Z-channel, which turns a 1 into a 0 with probability p, decoded by Hamming distance.
Take D^MM of the joint law from the product law. With the metric and the output's indicators as features it is
the generalised mutual information, the rate of i.i.d. random codes. The input's indicators raise it to the LM
rate, that of constant-composition codes.

Expected, for p = 0.2 and a uniform input: the first is 1 − h(p/2) = 0.5310 bit. The second is the full mutual
information, h((1 − p)/2) − h(p)/2 = 0.6100 bit, because on two letters those features span every function.
"""

import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import entropy

import ssvm_cvx as sv

p = 0.2
table = 0.5 * np.array([[1, 0], [p, 1 - p]])  # one row for each input
pairs = list(np.ndindex(table.shape))
joint = sv.pmf(table.ravel(), alphabet=pairs)
product = sv.pmf(np.outer(table.sum(axis=1), table.sum(axis=0)).ravel(), alphabet=pairs)


def metric_and_output(points):
    sent, received = points.T
    return np.column_stack([sent == received, received == 0, received == 1])


def with_input(points):
    return np.column_stack([metric_and_output(points), points[:, 0] == 0, points[:, 0] == 1])


def h(q):
    return entropy([q, 1 - q], base=2)


gmi, lm = (sv.mismatched_divergence(joint, product, psi).solve() for psi in (metric_and_output, with_input))
rates = np.array([gmi.value, lm.value]) / np.log(2)
print(f"Generalised mutual information: {rates[0]:.4f} bit, with the metric scaled by {gmi.hyperplane.coef[0]:.4f}.")
print(f"LM rate: {rates[1]:.4f} bit.")

assert gmi.hyperplane.coef[0] > 0  # a negative scale would be the rate of a decoder that prefers mismatches
assert_allclose(rates, [1 - h(p / 2), h((1 - p) / 2) - h(p) / 2], rtol=1e-6)
assert_allclose(rates, [0.5310, 0.6100], atol=5e-5)
