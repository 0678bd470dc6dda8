"""EuRoC's ASL folder: `mav0/<sensor>/` with `data.csv`, `sensor.yaml` and a camera's images."""

from __future__ import annotations

import csv
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, SampleError
from hfcore.exporters.base import NativeRateFormat, NativeRateJob
from hfcore.exporters.cleaning import unreadable_note
from hfcore.exporters.image_files import checked_image_file
from hfcore.exporters.losses import conversion_notes
from hfcore.exporters.si_units import imu_vectors
from hfcore.labelformats.base import spreadsheet_text
from hfcore.model import calibration, imaging
from hfcore.model.block_samples import read_all_ahead
from hfcore.model.channel import Channel, is_table
from hfcore.model.coordinates import Coordinates
from hfcore.model.frame import Hyperframe
from hfcore.model.poses import has_poses, has_transforms, poses_of
from hfcore.readers.euroc import SENSOR_NAME
from hfcore.storage.files import safe_names
from hfcore.timing.units import Array

_TIME = "#timestamp [ns]"
_IMU_COLUMNS = [f"w_RS_S_{a} [rad s^-1]" for a in "xyz"] + [f"a_RS_S_{a} [m s^-2]" for a in "xyz"]
_POSE_COLUMNS = [f"p_RS_R_{a} [m]" for a in "xyz"] + [f"q_RS_{a} []" for a in "wxyz"]
_TYPES = {"cam": "camera", "depth": "camera", "imu": "imu", "mocap": "pose"}
_BATCH_ROWS = 4096


def _kind_of(channel: Channel) -> str:
    """The start of a sensor's folder name; empty for a signal that the format has no word for."""
    groups = channel.layout.groups
    if channel.kind == "image":
        return "depth" if "depth_scale" in channel.metadata else "cam"
    if {"gyro", "accel"} <= groups.keys():
        return "imu"
    return "mocap" if has_poses(channel) else ""


def _folder_names(channels: dict[str, Channel]) -> dict[str, str]:
    """Names such as `cam0` stay. Other cameras, IMUs and poses are numbered in turn."""
    names = {name: name for name in channels if SENSOR_NAME.fullmatch(name)}
    numbers: dict[str, Iterator[int]] = defaultdict(count)
    for name, channel in channels.items():
        if name not in names and (kind := _kind_of(channel)):
            numbered = (f"{kind}{number}" for number in numbers[kind])
            names[name] = next(free for free in numbered if free not in channels)
    safe = safe_names([*names.values(), *(n for n in channels if n not in names)], readable=True)
    return {name: safe[names.get(name, name)] for name in channels}


def _write_csv(path: Path, titles: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        out = csv.writer(file, lineterminator="\n")
        out.writerow([_TIME, *map(spreadsheet_text, titles)])
        out.writerows(rows)


def _write_images(job: NativeRateJob, folder: Path, name: str, channel: Channel) -> None:
    (folder / "data").mkdir()
    rows = []
    repeats: Counter[int] = Counter()
    for row, time_ns in enumerate(channel.timestamps_ns.tolist()):
        with suppress(SampleError):
            data, suffix = checked_image_file(channel, row, (".png",))
            stem = f"{time_ns}_{repeats[time_ns]}" if repeats[time_ns] else str(time_ns)
            (folder / "data" / f"{stem}{suffix}").write_bytes(data)
            rows.append((time_ns, f"{stem}{suffix}"))
            repeats[time_ns] += 1
        job.tick(1)
    if len(rows) < len(channel):
        job.note(unreadable_note(name, len(channel) - len(rows)))
    _write_csv(folder / "data.csv", ["filename"], rows)


def _write_values(
    job: NativeRateJob, path: Path, channel: Channel, columns: dict[str, Array]
) -> None:
    def rows() -> Iterable[Sequence[Any]]:
        arrays = [channel.timestamps_ns, *columns.values()]
        for start in range(0, len(channel), _BATCH_ROWS):
            yield from zip(*(a[start : start + _BATCH_ROWS].tolist() for a in arrays), strict=True)
            job.tick(0)

    _write_csv(path, list(columns), rows())


def _write_signal(job: NativeRateJob, folder: Path, name: str, channel: Channel) -> None:
    """Odometry systems read an IMU's columns by position, so its others go into a second file."""
    values, groups = channel.to_numpy().reshape(len(channel), -1), channel.layout.groups
    values = values.astype(np.uint8) if values.dtype == bool else values
    pairs = zip(channel.columns, channel.units, strict=True)
    titles = [f"{column} [{unit.replace('/s²', ' s^-2')}]" for column, unit in pairs]
    if len(titles) != values.shape[1]:
        titles = [str(at) for at in range(values.shape[1])]
    kind, vectors = _kind_of(channel), {}
    if kind == "imu":
        vectors = imu_vectors(name, channel, job)
    standard: dict[str, Array] = {}
    used: tuple[int, ...] = ()
    if len(vectors) == 2:
        standard = dict(zip(_IMU_COLUMNS, np.hstack(list(vectors.values())).T, strict=True))
        used = (*groups["gyro"], *groups["accel"])
    elif kind == "mocap":
        poses = poses_of(channel)[:, [0, 1, 2, 6, 3, 4, 5]]
        standard = dict(zip(_POSE_COLUMNS, poses.T, strict=True))
        used = (*groups.get("position", ()), *groups.get("orientation", ()))
    rest = {title: values[:, at] for at, title in enumerate(titles) if at not in used}
    if len(vectors) == 2 and rest:
        _write_values(job, folder / "other_columns.csv", channel, rest)
        job.note(f"The other columns of {name} are in {folder.name}/other_columns.csv.")
        rest = {}
    _write_values(job, folder / "data.csv", channel, standard | rest)
    job.tick(len(channel))


def _listed(values: Iterable[float]) -> str:
    """YAML 1.1 takes `1e-05` for text, so every number gets a decimal point."""
    texts = (re.sub(r"^(-?\d+)e", r"\1.0e", repr(float(value))) for value in values)
    return f"[{', '.join(texts)}]"


def _sensor_yaml(channel: Channel, body_from_sensor: Array | None) -> str:
    """OpenCV, which most odometry systems read it with, needs the first line."""
    lines = ["%YAML:1.0", f"sensor_type: {_TYPES.get(_kind_of(channel), 'other')}"]
    if body_from_sensor is not None:
        lines += ["T_BS:", "  cols: 4", "  rows: 4", f"  data: {_listed(body_from_sensor.ravel())}"]
    if channel.sample_rate:
        lines.append(f"rate_hz: {channel.sample_rate:.4g}")
    if lens := calibration.lens_of(channel):
        size = lens.size_or(imaging.size_of(channel.shape[1:]) or (0, 0))
        used = 8 if any(lens.distortion[5:]) else 5 if lens.distortion[4] else 4
        lines += [
            f"resolution: {list(size)}",
            "camera_model: pinhole",
            f"intrinsics: {_listed(lens.intrinsics)}",
            f"distortion_model: {'equidistant' if lens.fisheye else 'radial-tangential'}",
            f"distortion_coefficients: {_listed(lens.distortion[:used])}",
        ]
    return "\n".join(lines) + "\n"


def _source_folder(frame: Hyperframe, channels: Iterable[str]) -> Path | None:
    """The ASL folder that all these channels come from, with the calibration that it states."""
    sources = {
        frame.context.origins[n].path if n in frame.context.origins else None for n in channels
    }
    is_edited = any(key == calibration.KEY for _, key in frame.context.edits.metadata)
    source = sources.pop() if len(sources) == 1 else None
    if source is None or is_edited or frame.metadata.get("format") != "EuRoC" or source.is_file():
        return None
    return source / "mav0" if (source / "mav0").is_dir() else source


def _mounts(
    job: NativeRateJob, source: Hyperframe, channels: dict[str, Channel]
) -> dict[str, Array]:
    """Each sensor's pose in the body's frame, which is that of the first IMU if there is one."""
    mounted = [name for name, channel in channels.items() if calibration.rig_from(channel)]
    body = min(mounted, key=lambda name: _kind_of(channels[name]) != "imu", default=None)
    coordinates, mounts = Coordinates(source), {}
    for name, channel in channels.items():
        with suppress(HyperframeError):
            if body is not None:
                mounts[name] = np.eye(4) if name == body else coordinates.of_channels(body, name)
        if calibration.varies(channel):
            job.note(f"The calibration of {name} varies, and its sensor.yaml has only the first.")
        if channel.kind == "image" and not (name in mounts and calibration.lens_of(channel)):
            lacking = "fixed extrinsics" if calibration.lens_of(channel) else "intrinsics"
            job.note(f"{name} has no {lacking}, so its sensor.yaml is incomplete.")
    return mounts


def _write_recording(job: NativeRateJob, root: Path, source: Hyperframe, frame: Hyperframe) -> None:
    channels = {}
    for name, channel in frame.channels.items():
        if len(channel) and (channel.kind == "image" or is_table(channel)):
            channels[name] = channel
        elif len(channel) and not has_transforms(channel):
            job.leave_out(name, channel, "an ASL folder holds only images and signals")
    if not channels:
        raise HyperframeError("An ASL folder holds images and signals, and none is chosen.")
    original = _source_folder(source, channels)
    mounts = {} if original else _mounts(job, source, channels)
    folders = _folder_names(channels)
    read_all_ahead(channel.samples for channel in channels.values())
    for name, channel in channels.items():
        folder = root / folders[name]
        folder.mkdir(parents=True)
        write = _write_images if channel.kind == "image" else _write_signal
        write(job, folder, name, channel)
        # The source's own file also has an IMU's noise, which odometry systems need.
        if original and (original / name / "sensor.yaml").is_file():
            shutil.copyfile(original / name / "sensor.yaml", folder / "sensor.yaml")
        else:
            (folder / "sensor.yaml").write_text(_sensor_yaml(channel, mounts.get(name)), "utf-8")
    if original and (original / "body.yaml").is_file():
        shutil.copyfile(original / "body.yaml", root / "body.yaml")
    if renamed := [f"{name} is {folder}" for name, folder in folders.items() if name != folder]:
        job.note(f"In this folder, {', '.join(renamed)}.")


def _write(job: NativeRateJob) -> None:
    episodes = safe_names(list(job.sources), readable=True)
    for name, frame in job.frames.items():
        root = job.out / (episodes[name] if len(episodes) > 1 else "") / "mav0"
        _write_recording(job, root, job.sources[name], frame)
    job.notes += conversion_notes(job.frames.values())


FORMAT = NativeRateFormat("EuRoC / ASL folder", _write, holds_calibration=True)
