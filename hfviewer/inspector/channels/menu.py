"""The menu for what is selected in the channel tree."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QMenu

from hfcore.model.channel import is_table
from hfviewer.inspector.channels import nodes
from hfviewer.inspector.channels.nodes import Node
from hfviewer.state.plots import TIME_ERROR, Field, Row, Target
from hfviewer.state.session import Session
from hfviewer.widgets.basic import literal
from hfviewer.widgets.derive_menu import add_derive_menu, inputs_of


def fill_menu(menu: QMenu, session: Session, chosen: Sequence[Node]) -> None:
    channels = session.document.frame.channels
    chosen = [node for node in chosen if node.channel in channels]
    whole = [node.channel for node in chosen if node.kind == nodes.CHANNEL]
    rows = nodes.rows_of(chosen, channels)
    fields = [field for row in rows for field in row.fields]

    def offer(text: str, rows: Sequence[Row], target: Target = Target.CURRENT_PLOT) -> None:
        menu.addAction(text, partial(session.rows_wanted.emit, rows, target))

    if rows:
        offer("Add to the plot", rows)
        offer("Plot only this", rows, Target.EMPTIED_PLOT)
        offer("Plot in a new panel", rows, Target.NEW_PLOT)
    if len(rows) > 1 and len(chosen) > 1:
        offer("Add to the plot, in one row", [Row.of(fields)])
    if len(fields) == 1:
        offer("Spectrogram", [Row.of(fields, spectrogram=True)])
    if whole:
        offer("Time error", [Row.of([Field(name, kind=TIME_ERROR)]) for name in whole])
    menu.addSeparator()
    signals = dict.fromkeys(name for name in whole if is_table(channels[name]))
    add_derive_menu(menu, session, inputs_of(fields) | signals)
    _add_comparisons(menu, session, fields, list(signals))
    if whole and all(channels[name].layout.derived for name in whole):
        menu.addAction("Remove the derived signal", partial(_remove_derived, session, whole))
    menu.addSeparator()


def _add_comparisons(
    menu: QMenu, session: Session, fields: Sequence[Field], whole: Sequence[str]
) -> None:
    names = list(dict.fromkeys(field.channel for field in fields))
    if len(names) == len(whole) == 2:
        menu.addAction("Compare", partial(session.compare_wanted.emit, *names, []))
    elif len(names) == 1:
        from hfcore.sync.latency import command_pairs

        frame = session.document.frame
        for pair in command_pairs(frame):
            if names[0] in pair and all(is_table(frame.channels[name]) for name in pair):
                other = pair[1] if pair[0] == names[0] else pair[0]
                text = "Compare commands and states" if other in names else f"Compare with {other}"
                compare = partial(session.compare_wanted.emit, *pair, [] if whole else fields)
                menu.addAction(literal(text), compare)


def _remove_derived(session: Session, names: Sequence[str]) -> None:
    with session.document.editing("Remove derived signal") as editor:
        for name in names:
            if name in editor.frame.channels:  # It may have gone with one that it was derived from.
                editor.remove_derived(name)
