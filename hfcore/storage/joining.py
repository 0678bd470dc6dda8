"""Joining the shards of one recording, or of one dataset."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hfcore.model.combine import in_time, merged_names
from hfcore.model.frame import Hyperframe


class JoinedEpisodes(dict[str, Hyperframe]):
    metadata: Mapping[str, Any]


def join_shards(shards: Mapping[Path, Mapping[str, Hyperframe]]) -> Hyperframe | JoinedEpisodes:
    """Join recordings in time. Each shard is its episodes by name, or a recording named "".

    If a shard has several episodes, the result is all episodes of all shards. A name that is taken
    gets its shard's name in front.
    """
    if all(len(episodes) == 1 for episodes in shards.values()):
        return in_time([frame for episodes in shards.values() for frame in episodes.values()])
    names = [[name or path.stem for name in episodes] for path, episodes in shards.items()]
    unique = merged_names(names, [path.stem for path in shards])
    joined = JoinedEpisodes()
    joined.metadata = {}
    for new_names, episodes in zip(unique, shards.values(), strict=True):
        joined.update(zip(new_names.values(), episodes.values(), strict=True))
        joined.metadata = {**getattr(episodes, "metadata", {}), **joined.metadata}
    return joined
