"""One episode of a frame table: its steps, and the changes that another process can repeat."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.model.sample_copies import copied
from hfcore.model.samples import ComputedSamples, Samples
from hfcore.model.timebase import Timebase
from hfcore.timing.units import Array
from hfcore.training.table_cells import as_column


def step_channels(frame: Hyperframe) -> dict[str, Channel]:
    return {n: ch for n, ch in frame.channels.items() if n != frame.context.labels_channel}


def shares_timestamps(frame: Hyperframe) -> bool:
    times = [channel.timestamps_ns for channel in step_channels(frame).values()]
    return all(a is b or np.array_equal(a, b) for a, b in pairwise(times))


def step_count(frame: Hyperframe) -> int:
    return len(next(iter(step_channels(frame).values()), ()))


def _with_column(
    frame: Hyperframe, name: str, samples: Samples, kind: str | None = None
) -> Hyperframe:
    timebase = next((ch.timebase for ch in step_channels(frame).values()), Timebase.at_rate(0, 1))
    return frame._derive(frame.channels | {name: as_column(name, samples, timebase, kind)})


class AddedCells:
    """A column's samples, which are copied if they are pickled, so that nothing else goes along."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples

    def __getstate__(self) -> dict[str, Any]:
        return {"samples": copied(self.samples)}


def added(frame: Hyperframe, name: str, cells: AddedCells) -> Hyperframe:
    return _with_column(frame, name, cells.samples)._made_by(frame, added, name, cells)


def stacked(frame: Hyperframe, column: str, frames: int, into: str) -> Hyperframe:
    source = frame.channels[column].samples
    if None in source.shape or source.dtype == object:
        raise HyperframeError(
            f"{column}'s cells are not arrays of one shape, so they do not stack."
        )

    def read(step: int) -> Array:
        return np.stack([source.read(max(s, 0)) for s in range(step - frames + 1, step + 1)])

    samples = ComputedSamples(len(source), read, "regular", (frames, *source.shape), source.dtype)
    return _with_column(frame, into, samples, "signal")._made_by(
        frame, stacked, column, frames, into
    )


def sampled(frame: Hyperframe, rows: Array) -> Hyperframe:
    part = frame._rows(rows)
    part.context = replace(part.context, evenly_sampled=True)
    return part._made_by(frame, sampled, rows)
