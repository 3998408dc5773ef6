"""Reweight a control group until its covariates' means match the treated group's, and estimate an effect.

Source: Hainmueller's entropy balancing, as the R package ebal describes it: the weights nearest to uniform, in
divergence, that meet the moment conditions. Those are the witness of D^MM(treated‖controls). The covariates are
scikit-learn's bundled diabetes data; the treatment and its effect are simulated.

Expected: the means match to rounding. The outcome is linear in the covariates, so the weighted estimate is the
true effect, 5, while the plain difference of means is more than twice that.
"""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.datasets import load_diabetes

import ssvm_cvx as sv

patients = load_diabetes(as_frame=True, scaled=False).data[["age", "bmi", "bp"]]
is_treated = np.random.default_rng(0).random(len(patients)) < expit((patients["bmi"] - 29) / 4)
outcome = patients @ [0.2, 2.0, 0.1] + 5 * is_treated
treated, controls = patients[is_treated], patients[~is_treated]

solution = sv.mismatched_divergence(sv.samples(treated), sv.samples(controls), sv.features.linear()).solve()
weights = solution.witnesses[0].weights  # one for each control, in order

means = pd.DataFrame({"treated": treated.mean(), "controls": controls.mean(), "reweighted": weights @ controls})
plain = outcome[is_treated].mean() - outcome[~is_treated].mean()
balanced = outcome[is_treated].mean() - weights @ outcome[~is_treated]
print(means.round(3))
print(f"Effect: {plain:.2f} by plain means, {balanced:.2f} after balancing.")
print(f"The {len(controls)} controls now count as {1 / (weights @ weights):.0f}.")

assert_allclose(means["reweighted"], means["treated"], rtol=1e-9)
assert_allclose(balanced, 5, rtol=1e-7)
assert plain > 10
