"""Unsaved edits, written down as they are made so that a crash loses none."""

from __future__ import annotations

import os
import secrets
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

from hfcore.editing.merge import changes_anything
from hfcore.errors import HyperframeError
from hfcore.model.annotations.edits import Change, Edits, change_from_json, change_to_json, to_bytes
from hfcore.storage.files import digest, try_lock, user_folder
from hfcore.storage.packing import parse_json

VERSION = 1


@dataclass(frozen=True)
class Leftover:
    """The unsaved changes of an editor that is no longer running."""

    path: Path
    revision: str
    steps: int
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
    source = sources[0].resolve()
    return [name for name in episodes if prefixes and digest(source, name) in prefixes]


class Journal:
    """One JSON line for each change to one recording or episode."""

    def __init__(self, owner: Owner, sources: Sequence[Path], episode: str | None) -> None:
        self.owner = owner
        self._prefix = digest(sources[0].resolve(), episode)
        self._path = owner.folder / f"{self._prefix}-{owner.token}.jsonl"
        self._begun, self._unwritten = False, b""
        self.problem: str | None = None
        """Why the latest changes are not in the journal, if they are not."""

    def write(self, change: Change, revision: str) -> None:
        if not self._begun:
            self._unwritten = to_bytes({"version": VERSION, "revision": revision}) + b"\n"
        self._begun = True
        self._unwritten += to_bytes(change_to_json(change)) + b"\n"
        try:
            self.owner.claim()
            with FileIO(self._path, "a") as file:
                while self._unwritten:
                    self._unwritten = self._unwritten[file.write(self._unwritten) :]
            self.problem = None
        except OSError as error:
            self.problem = f"Edits cannot be journalled ({error.strerror}). Save often."

    def clear(self) -> None:
        self._begun, self._unwritten = False, b""
        with suppress(OSError):
            self._path.unlink()

    def leftovers(self, saved: Edits) -> list[Leftover]:
        """The abandoned journals, oldest first.

        A journal whose changes were all saved or undone is deleted.
        """
        found = []
        for path in self.owner.folder.glob(f"{self._prefix}-*.jsonl"):
            with suppress(OSError):
                if self.owner.is_dead(path.stem.split("-")[1]):
                    left = _parse(path, path.read_bytes().splitlines())
                    if left and changes_anything(left.change, saved):
                        found.append((path.stat().st_mtime, left))
                    elif left:
                        path.unlink()
        return [left for _, left in sorted(found, key=lambda pair: pair[0])]


def _parse(path: Path, lines: list[bytes]) -> Leftover | None:
    try:
        header = parse_json(lines[0])
        if header["version"] > VERSION:
            return None
    except (IndexError, KeyError, TypeError, ValueError):
        header = {"revision": "unknown"}
    change: Change = {}
    steps = 0
    for line in lines[1:]:
        # The crash may have truncated the last line. Lines are independent, so the rest are valid.
        try:
            change |= change_from_json(parse_json(line))
            steps += 1
        except HyperframeError:
            return None  # A newer version wrote it, and can still recover it whole.
        except (KeyError, TypeError, ValueError):
            continue
    return Leftover(path, str(header["revision"]), steps, change) if steps else None
