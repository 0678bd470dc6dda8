"""`tracklet_labels.xml`, as KITTI's raw drives have it and as CVAT exports it.

Both give cuboids in the lidar's frame, but the same tags mean other things. KITTI's position is the
centre of the bottom face, and l, w and h are length, width and height. CVAT's position is the
centre, w, h and l are length, width and height, and a pose out of the image is a gap in the track.
"""

from __future__ import annotations

import math
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, reading
from hfcore.geometry import cuboid
from hfcore.labelformats.attributes import OCCLUSION_LEVEL
from hfcore.labelformats.base import LabelFormat, head
from hfcore.labelformats.rotations import from_xyz_euler
from hfcore.labelformats.scan_labels import Annotation, ScanLabels
from hfcore.text.encoding import parse_file, read_text
from hfcore.timing.units import Array, counted

FILE_NAME = "tracklet_labels.xml"
_FRAME_LIST = "frame_list.txt"
_ROOT = "boost_serialization"
_OUT_OF_IMAGE = (2, 99)
"""The truncation of an object that is beside the image, or behind the camera."""
_UNSET = -1
_POSE_TAGS = ("tx", "ty", "tz", "rx", "ry", "rz")
_CVAT_NOTE = (
    "They were read as CVAT writes them: w, h and l are the length, width and height, around the "
    "centre. For KITTI's own meaning, choose the format kitti-tracklets."
)


def find(path: Path) -> Path | None:
    file = path / FILE_NAME if path.is_dir() else path
    text = head(file).lstrip() if file.is_file() else ""
    return file if text.startswith("<") and f"<{_ROOT}" in text else None


def _parse(data: Any) -> Any:
    from defusedxml.ElementTree import fromstring

    if isinstance(data, str):  # Some of KITTI's files declare standalone="true", which is not XML.
        data = re.sub(r"^\s*<\?xml[^>]*\?>", "", data)
    return fromstring(data)


def _number(element: Any, tag: str, where: str, default: float | None = None) -> float:
    text = element.findtext(tag)
    if text is None and default is not None:
        return default
    try:
        value = float(text)
    except (TypeError, ValueError):
        value = math.nan
    if not math.isfinite(value):
        found = f"no <{tag}>" if text is None else f"{text[:30]!r} for <{tag}>, not a number"
        raise HyperframeError(f"{where} has {found}. Correct it.")
    return value


def _attributes(element: Any) -> dict[str, Any]:
    listed = element.iterfind("attributes/attribute")
    return {item.findtext("name", ""): item.findtext("value", "") for item in listed}


def _is_from_cvat(root: Any, path: Path) -> bool:
    """CVAT writes a list of frames, and orders tags and attributes otherwise than KITTI."""
    tags = [item.tag for item in root.iterfind("tracklets/item[1]/poses/item[1]/*")]
    late = "amt_border_l" in tags and "amt_occlusion_kf" in tags[tags.index("amt_border_l") :]
    if "amt_occlusion_kf" in tags:
        return late
    return list(root.attrib)[:1] == ["version"] or (path.parent / _FRAME_LIST).is_file()


def _size(item: Any, where: str, cvat: bool, labels: ScanLabels) -> list[float]:
    size = [_number(item, tag, where) for tag in ("whl" if cvat else "lwh")]
    # CVAT scales a unit cube, so a negative size gives the same cuboid as a positive one.
    if cvat and min(size) < 0:
        note = "Negative sizes were taken as positive."
        labels.notes += [] if note in labels.notes else [note]
        size = list(map(abs, size))
    if min(size) <= 0:
        raise HyperframeError(f"{where} has a size that is not above zero. Correct it.")
    return size


def _geometry(poses: Array, size: list[float], cvat: bool) -> list[Array]:
    sizes = np.tile(size, (len(poses), 1))
    if cvat:
        return list(np.hstack([poses[:, :3], sizes, from_xyz_euler(poses[:, 3:])]))
    rows = np.hstack([poses[:, :3], sizes, cuboid.wrapped(poses[:, [5, 3, 4]])])
    return [cuboid.shifted(row, np.array([0, 0, size[2] / 2])) for row in rows]


def _add_tracklet(item: Any, number: int, cvat: bool, labels: ScanLabels) -> None:
    label = (item.findtext("objectType") or "").strip()
    where = f"tracklet {number} ({label})" if label else f"tracklet {number}"
    if not label:
        raise HyperframeError(f"{where} has no <objectType>. Give it a class.")
    size, first = _size(item, where, cvat, labels), _number(item, "first_frame", where)
    if first < 0 or first % 1:
        raise HyperframeError(f"{where} begins on frame {first:g}. Frames count from 0.")
    poses = item.findall("poses/item")
    stated = _number(item, "poses/count", where, len(poses))
    if stated != len(poses):
        raise HyperframeError(
            f"{where} has {counted(len(poses), 'pose')}, and its <count> says {stated:g}, so "
            "their frames are not known. Correct it."
        )
    if not poses:
        labels.skipped["tracklets without poses"] += 1
        return
    places = [f"pose {at} of {where}" for at in range(1, len(poses) + 1)]
    values = [
        [_number(p, tag, at) for tag in _POSE_TAGS] for p, at in zip(poses, places, strict=True)
    ]
    level = _UNSET
    for at, geometry in enumerate(_geometry(np.array(values), size, cvat)):
        pose = poses[at]
        if cvat and _number(pose, "truncation", places[at], 0) in _OUT_OF_IMAGE:
            continue
        # An unset occlusion is that of the pose before.
        given = int(_number(pose, "occlusion", places[at], _UNSET))
        level = level if given == _UNSET else given
        attributes = _attributes(item) | _attributes(pose)
        if level != _UNSET and not cvat:
            attributes[OCCLUSION_LEVEL] = level
        frame = int(first) + at
        labels.cuboids.append(
            Annotation(frame, geometry.tolist(), label, number, level > 0, attributes)
        )


def _name_frames(listing: Path, labels: ScanLabels) -> None:
    """CVAT's list gives each frame's number and the name of its file."""
    names: dict[int | str, str] = {}
    for number, line in enumerate(map(str.strip, read_text(listing).splitlines()), 1):
        if found := re.fullmatch(r"([0-9]{1,9})\s+(.+)", line):
            names[int(found[1])] = found[2]
        elif line and not line.startswith("#"):
            raise HyperframeError(
                f"line {number} is not a frame's number and name. Correct it.", path=listing
            )
    labels.cuboids = [c._replace(frame=names.get(c.frame, c.frame)) for c in labels.cuboids]
    labels.images = list(names.values())


def read(path: Path, encoding: str | None = None, cvat: bool | None = None) -> ScanLabels:
    """Unless `cvat` says which tool wrote the file, its layout does."""
    path = path / FILE_NAME if path.is_dir() else path
    with reading(path, "KITTI tracklets"):
        root = parse_file(path, _parse, encoding)
        if root.tag != _ROOT or root.find("tracklets") is None:
            raise HyperframeError(
                f"it has no <tracklets> in a <{_ROOT}>. Export it from CVAT as Kitti Raw Format.",
                code="other_format",
            )
        by_cvat = _is_from_cvat(root, path) if cvat is None else cvat
        labels = ScanLabels("CVAT 3D" if by_cvat else "KITTI tracklets", counts_samples=by_cvat)
        items = root.findall("tracklets/item")
        for number, item in enumerate(items, 1):
            _add_tracklet(item, number, by_cvat, labels)
        stated = _number(root, "tracklets/count", "it", len(items))
    if stated != len(items):
        labels.notes.append(f"It has {counted(len(items), 'tracklet')}, but counts {stated:g}.")
    if by_cvat and cvat is None:
        labels.notes.append(_CVAT_NOTE)
    if (path.parent / _FRAME_LIST).is_file():
        _name_frames(path.parent / _FRAME_LIST, labels)
    return labels


def _never_detected(path: Path) -> None:
    """The format `kitti` finds these files. The two here only overrule which tool wrote one."""


KITTI = LabelFormat("KITTI", _never_detected, partial(read, cvat=False))
CVAT = LabelFormat("KITTI", _never_detected, partial(read, cvat=True))
