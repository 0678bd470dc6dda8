"""Folders of no known dataset: episodes in a file each, or the sensors of one recording."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from hfcore.errors import (
    Advice,
    CancelledError,
    HyperframeError,
    UndecidedError,
    reading,
    reason_of,
)
from hfcore.model.combine import side_by_side
from hfcore.model.finding import Finding, assumed
from hfcore.model.frame import Hyperframe
from hfcore.readers import sequences
from hfcore.readers.arrays import reader as arrays
from hfcore.readers.base import Options, Reader, frame_of, members, skipped
from hfcore.readers.caches import LruCache
from hfcore.readers.infer_time import NO_TIME_COLUMN
from hfcore.readers.logs import reader as logs
from hfcore.readers.registry import reader_for
from hfcore.readers.sequence_times import list_of
from hfcore.readers.tables import reader as tables
from hfcore.readers.tables.times import find_column
from hfcore.readers.video import reader as video
from hfcore.timing.units import counted

MAX_SENSORS = 500
MAX_CAMERAS = 8
"""More videos than this in a folder are taken for separate clips."""
_EPISODE_SUFFIXES = (".hframe", *arrays.SUFFIXES, *logs.SUFFIXES)
_SEARCHED_FOLDERS = 32
_CALIBRATION = re.compile(r"(?i)calib(ration)?|calib_\w+|(in|ex)trinsics?|camera_matrix")
_EPISODES: LruCache[tuple[list[Path], dict[str, Path]]] = LruCache(4)


def _find_episodes(inside: list[Path]) -> dict[str, Path]:
    found = [path for path in inside if path.name.lower().endswith(_EPISODE_SUFFIXES)]
    folders = [path for path in inside if not found and path.is_dir()]
    if any(arrays.is_zarr_folder(f) or logs.is_bag_folder(f) for f in folders[:_SEARCHED_FOLDERS]):
        found = [f for f in folders if arrays.is_zarr_folder(f) or logs.is_bag_folder(f)]
    videos = [path for path in inside if path.suffix.lower() in video.SUFFIXES]
    return {path.name: path for path in found or (videos if len(videos) > MAX_CAMERAS else [])}


def _episode_files(folder: Path) -> dict[str, Path]:
    inside, known = members(folder), _EPISODES.get(folder)
    if known is None or known[0] is not inside:
        known = _EPISODES.put(folder, (inside, _find_episodes(inside)))
    # One stray log or array file among hundreds of images does not make a dataset.
    few = 10 * len(known[1]) < len(inside)
    return {} if few and len(sequences.files_in(folder)) > 10 * len(known[1]) else known[1]


def _sensors(folder: Path) -> list[Path]:
    """Tables, videos and folders of images or clouds, or else the folder's own images."""
    inside, own = members(folder), sequences.files_in(folder)
    files = [p for p in inside if tables.named_as_table(p) or p.suffix.lower() in video.SUFFIXES]
    files = [file for file in files if not _CALIBRATION.fullmatch(file.stem)]
    stems = {file.stem for file in own}
    # A file for each image holds its labels, and an image or two beside tables is a plot.
    files = [file for file in files if file.stem not in stems or len(own) < 3]
    if len(own) > max(len(files), 2):
        return [folder]
    folders = [path for path in inside if path.is_dir()][:_SEARCHED_FOLDERS]
    runs = [f if sequences.files_in(f) else f / "data" for f in folders]
    runs = [run for run in runs if sequences.files_in(run)]
    lists = {list_of(run) for run in runs}
    lists |= {file for file in files if runs and file.stem.startswith("timestamps")}
    return [*runs, *(file for file in files if file not in lists)] or ([folder] if own else [])


def _wrapped(folder: Path) -> Path | None:
    """The one folder in a folder that holds no recording itself, as unpacking often leaves."""
    if _episode_files(folder) or _sensors(folder):
        return None
    inner = [path for path in members(folder) if path.is_dir() and path.name != "__MACOSX"]
    return inner[0] if len(inner) == 1 and not inner[0].is_symlink() else None


def _detect(path: Path) -> bool:
    return path.is_dir() and bool(_episode_files(path) or _sensors(path) or _wrapped(path))


def _episodes(path: Path, options: Options) -> list[str]:
    files = _episode_files(path)
    only = next(iter(files.values())) if len(files) == 1 else _wrapped(path)
    if only is None:
        return list(files)
    with reading(only, (reader := reader_for(only)).name):
        return reader.episodes(only, options) or list(files)


def _read_episode(files: dict[str, Path], options: Options) -> Hyperframe:
    path = files.get(options.episode or "") or next(iter(files.values()))
    reader, findings = reader_for(path), []
    with reading(path, reader.name):
        inner = reader.episodes(path, options)
        episode = options.episode if options.episode in inner else next(iter(inner), None)
        frame = reader.read(path, replace(options, episode=episode))
    if len(inner) > 1 and len(files) > 1:
        message = (
            f"{path.name} holds {counted(len(inner), 'episode')} and this is the first. "
            "Open that file by itself, with --episode."
        )
        findings.append(
            assumed(None, message, "warning", code="first_episode", options=["episode"])
        )
    context = replace(frame.context, findings=(*frame.context.findings, *findings))
    frame.context = context
    return frame


class _Recording:
    """Opens each sensor of a folder. One that fails is left out, with a finding."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.findings: list[Finding] = []
        self.errors: list[HyperframeError] = []
        self.column_found = options.time_column in (None, NO_TIME_COLUMN)

    def attempt(self, path: Path, work: Callable[[], Hyperframe]) -> Hyperframe | None:
        try:
            with reading(path, "a part of the recording"):
                return work()
        except (CancelledError, UndecidedError):
            raise
        except HyperframeError as error:
            self.errors.append(error)
            reason = reason_of(error) if error.path == path else str(error)
            self.findings.append(skipped(path.name, Advice(reason, *error.options)))
            return None

    def read(self, path: Path, options: Options) -> Hyperframe:
        if path.is_dir():
            return sequences.read_sequence(path, options)
        if not path.stat().st_size:
            raise HyperframeError("it is empty. Copy it again from its source.", path=path)
        if not tables.named_as_table(path):
            return video.READER.read(path, options)
        table = tables.read_table(path, options)
        if options.time_column not in (None, NO_TIME_COLUMN):
            has_it = find_column(table, options.time_column or "") is not None
            self.column_found |= has_it
            options = options if has_it else replace(options, time_column=None)
        return tables.frame_from(table, path, options)

    def frames(self, paths: list[Path]) -> dict[Path, Hyperframe]:
        """A given unit goes to the files that leave theirs unclear or, if none does, to all."""
        found, answered = {}, False
        unitless = replace(self.options, timestamp_unit=None)
        for path in paths:
            try:
                found[path] = self.attempt(path, partial(self.read, path, unitless))
            except UndecidedError:
                found[path], answered = (
                    self.attempt(path, partial(self.read, path, self.options)),
                    True,
                )
        if self.options.timestamp_unit and not answered:
            self.findings, self.errors = [], []
            found = {p: self.attempt(p, partial(self.read, p, self.options)) for p in paths}
        return {path: frame for path, frame in found.items() if frame is not None}


def _is_description(frame: Hyperframe) -> bool:
    """A table of one row beside longer ones describes the recording."""
    return frame.metadata["format"] == "table" and all(len(c) == 1 for c in frame.channels.values())


def _is_used(path: Path, frames: dict[Path, Hyperframe]) -> bool:
    """A video's list of times, or a folder of images that a table gives times to."""
    if any(frame.metadata.get("times_from") == path.name for frame in frames.values()):
        return True
    own = next(iter(frames[path].channels.values()))
    if not path.is_dir() or own.timebase.rate is None:
        return False
    listed = [c for file, f in frames.items() if not file.is_dir() for c in f.channels.values()]
    return any(
        len(c) == len(own) and c.samples.file_name(0) == own.samples.file_name(0) for c in listed
    )


def _read(path: Path, options: Options) -> Hyperframe:
    if files := _episode_files(path):
        return _read_episode(files, options)
    if inner := _wrapped(path):
        return _read_episode({inner.name: inner}, options)
    paths = _sensors(path)
    if paths == [path]:
        return sequences.read_sequence(path, options)
    if len(paths) > MAX_SENSORS:
        raise HyperframeError(
            f"it has {len(paths):,} tables and videos, and one recording takes "
            f"{MAX_SENSORS}. Name the files that belong together.",
            path=path,
        )
    recording = _Recording(options)
    frames = recording.frames(paths)
    if not frames:
        raise recording.errors[0]
    if not recording.column_found:
        raise HyperframeError(
            f"none of its tables has a column {options.time_column!r}. Check --time-column.",
            path=path,
            options=["time_column"],
        )
    attributes = {
        p.name: f.metadata["attributes"] for p, f in frames.items() if "attributes" in f.metadata
    }
    frames = {file: frame for file, frame in frames.items() if not _is_used(file, frames)} or frames
    for file, frame in list(frames.items()):
        named = any(word in file.stem.lower() for word in ("meta", "info", "device", "readme"))
        if named and _is_description(frame) and len(frames) > 1:
            del frames[file]
            message = (
                f"{file.name} has one row, so it is taken for a description and not a sensor. "
                "Open it by itself to see it."
            )
            recording.findings.append(Finding("unreadable", "note", None, None, None, message))
    whole = side_by_side(list(frames.values()), [tables.stem_of(p) for p in frames])
    # They are one source, whose name the loader gives them if there are others.
    for channel in whole.channels.values():
        del channel.metadata["source"]
    metadata = {"format": "folder"} | ({"attributes": attributes} if attributes else {})
    return frame_of(whole.channels, metadata, [*whole.context.findings, *recording.findings])


def _slow_capture(path: Path) -> bool:
    first = next(iter(_episode_files(path).values()), None)
    return first is not None and logs.READER.detect(first) and logs.READER.slow_capture(first)


READER = Reader("a folder of recordings", _detect, _read, _episodes, _slow_capture, general=True)
