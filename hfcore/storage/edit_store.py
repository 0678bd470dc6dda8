"""Where a recording's edits are read from and saved to."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from hfcore.errors import ConflictError, ExistsError, reading, writing
from hfcore.model.annotations.edits import Edits
from hfcore.model.finding import Finding, assumed
from hfcore.storage import hdf5, hframe_read, hframe_write, sidecar, zarr3
from hfcore.storage.edits_file import EditsFile
from hfcore.storage.files import locked, refuse_sources, remove, require_writable
from hfcore.storage.layouts import layout_of
from hfcore.storage.tree import Tables

LARGEST_HDF5 = 10**9
"""Saving into HDF5 copies the file; above this size that takes too long for Ctrl+S."""


def _remove_stale_copies(path: Path) -> None:
    """Remove temporary files left by interrupted saves.

    The caller holds the lock, so no other save is running.
    """
    for stale in path.parent.glob(f".{glob.escape(path.name)}.????????.partial"):
        remove(stale)


@dataclass(frozen=True)
class EditStore:
    path: Path
    kind: str
    """`sidecar`, or the recording's layout if the edits are stored inside the recording."""
    sources: tuple[Path, ...]
    seed: EditStore | None = None
    """The store that edits are read from until this sidecar is first saved."""
    findings: tuple[Finding, ...] = ()

    @staticmethod
    def of(sources: Sequence[Path], chosen: Path | None = None) -> EditStore:
        given = tuple(sources)
        own = [EditStore(s, kind, (s,)) for s in given if (kind := layout_of(s))]
        found = list(dict.fromkeys(filter(None, [chosen, *map(sidecar.find, given)])))
        findings = [
            assumed(
                None,
                f"The edits in {other.name} are not shown: {found[0].name} is in use.",
                "warning",
            )
            for other in found[1:]
            if not chosen
        ]
        if found:
            return EditStore(found[0], "sidecar", given, findings=tuple(findings))
        if len(given) == 1 and own:
            if own[0].kind != "hdf5" or given[0].stat().st_size <= LARGEST_HDF5:
                return own[0]
            message = (
                f"{given[0].name} is over 1 GB, so its edits are saved beside it, not into it."
            )
            findings.append(assumed(None, message))
        edited = [store for store in own if store.read().episodes]
        findings += [
            assumed(
                None,
                f"The edits in {s.path.name} are not shown: open it alone or first.",
                "warning",
            )
            for s in edited[1:]
        ]
        seed = edited[0] if edited else None
        return EditStore(sidecar.beside(given[0]), "sidecar", given, seed, tuple(findings))

    def elsewhere(self, path: Path) -> EditStore:
        """A sidecar at a path that the user chose, which starts with this store's edits."""
        refuse_sources(path, self.sources)
        return EditStore(path, "sidecar", self.sources, seed=self)

    def read(self) -> EditsFile:
        if self.kind == "sidecar":
            if self.path.exists():
                return sidecar.read(self.path)
            return self.seed.read() if self.seed else EditsFile()
        with reading(self.path, "a recording with edits"):
            if self.kind == "hframe":
                data = hframe_read.HframeFile(self.path).edits()
            else:
                data = (hdf5 if self.kind == "hdf5" else zarr3).read_edits(self.path)
            return EditsFile.parse(data, self.path)

    def edits_of(self, saved: EditsFile, episode: str | None) -> tuple[Edits, list[Finding]]:
        """An episode's edits, and a finding if a second set of edits is hidden by them.

        A file in a folder of episodes may have been edited by itself or as part of the folder, and
        each way has its own store.
        """
        other, key = self.other_way(episode)
        theirs = other.read() if other else EditsFile()
        if not other or not theirs.revision(key):
            return saved.get(episode), []
        if not saved.revision(episode):
            return theirs.get(key), []
        message = f"The edits in {other.path.name} are not shown: {self.path.name} is in use."
        return saved.get(episode), [assumed(None, message, "warning")]

    def other_way(self, episode: str | None) -> tuple[EditStore | None, str | None]:
        """The store and episode name that apply if the recording is opened the other way.

        For a folder's episode, that is the file opened by itself, and vice versa. The store is
        `None` if there is none.
        """
        source = self.sources[0]
        if len(self.sources) > 1 or not source.parent.name:
            return None, None
        other = source / episode if episode else source.parent
        key = None if episode else source.name
        if episode and (Path(episode).name != episode or not os.path.exists(other)):
            return None, None
        if (beside := sidecar.beside(other)).is_file():
            return EditStore(beside, "sidecar", (other,)), key
        kind = layout_of(other) if episode else None
        return EditStore(other, kind, (other,)) if kind else None, key

    def update(
        self,
        change: Callable[[EditsFile], None],
        tables: Callable[[], Tables],
        afresh: bool = False,
    ) -> EditStore:
        """Read the edits, apply `change` and save, all under the lock.

        With `afresh`, the edits are read from the seed even if the file exists.
        """
        with writing(self.path):
            if self.kind != "sidecar":
                self._update_in_recording(change, tables)
                return self
            exists = self.path.exists()
            if exists:
                require_writable(self.path)
            with locked(self.path, renamed_over=True) if exists else nullcontext():
                if exists:
                    _remove_stale_copies(self.path)
                start = self.seed if self.seed and (afresh or not exists) else self
                edits = start.read()
                change(edits)
                sidecar.note_sources(edits, self.sources, self.path, start.path)
                try:
                    sidecar.write(self.path, edits, overwrite=exists)
                except ExistsError:
                    raise ConflictError(
                        "another editor saved it just now. Save again.", path=self.path
                    ) from None
            sidecar.remember(self.sources[0], self.path)
        return replace(self, seed=None)

    def _update_in_recording(
        self, change: Callable[[EditsFile], None], tables: Callable[[], Tables]
    ) -> None:
        require_writable(self.path)
        lock = self.path / zarr3.ROOT if self.kind == "zarr" else self.path
        with locked(lock, renamed_over=self.kind != "hframe"):
            _remove_stale_copies(lock.resolve())
            edits = self.read()
            change(edits)
            if self.kind == "hframe":
                hframe_write.commit_edits(self.path, edits.to_bytes())
            else:
                layout = hdf5 if self.kind == "hdf5" else zarr3
                layout.commit_edits(self.path, edits.to_bytes(), tables())
