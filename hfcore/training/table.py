"""Episodes of steps as one table."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, one_of
from hfcore.model.channel import Channel, assemble
from hfcore.model.frame import Hyperframe, is_rejected, sensors
from hfcore.model.layout import describe
from hfcore.model.samples import Computed, Joined, Samples
from hfcore.model.sources import as_samples
from hfcore.model.split import validation_names
from hfcore.model.stamps import Stamps
from hfcore.model.tables import pandas
from hfcore.readers import own
from hfcore.readers.base import Options
from hfcore.readers.loading import Recording, choose_episode
from hfcore.storage.files import PathLike
from hfcore.storage.layouts import layout_of, save
from hfcore.timing.units import Array, counted

Episode = str | int


def _column(samples: Samples, stamps: Stamps) -> Channel:
    return assemble(samples, stamps, describe(samples))


def _steps(frame: Hyperframe) -> int:
    return len(next(iter(frame.channels.values()), ()))


class FrameTable:
    """Rows by (episode, step), and a column for each modality: a view over episodes' channels.

    `episodes` maps each name to a `Hyperframe` whose channels share their times, or to
    {column: cells}, whose steps come at `rate`. Every operation returns a new table.
    """

    def __init__(
        self,
        episodes: Mapping[Any, Hyperframe | Mapping[str, Any]]
        | Sequence[Hyperframe | Mapping[str, Any]],
        rate: float = 1.0,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        given = episodes.items() if isinstance(episodes, Mapping) else enumerate(episodes)
        self.metadata = dict(metadata or {})
        self._frames = {str(name): self._as_frame(str(name), e, rate) for name, e in given}
        self._starts = [0, *accumulate(map(_steps, self._frames.values()))]
        if "" in self._frames or len(self._frames) < len(episodes):
            raise HyperframeError("Each episode needs a name of its own.")
        values = episodes.values() if isinstance(episodes, Mapping) else episodes
        if not all(isinstance(episode, Hyperframe) for episode in values):
            self._warned()

    @staticmethod
    def _as_frame(name: str, episode: Hyperframe | Mapping[str, Any], rate: float) -> Hyperframe:
        if not isinstance(episode, Hyperframe):
            cells = {column: as_samples(values) for column, values in episode.items()}
            episode = Hyperframe(
                {n: _column(s, Stamps.at_rate(len(s), rate)) for n, s in cells.items()}
            )
        stepped = {
            n: ch for n, ch in episode.channels.items() if n != episode._context.labels_channel
        }
        if len({len(channel) for channel in stepped.values()}) > 1:
            sizes = ", ".join(f"{n} has {len(channel)}" for n, channel in stepped.items())
            raise HyperframeError(
                f"The columns of episode {name} differ in length ({sizes}). Align it first."
            )
        return episode

    @classmethod
    def load(
        cls, path: PathLike, rate: float | None = None, *, follow_links: bool = False
    ) -> FrameTable:
        """The kept episodes of any dataset. Channels that do not share their steps are aligned."""
        recording = Recording(path, Options(rate=rate, follow_links=follow_links))
        frames = {name or "0": recording.load(name) for name in recording.episodes or [None]}  # type: ignore[list-item]
        for name, frame in frames.items():
            if len({len(channel) for channel in sensors(frame.channels).values()}) > 1:
                frames[name] = frame.align()
        source = recording.store.sources[0]
        metadata = own.stored(source).document["metadata"] if layout_of(source) else {}
        return cls({n: f for n, f in frames.items() if not is_rejected(f)}, metadata=metadata)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """As `.hframe`, `.h5` or `.zarr`. References to files are kept relative to it."""
        save(self, path, overwrite)

    @classmethod
    def from_pandas(cls, table: Any, rate: float = 1.0) -> FrameTable:
        """From a table whose index or columns include `episode` and, optionally, `step`."""
        if "episode" in table.index.names:
            table = table.reset_index()
        if "episode" not in table.columns or table["episode"].isna().any():
            raise HyperframeError('Every row needs an "episode", as a column or in the index.')
        episodes = {}
        for name, rows in table.groupby("episode", sort=False):
            rows = rows.sort_values("step", kind="stable") if "step" in rows else rows
            columns = [column for column in rows.columns if column not in ("episode", "step")]
            episodes[name] = {
                str(c): rows[c].to_numpy() if rows[c].dtype.kind in "biuf" else rows[c].tolist()
                for c in columns
            }
        return cls(episodes, rate)

    def to_pandas(self) -> Any:
        """Indexed by (episode, step). References stay paths; other cells are read."""

        def cells(channel: Channel | None, steps: int) -> list[Any]:
            if channel is None or channel._samples.form != "file":
                return [None] * steps if channel is None else list(channel)
            return [p and Path(os.fsdecode(p)) for p in map(channel._samples.stored, range(steps))]

        frames = self._frames.values()
        data = {
            c: [x for f in frames for x in cells(f.channels.get(c), _steps(f))]
            for c in self.columns
        }
        index = pandas().MultiIndex.from_tuples(self.index, names=["episode", "step"])
        return pandas().DataFrame({c: pandas().Series(v, index) for c, v in data.items()}, index)

    @property
    def episodes(self) -> list[str]:
        return list(self._frames)

    @property
    def columns(self) -> list[str]:
        frames = self._frames.values()
        return list({n: None for f in frames for n in f.channels if n != f._context.labels_channel})

    @property
    def lengths(self) -> dict[str, int]:
        return {name: _steps(frame) for name, frame in self._frames.items()}

    @property
    def index(self) -> list[tuple[str, int]]:
        return [(name, step) for name, steps in self.lengths.items() for step in range(steps)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __repr__(self) -> str:
        size = f"{counted(len(self._frames), 'episode')}, {counted(len(self), 'row')}"
        return f"<FrameTable {size}: {', '.join(self.columns)}>"

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[key] for key in self.index)

    def __getitem__(self, key: int | tuple[Episode, int] | str) -> Any:
        """A row as a dict, by its number or its (episode, step); or a column, by its name."""
        if isinstance(key, str):
            one_of("column", key, self.columns)
            return Joined([frame._channel(key)._samples for frame in self._frames.values()]).array()
        if not isinstance(key, tuple):
            row = range(len(self))[key]
            at = int(np.searchsorted(self._starts, row, "right")) - 1
            key = (self.episodes[at], row - self._starts[at])
        frame = self.episode(key[0])
        return {
            n: ch[key[1]] for n, ch in frame.channels.items() if n != frame._context.labels_channel
        }

    def episode(self, episode: Episode) -> Hyperframe:
        return self._frames[self._name(episode)]

    def select(
        self,
        columns: Sequence[str] | None = None,
        episodes: Sequence[Episode] | None = None,
        steps: slice | None = None,
    ) -> FrameTable:
        columns = [columns] if isinstance(columns, str) else columns
        for column in columns or ():
            one_of("column", column, self.columns)
        names = self.episodes if episodes is None else list(map(self._name, episodes))
        frames = {name: self._frames[name] for name in names}
        if columns is not None:
            frames = {
                n: f._derive({c: f.channels[c] for c in columns if c in f.channels})
                for n, f in frames.items()
            }
        table = FrameTable(frames, metadata=self.metadata)
        return table if steps is None else table._rows(lambda count: steps)

    def with_column(
        self, name: str, cells: Sequence[Any] | Mapping[Any, Any] | Array
    ) -> FrameTable:
        """Add or replace a column, from a cell for each row or from the cells of each episode."""
        if isinstance(cells, Mapping):
            parts = {self._name(episode): values for episode, values in cells.items()}
        elif len(cells) == len(self):
            parts = {
                n: cells[a:b]
                for n, (a, b) in zip(self._frames, pairwise(self._starts), strict=True)
            }
        else:
            raise HyperframeError(f"{name} has {len(cells)} cells for {len(self)} rows.")
        if odd := [n for n, steps in self.lengths.items() if len(parts.get(n, ())) != steps]:
            raise HyperframeError(f"{name} needs a cell for each step of episode {odd[0]}.")
        return self._put(name, lambda episode, frame: as_samples(parts.get(episode, [])))._warned(
            name
        )

    def map(
        self, column: str, function: Callable[[Any], Any], into: str | None = None
    ) -> FrameTable:
        """Apply `function` to each cell of a column, now. `into` names a new column for it."""
        mapped = {
            n: [function(cell) for cell in f._channel(column)] for n, f in self._frames.items()
        }
        return self.with_column(into or column, mapped)

    def sample(self, n: int) -> FrameTable:
        """`n` evenly spread steps of each episode, first and last included. Short ones repeat."""
        if n < 1:
            raise HyperframeError(f"Sample at least one step of each episode, not {n}.")
        return self._rows(
            lambda count: np.rint(np.linspace(0, count - 1, n * (count > 0))).astype(np.int64)
        )

    def split(self, validation: float = 0.2, seed: int = 0) -> tuple[FrameTable, FrameTable]:
        """(training, validation), with every episode whole on one side."""
        held = validation_names(self.episodes, validation, seed)
        rest = [name for name in self.episodes if name not in held]
        return self.select(episodes=rest), self.select(episodes=held)

    def stack(self, column: str, frames: int, into: str | None = None) -> FrameTable:
        """Each cell with the `frames - 1` before it. An episode's first cell fills in for those."""
        if frames < 1:
            raise HyperframeError(f"Stack at least one frame, not {frames}.")

        def stacked(episode: str, frame: Hyperframe) -> Samples:
            source = frame._channel(column)._samples
            if None in source.shape or source.dtype == object:
                raise HyperframeError(
                    f"{column}'s cells are not arrays of one shape, so they do not stack."
                )

            def read(step: int) -> Array:
                return np.stack(
                    [source.read(max(s, 0)) for s in range(step - frames + 1, step + 1)]
                )

            return Computed(len(source), read, "regular", (frames, *source.shape), source.dtype)

        return self._put(into or column, stacked)

    def _name(self, episode: Episode) -> str:
        return (
            str(episode) if str(episode) in self._frames else choose_episode(self.episodes, episode)
        )

    def _rows(self, rows: Callable[[int], Any]) -> FrameTable:
        def taken(frame: Hyperframe) -> Hyperframe:
            chosen, labels = rows(_steps(frame)), frame._context.labels_channel
            if isinstance(chosen, slice) and (chosen.step or 1) < 0:
                raise HyperframeError("Steps cannot run backwards.")
            return frame._derive(
                {n: ch if n == labels else ch._take(chosen) for n, ch in frame.channels.items()}
            )

        return FrameTable({n: taken(f) for n, f in self._frames.items()}, metadata=self.metadata)

    def _put(self, name: str, make: Callable[[str, Hyperframe], Samples]) -> FrameTable:
        frames = {}
        for episode, frame in self._frames.items():
            stamps = next(iter(frame.channels.values()))._stamps
            frames[episode] = frame._derive(
                frame.channels | {name: _column(make(episode, frame), stamps)}
            )
        return FrameTable(frames, metadata=self.metadata)

    def _warned(self, *columns: str) -> FrameTable:
        for column in columns or self.columns:
            shapes = {
                f.channels[column].shape[1:]
                for f in self._frames.values()
                if len(f.channels.get(column, ()))
            }
            if len(shapes) > 1 or any(None in shape for shape in shapes):
                warnings.warn(
                    f"{column} has cells of mixed shapes, so it will not stack.", stacklevel=3
                )
        return self
