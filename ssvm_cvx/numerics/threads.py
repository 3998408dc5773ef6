"""One BLAS thread, for work that is thousands of small products.

A second thread waits by spinning, and NumPy and SciPy each have their own: on a busy machine that is far slower.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_LOCK = threading.Lock()
_holders: list[Any] = []  # the limit is the whole process's: the first to enter sets it, and the last to leave lifts it


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    with _LOCK:
        _holders.append(_holders[0] if _holders else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _LOCK:
            limit = _holders.pop()
            if not _holders:
                limit.restore_original_limits()
