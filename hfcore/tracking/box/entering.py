"""Grow the box of an object that the image's edge cuts, as more of the object comes into view.

A cut side stays on the edge until what appears there differs from the object in colour or motion.
Points vote on that, from 1 for the object to -1 for the background.
"""

from __future__ import annotations

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.box import edges
from hfcore.tracking.box.colour import ColourVotes
from hfcore.tracking.box.flow import dense_flow

_LINES = 32
_ALONG, _ACROSS = (np.arange(_LINES) + 0.5) / _LINES - 0.5, np.linspace(-0.3, 0.3, 12)
"""The voting points lie on lines parallel to the edge. These are in box sizes from the centre."""
_LEAST_NEW = 0.08
"""No vote is held until the box has grown by this share, as flow cannot resolve a thinner strip."""
_COLOUR_VOTE, _MOTION_VOTE = 0.75, 0.3
"""The strongest votes for the object. Motion says less, as the ground moves like what is on it."""
_SAME_MOTION = 0.25
"""A point moves with the object if its motion differs by less than this share."""
_FLOW_NOISE = 0.02
"""Flow below this share of the box's size says nothing."""
_PRIOR, _PRIOR_SLOPE = 0.1, 0.3
"""A vote added to each line. It falls by the slope for each keyframe's length beyond the keyframe.

Without other evidence, an object is thus taken to be a third longer than its keyframe shows.
"""
_ENDED = 0.05
"""The object has ended if the votes against it, times their share of the box, exceed this."""


class EnteringSides:
    def __init__(self, image: Array, box: Array, colours: ColourVotes) -> None:
        self._bounds = edges.bounds_of(image)
        self.open = edges.touching_sides(box, self._bounds)
        """The sides beyond which the object may continue."""
        self._drawn = edges.UNIT
        """The part of the box that the keyframe shows."""
        self._colours = colours

    @property
    def guessed_share(self) -> float:
        """The share of the box that the keyframe does not show."""
        return 1 - float(self._drawn[2:].prod())

    def extended(self, before: Array, last: Array, image: Array, box: Array) -> Array:
        """`box` with its open sides moved to the object's end or to the edge.

        `last` is the same part of the object in the image `before`.
        """
        drawn = edges.carried(self._drawn, edges.UNIT, box)
        sides, known = edges.sides_of(box), edges.sides_of(drawn)
        inside = (self._bounds - sides) * edges.OUTWARD > 0
        for side in np.flatnonzero(self.open & inside).tolist():
            sides[side] = self._bounds[side]
            if abs(known[side] - sides[side]) > _LEAST_NEW * box[2 + side % 2]:
                view = edges.clipped(edges.box_of(sides), self._bounds)
                votes = self._votes(before, edges.carried(view, box, last), image, view, side)
                if (end := _end_of_object(votes, view, drawn, side)) is not None:
                    sides[side], self.open[side] = end, False
        grown = edges.box_of(sides)
        self._drawn = edges.carried(drawn, grown, edges.UNIT)
        return grown

    def _votes(self, before: Array, earlier: Array, image: Array, view: Array, side: int) -> Array:
        """The mean vote of each line of the box `view`, in order towards `side`."""
        grid = np.empty((_LINES, len(_ACROSS), 2))
        grid[..., side % 2] = edges.OUTWARD[side] * _ALONG[:, None]
        grid[..., 1 - side % 2] = _ACROSS
        points = grid.reshape(-1, 2)
        places, expected = (box[:2] + points * box[2:] for box in (view, earlier))
        ends, reliable = dense_flow(image, view, before, earlier, points)
        moves = np.linalg.norm(expected - places, axis=1)
        misses = np.linalg.norm((ends - points) * earlier[2:], axis=1)
        noise = _FLOW_NOISE * np.sqrt(view[2:].prod())
        agreement = (_SAME_MOTION * moves - misses) / (_SAME_MOTION * moves + noise)
        motion = np.where(reliable, np.clip(agreement, -1, _MOTION_VOTE), -_MOTION_VOTE)
        motion *= edges.contains(self._bounds, expected) & (moves > noise)
        votes: Array = motion + _COLOUR_VOTE * self._colours.at(image, places)
        return np.asarray(votes.reshape(_LINES, -1).mean(axis=1))


def _end_of_object(votes: Array, view: Array, drawn: Array, side: int) -> float | None:
    """Where the object ends between the keyframe's part `drawn` and the edge, if it does."""
    axis, outward = side % 2, edges.OUTWARD[side]
    known = edges.sides_of(drawn)[side]
    beyond = (view[axis] - known) * outward + _ALONG * view[2 + axis]
    # A thin sliver says little about the object's length, so its breadth counts too.
    length = max(drawn[2 + axis], view[3 - axis] / 2)
    votes = votes + _PRIOR - _PRIOR_SLOPE * beyond / length
    totals = np.append(0, np.cumsum(votes[beyond > 0])) / _LINES
    best = int(totals.argmax())
    if totals[best] - totals[-1] < _ENDED:
        return None
    return float(known + outward * best * view[2 + axis] / _LINES)
