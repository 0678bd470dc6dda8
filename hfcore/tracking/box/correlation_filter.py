"""Track an object from one image to the next with a correlation filter.

The filter is confined to the box, so it learns the object and uses its surroundings as negative
examples. Optical flow inside the box gives the change of size.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.box.images import cut_out, peak_offset

Hints = Callable[[], list[Array]]

_SIDE, _CONTEXT = 64, 3.0
"""The side of the filter's window: in cells, and as a multiple of the box's size."""
_DIRECTIONS = 6
_LEARNING_RATE = 0.15
_KEYFRAME_WEIGHT = 0.4
"""The keyframe keeps this share of the model, so that tracking errors do not accumulate."""
_FLOW_SHARE = 0.65
_TRIED_SCALE, _SCALE_RATE = 1.08, 0.2
CONFIDENT, UNCERTAIN = 0.62, 0.42
"""Confidence thresholds, as fractions of the usual response.

Above the first, the model is updated. Below the second, the object counts as lost and the box
continues at its last velocity.
"""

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
_GRID = np.stack(np.meshgrid(*[np.linspace(-0.36, 0.36, 7)] * 2), axis=-1).reshape(-1, 2)
_PAIRS = np.triu_indices(len(_GRID), 1)


def _features(image: Array, box: Array) -> Array:
    """The spectra of colour, and of edges by direction, around a box."""
    import cv2
    from scipy import fft

    patch = cut_out(image, box[:2], box[2:] * _CONTEXT, (_SIDE, _SIDE))
    colours = (_OPPONENTS @ patch.reshape(-1, 3).T.astype(np.float32)).reshape(3, _SIDE, _SIDE)
    colours -= colours.mean(axis=(1, 2), keepdims=True)
    dx, dy = (cv2.Sobel(colours[0], -1, *order, ksize=1) for order in ((1, 0), (0, 1)))
    power = dx * dx + dy * dy + 1e-6
    doubled = np.stack([dx * dx - dy * dy, 2 * dx * dy]) / power
    strength = np.sqrt(power / (cv2.blur(power, (9, 9)) + 0.15 * power.mean() + 9))
    edges = np.maximum(np.tensordot(_DOUBLED, doubled, 1), 0) ** 2 * strength
    edges = np.array([cv2.GaussianBlur(edge, (5, 5), 0.9) for edge in edges])
    edges -= edges.mean(axis=(1, 2), keepdims=True)
    colours *= 0.35 / (np.sqrt(np.mean(colours**2)) + 4)
    return np.asarray(fft.rfft2(np.concatenate([colours, edges]) * _WINDOW))


def _train(model: Array) -> Array:
    """Train the filter, confined to the box, by the alternating direction method (ADMM)."""
    from scipy import fft

    energy = (model.real**2 + model.imag**2).sum(axis=0)
    penalty = 2 * float(energy.mean()) + 1e-6
    confined, dual = np.zeros_like(model), np.zeros_like(model)
    for _ in range(4):
        prior = confined - dual
        free = prior + model * ((_WANTED - (model.conj() * prior).sum(axis=0)) / (energy + penalty))
        confined = fft.rfft2(fft.irfft2(free + dual) * _SUPPORT)
        dual = (dual + free - confined) / 2
        penalty *= 2
    return confined.conj()


class CorrelationFilter:
    def __init__(self, image: Array, box: Array) -> None:
        self.box, self.velocity = box.astype(float), np.zeros(2)
        self.confidence = 1.0
        self._model = _features(image, self.box)
        self._first = self._model.copy()
        self._filter = _train(self._model)
        self._usual = 0.8 * self._respond(image, self.box[:2])[1]
        self._before = image
        self._lost_for = 0

    def step(self, image: Array, pan: Array, growth: Array, hints: Hints = list) -> None:
        """Track the object into `image`, in which the scene has moved by `pan`.

        `growth` is the expected change of size, and `hints` gives places to look if it is lost.
        """
        last, size = self.box, self.box[2:]
        expected = last[:2] + self.velocity + pan
        centre, response = self._search(image, expected, hints)
        self.confidence = min(response / (self._usual + 1e-9), 1.0)
        if self.confidence < (CONFIDENT if self._lost_for else UNCERTAIN):
            self._lost_for += 1
            self.box = np.concatenate([expected, size * growth])
            self.confidence = min(self.confidence, 0.99 * UNCERTAIN)
            self.velocity = self.velocity * 0.97
        else:
            if not self._lost_for:
                centre, growth = self._refine_by_flow(image, centre, growth)
                self.velocity = self.velocity + 0.6 * (centre - expected)
            self.box = np.concatenate([centre, np.maximum(size * growth, 2)])
            self._lost_for = 0
            self._usual += 0.08 * (response - self._usual)
            if self.confidence >= CONFIDENT:
                self._model += _LEARNING_RATE * (_features(image, self.box) - self._model)
                self._filter = _train(self._model + _KEYFRAME_WEIGHT * (self._first - self._model))
        self._before = image

    @cached_property
    def _keyframe(self) -> Array:
        """The keyframe's features inside the box, as a template to correlate with."""
        from scipy import fft

        return np.asarray(fft.rfft2(fft.irfft2(self._first) * _SUPPORT).conj())

    def check_size(self, image: Array) -> None:
        """Nudge the size towards the best match with the keyframe, as flow errors accumulate."""
        from scipy import fft

        wanted = self._keyframe
        similarity = []
        for scale in (1 / _TRIED_SCALE, 1, _TRIED_SCALE):
            spectra = _features(image, self.box * (1, 1, scale, scale))
            shifts = np.roll(fft.irfft2((spectra * wanted).sum(axis=0)), (3, 3), (0, 1))[:7, :7]
            similarity.append(
                shifts.max() / (np.linalg.norm(fft.irfft2(spectra) * _SUPPORT) + 1e-9)
            )
        less, same, more = similarity
        curvature = less - 2 * same + more
        best = (
            np.clip((less - more) / (2 * curvature), -1, 1)
            if curvature < 0
            else np.sign(more - less)
        )
        self.box[2:] *= _TRIED_SCALE ** (_SCALE_RATE * best)

    def _search(self, image: Array, expected: Array, hints: Hints) -> tuple[Array, float]:
        best = self._respond(image, expected)
        if best[1] < CONFIDENT * self._usual:
            around = self.box[2:] * np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
            places = [self.box[:2], expected - self.velocity, *(expected + around), *hints()]
            other = max((self._respond(image, place) for place in places), key=lambda f: f[1])
            best = other if other[1] > 1.15 * best[1] else best
        # The window tapers towards its edge, which biases a distant peak towards the centre.
        far = np.abs(best[0] - expected) > 0.12 * self.box[2:]
        return self._respond(image, best[0]) if far.any() else best

    def _respond(self, image: Array, centre: Array) -> tuple[Array, float]:
        spectra = _features(image, np.concatenate([centre, self.box[2:]]))
        response = np.fft.fftshift(np.fft.irfft2((spectra * self._filter).sum(axis=0)))
        row, column = divmod(int(np.argmax(response * _NEARBY)), _SIDE)
        cells = _LAGS[[column, row]] + peak_offset(response, row, column)
        return centre + cells * self.box[2:] * _CONTEXT / _SIDE, float(response[row, column])

    def _refine_by_flow(self, image: Array, centre: Array, growth: Array) -> tuple[Array, Array]:
        """The centre and the growth, improved by the flow of points inside the box."""
        import cv2

        size = self.box[2:]
        if size.min() < 12:
            return centre, growth
        out = (int(min(size[0], 200) * 1.5) + 12, int(min(size[1], 200) * 1.5) + 12)
        covered = np.maximum(out, size * 1.5)
        a, b = (
            cv2.cvtColor(cut_out(each, place, covered, out), cv2.COLOR_RGB2GRAY)
            for each, place in ((self._before, self.box[:2]), (image, centre))
        )
        middle = (np.array(out) - 1) / 2
        starts = (_GRID * size * out / covered + middle).astype(np.float32)
        options = {"winSize": (9, 9), "maxLevel": 1}
        ends, there, _ = cv2.calcOpticalFlowPyrLK(a, b, starts, None, **options)
        back, again, _ = cv2.calcOpticalFlowPyrLK(b, a, ends, None, **options)
        round_trip_errors = np.where(
            (there & again).ravel(), np.linalg.norm(back - starts, axis=1), np.inf
        )
        good = round_trip_errors <= min(np.percentile(np.minimum(round_trip_errors, 9), 60), 0.7)
        good &= np.linalg.norm(ends - starts, axis=1) < 1 + 0.08 * size.max()
        if np.count_nonzero(good) < 12:
            return centre, growth
        first, second = (side[good[_PAIRS[0]] & good[_PAIRS[1]]] for side in _PAIRS)
        before, after = (np.linalg.norm(p[first] - p[second], axis=1) for p in (starts, ends))
        scale = float(np.median(after / before))
        moved = np.median((ends - middle - scale * (starts - middle))[good], axis=0)
        growth = growth * scale / np.sqrt(growth.prod())
        return centre + _FLOW_SHARE * moved * covered / out, growth
