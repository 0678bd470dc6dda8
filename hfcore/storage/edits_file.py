"""The stored form of a recording's edits: one JSON document for all its episodes."""

from __future__ import annotations

import os
import secrets
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hfcore.diagnosis import MalformedError
from hfcore.identity.records import ChannelRecord
from hfcore.model.annotations.edits import Edits, change_from_json, change_to_json, to_bytes
from hfcore.storage.packing import parse_json, relative
from hfcore.storage.unpacking import refuse_newer

VERSION = 2
"""Version 2 adds the identities of channels and samples. Edits without any are still version 1."""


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

    def get(self, episode: str | None) -> Edits:
        return Edits().changed(change_from_json(self._episode(episode).get("entries", [])))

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

    def put(self, episode: str | None, edits: Edits) -> None:
        entries = change_to_json(edits.entries())
        known = self._episode(episode)
        if known and to_bytes(known.get("entries")) == to_bytes(entries):
            return  # Nothing changed, so the revision stays and other editors see no conflict.
        self.episodes[episode or ""] = {"revision": secrets.token_hex(8), "entries": entries}

    def put_records(
        self, episode: str | None, records: Mapping[str, ChannelRecord], sources: Sequence[Path]
    ) -> None:
        def place(path: Path) -> dict[str, Any]:
            holding = [source for source in sources if path.is_relative_to(source)]
            source = max(holding, key=lambda source: len(source.parts), default=sources[0])
            return {"source": sources.index(source), "within": relative(path, source)}

        channels = {name: place(r.origin.path) | r.to_json() for name, r in records.items()}
        self.episodes[episode or ""] = self._episode(episode) | {"channels": channels}

    def distrust_positions(self) -> None:
        """Have every sample checked at the next opening. For edits copied out of their source."""
        for episode in self.episodes.values():
            for record in episode.get("channels", {}).values():
                record["state"] = "unknown"

    def to_bytes(self) -> bytes:
        document = {"sources": self.sources, "options": self.options, "episodes": self.episodes}
        if any(map(_needs_version_2, self.episodes.values())):
            body = to_bytes({"version": VERSION, **document, "copied": self.copied})
        else:
            body = to_bytes({"version": 1, **document})
        return b'%s,"crc":"%08x"}' % (body[:-1], zlib.crc32(body[:-1]))

    @staticmethod
    def parse(data: bytes, path: Path) -> EditsFile:
        if not data:
            return EditsFile()
        document = parse_json(data)
        version = int(document["version"])
        refuse_newer(path, version, VERSION)
        if document["crc"] != f"{zlib.crc32(data[: data.rindex(b',')]):08x}":
            raise MalformedError("the checksum of its edits is wrong")
        return EditsFile(
            list(document["sources"]),
            dict(document["options"]),
            dict(document["episodes"]),
            dict(document.get("copied", {})),
            version,
        )


def _needs_version_2(episode: Mapping[str, Any]) -> bool:
    return "channels" in episode or any(e[0] in ("aside", "doubts") for e in episode["entries"])
