"""Recognising HDF5, Zarr and NumPy files, and opening them by episode."""

from __future__ import annotations

import zipfile
from pathlib import Path

from hfcore.model.frame import Hyperframe
from hfcore.readers.arrays import numpy_tree, zarr_tree
from hfcore.readers.arrays.episodes import Episode, find_episodes
from hfcore.readers.arrays.hdf5_tree import Hdf5Tree
from hfcore.readers.arrays.tree import Tree
from hfcore.readers.base import Options, Reader, head_of
from hfcore.readers.caches import LruCache, identity
from hfcore.storage.hdf5_input import is_hdf5

SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5", ".npz", ".zarr", ".zarr.zip")
_EPISODES: LruCache[dict[str, Episode]] = LruCache(4)


def is_zarr_folder(path: Path) -> bool:
    return any((path / mark).is_file() for mark in zarr_tree.MARKS)


def _tree_type(path: Path) -> type[Tree] | None:
    if path.is_dir():
        return zarr_tree.ZarrTree if is_zarr_folder(path) or path.suffix == ".zarr" else None
    head = head_of(path, 8)
    if head.startswith(numpy_tree.MAGIC) or (path.suffix.lower() == ".npz" and not is_hdf5(path)):
        return numpy_tree.NumpyTree
    if is_hdf5(path) or path.suffix.lower() in SUFFIXES[:4]:
        return Hdf5Tree
    if not head.startswith(b"PK"):
        return None
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if not set(zarr_tree.MARKS).isdisjoint(names):
        return zarr_tree.ZarrTree
    return numpy_tree.NumpyTree if names and all(n.endswith(".npy") for n in names) else None


def _open(path: Path, options: Options) -> Tree:
    kind = _tree_type(path)
    assert kind is not None
    return kind(path, options.follow_links)


def _episodes(path: Path, options: Options) -> dict[str, Episode]:
    def find() -> dict[str, Episode]:
        return find_episodes(_open(path, options))

    # A folder's modification time does not change with its nested files, so the entries that define
    # the episodes are part of the cache key too.
    watched = [path]
    if path.is_dir():
        watched += [*path.glob("*"), *path.glob("meta/episode_ends/**/*")]
        watched = watched if len(watched) < 1000 else [path]
    return _EPISODES.made((identity(p for p in watched if p.exists()), options.follow_links), find)


def _read(path: Path, options: Options) -> Hyperframe:
    from hfcore.readers.arrays.channels import read_tree

    episode = _episodes(path, options).get(options.episode or "")
    return read_tree(_open(path, options), episode, options)


READER = Reader(
    "an HDF5, Zarr or NumPy file",
    lambda path: _tree_type(path) is not None,
    _read,
    lambda path, options: list(_episodes(path, options)),
)
