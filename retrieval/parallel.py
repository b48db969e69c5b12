"""One stream of work for each core that this process may use."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def map_in_order[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], streams: int | None = None
) -> Iterator[Result]:
    """`map` on threads, with a bounded read-ahead so that memory stays flat."""
    streams = streams or usable_cores()
    pool = ThreadPoolExecutor(streams)
    pending: deque[Future[Result]] = deque()
    # Streams that share OpenBLAS's threads run many times slower than with one thread each.
    with _numpy_blas().limit(limits=1):
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > 3 * streams:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


@cache
def _numpy_blas() -> Any:
    import numpy  # noqa: F401 (only a loaded library is found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(threading_layer="pthreads")
