"""The identities of an open recording's edited samples, read once each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from hfcore.identity.records import (
    ChannelRecord,
    Key,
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
_THUMBNAILS = 8
"""A thumbnail needs the image decoded, so a large edit makes only this many."""


class IdentityRegister:
    """Reads samples, so the window uses it only on its disk thread."""

    def __init__(
        self,
        source: FrameData,
        state_of: Callable[[Path], str],
        rewritten: Callable[[Path], bool],
    ) -> None:
        """`state_of` gives a source's state when it was opened.

        `rewritten` says whether a file has been written or renamed since then.
        """
        self.origins = source.context.origins
        self.episode = source.context.episode
        self.samples = {name: SourceSamples(channel) for name, channel in source.channels.items()}
        self.state_of = state_of
        self.absent: dict[str, ChannelRecord] = {}
        """The records of channels that the edits name and that are not open."""
        self._source = source
        self._rewritten = rewritten
        self._known: dict[str, dict[int, SampleIdentity]] = {}

    def carry_over(self, name: str, identities: Mapping[int, SampleIdentity]) -> None:
        """Take stored identities that are known to hold, so that they are not read again."""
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
                key, content, _ = known[position]
                if (
                    self._is_rewritten(name, key)
                    and self.samples[name].read_hash(position) != content
                ):
                    known[position] = SampleIdentity(key, "")
                    found.setdefault(name, set()).add(position)
        return found

    def _is_rewritten(self, name: str, key: Key) -> bool:
        return isinstance(key, str) and self._rewritten(self.origins[name].path / key)

    def _record(self, name: str, positions: set[int] | None) -> ChannelRecord:
        """With no `positions`, the channel is only named in a setting, and nothing is read."""
        now, origin = self.samples[name], self.origins[name]
        landmarks = [] if positions is None else spread_positions(len(now), LANDMARKS)
        edited = sorted(position for position in positions or () if 0 <= position < len(now))
        for wanted in (landmarks, edited):
            self._read(name, wanted)
        samples = SampleIdentities(len(now), self._known[name]).only({*landmarks, *edited})
        state = self.state_of(origin.path)
        return ChannelRecord(origin, now.channel.kind, state, now.timestamps_hash, samples)

    def _read(self, name: str, positions: Iterable[int]) -> None:
        now, known = self.samples[name], self._known.setdefault(name, {})
        new = [position for position in positions if position not in known]
        # A video's frames do not change one at a time, and only its first is quick to decode.
        with_thumbnail = spread(new, _THUMBNAILS) if now.named else [0]
        for position in new:
            key = now.key(position)
            if self._is_rewritten(name, key):
                known[position] = SampleIdentity(key, "")
                continue
            thumbnail = now.thumbnail(position) if position in with_thumbnail else ""
            known[position] = SampleIdentity(key, now.content(position), thumbnail)


def without_state(records: Mapping[str, ChannelRecord]) -> dict[str, ChannelRecord]:
    """Records for edits that are saved into their source, which changes its state each time."""
    return {name: replace(record, state="") for name, record in records.items()}
