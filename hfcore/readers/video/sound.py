"""Reading a video's audio track as a loudness signal, and as a waveform."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import reading, refusal
from hfcore.model.channel import Channel, assemble
from hfcore.model.layout import describe
from hfcore.model.samples import DeferredSamples
from hfcore.model.sound import MAX_SAMPLES, MAX_VALUES, DecodedSound, Sound
from hfcore.model.source_file import WatchedGrowingFile, held_if_possible
from hfcore.model.timebase import Timebase
from hfcore.readers.video.probe import open_container
from hfcore.timing.units import SECOND, Array

RATE = 200
MAX_HOURS = 240
_JUMP_SECONDS = 0.003
"""Containers round their times, so samples are counted unless their time is off by more."""
_COLUMNS = {1: ["sound"], 2: ["left", "right"]}


def _frames(file: WatchedGrowingFile, start_ns: int) -> Generator[tuple[float, Any]]:
    """Each decoded audio frame, after its time in seconds from `start_ns`."""
    import av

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
                if position is None or (
                    stated is not None and abs(stated - position) > _JUMP_SECONDS
                ):
                    position = stated or 0.0
                yield position, frame
                position += frame.samples / frame.sample_rate
    file.check()


def _values(frame: Any) -> Array:
    """A column for each audio channel, with full scale as 1."""
    samples = frame.to_ndarray()
    values: Array = samples.astype(np.float64)
    if samples.dtype.kind in "iu":
        half = 2.0 ** (8 * samples.itemsize - 1)
        values = (values - half if samples.dtype.kind == "u" else values) / half
    return values.T if frame.format.is_planar else values.reshape(frame.samples, -1)


def _loudness(file: WatchedGrowingFile, start_ns: int, count: int) -> Array:
    energy, weight = np.zeros(count), np.zeros(count)
    for position, frame in _frames(file, start_ns):
        power = (_values(frame) ** 2).mean(axis=1)
        seconds = position + (np.arange(len(power)) + 0.5) / frame.sample_rate
        bins = np.floor(seconds * RATE).astype(np.int64)
        inside = (bins >= 0) & (bins < count)
        if inside.any():
            first = int(bins[inside][0])
            sums = np.bincount(bins[inside] - first, power[inside])
            energy[first : first + len(sums)] += sums
            weight[first : first + len(sums)] += np.bincount(bins[inside] - first)
    return np.sqrt(energy / np.maximum(weight, 1)).astype(np.float32)[:, None]


def _resampled(
    frames: Iterator[tuple[float, Any]], layout: str, rate: int
) -> Iterator[tuple[int, Array]]:
    """Runs of samples at `rate`, each after the number of its first sample."""
    import av

    gaps = 0
    expected = 0.0

    def run_of(item: tuple[float, Any]) -> tuple[object, ...]:
        """It changes at a gap, and where the stream changes its form."""
        nonlocal gaps, expected
        position, frame = item
        gaps += abs(position - expected) > _JUMP_SECONDS / 2
        expected = position + frame.samples / frame.sample_rate
        return gaps, frame.sample_rate, frame.layout.name, frame.format.name

    for _, run in groupby(frames, run_of):
        position, first = next(run)
        at = round(position * rate)
        resampler = av.AudioResampler("flt", layout, rate)
        for frame in chain([first], (frame for _, frame in run), [None]):
            for part in resampler.resample(frame):
                yield at, part.to_ndarray().reshape(part.samples, -1)
                at += part.samples


@dataclass(frozen=True)
class _Track(Sound):
    file: WatchedGrowingFile
    start_ns: int
    """The time of its first sample in the file."""
    shift_ns: int
    """From the file's clock to the recording's."""

    def decode(self, start_ns: int, stop_ns: int) -> DecodedSound:
        zero_ns = self.start_ns + self.shift_ns
        start, stop = (start_ns - zero_ns) / SECOND, (stop_ns - zero_ns) / SECOND
        frames = _frames(self.file, self.start_ns)
        with closing(frames), reading(self.file.path, "a sound"):
            first = next(frames, None)
            if first is None:
                raise refusal(self.file.path, "its sound cannot be decoded. Convert it to WAV.")
            recorded, layout = first[1].sample_rate, first[1].layout
            width = len(layout.channels)
            most = min(MAX_SAMPLES, MAX_VALUES // width)
            rate = max(recorded // math.ceil((stop - start) * recorded / most), 1)
            low, high = round(start * rate), round(stop * rate)
            values = np.full((high - low, width), np.nan, np.float32)
            for at, part in _resampled(chain([first], frames), layout.name, rate):
                if at >= high:
                    break
                kept = part[max(low - at, 0) : high - at]
                values[max(at - low, 0) :][: len(kept)] = kept
        self.file.check()
        columns = _COLUMNS.get(width) or [f"sound {n + 1}" for n in range(width)]
        return DecodedSound(values, columns, rate, recorded, zero_ns + round(low * SECOND / rate))


def loudness(path: Path, start_ns: int, stop_ns: int, shift_ns: int) -> Channel | None:
    """The root mean square of each 5 ms window, with its timestamp at the window's middle."""
    count = (stop_ns - start_ns) * RATE // SECOND
    if not 0 < count <= MAX_HOURS * 3600 * RATE:
        return None
    file = held_if_possible(path)
    samples = DeferredSamples(count, (1,), np.float32, lambda: _loudness(file, start_ns, count))
    timebase = Timebase.at_rate(count, RATE, shift_ns + start_ns + SECOND // RATE // 2)
    channel = assemble(samples, timebase, describe(samples, "signal", columns=["loudness"]))
    return channel._with(sound=_Track(file, start_ns, shift_ns))
