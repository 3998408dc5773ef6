"""The kind for a Markov chain, or for a path's transitions."""

import numpy as np

from ..model.chains import MAX_STATES, Chain, pairs_of
from ..model.distributions import as_alphabet
from .codec import Fields, Loading, Saving, attributes, numbers, register, require
from .hypotheses import as_masses


def _chain_fields(chain: Chain, saving: Saving) -> Fields:
    return attributes("states", "table", "weights", "n")(chain, saving) | {"ends": chain.ends and list(chain.ends)}


def _chain(
    _loading: Loading, states: np.ndarray, table: np.ndarray, weights: np.ndarray, n: int | None, ends: list | None
) -> Chain:
    require(states.ndim == 1 and (size := len(states)) <= MAX_STATES, f"a chain has at most {MAX_STATES} states")
    _loading.spend(4 * size**2)
    states, table, weights = as_alphabet(states, "its states"), numbers(table, size, size), as_masses(weights, size**2)
    require(table.min() >= 0, "a chain's table has no negative entry")
    first, last = ends or (0, 0)
    require(all(type(end) is int and 0 <= end < size for end in (first, last)), "a path ends at two of its states")
    return Chain(pairs_of(states), weights, n, states=states, table=table, ends=(first, last) if ends else None)


register("chain", _chain_fields, _chain, Chain)
