"""A panel as data, which is what a saved layout keeps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class PanelSpec:
    id: str
    """Unique in its layout. The first panel of a channel has the channel's name."""
    type: str
    """A name in `PANEL_TYPES`."""
    channels: tuple[str, ...]
    """The first channel gives the panel its colour, and a click on the panel selects it."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """JSON-typed options. Each type of panel defines its own."""

    def option(self, name: str, choices: Sequence[T], default: T) -> T:
        """The saved value, if it is still one of `choices`."""
        value = self.options.get(name, default)
        return choices[choices.index(value)] if value in choices else default

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> PanelSpec:
        channels = tuple(map(str, data["channels"]))
        return PanelSpec(str(data["id"]), str(data["type"]), channels, dict(data["options"]))
