"""Folders in no known dataset format, with one file per episode or one entry per sensor."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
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
from hfcore.model.combine import side_by_side, with_names, with_origins
from hfcore.model.finding import Finding, assumed
from hfcore.model.frame import Hyperframe, build
from hfcore.model.frame_data import Context
from hfcore.readers import sequences
from hfcore.readers.arrays import reader as arrays
from hfcore.readers.base import Options, Reader, skipped
from hfcore.readers.clock_choice import with_shared_resets
from hfcore.readers.folder_contents import (
    episode_paths,
    further_sensor_paths,
    is_video,
    left_out,
    left_out_of_episodes,
    only_subfolder,
    sensor_paths,
)
from hfcore.readers.infer_time import NO_TIME_COLUMN
from hfcore.readers.logs import reader as logs
from hfcore.readers.neighbour_times import lacks_time, with_neighbours_times
from hfcore.readers.registry import reader_for
from hfcore.readers.tables import reader as tables
from hfcore.readers.video import reader as video
from hfcore.timing.units import counted

MAX_SENSORS = 500

ReadFolder = Callable[[Path, Options], Hyperframe]


def _detect(path: Path) -> bool:
    return path.is_dir() and bool(
        episode_paths(path)
        or sensor_paths(path)
        or only_subfolder(path)
        or further_sensor_paths(path, ())
    )


def _episodes(path: Path, options: Options) -> list[str]:
    files = episode_paths(path)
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
    return _with_findings(frame, findings)


def _with_findings(frame: Hyperframe, findings: Iterable[Finding]) -> Hyperframe:
    frame.context = replace(frame.context, findings=(*frame.context.findings, *findings))
    return frame


class _SensorLoader:
    """Opens each sensor of a folder. A sensor that fails is skipped and reported as a finding."""

    def __init__(
        self, options: Options, read_folder: ReadFolder, further: Collection[Path]
    ) -> None:
        self._further = further
        self.options = options
        self._read_folder = read_folder
        self.findings: list[Finding] = []
        self.errors: list[HyperframeError] = []
        self.column_found = options.time_column in (None, NO_TIME_COLUMN)

    def attempt(self, path: Path, work: Callable[[], Hyperframe]) -> Hyperframe | None:
        try:
            with reading(path, "a part of the recording"):
                return work()
        except HyperframeError as error:
            # Only the user's answer about the folder's own sensors is worth waiting for.
            asks = isinstance(error, UndecidedError) and (
                path not in self._further or self.options.timestamp_unit
            )
            if asks or isinstance(error, CancelledError):
                raise
            self.errors.append(error)
            reason = reason_of(error) if error.path == path else str(error)
            self.findings.append(skipped(path.name, Advice(reason, *error.options)))
            return None

    def read(self, path: Path, options: Options) -> Hyperframe:
        if path.is_dir() and not arrays.is_zarr_folder(path):
            return self._read_folder(path, options)
        if path.is_file() and not path.stat().st_size:
            raise HyperframeError("it is empty. Copy it again from its source.", path=path)
        if is_video(path):
            return video.READER.read(path, options)
        if not tables.named_as_table(path):
            reader = reader_for(path)
            if reader.episodes(path, options):
                raise HyperframeError("it holds episodes. Open it by itself.", path=path)
            self.column_found |= path not in self._further
            own_column = options.time_column == NO_TIME_COLUMN or path not in self._further
            with reading(path, reader.name):
                return reader.read(
                    path, options if own_column else replace(options, time_column=None)
                )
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


def _with_cameras(folder: Path, file: Path, options: Options) -> Hyperframe | None:
    """A folder's only file of arrays together with the videos and images that lie around it."""
    if reader_for(file) is not arrays.READER or _episodes(folder, options) != [file.name]:
        return None
    own = [path for path in sensor_paths(folder) if path != folder]
    around = [*own, *further_sensor_paths(folder, own)]
    cameras = [path for path in around if path != file and (is_video(path) or path.is_dir())]
    if not cameras:
        return None
    options = replace(options, episode=None)
    frame = read_sensors(folder, [file], options, sequences.read_sequence, cameras)
    return _with_findings(frame, left_out(folder, [file, *cameras]))


def _read(path: Path, options: Options) -> Hyperframe:
    if files := episode_paths(path):
        first, *others = files.values()
        if not others and (whole := _with_cameras(path, first, options)):
            return whole
        frame = _read_episode(files, options)
        return _with_findings(frame, left_out_of_episodes(path, files))
    if inner := only_subfolder(path):
        return _read_episode({inner.name: inner}, options)
    own = sensor_paths(path)
    if own == [path] and len(sequences.files_in(path)) > 2:
        return _with_findings(sequences.read_sequence(path, options), left_out(path, own))
    further = further_sensor_paths(path, own)
    if own == [path] and not further:
        return sequences.read_sequence(path, options)
    own = [sensor for sensor in own if sensor != path]
    frame = read_sensors(path, own, options, sequences.read_sequence, further)
    return _with_findings(frame, left_out(path, [*own, *further]))


def _without_untimed(
    frames: dict[Path, Hyperframe], doubtful: Collection[Path], folder: Path
) -> tuple[dict[Path, Hyperframe], list[Finding]]:
    """Leave out the `doubtful` files that have no time, such as notes, if anything else is left."""
    untimed = [path for path, frame in frames.items() if path in doubtful and lacks_time(frame)]
    if not untimed or len(untimed) == len(frames):
        return frames, []
    names = ", ".join(path.relative_to(folder).as_posix() for path in untimed[:3])
    message = (
        f"Left out {counted(len(untimed), 'source')} with no time: {names}. "
        "Give a rate with --rate to see them."
    )
    finding = assumed(None, message, "warning", code="sources_left_out", options=["rate"])
    return {path: frame for path, frame in frames.items() if path not in untimed}, [finding]


def _named_by_place(frame: Hyperframe, path: Path, folder: Path) -> Hyperframe:
    """A nested sensor's channels, with the folders that lead to it in front of their names."""
    above = path.parent.parent if path.is_dir() and path.name == "data" else path.parent
    if above == folder or not above.is_relative_to(folder):
        return frame
    prefix = above.relative_to(folder).as_posix()
    return with_names(frame, {name: f"{prefix}/{name.lstrip('/')}" for name in frame.channels})


def read_sensors(
    path: Path,
    own: list[Path],
    options: Options,
    read_folder: ReadFolder,
    further: Sequence[Path] = (),
) -> Hyperframe:
    """One recording from sensors that lie in the folder `path`.

    The `further` ones may be something else, so they must have a time and raise no question.
    """
    paths = [*own, *further]
    if len(paths) > MAX_SENSORS:
        raise HyperframeError(
            f"it has {len(paths):,} tables and videos, and the limit for one recording is "
            f"{MAX_SENSORS}. Name the files that belong together.",
            path=path,
        )
    loader = _SensorLoader(options, read_folder, further if own else ())
    frames = loader.frames(paths)
    if not frames:
        raise loader.errors[0]
    if not loader.column_found:
        raise HyperframeError(
            f"none of its tables has a column {options.time_column!r}. Check --time-column.",
            path=path,
            options=["time_column"],
        )
    main = frames.get(own[0]) if own and arrays.READER.detect(own[0]) else None
    if own and arrays.READER.detect(own[0]) and main is None:
        raise loader.errors[0]
    attributes = {
        p.name: f.metadata["attributes"] for p, f in frames.items() if "attributes" in f.metadata
    }
    frames = {
        file: frame for file, frame in frames.items() if not _is_part_of_other_sensor(file, frames)
    } or frames
    frames, unclear = with_neighbours_times(frames, options)
    doubtful = [p for p in paths if p in further or tables.is_often_notes(p)]
    frames, untimed = _without_untimed(frames, doubtful, path)
    loader.findings += unclear + untimed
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
    parts = [
        _named_by_place(part, file, path) if file in further else part
        for file, part in zip(frames, parts, strict=True)
    ]
    whole = side_by_side(parts, [tables.stem_of(p) for p in frames])
    # The folder counts as one source. If several sources are merged, the loader sets its name.
    for channel in whole.channels.values():
        del channel.metadata["source"]
    channels = dict(whole.channels) | with_shared_resets(_of_evenly_filled_files(whole))
    metadata = {"format": "folder"} | ({"attributes": attributes} if attributes else {})
    findings = (*whole.context.findings, *loader.findings)
    return build(
        channels,
        main.metadata if main else metadata,
        Context(findings, origins=whole.context.origins),
    )


def _slow_capture(path: Path) -> bool:
    first = next(iter(episode_paths(path).values()), None)
    return first is not None and logs.READER.detect(first) and logs.READER.slow_capture(first)


READER = Reader("a folder of recordings", _detect, _read, _episodes, _slow_capture, general=True)
