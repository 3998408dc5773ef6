"""Random programs made of sets of laws and restrictions, for every factory."""

import cvxpy as cp
import numpy as np

import ssvm_cvx as sv
from ssvm_cvx import sets
from ssvm_cvx.features import indicators, linear, polynomial

# Each takes a pmf q and its points z, and gives a hypothesis that holds q.
HYPOTHESES = {
    "law": lambda q, z: sv.pmf(q, z),
    "contamination": lambda q, z: sets.contamination(sv.pmf(q, z), 0.04),
    "total variation": lambda q, z: sets.total_variation(sv.pmf(q, z), 0.03),
    "relative entropy": lambda q, z: sets.relative_entropy(sv.pmf(q, z), 0.01),
    "wasserstein": lambda q, z: sets.wasserstein(sv.pmf(q, z), 0.02 * z.std()),
    "transport": lambda q, z: sets.wasserstein(sv.pmf(q, z), 0.02 * z.var(), np.subtract.outer(z, z) ** 2),
    "band": lambda q, z: sets.band(0.85 * q, 1.2 * q, z),
    "hull": lambda q, z: sets.hull([sv.pmf(q, z), sv.pmf(0.9 * q + 0.1 * q[::-1], z)]),
    "class": lambda q, z: sv.MomentClass(polynomial(2), [q @ z, q @ z**2], support=z),
    "where": lambda q, z: sets.where(lambda p: [cp.norm2(p - q) <= 0.03, p[0] <= q[0] + 0.01], z),
    "conic": lambda q, z: sets.where(lambda p: [cp.sum(cp.huber(20 * (p - q))) <= 0.5], z),
    "both": lambda q, z: sets.total_variation(sv.pmf(q, z), 0.1) & sv.MomentClass(linear(), [q @ z], support=z),
    "hull and ball": lambda q, z: HYPOTHESES["hull"](q, z) & sets.wasserstein(sv.pmf(q, z), 0.01 * z.std()),
}
RESTRICTIONS = {
    "none": lambda program: program,
    "signs": lambda program: program.subject_to(lambda r: [r >= 0]),
    "box": lambda program: program.subject_to(lambda r: [cp.abs(r) <= 0.3]),
    "ball": lambda program: program.subject_to(lambda r: [cp.norm2(r) <= 0.4]),
    "diamond": lambda program: program.subject_to(lambda r: [cp.norm1(r) <= 0.4]),
    "increasing": lambda program: program.subject_to(lambda r: [cp.diff(r) >= 0]),
    "equality": lambda program: program.subject_to(lambda r: [r[0] == 0.125 + r[1]]),
    "lasso": lambda program: program.with_penalty(lambda r: 0.02 * cp.norm1(r)),
    "net in a box": lambda program: program.with_penalty(
        lambda r: 0.01 * cp.norm1(r) + 0.1 * cp.sum_squares(r)
    ).subject_to(lambda r: [r <= 0.5, r >= -0.25]),
    "conic": lambda program: program.with_penalty(lambda r: 0.05 * cp.sum(cp.huber(r))).subject_to(
        lambda r: [cp.log_sum_exp(r) <= np.log(r.size) + 0.1]
    ),
}
QUANTITIES = {
    "mismatched_divergence": lambda h0, h1, psi, eta: sv.mismatched_divergence(h1, h0, psi),
    "mismatched_variation": lambda h0, h1, psi, eta: sv.mismatched_variation(h1, h0, psi),
    "error_exponent": lambda h0, h1, psi, eta: sv.error_exponent(h0, h1, psi, eta),
    "chernoff_information": lambda h0, h1, psi, eta: sv.chernoff_information(h0, h1, psi),
    "robust_divergence": lambda h0, h1, psi, eta: sv.robust_divergence(h1, h0),
    "robust_exponent": lambda h0, h1, psi, eta: sv.robust_exponent(h0, h1, eta),
}


def pick(rng, choices):
    return list(choices)[rng.integers(len(choices))]


def ugly_laws(rng):
    """Two pmfs on some points: with Gaussian tails, zeros, heavy-tailed points, or in odd units."""
    size = pick(rng, [4, 7, 12, 30, 60])
    z = np.sort(rng.standard_t(2, size) if rng.random() < 0.3 else rng.uniform(-3, 3, size))
    ranks, spread = np.linspace(-1, 1, size), pick(rng, [1.0, 0.5, 0.15])
    laws = [np.exp(-(((ranks - side * spread / 2) / spread) ** 2) / 2) * rng.gamma(4, size=size) for side in (-1, 1)]
    if rng.random() < 0.3:
        laws[rng.integers(2)][rng.permutation(size)[: size // 4]] = 0.0
    return z * pick(rng, [1, 1, 1, 1e-3, 1e3]), *(law / law.sum() for law in laws)


def draw(seed):
    """A description, and the program."""
    rng = np.random.default_rng(seed)
    restriction = pick(rng, RESTRICTIONS) if rng.random() < 0.5 else "none"
    if seed % 8 == 7:
        X = rng.normal(size=(pick(rng, [8, 40, 200]), 3)) * pick(rng, [1, 1, 100]) + pick(rng, [0, 1000])
        scores = (X - X.mean(axis=0)) @ rng.normal(size=3) + pick(rng, [0, 1]) * X.std() * rng.normal(size=len(X))
        C, restriction = pick(rng, [None, 0.1, 10, np.inf]), pick(rng, list(RESTRICTIONS)[1:])
        y = scores > np.median(scores)
        return ("margin", C, restriction), RESTRICTIONS[restriction](
            sv.soft_margin(X, y, C) if C else sv.max_margin(X, y)
        )
    z, q0, q1 = ugly_laws(rng)
    quantity, kinds = pick(rng, QUANTITIES), [pick(rng, HYPOTHESES) for _ in range(2)]
    if quantity.startswith("robust") and (kinds[0] == "law" or rng.random() < 0.5):
        kinds = ["class", pick(rng, ["law", "class"][: 1 + quantity.endswith("exponent")])]
    psi, eta = pick(rng, [indicators(), polynomial(2), polynomial(3)]), pick(rng, [0.0, 1e-5, 0.01, 0.05, 0.3])
    program = QUANTITIES[quantity](HYPOTHESES[kinds[0]](q0, z), HYPOTHESES[kinds[1]](q1, z), psi, eta)
    return (quantity, *kinds, psi, eta, len(z), restriction), RESTRICTIONS[restriction](program)
