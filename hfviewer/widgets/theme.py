"""Colours and icons."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import lru_cache
from string import Template

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QColor, QIcon, QImage, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer

from hfcore.model.annotations.edits import Edits
from hfcore.timing.units import Array
from hfviewer.state.preferences import RESOURCES


@dataclass
class Colours:
    window: str = "#111317"
    card: str = "#1a1d24"
    well: str = "#111317"
    control: str = "#252932"
    hover: str = "#323845"
    line: str = "#2a2f3a"
    text: str = "#e3e6eb"
    muted: str = "#8f97a5"
    faint: str = "#5d6574"
    accent: str = "#5aa9ff"
    on_accent: str = "#0d1522"
    warning: str = "#f2b44d"
    error: str = "#f0776c"
    good: str = "#4fd1b0"
    close_match: str = "#1e3d5c"
    far_match: str = "#56aeee"
    channels: tuple[str, ...] = (
        "#5aa9ff",
        "#4fd1b0",
        "#c792ea",
        "#f2b44d",
        "#f08fc8",
        "#a5d65a",
        "#5fd0e6",
    )
    curves: tuple[str, ...] = (
        "#f0776c",
        "#4fd1b0",
        "#5aa9ff",
        "#f2b44d",
        "#c792ea",
        "#a5d65a",
        "#f08fc8",
        "#c9cdd4",
    )


_LIGHT = Colours(
    "#e8eaee", "#ffffff", "#f4f5f8", "#dfe3e9", "#cdd4df", "#d5d9e0", "#1c2128", "#5b6472",
    "#9aa2af", "#1f6fd1", "#ffffff", "#a86400", "#d2382b", "#0b7f61", "#cfe2f5", "#2a78c2",
    ("#1f6fd1", "#0d9673", "#8a4fc7", "#c07d10", "#c8408f", "#5d8f12", "#1190ab"),
    ("#d2382b", "#0d9673", "#1f6fd1", "#c07d10", "#8a4fc7", "#5d8f12", "#c8408f", "#555d6a"),
)  # fmt: skip
_SHEET = Template((RESOURCES / "theme.qss").read_text("utf-8"))
_ICONS = json.loads((RESOURCES / "icons.json").read_bytes())

colours = Colours()
"""The theme in use. It is changed in place, so importing it by name is safe."""


def use_theme(name: str) -> tuple[str, QPalette]:
    vars(colours).update(vars(_LIGHT if name == "light" else Colours()))
    palette = QPalette(QColor(colours.control), QColor(colours.window))
    roles = QPalette.ColorRole
    for role, colour in (
        (roles.Base, colours.well), (roles.PlaceholderText, colours.muted),
        (roles.Highlight, colours.hover), (roles.HighlightedText, colours.text),
    ):  # fmt: skip
        palette.setColor(role, QColor(colour))
    return _SHEET.substitute(vars(colours), resources=RESOURCES.as_posix()), palette


def channel_colour(names: list[str], name: str) -> QColor:
    return QColor(
        colours.channels[(names.index(name) if name in names else 0) % len(colours.channels)]
    )


def curve_colour(number: int) -> QColor:
    return QColor(colours.curves[number % len(colours.curves)])


def class_colour(edits: Edits, label: str) -> QColor:
    return QColor(edits.classes[label].colour if label in edits.classes else colours.warning)


def faded(colour: QColor | str, alpha: int) -> QColor:
    result = QColor(colour)
    result.setAlpha(alpha)
    return result


def _drawn(name: str, colour: str) -> QPixmap:
    path = _ICONS[name]  # A leading "!" fills it.
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><path d="{path.lstrip("!")}" '
        f'fill="{colour if path[0] == "!" else "none"}" stroke="{colour}" stroke-width="1.9" '
        'stroke-linecap="round" stroke-linejoin="round"/></svg>'
    )
    pixmap = QPixmap(64, 64)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        QSvgRenderer(QByteArray(svg.encode())).render(painter)
    return pixmap


def icon(name: str, colour: str | None = None) -> QIcon:
    return _icon(name, colour or colours.text, colours.on_accent, colours.faint)


def swatch(colour: QColor) -> QIcon:
    return _swatch(colour.rgba())


# Qt keeps a scaled copy of every icon that it has painted, so equal icons must be one icon.
@lru_cache(512)
def _icon(name: str, usual: str, checked: str, disabled: str) -> QIcon:
    result = QIcon(_drawn(name, usual))
    result.addPixmap(_drawn(name, checked), QIcon.Mode.Normal, QIcon.State.On)
    result.addPixmap(_drawn(name, disabled), QIcon.Mode.Disabled)
    return result


@lru_cache(512)
def _swatch(rgba: int) -> QIcon:
    pixmap = QPixmap(32, 32)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor.fromRgba(rgba))
        painter.drawEllipse(7, 7, 18, 18)
    result = QIcon(pixmap)
    result.addPixmap(pixmap, QIcon.Mode.Selected)
    return result


def as_image(pixels: Array) -> QImage:
    """A QImage that shares the memory of `pixels`, which the wrapper keeps alive."""
    height, width = pixels.shape
    return QImage(pixels.data, width, height, 4 * width, QImage.Format.Format_RGB32)
