"""Reading and writing hfviewer's own HDF5 layout."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.storage import tree
from hfcore.storage.files import staged
from hfcore.storage.hdf5_input import Hdf5File, calling_hdf5, unwritten_chunks
from hfcore.storage.hdf5_input import is_hdf5 as is_hdf5
from hfcore.storage.hdf5_output import Hdf5Output, hdf5_output
from hfcore.storage.limits import MemoryBudget
from hfcore.storage.packing import Packer
from hfcore.storage.unpacking import VERSION, Contents, refuse_newer


class Hdf5Tree:
    def __init__(self, output: Hdf5Output, compress: bool = False) -> None:
        self._output = output
        self._file = output.file
        self._compress = compress

    def raise_if_failed(self) -> None:
        self._output.raise_if_failed()

    def create(
        self, key: str, dtype: np.dtype[Any], tail: tuple[int, ...], rows: int | None, chunk: int
    ) -> tuple[Any, int]:
        import h5py

        options: dict[str, Any] = {}
        if 0 not in (rows, *tail) and (rows is None or self._compress):
            options = {"chunks": (chunk, *tail), "maxshape": (rows, *tail)}
            if self._compress and dtype.kind != "U":
                options |= {"compression": "gzip", "shuffle": True, "fletcher32": True}
        stored = h5py.string_dtype() if dtype.kind == "U" else dtype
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
    compress: bool,
) -> None:
    with hdf5_output(path, "w") as output:
        out = Hdf5Tree(output, compress)
        out.annotate("", {tree.MARK: VERSION, "hfviewer": tree.write_tree(out, packers, document)})
        if edits[0]:
            tree.write_edits(out, "edits", *edits)


def _local_object(file: Any, key: str) -> Any:
    """The object at `key`. Links and external data are refused, as our layout never has them."""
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
    refuse_newer(path, int(file.root.attrs[tree.MARK]))
    budget = MemoryBudget(path)

    def array(key: str) -> Any:
        dataset = _complete_dataset(file, key)
        tree.admit(budget, key, dataset)
        return file.array(dataset)

    return tree.read_tree(lambda key: _local_object(file.root, key).attrs, array)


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
