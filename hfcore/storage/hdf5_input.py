"""Opening an HDF5 file for reading, and its datasets as arrays."""

from __future__ import annotations

import atexit
import gc
import math
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hfcore.diagnosis import MalformedError
from hfcore.errors import HyperframeError
from hfcore.model.file_array import FileArray
from hfcore.model.source_file import SourceFile
from hfcore.storage.chunked import Chunked

MAGIC = b"\x89HDF\r\n\x1a\n"
_SUPERBLOCK_OFFSETS = (0, 512, 1024, 2048, 4096)
_HEAD_BYTES = 4096 + 12
_OPEN_FOR_WRITING = 1
_OPEN_FOR_SWMR_WRITING = 4
_BUILT_IN_FILTERS = range(7)
_OPEN_FILES: weakref.WeakSet[Hdf5File] = weakref.WeakSet()


def _superblock(head: bytes) -> bytes | None:
    return next((head[at:] for at in _SUPERBLOCK_OFFSETS if head.startswith(MAGIC, at)), None)


def is_hdf5(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _superblock(file.read(_HEAD_BYTES)) is not None


def _writer_flags(source: SourceFile) -> int:
    """Version 3 of the superblock says whether a writer has the file open."""
    block = _superblock(source.read(0, _HEAD_BYTES)) or b""
    return block[11] if len(block) > 11 and block[8] >= 3 else 0


@contextmanager
def calling_hdf5() -> Iterator[None]:
    """Surround every use of an `Hdf5File`'s groups and datasets with this.

    HDF5 calls Python to read a file object. If the garbage collector closed an HDF5 object just
    then, the read in progress would fail.
    """
    from h5py._objects import phil  # The lock that h5py holds during each call.

    with phil:
        enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if enabled:
                gc.enable()


class Hdf5File:
    """An HDF5 file, open for reading.

    HDF5 shares one state among all who open a file by name in a process: their flags must agree,
    and its cached metadata outlives a rewrite. So it gets a file object, which also takes no lock.
    It cannot follow external links or read virtual datasets through that.
    """

    @calling_hdf5()
    def __init__(self, path: Path) -> None:
        import h5py

        self.path = path
        self.source = SourceFile(path)
        flags = _writer_flags(self.source)
        self.live = bool(flags & _OPEN_FOR_SWMR_WRITING)
        if self.live:
            self.source.allow_appending(self.source.size)
            self.root = h5py.File(path, "r", swmr=True)  # No file object can be read this way.
        elif flags & _OPEN_FOR_WRITING:
            raise HyperframeError(
                "a program has it open for writing, or stopped without closing it. Close it there, "
                "or run `h5clear -s` on a copy.",
                path=path,
                code="being_written",
            )
        else:
            self.source.allow_touching()
            self.root = h5py.File(self.source.stream(), "r")
        _OPEN_FILES.add(self)

    def array(self, dataset: Any) -> Any:
        """A dataset as an array. It is read without h5py if its bytes are NumPy's as they lie."""
        if _is_plain(dataset):
            return FileArray(self.source, dataset.id.get_offset(), dataset.shape, dataset.dtype)
        _require_filters(dataset, self.path)
        rows = (ReopenedDataset if self.live else _OpenDataset)(self, dataset)
        return Chunked(rows, dataset.name.lstrip("/"), self.path, self.source.check)


class _OpenDataset:
    def __init__(self, file: Hdf5File, dataset: Any) -> None:
        self.shape = dataset.shape
        self.dtype = dataset.dtype
        self.chunks = dataset.chunks
        self._dataset = dataset
        self._file = file  # This keeps it among the files that are closed at exit.

    @calling_hdf5()
    def __getitem__(self, rows: slice) -> Any:
        return self._dataset[rows]


class ReopenedDataset:
    """A dataset whose file is opened by name for each read.

    HDF5 needs the name to find the sources of a virtual dataset. For a file that is being written,
    a handle that stayed open would hide the new rows from every later opening.
    """

    def __init__(self, file: Hdf5File, dataset: Any, raw_folder: Path | None = None) -> None:
        self.shape = dataset.shape
        self.dtype = dataset.dtype
        self.chunks = dataset.chunks
        self._key = dataset.name
        self._source = file.source
        self._raw_folder = raw_folder
        # HDF5 shares no state between drivers, so stdio meets no flags of a user's handle.
        self._options = {"swmr": True} if file.live else {"driver": "stdio", "locking": False}

    def __getitem__(self, rows: Any) -> Any:
        import h5py

        access = h5py.h5p.create(h5py.h5p.DATASET_ACCESS)
        if self._raw_folder:
            access.set_efile_prefix(os.fsencode(self._raw_folder))
        self._source.check_path()
        with h5py.File(self._source.path, "r", **self._options) as file:
            return h5py.Dataset(h5py.h5d.open(file.id, self._key.encode(), access))[rows]


@atexit.register
def _close_files() -> None:
    """HDF5 would close them after Python has ended, and crash on calling their file objects."""
    if not _OPEN_FILES:
        return
    from h5py._objects import phil

    # A daemon thread that was stopped while holding this lock would hang the exit.
    phil.acquire()
    for file in list(_OPEN_FILES):
        with suppress(Exception):
            file.root.close()


def _is_plain(dataset: Any) -> bool:
    """A stored type may have fewer bits, padding or another exponent, which h5py converts."""
    import h5py

    return bool(
        dataset.dtype.kind in "biufc"
        and dataset.size
        and not dataset.chunks
        and dataset.id.get_offset() is not None
        and dataset.id.get_storage_size() == dataset.nbytes
        and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype, logical=True)
    )


def unwritten_chunks(dataset: Any) -> tuple[int, int]:
    """How many chunks were never written, and how many there are. Unchunked data counts as one.

    Chunks that are stored in more bytes than they unpack to are refused, because HDF5 would unpack
    them to any size.
    """
    if not dataset.size or dataset.external or dataset.is_virtual:
        return 0, 0
    stored_bytes = dataset.id.get_storage_size()
    if not dataset.chunks:
        return int(not stored_bytes), 1
    written = dataset.id.get_num_chunks()
    chunk_bytes = math.prod(dataset.chunks) * max(dataset.dtype.itemsize, 1)
    # A filter adds a header, and a variable-length item is stored in twice its size in memory.
    if stored_bytes > written * (3 * chunk_bytes + 2**12):
        raise MalformedError("its chunks are far larger than their shape")
    sizes = zip(dataset.shape, dataset.chunks, strict=True)
    total = math.prod(-(-size // chunk) for size, chunk in sizes)
    return max(total - written, 0), total


def _require_filters(dataset: Any, path: Path) -> None:
    import h5py

    options = dataset.id.get_create_plist()
    for code, _, _, name in map(options.get_filter, range(options.get_nfilters())):
        if code in _BUILT_IN_FILTERS or h5py.h5z.filter_avail(code):
            continue
        try:
            import hdf5plugin  # noqa: F401  Importing it registers its filters.
        except ImportError:
            remedy = "Install hfviewer's `filters` extra (hdf5plugin)."
        else:
            if h5py.h5z.filter_avail(code):
                continue
            remedy = "Rewrite the file with h5repack where that filter is installed."
        label = name.decode(errors="replace").split(";")[0] or f"number {code}"
        raise HyperframeError(f"{dataset.name} needs the HDF5 filter {label}. {remedy}", path=path)
