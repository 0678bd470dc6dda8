"""The base of every panel: a title, the sample's distance from the playhead, and a loader."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from PySide6.QtCore import QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QColor, QMouseEvent, QPainter, QShowEvent
from PySide6.QtWidgets import QDockWidget, QFrame, QLabel, QMenu, QToolButton, QWidget

from hfcore.errors import HyperframeError
from hfcore.model.channel import Channel
from hfcore.model.short_names import LONGEST_FULL_NAME
from hfcore.timing.units import span_text
from hfviewer.panels.spec import PanelSpec
from hfviewer.state.session import Session
from hfviewer.state.workers import Done, Failed, LatestRequest
from hfviewer.widgets.basic import (
    RIGHT,
    Elided,
    add_checkable,
    column,
    framed,
    literal,
    popup_menu,
    row,
    set_font,
    set_role,
    text_width,
    tip,
)
from hfviewer.widgets.theme import channel_colour, colours, faded, icon, swatch

_PATIENCE_MS = 50
"""A sample that loads this quickly is on screen before anyone could read that the last is late."""


class _Distance(NamedTuple):
    """What the title says about the sample on screen."""

    text: str = ""
    stale: str = ""
    missed: bool = False
    ahead_ns: int = 0
    before: tuple[str, ...] = ()


class _TitleBar(QFrame):
    """Keeps double clicks from Qt, which would float the panel."""

    double_clicked = Signal()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.double_clicked.emit()


class Panel(QDockWidget):
    """A type of panel implements `accepts`, `refresh` and `show_result`, and calls `set_body`."""

    closed = Signal(str)
    channels_changed = Signal()
    enlarge_wanted = Signal(str)
    menu_opening = Signal(QMenu)
    urgent = False
    slow_to_show = False
    """Whether several such panels would stall the window if they all showed a result at once."""
    tab_suffix = ""
    """Tells this panel's tab from that of another type of panel with the same channel."""

    def __init__(self, session: Session, spec: PanelSpec) -> None:
        super().__init__()
        self.setObjectName(f"panel:{spec.id}")
        self.session = session
        self.spec = spec
        self.name = ""
        self.problem = ""
        self._requests: list[LatestRequest] = []
        self.loader = self.new_request(self._arrived, self._failed, self.slow_to_show)
        self._asked: object = None
        self._patience = QTimer(self, singleShot=True, interval=_PATIENCE_MS)
        self._patience.timeout.connect(self._show_status)
        self._distance = _Distance()
        self._dot = QLabel(self)
        self._title = title = Elided("heading")
        self.status = Elided("muted", RIGHT)
        self.set_channels(spec.channels, ", ".join(spec.channels))
        self._buttons = {"more": QToolButton(), "close": QToolButton()}
        for widget, hint in zip(
            self._buttons.values(), ("Options", "Close this panel"), strict=True
        ):
            widget.setProperty("role", "quiet")
            widget.setToolTip(hint)
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._buttons["close"].clicked.connect(self.close)
        self._buttons["more"].clicked.connect(self.show_menu)
        head = row(
            self._dot, title, self.status, *self._buttons.values(), margins=(8, 4, 5, 2), spacing=3
        )
        head.setStretchFactor(self.status, 1)
        bar = _TitleBar()
        bar.setObjectName("head")
        bar.setLayout(head)
        bar.double_clicked.connect(self._enlarge)
        self.setTitleBarWidget(bar)
        session.playhead.moved.connect(self.refresh_if_shown)
        session.document.coverage_changed.connect(self.refresh_if_shown)
        session.restyled.connect(self.restyle)

    @staticmethod
    def accepts(channels: Sequence[Channel]) -> bool:
        """Whether one panel of this type can show these channels."""
        raise NotImplementedError

    @classmethod
    def restores(cls, spec: PanelSpec, channels: Mapping[str, Channel]) -> bool:
        """Whether a saved panel of this type suits a recording with these channels."""
        present = [channels[name] for name in spec.channels if name in channels]
        return 0 < len(present) == len(spec.channels) and cls.accepts(present)

    def set_channels(self, names: tuple[str, ...], heading: str) -> None:
        changed = names != self.spec.channels
        self.spec = replace(self.spec, channels=names)
        self.name = names[0] if names else ""
        self.setWindowTitle(literal(heading + self.tab_suffix))
        self._title.shorter = self.session.document.short_name(heading)
        self._title.setText(heading if len(heading) <= LONGEST_FULL_NAME else self._title.shorter)
        self._title.setToolTip(tip("\n".join(names)))
        self._title.updateGeometry()
        self._show_colour()
        if changed:
            self.channels_changed.emit()

    def _show_colour(self) -> None:
        sensors = list(self.session.document.sensors)
        self._dot.setPixmap(swatch(channel_colour(sensors, self.name)).pixmap(15, 15))
        self._dot.setHidden(len(self.spec.channels) != 1 or self.name not in sensors)

    def new_request(
        self, done: Done, failed: Failed | None = None, slow_to_show: bool = False
    ) -> LatestRequest:
        """A queue for background work, which ends with the panel."""
        request = LatestRequest(
            self.session.workers, done, failed, urgent=self.urgent, slow_to_show=slow_to_show
        )
        self._requests.append(request)
        return request

    def stop(self) -> None:
        """Called before the panel is deleted. No result of background work may arrive later."""
        for request in self._requests:
            request.close()

    def options(self) -> dict[str, Any]:
        """What the user has chosen here, to be saved as the spec's options."""
        return {}

    def set_body(self, view: QWidget) -> None:
        view.setMinimumSize(140, 70)
        self.setWidget(framed(column(view, margins=(7, 0, 7, 7)), "body"))
        self.restyle()

    @property
    def channel(self) -> Channel:
        return self.session.document.frame.channels[self.name]

    def restyle(self) -> None:
        self._show_colour()
        for name, widget in self._buttons.items():
            widget.setIcon(icon(name, colours.muted))
        self._asked = None
        self.refresh_if_shown()

    def reopen(self) -> None:
        """Reload, because the channel now belongs to another episode or is on another clock."""
        self._asked, self.problem = None, ""
        self.refresh_if_shown()

    def refresh_if_shown(self) -> None:
        channels = self.session.document.frame.channels
        if self.isVisible() and all(name in channels for name in self.spec.channels):
            self.refresh()

    def refresh(self) -> None:
        """Ask for what the playhead needs, and redraw what has changed."""
        raise NotImplementedError

    def show_result(self, result: Any) -> None:
        raise NotImplementedError

    def fill_menu(self, menu: QMenu) -> None:
        """Add this panel's options."""

    def load(self, key: object, work: Callable[[], Any]) -> None:
        """Run `work` in the background, unless `key` is the same as in the last request."""
        if key != self._asked:
            self._asked = key
            self.loader.ask(work)

    def _arrived(self, result: Any) -> None:
        self._loaded(result)
        if self._patience.isActive() and not self.loader.running:
            self._show_status()

    def _loaded(self, result: Any) -> None:
        self.problem = ""
        self.show_result(result)
        self.refresh_if_shown()

    def _failed(self, error: HyperframeError) -> None:
        self.problem = str(error)
        self.refresh_if_shown()
        self.update()

    def say_distance(self, row: int | None, *before: str) -> str:
        """Put the shown sample's distance in the title. Returns a warning if it is stale."""
        channel, coverage = self.channel, self.session.document.coverage
        if row is None or row >= len(channel):
            self._patience.stop()
            self.status.setText("" if len(channel) else "no samples")
            return ""
        ahead = int(channel.timestamps_ns[row]) - self.session.playhead.time_ns
        side = "after" if ahead > 0 else "before"
        text = f"{span_text(abs(ahead))} {side} the playhead" if ahead else "at the playhead"
        rule = coverage.rules.get(self.name) if coverage else None
        cadence = channel.timebase.cadence
        tolerance = rule.tolerance_ns if rule else None
        steady = len(channel) > 1 and (cadence.regular or channel.kind in ("image", "points"))
        limit = max(tolerance or 0, cadence.period_ns) if steady else tolerance
        # While a sample loads, the one on screen is late but the channel is not.
        wanted = self.session.playhead.row_of(self.name) or 0
        away = abs(int(channel.timestamps_ns[wanted]) - self.session.playhead.time_ns)
        stale = (
            f"no sample within {span_text(limit if tolerance is None else tolerance)}"
            if limit is not None and away > limit
            else ""
        )
        missed = tolerance is not None and away > tolerance and not self.session.playhead.playing
        if missed and not stale:
            text += ", beyond the tolerance"
        self._distance = _Distance(text, stale, missed, ahead, before)
        if not self.loader.running or self.session.playhead.playing:
            self._show_status()
        elif not self._patience.isActive():
            self._patience.start()
        return stale and f"{stale[0].upper()}{stale[1:]}\nThe nearest is {text}"

    def _show_status(self) -> None:
        self._patience.stop()
        text, stale, missed, ahead, before = self._distance
        set_role(self.status, "warning" if stale or missed else "muted")
        parts = [stale or text]
        if text_width(self.status.font(), parts[0]) > self.status.width():
            sign = "+" if ahead > 0 else ""
            parts = ["no sample" if stale else f"{sign}{span_text(ahead)}"]
        self.status.setToolTip(stale or text)
        for extra in reversed([part for part in before if part]):
            if text_width(self.status.font(), " · ".join([extra, *parts])) < self.status.width():
                parts.insert(0, extra)
        fits = text_width(self.status.font(), parts[-1]) <= self.status.width()
        mark = "!" if stale else ""
        self.status.setText(" · ".join(parts) if fits else mark)

    def show_menu(self) -> None:
        menu = popup_menu(self)
        self.fill_menu(menu)
        menu.addSeparator()
        self.menu_opening.emit(menu)
        menu.addAction("Enlarge or shrink", self._enlarge)
        menu.addAction(
            "Dock" if self.isFloating() else "Float",
            lambda: self.setFloating(not self.isFloating()),
        )
        menu.popup(self.cursor().pos())

    def _enlarge(self) -> None:
        self.enlarge_wanted.emit(self.spec.id)

    def add_choices(self, menu: QMenu, choices: Sequence[tuple[str, Any]], attribute: str) -> None:
        def choose(value: Any) -> None:
            setattr(self, attribute, value)
            self.refresh_if_shown()

        for text, value in choices:
            add_checkable(menu, text, getattr(self, attribute) == value, partial(choose, value))
        menu.addSeparator()

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh_if_shown()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.closed.emit(self.spec.id)


def draw_notice(painter: QPainter, area: QRectF, text: str) -> None:
    """Dim the area, so that nobody takes its content for current, and draw `text` over it."""
    if text:
        painter.fillRect(area, faded(colours.well, 205))
        painter.setPen(QColor(colours.text))
        set_font(painter, 12)
        painter.drawText(
            area.adjusted(12, 0, -12, 0),
            Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap,
            text,
        )
