"""Episodes of steps as one table."""

from __future__ import annotations

import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, filterfalse, pairwise
from typing import Any

import numpy as np

from hfcore.errors import BadTypeError, HyperframeError, one_of, reading
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import is_rejected
from hfcore.model.indexing import rows_of, whole_number
from hfcore.model.joined_samples import JoinedSamples
from hfcore.model.samples import Rows
from hfcore.model.split import validation_names
from hfcore.readers.base import Options
from hfcore.readers.loading import Recording, choose_episode
from hfcore.storage.files import PathLike
from hfcore.storage.layouts import save
from hfcore.timing.units import Array, counted
from hfcore.training import table_loc
from hfcore.training.pickling import picklable, reopened
from hfcore.training.table_cells import (
    as_references,
    frames_of,
    grouped,
    has_mixed_shapes,
    in_common_form,
    levels_of,
    plain_cells,
    unique_names,
)
from hfcore.training.table_episode import (
    AddedCells,
    added,
    sampled,
    shares_timestamps,
    stacked,
    step_channels,
    step_count,
)
from hfcore.training.table_index import (
    EpisodeIndex,
    plain_key,
)
from hfcore.training.table_loc import Loc
from hfcore.training.table_pandas import as_pandas, columns_and_levels

Episode = str | int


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
        named = list(episodes.items() if isinstance(episodes, Mapping) else enumerate(episodes))
        given: dict[str, Any] = {str(name): episode for name, episode in named}
        if "" in given or len(given) < len(episodes):
            raise HyperframeError("Each episode needs a name of its own.")
        made = frames_of({n: e for n, e in given.items() if not isinstance(e, Hyperframe)}, rate)
        self.metadata = dict(metadata or {})
        self._frames: dict[str, Hyperframe] = given | made
        self._names = list(self._frames)
        self._starts = [0, *accumulate(map(step_count, self._frames.values()))]
        self._indexes = {
            str(key): EpisodeIndex(plain_key(key), range(step_count(self._frames[str(key)])))
            for key, _ in named
        }
        for name, frame in self._frames.items():
            if not shares_timestamps(frame):
                sizes = ", ".join(f"{n} has {len(ch)}" for n, ch in step_channels(frame).items())
                raise HyperframeError(
                    f"The columns of episode {name} differ in length or times ({sizes}). "
                    "Align it first."
                )
        if made:
            self._warn_if_ragged()

    @classmethod
    def _of(
        cls,
        frames: Mapping[str, Hyperframe],
        indexes: Mapping[str, EpisodeIndex],
        metadata: Mapping[str, Any] | None,
    ) -> FrameTable:
        table = cls(frames, metadata=metadata)
        table._indexes = {name: indexes[name] for name in frames}
        return table

    @classmethod
    def from_columns(
        cls,
        columns: Mapping[str, Any],
        index: Any = None,
        *,
        episodes: Any = None,
        steps: Any = None,
        rate: float = 1.0,
        timestamp_unit: str | None = None,
        references: Sequence[str] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> FrameTable:
        """Build from a cell for each row of each column.

        `index` is a pandas `MultiIndex` or a list of (episode, step) pairs; or give the arrays
        `episodes` and `steps`. Steps that are timestamps give the rows their times, and others
        come at `rate`. The columns in `references` hold paths, which are read when asked for.
        """
        if not hasattr(columns, "items") or not len(columns.keys()):
            raise HyperframeError("The columns are a dict of at least one list or array of cells.")
        if index is not None and (episodes is not None or steps is not None):
            raise HyperframeError("Give either an index, or episodes and steps.")
        if index is not None:
            episodes, steps = levels_of(index)
        cells = {str(name): plain_cells(str(name), own) for name, own in columns.items()}
        for name in [references] if isinstance(references, str) else references:
            one_of("column", name, list(cells))
            cells[name] = as_references(name, cells[name])
        frames, indexes = grouped(cells, episodes, steps, rate, timestamp_unit)
        return cls._of(frames, indexes, metadata)._warn_if_ragged()

    @classmethod
    def concat(cls, tables: Iterable[FrameTable]) -> FrameTable:
        """The episodes of all tables, one after another. A key may repeat; its name gets " (2)"."""
        given = list(tables) if isinstance(tables, Iterable) and not isinstance(tables, cls) else []
        if not given or not all(isinstance(table, FrameTable) for table in given):
            raise HyperframeError("concat takes a list of one or more FrameTables.")
        own = [(table, name) for table in given for name in table._frames]
        named = dict(zip(unique_names([name for _, name in own]), own, strict=True))
        frames = {new: table._frames[name] for new, (table, name) in named.items()}
        indexes = {new: table._indexes[name] for new, (table, name) in named.items()}
        metadata = {key: value for table in given[::-1] for key, value in table.metadata.items()}
        return cls._of(frames, indexes, metadata)

    @classmethod
    def load(
        cls, path: PathLike, rate: float | None = None, *, follow_links: bool = False
    ) -> FrameTable:
        """The kept episodes of any dataset. Channels that do not share their steps are aligned."""
        recording = Recording(path, Options(rate=rate, follow_links=follow_links))
        frames = {name or "0": recording.load(name) for name in recording.episodes or [None]}  # type: ignore[list-item]
        kept = {
            n: f if shares_timestamps(f) else f.align()
            for n, f in frames.items()
            if not is_rejected(f)
        }
        found = (finding for frame in kept.values() for finding in frame.context.findings)
        if unread := next((finding for finding in found if finding.kind == "unreadable"), None):
            warnings.warn(f"{path}: {unread.message}", stacklevel=2)
        with reading(path, "a frame table"):
            indexes = {n: EpisodeIndex.saved_with(f, n, step_count(f)) for n, f in kept.items()}
        return cls._of(kept, indexes, recording.metadata)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Save as `.hframe`, `.h5` or `.zarr`. File references are stored relative to `path`."""
        save(self, path, overwrite)

    def _frames_to_save(self) -> dict[str, Hyperframe]:
        return {n: self._indexes[n].stored_in(frame, n) for n, frame in self._frames.items()}

    @classmethod
    def from_pandas(cls, table: Any, rate: float = 1.0, **settings: Any) -> FrameTable:
        """Build from a DataFrame with an index of two levels, or with `episode` and maybe `step`.

        The `settings` are those of `from_columns`.
        """
        columns, episodes, steps = columns_and_levels(table)
        if not len(columns.keys()):
            return cls({key: {} for key in episodes})
        return cls.from_columns(columns, episodes=episodes, steps=steps, rate=rate, **settings)

    def to_pandas(self) -> Any:
        """A DataFrame with the original keys and steps. File references stay paths."""
        return as_pandas(list(self._frames.values()), list(self._indexes.values()), self.columns)

    @property
    def episodes(self) -> list[str]:
        return list(self._frames)

    @property
    def columns(self) -> list[str]:
        return list(
            {name: None for frame in self._frames.values() for name in step_channels(frame)}
        )

    @property
    def lengths(self) -> dict[str, int]:
        return {name: step_count(frame) for name, frame in self._frames.items()}

    @property
    def index(self) -> list[tuple[str, int]]:
        return [(name, step) for name, steps in self.lengths.items() for step in range(steps)]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    @property
    def loc(self) -> Loc:
        """Select by original keys and steps, as in pandas: `loc[(episodes, steps), columns]`."""
        return Loc(self)

    def __len__(self) -> int:
        return self._starts[-1]

    def __repr__(self) -> str:
        size = f"{counted(len(self._frames), 'episode')}, {counted(len(self), 'row')}"
        return f"<FrameTable {size}: {', '.join(self.columns)}>"

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[key] for key in self.index)

    def __contains__(self, item: object) -> bool:
        """Whether the table has a column of this name, or this row."""
        return item in (self.columns if isinstance(item, str) else iter(self))

    def __getitem__(self, key: Any) -> Any:
        """A row as a dict, by its number or its (episode, step); or a column, by its name.

        A list of columns, a slice of rows or a mask gives a table.
        """
        if isinstance(key, str):
            table_loc.columns_of(key, self.columns)
            return JoinedSamples([self._cells(name, key).samples for name in self._frames]).array()
        if isinstance(key, list) and key and all(isinstance(item, str) for item in key):
            return self._only(table_loc.columns_of(key, self.columns))
        if not isinstance(key, tuple):
            rows = rows_of(key, len(self))
            if not isinstance(rows, int):
                return self._taken(table_loc.rows_at(np.arange(len(self))[rows], self._indexes))
            at = bisect_right(self._starts, rows) - 1
            key = (self._names[at], rows - self._starts[at])
        if len(key) != 2 or not table_loc.is_label(key[0]):
            raise BadTypeError("table[episode, step] takes one episode. For several, use loc.")
        return {name: ch[key[1]] for name, ch in step_channels(self.episode(key[0])).items()}

    def __setitem__(self, key: Any, value: Any) -> None:
        raise BadTypeError(table_loc.READ_ONLY)

    def __reduce__(self) -> tuple[Any, ...]:
        """Episodes from files pickle as their paths and what was done to them."""
        frames = {name: picklable(frame) for name, frame in self._frames.items()}
        return _reopened, (frames, self._indexes, self.metadata)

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
        table = self._with({name: self._frames[name] for name in names})
        table = table if columns is None else table._only(list(columns))
        if steps is None:
            return table
        if isinstance(steps, slice) and isinstance(steps.step, int) and steps.step < 0:
            raise HyperframeError("Steps cannot be selected in reverse order.")
        rows = {name: rows_of(steps, count) for name, count in table.lengths.items()}
        return table._taken(
            {n: slice(r, r + 1) if isinstance(r, int) else r for n, r in rows.items()}
        )

    def with_column(
        self,
        name: str,
        cells: Sequence[Any] | Mapping[Any, Any] | Array,
        *,
        reference: bool = False,
    ) -> FrameTable:
        """Add or replace a column, from a cell for each row or from the cells of each episode.

        With `reference`, the cells are paths, which are read when asked for.
        """
        if not isinstance(cells, Mapping | Channel):
            cells = plain_cells(name, cells)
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
        if reference:
            parts = {n: as_references(name, own) for n, own in parts.items()}
        made = in_common_form({n: parts.get(n, []) for n in self._frames})
        table = self._with(
            {n: added(f, name, AddedCells(made[n])) for n, f in self._frames.items()}
        )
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
        if whole_number(n) < 1:
            raise HyperframeError(f"Sample at least one step of each episode, not {n}.")
        spread = {
            e: np.linspace(0, count - 1, n if count else 0) for e, count in self.lengths.items()
        }
        rows = {name: np.rint(own).astype(np.int64) for name, own in spread.items()}
        return self._taken(rows, sampled)

    def split(self, validation: float = 0.2, seed: int = 0) -> tuple[FrameTable, FrameTable]:
        """Split into (training, validation) tables. No episode is divided between them."""
        held = validation_names(self.episodes, validation, seed)
        rest = list(filterfalse(set(held).__contains__, self._frames))
        return self.select(episodes=rest), self.select(episodes=held)

    def stack(self, column: str, frames: int, into: str | None = None) -> FrameTable:
        """Stack each cell with the `frames - 1` cells before it.

        At the start of an episode, its first cell is repeated in place of the missing ones.
        """
        if whole_number(frames) < 1:
            raise HyperframeError(f"Stack at least one frame, not {frames}.")

        for name in self._frames:
            self._cells(name, column)
        return self._with(
            {n: stacked(f, column, frames, into or column) for n, f in self._frames.items()}
        )

    def _with(self, frames: Mapping[str, Hyperframe]) -> FrameTable:
        return FrameTable._of(frames, self._indexes, self.metadata)

    def _only(self, columns: list[str]) -> FrameTable:
        return self._with({name: frame._only(columns) for name, frame in self._frames.items()})

    def _taken(
        self, rows: Mapping[str, Rows], take: Callable[..., Hyperframe] = Hyperframe._rows
    ) -> FrameTable:
        frames = {name: take(self._frames[name], own) for name, own in rows.items()}
        indexes = {name: self._indexes[name].take(own) for name, own in rows.items()}
        return FrameTable._of(frames, indexes, self.metadata)

    def _cells(self, episode: str, column: str) -> Channel:
        one_of(f"column in episode {episode} named", column, list(self._frames[episode].channels))
        return self._frames[episode].channels[column]

    def _name(self, episode: Episode) -> str:
        return (
            str(episode) if str(episode) in self._frames else choose_episode(self.episodes, episode)
        )

    def _warn_if_ragged(self, *columns: str) -> FrameTable:
        for column in columns or self.columns:
            if has_mixed_shapes(column, list(self._frames.values())):
                warnings.warn(
                    f"{column} has cells of mixed shapes, so it will not stack.", stacklevel=3
                )
        return self


def _reopened(
    frames: dict[str, Any], indexes: dict[str, EpisodeIndex], metadata: Any
) -> FrameTable:
    return FrameTable._of(
        {name: reopened(frame) for name, frame in frames.items()}, indexes, metadata
    )
