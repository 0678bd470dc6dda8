"""An HDF5 file as a `Tree`. By default, links that leave the file's folder are not followed."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.errors import TooLargeError
from hfcore.readers.arrays import hdf5_elsewhere
from hfcore.readers.arrays.hdf5_links import Links, Node
from hfcore.readers.arrays.tree import SkippedError, Tree, plain
from hfcore.storage.hdf5_input import calling_hdf5, unwritten_chunks


class Hdf5Tree(Tree):
    format = "HDF5"

    @calling_hdf5()
    def __init__(self, path: Path, follow_links: bool) -> None:
        super().__init__(path, follow_links)
        self._links = Links(path, follow_links, self.budget)
        self._groups = {"": self._links.root_of(path)}

    def _find(self, key: str) -> Node:
        import h5py

        if key in self._groups:
            return self._groups[key]
        above, _, name = key.rpartition("/")
        found = self._links.follow(self._find(above), name)
        if isinstance(found.object, h5py.Group):
            self._groups[key] = found
        return found

    def _node(self, key: str) -> Any:
        return self._find(key).object

    @calling_hdf5()
    def identity(self, key: str) -> object:
        return self._node(key).id

    @calling_hdf5()
    def names(self, key: str) -> list[str]:
        import h5py

        node = self._node(key)
        try:
            names = list(node) if isinstance(node, h5py.Group) else []
        except (OSError, RuntimeError) as error:
            raise SkippedError("it is damaged") from error
        # MATLAB keeps the parts of its cells and objects in groups of these names.
        return [n for n in names if isinstance(n, str) and n not in ("#refs#", "#subsystem#")]

    @calling_hdf5()
    def attributes(self, key: str) -> dict[str, Any]:
        attributes = self._node(key).attrs
        out = {}
        for name in attributes:
            with suppress(OSError, TypeError, ValueError):
                out[str(name)] = plain(attributes[name])
        return out

    @calling_hdf5()
    def array(self, key: str) -> Any:
        import h5py

        file, node = self._find(key)
        if not isinstance(node, h5py.Dataset):
            return None
        try:
            dtype = node.dtype
        except (TypeError, ValueError) as error:
            raise SkippedError("its type has no counterpart in NumPy") from error
        if node.shape is None or h5py.check_ref_dtype(dtype):
            raise SkippedError("it is empty or holds only HDF5 references")
        try:
            if node.is_virtual or node.external:
                array, loss = hdf5_elsewhere.array_of(key, Node(file, node), self._links)
            else:
                self.budget.admit(key, node)
                array = file.array(node) if node.shape else node
                loss = _never_written(node)
        except (TooLargeError, MalformedError) as error:
            raise SkippedError(str(error)) from error
        except (OSError, RuntimeError) as error:
            raise SkippedError("it is damaged") from error
        if loss:
            self.losses[key] = loss
        return array if node.shape else np.asarray(array[()])


def _never_written(dataset: Any) -> str:
    unwritten, total = unwritten_chunks(dataset)
    if not unwritten:
        return ""
    part = "it was" if unwritten == total else f"{unwritten:,} of its {total:,} chunks were"
    return f"holds the fill value {dataset.fillvalue} where it has no data: {part} never written"
