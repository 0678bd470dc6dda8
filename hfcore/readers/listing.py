"""A folder's entries, listed once and grouped, because every reader asks what the folder holds."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import overload

from hfcore.readers.caches import LruCache, identity
from hfcore.storage.fingerprint import SIDECAR_SUFFIX
from hfcore.text.sorting import naturally_sorted

_SETTLING_SECONDS = 2
"""A folder that was modified this recently may change again without its time changing."""


class Entries(Sequence[Path]):
    """Some of a folder's entries. Making a `Path` is slow, so each is made when it is asked for."""

    def __init__(self, folder: Path, names: list[str]) -> None:
        self._folder = folder
        self.names = names

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Path]:
        return map(self._folder.joinpath, self.names)

    @overload
    def __getitem__(self, at: int) -> Path: ...
    @overload
    def __getitem__(self, at: slice) -> Entries: ...
    def __getitem__(self, at: int | slice) -> Path | Entries:
        if isinstance(at, slice):
            return Entries(self._folder, self.names[at])
        return self._folder / self.names[at]

    def stems(self) -> list[str]:
        """For entries that have a suffix."""
        return [name.rpartition(".")[0] for name in self.names]


class Listing:
    """Entries in natural order, without hidden files and sidecars. Its lists are shared."""

    def __init__(self, folder: Path, entries: dict[str, bool]) -> None:
        """`entries` says for each name whether it may be a folder."""
        self.entries = entries
        self._folder = folder
        self._names = naturally_sorted(entries)
        self._selections: dict[frozenset[str], Entries] = {}
        self._positions: dict[str, list[int]] = {}
        for at, name in enumerate(self._names):
            stem, _, ending = name.rpartition(".")
            suffix = f".{ending.lower()}" if stem and ending else ""
            self._positions.setdefault(suffix, []).append(at)

    @cached_property
    def paths(self) -> list[Path]:
        return [self._folder / name for name in self._names]

    @cached_property
    def folders(self) -> list[Path]:
        candidates = (self._folder / name for name in self._names if self.entries[name])
        return list(filter(Path.is_dir, candidates))

    @property
    def suffixes(self) -> list[str]:
        """In lower case, and in the order in which they first appear."""
        return list(self._positions)

    def count(self, suffix: str) -> int:
        return len(self._positions.get(suffix, ()))

    def with_suffix(self, suffixes: Iterable[str]) -> Entries:
        """The entries whose last suffix is one of these, in any case."""
        present = frozenset(self._positions.keys() & suffixes)
        if present not in self._selections:
            positions = sorted(chain.from_iterable(self._positions[s] for s in present))
            self._selections[present] = Entries(self._folder, [self._names[at] for at in positions])
        return self._selections[present]

    def ending_in(self, endings: tuple[str, ...]) -> list[Path]:
        """As `with_suffix`, but an ending may have several parts, such as `.zarr.zip`."""
        found = self.with_suffix(ending[ending.rindex(".") :] for ending in endings)
        return [path for path in found if path.name.lower().endswith(endings)]


_LISTINGS: LruCache[tuple[str | None, Listing]] = LruCache(8)
"""By folder, with the folder's identity if it had settled when it was listed."""


def listing_of(folder: Path) -> Listing:
    """A file's listing is empty."""
    if not folder.is_dir():
        return Listing(folder, {})
    state = identity([folder])
    listed_state, listing = _LISTINGS.get(folder) or (None, None)
    if listing and listed_state == state:
        return listing
    settled = time.time() - folder.stat().st_mtime > _SETTLING_SECONDS
    with os.scandir(folder) as found:
        entries = {
            entry.name: not entry.is_file(follow_symlinks=False)
            for entry in found
            if entry.name[0] != "." and not entry.name.endswith(SIDECAR_SUFFIX)
        }
    if listing is None or listing.entries != entries:
        listing = Listing(folder, entries)
    return _LISTINGS.put(folder, (state if settled else None, listing))[1]
