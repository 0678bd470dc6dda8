"""Inferring whether an array holds images, point clouds, text or a signal with named columns."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hfcore.model import imaging
from hfcore.model.columns import family_of, infer_groups, tidy_unit, words
from hfcore.model.file_array import FileArray
from hfcore.model.layout import Layout, describe, infer_kind
from hfcore.model.samples import ArraySamples, ComputedSamples, Samples
from hfcore.model.sources import decoded_images
from hfcore.readers.arrays.chunked_table import ChunkedTable
from hfcore.readers.arrays.tree import SkippedError

_COLUMN_KEYS = ("columns", "column_names", "names", "labels", "channels", "joint_names", "fields")
_VECTORS = ("gyro", "accel", "mag", "position", "velocity")
_SMALL_ROW = 4096


def _bytes(value: Any) -> bytes:
    return value.encode(errors="replace") if isinstance(value, str) else bytes(value)


def _text(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return ", ".join(map(_text, value.ravel().tolist()))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _as_encoded_images(rows: Samples) -> Samples | None:
    """The rows as images, if they are encoded image files: strings, or (padded) byte arrays."""
    is_string = rows.dtype.kind in "OSV" and not rows.shape
    padded = rows.dtype == np.uint8 and len(rows.shape) == 1 and (rows.shape[0] or 0) > 64
    first = rows.get(0) if (is_string or padded) and len(rows) else None
    if first is None or not isinstance(first, bytes | np.ndarray | np.void):
        return None
    if imaging.suffix_of(_bytes(first)) not in (".jpg", ".png", ".webp", ".tif"):
        return None

    def stored(index: int) -> bytes:
        data = _bytes(rows.read(index))
        return data.rstrip(b"\0") if imaging.suffix_of(data) in (".jpg", ".png") else data

    return decoded_images(len(rows), lambda i: imaging.decode(stored(i)), stored)


def samples_of(data: Any, rows: range) -> Samples:
    samples = ArraySamples(data, rows)
    kind = samples.dtype.kind
    if encoded := _as_encoded_images(samples):
        return encoded
    if kind == "O" and not samples.shape and isinstance(first := samples.get(0), np.ndarray):
        return ComputedSamples(len(rows), samples.read, "ragged", (None,), first.dtype)
    if kind in "OSUT":
        return ComputedSamples(len(rows), lambda i: _text(samples.read(i)), "text", (), object)
    if kind not in "biuf":
        raise SkippedError(f"its type, {samples.dtype}, is not a plain number or text")
    if not isinstance(data, np.ndarray | FileArray) and np.prod(samples.shape) <= _SMALL_ROW // 16:  # type: ignore[arg-type]
        return ChunkedTable(samples)
    return samples


def _string_list(value: Any, width: int) -> list[str] | None:
    items = re.split(r"\s*[,;]\s*", value) if isinstance(value, str) else value
    fits = isinstance(items, list) and len(items) == width
    return items if fits and all(isinstance(item, str) for item in items) else None


def stated_columns(attributes: Mapping[str, Any], width: int) -> list[str] | None:
    stated = {key.lower(): value for key, value in attributes.items()}
    return next(filter(None, (_string_list(stated.get(key), width) for key in _COLUMN_KEYS)), None)


def layout_of(
    samples: Samples, name: str, attributes: Mapping[str, Any], columns: Sequence[str] | None = None
) -> Layout:
    shape = samples.shape
    kind = infer_kind(samples)
    text = " ".join(words(name))
    if (
        len(shape) == 2
        and 3 <= (shape[1] or 0) <= 9
        and re.search("cloud|points|lidar|pcd", text)
        and "key" not in text
    ):
        kind = "points" if samples.dtype.kind == "f" else kind
    if kind != "signal" or len(shape) > 1 or samples.form != "regular":
        return describe(samples, kind)
    width = (shape[0] if shape else 1) or 0
    stated = {key.lower(): value for key, value in attributes.items()}
    columns = _string_list(list(columns or ()), width) or stated_columns(attributes, width)
    unit = stated.get("units", stated.get("unit"))
    units = _string_list(unit, width) or [unit if isinstance(unit, str) else ""] * width
    units = [unit and tidy_unit(unit) for unit in units]
    last = re.sub(r"/(data|values?)$", "", name).rpartition("/")[2]
    family = (
        None
        if re.search(r"joint|qpos|qvel|gripper|action", text)
        else family_of(last, units[0] if units else "")
    )
    if columns and len(set(columns)) == width:
        groups = infer_groups(columns, units, last)
        return describe(samples, kind, None, columns, units if any(units) else None, groups)
    if width == 3 and family in _VECTORS:
        return describe(samples, kind, None, list("xyz"), units, {str(family): list("xyz")})
    if width == 4 and family == "orientation":
        # Whether w comes first or last is not stored, and interpolation does not need to know.
        return describe(samples, kind, None, None, units, {"quaternion": range(4)})
    if width == 3 and family == "angles":
        return describe(samples, kind, None, None, units, {"angles": range(3)})
    return describe(
        samples, kind, None, [last] if width == 1 else None, units if any(units) else None
    )
