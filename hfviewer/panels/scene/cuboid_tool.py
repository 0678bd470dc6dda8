"""Making, picking and moving cuboids in the scene. A drag only previews; its release is an edit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPen

from hfcore.editing.cuboids import place_cuboid
from hfcore.errors import HyperframeError
from hfcore.geometry.cuboid import CENTRE
from hfcore.scene.cuboids import GHOST, LINES, SceneCuboid
from hfcore.scene.scans import PlacedScan
from hfcore.timing.units import Array
from hfviewer.panels.marks import bounds_of, draw_cuboid, draw_tag, track_title
from hfviewer.panels.scene.readouts import segments_on_screen
from hfviewer.render.scene import SceneImage, pick
from hfviewer.state.session import CuboidTarget, Session
from hfviewer.widgets.theme import class_colour
from hfviewer.widgets.track_colours import track_colour

_PICK_REACH = 14
_HIT_REACH = 4
"""Pixels beside a cuboid that still count as on it."""


@dataclass
class Gesture:
    image: SceneImage
    start: QPointF
    now: QPointF
    moved: SceneCuboid | None
    """`None` while a rectangle is drawn."""


def _point_at(image: SceneImage, scans: list[PlacedScan], x: float, y: float) -> CuboidTarget:
    found = pick(image, scans, x, y, _PICK_REACH * image.look.pixel_ratio)
    if found is None:
        raise HyperframeError("This scan has no point there. Click on the object's points.")
    return CuboidTarget(found.scan.channel, found.scan.row, found.values[:3])


def _on_ground(image: SceneImage, scan: PlacedScan, at: QPointF) -> Array:
    """The point of the top view under a pixel, in a scan's frame."""
    x, y = at.x() * image.look.pixel_ratio, at.y() * image.look.pixel_ratio
    in_scene = image.orbit.at_pixel(x, y, *image.look.size)
    found: Array = np.linalg.solve(scan.scene_from_scan, [*in_scene, 1])[:3]
    return found


class CuboidTool:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._image: SceneImage | None = None
        self._cuboids: list[SceneCuboid] = []
        self._gesture: Gesture | None = None

    def show(self, image: SceneImage | None, cuboids: list[SceneCuboid]) -> None:
        gesture = self._gesture
        if gesture and (
            not image or image.content.request.rows != gesture.image.content.request.rows
        ):
            self.abandon()
        self._image, self._cuboids = image, cuboids

    def abandon(self) -> None:
        self._gesture = None

    def cuboids(self) -> list[SceneCuboid]:
        chosen, tracks = self._session.selection.now, self._session.document.edits.tracks
        return [
            each
            for each in self._cuboids
            if each.track.id in tracks
            and each.track.id not in chosen.hidden
            and (each.origin != GHOST or each.track.id in chosen.tracks)
        ]

    def _segments(self, cuboid: SceneCuboid, geometry: Array | None = None) -> Array:
        assert self._image
        corners = cuboid.corners(geometry)
        return segments_on_screen(self._image, corners[LINES[:, 0]], corners[LINES[:, 1]])

    def cuboid_at(self, at: QPointF) -> SceneCuboid | None:
        """The smallest of those under a pixel, so that one behind another can be picked."""
        import cv2

        hits = []
        for cuboid in self.cuboids():
            ends = self._segments(cuboid).reshape(-1, 2).astype(np.float32)
            if len(ends):
                outline = cv2.convexHull(ends)
                if cv2.pointPolygonTest(outline, (at.x(), at.y()), True) >= -_HIT_REACH:
                    hits.append((cv2.contourArea(outline), cuboid))
        return min(hits, key=lambda hit: hit[0])[1] if hits else None

    def select_at(self, at: QPointF, keep_others: bool = False) -> bool:
        """With `keep_others`, a cuboid that is selected already leaves the selection as it is."""
        selection, cuboid = self._session.selection, self.cuboid_at(at)
        if cuboid and not (keep_others and cuboid.track.id in selection.now.tracks):
            selection.set(tracks=(cuboid.track.id,), span=None, channel=cuboid.track.channel)
        return cuboid is not None

    def _scans(self, image: SceneImage) -> list[PlacedScan]:
        """The scans that a new cuboid can be on. That of the selected point cloud comes first."""
        chosen, clouds = self._session.selection.now, self._session.document.clouds
        scans = [s for s in image.content.scans if s.age == 0 and s.channel in clouds]
        return sorted(scans, key=lambda scan: scan.channel != chosen.cloud)

    def click(self, at: QPointF, add: bool) -> None:
        selection, image = self._session.selection, self._image
        if image and selection.now.draws_cuboids:
            x, y = at.x() * image.look.pixel_ratio, at.y() * image.look.pixel_ratio
            self._session.cuboid_wanted.emit(partial(_point_at, image, self._scans(image), x, y))
        elif add and (cuboid := self.cuboid_at(at)):
            others = tuple(n for n in selection.now.tracks if n != cuboid.track.id)
            was_selected = len(others) < len(selection.now.tracks)
            selection.set(tracks=others if was_selected else (*others, cuboid.track.id), span=None)
        elif not add and not self.select_at(at):
            selection.set(tracks=(), span=None)

    def press(self, at: QPointF) -> None:
        """In the top view, a drag draws a rectangle, or moves the selected cuboid."""
        chosen, image = self._session.selection.now, self._image
        if image is None or not image.orbit.flat:
            return
        cuboid = None if chosen.draws_cuboids else self.cuboid_at(at)
        movable = cuboid and cuboid.track.id in set(chosen.tracks) - chosen.locked
        if movable or (chosen.draws_cuboids and self._scans(image)):
            self._session.playhead.play(False)
            self._gesture = Gesture(image, at, at, cuboid)

    def move(self, at: QPointF) -> bool:
        """Returns whether the drag is this tool's."""
        if self._gesture:
            self._gesture.now = at
        return self._gesture is not None

    def _moved(self, gesture: Gesture, cuboid: SceneCuboid) -> Array:
        start, now = (
            _on_ground(gesture.image, cuboid.scan, at) for at in (gesture.start, gesture.now)
        )
        geometry = cuboid.geometry.copy()
        geometry[CENTRE] += now - start
        return geometry

    def release(self, at: QPointF) -> None:
        gesture = self._gesture
        if gesture is None:
            return
        gesture.now = at
        if cuboid := gesture.moved:
            geometry = self._moved(gesture, cuboid).tolist()
            with self._session.document.editing("Move cuboid") as editor:
                place_cuboid(editor.history, cuboid.track.id, cuboid.scan.row, geometry)
        elif self._session.selection.now.draws_cuboids:
            scan, rect = self._scans(gesture.image)[0], QRectF(gesture.start, at)
            first, second, third = (
                _on_ground(gesture.image, scan, corner)[:2]
                for corner in (rect.topLeft(), rect.topRight(), rect.bottomRight())
            )
            sides = np.linalg.norm([second - first, third - second], axis=1)
            yaw = np.arctan2(*(second - first)[::-1])
            target = CuboidTarget(
                scan.channel, scan.row, np.array([*(first + third) / 2, *sides, yaw])
            )
            self._session.cuboid_wanted.emit(lambda: target)

    def paint(self, painter: QPainter, covered_px: float) -> None:
        chosen, edits = self._session.selection.now, self._session.document.edits
        gesture = self._gesture
        for cuboid in sorted(self.cuboids(), key=lambda each: each.track.id in chosen.tracks):
            track, colour = cuboid.track, track_colour(self._session, cuboid.track)
            selected = track.id in chosen.tracks
            geometry = None
            if gesture and gesture.moved and gesture.moved.track.id == track.id:
                geometry = self._moved(gesture, gesture.moved)
            segments = self._segments(cuboid, geometry)
            draw_cuboid(painter, segments, colour, cuboid.origin, selected, cuboid.occluded)
            if selected and len(segments):
                locked = track.id in chosen.locked
                title = track_title(track, cuboid.origin, True, locked, cuboid.occluded)
                draw_tag(painter, bounds_of(segments), colour, title, covered_px)
        if gesture and not gesture.moved:
            painter.setPen(QPen(class_colour(edits, chosen.label), 1.5, Qt.PenStyle.DashLine))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(QRectF(gesture.start, gesture.now).normalized())
