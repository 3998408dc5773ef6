"""One BLAS thread for work that is thousands of small products, and threads of our own in place of the others.

A second thread waits by spinning, and NumPy and SciPy each have their own: on a busy machine that is far slower.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

_LOCK = threading.Lock()
_holders: list[Any] = []  # the limit is the whole process's: the first to enter sets it, and the last to leave lifts it


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    with _LOCK:
        if _holders:
            _holders.append(_holders[0])
        else:
            allowed = min((library.num_threads for library in _controller().lib_controllers), default=1)
            _holders.append((_controller().limit(limits=1), allowed))
    try:
        yield
    finally:
        with _LOCK:
            limit, _ = _holders.pop()
            if not _holders:
                limit.restore_original_limits()


@one_thread()
def in_parallel(work: Callable[[Any], None], parts: Sequence[Any]) -> None:
    """On as many threads as BLAS was allowed. The parts must not write to the same place."""
    count = min(_holders[0][1], len(parts))

    def run(first: int) -> None:
        with np.errstate(all="ignore"):  # a new thread does not inherit this
            for part in parts[first::count]:
                work(part)

    with ThreadPoolExecutor(count) as pool:
        others = pool.map(run, range(1, count))
        run(0)
        list(others)
