"""What the channel tree reads in the background: messages' fields, and values at the playhead."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model import fields
from hfcore.model.channel import Channel
from hfcore.model.column_sets import column_names, stands_for
from hfviewer.state.plots import COLUMN, Field
from hfviewer.state.session import Session
from hfviewer.state.workers import LatestRequest
from hfviewer.widgets.numbers import brief_number

READING = "Reading…"
_BATCH_SECONDS = 0.3
"""A search shows what has been read this often."""

Listing = Sequence[fields.Field] | str


class FieldLists:
    def __init__(self, session: Session, arrived: Callable[[], None]) -> None:
        self._document = session.document
        self._arrived = arrived
        self._reader = LatestRequest(session.workers, self._store)
        self.forget()

    def forget(self) -> None:
        self._known: dict[str, Listing] = {}
        self._by_type: dict[str, Listing] = {}
        self._wanted: dict[str, str] = {}
        """The channels to read, each under its name or under the type that it stands for."""
        self._reading = False

    def _type(self, name: str) -> str:
        """The message type, if it says which fields there are. For JSON it does not."""
        channel = self._document.frame.channels[name]
        kind = str(channel.metadata.get("type", ""))
        return f"\0{kind}" if "/" in kind else name

    def own(self, name: str) -> Listing:
        if name not in self._known:
            self._wanted = {name: name} | self._wanted
        return self._known.get(name, READING)

    def for_search(self, name: str) -> Listing:
        """Channels of one type share a list, so that a search need not read every topic."""
        kind = self._type(name)
        found = self._known.get(name) or self._by_type.get(kind)
        if found is None and len(self._document.frame.channels[name]):
            self._wanted.setdefault(kind, name)
        return found or READING

    def read_wanted(self) -> None:
        if self._wanted and not self._reading:
            self._reading = True
            channels = {name: self._document.frame.channels[name] for name in self._wanted.values()}
            self._reader.ask(lambda: _list_some(channels))

    def _store(self, found: dict[str, Listing]) -> None:
        self._reading = False
        self._wanted = {}
        self._known |= found
        self._by_type |= {self._type(name): listing for name, listing in found.items()}
        self._arrived()


def _list_some(channels: Mapping[str, Channel]) -> dict[str, Listing]:
    found: dict[str, Listing] = {}
    deadline = time.monotonic() + _BATCH_SECONDS
    for name, channel in channels.items():
        try:
            found[name] = fields.list_fields(channel) or "Its messages have no fields."
        except HyperframeError as error:
            found[name] = str(error)
        if time.monotonic() > deadline:
            break
    return found


def read_values(
    wanted: Sequence[Field], samples: Mapping[str, tuple[Channel, int]], time_ns: int
) -> dict[Field, str]:
    """The values as short texts. `samples` has each channel and its row at the playhead."""
    texts = dict.fromkeys(wanted, "–")
    for name, (channel, row) in samples.items():
        if not stands_for(channel.timebase, row, time_ns):
            continue
        own = [field for field in wanted if field.channel == name]
        columns = [field for field in own if field.kind == COLUMN]
        paths = [field for field in own if field.kind != COLUMN]
        with suppress(HyperframeError):  # The channel's panel says what is wrong with it.
            if columns and (sample := channel[row]) is not None:
                values = dict(zip(column_names(channel), np.ravel(sample), strict=False))
                texts |= {field: _text(values.get(field.name), field) for field in columns}
            if paths:
                message = fields.decoded_message(channel, row)
                texts |= {f: _text(fields.value_at(message, f.name), f) for f in paths}
    return texts


def _text(value: object, field: Field) -> str:
    if value is None:
        return "–"
    if isinstance(value, float | np.floating):
        return brief_number(float(value), field.name)
    if isinstance(value, list | bytes):
        return f"[{len(value):,}]"
    return str(value)[:100]
