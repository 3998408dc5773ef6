"""The Nile's yearly flow fell near 1898. With a normal law on each side, how many years does it take to be sure?

Source: Cobb (1978), who gives the flows (public domain, bundled with statsmodels) and models them as N(1100, 125²)
before the change and N(850, 125²) after it.

Expected: the means are two standard deviations apart, so Chernoff information is 2²/8. One year's best test at level
0.05 misses with chance Φ(1.645 − 2) = 0.3612. Each normal law fits its own years, and not the other's.
"""

from numpy.testing import assert_allclose
from scipy.stats import norm
from statsmodels.datasets import nile

import ssvm_cvx as sv

flows = nile.load_pandas().data.set_index("year")["volume"]
early, late = flows.loc[:1898].to_numpy(), flows.loc[1899:].to_numpy()
before, after = norm(1100, 125), norm(850, 125)

chernoff = sv.chernoff_information(before, after, sv.features.linear()).solve()
one_year = sv.neyman_pearson(before, after, alpha=0.05).solve()
print(chernoff)
print(f"One year's best test misses {one_year.value:.2%} of the time.")
assert_allclose([chernoff.value, one_year.value], [0.5, norm.cdf(norm.isf(0.05) - 2)])

result = sv.SequentialTest(before, after, alpha=0.001, beta=0.001).run(late)
print(f"Watching from 1899, a sequential test is sure by {1898 + result.n}.")
assert result.decision and result.n <= 5

for law, own, other in ((before, early, late), (after, late, early)):
    test = sv.UniversalTest(law, random_state=0, resamples=999)
    assert not test.test(own).reject and test.test(other).reject
