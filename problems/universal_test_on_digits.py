"""Notice a kind of digit that the reference never held, and point to the rows.

Source: scikit-learn's bundled copy of the UCI optical digits (Alpaydin and Kaynak).
The reference is 800 digits other than 8. Seven batches of 100 are like it; in an eighth, 25 rows are 8s.

Expected: at most two of the seven raise a false alarm (each has a 5% chance). The eighth is rejected
with p ≤ 0.01, and most of its ten highest-scoring rows are 8s, although the test was never shown one.
"""

import numpy as np
from sklearn.datasets import load_digits

import ssvm_cvx as sv

images, digits = load_digits(return_X_y=True)
rng = np.random.default_rng(0)
others, eights = rng.permutation(images[digits != 8]), rng.permutation(images[digits == 8])

test = sv.UniversalTest(sv.samples(others[:800]), random_state=0)
false_alarms = sum(test.test(batch).reject for batch in np.split(others[800:1500], 7))
mixed = test.test(np.vstack([eights[:25], others[1500:1575]]))
found = int((mixed.top_rows(10).index < 25).sum())

print(f"false alarms: {false_alarms} of 7")
print(mixed.summary())
print(f"{found} of the 10 highest-scoring rows are 8s")

assert false_alarms <= 2
assert mixed.pvalue <= 0.01
assert found > 5
