"""Do two physical faults explain the bias in Wolf's 20,000 throws of a die?

Source: Jaynes (1979), on Wolf's white die. Drilled spots move the centre of mass, which gives the feature
face − 3.5. A die that is long between faces 3 and 4 gives (1, 1, −2, −2, 1, 1).
D^MM is the part of the divergence that these two features see.

Expected: D = 0.006769, log 6 − D^MM = 1.785225, and 2n(D − D^MM) = 9.38 left over, on 3 degrees of freedom.
"""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.stats import chi2

import ssvm_cvx as sv

faces = np.arange(1, 7)
throws = sv.counts([3246, 3449, 2897, 2841, 3635, 3932], alphabet=faces)
fair = sv.pmf([1 / 6] * 6, alphabet=faces)
faults = pd.DataFrame({"spots": faces - 3.5, "length": [1, 1, -2, -2, 1, 1]}, index=faces)

whole = sv.mismatched_divergence(throws, fair, sv.features.indicators()).solve()
seen = sv.mismatched_divergence(throws, fair, faults).solve()
left_over = 2 * throws.n * (whole.value - seen.value)
print(seen)
print(f"The faults explain {seen.value / whole.value:.1%} of D = {whole.value:.6f}.")
print(f"What is left is {left_over:.2f} on the chi-square scale: p = {chi2.sf(left_over, 3):.3f}.")

assert_allclose([whole.value, np.log(6) - seen.value], [0.006769, 1.785225], atol=1e-6)
assert_allclose(left_over, 9.38, atol=0.01)
