"""Reading and writing hfviewer's own HDF5 layout."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.storage import shards, tree
from hfcore.storage.files import staged
from hfcore.storage.hdf5_input import Hdf5File, calling_hdf5, is_hdf5, unwritten_chunks
from hfcore.storage.hdf5_output import Hdf5Output, hdf5_output
from hfcore.storage.limits import MemoryBudget
from hfcore.storage.packing import Description, Packer, parse_json
from hfcore.storage.unpacking import VERSION, Contents, refuse_newer
from hfcore.storage.write_settings import DEFAULTS, WriteSettings


def stored_type(dtype: np.dtype[Any]) -> Any:
    import h5py

    return h5py.string_dtype() if dtype.kind == "U" else dtype


class Hdf5Tree:
    def __init__(self, output: Hdf5Output, settings: WriteSettings = DEFAULTS) -> None:
        self._output = output
        self._file = output.file
        self.settings = settings

    def raise_if_failed(self) -> None:
        self._output.raise_if_failed()

    def create(
        self, key: str, dtype: np.dtype[Any], tail: tuple[int, ...], rows: int | None, chunk: int
    ) -> tuple[Any, int]:
        level = self.settings.compression_level
        compress = self.settings.compression is not None or level is not None
        chunked = rows is None or compress or self.settings.chunk_rows is not None
        options: dict[str, Any] = {}
        if chunked and 0 not in (rows, *tail):
            options = {"chunks": (chunk, *tail), "maxshape": (rows, *tail)}
            if compress and dtype.kind != "U":
                options |= {"compression": "gzip", "shuffle": True, "fletcher32": True}
                options["compression_opts"] = None if level is None else int(level)
        stored = stored_type(dtype)
        return self._file.create_dataset(key, (rows or 0, *tail), stored, **options), chunk

    def annotate(self, key: str, attributes: dict[str, Any]) -> None:
        self._file.require_group(key or "/").attrs.update(attributes)


def recognises(path: Path) -> bool:
    if not is_hdf5(path):
        return False
    with calling_hdf5():
        return tree.MARK in Hdf5File(path).root.attrs


def write(
    path: Path,
    packers: list[Packer],
    document: Callable[[], dict[str, Any]],
    edits: tuple[bytes, tree.Tables],
    settings: WriteSettings,
) -> None:
    with hdf5_output(path, "w") as output:
        out = Hdf5Tree(output, settings)
        text = tree.write_tree(out, packers, document, partial(tree.write_values, out))
        out.annotate("", {tree.MARK: VERSION, "hfviewer": text})
        if edits[0]:
            tree.write_edits(out, "edits", *edits)


def _local_object(file: Any, key: str) -> Any:
    """The object at `key`. Links and external data are refused: shards are read another way."""
    import h5py

    names = key.split("/") if key else []
    for name in names:
        if not isinstance(file.get(name, getlink=True), h5py.HardLink):
            raise MalformedError(f"{key} is absent or a link")
        file = file[name]
    if isinstance(file, h5py.Dataset) and (file.external or file.is_virtual):
        raise MalformedError(f"{key} lies in another file")
    return file


def _complete_dataset(file: Hdf5File, key: str) -> Any:
    dataset = _local_object(file.root, key)
    if unwritten_chunks(dataset)[0]:
        raise MalformedError(f"some chunks of {key} are absent")
    return dataset


@calling_hdf5()
def contents(path: Path) -> Contents:
    file = Hdf5File(path)
    refuse_newer(path, int(file.root.attrs[tree.MARK]), shards.VERSION)
    budget = MemoryBudget(path)

    def array(key: str) -> Any:
        dataset = _complete_dataset(file, key)
        tree.admit(budget, key, dataset)
        return file.array(dataset)

    def attributes(key: str) -> Any:
        return _local_object(file.root, key).attrs

    document = dict(parse_json(attributes("")["hfviewer"]))
    listed = document.get("shards")
    if listed is None:
        return tree.read_tree(document, attributes, array)
    joined = shards.Shards(path, listed, contents)

    def virtual_values(key: str, description: Description) -> Any:
        return shards.ShardedValues(joined, description, np.array(array(f"{key}/runs")[:]))

    found = tree.read_tree(document, attributes, array, virtual_values)
    return replace(found, check_shards=joined.check)


@calling_hdf5()
def read_edits(path: Path) -> bytes:
    file = Hdf5File(path)
    if "edits" not in file.root:
        return b""
    document = _complete_dataset(file, "edits/document")
    MemoryBudget(path).require(document.nbytes, "its edits would take")
    return bytes(document[:].tobytes())


def commit_edits(path: Path, edits: bytes, tables: tree.Tables) -> None:
    """A crash during a change can corrupt an HDF5 file, so a copy is changed and then renamed."""
    with staged(path.resolve(), overwrite=True) as copy:
        shutil.copy(path, copy)
        with hdf5_output(copy, "r+") as output:
            output.file.pop("edits", None)
            tree.write_edits(Hdf5Tree(output), "edits", edits, tables)
