"""The Align tab: target, methods, tolerance, and what they do to the frames."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QCheckBox, QLineEdit

from hfcore.errors import HyperframeError
from hfcore.model.coverage import Coverage
from hfcore.model.rules import methods_for
from hfcore.model.short_names import short_names
from hfcore.timing.units import LIMIT_NS, SECOND, counted, span_text
from hfviewer.inspector.cost import CostTable
from hfviewer.inspector.tab import Tab
from hfviewer.render.ticks import log_time_ticks, percent_ticks
from hfviewer.state.session import Session
from hfviewer.state.workers import LatestRequest
from hfviewer.widgets.basic import (
    RIGHT,
    Elided,
    action_button,
    button,
    column,
    form,
    framed,
    label,
    quietly,
    row,
    tip,
)
from hfviewer.widgets.chart import Chart
from hfviewer.widgets.chart_data import Plot, Series, histogram
from hfviewer.widgets.fields import NO_LIMIT, Choice, Slider, tolerance_text, typed_tolerance
from hfviewer.widgets.theme import channel_colour, colours

_DECADES = (5, 10)
"""The slider runs from 0.1 ms to 10 s; its last step is "no limit"."""
_USUAL_DECADES = (-3, 0)
"""The coverage chart spans 1 ms to 1 s, and more if the tolerance lies outside."""
_LOWEST_DECADE = -6
_DECADES_IN_SECOND = 9
_POINTS = 800
_MOST_CURVES = 3
_STEPS = 40
_TOP = (_DECADES[1] - _DECADES[0]) * _STEPS + 1
_ROWS = 4
_SHARED = "same as above"


def _round_tolerance(decades: float) -> int:
    """Ten to the power of `decades` nanoseconds, to two significant digits."""
    return round(float(f"{10**decades:.2g}"))


def _tolerance_at(position: int) -> int | None:
    return None if position >= _TOP else _round_tolerance(_DECADES[0] + position / _STEPS)


def _plots(
    coverage: Coverage, shown: dict[str, tuple[str, QColor]], detail: str
) -> tuple[Plot, Plot, str]:
    """`shown` has the short name and the colour of each channel that gets a curve."""
    limit = coverage.settings.tolerance_ns
    marker = None if limit is None else math.log10(max(limit, 1) / SECOND)
    shown_decades = [*_USUAL_DECADES, *([] if marker is None else [marker])]
    low = max(math.floor(min(shown_decades)), _LOWEST_DECADE)
    # Every tolerance that a click can set is a point of the curves, and so is the present one.
    decades = np.linspace(low, math.ceil(max(shown_decades)), _POINTS) + _DECADES_IN_SECOND
    tolerances = np.unique([*map(_round_tolerance, decades), max(limit or SECOND, 1)])
    tolerances = np.minimum(tolerances, LIMIT_NS).astype(np.int64)
    x = np.log10(tolerances / SECOND)
    complete = coverage.complete_curve(tolerances) / max(coverage.candidates, 1)
    series = [Series(x, complete, QColor(colours.text), "complete", "wide")] if shown else []
    series += [
        Series(x, coverage.curve(name, tolerances), colour, title)
        for name, (title, colour) in shown.items()
    ]
    curves = Plot(
        series,
        x_ticks=log_time_ticks,
        y_ticks=percent_ticks,
        y_range=(0, 1),
        marker=marker,
        caption="" if series else "No other channel to align",
    )
    spread = Plot()
    if detail:
        errors = coverage.found[detail].match.error_ns[coverage.valid[detail]]
        spread = histogram(errors, shown[detail][1], "No frame has a sample")
    return curves, spread, _missing_summary(coverage)


def _missing_summary(coverage: Coverage) -> str:
    lacking = sorted(coverage.lacking().items(), key=lambda item: -item[1])
    parts = [f"{count:,} {'lacks' if count == 1 else 'lack'} {name}" for name, count in lacking[:3]]
    if len(lacking) > 3:
        parts.append(f"{len(lacking) - 3} more channels have missing samples")
    excluded = len(coverage.excluded) - coverage.candidates
    if excluded > 0:
        parts.append(f"{excluded:,} excluded")
    return " · ".join([*parts, f"worst time error {span_text(coverage.worst_error_ns())}"])


class AlignTab(Tab):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__(session, session.document.coverage_changed)
        self._plotter = LatestRequest(session.workers, self._plotted)
        self._plotted_for: object = None
        self._short = short_names(self.document.sensors)
        self.document.opened.connect(self._opened)
        self._detail = ""
        self._names = list[str]()
        self._series = object()
        self.target = Choice(self._set_target, editable=True)
        self.target.setToolTip("A channel, or type a rate (30Hz) or a step (10ms)")
        self._form = form(("Target", self.target))
        self.methods = [Choice(partial(self._set_method, at)) for at in range(_ROWS)]
        self._titles = [Elided("field") for _ in self.methods]
        for title, choice in zip(self._titles, self.methods, strict=True):
            title.setFixedSize(104, 26)
            self._form.addRow(title, choice)
        self.tolerance = QLineEdit(alignment=RIGHT)
        self.tolerance.setMaximumWidth(84)
        self.tolerance.editingFinished.connect(self._tolerance_typed)
        self.slider = Slider(Qt.Orientation.Horizontal)
        self.slider.setMaximum(_TOP)
        self.slider.setAccessibleName("Tolerance")
        self.slider.valueChanged.connect(
            lambda at: self.document.change_settings(self._series, tolerance_ns=_tolerance_at(at))
        )
        self.slider.sliderPressed.connect(lambda: setattr(self, "_series", object()))
        self.curves, self.spread = Chart(124), Chart(92)
        self.curves.clicked.connect(self._curve_clicked)
        self.curves.setCursor(Qt.CursorShape.PointingHandCursor)
        self.curves.setToolTip(tip("Click to set the tolerance"))
        self.cost = CostTable(session)
        self.complete = label(role="figure", wrap=True)
        self.lacking = label(role="muted", wrap=True)
        self.channel = Choice(lambda name: session.selection.set(channel=name))
        self.own_tolerance = Choice(self._set_own_tolerance, editable=True)
        self.required = QCheckBox("Required for a complete frame")
        self.required.clicked.connect(self._set_required)
        self.plot_error = button("Plot the time error", self._plot_time_error)
        own = form(("Channel", self.channel), ("Own tolerance", self.own_tolerance))
        self._details = framed(
            column(
                8,
                own,
                self.required,
                2,
                row(label("Time errors", "heading"), None, self.plot_error),
                self.spread,
                self.cost,
            )
        )
        self.setLayout(
            column(
                self._form,
                row(label("Tolerance", "field"), None, self.tolerance),
                self.slider,
                self.complete,
                self.lacking,
                row(action_button(actions["suggest"]), action_button(actions["next_missing"])),
                2,
                label("Complete frames against tolerance", "heading"),
                self.curves,
                self._details,
                None,
                margins=(0, 8, 6, 0),
                spacing=5,
            )
        )

    def _opened(self) -> None:
        self._plotted_for = None
        self._short = short_names(self.document.sensors)

    def _set_required(self, required: bool) -> None:
        settings, name = self.document.settings, self._detail
        own = dict(settings.tolerances_ns)
        # Without a limit every frame has a sample, so requiring the channel would change nothing.
        if required and name in own and own[name] is None:
            del own[name]
        self.document.change_settings(
            required={**settings.required, name: required}, tolerances_ns=own
        )

    def _plot_time_error(self) -> None:
        # The target may be selected, and then the tab shows another channel.
        self.session.selection.set(channel=self._detail)
        self.session.commands.run("plot_time_error")

    def _curve_clicked(self, x: float) -> None:
        plotted = self.curves.plot.drawable[0].x
        nearest = plotted[np.abs(plotted - x).argmin()]
        self.document.change_settings(tolerance_ns=_round_tolerance(nearest + _DECADES_IN_SECOND))

    def _set_method(self, at: int, method: str) -> None:
        methods = {**self.document.settings.methods, self._names[at]: method}
        self.document.change_settings(methods=methods)

    def _set_target(self, target: str) -> None:
        self.document.change_settings(target=target)
        self.outdated()

    def _tolerance_typed(self) -> None:
        if self.tolerance.isModified():
            self.tolerance.setModified(False)
            try:
                self.document.change_settings(tolerance_ns=typed_tolerance(self.tolerance.text()))
            except HyperframeError as error:
                self.document.refused.emit(str(error))
        self.tolerance.clearFocus()
        self.outdated()

    def _set_own_tolerance(self, text: str) -> None:
        others = {
            n: t for n, t in self.document.settings.tolerances_ns.items() if n != self._detail
        }
        try:
            own = {} if text in (_SHARED, "") else {self._detail: typed_tolerance(text)}
            self.document.change_settings(tolerances_ns=others | own)
        except HyperframeError as error:
            self.document.refused.emit(str(error))
        self.outdated()

    def refresh(self) -> None:
        coverage = self.document.coverage
        settings = self.document.settings
        channels = self.document.sensors
        self.target.offer(
            [n for n, ch in channels.items() if len(ch)],
            settings.target or (coverage and coverage.target),
        )
        if not self.tolerance.isModified():
            self.tolerance.setText(tolerance_text(settings.tolerance_ns))
        if _tolerance_at(self.slider.value()) != settings.tolerance_ns:
            limit = settings.tolerance_ns
            with quietly(self.slider):
                self.slider.setValue(
                    _TOP
                    if limit is None
                    else min(round((math.log10(max(limit, 1)) - _DECADES[0]) * _STEPS), _TOP - 1)
                )
        rules = coverage.rules if coverage else {}
        chosen = self.session.selection.now.channel
        names = sorted(
            (n for n in rules if n in channels),
            key=lambda n: (not rules[n].required, n not in self.session.selection.shown_channels),
        )
        if chosen in names:
            self._detail = chosen
        elif self._detail not in names:
            self._detail = next(iter(names), "")
        first = set(
            names[:_ROWS] if self._detail in names[:_ROWS] else [*names[: _ROWS - 1], self._detail]
        )
        self._names = [name for name in channels if name in first]
        for at, (title, choice) in enumerate(zip(self._titles, self.methods, strict=True)):
            self._form.setRowVisible(choice, at < len(self._names))
            for name in self._names[at : at + 1]:
                title.setText(self._short.get(name, name))
                rule = rules[name]
                extra = (
                    ""
                    if rule.tolerance_ns == settings.tolerance_ns
                    else f" · {tolerance_text(rule.tolerance_ns)}"
                )
                choice.offer(
                    [
                        (m + extra if m == rule.method else m, m)
                        for m in methods_for(channels[name])
                    ],
                    rule.method,
                )
        self._details.setVisible(bool(self._detail))
        if coverage is None:
            self.complete.setText("" if self.document.coverage_problem else "Matching…")
            self.lacking.setText(self.document.coverage_problem)
            self.curves.show_plot(Plot())
            self._plotted_for = None
            return
        if self._detail:
            self.channel.offer(
                [(self._short.get(n, n), n) for n in channels if n in rules], self._detail
            )
            own = (
                tolerance_text(settings.tolerances_ns[self._detail])
                if self._detail in settings.tolerances_ns
                else _SHARED
            )
            self.own_tolerance.offer([_SHARED, NO_LIMIT, "5 ms", "20 ms", "100 ms"], own)
            self.required.setChecked(rules[self._detail].required)
            self.cost.show_channel(coverage, self._detail)
        self.complete.setText(
            f"{np.count_nonzero(coverage.complete):,} of "
            f"{counted(coverage.candidates, 'frame')} complete"
        )
        detail = self._detail
        others = [n for n in self._names if rules[n].required and n != detail]
        curved = [detail, *others][:_MOST_CURVES] if detail else []
        shown = {n: (self._short.get(n, n), channel_colour(list(channels), n)) for n in curved}
        if self._plotted_for != (coverage, shown, detail):
            self._plotted_for = (coverage, shown, detail)
            self._plotter.ask(lambda: _plots(coverage, shown, detail))

    def _plotted(self, result: tuple[Plot, Plot, str]) -> None:
        self.curves.show_plot(result[0])
        self.spread.show_plot(result[1])
        self.lacking.setText(result[2])
