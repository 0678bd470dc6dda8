"""A recording's coordinate frames as an outline, with what joins each to the one above."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from hfcore.geometry.transform_tree import Edge, MovingEdge, StaticEdge
from hfcore.model.coordinates import Coordinates
from hfcore.model.frame_data import FrameData
from hfcore.timing.clocks import cadence


@dataclass(frozen=True)
class ListedFrame:
    frame_id: str
    parent: str | None
    """The frame that it is listed under, which comes earlier in the list."""
    joint: str
    """Such as `static` or `moving · 10 Hz`."""
    source: str = ""
    """The channel that moves it."""


def _joint(edge: Edge) -> str:
    if isinstance(edge, StaticEdge):
        return "for each sample" if edge.at else "static"
    if edge.constant:
        return "static"
    times_ns = edge.read().times_ns
    rate = cadence(times_ns).rate if len(times_ns) > 1 else None
    return f"moving · {float(f'{rate:.3g}'):g} Hz" if rate else "moving"


def _listed(coordinates: Coordinates) -> Iterator[ListedFrame]:
    tree, named = coordinates.tree, set(coordinates.frame_ids)
    left = set(tree.frame_ids)
    for start in coordinates.frame_ids:
        if start not in left:
            continue
        root = tree.root_of(start)
        # A channel that only stands for a named frame is not listed, but may have frames below it.
        listed_as: dict[str, str | None] = {}
        for frame_id, route in tree.below(root):
            left.discard(frame_id)
            edge = route[-1][0] if route else None
            above = None
            if edge:
                above = listed_as[edge.parent if edge.child == frame_id else edge.child]
            moves = isinstance(edge, MovingEdge)
            if frame_id in named or moves:
                source = edge.source if isinstance(edge, MovingEdge) else ""
                yield ListedFrame(frame_id, above, _joint(edge) if edge else "", source)
            listed_as[frame_id] = frame_id if frame_id in named or moves else above


def list_frames(frame: FrameData) -> list[ListedFrame]:
    """It reads a log's transforms."""
    return list(_listed(Coordinates(frame)))
