"""Finding a dataset's episodes, stored as one group each, as end indexes, or as `done` flags."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.readers.arrays.tree import SkippedError, Tree, joined
from hfcore.text.sorting import natural
from hfcore.timing.units import Array

MAX_EPISODES = 10**6
_EPISODE_NAME = re.compile(
    r"(?i)(demo|demonstration|episode|ep|traj|trajectory|rollout|trial)[ _-]?\d+"
)
END_FLAGS = (
    "terminals", "timeouts", "terminations", "truncations", "terminated", "truncated", "dones",
    "done", "is_last", "is_terminal",
)  # fmt: skip
_SEARCHED_GROUPS = 16


@dataclass(frozen=True)
class Episode:
    group: str = ""
    """The key that channel names are relative to."""
    rows: range | None = None
    """The episode's rows within arrays that hold all episodes and have `total` rows."""
    total: int = 0
    number: int = 0


def _episodes_from_groups(tree: Tree, top: list[str]) -> dict[str, Episode]:
    for parent in ["", *(top if len(top) <= _SEARCHED_GROUPS else [])]:
        with suppress(SkippedError):
            names = [
                name
                for name in (tree.names(parent) if parent else top)
                if _EPISODE_NAME.fullmatch(name)
            ]
            if names and tree.array(joined(parent, names[0])) is None:
                return {name: Episode(joined(parent, name)) for name in sorted(names, key=natural)}
    return {}


def masks_of(tree: Tree, episode: Episode) -> list[str]:
    """The names of the robomimic masks, such as `train` and `valid`, that list this episode."""
    name = episode.group.rpartition("/")[2]
    if not name or "mask" not in tree.names(""):
        return []
    found = []
    for mask in tree.names("mask"):
        with suppress(SkippedError):
            data = tree.array(f"mask/{mask}")
            listed = data is not None and len(data.shape) == 1 and data.dtype.kind in "SOU"
            if listed and any(item in (name, name.encode()) for item in data[:].tolist()):
                found.append(mask)
    return found


def _vector(tree: Tree, key: str) -> Array | None:
    with suppress(SkippedError):
        data = tree.array(key)
        if (
            data is not None
            and data.shape[1:] in ((), (1,))
            and data.shape
            and data.dtype.kind in "biuf"
        ):
            return np.asarray(data[:]).reshape(-1)
    return None


def _episodes_from_ends(tree: Tree, group: str, ends: Array, total: int) -> dict[str, Episode]:
    if len(ends) > MAX_EPISODES:
        raise HyperframeError(f"it has over {MAX_EPISODES:,} episodes. Split it.", path=tree.path)
    bounds = zip([0, *ends[:-1].tolist()], ends.tolist(), strict=True)
    return {
        f"episode_{n}": Episode(group, range(start, stop), total, n)
        for n, (start, stop) in enumerate(bounds)
        if stop > start
    }


def find_episodes(tree: Tree) -> dict[str, Episode]:
    top = tree.names("")
    if grouped := _episodes_from_groups(tree, top):
        return grouped
    nested = "meta" in top and "episode_ends" in tree.names("meta")
    key = "meta/episode_ends" if nested else "episode_ends"
    ends = _vector(tree, key) if nested or key in top else None
    if ends is not None and len(ends):
        if not (np.diff(ends.astype(np.float64), prepend=0) >= 0).all():
            raise HyperframeError(
                f"{key} is not in ascending order. Write it again.", path=tree.path
            )
        return _episodes_from_ends(
            tree, "data" if "data" in top else "", ends.astype(np.int64), int(ends[-1])
        )
    flags = [f for name in END_FLAGS if name in top and (f := _vector(tree, name)) is not None]
    if not flags or len({len(flag) for flag in flags}) > 1:
        return {}
    # Some datasets keep the flag set for as long as the goal is reached.
    ending = np.logical_or.reduce([flag != 0 for flag in flags])
    ends = np.flatnonzero(ending[:-1] & ~ending[1:]) + 1
    return (
        _episodes_from_ends(tree, "", np.append(ends, len(ending)), len(ending))
        if len(ends)
        else {}
    )
