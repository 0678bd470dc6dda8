"""Making a label file's shapes into boxes."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from hfcore.labelformats.attributes import is_set
from hfcore.labelformats.base import Shape
from hfcore.model.annotations.box import Box

POLYGON, ELLIPSE, CIRCLE, MASK, ROTATED = "polygon", "ellipse", "circle", "mask", "rotated box"
"""The values of `Shape.outline`."""


def bounding_box(coordinates: Sequence[Any]) -> Box:
    """The box around points that are given as x, y, x, y, ..."""
    values = list(map(float, coordinates))
    if not values or len(values) % 2 or not all(map(math.isfinite, values)):
        raise ValueError("its points are not pairs of numbers")
    xs, ys = values[::2], values[1::2]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def box_of_points(points: Sequence[Sequence[Any]]) -> Box:
    return bounding_box([value for x, y in points for value in (x, y)])


def centred_box(x: float, y: float, radius_x: float, radius_y: float) -> Box:
    return x - radius_x, y - radius_y, 2 * radius_x, 2 * radius_y


def shape_from_attributes(
    image: str, box: Box, label: str, given: Mapping[str, Any], outline: str
) -> Shape:
    """CVAT keeps what COCO and VOC have no field for among the attributes, and so do we."""
    attributes = dict(given)
    track = attributes.pop("track_id", None)
    occluded, keyframe = (is_set(attributes.pop(flag, 0)) for flag in ("occluded", "keyframe"))
    rotation = float(attributes.pop("rotation", 0) or 0)
    attributes.pop("origin", None)
    track = None if track in (-1, "-1") else track
    return Shape(image, box, label, track, occluded, False, keyframe, attributes, rotation, outline)


def attribute_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
