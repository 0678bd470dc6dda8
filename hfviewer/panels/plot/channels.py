"""The channels that a plot can draw: the recording's, and derived signals that the plot brings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from hfcore.model.annotations.derivation import Derivation
from hfcore.model.channel import Channel
from hfcore.model.derived.channels import build
from hfviewer.state.document import Document


class PlotChannels:
    """A derived signal is an edit of one recording or episode.

    The plot remembers its definition, and in any other computes it without making an edit.
    """

    def __init__(self, document: Document) -> None:
        self._document = document
        self._definitions: dict[str, Derivation] = {}
        self._brought: dict[str, Derivation] = {}
        self._own: set[str] = set()
        self._built: tuple[object, dict[str, Channel]] = None, {}

    def get(self, name: str) -> Channel | None:
        channel = self._document.frame.channels.get(name)
        if channel is not None or name not in self._brought or name in self._own:
            return channel
        clocks = self._document.edits.clocks
        if self._built[0] is not clocks:
            self._built = clocks, build(self._brought, self._document.sensors).channels
        return self._built[1].get(name)

    def note_definitions(self, names: Iterable[str]) -> None:
        """Keep those of these channels, and of the signals that they are derived from."""
        known = {n: d for n, d in self._brought.items() if n not in self._own}
        known |= self._document.edits.derived
        used = [name for name in names if name in known]
        for name in used:
            used += [n for n in known[name].derived_inputs if n in known and n not in used]
        self._definitions = {name: known[name] for name in used}
        # One that the user removes from this recording, or undoes, must not live on.
        self._own.update(self._document.edits.derived)

    def start_over(self) -> None:
        """For another recording, episode or clock."""
        self._brought = dict(self._definitions)
        self._own = set(self._document.edits.derived)
        self._built = None, {}

    def to_json(self) -> dict[str, Any]:
        return {name: definition.to_json() for name, definition in self._definitions.items()}

    def restore(self, saved: Mapping[str, Any]) -> None:
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            self._definitions = {str(n): Derivation.from_json(data) for n, data in saved.items()}
        self.start_over()
