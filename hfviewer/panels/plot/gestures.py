"""What the mouse does in a plot."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from hfcore.model.annotations.ranges import Span
from hfcore.timing.matching import closest
from hfviewer.panels.plot import rows
from hfviewer.panels.plot.layout import PlotLayout, RowBox, Scale
from hfviewer.panels.plot.legend import full_name
from hfviewer.panels.plot.model import PlotModel
from hfviewer.panels.plot.overlay import cross_area
from hfviewer.state.playhead import zoomed
from hfviewer.state.plots import Limits
from hfviewer.widgets.basic import tip

_KEYS, _BUTTONS, _CURSORS = Qt.KeyboardModifier, Qt.MouseButton, Qt.CursorShape
_REACH = 5
"""How many pixels from a line it can be grabbed, and how far a click may move."""
_ENTRY_HINT = "Click to hide or show; double-click to solo; drag to another row"

Tags = Sequence[tuple[Span, QRectF]]


@dataclass(frozen=True)
class Drag:
    move: Callable[[QPointF], object] = lambda at: None
    click: Callable[[], object] = lambda: None
    """Called if the button is released where it was pressed."""
    drop: Callable[[], object] = lambda: None
    """Called if it is released anywhere else."""
    cursor: Qt.CursorShape = _CURSORS.ArrowCursor


class Gestures:
    """A drag works in the layout that it began in, however the view changes meanwhile."""

    def __init__(self, widget: QWidget, plot: PlotModel) -> None:
        self._widget = widget
        self._plot = plot
        self._session = plot.session
        self._pressed = QPointF()
        self._moved = False
        self._drag: Drag | None = None
        self.pointer: QPointF | None = None
        self.drop_place: rows.Place | None = None
        self.zoom_area: QRectF | None = None

    @property
    def dragging(self) -> bool:
        return self._drag is not None

    def _is_current(self, layout: PlotLayout) -> bool:
        """Whether the rows on screen are still the plot's, apart from how they are drawn."""
        now = self._plot.rows[layout.request.first_row :][: len(layout.boxes)]
        return [row.fields for row in now] == [row.fields for row in layout.request.rows]

    def press(self, layout: PlotLayout | None, tags: Tags, event: QMouseEvent) -> None:
        at, keys = event.position(), event.modifiers()
        self.cancel()
        if layout and not self._is_current(layout):
            return
        box = layout.box_at(at.y()) if layout else None
        entry = box.entry_at(at) if box else None
        more = box and box.legend.more and box.legend.more.area.contains(at - box.corner)
        name = box.traced.row.fields[entry or 0].channel if box else ""
        if name in self._session.document.sensors:
            self._session.selection.set(channel=name)
        if event.button() == _BUTTONS.RightButton or more:
            self._plot.menu_wanted.emit(box and box.index, entry)
            return
        if layout is None:
            return
        self._pressed = at
        self._moved = False
        self.leave()
        if box and entry is not None:
            self._drag = self._legend_drag(layout, box, entry, event.button())
        elif event.button() == _BUTTONS.MiddleButton or keys & _KEYS.AltModifier:
            self._drag = Drag(partial(self._pan, layout, box))
        elif box and not layout.area.left() <= at.x() <= layout.area.right():
            self._drag = Drag(partial(self._pan_values, box, at.x() > layout.area.right()))
        elif box is None or at.y() < box.area.top():
            self._drag = Drag(partial(self._pan, layout, None))
        elif keys & _KEYS.ShiftModifier:
            self._drag = self._range_drag(layout, box, layout.time_in_view(at.x()))
        elif keys & _KEYS.ControlModifier:
            self._drag = Drag(partial(self._span_zoom, box), drop=partial(self._zoom, layout, box))
        else:
            self._drag = self._handle_at(layout, box, at) or self._plain_drag(layout, box, tags)

    def move(self, layout: PlotLayout, at: QPointF) -> None:
        if self._drag:
            self._moved |= (at - self._pressed).manhattanLength() > _REACH / 2
            if self._moved:
                self._drag.move(at)
            return
        self.pointer = at
        box = layout.box_at(at.y())
        inside = box is not None and box.area.contains(at)
        self._plot.hover(layout.time_ns(at.x()) if inside else None)
        handle = self._handle_at(layout, box, at) if box and inside else None
        self._widget.setCursor(handle.cursor if handle else _CURSORS.ArrowCursor)
        hint = ""
        if box and (entry := box.entry_at(at)) is not None:
            field = box.traced.row.fields[entry]
            series = layout.request.series[field]
            hint = f"{full_name(field)}\n{series if isinstance(series, str) else _ENTRY_HINT}"
        self._widget.setToolTip(tip(hint))

    def release(self) -> None:
        if drag := self._drag:
            (drag.drop if self._moved else drag.click)()
        self.cancel()

    def cancel(self) -> None:
        self._drag = self.drop_place = self.zoom_area = None

    def leave(self) -> None:
        self.pointer = None
        self._plot.hover(None)

    def double_click(self, layout: PlotLayout, tags: Tags, at: QPointF) -> None:
        plot, box = self._plot, layout.box_at(at.y())
        if not self._is_current(layout):
            return
        if box and (entry := box.entry_at(at)) is not None:
            if not cross_area(box, entry).contains(at):
                plot.set_rows(rows.soloed(plot.rows, box.index, entry))
        elif any(area.contains(at) for _, area in tags):
            self._session.commands.run("rename")
        elif box and not layout.area.left() <= at.x() <= layout.area.right():
            plot.set_rows(rows.changed(plot.rows, box.index, limits=None, right_limits=None))
        else:
            plot.fit()

    def wheel(self, layout: PlotLayout, event: QWheelEvent) -> bool:
        """Returns whether it was used. Over a legend it is left to scroll the rows."""
        at, turn, plot = event.position(), event.angleDelta(), self._plot
        box = layout.box_at(at.y())
        if (box and at.y() < box.area.top()) or not self._is_current(layout):
            return False
        factor = 0.8 ** (turn.y() / 120)
        start, stop = plot.view
        if event.modifiers() & _KEYS.ShiftModifier or abs(turn.x()) > abs(turn.y()):
            shift = round(-(turn.x() or turn.y()) / 1200 * (stop - start))
            plot.look((start + shift, stop + shift))
        elif box and not layout.area.left() <= at.x() <= layout.area.right():
            on_right = at.x() > layout.area.right() and box.right is not None
            row, scale = plot.rows[box.index], box.scale(on_right)
            low, high = (row.right_limits if on_right else row.limits) or scale.limits
            about = Scale((low, high), scale.area, []).value(at.y())
            limits = about + (low - about) * factor, about + (high - about) * factor
            self._set_limits(box, on_right, limits)
        else:
            share = (at.x() - layout.area.left()) / layout.area.width()
            plot.look(zoomed((start, stop), factor, start + round(share * (stop - start))))
        return True

    def _set_limits(self, box: RowBox, on_right: bool, limits: Limits) -> None:
        low, high = sorted(limits)
        if max(abs(low) * 1e-12, 1e-300) < high - low < math.inf:
            change = {"right_limits" if on_right and box.right else "limits": (low, high)}
            self._plot.set_rows(rows.changed(self._plot.rows, box.index, **change))

    def _pan(self, layout: PlotLayout, box: RowBox | None, at: QPointF) -> None:
        """Values move too, unless they are fitted."""
        shift = layout.time_ns(self._pressed.x()) - layout.time_ns(at.x())
        start, stop = layout.request.view
        self._plot.look((start + shift, stop + shift))
        if box and box.traced.row.limits:
            self._pan_values(box, False, at)
        if box and box.traced.row.right_limits:
            self._pan_values(box, True, at)

    def _pan_values(self, box: RowBox, on_right: bool, at: QPointF) -> None:
        scale = box.scale(on_right)
        shift = scale.value(self._pressed.y()) - scale.value(at.y())
        self._set_limits(box, on_right, (scale.limits[0] + shift, scale.limits[1] + shift))

    def _span_zoom(self, box: RowBox, at: QPointF) -> None:
        """A flat drag spans all values, and an upright one all the time in view."""
        area = QRectF(self._pressed, at).normalized()
        if area.height() < 2 * _REACH:
            area = QRectF(area.left(), box.area.top(), area.width(), box.area.height())
        elif area.width() < 2 * _REACH:
            area = QRectF(box.area.left(), area.top(), box.area.width(), area.height())
        self.zoom_area = area.intersected(box.area)

    def _zoom(self, layout: PlotLayout, box: RowBox) -> None:
        if area := self.zoom_area:
            self._plot.look((layout.time_ns(area.left()), layout.time_ns(area.right())))
            for on_right, scale in ((False, box.left), (True, box.right)):
                if scale and area.height() < box.area.height():
                    limits = scale.value(area.bottom()), scale.value(area.top())
                    self._set_limits(box, on_right, limits)

    def _legend_drag(
        self, layout: PlotLayout, box: RowBox, entry: int, button: Qt.MouseButton
    ) -> Drag:
        plot = self._plot

        def click() -> None:
            if button == _BUTTONS.MiddleButton or cross_area(box, entry).contains(self._pressed):
                plot.set_rows(rows.without_curve(plot.rows, box.index, entry))
            else:
                hidden = not plot.rows[box.index].curves[entry].hidden
                plot.set_rows(rows.with_curve(plot.rows, box.index, entry, hidden=hidden))

        def move(at: QPointF) -> None:
            self.drop_place = layout.drop_place(at.y())

        def drop() -> None:
            if place := self.drop_place:
                plot.set_rows(rows.moved_curve(plot.rows, box.index, entry, place, plot.unit))

        return Drag(move, click, drop)

    def _range_end(
        self, layout: PlotLayout, box: RowBox, time_ns: int, moving: Span | None = None
    ) -> int:
        reach_ns = layout.time_ns(_REACH) - layout.time_ns(0)
        channel = box.traced.row.fields[0].channel
        return self._session.selection_end(time_ns, reach_ns, channel, moving)

    def _range_drag(self, layout: PlotLayout, box: RowBox, fixed_ns: int) -> Drag:
        """The playhead, and so every other panel, follows the end that moves."""
        session, name = self._session, box.traced.row.fields[0].channel
        drawn_on = name if name in session.document.frame.channels else None
        if fixed_ns not in (session.selection.now.range_ns or ()):
            fixed_ns = self._range_end(layout, box, fixed_ns)

        def move(at: QPointF) -> None:
            time_ns = self._range_end(layout, box, layout.time_in_view(at.x()))
            low, high = sorted((fixed_ns, time_ns))
            chosen = (low, high) if high > low else None
            session.selection.set(
                range_ns=chosen, range_channel=drawn_on, mark_ns=None, span=None, tracks=()
            )
            session.playhead.seek(time_ns)

        return Drag(move, cursor=_CURSORS.SizeHorCursor)

    def _handle_at(self, layout: PlotLayout, box: RowBox, at: QPointF) -> Drag | None:
        """The nearest cursor, end of a range or edge of the tolerance that is within reach."""
        chosen = self._session.selection.now
        handles: list[tuple[int, Drag]] = []
        for n, time_ns in enumerate(self._plot.cursors or ()):
            move = partial(self._move_cursor, layout, box, n)
            handles.append((time_ns, Drag(move, cursor=_CURSORS.SizeHorCursor)))
        if ends := chosen.range_ns:
            handles += [(ends[n], self._range_drag(layout, box, ends[1 - n])) for n in (0, 1)]
        if span := self._session.document.frame.context.ranges.numbered(chosen.span):
            for time_ns, is_start in ((span.start_ns, True), (span.stop_ns, False)):
                move = partial(self._move_end, layout, box, span, is_start, object())
                handles.append((time_ns, Drag(move, cursor=_CURSORS.SizeHorCursor)))
        near = [(abs(layout.x(time_ns) - at.x()), drag) for time_ns, drag in handles]
        if (tolerance := box.traced.tolerance_ms) is not None:
            away = min(abs(box.left.y(side * tolerance) - at.y()) for side in (-1, 1))
            near.append((away, self._tolerance_drag(layout, box)))
        distance, drag = min(near, key=lambda pair: pair[0], default=(math.inf, Drag()))
        return drag if distance <= _REACH else None

    def _move_cursor(self, layout: PlotLayout, box: RowBox, which: int, at: QPointF) -> None:
        if cursors := self._plot.cursors:
            channel = box.traced.row.fields[0].channel
            time_ns = self._session.snapped(layout.time_in_view(at.x()), channel)
            self._plot.set_cursors((cursors[0], time_ns) if which else (time_ns, cursors[1]))

    def _move_end(
        self, layout: PlotLayout, box: RowBox, span: Span, start: bool, series: object, at: QPointF
    ) -> None:
        time_ns = self._range_end(layout, box, layout.time_in_view(at.x()), span)
        self._session.move_range_end(span, start, time_ns, series)

    def _tolerance_drag(self, layout: PlotLayout, box: RowBox) -> Drag:
        """It changes the channel's own tolerance if it has one, and else the shared one."""
        document, plot, series = self._session.document, self._plot, object()
        name = box.traced.row.fields[0].channel

        def move(at: QPointF) -> None:
            self._set_limits(box, False, box.left.limits)  # Or the axis would follow the band.
            tolerance_ns = round(float(f"{abs(box.left.value(at.y())) * 1e6:.2g}"))
            own = document.settings.tolerances_ns
            if name in own:
                document.change_settings(series, tolerances_ns={**own, name: tolerance_ns})
            else:
                document.change_settings(series, tolerance_ns=tolerance_ns)

        def drop() -> None:
            plot.set_rows(rows.changed(plot.rows, box.index, limits=box.traced.row.limits))

        return Drag(move, partial(self._go, layout, box), drop, _CURSORS.SizeVerCursor)

    def _plain_drag(self, layout: PlotLayout, box: RowBox, tags: Tags) -> Drag:
        session = self._session
        if tagged := [span for span, area in tags if area.contains(self._pressed)]:
            session.selection.set(span=tagged[0].id, range_ns=None, tracks=())
            return Drag()
        self._go(layout, box)
        return Drag(lambda at: session.playhead.seek(layout.time_in_view(at.x())))

    def _go(self, layout: PlotLayout, box: RowBox) -> None:
        """Among time errors, go to the nearest frame outside the tolerance."""
        time_ns, outside = layout.time_in_view(self._pressed.x()), box.traced.outside_ns
        if outside is not None and len(outside):
            time_ns = int(outside[closest(outside, time_ns)])
        self._session.playhead.seek(time_ns)
