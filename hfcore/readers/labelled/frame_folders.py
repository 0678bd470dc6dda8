"""Folders with a file for each frame, where files of the same name belong to the same frame."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hfcore.model import calibration
from hfcore.model.channel import Channel, with_timebase
from hfcore.model.finding import NO_TIME, Finding
from hfcore.model.frame import Hyperframe, build
from hfcore.model.frame_data import Origin
from hfcore.model.image_sizes import stored_size
from hfcore.model.timebase import Timebase
from hfcore.readers import sequences
from hfcore.readers.base import Options
from hfcore.readers.folder_sensors import read_sensors
from hfcore.readers.infer_time import NO_TIME_COLUMN
from hfcore.readers.sequence_times import list_of
from hfcore.text.sorting import natural
from hfcore.timing.units import SECOND, Array

_FRAME_NUMBER_DIGITS = 6


def _is_frame_number(stem: str) -> bool:
    return stem.isdecimal() and len(stem) <= _FRAME_NUMBER_DIGITS


def _steps(stems: Mapping[Path, list[str]], by_number: bool) -> dict[str, int]:
    """The step of each frame of the first folder, and of the folders that share its names."""
    first = set(next(iter(stems.values())))
    shared = {stem for own in stems.values() if not first.isdisjoint(own) for stem in own}
    if by_number and all(map(_is_frame_number, shared)):
        return {stem: int(stem) for stem in shared}
    return {stem: step for step, stem in enumerate(sorted(shared, key=natural))}


def read_frame_folders(
    source: Path,
    names: Mapping[Path, str],
    options: Options,
    others: Sequence[Path] = (),
    by_number: bool = False,
) -> Hyperframe:
    """A channel for each folder in `names`, and those of the `others`, which are tables or videos.

    Where the files have no times, a missing one leaves a gap and does not shift those after it.
    With `by_number`, a file's number is its step.
    """
    stems = {folder: [file.stem for file in sequences.files_in(folder)] for folder in names}
    steps = _steps(stems, by_number)

    def read_folder(folder: Path, options: Options) -> Hyperframe:
        name, own = names[folder], stems[folder]
        if all(map(_is_frame_number, own)) and (by_number or not list_of(folder)):
            options = replace(options, time_column=NO_TIME_COLUMN)
        frame = sequences.read_sequence(folder, options, name)
        channel = frame.channels[name]
        own_steps = [steps.get(stem, -1) for stem in own]
        rate = channel.timebase.rate
        if rate and -1 not in own_steps and own_steps != list(range(len(own))):
            times_ns = np.rint(np.array(own_steps) * (SECOND / rate)).astype(np.int64)
            frame.channels[name] = with_timebase(channel, Timebase.ordered(times_ns))
        # Edits that were saved for the folder alone know the channel by the folder's name.
        origin = Origin(folder, sequences.name_of(folder))
        frame.context = replace(frame.context, origins={name: origin})
        return frame

    frame = read_sensors(source, [*names, *others], options, read_folder)
    findings = _one_finding_without_time(frame.context.findings, list(names.values()))
    return build(frame.channels, frame.metadata, replace(frame.context, findings=findings))


def _one_finding_without_time(findings: Sequence[Finding], names: list[str]) -> tuple[Finding, ...]:
    untimed = [found for found in findings if found.code == NO_TIME and found.channel in names]
    if len(untimed) < len(names):
        return tuple(findings)
    message = untimed[0].message.replace(untimed[0].channel or "", "The dataset", 1)
    first = replace(untimed[0], channel=None, message=message)
    return first, *(found for found in findings if found not in untimed)


def image_size(camera: Channel, row: int) -> tuple[int, int]:
    """From the file's header. An image that cannot be read counts as large as the first."""
    file = camera.samples.file(row)
    height, width = camera.shape[1:3]
    return (file and stored_size(file)) or (width or 0, height or 0)


def camera_calibration(
    intrinsics: Sequence[float], camera_from_lidar: Array, size: tuple[int, int]
) -> dict[str, object]:
    mounting = calibration.mounting(np.linalg.inv(camera_from_lidar))
    return mounting | calibration.lens(intrinsics, size)


def set_calibrations(channel: Channel, calibrations: Sequence[dict[str, object]]) -> None:
    """Give each row its calibration, which is empty if it has none."""
    if any(calibrations):
        times_ns = channel.timebase.uncorrected_ns
        channel.metadata[calibration.KEY] = calibration.varying(times_ns, calibrations)
