"""The export formats, and which of them an output's suffix means."""

from __future__ import annotations

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from hfcore.errors import HyperframeError
from hfcore.registry import Lazy, Registry

if TYPE_CHECKING:
    from hfcore.exporters.base import Format

# If several formats share a suffix, the suffix selects the first of them.
FORMATS: Registry[Format] = Registry(
    "export format",
    {
        "hframe": Lazy("hfcore.exporters.own", "HFRAME"),
        "hdf5": Lazy("hfcore.exporters.own", "HDF5"),
        "zarr": Lazy("hfcore.exporters.own", "ZARR"),
        "folder": Lazy("hfcore.exporters.folder", "FORMAT"),
        "table": Lazy("hfcore.exporters.table", "FORMAT"),
        "mcap": Lazy("hfcore.exporters.logs.formats", "MCAP"),
        "rosbag1": Lazy("hfcore.exporters.logs.formats", "ROSBAG1"),
        "rosbag2": Lazy("hfcore.exporters.logs.formats", "ROSBAG2"),
        "euroc": Lazy("hfcore.exporters.euroc", "FORMAT"),
        "coco": Lazy("hfcore.exporters.boxes", "COCO"),
        "yolo": Lazy("hfcore.exporters.boxes", "YOLO"),
        "mot": Lazy("hfcore.exporters.boxes", "MOT"),
        "cvat": Lazy("hfcore.exporters.boxes", "CVAT"),
        "voc": Lazy("hfcore.exporters.boxes", "VOC"),
        "kitti": Lazy("hfcore.exporters.kitti", "FORMAT"),
        "nuscenes": Lazy("hfcore.exporters.nuscenes", "FORMAT"),
        "lerobot": Lazy("hfcore.exporters.lerobot.dataset", "LEROBOT"),
        "lerobot2": Lazy("hfcore.exporters.lerobot.dataset", "LEROBOT2"),
        "diffusion-policy": Lazy("hfcore.exporters.diffusion_policy", "FORMAT"),
        "robomimic": Lazy("hfcore.exporters.robomimic", "FORMAT"),
        "windows": Lazy("hfcore.exporters.windows", "FORMAT"),
        "ranges": Lazy("hfcore.exporters.ranges", "FORMAT"),
        "elan": Lazy("hfcore.exporters.ranges", "ELAN"),
        "audacity": Lazy("hfcore.exporters.ranges", "AUDACITY"),
    },
)


def _format_with(suffix: str) -> str | None:
    """A format's main suffix wins over the other suffixes of any format."""
    kinds = list(FORMATS.items())
    main = (name for name, kind in kinds if suffix.lower() == kind.suffix)
    other = (name for name, kind in kinds if suffix.lower() in kind.other_suffixes)
    return next(chain(main, other), None)


def fitting_format(path: Path, wanted: str) -> str:
    """Return `wanted`, unless the path's suffix selects a format with another kind of file."""
    kind = FORMATS[wanted]
    named = _format_with(path.suffix) if path.suffix else None
    if named is None or path.suffix.lower() in (kind.suffix, *kind.other_suffixes):
        return wanted
    return wanted if kind.suffix in FORMATS[named].other_suffixes else named


def format_for(path: Path, given: str | None) -> str:
    name = given or _format_with(path.suffix)
    if name is None:
        raise HyperframeError(
            f"the suffix names no format. Pass --format: {', '.join(FORMATS)}.",
            path=path,
            options=["format"],
        )
    FORMATS.choose(name)
    return name
