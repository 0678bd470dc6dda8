"""Which format a label file is in."""

from __future__ import annotations

from pathlib import Path

from hfcore.errors import HyperframeError, one_of, reading
from hfcore.labelformats import coco, cvat, mot, ranges_csv, yolo
from hfcore.labelformats.base import Labels

FORMATS = {"coco": coco, "cvat": cvat, "mot": mot, "yolo": yolo, "ranges": ranges_csv}


def read_labels(path: Path, format: str | None = None) -> Labels:
    if format is not None:
        one_of("label format", format, list(FORMATS))
    if not path.exists():
        raise HyperframeError(f"{path}: there is no such file or folder. Check the path.")
    for name, module in FORMATS.items():
        with reading(path, f"{name} labels"):
            if format in (None, name) and (found := module.find(path) or (format and path)):
                labels: Labels = module.read(found)
                return labels
    raise HyperframeError(
        f"{path}: these are not COCO, YOLO, MOT or CVAT labels, nor a CSV file of ranges "
        "(start, stop, label). Export them in one of those formats."
    )
