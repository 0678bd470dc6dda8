"""2D boxes: x, y, width and height in pixels from the image's top left corner."""

from __future__ import annotations

import numpy as np

from hfcore.model.annotations.types import AnnotationType
from hfcore.timing.units import Array

Box = tuple[float, float, float, float]


def _has_size(box: Array) -> bool:
    return bool((box[2:] > 0).all())


def _resize(boxes: Array, scales: Array) -> Array:
    resized: Array = boxes * np.tile(scales, 2)
    return resized


BOX = AnnotationType(
    name="box",
    kind="boxes",
    owner_kind="image",
    owner_role="camera",
    fields=("x", "y", "w", "h"),
    requirement="A box is (x, y, w, h) with a size above zero",
    is_valid=_has_size,
    resize=_resize,
)
