"""The usual size of an object, by the name of its class."""

from __future__ import annotations

import re

import numpy as np

from hfcore.timing.units import Array

_SIZES_M = {
    # Length, width and height: round figures for common models, not taken from any labels.
    "car automobile sedan suv taxi": (4.2, 1.75, 1.5),
    "van minivan pickup ambulance": (5.0, 1.95, 2.05),
    "truck lorry": (7.5, 2.5, 3.0),
    "bus coach": (11.5, 2.6, 3.3),
    "tram train": (16.0, 2.5, 3.5),
    "trailer": (10.0, 2.5, 3.6),
    "pedestrian person human adult walker worker": (0.8, 0.7, 1.72),
    "child": (0.5, 0.5, 1.3),
    "cyclist bicyclist rider bicyclerider": (1.8, 0.7, 1.72),
    "bicycle bike": (1.75, 0.6, 1.2),
    "motorcycle motor motorbike motorcyclist moped scooter": (2.0, 0.8, 1.5),
    "forklift": (2.8, 1.15, 2.15),
    "pallet": (1.2, 0.8, 0.15),
    "cone trafficcone": (0.4, 0.4, 0.7),
    "barrier": (2.0, 0.5, 1.0),
}
_BY_WORD = {word: size for words, size in _SIZES_M.items() for word in words.split()}
CAR = np.array(_BY_WORD["car"])
VAN = np.array(_BY_WORD["van"])


def usual_size(label: str) -> Array | None:
    """The last known word decides, so `vehicle.bus.rigid` is a bus and `Police car` a car."""
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", label).lower())
    for word in reversed(words):
        size = _BY_WORD.get(word, _BY_WORD.get(word.removesuffix("s")))
        if size:
            return np.array(size)
    return None
