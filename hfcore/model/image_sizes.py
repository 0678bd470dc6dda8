"""Reading an image's size, after a JPEG's EXIF rotation, from its header alone."""

from __future__ import annotations

import re
import struct
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_EXIF_ORIENTATION = 0x0112
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_WITHOUT_LENGTH = {0x00, 0x01, 0xFF, *range(0xD0, 0xDA)}
_JPEG_2000_START = b"\xff\x4f\xff\x51"
_TIFF_WIDTH = 256
_TIFF_HEIGHT = 257
_TIFF_INTEGERS = {1: "B", 3: "H", 4: "I", 6: "B", 8: "H", 16: "Q"}
_NETPBM = re.compile(rb"P[1-6fF](?:\s|#.*\n)+(\d+)(?:\s|#.*\n)+(\d+)")
_HEAD_BYTES = 4096

Size = tuple[int, int]


def _exif_swaps_axes(tiff: bytes) -> bool:
    order = "<" if tiff.startswith(b"II") else ">"
    (start,) = struct.unpack_from(order + "I", tiff, 4)
    (count,) = struct.unpack_from(order + "H", tiff, start)
    entries = (struct.unpack_from(order + "H6xH", tiff, start + 2 + 12 * n) for n in range(count))
    return any(tag == _EXIF_ORIENTATION and value >= 5 for tag, value in entries)


def _jpeg_size(file: BinaryIO) -> Size | None:
    file.seek(2)
    swapped = False
    # Decoders skip stray bytes and padding before a marker.
    previous = b""
    while byte := file.read(1):
        if previous != b"\xff" or byte[0] in _JPEG_WITHOUT_LENGTH:
            previous = byte
            continue
        previous = b""
        (length,) = struct.unpack(">H", file.read(2))
        body = file.read(max(length - 2, 0))
        if byte[0] in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", body, 1)
            return (height, width) if swapped else (width, height)
        if body.startswith(b"Exif\0\0"):
            with suppress(struct.error):
                swapped = _exif_swaps_axes(body[6:])
    return None


def _tiff_size(file: BinaryIO, head: bytes) -> Size | None:
    order = "<" if head.startswith(b"II") else ">"
    big = b"+" in head[2:4]
    offset, counter, entry = ("8xQ", "Q", "HH8x8s") if big else ("4xI", "H", "HH4x4s")
    file.seek(struct.unpack_from(order + offset, head)[0])
    (count,) = struct.unpack(order + counter, file.read(struct.calcsize(order + counter)))
    entries = file.read(min(count, 2**16) * struct.calcsize(order + entry))
    sizes: dict[int, int] = {}
    for tag, kind, value in struct.iter_unpack(order + entry, entries):
        if tag in (_TIFF_WIDTH, _TIFF_HEIGHT):
            (number,) = struct.unpack_from(order + _TIFF_INTEGERS.get(kind, "I"), value)
            sizes.setdefault(tag, number)
    return (sizes[_TIFF_WIDTH], sizes[_TIFF_HEIGHT]) if len(sizes) == 2 else None


def _webp_size(head: bytes) -> Size:
    if head[12:16] == b"VP8X":
        return int.from_bytes(head[24:27], "little") + 1, int.from_bytes(head[27:30], "little") + 1
    if head[12:16] == b"VP8L":
        bits = int.from_bytes(head[21:25], "little")
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", head, 26)
    return width & 0x3FFF, height & 0x3FFF


def _size_in(file: BinaryIO) -> Size | None:
    head = file.read(_HEAD_BYTES)
    if head.startswith(b"\xff\xd8"):
        return _jpeg_size(file)
    if head.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return _tiff_size(file, head)
    if head.startswith(b"RIFF"):
        return _webp_size(head)
    if head.startswith(b"\x89PNG"):
        width, height = struct.unpack_from(">II", head, 16)
    elif head.startswith(b"BM"):
        first_version = head[14:15] == b"\x0c"
        width, height = struct.unpack_from("<HH" if first_version else "<ii", head, 18)
    elif head.startswith(b"GIF8"):
        width, height = struct.unpack_from("<HH", head, 6)
    elif found := _NETPBM.match(head):
        width, height = map(int, found.groups())
    elif head[4:8] == b"ftyp" and b"ispe" in head:
        width, height = struct.unpack_from(">II", head, head.index(b"ispe") + 8)
    elif _JPEG_2000_START in head:
        width, height = struct.unpack_from(">II", head, head.index(_JPEG_2000_START) + 8)
    else:
        return None
    return width, abs(height)


def declared_size(file: BinaryIO) -> Size | None:
    """Width and height; `None` for an unknown format or a damaged header."""
    try:
        return _size_in(file)
    except (OSError, struct.error, OverflowError, ValueError):
        return None


def stored_size(path: Path) -> Size | None:
    with suppress(OSError), path.open("rb") as file:
        return declared_size(file)
    return None
