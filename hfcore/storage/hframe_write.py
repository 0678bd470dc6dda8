"""Appending data to a `.hframe` file, and committing it so that readers see it."""

from __future__ import annotations

import os
import threading
import zlib
from collections.abc import Callable, Iterable, Sequence
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.model.annotations.edits import to_bytes
from hfcore.storage import hframe_layout as layout
from hfcore.storage.hframe_layout import ENTRY, NO_REGION, REGION, SLOT, Region
from hfcore.storage.hframe_read import HframeFile
from hfcore.storage.packing import FORMS, MOST_AXES, PARTS, Description, Packer
from hfcore.storage.unpacking import VERSION
from hfcore.timing.units import Array

_IN_ENTRY = (
    "name",
    "kind",
    "dtype",
    "form",
    "ordered",
    "axis_labels",
    "count",
    "shape",
    "rate",
    "first_ns",
)


def write_at(file: FileIO, offset: int, data: bytes | memoryview) -> None:
    file.seek(offset)
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]


class Appender:
    """Allocates space at the end of a file. Readers see nothing appended until `commit`."""

    def __init__(self, file: FileIO, order: layout.Order, slot: Array) -> None:
        self.file, self.order, self._slot = file, order, slot
        self._end = int(slot["end"][0])
        self._end_lock = threading.Lock()

    @staticmethod
    def create(file: FileIO, order: layout.Order = layout.NATIVE) -> Appender:
        preamble = (layout.MAGIC, layout.BYTE_ORDER_MARK, VERSION)
        header = np.array([preamble], layout.PREAMBLE.newbyteorder(order)).tobytes()
        write_at(file, 0, header.ljust(layout.HEADER_SIZE, b"\0"))
        slot = np.zeros(1, SLOT.newbyteorder(order))
        slot["end"], slot["entry_size"] = layout.HEADER_SIZE, ENTRY.itemsize
        return Appender(file, order, slot)

    def append(
        self,
        data: bytes | Array,
        part: int = 0,
        file: FileIO | None = None,
        contiguous: bool = False,
    ) -> Region:
        """Append the data and return its region. `contiguous` omits the alignment padding.

        A thread may pass its own handle as `file`, so that threads share only the end offset.
        """
        if isinstance(data, np.ndarray):
            rows = np.ascontiguousarray(data, data.dtype.newbyteorder(self.order))
            view = rows.reshape(-1).view(np.uint8).data
        else:
            view = memoryview(data)
        if not view:
            return (0, 0, 0, part)
        with self._end_lock:
            offset = (
                self._end if contiguous else -(-self._end // layout.ALIGNMENT) * layout.ALIGNMENT
            )
            self._end = offset + len(view)
        write_at(file or self.file, offset, view)
        return (offset, len(view), zlib.crc32(view), part)

    def table(self, blocks: Sequence[Region], earlier: Region = NO_REGION) -> Region:
        return self.append(np.array([earlier, *blocks], REGION))

    def index(self, channels: Sequence[tuple[Description, Region]]) -> Region:
        strings = bytearray()
        places: dict[str, int] = {}

        def place(text: str) -> int:
            data = text.encode("utf-8", "surrogatepass")
            if text not in places or len(data) > layout.SHARED_STRING:
                places[text] = len(strings)
                strings.extend(data + b"\0")
            return places[text]

        def entry(d: Description, blocks: Region) -> tuple[Any, ...]:
            rest = to_bytes({key: value for key, value in d.items() if key not in _IN_ENTRY})
            dtype = d["dtype"] if isinstance(d["dtype"], str) else to_bytes(d["dtype"]).decode()
            pad = [0] * (MOST_AXES - len(d["shape"]))
            shape = [layout.VARIES if size is None else size for size in d["shape"]]
            return (
                *map(place, (d["name"], d["kind"], dtype, rest.decode())),
                FORMS.index(d["form"]), layout.ORDERED * d["ordered"], len(shape),
                [*map(place, d["axis_labels"]), *pad], d["count"], np.array(shape + pad, np.uint64),
                d["rate"] or 0.0, d["first_ns"], blocks,
            )  # fmt: skip

        entries = np.array(
            [entry(*channel) for channel in channels], ENTRY.newbyteorder(self.order)
        )
        return self.append(entries.tobytes() + bytes(strings))

    def commit(self, channel_count: int | None = None, **regions: Region) -> None:
        """Make the appended bytes durable, then point the older header slot at them."""
        slot = self._slot.copy()
        for name, region in regions.items():
            slot[name] = region
        if channel_count is not None:
            slot["channel_count"] = channel_count
        # The end is that of the last region, as other threads may be writing beyond it.
        slot["end"] = max(int(slot["end"][0]), *(r[0] + r[1] for r in regions.values()))
        slot["generation"] += 1
        slot["crc"] = zlib.crc32(slot.tobytes()[:-4])
        generation = int(slot["generation"][0])
        os.fsync(self.file.fileno())
        offsets = layout.SLOT_OFFSETS if generation == 1 else [layout.SLOT_OFFSETS[generation % 2]]
        for offset in offsets:
            write_at(self.file, offset, slot.tobytes())
        os.fsync(self.file.fileno())
        self._slot = slot


def write(
    path: Path,
    packers: Iterable[Packer],
    document: Callable[[], dict[str, Any]],
    edits: bytes,
    order: layout.Order = layout.NATIVE,
) -> None:
    with FileIO(path, "x") as file:
        out = Appender.create(file, order)
        channels = []
        for packer in packers:
            batches = (batch for batch in packer.values() if batch.nbytes)
            blocks = [out.append(batch, contiguous=n > 0) for n, batch in enumerate(batches)]
            blocks += [
                out.append(rows, PARTS.index(name)) for name, rows in packer.others().items()
            ]
            channels.append((packer.description, out.table(blocks)))
        index = out.index(channels)
        metadata = out.append(to_bytes(document()))
        out.commit(len(channels), index=index, metadata=metadata, edits=out.append(edits))


def commit_edits(path: Path, edits: bytes) -> Region:
    """Append and commit new edits. The caller must hold the file's lock."""
    current = HframeFile(path)
    with FileIO(path, "r+") as file:
        out = Appender(file, current.order, np.array([current.slot]))
        region = out.append(edits)
        out.commit(edits=region)
    return region
