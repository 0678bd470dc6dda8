"""Input fields. They ignore the mouse wheel, so that scrolling past one does not change it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, cast

from PySide6.QtCore import QLocale, Qt
from PySide6.QtGui import QStandardItemModel, QValidator, QWheelEvent
from PySide6.QtWidgets import QComboBox, QDialog, QDoubleSpinBox, QLineEdit, QSlider, QWidget

from hfcore.errors import HyperframeError
from hfcore.timing.units import limit_ns, span_text

NO_LIMIT = "no limit"


def plain_number(text: str) -> str:
    """A typed number with a decimal point and an ASCII minus."""
    return text.replace(",", ".").replace("−", "-")


class Choice(QComboBox):
    """A combo box that reports only what the user picks or types."""

    def __init__(
        self, picked: Callable[[Any], object] | None = None, editable: bool = False
    ) -> None:
        super().__init__(editable=editable, minimumContentsLength=6, maxVisibleItems=25)
        self._picked = picked
        self._items = list[tuple[str, Any]]()
        self._shown = ""
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.activated.connect(self._report)
        if line := self.lineEdit():
            line.editingFinished.connect(self._typed)
            # Completing would turn "turn" into "turn left", and swap selected text on Enter.
            self.setCompleter(None)  # type: ignore[arg-type]

    def showPopup(self) -> None:
        # Qt turns the scroll bar off for the style's own kind of list, which the theme replaces.
        self.view().setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        super().showPopup()

    def offer(self, items: Sequence[str | tuple[str, Any]], current: Any = None) -> None:
        """Set the items: texts or (text, value) pairs.

        Without `current`, the selection is kept if it is still offered.
        """
        pairs = [(item, item) if isinstance(item, str) else item for item in items]
        current = self.value() if current is None else current
        if pairs != self._items:
            self._items = pairs
            self.clear()
            self.addItems([text for text, _ in pairs])
        values = [value for _, value in pairs]
        if self.isEditable() and self.hasFocus() and self.currentText() != self._shown:
            return
        self.setCurrentIndex(values.index(current) if current in values else 0)
        if self.isEditable() and current and current not in values:
            self.setEditText(str(current))
        self._shown = self.currentText()
        if line := self.lineEdit():
            line.setCursorPosition(0)

    def start_typing(self) -> None:
        """Take the focus, so that what is typed replaces the text."""
        self.setFocus()
        if line := self.lineEdit():
            line.selectAll()

    def disable(self, values: Sequence[Any]) -> None:
        """These items stay listed, but cannot be picked."""
        model = cast(QStandardItemModel, self.model())
        for at, (_, value) in enumerate(self._items):
            model.item(at).setEnabled(value not in values)

    def value(self) -> Any:
        at = self.currentIndex()
        if self.isEditable() and self.currentText() != self.itemText(at):
            return dict(self._items).get(self.currentText(), self.currentText().strip())
        return self._items[at][1] if at >= 0 else None

    def _typed(self) -> None:
        if self.currentText() != self._shown:
            self._report()

    def _report(self) -> None:
        self._shown = self.currentText()
        if not isinstance(self.window(), QDialog):
            self.clearFocus()  # Single-letter keys belong to the window again.
        if self._picked:
            self._picked(self.value())

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class Number(QDoubleSpinBox):
    def __init__(self, suffix: str, decimals: int, most: float) -> None:
        super().__init__(suffix=suffix, decimals=decimals, minimum=-most, maximum=most)
        self.setKeyboardTracking(False)
        self.setLocale(QLocale.c())
        self.setMinimumWidth(80)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.editingFinished.connect(self.clearFocus)

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        # Qt would take a decimal comma for a thousands separator, and read 3,5 as 35.
        return super().validate(plain_number(text), position)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class Slider(QSlider):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


def finish_typing(window: QWidget) -> None:
    """Commit the text that is being typed, as Enter would."""
    field = window.focusWidget()
    if isinstance(field, QLineEdit | Number) or (isinstance(field, Choice) and field.isEditable()):
        field.clearFocus()


def tolerance_text(tolerance_ns: int | None) -> str:
    return NO_LIMIT if tolerance_ns is None else span_text(tolerance_ns)


def typed_tolerance(text: str) -> int | None:
    """Parse a tolerance. A bare number means milliseconds, the unit that the window shows."""
    text = plain_number(text.strip())
    if text in (NO_LIMIT, ""):
        return None
    try:
        return limit_ns(f"{text}ms" if text[-1].isdigit() else text, "")
    except HyperframeError:
        raise HyperframeError(
            f"{text!r} is not a tolerance. Write 20 ms, 1.5 s or {NO_LIMIT}."
        ) from None
