"""Reading an image's size, after EXIF rotation, from the file's header alone."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import BinaryIO

_EXIF_ORIENTATION = 0x0112
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def _exif_swaps_axes(tiff: bytes) -> bool:
    order = "<" if tiff.startswith(b"II") else ">"
    (start,) = struct.unpack_from(order + "I", tiff, 4)
    (count,) = struct.unpack_from(order + "H", tiff, start)
    entries = (struct.unpack_from(order + "H6xH", tiff, start + 2 + 12 * n) for n in range(count))
    return any(tag == _EXIF_ORIENTATION and value >= 5 for tag, value in entries)


def _jpeg_size(file: BinaryIO) -> tuple[int, int] | None:
    file.seek(2)
    swapped = False
    for _ in range(200):
        mark, kind, length = struct.unpack(">BBH", file.read(4))
        if mark != 0xFF or length < 2:
            break
        body = file.read(length - 2)
        if kind in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", body, 1)
            return (height, width) if swapped else (width, height)
        if body.startswith(b"Exif\0\0"):
            swapped = _exif_swaps_axes(body[6:])
    return None


def stored_size(path: Path) -> tuple[int, int] | None:
    """Width and height of a PNG, JPEG or BMP file; `None` for other formats and damaged files."""
    try:
        with path.open("rb") as file:
            head = file.read(26)
            if head.startswith(b"\xff\xd8"):
                return _jpeg_size(file)
        layout, at = (">II", 16) if head.startswith(b"\x89PNG") else ("<ii", 18)
        width, height = struct.unpack_from(layout, head, at)
    except (OSError, struct.error):
        return None
    return (width, abs(height)) if head.startswith((b"\x89PNG", b"BM")) else None
