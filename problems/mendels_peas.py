"""How many peas tell one gene (3:1) from two complementary genes (9:7), or from two duplicate ones (15:1)?

Source: Mendel (1866), who counted 5,474 round seeds and 1,850 wrinkled ones; Neyman and Pearson (1933).

Expected: at level 0.05 the best test of 3:1 against 9:7 needs 69 peas to miss less than 5% of the time. Among all three
ratios, with 2% of the seeds scored in any way at all, Mendel's counts choose 3:1.
"""

from numpy.testing import assert_allclose
from scipy.stats import binom

import ssvm_cvx as sv

wrinkled = {"3:1": 1 / 4, "9:7": 7 / 16, "15:1": 1 / 16}
laws = {ratio: sv.pmf({"round": 1 - p, "wrinkled": p}) for ratio, p in wrinkled.items()}

n = 50
while (best := sv.neyman_pearson(laws["3:1"], laws["9:7"], alpha=0.05, n=n).solve()).value > 0.05:
    n += 1
print(best)

null, other = binom(n, 1 / 4), binom(n, 7 / 16)
k = null.isf(0.05)
assert_allclose(best.value, other.cdf(k) - other.pmf(k) * (0.05 - null.sf(k)) / null.pmf(k))
assert n == 69 and sv.check(best)

test = sv.MinimaxTest({ratio: sv.sets.contamination(law, 0.02) for ratio, law in laws.items()})
print(test)
print(f"With 2% scored wrongly, {test.sample_size(0.05)} peas keep the risk below 5%.")
assert test.decide(sv.counts({"round": 5474, "wrinkled": 1850})) == "3:1" and test.risk(7324) < 1e-40
