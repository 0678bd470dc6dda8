"""The edits inside a `.hframe`. A save appends what changed, with a link to the save before."""

from __future__ import annotations

from pathlib import Path

from hfcore.diagnosis import MalformedError
from hfcore.storage import hframe_write
from hfcore.storage.edits_file import VERSION, Chain, EditsFile, sealed, unsealed
from hfcore.storage.hframe_layout import as_region
from hfcore.storage.hframe_read import HframeFile

_MOST_UPDATES = 500
"""Opening applies every update, each in up to a millisecond."""


def read(path: Path, known: EditsFile | None = None) -> EditsFile:
    """`known` is returned if the file still holds it."""
    file = HframeFile(path)
    newest = region = as_region(file.slot["edits"])
    if known and known.chain and known.chain.newest == newest and not known.unwritten:
        return known
    if region[1] == 0:
        return EditsFile()
    updates = []
    update_bytes = 0
    while "previous" in (document := unsealed(file.region(region, "edits"), path)):
        updates.append(document)
        update_bytes += region[1]
        offset, length, crc = map(int, document["previous"])
        if offset + length > region[0]:
            raise MalformedError("its saves of edits are out of order")
        region = offset, length, crc, 0
    edits = EditsFile.from_document(document)
    for update in reversed(updates):
        edits.add_update(update)
    edits.chain = Chain(newest, region[1], len(updates), update_bytes)
    return edits


def write(path: Path, edits: EditsFile) -> None:
    """The caller must hold the file's lock, and have read `edits` under it.

    Once the updates are as large as the document, it is written whole again.
    """
    chain = edits.chain
    if chain and chain.updates < _MOST_UPDATES and chain.update_bytes < chain.whole_bytes:
        link = {"version": VERSION, "previous": chain.newest[:3]}
        data = sealed(link | {"options": edits.options, "episodes": edits.unwritten})
        region = hframe_write.commit_edits(path, data)
        grown = chain.update_bytes + len(data)
        edits.chain = Chain(region, chain.whole_bytes, chain.updates + 1, grown)
    else:
        data = edits.to_bytes()
        edits.chain = Chain(hframe_write.commit_edits(path, data), len(data))
    edits.unwritten = {}
