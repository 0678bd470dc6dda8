"""The Align tab's table of what each method gets wrong, in a signal's own units."""

from __future__ import annotations

from functools import partial

import numpy as np
from PySide6.QtWidgets import QGridLayout, QWidget

from hfcore.errors import HyperframeError
from hfcore.model.coverage import Coverage
from hfcore.sync.interpolation_cost import COMPARED, Cost, Error, interpolation_cost, quantities
from hfcore.timing.units import span_text
from hfviewer.state.session import Session
from hfviewer.state.workers import LatestRequest
from hfviewer.widgets.basic import RIGHT, Elided, column, label, row, set_role, tip
from hfviewer.widgets.fields import Choice

_METHOD = "RMS error, found by leaving out real samples and aligning the rest."
_BOUND = "≤ marks an upper bound: a left-out sample is farther from the others than those frames."


def _text(error: Error) -> str:
    if error.rms is None:
        return "?"
    digits = np.format_float_positional(error.rms, 2, fractional=False, trim="-")
    number = digits if error.rms == 0 or 1e-5 <= error.rms < 1e6 else f"{error.rms:.1e}"
    return f"≤ {number}" if error.is_bound and error.rms else number


def _remarks(cost: Cost) -> str:
    errors = [*cost.of_frames.values(), *cost.at_limit.values()]
    lines = [_METHOD]
    if any(error.is_bound and error.rms for error in errors):
        lines.append(_BOUND)
    reasons = dict.fromkeys(error.reason for error in errors if error.reason)
    return " ".join([*(f"Cannot tell, because {reason}." for reason in reasons), *lines])


class CostTable(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._document = session.document
        self._request = LatestRequest(session.workers, self._show, self._show_problem)
        self._subject: tuple[Coverage, str] | None = None
        self._asked_for: object = None
        self.cost: Cost | None = None
        self.quantity = Choice(lambda _: self._ask())
        self.quantity.setAccessibleName("Error of")
        self.methods = {method: label(method) for method in COMPARED}
        self.cells = {method: (Elided("", RIGHT), Elided("", RIGHT)) for method in COMPARED}
        self.limit = Elided("muted", RIGHT)
        self.remarks = label(role="muted", wrap=True)
        frames = Elided("muted", RIGHT)
        frames.setText("These frames")
        frames.setToolTip(tip("Over the frames that each method admits at this tolerance"))
        self.limit.setToolTip(tip("For a frame in a gap, this far from a sample on both sides"))
        grid = QGridLayout()
        grid.setVerticalSpacing(3)
        grid.addWidget(frames, 0, 1)
        grid.addWidget(self.limit, 0, 2)
        for at, method in enumerate(COMPARED, 1):
            for place, widget in enumerate((self.methods[method], *self.cells[method])):
                grid.addWidget(widget, at, place)
                grid.setColumnStretch(place, 1)
        heading = row(label("Error of", "heading"), self.quantity)
        heading.setStretchFactor(self.quantity, 1)
        self.setLayout(column(heading, grid, self.remarks, margins=(0, 6, 0, 0), spacing=5))

    def show_channel(self, coverage: Coverage, name: str) -> None:
        """It hides for a channel that cannot be interpolated."""
        found = quantities(self._document.frame.channels[name])
        self.setVisible(bool(found))
        self._subject = coverage, name
        titles = [f"{each.name} ({each.unit})" if each.unit else each.name for each in found]
        self.quantity.offer(list(zip(titles, found, strict=True)))
        for method, title in self.methods.items():
            set_role(title, "heading" if method == coverage.rules[name].method else "field")
        if found:
            self._ask()

    def _ask(self) -> None:
        assert self._subject
        coverage, name = self._subject
        channel, quantity = self._document.frame.channels[name], self.quantity.value()
        if self._asked_for != (coverage, name, quantity):
            self._asked_for = coverage, name, quantity
            self._request.ask(partial(interpolation_cost, channel, name, coverage, quantity))
        is_rotation = len(quantity.columns) == 4
        self.methods["linear"].setText("linear (slerp)" if is_rotation else "linear")

    def _show(self, cost: Cost) -> None:
        self.cost = cost
        self.limit.setText(f"At {span_text(cost.limit_ns)}")
        for method, (of_frames, at_limit) in self.cells.items():
            of_frames.setText(_text(cost.of_frames[method]))
            at_limit.setText(_text(cost.at_limit[method]))
        self.remarks.setText(_remarks(cost))

    def _show_problem(self, error: HyperframeError) -> None:
        unknown = dict.fromkeys(COMPARED, Error(None))
        self._show(Cost(unknown, unknown, 0))
        self.limit.setText("")
        self.remarks.setText(f"Cannot tell, because its samples cannot be read. {error}")
