"""Recognising a log, and the files that it is split into."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from hfcore.errors import HyperframeError, reading, some_of
from hfcore.model.frame import Hyperframe
from hfcore.model.sources import contained
from hfcore.readers.base import Options, Reader, head_of
from hfcore.readers.listing import listing_of
from hfcore.readers.logs import sqlite_file
from hfcore.readers.logs.capture import cache_of
from hfcore.readers.logs.index import LARGE_BYTES
from hfcore.readers.logs.log import container_of, key_of
from hfcore.text.encoding import read_text
from hfcore.text.sorting import natural
from hfcore.text.yaml_files import load_yaml

SUFFIXES = (".mcap", ".bag", ".db3", ".bag.active", ".mcap.zstd", ".db3.zstd")
_METADATA = "metadata.yaml"
_LISTED = re.compile(r"relative_file_paths:\s*(\[[^\]]*\]|(?:\s*- .*)+)")


def _is_metadata(path: Path) -> bool:
    return path.name == _METADATA and b"rosbag2_bagfile_information" in head_of(path, 4096)


def _parts(folder: Path) -> list[Path]:
    files = listing_of(folder).ending_in(SUFFIXES)
    return [file for file in files if file.suffix != ".zstd" or file.with_suffix("") not in files]


def is_bag_folder(path: Path) -> bool:
    """Whether this is a ROS 2 bag folder.

    A recorder that crashed writes no metadata.yaml, so files named after the folder count too.
    """
    if _is_metadata(path / _METADATA):
        return True
    names = [file.name for file in listing_of(path).ending_in(SUFFIXES)]
    split = re.compile(rf"{re.escape(path.name)}_\d+\.(db3|mcap)(\.zstd)?")
    one_run = len({re.sub(r"_\d+\.db3$", "", name) for name in names}) == 1
    return bool(names) and (all(map(split.fullmatch, names)) or (one_run and ".db3" in names[0]))


def _detect(path: Path) -> bool:
    if path.is_dir():
        return is_bag_folder(path)
    if path.name.lower().endswith(SUFFIXES) or _is_metadata(path):
        return True
    container = container_of(path)
    return container is not None and (container != "sqlite" or sqlite_file.is_bag(path))


def _files(path: Path) -> tuple[list[Path], list[str]]:
    """The log's files in order, and a message about any that its metadata lists but are absent."""
    folder = path.parent if _is_metadata(path) else path
    if not folder.is_dir():
        return [path], []
    files = _parts(folder)
    names = []
    if (folder / _METADATA).is_file():
        import yaml

        # The rest of the file repeats what the parts say, and is slow to parse for many topics.
        listed = _LISTED.search(read_text(folder / _METADATA))
        if listed:
            with reading(folder / _METADATA, "a bag's metadata"), suppress(yaml.YAMLError):
                relative_paths = load_yaml(listed[0])["relative_file_paths"]
                names = [Path(str(path)).name for path in relative_paths]
    paths = [contained(folder, name, False) for name in names]
    found = [file for file in paths if file and file.is_file()]
    if not files and not found:
        raise HyperframeError(
            "it has no .db3 or .mcap file. Copy the whole bag again.", path=folder
        )
    if not found:  # The files were renamed after recording.
        return files, []
    gone = sorted(set(names) - {file.name for file in found}, key=natural)
    notes = [f"The bag lacks {some_of(gone, 5)}, so that part is missing."] if gone else []
    # A bag that is compressed by file may list either name of a part.
    known = {name.removesuffix(".zstd") for name in names}
    if unlisted := [file.name for file in files if file.name.removesuffix(".zstd") not in known]:
        notes.append(f"{_METADATA} does not list {some_of(unlisted, 5)}, so that part is left out.")
    return found, notes


def _read(path: Path, options: Options) -> Hyperframe:
    from hfcore.readers.logs.channels import read_log

    files, notes = _files(path)
    return read_log(path, files, options, notes)


def _slow_capture(path: Path) -> bool:
    files = _files(path)[0]
    large = sum(file.stat().st_size for file in files) > LARGE_BYTES
    return large and not cache_of(key_of(files)).is_file()


READER = Reader("an MCAP file or a ROS bag", _detect, _read, slow_capture=_slow_capture)
