"""C3D motion capture: markers, analog channels and events."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.errors import HyperframeError, Progress
from hfcore.model.channel import Channel
from hfcore.model.columns import tidy_unit
from hfcore.model.finding import assumed, unreadable
from hfcore.model.frame import Hyperframe
from hfcore.model.timebase import Timebase
from hfcore.readers.base import Options, Reader, frame_of, head_of
from hfcore.readers.devices.parts import (
    Event,
    cut_short,
    no_samples,
    require_size,
    signal_on,
    with_events,
)
from hfcore.timing.units import SECOND, Array, counted, decimal_ns

SUFFIXES = (".c3d",)
_BEGINNING = re.compile(rb"[^\0]\x50")
"""The number of the block that holds the parameters, and the format's key."""
_BLOCK_BYTES = 512
_MODEL_OUTPUTS = {"ANGLE": "deg", "FORCE": "N", "MOMENT": "Nmm", "POWER": "W", "SCALAR": ""}
"""Kinds of computed vector that are stored among the markers, with their usual units."""
_FRAMES_PER_REPORT = 1024


def _listed(file: Any, name: str, read: Callable[[Any], Any]) -> list[Any]:
    """A parameter's values. After the 255th, they go on in `NAME2`, `NAME3` and so on."""
    values: list[Any] = []
    for number in count(1):
        parameter = file.get(name if number == 1 else f"{name}{number}")
        if parameter is None:
            break
        if parameter.bytes:
            parameter.dimensions = parameter.dimensions or [1]  # A lone value has none.
            values += np.ravel(read(parameter)).tolist()
    return values


def _texts(file: Any, name: str) -> list[str]:
    return [text.strip(" \0") for text in _listed(file, name, lambda p: p.string_array)]


def _floats(file: Any, name: str) -> list[float]:
    return _listed(file, name, lambda parameter: parameter.float_array)


def _padded(values: list[Any], length: int, fill: Any) -> list[Any]:
    return [*values, *[fill] * length][:length]


def _labels(file: Any, group: str, length: int) -> list[str]:
    """A distinct name for each point or analog channel."""
    names: dict[str, None] = {}
    for number, label in enumerate(_padded(_texts(file, f"{group}:LABELS"), length, ""), 1):
        name = label or str(number)
        while name in names:
            name += f" #{number}"
        names[name] = None
    return list(names)


def _open(stream: BinaryIO) -> Any:
    import c3d

    class File(c3d.Reader):  # type: ignore[misc]
        """Takes a frame's layout from the header, and so opens files with rates like 59.94 Hz."""

        def _check_metadata(self) -> None:
            header = self.header
            if not 0 < self.point_rate < np.inf:
                raise MalformedError("it states no frame rate")
            analog_values = self.analog_used * self.analog_per_frame
            if (self.point_used, analog_values) != (header.point_count, header.analog_count):
                raise MalformedError("its header and parameters disagree on the size of a frame")

        point_used = property(lambda self: int(super().point_used))
        analog_used = property(lambda self: int(super().analog_used))
        analog_per_frame = property(
            lambda self: self.header.analog_count // max(self.analog_used, 1)
        )

        def get_analog_transform_parameters(self) -> tuple[float, Array, Array]:
            integers = "uint_array" if self.analog_format_unsigned else "int_array"

            def offsets_in(offsets: Any) -> Any:
                are_floats = offsets.bytes_per_element == 4
                return offsets.float_array if are_floats else getattr(offsets, integers)

            (common,) = _padded(_floats(self, "ANALOG:GEN_SCALE"), 1, 1.0)
            scales = _padded(_floats(self, "ANALOG:SCALE"), self.analog_used, 1.0)
            offsets = _padded(_listed(self, "ANALOG:OFFSET", offsets_in), self.analog_used, 0)
            return common, np.array(scales), np.array(offsets)

    return File(stream)


def _frames(file: Any, file_bytes: int, progress: Progress) -> tuple[Array, Array]:
    """The points, which are NaN where they were not seen, and the analog samples."""
    frame_words = 4 * file.point_used + file.header.analog_count
    if not frame_words:
        raise no_samples("markers or analog channels")
    frame_bytes = frame_words * (4 if file.point_scale < 0 else 2)
    room = (file_bytes - (file.header.data_block - 1) * _BLOCK_BYTES) // frame_bytes
    total = min(int(file.last_frame) - int(file.first_frame) + 1, room)
    if total <= 0:
        raise no_samples("frames")
    points = np.empty((total, file.point_used, 4), np.float32)
    analog = np.empty((total, file.analog_per_frame, file.analog_used), np.float32)
    for row, (_, seen, samples) in zip(range(total), file.read_frames(copy=False), strict=False):
        points[row] = seen[:, :4]
        analog[row] = samples.T.reshape(analog.shape[1:])
        if row % _FRAMES_PER_REPORT == 0:
            progress(row, total)
    positions = np.where(points[:, :, 3:] < 0, np.nan, points[:, :, :3])
    return positions, analog.reshape(total * file.analog_per_frame, file.analog_used)


def _markers(file: Any, positions: Array, timebase: Timebase) -> Channel:
    names = _labels(file, "POINT", file.point_used)
    (length_unit,) = _padded(_texts(file, "POINT:UNITS"), 1, "")
    units = dict.fromkeys(names, length_unit)
    for kind, usual in _MODEL_OUTPUTS.items():
        (unit,) = _padded(_texts(file, f"POINT:{kind}_UNITS"), 1, usual)
        units |= dict.fromkeys(_texts(file, f"POINT:{kind}S"), unit)
    return signal_on(
        timebase,
        positions.reshape(len(positions), -1),
        [f"{name}.{axis}" for name in names for axis in "xyz"],
        [tidy_unit(units[name]) for name in names for _ in "xyz"],
        {name: range(3 * at, 3 * at + 3) for at, name in enumerate(names)},
    )


def _events(file: Any) -> list[Event]:
    """Their times count from frame 1, even where the file starts later."""
    times = _floats(file, "EVENT:TIMES")
    seconds = [60 * minutes + rest for minutes, rest in zip(times[::2], times[1::2], strict=False)]
    if (used := file.get("EVENT:USED")) is not None:
        seconds = seconds[: used.uint16_value]
    contexts, labels = (
        _padded(_texts(file, f"EVENT:{name}"), len(seconds), "") for name in ("CONTEXTS", "LABELS")
    )
    texts = [f"{context} {label}" for context, label in zip(contexts, labels, strict=True)]
    header = file.header
    found = [
        *zip(seconds, texts, strict=True),
        *zip(header.event_timings, header.event_labels, strict=True),
    ]
    # A float32 has seven digits. More would put an event just beside its frame.
    return sorted(
        Event(decimal_ns(f"{t:.7g}"), 0, text.strip(" \0") or "event") for t, text in found
    )


def _read(path: Path, options: Options) -> Hyperframe:
    require_size(path)
    if not _BEGINNING.match(head_of(path, 2)):
        raise HyperframeError(
            "it is not a C3D file. Check that it is the right file.", code="other_format"
        )
    with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        try:
            file = _open(stream)
            positions, analog = _frames(file, path.stat().st_size, options.progress)
            return _frame(path, file, positions, analog)
        except (AssertionError, AttributeError, LookupError, NameError, TypeError) as error:
            raise MalformedError("its parameters break the format's rules") from error


def _frame(path: Path, file: Any, positions: Array, analog: Array) -> Hyperframe:
    rate = float(f"{file.point_rate:.7g}")
    first_ns = round(max(int(file.first_frame) - 1, 0) * SECOND / rate)
    channels = {}
    findings = []
    if file.point_used:
        timebase = Timebase.at_rate(len(positions), rate, first_ns)
        channels["markers"] = _markers(file, positions, timebase)
        if np.isnan(positions).any():
            message = "markers has NaN where the file marks a point as not seen."
            findings.append(assumed("markers", message, code="absent_values"))
    if analog.size:
        timebase = Timebase.at_rate(len(analog), rate * file.analog_per_frame, first_ns)
        names = _labels(file, "ANALOG", file.analog_used)
        units = [tidy_unit(unit) for unit in _padded(_texts(file, "ANALOG:UNITS"), len(names), "")]
        channels["analog"] = signal_on(timebase, analog, names, units)
    if len(positions) < (stated := int(file.last_frame) - int(file.first_frame) + 1):
        findings.append(cut_short(path, len(positions), stated, "frame"))
    if rotations := _texts(file, "ROTATION:LABELS"):
        message = f"{path.name} is read without its {counted(len(rotations), 'segment rotation')}."
        findings.append(unreadable(None, message, code="left_out", count=len(rotations)))
    return with_events(frame_of(channels, {"format": "C3D"}, findings), _events(file))


def _detect(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in SUFFIXES


READER = Reader("a C3D file", _detect, _read)
