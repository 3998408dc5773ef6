"""Programs whose values are known without this package: closed forms, or published figures."""

from math import inf, log, sqrt
from typing import Any, NamedTuple

import numpy as np

import ssvm_cvx as sv
from ssvm_cvx.features import indicators, linear, polynomial

LINE_X, LINE_Y = np.array([0.0, 1, 3, 5]), np.array([-1, -1, 1, 1])
UNIFORM = sv.pmf([1 / 3] * 3)
TILTED = sv.pmf([0.1, 0.3, 0.6])  # mean 1.5
TILT_VALUE, TILT_COEF = 0.1973775880339481, 0.83411519
QUARTER, THREE_QUARTERS = sv.pmf([0.75, 0.25]), sv.pmf([0.25, 0.75])
LOW, HIGH = sv.pmf([0.5, 0.5, 0]), sv.pmf([0, 0.5, 0.5])
XOR = np.array([[0, 0], [2, 2], [0, 2], [2, 0]]), [1, 1, -1, -1]
UNIT = sv.Interval(0, 1)


def kl(p, q):
    return sum(a * log(a / b) for a, b in zip(p, q, strict=True) if a)


def bernoulli_kl(p, q):
    return kl([p, 1 - p], [q, 1 - q])


def point(z):
    return sv.pmf(np.eye(3)[z])


def mean_is(c, support=(0, 1, 2)):
    return sv.MomentClass(linear(), [c], support=support)


class Known(NamedTuple):
    build: Any
    value: float
    status: str = "optimal"


# The tilt by r = 1 of the uniform law on (0, 1, 2), and the mean that makes it optimal under a ridge of 1/4.
_weights = np.exp([0.0, 1, 2]) / np.exp([0.0, 1, 2]).sum()
_ridge_mean = _weights @ [0, 1, 2] + 0.25
_ridge_value = _ridge_mean - log(np.exp([0.0, 1, 2]).mean()) - 0.125
_half = bernoulli_kl(0.5, 0.25)

REGULAR = {
    "max margin": Known(lambda: sv.max_margin([[0, 0], [-1, 2], [3, 4], [6, 3], [5, 9]], [0, 0, 1, 1, 1]), sqrt(5)),
    "soft margin": Known(lambda: sv.soft_margin(LINE_X, LINE_Y, C=0.01), 0.03755),
    "soft margin, C = inf": Known(lambda: sv.soft_margin(LINE_X, LINE_Y, C=inf), 0.5),
    "divergence": Known(lambda: sv.mismatched_divergence(TILTED, UNIFORM, linear()), TILT_VALUE),
    "divergence, indicators": Known(
        lambda: sv.mismatched_divergence(TILTED, UNIFORM, indicators()), kl([0.1, 0.3, 0.6], [1 / 3] * 3)
    ),
    "divergence, ridge": Known(
        lambda: sv.mismatched_divergence(sv.samples([_ridge_mean]), UNIFORM, linear(), ridge=0.25), _ridge_value
    ),
    "exponent": Known(lambda: sv.error_exponent(QUARTER, THREE_QUARTERS, linear(), _half), _half),
    "exponent, indicators": Known(
        lambda: sv.error_exponent(QUARTER, THREE_QUARTERS, indicators(), bernoulli_kl(0.4, 0.25)),
        bernoulli_kl(0.4, 0.75),
    ),
    "exponent, ridge": Known(lambda: sv.error_exponent(point(0), point(2), linear(), 0.1, ridge=0.5), 4.0),
    "chernoff": Known(lambda: sv.chernoff_information(QUARTER, THREE_QUARTERS, linear()), _half),
    "chernoff, indicators": Known(lambda: sv.chernoff_information(QUARTER, THREE_QUARTERS, indicators()), _half),
    "chernoff, ridge": Known(lambda: sv.chernoff_information(point(0), point(2), linear(), ridge=0.5), 4.0),
    "variation": Known(lambda: sv.mismatched_variation(TILTED, UNIFORM, linear()), 0.25),
    "variation, indicators": Known(lambda: sv.mismatched_variation(TILTED, UNIFORM, indicators()), 0.6 - 1 / 3),
    "robust divergence": Known(lambda: sv.robust_divergence(sv.pmf([0.2, 0, 0.8]), mean_is(1)), bernoulli_kl(0.8, 0.5)),
    "robust divergence, observed": Known(
        lambda: sv.robust_divergence(sv.samples([0, 2, 2, 2, 2]), mean_is(1, "observed")), bernoulli_kl(0.8, 0.5)
    ),
    "robust divergence, bounds": Known(
        lambda: sv.robust_divergence(
            THREE_QUARTERS, sv.MomentClass(linear(), lower=[0.1], upper=[0.5], support=[0, 1])
        ),
        bernoulli_kl(0.75, 0.5),
    ),
    # Cantelli: with mean 0.3 and variance 0.01, at most 0.01/(0.01 + 0.3²) of the mass is at 0.6.
    "robust divergence, interval": Known(
        lambda: sv.robust_divergence(sv.samples([0.6]), sv.MomentClass(polynomial(2), [0.3, 0.1], support=UNIT)),
        log(10),
    ),
    # Hoeffding (1963): among laws on an interval with a given mean, the two-point law is least favourable.
    "robust exponent": Known(lambda: sv.robust_exponent(mean_is(0.5), mean_is(1.5), _half), _half),
    "robust exponent, intervals": Known(
        lambda: sv.robust_exponent(mean_is(0.25, UNIT), mean_is(0.75, UNIT), _half), _half
    ),
    "robust exponent, single null": Known(lambda: sv.robust_exponent(QUARTER, mean_is(0.75, UNIT), _half), _half),
    "robust exponent, single alternative": Known(
        lambda: sv.robust_exponent(mean_is(0.25, UNIT), THREE_QUARTERS, _half), _half
    ),
}

DEGENERATE = {
    "divergence, on the boundary": Known(
        lambda: sv.mismatched_divergence(point(2), UNIFORM, linear()), log(3), "unattained"
    ),
    "divergence, outside": Known(lambda: sv.mismatched_divergence(point(2), LOW, linear()), inf, "infinite"),
    "divergence, just outside": Known(
        lambda: sv.mismatched_divergence(sv.samples([2 + 1e-12]), UNIFORM, linear()), inf, "infinite"
    ),
    "divergence, a trace outside": Known(
        lambda: sv.mismatched_divergence(sv.pmf([0.5, 0.5, 1e-200]), LOW, indicators()), inf, "infinite"
    ),
    "divergence, a trace beyond a face": Known(
        lambda: sv.mismatched_divergence(sv.pmf([0, 1, 1e-20]), LOW, linear()), inf, "infinite"
    ),
    "divergence, disjoint supports": Known(
        lambda: sv.mismatched_divergence(point(1), sv.pmf([0.5, 0, 0.5]), linear()), 0
    ),
    "divergence, dependent features": Known(
        lambda: sv.mismatched_divergence(THREE_QUARTERS, sv.pmf([0.5, 0.5]), [[0, 0, 1], [1, 2, 1]]),
        bernoulli_kl(0.75, 0.5),
    ),
    "divergence, constant features": Known(lambda: sv.mismatched_divergence(TILTED, UNIFORM, [7, 7, 7]), 0),
    "divergence, zeros": Known(
        lambda: sv.mismatched_divergence(sv.pmf([0.6, 0.4, 0, 0]), sv.pmf([0.25, 0.25, 0.5, 0]), indicators()),
        kl([0.6, 0.4], [0.25, 0.25]),
        "unattained",
    ),
    "exponent, eta = 0": Known(lambda: sv.error_exponent(QUARTER, THREE_QUARTERS, linear(), 0), log(3) / 2),
    "exponent, eta = 0, indicators": Known(
        lambda: sv.error_exponent(QUARTER, THREE_QUARTERS, indicators(), 0), log(3) / 2
    ),
    "exponent, large eta": Known(lambda: sv.error_exponent(QUARTER, THREE_QUARTERS, linear(), 1), 0),
    "exponent, equal laws": Known(lambda: sv.error_exponent(UNIFORM, UNIFORM, linear(), 0.1), 0),
    "exponent, eta too small": Known(lambda: sv.error_exponent(LOW, HIGH, linear(), 0.69), inf, "infinite"),
    "exponent, eta too small, no face": Known(
        lambda: sv.error_exponent(sv.pmf([0.9, 0.05, 0.05]), HIGH, linear(), 0.1), inf, "infinite"
    ),
    "exponent, at the jump": Known(lambda: sv.error_exponent(LOW, HIGH, linear(), log(2)), log(2), "unattained"),
    "exponent, plateau": Known(lambda: sv.error_exponent(LOW, HIGH, linear(), 1), log(2), "unattained"),
    "exponent, plateau, indicators": Known(lambda: sv.error_exponent(LOW, HIGH, indicators(), 1), log(2), "unattained"),
    "exponent, plateau, no face": Known(
        lambda: sv.error_exponent(LOW, sv.pmf([0.1, 0, 0.9]), linear(), 1), bernoulli_kl(0.5, 0.9)
    ),
    "exponent, disjoint hulls": Known(lambda: sv.error_exponent(point(0), point(1), linear(), 0.1), inf, "infinite"),
    "chernoff, touching": Known(lambda: sv.chernoff_information(LOW, HIGH, linear()), log(2), "unattained"),
    "chernoff, one-sided": Known(lambda: sv.chernoff_information(sv.samples([1.5]), UNIFORM, linear()), TILT_VALUE),
    "chernoff, other side": Known(lambda: sv.chernoff_information(UNIFORM, sv.samples([1.5]), linear()), TILT_VALUE),
    "chernoff, equal laws": Known(lambda: sv.chernoff_information(UNIFORM, UNIFORM, linear()), 0),
    "chernoff, disjoint hulls": Known(lambda: sv.chernoff_information(point(0), HIGH, linear()), inf, "infinite"),
    "variation, equal laws": Known(lambda: sv.mismatched_variation(UNIFORM, UNIFORM, linear()), 0),
    "variation, disjoint": Known(lambda: sv.mismatched_variation(point(0), point(2), linear()), 1),
    "robust, unseen points": Known(lambda: sv.robust_divergence(point(0), mean_is(1)), log(2)),
    "robust, on a face": Known(lambda: sv.robust_divergence(point(2), mean_is(2)), 0),
    "robust, off a face": Known(lambda: sv.robust_divergence(UNIFORM, mean_is(2)), inf, "infinite"),
    "robust, very near a vertex": Known(lambda: sv.robust_divergence(point(1), mean_is(1e-30)), log(1e30)),
    "robust, outside the observed hull": Known(
        lambda: sv.robust_divergence(UNIFORM, mean_is(3, "observed")), inf, "infinite"
    ),
    "robust, inside the bounds": Known(
        lambda: sv.robust_divergence(UNIFORM, sv.MomentClass(linear(), lower=0.5, upper=1.5, support=[0, 1, 2])), 0
    ),
    "robust, no variance, on it": Known(
        lambda: sv.robust_divergence(sv.samples([0.3]), sv.MomentClass(polynomial(2), [0.3, 0.09], support=UNIT)), 0
    ),
    "robust, no variance, off it": Known(
        lambda: sv.robust_divergence(sv.samples([0.3, 0.4]), sv.MomentClass(polynomial(2), [0.3, 0.09], support=UNIT)),
        inf,
        "infinite",
    ),
    "two classes, overlap": Known(lambda: sv.robust_exponent(mean_is(1), mean_is(1), 0.1), 0),
    "two classes, eta = 0": Known(lambda: sv.robust_exponent(mean_is(0.5), mean_is(1.5), 0), log(3) / 2),
    "two classes, before a jump": Known(lambda: sv.robust_exponent(mean_is(1), mean_is(2), 0.69), inf, "infinite"),
    "two classes, at a jump": Known(lambda: sv.robust_exponent(mean_is(1), mean_is(2), log(2)), 0),
    "two classes, after a jump": Known(lambda: sv.robust_exponent(mean_is(1), mean_is(2), 0.7), 0),
    "two classes, a vertex": Known(lambda: sv.robust_exponent(mean_is(0), mean_is(1), 0.3), log(2)),
    "two classes, two vertices": Known(lambda: sv.robust_exponent(mean_is(0), mean_is(2), 5), inf, "infinite"),
    "margin, XOR": Known(lambda: sv.max_margin(*XOR), 0, "inseparable"),
    "margin, a shared point": Known(lambda: sv.max_margin([0, 1, 1, 2], LINE_Y), 0, "inseparable"),
    "margin, identical rows": Known(lambda: sv.max_margin([1, 1, 1, 1], LINE_Y), 0, "inseparable"),
    "soft margin, XOR with C = inf": Known(lambda: sv.soft_margin(*XOR, C=inf), inf, "inseparable"),
    "soft margin, no free vector": Known(lambda: sv.soft_margin([-1, 1], [-1, 1], C=0.25), 3 / 8),
    "soft margin, w = 0": Known(lambda: sv.soft_margin([-1, 0, 1], [1, -1, 1]), 2),
}

EVERY = REGULAR | DEGENERATE
