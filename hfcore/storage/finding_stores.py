"""Find every file that holds edits of a recording's sources, or of parts of them."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from hfcore.errors import HyperframeError
from hfcore.identity.findings import DAMAGED_EDITS, NOT_SHOWN
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.storage import sidecar
from hfcore.storage.edit_store import EditStore
from hfcore.storage.edits_file import EditsFile
from hfcore.storage.files import digest
from hfcore.storage.layouts import layout_of
from hfcore.storage.packing import relative


@dataclass
class Stores:
    main: EditStore
    """Takes every edit that belongs in no other store."""
    owner: Path
    """The source that finds `main` when it is opened alone."""
    file: EditsFile
    """What `main` held when it was last read or written."""
    others: dict[EditStore, EditsFile] = field(default_factory=dict)
    """The stores of further sources and of sub-folders, which keep their own edits."""
    taken_over: dict[Path, str] = field(default_factory=dict)
    """The stores whose edits were copied into `main`, with their revision at that time."""
    findings: list[Finding] = field(default_factory=list)
    _seen: set[Path] = field(default_factory=set)
    source_left: bool = False
    """Whether `owner` was moved or replaced while open. What is in its place has no edits here."""

    @staticmethod
    def of(
        sources: Sequence[Path], named: Sequence[Path] = (), skip_damaged: bool = False
    ) -> Stores:
        """Of the sidecars that the user `named`, the first replaces the first source's own."""
        chosen = named[0] if named else None
        alone = [EditStore.for_source(source, skip_damaged) for source in sources[bool(chosen) :]]
        if chosen:
            alone.insert(0, EditStore(chosen, "sidecar", (sources[0],), None, skip_damaged))
        files = {store: store.read() for store in alone}
        copied = {path for store, file in files.items() for path in _taken_over(store, file)}
        sidecars = [s for s in alone if s.kind == "sidecar" and s.path.exists()]
        first = next((store for store in sidecars if store.path not in copied), alone[0])
        main = replace(first, sources=tuple(sources))
        if main.kind != "sidecar" and len(sources) > 1:
            main = EditStore(sidecar.beside(sources[0]), "sidecar", main.sources, first)
        stores = Stores(
            main, first.sources[0], files[first], taken_over=_taken_over(first, files[first])
        )
        stores._note_damage(first)
        if first.seed and first.seed.kind == "hdf5" and not first.skips_damage():
            message = (
                f"{sources[0].name} is over 1 GB, so its edits are saved beside it, not into it."
            )
            stores.findings.append(assumed(None, message))
        for store in alone:
            if store is not first:
                stores._add(store, files[store])
        for source in sources:
            stores._add_inside(source)
        for path in named[1:]:
            stores._add_sidecars((source, path) for source in sidecar.sources_of(path)[:1])
        return stores

    def _add_inside(self, source: Path) -> None:
        """Add the edits inside a source in our own layouts, if a sidecar is used in their place."""
        if source in self._seen or source == self.main.path or not (kind := layout_of(source)):
            return
        store = EditStore(source, kind, (source,))
        with suppress(HyperframeError):  # They were reported when the sidecar took their place.
            file = store.read()
            began_with_them = self.main.holder.path == source or self.file.version == 1
            if file.episodes and source == self.owner and began_with_them:
                self.taken_over[source] = revision_of(file)
            # It may have been moved since Save As took its edits over.
            for path, revision in list(self.taken_over.items()):
                moved = not path.name.endswith(sidecar.SUFFIX) and path not in self.main.sources
                if moved and source == self.owner:
                    self.taken_over.setdefault(source, revision)
            self._add(store, file)

    def note_episodes(self, episodes: Collection[str]) -> None:
        """Report the edits of episodes that the recording no longer has."""
        names = [n for n in self.file.episodes if n not in (episodes or [""]) and self.file.get(n)]
        if names:
            listed = ", ".join(name or "the recording as a whole" for name in names[:5])
            message = (
                f"The edits of {listed}{', ...' if len(names) > 5 else ''} are kept but not shown, "
                "because the episodes have changed. If one was renamed, give it its name back."
            )
            self.findings.append(assumed(None, message, "warning", code=NOT_SHOWN))

    def add_within(self, folder: Path) -> None:
        """Add the sidecars of the files and folders inside a source or an episode's folder."""
        for source, path in sidecar.within(folder).items() if folder.is_dir() else ():
            if source.exists():
                self._add_sidecars([(source, path)])
            elif path not in self._seen:
                self._seen.add(path)
                message = (
                    f"The edits in {path.name} are not shown, because {source.name} is gone. "
                    "If it was renamed, rename that file too."
                )
                self.findings.append(assumed(None, message, "warning", code=NOT_SHOWN))

    def add_for_parts(self, origins: Iterable[Path], episode: str | None) -> None:
        """Add the sidecars that show only once it is known where the channels come from."""
        other_way, _ = self.main.other_way(episode)
        known = [*self.main.sources, *(other_way.sources if other_way else ())]
        for path in origins:
            if episode is not None and path not in self.main.sources:
                self.add_within(path)
            # An episode's own folder may lie between the dataset's and its sensors'.
            inside = [p for p in path.parents if episode and self.main.sources[0] in p.parents]
            for part in (path, *inside):
                beside = sidecar.beside(part)
                found = sidecar.remembered(part) or (beside if beside.is_file() else None)
                if found and part not in known:
                    self._add_sidecars([(part, found)])

    def _add_sidecars(self, found: Iterable[tuple[Path, Path]]) -> None:
        for source, path in found:
            store = EditStore(path, "sidecar", (source,), None, self.main.skip_damaged)
            if path not in self._seen:
                self._add(store, store.read())

    def _add(self, store: EditStore, file: EditsFile) -> None:
        path = store.holder.path
        if path in self._seen or path == self.main.holder.path:
            return
        self._seen.add(path)
        self._note_damage(store)
        # Version 1 copied the edits of a source in our own layouts without saying so.
        listed = [Path(known["path"]).name for known in self.file.sources]
        if self.file.version == 1 and store.holder.kind != "sidecar" and path.name in listed:
            self.taken_over.setdefault(path, "unknown")
        if not file.episodes or revision_of(file) in self.taken_over.values():
            return
        if path in self.taken_over:
            self.findings.append(not_shown(path, self.main.path))
        else:
            self.others[store] = file

    def _note_damage(self, store: EditStore) -> None:
        if store.skips_damage():
            message = (
                f"The edits in {store.holder.path.name} are damaged, and are not shown. "
                "Saving keeps the damaged file."
            )
            self.findings.append(unreadable(None, message, code=DAMAGED_EDITS))

    def note_in(self, file: EditsFile, listed: Sequence[Path]) -> None:
        """Say in the main store's document which stores it replaces, and if its source left."""
        path = self.main.path
        if self.source_left:
            file.sources[listed.index(self.owner)]["left"] = "while open"
        file.copied = {
            relative(other, path.parent): revision
            for other, revision in self.taken_over.items()
            if other != path
        }


def revision_of(file: EditsFile) -> str:
    return digest({name: file.revision(name) for name in file.episodes})


def not_shown(path: Path, used: Path) -> Finding:
    message = f"The edits in {path.name} are not shown: {used.name} is in use."
    return assumed(None, message, "warning", code=NOT_SHOWN)


def _taken_over(store: EditStore, file: EditsFile) -> dict[Path, str]:
    folder = store.holder.path.parent
    return {Path(os.path.abspath(folder / name)): rev for name, rev in file.copied.items()}
