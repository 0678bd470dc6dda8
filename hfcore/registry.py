"""The one kind of table that lists readers, label formats, exporters, trackers and panels."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TypeVar

from hfcore.errors import one_of

T = TypeVar("T")


@dataclass(frozen=True)
class Lazy:
    """An entry whose module is imported on first use, so that listing names costs nothing."""

    module: str
    attribute: str


class Registry(Mapping[str, T]):
    """Entries by name, in the order in which they were listed."""

    def __init__(self, what: str, entries: Mapping[str, T | Lazy] | None = None) -> None:
        self._what = what
        self._entries = dict(entries or {})

    def __getitem__(self, name: str) -> T:
        entry = self._entries[name]
        if isinstance(entry, Lazy):
            loaded: T = getattr(import_module(entry.module), entry.attribute)
            return loaded
        return entry

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def choose(self, name: str) -> T:
        """The entry that a user named. The error for an unknown name lists the known ones."""
        one_of(self._what, name, list(self))
        return self[name]

    def register(self, name: str, entry: T | Lazy) -> Callable[[], object]:
        """Add an entry. Returns a function that removes it again."""
        if name in self:
            raise ValueError(f"the {self._what} {name!r} is registered already")
        self._entries[name] = entry
        return lambda: self._entries.pop(name)
