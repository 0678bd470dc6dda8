"""Labels that come with a dataset, shown among the edits.

They are read from the dataset at every opening. The saved edits hold only those that the user has
changed, and a mark for each original that is no longer to be shown.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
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
_GONE = (
    "The dataset no longer has the original of {} of {} that you changed or deleted. "
    "If it has a newer version, that is shown too."
)
_GROWN = (
    "The dataset has new labels for {} of {} that you changed or deleted. "
    "They are shown as separate tracks: merge or delete those."
)

Label = Track | Range


def _section(item: Label) -> str:
    return "tracks" if isinstance(item, Track) else "ranges"


def _channel(item: Label) -> str:
    return item.channel if isinstance(item, Track) else item.anchors[0].channel


def _unmarked(item: Label, marked: Collection[int]) -> Label | None:
    """What is left of a label without the marked positions, if anything is."""
    if not marked:
        return item
    if isinstance(item, Range):
        return None
    keys = item.keys.copy()
    keys["outside"] |= np.isin(keys["position"], list(marked))
    left = np.flatnonzero(~keys["outside"])
    return replace(item, keys=keys[left[0] : left[-1] + 1]) if len(left) else None


class DatasetLabels:
    """A mark's key is `sample-content-n/channel`, so it follows a label and not its number.

    A track has a mark for each keyframe, so those hold when other samples are added or deleted.
    `n` tells equal labels apart. The last part is never compared: it only keeps apart the marks of
    two copies of a dataset that are opened together.
    """

    def __init__(self, items: Sequence[Label], register: IdentityRegister) -> None:
        self._items = items
        self._register = register
        self._numbers: dict[int, int] = {}
        """The number that a label is shown under, where a saved edit has its own."""

    def _sample_hash(self, channel: str, position: int) -> str:
        key = self._register.samples[channel].key(position)
        return short_hash(to_bytes(position if key is None else key))

    def _contents(self, item: Label) -> Iterator[tuple[int, bytes]]:
        """What a track holds on each sample that it is labelled on, or a range on its first."""
        if isinstance(item, Range):
            ends = [self._sample_hash(anchor.channel, anchor.position) for anchor in item.anchors]
            yield item.anchors[0].position, to_bytes([item.kind, item.label, ends])
            return
        keys, label = item.keys[~item.keys["outside"]], to_bytes(item.label)
        geometries = (keys["geometry"].round(_DECIMALS) + 0.0).astype("<f8")
        for position, geometry in zip(keys["position"].tolist(), geometries, strict=True):
            yield position, label + geometry.tobytes()

    @cached_property
    def _keys(self) -> dict[int, dict[str, int]]:
        """By a label's number, the keys that its marks would have, each with its position."""
        sample_hash, seen = cache(self._sample_hash), Counter[tuple[str, str]]()
        keys: dict[int, dict[str, int]] = {}
        for item in self._items:
            channel, own = _channel(item), keys.setdefault(item.id, {})
            for position, content in self._contents(item):
                key = f"{sample_hash(channel, position)}-{short_hash(content)}"
                seen[channel, key] += 1
                own[f"{key}-{seen[channel, key]}"] = position
        return keys

    def _marked(self, replaced: Mapping[str, str]) -> dict[int, dict[str, int]]:
        """By a label's number, its marks, each with the position that it is on."""
        by_key: dict[tuple[str, str], list[str]] = {}
        for mark, channel in replaced.items():
            by_key.setdefault((channel, mark.partition("/")[0]), []).append(mark)
        marked: dict[int, dict[str, int]] = {}
        for item in self._items if replaced else ():
            channel = _channel(item)
            for key, position in self._keys[item.id].items():
                for mark in by_key.get((channel, key), ()):
                    marked.setdefault(item.id, {})[mark] = position
        return marked

    def _as_shown(self, item: Label, marks: Mapping[str, int]) -> Label | None:
        left = _unmarked(item, marks.values())
        if left and item.id in self._numbers:
            return replace(left, id=self._numbers[item.id])
        return left

    def added_to(self, saved: Edits) -> Edits:
        """The edits to show, given those that were saved.

        They keep only the marks that `taken_from` could not make again: those without a label,
        and those of a track that is partly shown.
        """
        if not self._items:
            return saved
        marked, taken = self._marked(saved.replaced), saved.numbers()
        used = taken | set(self._numbers.values())
        free = filterfalse(used.__contains__, count(max(item.id for item in self._items) + 1))
        change: Change = {}
        classes: dict[str, None] = {}
        for item in self._items:
            shown = self._as_shown(item, marked.get(item.id, {}))
            if shown is None:
                change |= {("replaced", key): None for key in marked[item.id]}
                continue
            if shown.id in taken:
                self._numbers[item.id] = next(free)
                shown = replace(shown, id=self._numbers[item.id])
            change[_section(item), shown.id] = shown
            if isinstance(item, Track):
                classes[item.label] = None
        return saved.changed(change | listing_classes(saved, *classes))

    def taken_from(self, shown: Edits) -> Edits:
        """The edits to save, given those that are shown."""
        change: Change = {}
        marked = self._marked(shown.replaced)
        # A number that was given at this opening is kept by saving the track under it.
        linked = {track.projected_from for track in shown.tracks.values()}
        for item in self._items:
            own, section = self._as_shown(item, marked.get(item.id, {})), _section(item)
            pinned = self._numbers.get(item.id, 0) in linked
            if own and not pinned and same_value(getattr(shown, section).get(own.id), own):
                change[section, own.id] = None
                continue
            channel = _channel(item)
            place = short_hash(to_bytes(list(map(str, self._register.origins[channel]))))
            change |= {("replaced", f"{key}/{place}"): channel for key in self._keys[item.id]}
        return shown.changed(change) if change else shown

    def findings(self, shown: Edits) -> list[Finding]:
        marked = self._marked(shown.replaced)
        found = {key for marks in marked.values() for key in marks}
        labelled = {item.channel for item in self._items}
        gone = Counter(n for key, n in shown.replaced.items() if n in labelled and key not in found)
        grown = Counter(_channel(item) for item in self._items if item.id in marked)
        return [
            assumed(name, text.format(counted(number, noun), name), code=LABELS_CHANGED)
            for counts, noun, text in ((gone, "label", _GONE), (grown, "track", _GROWN))
            for name, number in counts.items()
        ]
