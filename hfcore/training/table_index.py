"""A frame table's index: each episode's own key and step numbers, as pandas would show them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hfcore.model.frame import Hyperframe, build
from hfcore.model.samples import Rows, as_array
from hfcore.timing.units import Array

LEVELS = ("episode", "step")


def plain_key(key: Any) -> Hashable:
    """NumPy's numbers and texts as Python's, so that they can be saved."""
    is_plain = isinstance(key, np.number | np.bool_ | np.str_)
    plain: Hashable = key.item() if is_plain else key
    return plain


@dataclass(frozen=True, eq=False)
class EpisodeIndex:
    key: Hashable
    steps: range | Array
    """Each row's step number or timestamp, in ascending order."""
    levels: tuple[str, str] = LEVELS
    """What the index calls its episodes and its steps."""
    time_zone: str | None = None

    def take(self, rows: Rows) -> EpisodeIndex:
        steps = self.steps[rows] if isinstance(rows, slice) else as_array(self.steps)[rows]
        return replace(self, steps=steps)

    def stored_in(self, frame: Hyperframe, name: str) -> Hyperframe:
        """The episode with this index, to be saved."""
        context = replace(frame.context, table_index=self._to_json(name))
        return build(frame.channels, frame.metadata, context)

    def _to_json(self, name: str) -> dict[str, Any]:
        """What differs from the default. A key that JSON has no type for is kept as its text."""
        stored: dict[str, Any] = {}
        if isinstance(self.key, str | int | float) and self.key != name:
            stored["key"] = self.key
        steps = as_array(self.steps)
        if steps.dtype.kind in "Mm":
            stored |= {"steps": steps.view(np.int64).tolist(), "dtype": steps.dtype.str[1:]}
        elif steps.dtype.kind not in "iuf":
            stored["steps"] = list(map(str, steps))
        elif steps.dtype.kind == "f" or not np.array_equal(steps, np.arange(len(steps))):
            stored["steps"] = steps.tolist()
        if self.levels != LEVELS:
            stored["levels"] = list(self.levels)
        return stored | ({"time_zone": self.time_zone} if self.time_zone else {})

    @staticmethod
    def saved_with(frame: Hyperframe, name: str, count: int) -> EpisodeIndex:
        """The index that was saved with an episode.

        If the episode was cut or resampled after it was saved, its steps are 0, 1, 2 and so on.
        """
        stored = frame.context.table_index
        key = stored.get("key")
        episode_level, step_level = stored.get("levels", LEVELS)
        index = EpisodeIndex(
            name if key is None else key, range(count), (episode_level, step_level)
        )
        if "steps" not in stored:
            return index
        if len(stored["steps"]) != count:
            return replace(index, levels=(episode_level, LEVELS[1]))
        steps = np.array(stored["steps"], stored.get("dtype") or (None if count else np.int64))
        return replace(index, steps=steps, time_zone=stored.get("time_zone"))
