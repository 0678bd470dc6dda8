"""The attributes and single values of a file of arrays, and what they state about each array."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from hfcore.readers.arrays.episodes import Episode
from hfcore.readers.arrays.times import Series, facts_in
from hfcore.readers.arrays.tree import Entry, Tree, joined, plain
from hfcore.readers.stated import Facts, stated_rate, stated_start


def group_of(name: str) -> str:
    return name.rpartition("/")[0]


class Settings:
    def __init__(self, tree: Tree, episode: Episode | None) -> None:
        self._tree = tree
        self._group = episode.group if episode else ""
        has_own_group = episode is not None and episode.rows is None
        self.of_file = tree.attributes("")
        if above := (group_of(self._group) if has_own_group else self._group):
            self.of_file |= tree.attributes(above)
        self.of_episode = tree.attributes(self._group) if has_own_group else {}
        self._values = self.of_episode if has_own_group else self.of_file
        self._by_group: dict[str, dict[str, Any]] = {}

    def add(self, name: str, entry: Entry) -> None:
        self._values[name] = plain(entry.data[:] if entry.data.shape else entry.data[()])
        if not entry.data.shape and "rate" in entry.attributes:  # As on NWB's `starting_time`.
            self._values[joined(group_of(name), "rate")] = entry.attributes["rate"]

    def assign_to_groups(self, all_series: Sequence[Series]) -> None:
        """A value is about its own group or, if that has no samples, the nearest above that has."""
        with_samples = {""}
        for series in all_series:
            group = series.name
            while group := group_of(group):
                with_samples.add(group)
        for name, value in self._values.items():
            group = group_of(name)
            while group not in with_samples:
                group = group_of(group)
            self._by_group.setdefault(group, {})[name] = value

    def _near(self, series: Series | None, whole_file: bool) -> Iterator[Facts]:
        """What the array's attributes state, then each group above it, and then the file."""
        key = series.entry.key if series else ""
        if series:
            yield facts_in(series.entry.attributes)
        while len(key := group_of(key)) > len(self._group):
            beside = self._by_group.get(key.removeprefix(joined(self._group, "")), {})
            yield facts_in(self._tree.attributes(key) | beside)
        if whole_file:
            for facts in (self.of_episode, self.of_file):
                general = {n: v for n, v in facts.items() if "/" not in n or n.startswith("meta")}
                yield facts_in(general)

    def rate_of(self, series: Series | None) -> float | None:
        return next(filter(None, map(stated_rate, self._near(series, True))), None)

    def has_own_rate(self, series: Series) -> bool:
        """Whether this is the `data` of an NWB series at a rate, however few its samples are."""
        beside = self._by_group.get(group_of(series.name), {})
        start = joined(group_of(series.name), "starting_time")
        return series.name.endswith("/data") and start in beside

    def start_of(self, series: Series, whole_file: bool, date_order: str | None) -> int | None:
        starts = (stated_start(facts, date_order) for facts in self._near(series, whole_file))
        return next((start[0] for start in starts if start), None)
