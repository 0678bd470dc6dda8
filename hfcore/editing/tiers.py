"""Commands on tiers, and the changes that keep their lists of classes up to date."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import cycle

from hfcore.editing.history import Commands, checked_name
from hfcore.errors import one_of
from hfcore.model.annotations.edits import NUMBER_KEYS, Change, Edits, LabelClass
from hfcore.model.annotations.ranges import LABEL, Range, RangeClass
from hfcore.model.labels import tiers_of

RANGE_COLOURS = (
    "#2f7468", "#5f4b8f", "#8a5f25", "#2f5f96", "#8a4468", "#55752c", "#96453c", "#2b7088",
    "#6b6258",
)  # fmt: skip
"""Dark enough for light text."""


def spare_colours(edits: Edits) -> list[str]:
    """The colours that the fewest listed classes have."""
    uses = Counter(item.colour for item in edits.range_classes.values())
    fewest = min(uses[colour] for colour in RANGE_COLOURS)
    return [colour for colour in RANGE_COLOURS if uses[colour] == fewest]


def tier_name(tier: object) -> str:
    return checked_name("A tier's name", tier)


def optional_tier(tier: object) -> str:
    """The name of a tier, or `""` for none."""
    return "" if tier is None or tier == "" else tier_name(tier)


class TierCommands(Commands):
    def add_tier(self, name: str) -> None:
        """Add an empty tier, unless it is there. `add_label` adds one too when it is needed."""
        self.history.apply("Add tier", _listing_tiers(self.history.edits, [tier_name(name)]))

    def rename_tier(self, old: str, new: str) -> None:
        """Rename a tier. If `new` already exists, the two tiers are merged."""
        edits = self.history.edits
        self._require_tier(old)
        if tier_name(new) == old:
            return
        change = reclassified(edits, lambda c: c._replace(tier=new) if c.tier == old else c)
        change |= {("tiers", old): None, ("tiers", new): edits.tiers.get(new, edits.tiers.get(old))}
        self.history.apply("Merge tiers" if new in edits.tiers else "Rename tier", change)

    def remove_tier(self, name: str) -> None:
        """Remove a tier with its classes and its labels."""
        edits = self.history.edits
        self._require_tier(name)
        change: Change = {("ranges", r.id): None for r in edits.ranges.values() if r.tier == name}
        change |= {("range_classes", c): None for c in edits.range_classes if c[0] == name}
        self.history.apply("Remove tier", change | {("tiers", name): None})

    def _require_tier(self, name: str) -> None:
        one_of("tier", name, [tier for tier in tiers_of(self.frame) if tier])


def _listing_tiers(edits: Edits, names: Iterable[str]) -> Change:
    new = [name for name in dict.fromkeys(names) if name and name not in edits.tiers]
    first = max(edits.tiers.values(), default=-1) + 1
    return {("tiers", name): order for order, name in enumerate(new, first)}


def listing_range_classes(edits: Edits, classes: Iterable[RangeClass]) -> Change:
    """The change that lists the new ones among these classes, and their tiers.

    Each takes the next free key. No two tiers share one, so that a key tells the tier too.
    """
    classes, listed = list(dict.fromkeys(classes)), edits.range_classes
    change = _listing_tiers(edits, (item.tier for item in classes))
    if new := [item for item in classes if item not in listed]:
        used = {item.key for item in listed.values()}
        free = (key for key in NUMBER_KEYS if key not in used)
        first = max((item.order for item in listed.values()), default=-1) + 1
        # Labels whose class is not listed are shown in the first spare colours, and keep them.
        in_use = (RangeClass(r.tier, r.label) for r in edits.ranges.values() if r.kind == LABEL)
        unlisted = dict.fromkeys([*(item for item in in_use if item not in listed), *new])
        colours = dict(zip(unlisted, cycle(spare_colours(edits))))
        for order, item in enumerate(new, first):
            change["range_classes", item] = LabelClass(colours[item], next(free, None), order)
    return change


def with_classes_listed(edits: Edits, ranges: Iterable[Range]) -> Change:
    """The change that stores these ranges, and lists the classes of those that are on a tier."""
    change: Change = {("ranges", item.id): item for item in ranges}
    tiered = [RangeClass(item.tier, item.label) for item in change.values() if item.tier]
    return change | listing_range_classes(edits, tiered)


def reclassified(edits: Edits, new: Callable[[RangeClass], RangeClass]) -> Change:
    """Give every label, and every listed class, its `new` class."""

    def moved(item: Range) -> Range:
        old = RangeClass(item.tier, item.label)
        if item.kind != LABEL or new(old) == old:
            return item
        return replace(item, tier=new(old).tier, label=new(old).label)

    change: Change = {
        ("ranges", number): item
        for number, old in edits.ranges.items()
        if (item := moved(old)) is not old
    }
    for key, group in edits.aside.items():
        if (ranges := tuple(map(moved, group.ranges))) != group.ranges:
            change["aside", key] = replace(group, ranges=ranges)
    for old_class, listed in edits.range_classes.items():
        if (new_class := new(RangeClass(*old_class))) != old_class:
            change["range_classes", old_class] = None
            change["range_classes", new_class] = edits.range_classes.get(new_class, listed)
    return change
