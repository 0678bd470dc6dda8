"""The layout that HDF5 and Zarr share: a group for each channel, an array for each part."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.errors import HyperframeError
from hfcore.model.annotations.edits import to_bytes
from hfcore.storage.chunked import CHUNKS_AT_ONCE
from hfcore.storage.files import safe_names
from hfcore.storage.limits import ALWAYS_ALLOWED_BYTES, MemoryBudget
from hfcore.storage.packing import PARTS, Description, Packer, parse_json, row_type
from hfcore.storage.unpacking import Contents
from hfcore.storage.write_settings import WriteSettings
from hfcore.timing.units import Array

MARK = "hfviewer_format"
CHUNK_BYTES = 2**20
_LARGE_IMAGE_BYTES = 2**16
"""From this size on, each image is a chunk, so that showing one unpacks no other."""
Tables = dict[str, Array]
"""Record arrays by name: a copy of the edits that other tools can read."""


class Tree(Protocol):
    settings: WriteSettings

    def create(
        self, key: str, dtype: np.dtype[Any], tail: tuple[int, ...], rows: int | None, chunk: int
    ) -> tuple[Any, int]:
        """Create an array with `rows` rows, or a resizable one if `rows` is `None`.

        Returns the array, and how many rows to write to it at a time.
        """

    def annotate(self, key: str, attributes: dict[str, Any]) -> None:
        """Set attributes on a group, creating the group if needed."""

    def raise_if_failed(self) -> None:
        """Raise the error of an earlier write that could not be raised at once."""


def write_rows(
    tree: Tree,
    key: str,
    row: tuple[np.dtype[Any], tuple[int, ...]],
    batches: Iterable[Array],
    rows: int | None,
    chunk: int | None = None,
) -> None:
    """Write whole chunks of `chunk` rows. Records become a group with an array for each field."""
    dtype, tail = row
    if rows is None:
        # If all rows come in one batch, their count is known and the chunk can be made smaller.
        batches = iter(batches)
        head = list(islice(batches, 2))
        rows = sum(map(len, head)) if len(head) < 2 else None
        batches = chain(head, batches)
    size = max(dtype.itemsize * math.prod(tail), 1)
    chunk = chunk or max(CHUNK_BYTES // size, 1)
    chunk = chunk if rows is None else min(chunk, max(rows, 1))
    fields = safe_names(dtype.names) if dtype.names else {"": ""}
    made = {
        name: tree.create(
            f"{key}/{safe}" if name else key, dtype[name] if name else dtype, tail, rows, chunk
        )
        for name, safe in fields.items()
    }
    at = 0
    for batch in _regrouped(batches, max(step for _, step in made.values())):
        for name, (array, _) in made.items():
            if rows is None:
                array.resize((at + len(batch), *tail))
            values = batch[name] if name else batch
            if values.size:
                array[at : at + len(batch)] = (
                    values.astype(object) if values.dtype.kind == "U" else values
                )
        at += len(batch)
        tree.raise_if_failed()


def _regrouped(batches: Iterable[Array], step: int) -> Iterator[Array]:
    pending, count = [], 0
    for batch in batches:
        pending.append(batch)
        count += len(batch)
        if count >= step:
            whole = pending[0] if len(pending) == 1 else np.concatenate(pending)
            cut = count - count % step
            most = step * CHUNKS_AT_ONCE
            yield from (whole[at : min(at + most, cut)] for at in range(0, cut, most))
            pending = [whole[cut:].copy()] if count > cut else []
            count -= cut
    if count:
        yield np.concatenate(pending)


def write_array(tree: Tree, key: str, array: Array) -> None:
    write_rows(tree, key, (array.dtype, array.shape[1:]), [array], len(array))


def write_edits(tree: Tree, key: str, edits: bytes, tables: Tables) -> None:
    write_array(tree, f"{key}/document".lstrip("/"), np.frombuffer(edits, np.uint8))
    for name, table in tables.items():
        write_array(tree, f"{key}/{name}".lstrip("/"), table)


def write_values(tree: Tree, key: str, packer: Packer) -> None:
    """Copy a channel's samples into its group."""
    description = packer.description
    row = row_type(description, "values")
    if description["form"] == "regular":
        chunk = _samples_in_chunk(description, tree.settings.chunk_rows)
        write_rows(tree, f"{key}/values", row, packer.values(), description["count"], chunk)
    else:
        write_rows(tree, f"{key}/values", row, packer.values(), None)


def _samples_in_chunk(description: Description, asked: int | None) -> int | None:
    dtype, tail = row_type(description, "values")
    size = max(dtype.itemsize * math.prod(tail), 1)
    if asked is None:
        return 1 if description["kind"] == "image" and size >= _LARGE_IMAGE_BYTES else None
    rows = min(int(asked), description["count"])
    most = max(ALWAYS_ALLOWED_BYTES // size, 1)  # A larger chunk might be refused on reading.
    if rows > most:
        raise HyperframeError(
            f"A chunk of {rows:,} samples of {description['name']} would take "
            f"{rows * size / 2**20:,.0f} MiB. Set chunk_rows to {most:,} or less.",
            options=["chunk_rows"],
        )
    return rows


def write_tree(
    tree: Tree,
    packers: list[Packer],
    document: Callable[[], dict[str, Any]],
    write_values: Callable[[str, Packer], None],
) -> str:
    """Write the channels, and return the text that the root's attribute `hfviewer` holds."""
    keys = safe_names([packer.description["name"] for packer in packers])
    for packer in packers:
        description = packer.description
        key = f"channels/{keys[description['name']]}"
        write_values(key, packer)
        others = packer.others()
        for name, array in others.items():
            write_array(tree, f"{key}/{name}", array)
        text = to_bytes(description | {"parts": ["values", *others]}).decode()
        tree.annotate(
            key, {"name": description["name"], "kind": description["kind"], "hfviewer": text}
        )
    return to_bytes(document() | {"channels": list(keys.values())}).decode()


class Records:
    """A group of field arrays, sliced like one array of records."""

    def __init__(self, dtype: np.dtype[Any], fields: dict[str, Any]) -> None:
        self.dtype, self._fields = dtype, fields
        (self.shape,) = {tuple(array.shape) for array in fields.values()}

    def __getitem__(self, key: int | slice) -> Any:
        if not isinstance(key, slice):
            return self[key : key + 1][0]
        out = np.empty((len(range(self.shape[0])[key]), *self.shape[1:]), self.dtype)
        for name, array in self._fields.items():
            values = array[key]
            if values.dtype == object:
                texts = [v.decode() if isinstance(v, bytes) else v for v in values.ravel()]
                values = np.array(texts, str).reshape(values.shape)
            out[name] = values
        return out


def admit(budget: MemoryBudget, key: str, array: Any) -> None:
    """Check a part's declared sizes. Only the parts other than `values` are read on opening."""
    if key.split("/")[2] == "values":
        budget.admit_parts(array)
    else:
        budget.admit(key, array)


def read_tree(
    document: dict[str, Any],
    attributes: Callable[[str], Any],
    array: Callable[[str], Any],
    virtual_values: Callable[[str, Description], Any] | None = None,
) -> Contents:
    channels: list[tuple[Description, Any]] = []
    for safe in document["channels"]:
        if "/" in safe or "\\" in safe or safe.startswith("."):
            raise MalformedError(f"{safe!r} is not a valid name for a channel's group")
        key = f"channels/{safe}"
        description = dict(parse_json(attributes(key)["hfviewer"]))
        parts = {}
        for name in set(description["parts"]) & set(PARTS):
            dtype = row_type(description, name)[0]
            if name == "values" and virtual_values and description.get("virtual"):
                parts[name] = virtual_values(key, description)
            elif dtype.names:
                fields = safe_names(dtype.names).items()
                parts[name] = Records(dtype, {f: array(f"{key}/{name}/{s}") for f, s in fields})
            else:
                parts[name] = array(f"{key}/{name}")
        channels.append((description, parts))
    return Contents(document, channels)
