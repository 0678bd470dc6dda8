"""Turning cells, and an index of episodes and steps, into the channels of a frame table."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.channel import Channel, assemble
from hfcore.model.columns import words
from hfcore.model.frame import Hyperframe
from hfcore.model.layout import describe
from hfcore.model.samples import Samples, Shape
from hfcore.model.sources import as_samples
from hfcore.model.timebase import Timebase
from hfcore.readers.infer_time import is_time_name, named_unit
from hfcore.readers.infer_unit import CAMERA, guess_unit
from hfcore.timing.units import NO_TIMESTAMP, Array, timestamps_ns
from hfcore.training.table_index import LEVELS, EpisodeIndex, plain_key

_BOXES = re.compile(r"\b(b?box(es)?|bboxs|rois?|rects?|rectangles?|xyxy|xywh|detections?)\b")


def is_boxes(name: str, shape: Shape) -> bool:
    return len(shape) == 2 and (shape[1] or 0) >= 4 and bool(_BOXES.search(" ".join(words(name))))


def as_column(name: str, samples: Samples, timebase: Timebase, kind: str | None = None) -> Channel:
    if is_boxes(name, samples.shape) and samples.form in ("regular", "ragged"):
        kind = "signal"  # Its shape alone would make it a point cloud.
    return assemble(samples, timebase, describe(samples, kind))


def in_common_form(cells: Mapping[str, Any]) -> dict[str, Samples]:
    """One column's samples by episode, in a common form: if ragged in one episode, then in all."""
    cells = {name: list(c) if isinstance(c, Iterator) else c for name, c in cells.items()}
    parts = {name: as_samples(values) for name, values in cells.items()}
    lazy = all(part.form in ("file", "encoded") for part in parts.values())
    if len({(part.form, () if lazy else part.shape) for part in parts.values()}) <= 1:
        return parts
    whole = as_samples([cell for values in cells.values() for cell in values])
    edges = pairwise(accumulate(map(len, parts.values()), initial=0))
    return {name: whole.take(slice(*rows)) for name, rows in zip(parts, edges, strict=True)}


def frames_of(
    episodes: Mapping[str, Any], rate: float, times_ns: Mapping[str, Array] | None = None
) -> dict[str, Hyperframe]:
    """A frame for each episode's {column: cells}. Rows come at `times_ns`, or else at `rate`."""
    if odd := [name for name, cells in episodes.items() if not isinstance(cells, Mapping)]:
        raise HyperframeError(f"Episode {odd[0]} is neither a Hyperframe nor a dict of columns.")
    channels: dict[str, dict[str, Channel]] = {name: {} for name in episodes}
    for column in dict.fromkeys(column for cells in episodes.values() for column in cells):
        parts = in_common_form(
            {n: cells[column] for n, cells in episodes.items() if column in cells}
        )
        for name, samples in parts.items():
            at_rate = Timebase.at_rate(len(samples), rate)
            timebase = Timebase.ordered(times_ns[name]) if times_ns else at_rate
            channels[name][column] = as_column(str(column), samples, timebase)
    return {name: Hyperframe(own) for name, own in channels.items()}


def _is_one_for_each_box(column: Channel, frame: Hyperframe) -> bool:
    """Whether a column holds boxes, or as many labels or scores in each row as there are boxes."""

    def counts(channel: Channel) -> list[int]:
        return [0 if cell is None else len(cell) for cell in channel]

    boxes = [ch for name, ch in frame.channels.items() if is_boxes(name, ch.shape[1:])]
    if column.samples.form not in ("regular", "ragged") or len(column.shape) < 2:
        return False
    return any(own is column or counts(own) == counts(column) for own in boxes)


def has_mixed_shapes(name: str, frames: list[Hyperframe]) -> bool:
    """Whether a column's cells differ in shape, other than by the number of boxes in a row."""
    filled = [frame for frame in frames if len(frame.channels.get(name, ()))]
    shapes = {frame.channels[name].shape[1:] for frame in filled}

    def mixed(shapes: set[Shape]) -> bool:
        return len(shapes) > 1 or any(None in shape for shape in shapes)

    if not mixed(shapes) or mixed({shape[1:] for shape in shapes}):
        return mixed(shapes)
    return not all(_is_one_for_each_box(frame.channels[name], frame) for frame in filled)


def plain_cells(name: str, cells: Any) -> Any:
    """A list or an array. Unless a pandas column is numeric, its missing values become `None`."""
    if hasattr(cells, "isna") and cells.ndim == 1:
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
            return cells.to_numpy()
        gaps = cells.isna()
        return [None if gone else cell for cell, gone in zip(cells.tolist(), gaps, strict=True)]
    if hasattr(cells, "to_numpy") or hasattr(cells, "__dlpack__"):
        cells = np.asarray(cells)
    if getattr(cells, "shape", None):
        return cells
    if isinstance(cells, str | bytes | Mapping | np.ndarray) or not hasattr(cells, "__iter__"):
        raise HyperframeError(f"{name} needs a list or an array, with a cell for each row.")
    return list(cells)


def as_references(name: str, cells: Any) -> list[Path | None]:
    given = [cell for cell in cells if cell is not None]
    if odd := [cell for cell in given if not isinstance(cell, str | os.PathLike)]:
        raise HyperframeError(f"{name} is to hold paths, but has a {type(odd[0]).__name__}.")
    paths = [Path(cell) if cell else None for cell in cells]
    first = next(filter(None, paths), None)
    if first and not os.path.isfile(first):
        warnings.warn(f"{name} refers to {first}, which is absent.", stacklevel=4)
    return paths


def unique_names(keys: Sequence[Any]) -> list[str]:
    """A name for each key. One that is taken gets " (2)", " (3)" and so on."""
    names: dict[str, None] = {}
    counts: dict[str, int] = {}
    for text in map(str, keys):
        name = text
        while name in names:
            counts[text] = counts.get(text, 1) + 1
            name = f"{text} ({counts[text]})"
        names[name] = None
    return list(names)


def levels_of(index: Any) -> tuple[Any, Any]:
    """The episodes and the steps in a pandas index or a list of pairs. The steps may be `None`."""
    levels = getattr(index, "nlevels", None)
    if levels == 1:
        return index, None
    if levels == 2:
        return index.get_level_values(0), index.get_level_values(1)
    pairs: list[Any] = list(index) if levels is None and hasattr(index, "__iter__") else [None]
    if not all(isinstance(p, tuple | list | np.ndarray) and len(p) == 2 for p in pairs):
        raise HyperframeError(
            "An index has two levels, episode and step: give a MultiIndex or a list of pairs. "
            "Or pass episodes= and steps=."
        )
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _step_values(steps: Any) -> tuple[Array, str | None]:
    """The steps as an array, and their time zone if they are dates that have one."""
    zone = getattr(getattr(steps, "dtype", None), "tz", None)
    cells = steps.array.tz_convert(None) if zone else plain_cells("steps", steps)
    if isinstance(cells, list) and any(cell is None or np.ndim(cell) for cell in cells):
        raise HyperframeError("Every row needs one step or timestamp.")
    values = np.asarray(cells)
    if values.dtype == object and values.ndim == 1:
        values = np.array(values.tolist())  # Numbers that were held as objects.
    if values.dtype == object and all(hasattr(cell, "isoformat") for cell in values):
        values = timestamps_ns(values).view("m8[ns]" if hasattr(values[0], "days") else "M8[ns]")
    if values.dtype == object and not all(isinstance(cell, str) for cell in values):
        raise HyperframeError("The steps must be all numbers, all dates or all text.")
    if values.dtype.kind in "Mm":
        values = values.astype(f"{values.dtype.kind}8[ns]")
    if values.ndim != 1 or (values != values).any():
        raise HyperframeError("Every row needs one step or timestamp.")
    return values, str(zone) if zone else None


def _times_of(steps: Array, level: str, unit: str | None) -> Array | None:
    """The steps in nanoseconds, if they are timestamps."""
    if steps.dtype.kind in "Mm":
        return steps.view(np.int64)
    if not (unit or is_time_name(level)):
        return None
    if steps.dtype.kind in "iu" and not (unit := unit or named_unit(level)):
        guess = guess_unit(np.unique(steps), None, CAMERA, level)
        if guess is None:
            raise HyperframeError(
                f"The unit of {level!r} is unclear. Pass timestamp_unit with s, ms, us or ns."
            )
        unit = guess[0]
    times_ns = timestamps_ns(steps, unit or named_unit(level) or "s")
    if (times_ns == NO_TIMESTAMP).any():
        raise HyperframeError("Every row needs one step or timestamp.")
    return times_ns


def _rows_by_key(keys: Any) -> dict[Any, list[int]]:
    rows: dict[Any, list[int]] = {}
    for row, key in enumerate(map(plain_key, keys)):
        if key is None or not isinstance(key, Hashable) or key != key or key == "":
            raise HyperframeError(f"Every row needs an episode, and row {row} has {key!r}.")
        rows.setdefault(key, []).append(row)
    return rows


def _taken(cells: Any, rows: Array) -> Any:
    """Rows that follow one another are a view of an array, so an h5py one is not read yet."""
    if isinstance(cells, list):
        return [cells[row] for row in rows.tolist()]
    in_order = bool((np.diff(rows) == 1).all())
    if isinstance(cells, np.ndarray):
        return cells[rows[0] : rows[-1] + 1] if in_order else cells[rows]
    return as_samples(cells).take(slice(rows[0], rows[-1] + 1) if in_order else rows)


def grouped(
    columns: Mapping[str, Any], episodes: Any, steps: Any, rate: float, timestamp_unit: str | None
) -> tuple[dict[str, Hyperframe], dict[str, EpisodeIndex]]:
    """Rows gathered into episodes, as those first appear, each in the order of its steps."""
    names = [getattr(level, "name", None) for level in (episodes, steps)]
    levels = (str(names[0] or LEVELS[0]), str(names[1] or LEVELS[1]))
    sizes = {name: len(c) if isinstance(c, list) else c.shape[0] for name, c in columns.items()}
    count = next(iter(sizes.values()))
    keys = [0] * count if episodes is None else plain_cells("episodes", episodes)
    values, zone = (None, None) if steps is None else _step_values(steps)
    sizes |= {"the index": len(keys), "the steps": count if values is None else len(values)}
    if odd := [name for name, size in sizes.items() if size != count]:
        raise HyperframeError(
            f"{odd[0]} has {sizes[odd[0]]} cells, and {next(iter(sizes))} {count}."
        )
    if values is not None and not names[1] and (values.dtype.kind in "fMm" or timestamp_unit):
        levels = (levels[0], "timestamp")
    all_times = None if values is None else _times_of(values, levels[1], timestamp_unit)
    by_key = _rows_by_key(keys)
    cells, indexes, times_ns = {}, {}, {}
    for name, (key, own) in zip(unique_names(list(by_key)), by_key.items(), strict=True):
        rows = np.array(own)
        if values is not None:
            rows = rows[
                np.argsort((values if all_times is None else all_times)[rows], kind="stable")
            ]
        indexes[name] = EpisodeIndex(
            key, range(len(rows)) if values is None else values[rows], levels, zone
        )
        cells[name] = {column: _taken(whole, rows) for column, whole in columns.items()}
        if all_times is not None:
            times_ns[name] = all_times[rows]
    return frames_of(cells, rate, times_ns), indexes
