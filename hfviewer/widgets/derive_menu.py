"""The menu of the derived signals that suit some fields."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QMenu

from hfcore.model.derived import OPERATIONS, applies
from hfviewer.state.plots import COLUMN, MESSAGE, Field
from hfviewer.state.session import Session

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
    suitable = [
        operation
        for operation in OPERATIONS
        if all(applies(operation, channels[name], columns) for name, columns in inputs.items())
    ]
    if suitable:
        derive = menu.addMenu("Derive")
        for operation in suitable:
            ending = "…" if needs_form(operation) else ""
            wanted = partial(session.derive_wanted.emit, operation, inputs)
            derive.addAction(OPERATIONS[operation].title + ending, wanted)


def needs_form(operation: str) -> bool:
    return any(parameter.kind != "choice" for parameter in OPERATIONS[operation].parameters)
