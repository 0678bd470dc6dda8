"""The menu of the derived signals that suit some fields."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtWidgets import QMenu

from hfcore.model.channel import Channel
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

    groups = {} if any(inputs.values()) else _shared_groups({n: channels[n] for n in inputs})
    entries = []
    for operation, each in OPERATIONS.items():
        # The length of all of a channel's columns means little if some of them form a vector.
        vectors = [g for g in groups if operation == "magnitude" and suits(operation, groups[g])]
        entries += [(f"{each.title} of {group}", operation, groups[group]) for group in vectors]
        if not vectors and suits(operation, inputs):
            entries.append((each.title + ("…" if needs_form(operation) else ""), operation, inputs))
    if entries:
        derive = menu.addMenu("Derive")
        for text, operation, given in entries:
            derive.addAction(literal(text), partial(session.derive_wanted.emit, operation, given))


def _shared_groups(channels: Mapping[str, Channel]) -> dict[str, Inputs]:
    """The groups that all the channels have, other than angles, with their columns in each."""
    groups = {name: channel.groups for name, channel in channels.items()}
    return {
        group: {name: own[group] for name, own in groups.items()}
        for group in next(iter(groups.values()))
        if group != "angles" and all(group in own for own in groups.values())
    }


def needs_form(operation: str) -> bool:
    return any(parameter.kind != "choice" for parameter in OPERATIONS[operation].parameters)
