"""Sidecar files, which hold the edits of recordings that are not in our own layouts."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import product, zip_longest
from pathlib import Path

from hfcore.errors import HyperframeError, reading
from hfcore.identity.channels import overlap
from hfcore.storage import hframe_read, hframe_write
from hfcore.storage.edits_file import EditsFile
from hfcore.storage.files import digest, staged, user_folder, write_whole
from hfcore.storage.fingerprint import SIDECAR_SUFFIX, Fingerprint, Fingerprints
from hfcore.storage.packing import relative

SUFFIX = SIDECAR_SUFFIX
_SEARCHED_DEPTH = 6
"""KITTI's images lie four levels deep, in `date/drive/image_02/data`, and people add a few."""
_ZARR_FILES = {"zarr.json", ".zarray", ".zgroup"}
_SEARCHED_NEIGHBOURS = 200


def beside(source: Path) -> Path:
    return source.with_name(source.name + SUFFIX)


def refuse_as_output(path: Path) -> None:
    if path.name.endswith(SUFFIX):
        raise HyperframeError(
            f"a name that ends in {SUFFIX} is reserved for edits. Choose another.", path=path
        )


def is_sidecar(path: Path) -> bool:
    if path.name.endswith(SUFFIX):
        return True
    with reading(path, "a .hframe file"):
        return hframe_read.recognises(path) and "sidecar" in hframe_read.HframeFile(path).document()


def read(path: Path) -> EditsFile:
    with reading(path, "edits"):
        file = hframe_read.HframeFile(path)
        if "sidecar" not in file.document():
            raise HyperframeError(
                "it is a recording, not edits. Take .edits out of its name.", code="other_format"
            )
        return EditsFile.parse(file.edits(), path)


def write(path: Path, edits: EditsFile, overwrite: bool) -> None:
    with staged(path, overwrite) as temporary:
        document = {"sidecar": True, "metadata": {}, "findings": []}
        hframe_write.write(temporary, [], lambda: document, edits.to_bytes())


def _source_path(path: Path, known: dict[str, str]) -> Path:
    return Path(os.path.abspath(path.parent / known["path"]))


def _fits(known: dict[str, str], now: Fingerprint) -> bool:
    if "content" in known:
        return known["content"] == now.content
    return known["fingerprint"] == now.sizes


def current_sources(
    path: Path, edits: EditsFile, opened: Sequence[Path], fingerprints: Fingerprints
) -> list[Path]:
    """Where each source that a sidecar lists is now, given the sources that it was opened with."""
    stored = [_source_path(path, known) for known in edits.sources]
    if stored == list(opened[:1]) == list(opened):
        return stored
    found: dict[int, Path] = {}

    def same_content(at: int, source: Path) -> bool:
        return _fits(edits.sources[at], fingerprints[source])

    def took_its_place(at: int, source: Path) -> bool:
        if stored[at].exists() and (len(stored) > 1 or overlap(stored[at], source)):
            return False
        return (at == 0 and path == beside(source)) or len(stored) == len(opened) == len(found) + 1

    for is_it in (
        lambda at, source: stored[at] == source and same_content(at, source),
        same_content,
        lambda at, source: stored[at] == source,
        took_its_place,
    ):
        for at, source in product(range(len(stored)), opened):
            if at not in found and source not in found.values() and is_it(at, source):
                found[at] = source
    return [found.get(at, source) for at, source in enumerate(stored)]


def note_sources(
    edits: EditsFile,
    listed: Sequence[Path],
    opened: Sequence[Path],
    path: Path,
    fingerprints: Fingerprints,
) -> list[Path]:
    """List the sources, as they were when opened, for the sidecar at `path`.

    `listed` is where those that it lists already are now. Returns all of them.
    """
    sources = [*listed, *(source for source in opened if source not in listed)]
    entries = []
    for source, known in zip_longest(sources, edits.sources):
        # Edits without identities are judged by the source's first fingerprint and name.
        entry = known or {"path": source.name, "fingerprint": fingerprints[source].sizes}
        entry = {"first_name": Path(entry["path"]).name} | entry
        if source in opened:
            entry["content"] = fingerprints[source].content
            entry.pop("left", None)
        entries.append(entry | {"path": relative(source, path.parent)})
    edits.sources = entries
    return sources


def sources_of(path: Path, missing_ok: bool = False) -> list[Path]:
    """The recordings that a sidecar belongs to, even if renamed or moved along with it."""
    found = []
    for at, known in enumerate(read(path).sources):
        source = _source_path(path, known)
        if not source.exists() or "left" in known:
            near = [p for p in sorted(path.parent.iterdir()) if p.suffix == source.suffix]
            fitting = (p for p in near[:_SEARCHED_NEIGHBOURS] if _fits(known, Fingerprint.of(p)))
            renamed = at == 0 and not source.exists()
            source = next(fitting, _named_after(path) if renamed else source)
        if source.exists():
            found.append(source)
        elif not missing_ok:
            raise HyperframeError(
                f"its recording {known['path']} is not there. Open the recording and "
                "this file together, or put this file beside it.",
                path=path,
            )
    return found


def _named_after(path: Path) -> Path:
    return Path(str(path).removesuffix(SUFFIX) if path.name.endswith(SUFFIX) else f"{path}.source")


def within(folder: Path) -> dict[Path, Path]:
    """The sidecars of the files and folders in `folder`, by the path of their source."""
    found: dict[Path, Path] = {}
    for parent, folders, names in os.walk(folder):
        deep = len(Path(parent).relative_to(folder).parts) + 1 >= _SEARCHED_DEPTH
        skipped = deep or not _ZARR_FILES.isdisjoint(names)
        folders[:] = [] if skipped else sorted(n for n in folders if not n.startswith("."))
        for path in sorted(Path(parent, name) for name in names if name.endswith(SUFFIX)):
            source = _named_after(path)
            if not source.exists():
                with suppress(HyperframeError):
                    source = next(iter(sources_of(path, missing_ok=True)), source)
            found.setdefault(source, (find(source) if source.exists() else None) or path)
    return found


def _pointer_file(source: Path) -> Path:
    return user_folder("state") / "sidecars" / digest(source.resolve())


def remember(source: Path, path: Path) -> None:
    """Record where a source's sidecar is, so that `find` locates one that is not beside it."""
    if path == beside(source):
        _pointer_file(source).unlink(missing_ok=True)
    else:
        write_whole(_pointer_file(source), os.fsencode(path))


def remembered(source: Path) -> Path | None:
    pointer = _pointer_file(source)
    kept = Path(os.fsdecode(pointer.read_bytes())) if pointer.is_file() else None
    return kept if kept and kept.is_file() else None


def orphans_beside(source: Path) -> list[Path]:
    """A renamed source leaves behind a sidecar that is named after a file which is gone."""
    try:
        return sorted(p for p in source.parent.glob("*" + SUFFIX) if not _named_after(p).exists())
    except OSError:
        return []


def find(source: Path) -> Path | None:
    if kept := remembered(source):
        return kept
    if beside(source).exists():
        return beside(source)
    fingerprints = Fingerprints()
    for orphan in orphans_beside(source):
        with suppress(HyperframeError):
            for known in read(orphan).sources:
                named = _source_path(orphan, known)
                if named.exists() and "left" not in known:
                    if named == source:
                        return orphan
                elif _fits(known, fingerprints[source]):
                    return orphan
    return None


def may_be_anothers(path: Path, source: Path) -> bool:
    """Whether `find` could match this sidecar to `source` only by file sizes that tell nothing."""
    if path in (beside(source), remembered(source)):
        return False
    listed = read(path).sources
    certain = any("content" in known or _source_path(path, known) == source for known in listed)
    return not certain and not Fingerprint.of(source).sizes_tell
