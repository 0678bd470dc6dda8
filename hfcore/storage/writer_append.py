"""Taking over the channels that a `.hframe` holds already, so that a `Writer` continues them."""

from __future__ import annotations

from collections.abc import Callable
from io import FileIO
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.annotations.edits import json_typed
from hfcore.model.layout import describe
from hfcore.model.samples import Shape
from hfcore.model.sources import ListedSamples
from hfcore.model.timebase import Timebase
from hfcore.storage import sidecar
from hfcore.storage.hframe_layout import ENTRY, Region
from hfcore.storage.hframe_read import HframeFile
from hfcore.storage.hframe_write import Appender
from hfcore.storage.packing import PARTS, Description, dtype_from_json, fits
from hfcore.storage.unpacking import Parts, check_parts
from hfcore.storage.writer_stream import Segment, Stream, new_segment
from hfcore.timing.units import SECOND, Array


def continued_streams(stored: HframeFile, open_file: Callable[[], FileIO]) -> dict[str, Stream]:
    """A stream for each stored channel. The caller must hold the file's lock."""
    contents = stored.contents()
    blocks = [table.tolist() for _, table in stored.entries()]
    _refuse_unfit(stored, contents.document, blocks)
    edited = bool(blocks and (stored.slot["edits"]["length"] or sidecar.find(stored.path)))
    streams: dict[str, Stream] = {}
    for (description, parts), own in zip(contents.channels, blocks, strict=True):
        check_parts(description, parts)
        if description["count"]:
            stream: Stream = _ContinuedStream(description, own, open_file(), parts, edited)
        else:
            stream = _EmptyStream(description, own, open_file())
        streams[stream.name] = stream
    return streams


def _refuse_unfit(stored: HframeFile, document: dict[str, Any], blocks: list[list[Region]]) -> None:
    if stored.findings:
        # The bytes of the lost save would be overwritten.
        raise HyperframeError(
            "it is cut short or has a damaged header, so its latest save may be missing. Copy "
            "what is left with `hfcore convert`, and append to the copy.",
            code="damaged",
        )
    if document.get("sidecar"):
        raise HyperframeError("it holds only another recording's edits. Choose another name.")
    if (document.get("episodes") or [document])[-1].get("aligned"):
        raise HyperframeError(
            "it is aligned, and new samples would not be. Append to the recording that it was "
            "made from."
        )
    unknown_parts = any(part >= len(PARTS) for table in blocks for *_, part in table)
    if unknown_parts or stored.slot["entry_size"] != ENTRY.itemsize:
        raise HyperframeError(
            "a newer hfviewer wrote parts of it that this one cannot continue. Upgrade hfviewer.",
            code="unsupported",
        )


class _EmptyStream(Stream):
    """A stored channel without samples. Its first sample still sets its type and shape."""

    def __init__(self, stored: Description, blocks: list[Region], file: FileIO) -> None:
        super().__init__(stored["name"], file, stored.get("episodes", ()))
        self._stored = stored
        self._stored_blocks = blocks
        self.options = {key: stored[key] or None for key in ("columns", "units", "groups")}
        self.options["metadata"] = stored["metadata"]
        # A signal with few axes is also what a channel is called while nothing is known of it.
        if stored["kind"] != "signal":
            self.options["kind"] = stored["kind"]
        elif len(stored["shape"]) > 1 or stored["form"] == "ragged":
            self.options |= {key: stored[key] for key in ("kind", "shape", "axis_labels")}
        self._options_then = self.options
        if self.segments and (last := self.segments[-1]):
            self.segments[-1] = new_segment(last, 0)

    def _empty_entry(self, out: Appender) -> tuple[Description, Region]:
        if self.options is not self._options_then:
            return super()._empty_entry(out)
        return self._stored, out.table(self._stored_blocks)


class _ContinuedStream(Stream):
    """A stored channel. New samples keep every promise that its description makes."""

    def __init__(
        self, stored: Description, blocks: list[Region], file: FileIO, parts: Parts, edited: bool
    ) -> None:
        super().__init__(stored["name"], file, stored.get("episodes", ()))
        self.description = self._stored = stored
        self.blocks = blocks
        self.count = stored["count"]
        self._rows = parts["values"].shape[0]
        if "offsets" in parts and parts["offsets"][self.count] != self._rows:
            raise HyperframeError(
                f"the offsets of {self.name} are damaged. Write another file.", code="damaged"
            )
        self._received = "receive_time_ns" in parts
        self._part_names = set(parts)
        self._edited = edited
        self._last_ns: int | None = None
        if "timestamps_ns" in parts and self._taken(self._segment(stored)):
            self._last_ns = int(parts["timestamps_ns"][self.count - 1])
        elif "timestamps_ns" not in parts:
            self._last_ns = _time_at_rate(stored, self.count - 1)

    def _segment(self, description: Description) -> Segment:
        """The facts of the samples that are continued: the last episode's, or the channel's."""
        if not self.segments:
            return description
        return self.segments[-1] or new_segment(description, self.count)

    def _taken(self, segment: Segment) -> int:
        """How many samples the segment has so far."""
        start: int = segment["rows"][0] if self.segments else 0
        return self.count + len(self._pending) - start

    def describe(self, options: dict[str, Any]) -> None:
        """A program that runs again may describe the channel again, in the same way."""
        stored = self._stored
        shape = tuple(stored["shape"])
        samples = ListedSamples([], stored["form"], shape, dtype_from_json(stored["dtype"]))
        given = {key: value for key, value in options.items() if value is not None}
        names = ("kind", "axis_labels", "columns", "units", "groups")
        defaults = {"kind": stored["kind"], "columns": stored["columns"] or None}
        layout = describe(samples, **defaults | {key: given[key] for key in names if key in given})
        meant = given | {key: getattr(layout, key) for key in names if key in given}
        have = stored | {"metadata": self._segment(stored)["metadata"]}
        for key, value in meant.items():
            if json_typed(value, key) != have[key]:
                raise HyperframeError(
                    f"{self.name} is stored with the {key} {have[key]!r}, not {given[key]!r}. "
                    "Describe it as it is stored, or use another channel."
                )

    def _admit(
        self, description: Description, shape: Shape, timestamp: int, receive: int | None
    ) -> Description:
        segment = self._segment(description)
        if problem := self._problem(segment, shape, timestamp, receive):
            raise HyperframeError(problem, path=self.name)
        taken = self._taken(segment)
        if segment.get("rate") and timestamp != _time_at_rate(segment, taken):
            segment = segment | {"rate": None}
        if not taken:
            segment = segment | {"first_ns": timestamp}
            if self._received:
                segment["received"] = receive is not None
        self._last_ns = timestamp
        if not self.segments:
            return segment
        self.segments[-1] = segment
        return description

    def _problem(self, segment: Segment, shape: Shape, timestamp: int, receive: int | None) -> str:
        taken = self._taken(segment)
        if "valid" in self._part_names:
            return "it is aligned, and new samples would not be. Use another channel."
        if shape and not fits(shape, segment.get("shape", shape)):
            return f"this sample has the shape {shape}, not {tuple(segment['shape'])}."
        if receive is not None and taken and not segment.get("received", True):
            return "receive times must be given from the first sample on."
        if self._stored["ordered"] and self._last_ns is not None and timestamp < self._last_ns:
            return (
                f"the timestamp {timestamp} is before its last one, {self._last_ns}. A saved "
                "channel goes on in order of time; write earlier samples to another file."
            )
        # Edits know samples by their stored timestamps, so a channel with edits must not gain any.
        if self._edited and taken and segment.get("rate"):
            expected = _time_at_rate(segment, taken)
            if timestamp != expected:
                return (
                    f"it has the fixed rate of {segment['rate']:g} Hz, which the file's edits "
                    f"rely on. Give the timestamp {expected}, or use another channel."
                )
        return ""

    def _time_parts(self, timestamps: Array) -> dict[str, Array]:
        parts = {}
        if "timestamps_ns" in self._part_names:
            parts["timestamps_ns"] = timestamps
        elif self.description and self.description["rate"] is None:
            so_far = Timebase.at_rate(self.count, self._stored["rate"], self._stored["first_ns"])
            parts["timestamps_ns"] = np.concatenate([so_far.uncorrected_ns, timestamps])
        if "raw_timestamps_ns" in self._part_names:
            parts["raw_timestamps_ns"] = timestamps
        if "absent" in self._part_names:
            parts["absent"] = np.zeros(len(timestamps), bool)
        return parts

    def spill(self, out: Appender) -> None:
        super().spill(out)
        if self.description and self.description["rate"] is None:
            self._part_names.add("timestamps_ns")

    def _with_episodes(self, description: Description) -> Description:
        if self.segments and self.segments[-1] is None:
            return description
        return super()._with_episodes(description)


def _time_at_rate(segment: Segment, number: int) -> int:
    return int(segment["first_ns"] + round(number * float(SECOND) / segment["rate"]))
