"""Textured rectangles in 3D, from which both camera images and lidar scans are rendered."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hfcore.demo.paint import Texture
from hfcore.timing.units import Array

Panel = tuple[Texture, Sequence[float], Sequence[float], Sequence[float]]
"""A texture, its bottom left corner, and the vectors along its width and its height."""


@dataclass(frozen=True, eq=False)
class Panels:
    textures: tuple[Texture, ...]
    frames: Array
    """(N, 3, 3): each panel's width, height and corner, as columns."""

    @staticmethod
    def of(panels: Sequence[Panel]) -> Panels:
        frames = np.array([(width, height, corner) for _, corner, width, height in panels], float)
        return Panels(tuple(panel[0] for panel in panels), frames.transpose(0, 2, 1))

    def __add__(self, other: Panels) -> Panels:
        return Panels(self.textures + other.textures, np.concatenate([self.frames, other.frames]))

    def take(self, rows: Array) -> Panels:
        return Panels(tuple(self.textures[row] for row in rows), self.frames[rows])

    def moved(self, new_from_old: Array) -> Panels:
        frames = new_from_old[:3, :3] @ self.frames
        frames[:, :, 2] += new_from_old[:3, 3]
        return Panels(self.textures, frames)

    @property
    def corners(self) -> Array:
        """(N, 4, 3), going round each panel."""
        spots = np.array([[0, 1, 1, 0], [0, 0, 1, 1], [1, 1, 1, 1]])
        corners: Array = (self.frames @ spots).transpose(0, 2, 1)
        return corners

    @property
    def centres(self) -> Array:
        centres: Array = self.frames @ np.array([0.5, 0.5, 1])
        return centres


def upright(
    texture: Texture, left: tuple[float, float], right: tuple[float, float], z: float = 0
) -> Panel:
    """A vertical panel between two places on the floor plan, with its lower edge at height `z`."""
    width = (right[0] - left[0], right[1] - left[1], 0)
    return texture, (*left, z), width, (0, 0, texture.height)
