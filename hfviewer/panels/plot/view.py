"""The body of a plot panel. It paints the latest traced rows, and passes on the user's input."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import (
    QColor,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QFocusEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QScrollBar, QWidget

from hfcore.model.annotations.ranges import Span
from hfviewer.panels.base import draw_notice
from hfviewer.panels.plot import marks, overlay
from hfviewer.panels.plot.gestures import Gestures
from hfviewer.panels.plot.layout import PlotLayout, lay_out, rows_that_fit
from hfviewer.panels.plot.legend import Legend, lay_out_legend, small_font, units_text
from hfviewer.panels.plot.model import PlotModel
from hfviewer.panels.plot.rows import Place
from hfviewer.panels.plot.tracing import Request, TracedRow
from hfviewer.state.plots import Row, dragged_rows
from hfviewer.widgets.basic import CENTRE, draw_text
from hfviewer.widgets.theme import colours, faded

if TYPE_CHECKING:
    from hfviewer.panels.plot.figure import Figure

_SCROLLBAR_WIDTH = 8
_EMPTY = "Drag a channel, a group or a field here, or double-click one."


class PlotView(QWidget):
    def __init__(self, plot: PlotModel) -> None:
        super().__init__()
        self._plot = plot
        self.gestures = Gestures(self, plot)
        self.figure: Figure | None = None
        self.placed: PlotLayout | None = None
        self.tags: list[tuple[Span, QRectF]] = []
        self.problem = ""
        self._traced: tuple[Request, list[TracedRow]] | None = None
        self._still: QPixmap | None = None
        """All that does not move with the playhead or the pointer."""
        self.scrollbar = QScrollBar(self)
        self.scrollbar.valueChanged.connect(lambda _: plot.changed.emit())
        self.scrollbar.hide()
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setMouseTracking(True)
        self.setAcceptDrops(True)

    @property
    def room(self) -> QSize:
        scrolls = self.scrollbar.maximum() > 0
        return QSize(self.width() - scrolls * (_SCROLLBAR_WIDTH + 2), self.height())

    def _legend(self, row: Row) -> Legend:
        title, names = self._plot.names(row)
        units = ["Hz"] if row.spectrogram else [self._plot.unit(each) for each in row.fields]
        left = units_text([u for u, c in zip(units, row.curves, strict=False) if not c.on_right])
        right = units_text([u for u, c in zip(units, row.curves, strict=False) if c.on_right])
        names = [
            f"{n} (right)" if c.on_right else n for n, c in zip(names, row.curves, strict=True)
        ]
        heading = "  ".join(filter(None, [" | ".join(filter(None, [left, right])), title]))
        prefix = overlay.DIFFERENCE if self._plot.cursors else ""
        # The scroll bar's width is always left, or showing it could change how many rows fit.
        return lay_out_legend(heading, tuple(names), self.width() - _SCROLLBAR_WIDTH - 4, prefix)

    def rows_in_view(self) -> range:
        """Also sets the range of the scroll bar."""
        rows = self._plot.rows
        most = self.height() // 60 + 1
        last = {at: self._legend(rows[at]) for at in range(len(rows))[::-1][:most]}
        at_end = rows_that_fit(list(last.values()), self.height())
        self.scrollbar.blockSignals(True)
        self.scrollbar.setRange(0, len(rows) - at_end)
        self.scrollbar.setPageStep(at_end)
        self.scrollbar.blockSignals(False)
        self.scrollbar.setVisible(len(rows) > at_end)
        first = self.scrollbar.value()
        legends = [last.get(at) or self._legend(rows[at]) for at in range(len(rows))[first:][:most]]
        return range(first, first + rows_that_fit(legends, self.height()))

    def scroll_to(self, row: int) -> None:
        if row < self.rows_in_view().start:
            self.scrollbar.setValue(row)
        while row >= self.rows_in_view().stop and self.scrollbar.value() < self.scrollbar.maximum():
            self.scrollbar.setValue(self.scrollbar.value() + 1)

    def show_rows(self, traced: tuple[Request, list[TracedRow]] | None) -> None:
        self._traced = traced
        self.placed = None
        if traced and self.figure is None:
            # Importing pyqtgraph takes 0.2 s, which must not delay the first image.
            from hfviewer.panels.plot.figure import Figure

            self.figure = Figure(self, self._paint)
        if self.figure:
            self.figure.setVisible(traced is not None)
        if traced and self.figure:
            request, rows = traced
            self.placed = lay_out(request, rows, [self._legend(r.row) for r in rows], self.room)
            self.figure.resize(self.room)
            self.figure.show_rows(self.placed)
        self.redraw()

    def redraw(self) -> None:
        self._still = None
        self.redraw_overlay()

    def redraw_overlay(self) -> None:
        (self.figure.viewport() if self.figure and self.placed else self).update()

    def paint_image(self, painter: QPainter, scale: float) -> None:
        """The plot as it is saved: without what follows the pointer."""
        if self.placed:
            self._paint_still(painter, self.placed, scale)
            self._paint_times(painter, self.placed)

    def _paint(self, painter: QPainter) -> None:
        if self.placed is None:
            return
        ratio = self.devicePixelRatioF()
        if self._still is None or self._still.devicePixelRatio() != ratio:
            self._still = QPixmap(self.room * ratio)
            self._still.setDevicePixelRatio(ratio)
            with QPainter(self._still) as still:
                self._paint_still(still, self.placed)
        painter.drawPixmap(0, 0, self._still)
        self._paint_times(painter, self.placed)
        self._paint_pointer(painter, self.placed)
        draw_notice(painter, QRectF(self.rect()), self.problem)

    def _paint_still(
        self, painter: QPainter, layout: PlotLayout, export_scale: float | None = None
    ) -> None:
        assert self.figure is not None
        document = self._plot.session.document
        painter.setFont(small_font())
        painter.fillRect(self.rect(), QColor(colours.card))
        for box in layout.boxes:
            painter.fillRect(box.area, QColor(colours.well))
            marks.paint_tolerance(painter, layout, box)
        marks.paint_ranges(painter, document, layout)
        self.figure.paint_items(painter, export_scale)
        self.tags = marks.label_tags(document.frame, layout)
        marks.paint_tags(painter, document, self.tags)
        for box in layout.boxes:
            overlay.paint_legend_names(painter, box)
            marks.paint_tolerance_note(painter, box)
            if box.traced.notice:
                painter.fillRect(box.area, QColor(colours.well))
                painter.setPen(QColor(colours.muted))
                painter.drawText(box.area, CENTRE | Qt.TextFlag.TextWordWrap, box.traced.notice)

    def _paint_times(self, painter: QPainter, layout: PlotLayout) -> None:
        plot, session = self._plot, self._plot.session
        chosen = session.selection.now
        painter.setFont(small_font())
        if span := session.document.frame.context.ranges.numbered(chosen.span):
            overlay.paint_range(painter, layout, (span.start_ns, span.stop_ns), colours.text)
        if chosen.range_ns:
            overlay.paint_range(painter, layout, chosen.range_ns, colours.accent)
        if chosen.mark_ns is not None:
            pen = QPen(QColor(colours.accent), 1, Qt.PenStyle.DashLine)
            overlay.paint_time(painter, layout, chosen.mark_ns, pen)
        playhead = QPen(faded(colours.text, 200), 1)
        overlay.paint_time(painter, layout, session.playhead.time_ns, playhead)
        now, before = plot.readings.playhead, None
        if plot.cursors:
            overlay.paint_cursors(painter, layout, plot.cursors)
            before, now = plot.readings.cursors
        for box in layout.boxes:
            overlay.paint_legend_values(painter, layout, box, now, before)
            for samples in plot.readings.cursors if plot.cursors else ():
                overlay.paint_samples(painter, layout, box, samples)

    def readouts(self) -> list[overlay.Readout]:
        """What the box at the pointer says."""
        at, layout, plot = self.gestures.pointer, self.placed, self._plot
        box = layout.box_at(at.y()) if layout and at else None
        if not (at and layout and box and box.area.contains(at)) or plot.hover_ns is None:
            return []
        row = box.traced.row
        units = [plot.unit(each) for each in row.fields]
        return overlay.readouts(layout, box, plot.names(row)[1], units, plot.readings.hover, at)

    def _paint_pointer(self, painter: QPainter, layout: PlotLayout) -> None:
        gestures = self.gestures
        if gestures.drop_place:
            overlay.paint_drop_place(painter, layout, gestures.drop_place)
        elif gestures.zoom_area:
            painter.setPen(QColor(colours.accent))
            painter.setBrush(faded(colours.accent, 30))
            painter.drawRect(gestures.zoom_area)
        elif (at := gestures.pointer) and (box := layout.box_at(at.y())):
            if (entry := box.entry_at(at)) is not None:
                overlay.paint_cross(painter, box, entry)
            elif lines := self.readouts():
                overlay.paint_samples(painter, layout, box, self._plot.readings.hover)
                overlay.paint_readouts(painter, lines, at, QRectF(QPointF(), self.room))

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.placed is None:
            with QPainter(self) as painter:
                if self._plot.rows and not self.problem:
                    draw_text(painter, QRectF(self.rect()), "Reading…", colours.muted, CENTRE)
                else:
                    draw_notice(painter, QRectF(self.rect()), self.problem or _EMPTY)

    def resizeEvent(self, event: QResizeEvent) -> None:
        left = self.width() - _SCROLLBAR_WIDTH
        self.scrollbar.setGeometry(left, 0, _SCROLLBAR_WIDTH, self.height())
        self.show_rows(self._traced)
        self._plot.changed.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.gestures.press(self.placed, self.tags, event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.placed and event.button() == Qt.MouseButton.LeftButton:
            self.gestures.double_click(self.placed, self.tags, event.position())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.placed:
            self.gestures.move(self.placed, event.position())
            self.redraw_overlay()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.gestures.release()
        self.redraw_overlay()

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._plot.focused.emit()

    def leaveEvent(self, event: QEvent) -> None:
        self.gestures.leave()
        self.redraw_overlay()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.placed and not self.gestures.wheel(self.placed, event):
            self.scrollbar.setValue(self.scrollbar.value() - round(event.angleDelta().y() / 120))

    def _place_at(self, y: float) -> Place:
        return self.placed.drop_place(y) if self.placed else Place(len(self._plot.rows), False)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(dragged_rows(event.mimeData())))

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        self.gestures.drop_place = self._place_at(event.position().y())
        self.redraw_overlay()

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self.gestures.drop_place = None
        self.redraw_overlay()

    def dropEvent(self, event: QDropEvent) -> None:
        self.gestures.drop_place = None
        self._plot.add(dragged_rows(event.mimeData()), self._place_at(event.position().y()))
        self.setFocus()
        event.accept()
