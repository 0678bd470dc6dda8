"""Finding the rows and columns that `table.loc[...]` names, by the rules of pandas."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from hfcore.errors import BadKeyError, BadTypeError, HyperframeError, some_of
from hfcore.model.indexing import is_list
from hfcore.model.samples import as_array
from hfcore.timing.units import Array, duration_ns, time_ns
from hfcore.training.table_index import EpisodeIndex

Indexes = Mapping[str, EpisodeIndex]
RowsByEpisode = dict[str, Array]
ALL = slice(None)
READ_ONLY = "A FrameTable cannot be changed in place. Use table.with_column(name, cells)."


@dataclass(frozen=True)
class Loc:
    """What `table.loc` gives, to be indexed."""

    _table: Any

    def __getitem__(self, key: Any) -> Any:
        """A table; or a row, a column or a cell, where the key names a single one."""
        table = self._table
        rows, columns = split_key(key, table._indexes, table.columns)
        part = table._taken(rows_of(rows, table._indexes))._only(columns_of(columns, table.columns))
        names_one = isinstance(rows, tuple) and len(rows) == 2 and all(map(is_label, rows))
        if names_one and len(part) == 1:
            return part[0][columns] if is_label(columns) else part[0]
        if not is_label(columns):
            return part
        return part[columns] if len(part) else np.empty(0)

    def __setitem__(self, key: Any, value: Any) -> None:
        raise BadTypeError(READ_ONLY)


def is_label(key: Any) -> bool:
    return not (is_list(key) or isinstance(key, slice | tuple))


def is_mask(key: Any) -> bool:
    return is_list(key) and len(key) > 0 and all(isinstance(k, bool | np.bool_) for k in key)


def _missing(what: str, label: Any, known: Sequence[Any]) -> BadKeyError:
    show = str if what == "column" else repr  # An episode's key may be 1 or "1".
    listed = some_of(list(map(show, known)), 10)
    return BadKeyError(f"There is no {what} {label!r}. Choose from: {listed or 'none'}.")


def split_key(key: Any, indexes: Indexes, columns: list[str]) -> tuple[Any, Any]:
    """The rows and the columns of a key. In `[a, b]`, `b` is steps unless it names columns."""
    if not isinstance(key, tuple):
        return key, ALL
    if len(key) not in (1, 2):
        raise BadKeyError("Write loc[rows] or loc[rows, columns], with rows as (episodes, steps).")
    rows, last = (*key, ALL)[:2]
    names = [last.start, last.stop] if isinstance(last, slice) else last
    texts = [name for name in (names if is_list(names) else [names]) if isinstance(name, str)]
    given_steps = (index.steps for index in indexes.values() if not isinstance(index.steps, range))
    text_steps = any(steps.dtype.kind in "MmUO" for steps in given_steps)
    names_columns = bool(texts) and (texts[0] in columns or not text_steps)
    whole_rows = isinstance(rows, tuple) or is_mask(rows) or _is_list_of_pairs(rows)
    whole_rows = whole_rows or _is_range_of_pairs(rows)
    return (rows, last) if names_columns or whole_rows else ((rows, last), ALL)


def _is_list_of_pairs(key: Any) -> bool:
    return is_list(key) and len(key) > 0 and all(isinstance(item, tuple) for item in key)


def _is_range_of_pairs(key: Any) -> bool:
    return isinstance(key, slice) and tuple in (type(key.start), type(key.stop))


def columns_of(key: Any, columns: list[str]) -> list[str]:
    if isinstance(key, slice):
        return [columns[at] for at in _between(key, columns, "column")]
    names = list(key) if is_list(key) else [key]
    for name in names:
        if not isinstance(name, str) or name not in columns:
            raise _missing("column", name, columns)
    return names


def _between(key: slice, labels: list[Any], what: str) -> range:
    """The positions from one label to another. Both ends are included."""
    for end in (key.start, key.stop):
        if end is not None and end not in labels:
            raise _missing(what, end, labels)
    first = 0 if key.start is None else labels.index(key.start)
    stop = len(labels) - (0 if key.stop is None else labels[::-1].index(key.stop))
    return range(first, stop, _stride(key))


def _stride(key: slice) -> int:
    if key.step is not None and (not isinstance(key.step, int | np.integer) or key.step < 1):
        raise HyperframeError(f"A slice's step is a whole number from 1, not {key.step!r}.")
    return int(key.step or 1)


def _episode_range(key: slice, indexes: Indexes) -> list[str]:
    """As in pandas, the ends need not be keys if the keys are in order."""
    names = list(indexes)
    labels: list[Any] = [index.key for index in indexes.values()]
    try:
        if all(a <= b for a, b in pairwise(labels)):
            from_start = [key.start is None or label >= key.start for label in labels]
            to_stop = [key.stop is None or label <= key.stop for label in labels]
            inside = zip(names, from_start, to_stop, strict=True)
            return [name for name, *both in inside if all(both)][:: _stride(key)]
    except TypeError:  # Keys of different types have no order.
        pass
    return [names[at] for at in _between(key, labels, "episode")]


def _by_number(indexes: Indexes) -> dict[int, list[str]]:
    """The episodes with keys like `episode_3`, by their numbers."""
    found: dict[int, list[str]] = {}
    for name, index in indexes.items():
        if numbered := re.fullmatch(r"\D+([0-9]+)", str(index.key)):
            found.setdefault(int(numbered[1]), []).append(name)
    return found


def _episodes(key: Any, indexes: Indexes) -> list[str]:
    if isinstance(key, slice):
        return _episode_range(key, indexes)
    by_key: dict[Any, list[str]] = {}
    for name, index in indexes.items():
        by_key.setdefault(index.key, []).append(name)
    by_number = _by_number(indexes)
    found = []
    for label in key if is_list(key) else [key]:
        if not is_label(label) and not isinstance(label, tuple):
            raise BadTypeError(f"{label!r} is not an episode's key.")
        own = by_key.get(label) if label.__hash__ else None
        if not own and str(label) in indexes:
            own = [str(label)]
        if not own and isinstance(label, int | np.integer):
            own = by_number.get(int(label))
        if not own:
            raise _missing("episode", label, list(by_key))
        found += own
    return list(dict.fromkeys(found))


def _as_step(label: Any, steps: Array) -> Any:
    if steps.dtype.kind == "M":
        return np.datetime64(time_ns(label), "ns")
    if steps.dtype.kind == "m":
        return np.timedelta64(duration_ns(label), "ns")
    is_number = isinstance(label, int | float | np.number)
    if is_number != (steps.dtype.kind in "iuf") or not is_label(label):
        raise BadTypeError(f"{label!r} is not of the type that the steps have, {steps.dtype}.")
    return label


def _step_rows(key: Any, steps: Array) -> Array:
    if isinstance(key, slice):
        first = 0 if key.start is None else steps.searchsorted(_as_step(key.start, steps))
        stop = len(steps)
        if key.stop is not None:
            stop = int(steps.searchsorted(_as_step(key.stop, steps), "right"))
        return np.arange(first, stop, _stride(key))
    labels = [_as_step(label, steps) for label in (key if is_list(key) else [key])]
    return np.flatnonzero(np.isin(steps, labels))


def _pair_range(key: slice, indexes: Indexes) -> RowsByEpisode:
    """The rows from one (episode, step) to another, as in `loc[(0, 6):(2, 3)]`."""
    (first, start), (last, stop) = (
        end if isinstance(end, tuple) and len(end) == 2 else (end, None)
        for end in (key.start, key.stop)
    )
    if key.step is not None:
        raise BadKeyError("A range between (episode, step) pairs takes no step.")
    found = {}
    for name in _episode_range(slice(first, last), indexes):
        index = indexes[name]
        steps = slice(start if index.key == first else None, stop if index.key == last else None)
        found[name] = _step_rows(steps, as_array(index.steps))
    return {name: rows for name, rows in found.items() if len(rows)}


def rows_at(positions: Array, indexes: Indexes) -> RowsByEpisode:
    """Ascending row numbers of the whole table, as rows of its episodes."""
    starts = list(accumulate((len(index.steps) for index in indexes.values()), initial=0))
    cuts = pairwise(positions.searchsorted(starts).tolist())
    found = zip(indexes, starts, cuts, strict=False)
    return {name: positions[a:b] - start for name, start, (a, b) in found if b > a}


def rows_of(key: Any, indexes: Indexes) -> RowsByEpisode:
    """The rows that a key names, by episode. An episode without any is left out."""
    if is_mask(key):
        total = sum(len(index.steps) for index in indexes.values())
        if len(key) != total:
            raise BadKeyError(f"The mask has {len(key)} entries, and the table {total} rows.")
        return rows_at(np.flatnonzero(key), indexes)
    if _is_range_of_pairs(key):
        return _pair_range(key, indexes)
    if _is_list_of_pairs(key):
        pieces: dict[str, list[Array]] = {}
        for pair in key:
            for name, rows in rows_of(pair, indexes).items():
                pieces.setdefault(name, []).append(rows)
        return {name: np.sort(np.concatenate(parts)) for name, parts in pieces.items()}
    if isinstance(key, tuple) and len(key) not in (1, 2):
        raise BadKeyError(f"The index has two levels, and {key!r} has {len(key)}.")
    episodes, steps = (*key, ALL)[:2] if isinstance(key, tuple) else (key, ALL)
    chosen = {name: as_array(indexes[name].steps) for name in _episodes(episodes, indexes)}
    found = {name: _step_rows(steps, own) for name, own in chosen.items()}
    if not isinstance(steps, slice):
        for label in steps if is_list(steps) else [steps]:
            if not any(len(_step_rows(label, own)) for own in chosen.values()):
                raise _missing(
                    "step", label, next(iter(chosen.values()), np.arange(0))[:11].tolist()
                )
    return {name: rows for name, rows in found.items() if len(rows)}
