"""Decompressing a log's chunks, messages and files, within limits."""

from __future__ import annotations

import bz2
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError, Progress, SampleError, TooLargeError

COMPRESSIONS = ("", "zstd", "lz4", "bz2")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAX_CHUNK_BYTES = 2**31
ALWAYS_UNPACKED_BYTES = 2**28
"""Recorders write chunks of a few megabytes, and larger ones only for a map or the like."""
_MAX_CHUNK_RATIO = 50
"""A chunk may be larger than that if it is this well filled with data. Sensors give 2 to 10."""
_MAX_FILE_RATIO = 1000
"""For a whole file, which is unpacked to the disk. Blank images alone could exceed it."""
_PIECE_BYTES = 2**22
CHUNK_LIMIT = (
    f"{ALWAYS_UNPACKED_BYTES >> 20} MiB, or {_MAX_CHUNK_RATIO} times its packed size up to "
    f"{MAX_CHUNK_BYTES >> 30} GiB"
)


def chunk_limit(stored: int) -> int:
    """How many bytes a chunk or a message of `stored` bytes may unpack to."""
    return min(max(ALWAYS_UNPACKED_BYTES, _MAX_CHUNK_RATIO * stored), MAX_CHUNK_BYTES)


def require_within_limit(stored: int, size: int) -> None:
    if size > chunk_limit(stored):
        raise TooLargeError(f"it unpacks to {size:,} bytes, and the limit is {CHUNK_LIMIT}.")


def is_zstd(data: Any) -> bool:
    return bytes(data[:4]) == ZSTD_MAGIC


def unpack(data: Any, compression: int, size: int) -> Any:
    """Decompress the first `size` bytes of a chunk. A truncated chunk may give fewer."""
    name = COMPRESSIONS[compression]
    if not name:
        return data[:size]
    require_within_limit(len(data), size)
    try:
        if name == "zstd":
            import zstandard

            reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
            return reader.read(size)
        if name == "lz4":
            import lz4.frame

            return lz4.frame.LZ4FrameDecompressor().decompress(data, max_length=size)
        return bz2.BZ2Decompressor().decompress(data, size)
    except Exception as error:
        raise SampleError(f"The chunk is damaged ({error}).") from error


def unzipped(data: Any) -> Any:
    """Decompress a message if it is a zstd frame. ROS 2 bags may compress each message."""
    if not is_zstd(data):
        return data
    import zstandard

    try:
        size = zstandard.frame_content_size(data)
    except zstandard.ZstdError as error:
        raise SampleError(f"The message is damaged ({error}).") from error
    limit = chunk_limit(len(data))
    unpacked = unpack(data, COMPRESSIONS.index("zstd"), size if size >= 0 else limit)
    if size < 0 and len(unpacked) == limit:
        raise TooLargeError(f"it unpacks to more than the limit of {CHUNK_LIMIT}.")
    return unpacked


def unzip_file(path: Path, copy: Path, progress: Progress) -> None:
    """Decompress a whole zstd file."""
    import zstandard

    size = path.stat().st_size
    limit = max(ALWAYS_UNPACKED_BYTES, _MAX_FILE_RATIO * size)
    with path.open("rb") as source, copy.open("wb") as out:
        declared = zstandard.frame_content_size(source.read(32))
        source.seek(0)
        reader = zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True)
        while max(declared, out.tell()) <= limit and (data := reader.read(_PIECE_BYTES)):
            out.write(data)
            progress(source.tell(), size)
        if max(declared, out.tell()) > limit:
            raise HyperframeError(
                f"it unpacks to over {_MAX_FILE_RATIO:,} times its size, which is the limit. "
                "If you trust it, unpack it with `zstd -d`.",
                code="too_large",
            )
