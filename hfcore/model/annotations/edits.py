"""Everything a user decided about one recording or episode, as one immutable value."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import compress, filterfalse
from operator import is_not
from typing import Any, TypeVar

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.errors import HyperframeError
from hfcore.model.annotations.aside import Aside
from hfcore.model.annotations.derivation import Derivation
from hfcore.model.annotations.ranges import Range
from hfcore.model.annotations.tracks import Track, TrackPatch
from hfcore.timing.clocks import Correction

K = TypeVar("K")
Change = dict[tuple[str, Any], Any]
"""New values by (section, key). `None` removes the entry, and a `TrackPatch` changes it."""
NUMBER_KEYS = range(1, 10)
COLOURS = (
    "#f2b44d", "#5aa9ff", "#4fd1b0", "#c792ea", "#f0776c", "#a5d65a", "#f08fc8",
    "#5fd0e6", "#c9a27e",
)  # fmt: skip
NUMBERED = ("tracks", "ranges")
"""The sections whose keys are numbers. A number is used in only one of them."""


@dataclass(frozen=True)
class LabelClass:
    colour: str
    key: int | None = None
    """The number key, 1 to 9."""
    order: int = 0


@dataclass(frozen=True)
class MetadataEdit:
    """A new value for one top-level key of the frame's or a channel's metadata."""

    value: Any = None
    removed: bool = False


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "tracks": lambda data: (TrackPatch if "removed" in data else Track).from_json(data),
    "ranges": Range.from_json,
    "clocks": lambda data: Correction(int(data["offset_ns"]), float(data["drift_ppm"])),
    "classes": lambda data: LabelClass(**data),
    "metadata": lambda data: MetadataEdit(**data),
    "settings": lambda data: data,
    "aside": Aside.from_json,
    "doubts": str,
    "derived": Derivation.from_json,
    "tiers": int,
    "range_classes": lambda data: LabelClass(**data),
    "replaced": str,
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Edits:
    """Each field is a section of the stored edits.

    Copy with `replace`, so that no section is lost.
    """

    tracks: Mapping[int, Track] = field(default_factory=dict)
    ranges: Mapping[int, Range] = field(default_factory=dict)
    clocks: Mapping[str, Correction] = field(default_factory=dict)
    classes: Mapping[str, LabelClass] = field(default_factory=dict)
    metadata: Mapping[tuple[str | None, str], MetadataEdit] = field(default_factory=dict)
    """Keyed by (channel name, key). The name is `None` for the frame's own metadata."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    aside: Mapping[str, Aside] = field(default_factory=dict)
    doubts: Mapping[str, str] = field(default_factory=dict)
    """Why edits that are shown may not fit their samples, until the user accepts them.

    Keyed by channel, or by "" for the whole recording.
    """
    derived: Mapping[str, Derivation] = field(default_factory=dict)
    tiers: Mapping[str, int] = field(default_factory=dict)
    """Each tier's place in their order."""
    range_classes: Mapping[tuple[str, str], LabelClass] = field(default_factory=dict)
    """Keyed by (tier, label). Their number keys are apart from those of the tracks' `classes`."""
    replaced: Mapping[str, str] = field(default_factory=dict)
    """The dataset's own labels that were changed or deleted: the channel of each, by its key."""

    def __bool__(self) -> bool:
        return any(getattr(self, section) for section in _PARSERS)

    def changed(self, change: Change) -> Edits:
        sections = {name: dict(getattr(self, name)) for name in {name for name, _ in change}}
        for (name, key), value in change.items():
            if value is None:
                sections[name].pop(key, None)
            elif isinstance(value, TrackPatch):
                sections[name][key] = value.applied(self.tracks[key])
            else:
                sections[name][key] = value
        return replace(self, **sections)

    def values_of(self, keys: Iterable[tuple[str, Any]]) -> Change:
        return {(name, key): getattr(self, name).get(key) for name, key in keys}

    def change_to(self, new: Edits, keys: Iterable[tuple[str, Any]]) -> Change:
        """The smallest change that gives these entries their values in `new`."""
        change = new.values_of(keys)
        for (name, key), value in change.items():
            old = self.tracks.get(key) if name == "tracks" else None
            if old and value and old.type == value.type:
                change[name, key] = TrackPatch.between(old, value)
        return change

    def numbers(self) -> set[int]:
        """The numbers of all tracks and ranges, including those that are set aside."""
        aside = {track.id for group in self.aside.values() for track in group.tracks}
        aside |= {item.id for group in self.aside.values() for item in group.ranges + group.ends}
        return aside | self.tracks.keys() | self.ranges.keys()

    def entries(self) -> Change:
        return {(name, k): v for name in _PARSERS for k, v in getattr(self, name).items()}

    def on_channels(self, new: Callable[[str], str]) -> Edits:
        """The same edits, with each channel under its `new` name."""

        def setting(key: str, value: Any) -> Any:
            if isinstance(value, dict):
                return {new(name): item for name, item in value.items()}
            if key == "channels" and value:
                return [new(name) for name in value]
            return new(value) if key == "target" and value else value

        settings = dict(self.settings)
        if "alignment" in settings:
            settings["alignment"] = {k: setting(k, v) for k, v in settings["alignment"].items()}
        return replace(
            self,
            tracks={key: track.on_channels(new) for key, track in self.tracks.items()},
            ranges={key: item.on_channels(new) for key, item in self.ranges.items()},
            aside={key: group.on_channels(new) for key, group in self.aside.items()},
            doubts={name and new(name): reason for name, reason in self.doubts.items()},
            clocks={new(name): correction for name, correction in self.clocks.items()},
            metadata={(name and new(name), key): e for (name, key), e in self.metadata.items()},
            settings=settings,
            replaced={key: new(name) for key, name in self.replaced.items()},
            derived={name: item.on_channels(new) for name, item in self.derived.items()},
        )

    def class_names(self) -> list[str]:
        """The listed classes in their order, then any that only tracks use."""
        listed = sorted(self.classes, key=lambda name: self.classes[name].order)
        return listed + sorted({track.label for track in self.tracks.values()} - set(listed))


def listing_classes(edits: Edits, *names: str) -> Change:
    """The change that adds those of `names` that are new to the list of classes."""
    classes = dict(edits.classes)
    change: Change = {}
    for name in names:
        if name not in classes:
            used = {item.key for item in classes.values()}
            key = next((n for n in NUMBER_KEYS if n not in used), None)
            order = max((item.order for item in classes.values()), default=-1) + 1
            classes[name] = LabelClass(COLOURS[order % len(COLOURS)], key, order)
            change["classes", name] = classes[name]
    return change


def aligned_channels(alignment: Mapping[str, Any]) -> list[str]:
    """The channels that stored alignment settings name. The target may be a rate instead."""
    lists = [value for value in alignment.values() if isinstance(value, dict | list)]
    names = [alignment.get("target"), *(name for names in lists for name in names)]
    return [name for name in names if name]


def renumbered(change: Change, numbers: Mapping[int, int]) -> Change:
    """`change`, with the tracks and ranges whose number is in `numbers` under their new number."""

    def moved(value: Any) -> Any:
        if isinstance(value, Aside):
            parts = (value.tracks, value.ranges, value.ends)
            tracks, ranges, ends = (tuple(map(moved, part)) for part in parts)
            return replace(value, tracks=tracks, ranges=ranges, ends=ends)
        if isinstance(value, TrackPatch):
            return replace(value, changed=moved(value.changed))
        if isinstance(value, Track) and value.projected_from in numbers:
            value = replace(value, projected_from=numbers[value.projected_from or 0])
        if isinstance(value, Track | Range) and numbers.get(value.id, value.id) != value.id:
            return replace(value, id=numbers[value.id])
        return value

    return {
        (section, numbers.get(key, key) if section in NUMBERED else key): moved(value)
        for (section, key), value in change.items()
    }


def with_distinct_keys(change: Change, edits: Edits) -> Change:
    """`change`, without the number keys of classes that other classes of `edits` have already."""
    taken = {
        (section, item.key)
        for section in ("classes", "range_classes")
        for name, item in getattr(edits, section).items()
        if (section, name) not in change
    }
    return {
        key: replace(value, key=None)
        if isinstance(value, LabelClass) and value.key and (key[0], value.key) in taken
        else value
        for key, value in change.items()
    }


def other_keys(old: Mapping[K, Any], new: Mapping[K, Any]) -> list[K]:
    """The keys that were removed, and those that were added or have another object as value."""
    if old is new:
        return []
    others = list(compress(new, map(is_not, new.values(), map(old.get, new))))
    none_removed = len(old) + sum(key not in old for key in others) == len(new)
    return others if none_removed else [*filterfalse(new.__contains__, old), *others]


def difference(old: Edits, new: Edits) -> Change:
    """The entries that are other objects in `new` than in `old`."""
    return new.values_of(
        (name, key)
        for name in _PARSERS
        for key in other_keys(getattr(old, name), getattr(new, name))
    )


def real_difference(old: Edits, new: Edits) -> Change:
    """The entries whose stored values differ, also for edits that were read separately."""
    change = difference(old, new)
    before = old.values_of(change)
    return {key: value for key, value in change.items() if not same_value(before[key], value)}


def follow(values: Change, change: Change) -> None:
    """Apply `change` to `values` in place, which is quicker than `Edits.changed` for many."""
    for key, value in change.items():
        values[key] = value.applied(values[key]) if isinstance(value, TrackPatch) else value


def same_value(a: Any, b: Any) -> bool:
    """Whether two values of an entry would be stored alike."""
    if a is b or a is None or b is None:
        return a is b
    # The bytes are compared, because 1, 1.0 and True are equal and NaN is not.
    return to_bytes(_stored(a)) == to_bytes(_stored(b))


def _stored(value: Any) -> Any:
    if isinstance(value, Track | TrackPatch | Range | Aside | Derivation):
        return value.to_json()
    return asdict(value) if isinstance(value, Correction | LabelClass | MetadataEdit) else value


def change_to_json(change: Change) -> list[Any]:
    return [[section, key, _stored(value)] for (section, key), value in change.items()]


def change_from_json(entries: list[Any]) -> Change:
    if unknown := {section for section, _, _ in entries} - _PARSERS.keys():
        raise HyperframeError(
            f"It has edits of a kind that this version does not know ({min(unknown)}). "
            "Upgrade hfviewer."
        )
    if any(name in NUMBERED and value and value["id"] != key for name, key, value in entries):
        raise MalformedError("a track or range is listed under another number than its own")
    return {
        (section, tuple(key) if isinstance(key, list) else key): (
            None if value is None else _PARSERS[section](value)
        )
        for section, key, value in entries
    }


def json_typed(value: Any, where: str = "metadata") -> Any:
    """A copy of `value` made of JSON's types alone, or an error that names the part that is not."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        return value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [json_typed(item, f"{where}[{at}]") for at, item in enumerate(value)]
    if isinstance(value, Mapping):
        if odd := [key for key in value if not isinstance(key, str)]:
            raise HyperframeError(f"{where} has the key {odd[0]!r}. Keys must be text to be saved.")
        return {key: json_typed(item, f"{where}[{key!r}]") for key, item in value.items()}
    raise HyperframeError(
        f"{where} is a {type(value).__name__}, which cannot be saved. "
        "Use arrays, numbers, text, lists and dicts."
    )


def to_bytes(document: Any) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode("ascii")
