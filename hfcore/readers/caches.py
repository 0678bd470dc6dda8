"""The readers' caches: a size-limited one in memory, and one on disk."""

from __future__ import annotations

import json
import math
import mmap
import os
import secrets
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from hfcore.model.lru_cache import LruCache as LruCache
from hfcore.storage.files import digest, remove, user_folder
from hfcore.timing.units import Array

DISK_BYTES = 8 * 2**30
_VERSION = 1
_HEAD = struct.Struct("<8sQ24s")
_SIZE_FILE = ".bytes"
_MAGIC = b"hfcache\n"
_SMALLEST_MAP = 2**18
"""A map keeps its file open, and a log may have more small topics than a process may open files."""


def identity(paths: Iterable[Path]) -> str:
    """A key that changes whenever one of these files does."""
    stats = [(str(path), path.stat()) for path in paths]
    return digest(_VERSION, [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats])


def place_for(name: str) -> Path:
    return user_folder("cache") / "readers" / name


def recall(name: str, verify: bool = True) -> tuple[Any, list[Array]] | None:
    """The JSON document and memory-mapped arrays cached as `name`; `None` if absent or damaged."""
    try:
        with place_for(name).open("rb") as file:
            data = contents_of(file)
        magic, length, text_digest = _HEAD.unpack_from(data)
        text = bytes(data[_HEAD.size : _HEAD.size + length])
        if magic != _MAGIC or text_digest != digest(text).encode():
            return None
        document, shapes = json.loads(text)
        at = _HEAD.size + length
        arrays = []
        for dtype, shape, check in shapes:
            array = np.frombuffer(data, dtype, math.prod(shape), at).reshape(shape)
            if verify and _checksum(array) != check:
                return None
            arrays.append(array)
            at += array.nbytes + -array.nbytes % 8
    except (OSError, ValueError, struct.error):
        return None
    with suppress(OSError):
        os.utime(place_for(name))
    return document, arrays


def contents_of(file: IO[bytes]) -> Any:
    """A file's bytes, which may be changed without changing it."""
    if os.fstat(file.fileno()).st_size < _SMALLEST_MAP:
        file.seek(0)
        return bytearray(file.read())
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def _checksum(array: Array) -> int:
    data = array.reshape(-1).view(np.uint8)
    words = len(data) // 8 * 8
    return int(data[:words].view(np.uint64).sum()) + int(data[words:].sum())


def remember(name: str, document: Any, arrays: Sequence[Array], tidy: bool = True) -> list[Array]:
    """Cache a JSON document and arrays on disk. Without `tidy`, the caller will `prune`.

    Returns the arrays memory-mapped, or as given if they could not be cached.
    """
    arrays = [np.ascontiguousarray(array) for array in arrays]
    shapes = [(array.dtype.str, array.shape, _checksum(array)) for array in arrays]
    text = json.dumps([document, shapes]).encode()
    text += b" " * (-len(text) % 8)
    # It need not be on the disk before it is renamed, because its checksums show a loss.
    temporary = place_for(f"{name}.{secrets.token_hex(4)}.partial")
    try:
        temporary.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("xb") as file:
            file.write(_HEAD.pack(_MAGIC, len(text), digest(text).encode()) + text)
            for array in arrays:
                file.write(array.reshape(-1).view(np.uint8).data)
                file.write(bytes(-array.nbytes % 8))
        temporary.replace(place_for(name))
    except OSError:
        with suppress(OSError):
            temporary.unlink()
        return arrays
    if tidy:
        prune(keep=name)
    kept = recall(name, verify=False)
    return kept[1] if kept else arrays


def note_size(folder: Path, size: int) -> None:
    """For an entry that is a folder, so that pruning need not visit its many files."""
    (folder / _SIZE_FILE).write_text(str(size))


def _folder_bytes(folder: Path) -> int:
    with suppress(OSError, ValueError):
        return int((folder / _SIZE_FILE).read_text())
    return 0


def prune(keep: str) -> None:
    """Remove the least recently used entries until the rest fit in `DISK_BYTES`."""
    with suppress(OSError):
        entries = [(path.stat(), path) for path in place_for(keep).parent.iterdir()]
        total = 0
        for stat, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            total += _folder_bytes(path) if path.is_dir() else stat.st_size
            if total > DISK_BYTES and path.name != keep and not path.name.startswith("."):
                remove(path)
