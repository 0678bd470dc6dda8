"""Layouts in the settings. Recordings with the same channels share one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from PySide6.QtCore import QByteArray

from hfcore.model.channel import Channel, is_table
from hfcore.storage.files import digest
from hfviewer.panels.registry import types_for
from hfviewer.panels.spec import PanelSpec
from hfviewer.state.preferences import Preferences

_REMEMBERED = 30


def layout_key(channels: Mapping[str, Channel]) -> str:
    """The key under which the layout for these channels is saved.

    The panel names below are part of stored keys, so they must not change when panels are renamed
    or added.
    """

    def word(channel: Channel) -> str:
        other = "SignalPanel" if is_table(channel) else "TextPanel"
        return {"image": "CameraPanel", "points": "PointsPanel"}.get(channel.kind, other)

    return digest([(name, word(channel)) for name, channel in channels.items()])


def save_layout(
    preferences: Preferences, key: str, specs: Sequence[PanelSpec], docks: QByteArray
) -> None:
    layouts = {other: kept for other, kept in preferences.get("layouts").items() if other != key}
    layouts[key] = {
        "panels": [asdict(spec) for spec in specs],
        "state": bytes(docks.toBase64().data()).decode(),
    }
    preferences.set("layouts", dict(list(layouts.items())[-_REMEMBERED:]))


def saved_layout(
    preferences: Preferences, key: str, channels: Mapping[str, Channel]
) -> tuple[list[PanelSpec], QByteArray] | None:
    """The panels and Qt's state of their docks; `None` if no usable layout is saved."""
    try:
        saved = preferences.get("layouts")[key]
        # The first release listed only the channels, each in its usual panel.
        specs = [
            *(PanelSpec(n, types_for([channels[n]])[0], (n,)) for n in saved.get("open", ())),
            *map(PanelSpec.from_json, saved.get("panels", ())),
        ]
        usable = {s.id: s for s in specs if s.type in types_for([channels[n] for n in s.channels])}
        docks = QByteArray.fromBase64(str(saved["state"]).encode())
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    return (list(usable.values()), docks) if usable else None
