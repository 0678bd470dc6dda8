"""Cuboids on a camera's image: drawing them, and finding the one under the pointer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter, QTransform

from hfcore.scene.cuboids import ImageCuboid
from hfcore.timing.units import Array
from hfviewer.panels.marks import bounds_of, draw_cuboid, draw_tag, track_title
from hfviewer.state.session import Session
from hfviewer.widgets.track_colours import track_colour

_FARTHEST_PX = 20_000
"""A dashed line many screens long is slow to draw."""


def _segments(cuboid: ImageCuboid) -> Array:
    pairs = np.stack([cuboid.lines[:, :-1], cuboid.lines[:, 1:]], axis=2).reshape(-1, 2, 2)
    seen: Array = pairs[(np.abs(pairs) < _FARTHEST_PX).all(axis=(1, 2))]
    return seen


def _shown(cuboids: Sequence[ImageCuboid], session: Session) -> Iterator[ImageCuboid]:
    hidden, tracks = session.selection.now.hidden, session.document.edits.tracks
    return (each for each in cuboids if each.track.id in tracks and each.track.id not in hidden)


def cuboid_at(cuboids: Sequence[ImageCuboid], at: QPointF, session: Session) -> int | None:
    """The track of the smallest cuboid under a pixel of the image."""
    rects = {each.track.id: bounds_of(_segments(each)) for each in _shown(cuboids, session)}
    hits = [number for number, rect in rects.items() if rect.contains(at)]
    return min(hits, key=lambda n: rects[n].width() * rects[n].height(), default=None)


def paint_cuboids(
    painter: QPainter,
    cuboids: Sequence[ImageCuboid],
    image: QRectF,
    to_screen: QTransform,
    session: Session,
) -> None:
    chosen = session.selection.now
    for cuboid in sorted(_shown(cuboids, session), key=lambda c: c.track.id in chosen.tracks):
        track, segments = cuboid.track, _segments(cuboid)
        colour = track_colour(session, track)
        selected = track.id in chosen.tracks
        on_screen = segments * to_screen.m11() + (to_screen.dx(), to_screen.dy())
        painter.setClipRect(to_screen.mapRect(image))
        # An edge is drawn in short pieces, each of which would start a dash anew.
        draw_cuboid(painter, on_screen, colour, "drawn", selected, cuboid.occluded)
        painter.setClipping(False)
        if selected:
            locked = track.id in chosen.locked
            title = track_title(track, cuboid.origin, True, locked, cuboid.occluded)
            around = to_screen.mapRect(bounds_of(segments).intersected(image))
            draw_tag(painter, around, colour, title)
