"""Reading the tables, videos and folders of images in a folder as one recording."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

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
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.model.frame import Hyperframe, build
from hfcore.model.frame_data import Context
from hfcore.readers.arrays import reader as arrays
from hfcore.readers.base import Options, skipped
from hfcore.readers.clock_choice import with_shared_resets
from hfcore.readers.folder_contents import is_video
from hfcore.readers.infer_time import NO_TIME_COLUMN
from hfcore.readers.neighbour_times import lacks_time, with_neighbours_times
from hfcore.readers.registry import reader_for
from hfcore.readers.tables import reader as tables
from hfcore.readers.tables.dialect import NoRowsError
from hfcore.readers.video import reader as video
from hfcore.timing.units import counted

MAX_SENSORS = 500

Frames = dict[Path, Hyperframe]
ReadFolder = Callable[[Path, Options], Hyperframe]


class _SensorLoader:
    """Opens each sensor of a folder. A sensor that fails is skipped and reported as a finding."""

    def __init__(
        self, options: Options, read_folder: ReadFolder, own: list[Path], further: Collection[Path]
    ) -> None:
        self._own = own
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
            # A question about a further file does not keep the folder's own sensors closed.
            asks = isinstance(error, UndecidedError) and (
                path in self._own or not self._own or self.options.timestamp_unit
            )
            if asks or isinstance(error, CancelledError):
                raise
            self.errors.append(error)
            reason = reason_of(error) if error.path == path else str(error)
            if not (path in self._further and isinstance(error, NoRowsError)):
                self.findings.append(skipped(path.name, Advice(reason, *error.options)))
            return None

    def read(self, path: Path, options: Options) -> Hyperframe:
        if path.is_dir() and not arrays.is_zarr_folder(path):
            return self._read_folder(path, options)
        if path.is_file() and not path.stat().st_size:
            raise HyperframeError("it is empty. Copy it again from its source.", path=path)
        if not tables.named_as_table(path):
            return self._read_other(path, options)
        found = tables.read_file(path, options, in_folder=True)
        self.column_found |= found.has_time_column
        return tables.frame_from(found, path, options)

    def _read_other(self, path: Path, options: Options) -> Hyperframe:
        if is_video(path):
            return video.READER.read(path, options)
        reader = reader_for(path)
        if reader.episodes(path, options):
            raise HyperframeError("it holds episodes. Open it by itself.", path=path)
        if path in self._own:
            self.column_found |= reader is arrays.READER  # It raises if it lacks the array.
        elif options.time_column != NO_TIME_COLUMN:
            options = replace(options, time_column=None)
        with reading(path, reader.name):
            return reader.read(path, options)

    def frames(self, paths: list[Path]) -> Frames:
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


def _is_description(path: Path, frame: Hyperframe) -> bool:
    """Whether this is a table with a single row, named as if it describes the recording."""
    named = any(word in path.stem.lower() for word in ("meta", "info", "device", "readme"))
    one_row = all(len(channel) == 1 for channel in frame.channels.values())
    return named and one_row and frame.metadata["format"] == "table"


def _without_descriptions(frames: Frames) -> tuple[Frames, list[Finding]]:
    sensors = {path: frame for path, frame in frames.items() if not _is_description(path, frame)}
    if not sensors:
        return frames, []
    remedy = "so it is treated as metadata and not as a sensor. Open it by itself to see it."
    messages = [f"{path.name} has one row, {remedy}" for path in frames if path not in sensors]
    return sensors, [unreadable(None, message, "note") for message in messages]


def _metadata(frames: Frames) -> dict[str, Any]:
    attributes = {
        p.name: f.metadata["attributes"] for p, f in frames.items() if "attributes" in f.metadata
    }
    return {"format": "folder"} | ({"attributes": attributes} if attributes else {})


def _is_part_of_other_sensor(path: Path, frames: Frames) -> bool:
    """Whether another sensor already includes this path.

    That is true of a video's timestamp list, and of an image folder whose files a table lists.
    """
    beside = (frame for file, frame in frames.items() if file.parent == path.parent)
    if any(frame.metadata.get("times_from") == path.name for frame in beside):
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


def _without_untimed(
    frames: Frames, doubtful: Collection[Path], folder: Path
) -> tuple[Frames, list[Finding]]:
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

    The `further` ones may be something else, so they must have a time.
    """
    paths = [*own, *further]
    if len(paths) > MAX_SENSORS:
        raise HyperframeError(
            f"it has {len(paths):,} tables and videos, and the limit for one recording is "
            f"{MAX_SENSORS}. Name the files that belong together.",
            path=path,
        )
    loader = _SensorLoader(options, read_folder, own, further)
    frames = loader.frames(paths)
    # A file of arrays that cameras were added to is the recording, and gives its metadata.
    main = own[0] if own and arrays.READER.detect(own[0]) else None
    if not frames or (main and main not in frames):
        raise loader.errors[0]
    if not loader.column_found:
        raise HyperframeError(
            f"none of its tables has a column {options.time_column!r}. Check --time-column.",
            path=path,
            options=["time_column"],
        )
    metadata = frames[main].metadata if main else _metadata(frames)
    frames = {
        file: frame for file, frame in frames.items() if not _is_part_of_other_sensor(file, frames)
    } or frames
    frames, unclear = with_neighbours_times(frames, options)
    doubtful = [p for p in further if own or not p.is_dir()]
    doubtful += filter(tables.is_often_notes, own)
    frames, untimed = _without_untimed(frames, doubtful, path)
    frames, described = _without_descriptions(frames)
    loader.findings += unclear + untimed + described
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
    findings = (*whole.context.findings, *loader.findings)
    context = Context(
        findings, origins=whole.context.origins, dataset_labels=whole.context.dataset_labels
    )
    return build(channels, metadata, context)
