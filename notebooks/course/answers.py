"""The mark scheme. It spoils the exercises, so students should not read on.

Where it can, it finds the truth by another route than the notebook's solution: a solver, a search or a sum.
"""

from fractions import Fraction

import numpy as np
from scipy import integrate, optimize, stats
from scipy.special import softmax

import ssvm_cvx as sv
from ssvm_cvx.features import indicators, linear

from .marking import agrees, called, constraints, exercise, function, numbers, require, value


def laws(count=2):
    """Random laws with positive masses, on alphabets of a few sizes."""
    return [np.random.default_rng(size).dirichlet(np.full(size, 2.0), count) for size in (3, 5, 8)]


def clouds(apart):
    y = np.repeat([-1, 1], 15)
    return [(np.random.default_rng(seed).normal(size=(30, 2)) + np.outer(y, [apart, 1]) + seed, y) for seed in (1, 2)]


@function("1.1", "Add up the slackness conditions.")
def _():
    for X, y in clouds(4):
        yield [sv.soft_margin(X, y, C=np.inf).solve().alpha], sv.max_margin(X, y).solve().value


@function("1.2", "Find w first. Which points are sure to lie on the margin's edge?")
def _():
    for (X, y), C in zip(clouds(0.3), (1.0, 0.5), strict=True):
        solution = sv.soft_margin(X, y, C).solve()
        alpha = np.where(solution.alpha > C * (1 - 1e-6), C, solution.alpha)
        yield [X, y, alpha, C], solution.hyperplane.intercept


value("1.3", "Make w zero: where do the two segments cross?", [5 / 9, 4 / 9, 2 / 3, 1 / 3], 1e-3)

value("2.1", "Entropy is a constant less a divergence.", softmax(0.3710489 * np.arange(6)), 2e-3)


@function("2.2", "mu is itself a feasible law. What is its gap?")
def _():
    for mu, pi in laws():
        solution = sv.mismatched_divergence(sv.pmf(mu), sv.pmf(pi), linear()).solve()
        yield [mu, solution.witnesses[0].weights], stats.entropy(mu, pi) - solution.value


@function("2.3", "Differentiate twice, and write the result as moments of the tilted law.")
def _():
    for r in (0.0, 0.5, 2.0):
        below, at, above = (1.5 * x - np.log(np.exp([0, x, 2 * x]).mean()) for x in (r - 1e-4, r, r + 1e-4))
        yield [r], r - 1e-4 * (above - below) / 2 / (above - 2 * at + below)


value("3.1", "The shortfall is log(1 + x + x²), with x = exp(-r).", 13.8155)
value("3.2", "u must be zero wherever mu has mass.", [-2, 3, 0.823959], 1e-3)
value("3.3", "In the Lagrangian, let y grow much faster than x.", [1, 0])


@function("4.1", "Spend the budget first where it buys the most power.")
def _():
    for (pi0, pi1), alpha in zip(laws(), (0.05, 0.3, 0.6), strict=True):
        yield [pi0, pi1, alpha], optimize.linprog(-pi1, [pi0], [alpha], bounds=(0, 1)).x


@function("4.2", "Make the cheaper choice at each symbol.")
def _():
    for (pi0, pi1), prior in zip(laws(), (0.5, 0.3, 0.6), strict=True):
        yield [pi0, pi1, prior], prior + optimize.linprog((1 - prior) * pi0 - prior * pi1, bounds=(0, 1)).fun


value("4.3", "Use `stein` and `least_miss`.", [80, 112])


@function("5.1", "Which coin with a bias of at least c is nearest to p?")
def _():
    r = np.linspace(0, 5, 50_001)
    for p, c, n in ((0.5, 0.7, 10), (0.1, 0.2, 30), (0.6, 0.4, 5)):
        yield [p, c, n], np.min((1 - p + p * np.exp(r)) * np.exp(-r * c)) ** n


@function("5.2", "By symmetry, s is 1/2.")
def _():
    z = np.linspace(-12, 15, 1001)
    for m in (1.0, 3.0):
        yield [m], -np.log(integrate.trapezoid(np.sqrt(stats.norm.pdf(z) * stats.norm.pdf(z, m)), z))


@function("5.3", "What total variation must the two laws of the whole sample have?")
def _():
    yield from (([0.01, 0.05], 162), ([0.2, 0.25], 2.5))


@function("6.1", "How does q change with eta, if g and rho stay as they are?")
def _():
    yield from (([0.1, 0.3, 1.5, 0.2], 0.15), ([0.2, 0.1, 0.5, 0.1], 0.15), ([0.1, 0.3, 1.5, 0.5], 0))


value("6.2", "Which ν₁ makes the objective zero?", 0.714038, 1e-3)
value("6.3", "Which ν₀ is still feasible?", 0.639826, 1e-3)


@function("7.1", "The bet is a multiple of (z - t)². Choose the best t.")
def _():
    for c, v, a in ((0.3, 0.01, 0.6), (-1.0, 4.0, 2.0)):
        t = np.linspace(c - 5, c, 50_001)
        yield [c, v, a], np.min((v + (c - t) ** 2) / (a - t) ** 2)


value("7.2", "Does the best bet rise or fall?", [7 / 9, 7 / 9, 1], 1e-3)
value("7.3", "Which law with a given mean varies the most?", [[0.75, 0, 0.25], [0.25, 0, 0.75]], 1e-3)


@function("8.1", "Where is it cheapest to take mass from? One symbol may not have enough.")
def _():
    for (pi, u), delta in zip(laws(), (0.05, 0.3, 0.5), strict=True):
        bounds = [(0, mass) for mass in pi]
        yield [pi, u, delta], pi @ u - optimize.linprog(u - u.max(), [np.ones(len(u))], [delta], bounds=bounds).fun


@function("8.2", "How much mass must a member of both sets have at each symbol?")
def _():
    for pi0, pi1 in laws():
        distance = abs(pi0 - pi1).sum() / 2
        yield [pi0, pi1], distance / (1 + distance)


def is_pmf(p):
    return [p >= 0, p.sum() == 1]


def smooth_and_low(p):
    return [np.arange(6) @ p <= 2, *(p[i] <= 2 * p[j] for i in range(6) for j in (i - 1, i + 1) if 0 <= j < 6)]


constraints("8.3", "Compare the slices p[1:] and p[:-1].", 6, smooth_and_low, is_pmf)


@function("9.1", "If r is zero, what is the witness?")
def _():
    yield [np.array([0.1, 0.2, 0.7]), np.full(3, 1 / 3), np.array([[0.0, 3], [1, 0], [2, 0]])], 0.7
    yield [np.array([0.2, 0.8]), np.array([0.5, 0.5]), np.array([[0.0, 1, 0], [2, 0, 1]])], 0.6


@function("9.2", "Maximise over one coordinate at a time. When is its best value 0?")
def _():
    r = np.linspace(-10, 10, 20_001)[:, None]
    for d, lam, kappa in ((np.array([1, -2, 0.1]), 0.5, 2.0), (np.array([-0.3, 0.9]), 0.2, 0.25)):
        yield [d, lam, kappa], (r * d - lam * abs(r) - kappa * r**2 / 2).max(axis=0).sum()


constraints("9.3", "Read the table of conjugates from right to left.", 6, lambda f: [f <= 1.5, f >= -1.5])

value("10.1", "Move the first slider.", 5)


@function("10.2", "Solve each inequality for M. Can the lower end be imaginary?")
def _():
    yield from (([50.0, 1.0, 174], [4.735026, 5]), ([2.0, 4.0, 100], [0, 2]))


value("10.3", "sv.chernoff_information takes `ink` as its features.", 29)


@function("11.1", "The threshold comes from the central law, and the power from the other.")
def _():
    yield from (([0.05, 100, 2], 0.815421), ([0.05, 100, 499], 0.093087), ([0.02, 50, 5], 0.156993))


@function("11.2", "Write down the type.")
def _():
    for n, k in ((100, 500), (3, 10)):
        yield [n, k], 2 * n * stats.entropy(np.arange(k) < n, np.ones(k))


@exercise("11.3", "Which two numbers do the features see?")
def _(answer):
    z, found = np.linspace(0, 1, 500), numbers(answer, (2,))
    require(agrees(found.mean(), z.mean(), 3e-3), "the first feature sees this change")
    require(agrees(found.std(), z.std(), 3e-3), "the second feature sees this change")


@function("12.1", "Weight the divergence of each row.")
def _():
    for size in (2, 4):
        Q, P = np.random.default_rng(size).dirichlet(np.full(size, 2.0), (2, size))
        yield [Q, P], sv.mismatched_divergence(sv.markov(Q), sv.markov(P), indicators()).solve().value


value("12.2", "Which f makes exp(S) the indicator of the event?", 0.282180, 1e-3)


@function("12.3", "Write down one row of the reversed chain.")
def _():
    for p, q in ((0.5, 0.2), (0.1, 0.6)):
        yield [p, q], stats.entropy([p, q, 1 - p - q], [q, p, 1 - p - q])


@function("13.1", "The divergence is convex, and is zero at π⁰. Is a repair always needed?")
def _():
    yield from (([0.125, 0.1], 0.2), ([2.0, 0.5], 0.75), ([0.05, 0.1], 0))


@function("13.2", "Write the divergence of a tilt in terms of f and Λ.")
def _():
    for mu, pi in laws():
        psi, r = np.random.default_rng(0).normal(size=(len(pi), 2)), np.array([0.7, -0.4])
        nu = softmax(np.log(pi) + psi @ r)
        yield [stats.entropy(nu, pi), r, (mu - nu) @ psi], mu @ psi @ r - np.log(pi @ np.exp(psi @ r))


@exercise("14.1", "Fraction has a method limit_denominator.")
def _(answer):
    r, last = numbers(answer, (2,))
    require(all(isinstance(x, Fraction) and x.denominator <= 15 for x in answer), "give two such fractions")
    law = np.array([last - 0.5, 1.5 - 2 * last, last])
    require(law.min() >= 0, "with that last mass, another is negative")
    gap = stats.entropy(law, softmax(r * np.arange(3)))
    require(gap < 1e-5, f"the bracket's width is {gap:.1e}")


@exercise("14.2", "The logarithm lies below its tangents. What about log(1/x)?")
def _(answer):
    for x in (Fraction(1, 3), Fraction(1), Fraction(101, 100), Fraction(7)):
        numbers(ends := called(answer, x), (2,))
        require(all(isinstance(end, Fraction | int) for end in ends), "both ends should be fractions")
        require(ends[0] <= np.log(float(x)) <= ends[1], f"log({x}) is not between your ends")
        require(ends[1] - ends[0] <= (x - 1) ** 2 / x, f"at {x} your ends are too far apart")


@function("14.3", "Compare the score of the mean with that of each row. What about a tie?")
def _():
    square, hair = [[Fraction(a), Fraction(b)] for a in (0, 1) for b in (0, 1)], Fraction(1, 10**30)
    cases = (([2, 0], [1, 0], True), ([2, 0], [1, 2], False), ([1, 0], [1, 0], False), ([1 + hair, 0], [1, 0], True))
    for mean, r, proves in (*cases, ([2, 0], [-1, 0], False), ([0, -1], [0, -1], True)):
        yield [square, list(map(Fraction, mean)), list(map(Fraction, r))], proves
