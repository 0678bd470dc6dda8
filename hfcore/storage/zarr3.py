"""Reading and writing hfviewer's own Zarr v3 layout."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.storage import tree
from hfcore.storage.files import remove, sync, write_whole
from hfcore.storage.limits import MemoryBudget
from hfcore.storage.packing import Packer, parse_json
from hfcore.storage.unpacking import VERSION, Contents, refuse_newer
from hfcore.storage.write_settings import DEFAULTS, WriteSettings

ROOT = "zarr.json"
_GENERATION = "edits_generation"
_SHARD_BYTES = 32 * 2**20
_MOST_CHUNKS_IN_SHARD = 4096
"""Reading any chunk reads its shard's whole index, which has 16 bytes for each."""
_DEFAULT_LEVEL = 1


class ZarrTree:
    def __init__(self, group: Any, settings: WriteSettings = DEFAULTS) -> None:
        self._group = group
        self.settings = settings

    def create(
        self, key: str, dtype: np.dtype[Any], tail: tuple[int, ...], rows: int | None, chunk: int
    ) -> tuple[Any, int]:
        from zarr.codecs import ZstdCodec

        inner = tuple(max(size, 1) for size in tail)
        chunks = max(_SHARD_BYTES // (chunk * dtype.itemsize * math.prod(inner)), 1)
        chunks = min(chunks, _MOST_CHUNKS_IN_SHARD)
        level = int(self.settings.compression_level or _DEFAULT_LEVEL)
        shard = chunk * (chunks if rows is None else min(chunks, max(-(-rows // chunk), 1)))
        array = self._group.create_array(
            key,
            shape=(rows or 0, *tail),
            dtype=str if dtype.kind == "U" else dtype,
            chunks=(chunk, *inner),
            shards=(shard, *inner) if shard > chunk else None,
            compressors=ZstdCodec(level=level, checksum=True),
            # An absent file must mean damage, never "all zeros".
            config={"write_empty_chunks": True},
        )
        return array, shard

    def annotate(self, key: str, attributes: dict[str, Any]) -> None:
        (self._group.require_group(key) if key else self._group).attrs.update(attributes)

    def raise_if_failed(self) -> None:
        """Zarr raises each error at once."""


def _root(path: Path) -> dict[str, Any]:
    return dict(parse_json((path / ROOT).read_bytes()))


def recognises(path: Path) -> bool:
    return (path / ROOT).is_file() and tree.MARK in _root(path).get("attributes", ())


def write(
    path: Path,
    packers: list[Packer],
    document: Callable[[], dict[str, Any]],
    edits: tuple[bytes, tree.Tables],
    settings: WriteSettings,
) -> None:
    import zarr

    out = ZarrTree(zarr.open_group(str(path), mode="w-", zarr_format=3), settings)
    text = tree.write_tree(out, packers, document, partial(tree.write_values, out))
    if edits[0]:
        tree.write_edits(out, "edits/1", *edits)
    out.annotate("", {tree.MARK: VERSION, "hfviewer": text, _GENERATION: int(bool(edits[0]))})


def _complete_array(arrays: Any, path: Path, key: str) -> Any:
    array = arrays.open(key)
    files = -(-array.shape[0] // (array.shards or array.chunks)[0]) if array.size else 0
    rest = ["0"] * (array.ndim - 1)
    if not all(path.joinpath(key, "c", str(n), *rest).is_file() for n in range(files)):
        raise MalformedError(f"some files of {key} are absent")
    return array


def contents(path: Path) -> Contents:
    from hfcore.storage.zarr_input import ZarrArrays

    root = _root(path)["attributes"]
    refuse_newer(path, int(root[tree.MARK]))
    budget = MemoryBudget(path)
    arrays = ZarrArrays(path, budget)

    def array(key: str) -> Any:
        stored = _complete_array(arrays, path, key)
        tree.admit(budget, key, stored)
        return arrays.chunked(key, stored)

    document = dict(parse_json(root["hfviewer"]))
    return tree.read_tree(document, lambda key: _root(path / key)["attributes"], array)


def read_edits(path: Path) -> bytes:
    from hfcore.storage.zarr_input import ZarrArrays

    generation = int(_root(path)["attributes"][_GENERATION])
    if not generation:
        return b""
    budget = MemoryBudget(path)
    document = _complete_array(ZarrArrays(path, budget), path, f"edits/{generation}/document")
    budget.admit_parts(document)
    budget.require(document.nbytes, "its edits would take")
    return bytes(document[:].tobytes())


def commit_edits(path: Path, edits: bytes, tables: tree.Tables) -> None:
    """Write a new generation of edits beside the old one, then switch by replacing one file."""
    import zarr

    root = _root(path)
    generation = root["attributes"][_GENERATION] = int(root["attributes"][_GENERATION]) + 1
    folder = path / "edits" / str(generation)
    remove(folder)  # Left by a save that was killed.
    folder.parent.mkdir(exist_ok=True)
    write_whole(folder.parent / ROOT, b'{"zarr_format": 3, "node_type": "group", "attributes": {}}')
    out = ZarrTree(zarr.open_group(str(folder), mode="w-", zarr_format=3))
    tree.write_edits(out, "", edits, tables)
    for written in (*folder.rglob("*"), folder, folder.parent):
        sync(written)
    write_whole(path / ROOT, json.dumps(root, indent=2).encode())
    # The previous generation is kept, for a reader that has just read the old root.
    for old in folder.parent.iterdir():
        if old.name.isdigit() and int(old.name) < generation - 1:
            remove(old)
