"""Where the tags of an image's boxes go, so that they cover no other tag and no small box."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from PySide6.QtCore import QPointF, QRectF, QSizeF

_SMALL_PX = 90
"""A tag would hide too much of a box that is narrower or lower than this on screen."""
_GAP_PX = 3
_MOST_LINES_AWAY = 4


class TagPlacer:
    """All rectangles are in screen pixels."""

    def __init__(self, view: QRectF, boxes: Sequence[QRectF]) -> None:
        self._view = view
        self._taken = [box for box in boxes if min(box.width(), box.height()) < _SMALL_PX]

    def place(self, box: QRectF, size: QSizeF, always: bool) -> QRectF | None:
        """The nearest free place. Without one there is no tag, unless it is `always` wanted."""
        if not box.intersects(self._view):
            return None
        places = [p for p in self._places(box, size) if self._view.contains(p)]
        free = (p for p in places if not any(p.intersects(other) for other in self._taken))
        found = next(free, None)
        if found is None and always:
            found = places[0] if places else QRectF(box.intersected(self._view).topLeft(), size)
        if found is not None:
            self._taken.append(found.adjusted(-1, -1, 1, 1))
        return found

    def _places(self, box: QRectF, size: QSizeF) -> Iterator[QRectF]:
        """Above the box, inside a large one, below it, and then further and further away."""
        line = size.height() + _GAP_PX
        above, below = box.top() - line, box.bottom() + _GAP_PX
        tops = [above, max(box.top(), 0) + _GAP_PX, below]
        for step in range(1, _MOST_LINES_AWAY):
            tops += [above - step * line, below + step * line]
        for top in tops:
            for left in (box.left() - 1, box.right() + 1 - size.width()):
                inside = max(min(left, self._view.right() - size.width()), 0)
                yield QRectF(QPointF(inside, top), size)
