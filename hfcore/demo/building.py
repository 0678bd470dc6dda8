"""The textures of the warehouse: floor, roof, walls, racks and goods."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.demo.paint import Colour, Texture

BACK, FRONT, HALF_WIDTH, ROOF = -6.0, 34.0, 11.0, 7.0
"""The hall, in metres: x runs along the aisle, y to the left and z up."""
AISLE, BAY, RACK_DEPTH, RACK_HEIGHT = 2.1, 2.8, 1.1, 5.4
RACKS_FROM, BAYS = -5.6, 11
RACKS_TO = RACKS_FROM + BAYS * BAY
LEVELS = (0.0, 1.85, 3.6)
_LAMPS = np.arange(-2.0, FRONT, 4.0)
_BLUE, _ORANGE, _YELLOW, _WHITE = (30, 78, 150), (226, 104, 28), (232, 190, 48), (238, 238, 232)
_DARK, _WOOD, _GREEN = (32, 33, 36), (188, 158, 112), (28, 140, 84)
_GOODS = (
    (196, 154, 106), (182, 138, 92), (208, 172, 124), (190, 146, 98), (170, 128, 86),
    (222, 222, 216), (200, 160, 112), (58, 110, 170),
)  # fmt: skip


@dataclass(frozen=True)
class Load:
    """A pallet of cartons."""

    colour: Colour
    across: int
    layers: int
    height: float

    @staticmethod
    def any(rng: np.random.Generator) -> Load:
        colour = _GOODS[rng.integers(len(_GOODS))]
        return Load(colour, int(rng.integers(2, 4)), int(rng.integers(2, 5)), rng.uniform(1, 1.35))

    def paint(
        self, texture: Texture, x: float, y: float, width: float, rng: np.random.Generator
    ) -> None:
        texture.rect(x, y, width, 0.14, _DARK)
        for plank in (0, 0.115):
            texture.rect(x, y + plank, width, 0.028, _WOOD)
        for block in (0, 0.5, 1):
            texture.rect(x + block * (width - 0.13), y, 0.13, 0.14, _WOOD, 0.85)
        w, h = width / self.across, self.height / self.layers
        texture.rect(x, y + 0.14, width, self.height, self.colour, 0.42)
        for column in range(self.across):
            for layer in range(self.layers):
                self._carton(
                    texture, x + column * w + 0.007, y + 0.15 + layer * h, w - 0.014, h, rng
                )

    def _carton(
        self, texture: Texture, x: float, y: float, w: float, h: float, rng: np.random.Generator
    ) -> None:
        lit, h = rng.uniform(0.9, 1.06), h - 0.014
        texture.rect(x, y, w, h, self.colour, lit)
        texture.rect(x, y + h - 0.012, w, 0.012, self.colour, lit * 1.12)
        texture.rect(x + w / 2 - 0.025, y + h * 0.68, 0.05, h * 0.32, self.colour, lit * 0.82)
        if rng.random() < 0.65:
            left, low = x + w * rng.uniform(0.08, 0.5), y + h * rng.uniform(0.12, 0.25)
            texture.rect(left, low, 0.14, 0.1, _WHITE)
            texture.rect(left + 0.02, low + 0.07, 0.07, 0.008, _DARK, 3)
            for bar in np.flatnonzero(rng.random(11) < 0.6):
                texture.rect(left + 0.02 + bar * 0.009, low + 0.015, 0.006, 0.04, _DARK, 2)
        elif rng.random() < 0.5:
            texture.rect(x + w * 0.15, y + h * 0.3, w * 0.3, 0.05, (176, 52, 40))
        else:
            for arrow in (x + w * 0.72, x + w * 0.84):
                tip = [(arrow - 0.018, y + 0.11), (arrow + 0.018, y + 0.11), (arrow, y + 0.15)]
                texture.polygon(tip, (70, 54, 40))
                texture.rect(arrow - 0.005, y + 0.06, 0.01, 0.05, (70, 54, 40))


def _shade_shelves(texture: Texture, gain: float) -> None:
    """Goods lie in the shadow of the shelf above, and little light reaches the floor."""
    heights = np.linspace(texture.height, 0, 120)
    gains = gain * (0.86 + 0.035 * heights) * (1 - 0.3 * np.exp(-heights / 0.15))
    for level in LEVELS[1:]:
        below = level - 0.14 - heights
        gains *= np.where(below > 0, 1 - 0.5 * np.exp(-np.abs(below) / 0.45), 1)
    texture.light(gains[:, None])


def _upright(texture: Texture, x: float) -> None:
    texture.rect(x, 0, 0.09, RACK_HEIGHT, _BLUE)
    texture.rect(x, 0, 0.018, RACK_HEIGHT, _BLUE, 1.35)
    for hole in np.arange(0.55, RACK_HEIGHT - 0.05, 0.1).tolist():
        texture.rect(x + 0.04, hole, 0.018, 0.035, _BLUE, 0.45)
    texture.stripes(x, 0, 0.09, 0.45, 0.09)


def bay(rng: np.random.Generator) -> tuple[Texture, Texture]:
    """The textures of one bay of a rack, seen from the aisle and from its end."""
    front, end = Texture(BAY, RACK_HEIGHT, 130), Texture(RACK_DEPTH, RACK_HEIGHT, 100)
    for level in LEVELS:
        if level == 0 or rng.random() > 0.14:
            near, far = Load.any(rng), Load.any(rng)
            near.paint(front, 0.17, level, 1.2, rng)
            far.paint(front, 1.5, level, 1.2, rng)
            near.paint(end, 0, level, RACK_DEPTH, rng)
    front.weather(rng, 0.12, 0.018)
    zigzag = [(0.05 + (n % 2) * (RACK_DEPTH - 0.1), 0.3 + 0.7 * n) for n in range(8)]
    end.line(zigzag, 0.035, (150, 156, 164))
    for level in LEVELS[1:]:
        front.rect(0, level - 0.13, BAY, 0.13, _ORANGE)
        front.rect(0, level - 0.13, BAY, 0.022, _ORANGE, 0.65)
        front.rect(0, level - 0.016, BAY, 0.016, _ORANGE, 1.18)
        for x in (0.65, 2.0):
            front.rect(x, level - 0.1, 0.24, 0.075, _WHITE)
            front.rect(x + 0.03, level - 0.08, 0.11, 0.035, _DARK, 2.5)
    _upright(front, 0)
    _upright(front, BAY - 0.09)
    _upright(end, 0)
    _upright(end, RACK_DEPTH - 0.09)
    _shade_shelves(front, 1.04)
    _shade_shelves(end, 0.66)
    return front, end


def deck() -> Texture:
    """The underside of a shelf."""
    under = Texture(BAY, RACK_DEPTH, 40, (38, 36, 36))
    for x in np.arange(0.15, BAY, 0.27).tolist():
        under.rect(x, 0, 0.13, RACK_DEPTH, _WOOD, 0.42)
    return under


def next_row(fronts: list[Texture]) -> Texture:
    """The goods of the next aisle, as they show dimly through a rack."""
    row = Texture(BAYS * BAY, RACK_HEIGHT, 10)
    strip = np.hstack([fronts[n % len(fronts)].shrunk(6, 6) for n in range(BAYS)])
    row.pixels = (strip * 0.22 + 24).astype(np.uint8)
    row.pixels[..., 3] = 255
    return row


def stack(rng: np.random.Generator, gain: float) -> Texture:
    side = Texture(1.2, 1.5, 90)
    Load(_GOODS[0], 3, 3, 1.35).paint(side, 0, 0, 1.2, rng)
    side.light(gain * np.linspace(1.05, 0.8, 8)[:, None])
    return side


def floor(rng: np.random.Generator) -> Texture:
    length, mid = FRONT - BACK, HALF_WIDTH
    slab = Texture(length, 2 * mid, 56, (146, 148, 148))
    for x in np.arange(0, length, 5.0).tolist():
        slab.rect(x, 0, 0.025, 2 * mid, (104, 106, 108))
    for _ in range(14):
        along = np.linspace(0, rng.uniform(5, 14), 24) + rng.uniform(0, length - 8)
        aside = mid + rng.uniform(-1, 1) + 0.3 * np.sin(along / rng.uniform(2, 5))
        slab.line(list(zip(along, aside, strict=True)), 0.09, [rng.uniform(134, 143)] * 3)
    end = RACKS_TO - BACK
    for side in (-1, 1):
        slab.rect(0, mid + side * 1.72 - 0.05, end, 0.1, _YELLOW)
    for x in np.arange(1.0, end - 1, 2.0).tolist():
        slab.rect(x, mid - 0.035, 0.9, 0.07, _WHITE, 0.92)
    for x in (11.5, 19.5, 27.5):
        outline = ((0, 0.08), (0.8, 0.08), (0.8, 0.26), (1.4, 0), (0.8, -0.26), (0.8, -0.08))
        slab.polygon([(x + a, mid - 0.85 + b) for a, b in (*outline, (0, -0.08))], _WHITE)
    slab.stripes(end, mid - 1.77, 0.4, 3.54, 0.3)
    slab.rect(length - 2.4, 0, 1.2, 2 * mid, (70, 132, 104))
    for x in (length - 2.5, length - 1.2):
        slab.rect(x, 0, 0.1, 2 * mid, _YELLOW)
    slab.weather(rng, 0.05, 0.022)
    x, y = np.linspace(BACK, FRONT, 200)[None], np.linspace(mid, -mid, 180)[:, None]
    pools = np.exp(-((x[..., None] - _LAMPS) ** 2) / 2.2).sum(axis=2) * np.exp(-(y**2) / 1.6)
    under = np.clip((np.abs(y) - AISLE + 0.6) / 0.7, 0, 1) ** 2 * np.clip(RACKS_TO + 0.5 - x, 0, 1)
    daylight = 0.28 * np.exp((x - FRONT) / 5)
    stains = 1 + 0.014 * rng.standard_normal((180, 200))
    slab.light((0.9 + 0.2 * pools + daylight) * (1 - 0.66 * under) * stains)
    return slab


def roof() -> Texture:
    length, mid = FRONT - BACK, HALF_WIDTH
    sheet = Texture(length, 2 * mid, 24, (104, 110, 120))
    for y in np.arange(0, 2 * mid, 0.5).tolist():
        sheet.rect(0, y, length, 0.12, (88, 94, 104))
    x, y = np.linspace(BACK, FRONT, 160)[None], np.linspace(mid, -mid, 90)[:, None]
    glow = np.exp(-((x[..., None] - _LAMPS) ** 2) / 2).sum(axis=2) * np.exp(-((y / 2.2) ** 2))
    sheet.light(0.8 + 0.55 * glow)
    sheet.rect(0, mid + 0.1, length, 0.08, (160, 52, 44))
    for lamp in (_LAMPS - BACK).tolist():
        for row in (-7, -1.2, 1.2, 7):
            sheet.rect(lamp - 1.0, mid + row - 0.24, 2.0, 0.48, (196, 200, 204))
            sheet.rect(lamp - 0.9, mid + row - 0.17, 1.8, 0.34, (255, 255, 250))
    return sheet


def truss() -> Texture:
    steel, width = Texture(2 * HALF_WIDTH, 0.6, 40), 2 * HALF_WIDTH
    steel.line([(n * 0.5, 0.04 + n % 2 * 0.52) for n in range(int(width * 2) + 1)], 0.03, [70] * 3)
    steel.rect(0, 0, width, 0.08, (66, 70, 78))
    return steel


def wall(length: float, rng: np.random.Generator, docks: bool = False) -> Texture:
    face = Texture(length, ROOF, 56 if docks else 20, (206, 208, 204))
    for x in np.arange(0, length, 0.4).tolist():
        face.rect(x, 1.2, 0.05, ROOF - 1.2, (188, 191, 190))
    face.rect(0, 0, length, 1.2, (84, 104, 128))
    for x in np.arange(0.5, length - 1, 1.5).tolist():
        face.rect(x - 0.06, 5.14, 1.32, 0.92, (96, 102, 110))
        face.rect(x, 5.2, 1.2, 0.8, (226, 240, 255))
    if docks:
        for number in range(4):
            _dock(face, 1.9 + 5 * number, number + 1)
        face.rect(length / 2 - 0.5, 0, 1.0, 2.1, (160, 48, 42))
        face.rect(length / 2 - 0.4, 1.0, 0.8, 0.06, _WHITE)
        face.rect(length / 2 - 0.5, 2.3, 1.0, 0.4, _GREEN)
        face.text("EXIT", length / 2, 2.5, 0.22, _WHITE)
    face.weather(rng, 0.6, 0.012)
    face.light(np.interp(np.arange(20), [0, 4, 17, 19], [0.75, 1, 0.96, 0.8])[:, None])
    return face


def _dock(face: Texture, x: float, number: int) -> None:
    x -= 0.3
    face.stripes(x - 0.2, 0, 3.4, 3.6, 0.25)
    face.rect(x, 0, 3.0, 3.4, (150, 160, 172))
    for y in np.arange(0, 3.3, 0.42).tolist():
        face.rect(x, y, 3.0, 0.04, (108, 118, 130))
    for pane in range(3):
        face.rect(x + 0.3 + 0.9 * pane, 1.8, 0.6, 0.26, (232, 244, 255))
    face.rect(x + 0.4, 3.85, 2.2, 0.7, _BLUE)
    face.text(f"DOCK {number}", x + 1.5, 4.2, 0.34, _WHITE)


def sign(words: str, colour: Colour = _YELLOW, ink: Colour = _DARK) -> Texture:
    """A plate that sticks out from a rack."""
    plate = Texture(0.62, 0.42, 200, ink)
    plate.rect(0.015, 0.015, 0.59, 0.39, colour)
    plate.text(words, 0.31, 0.21, 0.17, ink)
    return plate


def banner(words: str) -> Texture:
    """A board that hangs over the aisle."""
    board = Texture(2.2, 2.8, 90)
    for x in (0.25, 1.93):
        board.rect(x, 0.6, 0.02, 2.2, _DARK, 2)
    board.rect(0, 0, 2.2, 0.62, _WHITE)
    board.rect(0.03, 0.03, 2.14, 0.56, _BLUE)
    board.text(words, 1.1, 0.31, 0.28, _WHITE)
    return board
