"""Where a recording's edits are read from and saved to."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from hfcore.errors import ConflictError, ExistsError, HyperframeError, reading, writing
from hfcore.identity.findings import DAMAGED_EDITS
from hfcore.storage import hdf5, hframe_edits, sidecar, zarr3
from hfcore.storage.edits_file import EditsFile
from hfcore.storage.files import locked, require_writable
from hfcore.storage.fingerprint import Fingerprints
from hfcore.storage.layouts import layout_of
from hfcore.storage.tree import Tables

LARGEST_HDF5 = 10**9
"""Saving into HDF5 copies the file; above this size that takes too long for Ctrl+S."""


Update = Callable[[EditsFile, Sequence[Path]], None]
"""Changes the stored document, given where the sources that it lists are now."""


@dataclass(frozen=True)
class EditStore:
    path: Path
    kind: str
    """`sidecar`, or the recording's layout if the edits are stored inside the recording."""
    sources: tuple[Path, ...]
    seed: EditStore | None = None
    """The store that edits are read from until this sidecar is first saved."""
    skip_damaged: bool = False
    """Whether damaged edits count as none. A save then keeps the damaged file."""

    @staticmethod
    def for_source(source: Path, skip_damaged: bool = False) -> EditStore:
        """The store that a source has when it is opened alone."""
        own = EditStore(source, kind, (source,)) if (kind := layout_of(source)) else None
        beside = EditStore(sidecar.beside(source), "sidecar", (source,), None, skip_damaged)
        if path := sidecar.find(source):
            found = replace(beside, path=path)
            return replace(beside, seed=found) if sidecar.may_be_anothers(path, source) else found
        if own is None:
            return beside
        seed = replace(own, skip_damaged=skip_damaged)
        too_large = own.kind == "hdf5" and source.stat().st_size > LARGEST_HDF5
        return replace(beside, seed=seed) if too_large or seed.skips_damage() else own

    @property
    def holder(self) -> EditStore:
        """The store whose file holds the edits now."""
        return self.seed if self.seed and not self.path.exists() else self

    def read(self) -> EditsFile:
        try:
            return self.holder._read()
        except HyperframeError as error:
            if error.code != DAMAGED_EDITS or not self.skip_damaged:
                raise
            return EditsFile()

    def skips_damage(self) -> bool:
        """Whether `read` gives no edits because they are damaged."""
        try:
            if self.skip_damaged:
                self.holder._read()
        except HyperframeError as error:
            return error.code == DAMAGED_EDITS
        return False

    def _read(self, known: EditsFile | None = None) -> EditsFile:
        try:
            if self.kind == "sidecar":
                return sidecar.read(self.path) if self.path.exists() else EditsFile()
            return self._read_from_recording(known)
        except HyperframeError as error:
            if error.code != "damaged":
                raise
            raise HyperframeError(
                f"its edits are damaged ({error.__cause__}). Restore the file from a backup, or "
                "pass --skip-damaged-edits to see the recording alone.",
                path=self.path,
                code=DAMAGED_EDITS,
                options=["skip_damaged_edits"],
            ) from error

    def _read_from_recording(self, known: EditsFile | None) -> EditsFile:
        with reading(self.path, "a recording with edits"):
            if self.kind != "hframe":
                layout = hdf5 if self.kind == "hdf5" else zarr3
                return EditsFile.parse(layout.read_edits(self.path), self.path)
            return hframe_edits.read(self.path, known)

    def listed(self, file: EditsFile, fingerprints: Fingerprints) -> list[Path]:
        """Where the sources that `file`, which was read from this store, lists are now."""
        holder = self.holder
        if holder.kind != "sidecar":
            return [holder.path]
        return sidecar.current_sources(holder.path, file, self.sources, fingerprints)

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
            return EditStore(beside, "sidecar", (other,), None, self.skip_damaged), key
        kind = layout_of(other) if episode else None
        return EditStore(other, kind, (other,), None, self.skip_damaged) if kind else None, key

    def update(
        self,
        change: Update,
        tables: Callable[[], Tables],
        fingerprints: Fingerprints,
        start: tuple[EditsFile, Sequence[Path]] | None = None,
        known: EditsFile | None = None,
    ) -> None:
        """Read the edits, apply `change` and save, all under the lock.

        With `start`, a sidecar begins from that document and its sources instead of its own.
        `known` is what was last read or written, which need not be read again if it still holds.
        """
        self._refuse_if_moved()
        with writing(self.path):
            if self.kind != "sidecar":
                self._update_in_recording(change, tables, known)
                return
            exists = self.path.exists()
            if exists:
                require_writable(self.path)
            with locked(self.path, renamed_over=True) if exists else nullcontext():
                edits = start[0] if start else self.read()
                listed = start[1] if start else self.listed(edits, fingerprints)
                if not edits.sources:
                    edits.distrust_positions()
                change(
                    edits,
                    sidecar.note_sources(edits, listed, self.sources, self.path, fingerprints),
                )
                if exists and self.skips_damage():
                    shutil.copy(self.path, f"{self.path}.damaged-{secrets.token_hex(2)}")
                try:
                    sidecar.write(self.path, edits, overwrite=exists)
                except ExistsError:
                    raise ConflictError(
                        "another editor saved it just now. Save again.", path=self.path
                    ) from None

    def _refuse_if_moved(self) -> None:
        """Edits that were saved where their source used to be would not be found."""
        for source in self.sources:
            if self.path in (source, sidecar.beside(source)) and not source.exists():
                raise HyperframeError(
                    "it was moved or deleted after it was opened. Move it back, or save the edits "
                    f"as another {sidecar.SUFFIX} file and open the two together.",
                    path=source,
                    code="source_moved",
                )

    def _update_in_recording(
        self, change: Update, tables: Callable[[], Tables], known: EditsFile | None
    ) -> None:
        require_writable(self.path)
        lock = self.path / zarr3.ROOT if self.kind == "zarr" else self.path
        with locked(lock, renamed_over=self.kind != "hframe"):
            edits = self._read(known)
            change(edits, [self.path])
            if self.kind == "hframe":
                hframe_edits.write(self.path, edits)
            else:
                layout = hdf5 if self.kind == "hdf5" else zarr3
                layout.commit_edits(self.path, edits.to_bytes(), tables())
