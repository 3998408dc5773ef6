"""The law of a sum of independent whole numbers."""

import numpy as np

from .floats import Array
from .progress import tick

NOISE = 1e-15  # of the largest mass: what a Fourier transform cannot tell from 0
MAX_LENGTH = 2**23


class TooLongError(Exception):
    pass


def _trimmed(first: int, masses: Array) -> tuple[int, Array]:
    at = np.flatnonzero(is_sure := masses > NOISE * masses.max())
    return first + int(at[0]), (masses * is_sure)[at[0] : at[-1] + 1]


def _added(one: tuple[int, Array], other: tuple[int, Array]) -> tuple[int, Array]:
    from scipy.fft import irfft, next_fast_len, rfft

    tick()
    if (length := len(one[1]) + len(other[1]) - 1) > MAX_LENGTH:
        raise TooLongError
    spectrum = rfft(one[1], size := next_fast_len(length, real=True))
    spectrum *= spectrum if other is one else rfft(other[1], size)
    return _trimmed(one[0] + other[0], irfft(spectrum, size)[:length])


def log_masses_of_sum(values: Array, masses: Array, n: int, tilt: float) -> tuple[int, Array]:
    """The least likely sum of n draws, and the logs of the masses from there up.

    They are accurate where the law tilted by e^(tilt·value) has its bulk, however small they are there.
    """
    logs = np.log(masses) + tilt * values
    scale = np.logaddexp.reduce(logs)
    values, tilted = (part[logs - scale > np.log(NOISE**1.4)] for part in (values, np.exp(logs - scale)))
    if np.ptp(values) > MAX_LENGTH:
        raise TooLongError
    total = one = int(values.min()), np.bincount(values - values.min(), tilted)
    for bit in f"{n:b}"[1:]:
        total = _added(total, total)
        total = _added(total, one) if bit == "1" else total
    return total[0], np.log(total[1]) + n * scale - tilt * (total[0] + np.arange(len(total[1])))
