"""Building a `Hyperframe` from the descriptions and flat arrays that a layout stores."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.errors import HyperframeError, SampleError, TooLargeError
from hfcore.model import imaging
from hfcore.model.aligned_rows import AlignedRows
from hfcore.model.channel import Channel, assemble, in_order
from hfcore.model.file_array import in_memory
from hfcore.model.finding import NO_TIME, SEVERITIES, Finding, unreadable
from hfcore.model.frame import Hyperframe, build
from hfcore.model.frame_data import Context
from hfcore.model.layout import Layout, channel_kinds
from hfcore.model.samples import ArraySamples, BlankError, Samples
from hfcore.model.sources import contained, read_file
from hfcore.model.timebase import Timebase
from hfcore.storage.limits import MAX_SAMPLE_BYTES
from hfcore.storage.packing import FORMS, Description, dtype_from_json, fits, parse_json, row_type
from hfcore.timing.clocks import Fault
from hfcore.timing.units import Array

VERSION = 1
Parts = Mapping[str, Any]
"""Array-like objects, by part name."""


@dataclass
class Contents:
    document: dict[str, Any]
    channels: Sequence[tuple[Description, Parts]]
    findings: list[Finding] = field(default_factory=list)
    check_shards: Callable[[bool], None] | None = None
    """Of a virtual file. It takes `follow_links`, and must pass before a sample is read."""

    @cached_property
    def episodes(self) -> list[str]:
        return [str(episode["name"]) for episode in self.document.get("episodes", ())]


def refuse_newer(path: Path, version: int, known: int = VERSION) -> None:
    if version > known:
        raise HyperframeError(
            f"it has format version {version}, and this hfviewer reads up to version "
            f"{known}. Upgrade hfviewer.",
            path=path,
        )


class PackedSamples(Samples):
    """Samples in the `values` part. Unless they are regular, `offsets` gives their boundaries."""

    def __init__(self, description: Description, parts: Parts, folder: Path, follow: bool) -> None:
        self.form, self.shape = description["form"], tuple(description["shape"])
        text = self.form in ("text", "json")
        self.dtype = np.dtype(object) if text else dtype_from_json(description["dtype"])
        self._count = description["count"]
        self.parts = parts
        self._folder = folder
        self._follow = follow

    def __len__(self) -> int:
        return int(self._count)

    def _rows(self, index: int) -> Any:
        parts = self.parts
        if "absent" in parts and parts["absent"][index]:
            raise BlankError("The sample is absent.")
        if self.form == "regular":
            return parts["values"][index]
        start, stop = map(int, parts["offsets"][index : index + 2])
        if not 0 <= start <= stop <= parts["values"].shape[0]:
            raise SampleError("The sample's place in the file is damaged.")
        values = parts["values"]
        size = (stop - start) * values.dtype.itemsize * math.prod(values.shape[1:])
        if size > MAX_SAMPLE_BYTES:
            raise TooLargeError(f"The sample has {size:,} bytes, which is over the limit of 1 GiB.")
        return values[start:stop]

    def ragged_sizes(self) -> Array:
        return self._ragged_sizes

    @cached_property
    def _ragged_sizes(self) -> Array:
        """Kept, because every episode of a dataset asks for it."""
        row_bytes = math.prod(self.parts["values"].shape[1:]) * self.dtype.itemsize
        sizes: Array = np.diff(self.parts["offsets"][:]) * row_bytes
        return sizes

    def path(self, index: int) -> Path | None:
        return contained(self._folder, os.fsdecode(self._rows(index).tobytes()), self._follow)

    def stored(self, index: int) -> bytes | None:
        if self.form == "file":
            path = self.path(index)
            return os.fsencode(os.path.abspath(path)) if path else None
        return bytes(self._rows(index).tobytes()) if self.form == "encoded" else None

    def read(self, index: int) -> Any:
        if self.form == "file":
            return read_file(self.path(index))
        rows = self._rows(index)
        try:
            if self.form in ("regular", "ragged"):
                if "shapes" not in self.parts:
                    return rows
                shape = tuple(self.parts["shapes"][index].tolist())
                if not fits(shape, self.shape) or min(shape) < 0:
                    raise MalformedError("its shape is impossible")
                return rows.reshape(shape)
            if self.form == "encoded":
                return imaging.decode(rows.tobytes())
            text = rows.tobytes().decode("utf-8", "surrogatepass")
            return parse_json(text) if self.form == "json" else text
        except ValueError as error:
            raise SampleError(f"The sample is damaged: {error}.") from error


def _is_valid_shape(description: Description, shape: Sequence[int | None]) -> bool:
    form = description["form"]
    axes = {"image": (2, 3), "points": (2,)}.get(description["kind"], (len(shape),))
    if len(shape) not in axes or (form in ("text", "json") and shape):
        return False
    if math.prod(size or 1 for size in shape) > 2**32:
        return False
    return (None in shape) == (form == "ragged") or form not in ("regular", "ragged")


def _columns_match_shape(description: Description) -> bool:
    columns, units, shape = description["columns"], description["units"], description["shape"]
    members = [member for group in description["groups"].values() for member in group]
    table = description["kind"] == "signal" and description["form"] == "regular" and len(shape) < 2
    width = shape[-1] if shape else 1
    return (
        len(units) == len(columns)
        and all(isinstance(text, str) for text in (*columns, *units))
        and all(isinstance(member, int) and 0 <= member < len(columns) for member in members)
        and (len(columns) == width or (not table and (not columns or width is None)))
    )


def check_parts(description: Description, parts: Parts) -> None:
    """Refuse parts that do not agree with their description, before anything is built on them."""
    form, count, shape = description["form"], description["count"], description["shape"]
    problem = None
    if form not in FORMS or description["kind"] not in channel_kinds() or count < 0:
        problem = "an unknown kind of sample"
    elif len(description["axis_labels"]) != len(shape) + 1 or not _is_valid_shape(
        description, shape
    ):
        problem = "axes that do not fit its samples"
    elif not _columns_match_shape(description):
        problem = "columns that do not fit its samples"
    needed = {"values"}
    if form != "regular":
        needed.add("offsets")
    if description["rate"] is None:
        needed.add("timestamps_ns")
    if form == "ragged" and None in shape[1:]:
        needed.add("shapes")
    if "valid" in parts:
        needed |= {"valid", "source_index", "time_error_ns"}
    for name in needed | set(parts):
        if problem:
            break
        rows = count + (name == "offsets")
        tail = row_type(description, name)[1]
        if name not in parts:
            problem = f"no {name}"
        elif tuple(parts[name].shape[1:]) != tail:
            problem = f"{name} of the wrong shape"
        elif parts[name].shape[0] != rows and (name != "values" or form == "regular"):
            problem = f"{parts[name].shape[0]} rows of {name} for {count} samples"
    if not problem and count > 10**7 and form == "regular" and not math.prod(shape):
        problem = "an implausible number of empty samples"
    if problem:
        raise MalformedError(f"channel {description['name']!r} has {problem}")


def _channel(
    description: Description, parts: Parts, segment: Any, folder: Path, follow: bool
) -> Channel:
    check_parts(description, parts)
    rows = slice(*segment["rows"]) if "rows" in segment else slice(None)
    samples: Samples
    if description["form"] == "regular" and "absent" not in parts:
        samples = ArraySamples(parts["values"])
    else:
        samples = PackedSamples(description, parts, folder, follow)
    if "rows" in segment:
        samples = samples.take(rows)
    if "rows" in segment and "shape" in segment:
        if not _is_valid_shape(description | {"form": "file"}, segment["shape"]):
            raise MalformedError("an episode's samples have an impossible shape")
        samples.shape = tuple(segment["shape"])
        if samples.form == "ragged" and None not in samples.shape:
            samples.form = "regular"

    def column(name: str) -> Any:
        return in_memory(parts[name][rows]) if name in parts else None

    times, raw, receive = map(column, ("timestamps_ns", "raw_timestamps_ns", "receive_time_ns"))
    if not segment.get("received", True):
        receive = None
    if times is not None and not description["ordered"]:
        timebase = Timebase.from_source(times, receive)
        samples = in_order(samples, timebase)
    else:
        known = (
            Timebase.at_rate(len(samples), segment["rate"])
            if times is None or ("rows" in segment and segment.get("rate"))
            else Timebase.ordered(times)
        )
        faults = tuple(map(_fault, segment["faults"]))
        first = int(np.int64(segment["first_ns"]))
        timebase = replace(known, first_ns=first, raw=raw, receive=receive, faults=faults)
    groups = {name: tuple(members) for name, members in description["groups"].items()}
    names = (tuple(description[key]) for key in ("axis_labels", "columns", "units"))
    layout = Layout(description["kind"], *names, groups)  # type: ignore[call-arg,arg-type]
    channel = assemble(samples, timebase, layout, deepcopy(segment["metadata"]))
    if "valid" in parts:
        channel._matched = AlignedRows(*map(column, ("valid", "source_index", "time_error_ns")))
    return channel


def _fault(data: Mapping[str, Any]) -> Fault:
    # The first release stored "stamp" in place of "timestamp".
    text = re.sub(r"\bstamp", "timestamp", str(data["text"]))
    return Fault(str(data["kind"]), int(data["at_ns"]), text)


def _finding(data: Mapping[str, Any]) -> Finding:
    if data["severity"] not in SEVERITIES:
        raise MalformedError("a finding has an unknown severity")
    start, stop = (None if data[end] is None else int(data[end]) for end in ("start_ns", "stop_ns"))
    channel = None if data["channel"] is None else str(data["channel"])
    kind, message = str(data["kind"]), str(data["message"])
    facts = data if "code" in data else _first_release_facts(kind, channel, message)
    return Finding(
        *(kind, data["severity"], channel, start, stop, message),
        code=str(facts["code"]),
        options=list(map(str, facts.get("options", ()))),
        count=None if facts.get("count") is None else int(facts["count"]),
    )


def _first_release_facts(kind: str, channel: str | None, message: str) -> dict[str, Any]:
    """The first release stored no codes, so they are migrated from its fixed wording."""
    if kind == "assumed" and "one step a second" in message:
        return {"code": NO_TIME, "options": ["rate"]}
    lacking = re.match(r" (?:lacks|has) ([\d,]+) ", message.removeprefix(channel or ""))
    return {"code": kind, "count": lacking and lacking[1].replace(",", "")}


def unpack(contents: Contents, folder: Path, episode: str | None, follow_links: bool) -> Hyperframe:
    if contents.check_shards:
        contents.check_shards(follow_links)
    document = contents.document
    channels = {}
    findings = list(contents.findings)
    at = None if episode is None else contents.episodes.index(episode)
    for description, parts in contents.channels:
        segment = description if at is None else description["episodes"][at]
        if segment is None:
            continue
        name = description["name"]
        channels[name] = _channel(description, parts, segment, folder, follow_links)
        if description["form"] == "file" and description.get("leaves_folder") and not follow_links:
            message = (
                f"{name} refers to files outside the recording's folder, which are not read. "
                "Pass --follow-links if you trust this file."
            )
            findings.append(
                unreadable(name, message, code="outside_folder", options=["follow_links"])
            )
    own = document if at is None else document["episodes"][at]
    findings += [_finding(finding) for finding in own["findings"]]
    context = Context(
        tuple(findings),
        aligned=bool(own.get("aligned")),
        evenly_sampled=bool(own.get("evenly_sampled")),
        table_index=dict(own.get("table_index", {})),
    )
    return build(channels, deepcopy(own["metadata"]), context)
