"""Which format a label file is in."""

from __future__ import annotations

from pathlib import Path

from hfcore.errors import HyperframeError, reading
from hfcore.labelformats.base import LabelFormat, Labels, encoding_notes
from hfcore.registry import Lazy, Registry
from hfcore.text.encoding import check_encoding

# Formats are tried in this order.
FORMATS: Registry[LabelFormat] = Registry(
    "label format",
    {
        "kitti": Lazy("hfcore.labelformats.kitti", "FORMAT"),
        "kitti-tracklets": Lazy("hfcore.labelformats.kitti_tracklets", "KITTI"),
        "cvat-3d": Lazy("hfcore.labelformats.kitti_tracklets", "CVAT"),
        "elan": Lazy("hfcore.labelformats.elan", "FORMAT"),
        "boris": Lazy("hfcore.labelformats.boris", "FORMAT"),
        "labelme": Lazy("hfcore.labelformats.labelme", "FORMAT"),
        "label-studio": Lazy("hfcore.labelformats.label_studio", "FORMAT"),
        "coco": Lazy("hfcore.labelformats.coco", "FORMAT"),
        "cvat": Lazy("hfcore.labelformats.cvat", "FORMAT"),
        "voc": Lazy("hfcore.labelformats.voc", "FORMAT"),
        "audacity": Lazy("hfcore.labelformats.audacity", "FORMAT"),
        "elan-text": Lazy("hfcore.labelformats.elan_text", "FORMAT"),
        "mot": Lazy("hfcore.labelformats.mot", "FORMAT"),
        "yolo": Lazy("hfcore.labelformats.yolo", "FORMAT"),
        "ranges": Lazy("hfcore.labelformats.ranges_csv", "FORMAT"),
    },
)


def read_labels(path: Path, format: str | None = None, encoding: str | None = None) -> Labels:
    check_encoding(encoding)
    candidates = FORMATS if format is None else {format: FORMATS.choose(format)}
    if not path.exists():
        raise HyperframeError(
            "there is no such file or folder. Check the path.", path=path, code="not_found"
        )
    for name, candidate in candidates.items():
        with reading(path, f"{name} labels"):
            found = candidate.find(path)
            if found or format is not None:
                labels = candidate.read(found or path, encoding)
                if encoding is None:
                    labels.notes += encoding_notes(found or path)
                return labels
    *titles, last = dict.fromkeys(candidate.title for candidate in FORMATS.values())
    raise HyperframeError(
        f"its format is not one that imports here. Those are {', '.join(titles)} and {last}.",
        path=path,
        code="other_format",
    )
