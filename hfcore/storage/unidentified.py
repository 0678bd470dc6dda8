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
_NOT_OPEN = "not open/"
"""Put before the name of a channel that is not open, while an open channel has that name."""


def current_names(
    stored: Collection[str],
    file: EditsFile,
    listed: Sequence[Path],
    own_names: OwnNames,
    taken: Collection[str],
) -> dict[str, str]:
    """The current name for each of the `stored` ones, which may be that of no open channel.

    They were given when the sources had their first names and order. `taken` are all open ones.
    """
    groups: list[dict[str, str | None]] = []
    prefixes = []
    for source, known in zip_longest(listed, file.sources):
        first = Path(_first_name(known) if known else source.name)
        group: dict[str, str | None] = {
            _named_after(first, source, name): now for name, now in own_names(source).items()
        }
        # A source that is not open took the same names as an open one of its name.
        twins = [own_names(other) for other in listed if other.name == source.name]
        groups.append(group or dict.fromkeys(name for twin in twins for name in twin))
        prefixes.append(first.stem)
    # A topic may have the file's new name without being named after it.
    found = dict(own_names(listed[0])) if len(listed) == 1 else {}
    for group, old_names in zip(groups, merged_names(groups, prefixes), strict=True):
        found |= {old_names[name]: now for name, now in group.items() if now}
    names = {}
    for name in stored:
        old = name.removeprefix(_NOT_OPEN)
        names[name] = found.get(old, _NOT_OPEN + old if old in taken else old)
    return found | names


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
