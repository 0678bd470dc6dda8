"""One channel of a `Writer`: its description, its buffer and its blocks."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from io import FileIO
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model import imaging
from hfcore.model.channel import assemble
from hfcore.model.layout import describe
from hfcore.model.samples import Shape
from hfcore.model.sources import ListedSamples, as_samples
from hfcore.model.timebase import Timebase
from hfcore.storage.hframe_layout import NO_REGION, Region
from hfcore.storage.hframe_write import Appender
from hfcore.storage.packing import PARTS, Description, describe_channel, flatten, row_type
from hfcore.timing.units import NO_TIMESTAMP, Array

_BUFFER_BYTES = 4 * 2**20
_TYPES: dict[str, Any] = {"encoded": bytes, "text": str}
Segment = dict[str, Any]
"""What a description says about one episode."""


def describe_stream(name: str, given: dict[str, Any], sample: Any) -> Description:
    """A channel's description, from its options and its first sample (`None` if there is none)."""
    options = dict(given)
    shape, metadata = options.pop("shape", None), options.pop("metadata", None)
    if isinstance(sample, bytes) and not imaging.suffix_of(sample):
        raise HyperframeError(
            "these bytes are not an encoded image. Pass an array instead.", path=name
        )
    samples = as_samples([] if sample is None else [sample])
    if sample is None and shape is None:
        columns = options.get("columns")
        width = None if columns is None or isinstance(columns, str) else len(columns)
        by_kind = {"image": (None, None, width), "points": (None, width or 3)}
        shape = by_kind.get(options.get("kind") or "", (width,) if width else ())
        options["axis_labels"] = None
    if samples.form in ("regular", "ragged"):
        table = (
            len(samples.shape) == 2
            and samples.dtype.kind == "f"
            and 3 <= (samples.shape[1] or 0) <= 9
        )
        # A cloud's size changes from scan to scan; a square table is more likely a matrix.
        cloud = table and samples.shape[0] != samples.shape[1] and not options.get("kind")
        if (
            shape is None
            and samples.shape
            and (cloud or options.get("kind") in ("points", "boxes"))
        ):
            shape = (None, *samples.shape[1:])
        shape = samples.shape if shape is None else tuple(shape)
        samples = ListedSamples([], "ragged" if None in shape else "regular", shape, samples.dtype)
    if sample is None and options.get("columns") is None:
        # These may refer to columns that only the first sample will show.
        options["units"] = options["groups"] = None
    channel = assemble(
        samples, Timebase.ordered(np.empty(0, np.int64)), describe(samples, **options), metadata
    )
    return describe_channel(name, channel) | {"ordered": False}


class Stream:
    """One channel's buffer and blocks, with a lock and a file handle of its own.

    In a file with episodes, `segments` has the channel's entry for each, or `None` where an
    episode lacks the channel. New samples go to the last episode.
    """

    def __init__(self, name: str, file: FileIO, segments: Sequence[Segment | None] = ()) -> None:
        self.name = name
        self.file = file
        self.segments = list(segments)
        self.options: dict[str, Any] = {}
        self.lock = threading.Lock()
        self.description: Description | None = None
        self.blocks: list[Region] = []
        self.count = self.listed = self._rows = self._size = 0
        self.table = NO_REGION
        self._pending: list[tuple[Array, tuple[int, ...], int, int]] = []
        self._received = False

    def describe(self, options: dict[str, Any]) -> None:
        if self.description:
            raise HyperframeError(f"{self.name} has samples already. Describe it before the first.")
        self.options = options

    def add(self, sample: Any, timestamp: int, receive: int | None) -> bool:
        """Buffer one sample, and say whether the buffer is full."""
        description = self.description or describe_stream(self.name, self.options, sample)
        form = description["form"]
        if sample is None or form == "file" or not isinstance(sample, _TYPES.get(form, object)):
            raise HyperframeError(
                f"a {type(sample).__name__} cannot be appended to it.", path=self.name
            )
        if form in ("regular", "ragged"):
            try:
                sample = np.asarray(sample)
                dtype = row_type(description, "values")[0]
            except ValueError:
                raise HyperframeError(
                    "this sample is not a regular array.", path=self.name
                ) from None
            if sample.dtype != dtype and not _can_store_as(sample, dtype):
                raise HyperframeError(
                    f"{self.name} holds {dtype}, which would change this {sample.dtype} sample. "
                    "Give its first sample the type that all will have."
                )
        if self.description and receive is not None and not self._received:
            raise HyperframeError(
                "receive times must be given from the first sample on.", path=self.name
            )
        # Copy the sample, because the sensor's driver may reuse its buffer.
        rows = flatten(sample, description).copy()
        shape = np.shape(sample) if form == "ragged" else ()
        self.description = self._admit(description, shape, timestamp, receive)
        self._received = self._received or receive is not None
        self._pending.append((rows, shape, timestamp, NO_TIMESTAMP if receive is None else receive))
        self._size += rows.nbytes + 256
        return self._size >= _BUFFER_BYTES

    def _admit(
        self, description: Description, shape: Shape, timestamp: int, receive: int | None
    ) -> Description:
        """The last chance to refuse a sample. Returns the description that holds with it."""
        return description

    def _time_parts(self, timestamps: Array) -> dict[str, Array]:
        """The parts that follow from the buffer's timestamps."""
        return {"timestamps_ns": timestamps}

    def spill(self, out: Appender) -> None:
        """Write the buffer as blocks. If that fails, it is kept for another try."""
        if not self._pending or self.description is None:
            return
        values, shapes, timestamps, receives = zip(*self._pending, strict=True)
        ends = self._rows + np.cumsum([len(rows) for rows in values], dtype=np.int64)
        parts = {
            "values": np.concatenate(values),
            **self._time_parts(np.array(timestamps, np.int64)),
        }
        if self.description["form"] != "regular":
            parts["offsets"] = ends if self.count else np.concatenate([[0], ends])
        if self.description["form"] == "ragged" and None in self.description["shape"][1:]:
            parts["shapes"] = np.array(shapes, np.int64)
        if self._received:
            parts["receive_time_ns"] = np.array(receives, np.int64)
        self.blocks += [out.append(rows, PARTS.index(n), self.file) for n, rows in parts.items()]
        self.count += len(values)
        self._rows = int(ends[-1])
        self._pending, self._size = [], 0

    def entry(self, out: Appender, last: bool) -> tuple[Description, Region]:
        """Write the buffer and a block table, and return what the index needs."""
        with self.lock:
            self.spill(out)
            if not self.count or self.description is None:
                return self._empty_entry(out)
            description = self._with_episodes(self.description | {"count": self.count})
            blocks = self.blocks[0 if last else self.listed :]
            listed = len(self.blocks)
        if blocks:
            # A flush lists only its new blocks. The final one lists all, so that the file opens
            # fast.
            self.table = out.table(blocks, NO_REGION if last else self.table)
            self.listed = listed
        return description, self.table

    def _empty_entry(self, out: Appender) -> tuple[Description, Region]:
        description = describe_stream(self.name, self.options, None)
        blocks = [(0, 0, 0, PARTS.index("timestamps_ns"))]
        if description["form"] != "regular":
            blocks.append(out.append(np.zeros(1, np.int64), PARTS.index("offsets")))
            if None in description["shape"][1:]:
                blocks.append((0, 0, 0, PARTS.index("shapes")))
        return self._with_episodes(description), out.table(blocks)

    def _with_episodes(self, description: Description) -> Description:
        if not self.segments:
            return description
        *earlier, last = self.segments
        last = last or new_segment(description, 0)
        last = last | {"rows": [last["rows"][0], description["count"]]}
        return description | {"episodes": [*earlier, last]}


def new_segment(description: Description, row: int) -> Segment:
    return {"rows": [row, row], "first_ns": 0, "faults": [], "metadata": description["metadata"]}


def _can_store_as(sample: Array, dtype: np.dtype[Any]) -> bool:
    if dtype.names or sample.dtype.kind not in "biufc":
        return bool(np.can_cast(sample.dtype, dtype, "safe"))
    if dtype.kind in "fc":
        return bool(np.can_cast(sample.dtype, dtype, "same_kind"))
    with np.errstate(invalid="ignore"):
        return sample.dtype.kind != "c" and bool((sample.astype(dtype) == sample).all())
