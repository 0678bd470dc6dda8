"""Decoding video that a log stores as one packet per message."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.model.samples import Shape
from hfcore.readers.video.frames import MAX_PIXELS, FrameSamples, VideoFrames

MAX_KEYFRAME_DISTANCE = 3000
_CODECS = {"h264": "h264|avc|x264", "hevc": "h265|hevc|x265", "vp9": "vp9", "av1": "av1"}
_UNIT_START = re.compile(b"\0\0\1(.)", re.DOTALL)


def codec_named(form: str) -> str | None:
    text = form.lower().replace(".", "")
    return next((codec for codec, names in _CODECS.items() if re.search(names, text)), None)


def is_keyframe(codec: str, data: bytes) -> bool:
    if not data:
        return False
    if codec == "vp9":
        # The marker and profile come first, then "show an existing frame" and "not a keyframe".
        return not data[0] & (0b0110 if data[0] & 0x30 == 0x30 else 0b1100)
    if codec == "av1":
        # A keyframe starts with a sequence header, after an optional two-byte temporal delimiter.
        first = 2 if data[0] >> 3 & 15 == 2 else 0
        return len(data) > first and data[first] >> 3 & 15 == 1
    units = (found[1][0] for found in _UNIT_START.finditer(data[:4096]))
    if codec == "h264":
        return any(unit & 31 in (5, 7) for unit in units)
    return any(16 <= unit >> 1 & 63 <= 21 or unit >> 1 & 63 == 33 for unit in units)


class PacketFrames(VideoFrames):
    reordering = 16

    def __init__(self, codec: str, count: int, packet: Callable[[int], bytes]) -> None:
        super().__init__(object())
        self._codec, self.count, self.packet = codec, count, packet
        self._known = bytearray(count)
        """0 until a packet is looked at, then 1 for a keyframe and 2 for any other."""

    def _is_key(self, index: int) -> bool:
        if not self._known[index]:
            self._known[index] = 2
            with suppress(SampleError):
                self._known[index] -= is_keyframe(self._codec, self.packet(index))
        return self._known[index] == 1

    def first_key(self) -> int | None:
        return next(filter(self._is_key, range(min(self.count, MAX_KEYFRAME_DISTANCE))), None)

    def key_before(self, index: int) -> int:
        earlier = range(index, max(index - MAX_KEYFRAME_DISTANCE, -1), -1)
        key = next(filter(self._is_key, earlier), None)
        if key is None:
            raise SampleError("The recording began after this image's keyframe.")
        return key

    def has_parameter_sets(self, key: int) -> bool:
        """Whether a keyframe decodes by itself. Some encoders send them only with the first."""
        units = [found[1][0] for found in _UNIT_START.finditer(self.packet(key)[:4096])]
        if self._codec == "h264":
            return any(unit & 31 == 7 for unit in units)
        return self._codec != "hevc" or any(unit >> 1 & 63 == 33 for unit in units)

    def decode_from(self, key: int, first_wanted: int = 0) -> Iterator[tuple[int, Any]]:
        import av

        names = ["libdav1d"] if self._codec == "av1" and "libdav1d" in av.codecs_available else []
        decoder = av.CodecContext.create([*names, self._codec][0], "r")
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
        first = self.first_key()
        # Some encoders send their parameter sets only once, with the first keyframe.
        opening = [first] if first is not None and first < key and "h" in self._codec else []
        for numbers in (opening, range(key, self.count), [None]):
            for number in numbers:
                try:
                    packet = None if number is None else av.Packet(self.packet(number) or b"\0")
                    if packet is not None:
                        packet.pts = number
                    frames = decoder.decode(packet)
                except (SampleError, av.FFmpegError):
                    continue
                yield from ((f.pts, f) for f in frames if f.pts is not None and f.pts >= key)


class VideoSamples(FrameSamples):
    """A video's images, which can be told apart by their packets without being decoded."""

    frames: PacketFrames

    def __init__(self, frames: PacketFrames, shape: Shape, dtype: Any) -> None:
        self.frames = frames
        self.shape = shape
        self.dtype = np.dtype(dtype)

    def __len__(self) -> int:
        return self.frames.count

    def content(self, index: int) -> bytes | None:
        return self.frames.packet(index)
