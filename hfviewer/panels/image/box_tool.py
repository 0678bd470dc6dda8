"""Drawing, picking, moving and resizing boxes. A drag only previews; its release is one edit."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt

from hfcore.model.accepted import reviewed
from hfcore.model.annotations.tracks import Track
from hfcore.model.edited import tracks_of
from hfcore.timing.units import Array
from hfviewer.state.session import Session

HANDLES = [(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]
_REACH = 6
"""Screen pixels within which an edge or a handle is hit."""
_CURSORS = Qt.CursorShape


@dataclass(frozen=True)
class OnScreen:
    track: Track
    rect: QRectF
    origin: str
    """One of a box's origins, or `ghost` where the selected track has no box."""
    occluded: bool = False


@dataclass
class Gesture:
    start: QPointF
    row: int
    boxes: dict[int, QRectF] = field(default_factory=dict)
    """The boxes being moved, as they were when the drag began. Empty while drawing."""
    handle: tuple[int, int] | None = None
    moved: bool = False
    cycle: bool = False
    awaiting_click: bool = False


def handle_point(rect: QRectF, handle: tuple[int, int]) -> QPointF:
    return rect.center() + QPointF(handle[0] * rect.width() / 2, handle[1] * rect.height() / 2)


class BoxTool:
    """Positions are in image pixels. `scale` is the number of screen pixels per image pixel."""

    def __init__(self, session: Session, camera: str) -> None:
        self._session, self._camera = session, camera
        self.row: int | None = None
        self.scale = 1.0
        self._bounds = QRectF()
        self._gesture: Gesture | None = None
        self.preview: dict[int | None, QRectF] = {}
        """The boxes during a drag, by track id. The box being drawn has the key `None`."""
        self._boxes: list[OnScreen] | None = None

    def show(self, row: int | None, bounds: QRectF) -> None:
        if row != self.row:
            self.abandon()
        self.row = row
        self._bounds = bounds
        self._boxes = None

    def settle(self) -> None:
        """React to a change of the edits or selection, and cancel a drag that is now invalid."""
        self._boxes = None
        gesture = self._gesture
        drawing = self._session.selection.now.draws_boxes
        if gesture and (
            drawing == bool(gesture.boxes)
            or gesture.boxes.keys() - self._session.document.edits.tracks.keys()
        ):
            self.abandon()

    def abandon(self) -> None:
        self._gesture = None
        self.preview = {}

    def boxes(self) -> list[OnScreen]:
        if self._boxes is None:
            self._boxes = self._find_boxes()
        return self._boxes

    def _find_boxes(self) -> list[OnScreen]:
        chosen = self._session.selection.now
        source = tracks_of(self._session.document.frame, self._camera)
        if self.row is None or source is None:
            return []
        found = {
            track.id: OnScreen(
                track, QRectF(*state["geometry"]), track.origin_of(state), bool(state["occluded"])
            )
            for track, state in source.states(self.row)
        }
        for number in chosen.tracks:
            track = self._session.document.edits.tracks.get(number)
            ours = track and (track.channel, track.type) == (self._camera, source.type)
            if track and ours and number not in found and len(track.keys):
                state = source.resolved(track).at(np.array([self.row]))[0]
                found[number] = OnScreen(track, QRectF(*state["geometry"]), "ghost")
        shown = [box for number, box in found.items() if number not in chosen.hidden]
        if chosen.min_score and not self._is_reviewed(source.timebase.ns[[self.row]]):
            return [box for box in shown if not chosen.filters_out(box.track)]
        return shown

    def _is_reviewed(self, time_ns: Array) -> bool:
        """Every box on a reviewed image is exported, so the score hides none there."""
        return bool(reviewed(self._session.document.frame, self._camera, time_ns)[0])

    def _under(self, at: QPointF) -> list[OnScreen]:
        """The boxes under a point, smallest first, so that a box inside another can be picked."""
        reach = _REACH / self.scale
        hits = [
            b for b in self.boxes() if b.rect.adjusted(-reach, -reach, reach, reach).contains(at)
        ]
        return sorted(hits, key=lambda box: box.rect.width() * box.rect.height())

    def _handle_at(self, at: QPointF) -> tuple[OnScreen, tuple[int, int]] | None:
        chosen, reach = self._session.selection.now, _REACH / self.scale
        for box in self._under(at):
            if chosen.tracks == (box.track.id,) and box.track.id not in chosen.locked:
                # A tiny box keeps its middle for moving.
                dx, dy = min(reach, box.rect.width() / 4), min(reach, box.rect.height() / 4)
                inner = box.rect.adjusted(dx, dy, -dx, -dy)
                x = (at.x() > inner.right()) - (at.x() < inner.left())
                y = (at.y() > inner.bottom()) - (at.y() < inner.top())
                return (box, (x, y)) if x or y else None
        return None

    def cursor(self, at: QPointF | None) -> Qt.CursorShape:
        if self._session.selection.now.tool != "select":
            return _CURSORS.CrossCursor
        if at is not None and (found := self._handle_at(at)):
            x, y = found[1]
            if x and y:
                return _CURSORS.SizeFDiagCursor if x == y else _CURSORS.SizeBDiagCursor
            return _CURSORS.SizeHorCursor if x else _CURSORS.SizeVerCursor
        return (
            _CURSORS.SizeAllCursor if at is not None and self._under(at) else _CURSORS.ArrowCursor
        )

    def select_at(self, at: QPointF) -> bool:
        hits = [box.track.id for box in self._under(at)]
        if hits and not set(hits) & set(self._session.selection.now.tracks):
            self._session.selection.set(tracks=(hits[0],), span=None)
        return bool(hits)

    def _clamped(self, at: QPointF) -> QPointF:
        return QPointF(
            min(max(at.x(), 0), self._bounds.width()), min(max(at.y(), 0), self._bounds.height())
        )

    def press(self, at: QPointF, add: bool) -> bool:
        """Handle a mouse press, and return whether it was used. If it was not, the view pans."""
        selection, chosen = self._session.selection, self._session.selection.now
        if self.row is None:
            return False
        if chosen.draws_boxes:
            self._session.playhead.play(False)
            self._gesture = self._gesture or Gesture(self._clamped(at), self.row)
            return True
        hits = [box.track.id for box in self._under(at)]
        handle = None if add else self._handle_at(at)
        if not hits:
            selection.set(tracks=chosen.tracks if add else (), span=None)
            return False
        self._session.playhead.play(False)
        # Prefer a real box to a ghost that overlaps it.
        real = [box.track.id for box in self._under(at) if box.origin != "ghost"]
        hits = hits if handle or not real else real
        held = any(hit in chosen.tracks for hit in hits)
        if add:
            others = tuple(track for track in chosen.tracks if track != hits[0])
            selection.set(
                tracks=others if hits[0] in chosen.tracks else (*others, hits[0]), span=None
            )
            return True
        if not held:
            selection.set(tracks=(hits[0],), span=None)
        free = set(selection.now.tracks) - chosen.locked
        moving = {box.track.id: box.rect for box in self.boxes() if box.track.id in free}
        if moving:
            self._gesture = Gesture(at, self.row, moving, handle[1] if handle else None, cycle=held)
        elif held:
            self._pick_next(at)
        return True

    def _pick_next(self, at: QPointF) -> None:
        hits, now = [box.track.id for box in self._under(at)], self._session.selection.now.tracks
        if hits:
            step = hits.index(now[0]) + 1 if len(now) == 1 and now[0] in hits else 0
            self._session.selection.set(tracks=(hits[step % len(hits)],))

    def move(self, at: QPointF) -> None:
        gesture = self._gesture
        if gesture is None:
            return
        by = at - gesture.start
        gesture.moved |= by.manhattanLength() * self.scale > 3
        if not gesture.boxes:
            self.preview = {None: QRectF(gesture.start, self._clamped(at)).normalized()}
        elif gesture.moved:
            self.preview = {
                n: self._dragged(rect, by, gesture.handle) for n, rect in gesture.boxes.items()
            }

    def _dragged(self, rect: QRectF, by: QPointF, handle: tuple[int, int] | None) -> QRectF:
        if handle is None:
            return rect.translated(by)
        (x, y), corner = handle, self._clamped(handle_point(rect, handle) + by)
        left, right = corner.x() if x < 0 else rect.left(), corner.x() if x > 0 else rect.right()
        top, bottom = corner.y() if y < 0 else rect.top(), corner.y() if y > 0 else rect.bottom()
        return QRectF(QPointF(left, top), QPointF(right, bottom)).normalized()

    def release(self, at: QPointF) -> None:
        gesture = self._gesture
        if gesture is None:
            return
        self.move(at)
        if not gesture.boxes and not gesture.moved and not gesture.awaiting_click:
            gesture.awaiting_click = True
            return
        boxes = {n: rect.intersected(self._bounds) for n, rect in self.preview.items()}
        self.abandon()
        if not gesture.moved:
            if gesture.cycle:
                self._pick_next(at)
        elif all(min(rect.width(), rect.height()) >= 0.5 for rect in boxes.values()):
            self._commit(gesture, boxes)

    def _commit(self, gesture: Gesture, boxes: dict[int | None, QRectF]) -> None:
        selection, chosen = self._session.selection, self._session.selection.now
        if None in boxes:
            name = "Draw box"
        elif gesture.handle:
            name = "Resize box"
        else:
            name = "Move box"
        tracks = self._session.document.edits.tracks
        drawn = None
        again = [
            n
            for n in chosen.tracks
            if chosen.tool == "redraw" and tracks[n].channel == self._camera
        ]
        with self._session.document.editing(name) as editor:
            for number, rect in boxes.items():
                if number is None:
                    drawn = again[0] if again else editor.add_track(self._camera, chosen.label)
                box = np.round([rect.x(), rect.y(), rect.width(), rect.height()], 2)
                editor.set_box(number or drawn or 0, gesture.row, box.tolist())
        if drawn and self._session.preferences.get("keep_box_tool"):
            selection.set(tracks=(drawn,), span=None)
            what = "this track's next keyframe" if again else "the next object"
            self._session.said.emit(f"Draw {what}. Esc goes back to selecting.")
        elif drawn:
            selection.set(tool="select", tracks=(drawn,), span=None)
            self._session.said.emit(
                "Track it both ways with T, or drag its dotted box on another frame for a keyframe."
            )
