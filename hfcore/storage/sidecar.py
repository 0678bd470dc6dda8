"""Sidecar files, which hold the edits of recordings that are not in our own layouts."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from hfcore.errors import HyperframeError, reading
from hfcore.model.finding import Finding, unreadable
from hfcore.storage import hframe_read, hframe_write
from hfcore.storage.edits_file import EditsFile
from hfcore.storage.files import digest, staged, user_folder, write_whole
from hfcore.storage.packing import relative

SUFFIX = ".edits.hframe"
_PROBE_BYTES = 2**16
_MAX_FILES = 200_000
_TEXT_SUFFIXES = (".txt", ".csv", ".yaml", ".json")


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
    try:
        with reading(path, "edits"):
            file = hframe_read.HframeFile(path)
            if "sidecar" not in file.document():
                raise HyperframeError(
                    "it is a recording, not edits. Take .edits out of its name.",
                    code="other_format",
                )
            return EditsFile.parse(file.edits(), path)
    except HyperframeError as error:
        if error.code != "damaged":
            raise
        raise HyperframeError(
            f"these edits are damaged ({error.__cause__}). Restore the file from a "
            "backup, or move it away to open the recording without them.",
            path=path,
            code="damaged",
        ) from error


def write(path: Path, edits: EditsFile, overwrite: bool) -> None:
    with staged(path, overwrite) as temporary:
        document = {"sidecar": True, "metadata": {}, "findings": []}
        hframe_write.write(temporary, [], lambda: document, edits.to_bytes())


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (
            Path(parent, n) for n in sorted(names) if n[0] != "." and not n.endswith(SUFFIX)
        )


def fingerprint(source: Path) -> str:
    """A hash of file sizes and a few evenly spaced pieces of content.

    It is fast for any size, and does not change when the source is copied.
    """
    total = hashlib.blake2b(digest_size=12)
    sampled = 0
    files = islice(_files(source), _MAX_FILES) if source.is_dir() else [source]
    for file in files:
        if not file.is_file():
            continue
        size = file.stat().st_size
        total.update(os.fsencode(f"{file.relative_to(source).as_posix()}:{size};"))
        if file == source or (sampled < 64 and file.suffix in _TEXT_SUFFIXES):
            sampled += 1
            with file.open("rb") as handle:
                for step in range(9):
                    handle.seek(max(size - _PROBE_BYTES, 0) * step // 8)
                    total.update(handle.read(_PROBE_BYTES))
                    if size <= _PROBE_BYTES:
                        break
    return total.hexdigest()


def note_sources(edits: EditsFile, sources: Sequence[Path], path: Path, read_from: Path) -> None:
    """Record `sources` in the edits for the sidecar at `path`. Others that still exist are kept."""
    others = [(_source_path(read_from, known), known["fingerprint"]) for known in edits.sources]
    listed = {source: mark for source, mark in others if source.exists()}
    listed |= {source: fingerprint(source) for source in sources if source.exists()}
    edits.sources = [
        {"path": relative(source, path.parent), "fingerprint": mark}
        for source, mark in listed.items()
    ] or edits.sources


def _source_path(path: Path, known: dict[str, str]) -> Path:
    return Path(os.path.abspath(path.parent / known["path"]))


def sources_of(path: Path) -> list[Path]:
    """The recordings that a sidecar belongs to, even if renamed or moved along with it."""
    found = []
    for known in read(path).sources:
        source = _source_path(path, known)
        if not source.exists():
            near = [p for p in sorted(path.parent.iterdir()) if p.suffix == source.suffix][:200]
            source = next((p for p in near if fingerprint(p) == known["fingerprint"]), source)
        if not source.exists():
            raise HyperframeError(
                f"its recording {known['path']} is not there. Open the recording and "
                "this file together, or put this file beside it.",
                path=path,
            )
        found.append(source)
    return found


def former_names(path: Path, edits: EditsFile, sources: Sequence[Path]) -> dict[Path, Path]:
    """For each renamed source, its name when the edits were saved."""
    named = {_source_path(path, known).name: known["fingerprint"] for known in edits.sources}
    gone = {
        mark: Path(name) for name, mark in named.items() if name not in [s.name for s in sources]
    }
    new = [source for source in sources if gone and source.name not in named]
    return {source: gone[mark] for source in new if (mark := fingerprint(source)) in gone}


def changed_sources(path: Path, edits: EditsFile, sources: Sequence[Path]) -> list[Finding]:
    marks = {known["fingerprint"] for known in edits.sources}
    names = {_source_path(path, known).name for known in edits.sources}
    changed = [
        s
        for n, s in enumerate(sources)
        if (n == 0 or s.name in names) and fingerprint(s) not in marks
    ]
    advice = "The edits are kept: check that they still fit."
    return [
        unreadable(None, f"{source.name} has changed since {path.name} was saved. {advice}")
        for source in changed
    ]


def _pointer_file(source: Path) -> Path:
    return user_folder("state") / "sidecars" / digest(source.resolve())


def remember(source: Path, path: Path) -> None:
    """Record where a source's sidecar is, so that `find` locates one that is not beside it."""
    if path == beside(source):
        _pointer_file(source).unlink(missing_ok=True)
    else:
        write_whole(_pointer_file(source), os.fsencode(path))


def find(source: Path) -> Path | None:
    if (
        _pointer_file(source).is_file()
        and (kept := Path(os.fsdecode(_pointer_file(source).read_bytes()))).is_file()
    ):
        return kept
    if beside(source).exists():
        return beside(source)
    # A renamed source leaves behind a sidecar that names a file which is gone.
    try:
        orphans = [
            p for p in source.parent.glob("*" + SUFFIX) if not Path(str(p)[: -len(SUFFIX)]).exists()
        ]
    except OSError:
        return None
    mark = fingerprint(source) if orphans else ""
    for orphan in orphans:
        try:
            for known in read(orphan).sources:
                named = _source_path(orphan, known)
                if named == source or (known["fingerprint"] == mark and not named.exists()):
                    return orphan
        except HyperframeError:
            continue
    return None
