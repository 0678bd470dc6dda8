"""Resizing a camera's images for an export, with its calibration and annotations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.exporters.recipe import Recipe
from hfcore.model import calibration, imaging
from hfcore.model.annotations.registry import track_kinds
from hfcore.model.annotations.types import AnnotationType
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import owner_of
from hfcore.model.layout import describe
from hfcore.model.samples import ComputedSamples, Samples
from hfcore.timing.units import Array


def resize_camera(
    frame: Hyperframe, tracks: dict[int, Any], camera: str, old: Array, recipe: Recipe
) -> Array:
    """Scale a camera's images, intrinsics and annotations, in place. Returns the new sizes."""
    known = old[old[:, 0] > 0]
    if len(known) == 0:
        return old
    first = (int(known[0, 0]), int(known[0, 1]))
    kinds, which = np.unique(np.where(old > 0, old, first), axis=0, return_inverse=True)
    targets = np.array([recipe.image_size((w, h)) for w, h in kinds.tolist()])
    sizes, channel = targets[which.ravel()], frame.channels[camera]
    new, scales = recipe.image_size(first), (targets / kinds)[which.ravel()]
    if (scales == 1).all():
        return old
    metadata = dict(channel.metadata)
    if calibration.varies(channel):
        each = [
            calibration.scaled(calibration.calibration_of(channel, row), before, after)
            for row, (before, after) in enumerate(
                zip(kinds[which.ravel()].tolist(), sizes.tolist(), strict=True)
            )
        ]
        metadata[calibration.KEY] = calibration.varying(channel.timebase.uncorrected_ns, each)
    elif isinstance(metadata.get(calibration.KEY), dict):
        metadata[calibration.KEY] = calibration.scaled(metadata[calibration.KEY], first, new)
    samples = _resized(channel.samples, sizes)
    frame.channels[camera] = channel._with(
        metadata, samples=samples, layout=describe(samples, "image")
    )
    for number, track in tracks.items():
        if track.channel == camera:
            keys = track.keys.copy()
            keys["geometry"] = _resizer(track.type)(keys["geometry"], scales[keys["position"]])
            tracks[number] = replace(track, keys=keys)
    for name, own in frame.channels.items():
        if owner_of(frame, name) == camera:
            type = track_kinds()[own.kind]
            frame.channels[name] = own._with(samples=_resized_records(own.samples, type, scales))
    return np.where(old > 0, sizes, 0)


def _resizer(type: AnnotationType) -> Callable[[Array, Array], Array]:
    if type.resize is None:
        raise HyperframeError(
            f"Images with {type.kind} on them cannot be resized. Keep their size."
        )
    return type.resize


def _resized_records(source: Samples, type: AnnotationType, scales: Array) -> Samples:
    """Resize a source's own annotations, which are stored as records and not as tracks."""
    resize = _resizer(type)

    def read(index: int) -> Array:
        records = np.array(source.read(index))
        geometry = np.column_stack([records[name] for name in type.fields])
        for name, values in zip(type.fields, resize(geometry, scales[index]).T, strict=True):
            records[name] = values
        return records

    return ComputedSamples(len(source), read, source.form, source.shape, source.dtype)


def _resized(source: Samples, sizes: Array) -> Samples:
    import cv2

    def read(index: int) -> Array:
        size = sizes[index].tolist()
        image = np.ascontiguousarray(imaging.plain(source.read(index)))
        # Averaging depth would invent surfaces between near and far.
        depth = image.ndim == 2 and image.dtype != np.uint8
        smooth = cv2.INTER_AREA if size[0] <= image.shape[1] else cv2.INTER_LINEAR
        return np.asarray(
            cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT if depth else smooth)
        )

    def stored(index: int) -> bytes:
        lossy = (
            source.form == "encoded" and imaging.suffix_of(source.stored(index) or b"") == ".jpg"
        )
        return imaging.encode(read(index), ".jpg" if lossy else None)

    colour = len(source.shape) == 3 and min(s or 3 for s in source.shape) >= 3
    height = int(sizes[0, 1]) if (sizes == sizes[0]).all() else None
    plain = "regular" if height else "ragged"
    form = plain if source.form in ("regular", "ragged") else "encoded"
    width = int(sizes[0, 0])
    shape = (height, width, 3) if colour else (height, width)
    return ComputedSamples(len(source), read, form, shape, source.dtype, stored)
