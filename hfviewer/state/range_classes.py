"""The classes of range labels across a dataset's episodes, each of which has its own edits."""

from __future__ import annotations

from collections import Counter

from hfcore.editing.tiers import RANGE_COLOURS, spare_colours
from hfcore.model.annotations.ranges import RangeClass
from hfcore.model.frame_data import FrameData
from hfcore.model.labels import tiers_of


def own_colour(frame: FrameData, item: RangeClass) -> str:
    """Classes without a colour of their own take the spare ones, in the order of first use."""
    listed, numbers = frame.context.edits.range_classes, frame.context.ranges.classes
    if item in listed:
        return listed[item].colour
    spare = spare_colours(frame.context.edits)
    number = numbers.get(item, 0)
    listed_before = sum(numbers.get(RangeClass(*other), number) < number for other in listed)
    return spare[(number - listed_before) % len(spare)]


class DatasetClasses:
    """The classes of the episodes that have been shown. Each keeps the colour that it first had."""

    def __init__(self) -> None:
        self._colours: dict[RangeClass, str] = {}
        self._by_episode: dict[str, dict[str, list[str]]] = {}

    def note(self, frame: FrameData) -> None:
        if frame.context.episode is None:
            return
        tiers = self._by_episode[frame.context.episode] = tiers_of(frame)
        for name, listed in frame.context.edits.range_classes.items():
            self._colours[RangeClass(*name)] = listed.colour
        uses = Counter(self._colours.values())
        for item in (RangeClass(tier, label) for tier in tiers for label in tiers[tier]):
            if item not in self._colours:
                self._colours[item] = min(RANGE_COLOURS, key=uses.__getitem__)
                uses[self._colours[item]] += 1

    def spare_colour(self) -> str | None:
        """The one for a new class. `None` outside a dataset, where the recording's edits choose."""
        uses = Counter(self._colours.values())
        return min(RANGE_COLOURS, key=uses.__getitem__) if self._by_episode else None

    def colour(self, item: RangeClass) -> str | None:
        return self._colours.get(item)

    def tiers(self, frame: FrameData) -> dict[str, list[str]]:
        """The frame's tiers with their classes, and after them those of the other episodes."""
        found: dict[str, dict[str, None]] = {}
        for tiers in (tiers_of(frame), *self._by_episode.values()):
            for tier, labels in tiers.items():
                found.setdefault(tier, {}).update(dict.fromkeys(labels))
        return {tier: list(labels) for tier, labels in found.items()}
