"""A folder's entries, listed once and grouped, because every reader asks what the folder holds."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from pathlib import Path

from hfcore.readers.caches import LruCache, identity
from hfcore.text.sorting import naturally_sorted

_SETTLING_SECONDS = 2
"""A folder that was modified this recently may change again without its time changing."""


class Listing:
    """Entries in natural order, without hidden files and sidecars. Its lists are shared."""

    def __init__(self, folder: Path, entries: dict[str, bool]) -> None:
        """`entries` says for each name whether it may be a folder."""
        self.entries = entries
        self._names = naturally_sorted(entries)
        self.paths = [folder / name for name in self._names]
        self._positions: dict[str, list[int]] = {}
        for at, name in enumerate(self._names):
            stem, _, ending = name.rpartition(".")
            suffix = f".{ending.lower()}" if stem and ending else ""
            self._positions.setdefault(suffix, []).append(at)

    @cached_property
    def folders(self) -> list[Path]:
        named = zip(self._names, self.paths, strict=True)
        return [path for name, path in named if self.entries[name] and path.is_dir()]

    @property
    def suffixes(self) -> list[str]:
        """In lower case, and in the order in which they first appear."""
        return list(self._positions)

    def count(self, suffix: str) -> int:
        return len(self._positions.get(suffix, ()))

    def with_suffix(self, suffixes: Iterable[str]) -> list[Path]:
        """The entries whose last suffix is one of these, in any case."""
        groups = (self._positions.get(suffix, ()) for suffix in set(suffixes))
        return [self.paths[at] for at in sorted(chain.from_iterable(groups))]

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
            if entry.name[0] != "." and not entry.name.endswith(".edits.hframe")
        }
    if listing is None or listing.entries != entries:
        listing = Listing(folder, entries)
    return _LISTINGS.put(folder, (state if settled else None, listing))[1]
