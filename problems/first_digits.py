"""How many first digits show whether a table was measured, or made up with evenly spread digits?

Source: Benford (1938) and Wald (1945). The table is the Wisconsin breast cancer data, as scikit-learn bundles it. No
real table follows Benford's law exactly, so each hypothesis is a ball of radius 0.05 in total variation.

Expected: with both error rates at most 0.001, the measured cells pass and the invented ones fail, after 50 to 70 digits
on average.
"""

import numpy as np
from sklearn.datasets import load_breast_cancer

import ssvm_cvx as sv

digits = np.arange(1, 10)
benford, even = sv.pmf(np.log10(1 + 1 / digits), digits), sv.pmf([1 / 9] * 9, digits)
test = sv.SequentialTest(*(sv.sets.total_variation(law, 0.05) for law in (benford, even)), alpha=0.001, beta=0.001)
print(test)

cells, rng = load_breast_cancer().data.ravel(), np.random.default_rng(0)
measured = np.array([int(f"{cell:e}"[0]) for cell in cells[cells > 0]])
for name, table, is_made_up in (("measured", measured, False), ("invented", digits, True)):
    runs = [test.run(rng.choice(table, 2_000)) for _ in range(100)]
    mean = np.mean([run.n for run in runs])
    print(f"{name}: {sum(run.decision for run in runs)} of 100 audits cry fraud, after {mean:.0f} digits on average.")
    assert all(run.decision is is_made_up for run in runs) and 45 < mean < 75
