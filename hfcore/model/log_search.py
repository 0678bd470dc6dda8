"""Reading a long log piece by piece, and choosing its lines by level and text."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hfcore.model.channel import Channel
from hfcore.model.log_lines import SEVERITIES, Line, LineRules
from hfcore.timing.units import Array

BLOCK_MESSAGES = 1024
_STEP_SECONDS = 0.15
"""How long one step reads before the lines so far are shown."""
_LINE_BITS = 32
_LEVELS = list(SEVERITIES)
_SEVERITY_OF_LEVEL = np.array(list(SEVERITIES.values()))


@dataclass(frozen=True)
class LogFilter:
    least_severity: int = 0
    search: str = ""
    """Words that must all be in a line's source or text, in any case."""


def _strings(texts: Sequence[str]) -> Any:
    """Arrow holds them in half the memory, and searches them without Python's lock."""
    import pyarrow as pa

    encoded = [text.encode(errors="replace") for text in texts]
    return pa.array(encoded, pa.large_binary()).view(pa.large_string())


class _Block:
    """The lines of some consecutive messages."""

    def __init__(self, rows: list[int], lines: list[Line]) -> None:
        self.rows = np.array(rows, np.int64)
        self._levels = np.array([_LEVELS.index(line.level) for line in lines], np.uint8)
        self._sources = _strings([line.source for line in lines])
        self._texts = _strings([line.text for line in lines])

    def line(self, at: int) -> Line:
        return Line(_LEVELS[self._levels[at]], self._sources[at].as_py(), self._texts[at].as_py())

    def matching(self, wanted: LogFilter) -> Array:
        import pyarrow.compute as pc

        kept = _SEVERITY_OF_LEVEL[self._levels] >= wanted.least_severity
        for word in wanted.search.split():
            found = (
                pc.match_substring(t, word, ignore_case=True) for t in (self._sources, self._texts)
            )
            kept &= np.asarray(pc.or_(*found))
        return np.flatnonzero(kept)


@dataclass(frozen=True, eq=False)
class FoundLines:
    """The lines that pass a filter, among those that have been read."""

    keys: Array = field(default_factory=lambda: np.empty(0, np.int64))
    """They ascend, and a line keeps its key under every filter."""
    rows: Array = field(default_factory=lambda: np.empty(0, np.int64))
    """Each line's row in the channel."""
    total: int = 0
    """The number of lines that have been read, with those that do not pass."""
    share_read: float = 0.0
    filter: LogFilter = LogFilter()
    has_levels: bool = False
    longest_source: int = 0
    """In characters."""
    blocks: Mapping[int, _Block] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.keys)

    def line(self, index: int) -> Line:
        number, at = divmod(int(self.keys[index]), 1 << _LINE_BITS)
        return self.blocks[number].line(at)


class LogSearch:
    """Keeps the lines that it has read. One thread at a time may use it."""

    def __init__(self, channel: Channel) -> None:
        self._source = channel._message_source()
        self._rules = LineRules(channel)
        self._unread = set(range(-(-len(channel) // BLOCK_MESSAGES)))
        self._blocks: dict[int, _Block] = {}
        self._has_levels = False
        self._longest_source = 0
        self._filter = LogFilter()
        self._matches: dict[int, tuple[Array, Array]] = {}

    def _read(self, number: int) -> None:
        start = number * BLOCK_MESSAGES
        wanted = np.arange(start, min(start + BLOCK_MESSAGES, len(self._source)))
        rows, lines = [], []
        for row, message in zip(
            wanted.tolist(), self._source.each(wanted, self._rules.needed), strict=True
        ):
            for line in self._rules.lines(message):
                rows.append(row)
                lines.append(line)
        self._blocks[number] = _Block(rows, lines)
        self._unread.remove(number)
        self._has_levels |= any(line.level for line in lines)
        self._longest_source = max([self._longest_source, *(len(line.source) for line in lines)])

    def step(self, near_row: int, wanted: LogFilter) -> FoundLines:
        """Read some more, nearest to `near_row` first. Call it until `share_read` is 1."""
        deadline = time.monotonic() + _STEP_SECONDS
        middle = near_row / BLOCK_MESSAGES - 0.5
        for number in sorted(self._unread, key=lambda number: abs(number - middle)):
            self._read(number)
            if time.monotonic() > deadline:
                break
        if wanted != self._filter:
            self._filter = wanted
            self._matches = {}
        for number in self._blocks.keys() - self._matches.keys():
            block = self._blocks[number]
            found = block.matching(wanted)
            self._matches[number] = (number << _LINE_BITS) + found, block.rows[found]
        if not self._blocks:
            return FoundLines(share_read=1.0)
        keys, rows = zip(*(self._matches[number] for number in sorted(self._blocks)), strict=True)
        total = sum(len(block.rows) for block in self._blocks.values())
        share = len(self._blocks) / (len(self._blocks) + len(self._unread))
        return FoundLines(
            np.concatenate(keys),
            np.concatenate(rows),
            total,
            share,
            wanted,
            self._has_levels,
            self._longest_source,
            dict(self._blocks),
        )
