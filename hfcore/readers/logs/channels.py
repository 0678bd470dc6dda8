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
from hfcore.readers.clock_choice import Clocks, place
from hfcore.readers.logs import static_transforms
from hfcore.readers.logs.capture import capture_times
from hfcore.readers.logs.log import Log
from hfcore.readers.logs.messages import Messages
from hfcore.readers.logs.time_fields import find_time_field
from hfcore.readers.logs.topics import Content, content_of, empty
from hfcore.readers.logs.transform_clock import on_common_clock
from hfcore.readers.logs.whole_messages import WholeMessages
from hfcore.timing.clocks import cadence
from hfcore.timing.resets import SourceTimes, join_runs
from hfcore.timing.units import Array, counted

_FIRST_POSES = 16
"""Enough to see a topic that alternates between bodies. Decoding all would delay opening."""
_FORMATS = {"mcap": "MCAP", "bag": "ROS 1 bag", "sqlite": "ROS 2 bag"}


def _supply_definitions(log: Log, options: Options) -> list[Finding]:
    if not options.msg_folder:
        return []
    from hfcore.readers.logs.msg_files import MsgFolder

    if folder := MsgFolder(Path(options.msg_folder)):
        log.supply(folder.completed)
        return []
    message = f"{options.msg_folder} is not a folder with .msg files. Check --msg-folder."
    return [unreadable(None, message, code="bad_definitions", options=["msg_folder"])]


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
            log.skipped.append(name)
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


def _find_time_fields(contents: dict[str, Content], topics: dict[str, Messages]) -> list[Finding]:
    findings = []
    for name, messages in topics.items():
        if not contents[name].stamped:
            messages.time_field, found = find_time_field(messages)
            contents[name].stamped = messages.time_field is not None
            findings += found
    return findings


def _put_transforms_on_clock(
    clocks: dict[str, Clocks], transforms: dict[str, Messages], static: set[str]
) -> list[Finding]:
    """Change the `clocks` of moving transforms, so that all their messages are on the sensors'."""
    moving = [name for name in transforms if name not in static]
    if not moving:
        return []
    sensors = {name: c for name, c in clocks.items() if c[0] and name not in transforms}
    others = []
    for name, choice in place(sensors, "auto").items():
        capture, receive = clocks[name]
        if capture and choice.clock == "capture" and len(capture.raw_ns) > 1:
            others.append((capture.joined_ns, receive.joined_ns))
    findings = []
    for name in moving:
        capture, receive = clocks[name]
        assert capture
        capture, found = on_common_clock(transforms[name], capture, receive.joined_ns, others)
        clocks[name] = capture, receive
        findings += found
    return findings


def read_log(path: Path, files: Sequence[Path], options: Options, notes: list[str]) -> Hyperframe:
    log = Log(files, options.progress)
    about_folder = _supply_definitions(log, options)
    with log.unverified():
        contents, topics, findings = _contents(log)
    findings[:0] = about_folder
    if not topics:
        causes = [*log.losses, *(finding.message for finding in findings)]
        if causes or not contents:
            remedy = "Record it or copy it again." if log.losses or not causes else ""
            raise HyperframeError(
                joined(["it holds no message that can be read.", *causes[:1], remedy]),
                path=path,
                options=findings[0].options if findings and not log.losses else (),
            )
    findings = [unreadable(None, loss) for loss in (*notes, *log.losses)] + findings
    static_transforms.calibrate(contents, topics)
    findings += [assumed(None, note, code="left_out") for note in log.notes]
    findings += [finding for content in contents.values() for finding in content.findings]
    findings += _mixed_frame_findings(contents, topics)
    capture: dict[str, Array] = {}
    if options.clock != "receive":
        with log.unverified():
            findings += _find_time_fields(contents, topics)
        stamped = {name: topics[name] for name in topics if contents[name].stamped}
        capture, lost = capture_times(log, stamped, options.progress)
        findings += [
            unreadable(
                name,
                f"{name} has {counted(count, 'damaged message')}, which stay empty.",
                count=count,
            )
            for name, count in lost.items()
            if count
        ]
    clocks = join_runs(
        {
            name: SourceTimes(
                capture.get(name),
                log.streams[name].receive_ns,
                log.streams[name].where,
                many_publishers=content.layout.kind == "text",
            )
            for name, content in contents.items()
        }
    )
    static = {name for name in topics if static_transforms.is_static(name, topics[name])}
    transforms = {name: topics[name] for name in capture if topics[name].kind in TRANSFORMS}
    # A flight controller's many topics, on its own clock, must not displace a camera's header.
    by_field = {name for name, messages in topics.items() if messages.time_field}
    by_header = {name: times for name, times in clocks.items() if name not in by_field}
    findings += _put_transforms_on_clock(by_header, transforms, static)
    clocks |= by_header
    channels = {}
    noted_ns = {name: stream.topic.receive_shift_ns for name, stream in log.streams.items()}
    for name, choice in place(clocks, options.clock, noted_ns, by_field).items():
        log.receive_shifts_ns[name] = choice.shift_ns
        content = contents[name]
        topic = log.streams[name].topic
        timebase = choice.timebase(clocks[name], name in transforms and name not in static)
        metadata = {"type": topic.type, "clock": choice.clock} | content.metadata
        # Some sensors publish as latched too, but at a steady rate. They do not count as latched.
        steady = len(timebase) > 8 and cadence(clocks[name][1].joined_ns).regular
        if (topic.latched and not steady) or name in static:
            metadata["latched"] = True
        samples = in_order(content.samples, timebase)
        whole = None
        if name in topics:
            whole = in_order(WholeMessages(topics[name], content.field_units), timebase)
        channels[name] = assemble(samples, timebase, content.layout, metadata, whole)
        # A static transform is valid at all times, so its clock does not matter.
        if choice.finding and name not in static:
            findings.append(choice.finding)
    kind = "ROS 2 bag" if path.is_dir() else _FORMATS[min(log.containers)]
    return frame_of(channels, {"format": kind}, findings)
