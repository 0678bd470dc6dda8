"""The identities of an open recording's edited samples, read once each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Protocol

from hfcore.identity.records import (
    ChannelRecord,
    SampleIdentities,
    SampleIdentity,
    SourceSamples,
    edited_positions,
    spread,
    spread_positions,
)
from hfcore.model.annotations.edits import Change, aligned_channels
from hfcore.model.frame_data import FrameData, main_channel

LANDMARKS = 8
"""Besides the edited samples, this many are recorded along a channel to show how it changed."""
_CAMERAS = 4
_THUMBNAILS = 8
"""A thumbnail needs the image decoded, so a large edit makes only this many."""


UNWATCHED = "not watched"


class Watch(Protocol):
    """Knows the files of the sources as they were when they were opened."""

    def state_of(self, path: Path) -> str: ...

    def covers(self, file: Path) -> bool:
        """Whether a change of this file changes a source's state."""

    def rewritten(self, file: Path) -> bool: ...

    def changed_since(self, time_ns: int) -> bool: ...


class IdentityRegister:
    """Reads samples, so the window uses it only on its disk thread."""

    def __init__(self, source: FrameData, watch: Watch) -> None:
        self.origins = source.context.origins
        self.episode = source.context.episode
        self.samples = {name: SourceSamples(channel) for name, channel in source.channels.items()}
        self.watch = watch
        self.absent: dict[str, ChannelRecord] = {}
        """The records of channels that the edits name and that are not open."""
        self._source = source
        self._states: dict[str, str] = {}
        self._known: dict[str, dict[int, SampleIdentity]] = {}

    def state_of(self, name: str) -> str:
        """The state of a channel's files. A list may name files outside the source's folder."""
        if name not in self._states:
            now = self.samples[name]
            files = filter(None, map(now.file, spread_positions(len(now), LANDMARKS)))
            watched = all(map(self.watch.covers, files))
            self._states[name] = (
                self.watch.state_of(self.origins[name].path) if watched else UNWATCHED
            )
        return self._states[name]

    def is_gone(self, absent: ChannelRecord) -> bool:
        """Whether a channel is gone from its source, and not just in a source that is not open."""
        path = absent.origin.path
        return not path.exists() or any(origin.path == path for origin in self.origins.values())

    def read_landmarks(self) -> None:
        """Record the channels that are most likely to be edited, before their source can change."""
        cameras = [name for name, now in self.samples.items() if now.channel.kind == "image"]
        for name in filter(None, [main_channel(self._source.channels), *cameras[:_CAMERAS]]):
            self._read(name, spread_positions(len(self.samples[name]), LANDMARKS))

    def carry_over(self, name: str, identities: Mapping[int, SampleIdentity]) -> None:
        """Take stored identities that are known to hold, so that they are not read again."""
        now = self.samples[name]
        # A sample's time depends on the load options, which may be others by now.
        if any(known.time_ns != now.time_ns(p) for p, known in islice(identities.items(), 2)):
            identities = {p: i._replace(time_ns=now.time_ns(p)) for p, i in identities.items()}
        self._known[name] = {**identities, **self._known.get(name, {})}

    def records(self, change: Change, with_main: bool = True) -> dict[str, ChannelRecord]:
        """The records of the channels and samples that these entries refer to.

        `with_main` adds the main channel, which shows whether it is still the same recording.
        """
        wanted = edited_positions(change)
        if with_main and change and (main := main_channel(self._source.channels)):
            wanted.setdefault(main, set())
        named = dict.fromkeys(aligned_channels(change.get(("settings", "alignment")) or {}))
        return {
            name: self._record(name, positions) if name in self.samples else self.absent[name]
            for name, positions in (named | wanted).items()
            if name in self.samples or name in self.absent
        }

    def distrust_rewritten(self, change: Change) -> dict[str, set[int]]:
        """Forget the content of the samples in a new edit whose files now hold something else.

        The user may have been looking at the old image or at the new one. Returns their positions.
        """
        found: dict[str, set[int]] = {}
        for name, positions in edited_positions(change).items():
            known = self._known.get(name, {})
            for position in filter(known.__contains__, positions):
                key, content = known[position][:2]
                if (
                    self._is_rewritten(name, position)
                    and self.samples[name].read_hash(position) != content
                ):
                    known[position] = SampleIdentity(key, "")
                    found.setdefault(name, set()).add(position)
        return found

    def _is_rewritten(self, name: str, position: int) -> bool:
        file = self.samples[name].file(position)
        return file is not None and self.watch.rewritten(file)

    def _record(self, name: str, positions: set[int] | None) -> ChannelRecord:
        """With no `positions`, the channel is only named in a setting, and nothing is read."""
        now, origin = self.samples[name], self.origins[name]
        landmarks = [] if positions is None else spread_positions(len(now), LANDMARKS)
        edited = sorted(position for position in positions or () if 0 <= position < len(now))
        for wanted in (landmarks, edited):
            self._read(name, wanted)
        samples = SampleIdentities(len(now), self._known[name]).only({*landmarks, *edited})
        state = self.state_of(name)
        return ChannelRecord(origin, now.channel.kind, state, now.timestamps_hash, samples)

    def _read(self, name: str, positions: Iterable[int]) -> None:
        now, known = self.samples[name], self._known.setdefault(name, {})
        new = [position for position in positions if position not in known]
        # A video's frames do not change one at a time, and only its first is quick to decode.
        with_thumbnail = spread(new, _THUMBNAILS) if now.named else [0]
        for position in new:
            key = now.key(position)
            if self._is_rewritten(name, position):
                known[position] = SampleIdentity(key, "")
                continue
            thumbnail = now.thumbnail(position) if position in with_thumbnail else ""
            known[position] = SampleIdentity(
                key, now.content(position), thumbnail, now.time_ns(position)
            )


def without_state(records: Mapping[str, ChannelRecord]) -> dict[str, ChannelRecord]:
    """Records for edits that are saved into their source, which changes its state each time."""
    return {name: replace(record, state="") for name, record in records.items()}
