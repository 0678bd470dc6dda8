"""Folders in no known dataset format, with one file per episode or one entry per sensor."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hfcore.errors import reading
from hfcore.model.combine import with_origins
from hfcore.model.finding import Finding, assumed
from hfcore.model.frame import Hyperframe
from hfcore.readers import sequences
from hfcore.readers.arrays import reader as arrays
from hfcore.readers.base import Options, Reader
from hfcore.readers.folder_contents import (
    episode_paths,
    further_sensor_paths,
    is_video,
    left_out,
    left_out_beside,
    left_out_of_episodes,
    only_subfolder,
    sensor_paths,
)
from hfcore.readers.folder_sensors import read_sensors
from hfcore.readers.logs import reader as logs
from hfcore.readers.neighbour_times import lacks_time
from hfcore.readers.registry import reader_for
from hfcore.readers.tables.dialect import NoRowsError
from hfcore.timing.units import counted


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


def _read_with_further(folder: Path, own: list[Path], options: Options) -> Hyperframe:
    further = further_sensor_paths(folder, own)
    frame = read_sensors(folder, own, options, sequences.read_sequence, further)
    return _with_findings(frame, left_out(folder, [*own, *further]))


def _read(path: Path, options: Options) -> Hyperframe:
    if files := episode_paths(path):
        first, *others = files.values()
        if not others and (whole := _with_cameras(path, first, options)):
            return whole
        frame = _read_episode(files, options)
        return _with_findings(frame, left_out_of_episodes(path, files))
    if inner := only_subfolder(path):
        return _with_findings(_read_episode({inner.name: inner}, options), left_out_beside(inner))
    own = sensor_paths(path)
    if own != [path]:
        return _read_with_further(path, own, options)
    if len(sequences.files_in(path)) <= 2 and further_sensor_paths(path, own):
        # One or two images above timed sensors are previews.
        with suppress(NoRowsError):
            if not lacks_time(frame := _read_with_further(path, [], options)):
                return frame
    return _with_findings(sequences.read_sequence(path, options), left_out(path, own))


def _slow_capture(path: Path) -> bool:
    first = next(iter(episode_paths(path).values()), None)
    return first is not None and logs.READER.detect(first) and logs.READER.slow_capture(first)


READER = Reader("a folder of recordings", _detect, _read, _episodes, _slow_capture, general=True)
