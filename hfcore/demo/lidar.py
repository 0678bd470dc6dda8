"""Scans of the scene by a spinning lidar."""

from __future__ import annotations

import numpy as np

from hfcore.demo.building import BACK, HALF_WIDTH, ROOF
from hfcore.demo.paint import THUMBNAIL
from hfcore.demo.panels import Panels
from hfcore.demo.scene import Scene
from hfcore.geometry.rigid import rigid_matrix
from hfcore.timing.units import Array

ROVER_FROM_LIDAR = rigid_matrix(np.eye(3), (0.1, 0, 1.2))
_COLUMNS, _BEAMS = 512, 28
_NOISE = 0.008
_AZIMUTHS, _ELEVATIONS = np.meshgrid(
    np.arange(_COLUMNS) * 2 * np.pi / _COLUMNS,
    np.radians(np.linspace(-20, 20.5, _BEAMS)),
    indexing="ij",
)
_RAYS = np.stack(
    [
        np.cos(_AZIMUTHS) * np.cos(_ELEVATIONS),
        np.sin(_AZIMUTHS) * np.cos(_ELEVATIONS),
        np.sin(_ELEVATIONS),
    ],
    axis=1,
).astype(np.float32)
"""The unit direction of each ray, with the shape (columns, 3, beams)."""


def scan(scene: Scene, time: float, world_from_rover: Array, rng: np.random.Generator) -> Array:
    """x, y, z and intensity of every beam's first hit, all at one instant."""
    lidar_from_world = np.linalg.inv(world_from_rover @ ROVER_FROM_LIDAR)
    length, width = (scene.floor.width, 0, 0), (0, scene.floor.height, 0)
    levels = Panels.of(
        [
            (texture, (BACK, -HALF_WIDTH, z), length, width)
            for texture, z in ((scene.floor, 0.0), (scene.roof, ROOF))
        ]
    )
    panels = (levels + scene.fixed + scene.forklift(time)).moved(lidar_from_world)
    panels = panels.take(np.flatnonzero(np.abs(np.linalg.det(panels.frames)) > 1e-6))
    which, columns = _candidates(panels)
    # A ray through a panel's (u, v) at range r is the panel's frame times (u, v, 1) / r.
    solved = np.linalg.inv(panels.frames).astype(np.float32)[which] @ _RAYS[columns]
    u, v, inverse_range = solved.transpose(1, 0, 2)
    pairs, beams = np.nonzero((u > 0) & (u < inverse_range) & (v > 0) & (v < inverse_range))
    u, v, inverse_range = solved[pairs, :, beams].T
    across, up = (
        np.minimum(a / inverse_range * THUMBNAIL, THUMBNAIL - 1).astype(int) for a in (u, v)
    )
    atlas = np.array([texture.reflectance for texture in panels.textures])
    reflectance = atlas[which[pairs], THUMBNAIL - 1 - up, across]
    rays = columns[pairs] * _BEAMS + beams
    inverse_range = np.where(reflectance < 0, 0, inverse_range)
    nearest = np.zeros(_COLUMNS * _BEAMS, np.float32)
    np.maximum.at(nearest, rays, inverse_range)
    first = inverse_range == nearest[rays]
    intensity = np.zeros_like(nearest)
    intensity[rays[first]] = reflectance[first]
    hit = np.flatnonzero(nearest)
    ranges = 1 / nearest[hit] + _NOISE * rng.standard_normal(len(hit), np.float32)
    points = _RAYS[hit // _BEAMS, :, hit % _BEAMS] * ranges[:, None]
    return np.column_stack([points, intensity[hit]]).astype(np.float32)


def _candidates(panels: Panels) -> tuple[Array, Array]:
    """All pairs of a panel and a column of beams that points towards it, as two index arrays."""
    corners = panels.corners
    bearings = np.arctan2(corners[..., 1], corners[..., 0]) * _COLUMNS / (2 * np.pi)
    turns = (bearings - bearings[:, :1] + _COLUMNS / 2) % _COLUMNS - _COLUMNS / 2
    firsts = np.floor(bearings[:, 0] + turns.min(axis=1)).astype(int)
    counts = np.ceil(np.ptp(turns, axis=1)).astype(int) + 2
    counts[counts > _COLUMNS / 2] = _COLUMNS
    which = np.repeat(np.arange(len(counts)), counts)
    steps = np.arange(len(which)) - (np.cumsum(counts) - counts)[which]
    return which, (firsts[which] + steps) % _COLUMNS
