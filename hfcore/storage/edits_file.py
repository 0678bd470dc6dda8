"""The stored form of a recording's edits: one JSON document for all its episodes."""

from __future__ import annotations

import secrets
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hfcore.diagnosis import MalformedError
from hfcore.model.annotations.edits import Edits, change_from_json, change_to_json, to_bytes
from hfcore.storage.packing import parse_json
from hfcore.storage.unpacking import refuse_newer

VERSION = 1


@dataclass
class EditsFile:
    sources: list[dict[str, str]] = field(default_factory=list)
    """In a sidecar, each source's relative `path` and `fingerprint`."""
    options: dict[str, Any] = field(default_factory=dict)
    """The load options that the user chose when a reader asked, by source name."""
    episodes: dict[str, dict[str, Any]] = field(default_factory=dict)

    def get(self, episode: str | None) -> Edits:
        entries = self.episodes.get(episode or "", {}).get("entries", [])
        return Edits().changed(change_from_json(entries))

    def revision(self, episode: str | None) -> str:
        """A token that changes whenever the edits do, which reveals a save by another editor."""
        return str(self.episodes.get(episode or "", {}).get("revision", ""))

    def put(self, episode: str | None, edits: Edits) -> None:
        entries = change_to_json(edits.entries())
        known = self.episodes.get(episode or "")
        if known and to_bytes(known.get("entries")) == to_bytes(entries):
            return  # Nothing changed, so the revision stays and other editors see no conflict.
        self.episodes[episode or ""] = {"revision": secrets.token_hex(8), "entries": entries}

    def to_bytes(self) -> bytes:
        body = to_bytes({"version": VERSION, **vars(self)})
        return b'%s,"crc":"%08x"}' % (body[:-1], zlib.crc32(body[:-1]))

    @staticmethod
    def parse(data: bytes, path: Path) -> EditsFile:
        if not data:
            return EditsFile()
        document = parse_json(data)
        refuse_newer(path, int(document["version"]), VERSION)
        if document["crc"] != f"{zlib.crc32(data[: data.rindex(b',')]):08x}":
            raise MalformedError("the checksum of its edits is wrong")
        return EditsFile(
            list(document["sources"]), dict(document["options"]), dict(document["episodes"])
        )
