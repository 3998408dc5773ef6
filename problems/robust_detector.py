"""Tell a mean of 0.3 from a mean of 0.6, knowing only that the readings lie in [0, 1].

Source: Hoeffding (1963). Among the laws on an interval with a given mean, the one on its two ends is least
favourable, so the minimax exponent is that of two coins.

Expected: for η = D(Bern(0.45)‖Bern(0.3)), β = D(Bern(0.45)‖Bern(0.6)) = 0.045693. On 40 readings the test keeps
both of its bounds for coins, and for smooth laws too.
"""

import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import entropy

import ssvm_cvx as sv


def coins(p, q):
    return entropy([p, 1 - p], [q, 1 - q])


quiet, active = (sv.MomentClass(sv.features.linear(), [mean], support=sv.Interval(0, 1)) for mean in (0.3, 0.6))
eta, n = coins(0.45, 0.3), 40
solution = sv.robust_exponent(quiet, active, eta).solve()
print(solution)
assert_allclose(solution.value, [coins(0.45, 0.6), 0.045693], atol=1e-6)

rng, shape = np.random.default_rng(0), (5_000, n)
families = {
    "coins": lambda mean: rng.binomial(1, mean, shape),
    "U-shaped": lambda mean: rng.beta(mean / 2, (1 - mean) / 2, shape),
    "bell-shaped": lambda mean: rng.beta(10 * mean, 10 * (1 - mean), shape),
}
bounds = np.exp(-n * np.array([eta, solution.lower]))
print(f"{'bounds':<12} false alarms {bounds[0]:.4f}, misses {bounds[1]:.4f}")
for name, draw in families.items():
    alarms = [solution.hyperplane(draw(mean).ravel()).reshape(shape).mean(axis=1) > 0 for mean in (0.3, 0.6)]
    errors = np.array([alarms[0].mean(), 1 - alarms[1].mean()])
    print(f"{name:<12} false alarms {errors[0]:.4f}, misses {errors[1]:.4f}")
    assert (errors <= bounds).all()
