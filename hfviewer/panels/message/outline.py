"""A message as the lines of a tree. Only the branches that are open are looked into."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hfcore.model.field_paths import format_path, is_absent
from hfcore.model.messages import FieldPath, Message, timestamp_of
from hfcore.timing.units import NO_TIMESTAMP, counted, seconds_text

_PAGE = 100
"""A branch with more children shows them in parts, of which there are at most as many."""
_OPEN_LINES = 48
"""At first, branches are opened until the tree has about this many lines."""


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    value: Any
    path: FieldPath = ()
    """Empty for a line that is about the message, and no field of it."""
    depth: int = 0
    part: range | None = None
    """For a part of a long branch, which of the children it holds."""

    @property
    def key(self) -> str:
        """Tells a line from all others, and is the same in every message."""
        part = f"[{self.part.start}:{self.part.stop}]" if self.part else ""
        return format_path(self.path) + part or f"[{self.name.partition(' ')[0]}]"

    @property
    def size(self) -> int:
        is_branch = isinstance(self.value, dict | list | bytes | np.ndarray)
        return len(self.value) if is_branch else 0

    @property
    def text(self) -> str:
        value = self.value
        if self.part:
            return ""
        if isinstance(value, dict):
            return _time_text(value) or counted(len(value), "field")
        if isinstance(value, bytes):
            return counted(len(value), "byte")
        if isinstance(value, list | np.ndarray):
            sizes = value.shape if isinstance(value, np.ndarray) else [len(value)]
            return f"[{' × '.join(f'{size:,}' for size in sizes)}]"
        if isinstance(value, bool | np.bool_):
            return str(value).lower()
        return "absent" if is_absent(value) else str(value) or '""'

    def children(self) -> Iterator[Node]:
        whole = self.part or range(self.size)
        rows = range(whole.start, min(whole.stop, self.size))
        names: Sequence[Any] = (
            list(self.value) if isinstance(self.value, dict) else range(self.size)
        )
        step = 1
        while len(rows) > step * _PAGE:
            step *= _PAGE
        for at in rows[::step]:
            name = names[at]
            if step > 1:
                title = f"{name} … {names[min(at + step, rows.stop) - 1]}"
                yield Node(title, self.value, self.path, self.depth + 1, range(at, at + step))
            else:
                title = f"[{name}]" if isinstance(name, int) else str(name)
                yield Node(title, self.value[name], (*self.path, name), self.depth + 1)


def _time_text(value: Message) -> str:
    found = timestamp_of({"stamp": value}) if len(value) == 2 else None
    return "" if found is None or found == NO_TIMESTAMP else seconds_text(found)


def _root(message: Message) -> Node:
    return Node("", message, depth=-1)


def outline(message: Message, opened: Collection[str]) -> list[Node]:
    lines = []
    pending = list(_root(message).children())[::-1]
    while pending:
        node = pending.pop()
        lines.append(node)
        if node.size and node.key in opened:
            pending += list(node.children())[::-1]
    return lines


def usually_open(message: Message) -> set[str]:
    """The outer sub-messages and lists of them, as far as they fit. Arrays stay closed."""
    opened = set()
    pending = deque(_root(message).children())
    lines = len(pending)
    while pending:
        node = pending.popleft()
        listed = isinstance(node.value, list) and node.size and isinstance(node.value[0], dict)
        nested = isinstance(node.value, dict) and not _time_text(node.value)
        if (listed or nested) and lines + node.size <= _OPEN_LINES:
            opened.add(node.key)
            lines += node.size
            pending += node.children()
    return opened
