"""PX4's ULog: a signal for each topic, and the log's lines as text."""

from __future__ import annotations

import io
import math
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.errors import HyperframeError
from hfcore.model.channel import Channel
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.model.frame import Hyperframe
from hfcore.model.message_sources import LARGEST_EXACT
from hfcore.readers.base import Options, Reader, frame_of, head_of, skipped
from hfcore.readers.devices.parts import no_samples, require_size, text_channel
from hfcore.readers.left_out import fields_left_out
from hfcore.readers.px4 import units_and_groups
from hfcore.timing.units import LIMIT_NS, NO_TIMESTAMP, UNIT_NS, Array, counted, span_text

SUFFIXES = (".ulg", ".ulog")
_MAGIC = b"ULog\x01\x12\x35"
_FILE_HEADER_BYTES = 16
_MESSAGE_HEADER_BYTES = 3
_MAX_FIELDS = 2**16
"""A message's size is a 16-bit number, so none can have more."""
_MAX_NESTING = 16
_MAX_RETRIES = 200_000
_SYNC_OVERLAP_BYTES = 7
"""How far pyulog steps back between the blocks that it searches for a sync message."""
_INTEGER_GPS_SCALES = {"lat": 1e7, "lon": 1e7, "alt": 1e3, "alt_ellipsoid": 1e3}
_LEAST_FIX_TYPE = 2
_LEVELS = {"EMERGENCY": "FATAL", "ALERT": "FATAL", "NOTICE": "INFO"}


class _Stream(io.BytesIO):
    """Ends pyulog's search for the next sound message, which can otherwise go round for ever."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._size = len(data)
        self._retries = 0
        self.stopped_early = False
        """pyulog ends without a word at a message that is too short for its kind."""

    def close(self) -> None:
        if not self.closed:
            self.stopped_early = self.tell() < self._size or self._retries > _MAX_RETRIES
        super().close()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_CUR and offset < -_SYNC_OVERLAP_BYTES:
            self._retries += 1
            if self.tell() >= self._size or self._retries > _MAX_RETRIES:
                return super().seek(0, io.SEEK_END)
        return super().seek(offset, whence)


def _check_formats(formats: dict[str, Any]) -> None:
    """Refuse nested types that would spread into more columns than a message can hold."""
    counts = dict.fromkeys(formats, 1)
    for _ in range(_MAX_NESTING):
        before = counts
        counts = {
            name: sum(max(length, 1) * before.get(kind, 1) for kind, length, _ in item.fields)
            for name, item in formats.items()
        }
        if max(counts.values(), default=0) > _MAX_FIELDS:
            break
        if counts == before:
            return
    raise MalformedError("a message type is larger than a message can be")


def _parse(data: bytes) -> tuple[Any, bool]:
    """The log, and whether it is damaged."""
    from pyulog import ULog

    with redirect_stdout(io.StringIO()):  # It prints what it finds damaged.
        _check_formats(ULog(_Stream(data), parse_header_only=True).message_formats)
        log = ULog(stream := _Stream(data))
    return log, log.file_corruption or stream.stopped_early


def _ends_within_a_message(data: bytes) -> bool:
    at, size = _FILE_HEADER_BYTES, len(data)
    while at + _MESSAGE_HEADER_BYTES <= size:
        at += _MESSAGE_HEADER_BYTES + data[at] + (data[at + 1] << 8)
    return at != size


def _timestamps_ns(stored_us: Array, start_us: int) -> Array:
    """A timestamp that was left at zero takes the one before it, or else the log's start."""
    microseconds = np.append(np.uint64(start_us), stored_us.astype(np.uint64))
    last_set = np.maximum.accumulate(np.where(microseconds, np.arange(len(microseconds)), 0))
    microseconds = microseconds[last_set[1:]]
    possible = microseconds <= LIMIT_NS // UNIT_NS["us"]
    return np.where(possible, microseconds.astype(np.int64) * UNIT_NS["us"], NO_TIMESTAMP)


def _topic(name: str, topic: Any, start_us: int) -> tuple[Channel, list[Finding]]:
    fields = dict(topic.data)
    if "timestamp" not in fields:
        raise HyperframeError("it has no timestamp field")
    timestamps = _timestamps_ns(stored_us := fields.pop("timestamp"), start_us)
    texts = {field.field_name for field in topic.field_data if field.type_str == "char"}
    fields = {key: v for key, v in fields.items() if key not in texts and "_padding" not in key}
    findings = fields_left_out(name, sorted({text.rpartition("[")[0] or text for text in texts}))
    if start_us and (unset := int((stored_us == 0).sum())):
        message = (
            f"{name} has {counted(unset, 'message')} without a timestamp, placed at the message "
            "before or at the log's start."
        )
        findings.append(assumed(name, message))
    if wide := [k for k, v in fields.items() if v.dtype.kind in "iu" and _is_wide(v)]:
        message = f"{name} has integers that are rounded to 53 bits: {', '.join(wide)}."
        findings.append(assumed(name, message, code="rounded_integers"))
    if "lat" in fields and fields["lat"].dtype.kind == "i":
        fields |= {k: fields[k] / scale for k, scale in _INTEGER_GPS_SCALES.items() if k in fields}
    fields = fields or {"count": np.arange(len(timestamps))}
    units, groups = units_and_groups(topic.name, list(fields))
    if "gps" in groups and "fix_type" in fields:
        has_fix = fields["fix_type"] >= _LEAST_FIX_TYPE
        fields |= {key: np.where(has_fix, fields[key], np.nan) for key in groups["gps"]}
        if not has_fix.all():
            message = f"{name} has NaN for {', '.join(groups['gps'])} where it has no fix."
            findings.append(assumed(name, message, code="absent_values"))
    dtype = np.result_type(np.float32, *{values.dtype for values in fields.values()})
    channel = Channel(
        np.stack(list(fields.values()), axis=1, dtype=dtype),
        timestamps,
        timestamp_unit="ns",
        columns=list(fields),
        units=units,
        groups=groups,
        kind="signal",
        metadata={"type": topic.name},
    )
    return channel, findings


def _is_wide(integers: Array) -> bool:
    return max(int(integers.max()), -int(integers.min())) > LARGEST_EXACT


def _with_level(line: Any) -> str:
    level = line.log_level_str()
    return f"{_LEVELS.get(level, level)} {line.message.strip()}"


def _is_json(value: Any) -> bool:
    return isinstance(value, str) or (not isinstance(value, bytes) and math.isfinite(value))


def _text_channels(log: Any) -> dict[str, Channel]:
    tagged = [line for lines in log.logged_messages_tagged.values() for line in lines]
    lines = [(line.timestamp, _with_level(line)) for line in (*log.logged_messages, *tagged)]
    changes = [(time, f"{name} = {value}") for time, name, value in log.changed_parameters]
    channels = {}
    for name, found in (("log_messages", lines), ("parameter_changes", changes)):
        timed = [(time * UNIT_NS["us"], text) for time, text in found]
        if timed := [line for line in timed if line[0] <= LIMIT_NS]:
            channels[name] = text_channel(timed)
    return channels


def _attributes(log: Any) -> dict[str, Any]:
    """The log's information and parameters. Binary entries and NaN are left out."""
    long_texts = {
        key: "\n".join("".join(pieces) for pieces in entries)
        for key, entries in log.msg_info_multiple_dict.items()
        if all(isinstance(piece, str) for pieces in entries for piece in pieces)
    }
    info, parameters = (
        {key: value for key, value in entries.items() if _is_json(value)}
        for entries in (log.msg_info_dict, log.initial_parameters)
    )
    return info | long_texts | {"parameters": parameters}


def _losses(path: Path, log: Any, is_damaged: bool, is_cut: bool) -> list[Finding]:
    findings = []
    if is_damaged:
        message = f"{path.name} is damaged. The messages that could not be read are left out."
        findings.append(unreadable(None, message, code="damaged"))
    elif is_cut and not log.has_data_appended:
        message = f"{path.name} is cut short, and is read up to its last whole message."
        findings.append(unreadable(None, message, code="cut_short"))
    if lost_ms := [dropout.duration for dropout in log.dropouts]:
        total = span_text(sum(lost_ms) * UNIT_NS["ms"])
        message = f"The logger reports {counted(len(lost_ms), 'dropout')}, of {total} in all."
        findings.append(unreadable(None, message, "note", code="dropouts", count=len(lost_ms)))
    return findings


def _read(path: Path, options: Options) -> Hyperframe:
    require_size(path)
    data = path.read_bytes()
    is_cut = _ends_within_a_message(data)
    log, is_damaged = _parse(data)
    channels = {}
    findings = _losses(path, log, is_damaged, is_cut)
    for topic in log.data_list:
        name = f"{topic.name}.{topic.multi_id}" if topic.multi_id else topic.name
        try:
            if name in channels:
                raise HyperframeError("it repeats an earlier topic, whose messages are read")
            channels[name], found = _topic(name, topic, log.start_timestamp)
        except HyperframeError as error:
            found = [skipped(name, error)]
        findings += found
    channels |= _text_channels(log)
    if not channels:
        raise no_samples("message that can be read")
    return frame_of(channels, {"format": "ULog", "attributes": _attributes(log)}, findings)


def _detect(path: Path) -> bool:
    head = head_of(path, len(_MAGIC))
    return head == _MAGIC or (bool(head) and path.suffix.lower() in SUFFIXES)


READER = Reader("a ULog file", _detect, _read)
