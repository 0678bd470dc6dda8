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

from hfcore.errors import ConflictError, ExistsError, HyperframeError, ReadOnlyError, writing

PathLike = str | os.PathLike[str]
MANIFEST = "manifest.json"
_LOCK_WAIT_SECONDS = 5.0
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
    if path.is_dir() and not _is_earlier_output(path):
        raise HyperframeError(
            "this folder is not an earlier output, so it is not replaced. Choose another name.",
            path=path,
        )
    if not overwrite:
        raise ExistsError(
            "it exists already. Choose another name, or pass --overwrite.",
            path=path,
            options=["overwrite"],
        )


def _is_earlier_output(folder: Path) -> bool:
    marks = [folder / name for name in (MANIFEST, "zarr.json")]
    return any(mark.is_file() and b'"hfviewer_' in mark.read_bytes() for mark in marks)


@contextmanager
def staged(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path to write a file or folder to, and rename it to `path` on success."""
    token = secrets.token_hex(4)
    temporary, old = (path.with_name(f".{path.name[:80]}.{token}.{e}") for e in ("partial", "old"))
    with writing(path):
        check_output(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
        require_writable(path.parent)
        try:
            yield temporary
            sync(temporary)
            check_output(path, overwrite)
            if os.path.lexists(path) and (path.is_dir() or temporary.is_dir()):
                path.rename(old)
            elif not overwrite and temporary.is_file():
                _link_or_rename(temporary, path)
                return
            temporary.replace(path)
            remove(old)
        finally:
            remove(temporary)
            with suppress(OSError):
                sync(path.parent)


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


def try_lock(file: IO[Any]) -> bool:
    """Try to take a lock that the system releases when the file is closed or the process dies."""
    try:
        if sys.platform == "win32":
            import msvcrt

            # A Windows lock also blocks reading, so lock a byte far beyond the end of the file.
            os.lseek(file.fileno(), 2**62, os.SEEK_SET)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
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
