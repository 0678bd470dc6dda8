"""The warehouse scene that both the camera and the lidar observe."""

from __future__ import annotations

import numpy as np

from hfcore.demo import building, drive
from hfcore.demo.building import AISLE, BACK, BAY, FRONT, HALF_WIDTH, RACK_DEPTH, ROOF
from hfcore.demo.forklift import forklift
from hfcore.demo.panels import Panel, Panels, upright

_KINDS_OF_BAY = 7


class Scene:
    """The scene's panels. `fixed` is ordered back to front, as seen from anywhere in the aisle."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.floor, self.roof = building.floor(rng), building.roof()
        self.fixed = Panels.of([*_hall(rng), *_racks(rng)])
        self._shadow, self._forklift = forklift(rng)

    def forklift(self, time: float) -> Panels:
        return self._forklift.moved(drive.world_from_forklift(np.array([time]))[0])

    def panels(self, time: float) -> Panels:
        """Everything but the floor and the roof, in the order to draw it."""
        shadow = self._shadow.moved(drive.world_from_forklift(np.array([time]))[0])
        return self.fixed + shadow + self.forklift(time)


def _hall(rng: np.random.Generator) -> list[Panel]:
    side, wide = building.wall(FRONT - BACK, rng), HALF_WIDTH
    docks, truss = building.wall(2 * wide, rng, docks=True), building.truss()
    panels = [
        upright(docks, (FRONT, wide), (FRONT, -wide)),
        upright(docks, (BACK, -wide), (BACK, wide)),
        upright(side, (BACK, wide), (FRONT, wide)),
        upright(side, (FRONT, -wide), (BACK, -wide)),
    ]
    for x in np.arange(32.0, 4, -4).tolist():
        panels.append(upright(truss, (x, wide), (x, -wide), ROOF - truss.height))
    lit, shaded = building.stack(rng, 1.0), building.stack(rng, 0.75)
    for x, y in ((30.2, 7.6), (30.2, -4.6), (30.2, -3.1), (28.6, -3.4)):
        inner = y if y > 0 else y + 1.2
        panels.append(upright(shaded, (x, inner), (x + 1.2, inner)))
        panels.append(upright(lit, (x, y + 1.2), (x, y)))
    return panels


def _racks(rng: np.random.Generator) -> list[Panel]:
    bays = [building.bay(rng) for _ in range(_KINDS_OF_BAY)]
    behind, deck = building.next_row([front for front, _ in bays]), building.deck()
    panels = [
        upright(behind, (building.RACKS_FROM, y), (building.RACKS_TO, y))
        for y in (AISLE + RACK_DEPTH, -AISLE - RACK_DEPTH)
    ]
    signs = []
    for number in reversed(range(building.BAYS)):
        x = building.RACKS_FROM + number * BAY
        for side in (1, -1):
            front, end = bays[(3 * number + 2 * side) % _KINDS_OF_BAY]
            near, far = side * AISLE, side * (AISLE + RACK_DEPTH)
            for level in reversed(building.LEVELS[1:]):
                panels.append((deck, (x, near, level - 0.05), (BAY, 0, 0), (0, far - near, 0)))
            panels += [
                upright(end, (x, near), (x, far)),
                upright(front, (x, near), (x + BAY, near)),
            ]
            if number % 2 == (side > 0):
                plate = building.sign(f"B{number + 10}")
                left = near if side > 0 else near + plate.width
                signs.append(upright(plate, (x, left), (x, left - plate.width), 2.3))
    for x, words in ((24.0, "DISPATCH"), (12.0, "AISLE B")):
        board = building.banner(words)
        signs.append(upright(board, (x, 1.1), (x, -1.1), ROOF - board.height))
    return panels + sorted(signs, key=lambda panel: -panel[1][0])
