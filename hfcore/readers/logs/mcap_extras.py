"""What an MCAP file holds beside its messages: a header, attachments and metadata."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from pathlib import Path

from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Attachment, Header, Metadata

from hfcore.errors import SampleError
from hfcore.readers.logs.mcap_file import MAGIC

_RECORD = struct.Struct("<BQ")
_WANTED: dict[int, type[Header | Attachment | Metadata]] = {
    Opcode.HEADER: Header,
    Opcode.ATTACHMENT: Attachment,
    Opcode.METADATA: Metadata,
}


def extras(path: Path) -> Iterator[Header | Attachment | Metadata]:
    """In the file's order, one at a time. At the first damage it raises `SampleError`.

    The summary's indexes of these records are optional, so the records themselves are walked.
    """
    size = path.stat().st_size
    at = len(MAGIC)
    with path.open("rb") as file:
        while True:
            try:
                file.seek(at)
                opcode, length = _RECORD.unpack(file.read(_RECORD.size))
                at += _RECORD.size + length
                if opcode in (Opcode.DATA_END, Opcode.FOOTER):
                    return
                if opcode == 0 or at > size:
                    raise SampleError("A record runs past the end of the file.")
                if opcode in _WANTED:
                    yield _WANTED[opcode].read(ReadDataStream(file))
            except (struct.error, McapError, ValueError, OverflowError, MemoryError) as error:
                raise SampleError("A record is damaged.") from error
