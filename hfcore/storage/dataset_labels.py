"""Labels that come with a dataset, shown among the edits.

They are read from the dataset at every opening. The saved edits hold only those that the user has
changed, and a mark for each original that is no longer to be shown.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count, filterfalse

import numpy as np

from hfcore.identity.records import short_hash
from hfcore.identity.register import IdentityRegister
from hfcore.model.annotations.edits import Change, Edits, listing_classes, same_value, to_bytes
from hfcore.model.annotations.ranges import Range
from hfcore.model.annotations.tracks import Track
from hfcore.model.finding import Finding, assumed
from hfcore.timing.units import counted

LABELS_CHANGED = "dataset_labels_changed"
_DECIMALS = 4
"""Geometry is compared this roughly, as its last digits depend on the machine."""


Label = Track | Range


def _section(item: Label) -> str:
    return "tracks" if isinstance(item, Track) else "ranges"


def _start(item: Label) -> tuple[str, int]:
    """The channel and the position of its first sample."""
    if isinstance(item, Track):
        return item.channel, item.reach[0]
    return item.anchors[0].channel, item.anchors[0].position


class DatasetLabels:
    """A mark's key is `sample-content-n/channel`, so it follows a label and not its number.

    `n` tells equal labels apart. The last part is never compared: it only keeps apart the marks of
    two copies of a dataset that are opened together.
    """

    def __init__(self, items: Sequence[Label], register: IdentityRegister) -> None:
        self._items = items
        self._register = register
        self._renumbered: dict[int, Label] = {}
        """By their own number, those that are shown under another, as a saved edit has theirs."""
        self._keys: dict[tuple[str, int], dict[int, str]] = {}

    @cached_property
    def _by_start(self) -> dict[tuple[str, int], list[Label]]:
        found: dict[tuple[str, int], list[Label]] = {}
        for item in self._items:
            found.setdefault(_start(item), []).append(item)
        return found

    def _sample_hash(self, channel: str, position: int) -> str:
        key = self._register.samples[channel].key(position)
        return short_hash(to_bytes(position if key is None else key))

    def _content_hash(self, item: Label) -> str:
        if isinstance(item, Range):
            ends = [self._sample_hash(anchor.channel, anchor.position) for anchor in item.anchors]
            return short_hash(to_bytes([item.kind, item.label, ends]))
        geometry = np.round(item.keys["geometry"], _DECIMALS) + 0.0
        return short_hash(to_bytes([item.label, geometry.tolist()]))

    def _keys_at(self, start: tuple[str, int]) -> dict[int, str]:
        """By number, the keys of the labels that begin on a sample. Few are ever needed."""
        if start not in self._keys:
            sample, seen, keys = self._sample_hash(*start), Counter[str](), {}
            for item in self._by_start[start]:
                content = self._content_hash(item)
                seen[content] += 1
                keys[item.id] = f"{sample}-{content}-{seen[content]}"
            self._keys[start] = keys
        return self._keys[start]

    def _marked(self, replaced: Mapping[str, str]) -> dict[str, int]:
        """The number of the label that each mark is for, if the dataset still has it."""
        if not replaced:
            return {}
        samples = {(name, key.partition("-")[0]) for key, name in replaced.items()}
        numbers = {
            (start[0], key): number
            for start in self._by_start
            if (start[0], self._sample_hash(*start)) in samples
            for number, key in self._keys_at(start).items()
        }
        marks = {key: (name, key.partition("/")[0]) for key, name in replaced.items()}
        return {key: numbers[mark] for key, mark in marks.items() if mark in numbers}

    def added_to(self, saved: Edits) -> Edits:
        """The edits to show, given those that were saved."""
        if not self._items:
            return saved
        marked = self._marked(saved.replaced)
        hidden, taken = set(marked.values()), saved.numbers()
        change: Change = {("replaced", key): None for key in marked}
        used = taken | {item.id for item in self._renumbered.values()}
        free = filterfalse(used.__contains__, count(max(item.id for item in self._items) + 1))
        classes: dict[str, None] = {}
        for item in self._items:
            if item.id in hidden:
                continue
            shown = self._renumbered.get(item.id, item)
            if shown.id in taken:
                shown = self._renumbered[item.id] = replace(item, id=next(free))
            change[_section(item), shown.id] = shown
            if isinstance(item, Track):
                classes[item.label] = None
        return saved.changed(change | listing_classes(saved, *classes))

    def taken_from(self, shown: Edits) -> Edits:
        """The edits to save, given those that are shown."""
        change: Change = {}
        # A number that was given for this session only is kept by saving the track under it.
        linked = {track.projected_from for track in shown.tracks.values()}
        for item in self._items:
            own, section = self._renumbered.get(item.id, item), _section(item)
            pinned = own is not item and own.id in linked
            if not pinned and same_value(getattr(shown, section).get(own.id), own):
                change[section, own.id] = None
            else:
                start = _start(item)
                place = short_hash(to_bytes(list(map(str, self._register.origins[start[0]]))))
                change["replaced", f"{self._keys_at(start)[item.id]}/{place}"] = start[0]
        return shown.changed(change) if change else shown

    def findings(self, shown: Edits) -> list[Finding]:
        labelled = {item.channel for item in self._items}
        counts = Counter(name for name in shown.replaced.values() if name in labelled)
        return [
            assumed(
                name,
                f"The dataset no longer has the original of {counted(number, 'label')} of {name} "
                "that you changed or deleted. If it has a newer version, that is shown too.",
                code=LABELS_CHANGED,
            )
            for name, number in counts.items()
        ]
