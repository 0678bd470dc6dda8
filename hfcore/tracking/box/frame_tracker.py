"""Track an object from one image to the next.

The correlation filter finds the object and says how sure that is. Optical flow gives the change of
size, and carries the box where the object's look changes too fast for the filter.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.box import edges
from hfcore.tracking.box.colour import ColourVotes
from hfcore.tracking.box.correlation_filter import CorrelationFilter, Match
from hfcore.tracking.box.entering import EnteringSides
from hfcore.tracking.box.flow import Flow, coarse_flow, fine_flow
from hfcore.tracking.box.images import centre_distance

Hints = Callable[[], list[Array]]

CONFIDENT, UNCERTAIN = 0.62, 0.42
"""Confidence thresholds, as fractions of the usual score.

Above the first, the model is updated. Below the second, the object counts as lost and the box
continues at its last velocity.
"""
_FLOW_SHARE = 0.65
"""How far the centre moves from the filter's estimate to that of the flow."""
_SIZE_CHECK_RATE = 0.2
_SCALE_NOISE, _SCALE_NOISE_PX = 0.02, 1.0
"""A box that changes by more than this share plus these pixels in a frame changes fast."""
_WEAK_FLOW, _FAIR_FLOW, _GOOD_FLOW = 0.25, 0.3, 0.6
"""The support with which flow is used: if the filter agrees, at the edge, and anywhere."""
_SETTLED_FLOW = 0.5
"""No further guess is tried once the flow has this support."""
_AGREED = 0.15
"""The filter agrees with the flow within this many box sizes."""
_CLEAR_MATCH = 0.7
"""Away from the edge, a fast change begins only if the filter responds this well after it."""
_TRIED_ZOOMS = (1.3, 1 / 1.3)
"""What a camera that moves along its axis may do to a near object in one frame."""
_STALE = 0.55
"""The filter starts anew when it and the visible part of the object share less than this."""
_SMALLEST_PX = 8
"""A thinner part of an object is too small to train a filter on."""
_LEAVING, _SLOWEST = 0.2, 0.3
"""A box that should lose the first share of its length at the edge must lose the second of that.

Otherwise it has stayed behind on the background.
"""
_LEFT, _LEFT_AREA = 0.2, 0.03
"""An object has left when the image holds less than this of its width or height, or of its area."""
_BACKGROUND = -0.15
"""A box that is half out of the image is on the background if its colours vote below this."""


class FrameTracker:
    def __init__(self, image: Array, box: Array) -> None:
        self.box = box.astype(float)
        """The whole object, which may reach beyond the image."""
        self.velocity = np.zeros(2)
        self.confidence = 1.0
        self.has_left = False
        self._growth = np.ones(2)
        self._filter = CorrelationFilter(image, self.box)
        self._learnt = edges.UNIT
        """The part of the box that the filter is trained on."""
        self._colours = ColourVotes(image, self.box)
        self._entering = EnteringSides(image, self.box, self._colours)
        self._before = image
        self._bounds = edges.bounds_of(image)
        self._largest_seen = edges.clipped(self.box, self._bounds)[2:]
        self._lost = False

    def step(self, image: Array, pan: Array, growth: Array, hints: Hints = list) -> None:
        """Track the object into `image`, in which the scene has moved by `pan`.

        `growth` is the expected change of size, and `hints` gives places to look if it is lost.
        """
        last = self.box
        fast = self._is_fast(self._growth)
        size = last[2:] * (self._growth if fast else growth)
        expected = np.concatenate([last[:2] + self.velocity + pan, size])
        # An object that is passing the camera does not turn back, so whatever matches is not it.
        if self.has_left or (fast and self._is_cut(last) and self._is_outside(expected)):
            self.box, self.confidence, self.has_left = expected, 0.0, True
            return
        match = self._search(image, expected, hints)
        found, self.confidence, rigid = match.box, min(match.score, 1.0), False
        if not self._lost:
            match, found, rigid = self._with_flow(image, expected, match)
        if fast and self._is_half_out(expected) and self._falls_behind(expected, found):
            self.box, self.confidence, self.has_left = expected, 0.0, True
            return
        if self.confidence < (CONFIDENT if self._lost else UNCERTAIN):
            self._lost = True
            self.box = expected
            self.confidence = min(self.confidence, 0.99 * UNCERTAIN)
            self.velocity = self.velocity * 0.97
            self._growth = np.sqrt(self._growth)
        else:
            self.box = np.concatenate([found[:2], np.maximum(found[2:], 2)])
            if not self._lost:
                self._update_motion(last, pan, rigid)
            self._lost = False
            self._filter.expect(match)
            self._update_model(image, last)
        self._before = image
        visible = edges.clipped(self.box, self._bounds)
        self._largest_seen = np.maximum(self._largest_seen, visible[2:])
        outside = self._is_outside(self.box) and (not self._lost or self._is_cut(last))
        if outside or self._is_on_background(image):
            self.confidence, self.has_left = 0.0, True

    @property
    def guessed_share(self) -> float:
        return self._entering.guessed_share

    def check_size(self, image: Array) -> None:
        """Nudge the size towards the best match with the keyframe, as flow errors accumulate."""
        if edges.visible_share(self.box, self._bounds) > 0.9:
            error = self._filter.size_error(image, self._learnt_part(self.box))
            self.box[2:] *= error**_SIZE_CHECK_RATE

    def _search(self, image: Array, expected: Array, hints: Hints) -> Match:
        size = self._learnt_part(expected)[2:]
        best = self._find(image, expected)
        if best.score < CONFIDENT:
            around = expected[:2] + size * np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
            places = [self.box[:2], expected[:2] - self.velocity, *around, *hints()]
            others = (self._find(image, np.concatenate([at, expected[2:]])) for at in places)
            other = max(others, key=lambda match: match.score)
            best = other if other.score > 1.15 * best.score else best
        # The window tapers towards its edge, which biases a distant peak towards the centre.
        far = np.abs(best.box[:2] - expected[:2]) > 0.12 * size
        return self._find(image, best.box) if far.any() else best

    def _find(self, image: Array, box: Array) -> Match:
        part = self._learnt_part(box)
        match = self._filter.find(image, part)
        return replace(match, box=box + match.box - part)

    def _with_flow(self, image: Array, expected: Array, match: Match) -> tuple[Match, Array, bool]:
        """Return the filter's match, the object's box, and whether the flow in it is rigid."""
        found, fine = match.box, None
        # Where only colour has found the object, it may be occluded, and the flow is not its own.
        if match.response >= UNCERTAIN or self._is_cut(self.box):
            fine = fine_flow(self._before, self.box, image, match.box)
        if fine:
            # The two differ in size, so they are compared where both have looked: in the image.
            visible = edges.clipped(self.box, self._bounds)
            by_filter, by_flow = (edges.carried(visible, self.box, b) for b in (found, fine.box))
            found = fine.box + np.pad((1 - _FLOW_SHARE) * (by_filter - by_flow)[:2], (0, 2))
        if fine and fine.support > _GOOD_FLOW:
            if self._is_fast(found[2:] / self.box[2:]):
                found, self.confidence = fine.box, max(self.confidence, CONFIDENT)
        elif coarse := self._best_coarse_flow(image, expected, match):
            there = self._find(image, coarse.box)
            # An object that slides behind another seems to shrink, but then it matches poorly.
            needed = 0 if self._is_fast(self._growth) or self._is_cut(self.box) else _CLEAR_MATCH
            agreed = there.score > match.score and there.response > needed
            agreed &= bool(centre_distance(there.box, coarse.box) < _AGREED)
            at_edge = self._is_cut(coarse.box) and coarse.support > _FAIR_FLOW
            if self._is_fast(coarse.box[2:] / self.box[2:]) and (agreed or at_edge):
                self.confidence = float(np.clip(there.score, CONFIDENT, 1))
                return there, coarse.box, coarse.support > _FAIR_FLOW
            if self._is_half_out(self.box) and coarse.support > _GOOD_FLOW:
                return match, coarse.box, True
        return match, found, fine is not None and fine.support > _FAIR_FLOW

    def _best_coarse_flow(self, image: Array, expected: Array, match: Match) -> Flow | None:
        """Try the likely guesses in turn, and return the flow that most points support."""
        if self._is_fast(self._growth):
            guesses = [expected, match.box]
        elif self._is_cut(self.box):
            whole = edges.box_of(self._bounds)
            zoomed = [edges.carried(self.box, whole, whole * (1, 1, z, z)) for z in _TRIED_ZOOMS]
            guesses = [match.box, expected, *zoomed]
        else:
            guesses = [match.box, expected] if match.score < CONFIDENT else [match.box]
        best = None
        for guess in guesses:
            flow = coarse_flow(self._before, self.box, image, guess)
            if flow and flow.support < _GOOD_FLOW and self._is_fast(flow.box[2:] / self.box[2:]):
                flow = coarse_flow(self._before, self.box, image, flow.box)
            if flow and (best is None or flow.support > best.support):
                best = flow
            if best and best.support > _SETTLED_FLOW:
                break
        return best if best and best.support > _WEAK_FLOW else None

    def _update_motion(self, last: Array, pan: Array, rigid: bool) -> None:
        self._growth = self.box[2:] / last[2:] if rigid else np.sqrt(self._growth)
        moved = self.box[:2] - last[:2] - pan
        if self._is_fast(self._growth):
            # In perspective, an object speeds up as it comes nearer, and grows faster.
            speeding = float(np.clip(np.sqrt(self._growth.prod()), 0.7, 1.3))
            self.velocity = moved * self._growth * speeding
            self._growth = 1 + (self._growth - 1) * speeding
        else:
            self.velocity = self.velocity + 0.6 * (moved - self.velocity)

    def _update_model(self, image: Array, last: Array) -> None:
        part = self._learnt_part(self.box)
        if self._entering.open.any():
            moved, self.box = self.box, self._entering.extended(self._before, last, image, self.box)
            self.velocity = self.velocity + (self.box - moved)[:2] * (self._growth - 1)
            self._learnt = edges.carried(part, self.box, edges.UNIT)
        if self.confidence < CONFIDENT:
            return
        visible = edges.clipped(self.box, self._bounds)
        shared = edges.clipped(part, edges.sides_of(visible))[2:].prod()
        stale = shared < _STALE * max(part[2:].prod(), visible[2:].prod())
        if stale and visible[2:].min() > _SMALLEST_PX:
            self._filter = CorrelationFilter(image, visible)
            self._learnt = edges.carried(visible, self.box, edges.UNIT)
        else:
            self._filter.learn(image, part, self._excess(self._growth))

    def _learnt_part(self, box: Array) -> Array:
        return edges.carried(self._learnt, edges.UNIT, box)

    def _is_cut(self, box: Array) -> bool:
        return bool(edges.cut_sides(box, self._bounds).any())

    def _is_half_out(self, box: Array) -> bool:
        return edges.visible_share(box, self._bounds) < 0.5

    def _is_on_background(self, image: Array) -> bool:
        if self._lost or not self._is_half_out(self.box):
            return False
        return self._colours.mean_in(image, edges.clipped(self.box, self._bounds)) < _BACKGROUND

    def _falls_behind(self, expected: Array, found: Array) -> bool:
        """Whether the box shrinks at the edge far less than a passing object would."""
        before, ahead, now = (
            edges.clipped(box, self._bounds)[2:] for box in (self.box, expected, found)
        )
        leaving = ahead < (1 - _LEAVING) * before
        return bool((leaving & (before - now < _SLOWEST * (before - ahead))).any())

    def _is_outside(self, box: Array) -> bool:
        visible = edges.clipped(box, self._bounds)[2:]
        thin = visible < _LEFT * np.minimum(self._largest_seen, box[2:])
        return bool(thin.any()) or edges.visible_share(box, self._bounds) < _LEFT_AREA

    def _is_fast(self, growth: Array) -> bool:
        return self._excess(growth) > 0

    def _excess(self, growth: Array) -> float:
        """How far a change of scale, in either direction, exceeds what noise could explain."""
        noise = _SCALE_NOISE + _SCALE_NOISE_PX / self.box[2:].min()
        return max(abs(float(np.log(growth.prod()))) / 2 - float(noise), 0)
