"""Textures that are drawn in metres, with mipmaps so that distant ones do not shimmer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from hfcore.timing.units import Array

Colour = Sequence[float]
HAZE = (178, 186, 196)
HAZE_STEPS = 80
THUMBNAIL = 128
_SUBPIXEL = 4


class Texture:
    """An RGBA image with premultiplied alpha. The origin is at the bottom left."""

    def __init__(self, width: float, height: float, density: float, colour: Colour = ()) -> None:
        self.width, self.height, self._density = width, height, density
        self.pixels = np.zeros((round(height * density), round(width * density), 4), np.uint8)
        self._levels: dict[tuple[int, int, int], Array] = {}
        if colour:
            self.rect(0, 0, width, height, colour)

    def _pixel_at(self, x: float, y: float, scale: int = 1) -> tuple[int, int]:
        density = self._density * scale
        return round(x * density), round((self.height - y) * density)

    def rect(self, x: float, y: float, w: float, h: float, colour: Colour, lit: float = 1) -> None:
        (left, top), (right, bottom) = self._pixel_at(x, y + h), self._pixel_at(x + w, y)
        corner = (max(right - 1, left), max(bottom - 1, top))
        cv2.rectangle(self.pixels, (left, top), corner, _opaque(colour, lit), -1)

    def polygon(self, points: Sequence[tuple[float, float]], colour: Colour) -> None:
        corners = np.array([self._pixel_at(x, y, 2**_SUBPIXEL) for x, y in points], np.int32)
        cv2.fillPoly(self.pixels, [corners], _opaque(colour), cv2.LINE_AA, _SUBPIXEL)

    def line(self, points: Sequence[tuple[float, float]], width: float, colour: Colour) -> None:
        corners = np.array([self._pixel_at(x, y) for x, y in points], np.int32)
        thickness = max(round(width * self._density), 1)
        cv2.polylines(self.pixels, [corners], False, _opaque(colour), thickness, cv2.LINE_AA)

    def disc(self, x: float, y: float, radius: float, colour: Colour) -> None:
        size = max(round(radius * self._density), 1)
        cv2.circle(self.pixels, self._pixel_at(x, y), size, _opaque(colour), -1, cv2.LINE_AA)

    def text(self, words: str, x: float, y: float, height: float, colour: Colour) -> None:
        """Draw `words` centred on (x, y), with capital letters of this height."""
        # Draw the text separately and crop it, because fonts differ between OpenCV versions.
        sheet = np.zeros((120, 80 * len(words)), np.uint8)
        cv2.putText(sheet, words, (8, 90), cv2.FONT_HERSHEY_DUPLEX, 2, 255, 4, cv2.LINE_AA)
        left, top, columns, rows = cv2.boundingRect(sheet)
        width = height * columns / rows
        x0, y0 = self._pixel_at(x - width / 2, y + height / 2)
        x1, y1 = self._pixel_at(x + width / 2, y - height / 2)
        area = self.pixels[y0:y1, x0:x1]
        ink = sheet[top : top + rows, left : left + columns]
        cover = cv2.resize(ink, area.shape[1::-1], interpolation=cv2.INTER_AREA)[..., None] / 255
        area[:] = area + (np.array(_opaque(colour)) - area) * cover

    def stripes(self, x: float, y: float, w: float, h: float, step: float) -> None:
        """Draw a band of yellow and black hazard stripes."""
        (left, top), (right, bottom) = self._pixel_at(x, y + h), self._pixel_at(x + w, y)
        rows, columns = np.ogrid[top:bottom, left:right]
        dark = (rows + columns) // max(round(step * self._density), 1) % 2 == 0
        self.pixels[top:bottom, left:right] = (236, 190, 40, 255)
        self.pixels[top:bottom, left:right][dark] = (34, 34, 36, 255)

    def light(self, gains: Array) -> None:
        """Multiply the colours by a coarse map of gains, stretched over the whole surface."""
        halves = np.clip(np.asarray(gains) * 128, 0, 255).astype(np.uint8)
        coarse = np.stack([halves] * 3 + [np.full_like(halves, 128)], axis=2)
        fine = cv2.resize(coarse, self.pixels.shape[1::-1], interpolation=cv2.INTER_LINEAR)
        cv2.multiply(self.pixels, fine, self.pixels, 1 / 128)

    def weather(self, rng: np.random.Generator, grain: float, strength: float) -> None:
        """Add random blotches about `grain` metres across."""
        shape = (round(self.height / grain) + 2, round(self.width / grain) + 2)
        self.light(1 + strength * rng.standard_normal(shape, np.float32))

    def shrunk(self, across: int, down: int, haze: int = 0) -> Array:
        """The pixels scaled down by `across` and `down` half octaves, with `haze` steps of haze."""
        key = (across, down, haze)
        if key not in self._levels:
            self._levels[key] = self._level(*key)
        return self._levels[key]

    def _level(self, across: int, down: int, haze: int) -> Array:
        if haze:
            share = haze / HAZE_STEPS
            mix = np.diag([1 - share] * 3 + [1.0])
            mix[:3, 3] = np.multiply(HAZE, share / 255)
            return np.asarray(cv2.transform(self.shrunk(across, down), mix))
        if not across and not down:
            return self.pixels
        rows, columns = self.pixels.shape[:2]
        size = (max(round(columns / 2 ** (across / 2)), 2), max(round(rows / 2 ** (down / 2)), 2))
        # Resize from a level one or two octaves larger, which is far cheaper than from full size.
        parent = (max(across - 2, 0) // 2 * 2, max(down - 2, 0) // 2 * 2)
        return np.asarray(cv2.resize(self.shrunk(*parent), size, interpolation=cv2.INTER_AREA))

    @cached_property
    def outline(self) -> Array:
        """The hull of what is painted, as rows of (u, v, 1) with u and v from 0 to 1."""
        hull = cv2.convexHull(cv2.findNonZero(self.pixels[..., 3] // 128)).reshape(-1, 2)
        u, v = ((hull + 0.5) / self.pixels.shape[1::-1]).T
        return np.column_stack([u, 1 - v, np.ones(len(hull))])

    @cached_property
    def reflectance(self) -> Array:
        """The lidar reflectance, from 0 to 1. It is negative where the beam passes through."""
        small = cv2.resize(self.pixels, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_LINEAR)
        return np.where(small[..., 3] > 127, small[..., 0] / 255, -1).astype(np.float32)


def _opaque(colour: Colour, lit: float = 1) -> tuple[float, ...]:
    return (*(min(float(value * lit), 255.0) for value in colour), 255.0)
