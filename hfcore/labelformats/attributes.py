"""The attributes of a box that label formats give a meaning to."""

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
