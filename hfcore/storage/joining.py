"""Joining the shards of one recording, or of one dataset."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from hfcore.model.combine import Episodes, in_time, merged_names
from hfcore.model.frame import Hyperframe


def join_shards(shards: Mapping[Path, Mapping[str, Hyperframe]]) -> Hyperframe | Episodes:
    """Join recordings in time. Each shard is its episodes by name, or a recording named "".

    If a shard has several episodes, the result is all episodes of all shards. A name that is taken
    gets its shard's name in front.
    """
    if all(len(episodes) == 1 for episodes in shards.values()):
        return in_time([frame for episodes in shards.values() for frame in episodes.values()])
    names = [[name or path.stem for name in episodes] for path, episodes in shards.items()]
    unique = merged_names(names, [path.stem for path in shards])
    joined = Episodes()
    for new_names, episodes in zip(unique, shards.values(), strict=True):
        joined.update(zip(new_names.values(), episodes.values(), strict=True))
        joined.metadata = {**getattr(episodes, "metadata", {}), **joined.metadata}
    return joined
