"""A zip of a recording. It is unpacked into the cache, and opens as the folder would."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from hfcore.errors import HyperframeError, Progress, reading, some_of
from hfcore.model.finding import assumed, unreadable
from hfcore.model.frame import Hyperframe, build
from hfcore.model.frame_data import Origin
from hfcore.readers import caches
from hfcore.readers.base import Options, Reader, head_of, members
from hfcore.readers.registry import reader_for
from hfcore.storage.files import staged
from hfcore.storage.fingerprint import SIDECAR_SUFFIX

SUFFIXES = (".zip",)
MAX_ENTRIES = 200_000
MAX_BYTES = 8 * 2**30
MAX_RATIO = 200
"""Tables unpack to 2 to 20 times their size, and images and video to hardly more than it."""
ALLOWANCE_BYTES = 2**28
"""What an archive may unpack to whatever its size."""
_ENCRYPTED_FLAG = 1
_COPIED_BY_EXPORTS = ("LeRobot", "EuRoC", "Zarr")
"""Formats whose exports take further files from the source's folder."""


def _detect(path: Path) -> bool:
    if path.suffix.lower() not in SUFFIXES or path.name.lower().endswith(".zarr.zip"):
        return False
    from hfcore.readers.arrays import reader as arrays

    return head_of(path, 2) == b"PK" and not arrays.READER.detect(path)


def _refusal(cause: str, code: str) -> HyperframeError:
    return HyperframeError(f"{cause}. If you trust it, unpack it and open the folder.", code=code)


def _files_in(archive: zipfile.ZipFile, packed_bytes: int) -> list[zipfile.ZipInfo]:
    """zipfile never unpacks more than an entry declares, so the declared sizes can be trusted."""
    files = []
    for entry in archive.infolist():
        entry.filename = entry.filename.replace("\\", "/")  # As older Windows programs write it.
        parts = PurePosixPath(entry.filename).parts
        if ".." in parts:
            raise _refusal(
                f"its entry {entry.filename!r} leads out of the archive", "outside_folder"
            )
        if entry.flag_bits & _ENCRYPTED_FLAG:
            raise _refusal("it needs a password", "unsupported")
        if parts and not entry.is_dir() and parts[0] != "__MACOSX":
            files.append(entry)
    if len(files) > MAX_ENTRIES:
        raise _refusal(
            f"it has {len(files):,} files, and the limit is {MAX_ENTRIES:,}", "too_large"
        )
    limit = min(max(ALLOWANCE_BYTES, MAX_RATIO * packed_bytes), MAX_BYTES)
    if (size := sum(entry.file_size for entry in files)) > limit:
        sizes = f"{size // 2**20:,} MiB, and the limit for its size is {limit // 2**20:,} MiB"
        raise _refusal(f"it unpacks to {sizes}", "too_large")
    return files


def _unpacked(path: Path, progress: Progress) -> Path:
    """The folder in the cache, which has the archive's name because channels may be named so."""
    entry = caches.place_for(f"{caches.identity([path])}.unzipped")
    name = path.stem.strip(".") or "archive"
    if (entry / name).is_dir():
        with suppress(OSError):
            os.utime(entry)
        return entry / name
    with zipfile.ZipFile(path) as archive:
        files = _files_in(archive, path.stat().st_size)
        with staged(entry, overwrite=True) as temporary:
            (temporary / name).mkdir(parents=True)
            for done, file in enumerate(files):
                progress(done, len(files))
                archive.extract(file, temporary / name)
            caches.note_size(temporary, sum(file.file_size for file in files))
    caches.prune(keep=entry.name)
    return entry / name


def _renamed(text: str, folder: Path, path: Path) -> str:
    return text.replace(str(folder), str(path))


@contextmanager
def _content(path: Path, folder: Path) -> Iterator[tuple[Path, Reader]]:
    """What to open and its reader. Errors name the archive, and not the place in the cache."""
    try:
        inside = members(folder)
        is_one_file = len(inside) == 1 and inside[0].is_file() and not _detect(inside[0])
        content = inside[0] if is_one_file else folder
        reader = reader_for(content)
        with reading(content, reader.name):
            yield content, reader
    except HyperframeError as error:
        error.args = (_renamed(str(error), folder, path),)
        error.path = error.path and Path(_renamed(str(error.path), folder, path))
        raise


def _episodes(path: Path, options: Options) -> list[str]:
    with _content(path, _unpacked(path, options.progress)) as (content, reader):
        return reader.episodes(content, replace(options, follow_links=False))


def _read(path: Path, options: Options) -> Hyperframe:
    folder = _unpacked(path, options.progress)
    with _content(path, folder) as (content, reader):
        frame = reader.read(content, replace(options, follow_links=False))
    findings = [
        replace(f, message=_renamed(f.message, folder, path)) for f in frame.context.findings
    ]
    if sidecars := sorted(file.name for file in folder.rglob(f"*{SIDECAR_SUFFIX}")):
        message = f"The edits in {some_of(sidecars)} are not shown. Unpack {path.name} to see them."
        findings.append(unreadable(None, message, code="edits_not_shown"))
    if str(frame.metadata.get("format")).startswith(_COPIED_BY_EXPORTS):
        message = f"An export copies this dataset's other files only if {path.name} is unpacked."
        findings.append(assumed(None, message, code="zipped_dataset"))
    # Edits belong to the archive, so that they outlive the cache.
    origins = {name: Origin(path, name) for name in frame.channels}
    context = replace(frame.context, findings=tuple(findings), origins=origins)
    return build(frame.channels, frame.metadata, context)


READER = Reader("a zip archive", _detect, _read, _episodes)
