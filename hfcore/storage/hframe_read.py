"""Reading a `.hframe` file, validating every offset and size in it."""

from __future__ import annotations

import math
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.errors import HyperframeError, Progress, no_progress
from hfcore.model.file_array import FileArray
from hfcore.model.finding import Finding, unreadable
from hfcore.model.source_file import SourceFile
from hfcore.storage import hframe_layout as layout
from hfcore.storage.hframe_layout import ENTRY, REGION, SLOT, Region, as_region
from hfcore.storage.packing import (
    BATCH_BYTES,
    FORMS,
    MOST_AXES,
    PARTS,
    Description,
    parse_json,
    row_type,
)
from hfcore.storage.unpacking import Contents, refuse_newer
from hfcore.timing.units import Array


class Pieces:
    """Several arrays that slice like their concatenation."""

    def __init__(self, pieces: list[FileArray]) -> None:
        self._pieces = pieces
        self._starts = [0, *accumulate(piece.shape[0] for piece in pieces)]
        self.shape = (self._starts[-1], *pieces[0].shape[1:])
        self.dtype = pieces[0].dtype

    def __getitem__(self, key: int | slice) -> Any:
        if not isinstance(key, slice):
            return self[key : key + 1][0]
        start, stop, _ = key.indices(self.shape[0])
        first = min(bisect_right(self._starts, start), len(self._pieces)) - 1
        last = max(bisect_right(self._starts, stop - 1), first + 1)
        cuts = [
            self._pieces[n][max(start - self._starts[n], 0) : max(stop - self._starts[n], 0)]
            for n in range(first, last)
        ]
        return cuts[0] if len(cuts) == 1 else np.concatenate(cuts)


class HframeFile:
    """One committed state of a file. It stays readable while others append."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.findings: list[Finding] = []
        self._file = SourceFile(path)
        header = self._file.read(0, layout.HEADER_SIZE)
        if not header.startswith(layout.MAGIC):
            raise MalformedError("it does not begin with the .hframe signature")
        if len(header) < layout.HEADER_SIZE:
            raise MalformedError("it ends inside its header")
        marks: dict[bytes, layout.Order] = {layout.BYTE_ORDER_MARK.to_bytes(4, "little"): "<"}
        marks[layout.BYTE_ORDER_MARK.to_bytes(4, "big")] = ">"
        if header[8:12] not in marks:
            raise MalformedError("its byte-order mark is damaged")
        self.order = marks[header[8:12]]
        refuse_newer(path, int(self._records(header, layout.PREAMBLE, 1)["version"][0]))
        slots = self._slots(header)
        if len(slots) < 2:  # A commit may have been writing the other slot, so read again.
            slots = max(slots, self._slots(self._file.read(0, layout.HEADER_SIZE)), key=len)
        # The size is taken after the header, so that it covers all data that the header refers to.
        self._size = self._file.size
        whole = [slot for slot in slots if slot["end"] <= self._size]
        if not whole:
            raise MalformedError("it is cut short" if slots else "its header is damaged")
        self.slot = max(whole, key=lambda slot: int(slot["generation"]))
        if len(whole) < 2:
            cause = "is cut short" if len(slots) == 2 else "has a damaged header"
            message = f"{path.name} {cause}, so its latest save may be missing from what is shown."
            self.findings.append(unreadable(None, message, "error"))

    def _records(self, data: bytes, dtype: np.dtype[Any], count: int = -1) -> Array:
        return np.frombuffer(data, dtype.newbyteorder(self.order), count)

    def _slots(self, header: bytes) -> list[Any]:
        raw = [header[at : at + SLOT.itemsize] for at in layout.SLOT_OFFSETS]
        slots = [(data, self._records(data, SLOT)[0]) for data in raw]
        return [slot for data, slot in slots if slot["crc"] == zlib.crc32(data[:-4])]

    def _require_in_file(self, offset: int, length: int, what: str) -> None:
        if length and not layout.HEADER_SIZE <= offset <= offset + length <= int(self.slot["end"]):
            raise MalformedError(f"its {what} lies outside the file")

    def region(self, region: Region, what: str) -> bytes:
        offset, length, crc, _ = region
        self._require_in_file(offset, length, what)
        data = self._file.read(offset, length) if length else b""
        if zlib.crc32(data) != crc:
            raise MalformedError(f"the checksum of its {what} is wrong")
        return data

    def edits(self) -> bytes:
        return self.region(as_region(self.slot["edits"]), "edits")

    def document(self) -> dict[str, Any]:
        return dict(parse_json(self.region(as_region(self.slot["metadata"]), "metadata")))

    def entries(self) -> Iterator[tuple[Description, Array]]:
        """Each channel's description and blocks."""
        index = self.region(as_region(self.slot["index"]), "index")
        # The index holds the checksum of each block table, and those hold that of each block. While
        # it stays as it is, so do the samples, whatever a writer or a save adds to the file.
        self._file.allow_appending(int(self.slot["end"]), [as_region(self.slot["index"])[:2]])
        count, size = int(self.slot["channel_count"]), int(self.slot["entry_size"])
        if size < ENTRY.itemsize or count * size > len(index):
            raise MalformedError("its index is too short for its channels")
        strings = index[count * size :]
        budget = int(self.slot["end"])

        def text(at: Any) -> str:
            nonlocal budget
            data = strings[int(at) : strings.index(b"\0", int(at))]
            budget -= len(data) if len(data) > layout.SHARED_STRING else 0
            return data.decode("utf-8", "surrogatepass")

        for n in range(count):
            entry = self._records(index[n * size : n * size + ENTRY.itemsize], ENTRY)[0]
            axes = int(entry["axis_count"])
            dtype = text(entry["dtype"])
            attributes = text(entry["attributes"])
            if axes > MOST_AXES:
                raise MalformedError("a channel has too many axes")
            blocks = self._blocks(as_region(entry["blocks"]))
            # Entries that all point at one large table or string must not multiply the work.
            budget -= blocks.nbytes
            if budget < 0:
                raise MalformedError("its channels overlap")
            description = dict(parse_json(attributes)) | {
                "name": text(entry["name"]),
                "kind": text(entry["kind"]),
                "dtype": parse_json(dtype) if dtype.startswith("[") else dtype,
                "form": FORMS[entry["encoding"]],
                "ordered": bool(entry["flags"] & layout.ORDERED),
                "axis_labels": list(map(text, entry["axis_labels"][: axes + 1])),
                "count": int(entry["count"]),
                "shape": [
                    None if s == layout.VARIES else s for s in entry["shape"][:axes].tolist()
                ],
                "rate": float(entry["rate"]) or None,
                "first_ns": int(entry["first_ns"]),
            }
            yield description, blocks

    def _blocks(self, table: Region) -> Array:
        tables = [np.empty(0, REGION)]
        while table[1]:
            records = self._records(self.region(table, "block table"), REGION)
            earlier = as_region(records[0])
            if earlier[0] + earlier[1] > table[0]:
                raise MalformedError("its block tables form a loop")
            tables.append(records[1:])
            table = earlier
        return np.concatenate(tables[::-1], dtype=REGION)

    def _runs(self, blocks: Array) -> list[list[int]]:
        """The offset and length of each run of adjacent blocks."""
        if len(blocks) == 0:
            return []
        starts, lengths = blocks["offset"], blocks["length"]
        # Check offsets and lengths separately first, so that their sums cannot overflow.
        self._require_in_file(int(starts.min()), int(lengths.max()), "data")
        self._require_in_file(int(starts.max()), 1, "data")
        ends = starts + lengths
        self._require_in_file(int(ends.max()) - 1, 1, "data")
        first = np.append(True, starts[1:] != ends[:-1])
        runs = np.stack([starts[first], ends[np.append(first[1:], True)] - starts[first]], axis=1)
        return list(runs.tolist())

    def _part(self, description: Description, name: str, blocks: Array) -> Any:
        dtype, tail = row_type(description, name)
        row_size = dtype.itemsize * math.prod(tail)
        runs = self._runs(blocks[blocks["length"] > 0])
        if sum(length for _, length in runs) > self._size:
            raise MalformedError("its blocks overlap")
        if not runs:
            return np.empty((0 if row_size else description["count"], *tail), dtype)
        if not row_size or any(length % row_size for _, length in runs):
            raise MalformedError("a block does not hold whole rows")
        stored = dtype.newbyteorder(self.order)
        pieces = [
            FileArray(self._file, offset, (length // row_size, *tail), stored)
            for offset, length in runs
        ]
        return pieces[0] if len(pieces) == 1 else Pieces(pieces)

    def contents(self) -> Contents:
        channels = []
        for description, blocks in self.entries():
            # Parts that a later version may add are skipped.
            present = {0, *blocks["part"].tolist()} & set(range(len(PARTS)))
            parts = {
                PARTS[n]: self._part(description, PARTS[n], blocks[blocks["part"] == n])
                for n in present
            }
            channels.append((description, parts))
        return Contents(self.document(), channels, self.findings)

    def _checksum(self, offset: int, length: int) -> int:
        checksum = 0
        end = min(offset + length, self._size)
        for at in range(offset, end, BATCH_BYTES):
            checksum = zlib.crc32(self._file.read(at, min(end - at, BATCH_BYTES)), checksum)
        self._file.check()
        return checksum

    def verify(self, progress: Progress = no_progress) -> list[Finding]:
        """Compare every block with its checksum."""
        findings = []
        done = 0
        for description, blocks in self.entries():
            bad = 0
            for offset, length, crc, _ in blocks.tolist():
                bad += self._checksum(offset, length) != crc
                done += length
                progress(done, self._size)
            if bad:
                name = description["name"]
                message = (
                    f"{name} is damaged: {bad} of its {len(blocks)} blocks fail their checksum."
                )
                findings.append(unreadable(name, message, "error"))
        return findings


def recognises(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(layout.MAGIC)) == layout.MAGIC
    except (IsADirectoryError, FileNotFoundError):
        return False
    except OSError as error:
        if path.is_dir():
            return False
        raise HyperframeError(f"cannot be opened ({error.strerror}).", path=path) from error
