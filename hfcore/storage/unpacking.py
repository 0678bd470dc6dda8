"""Frames from the descriptions and flat arrays that a layout holds."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, SampleError
from hfcore.model import pictures
from hfcore.model.channel import Channel, Matched, assemble, in_order
from hfcore.model.finding import Finding, unreadable
from hfcore.model.frame import Context, Hyperframe, build
from hfcore.model.layout import KINDS, Layout
from hfcore.model.samples import Regular, Samples
from hfcore.model.sources import contained, read_file
from hfcore.model.stamps import Stamps
from hfcore.storage.packing import FORMS, Description, dtype_from_json, fits, parse_json, row_type
from hfcore.timing.clocks import Fault

VERSION = 1
Parts = Mapping[str, Any]
"""Things that slice like arrays, by part name."""


@dataclass
class Contents:
    document: dict[str, Any]
    channels: Sequence[tuple[Description, Parts]]
    findings: list[Finding] = field(default_factory=list)

    @property
    def episodes(self) -> list[str]:
        return [str(episode["name"]) for episode in self.document.get("episodes", ())]


def refuse_newer(path: Path, version: int, known: int = VERSION) -> None:
    if version > known:
        raise HyperframeError(
            f"{path}: it has format version {version}, and this hfviewer reads up to version "
            f"{known}. Upgrade hfviewer."
        )


class Packed(Samples):
    """Samples in the `values` part, cut by `offsets` unless they are regular."""

    def __init__(self, description: Description, parts: Parts, folder: Path, follow: bool) -> None:
        self.form, self.shape = description["form"], tuple(description["shape"])
        text = self.form in ("text", "json")
        self.dtype = np.dtype(object) if text else dtype_from_json(description["dtype"])
        self._count, self._parts, self._folder, self._follow = (
            description["count"],
            parts,
            folder,
            follow,
        )

    def __len__(self) -> int:
        return int(self._count)

    def _rows(self, index: int) -> Any:
        parts = self._parts
        if "absent" in parts and parts["absent"][index]:
            raise SampleError("The sample is absent.")
        if self.form == "regular":
            return parts["values"][index]
        start, stop = map(int, parts["offsets"][index : index + 2])
        if not 0 <= start <= stop <= parts["values"].shape[0]:
            raise SampleError("The sample's place in the file is damaged.")
        return parts["values"][start:stop]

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
                if "shapes" not in self._parts:
                    return rows
                shape = tuple(self._parts["shapes"][index].tolist())
                if not fits(shape, self.shape) or min(shape) < 0:
                    raise ValueError("its shape is impossible")
                return rows.reshape(shape)
            if self.form == "encoded":
                return pictures.decode(rows.tobytes())
            text = rows.tobytes().decode("utf-8", "surrogatepass")
            return parse_json(text) if self.form == "json" else text
        except ValueError as error:
            raise SampleError(f"The sample is damaged: {error}.") from error


def check_parts(description: Description, parts: Parts) -> None:
    """Refuse parts that do not agree with their description, before anything is built on them."""
    form, count, shape = description["form"], description["count"], description["shape"]
    problem = None
    if form not in FORMS or description["kind"] not in KINDS or count < 0:
        problem = "an unknown kind of sample"
    elif len(description["axis_labels"]) != len(shape) + 1 or (form == "regular" and None in shape):
        problem = "axes that do not fit its samples"
    elif len(description["units"]) != len(description["columns"]) or any(
        not 0 <= c < len(description["columns"]) for g in description["groups"].values() for c in g
    ):
        problem = "columns that do not fit its samples"
    needed = {"values", *(["offsets"] * (form != "regular"))}
    needed |= {"timestamps_ns"} if description["rate"] is None else set()
    needed |= {"valid", "source_index", "time_error_ns"} if "valid" in parts else set()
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
    if count > 2**32 and form == "regular" and not math.prod(shape):
        problem = "an absurd number of empty samples"
    if problem:
        raise ValueError(f"channel {description['name']!r} has {problem}")


def _channel(
    description: Description, parts: Parts, segment: Any, folder: Path, follow: bool
) -> Channel:
    check_parts(description, parts)
    rows = slice(*segment["rows"]) if "rows" in segment else slice(None)
    samples: Samples
    if description["form"] == "regular" and "absent" not in parts:
        samples = Regular(parts["values"])
    else:
        samples = Packed(description, parts, folder, follow)
    if "rows" in segment:
        samples = samples.take(rows)

    def column(name: str) -> Any:
        return np.asarray(parts[name][rows]) if name in parts else None

    times, raw, receive = map(column, ("timestamps_ns", "raw_timestamps_ns", "receive_time_ns"))
    if not segment.get("received", True):
        receive = None
    if times is not None and not description["ordered"]:
        stamps = Stamps.from_source(times, receive)
        samples = in_order(samples, stamps)
    else:
        known = (
            Stamps.at_rate(len(samples), description["rate"])
            if times is None
            else Stamps.ordered(times)
        )
        faults = tuple(Fault(**fault) for fault in segment["faults"])
        first = int(segment["first_ns"])
        stamps = replace(known, first_ns=first, raw=raw, receive=receive, faults=faults)
    groups = {name: tuple(members) for name, members in description["groups"].items()}
    names = (tuple(description[key]) for key in ("axis_labels", "columns", "units"))
    layout = Layout(description["kind"], *names, groups)  # type: ignore[call-arg,arg-type]
    channel = assemble(samples, stamps, layout, segment["metadata"])
    if "valid" in parts:
        channel._matched = Matched(*map(column, ("valid", "source_index", "time_error_ns")))
    return channel


def unpack(contents: Contents, folder: Path, episode: str | None, follow_links: bool) -> Hyperframe:
    document, channels, findings = contents.document, {}, list(contents.findings)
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
            findings.append(unreadable(name, message))
    own = document if at is None else document["episodes"][at]
    findings += [Finding(**finding) for finding in own["findings"]]
    context = Context(tuple(findings), aligned=bool(own.get("aligned")))
    return build(channels, own["metadata"], context)
