"""The menu of the derived signals that suit some fields."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QMenu

from hfcore.model.derived import OPERATIONS, applies
from hfviewer.state.plots import COLUMN, MESSAGE, Field
from hfviewer.state.session import Session
from hfviewer.widgets.basic import literal

Inputs = dict[str, list[str] | None]
"""Columns or fields, by their channel. `None` stands for the whole channel."""


def inputs_of(fields: Sequence[Field]) -> Inputs:
    inputs: dict[str, list[str]] = {}
    for field in fields:
        if field.kind in (COLUMN, MESSAGE):
            inputs.setdefault(field.channel, []).append(field.name)
    return dict(inputs)


def add_derive_menu(menu: QMenu, session: Session, inputs: Inputs) -> None:
    channels = session.document.frame.channels
    if not inputs or not all(name in channels for name in inputs):
        return

    def suits(operation: str, inputs: Inputs) -> bool:
        return all(applies(operation, channels[name], columns) for name, columns in inputs.items())

    entries = []
    for operation, each in OPERATIONS.items():
        if suits(operation, inputs):
            entries.append((each.title + ("…" if needs_form(operation) else ""), operation, inputs))
        elif operation == "magnitude" and not any(inputs.values()):
            for group in channels[next(iter(inputs))].layout.groups:
                vectors: Inputs = {name: channels[name].groups.get(group) for name in inputs}
                if group != "angles" and all(vectors.values()) and suits(operation, vectors):
                    entries.append((f"{each.title} of {group}", operation, vectors))
    if entries:
        derive = menu.addMenu("Derive")
        for text, operation, given in entries:
            derive.addAction(literal(text), partial(session.derive_wanted.emit, operation, given))


def needs_form(operation: str) -> bool:
    return any(parameter.kind != "choice" for parameter in OPERATIONS[operation].parameters)
