"""The form for a derived signal, built from the engine's table of operations."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from hfcore.errors import HyperframeError
from hfcore.model.channel import is_table
from hfcore.model.derived import OPERATIONS, Parameter, suggested_parameters
from hfcore.model.frame import Hyperframe
from hfviewer.widgets.basic import button, column, form, label, row
from hfviewer.widgets.derive_menu import Inputs
from hfviewer.widgets.fields import Choice, plain_number

Derive = Callable[[str, Inputs, Mapping[str, Any], str], None]
"""Takes the operation, its inputs and parameters, and a name, which may be empty."""
_MOST_COLUMNS = 300


class DeriveDialog(QDialog):
    """It stays open, and says why, if the signal cannot be derived."""

    def __init__(
        self, parent: QWidget, frame: Hyperframe, derive: Derive, operation: str, inputs: Inputs
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Derive a signal")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._frame = frame
        self._derive = derive
        self._inputs = inputs
        signals = [name for name, channel in frame.channels.items() if is_table(channel)]
        self._signals = list(dict.fromkeys([*signals, *inputs]))
        self.operation = Choice(lambda _: self._show_parameters())
        self.operation.offer([(each.title, name) for name, each in OPERATIONS.items()], operation)
        self.channel = Choice(lambda _: self._channel_picked())
        self.channel.offer(self._signals, next(iter(inputs), None))
        self.columns = Choice()
        self._offer_columns(self.columns, self.channel.value(), "All")
        self.name = QLineEdit(placeholderText="A name is suggested if this is empty")
        self.parameters: dict[str, Choice | QLineEdit] = {}
        self.problem = label(role="warning", wrap=True)
        self.buttons = {
            "Derive": button("Derive", self._accept, "primary"),
            "Cancel": button("Cancel", self.reject),
        }
        self.buttons["Derive"].setDefault(True)
        self._form = form(
            ("Operation", self.operation),
            ("Channel", self.channel),
            ("Columns", self.columns),
            ("Name", self.name),
            label_width=130,
        )
        self.setLayout(
            column(
                label("Derive a signal", "figure"),
                self._form,
                self.problem,
                None,
                row(None, *reversed(self.buttons.values())),
                margins=[18] * 4,
                spacing=10,
            )
        )
        self.setMinimumWidth(460)
        self._show_parameters()
        self.open()

    @property
    def _for_each_input(self) -> bool:
        """Whether several channels were selected, which each get a signal of their own."""
        return len(self._inputs) > 1 and OPERATIONS[self.operation.value()].inputs == 1

    def _offer_columns(self, choice: Choice, name: str, whole: str) -> None:
        channel, given = self._frame.channels[name], self._inputs.get(name)
        items: list[tuple[str, Any]] = [(whole, ())]
        items += [(group, tuple(members)) for group, members in channel.groups.items()]
        items += [(each, (each,)) for each in channel.columns[:_MOST_COLUMNS]]
        if given and tuple(given) not in [value for _, value in items]:
            items.insert(1, (", ".join(given), tuple(given)))
        choice.offer(items, tuple(given or ()))

    def _channel_picked(self) -> None:
        self._offer_columns(self.columns, self.channel.value(), "All")
        self._show_parameters()

    def _show_parameters(self) -> None:
        for field in self.parameters.values():
            self._form.removeRow(field)
        self.parameters = {}
        operation = self.operation.value()
        values = suggested_parameters(operation, self._frame.channels[self.channel.value()])
        for parameter in OPERATIONS[operation].parameters:
            field = self.parameters[parameter.name] = self._field(parameter, values[parameter.name])
            title = f"{parameter.label} ({parameter.unit})" if parameter.unit else parameter.label
            self._form.insertRow(self._form.rowCount() - 1, label(title, "field"), field)
        for each in (self.channel, self.columns, self.name):
            self._form.setRowVisible(each, not self._for_each_input)
        self.problem.clear()
        self.adjustSize()
        lines = [f for f in self.parameters.values() if isinstance(f, QLineEdit) and f.text()]
        if lines:
            lines[0].setFocus()
            lines[0].selectAll()

    def _field(self, parameter: Parameter, value: Any) -> Choice | QLineEdit:
        if parameter.kind == "number":
            return QLineEdit("" if value is None else f"{value:g}")
        if parameter.kind == "text":
            return QLineEdit(value or "")
        if parameter.kind == "channel":
            choice = Choice(lambda _: self._offer_other_columns())
            others = [n for n in [*self._inputs, *self._signals] if n != self.channel.value()]
            choice.offer(self._signals, next(iter(others), None))
            return choice
        choice = Choice()
        if parameter.kind == "columns":
            self._offer_other_columns(choice)
        else:
            unset = [("As the names say", None)] if parameter.default is None else []
            choice.offer([*unset, *parameter.choices], value)
        return choice

    def _offer_other_columns(self, choice: Choice | None = None) -> None:
        other, columns = self.parameters["other"], choice or self.parameters["other_columns"]
        assert isinstance(other, Choice) and isinstance(columns, Choice)
        self._offer_columns(columns, other.value(), "Those that match")

    def _value(self, parameter: Parameter) -> Any:
        field = self.parameters[parameter.name]
        if isinstance(field, Choice):
            return field.value() or None
        text = field.text().strip()
        if parameter.kind == "text" or not text:
            return text or None
        try:
            return float(plain_number(text))
        except ValueError:
            raise HyperframeError(f"{parameter.label}: {text!r} is not a number.") from None

    def _accept(self) -> None:
        operation = self.operation.value()
        picked: Inputs = {self.channel.value(): list(self.columns.value()) or None}
        inputs = self._inputs if self._for_each_input else picked
        name = "" if self._for_each_input else self.name.text().strip()
        try:
            values = {each.name: self._value(each) for each in OPERATIONS[operation].parameters}
            self._derive(operation, inputs, values, name)
        except HyperframeError as error:
            self.problem.setText(str(error))
            self.adjustSize()
        else:
            self.accept()
