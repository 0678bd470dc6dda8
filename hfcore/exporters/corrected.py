"""A frame whose clock corrections are part of its timestamps, so that any reader sees them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from hfcore.errors import SampleError
from hfcore.exporters.logs.timestamps import Edge, retimed_json
from hfcore.exporters.logs.transform_clocks import TransformClocks, odometry_clocks
from hfcore.model import calibration
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.model.samples import ComputedSamples
from hfcore.model.timebase import Timebase
from hfcore.timing.clocks import Correction


def _with_corrected_times(channel: Channel) -> Channel:
    old = channel.timebase
    if not old.correction:
        return channel
    first_ns = old.first_ns + old.correction.offset_ns
    raw = channel.raw_timestamps_ns
    new = replace(
        old, placed=old.ns, rate=None, first_ns=first_ns, raw=raw, correction=Correction()
    )
    metadata = channel.metadata
    if calibration.varies(channel):
        each = [calibration.calibration_of(channel, row) for row in range(len(channel))]
        metadata = metadata | {calibration.KEY: calibration.varying(old.ns, each)}
    return channel._with(metadata, timebase=new)


def _with_edges_moved(channel: Channel, by_edge: dict[Edge, Timebase]) -> Channel:
    """A transform counts at its distance from its message's raw timestamp, which is adjusted."""
    wanted = TransformClocks(channel.timebase, by_edge)
    raw_ns, placed_ns = channel.raw_timestamps_ns, channel.timebase.uncorrected_ns

    def moved(row: int, found: list[tuple[Edge, int]]) -> list[int]:
        shift_ns = channel.timestamps_ns.item(row) - placed_ns.item(row)
        corrected = wanted.corrected(raw_ns.item(row), placed_ns.item(row), found)
        pairs = zip(found, corrected, strict=True)
        return [new - shift_ns if edge in by_edge and old else old for (edge, old), new in pairs]

    def read(row: int) -> str:
        try:
            return retimed_json(channel.samples.read(row), partial(moved, row))
        except (TypeError, ValueError) as error:
            raise SampleError("The message's timestamps are damaged.") from error

    return channel._with(samples=ComputedSamples(len(channel), read, "text", (), object))


def corrected(frame: Hyperframe) -> Hyperframe:
    following = odometry_clocks(frame)
    channels = {
        name: _with_corrected_times(
            _with_edges_moved(channel, following[name]) if name in following else channel
        )
        for name, channel in frame.channels.items()
    }
    return frame._derive(channels, zero_ns=frame.context.zero_ns, pose_channels={})
