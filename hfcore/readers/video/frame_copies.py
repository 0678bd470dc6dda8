"""Copies of decoded frames, in memory that returns to the system as each is dropped.

FFmpeg frees none of a decoder's frames until it can free them all, and glibc keeps what each thread
has freed for that thread. Either would more than double the memory of a cache that turns over.
"""

from __future__ import annotations

import mmap
from typing import Any

import numpy as np

from hfcore.timing.units import Array


def _rows_of(plane: Any) -> Array:
    return np.frombuffer(plane, np.uint8).reshape(plane.height, plane.line_size)


def _form_of(frame: Any) -> tuple[Any, ...]:
    colours = frame.format.name, frame.colorspace, frame.color_range
    return frame.width, frame.height, frame.interlaced_frame, colours


class FrameCopy:
    def __init__(self, frame: Any, carrier: Any) -> None:
        self._carrier = carrier
        self._planes: list[Array] = []
        for rows in map(_rows_of, frame.planes):
            memory = mmap.mmap(-1, rows.size, access=mmap.ACCESS_COPY)
            self._planes.append(np.frombuffer(memory, np.uint8).reshape(rows.shape))
            self._planes[-1][:] = rows

    def frame(self) -> Any:
        """A PyAV frame with these pixels. It holds them until another copy's is asked for."""
        for rows, target in zip(self._planes, map(_rows_of, self._carrier.planes), strict=True):
            width = min(len(rows[0]), len(target[0]))
            target[:, :width] = rows[:, :width]
        return self._carrier


class FrameCopier:
    """Keeps one decoded frame to carry the copies' pixels.

    A new frame would not convert to the same colours, because PyAV cannot set its chroma location.
    """

    def __init__(self) -> None:
        self._carrier: Any = None

    def copy(self, frame: Any) -> Any:
        """A `FrameCopy`, or the frame itself if it has a palette or is stored bottom up."""
        if frame.format.has_palette or any(plane.line_size <= 0 for plane in frame.planes):
            return frame
        if self._carrier is None or _form_of(self._carrier) != _form_of(frame):
            frame.make_writable()  # The decoder may still need the pixels that it gave.
            self._carrier = frame
        return FrameCopy(frame, self._carrier)
