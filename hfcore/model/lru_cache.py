"""A cache in memory that drops what was used longest ago."""

from __future__ import annotations

import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class LruCache(Generic[T]):
    """A thread-safe LRU cache with a limit on its total size. A forked process starts it empty."""

    def __init__(self, limit: int, least: int = 1) -> None:
        self._limit, self._least = limit, least
        self._total = 0
        self._lock = threading.Lock()
        self._items: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._inherited: list[Any] = []
        _ALIVE.add(self)

    def _forked(self) -> None:
        # Freeing a decoder here would wait for threads that only the parent has.
        self._inherited.append(self._items)
        self._lock = threading.Lock()
        self._items = OrderedDict()
        self._total = 0

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if key not in self._items:
                return None
            self._items.move_to_end(key)
            return self._items[key][0]

    def values(self) -> list[T]:
        with self._lock:
            return [value for value, _ in self._items.values()]

    def put(self, key: Hashable, value: T, size: int = 1) -> T:
        with self._lock:
            dropped = [self._items.pop(key)] if key in self._items else []
            self._total += size - sum(item[1] for item in dropped)
            self._items[key] = (value, size)
            while self._total > self._limit and len(self._items) > self._least:
                dropped.append(self._items.popitem(last=False)[1])
                self._total -= dropped[-1][1]
        return value

    def made(
        self, key: Hashable, make: Callable[[], T], size: Callable[[T], int] | None = None
    ) -> T:
        value = self.get(key)
        if value is None:
            value = make()
            self.put(key, value, size(value) if size else 1)
        return value


_ALIVE: weakref.WeakSet[LruCache[Any]] = weakref.WeakSet()
"""A fork handler cannot be removed, so one for each cache would keep it and its items for ever."""


def _empty_all() -> None:
    for cache in _ALIVE:
        cache._forked()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_empty_all)
