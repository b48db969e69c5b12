"""One stream of work for each core that this process may use."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def map_in_order[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], streams: int | None = None
) -> Iterator[Result]:
    """`map` on threads, with a bounded read-ahead so that memory stays flat."""
    streams = streams or usable_cores()
    pool = ThreadPoolExecutor(streams)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 3 * streams:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
