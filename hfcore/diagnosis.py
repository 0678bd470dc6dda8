"""Why a file could not be read, said only as far as the evidence goes."""

from __future__ import annotations

import struct
import traceback
import zlib
from dataclasses import dataclass
from pathlib import Path

_HEAD_BYTES = 512
_LFS_POINTER = b"version https://git-lfs"
_DECODER_ERRORS = (EOFError, struct.error, zlib.error)
_MISUSE = (AssertionError, AttributeError, ImportError, NameError, TypeError)
"""From a library these mean that it was called wrongly, and say nothing about the file."""
_PARSERS = {
    "av", "c3d", "defusedxml", "edfio", "gzip", "h5py", "json", "lz4", "numcodecs", "pyarrow",
     "pyulog", "sqlite3", "xml", "yaml", "zarr", "zipfile", "zstandard", "zstd",
}  # fmt: skip


class MalformedError(ValueError):
    """One of our own parsers found bytes that break the rules of the file's format."""


@dataclass(frozen=True)
class Signature:
    name: str
    magic: bytes
    suffixes: tuple[str, ...]
    """The first is the usual one."""
    offset: int = 0
    is_shared: bool = False
    """Whether many unrelated formats begin like this, so that it does not say what a file is."""


_SIGNATURES = (
    Signature("a .hframe file", b"\x89HFRAME\n", (".hframe",)),
    Signature("an MCAP file", b"\x89MCAP", (".mcap",)),
    Signature("a ROS 1 bag", b"#ROSBAG", (".bag",)),
    Signature("a ULog file", b"ULog\x01\x12\x35", (".ulg", ".ulog")),
    Signature("an SQLite database", b"SQLite format 3", (".db3",)),
    Signature("an HDF5 file", b"\x89HDF", (".h5", ".hdf5")),
    Signature("a Parquet file", b"PAR1", (".parquet", ".pq")),
    Signature("a NumPy array", b"\x93NUMPY", (".npy",)),
    Signature("a zip archive", b"PK\x03\x04", (".zip", ".npz"), is_shared=True),
    Signature("a gzip file", b"\x1f\x8b", (".gz",)),
    Signature("a Zstandard file", b"\x28\xb5\x2f\xfd", (".zstd",)),
    Signature("an MP4 video", b"ftyp", (".mp4", ".mov", ".m4v"), offset=4, is_shared=True),
    Signature("a Matroska video", b"\x1a\x45\xdf\xa3", (".mkv", ".webm")),
    Signature("a PNG image", b"\x89PNG", (".png",)),
    Signature("a JPEG image", b"\xff\xd8\xff", (".jpg", ".jpeg")),
    Signature("a PDF document", b"%PDF", (".pdf",)),
)
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".xml", ".yaml", ".yml", ".eaf", ".boris")


@dataclass(frozen=True)
class Diagnosis:
    code: str
    text: str
    """The cause and the remedy, to follow the file's name."""


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError:
        return b""


def _by_content(head: bytes) -> Signature | None:
    return next((s for s in _SIGNATURES if head.startswith(s.magic, s.offset)), None)


def _known_content(path: Path) -> Signature | None:
    found = _by_content(_head(path))
    return None if found and found.is_shared else found


def _by_name(path: Path) -> Signature | None:
    return next((s for s in _SIGNATURES if path.suffix.lower() in s.suffixes), None)


def other_format(path: Path) -> Diagnosis | None:
    """What a file holds, if its first bytes are not those of the format that its name gives."""
    head, suffix = _head(path), path.suffix.lower()
    if head.startswith(_LFS_POINTER):
        remedy = "Fetch the file itself with `git lfs pull`."
        return Diagnosis("lfs_pointer", f"it is only a Git LFS pointer. {remedy}")
    found, named = _by_content(head), _by_name(path)
    if found and found != named and (named or suffix in _TEXT_SUFFIXES):
        remedy = f"If it was renamed, end its name in {found.suffixes[0]} again."
        return Diagnosis(
            "other_format", f"it is {found.name}, though its name ends in {suffix}. {remedy}"
        )
    # A file that ends within its signature, or that begins with zeros, is a damaged one.
    if not named or found or named.magic.startswith(head[named.offset :]) or not any(head[:8]):
        return None
    content = "it is text" if head.isascii() and b"\0" not in head else "it does not begin like one"
    remedy = "Check that it is the right file, and that its name has the right ending."
    return Diagnosis("other_format", f"it is not {named.name}: {content}. {remedy}")


def unknown_format(path: Path) -> Diagnosis:
    """For a path that no reader takes."""
    if path.is_dir():
        text = "it holds no recording in a format that opens here. Name a file or folder inside it."
        return Diagnosis("unknown_format", text)
    found = _known_content(path)
    cause = "its format is not one that opens here" + (f": it is {found.name}." if found else ".")
    remedy = "Export it as CSV, MCAP, HDF5 or video with the program that made it."
    return Diagnosis("unknown_format", f"{cause} {remedy}")


def _rejected_by_a_parser(error: Exception) -> bool:
    """Whether code that knows the format refused the bytes, as opposed to code that went wrong."""
    if isinstance(error, (MalformedError, *_DECODER_ERRORS)):
        return True
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    modules = [type(error).__module__, *(f.f_globals.get("__name__", "") for f in frames[-1:])]
    return not isinstance(error, _MISUSE) and any(m.split(".")[0] in _PARSERS for m in modules)


def _is_unsupported(error: Exception) -> bool:
    """A sound file may still need a codec or a feature, or lack a table, that the reader wants."""
    lacking = isinstance(error, LookupError) and not isinstance(error, KeyError | IndexError)
    return (
        lacking
        or isinstance(error, NotImplementedError)
        or type(error).__name__ == "OperationalError"
    )


def diagnose(path: Path, what: str, error: Exception) -> Diagnosis:
    """`what` completes "cannot be read as ...", and `error` is what reading it raised."""
    cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
    if isinstance(error, PermissionError):
        return Diagnosis("permission", "reading is not allowed. Check its permissions.")
    if isinstance(error, FileNotFoundError):
        name = Path(str(error.filename or path))
        gone = "it" if name == path else f"its file {name.name}"
        return Diagnosis("not_found", f"{gone} is not there. Was it moved, renamed or deleted?")
    if isinstance(error, MemoryError):
        remedy = "Close other programs, or open a smaller part."
        return Diagnosis("out_of_memory", f"reading it needs more memory than is free. {remedy}")
    if mismatch := other_format(path):
        return mismatch
    if isinstance(error, OSError) and (error.errno or 0) > 0:
        remedy = "Check the disk or the connection, and try again."
        return Diagnosis("system", f"the system could not read it ({error.strerror}). {remedy}")
    failed = f"cannot be read as {what} ({cause})."
    if _is_unsupported(error):
        remedy = "It is a variant that is not read here: convert it with the program that made it."
        return Diagnosis("unsupported", f"{failed} {remedy}")
    if not _rejected_by_a_parser(error):
        return Diagnosis(
            "unexpected",
            f"reading it as {what} failed unexpectedly ({type(error).__name__}: {cause}). Either "
            "it holds something that its format does not allow, or the reader is at fault: if "
            "other programs open it, please report this.",
        )
    if path.suffix.lower() in _TEXT_SUFFIXES:
        return Diagnosis("malformed", f"{failed} Correct it, or export it again.")
    if path.is_file() and not _by_name(path) and not _known_content(path):
        remedy = "Check that it is of that format, and that it was copied whole."
        return Diagnosis("unreadable", f"{failed} {remedy}")
    return Diagnosis(
        "damaged", f"{failed} It is damaged or cut short; copy it again from its source."
    )
