"""Judging the order of rows: dependence, cycles, steps and sorting."""

import numpy as np
import pytest
from scipy.signal import lfilter

from ssvm_cvx.numerics import serial


def autoregression(rng, rows, width, phi):
    return lfilter([1.0], [1.0, -phi], rng.normal(size=(rows + 100, width)), axis=0)[100:]


@pytest.mark.parametrize("draw", [np.random.Generator.normal, lambda rng, size: 1.0 * (rng.random(size) < 0.01)])
def test_independent_rows_seldom_look_dependent(draw):
    rng = np.random.default_rng(0)
    pvalues = np.array([serial.dependence([draw(rng, size=(300, 4))]).pvalue for _ in range(200)])
    assert (pvalues <= serial.DOUBTFUL).mean() <= 0.06 and (pvalues <= serial.CLEAR).mean() <= 0.01


@pytest.mark.parametrize("phi", [0.3, 0.8])
def test_the_reach_of_an_autoregression(phi):
    found = serial.dependence([autoregression(np.random.default_rng(1), 5000, 1, phi)])
    assert found.pvalue < serial.CLEAR and found.period == 1
    assert found.reach == pytest.approx(2 * phi / (1 - phi**2), rel=0.4)


@pytest.mark.parametrize("period", [2, 7, 24, 100])
def test_a_cycle_is_found_beside_noise(period):
    rows = np.random.default_rng(2).normal(size=(1000, 3))
    rows[:, 1] += np.cos(2 * np.pi * np.arange(1000) / period)
    assert serial.dependence([rows]).period == period


def test_a_step_or_a_trend_is_not_memory():
    rng = np.random.default_rng(3)
    noise, memory, steps = rng.normal(size=(300, 2)), autoregression(rng, 300, 2, 0.7), np.arange(300)[:, None]
    for rows, remembers in ((noise, False), (memory, True)):
        stepped = serial.without_steps(rows + 3 * ((100 < steps) & (steps < 150)))
        assert (serial.dependence([stepped]).pvalue < serial.CLEAR) == remembers
        assert (serial.local_pvalue(rows + steps / 30) < serial.CLEAR) == remembers


def test_sort_keys():
    ranks, words = np.random.default_rng(4).integers(-1, 30, (200, 4)), np.array([True, False, False, False])
    ranks[:, 0] = np.repeat([2, 0, 3, 1], 50)
    ranks = ranks[np.lexsort((-ranks[:, 2], np.arange(200) // 50))]
    assert serial.sort_keys(ranks, words) == [0, 2]
    assert serial.sort_keys(ranks, np.zeros(4, bool)) == []
