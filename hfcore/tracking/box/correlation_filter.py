"""A correlation filter, which finds an object near a given place by its edges and colours.

The filter is confined to the box, so it learns the object and uses its surroundings as negative
examples. What lies outside the image is neither learnt nor compared.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.box.colour import colour_bins, histogram, object_probability
from hfcore.tracking.box.edges import bounds_of, visible_share
from hfcore.tracking.box.images import cut_out, peak_offset

_SIDE, _CONTEXT = 64, 3.0
"""The side of the filter's window: in cells, and as a multiple of the box's size."""
_DIRECTIONS = 6
_LEARNING_RATE = 0.15
_KEYFRAME_WEIGHT = 0.4
"""The keyframe keeps this share of the model, so that tracking errors do not accumulate."""
_TRIED_SCALE = 1.08
_FORGETTING, _FASTEST_RATE = 2.0, 0.7
"""The learning rate rises by this much for each unit of growth, up to a limit."""
_COLOUR_WEIGHT = 0.5
"""The share of the score that colour has, if it sets the object apart well."""
_COLOUR_CONTRAST = (0.08, 0.4)
"""How far the object's colours stand out when they begin to count, and when they count fully."""
_COLOUR_SIDES = (18, 36)
"""Colour is compared between squares of these sides in cells: within the box, and around it."""
_COLOUR_SIZE_PX = (11, 18)
"""Colour begins to count, and counts fully, at these sizes. A smaller box has few pure pixels."""
_LEAST_VISIBLE = 0.4
"""Scores are scaled up for the part that is outside the image, down to this visible share."""

_CELLS = np.arange(_SIDE) - (_SIDE - 1) / 2
_TAPER = np.clip(np.hanning(_SIDE + 2)[1:-1] * 1.6, 0, 1)
_WINDOW = np.outer(_TAPER, _TAPER).astype(np.float32)
_EDGE = np.clip(_SIDE / _CONTEXT / 2 + 3 - np.abs(_CELLS), 0, 1)
_SUPPORT = np.outer(_EDGE, _EDGE).astype(np.float32)
_LAGS = np.arange(_SIDE) - _SIDE // 2
_RADII = np.hypot(_LAGS[:, None], _LAGS)
_WANTED = np.fft.rfft2(np.fft.ifftshift(np.exp(-0.5 * (_RADII / 1.4) ** 2))).astype(np.complex64)
_NEARBY = np.exp(-0.5 * (_RADII / 30) ** 2)
_ANGLES = np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS
_DOUBLED = np.stack([np.cos(2 * _ANGLES), np.sin(2 * _ANGLES)], axis=1).astype(np.float32)
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [0.8, -0.8, 0], [0.4, 0.4, -0.8]], np.float32)
_FROM_CENTRE = np.abs(_CELLS) * 2 * _CONTEXT / _SIDE
_INSIDE = np.maximum(1 - _FROM_CENTRE[:, None] ** 2 - _FROM_CENTRE**2, 0)
_OUTSIDE = (np.maximum(_FROM_CENTRE[:, None], _FROM_CENTRE) > 1.1).astype(float)


@dataclass(frozen=True, eq=False)
class Match:
    box: Array
    score: float
    """The strength of the match, where 1 is usual for this object."""
    response: float
    """The filter's response alone, where 1 is usual."""
    colour: float
    """How much more of the object's colours the box has than its surroundings."""


@dataclass(frozen=True, eq=False)
class _Window:
    """The surroundings of a box."""

    features: Array
    """Colour, and edges by direction."""
    bins: Array
    visible: Array
    """1 for the cells that lie in the image, and 0 for the others."""

    @property
    def histograms(self) -> Array:
        return np.array([histogram(self.bins, part * self.visible) for part in (_INSIDE, _OUTSIDE)])


def _window(image: Array, box: Array) -> _Window:
    import cv2

    patch = cut_out(image, box[:2], box[2:] * _CONTEXT, (_SIDE, _SIDE))
    places = box[:2, None] + _CELLS * box[2:, None] * _CONTEXT / _SIDE
    columns, rows = (places > -0.5) & (places < np.array(image.shape[1::-1])[:, None] - 0.5)
    visible = (rows[:, None] & columns).astype(np.float32)
    shares = visible.ravel() / max(visible.sum(), 1)
    colours = _OPPONENTS @ patch.reshape(-1, 3).T.astype(np.float32)
    colours -= (colours @ shares)[:, None]
    grey = colours[0].reshape(_SIDE, _SIDE)
    dx, dy = (cv2.Sobel(grey, -1, *order, ksize=1) for order in ((1, 0), (0, 1)))
    power = dx * dx + dy * dy + 1e-6
    doubled = np.stack([dx * dx - dy * dy, 2 * dx * dy]) / power
    strength = np.sqrt(power / (cv2.blur(power, (9, 9)) + 0.15 * (power.ravel() @ shares) + 9))
    edges = np.maximum(_DOUBLED @ doubled.reshape(2, -1), 0) ** 2 * strength.ravel()
    for edge in edges.reshape(-1, _SIDE, _SIDE):
        cv2.GaussianBlur(edge, (5, 5), 0.9, edge)
    edges -= (edges @ shares)[:, None]
    colours *= 0.35 / (np.sqrt(np.mean(colours**2 @ shares)) + 4)
    features = np.concatenate([colours, edges]).reshape(-1, _SIDE, _SIDE) * (_WINDOW * visible)
    return _Window(features, colour_bins(patch), visible)


def _train(features: Array) -> Array:
    """Train the filter, confined to the box, by the alternating direction method (ADMM)."""
    from scipy import fft

    model = fft.rfft2(features)
    energy = (model.real**2 + model.imag**2).sum(axis=0)
    penalty = 2 * float(energy.mean()) + 1e-6
    confined, dual = np.zeros_like(model), np.zeros_like(model)
    for _ in range(4):
        prior = confined - dual
        free = prior + model * ((_WANTED - (model.conj() * prior).sum(axis=0)) / (energy + penalty))
        confined = fft.rfft2(fft.irfft2(free + dual) * _SUPPORT)
        dual = (dual + free - confined) / 2
        penalty *= 2
    return np.asarray(confined.conj())


class CorrelationFilter:
    def __init__(self, image: Array, box: Array) -> None:
        window = _window(image, box)
        self._first, self._model = window.features, window.features.copy()
        self._first_colours = window.histograms
        self._colours = self._first_colours.copy()
        self._seen = window.visible
        """The cells that have been in the image."""
        self._keyframe_weight = _KEYFRAME_WEIGHT
        self._retrain()
        response, colour = self._responses(window)
        self._usual = 0.8 * float(response.max()) + 1e-9
        self._usual_colour = max(float(colour[_SIDE // 2, _SIDE // 2]), 1e-3)

    def find(self, image: Array, box: Array) -> Match:
        """The best match of the size of `box`, within about that size of it."""
        response, colour = self._responses(_window(image, box))
        weight = float(np.interp(self._usual_colour, _COLOUR_CONTRAST, (0, _COLOUR_WEIGHT)))
        weight *= float(np.interp(np.sqrt(box[2:].prod()), _COLOUR_SIZE_PX, (0, 1)))
        # Colour is drawn to the middle of what is visible, which is not the middle of a cut object.
        weight *= visible_share(box, bounds_of(image))
        response = response / self._usual
        scores = (1 - weight) * response
        scores += weight * np.minimum(colour / self._usual_colour, 1.1)
        row, column = divmod(int(np.argmax(scores * _NEARBY)), _SIDE)
        score = float(scores[row, column])
        cells = _LAGS[[column, row]] + peak_offset(scores, row, column)
        found = np.concatenate([box[:2] + cells * box[2:] * _CONTEXT / _SIDE, box[2:]])
        return Match(found, score, float(response[row, column]), float(colour[row, column]))

    def expect(self, match: Match) -> None:
        """Move what counts as a usual match towards `match`."""
        self._usual *= 1 + 0.08 * (max(match.response, 0) - 1)
        self._usual_colour += 0.08 * (max(match.colour, 1e-3) - self._usual_colour)

    def learn(self, image: Array, box: Array, change: float) -> None:
        """Add the object's present look to the model.

        `change` is how fast its size changes, as a logarithm. The view of an object changes
        with its distance, so earlier looks are then forgotten sooner.
        """
        window = _window(image, box)
        rate = min(_LEARNING_RATE + _FORGETTING * change, _FASTEST_RATE)
        rates = window.visible * np.maximum(np.float32(rate), 1 - self._seen)
        self._model += rates * (window.features - self._model)
        self._seen = np.maximum(self._seen, window.visible)
        self._colours += rate * (window.histograms - self._colours)
        self._keyframe_weight *= 1 - min(_FORGETTING * change, 1)
        self._retrain()

    def size_error(self, image: Array, box: Array) -> float:
        """The factor, close to 1, by which `box` should grow to match the keyframe best."""
        from scipy import fft

        similarity = []
        for scale in (1 / _TRIED_SCALE, 1, _TRIED_SCALE):
            features = _window(image, box * (1, 1, scale, scale)).features
            products = (fft.rfft2(features) * self._keyframe).sum(axis=0)
            shifts = np.roll(fft.irfft2(products), (3, 3), (0, 1))[:7, :7]
            similarity.append(shifts.max() / (np.linalg.norm(features * _SUPPORT) + 1e-9))
        less, same, more = similarity
        curvature = less - 2 * same + more
        best = (
            np.clip((less - more) / (2 * curvature), -1, 1)
            if curvature < 0
            else np.sign(more - less)
        )
        return float(_TRIED_SCALE**best)

    @cached_property
    def _keyframe(self) -> Array:
        """The keyframe's features inside the box, as a template to correlate with."""
        from scipy import fft

        return np.asarray(fft.rfft2(self._first * _SUPPORT).conj())

    def _retrain(self) -> None:
        weight = self._keyframe_weight
        self._filter = _train(self._model + weight * (self._first - self._model))
        colours = self._colours + weight * (self._first_colours - self._colours)
        self._probability = object_probability(*colours)

    def _responses(self, window: _Window) -> tuple[Array, Array]:
        """For each shift, the filter's response, and how much the object's colours stand out."""
        import cv2
        from scipy import fft

        response = fft.fftshift(fft.irfft2((fft.rfft2(window.features) * self._filter).sum(axis=0)))
        # The part of the object that has left the image cannot respond.
        share = float((_SUPPORT * window.visible).sum() / ((_SUPPORT * self._seen).sum() + 1e-9))
        probability = self._probability.take(window.bins) * window.visible
        inner, outer = (
            cv2.blur(probability, (side, side))
            / np.maximum(cv2.blur(window.visible, (side, side)), _LEAST_VISIBLE)
            for side in _COLOUR_SIDES
        )
        return response / min(max(share, _LEAST_VISIBLE), 1), inner - outer
