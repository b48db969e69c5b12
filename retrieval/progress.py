"""How long jobs report. The base class is silent; each interface brings its own display."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Task:
    def advance(self, count: int = 1) -> None:
        """`count` more units are done."""


class Meter(Task):
    """Hands `show` the count and a line with the rate and time left, `every` so many seconds."""

    def __init__(
        self, total: int, unit: str, done: int, every: float, show: Callable[[int, str], object]
    ) -> None:
        self._total, self._unit, self._every, self._show = total, unit, every, show
        self._first = self._done = done
        self._started = self._shown = time.monotonic()

    def advance(self, count: int = 1) -> None:
        self._done += count
        if (now := time.monotonic()) - self._shown >= self._every or self._done >= self._total:
            self._shown = now
            rate = max(1, self._done - self._first) / max(now - self._started, 1e-6)
            left = timedelta(seconds=round(max(0, self._total - self._done) / rate))
            text = f"{self._done:,}/{self._total:,}, {rate:.1f} {self._unit}/s, {left} left"
            self._show(self._done, text)


class Progress:
    @contextmanager
    def task(self, title: str, total: int, unit: str, done: int = 0) -> Iterator[Task]:
        yield Task()

    def note(self, message: str) -> None:
        """A line worth keeping, such as a skipped file."""

    def track[Item](
        self, items: Iterable[Item], title: str, total: int, unit: str = "photos"
    ) -> Iterator[Item]:
        with self.task(title, total, unit) as task:
            for item in items:
                yield item
                task.advance()


SILENT = Progress()
