"""A log's topics as channels, on the clock that was asked for."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from hfcore.errors import HyperframeError, joined
from hfcore.model.channel import assemble, in_order
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.model.frame import Hyperframe
from hfcore.model.messages import TRANSFORMS, frame_id_of
from hfcore.readers.base import Options, frame_of, skipped
from hfcore.readers.clock_choice import place
from hfcore.readers.logs import static_transforms
from hfcore.readers.logs.capture import capture_times
from hfcore.readers.logs.log import Log
from hfcore.readers.logs.messages import Messages
from hfcore.readers.logs.topics import Content, content_of, empty
from hfcore.readers.logs.transform_clock import on_common_clock, transform_timebase
from hfcore.timing.clocks import cadence
from hfcore.timing.units import Array, counted

_FIRST_POSES = 16
"""Enough to see a topic that alternates between bodies. Decoding all would delay opening."""
_FORMATS = {"mcap": "MCAP", "bag": "ROS 1 bag", "sqlite": "ROS 2 bag"}


def _contents(log: Log) -> tuple[dict[str, Content], dict[str, Messages], list[Finding]]:
    contents, topics, findings = {}, {}, []
    for name, stream in log.streams.items():
        if len(stream.where) == 0:
            contents[name] = empty(stream.topic.type)
            continue
        try:
            messages = Messages(log, name)
            contents[name], topics[name] = content_of(messages), messages
        except HyperframeError as error:
            findings.append(skipped(name, error))
    return contents, topics, findings


def _mixed_frame_findings(
    contents: dict[str, Content], topics: dict[str, Messages]
) -> list[Finding]:
    """Mark the pose topics whose messages do not all name the same two coordinate frames."""
    findings = []
    for name, messages in topics.items():
        if {"position", "orientation"} <= contents[name].layout.groups.keys():
            seen = messages.decodable([*range(_FIRST_POSES), len(messages) // 2, len(messages) - 1])
            if len({(frame_id_of(m), str(m.get("child_frame_id"))) for _, m in seen}) > 1:
                contents[name].metadata["mixed_frames"] = True
                message = (
                    f"{name} has poses of several coordinate frames, so it gives no transform."
                )
                findings.append(assumed(name, message, code="mixed_frames"))
    return findings


def read_log(path: Path, files: Sequence[Path], options: Options, notes: list[str]) -> Hyperframe:
    log = Log(files, options.progress)
    contents, topics, findings = _contents(log)
    if not topics:
        causes = [*log.losses, *(finding.message for finding in findings)]
        if causes or not contents:
            remedy = "Record it or copy it again." if log.losses or not causes else ""
            raise HyperframeError(
                joined(["it holds no message that can be read.", *causes[:1], remedy]),
                path=path,
            )
    findings = [unreadable(None, loss) for loss in (*notes, *log.losses)] + findings
    static_transforms.calibrate(contents, topics)
    findings += _mixed_frame_findings(contents, topics)
    capture: dict[str, Array] = {}
    if options.clock != "receive":
        codecs = {name: topics[name].codec for name in topics if contents[name].stamped}
        capture, lost = capture_times(log, codecs, options.progress)
        findings += [
            unreadable(
                name,
                f"{name} has {counted(count, 'damaged message')}, which stay empty.",
                count=count,
            )
            for name, count in lost.items()
            if count
        ]
    times = {name: (capture.get(name), log.streams[name].receive_ns) for name in contents}
    static = {name for name in topics if static_transforms.is_static(name, topics[name])}
    dynamic_transforms = [
        name for name in capture if topics[name].kind in TRANSFORMS and name not in static
    ]
    others = []
    if dynamic_transforms:
        sensors = {n: times[n] for n in capture if topics[n].kind not in TRANSFORMS}
        on_clock = [n for n, found in place(sensors, "auto").items() if found.clock == "capture"]
        others = [(capture[n], times[n][1]) for n in on_clock if len(capture[n]) > 1]
        for name in dynamic_transforms:
            receive = times[name][1]
            capture[name], clock_findings = on_common_clock(
                topics[name], capture[name], receive, others
            )
            times[name] = capture[name], receive
            findings += clock_findings
    channels = {}
    for name, choice in place(times, options.clock).items():
        content = contents[name]
        topic = log.streams[name].topic
        if name in dynamic_transforms and choice.clock == "capture":
            timebase = transform_timebase(capture[name], times[name][1], others)
        else:
            timebase = choice.timebase(*times[name])
        metadata = {"type": topic.type, "clock": choice.clock} | content.metadata
        # Some sensors publish as latched too, but at a steady rate. They do not count as latched.
        steady = len(timebase) > 8 and cadence(times[name][1]).regular
        if (topic.latched and not steady) or name in static:
            metadata["latched"] = True
        samples = in_order(content.samples, timebase)
        channels[name] = assemble(samples, timebase, content.layout, metadata)
        # A static transform is valid at all times, so its clock does not matter.
        if choice.finding and name not in static:
            findings.append(choice.finding)
    kind = "ROS 2 bag" if path.is_dir() else _FORMATS[min(log.containers)]
    return frame_of(channels, {"format": kind}, findings)
