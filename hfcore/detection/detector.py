"""What a detector is, and the checked detections that it gives for an image."""

from __future__ import annotations

import os
import pkgutil
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hfcore.detection.hugging_face import HuggingFaceDetector, load_model
from hfcore.errors import CancelledError, HyperframeError, Progress, one_of
from hfcore.geometry import boxes
from hfcore.model import imaging
from hfcore.timing.units import Array

Detector = Callable[[Array], Iterable[Any]]
"""From an RGB image to a list of `((x, y, w, h), label, score)`."""
Model = Detector | str | os.PathLike[str] | None
"""A detector, the name or folder of one, or `None` for the default."""
Classes = str | Sequence[str] | Mapping[str, str] | None

_FUNCTION_NAME = re.compile(r"[\w.]+:[\w.]+")
_SAME_OBJECT_IOU = 0.7
"""The usual threshold of non-maximum suppression. A van is often found as both car and truck."""
_SMALLEST_SIDE_PX = 1


class Detection(NamedTuple):
    box: Array
    label: str
    score: float


def detector_for(model: Model, download: bool, progress: Progress) -> Detector:
    if callable(model):
        return model
    if not isinstance(model, str | os.PathLike | None):
        raise HyperframeError(
            f"A model is a name, a folder or a function, not a {type(model).__name__}."
        )
    if isinstance(model, str) and names_function(model):
        return _imported(model)
    return load_model(model, download, progress)


def names_function(model: str) -> bool:
    return bool(_FUNCTION_NAME.fullmatch(model))


def _imported(name: str) -> Detector:
    try:
        function: Detector = pkgutil.resolve_name(name)
    except Exception as error:  # Importing runs the user's own code, which may raise anything.
        raise HyperframeError(
            f"{name} cannot be imported ({error}). Name a function as module:function, with the "
            "module installed or in a folder on PYTHONPATH.",
            code="bad_model",
        ) from error
    if not callable(function):
        raise HyperframeError(f"{name} is not a function. Name one.", code="bad_model")
    return function


def class_map(classes: Classes) -> dict[str, str] | None:
    """By the detector's label in lower case, the class that it becomes; `None` for all labels.

    Text is a list such as "car, truck=van".
    """
    if classes is None:
        return None
    if isinstance(classes, Mapping):
        pairs = [(str(label), str(name)) for label, name in classes.items()]
    elif isinstance(classes, str):
        pairs = [entry.partition("=")[::2] for entry in classes.split(",")]
    else:
        pairs = [(str(label), "") for label in classes]
    wanted = {
        label.strip().casefold(): name.strip() or label.strip()
        for label, name in pairs
        if label.strip()
    }
    if not wanted:
        raise HyperframeError("The list of classes is empty. Name some, or leave it out for all.")
    return wanted


class CheckedDetector:
    """Keeps a detector's results that are wanted, and refuses those that make no sense."""

    def __init__(
        self, detector: Detector, wanted: dict[str, str] | None, min_score: float, min_height: float
    ) -> None:
        self._detector = detector
        self._wanted = wanted
        self._min_score = min_score
        self._min_height = min_height
        self.other_labels: Counter[str] = Counter()
        """How often it found each label that is not wanted."""
        if isinstance(detector, HuggingFaceDetector):
            for label in wanted or ():
                one_of(
                    "class of this model named", label, sorted(map(str.casefold, detector.labels))
                )

    def __call__(self, image: Array, row: int) -> list[Detection]:
        image = imaging.to_bytes(image)
        # A copy, so that the detector cannot change what the tracker sees.
        rgb = np.dstack([image] * 3) if image.ndim == 2 else image.copy()
        try:
            results = list(self._detector(rgb))
        except CancelledError:
            raise
        except Exception as error:
            raise HyperframeError(
                f"The detector failed on sample {row}: {type(error).__name__}: {error}",
                code="detector_failed",
            ) from error
        found = []
        for box, label, score in (_parsed(result, row) for result in results):
            if score < self._min_score:
                continue
            name = label if self._wanted is None else self._wanted.get(label.casefold())
            inside = boxes.clipped(box, (image.shape[1], image.shape[0]))
            if name is None:
                self.other_labels[label] += 1
            elif inside[2:].min() >= _SMALLEST_SIDE_PX and inside[3] >= self._min_height:
                found.append(Detection(inside, name, score))
        return _without_doubles(found)


def _parsed(result: Any, row: int) -> Detection:
    try:
        box, label, score = result
        found = Detection(np.array(list(map(float, box))), str(label).strip(), float(score))
        is_box = found.box.shape == (4,) and np.isfinite(found.box).all()
        if is_box and found.box[2:].min() >= 0 and found.label and 0 <= found.score <= 1:
            return found
    except (TypeError, ValueError):
        pass
    raise HyperframeError(
        f"On sample {row}, the detector gave {result!r:.100}. It must give a list of "
        "((x, y, w, h), label, score), in pixels and with a score from 0 to 1.",
        code="detector_failed",
    )


def _without_doubles(found: list[Detection]) -> list[Detection]:
    """Of several boxes around one object, keep that with the highest score."""
    ranked = sorted(found, key=lambda detection: -detection.score)
    every = np.reshape([detection.box for detection in ranked], (-1, 4))
    kept = np.zeros(len(ranked), bool)
    for at, box in enumerate(every):
        kept[at] = not (boxes.iou(every[kept], box) >= _SAME_OBJECT_IOU).any()
    return [ranked[at] for at in np.flatnonzero(kept)]
