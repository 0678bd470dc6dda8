"""One episode's features. Videos are written at once, and the rest is collected in memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.exporters.base import Job
from hfcore.exporters.lerobot.source import SourceRows
from hfcore.exporters.lerobot.stats import Stats
from hfcore.exporters.lerobot.tables import LANGUAGE_KEYS, array_column, feature_of, language_column
from hfcore.exporters.lerobot.videos import Clip, as_rgb, frames_of, write_video
from hfcore.exporters.pieces import Piece
from hfcore.exporters.rows import as_text, in_table, provenance
from hfcore.model import imaging
from hfcore.model.channel import Channel, is_table
from hfcore.timing.units import SECOND, Array

_MOST_AXES = 5
"""LeRobot maps a feature to one of the types Array2D to Array5D."""
_INTERPRETED = ("video", "image", "language", "string")


def _is_colour_or_8_bit(channel: Channel) -> bool:
    """A deeper image with one channel is a measurement, such as depth, that 8 bits would ruin."""
    return channel.dtype == np.uint8 or imaging.channel_count(channel.shape[1:]) >= 3


def _is_storable(channel: Channel) -> bool:
    shape = channel.shape[1:]
    return len(shape) <= _MOST_AXES and all(shape) and channel.dtype.itemsize <= 8


def column_dtypes(job: Job) -> dict[str, Any]:
    """Each signal's type: the one that its source declared, unless that would change a value."""
    parts = defaultdict(list)
    for piece in job.pieces:
        for name, channel in piece.sensors().items():
            if is_table(channel) and in_table(channel):
                parts[name].append(channel)
    dtypes = {}
    for name, channels in parts.items():
        dtype = np.result_type(*{channel.dtype.newbyteorder("=") for channel in channels})
        with suppress(KeyError, TypeError), np.errstate(over="ignore"):
            declared = np.dtype(channels[0].metadata["feature"]["dtype"])
            tables = (channel.to_numpy() for channel in channels)
            if declared.kind == dtype.kind and all(
                np.array_equal(table.astype(declared), table, equal_nan=True) for table in tables
            ):
                dtype = declared
        dtypes[name] = dtype
    return dtypes


@dataclass(frozen=True)
class Shared:
    """What is decided once for all episodes."""

    job: Job
    fps: int
    dtypes: dict[str, Any]
    clips: dict[str, dict[Piece, Clip]]


class Episode:
    def __init__(
        self, shared: Shared, piece: Piece, source: SourceRows | None, video: Callable[[str], Path]
    ) -> None:
        """`video` gives the path of a feature's video."""
        self.shared, self.job, self.piece, self.source = shared, shared.job, piece, source
        self._video = video
        self.features: dict[str, Any] = {}
        self.stats: dict[str, Stats] = defaultdict(Stats)
        self.columns: dict[str, Any] = {}
        self.stills: dict[str, Channel] = {}
        self.was_encoded = False
        """Whether some video was made anew, with its frames at exactly the dataset's rate."""

    def add_array(self, key: str, values: Array, names: Any = None) -> None:
        """A feature of the source keeps its description, as far as that holds."""
        feature = feature_of(values, names)
        like = self.source and self.source.column(key)
        if self.source and (given := self.source.dataset.features.get(key)):
            feature = given | {"dtype": feature["dtype"], "shape": feature["shape"]}
        self.features[key], self.columns[key] = feature, array_column(values, like)
        self.stats[key].add(values.reshape(len(values), -1), len(values))

    def add_channel(self, name: str, key: str, channel: Channel) -> None:
        given = channel.metadata.get("feature", {})
        sizes = self.piece.sizes.get(name, np.zeros((0, 2)))
        known = sizes[sizes[:, 0] > 0]
        is_array = is_table(channel) and in_table(channel) and _is_storable(channel)
        is_foreign = given and given.get("dtype") not in _INTERPRETED and not is_array
        if is_foreign and self._carry(name, key, channel):
            pass
        elif clip := self.shared.clips.get(name, {}).get(self.piece):
            clip.copy_to(self._video(key))
            self._add_unchanged_images(key, channel)
        elif len(known) and _is_colour_or_8_bit(channel):
            self._add_camera(name, key, channel, (int(known[0][0]), int(known[0][1])))
        elif given.get("dtype") == "image" and channel.valid.all() and not self.job.recipe.size:
            self.stills[key] = channel
            self._add_unchanged_images(key, channel)
        elif key in LANGUAGE_KEYS and given.get("dtype") == "language":
            start_s = self._source_start_s(name)
            self.columns[key] = language_column(key, list(channel), start_s, self.shared.fps)
            self.features[key] = {"dtype": "language", "shape": [1], "names": None}
        elif channel.kind == "text":
            self.columns[key] = [as_text(sample) or "" for sample in channel]
            self.features[key] = {"dtype": "string", "shape": [1], "names": None}
        elif is_array:
            values = channel.to_numpy().astype(self.shared.dtypes[name], copy=False)
            names = channel.columns if values.ndim == 2 else None
            self.add_array(key, values, given.get("names") if given else names)
        else:
            why = "LeRobot holds 8-bit images, text and small arrays only"
            self.job.leave_out(name, channel, why)
            return
        if self.job.recipe.bookkeeping:
            for fact, values in provenance(f"hfviewer.{key}", channel).items():
                self.add_array(fact, values)

    def _carry(self, name: str, key: str, channel: Channel) -> bool:
        """Take a feature's cells from the source's rows. Returns whether it has them."""
        import pyarrow as pa

        is_resized = channel.kind == "image" and self.job.recipe.size is not None
        if self.source is None or is_resized or (column := self.source.column(name)) is None:
            return False
        rows = self.piece.source_positions(name)
        self.columns[key] = column.take(pa.array(rows, mask=rows < 0))
        self.features[key] = channel.metadata["feature"]
        shape = tuple(self.features[key].get("shape") or ())
        if channel.dtype.kind in "biuf" and channel.shape[1:] == shape:
            self.stats[key].add(channel.to_numpy().reshape(len(channel), -1), len(channel))
        return True

    def _add_unchanged_images(self, key: str, channel: Channel) -> None:
        self.features[key] = channel.metadata["feature"]
        is_colour = _is_colour_or_8_bit(channel)
        for image in channel:
            if image is not None:
                self.stats[key].add_image(as_rgb(image) if is_colour else imaging.plain(image))
            self.job.tick(1 / len(self.piece.sizes))

    def _source_start_s(self, name: str) -> float:
        """The time of the first row, counted from the start of the episode that it was cut from."""
        timebase = self.piece.source.channels[name].timebase
        zero_ns = timebase.correction.apply(np.array([timebase.first_ns]), timebase.first_ns)[0]
        return int(self.piece.times_ns[0] - zero_ns) / SECOND

    def _add_camera(self, name: str, key: str, channel: Channel, size: tuple[int, int]) -> None:
        given = channel.metadata.get("feature", {})
        if channel.dtype != np.uint8 or imaging.channel_count(channel.shape[1:]) not in (1, 3):
            self.job.note(f"{name} was reduced to 8-bit RGB, which is what a LeRobot video holds.")
        frames = frames_of(self.job, channel, size, 1 / len(self.piece.sizes))
        if given.get("dtype") == "image" and channel.valid.all():
            for image in frames:
                self.stats[key].add_image(image)
            self.stills[key] = channel
            names = ["height", "width", "channels"]
            self.features[key] = {"dtype": "image", "shape": [*size[::-1], 3], "names": names}
            return
        feature = write_video(self._video(key), frames, size, self.shared.fps, self.stats[key])
        self.features[key] = given if name in self.shared.clips else feature
        self.was_encoded = True
