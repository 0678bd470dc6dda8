"""A frame's range labels, their tiers and their classes."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from hfcore.model.annotations.ranges import LABEL, RangeClass
from hfcore.model.channel import is_ranges
from hfcore.model.frame_data import FrameData


class Labelled(NamedTuple):
    start_ns: int
    stop_ns: int
    of_class: RangeClass


def labelled(frame: FrameData) -> list[Labelled]:
    """Every labelled range, from the edits or from the source."""
    spans = (span for span in frame.context.spans if span.kind == LABEL)
    found = [Labelled(s.start_ns, s.stop_ns, RangeClass(s.tier, s.label)) for s in spans]
    for name, channel in frame.channels.items():
        if is_ranges(channel) and name != frame.context.labels_channel:
            records = channel.to_numpy()
            has_tiers = "tier" in (records.dtype.names or ())
            tiers = records["tier"].tolist() if has_tiers else [""] * len(records)
            rows = records[["start_ns", "stop_ns", "label"]].tolist()
            for (start, stop, label), tier in zip(rows, tiers, strict=True):
                found.append(Labelled(start, stop, RangeClass(tier, label)))
    return found


def labelled_as(frame: FrameData, names: Collection[str]) -> list[tuple[int, int]]:
    """The (start, stop) of the ranges whose class has one of these names."""
    return [(start, stop) for start, stop, item in labelled(frame) if item.is_named(names)]


def classes_in_use(frames: Iterable[FrameData]) -> list[RangeClass]:
    """Sorted by tier, and then by label."""
    return sorted({item.of_class for frame in frames for item in labelled(frame)})


def class_names(classes: Iterable[RangeClass], separator: str = "/") -> dict[RangeClass, str]:
    """A different name for each class, such as `"gait/walk"`."""
    named: dict[str, RangeClass] = {}
    for item in sorted(classes):
        name = f"{item.tier}{separator}{item.label}" if item.tier else item.label
        while name in named:
            name += "_"
        named[name] = item
    return {item: name for name, item in named.items()}


def tiers_of(frame: FrameData) -> dict[str, list[str]]:
    """The edits' tiers in order, each with its classes. Labels without a tier are under `""`."""
    edits = frame.context.edits
    tiers: dict[str, list[str]] = {
        name: [] for name in sorted(edits.tiers, key=edits.tiers.__getitem__)
    }
    listed = sorted(edits.range_classes, key=lambda item: edits.range_classes[item].order)
    for tier, label in dict.fromkeys([*listed, *frame.context.ranges.classes_in_use]):
        tiers.setdefault(tier, []).append(label)
    return {"": tiers[""]} | tiers if "" in tiers else tiers
