"""EDF, EDF+ and BDF biosignals: a signal for each rate, and annotations as labels."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.errors import HyperframeError, some_of
from hfcore.model.channel import Channel, in_order
from hfcore.model.columns import tidy_unit
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.model.frame import Hyperframe
from hfcore.model.timebase import Timebase
from hfcore.readers.base import Options, Reader, frame_of, head_of
from hfcore.readers.devices.parts import (
    MAX_BYTES,
    Event,
    cut_short,
    no_samples,
    require_size,
    signal_on,
    text_channel,
    with_events,
)
from hfcore.timing.units import SECOND, Array, datetime_ns, decimal_ns

SUFFIXES = (".edf", ".bdf")
_MAX_BDF_BYTES = 2**29
"""Unpacking 24-bit samples takes about eight times the file's size in memory."""
_HEADER_BYTES = 256
"""The size of the file's header, and of each signal's."""
_EDF, _BDF = b"0       ", b"\xffBIOSEMI"
_START = re.compile(rb"(\d\d\.\d\d\.\d\d){2}")
_START_AT = 168
_RECORD_COUNT = slice(236, 244)
_SIGNAL_COUNT = slice(252, 256)
_RECORD_ONSET = re.compile(rb"[+-]\d+(\.\d*)?")


def _parse(path: Path, head: bytes) -> Any:
    import edfio

    is_bdf = head.startswith(_BDF)
    require_size(path, _MAX_BDF_BYTES if is_bdf else MAX_BYTES)
    data = path.read_bytes()
    try:
        if len(data) < _HEADER_BYTES * (int(head[_SIGNAL_COUNT]) + 1):
            raise EOFError("it ends within its header")
        file = (edfio.read_bdf if is_bdf else edfio.read_edf)(data, header_encoding="latin-1")
        if not all(0 <= signal.sampling_frequency < np.inf for signal in file.signals):
            raise ValueError
    except (ValueError, ArithmeticError, LookupError, NameError) as error:
        raise MalformedError("its header has a number that is not valid") from error
    return file


def _start_ns(file: Any) -> tuple[int, list[Finding]]:
    with suppress(ValueError):
        return datetime_ns(file.startdatetime), []
    with suppress(ValueError):
        time_of_day = datetime_ns(datetime.combine(date(1970, 1, 1), file.starttime))
        message = "The file gives no start date, so its times count from midnight."
        return time_of_day, [assumed(None, message, code="no_start")]
    message = "The file's start time cannot be read, so its times count from zero."
    return 0, [assumed(None, message, "warning", code="no_start")]


def _record_offsets_ns(file: Any) -> Array | None:
    """When each data record starts after the first, if the recording was interrupted."""
    if not file.reserved.startswith(("EDF+D", "BDF+D")) or not file.signals:
        return None
    # edfio has no public way to the onset that begins each record's annotations.
    keeper = next(iter(file._annotation_signals), None)
    records = () if keeper is None else keeper.digital.reshape(file.num_data_records, -1)
    found = [_RECORD_ONSET.match(record.tobytes()) for record in records]
    onsets = np.array([decimal_ns(onset[0].decode()) for onset in found if onset])
    if len(onsets) < file.num_data_records:
        raise MalformedError("it is discontinuous, and a data record does not say when it starts")
    return np.asarray(onsets - onsets[0])


def _is_calibrated(signal: Any) -> bool:
    try:
        return all(low != high for low, high in (signal.physical_range, signal.digital_range))
    except ValueError:
        return False


def _name(labels: Sequence[str], rate: float) -> str:
    """The only label, or the word that all begin with, such as `EEG`, or else the rate."""
    first_words = {re.split(r"[ _.:-]", label)[0] for label in labels}
    shared = first_words.pop() if len(first_words) == 1 else ""
    return (labels[0] if len(labels) == 1 else shared) or f"signals_{rate:g}Hz"


def _channel(
    signals: Sequence[Any], dtype: Any, start_ns: int, offsets_ns: Array | None
) -> Channel:
    rate, per_record = signals[0].sampling_frequency, signals[0].samples_per_data_record
    values = np.empty((len(signals[0].digital), len(signals)), dtype)
    for column, signal in enumerate(signals):
        values[:, column] = signal.data
    timebase = Timebase.at_rate(len(values), rate, start_ns)
    if offsets_ns is not None:
        within_ns = np.rint(np.arange(per_record) * SECOND / rate).astype(np.int64)
        timebase = Timebase.from_source((start_ns + offsets_ns[:, None] + within_ns).ravel(), None)
    labels = [signal.label.strip() or str(at) for at, signal in enumerate(signals)]
    units = [tidy_unit(signal.physical_dimension) for signal in signals]
    channel = signal_on(timebase, values, labels, units)
    return channel._with(samples=in_order(channel.samples, timebase))


def _annotations(file: Any, start_ns: int) -> tuple[list[Event], list[Finding]]:
    try:
        found = file.annotations
    except (ValueError, IndexError):
        message = "The file's annotations are left out, because they are damaged or not UTF-8."
        return [], [unreadable(None, message, code="left_out")]
    return [
        Event(start_ns + decimal_ns(str(onset)), decimal_ns(str(duration or 0)), text.strip())
        for onset, duration, text in found
        if text.strip()
    ], []


def _frame(path: Path, file: Any, head: bytes) -> Hyperframe:
    if not file.num_data_records:
        raise no_samples("data record")
    start_ns, findings = _start_ns(file)
    offsets_ns = _record_offsets_ns(file)
    by_rate: dict[float, list[Any]] = {}
    for signal in file.signals:
        if signal.samples_per_data_record:
            by_rate.setdefault(signal.sampling_frequency, []).append(signal)
    is_bdf = head.startswith(_BDF)
    channels: dict[str, Channel] = {}
    for rate, signals in by_rate.items():
        name = _name([signal.label.strip() for signal in signals], rate)
        name = f"{name}_{rate:g}Hz" if name in channels else name
        dtype = np.float64 if is_bdf else np.float32
        channels[name] = _channel(signals, dtype, start_ns, offsets_ns)
        if raw := [signal.label for signal in signals if not _is_calibrated(signal)]:
            message = f"{name} has no valid range for {some_of(raw)}, so those are raw counts."
            findings.append(assumed(name, message, "warning", code="uncalibrated"))
    if file.num_data_records < (stated := int(head[_RECORD_COUNT])):
        findings.append(cut_short(path, file.num_data_records, stated, "data record"))
    events, about_events = _annotations(file, start_ns)
    if not channels and not events:
        raise no_samples("signal or annotation that can be read")
    channels = channels or {"annotations": text_channel([(e.start_ns, e.text) for e in events])}
    metadata = {"format": "BDF" if is_bdf else "EDF"}
    return with_events(frame_of(channels, metadata, findings + about_events), events)


def _read(path: Path, options: Options) -> Hyperframe:
    head = head_of(path, _HEADER_BYTES)
    if not head.startswith((_EDF[:2], _BDF)):
        raise HyperframeError(
            "it is not in the European Data Format, though other formats, such as EyeLink's, "
            "share that suffix. Export it as CSV with the program that made it.",
            code="other_format",
        )
    with warnings.catch_warnings(action="ignore"):
        return _frame(path, _parse(path, head), head)


def _detect(path: Path) -> bool:
    head = head_of(path, _HEADER_BYTES)
    by_content = head.startswith((_EDF, _BDF)) and bool(_START.match(head, _START_AT))
    return by_content or (bool(head) and path.suffix.lower() in SUFFIXES)


READER = Reader("an EDF or BDF file", _detect, _read)
