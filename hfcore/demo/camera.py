"""Rendering camera images of the scene by warping each panel into place, from back to front."""

from __future__ import annotations

import cv2
import numpy as np

from hfcore.demo.building import BACK, HALF_WIDTH, ROOF
from hfcore.demo.paint import HAZE, HAZE_STEPS, Texture
from hfcore.demo.panels import Panels
from hfcore.demo.scene import Scene
from hfcore.model.annotations.box import Box
from hfcore.timing.units import Array

WIDTH, HEIGHT = 640, 360
INTRINSICS = (430.0, 430.0, 319.5, 179.5)
_TILT = np.radians(4)
ROVER_FROM_CAMERA = np.array(
    [
        [0, np.sin(_TILT), np.cos(_TILT), 0.2],
        [-1, 0, 0, 0],
        [0, -np.cos(_TILT), np.sin(_TILT), 1.05],
        [0, 0, 0, 1],
    ]
)
_FOCAL = INTRINSICS[0]
_PIXEL_FROM_CAMERA = np.array(
    [[_FOCAL, 0, INTRINSICS[2], 0], [0, _FOCAL, INTRINSICS[3], 0], [0, 0, 1, 0], [0, 0, 0, 1]]
)
_NEAR, _VISIBILITY = 0.3, 85.0
_BAND = 12
_WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def _pixel_from_world(world_from_rover: Array) -> Array:
    matrix: Array = _PIXEL_FROM_CAMERA @ np.linalg.inv(world_from_rover @ ROVER_FROM_CAMERA)
    return matrix


def _haze(depth: Array) -> Array:
    share: Array = 1 - np.exp(-np.maximum(depth - 3, 0) / _VISIBILITY)
    return share


def _mipmap_levels(texels_per_pixel: Array) -> Array:
    levels: Array = np.clip(2 * np.log2(texels_per_pixel + 1e-9) + 0.6, 0, 18).astype(int)
    return levels


def _texel_from_unit(pixels: Array) -> Array:
    rows, columns = pixels.shape[:2]
    return np.array([[columns, 0, -0.5], [0, -rows, rows - 0.5], [0, 0, 1]])


def image(scene: Scene, time: float, world_from_rover: Array) -> bytes:
    """What the camera sees, as a JPEG."""
    view = _pixel_from_world(world_from_rover)
    canvas = np.full((HEIGHT, WIDTH, 4), 128, np.uint8)
    _draw_horizontal_plane(canvas, view, scene.floor, 0)
    _draw_horizontal_plane(canvas, view, scene.roof, ROOF)
    _draw_panels(canvas, scene.panels(time).moved(view))
    colours = cv2.cvtColor(canvas, cv2.COLOR_RGBA2BGR)
    return bytes(cv2.imencode(".jpg", colours, [cv2.IMWRITE_JPEG_QUALITY, 88])[1])


def box_around(panels: Panels, world_from_rover: Array) -> Box:
    frames = panels.moved(_pixel_from_world(world_from_rover)).frames
    corners = np.vstack([t.outline @ f.T for t, f in zip(panels.textures, frames, strict=True)])
    pixels = np.clip(corners[:, :2] / corners[:, 2:] + 0.5, 0, (WIDTH, HEIGHT))
    (x, y), (w, h) = pixels.min(axis=0).tolist(), np.ptp(pixels, axis=0).tolist()
    return x, y, w, h


def _draw_horizontal_plane(canvas: Array, view: Array, texture: Texture, z: float) -> None:
    """Draw the floor or the roof in bands of rows, each at the mipmap level for its distance."""
    plane = Panels.of(
        [(texture, (BACK, -HALF_WIDTH, z), (texture.width, 0, 0), (0, texture.height, 0))]
    )
    unit_from_pixel = np.linalg.inv(plane.moved(view).frames[0])
    inverse_depth = unit_from_pixel[2, 1] * np.arange(HEIGHT) + unit_from_pixel[2] @ (
        WIDTH / 2,
        0,
        1,
    )
    depths = 1 / np.maximum(inverse_depth, 1 / 45)
    aside = depths / _FOCAL * len(texture.pixels) / texture.height
    across = _mipmap_levels(aside * depths * abs(unit_from_pixel[2, 1]) * _FOCAL * 0.8)
    down = _mipmap_levels(aside)
    tops = [
        top for top in range(0, HEIGHT, _BAND) if inverse_depth[top : top + _BAND].max() > 1 / 45
    ]
    for top in tops:
        middle = top + _BAND // 2
        pixels = texture.shrunk(int(across[middle]) // 2 * 2, int(down[middle]) // 2 * 2)
        warp = _texel_from_unit(pixels) @ unit_from_pixel
        warp[:, 2] += warp[:, 1] * top
        band = canvas[top : top + _BAND]
        cv2.warpPerspective(pixels, warp, (WIDTH, _BAND), band, _WARP, cv2.BORDER_REPLICATE)
    rows = slice(tops[0], tops[-1] + _BAND)
    share, area = _haze(depths[rows])[:, None, None], canvas[rows]
    kept, added = (
        np.rint(column).astype(np.uint8).view(np.uint32).repeat(WIDTH, 1).view(np.uint8)
        for column in ((1 - share) * np.full(4, 255), share * np.array((*HAZE, 0)))
    )
    cv2.add(cv2.multiply(area, kept, scale=1 / 255), added, area)


def _bounds(corners: Array) -> Array:
    """The pixel bounds (left, top, right, bottom) of each panel's part in front of the camera."""
    following = np.roll(corners, -1, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = (_NEAR - corners[..., 2]) / (following[..., 2] - corners[..., 2])
        points = np.concatenate([corners, corners + (following - corners) * share[..., None]], 1)
        pixels = points[..., :2] / points[..., 2:]
    real = np.concatenate([corners[..., 2] >= _NEAR, (share > 0) & (share < 1)], 1)[..., None]
    low = pixels.min(axis=1, where=real, initial=1e6) - 1
    high = pixels.max(axis=1, where=real, initial=-1e6) + 3
    bounds: Array = np.clip(np.hstack([low, high]), 0, (WIDTH, HEIGHT) * 2).astype(int)
    return bounds


def _draw_panels(canvas: Array, panels: Panels) -> None:
    bounds = _bounds(panels.corners)
    edge_on = np.abs(np.linalg.det(panels.frames)) < 1e-6
    seen = np.flatnonzero((bounds[:, 2:] > bounds[:, :2]).all(axis=1) & ~edge_on)
    panels, bounds = panels.take(seen), bounds[seen]
    centres = panels.centres
    depths = np.maximum(centres[:, 2], 1.5)
    # How many pixels each panel's width and height would cover at the scale of its centre.
    slopes = centres[:, :2, None] / depths[:, None, None] * panels.frames[:, 2:, :2]
    spans = np.linalg.norm(panels.frames[:, :2, :2] - slopes, axis=1) / depths[:, None]
    sizes = np.array([texture.pixels.shape[1::-1] for texture in panels.textures])
    levels = _mipmap_levels(sizes / np.maximum(spans, 1)).tolist()
    hazes = np.rint(_haze(depths) * HAZE_STEPS).astype(int).tolist()
    warps = np.linalg.inv(panels.frames)
    warps[:, :, 2] += (warps[:, :, :2] @ bounds[:, :2, None])[..., 0]
    for at, (left, top, right, bottom) in enumerate(bounds.tolist()):
        pixels = panels.textures[at].shrunk(levels[at][0], levels[at][1], hazes[at])
        warp = _texel_from_unit(pixels) @ warps[at]
        patch = cv2.warpPerspective(pixels, warp, (right - left, bottom - top), None, _WARP)
        clear = cv2.cvtColor(cv2.bitwise_not(cv2.extractChannel(patch, 3)), cv2.COLOR_GRAY2RGBA)
        area = canvas[top:bottom, left:right]
        cv2.add(cv2.multiply(area, clear, clear, 1 / 255), patch, area)
