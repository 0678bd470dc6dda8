"""The colours of labels, exclusions and reviewed ranges, wherever they are shown."""

from __future__ import annotations

from PySide6.QtGui import QColor

from hfcore.editing.tiers import spare_colours
from hfcore.model.annotations.ranges import EXCLUSION, LABEL, RangeClass, Span
from hfcore.model.frame_data import FrameData


def span_colour(frame: FrameData, span: Span) -> QColor:
    """An opaque colour. A label has that of its class."""
    if span.kind == LABEL:
        return range_class_colour(frame, RangeClass(span.tier, span.label))
    return QColor("#4d515e" if span.kind == EXCLUSION else "#3d6b4a")


def range_class_colour(frame: FrameData, item: RangeClass) -> QColor:
    """Classes without a colour of their own take the spare ones, in the order of first use."""
    listed, numbers = frame.context.edits.range_classes, frame.context.ranges.classes
    if item in listed:
        return QColor(listed[item].colour)
    spare = spare_colours(frame.context.edits)
    number = numbers.get(item, 0)
    listed_before = sum(numbers.get(RangeClass(*other), number) < number for other in listed)
    return QColor(spare[(number - listed_before) % len(spare)])


def text_colour_on(colour: QColor) -> str:
    brightness = 0.3 * colour.redF() + 0.59 * colour.greenF() + 0.11 * colour.blueF()
    return "#111317" if brightness > 0.6 else "#eef1f5"
