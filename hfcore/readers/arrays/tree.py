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
from hfcore.storage.limits import MemoryBudget
from hfcore.text.sorting import natural

MAX_DEPTH = 32
MAX_ARRAYS = 20_000
"""The limit for one recording or episode."""
MAX_ATTRIBUTE_ITEMS = 4096
_MIN_GREY_FRAMES = 32


class SkippedError(HyperframeError):
    """One entry cannot be used. The message gives only the cause, without the entry's name."""


@dataclass(frozen=True, eq=False)
class Entry:
    key: str
    data: Any
    """An array-like object that has `shape` and `dtype` and can be sliced along its first axis."""
    attributes: dict[str, Any]


class Tree(ABC):
    """A hierarchy of arrays. A key is a path without a leading slash; the root's key is empty."""

    format: str

    def __init__(self, path: Path, follow_links: bool) -> None:
        self.path, self.follow_links = path, follow_links
        self.budget = MemoryBudget(path)
        self.losses: dict[str, str] = {}
        """By key, the end of a sentence on what an array lacks. `array` fills it."""

    @abstractmethod
    def names(self, key: str) -> list[str]:
        """The names of a group's members. An array has none."""

    @abstractmethod
    def attributes(self, key: str) -> dict[str, Any]: ...

    @abstractmethod
    def array(self, key: str) -> Any:
        """The array at `key`, or `None` for a group. Raises `SkippedError` if it cannot be used."""

    def identity(self, key: str) -> object:
        """A value that is equal for any two keys that lead to the same group."""
        return key

    def _stacked_images(self, key: str) -> _StackedImages | None:
        """A group whose arrays are numbered images, as one array; `None` for any other group."""
        names = self.names(key)
        numbered = len(names) > 1 and len({re.sub(r"[\d.]+$", "#", name) for name in names}) == 1
        first = self.array(joined(key, names[0])) if numbered else None
        if first is None:
            return None
        shape = first.shape
        coloured = len(shape) == 3 and shape[2] in (1, 3, 4) and first.dtype == np.uint8
        # A few numbered 2-D arrays are separate sensors, not the frames of one camera.
        grey = len(shape) == 2 and (len(names) >= _MIN_GREY_FRAMES or names[0].isdecimal())
        if not (coloured or grey) or min(shape[:2]) < 16:
            return None
        return _StackedImages(
            self, [joined(key, name) for name in sorted(names, key=natural)], first
        )

    def walk(self, key: str, skipped: dict[str, str]) -> Iterator[Entry]:
        """Yield every array at or under `key`.

        Unusable ones are added to `skipped` with the reason.
        """
        pending: list[tuple[str, tuple[object, ...]]] = [(key, ())]
        for _ in range(2 * MAX_ARRAYS):
            if not pending:
                return
            at, ancestors = pending.pop()
            if len(ancestors) > MAX_DEPTH:
                raise HyperframeError(
                    f"its groups nest deeper than {MAX_DEPTH} levels. Flatten them.", path=self.path
                )
            try:
                data = self.array(at)
                data = self._stacked_images(at) if data is None else data
                if data is not None:
                    yield Entry(at, data, self.attributes(at))
                elif (group := self.identity(at)) not in ancestors:
                    pending += [
                        (joined(at, n), (*ancestors, group)) for n in reversed(self.names(at))
                    ]
            except SkippedError as cause:
                skipped[at] = str(cause)
        raise HyperframeError(
            f"it has over {MAX_ARRAYS:,} arrays. Stack the samples of a sensor in one.",
            path=self.path,
        )


class _StackedImages:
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
    """Convert an attribute to JSON types. Text that holds a JSON object is parsed."""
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
