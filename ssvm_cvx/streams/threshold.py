"""The threshold for a mean run length, by simulation.

Run lengths are nearly geometric, so a stream as long as their mean passes without an alarm with
probability 1/e. The threshold is that quantile of the streams' largest statistics.
"""

import math

import numpy as np

from ..model.sketch import Sketch
from ..numerics.floats import Array
from ..numerics.progress import progress
from .windows import Null, ceiling, tie_break, window_grid

LONGEST_STREAM = 8_192
FEWEST_STREAMS = 48
WORK_PER_STREAM = 50_000  # in rows tilted: where streams cost more than this, fewer are simulated


def longest_window(run_length: float) -> int:
    return int(min(max(run_length / 2, 8), LONGEST_STREAM / 4))


def calibrate(
    null: Null, source: Sketch, rank: int, run_length: float, pool: float, streams: int, rng: np.random.Generator
) -> float:
    """Streams are drawn from `source`, which is whitened like the null, and stands for `pool` observations."""
    # Aim too long: by enough for the simulation's own error, and by more for a pool's.
    wanted = run_length * (1.25 if pool < math.inf else 1.15)
    # A pool says little about events much rarer than one in its size.
    length = math.ceil(min(wanted, max(4 * pool, 400), LONGEST_STREAM))
    lasting = streams > FEWEST_STREAMS
    streams = min(streams, streams * 2_500 // length)
    width = source.rows.shape[1]
    batch = min(max(500_000 // (length * width), 4), 16 + streams // 20)
    cost = len(null.rows) * (1 + width**2 / 200) + 3 * width**2 + 30  # of solving one window
    peaks, work = np.zeros(0), 0.0
    with progress("calibrating", max(streams, FEWEST_STREAMS)) as job:
        while len(peaks) < FEWEST_STREAMS or (len(peaks) < streams and work < streams * WORK_PER_STREAM):
            repeats = rng.multinomial(batch * length, source.weights)
            drawn = rng.permutation(np.repeat(np.arange(len(repeats)), repeats)).reshape(batch, length)
            rows = source.rows.take(drawn, axis=0)
            found, solved = _peaks(null, rows, longest_window(run_length), pool == math.inf, peaks)
            peaks, work = np.concatenate([peaks, found]), work + solved * cost + batch * length * width / 2
            job.advance(batch)
    # If a lasting threshold had to rest on few streams, allow for three standard errors.
    caution = max(0.8 + 3.9 / math.sqrt(len(peaks)), 1.0) if lasting else 1.0
    level = float(np.quantile(peaks, math.exp(-1 / caution), method="higher"))
    if length < wanted:  # beyond the simulation, false alarms thin out as a χ² tail does
        base = level = max(level, 1.0)
        for _ in range(20):
            level = base + math.log(wanted / length) + (rank - 1) / 2 * math.log(level / base)
        return level
    # A discrete statistic may have an atom here. It raises the alarm if that lands closer, and keeps the run length.
    below, above = np.mean(peaks < level * 0.999), np.mean(peaks <= level * 1.001)
    included = below >= math.exp(-length / run_length) and above > math.exp(-1 / 1.25)
    return max(level * (0.999 if included else 1.001), 1e-6)


def _peaks(null: Null, streams: Array, longest: int, known: bool, earlier: Array) -> tuple[Array, int]:
    """Each stream's largest statistic, and the number of windows solved.

    Windows are solved in the order of their caps. A peak far from the quantile is left as a lower bound.
    """
    count, length, width = streams.shape
    totals = np.concatenate([0 * streams[:, :1], streams.cumsum(axis=1)], axis=1)
    low, high = np.quantile(earlier, [0.12, 0.68]) if len(earlier) >= 16 else (0.0, np.inf)
    blocks, longest_sums = [], totals.copy()
    longest_sums[:, longest:] -= totals[:, :-longest]
    for window, stride in zip(*window_grid(longest, width), strict=True):
        if (first := -(-window // stride) * stride) <= length:
            sums = totals[:, first::stride] - totals[:, first - window : length + 1 - window : stride]
            if known:
                sums += tie_break(longest_sums[:, first::stride], window, longest)
            if width == 1:  # the statistic grows with the sum, on either side
                sums = np.stack([sums.min(axis=1), sums.max(axis=1)], axis=1)
            caps = ceiling(sums, window)
            leaders = caps.max(axis=1, keepdims=True)
            kept = np.nonzero(caps > (low or 0.5 * leaders.min()))
            blocks.append((kept[0], np.full(len(kept[0]), window), sums[kept], caps[kept], (caps == leaders)[kept]))
    stream, lengths, sums, caps, leads = map(np.concatenate, zip(*blocks, strict=True))
    # Caps are loosest for short windows, so the best window of every length goes first.
    queue, step = np.lexsort((-caps, ~leads)), 8 * count
    peaks, solved = np.zeros(count), 0
    while len(queue):
        at, queue, step = queue[:step], queue[step:], step + step // 4
        np.maximum.at(peaks, stream[at], null.statistics(sums[at], lengths[at], np.maximum(peaks[stream[at]], low))[0])
        if len(earlier) < 16:
            low = np.quantile(peaks, 0.2)
        best = peaks[stream[queue]]
        queue, solved = queue[(caps[queue] > 1.0001 * np.maximum(best, low)) & (best <= high)], solved + len(at)
    return peaks, solved
