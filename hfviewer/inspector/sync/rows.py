"""The rows of the Sync tab's lists: one for each sensor, and one for each joint."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from hfcore.model.channel import Channel
from hfcore.timing.units import SECOND, counted
from hfviewer.widgets.chart_data import Bar
from hfviewer.widgets.theme import colours

if TYPE_CHECKING:
    from hfcore.sync.latency import Latency
    from hfcore.sync.offset.clocks import Clocks, SensorSync

UNMEASURED = object()
"""The key of the row that folds and unfolds the sensors that could not be measured."""
MOST_ROWS = 6
_NOT_MEASURED = "not measured"
_ORDER = ("reference", "measured", "unreliable")


def waiting_bars(channels: Mapping[str, Channel], detail: str) -> list[Bar]:
    return [Bar(name, name, detail) for name in channels]


def sensor_bars(clocks: Clocks, channels: Mapping[str, Channel], unfolded: bool) -> list[Bar]:
    off = {estimate.channel for estimate in clocks.off}
    sensors = [sensor for sensor in clocks.sensors if sensor.channel in channels]

    def rank(sensor: SensorSync) -> tuple[int, bool]:
        # A corrected sensor ranks with the wrong ones, so that fixing it does not move its row.
        corrected = bool(channels[sensor.channel].timebase.correction)
        return _ORDER.index(sensor.status), not (sensor.channel in off or corrected)

    timed = sorted((sensor for sensor in sensors if sensor.status != _NOT_MEASURED), key=rank)
    bars = [_sensor_bar(each, channels[each.channel], each.channel in off) for each in timed]
    rest = [
        Bar(sensor.channel, sensor.channel, _with_reason(_NOT_MEASURED, sensor), hint=sensor.reason)
        for sensor in sensors
        if sensor.status == _NOT_MEASURED
    ]
    if len(rest) < 2 or not bars:
        return bars + rest
    title = f"{'▾' if unfolded else '▸'} {counted(len(rest), 'sensor')} not measured"
    names = ", ".join(bar.title for bar in rest[:20])
    fold = Bar(UNMEASURED, title, names, hint="Click to list them with their reasons.")
    return [*bars, fold, *(rest if unfolded else [])]


def _with_reason(status: str, sensor: SensorSync) -> str:
    """The row's title has the name already."""
    return f"{status}: {sensor.reason.removeprefix(f'{sensor.channel} ')}"


def _sensor_bar(sensor: SensorSync, channel: Channel, is_off: bool) -> Bar:
    """The axis shows each clock's error, which is the opposite of the correction that it needs."""
    name, estimate = sensor.channel, sensor.estimate
    if sensor.status == "reference" or estimate is None:
        return Bar(name, name, sensor.status, value=0.0 if sensor.status == "reference" else None)
    if not estimate.reliable:
        present = channel.timebase.correction.offset_ns / SECOND
        guesses = tuple(present - candidate for candidate in estimate.candidates)
        detail = "unreliable" if guesses else _with_reason("unreliable", sensor)
        return Bar(name, name, detail, guesses=guesses, hint=estimate.sentence)
    return Bar(
        name,
        name,
        estimate.brief,
        colours.warning if is_off else colours.good,
        value=-estimate.residual,
        uncertainty=estimate.uncertainty,
        hint=estimate.sentence,
    )


def joint_bars(latencies: list[Latency]) -> list[Bar]:
    bars = []
    for latency in latencies:
        if len(latencies) > 1:
            bars.append(Bar(None, latency.state, f"after {latency.command}", hint=latency.sentence))
        bars += [
            Bar(
                None,
                joint.name,
                latency.text_of(joint),
                colours.accent,
                value=joint.seconds,
                uncertainty=joint.uncertainty,
            )
            for joint in latency.joints
            if joint.seconds is not None
        ]
    return bars


def untimed_joints_text(latencies: list[Latency]) -> str:
    """The joints that have no latency, in a line for each reason."""
    by_reason: dict[str, list[str]] = {}
    for latency in latencies:
        for joint in latency.joints:
            if joint.seconds is None:
                name = joint.name if len(latencies) == 1 else f"{joint.name} of {latency.state}"
                by_reason.setdefault(joint.reason, []).append(name)
    return "\n".join(
        f"Not measured ({reason}): {', '.join(names)}." for reason, names in by_reason.items()
    )
