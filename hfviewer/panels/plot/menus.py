"""The entries of a plot's menu: for the curve and the row under the pointer, and for the plot."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QMenu

from hfviewer.panels.plot import rows
from hfviewer.panels.plot.legend import full_name
from hfviewer.panels.plot.model import PlotModel
from hfviewer.state.plots import TIME_ERROR, Field, Row
from hfviewer.widgets.basic import add_checkable, literal
from hfviewer.widgets.derive_menu import add_derive_menu, inputs_of

_STYLES = {"Automatic": "", "Line": "line", "Steps": "steps", "Dots": "dots"}


def add_switch(menu: QMenu, text: str, on: bool, switch: Callable[[bool], object]) -> None:
    add_checkable(menu, text, on, lambda: switch(not on))


def add_curve_entries(menu: QMenu, plot: PlotModel, at: int, entry: int) -> None:
    row = plot.rows[at]
    curve = row.curves[entry]

    def change(name: str, value: object) -> None:
        plot.set_rows(rows.with_curve(plot.rows, at, entry, **{name: value}))

    def own_row() -> None:
        plot.set_rows(rows.moved_curve(plot.rows, at, entry, rows.Place(at + 1, False), plot.unit))

    add_switch(menu, "Show", not curve.hidden, lambda shown: change("hidden", not shown))
    menu.addAction("Remove", lambda: plot.set_rows(rows.without_curve(plot.rows, at, entry)))
    if len(row.curves) > 1:
        menu.addAction("Solo", lambda: plot.set_rows(rows.soloed(plot.rows, at, entry)))
        add_switch(menu, "On the right axis", curve.on_right, partial(change, "on_right"))
        menu.addAction("Move to a row of its own", own_row)
    if not row.spectrogram:
        styles = menu.addMenu("Draw as")
        for text, style in _STYLES.items():
            add_checkable(styles, text, curve.style == style, partial(change, "style", style))
    if row.takes_curves:
        below = rows.Place(at + 1, False)
        menu.addAction("Spectrogram", lambda: plot.add([Row.of([curve.field], True)], below))
        add_derive_menu(menu, plot.session, inputs_of([curve.field]))


def add_row_entries(menu: QMenu, plot: PlotModel, at: int) -> None:
    row = plot.rows[at]
    curves = menu.addMenu("Curves")
    for entry, field in enumerate(row.fields):
        add_curve_entries(curves.addMenu(literal(full_name(field))), plot, at, entry)
    if row.takes_curves:
        shown = [curve.field for curve in row.curves if not curve.hidden]
        add_derive_menu(menu, plot.session, inputs_of(shown))
    name = row.fields[0].channel
    if row.fields[0].kind != TIME_ERROR:
        errors, below = Row.of([Field(name, kind=TIME_ERROR)]), rows.Place(at + 1, False)
        menu.addAction(literal(f"Time error of {name}"), lambda: plot.add([errors], below))
    if len(plot.rows) > 1:
        menu.addAction("Keep only this row", lambda: plot.set_rows((row,)))
    menu.addAction("Remove this row", lambda: plot.set_rows(rows.changed(plot.rows, at, curves=())))
    menu.addSeparator()


def add_plot_entries(menu: QMenu, plot: PlotModel) -> None:
    link = plot.session.time_link

    def show_aligned(shown: bool) -> None:
        plot.show_aligned = shown
        plot.changed.emit()

    menu.addAction("Fit", plot.fit)
    add_switch(menu, "Two cursors", bool(plot.cursors), lambda _: plot.toggle_cursors())
    add_switch(menu, "Aligned values over the raw", plot.show_aligned, show_aligned)
    add_switch(menu, "Link time to the other plots", plot.linked, plot.link)
    add_switch(menu, "Link the plots' time to the timeline", link.with_timeline, link.link_timeline)
    menu.addAction("Remove all rows", lambda: plot.set_rows(()))
    menu.addSeparator()
