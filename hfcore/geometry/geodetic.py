"""Latitude and longitude as metres in a local frame."""

from __future__ import annotations

import numpy as np

from hfcore.timing.units import Array

# The WGS 84 ellipsoid.
_RADIUS_M = 6378137.0
_FLATTENING = 1 / 298.257223563
_ECCENTRICITY_SQUARED = _FLATTENING * (2 - _FLATTENING)


def has_fix(degrees: Array) -> Array:
    """Which rows of latitude and longitude are a place. Zero for both means no fix."""
    return np.asarray((np.abs(degrees) <= (90, 360)).all(axis=1) & degrees.any(axis=1))


def east_north_up(fixes: Array) -> Array:
    """Metres from the first fix, in the plane that touches the Earth there.

    The rows are latitude and longitude in degrees and, optionally, altitude in metres. Without
    altitude there is no up.
    """
    out = np.full(fixes.shape, np.nan)
    known = has_fix(fixes[:, :2])
    if not known.any():
        return out
    latitude, longitude = np.radians(fixes[known, :2]).T
    altitude = fixes[known, 2] if fixes.shape[1] == 3 else np.full(len(latitude), np.nan)
    has_altitude = np.isfinite(altitude)
    height = np.where(has_altitude, altitude, altitude[has_altitude][:1].sum())
    normal = _RADIUS_M / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    from_axis = (normal + height) * np.cos(latitude)
    east = from_axis * np.sin(longitude - longitude[0])
    outward = from_axis * np.cos(longitude - longitude[0]) - from_axis[0]
    polar = (normal * (1 - _ECCENTRICITY_SQUARED) + height) * np.sin(latitude)
    polar -= polar[0]
    sine, cosine = np.sin(latitude[0]), np.cos(latitude[0])
    north = cosine * polar - sine * outward
    up = np.where(has_altitude, sine * polar + cosine * outward, np.nan)
    out[known] = np.column_stack([east, north, up][: fixes.shape[1]])
    return out
