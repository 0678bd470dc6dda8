"""The lanes on their one time axis, with scrubbing, zooming and range selection."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, QTimer
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QScrollBar, QToolTip, QWidget

from hfviewer.state.playhead import zoomed
from hfviewer.state.session import Session
from hfviewer.timeline.axis import Axis
from hfviewer.timeline.backdrop import FIGURES, RULER, paint_backdrop
from hfviewer.timeline.lane import REACH, Drag, Lane
from hfviewer.timeline.sample_lanes import HeatLane
from hfviewer.timeline.span_lane import SpanLane, TierLane
from hfviewer.timeline.stack import make_lanes, squeeze
from hfviewer.timeline.track_lane import TrackLane
from hfviewer.widgets.basic import tip
from hfviewer.widgets.theme import colours

_COVERAGE_WAIT_MS = 33
_KEYS = Qt.KeyboardModifier


class TimelineCanvas(QWidget):
    def __init__(self, session: Session, scrollbar: QScrollBar) -> None:
        super().__init__(mouseTracking=True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumHeight(RULER + 40)
        self._session, self._scrollbar = session, scrollbar
        self._lanes: list[Lane] | None = None
        self._backdrop: QPixmap | None = None
        """A cached image of everything but the playhead, so that playback repaints only a strip."""
        self._drag: tuple[Drag, Axis] | None = None
        self._drawn_x, self._titles = 0, 100
        self._patience = QTimer(self, singleShot=True, interval=_COVERAGE_WAIT_MS)
        self._patience.timeout.connect(self.update)
        document = session.document
        for signal in (
            document.marks_changed,
            document.coverage_changed,
            session.selection.changed,
            session.playhead.view_changed,
            session.restyled,
        ):
            signal.connect(self._outdated)
        scrollbar.valueChanged.connect(self._outdated)
        document.opened.connect(self._opened)
        self._tracks = tuple[int, ...]()
        self._edits = document.edits
        self._settings = self._chosen_settings()
        self._workspace = document.workspace
        session.selection.changed.connect(self._reveal_track)
        document.changed.connect(self._reveal_edit)
        session.playhead.moved.connect(self._playhead_moved)

    def _opened(self) -> None:
        self._fit_titles()
        self._drag = None
        document = self._session.document
        if document.workspace is not self._workspace:
            self._scrollbar.setValue(0)
        self._edits, self._workspace = document.edits, document.workspace
        self._settings = self._chosen_settings()
        self._outdated()

    def _fit_titles(self) -> None:
        document = self._session.document
        titles = [*document.sensors, *(f"tier: {name}" for name in document.edits.tiers)]
        widest = max(map(self.fontMetrics().horizontalAdvance, titles), default=0)
        self._titles = min(max(widest + 22, 104), 210)

    def _reveal_track(self) -> None:
        before, self._tracks = self._tracks, self._session.selection.now.tracks
        if self._tracks and self._tracks != before:
            self._reveal(lambda lane: isinstance(lane, TrackLane) and lane.selected)

    def _reveal_edit(self) -> None:
        """Scroll to a new range or tier, or to the heatmap if an alignment setting changed."""
        before, self._edits = self._edits, self._session.document.edits
        settings_before, self._settings = self._settings, self._chosen_settings()
        if before.range_classes is not self._edits.range_classes:
            self._outdated()
        if before.tiers is not self._edits.tiers:
            self._fit_titles()
            self._outdated()
            self._reveal(lambda lane: isinstance(lane, TierLane))
        if before.ranges is not self._edits.ranges:
            last = max(self._edits.ranges, default=None)
            new = None if last in before.ranges else last
            self._outdated()
            self._reveal(lambda lane: isinstance(lane, SpanLane) and lane.holds(new))
        elif settings_before != self._settings:
            self._reveal(lambda lane: isinstance(lane, HeatLane))

    def _chosen_settings(self) -> dict[str, object]:
        """Without a suggested tolerance: that follows the data, and a save stores it unasked."""
        document = self._session.document
        stored = document.settings.to_stored(document.frame)
        return stored | {"tolerance_ns": None} if document.settings.suggested else stored

    def _reveal(self, wanted: Callable[[Lane], bool]) -> None:
        """Scroll as little as possible to show the first run of lanes that satisfy `wanted`."""
        top, bottom = 0, 0
        for lane in self._all_lanes():
            if not wanted(lane) and bottom > top:
                break
            bottom += lane.height
            top = top if wanted(lane) else bottom
        if bottom > top:
            least = bottom + RULER - self.height()
            self._scrollbar.setValue(min(max(self._scrollbar.value(), least), top))

    def _outdated(self) -> None:
        """An edit and the coverage that follows from it are painted together, if that is quick."""
        self._lanes = self._backdrop = None
        if not self._session.document.awaits_coverage:
            self._patience.stop()
            self.update()
        elif not self._patience.isActive():
            self._patience.start()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._outdated()

    def _playhead_moved(self) -> None:
        for x in (self._drawn_x, round(self.axis.x(self._session.playhead.time_ns))):
            self.update(QRect(x - 7, 0, 15, self.height()))

    @property
    def axis(self) -> Axis:
        playhead = self._session.playhead
        return Axis(
            self._titles,
            max(self.width() - self._titles - FIGURES, 1),
            *playhead.view,
            playhead.whole[0],
        )

    def _all_lanes(self) -> list[Lane]:
        if self._lanes is None:
            lanes = make_lanes(self._session)
            squeeze(lanes, self.height() - RULER)
            self._scrollbar.setRange(
                0, max(sum(lane.height for lane in lanes) + RULER - self.height(), 0)
            )
            self._scrollbar.setPageStep(self.height() - RULER)
            self._lanes = lanes
        return self._lanes

    def placed_lanes(self) -> Iterator[tuple[Lane, QRectF]]:
        lanes = self._all_lanes()
        axis, top = self.axis, RULER - self._scrollbar.value()
        for lane in lanes:
            if RULER - lane.height < top < self.height():
                yield lane, QRectF(axis.left, top, axis.width, lane.height)
            top += lane.height

    def _lane_at(self, point: QPointF) -> tuple[Lane, QPointF] | None:
        if point.y() < RULER:
            return None
        for lane, area in self.placed_lanes():
            if area.top() <= point.y() < area.bottom():
                return lane, point - QPointF(0, area.top())
        return None

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._backdrop is None or self._backdrop.devicePixelRatio() != self.devicePixelRatioF():
            backdrop = QPixmap(self.size() * self.devicePixelRatioF())
            backdrop.setDevicePixelRatio(self.devicePixelRatioF())
            backdrop.fill(QColor(colours.card))
            with QPainter(backdrop) as painter:
                painter.setFont(self.font())
                paint_backdrop(painter, self._session, self.size(), self.axis, self.placed_lanes())
            self._backdrop = backdrop
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._backdrop)
            axis, now = self.axis, self._session.playhead.time_ns
            self._drawn_x = round(axis.x(now))
            if axis.start_ns <= now <= axis.stop_ns:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.fillRect(
                    QRectF(self._drawn_x - 0.5, 6, 1.5, self.height()), QColor(colours.text)
                )
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(colours.text))
                painter.drawEllipse(QPointF(self._drawn_x + 0.25, 6), 4.5, 4.5)

    def wheelEvent(self, event: QWheelEvent) -> None:
        playhead = self._session.playhead
        turn = event.angleDelta()
        axis = self.axis
        if event.modifiers() & _KEYS.ControlModifier:
            playhead.show(
                zoomed(playhead.view, 0.8 ** (turn.y() / 120), axis.time(event.position().x()))
            )
        elif event.modifiers() & _KEYS.ShiftModifier or abs(turn.x()) > abs(turn.y()):
            self._pan(playhead.view, round(-(turn.x() or turn.y()) * axis.ns_per_pixel / 2))
        else:
            self._scrollbar.setValue(self._scrollbar.value() - turn.y() // 3)

    def _pan(self, view: tuple[int, int], by_ns: int) -> None:
        self._session.playhead.show((view[0] + by_ns, view[1] + by_ns))

    def _scrub(self, time_ns: int) -> None:
        start, stop = self._session.playhead.view
        self._session.playhead.seek(min(max(time_ns, start), stop))

    def _selection_end(self, time_ns: int) -> int:
        return self._session.selection_end(time_ns, REACH * self.axis.ns_per_pixel)

    def _select(self, drawn_on: str | None, fixed_ns: int, time_ns: int) -> None:
        """Move one end of the selected range. The playhead follows, so the panels show that end."""
        session = self._session
        moving_ns = self._selection_end(time_ns)
        low, high = sorted((fixed_ns, moving_ns))
        chosen = (low, high) if high > low else None
        session.selection.set(range_ns=chosen, range_channel=drawn_on, mark_ns=None)
        session.playhead.play(False)
        self._scrub(moving_ns)

    def _other_end(self, event: QMouseEvent) -> int | None:
        """If the pointer is on one end of the selected range, the time of its other end."""
        ends, axis = self._session.selection.now.range_ns, self.axis
        if not ends or event.modifiers() & _KEYS.ControlModifier:
            return None
        near, far = sorted(ends, key=lambda end: abs(axis.x(end) - event.position().x()))
        in_view = axis.start_ns <= near <= axis.stop_ns
        return far if in_view and abs(axis.x(near) - event.position().x()) <= REACH else None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        session = self._session
        axis = self.axis
        found = self._lane_at(event.position())
        pressed, view = axis.time(event.position().x()), session.playhead.view

        def pan(time_ns: int) -> None:
            self._pan(view, pressed - time_ns)

        drag: Drag
        if event.button() == Qt.MouseButton.MiddleButton:
            drag = pan
        elif event.modifiers() & _KEYS.ShiftModifier:
            drag = partial(self._select, None, self._selection_end(pressed))
        elif (
            event.button() == Qt.MouseButton.LeftButton
            and (fixed := self._other_end(event)) is not None
        ):
            drag = partial(self._select, session.selection.now.range_channel, fixed)
        else:
            if found:
                found[0].select()
            if event.position().x() < axis.left - 6:
                is_tier = found and isinstance(found[0], TierLane)
                if is_tier and event.button() == Qt.MouseButton.RightButton:
                    session.commands.run("tier_menu")
                return
            drag = (
                found[0].grab(found[1], axis, event.modifiers()) if found else None
            ) or self._scrub
            if event.button() == Qt.MouseButton.RightButton:
                session.commands.run(
                    "track_menu" if found and isinstance(found[0], TrackLane) else "range_menu"
                )
                return
            if drag == self._scrub:
                session.playhead.play(False)
                self._scrub(pressed)
        # Keep the axis as it was at the press, so that a drag that changes the view does not feed
        # back.
        self._drag = (drag, axis)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag:
            self._drag[0](self._drag[1].time(event.position().x()))
        else:
            found = self._lane_at(event.position())
            resizes = found and found[0].resizes(found[1], self.axis)
            resizes = resizes or self._other_end(event) is not None
            self.setCursor(Qt.CursorShape.SizeHorCursor if resizes else Qt.CursorShape.ArrowCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._drag = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        found = self._lane_at(event.position())
        if event.modifiers() & _KEYS.ShiftModifier:  # A quick second Shift+drag.
            self.mousePressEvent(event)
        elif found and event.position().x() < self.axis.left:
            found[0].activate_title()
        elif found and isinstance(found[0], SpanLane):
            found[0].activate()
        else:
            self.mousePressEvent(event)

    def explain(self, point: QPointF) -> str:
        found = self._lane_at(point)
        if found is None:
            return "Drag to scrub · Ctrl+wheel to zoom · middle drag to pan · Shift+drag to select"
        return (
            found[0].explain(found[1], self.axis) if point.x() >= self.axis.left else found[0].title
        )

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            QToolTip.showText(event.globalPos(), tip(self.explain(QPointF(event.pos()))), self)
            return True
        return super().event(event)
