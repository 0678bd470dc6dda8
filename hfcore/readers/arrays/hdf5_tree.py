"""An HDF5 file as a `Tree`. By default, links that leave the file's folder are not followed."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.readers.arrays.tree import SkippedError, Tree, plain
from hfcore.storage.chunked import hdf5_array, mapper, open_hdf5

_OUTSIDE = "it refers to a file outside the recording's folder; pass --follow-links if you trust it"


class Hdf5Tree(Tree):
    format = "HDF5"

    def __init__(self, path: Path, follow_links: bool) -> None:
        super().__init__(path, follow_links)
        self._root = open_hdf5(path)
        self._mapped = mapper(path)
        self._groups: dict[str, Any] = {}

    def _require_inside_folder(self, name: str, base: Path) -> None:
        inside = (base / name).resolve().is_relative_to(self.path.resolve().parent)
        if not inside and not self.follow_links:
            raise SkippedError(_OUTSIDE)

    def _node(self, key: str) -> Any:
        import h5py

        with self._root as root:
            if self._groups.get("") is not root:
                self._groups = {"": root}  # The file was reopened after a fork.
            if key in self._groups:
                return self._groups[key]
            above, _, name = key.rpartition("/")
            parent = self._node(above)
            link = parent.get(name, getlink=True)
            if isinstance(link, h5py.ExternalLink):
                self._require_inside_folder(
                    link.filename, Path(parent.file.filename).resolve().parent
                )
            try:
                node = parent[name]
            except (KeyError, OSError, RuntimeError) as error:
                raise SkippedError("it is damaged, or links to something absent") from error
            # A link may lead through other links, so its final target is checked too.
            if not isinstance(link, h5py.HardLink):
                self._require_inside_folder(node.file.filename, Path.cwd())
            if isinstance(node, h5py.Group):
                self._groups[key] = node
            return node

    def identity(self, key: str) -> object:
        return (self._node(key) if key else self._node("")["/"]).id

    def names(self, key: str) -> list[str]:
        import h5py

        node = self._node(key)
        try:
            names = list(node) if isinstance(node, h5py.Group) else []
        except (OSError, RuntimeError) as error:
            raise SkippedError("it is damaged") from error
        # MATLAB keeps the parts of its cells and objects in groups of these names.
        return [n for n in names if isinstance(n, str) and n not in ("#refs#", "#subsystem#")]

    def attributes(self, key: str) -> dict[str, Any]:
        attributes = self._node(key).attrs
        out = {}
        for name in attributes:
            with suppress(OSError, TypeError, ValueError):
                out[str(name)] = plain(attributes[name])
        return out

    def array(self, key: str) -> Any:
        import h5py

        node = self._node(key)
        if not isinstance(node, h5py.Dataset):
            return None
        try:
            dtype = node.dtype
        except (TypeError, ValueError) as error:
            raise SkippedError("its type has no counterpart in NumPy") from error
        if node.shape is None or h5py.check_ref_dtype(dtype):
            raise SkippedError("it is empty or holds only HDF5 references")
        for name, *_ in node.external or ():
            # HDF5 resolves external raw data relative to the working directory, not to the file.
            self._require_inside_folder(name, Path.cwd())
        if node.is_virtual:
            for source in node.virtual_sources():
                self._require_inside_folder(
                    source.file_name, Path(node.file.filename).resolve().parent
                )
        if not node.shape:
            return np.asarray(node[()])
        return hdf5_array(self._root, node, self.path, self._mapped, key)
