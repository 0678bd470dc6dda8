"""Reading a video's audio track as a loudness signal."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import numpy as np

from hfcore.errors import reading
from hfcore.model.channel import Channel, assemble
from hfcore.model.layout import describe
from hfcore.model.samples import DeferredSamples
from hfcore.model.source_file import WatchedGrowingFile, held_if_possible
from hfcore.model.timebase import Timebase
from hfcore.readers.video.probe import open_container
from hfcore.timing.units import SECOND, Array

RATE = 200
MAX_HOURS = 240


def _loudness(file: WatchedGrowingFile, start_ns: int, count: int) -> Array:
    import av

    energy, weight = np.zeros(count), np.zeros(count)
    with reading(file.path, "a video"):
        container = open_container(file.path_or_stream())
    with suppress(av.FFmpegError, OSError), container:
        position = None
        for packet in container.demux(container.streams.audio[0]):
            frames = []
            with suppress(av.FFmpegError):
                frames = packet.decode()
            for frame in frames:
                stated = None if frame.time is None else frame.time - start_ns / SECOND
                # Containers round their times, so samples are counted unless there is a real gap.
                if position is None or (stated is not None and abs(stated - position) > 0.003):
                    position = stated or 0.0
                power = _power(frame.to_ndarray(), frame.format.is_planar, frame.samples)
                seconds = position + (np.arange(len(power)) + 0.5) / frame.sample_rate
                bins = np.floor(seconds * RATE).astype(np.int64)
                inside = (bins >= 0) & (bins < count)
                if inside.any():
                    first = int(bins[inside][0])
                    sums = np.bincount(bins[inside] - first, power[inside])
                    energy[first : first + len(sums)] += sums
                    weight[first : first + len(sums)] += np.bincount(bins[inside] - first)
                position += len(power) / frame.sample_rate
    file.check()
    return np.sqrt(energy / np.maximum(weight, 1)).astype(np.float32)[:, None]


def _power(samples: Array, planar: bool, count: int) -> Array:
    """The mean square over the channels, with full scale as 1."""
    values = samples.astype(np.float64)
    if samples.dtype.kind in "iu":
        half = 2.0 ** (8 * samples.itemsize - 1)
        values = (values - half if samples.dtype.kind == "u" else values) / half
    power: Array = (values**2).mean(0) if planar else (values.reshape(count, -1) ** 2).mean(1)
    return power


def loudness(path: Path, start_ns: int, stop_ns: int, shift_ns: int) -> Channel | None:
    """The root mean square of each 5 ms window, with its timestamp at the window's middle."""
    count = (stop_ns - start_ns) * RATE // SECOND
    if not 0 < count <= MAX_HOURS * 3600 * RATE:
        return None
    file = held_if_possible(path)
    samples = DeferredSamples(count, (1,), np.float32, lambda: _loudness(file, start_ns, count))
    timebase = Timebase.at_rate(count, RATE, shift_ns + start_ns + SECOND // RATE // 2)
    return assemble(samples, timebase, describe(samples, "signal", columns=["loudness"]))
