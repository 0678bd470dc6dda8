"""The forklift that the rover follows. It faces along x, and its tail is at x = -1."""

from __future__ import annotations

import numpy as np

from hfcore.demo.building import Load
from hfcore.demo.paint import Texture
from hfcore.demo.panels import Panel, Panels, upright

_PAINT, _STEEL, _TYRE = (244, 176, 20), (40, 42, 46), (22, 22, 24)
_VEST, _SKIN, _HELMET = (196, 228, 40), (206, 158, 126), (244, 244, 240)
_HALF, _TOP = 0.56, 2.15
CUBOID = np.array([0.56, 0, 1.12, 3.2, 1.2, 2.24, 0, 0, 0])
"""Around the forklift and its load, in the forklift's own frame."""


def _tail() -> Texture:
    tail = Texture(2 * _HALF, 1.15, 180)
    for x in (0.02, 0.88):
        tail.rect(x, 0, 0.22, 0.4, _TYRE)
    tail.rect(0.2, 0.13, 0.72, 0.2, _TYRE, 1.4)
    half = [(0.05, 0.24), (0, 0.32), (0, 1.0), (0.04, 1.1), (0.14, 1.15)]
    tail.polygon([*half, *((2 * _HALF - x, y) for x, y in reversed(half))], _PAINT)
    tail.stripes(0.03, 0.28, 1.06, 0.14, 0.09)
    tail.rect(0.3, 0.74, 0.52, 0.26, _STEEL, 0.7)
    for y in (0.78, 0.84, 0.9, 0.96):
        tail.rect(0.32, y, 0.48, 0.018, _STEEL, 2.2)
    for x in (0.07, 0.89):
        tail.rect(x - 0.015, 0.835, 0.19, 0.13, _STEEL)
        tail.rect(x, 0.85, 0.16, 0.1, (236, 44, 32))
    tail.text("FL 07", _HALF, 0.58, 0.13, _STEEL)
    sides = 1 - 0.25 * np.linspace(-1, 1, 24) ** 4
    tail.light(np.linspace(1.08, 0.78, 12)[:, None] * sides)
    return tail


def _flank() -> Texture:
    flank = Texture(2.0, _TOP, 130)
    flank.line([(0.3, 1.1), (0.3, 2.1), (1.4, 2.1), (1.72, 0.9)], 0.06, _STEEL)
    flank.rect(1.86, 0.1, 0.13, _TOP - 0.1, _STEEL)
    body = [(0, 0.26), (0, 1.15), (0.5, 1.15), (0.6, 0.95), (1.15, 0.95), (1.25, 0.55)]
    flank.polygon([*body, (1.55, 0.55), (1.62, 1.0), (1.84, 1.0), (1.84, 0.2), (0.1, 0.2)], _PAINT)
    flank.rect(0.66, 0.7, 0.42, 0.12, _STEEL)
    for x, radius in ((0.36, 0.26), (1.56, 0.31)):
        flank.disc(x, radius, radius, _TYRE)
        flank.disc(x, radius, radius * 0.5, (150, 152, 156))
        flank.disc(x, radius, radius * 0.2, _STEEL)
    flank.light(np.linspace(0.98, 0.68, 12)[:, None])
    return flank


def _guard() -> Texture:
    guard = Texture(2 * _HALF, _TOP + 0.13, 130)
    guard.line([(0.04, 1.1), (0.04, 2.1), (1.08, 2.1), (1.08, 1.1)], 0.06, _STEEL)
    guard.rect(0.04, 2.02, 1.04, 0.08, _STEEL)
    guard.rect(0.86, 2.13, 0.1, 0.14, (255, 128, 24))
    return guard


def _driver() -> Texture:
    driver = Texture(0.7, 1.9, 130)
    shoulders = [(0.08, 0.95), (0.05, 1.45), (0.2, 1.56), (0.5, 1.56), (0.65, 1.45), (0.62, 0.95)]
    driver.polygon(shoulders, (44, 62, 96))
    driver.rect(0.16, 0.95, 0.38, 0.6, _VEST)
    for x in (0.22, 0.43):
        driver.rect(x, 1.2, 0.05, 0.35, (226, 230, 232))
    driver.rect(0.3, 1.55, 0.1, 0.08, _SKIN, 0.85)
    driver.disc(0.35, 1.69, 0.095, (84, 60, 44))
    arc = np.linspace(0, np.pi, 12)
    dome = zip(0.35 + 0.125 * np.cos(arc), 1.7 + 0.14 * np.sin(arc), strict=True)
    driver.polygon(list(dome), _HELMET)
    driver.rect(0.12, 0.9, 0.46, 0.4, _STEEL)
    return driver


def _mast() -> Texture:
    mast = Texture(2 * _HALF, _TOP, 100)
    for x in (0.2, 0.82):
        mast.rect(x, 0.1, 0.1, _TOP - 0.1, _STEEL, 1.3)
    for y in (1.45, 2.05):
        mast.rect(0.2, y, 0.72, 0.08, _STEEL, 1.3)
    mast.rect(0, 0.2, 2 * _HALF, 0.8, _STEEL)
    return mast


def _shadow() -> Texture:
    shadow = Texture(3.8, 1.9, 20)
    y, x = np.linspace(-1, 1, 38)[:, None], np.linspace(-1, 1, 76)
    shadow.pixels[..., 3] = 190 * np.clip((1 - (x**6 + y**4) ** 0.25) * 2.6, 0, 1)
    return shadow


def forklift(rng: np.random.Generator) -> tuple[Panels, Panels]:
    """The forklift's shadow, and its parts in drawing order for a view from behind or its left."""
    cargo, flank = Texture(1.1, 1.15, 90), _flank()
    Load((200, 160, 112), 2, 3, 1.0).paint(cargo, 0, 0, 1.1, rng)

    def across(texture: Texture, x: float, z: float = 0) -> Panel:
        return upright(texture, (x, texture.width / 2), (x, -texture.width / 2), z)

    parts = [
        upright(cargo, (1.02, -0.55), (2.12, -0.55), 0.2),
        upright(cargo, (1.02, 0.55), (2.12, 0.55), 0.2),
        across(cargo, 1.02, 0.2),
        across(_mast(), 0.92),
        upright(flank, (-1, -_HALF), (1, -_HALF)),
        across(_driver(), -0.2),
        upright(_driver(), (-0.5, 0), (0.1, 0)),
        across(_guard(), -0.7),
        upright(flank, (-1, _HALF), (1, _HALF)),
        across(_tail(), -1),
    ]
    shadow = (_shadow(), (-1.4, -0.95, 0), (3.8, 0, 0), (0, 1.9, 0))
    return Panels.of([shadow]), Panels.of(parts)
