"""What HDF5, Zarr and NumPy files have in common: named arrays in groups, with attributes."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError

MAX_DEPTH = 32
MAX_ARRAYS = 20_000
"""In one recording or episode."""
MAX_ATTRIBUTE_ITEMS = 4096


class SkippedError(HyperframeError):
    """One entry cannot be used. The message is the cause alone."""


@dataclass(frozen=True, eq=False)
class Entry:
    key: str
    data: Any
    """Has `shape` and `dtype`, and slices along its first axis."""
    attributes: dict[str, Any]


class Tree(ABC):
    """A key is a path without a leading slash; the root's is empty."""

    format: str

    def __init__(self, path: Path, follow_links: bool) -> None:
        self.path, self.follow_links = path, follow_links

    @abstractmethod
    def names(self, key: str) -> list[str]:
        """What a group holds; nothing for an array."""

    @abstractmethod
    def attributes(self, key: str) -> dict[str, Any]: ...

    @abstractmethod
    def array(self, key: str) -> Any:
        """`None` for a group. Raises `SkippedError` for an entry that cannot be used."""

    def identity(self, key: str) -> object:
        """Equal for two keys of one group."""
        return key

    def walk(self, key: str, skipped: dict[str, str]) -> Iterator[Entry]:
        """Every array at or under `key`. Those that cannot be used go in `skipped`, with why."""
        pending: list[tuple[str, tuple[object, ...]]] = [(key, ())]
        for _ in range(2 * MAX_ARRAYS):
            if not pending:
                return
            at, above = pending.pop()
            if len(above) > MAX_DEPTH:
                raise HyperframeError(
                    f"{self.path}: its groups nest deeper than {MAX_DEPTH} levels. Flatten them."
                )
            try:
                data = self.array(at)
                if data is not None:
                    yield Entry(at, data, self.attributes(at))
                elif (group := self.identity(at)) not in above:
                    pending += [(joined(at, n), (*above, group)) for n in reversed(self.names(at))]
            except SkippedError as cause:
                skipped[at] = str(cause)
        raise HyperframeError(
            f"{self.path}: it has over {MAX_ARRAYS:,} arrays. Stack the samples of a sensor in one."
        )


def joined(key: str, name: str) -> str:
    return f"{key}/{name}" if key else name


def plain(value: Any, depth: int = 0) -> Any:
    """An attribute in JSON's types. Text that holds a JSON object becomes that object."""
    if isinstance(value, np.ndarray | np.generic):
        if value.size > MAX_ATTRIBUTE_ITEMS:
            return f"<{' × '.join(map(str, value.shape))} values>"
        value = value.astype(str) if value.dtype.kind in "Mmc" else value
        value = value.astype(float) if value.dtype.kind == "f" and value.itemsize > 8 else value
        value = value.tolist()
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str) and value.startswith("{") and depth == 0:
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if depth > MAX_DEPTH:
        return "…"
    if isinstance(value, Mapping):
        return {str(name): plain(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return None
    return value if value is None or isinstance(value, bool | int | float | str) else str(value)
