"""Commands that make curves: derived signals, comparisons and time errors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QWidget

from hfcore.errors import HyperframeError, Progress
from hfcore.model.channel import is_table
from hfcore.model.column_sets import column_names
from hfcore.model.derived import suggested_name, suggested_parameters
from hfcore.model.derived.defining import unused_name
from hfviewer.commands import Commands
from hfviewer.state.plots import (
    COLUMN,
    MESSAGE,
    TIME_ERROR,
    Field,
    Row,
    Target,
    channel_rows,
    joint_row,
)
from hfviewer.state.session import Session
from hfviewer.widgets.derive_menu import Inputs, needs_form

if TYPE_CHECKING:
    from hfcore.sync.latency.joints import ComparedJoints


class SignalCommands(Commands):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window, session)
        session.plot_wanted.connect(self._plot_field)
        session.derive_wanted.connect(self._derive_wanted)
        session.compare_wanted.connect(self._compare)

    def _plot(self, rows: Sequence[Row], target: Target = Target.CURRENT_PLOT) -> None:
        self.session.rows_wanted.emit(rows, target)

    def _plot_field(self, channel: str, path: str) -> None:
        kind = COLUMN if path in column_names(self.document.frame.channels[channel]) else MESSAGE
        self._plot([Row.of([Field(channel, path, kind)])])

    def do_plot_time_error(self) -> None:
        if name := self.selection.now.channel:
            self._plot([Row.of([Field(name, kind=TIME_ERROR)])])

    def do_derive(self) -> None:
        from hfviewer.dialogs.derive import DeriveDialog

        signals = [name for name, ch in self.document.frame.channels.items() if is_table(ch)]
        if not signals:
            self.session.said.emit("This recording has no signal to derive one from.")
            return
        chosen = self.selection.now.channel
        inputs: Inputs = {chosen if chosen in signals else signals[0]: None}
        DeriveDialog(self.window, self.document.frame, self._derive, "filter", inputs)

    def _derive_wanted(self, operation: str, inputs: Inputs) -> None:
        from hfviewer.dialogs.derive import DeriveDialog

        frame, problem = self.document.frame, ""
        if not needs_form(operation):
            usual = suggested_parameters(operation, frame.channels[next(iter(inputs))])
            try:
                self._derive(operation, inputs, usual, "")
                return
            except HyperframeError as error:
                problem = str(error)
        DeriveDialog(self.window, frame, self._derive, operation, inputs).problem.setText(problem)

    def _derive(
        self, operation: str, inputs: Inputs, parameters: Mapping[str, Any], name: str
    ) -> None:
        """Derive a signal from each input, as one undo step, and plot them together."""
        editor, before = self.document.editor, self.document.frame
        if name in before.channels:
            raise HyperframeError(f"There is a channel {name!r} already. Choose another name.")
        names = []
        with editor.history.one_step("Derive signal"):
            for channel, columns in inputs.items():
                new = name or suggested_name(before, operation, channel, columns, **parameters)
                if len(inputs) > 1 and channel not in new:
                    new = f"{new} of {self.document.short_name(channel)}"
                names.append(unused_name(new, editor.frame.channels))
                editor.derive(names[-1], operation, channel, columns, **parameters)
        rows = [row for new in names for row in channel_rows(new, editor.frame.channels[new])]
        if len(names) > 1 and all(len(row.curves) == 1 for row in rows):
            rows = [Row.of([row.fields[0] for row in rows])]
        self._plot(rows)

    def _compare(self, first: str, second: str, only: Sequence[Field]) -> None:
        """A row for each joint, or for the joints of the `only` fields."""
        frame = self.document.frame

        def work(progress: Progress) -> ComparedJoints:
            from hfcore.sync.latency.joints import compared_joints

            return compared_joints(frame, first, second)

        def done(found: ComparedJoints) -> None:
            rows = [joint_row(found.command, found.state, columns) for columns in found.columns]
            rows = [row for row in rows if not only or set(only) & set(row.fields)]
            if rows:
                self.session.said.emit(f"The columns were paired by {found.by}.")
                self._plot(rows, Target.CURRENT_PLOT if only else Target.NEW_PLOT)
            else:
                self.session.said.emit("The other channel has no column that matches it.")

        self.workers.task("Comparing", work, done)
