"""Following HDF5's links one step at a time, so that no file outside the folder is opened."""

from __future__ import annotations

from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from hfcore.errors import HyperframeError
from hfcore.readers.arrays.tree import SkippedError
from hfcore.storage.hdf5_input import Hdf5File
from hfcore.storage.limits import MemoryBudget

_MAX_LINKS = 16
"""HDF5's own limit on the links that one name may lead through."""
_OUTSIDE = "it refers to a file outside the recording's folder; pass --follow-links if you trust it"


class AbsentError(SkippedError):
    """A link leads to nothing that can be opened."""

    def __init__(self) -> None:
        super().__init__("it is damaged, or links to something absent")


class Node(NamedTuple):
    file: Hdf5File
    object: Any
    """An h5py group or dataset."""


class Links:
    def __init__(self, path: Path, follow_links: bool, budget: MemoryBudget) -> None:
        self._folder = path.resolve().parent
        self._follow_links = follow_links
        self.budget = budget
        self._files: dict[Path, Hdf5File] = {}

    def root_of(self, path: Path, keep_open: bool = True) -> Node:
        real = path.resolve()
        file = self._files.get(real) or Hdf5File(path)
        if keep_open:
            self._files[real] = file
        return Node(file, file.root["/"])

    def locate(self, name: str, referrer: Hdf5File) -> Path:
        """The file that `referrer` names, looked for where HDF5 looks. It may be absent."""
        folders = (referrer.path.parent, Path.cwd(), referrer.path.resolve().parent)
        places = [folders[0] / name]
        relative = PureWindowsPath(name).name if Path(name).is_absolute() else name
        places += [folder / relative for folder in folders]
        path = next((place for place in places if place.is_file()), places[0])
        if not self._follow_links and not path.resolve().is_relative_to(self._folder):
            raise SkippedError(_OUTSIDE)
        if path.resolve() != referrer.path.resolve():
            self.budget.add_file(path.resolve())
        return path

    def follow(self, start: Node, path: str) -> Node:
        """The object at `path`, which is relative to the group `start` unless it begins with /."""
        import h5py

        file, node = start
        names = path.split("/")
        links = 0
        try:
            node = file.root["/"] if path.startswith("/") else node
            while names:
                name = names.pop(0)
                if name in ("", "."):
                    continue
                link = node.get(name, getlink=True) if isinstance(node, h5py.Group) else None
                if isinstance(link, h5py.HardLink):
                    node = node[name]
                    continue
                links += 1
                if link is None or links > _MAX_LINKS:
                    raise AbsentError
                if isinstance(link, h5py.ExternalLink):
                    file, node = self.root_of(self.locate(link.filename, file))
                elif link.path.startswith("/"):
                    node = file.root["/"]
                names[:0] = link.path.split("/")
        except SkippedError:
            raise
        except (KeyError, OSError, RuntimeError, TypeError, HyperframeError) as error:
            raise AbsentError from error
        return Node(file, node)
