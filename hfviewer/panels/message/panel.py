"""The panel for text, and for any sample that cannot be drawn."""

from __future__ import annotations

import json
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPlainTextEdit

from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import split_unit
from hfviewer.panels.base import Panel
from hfviewer.panels.spec import PanelSpec
from hfviewer.state.session import Session

_MOST_CHARACTERS = 20_000


def _as_text(channel: Channel, row: int) -> str:
    sample = channel[row]
    if sample is None:
        return "This sample is absent or damaged."
    if isinstance(sample, dict | list):
        text = json.dumps(sample, indent=2, ensure_ascii=False, default=str)
    elif is_table(channel) and len(channel.shape) <= 2:
        names = [split_unit(name)[0] for name in channel.columns]
        cells = zip(names, np.ravel(sample), channel.units, strict=True)
        text = "\n".join(f"{name}: {value!s} {unit}".rstrip() for name, value, unit in cells)
    else:
        text = str(sample)
    return text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "…"


class MessagePanel(Panel):
    @staticmethod
    def accepts(channels: Sequence[Channel]) -> bool:
        return len(channels) == 1 and channels[0].kind not in ("image", "points")

    def __init__(self, session: Session, spec: PanelSpec) -> None:
        super().__init__(session, spec)
        self._row: int | None = None
        self.view = QPlainTextEdit(readOnly=True)
        self.view.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.view.setPlaceholderText("This channel has no samples.")
        self.set_body(self.view)

    def refresh(self) -> None:
        channel, row = self.channel, self.session.playhead.row_of(self.name)
        if row is not None:
            self.load(row, lambda: (row, _as_text(channel, row)))
        self.say_distance(
            self._row, "" if self._row is None else f"{self._row + 1:,} of {len(channel):,}"
        )

    def show_result(self, result: tuple[int, str]) -> None:
        self._row = result[0]
        self.view.setPlainText(result[1])
