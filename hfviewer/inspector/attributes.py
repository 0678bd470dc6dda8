"""The field for the selected tracks' attributes, as they are on the sample on screen."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QCheckBox, QLineEdit

from hfcore.labelformats.shapes import attribute_text
from hfcore.model.annotations.attribute_changes import Attributes, difference
from hfviewer.state.session import Session
from hfviewer.widgets.basic import tip


def typed_value(text: str) -> Any:
    """Parse `text` as JSON, or return it unchanged if it is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def attributes_text(attributes: Attributes) -> str:
    return "; ".join(f"{name}={attribute_text(value)}" for name, value in attributes.items())


def _parsed(text: str) -> Attributes:
    pairs = [part.partition("=") for part in text.split(";") if part.strip()]
    return {name.strip(): typed_value(text.strip()) if mark else True for name, mark, text in pairs}


class AttributesField(QLineEdit):
    def __init__(self, session: Session) -> None:
        super().__init__(placeholderText="towing=true; colour=red")
        self._session = session
        self.from_here = QCheckBox("From this frame on")
        self.from_here.setToolTip(
            tip("A new value holds up to that attribute's next change, and not on the whole track.")
        )
        self._shown = ""
        self._chose_from_here = False
        self._rows: dict[int, int | None] = {}
        """For each selected track, the sample that was on screen when typing began."""
        self.editingFinished.connect(self._commit)
        # It takes no focus, so that it can be ticked after typing and before Enter.
        self.from_here.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.from_here.clicked.connect(self._choose)
        session.playhead.moved.connect(self._playhead_moved)

    def _choose(self, from_here: bool) -> None:
        self._chose_from_here = from_here

    def focusInEvent(self, event: QFocusEvent) -> None:
        """What is typed belongs to the frame on screen, so that must stand still."""
        self._session.playhead.play(False)
        self.refresh()
        super().focusInEvent(event)

    def _playhead_moved(self) -> None:
        if self.isVisible():
            self.refresh()

    def refresh(self) -> None:
        session = self._session
        tracks = [session.document.edits.tracks[n] for n in session.selection.now.tracks]
        if not tracks or self.isModified():
            return
        rows = {track.id: session.playhead.row_of(track.channel) for track in tracks}
        # Setting such a track's attribute as a whole would wipe out its changes.
        if list(rows) != list(self._rows):
            self.from_here.setChecked(self._chose_from_here or any(t.changes for t in tracks))
        self._rows = rows
        resolved, attributes = session.resolved(tracks[0]), tracks[0].attributes
        if resolved and tracks[0].changes:
            attributes = resolved.attributes_at(np.array([rows[tracks[0].id] or 0]))[0]
        self._shown = attributes_text(attributes)
        if self._shown != self.text():
            self.setText(self._shown)
            self.setCursorPosition(0)

    def _commit(self) -> None:
        """Only what was changed in the text is set, so that other values keep their types."""
        if self.isModified():
            self.setModified(False)
            change = difference(_parsed(self._shown), _parsed(self.text()))
            with self._session.document.editing("Set attributes") as editor:
                for number, row in self._rows.items():
                    sample = row if self.from_here.isChecked() else None
                    for name, value in change.items():
                        editor.set_attribute(number, name, value, sample=sample)
        self.clearFocus()
