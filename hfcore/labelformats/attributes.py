"""The attributes of a box or cuboid that label formats give a meaning to."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

CROWD = "iscrowd"
"""COCO's flag for a region with many objects, which evaluation ignores."""
IGNORED = "ignored"
"""The flag for a box that evaluation ignores. CVAT gives MOT's flag this name."""
FLAGS = (CROWD, IGNORED)
SCORE = "score"
VISIBILITY = "visibility"
TRUNCATED = "truncated"
"""The share of an object that lies outside the image, in KITTI's object labels."""
TRUNCATION_LEVEL = "truncation_level"
"""0, 1 or 2, in KITTI's tracking labels."""
OCCLUSION_LEVEL = "occlusion_level"
"""KITTI's 0 (visible), 1 (partly occluded), 2 (largely occluded) or 3 (unknown)."""
VISIBILITY_LEVEL = "visibility_level"
"""nuScenes' range of percentages, such as `v40-60`."""
OCCLUDED_VISIBILITY = ("v0-40", "v40-60", "none", "partial")
"""The levels at which an object counts as occluded. The last two are TIER IV's names for them."""
TRACK_ID = "track_id"
"""The number that a track has in its dataset."""


def is_set(value: Any) -> bool:
    """Whether a flag is on. CVAT stores every value as text, such as "false"."""
    if isinstance(value, str):
        return value.strip().lower() not in ("", "0", "0.0", "false", "no")
    return bool(value)


def is_ignored(attributes: Mapping[str, Any]) -> bool:
    """Whether a box is not to be trained or evaluated on as one object."""
    return any(is_set(attributes.get(flag)) for flag in FLAGS)


def with_plain_flags(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes with each flag either 1 or absent."""
    others = {name: value for name, value in attributes.items() if name not in FLAGS}
    return others | {flag: 1 for flag in FLAGS if is_set(attributes.get(flag))}
