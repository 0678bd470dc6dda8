"""Reading and writing hfviewer's own HDF5 layout."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.storage import tree
from hfcore.storage.chunked import hdf5_array, mapper, open_hdf5
from hfcore.storage.files import staged
from hfcore.storage.packing import Packer
from hfcore.storage.unpacking import VERSION, Contents, refuse_newer

MAGIC = b"\x89HDF\r\n\x1a\n"


class Hdf5Tree:
    def __init__(self, file: Any, compress: bool = False) -> None:
        self._file, self._compress = file, compress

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


class _FullWriteFile(FileIO):
    """Repeats a partial write, which h5py would not notice. One occurs when the disk fills up."""

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        while rest:
            rest = rest[super().write(rest) :]
        return len(whole)


@contextmanager
def hdf5_output(path: Path, mode: str) -> Iterator[Any]:
    """Open an HDF5 file for writing, so that every write failure is raised as `OSError`."""
    import h5py

    # With a Python file object, a full disk raises at once and leaves HDF5 in a valid state.
    with _FullWriteFile(path, "x+" if mode == "w" else "r+") as raw:
        file = h5py.File(raw, mode)
        try:
            yield file
        except BaseException:
            with suppress(Exception):
                file.close()
            raise
        try:
            file.close()
        except RuntimeError as error:
            raise OSError(str(error)) from error


def is_hdf5(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(4104)
    return any(head[at : at + 8] == MAGIC for at in (0, 512, 1024, 2048, 4096))


def recognises(path: Path) -> bool:
    if not is_hdf5(path):
        return False
    with open_hdf5(path) as file, file:
        return tree.MARK in file.attrs


def write(
    path: Path,
    packers: list[Packer],
    document: Callable[[], dict[str, Any]],
    edits: tuple[bytes, tree.Tables],
    compress: bool,
) -> None:
    with hdf5_output(path, "w") as file:
        out = Hdf5Tree(file, compress)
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


def contents(path: Path) -> Contents:
    root = open_hdf5(path)
    mapped = mapper(path)
    with root as file:
        refuse_newer(path, int(file.attrs[tree.MARK]))
        return tree.read_tree(
            lambda key: _local_object(file, key).attrs,
            lambda key: hdf5_array(root, _local_object(file, key), path, mapped),
        )


def read_edits(path: Path) -> bytes:
    with open_hdf5(path) as file, file:
        return bytes(_local_object(file, "edits/document")[:].tobytes()) if "edits" in file else b""


def commit_edits(path: Path, edits: bytes, tables: tree.Tables) -> None:
    """A crash during a change can corrupt an HDF5 file, so a copy is changed and then renamed."""
    with staged(path.resolve(), overwrite=True) as copy:
        shutil.copy(path, copy)
        with hdf5_output(copy, "r+") as file:
            file.pop("edits", None)
            tree.write_edits(Hdf5Tree(file), "edits", edits, tables)
