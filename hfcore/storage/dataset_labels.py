"""Labels that come with a dataset, shown among the edits.

They are read from the dataset at every opening. The saved edits hold only those that the user has
changed, and a mark for each original that is no longer to be shown.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count

import numpy as np

from hfcore.identity.records import SourceSamples, short_hash
from hfcore.model.annotations.edits import Change, Edits, listing_classes, same_value, to_bytes
from hfcore.model.annotations.ranges import Range
from hfcore.model.annotations.tracks import Track
from hfcore.model.finding import Finding, assumed
from hfcore.timing.units import counted

LABELS_CHANGED = "dataset_labels_changed"
_DECIMALS = 4
"""Geometry is compared this roughly, as its last digits depend on the machine."""


def _entry(item: Track | Range) -> tuple[str, int]:
    return "tracks" if isinstance(item, Track) else "ranges", item.id


class DatasetLabels:
    def __init__(
        self, items: Sequence[Track | Range], samples: Mapping[str, SourceSamples]
    ) -> None:
        self._items = items
        self._samples = samples

    @cached_property
    def _by_key(self) -> dict[str, Track | Range]:
        """A key follows a label's content and its first sample, and not its number."""
        seen: Counter[str] = Counter()
        keyed = {}
        for item in self._items:
            content = self._content(item)
            seen[content] += 1
            keyed[f"{content}-{seen[content]}"] = item
        return keyed

    def _content(self, item: Track | Range) -> str:
        if isinstance(item, Range):
            ends = [self._samples[a.channel].key(a.position) for a in item.anchors]
            return short_hash(to_bytes([item.kind, item.label, ends]))
        samples = self._samples[item.channel]
        geometry = np.rint(item.keys["geometry"] * 10**_DECIMALS).astype(np.int64).tolist()
        return short_hash(to_bytes([item.label, samples.key(item.reach[0]), geometry]))

    def added_to(self, saved: Edits) -> Edits:
        """The edits to show, given those that were saved."""
        if not self._items:
            return saved
        shown = list(self._items)
        change: Change = {}
        if saved.replaced:
            shown = [item for key, item in self._by_key.items() if key not in saved.replaced]
            change = {("replaced", key): None for key in saved.replaced if key in self._by_key}
        taken = saved.numbers()
        free = count(max([*taken, *(item.id for item in self._items)]) + 1)
        for item in shown:
            numbered = replace(item, id=next(free)) if item.id in taken else item
            change[_entry(numbered)] = numbered
        labels = dict.fromkeys(item.label for item in shown if isinstance(item, Track))
        return saved.changed(change | listing_classes(saved, *labels))

    def taken_from(self, shown: Edits) -> Edits:
        """The edits to save, given those that are shown."""
        change: Change = {}
        for key, item in self._by_key.items():
            section, number = _entry(item)
            if same_value(getattr(shown, section).get(number), item):
                change[section, number] = None
            else:
                change["replaced", key] = item.channel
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
