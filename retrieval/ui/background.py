"""Work that outlasts a page: indexing, and searches that may wait for a download."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from retrieval.errors import OutfitError
from retrieval.progress import Meter, Progress, Task

_PATIENCE_SECONDS = 2
_KEPT_SECONDS = 8


def _started[Result](work: Callable[[], Result]) -> Future[Result]:
    """On a thread that does not keep the app from stopping, as a pool's would."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


@dataclass(frozen=True)
class Outcome[Result]:
    """With neither a value nor an error, the call is still running."""

    value: Result | None = None
    error: str | None = None


class StillWorkingError(Exception):
    """Nothing of a page can be shown until a slow call ends."""


class SlowCalls:
    """A page waits only so long for a call. It then says so, and asks again by the same key."""

    def __init__(self) -> None:
        self._calls: dict[Hashable, tuple[Future[Any], float]] = {}  # and when last seen running
        self._lock = threading.Lock()

    def outcome[Result](
        self, key: Hashable, call: Callable[[], Result], seconds: float | None = None
    ) -> Outcome[Result]:
        """A slow call's outcome is kept briefly, for the page that asks again."""
        with self._lock:
            recent = time.monotonic() - _KEPT_SECONDS
            self._calls = {k: v for k, v in self._calls.items() if v[1] > recent or not v[0].done()}
            future = self._calls[key][0] if key in self._calls else _started(call)
        if not wait([future], seconds or _PATIENCE_SECONDS).done:
            with self._lock:
                self._calls[key] = (future, time.monotonic())
            return Outcome()
        try:
            return Outcome(future.result())
        except OutfitError as error:
            return Outcome(error=error.message)


class Job(Progress):
    """One change to the index, such as a sync, which any tab can watch and stop."""

    def __init__(self, title: str, work: Callable[[Progress], list[str]]) -> None:
        self.title, self.status = title, "Starting"
        self.share: float | None = None  # of the present step
        self.stopping = False
        self._future = _started(lambda: work(self))

    @property
    def running(self) -> bool:
        return not self._future.done()

    @property
    def failed(self) -> bool:
        return isinstance(self._future.exception(), Exception)

    @property
    def outcome(self) -> list[str]:
        """Lines to show once it has ended."""
        match self._future.exception():
            case None:
                return self._future.result()
            case KeyboardInterrupt():
                return ["Stopped. What was done is kept, and Update goes on from there."]
            case OutfitError() as error:
                return [error.message]
            case error:
                return [f"It failed: {error!r}. What was committed is safe."]

    def stop(self) -> None:
        self.stopping = True

    @contextmanager
    def task(self, title: str, total: int, unit: str, done: int = 0) -> Iterator[Task]:
        def show(count: int, text: str) -> None:
            self.share, self.status = min(1, count / max(1, total)), f"{title}: {text}"
            if self.stopping:
                raise KeyboardInterrupt  # a sync commits what it has, as on Ctrl-C

        self.share, self.status = None, title
        yield Meter(total, unit, done, 0, show)
