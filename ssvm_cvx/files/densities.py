"""The kinds for laws of scipy.stats, and for the features that are made from them."""

from typing import Any

import numpy as np

from ..errors import InputError
from ..model.continuous import Cells, Curve, LikelihoodRatio, Scores
from ..model.densities import Density
from ..model.distributions import Distribution
from ..model.points import Layout
from .codec import SOLVE, Fields, Loading, Number, Saving, all_of, attributes, numbers, register, require

CLOSED_FORMS = ("binom", "nbinom", "poisson", "geom", "randint")  # SciPy may sum any other lattice term by term


def _family(name: str) -> Any:
    from scipy import stats

    found = vars(stats).get(name)
    return found if isinstance(found, stats.rv_continuous | stats.rv_discrete) else None


def _density_fields(density: Density, _: Saving) -> Fields:
    law, family = density.law, _family(density.law.dist.name)
    if type(family) is not type(law.dist) or (family.a, family.b) != (law.dist.a, law.dist.b):
        raise InputError(f"{density!r} is a law of your own, and a file can name only SciPy's: save it as sv.pmf(law).")
    arguments = [np.asarray(value).item() for value in (*law.args, *law.kwds.values())]
    keywords = dict(zip(law.kwds, arguments[len(law.args) :], strict=True))
    return {"name": law.dist.name, "arguments": arguments[: len(law.args)], "keywords": keywords}


def _density(_loading: Loading, name: str, arguments: list, keywords: dict) -> Density:
    require((family := _family(name)) is not None, f"scipy.stats has a law named {name!r:.40}")
    given = np.array(all_of(Number, [*arguments, *keywords.values()]), float)
    _loading.spend(SOLVE + (int(abs(given).sum()) if hasattr(family, "pmf") and name not in CLOSED_FORMS else 0))
    return Density(family(*arguments, **keywords), "a law in it")


def _ratio_fields(ratio: LikelihoodRatio, _: Saving) -> Fields:
    return {"layout": ratio.layout, "laws": list(ratio.laws), "signs": ratio.signs}


def _ratio(_: Loading, layout: Layout, laws: list, signs: bool) -> LikelihoodRatio:
    require(len(laws) == 2 and layout.width in (None, 1), "a likelihood ratio is of two laws of one variable")
    return LikelihoodRatio(layout, all_of(Density | Distribution, laws), signs=signs)


def _scores(_: Loading, null: Density) -> Scores:
    return Scores(null)


def _curve(_loading: Loading, layout: Layout, knots: np.ndarray, atoms: np.ndarray) -> Curve:
    _loading.spend(knots.size + atoms.size)
    knots, atoms = numbers(knots, 2, None), numbers(atoms, 2, None)
    require(knots.size and (np.diff(knots[0]) > 0).all() and layout.width in (None, 1), "a curve's knots rise")
    return Curve(layout, knots, atoms)


def _cells(_loading: Loading, edges: np.ndarray, wanted: np.ndarray) -> Cells:
    _loading.spend(edges.size)
    require((np.diff(edges := numbers(edges, None)) > 0).all(), "the edges rise")
    return Cells(edges).only(numbers(wanted, len(edges) + 1) != 0)


register("scipy law", _density_fields, _density, Density)
register("likelihood ratio", _ratio_fields, _ratio, LikelihoodRatio)
register("scores", attributes("null"), _scores, Scores)
register("curve", attributes("layout", "knots", "atoms"), _curve, Curve)
register("bins", attributes("edges", "wanted"), _cells, Cells)
