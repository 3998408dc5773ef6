"""A confidence interval for a mean that assumes no family of laws.

Source: Owen's empirical likelihood. Its statistic is 2n times the divergence from the laws on the observed points
that have a given mean. The data are the magnesium levels in scikit-learn's bundled wine data.

Expected: the 95% interval is (97.74, 101.97), and leans towards the long right tail. At each end the statistic
agrees with Owen's own equation for the multiplier. The level comes from the χ² limit, so it is approximate.
"""

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.stats import chi2
from sklearn.datasets import load_wine

import ssvm_cvx as sv

x = load_wine(as_frame=True).data["magnesium"].to_numpy()
critical = chi2.ppf(0.95, 1)


def statistic(mean):
    laws = sv.MomentClass(sv.features.linear(), [mean], support="observed")
    return 2 * len(x) * sv.robust_divergence(sv.samples(x), laws).solve().value


def owens(mean):
    d = x - mean
    multiplier = brentq(lambda t: np.sum(d / (1 + t * d)), -0.999 / d.max(), -0.999 / d.min())
    return 2 * np.log1p(multiplier * d).sum()


low, high = (brentq(lambda mean: statistic(mean) - critical, x.mean(), x.mean() + step) for step in (-10, 10))
print(f"Mean {x.mean():.2f}, 95% interval ({low:.2f}, {high:.2f}).")

assert_allclose([owens(low), owens(high)], critical, rtol=1e-6)
assert_allclose([low, high], [97.74, 101.97], atol=0.005)
assert high - x.mean() > x.mean() - low
