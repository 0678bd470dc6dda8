"""Recognising HDF5, Zarr, NumPy and MATLAB files, and opening them by episode."""

from __future__ import annotations

import zipfile
from pathlib import Path

from hfcore.model.frame import Hyperframe
from hfcore.readers.arrays import matlab, numpy_tree, zarr_tree
from hfcore.readers.arrays.episodes import Episode, find_episodes
from hfcore.readers.arrays.hdf5_tree import Hdf5Tree
from hfcore.readers.arrays.tree import Tree
from hfcore.readers.base import Options, Reader, head_of
from hfcore.readers.caches import LruCache, identity
from hfcore.storage.hdf5_input import is_hdf5
from hfcore.timing.units import Array

SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5", ".nwb", ".mat", ".npz", ".zarr", ".zarr.zip")
_EPISODES: LruCache[dict[str, Episode]] = LruCache(4)


def is_zarr_folder(path: Path) -> bool:
    return any((path / mark).is_file() for mark in zarr_tree.MARKS)


def _tree_type(path: Path) -> type[Tree] | None:
    if path.is_dir():
        return zarr_tree.ZarrTree if is_zarr_folder(path) or path.suffix == ".zarr" else None
    head = head_of(path, len(matlab.MAGIC))
    if head.startswith(numpy_tree.MAGIC) or (path.suffix.lower() == ".npz" and not is_hdf5(path)):
        return numpy_tree.NumpyTree
    if is_hdf5(path) or path.suffix.lower() in SUFFIXES[:5]:
        return Hdf5Tree
    if head == matlab.MAGIC or path.suffix.lower() == ".mat":
        return matlab.MatlabTree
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


def timestamps_in(path: Path, options: Options) -> dict[str, Array]:
    from hfcore.readers.arrays.channels import timestamp_arrays

    return timestamp_arrays(_open(path, options), options)


READER = Reader(
    "an HDF5, Zarr, NumPy or MATLAB file",
    lambda path: _tree_type(path) is not None,
    _read,
    lambda path, options: list(_episodes(path, options)),
)
