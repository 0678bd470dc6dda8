"""Draw a scene's points and lines into an image, and find the point under a pixel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hfcore.geometry.rigid import transformed
from hfcore.model.frame import Hyperframe
from hfcore.scene.content import SceneBuilder, SceneContent, SceneRequest, timing_of
from hfcore.scene.scans import BLOCK, PlacedScan
from hfcore.timing.units import Array
from hfviewer.render.orbit import Orbit
from hfviewer.render.points import ZBuffer, rgb_palette
from hfviewer.render.scene_colours import PointColours

_GRID_LINES = 12
"""On each side of the view's centre."""
_SPARSE = 5000
"""A scene with fewer points is fitted whole. A dense one has far points that are not worth it."""


@dataclass(frozen=True)
class Palette:
    """Colours as 0xAARRGGBB."""

    background: int
    grid: int
    path: int
    axes: tuple[int, ...]
    channels: dict[str, int]


@dataclass(frozen=True)
class Look:
    orbit: Orbit
    size: tuple[int, int]
    palette: Palette
    colour_by: str
    point_size: int = 0
    """In pixels, or 0 to follow the number of points."""
    pixel_ratio: float = 1
    grid: bool = True
    frusta: bool = True
    paths: bool = True


@dataclass(frozen=True, eq=False)
class SceneImage:
    content: SceneContent
    look: Look
    orbit: Orbit
    """The look's orbit, fitted if it was not yet."""
    pixels: Array
    grid_step_m: float


@dataclass(frozen=True, eq=False)
class PickedPoint:
    scan: PlacedScan
    values: Array
    """As recorded: x, y and z in the sensor's frame, then the other fields."""
    in_scene: Array


class _Lines(NamedTuple):
    starts: Array
    stops: Array
    colour: int


def _some_points(content: SceneContent) -> Array:
    """A few thousand of the current points."""
    parts = [scan.xyz for scan in content.scans if scan.age == 0]
    step = sum(part.shape[1] for part in parts) // _SPARSE | 1
    some = np.hstack([np.zeros((3, 0)), *(part[:, ::step] for part in parts)])
    return some[:, np.isfinite(some).all(axis=0)]


def is_planar(content: SceneContent) -> bool:
    scan = content.current(content.request.lead)
    return scan is not None and len(scan.points) > 0 and not np.ptp(scan.points[:, 2])


def _fitted(content: SceneContent, look: Look) -> Orbit:
    some = _some_points(content)
    dense = sum(scan.xyz.shape[1] for scan in content.scans if scan.age == 0) > _SPARSE
    if some.size == 0:
        paths = [_moved(content, path.positions).T for path in content.paths]
        some = np.hstack([np.eye(3), -np.eye(3), *paths])
        some = some[:, np.isfinite(some).all(axis=0)]
    return look.orbit.fitted(some, 0.8 if dense else 0.995, *look.size)


def _moved(content: SceneContent, points: Array, fixed_from_points: Array | None = None) -> Array:
    matrix = content.scene_from_fixed
    matrix = matrix if fixed_from_points is None else matrix @ fixed_from_points
    return transformed(matrix, points)


def _projected(
    scan: PlacedScan, orbit: Orbit, size: tuple[int, int]
) -> Iterator[tuple[int, Array]]:
    matrix = orbit.matrix(*size).astype(np.float32)
    for start in range(0, scan.xyz.shape[1], BLOCK):
        yield start, orbit.project_by(matrix, scan.xyz[:, start : start + BLOCK])


def pick(
    image: SceneImage, scans: Sequence[PlacedScan], x: float, y: float, reach: float
) -> PickedPoint | None:
    """The point within `reach` pixels that is drawn on top, nearest to a pixel."""
    found = []
    for number, scan in enumerate(scans):
        for start, (columns, rows, depths) in _projected(scan, image.orbit, image.look.size):
            near = np.flatnonzero(np.abs(columns - x) <= reach)
            away = np.hypot(columns[near] - x, rows[near] - y)
            near, away = near[away <= reach], away[away <= reach]
            found.append(np.array([away, depths[near], np.full(len(near), number), start + near]))
    away, depths, numbers, indices = np.hstack([np.zeros((4, 0)), *found])
    if len(away) == 0:
        return None
    best = np.where(away <= away.min() + reach / 4, depths, np.inf).argmin()
    scan, index = scans[int(numbers[best])], int(indices[best])
    row = index if scan.kept is None else scan.kept[index]
    return PickedPoint(scan, np.array(scan.points[row]), scan.xyz[:, index].astype(float))


class SceneRenderer:
    """Redoes only what a new request changes. It is for one thread at a time."""

    def __init__(self) -> None:
        self._builder = SceneBuilder()
        self._colours = PointColours()
        self._built_from: object = None
        self._latest: SceneImage | None = None
        self._codes: list[Array] = []
        self._ground: tuple[str, float] | None = None
        """A fixed frame, and the height of the ground in the scene when it is fixed."""

    def render(self, frame: Hyperframe, request: SceneRequest, look: Look) -> SceneImage:
        latest, inputs = self._latest, (timing_of(frame), request)
        if latest is None or inputs != self._built_from:
            latest = self._latest = None
            content = self._builder.build(frame, request)
        elif look == latest.look:
            return latest
        else:
            content = latest.content
        if not latest or (latest.look.colour_by, latest.look.palette) != (
            look.colour_by,
            look.palette,
        ):
            self._codes = self._colours.codes(frame, content, look.colour_by, look.palette.channels)
        self._latest, self._built_from = self._draw(content, look), inputs
        return self._latest

    def _ground_height(self, content: SceneContent) -> float:
        if self._ground is None or self._ground[0] != content.fixed_frame_id:
            heights = _some_points(content)[2]
            if len(heights) == 0:
                return 0.0
            self._ground = content.fixed_frame_id, float(np.percentile(heights, 10))
        return self._ground[1]

    def _draw(self, content: SceneContent, look: Look) -> SceneImage:
        orbit = look.orbit if look.orbit.distance else _fitted(content, look)
        (width, height), palette = look.size, look.palette
        pixels = np.full((height, width), palette.background, np.uint32)
        step_m = float(10 ** np.floor(np.log10(orbit.distance / 1.3)))
        image = SceneImage(content, look, orbit, pixels, step_m)
        if look.grid:
            _draw_lines(image, [_grid(image, self._ground_height(content))])
        buffer = ZBuffer(width, height)
        for scan, codes in zip(content.scans, self._codes, strict=True):
            for start, seen in _projected(scan, orbit, look.size):
                buffer.add(seen, codes[start : start + BLOCK])
        count = sum(map(len, self._codes))
        usual = 1 + (count * 12 < width * height / look.pixel_ratio**2) + (count < 2000)
        buffer.paint(pixels, rgb_palette(), round((look.point_size or usual) * look.pixel_ratio))
        _draw_lines(image, list(_outlines(image)))
        return image


def _grid(image: SceneImage, ground_m: float) -> _Lines:
    """Its lines lie at round coordinates of the fixed frame, so they show how the rig moves."""
    matrix, step = image.content.scene_from_fixed, image.grid_step_m
    # In a camera's frame, which is turned upright, the grid just follows the scene's axes.
    turn, shift = (
        (matrix[:2, :2], matrix[:2, 3]) if matrix[2, 2] > 0.9 else (np.eye(2), np.zeros(2))
    )
    middle = np.rint((np.array(image.orbit.centre[:2]) - shift) @ turn / step)
    across = np.arange(-_GRID_LINES, _GRID_LINES + 1)
    ends = []
    for side in (-_GRID_LINES, _GRID_LINES):
        pairs = np.column_stack([across, np.full(len(across), side)])
        xy = (middle + np.vstack([pairs, pairs[:, ::-1]])) * step @ turn.T + shift
        ends.append(np.column_stack([xy, np.full(len(xy), ground_m)]))
    return _Lines(ends[0], ends[1], image.look.palette.grid)


def _outlines(image: SceneImage) -> Iterator[_Lines]:
    content, look, palette = image.content, image.look, image.look.palette
    length = image.orbit.distance / 25
    for path in content.paths if look.paths else ():
        positions = _moved(content, path.positions)
        colour = palette.channels.get(path.source, palette.path)
        yield _Lines(positions[:-1], positions[1:], colour)
    for frustum in content.frusta if look.frusta else ():
        apex, *rim = _moved(
            content, np.vstack([(0, 0, 0), frustum.corner_rays]) * length, frustum.pose
        )
        stops = np.array([apex] * 4 + rim[1:] + rim[:1])
        yield _Lines(np.array(rim * 2), stops, palette.channels[frustum.camera])
    for pose in content.axes.values():
        origin, *tips = _moved(content, np.vstack([(0, 0, 0), np.eye(3)]) * length, pose)
        for tip, colour in zip(tips, palette.axes, strict=True):
            yield _Lines(origin[None], tip[None], colour)


def _draw_lines(image: SceneImage, groups: list[_Lines]) -> None:
    """All groups are projected in one go, which costs little more than projecting one."""
    import cv2

    if not groups:
        return
    fraction_bits = 4
    starts, stops, colours = zip(*groups, strict=True)
    ends, kept = image.orbit.segments(np.vstack(starts), np.vstack(stops), *image.look.size)
    ends = np.rint((ends - 0.5) * 2**fraction_bits).astype(np.int32)
    colour_of_line = np.repeat(colours, list(map(len, starts)))[kept]
    canvas = image.pixels.view(np.uint8).reshape(*image.pixels.shape, 4)
    for colour in dict.fromkeys(colours):
        lines = list(ends[colour_of_line == colour])
        bgra = tuple(colour.to_bytes(4, "little"))
        cv2.polylines(canvas, lines, False, bgra, 1, cv2.LINE_AA, fraction_bits)
