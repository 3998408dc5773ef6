"""Random programs on the sets that have a shortcut: tails, zeros, samples, and radii from tiny to overlapping."""

import numpy as np
from composed_problems import QUANTITIES, pick

import ssvm_cvx as sv
from ssvm_cvx import sets
from ssvm_cvx.features import indicators, linear, polynomial

SETS = {
    "law": lambda q, z, size: sv.pmf(q, z),
    "contamination": lambda q, z, size: sets.contamination(sv.pmf(q, z), size),
    "total variation": lambda q, z, size: sets.total_variation(sv.pmf(q, z), size),
    "relative entropy": lambda q, z, size: sets.relative_entropy(sv.pmf(q, z), size),
    "wasserstein": lambda q, z, size: sets.wasserstein(sv.pmf(q, z), size * z.std()),
    "transport": lambda q, z, size: sets.wasserstein(sv.pmf(q, z), size * z.var(), squared_distances(z)),
    "band": lambda q, z, size: sets.band((1 - 3 * size) * q, (1 + 5 * size) * q + size / len(q) / 10, z),
    "pinned": lambda q, z, size: pinned(q, z, size),
}


def squared_distances(z):
    return ((z[:, None] - z).reshape(len(z), len(z), -1) ** 2).sum(axis=2)


def pinned(q, z, size):
    """Some masses are known, and others not at all."""
    lower, upper = (1 - size) * q, (1 + size) * q
    lower[::3] = upper[::3] = q[::3]
    lower[1], upper[1] = 0.0, 1.0
    return sets.band(lower, upper, z)


def laws(rng, size):
    shape = pick(rng, ["bells", "rough", "samples", "clouds"])
    if shape in ("samples", "clouds"):
        z = rng.standard_t(pick(rng, [3, 30]), (size, 3) if shape == "clouds" else size)
        z[(half := size // 2) :] += 0.7
        return z, *(w / w.sum() for w in (1.0 * (np.arange(size) < half), 1.0 * (np.arange(size) >= half)))
    z = np.linspace(-1, 1, size) * pick(rng, [3, 9])
    both = np.exp(-((z - [[0], [pick(rng, [0.5, 1, 2])]]) ** 2) / 2)
    if shape == "rough":
        both *= rng.gamma(2, size=both.shape)
        both[rng.integers(2), rng.permutation(size)[: size // 5]] *= rng.random() < 0.5
    return z * pick(rng, [1, 1, 1e-3, 1e3]), *(both / both.sum(axis=1, keepdims=True))


def draw(seed, sizes=(8, 30, 120)):
    """A description, and the program."""
    rng = np.random.default_rng(seed)
    z, q0, q1 = laws(rng, pick(rng, sizes))
    kinds = list(rng.permutation([pick(rng, SETS), pick(rng, list(SETS)[1:])]))
    h0, h1 = (SETS[kind](q, z, pick(rng, [1e-5, 0.01, 0.05, 0.2])) for kind, q in zip(kinds, (q0, q1), strict=True))
    name = pick(rng, ["mismatched_divergence", "error_exponent", "error_exponent", "chernoff_information"])
    psi, eta = pick(rng, [indicators(), indicators(), linear(), polynomial(2)]), pick(rng, [0.0, 1e-4, 0.02, 0.1])
    program = QUANTITIES[name](h0, h1, psi, eta)
    if rng.random() < 0.2 and not isinstance(psi, indicators):
        program.ridge = 0.1 * z.var()
    return (name, *map(str, kinds), psi, eta, z.shape, q0.all() and q1.all(), program.ridge), program


def draw_chains(seed, sizes=(2, 5, 12)):
    """Sticky, periodic and sparse chains, paths, and features that are dependent up to a potential."""
    rng = np.random.default_rng(seed)
    size, shape = pick(rng, sizes), pick(rng, ["dense", "skewed", "sticky", "sparse", "periodic", "unshared", "path"])
    allowed, ring = np.ones((2, size, size), bool), np.roll(np.eye(size, dtype=bool), 1, axis=1)
    if shape in ("sparse", "unshared"):
        allowed = ring | (rng.random((1 + (shape == "unshared"), size, size)) < 0.5)
    if shape == "periodic" and size % 2 == 0:
        allowed &= np.add.outer(range(size), range(size)) % 2 == 1
    rates = rng.gamma(0.3 if shape == "skewed" else 3, size=(size, size)) * np.exp(rng.normal(size=(2, size, size)) / 2)
    rates = (rates + 1e-12 + 1e3 * np.eye(size) * (shape == "sticky")) * allowed
    h0, h1 = (sv.markov(table / table.sum(axis=1, keepdims=True)) for table in rates)
    h1 = sv.transitions(h1.sample(10 * size**2, seed)) if shape == "path" else h1
    table = rng.standard_t(3, (size, size, 2)) + pick(rng, [0, 1e3])
    psi = pick(rng, [indicators(), indicators(), linear(), polynomial(2), lambda pairs: table[*pairs.astype(int).T]])
    name = pick(rng, ["mismatched_divergence", "error_exponent", "error_exponent", "chernoff_information"])
    eta = pick(rng, [0.0, 1e-6, 0.002, 0.02, 1.0])
    return (name, shape, size, psi, eta), QUANTITIES[name](h0, h1, psi, eta)
