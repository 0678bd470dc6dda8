"""Edits that were stored without identities: by version 1, or with a whole copy of a recording.

They hold their positions, and their channels go by name.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from hfcore.model.combine import merged_names
from hfcore.storage.edits_file import EditsFile
from hfcore.storage.fingerprint import Fingerprints

OwnNames = Callable[[Path], Mapping[str, str]]
"""For a source, the current name of each channel by the name that it has in that source alone."""


def current_names(file: EditsFile, listed: Sequence[Path], own_names: OwnNames) -> dict[str, str]:
    """Each channel's current name, by its name when the sources had their first names and order."""
    groups, prefixes = [], []
    for source, known in zip_longest(listed, file.sources):
        first = Path(_first_name(known) if known else source.name)
        own = own_names(source)
        if not own:  # A source that is not open took the same names as an open one of its name.
            twins = [own_names(other) for other in listed if other.name == source.name]
            own = {name: f"{source.parent.name}/{name}" for twin in twins for name in twin}
        groups.append({_named_after(first, source, name): now for name, now in own.items()})
        prefixes.append(first.stem)
    names: dict[str, str] = {}
    for group, stored in zip(groups, merged_names(groups, prefixes), strict=True):
        names |= {stored[name]: now for name, now in group.items()}
    if len(listed) == 1:  # A topic may have the file's new name without being named after it.
        names = dict(own_names(listed[0])) | names
    return names


def doubt_about(
    names: Collection[str] | None,
    file: EditsFile,
    listed: Sequence[Path],
    own_names: OwnNames,
    fingerprints: Fingerprints,
) -> str | None:
    """Why the edits on these channels, or with `None` on any, may be on other samples by now."""
    for source, known in zip(listed, file.sources, strict=False):
        channels = set(own_names(source).values())
        if not channels or (names is not None and channels.isdisjoint(names)):
            continue
        if known["fingerprint"] != fingerprints[source].sizes:
            return f"{source.name} has other files or content, and the edits hold their positions"
        if _first_name(known) != source.name and not fingerprints[source].sizes_tell:
            return f"they were made on {_first_name(known)}, which may be another recording"
    return None


def _first_name(known: Mapping[str, str]) -> str:
    return known.get("first_name", Path(known["path"]).name)


def _named_after(first: Path, source: Path, name: str) -> str:
    """Videos, tables and folders name their channels after the file."""
    head, slash, rest = name.partition("/")
    return dict(zip(_stems(source), _stems(first), strict=True)).get(head, head) + slash + rest


def _stems(path: Path) -> tuple[str, ...]:
    return path.name, path.stem, Path(path.stem).stem
