"""The sensors' calibration, for the formats that have no place of their own for it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from hfcore.model import calibration
from hfcore.model.annotations.edits import json_typed
from hfcore.model.frame import Hyperframe

FILE = "calibration.json"


def calibrations(frames: Mapping[str, Hyperframe]) -> dict[str, Any]:
    """By channel, as in its metadata. Episodes that differ from the first are under `episodes`."""
    found: dict[str, dict[str, Any]] = {}
    differing: dict[str, dict[str, Any]] = {}
    for episode, frame in frames.items():
        for name, channel in frame.channels.items():
            own = calibration.calibration_of(channel)
            if own and found.setdefault(name, own) != own:
                differing.setdefault(name, {})[episode] = own
    found |= {name: found[name] | {"episodes": others} for name, others in differing.items()}
    document: dict[str, Any] = json_typed(found)
    return document
