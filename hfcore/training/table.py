"""Episodes of steps as one table."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, filterfalse, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, one_of
from hfcore.model.channel import Channel, assemble
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import is_rejected
from hfcore.model.layout import describe
from hfcore.model.samples import ComputedSamples, JoinedSamples, Samples
from hfcore.model.sources import as_samples
from hfcore.model.split import validation_names
from hfcore.model.tables import pandas
from hfcore.model.timebase import Timebase
from hfcore.readers.base import Options
from hfcore.readers.loading import Recording, choose_episode
from hfcore.storage.files import PathLike
from hfcore.storage.layouts import save
from hfcore.timing.units import Array, counted

Episode = str | int


def _column(samples: Samples, timebase: Timebase, kind: str | None = None) -> Channel:
    return assemble(samples, timebase, describe(samples, kind))


def _in_common_form(cells: Mapping[str, Any]) -> dict[str, Samples]:
    """One column's samples by episode, in a common form: if ragged in one episode, then in all."""
    cells = {name: list(c) if isinstance(c, Iterator) else c for name, c in cells.items()}
    parts = {name: as_samples(values) for name, values in cells.items()}
    lazy = all(part.form in ("file", "encoded") for part in parts.values())
    if len({(part.form, () if lazy else part.shape) for part in parts.values()}) <= 1:
        return parts
    whole = as_samples([cell for values in cells.values() for cell in values])
    edges = pairwise(accumulate(map(len, parts.values()), initial=0))
    return {name: whole.take(slice(*rows)) for name, rows in zip(parts, edges, strict=True)}


def _from_cells(episodes: Mapping[str, Any], rate: float) -> dict[str, Hyperframe]:
    if odd := [name for name, cells in episodes.items() if not isinstance(cells, Mapping)]:
        raise HyperframeError(f"Episode {odd[0]} is neither a Hyperframe nor a dict of columns.")
    channels: dict[str, dict[str, Channel]] = {name: {} for name in episodes}
    for column in dict.fromkeys(column for cells in episodes.values() for column in cells):
        parts = _in_common_form(
            {n: cells[column] for n, cells in episodes.items() if column in cells}
        )
        for name, samples in parts.items():
            channels[name][column] = _column(samples, Timebase.at_rate(len(samples), rate))
    return {name: Hyperframe(own) for name, own in channels.items()}


def _step_channels(frame: Hyperframe) -> dict[str, Channel]:
    return {n: ch for n, ch in frame.channels.items() if n != frame.context.labels_channel}


def _shares_timestamps(frame: Hyperframe) -> bool:
    times = [channel.timestamps_ns for channel in _step_channels(frame).values()]
    return all(a is b or np.array_equal(a, b) for a, b in pairwise(times))


def _pandas_cells(cells: Any) -> Any:
    """A pandas column's cells. Unless it is numeric, each kind of missing value becomes `None`."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        return cells.to_numpy()
    return [None if gone else cell for cell, gone in zip(cells.tolist(), cells.isna(), strict=True)]


def _step_count(frame: Hyperframe) -> int:
    return len(next(iter(_step_channels(frame).values()), ()))


def _with_column(
    frame: Hyperframe, name: str, samples: Samples, kind: str | None = None
) -> Hyperframe:
    timebase = next((ch.timebase for ch in _step_channels(frame).values()), Timebase.at_rate(0, 1))
    return frame._derive(frame.channels | {name: _column(samples, timebase, kind)})


def _stacked(frame: Hyperframe, column: str, frames: int, into: str) -> Hyperframe:
    source = frame.channels[column].samples
    if None in source.shape or source.dtype == object:
        raise HyperframeError(
            f"{column}'s cells are not arrays of one shape, so they do not stack."
        )

    def read(step: int) -> Array:
        return np.stack([source.read(max(s, 0)) for s in range(step - frames + 1, step + 1)])

    samples = ComputedSamples(len(source), read, "regular", (frames, *source.shape), source.dtype)
    return _with_column(frame, into, samples, "signal")._made_by(
        frame, _stacked, column, frames, into
    )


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
        named = episodes.items() if isinstance(episodes, Mapping) else enumerate(episodes)
        given: dict[str, Any] = {str(name): episode for name, episode in named}
        if "" in given or len(given) < len(episodes):
            raise HyperframeError("Each episode needs a name of its own.")
        made = _from_cells({n: e for n, e in given.items() if not isinstance(e, Hyperframe)}, rate)
        self.metadata = dict(metadata or {})
        self._frames: dict[str, Hyperframe] = given | made
        self._names = list(self._frames)
        self._starts = [0, *accumulate(map(_step_count, self._frames.values()))]
        for name, frame in self._frames.items():
            if not _shares_timestamps(frame):
                sizes = ", ".join(f"{n} has {len(ch)}" for n, ch in _step_channels(frame).items())
                raise HyperframeError(
                    f"The columns of episode {name} differ in length or times ({sizes}). "
                    "Align it first."
                )
        if made:
            self._warn_if_ragged()

    @classmethod
    def load(
        cls, path: PathLike, rate: float | None = None, *, follow_links: bool = False
    ) -> FrameTable:
        """The kept episodes of any dataset. Channels that do not share their steps are aligned."""
        recording = Recording(path, Options(rate=rate, follow_links=follow_links))
        frames = {name or "0": recording.load(name) for name in recording.episodes or [None]}  # type: ignore[list-item]
        kept = {
            n: f if _shares_timestamps(f) else f.align()
            for n, f in frames.items()
            if not is_rejected(f)
        }
        found = (finding for frame in kept.values() for finding in frame.context.findings)
        if unread := next((finding for finding in found if finding.kind == "unreadable"), None):
            warnings.warn(f"{path}: {unread.message}", stacklevel=2)
        return cls(kept, metadata=recording.metadata)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Save as `.hframe`, `.h5` or `.zarr`. File references are stored relative to `path`."""
        save(self, path, overwrite)

    @classmethod
    def from_pandas(cls, table: Any, rate: float = 1.0) -> FrameTable:
        """Build from a DataFrame whose index or columns include `episode` and optionally `step`."""
        if "episode" in table.index.names:
            table = table.reset_index()
        if "episode" not in table.columns or table["episode"].isna().any():
            raise HyperframeError('Every row needs an "episode", as a column or in the index.')
        episodes = {}
        for name, rows in table.groupby("episode", sort=False):
            rows = rows.sort_values("step", kind="stable") if "step" in rows else rows
            columns = [column for column in rows.columns if column not in ("episode", "step")]
            episodes[name] = {str(column): _pandas_cells(rows[column]) for column in columns}
        return cls(episodes, rate)

    def to_pandas(self) -> Any:
        """A DataFrame indexed by (episode, step). File references stay paths; the rest is read."""

        def cells(channel: Channel | None, steps: int) -> list[Any]:
            if channel is None:
                return [None] * steps
            if channel.samples.form != "file":
                return list(channel)
            return [p and Path(os.fsdecode(p)) for p in map(channel.samples.stored, range(steps))]

        frames = self._frames.values()
        data = {
            c: [x for f in frames for x in cells(f.channels.get(c), _step_count(f))]
            for c in self.columns
        }
        index = pandas().MultiIndex.from_tuples(self.index, names=["episode", "step"])
        return pandas().DataFrame({c: pandas().Series(v, index) for c, v in data.items()}, index)

    @property
    def episodes(self) -> list[str]:
        return list(self._frames)

    @property
    def columns(self) -> list[str]:
        return list(
            {name: None for frame in self._frames.values() for name in _step_channels(frame)}
        )

    @property
    def lengths(self) -> dict[str, int]:
        return {name: _step_count(frame) for name, frame in self._frames.items()}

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
            return JoinedSamples([self._cells(name, key).samples for name in self._frames]).array()
        if not isinstance(key, tuple):
            row = range(len(self))[key]
            at = int(np.searchsorted(self._starts, row, "right")) - 1
            key = (self._names[at], row - self._starts[at])
        return {name: ch[key[1]] for name, ch in _step_channels(self.episode(key[0])).items()}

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
        episodes = [episodes] if isinstance(episodes, str | int) else episodes
        names = self.episodes if episodes is None else list(map(self._name, episodes))
        frames = {name: self._frames[name] for name in names}
        if columns is not None:
            frames = {name: frame._only(list(columns)) for name, frame in frames.items()}
        table = self._with(frames)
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
        made = _in_common_form({n: parts.get(n, []) for n in self._frames})
        table = self._with({n: _with_column(f, name, made[n]) for n, f in self._frames.items()})
        return table._warn_if_ragged(name)

    def map(
        self, column: str, function: Callable[[Any], Any], into: str | None = None
    ) -> FrameTable:
        """Apply `function` to each cell of a column, now. `into` names a new column for it."""
        mapped = {n: [function(cell) for cell in self._cells(n, column)] for n in self._frames}
        return self.with_column(into or column, mapped)

    def sample(self, n: int) -> FrameTable:
        """`n` evenly spaced steps of each episode, including the first and the last.

        An episode with fewer than `n` steps repeats some of them.
        """
        if n < 1:
            raise HyperframeError(f"Sample at least one step of each episode, not {n}.")
        return self._rows(
            lambda count: np.rint(np.linspace(0, count - 1, n if count else 0)).astype(np.int64)
        )

    def split(self, validation: float = 0.2, seed: int = 0) -> tuple[FrameTable, FrameTable]:
        """Split into (training, validation) tables. No episode is divided between them."""
        held = validation_names(self.episodes, validation, seed)
        rest = list(filterfalse(set(held).__contains__, self._frames))
        return self.select(episodes=rest), self.select(episodes=held)

    def stack(self, column: str, frames: int, into: str | None = None) -> FrameTable:
        """Stack each cell with the `frames - 1` cells before it.

        At the start of an episode, its first cell is repeated in place of the missing ones.
        """
        if frames < 1:
            raise HyperframeError(f"Stack at least one frame, not {frames}.")

        for name in self._frames:
            self._cells(name, column)
        return self._with(
            {n: _stacked(f, column, frames, into or column) for n, f in self._frames.items()}
        )

    def _with(self, frames: Mapping[str, Hyperframe]) -> FrameTable:
        return FrameTable(frames, metadata=self.metadata)

    def _cells(self, episode: str, column: str) -> Channel:
        one_of(f"column in episode {episode} named", column, list(self._frames[episode].channels))
        return self._frames[episode].channels[column]

    def _name(self, episode: Episode) -> str:
        return (
            str(episode) if str(episode) in self._frames else choose_episode(self.episodes, episode)
        )

    def _rows(self, rows: Callable[[int], Any]) -> FrameTable:
        def taken(frame: Hyperframe) -> Hyperframe:
            chosen = rows(_step_count(frame))
            if isinstance(chosen, slice) and (chosen.step or 1) < 0:
                raise HyperframeError("Steps cannot be selected in reverse order.")
            return frame._rows(chosen)

        return self._with({n: taken(f) for n, f in self._frames.items()})

    def _warn_if_ragged(self, *columns: str) -> FrameTable:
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
