"""Unsaved edits, written down as they are made so that a crash loses none."""

from __future__ import annotations

import os
import secrets
import weakref
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from io import FileIO
from pathlib import Path
from typing import Any

from hfcore.editing.merge import changes_anything, numbers_now
from hfcore.errors import HyperframeError
from hfcore.identity.placing import placed
from hfcore.identity.records import ChannelRecord, channel_of
from hfcore.identity.register import IdentityRegister
from hfcore.model.annotations.edits import (
    Change,
    Edits,
    change_from_json,
    change_to_json,
    follow,
    real_difference,
    renumbered,
    to_bytes,
)
from hfcore.storage.files import digest, try_lock, user_folder
from hfcore.storage.packing import parse_json

VERSION = 2


@dataclass(frozen=True)
class Leftover:
    """The unsaved changes of an editor that is no longer running."""

    path: Path
    steps: int
    before: Edits
    """The entries that it changed, as they were saved when it began."""
    change: Change


class Owner:
    """A lock file that distinguishes the journals of running editors from abandoned ones."""

    def __init__(self) -> None:
        self.folder = user_folder("state") / "journals"
        self.token = secrets.token_hex(4)
        self._file: FileIO | None = None

    def claim(self) -> None:
        if self._file is None:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._file = FileIO(self.folder / f"{self.token}.lock", "w")
            try_lock(self._file)
            self._finish = weakref.finalize(self, _release_lock, self._file, os.getpid())

    def release(self) -> None:
        if self._file is not None:
            self._finish()
            self._file = None

    def is_dead(self, token: str) -> bool:
        try:
            with FileIO(self.folder / f"{token}.lock", "r+") as file:
                return try_lock(file)
        except FileNotFoundError:
            return True


def _release_lock(file: FileIO, pid: int) -> None:
    file.close()
    if pid == os.getpid():
        with suppress(OSError):
            os.unlink(file.name)


def journalled(owner: Owner, sources: Sequence[Path], episodes: Sequence[str]) -> list[str]:
    """The episodes that have a journal, found without opening any."""
    prefixes = {path.name.split("-")[0] for path in owner.folder.glob("*.jsonl")}
    return [name for name in episodes if prefixes and prefixes & set(_prefixes(sources, name))]


def _prefixes(sources: Sequence[Path], episode: str | None) -> list[str]:
    """A journal is named after the first source, which may come later the next time."""
    return [digest(source.resolve(), episode) for source in sources]


class Journal:
    """One JSON line for each change to one recording or episode."""

    def __init__(self, owner: Owner, sources: Sequence[Path], register: IdentityRegister) -> None:
        self.owner = owner
        self._register = register
        self._prefixes = _prefixes(sources, register.episode)
        self._path = owner.folder / f"{self._prefixes[0]}-{owner.token}.jsonl"
        self._unwritten = b""
        self._entries: set[tuple[str, Any]] = set()
        self._positions: dict[str, set[int]] = {}
        self.problem: str | None = None
        """Why the latest changes are not in the journal, if they are not."""

    def write(self, before: Edits, after: Edits, keys: Collection[tuple[str, Any]]) -> None:
        """Write down how these entries changed, and the identities of their samples."""
        if not self._entries:
            self._unwritten = to_bytes({"version": VERSION}) + b"\n"
        saved = before.values_of(key for key in keys if key not in self._entries)
        self._entries.update(keys)
        change = before.change_to(after, keys)
        for name, positions in self._register.distrust_rewritten(change).items():
            self._positions.get(name, set()).difference_update(positions)
        line = {"saved": change_to_json(saved), "change": change_to_json(change)}
        self._unwritten += to_bytes(line | {"channels": self._new_records(saved, change)}) + b"\n"
        try:
            self.owner.claim()
            with FileIO(self._path, "a") as file:
                while self._unwritten:
                    self._unwritten = self._unwritten[file.write(self._unwritten) :]
            self.problem = None
        except OSError as error:
            self.problem = f"Edits cannot be journalled ({error.strerror}). Save often."

    def _new_records(self, *changes: Change) -> list[Any]:
        found = []
        for change in changes:
            for name, record in self._register.records(change).items():
                first = name not in self._positions
                written = self._positions.setdefault(name, set())
                new = record.samples.only(record.samples.by_position.keys() - written)
                written.update(new.by_position)
                if first or new.by_position:
                    data = replace(record, samples=new).to_json()
                    found.append([name, str(record.origin.path), data])
        return found

    def clear(self) -> None:
        self._unwritten = b""
        self._entries.clear()
        self._positions.clear()
        with suppress(OSError):
            self._path.unlink()

    def leftovers(self, saved: Edits, revision: str) -> list[Leftover]:
        """The abandoned journals, oldest first, with their edits on the samples as they are now.

        A journal whose changes were all saved or undone is deleted.
        """
        found = []
        for prefix in self._prefixes:
            for path in self.owner.folder.glob(f"{prefix}-*.jsonl"):
                with suppress(OSError):
                    if self.owner.is_dead(path.stem.split("-")[1]):
                        left = self._read(path, saved, revision)
                        if left and changes_anything(left.change, saved):
                            found.append((path.stat().st_mtime, left))
                        elif left:
                            path.unlink()
        return [left for _, left in sorted(found, key=lambda pair: pair[0])]

    def _read(self, path: Path, saved: Edits, revision: str) -> Leftover | None:
        first, *lines = path.read_bytes().splitlines() or [b""]
        try:
            header = dict(parse_json(first))
        except (TypeError, ValueError):
            header = {}
        if header.get("version", 1) not in (1, VERSION):
            return None
        replay = _Replay()
        for line in lines:
            try:
                replay.add(parse_json(line))
            except HyperframeError:
                return None  # A newer version wrote it, and can still recover it whole.
            except (KeyError, TypeError, ValueError):
                continue  # The crash may have cut the last line.
        if not replay.steps:
            return None
        if replay.before:
            return self._placed(path, replay, saved)
        # Version 1 named the revision that it began from, and did not keep its values.
        base = saved if header.get("revision") == revision else Edits()
        if self._register.watch.changed_since(path.stat().st_mtime_ns):
            replay.after["doubts", ""] = "its files are newer than the recovered journal"
        return Leftover(path, replay.steps, base, replay.after)

    def _placed(self, path: Path, replay: _Replay, saved: Edits) -> Leftover | None:
        """A journal's change, on today's samples and under the numbers that `saved` uses."""
        before, after = (
            placed(Edits().changed(values), replay.records(), self._register, {})
            for values in (replay.before, replay.after)
        )
        numbers = numbers_now(before, after, saved)
        before, after = (Edits().changed(renumbered(e.entries(), numbers)) for e in (before, after))
        now = saved.values_of(before.entries())
        for key, value in before.entries().items():
            if channel_of(*key, value) in self._register.absent and now[key] is None:
                return None  # It changed edits that are saved with a source which is not open.
        change = real_difference(before, after)
        if change:  # The samples are in doubt for both, and the saved edits may not say so.
            change |= {("doubts", name): reason for name, reason in after.doubts.items()}
            before = replace(
                before, doubts={n: r for n, r in before.doubts.items() if n not in after.doubts}
            )
        return Leftover(path, replay.steps, before, change)


class _Replay:
    """Follows a journal's lines, for the first and the last value of each entry."""

    def __init__(self) -> None:
        self.steps = 0
        self.before: Change = {}
        self.after: Change = {}
        self._channels: dict[str, tuple[str, dict[str, Any]]] = {}

    def add(self, line: Any) -> None:
        if isinstance(line, list):  # Version 1.
            line = {"saved": [], "change": line, "channels": []}
        saved = change_from_json(line["saved"])
        self.before |= saved
        self.after |= saved
        follow(self.after, change_from_json(line["change"]))
        for name, path, data in line["channels"]:
            _, known = self._channels.setdefault(name, (path, data | {"samples": []}))
            known["samples"] += data["samples"]
        self.steps += 1

    def records(self) -> dict[str, ChannelRecord]:
        return {
            name: ChannelRecord.from_json(data, Path(path))
            for name, (path, data) in self._channels.items()
        }
