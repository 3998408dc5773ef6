"""How many letters tell Python's manual from its source code, if only pairs of letters are counted?

Source: Markov (1913) counted the letter pairs of Eugene Onegin. The
texts come with Python: the manual's topics, and three modules. Even lines fit the chains, and odd lines test them.

Expected: pairs carry several times the Chernoff information of single letters, which is −log of the least spectral
radius of P₀^(1−s)·P₁^s. More than 80% of new passages of 200 letters are told apart.
"""

import argparse
import inspect
import re
import string
import subprocess
import tarfile
from pydoc_data.topics import topics

import numpy as np
from numpy.testing import assert_allclose

import ssvm_cvx as sv

LETTERS = " " + string.ascii_lowercase
texts = "\n".join(topics.values()), "\n".join(map(inspect.getsource, (argparse, subprocess, tarfile)))


def letters(text, half):
    return re.sub("[^a-z]+", " ", " ".join(text.lower().splitlines()[half::2]))


def fitted(text):
    seen = sv.transitions(LETTERS + text).table + 0.5  # so that no pair is ruled out by chance
    return sv.markov(seen / seen.sum(axis=1, keepdims=True), LETTERS)


manual, code = (fitted(letters(text, 0)) for text in texts)
pairs = sv.chernoff_information(manual, code, sv.features.indicators()).solve()
singles = sv.chernoff_information(*(sv.pmf(c.stationary, LETTERS) for c in (manual, code)), sv.features.indicators())
print(pairs)
print(f"Single letters give {(alone := singles.solve().value):.4f}, and pairs {pairs.value:.4f}.")

radii = [abs(np.linalg.eigvals(manual.matrix ** (1 - s) * code.matrix**s)).max() for s in np.linspace(0.3, 0.7, 201)]
assert_allclose(pairs.value, -np.log(min(radii)), rtol=1e-4)
assert pairs.value > 3 * alone and sv.check(pairs)

for text, is_code in zip(texts, (False, True), strict=True):
    passages = re.findall(".{200}", letters(text, 1))[::5]
    right = np.mean([pairs.hyperplane.decide(passage) == is_code for passage in passages])
    print(f"{'Code' if is_code else 'Manual'}: {right:.0%} of {len(passages)} new passages are recognised.")
    assert right > 0.8
