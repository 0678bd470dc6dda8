"""Everything a user decided about one recording or episode, as one immutable value."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.annotations.ranges import Range
from hfcore.model.annotations.tracks import Track
from hfcore.timing.clocks import Correction

Change = dict[tuple[str, Any], Any]
"""New values by (section, key). `None` removes the entry."""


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
    "tracks": Track.from_json,
    "ranges": Range.from_json,
    "clocks": lambda data: Correction(int(data["offset_ns"]), float(data["drift_ppm"])),
    "classes": lambda data: LabelClass(**data),
    "metadata": lambda data: MetadataEdit(**data),
    "settings": lambda data: data,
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

    def __bool__(self) -> bool:
        return any(getattr(self, section) for section in _PARSERS)

    def changed(self, change: Change) -> Edits:
        sections = {name: dict(getattr(self, name)) for name in {name for name, _ in change}}
        for (name, key), value in change.items():
            if value is None:
                sections[name].pop(key, None)
            else:
                sections[name][key] = value
        return replace(self, **sections)

    def undoing(self, change: Change) -> Change:
        """The change that takes `self.changed(change)` back to `self`."""
        return {(name, key): getattr(self, name).get(key) for name, key in change}

    def entries(self) -> Change:
        return {(name, k): v for name in _PARSERS for k, v in getattr(self, name).items()}

    def on_channels(self, new: Callable[[str], str]) -> Edits:
        """The same edits, with each channel under its `new` name."""

        def moved(item: Range) -> Range:
            start, stop = (
                a and replace(a, channel=new(a.channel)) for a in (item.start, item.stop)
            )
            return replace(item, start=start, stop=stop, channel=item.channel and new(item.channel))

        def setting(key: str, value: Any) -> Any:
            if isinstance(value, dict):
                return {new(name): item for name, item in value.items()}
            return new(value) if key == "target" and value else value

        settings = dict(self.settings)
        if "alignment" in settings:
            settings["alignment"] = {k: setting(k, v) for k, v in settings["alignment"].items()}
        return replace(
            self,
            tracks={key: replace(t, channel=new(t.channel)) for key, t in self.tracks.items()},
            ranges={key: moved(item) for key, item in self.ranges.items()},
            clocks={new(name): correction for name, correction in self.clocks.items()},
            metadata={(name and new(name), key): e for (name, key), e in self.metadata.items()},
            settings=settings,
        )

    def class_names(self) -> list[str]:
        """The listed classes in their order, then any that only tracks use."""
        listed = sorted(self.classes, key=lambda name: self.classes[name].order)
        return listed + sorted({track.label for track in self.tracks.values()} - set(listed))


def change_to_json(change: Change) -> list[Any]:
    def plain(section: str, value: Any) -> Any:
        if value is None or section == "settings":
            return value
        return value.to_json() if section == "tracks" else asdict(value)

    return [[section, key, plain(section, value)] for (section, key), value in change.items()]


def change_from_json(entries: list[Any]) -> Change:
    if unknown := {section for section, _, _ in entries} - _PARSERS.keys():
        raise HyperframeError(
            f"It has edits of a kind that this version does not know ({min(unknown)}). "
            "Upgrade hfviewer."
        )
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
