"""The annotation types."""

from __future__ import annotations

from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.types import AnnotationType
from hfcore.registry import Registry

# A new track takes the first type that can be drawn on its channel.
ANNOTATION_TYPES = Registry[AnnotationType]("annotation type", {"box": BOX, "cuboid": CUBOID})


def types_on(kind: str) -> list[AnnotationType]:
    """The types that can be drawn on a kind of channel."""
    return [item for item in ANNOTATION_TYPES.values() if item.owner_kind == kind]


def track_kinds() -> dict[str, AnnotationType]:
    """The types, by the kind of the channel that shows them."""
    return {item.kind: item for item in ANNOTATION_TYPES.values()}


def annotation_kinds() -> tuple[str, ...]:
    """The kinds of channel that hold annotations and not a sensor's samples."""
    return (*track_kinds(), "labels")
