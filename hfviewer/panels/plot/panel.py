"""The signal panel: a strip for each group of columns, with the values at the playhead."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QMenu, QWidget

from hfcore.model.channel import Channel, is_table
from hfcore.timing.units import SECOND, Array, span_text
from hfviewer.panels.base import Panel, draw_notice
from hfviewer.panels.plot.drawing import (
    PAD,
    Curves,
    PlotRequest,
    RenderedPlot,
    Strip,
    draw_curves,
    strips_of,
)
from hfviewer.panels.spec import PanelSpec
from hfviewer.state.playhead import fitted, zoomed
from hfviewer.state.session import Session
from hfviewer.widgets.basic import RIGHT, draw_text, literal, set_font, text_width
from hfviewer.widgets.theme import colours, faded

_GUTTER = 48
_LEAST_STRIP = 58


class PlotPanel(Panel):
    @staticmethod
    def accepts(channels: Sequence[Channel]) -> bool:
        return len(channels) == 1 and is_table(channels[0])

    def __init__(self, session: Session, spec: PanelSpec) -> None:
        super().__init__(session, spec)
        self.view = PlotView(self)
        self.show_aligned = session.selection.now.show_aligned
        self.stale = ""
        saved = spec.options.get("strips")
        self._chosen: list[Strip] | None = [
            strip
            for strip in strips_of(self.channel)
            if isinstance(saved, list) and list(strip.columns) in saved
        ]
        self._start_over()
        session.fit_wanted.connect(self.fit)
        session.show_aligned_changed.connect(self._set_show_aligned)
        self.set_body(self.view)

    def _start_over(self) -> None:
        self.strips = strips_of(self.channel)
        whole = self.session.playhead.whole
        self._chosen = [strip for strip in self._chosen or () if strip in self.strips] or None
        cadence = self.channel.timebase.cadence
        span = max(10 * SECOND, 100 * cadence.period_ns) if cadence.regular else whole[1] - whole[0]
        self.range_ns = fitted((whole[0], whole[0] + span), whole)
        self._last_playhead_ns = -1
        self.image: RenderedPlot | None = None
        self.values: Array | None = None
        self.row: int | None = None
        self._painted: tuple[object, ...] = (None,)
        self._cache: dict[str, Any] = {}
        """Used only by the worker, which runs one request at a time."""

    def options(self) -> dict[str, Any]:
        return {"strips": [list(strip.columns) for strip in self._chosen or ()]}

    def reopen(self) -> None:
        self._start_over()
        super().reopen()

    def fit(self) -> None:
        self.look(self.session.playhead.whole)

    def _set_show_aligned(self) -> None:
        self.show_aligned = self.session.selection.now.show_aligned
        self.refresh_if_shown()

    def look(self, view: tuple[int, int]) -> None:
        self.range_ns = fitted(view, self.session.playhead.whole)
        self.refresh_if_shown()

    def shown_strips(self) -> list[Strip]:
        return self._chosen or self.strips[: max(self.view.height() // _LEAST_STRIP, 1)]

    def refresh(self) -> None:
        playhead, coverage = self.session.playhead, self.session.document.coverage
        start, stop = self.range_ns
        # Move the view a page at a time, so that most moves of the playhead redraw no curve.
        if (
            playhead.time_ns != self._last_playhead_ns
            and not start <= playhead.time_ns <= stop
            and not self.view.scrubbing
        ):
            first = playhead.time_ns - (stop - start) // (10 if playhead.playing else 2)
            self.range_ns = fitted((first, first + stop - start), playhead.whole)
        self._last_playhead_ns = playhead.time_ns
        name = self.name
        channel = self.channel
        cache = self._cache
        row = playhead.row_of(self.name)
        rule = coverage.rules.get(name) if coverage and self.show_aligned else None
        over = coverage if rule and rule.method != "collect" else None
        size = (self.view.width() - _GUTTER, self.view.height())
        wanted = PlotRequest(
            self.range_ns,
            size,
            self.devicePixelRatioF(),
            tuple(self.shown_strips()),
            channel.timebase,
            over,
        )
        theme = colours.well

        def work() -> tuple[RenderedPlot, int, Array, Array | None]:
            curves = cache.get("curves") or cache.setdefault("curves", Curves(channel))
            curves.check_source()
            if cache.get("key") != (wanted, theme):
                cache.update(key=(wanted, theme), image=draw_curves(name, channel, curves, wanted))
            return cache["image"], row or 0, np.array(curves.pyramid.values[row]), curves.nans

        if row is not None:
            self.load((wanted, row), work)
        hidden = len(self.strips) - len(wanted.strips)
        notes = [
            f"{hidden} more under Options" if hidden > 0 else "",
            f"aligned by {rule.method}" if rule and over else "",
        ]
        self.stale = self.say_distance(self.row, *notes)
        # While another time range is being drawn, wait for it: its arrival causes a repaint.
        state = (self.image, self.row, bool(self.stale), playhead.time_ns)
        if state != self._painted and (
            self.image is None or self._current or self._painted[0] is not self.image
        ):
            self._painted = state
            self.view.update()

    @property
    def _current(self) -> bool:
        return self.image is not None and self.image.wanted.view == self.range_ns

    def show_result(self, result: tuple[RenderedPlot, int, Array, Array | None]) -> None:
        self.image, self.row, self.values, nans = result
        self.session.document.note_nans({self.name: nans})

    def _toggle(self, strip: Strip) -> None:
        shown = set(self.shown_strips()) ^ {strip}
        self._chosen = [strip for strip in self.strips if strip in shown] or None
        self.refresh_if_shown()

    def fill_menu(self, menu: QMenu) -> None:
        self.add_choices(
            menu, [("Raw samples", False), ("Aligned values over the raw", True)], "show_aligned"
        )
        for strip in self.strips:
            action = menu.addAction(
                literal(strip.title or ", ".join(strip.names)[:60]), partial(self._toggle, strip)
            )
            action.setCheckable(True)
            action.setChecked(strip in self.shown_strips())


class PlotView(QWidget):
    def __init__(self, panel: PlotPanel) -> None:
        super().__init__()
        self._panel = panel
        self._last = 0.0
        self.scrubbing = False
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def _time_at(self, x: float) -> int:
        start, stop = self._panel.range_ns
        return start + round((x - _GUTTER) / max(self.width() - _GUTTER, 1) * (stop - start))

    def _x_of(self, time_ns: int) -> float:
        start, stop = self._panel.range_ns
        return _GUTTER + (time_ns - start) / (stop - start) * (self.width() - _GUTTER)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._panel.refresh_if_shown()

    def wheelEvent(self, event: QWheelEvent) -> None:
        factor = 0.8 ** (event.angleDelta().y() / 120)
        self._panel.look(zoomed(self._panel.range_ns, factor, self._time_at(event.position().x())))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._last = event.position().x()
        self.scrubbing = event.button() == Qt.MouseButton.LeftButton
        self._panel.session.selection.set(channel=self._panel.name)
        if event.button() == Qt.MouseButton.RightButton:
            self._panel.show_menu()
        else:
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        before = self._last
        self._last = event.position().x()
        if self.scrubbing:
            self._panel.session.playhead.seek(
                self._time_at(min(max(self._last, _GUTTER), self.width()))
            )
        else:
            shift = self._time_at(before) - self._time_at(self._last)
            (start, stop) = self._panel.range_ns
            self._panel.look((start + shift, stop + shift))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.scrubbing = False

    def paintEvent(self, event: QPaintEvent) -> None:
        panel, image = self._panel, self._panel.image
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.card))
            if image is None:
                waiting = (
                    "Reading…"
                    if len(panel.session.document.frame.channels.get(panel.name, ()))
                    else "This channel has no samples."
                )
                draw_notice(painter, QRectF(self.rect()), panel.problem or waiting)
                return
            # Until the next image is ready, draw the last one stretched to the current time axis.
            left, right = (self._x_of(time) for time in image.wanted.view)
            painter.setClipRect(_GUTTER, 0, self.width(), self.height())
            if right - left < 50 * self.width():
                painter.drawImage(QRectF(left, 0, right - left, self.height()), image.image)
            x = self._x_of(panel.session.playhead.time_ns)
            painter.setPen(faded(colours.text, 200))
            tall = self.height() / max(len(image.wanted.strips), 1)
            for at in range(len(image.wanted.strips)):  # Leave gaps for the legends.
                painter.drawLine(QPointF(x, at * tall + 14), QPointF(x, (at + 1) * tall - 1))
            painter.setClipping(False)
            for at, strip in enumerate(image.wanted.strips):
                self._draw_legend(
                    painter, strip, QRectF(0, at * tall, self.width(), tall), image.ranges[at]
                )
            roomy = self.width() > 150 + 90 * max(
                (len(s.columns) for s in image.wanted.strips[:1]), default=0
            )
            span = span_text(panel.range_ns[1] - panel.range_ns[0])
            draw_text(
                painter,
                QRectF(0, 0, self.width() - 2, 13),
                f"{span} wide" if roomy else "",
                colours.faint,
                RIGHT,
            )

    def _draw_legend(
        self, painter: QPainter, strip: Strip, area: QRectF, limits: tuple[float, float]
    ) -> None:
        set_font(painter, 9)
        for limit, y in zip(limits, (area.bottom() - PAD - 7, area.top() + PAD + 8), strict=True):
            text = (
                f"{limit:.3g}" if len(f"{limit:.3g}") < 8 else f"{limit:.1e}".replace("e-0", "e-")
            )
            draw_text(
                painter, QRectF(0, y, _GUTTER - 5, 11), text.replace("+0", ""), colours.muted, RIGHT
            )
        set_font(painter, 10)
        values = None if self._panel.stale else self._panel.values
        parts = [(" ".join(filter(None, [strip.title, strip.unit])), QColor(colours.muted))]
        for n, (name, column) in enumerate(zip(strip.names, strip.columns, strict=True)):
            value = (
                "–" if values is None else f"{values[column]:.{9 if strip.title == 'gps' else 4}g}"
            )
            colon = ":" if name[-1:].isdigit() else ""
            text = value if name == strip.title else f"{name[-22:]}{colon} {value}"
            parts.append((text, QColor(colours.curves[n % len(colours.curves)])))
        x = 2.0
        for n, (text, colour) in enumerate(parts):
            # Fixed widths keep the legend from jittering as the numbers change.
            widest = text if n == 0 else f"{strip.names[n - 1][-22:]} -0.000000"
            width = max(text_width(painter.font(), t) for t in (text, widest)) + 8 * bool(text)
            draw_text(
                painter, QRectF(x, area.top(), min(width, area.right() - x), 13), text, colour
            )
            x += width
