"""Random problems, rich in zeros, ties, duplicate rows and targets on a face, for every factory."""

from dataclasses import dataclass

import numpy as np

import ssvm_cvx as sv

FACTORIES = (
    "max_margin",
    "soft_margin",
    "mismatched_divergence",
    "error_exponent",
    "chernoff_information",
    "mismatched_variation",
    "robust_divergence",
    "robust_exponent",
)


@dataclass(frozen=True)
class Problem:
    """Two vectors of counts on the rows of a feature table. Each factory reads them its own way."""

    psi: np.ndarray
    first: np.ndarray
    second: np.ndarray
    eta: float
    C: float

    @staticmethod
    def draw(seed, most=12):
        rng = np.random.default_rng(seed)
        size, width = rng.integers(2, most + 1), rng.integers(1, 4 if most < 10 else 6)
        # Small integers make ties, duplicates and faces common; eighths keep every mean exact.
        psi = rng.integers(-1, 3, (size, width)) if rng.random() < 0.6 else rng.integers(-40, 40, (size, width)) / 8
        counts = rng.integers(1, 9, (2, size)) * (rng.random((2, size)) < rng.choice([0.3, 0.7, 1.0, 1.0], (2, 1)))
        if rng.random() < 0.25:  # put one law on a face of the hull
            heights = psi @ rng.integers(-1, 2, width)
            counts[rng.integers(2)] = rng.integers(1, 9, size) * (heights == heights.max())
        for row in counts:
            row[rng.integers(size)] += not row.any()
        eta = rng.choice([0.0, 1e-6, 0.01, 0.03, 0.1, 0.3, 1.0, 4.0])
        return Problem(psi.astype(float), *counts, eta, 10.0 ** rng.integers(-3, 4))

    def laws(self, as_samples=False):
        symbols = np.arange(len(self.psi))
        return [sv.samples(np.repeat(symbols, c)) if as_samples else sv.counts(c) for c in (self.first, self.second)]

    def program(self, factory, as_samples=False, **options):
        if factory.endswith("margin"):
            if as_samples:
                rows, y = (
                    np.repeat(np.vstack([self.psi] * 2), np.append(self.first, self.second), axis=0),
                    np.repeat([0, 1], [self.first.sum(), self.second.sum()]),
                )
                return sv.max_margin(rows, y) if factory == "max_margin" else sv.soft_margin(rows, y, self.C)
            weights = np.append(self.first, self.second)
            rows, y = np.vstack([self.psi] * 2), np.repeat([0, 1], len(self.psi))
            if factory == "max_margin":
                return sv.max_margin(rows[weights > 0], y[weights > 0])
            return sv.soft_margin(rows, y, self.C, weights=weights)
        first, second = self.laws(as_samples)
        if factory.startswith("robust"):
            classes = [sv.MomentClass.of(law, self.psi) for law in self.laws()]
            return (
                sv.robust_divergence(second, classes[0])
                if factory == "robust_divergence"
                else sv.robust_exponent(*classes, self.eta)
            )
        if factory.startswith("mismatched"):
            return getattr(sv, factory)(second, first, self.psi, **options)
        return getattr(sv, factory)(
            first, second, self.psi, **options, **({"eta": self.eta} if factory == "error_exponent" else {})
        )

    def moved(self, factory, seed):
        """The features in other units: any invertible affine map, or a rigid motion for a margin."""
        rng, width = np.random.default_rng(seed), self.psi.shape[1]
        rotation = np.linalg.qr(rng.normal(size=(width, width)))[0]
        shift = rng.normal(size=width) * 10.0 ** rng.integers(-1, 3)
        if factory.endswith("margin"):
            return Problem(self.psi @ rotation + shift, self.first, self.second, self.eta, self.C)
        mixed = np.column_stack([self.psi @ rotation + shift, self.psi @ rng.normal(size=width)])  # and one redundant
        return Problem(mixed * 10.0 ** rng.integers(-9, 10, width + 1), self.first, self.second, self.eta, self.C)

    def shuffled(self, seed):
        order = np.random.default_rng(seed).permutation(len(self.psi))
        return Problem(self.psi[order], self.first[order], self.second[order], self.eta, self.C)
