"""What a plot shows, as data, and the time range that linked plots share."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import Enum, auto
from typing import Any

from PySide6.QtCore import QMimeData, QObject, Signal

from hfcore.model.channel import Channel
from hfcore.model.column_sets import column_sets
from hfviewer.state.document import Document
from hfviewer.state.playhead import Playhead, fitted

COLUMN, MESSAGE, WAVEFORM, TIME_ERROR = "column", "message", "waveform", "time_error"
_ROWS_TYPE = "application/x-hfviewer-rows"
_CHANNELS_TYPE = "application/x-hfviewer-channels"
_MOST_DEFAULT_ROWS = 32
_COMMAND_COLOUR, _STATE_COLOUR = 3, 2

Limits = tuple[float, float]


class Target(Enum):
    """Where new rows go."""

    CURRENT_PLOT = auto()
    EMPTIED_PLOT = auto()
    NEW_PLOT = auto()


@dataclass(frozen=True)
class Field:
    """One number for each sample of a channel."""

    channel: str
    name: str = ""
    """The column's name, or the field's path in the channel's messages."""
    kind: str = COLUMN


@dataclass(frozen=True)
class Curve:
    field: Field
    colour: int = 0
    """An index into the theme's colours."""
    hidden: bool = False
    on_right: bool = False
    style: str = ""
    """`line`, `steps` or `dots`. If empty, held signals are steps and the others lines."""


@dataclass(frozen=True)
class Row:
    curves: tuple[Curve, ...]
    spectrogram: bool = False
    """Whether the row shows the spectrogram of its one curve."""
    limits: Limits | None = None
    """The range of the left axis. `None` fits the values in view."""
    right_limits: Limits | None = None

    @staticmethod
    def of(fields: Sequence[Field], spectrogram: bool = False) -> Row:
        return Row(tuple(Curve(field, at) for at, field in enumerate(fields)), spectrogram)

    @property
    def fields(self) -> list[Field]:
        return [curve.field for curve in self.curves]

    @property
    def takes_curves(self) -> bool:
        return not self.spectrogram and self.curves[0].field.kind != TIME_ERROR


def channel_rows(name: str, channel: Channel) -> list[Row]:
    """The rows in which a whole channel is plotted."""
    sets = column_sets(channel)[:_MOST_DEFAULT_ROWS]
    return [row for each in sets for row in set_rows(name, each.group, each.names)]


def set_rows(name: str, group: str, columns: Sequence[str]) -> list[Row]:
    """One row, except for GPS: on a shared axis, latitude and longitude would both look level."""
    fields = [Field(name, column) for column in columns]
    if group == "gps":
        return [Row((Curve(field, at),)) for at, field in enumerate(fields)]
    return [Row.of(fields)]


def joint_row(command: str, state: str, columns: tuple[str, str]) -> Row:
    """A joint's command and its measured state."""
    ours = Curve(Field(command, columns[0]), _COMMAND_COLOUR)
    return Row((ours, Curve(Field(state, columns[1]), _STATE_COLOUR)))


def rows_to_json(rows: Sequence[Row]) -> list[Any]:
    return [asdict(row) for row in rows]


def rows_from_json(data: Any) -> list[Row]:
    """No rows if the data, which may come from a damaged settings file, is not as written."""
    try:
        return [
            Row(
                tuple(map(_curve_from_json, row["curves"])),
                bool(row["spectrogram"]),
                _limits_from_json(row["limits"]),
                _limits_from_json(row["right_limits"]),
            )
            for row in data
            if row["curves"]
        ]
    except (KeyError, OverflowError, TypeError, ValueError):
        return []


def _curve_from_json(data: Mapping[str, Any]) -> Curve:
    field = Field(*(str(data["field"][key]) for key in ("channel", "name", "kind")))
    hidden, on_right = bool(data["hidden"]), bool(data["on_right"])
    return Curve(field, int(data["colour"]), hidden, on_right, str(data["style"]))


def _limits_from_json(data: Any) -> Limits | None:
    low, high = map(float, data or (0, 0))
    return (low, high) if 0 < high - low < math.inf else None


def as_mime_data(rows: Sequence[Row], channels: Sequence[str]) -> QMimeData:
    """What is dragged: rows for a plot, and the channels that were selected whole."""
    data = QMimeData()
    data.setData(_ROWS_TYPE, json.dumps(rows_to_json(rows)).encode())
    data.setData(_CHANNELS_TYPE, json.dumps(channels).encode())
    return data


def dragged_rows(data: QMimeData) -> list[Row]:
    return rows_from_json(_dragged(data, _ROWS_TYPE))


def dragged_channels(data: QMimeData) -> list[str]:
    return list(map(str, _dragged(data, _CHANNELS_TYPE)))


def _dragged(data: QMimeData, mime_type: str) -> Any:
    return json.loads(bytes(data.data(mime_type).data())) if data.hasFormat(mime_type) else []


class TimeLink(QObject):
    """The time range of all linked plots. On request it is the timeline's too."""

    changed = Signal()

    def __init__(self, parent: QObject, document: Document, playhead: Playhead) -> None:
        super().__init__(parent)
        self._playhead = playhead
        self._whole = playhead.whole
        self.view = playhead.view
        self.with_timeline = False
        document.opened.connect(self._opened)
        playhead.view_changed.connect(self._follow_timeline)

    def _opened(self) -> None:
        self._whole = self._playhead.whole
        self.view = self._playhead.view

    def _follow_timeline(self) -> None:
        whole = self._playhead.whole
        view = whole if self.view == self._whole else fitted(self.view, whole)
        self._whole = whole
        self._set(self._playhead.view if self.with_timeline else view)

    def _set(self, view: tuple[int, int]) -> None:
        if view != self.view:
            self.view = view
            self.changed.emit()

    def show(self, view: tuple[int, int]) -> None:
        if self.with_timeline:
            self._playhead.show(view)
        else:
            self._set(fitted(view, self._playhead.whole))

    def link_timeline(self, linked: bool) -> None:
        self.with_timeline = linked
        self.show(self.view)
        self.changed.emit()
