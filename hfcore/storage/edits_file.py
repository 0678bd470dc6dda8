"""The stored form of a recording's edits: one JSON document for all its episodes."""

from __future__ import annotations

import os
import secrets
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from hfcore.diagnosis import MalformedError
from hfcore.identity.records import ChannelRecord
from hfcore.model.annotations.edits import (
    NUMBERED,
    Change,
    Edits,
    change_from_json,
    change_to_json,
    follow,
    real_difference,
    to_bytes,
)
from hfcore.storage.hframe_layout import Region
from hfcore.storage.packing import parse_json, relative
from hfcore.storage.unpacking import refuse_newer

VERSION = 2
"""Version 2 adds identities, cuboids and these sections. Other edits are still version 1."""
_NEW_SECTIONS = ("aside", "doubts", "derived", "tiers", "range_classes", "replaced")
_NEW_KEYS = {"tier", "type", "changes", "score"}
"""Of tracks and ranges. Every track with a detected keyframe has a score."""
_FIRST_OPTIONS = {"rate", "time_column", "timestamp_unit"}
"""The first release would ignore any other, and so read the source differently."""


class Chain(NamedTuple):
    """A whole document in a `.hframe`, and the updates that were saved after it."""

    newest: Region
    whole_bytes: int
    updates: int = 0
    update_bytes: int = 0


@dataclass
class EditsFile:
    sources: list[dict[str, str]] = field(default_factory=list)
    """In a sidecar, each source's relative `path` and fingerprints. Entries are never removed."""
    options: dict[str, Any] = field(default_factory=dict)
    """The load options that the user chose when a reader asked, by source name."""
    episodes: dict[str, dict[str, Any]] = field(default_factory=dict)
    copied: dict[str, str] = field(default_factory=dict)
    """Other files whose edits this one took over, by relative path, with their revision then."""
    version: int = VERSION
    """The version that it was read as."""
    unwritten: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What `put` has changed in each episode, in the form that `add_update` takes."""
    chain: Chain | None = None
    """In a `.hframe`, where it was read from or last written."""
    _parsed: dict[str, Edits] = field(default_factory=dict)
    """The edits of the episodes that were asked for or put."""

    def get(self, episode: str | None) -> Edits:
        name = episode or ""
        if name not in self._parsed:
            stored = self._episode(name)
            values = change_from_json(stored.get("entries", []))
            for change in stored.get("changes", ()):
                follow(values, change_from_json(change))
            self._parsed[name] = Edits().changed(values)
        return self._parsed[name]

    def records(self, episode: str | None, sources: Sequence[Path]) -> dict[str, ChannelRecord]:
        """The identities of an episode's channels. `sources` is where its sources are now."""
        return {
            name: ChannelRecord.from_json(
                data, Path(os.path.abspath(sources[data["source"]] / data["within"]))
            )
            for name, data in self._episode(episode).get("channels", {}).items()
        }

    def revision(self, episode: str | None) -> str:
        """A token that changes whenever the edits do, which reveals a save by another editor."""
        return str(self._episode(episode).get("revision", ""))

    def _episode(self, episode: str | None) -> dict[str, Any]:
        return self.episodes.get(episode or "", {})

    def put(self, episode: str | None, edits: Edits) -> Change:
        """Replace an episode's edits, and return the change."""
        name, old = episode or "", self.get(episode)
        change = old.change_to(edits, real_difference(old, edits))
        self._parsed[name] = edits
        # Without a change the revision stays, and other editors see no conflict.
        if change or not self.revision(name):
            self._update(name, {"revision": secrets.token_hex(8), "change": change_to_json(change)})
        return change

    def put_records(
        self,
        episode: str | None,
        records: Mapping[str, ChannelRecord],
        sources: Sequence[Path],
        complete: bool,
    ) -> None:
        """Store identities. Unless they are `complete`, they add to those that are stored."""

        def place(path: Path) -> dict[str, Any]:
            holding = [source for source in sources if path.is_relative_to(source)]
            source = max(holding, key=lambda source: len(source.parts), default=sources[0])
            return {"source": sources.index(source), "within": relative(path, source)}

        channels = {name: place(r.origin.path) | r.to_json() for name, r in records.items()}
        stored = self._episode(episode).get("channels")
        if complete and not _adds_to(stored, channels):
            self._update(episode or "", {"channels": channels})
        elif complete:
            self._update(episode or "", {"more": _only_new(stored or {}, channels)})
            self.episodes[episode or ""]["channels"] = channels
        else:
            self._update(episode or "", {"more": channels})

    def _update(self, name: str, update: dict[str, Any]) -> None:
        self.unwritten.setdefault(name, {}).update(update)
        self._apply(name, update)

    def add_update(self, update: Mapping[str, Any]) -> None:
        """Apply what a later save stored in place of the whole document."""
        self.options, self.version = dict(update["options"]), VERSION
        for name, changes in update["episodes"].items():
            self._apply(name, changes)

    def _apply(self, name: str, update: Mapping[str, Any]) -> None:
        episode = self.episodes.setdefault(name, {"entries": []})
        episode |= {key: update[key] for key in ("revision", "channels") if key in update}
        if "change" in update:
            episode.setdefault("changes", []).append(update["change"])
        for channel, record in update.get("more", {}).items():
            known = episode.setdefault("channels", {}).setdefault(channel, record | {"samples": []})
            known["samples"] += record["samples"]

    def distrust_positions(self) -> None:
        """Have every sample checked at the next opening. For edits copied out of their source."""
        for episode in self.episodes.values():
            for record in episode.get("channels", {}).values():
                record["state"] = "unknown"

    def to_bytes(self) -> bytes:
        for name, episode in self.episodes.items():
            if "changes" in episode:
                episode["entries"] = change_to_json(self.get(name).entries())
                del episode["changes"]
                for record in episode.get("channels", {}).values():
                    record["samples"] = list({row[0]: row for row in record["samples"]}.values())
        document = {"sources": self.sources, "options": self.options, "episodes": self.episodes}
        new_options = any(given.keys() - _FIRST_OPTIONS for given in self.options.values())
        if new_options or any(map(_needs_version_2, self.episodes.values())):
            return sealed({"version": VERSION, **document, "copied": self.copied})
        return sealed({"version": 1, **document})

    @staticmethod
    def parse(data: bytes, path: Path) -> EditsFile:
        return EditsFile.from_document(unsealed(data, path)) if data else EditsFile()

    @staticmethod
    def from_document(document: Mapping[str, Any]) -> EditsFile:
        return EditsFile(
            list(document["sources"]),
            dict(document["options"]),
            dict(document["episodes"]),
            dict(document.get("copied", {})),
            int(document["version"]),
        )


def sealed(document: Mapping[str, Any]) -> bytes:
    """JSON that ends with its own checksum."""
    body = to_bytes(document)[:-1]
    return b'%s,"crc":"%08x"}' % (body, zlib.crc32(body))


def unsealed(data: bytes, path: Path) -> dict[str, Any]:
    document = dict(parse_json(data))
    refuse_newer(path, int(document["version"]), VERSION)
    if document["crc"] != f"{zlib.crc32(data[: data.rindex(b',')]):08x}":
        raise MalformedError("the checksum of its edits is wrong")
    return document


def _needs_version_2(episode: Mapping[str, Any]) -> bool:
    return "channels" in episode or any(
        section in _NEW_SECTIONS or (section in NUMBERED and value.keys() & _NEW_KEYS)
        for section, _, value in episode["entries"]
    )


def _adds_to(stored: Mapping[str, Any] | None, channels: Mapping[str, Any]) -> bool:
    """Whether the stored records still hold, so that new ones need only add samples to them."""
    bare: dict[str, Any] = {"samples": []}
    return stored is not None and all(
        name in channels and record | bare == channels[name] | bare
        for name, record in stored.items()
    )


def _only_new(stored: Mapping[str, Any], channels: Mapping[str, Any]) -> dict[str, Any]:
    found = {}
    for name, record in channels.items():
        known = set(map(tuple, stored[name]["samples"])) if name in stored else set()
        found[name] = record | {"samples": [r for r in record["samples"] if tuple(r) not in known]}
    return found
