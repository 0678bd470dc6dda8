"""The colours of labels, exclusions and reviewed ranges, wherever they are shown."""

from __future__ import annotations

from PySide6.QtGui import QColor

from hfcore.model.annotations.ranges import EXCLUSION, LABEL, RangeClass, Span
from hfviewer.state.document import Document


def span_colour(document: Document, span: Span) -> QColor:
    """An opaque colour. A label has that of its class."""
    if span.kind == LABEL:
        return QColor(document.range_colour(RangeClass(span.tier, span.label)))
    return QColor("#4d515e" if span.kind == EXCLUSION else "#3d6b4a")


def text_colour_on(colour: QColor) -> str:
    brightness = 0.3 * colour.redF() + 0.59 * colour.greenF() + 0.11 * colour.blueF()
    return "#111317" if brightness > 0.6 else "#eef1f5"
