"""Questions and messages. None of them blocks: the answer comes through a callback."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QWidget

from hfviewer.widgets.basic import Part, button, column, label, row, scrolling
from hfviewer.widgets.fields import Choice
from hfviewer.widgets.flags import without_flags

Answer = Callable[[], object] | None
_TEXT_WIDTH = 420
_TALLEST_TEXT = 420
"""Taller text scrolls, so that the buttons stay on a screen of 720 pixels."""


class Prompt(QDialog):
    """A dialog with text, widgets and buttons.

    The first button is the default, and Esc closes it without an answer.
    """

    def __init__(
        self, parent: QWidget, title: str, text: str, answers: Mapping[str, Answer], *parts: Part
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.message = label(text, wrap=True)
        self.message.setMinimumWidth(_TEXT_WIDTH)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.buttons = {
            name: button(name, partial(self._answer, answer), "" if at else "primary")
            for at, (name, answer) in enumerate(answers.items())
        }
        first = next(iter(self.buttons.values()))
        first.setDefault(True)
        buttons = row(None, *reversed(self.buttons.values()))
        self.setLayout(
            column(
                label(title, "figure", wrap=True),
                self._fitted_message(),
                *parts,
                4,
                buttons,
                margins=[18] * 4,
                spacing=10,
            )
        )
        first.setFocus()
        self.resize(self.sizeHint().width(), self.heightForWidth(self.sizeHint().width()))
        self.open()

    def _fitted_message(self) -> QWidget:
        if self.message.heightForWidth(_TEXT_WIDTH) <= _TALLEST_TEXT:
            return self.message
        area = scrolling(self.message)
        area.setFixedSize(_TEXT_WIDTH * 3 // 2, _TALLEST_TEXT)
        return area

    def _answer(self, answer: Answer) -> None:
        self.accept()
        if answer:
            answer()


def tell(parent: QWidget, title: str, text: object) -> None:
    Prompt(parent, title, without_flags(text), {"OK": None})


def ask_text(
    parent: QWidget,
    title: str,
    text: str,
    then: Callable[[str], object],
    choices: Sequence[str] = (),
    current: str = "",
) -> None:
    field = Choice(editable=True)
    field.offer(choices)
    field.setEditText(current)

    def answer() -> None:
        if field.currentText().strip():
            then(field.currentText().strip())

    Prompt(parent, title, text, {"OK": answer, "Cancel": None}, field)
    field.start_typing()


def ask_path(
    parent: QWidget,
    title: str,
    mode: str,
    then: Callable[[list[Path]], object],
    start: object = "",
    filters: str = "",
) -> None:
    """`mode` is `files`, `file`, `folder` or `save`."""
    dialog = QFileDialog(parent, title, str(start), filters)
    modes = QFileDialog.FileMode
    dialog.setFileMode(
        {"files": modes.ExistingFiles, "file": modes.ExistingFile, "folder": modes.Directory}.get(
            mode, modes.AnyFile
        )
    )
    if mode == "save":
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        if suffix := re.search(r"\*\.([\w.]+)", filters):
            dialog.setDefaultSuffix(suffix[1])
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.accepted.connect(lambda: then([Path(name) for name in dialog.selectedFiles()]))
    dialog.open()
