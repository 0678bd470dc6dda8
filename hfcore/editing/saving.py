"""Write the edits of some episodes of one recording to their stores."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hfcore.editing.merge import Rebased, rebased
from hfcore.errors import ConflictError, ExistsError, HyperframeError, one_of, reading
from hfcore.identity.locating import in_place
from hfcore.identity.records import SourceSamples
from hfcore.identity.register import without_state
from hfcore.model.annotations.edits import Change, Edits, difference, real_difference
from hfcore.model.edited import apply_edits
from hfcore.readers import own
from hfcore.readers.base import Options
from hfcore.readers.loading import OpenedRecording
from hfcore.storage import sidecar
from hfcore.storage.edit_store import EditStore
from hfcore.storage.edits_file import EditsFile
from hfcore.storage.files import PathLike, as_path, refuse_sources
from hfcore.storage.finding_stores import revision_of
from hfcore.storage.fingerprint import Fingerprint
from hfcore.storage.gathering import Gathered, Share
from hfcore.storage.layouts import edit_tables
from hfcore.storage.tree import Tables


@dataclass(frozen=True)
class Merge:
    theirs: Change
    """What the other editor had changed."""
    mine: Rebased
    """What this editor added to that."""


@dataclass(frozen=True)
class Snapshot:
    edits: Edits
    serials: frozenset[int]
    """The undo steps that led to these edits."""
    merge: Merge | None = None


class Saver:
    """Knows what the stores of one recording or episode hold, and writes to them."""

    def __init__(self, opened: OpenedRecording, new_number: Callable[[int], int]) -> None:
        """`new_number` gives an unused number for a track or range, above the one passed."""
        self.opened = opened
        self.episode = opened.source.context.episode
        self.saved = opened.saved
        self._new_number = new_number
        self._checked = {path: known.state for path, known in opened.sources.fingerprints.items()}
        self._written: Gathered | None = None
        self._last_file: EditsFile | None = None

    def put_into(
        self,
        store: EditStore,
        file: EditsFile,
        listed: Sequence[Path],
        snapshot: Snapshot,
        conflict: str,
    ) -> Snapshot:
        """Put the edits into the main store's document, and write the other stores' shares."""
        self._refuse_if_replaced(store, snapshot.edits)
        stores, known = self.opened.stores, self.saved
        others = [share for share in known.shares[1:] if share.store in stores.others]
        known = replace(known, shares=(replace(known.shares[0], store=store), *others))
        files = [file, *(share.store.read() for share in others)]
        stale = [
            share
            for share, now in zip(known.shares, files, strict=True)
            if now.revision(share.episode) not in ("", share.revision)
        ]
        if stale and conflict == "raise":
            raise ConflictError(
                "another editor saved it after it was opened here. "
                "Merge the two, overwrite theirs, or save elsewhere.",
                path=stale[0].store.path,
            )
        if stale and conflict == "merge":
            known = self._gathered_again(known, files, listed)
            snapshot = self._merged(snapshot, known.edits)
        own_edits = self.opened.dataset_labels.taken_from(snapshot.edits)
        mine, *parts = known.split(own_edits, self.opened.sources)
        shares = [self._put(known.shares[0], mine, file, listed, with_main=True)]
        for share, part, now in zip(known.shares[1:], parts, files[1:], strict=True):
            revision = now.revision(share.episode)
            untouched = revision == share.revision and not difference(share.edits, part)
            shares.append(share if untouched else self._write_other(share, part, revision))
        self._written = Gathered(tuple(shares), own_edits)
        options = file.options | dict(self.opened.answers)
        file.options = {name: dict(given) for name, given in options.items() if given}
        return snapshot

    def committed(self, states: Mapping[Path, str]) -> None:
        """The document that `put_into` changed is on disk, and has left its file in this state."""
        self.saved = self._written or self.saved
        self._last_file = self.opened.stores.file
        self._checked |= states

    def tables(self, edits: Edits) -> Tables:
        return {} if self.episode else edit_tables(apply_edits(self.opened.source, edits))

    def _gathered_again(
        self, known: Gathered, files: Sequence[EditsFile], listed: Sequence[Path]
    ) -> Gathered:
        sources, shares = self.opened.sources, []
        for share, file in zip(known.shares, files, strict=True):
            revision = file.revision(share.episode)
            if revision in ("", share.revision):
                share, edits = share.stored(share.edits)
            elif file is files[0]:
                edits = sources.edits_of(share.store, file, share.episode, listed)
            else:
                edits = sources.edits_in(share.store, file, share.episode)
            shares.append(replace(share, revision=revision, edits=edits))
        return Gathered.of(shares)

    def _merged(self, snapshot: Snapshot, theirs: Edits) -> Snapshot:
        base, theirs = map(self.opened.dataset_labels.added_to, (self.saved.edits, theirs))
        highest = max(theirs.numbers(), default=0)
        change = difference(base, snapshot.edits)
        mine = rebased(change, base, theirs, lambda: self._new_number(highest))
        merge = Merge(real_difference(base, theirs), mine)
        return Snapshot(theirs.changed(mine.change), snapshot.serials, merge)

    def _put(
        self, share: Share, edits: Edits, file: EditsFile, listed: Sequence[Path], with_main: bool
    ) -> Share:
        share, stored = share.stored(edits)
        changed = file.put(share.episode, stored)
        # In the document that this editor saved last, only the new samples lack identities.
        complete = file is not self._last_file
        entries = stored.entries() if complete else changed
        records = self.opened.sources.register.records(entries, with_main)
        inside = share.store.kind != "sidecar"
        file.put_records(
            share.episode, without_state(records) if inside else records, listed, complete
        )
        return replace(share, revision=file.revision(share.episode))

    def _write_other(self, share: Share, edits: Edits, revision: str) -> Share:
        written = []

        def change(file: EditsFile, listed: Sequence[Path]) -> None:
            self._refuse_if_replaced(share.store, edits)
            if file.revision(share.episode) != revision:
                raise ConflictError(
                    "another editor saved it just now. Save again.", path=share.store.path
                )
            written.append(self._put(share, edits, file, listed, with_main=False))
            self.opened.stores.others[share.store] = file

        share.store.update(change, lambda: self.tables(edits), self.opened.sources.fingerprints)
        return written[0]

    def _refuse_if_replaced(self, store: EditStore, edits: Edits) -> None:
        if store.kind != "sidecar" and self.is_replaced(store.path, edits):
            raise HyperframeError(
                "its samples have changed since it was opened, so the edits would not fit. Save "
                f"them as a {sidecar.SUFFIX} file, and open that with the recording they were "
                "made on.",
                path=store.path,
                code="source_replaced",
            )

    def is_replaced(self, path: Path, edits: Edits) -> bool:
        """Whether a source in one of our layouts no longer has the samples that were edited."""
        if Fingerprint.of(path).state == self._checked.get(path):
            return False
        try:
            with reading(path, own.READER.name):
                options = Options(episode=self.episode, follow_links=self.opened.follow_links)
                channels = own.READER.read(path, options).channels
        except HyperframeError:
            return True
        register = self.opened.sources.register
        for name, record in register.records(edits.entries()).items():
            if name in register.samples and record.origin.path == path:
                channel = channels.get(record.origin.name)
                if channel is None or not in_place(record.samples, SourceSamples(channel)):
                    return True
        return False


def write_edits(
    snapshots: Mapping[Saver, Snapshot], path: PathLike | None, conflict: str, overwrite: bool
) -> dict[Saver, Snapshot]:
    """Write the edits of some episodes of one recording. The main store takes one commit."""
    one_of("answer to a conflict", conflict, ("raise", "merge", "overwrite"))
    first = next(iter(snapshots))
    stores, fingerprints = first.opened.stores, first.opened.sources.fingerprints
    before = copy.copy(stores)
    start = None
    if path is not None and as_path(path) != stores.main.path:
        start = _move_to(_sidecar_path(as_path(path), overwrite), snapshots)
        conflict = "overwrite"
    store = stores.main
    written: dict[Saver, Snapshot] = {}

    def change(file: EditsFile, listed: Sequence[Path]) -> None:
        for saver, snapshot in snapshots.items():
            written[saver] = saver.put_into(store, file, listed, snapshot, conflict)
        stores.note_in(file, listed)
        stores.file = file

    try:
        store.update(
            change, lambda: first.tables(written[first].edits), fingerprints, start, stores.file
        )
    except BaseException:
        vars(stores).update(vars(before))
        raise
    stores.main = replace(store, seed=None)
    states = {}
    if store.kind != "sidecar":
        now = Fingerprint.of(store.path)
        states[store.path] = now.state
        fingerprints[store.path] = replace(now, state=fingerprints[store.path].state)
    elif not stores.source_left:
        sidecar.remember(stores.owner, store.path)
    for saver in snapshots:
        saver.committed(states)
    return written


def _move_to(path: Path, snapshots: Mapping[Saver, Snapshot]) -> tuple[EditsFile, list[Path]]:
    """Make `path` the main store. Returns the document that it starts from, and its sources.

    If the old store was moved, replaced or damaged, that is the one in memory.
    """
    saver = next(iter(snapshots))
    stores = saver.opened.stores
    old, source = stores.main, stores.owner
    refuse_sources(path, old.sources)
    stores.source_left |= not source.exists() or (
        old.kind != "sidecar" and saver.is_replaced(source, snapshots[saver].edits)
    )
    file = EditsFile.parse(stores.file.to_bytes(), path)
    if not stores.source_left and old.holder.path.exists():
        with suppress(HyperframeError):
            file = old.read()  # Another editor may have saved other episodes meanwhile.
    listed = old.listed(file, saver.opened.sources.fingerprints)
    # A store of several episodes stays in use, because only some of them are saved here.
    whole = {s.store for each in snapshots for s in each.saved.shares[1:] if s.episode is None}
    replaced = {old: file} | {s: held for s, held in stores.others.items() if s in whole}
    stores.taken_over = stores.taken_over | {
        store.holder.path: revision_of(held) for store, held in replaced.items()
    }
    stores.others = {s: held for s, held in stores.others.items() if s not in whole}
    stores.main = EditStore(path, "sidecar", old.sources)
    return file, listed


def _sidecar_path(path: Path, overwrite: bool) -> Path:
    if not path.name.endswith(sidecar.SUFFIX):
        raise HyperframeError(
            f"edits go in a file whose name ends in {sidecar.SUFFIX}. "
            "For a whole copy of the recording, use hf.save.",
            path=path,
        )
    if path.exists() and not overwrite:
        raise ExistsError("it exists already. Choose another name.", path=path)
    return path
