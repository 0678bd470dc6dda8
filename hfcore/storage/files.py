"""Atomic writes, file locks, and file names that are safe on every system."""

from __future__ import annotations

import hashlib
import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from hfcore.errors import (
    ConflictError,
    ExistsError,
    HyperframeError,
    ReadOnlyError,
    some_of,
    writing,
)
from hfcore.storage.outputs import added_files
from hfcore.timing.units import counted

PathLike = str | os.PathLike[str]
_LOCK_WAIT_SECONDS = 5.0
_TEMPORARY = re.compile(r"(\.(.+)\.[0-9a-f]{8})\.(partial|partial-lock|old)", re.DOTALL)
_NAME_LENGTH = 80
"""How much of an output's name its temporary names repeat."""
_ABANDONED_AFTER_SECONDS = 3600
"""A partial file with no lock to ask counts as abandoned once it is unchanged for this long."""
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)|zarr\.json$|__", re.IGNORECASE)


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike) or not str(path) or "\0" in str(path):
        raise HyperframeError(f"{path!r} is not a path.")
    return Path(os.path.abspath(os.path.expanduser(path)))


def user_folder(kind: str) -> Path:
    """The user's `cache` folder, for data that can be rebuilt, or `state` folder, for the rest.

    The `HFVIEWER_HOME` environment variable moves both.
    """
    if home := os.environ.get("HFVIEWER_HOME"):
        return Path(home) / kind
    import platformdirs

    find = platformdirs.user_cache_path if kind == "cache" else platformdirs.user_state_path
    return find("hfviewer", appauthor=False)


def allow_many_open_files() -> None:
    """Each open episode keeps its file open, and the usual limit is as low as 256 files."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = 10_240 if hard == resource.RLIM_INFINITY else hard  # The most that macOS takes.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))


def digest(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=12).hexdigest()


def require_writable(path: Path) -> None:
    """A path without write permission bits is refused, even for a user such as root."""
    if not path.stat().st_mode & 0o222 or not os.access(path, os.W_OK):
        raise ReadOnlyError("this place is read-only. Choose another.", path=path)


def sync(path: Path) -> None:
    """Flush a file, or a folder's entries, to disk."""
    if path.is_dir() and sys.platform == "win32":
        return
    handle = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


def refuse_sources(path: Path, sources: Iterable[Path]) -> None:
    out = path.resolve()
    for source in map(Path.resolve, sources):
        if out.is_relative_to(source) or source.is_relative_to(out):
            raise HyperframeError(
                f"writing here would change the recording {source.name}. "
                "Choose a place outside it.",
                path=path,
            )


def check_output(path: Path, overwrite: bool) -> None:
    if not os.path.lexists(path) or (path.is_dir() and not any(path.iterdir())):
        return
    if path.is_dir():
        _refuse_added_files(path, path)
    if not overwrite:
        raise ExistsError(
            "it exists already. Choose another name, or pass --overwrite.",
            path=path,
            options=["overwrite"],
        )


def _refuse_added_files(folder: Path, path: Path) -> None:
    """Raise unless all that `folder` holds is an earlier output. Messages call it `path`."""
    added = added_files(folder) if any(folder.iterdir()) else []
    if added is None:
        raise HyperframeError(
            "this folder is not an earlier output, or not a whole one, so it is not replaced. "
            "Choose another name.",
            path=path,
        )
    if added:
        named = some_of(added, 3)
        raise HyperframeError(
            f"replacing it would delete {counted(len(added), 'file')} added to it since it was "
            f"written ({named}). Move or delete what was added, or choose another name.",
            path=path,
            code="added_files",
        )


@contextmanager
def staged(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path to write a file or folder to, and rename it to `path` on success."""
    with writing(path):
        check_output(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
        require_writable(path.parent)
        replaced = _remove_abandoned(path)
        with _temporary_for(path) as temporary:
            yield temporary
            sync(temporary)
            check_output(path, overwrite)
            if os.path.lexists(path) and (path.is_dir() or temporary.is_dir()):
                _swap(temporary, path)
            elif not overwrite and temporary.is_file():
                _link_or_rename(temporary, path)
            else:
                temporary.replace(path)
            for old in replaced:
                if not old.is_dir() or added_files(old) == []:
                    remove(old)


@contextmanager
def _temporary_for(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`, with a locked file that shows that its writer is alive."""
    name = f".{path.name[:_NAME_LENGTH]}.{secrets.token_hex(4)}.partial"
    temporary, lock = path.with_name(name), path.with_name(f"{name}-lock")
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    try:
        with lock.open("xb") as file:
            # If another writer removes the file before it is locked, the partial file goes by age.
            while not try_lock(file) and lock.exists() and time.monotonic() < deadline:
                time.sleep(0.01)
            try:
                yield temporary
            finally:
                remove(temporary)
    finally:
        remove(lock)
        with suppress(OSError):
            sync(path.parent)


def _swap(temporary: Path, path: Path) -> None:
    """Replace a folder. If the process is killed half way, the earlier one is whole, as `.old`."""
    old = temporary.with_suffix(".old")
    path.rename(old)
    try:
        if old.is_dir():  # Nothing more can be added to it now.
            _refuse_added_files(old, path)
        temporary.replace(path)
    except BaseException:
        old.rename(path)
        raise
    old.rename(temporary)


def _remove_abandoned(path: Path) -> list[Path]:
    """Remove the partial files that killed writers left in `path`'s folder.

    Returns the earlier versions of `path` that they had set aside. Those may be its only copies.
    """
    try:
        names = [name for name in os.listdir(path.parent) if name[0] == "."]
    except OSError:
        return []
    replaced = []
    for stem, output in {m.group(1, 2) for m in map(_TEMPORARY.fullmatch, names) if m}:
        partial, lock, old = (
            path.with_name(f"{stem}.{ending}") for ending in ("partial", "partial-lock", "old")
        )
        with suppress(OSError):
            if _remove_if_abandoned(partial, lock) and output == path.name and old.exists():
                replaced.append(old)
    return replaced


def _remove_if_abandoned(partial: Path, lock: Path) -> bool:
    try:
        with lock.open("r+b") as file:
            _lock(file)
            remove(partial)
            remove(lock)
    except (BlockingIOError, PermissionError):
        return False
    except OSError:  # Version 0.1.0 made no lock file, and some file systems have no locks.
        entries = [entry for entry in (lock, partial, *partial.rglob("*")) if entry.exists()]
        changed = max((entry.stat().st_mtime for entry in entries), default=0)
        if time.time() - changed < _ABANDONED_AFTER_SECONDS:
            return False
        remove(partial)
    remove(lock)  # Windows cannot remove it while it is open.
    return True


def _link_or_rename(temporary: Path, path: Path) -> None:
    """Prefer a hard link: unlike a rename, it fails if another process just created `path`."""
    try:
        os.link(temporary, path)
    except FileExistsError:
        raise ExistsError("it exists already. Choose another name.", path=path) from None
    except OSError:
        temporary.replace(path)


def write_whole(path: Path, data: bytes) -> None:
    with staged(path, overwrite=True) as temporary:
        temporary.write_bytes(data)


def _lock(file: IO[Any]) -> None:
    if sys.platform == "win32":
        import msvcrt

        # A Windows lock also blocks reading, so lock a byte far beyond the end of the file.
        os.lseek(file.fileno(), 2**62, os.SEEK_SET)
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def try_lock(file: IO[Any]) -> bool:
    """Try to take a lock that the system releases when the file is closed or the process dies."""
    try:
        _lock(file)
    except (BlockingIOError, PermissionError):
        return False
    except OSError:
        pass  # This file system has no locks; the revision check still catches a second editor.
    return True


@contextmanager
def locked(path: Path, renamed_over: bool = False) -> Iterator[None]:
    """Hold the lock on `path`. If the previous holder replaced the file, the new file is locked."""
    if renamed_over and sys.platform == "win32":
        # Windows cannot replace an open file, so a separate lock file is used.
        path = user_folder("state") / "locks" / digest(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        with path.open("r+b") as file:
            if try_lock(file) and os.path.samestat(os.fstat(file.fileno()), path.stat()):
                yield
                return
        if time.monotonic() > deadline:
            raise ConflictError(
                "another program is writing it. Save again when that has finished, "
                "or save the edits elsewhere.",
                path=path,
            )
        time.sleep(0.02)


def safe_names(names: Sequence[str], readable: bool = False) -> dict[str, str]:
    """Map each name to a distinct file name that is safe on every system.

    Unsafe characters are percent-escaped or, with `readable`, replaced by underscores.
    """

    def escape(text: str) -> str:
        data = text.encode("utf-8", "surrogatepass")
        return "_" if readable else "".join(f"%{byte:02X}" for byte in data)

    result: dict[str, str] = {}
    taken: set[str] = set()
    for name in names:
        safe = name.strip("/") if readable else name
        safe = re.sub(r"^\.|\.$|[^\w.+-]", lambda found: escape(found[0]), safe) or "_"
        if _RESERVED.match(safe):
            safe = ("x" + safe[0] if readable else escape(safe[0])) + safe[1:]
        if len(safe.encode()) > 120:
            safe = f"{safe[:28]}-{digest(name)[:8]}"
        unique = safe
        count = 1
        while unique.casefold() in taken:
            count += 1
            unique = f"{safe}-{count}"
        taken.add(unique.casefold())
        result[name] = unique
    return result
