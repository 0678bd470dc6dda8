"""A colour code for each point of a scene."""

from __future__ import annotations

import numpy as np

from hfcore.model.frame import Hyperframe
from hfcore.scene import colouring
from hfcore.scene.content import SceneContent, timing_of
from hfcore.scene.scans import PlacedScan
from hfcore.timing.units import Array
from hfviewer.render.colours import colour_map, levels, usual_range
from hfviewer.render.points import pixel_codes, rgb_codes

_GREY = 0x808890
_SHADES = 50, 245
"""The ends of the colour map vanish against a dark or a light background."""


class PointColours:
    """A colour means the same value at every moment. It is for one thread at a time."""

    def __init__(self) -> None:
        self.limits: dict[str, tuple[float, float]] = {}
        self._seen: dict[tuple[str, int, int], Array] = {}
        self._seen_with: object = None

    def codes(
        self, frame: Hyperframe, content: SceneContent, colour_by: str, by_sensor: dict[str, int]
    ) -> list[Array]:
        """For each scan of the content."""
        if colour_by == colouring.ALL_CAMERAS or colour_by in content.cameras:
            cameras = [colour_by] if colour_by in content.cameras else content.cameras
            return self._from_cameras(frame, content, cameras)
        ramp = pixel_codes(colour_map("viridis")[np.arange(256).clip(*_SHADES)])
        found = []
        for scan in content.scans:
            channel, count = frame.channels[scan.channel], scan.xyz.shape[1]
            values = colouring.values_of(scan, channel, colour_by)
            if values is not None:
                if count and colour_by not in self.limits:
                    self.limits[colour_by] = usual_range(values)
                low, high = self.limits.get(colour_by, (0, 1))
                found.append(ramp.take(levels(values, low - 0.25 * (high - low), high)))
            elif colour_by == colouring.OWN_COLOURS:
                found.append(scan.shown(rgb_codes(colouring.own_colours(scan, channel))))
            elif colour_by == colouring.AGE:
                age = scan.age / max(content.request.scans - 1, 1)
                found.append(np.full(count, ramp[round(np.interp(age, (0, 1), _SHADES[::-1]))]))
            else:
                pixel = by_sensor[scan.channel] if colour_by == colouring.SENSOR else _GREY
                found.append(np.full(count, pixel_codes(np.array(pixel))))
        return found

    def _from_cameras(
        self, frame: Hyperframe, content: SceneContent, cameras: list[str]
    ) -> list[Array]:
        """Each scan needs an image decoded, so its colours are kept while it is shown."""
        inputs = timing_of(frame), cameras
        known = self._seen if inputs == self._seen_with else {}
        self._seen, self._seen_with = {}, inputs

        def codes_of(scan: PlacedScan) -> Array:
            key = scan.channel, scan.row, len(scan.points)
            codes = known.get(key)
            if codes is None:
                codes = rgb_codes(colouring.camera_colours(frame, scan, cameras))
            self._seen[key] = codes
            return scan.shown(codes)

        return list(map(codes_of, content.scans))
