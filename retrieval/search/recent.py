"""A small cache for the arrays that searches share."""

import threading
from collections.abc import Callable, Hashable
from typing import Any


class Recent:
    """The last few values made.

    `lru_cache` on a method would form a reference cycle, which keeps an old snapshot's files open.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._values: dict[Hashable, Any] = {}
        self._lock = threading.Lock()

    def get[Value](self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            value: Value | None = self._values.pop(key, None)
            if value is not None:
                self._values[key] = value
                return value
        made = make()
        with self._lock:
            self._values[key] = made
            if len(self._values) > self._capacity:
                del self._values[next(iter(self._values))]
        return made
