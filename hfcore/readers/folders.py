"""Folders in no known dataset format, with one file per episode or one entry per sensor."""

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
from hfcore.model.channel import Channel
from hfcore.model.combine import side_by_side, with_origins
from hfcore.model.finding import Finding, assumed
from hfcore.model.frame import Hyperframe, build
from hfcore.model.frame_data import Context
from hfcore.readers import sequences
from hfcore.readers.arrays import reader as arrays
from hfcore.readers.base import Options, Reader, members, skipped
from hfcore.readers.caches import LruCache
from hfcore.readers.clock_choice import with_shared_resets
from hfcore.readers.infer_time import NO_TIME_COLUMN
from hfcore.readers.logs import reader as logs
from hfcore.readers.registry import reader_for
from hfcore.readers.sequence_times import list_of
from hfcore.readers.tables import reader as tables
from hfcore.readers.video import reader as video
from hfcore.timing.units import counted

MAX_SENSORS = 500
MAX_CAMERAS = 8
"""If a folder has more videos than this, they are treated as separate episodes."""
_EPISODE_SUFFIXES = (".hframe", *arrays.SUFFIXES, *logs.SUFFIXES)
_SEARCHED_FOLDERS = 32
_CALIBRATION = re.compile(r"(?i)calib(ration)?|calib_\w+|(in|ex)trinsics?|camera_matrix")
_EPISODES: LruCache[tuple[list[Path], dict[str, Path]]] = LruCache(4)

ReadFolder = Callable[[Path, Options], Hyperframe]


def _find_episodes(inside: list[Path]) -> dict[str, Path]:
    found = [path for path in inside if path.name.lower().endswith(_EPISODE_SUFFIXES)]
    folders = [path for path in inside if not found and path.is_dir()]
    if any(arrays.is_zarr_folder(f) or logs.is_bag_folder(f) for f in folders[:_SEARCHED_FOLDERS]):
        found = [f for f in folders if arrays.is_zarr_folder(f) or logs.is_bag_folder(f)]
    videos = [path for path in inside if path.suffix.lower() in video.SUFFIXES]
    return {path.name: path for path in found or (videos if len(videos) > MAX_CAMERAS else [])}


def _episode_files(folder: Path) -> dict[str, Path]:
    inside = members(folder)
    known = _EPISODES.get(folder)
    if known is None or known[0] is not inside:
        known = _EPISODES.put(folder, (inside, _find_episodes(inside)))
    # One stray log or array file among hundreds of images does not make a dataset.
    few = 10 * len(known[1]) < len(inside)
    return {} if few and len(sequences.files_in(folder)) > 10 * len(known[1]) else known[1]


def sensor_paths(folder: Path) -> list[Path]:
    """The paths of a folder's sensors: tables, videos, and folders of images or point clouds.

    If the folder mainly holds images or point clouds itself, it is the only sensor.
    """
    inside = members(folder)
    own_files = sequences.files_in(folder)
    files = [p for p in inside if tables.named_as_table(p) or p.suffix.lower() in video.SUFFIXES]
    files = [file for file in files if not _CALIBRATION.fullmatch(file.stem)]
    stems = {file.stem for file in own_files}
    # A file named like an image holds that image's labels. One or two images beside tables are
    # plots, not a camera.
    files = [file for file in files if file.stem not in stems or len(own_files) < 3]
    if len(own_files) > max(len(files), 2):
        return [folder]
    folders = [path for path in inside if path.is_dir()][:_SEARCHED_FOLDERS]
    sequence_folders = [f if sequences.files_in(f) else f / "data" for f in folders]
    sequence_folders = [sequence for sequence in sequence_folders if sequences.files_in(sequence)]
    lists = {list_of(sequence) for sequence in sequence_folders}
    lists |= {file for file in files if sequence_folders and file.stem.startswith("timestamps")}
    return [*sequence_folders, *(file for file in files if file not in lists)] or (
        [folder] if own_files else []
    )


def only_subfolder(folder: Path) -> Path | None:
    """The only subfolder of a folder with no recording of its own, as left by unzipping."""
    if _episode_files(folder) or sensor_paths(folder):
        return None
    inner = [path for path in members(folder) if path.is_dir() and path.name != "__MACOSX"]
    return inner[0] if len(inner) == 1 and not inner[0].is_symlink() else None


def _detect(path: Path) -> bool:
    return path.is_dir() and bool(
        _episode_files(path) or sensor_paths(path) or only_subfolder(path)
    )


def _episodes(path: Path, options: Options) -> list[str]:
    files = _episode_files(path)
    only = next(iter(files.values())) if len(files) == 1 else only_subfolder(path)
    if only is None:
        return list(files)
    with reading(only, (reader := reader_for(only)).name):
        return reader.episodes(only, options) or list(files)


def _read_episode(files: dict[str, Path], options: Options) -> Hyperframe:
    path = files.get(options.episode or "") or next(iter(files.values()))
    reader = reader_for(path)
    findings = []
    with reading(path, reader.name):
        inner = reader.episodes(path, options)
        episode = options.episode if options.episode in inner else next(iter(inner), None)
        frame = with_origins(reader.read(path, replace(options, episode=episode)), path)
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


class _SensorLoader:
    """Opens each sensor of a folder. A sensor that fails is skipped and reported as a finding."""

    def __init__(self, options: Options, read_folder: ReadFolder) -> None:
        self.options = options
        self._read_folder = read_folder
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
            return self._read_folder(path, options)
        if not path.stat().st_size:
            raise HyperframeError("it is empty. Copy it again from its source.", path=path)
        if not tables.named_as_table(path):
            return video.READER.read(path, options)
        found = tables.read_tables(path, options)
        if options.time_column not in (None, NO_TIME_COLUMN):
            has_it = tables.has_column(found, options.time_column or "")
            self.column_found |= has_it
            options = options if has_it else replace(options, time_column=None)
        return tables.frame_from(found, path, options)

    def frames(self, paths: list[Path]) -> dict[Path, Hyperframe]:
        """Read every path.

        A timestamp unit given by the user applies only to the files whose unit is unclear. If no
        file's unit is unclear, it applies to all of them.
        """
        found = {}
        answered = False
        unitless = replace(self.options, timestamp_unit=None)
        for path in paths:
            try:
                found[path] = self.attempt(path, partial(self.read, path, unitless))
            except UndecidedError:
                found[path] = self.attempt(path, partial(self.read, path, self.options))
                answered = True
        if self.options.timestamp_unit and not answered:
            self.findings, self.errors = [], []
            found = {p: self.attempt(p, partial(self.read, p, self.options)) for p in paths}
        return {path: frame for path, frame in found.items() if frame is not None}


def _is_description(frame: Hyperframe) -> bool:
    """Whether this is a table with a single row, which may describe the recording."""
    return frame.metadata["format"] == "table" and all(len(c) == 1 for c in frame.channels.values())


def _is_part_of_other_sensor(path: Path, frames: dict[Path, Hyperframe]) -> bool:
    """Whether another sensor already includes this path.

    That is true of a video's timestamp list, and of an image folder whose files a table lists.
    """
    if any(frame.metadata.get("times_from") == path.name for frame in frames.values()):
        return True
    own = next(iter(frames[path].channels.values()))
    if not path.is_dir() or own.timebase.rate is None:
        return False
    listed = [c for file, f in frames.items() if not file.is_dir() for c in f.channels.values()]
    first = own.samples.file_name(0)
    return bool(first) and any(
        len(c) == len(own) and c.samples.file_name(0) == first for c in listed
    )


def _of_evenly_filled_files(frame: Hyperframe) -> dict[str, Channel]:
    """All channels but those of tables with sparse columns, which must stay with their table."""
    files = {name: origin.path for name, origin in frame.context.origins.items()}
    lengths: dict[Path, set[int]] = {}
    for name, file in files.items():
        lengths.setdefault(file, set()).add(len(frame.channels[name]))
    return {name: frame.channels[name] for name, file in files.items() if len(lengths[file]) == 1}


def _read(path: Path, options: Options) -> Hyperframe:
    if files := _episode_files(path):
        return _read_episode(files, options)
    if inner := only_subfolder(path):
        return _read_episode({inner.name: inner}, options)
    paths = sensor_paths(path)
    if paths == [path]:
        return sequences.read_sequence(path, options)
    return read_sensors(path, paths, options, sequences.read_sequence)


def read_sensors(
    path: Path, paths: list[Path], options: Options, read_folder: ReadFolder
) -> Hyperframe:
    """One recording from the sensors at `paths`, which lie in the folder `path`."""
    if len(paths) > MAX_SENSORS:
        raise HyperframeError(
            f"it has {len(paths):,} tables and videos, and the limit for one recording is "
            f"{MAX_SENSORS}. Name the files that belong together.",
            path=path,
        )
    loader = _SensorLoader(options, read_folder)
    frames = loader.frames(paths)
    if not frames:
        raise loader.errors[0]
    if not loader.column_found:
        raise HyperframeError(
            f"none of its tables has a column {options.time_column!r}. Check --time-column.",
            path=path,
            options=["time_column"],
        )
    attributes = {
        p.name: f.metadata["attributes"] for p, f in frames.items() if "attributes" in f.metadata
    }
    frames = {
        file: frame for file, frame in frames.items() if not _is_part_of_other_sensor(file, frames)
    } or frames
    for file, frame in list(frames.items()):
        named = any(word in file.stem.lower() for word in ("meta", "info", "device", "readme"))
        if named and _is_description(frame) and len(frames) > 1:
            del frames[file]
            message = (
                f"{file.name} has one row, so it is treated as metadata and not as a sensor. "
                "Open it by itself to see it."
            )
            loader.findings.append(Finding("unreadable", "note", None, None, None, message))
    parts = [with_origins(frame, file) for file, frame in frames.items()]
    whole = side_by_side(parts, [tables.stem_of(p) for p in frames])
    # The folder counts as one source. If several sources are merged, the loader sets its name.
    for channel in whole.channels.values():
        del channel.metadata["source"]
    channels = dict(whole.channels) | with_shared_resets(_of_evenly_filled_files(whole))
    metadata = {"format": "folder"} | ({"attributes": attributes} if attributes else {})
    findings = (*whole.context.findings, *loader.findings)
    return build(channels, metadata, Context(findings, origins=whole.context.origins))


def _slow_capture(path: Path) -> bool:
    first = next(iter(_episode_files(path).values()), None)
    return first is not None and logs.READER.detect(first) and logs.READER.slow_capture(first)


READER = Reader("a folder of recordings", _detect, _read, _episodes, _slow_capture, general=True)
