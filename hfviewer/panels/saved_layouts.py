"""Layouts in the settings: the named ones, and the last one for each set of channels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from PySide6.QtCore import QByteArray

from hfcore.model.channel import Channel, is_table
from hfcore.storage.files import digest
from hfviewer.panels.registry import PANEL_TYPES, types_for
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


@dataclass(frozen=True)
class SavedLayout:
    panels: list[PanelSpec]
    docks: QByteArray
    """Qt's record of where each panel is."""
    left_out: int = 0
    """How many more panels were saved, of channels that this recording lacks."""

    def to_json(self) -> dict[str, Any]:
        state = bytes(self.docks.toBase64().data()).decode()
        return {"panels": [asdict(spec) for spec in self.panels], "state": state}


def remember_layout(preferences: Preferences, key: str, layout: SavedLayout) -> None:
    layouts = {other: kept for other, kept in preferences.get("layouts").items() if other != key}
    layouts[key] = layout.to_json()
    preferences.set("layouts", dict(list(layouts.items())[-_REMEMBERED:]))


def usable_layout(saved: Any, channels: Mapping[str, Channel]) -> SavedLayout | None:
    """`None` if none of the saved panels suits these channels, or if the data is damaged."""
    try:
        # The first release listed only the channels, each in its usual panel.
        specs = [
            *(PanelSpec(n, next(types_for([channels[n]])), (n,)) for n in saved.get("open", ())),
            *map(PanelSpec.from_json, saved.get("panels", ())),
        ]
        known = [spec for spec in specs if spec.type in PANEL_TYPES]
        usable = {s.id: s for s in known if PANEL_TYPES[s.type].restores(s, channels)}
        docks = QByteArray.fromBase64(str(saved["state"]).encode())
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    return SavedLayout(list(usable.values()), docks, len(specs) - len(usable)) if usable else None
