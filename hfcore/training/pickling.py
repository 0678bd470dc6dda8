"""Sending frames to other processes as their files' paths, and not as their samples."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hfcore.model.frame import Hyperframe, recipe_of


@dataclass(frozen=True)
class Reopen:
    """Stands in for a frame that another process can make from its files."""

    make: Callable[..., Hyperframe]
    arguments: tuple[Any, ...]


def picklable(frame: Hyperframe) -> Hyperframe | Reopen:
    recipe = recipe_of(frame)
    return Reopen(*recipe) if recipe else frame.compact()


def reopened(frame: Hyperframe | Reopen) -> Hyperframe:
    return frame.make(*frame.arguments) if isinstance(frame, Reopen) else frame
