"""The colour of a track: that of its class, or one of its own."""

from __future__ import annotations

from PySide6.QtGui import QColor

from hfcore.model.annotations.tracks import Track
from hfviewer.state.session import Session
from hfviewer.widgets.theme import class_colour

_GOLDEN_RATIO = 0.618034
"""Steps of this share of the colour wheel keep consecutive numbers far apart in hue."""


def track_colour(session: Session, track: Track) -> QColor:
    if not session.preferences.get("colour_by_track"):
        return class_colour(session.document.edits, track.label)
    # A cuboid and the boxes that were projected from it are one object.
    number = track.projected_from or track.id
    return QColor.fromHsvF(number * _GOLDEN_RATIO % 1, 0.7, 0.86)
