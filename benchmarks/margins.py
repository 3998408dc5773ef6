"""Kernel and sparse margins against LIBSVM, which gets the loosest tolerance at which its dual objective agrees."""

import sys
import tracemalloc
import warnings

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC, LinearSVC

import ssvm_cvx as sv
from ssvm_cvx.estimators import MaxMarginClassifier

from .timing import labelled, show, timed

AGREEMENT = 1e-6  # relative, as our own bracket is
TOLERANCES = (1e-3, 1e-4, 1e-5)  # from SVC's default down


def documents(rows, words, seed=0, length=100, tfidf=True):
    """Words by Zipf's law, a fifth of which lean to one class. One label in twenty is wrong."""
    rng = np.random.default_rng(seed)
    y, lengths = rng.integers(2, size=rows), rng.poisson(length * rng.lognormal(-0.125, 0.5, rows)) + 1
    laws = np.exp(0.5 * rng.normal(size=(2, words)) * (rng.random(words) < 0.2)) / np.arange(10, words + 10)
    row = np.repeat(np.arange(rows), lengths)
    drawn = [rng.choice(words, len(row), p=law / law.sum()) for law in laws]
    where = row.astype(np.int32), np.where(y[row], *drawn).astype(np.int32)
    counts = sparse.csr_matrix((np.ones(len(row)), where), (rows, words))
    return TfidfTransformer().fit_transform(counts) if tfidf else counts, y ^ (rng.random(rows) < 0.05)
