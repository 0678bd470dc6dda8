"""Finding a dataset's episodes: a group for each, a list of their ends, or flags that end them."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.readers.arrays.tree import SkippedError, Tree, joined
from hfcore.readers.base import natural
from hfcore.timing.units import Array

MAX_EPISODES = 10**6
_NAMED = re.compile(r"(?i)(demo|demonstration|episode|ep|traj|trajectory|rollout|trial)[ _-]?\d+")
_FLAGS = (
    "terminals", "timeouts", "terminations", "truncations", "terminated", "truncated", "dones",
    "done", "is_last", "is_terminal",
)  # fmt: skip
_SEARCHED_GROUPS = 16


@dataclass(frozen=True)
class Episode:
    group: str = ""
    """The key that channel names are relative to."""
    rows: range | None = None
    """Its part of arrays that hold all the episodes, which are `total` long."""
    total: int = 0
    number: int = 0


def _grouped(tree: Tree, top: list[str]) -> dict[str, Episode]:
    for parent in ["", *(top if len(top) <= _SEARCHED_GROUPS else [])]:
        with suppress(SkippedError):
            names = [
                name for name in (tree.names(parent) if parent else top) if _NAMED.fullmatch(name)
            ]
            if names and tree.array(joined(parent, names[0])) is None:
                return {name: Episode(joined(parent, name)) for name in sorted(names, key=natural)}
    return {}


def masks_of(tree: Tree, episode: Episode) -> list[str]:
    """robomimic's lists of episodes, such as `train` and `valid`, that have this one in them."""
    found, name = [], episode.group.rpartition("/")[2]
    for mask in tree.names("mask") if name and "mask" in tree.names("") else ():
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


def _cut(tree: Tree, group: str, ends: Array, total: int) -> dict[str, Episode]:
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
    if grouped := _grouped(tree, top):
        return grouped
    nested = "meta" in top and "episode_ends" in tree.names("meta")
    key = "meta/episode_ends" if nested else "episode_ends"
    ends = _vector(tree, key) if nested or key in top else None
    if ends is not None and len(ends):
        if not (np.diff(ends.astype(np.float64), prepend=0) >= 0).all():
            raise HyperframeError(f"{key} does not rise. Write it again.", path=tree.path)
        return _cut(tree, "data" if "data" in top else "", ends.astype(np.int64), int(ends[-1]))
    flags = [f for name in _FLAGS if name in top and (f := _vector(tree, name)) is not None]
    if not flags or len({len(flag) for flag in flags}) > 1:
        return {}
    # Some datasets keep the flag up for as long as the goal is held.
    ending = np.logical_or.reduce([flag != 0 for flag in flags])
    ends = np.flatnonzero(ending[:-1] & ~ending[1:]) + 1
    return _cut(tree, "", np.append(ends, len(ending)), len(ending)) if len(ends) else {}
