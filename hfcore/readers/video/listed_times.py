"""Capture times that a logger wrote beside its video, one for each frame."""

from __future__ import annotations

from pathlib import Path

from hfcore.errors import HyperframeError, UndecidedError, reading
from hfcore.model.finding import Finding, unreadable
from hfcore.readers.base import Options
from hfcore.readers.infer_time import NO_TIME_COLUMN
from hfcore.readers.tables.table import Table
from hfcore.readers.time_lists import TimeList, fits
from hfcore.timing.units import Array, counted

_ENDINGS = ("_timestamps", "-timestamps", ".timestamps", "_times", "_ts")
_GENERIC_NAMES = ("frame_timestamps", "frame_times", "timestamps")
_LARGEST_ROW_BYTES = 120
"""A longer row must hold more than a frame number and timestamps."""


def listed_times(
    video: Path, frames: int, options: Options
) -> tuple[TimeList | None, list[Finding]]:
    """A video's list of timestamps, or a finding if it has one that does not fit its frames."""
    if options.time_column == NO_TIME_COLUMN:
        return None, []
    stems = [*(video.stem + ending for ending in _ENDINGS), *_GENERIC_NAMES, video.stem]
    files = [video.with_name(stem + suffix) for stem in stems for suffix in (".txt", ".csv")]
    files += [video.with_name(f"{stem}.npy") for stem in stems if stem != video.stem]
    for file in filter(Path.is_file, files):
        named_for_video = file.stem.endswith(_ENDINGS) and file.stem.startswith(video.stem)
        small = file.stat().st_size <= _LARGEST_ROW_BYTES * (frames + 10)
        timestamps = (
            _timestamps(file, options, named_for_video) if named_for_video or small else None
        )
        if timestamps is not None and fits(len(timestamps), frames):
            return TimeList(file, timestamps), []
        near = (
            timestamps is not None
            and file.stem in _GENERIC_NAMES
            and abs(len(timestamps) - frames) < 10
        )
        if named_for_video or near:
            message = (
                f"{file.name} does not give one time to each of {video.name}'s "
                f"{counted(frames, 'frame')}, so it is not used."
            )
            return None, [unreadable(video.stem, message)]
    return None, []


def _only_times(table: Table) -> bool:
    """Whether the table is narrow and every column increases, as times and frame numbers do."""
    numbers = [column.numbers for column in table.columns if column.numbers is not None]
    return len(table.columns) <= 3 and all((n[1:] > n[:-1]).all() for n in numbers)


def _timestamps(file: Path, options: Options, named_for_video: bool) -> Array | None:
    from hfcore.readers.sequence_times import read_list, timestamps_in

    try:
        with reading(file, "a list of timestamps"):
            table = read_list(file, options)
            # A table of measurements may have the video's name, and as many rows.
            listing = named_for_video or file.stem in _GENERIC_NAMES or _only_times(table)
            return timestamps_in(table, file, options) if listing else None
    except HyperframeError as error:
        if isinstance(error, UndecidedError) and named_for_video:
            raise
        return None
