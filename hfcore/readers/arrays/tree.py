"""What HDF5, Zarr and NumPy files have in common: named arrays in groups, with attributes."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, SampleError
from hfcore.readers.base import natural

MAX_DEPTH = 32
MAX_ARRAYS = 20_000
"""In one recording or episode."""
MAX_ATTRIBUTE_ITEMS = 4096
_MANY = 32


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

    def _stacked(self, key: str) -> _Stacked | None:
        """A group with a numbered image in each array, as one array."""
        names = self.names(key)
        numbered = len(names) > 1 and len({re.sub(r"[\d.]+$", "#", name) for name in names}) == 1
        first = self.array(joined(key, names[0])) if numbered else None
        if first is None:
            return None
        shape = first.shape
        coloured = len(shape) == 3 and shape[2] in (1, 3, 4) and first.dtype == np.uint8
        # A few numbered tables are sensors, and not the frames of one.
        grey = len(shape) == 2 and (len(names) >= _MANY or names[0].isdecimal())
        if not (coloured or grey) or min(shape[:2]) < 16:
            return None
        return _Stacked(self, [joined(key, name) for name in sorted(names, key=natural)], first)

    def walk(self, key: str, skipped: dict[str, str]) -> Iterator[Entry]:
        """Every array at or under `key`. Those that cannot be used go in `skipped`, with why."""
        pending: list[tuple[str, tuple[object, ...]]] = [(key, ())]
        for _ in range(2 * MAX_ARRAYS):
            if not pending:
                return
            at, above = pending.pop()
            if len(above) > MAX_DEPTH:
                raise HyperframeError(
                    f"its groups nest deeper than {MAX_DEPTH} levels. Flatten them.", path=self.path
                )
            try:
                data = self.array(at)
                data = self._stacked(at) if data is None else data
                if data is not None:
                    yield Entry(at, data, self.attributes(at))
                elif (group := self.identity(at)) not in above:
                    pending += [(joined(at, n), (*above, group)) for n in reversed(self.names(at))]
            except SkippedError as cause:
                skipped[at] = str(cause)
        raise HyperframeError(
            f"it has over {MAX_ARRAYS:,} arrays. Stack the samples of a sensor in one.",
            path=self.path,
        )


class _Stacked:
    def __init__(self, tree: Tree, keys: list[str], first: Any) -> None:
        self._tree, self._keys = tree, keys
        self.shape, self.dtype = (len(keys), *first.shape), first.dtype

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return np.stack([self[at] for at in range(len(self._keys))[index]])
        try:
            data = self._tree.array(self._keys[index])
        except SkippedError as cause:
            raise SampleError(f"{self._keys[index]} cannot be read: {cause}.") from cause
        if data is None or data.shape != self.shape[1:]:
            raise SampleError(f"{self._keys[index]} differs in shape from the first image.")
        return data[:]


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
