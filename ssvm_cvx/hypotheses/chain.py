"""A Markov chain, whose points are its allowed moves. Λ(f) is the log of the spectral radius of P·e^f."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..forms.atoms import exponential_cone, largest, relative_entropy, total
from ..forms.expressions import Constraint, Expression, constant, operand, variable
from ..numerics.floats import Array
from ..numerics.markov import moves
from .base import Hypothesis, Law, Role, Tilt


class Markov(Law):
    """Its `member` is the stationary law of pairs."""

    def __init__(self, role: Role, rows: Any, weights: Any, table: Array) -> None:
        from scipy.sparse import eye_array

        sources, targets = np.nonzero(table)
        super().__init__(role, len(sources), rows, weights)
        states, side = eye_array(len(table), format="csr"), role.side
        self.states, self.moves = len(table), constant(f"P_{side}", moves(table)[sources, targets])
        self.leaving = constant(f"S_{side}", states[sources].T)
        self.rise = constant(f"B_{side}", states[targets] - states[sources])

    def levelled(self, f: Expression) -> Expression:
        """f(x, y) + v(y) − v(x), whose sum along a path differs from f's only by the two ends."""
        return f + self.rise @ variable(f"v{self.role.side}", f"v_{self.role.side}", self.states)

    def log_mgf(self, f: Expression, rho: Expression | None = None, name: str = "") -> Expression:
        """By Collatz and Wielandt, Λ(f) ≤ c when some v makes every row of P·exp(f + Bv − c) add up to 1 at most."""
        return Hypothesis.log_mgf(self, self.levelled(f), operand(1.0) if rho is None else rho, name)

    def _perspective(self, f: Expression, rho: Expression, terms: Expression) -> tuple[Constraint, Constraint]:
        return exponential_cone(f, rho, terms, self.size, self.moves), self.leaving @ terms <= rho

    def tilt(self, name: str, tex: str, label: str) -> Tilt:
        nu, side = variable(name, tex, self.size), self.role.side
        balance = (self.rise.T @ nu == 0).named(f"balance{side}", f"v{side}", -1)
        marginal = variable(f"states{side}", f"m_{side}", self.states)
        law = nu.given((total(nu) == 1).named(label), balance, (self.leaving @ nu == marginal).named(f"marginal{side}"))
        return Tilt(relative_entropy(law, self.moves * (self.leaving.T @ marginal), self.size), self.psi.T @ law)

    @property
    def notation(self) -> list[str]:
        k = self.role.side
        return [
            rf"H_{k} \text{{ is a chain with moves }} P_{k} \text{{, so }} e^{{\Lambda_{k}(f)}} "
            rf"\text{{ is the spectral radius of }} P_{k} e^f",
            rf"B_{k}v = v(y) - v(x),\ S_{k} \text{{ sums over }} y",
        ]


class Cycles(Markov):
    """The limit of a chain as a function grows: Λ becomes the largest mean round a cycle."""

    def __init__(self, chain: Markov) -> None:
        vars(self).update(vars(chain))

    def log_mgf(self, f: Expression, rho: Expression | None = None, name: str = "") -> Expression:
        return largest(self.levelled(f))
