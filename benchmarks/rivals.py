"""Other two-sample tests. Each takes two DataFrames and a generator, and returns a p-value."""

import numpy as np
import pandas as pd
from scipy import special, stats
from scipy.spatial.distance import cdist


def pooled(reference, sample):
    """With words one-hot encoded, and the sample last."""
    return pd.get_dummies(pd.concat([reference, sample]), dtype=float).to_numpy(float)


def contrasts(m, n, count, rng):
    """Rows that take the sample's mean less the reference's: for the true split, then for random ones."""
    true = np.repeat(np.float32([-1 / m, 1 / n]), [m, n])
    return np.array([true, *(rng.permutation(true) for _ in range(count))])


def pvalue(statistics):
    return np.mean(statistics >= statistics[0])


def mmd_fuse(reference, sample, rng):
    """Biggs, Schrab and Gretton's soft maximum of normalised MMDs: 10 Gaussian and 10 Laplace kernels, 499 shuffles."""
    rows, m, n = pooled(reference, sample), len(reference), len(sample)
    marks, normalised = (contrasts(m, n, 499, rng) > 0).astype(np.float32), []
    for metric, power, factor in (("euclidean", 2, 0.5), ("cityblock", 1, 2**0.5)):
        distances = cdist(rows, rows, metric).astype(np.float32)
        near, far = np.quantile(distances[np.triu(distances) > 0], [0.05, 0.95])
        exponents = distances**power
        for bandwidth in np.linspace(near / 2, 2 * far, 10):
            gram = np.exp(np.maximum(exponents * np.float32(-factor / bandwidth**power), -30))
            np.fill_diagonal(gram, 0)
            norm = np.linalg.norm(gram) / np.sqrt(n * (n - 1))
            gram -= gram.sum() / (m + n) / (m + n - 1)  # or single precision would lose the differences
            np.fill_diagonal(gram, 0)
            degrees = gram.sum(axis=0, dtype=float)
            within = ((marks @ gram) * marks).sum(axis=1, dtype=float)
            across = marks @ degrees - within
            rest = degrees.sum() - within - 2 * across
            normalised.append((within / n / (n - 1) + rest / m / (m - 1) - 2 * across / m / n) / norm)
    return pvalue(special.logsumexp(n * (n - 1) * np.array(normalised), axis=0))


def hotelling(reference, sample, rng):
    rows = pooled(reference, sample)
    whitened, sizes, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    whitened = whitened[:, sizes > 1e-8 * sizes[0]].astype(np.float32)
    return pvalue(np.linalg.norm(contrasts(len(reference), len(sample), 499, rng) @ whitened, axis=1))


def each_column(reference, sample, rng):
    """Kolmogorov–Smirnov for numbers, χ² for words with the rare ones merged, and Bonferroni's adjustment."""
    pvalues, side = [], np.repeat([0, 1], [len(reference), len(sample)])
    for name, column in pd.concat([reference, sample], ignore_index=True).items():
        if column.dtype.kind in "if":
            pvalues += [stats.ks_2samp(reference[name], sample[name]).pvalue] * (column.nunique() > 1)
        else:
            words = column.astype(str)
            words = words.where(words.map(words.value_counts()) * side.mean() >= 5, "rare")
            pvalues.append(stats.chi2_contingency(pd.crosstab(side, words)).pvalue)
    return min(pvalues) * len(pvalues)


def forest(reference, sample, rng):
    """A classifier learns on half of the rows, and its scores on the other half are permuted."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import train_test_split

    side = np.repeat([0, 1], [len(reference), len(sample)])
    learn, held, known, truth = train_test_split(
        pooled(reference, sample), side, test_size=0.5, stratify=side, random_state=0
    )
    scores = RandomForestClassifier(min_samples_leaf=3, random_state=0).fit(learn, known).predict_proba(held)[:, 1]
    means = contrasts(np.sum(truth == 0), truth.sum(), 499, rng) @ scores[np.argsort(truth)]
    return pvalue(means.round(7))
