"""A row's legend: what its curves are called, and where each entry goes. No word is ever cut."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QFont

from hfcore.model.column_sets import split_stem
from hfcore.model.columns import without_unit
from hfviewer.state.plots import TIME_ERROR, WAVEFORM, Field
from hfviewer.widgets.basic import text_width, whole_words
from hfviewer.widgets.numbers import brief_number, needs_precision, rounded

LINE_HEIGHT = 16
SWATCH_WIDTH = 12
CROSS_WIDTH = 14
_MOST_LINES = 3
_GAP = 8
_USUAL_VALUE = "−0.00000"
_PRECISE_VALUE = "−000.0000000"


@lru_cache(1)
def small_font() -> QFont:
    font = QFont()
    font.setPixelSize(11)
    return font


def _field_title(field: Field) -> str:
    if field.kind == WAVEFORM:
        return f"waveform {field.name}".strip()
    return "time error" if field.kind == TIME_ERROR else field.name


def full_name(field: Field) -> str:
    return f"{field.channel}: {_field_title(field)}"


def row_names(shown: Sequence[Field], channel_titles: Mapping[str, str]) -> tuple[str, list[str]]:
    """What all the curves' names share, and the rest of each.

    A channel whose title is empty is named elsewhere, and a field without a name is its channel's
    only one.
    """
    channels = [channel_titles.get(field.channel, field.channel) for field in shown]
    fields = [_field_title(field) for field in shown]
    if len(fields) > 1 and len(set(channels)) == 1:
        stem, names = split_stem(fields)
        return _joined(channels[0], stem), names
    fields = [without_unit(field) for field in fields]
    if len(fields) > 1 and len(set(fields)) == 1:
        return fields[0], channels
    return "", [_joined(*parts) for parts in zip(channels, fields, strict=True)]


def _joined(channel: str, field: str) -> str:
    return ": ".join(filter(None, [channel, field]))


@dataclass(frozen=True)
class Entry:
    """`area` is relative to the legend's corner."""

    text: str
    area: QRectF
    value_width: float = 0


@dataclass(frozen=True)
class Legend:
    title: Entry
    entries: tuple[Entry, ...]
    """One for each of the row's first curves."""
    more: Entry | None
    """Stands for the curves that have no room."""
    height: int


@lru_cache(256)
def lay_out_legend(title: str, names: tuple[str, ...], width: int, value_prefix: str) -> Legend:
    font = small_font()
    title = whole_words(font, title, width)
    x = text_width(font, title) + _GAP if title else 0
    heading = Entry(title, QRectF(0, 0, x, LINE_HEIGHT))
    line = 0
    entries: list[Entry] = []
    more_width = text_width(font, f"+{len(names)} more")
    for name in names:
        example = _PRECISE_VALUE if needs_precision(name) else _USUAL_VALUE
        value_width = text_width(font, value_prefix + example) + 5
        colon = ":" if name[-1:].isdigit() else ""  # It parts the name from the value.
        text = whole_words(font, name + colon, width - SWATCH_WIDTH - value_width)
        own_width = SWATCH_WIDTH + text_width(font, text) + value_width
        if x and x + own_width > width and line + 1 < _MOST_LINES:
            x = 0
            line += 1
        is_last = len(entries) + 1 == len(names)
        reserved = 0 if is_last or line + 1 < _MOST_LINES else _GAP + more_width
        if (x or reserved) and x + own_width + reserved > width:
            break
        area = QRectF(x, line * LINE_HEIGHT, own_width, LINE_HEIGHT)
        entries.append(Entry(text, area, value_width))
        x += own_width + _GAP
    more = None
    if len(entries) < len(names):
        area = QRectF(x, line * LINE_HEIGHT, more_width, LINE_HEIGHT)
        more = Entry(f"+{len(names) - len(entries)} more", area)
    return Legend(heading, tuple(entries), more, (line + 1) * LINE_HEIGHT)


def fitting_number(value: float, name: str, width: float, prefix: str = "") -> str:
    """With fewer digits if the usual ones do not fit."""
    text = prefix + brief_number(value, name)
    for digits in (4, 3, 2, 1):
        if text_width(small_font(), text) <= width:
            break
        text = prefix + rounded(value, digits)
    return text


def exact_value(value: float | np.generic) -> str:
    """The shortest text that gives the stored number back."""
    return str(value).replace("-", "−").replace("nan", "NaN")


def units_text(units: Sequence[str]) -> str:
    return ", ".join(dict.fromkeys(filter(None, units)))
