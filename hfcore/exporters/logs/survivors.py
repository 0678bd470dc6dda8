"""The messages that a cut would remove, and that the remaining ones cannot do without."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from hfcore.errors import SampleError
from hfcore.exporters.logs.selection import LogCopy, TopicCopy
from hfcore.model.messages import FOXGLOVE_TRANSFORMS, TRANSFORMS, short_type
from hfcore.model.transform_topics import is_static_topic
from hfcore.readers.logs.log import Log
from hfcore.readers.logs.streams import VideoSamples
from hfcore.readers.logs.topics import CAMERA_INFO_TYPES
from hfcore.readers.logs.transforms import read_transforms
from hfcore.timing.units import Array, counted


def _is_latched(topic: TopicCopy) -> bool:
    if topic.channel is None:
        return topic.stream.topic.latched
    return bool(topic.channel.metadata.get("latched"))


def _holds_state(topic: TopicCopy) -> bool:
    """Some drivers send a camera's calibration once, without latching it."""
    is_calibration = short_type(topic.stream.topic.type) in CAMERA_INFO_TYPES
    return _is_latched(topic) or (is_calibration and not topic.kept.any())


def _publishers(log: Log, topic: TopicCopy) -> Array:
    """A number for each message's connection. Each publisher's last message is latched."""
    blocks = log.records(topic.stream.where)
    return np.array([record[0] if record else -1 for _, _, found in blocks for record in found])


def _still_latched(log: Log, topic: TopicCopy, kept_ns: Array) -> Array:
    """The rows that are their publisher's latest when some kept message is logged."""
    publishers = _publishers(log, topic)
    order = np.lexsort((topic.log_ns, publishers))
    kept_before = kept_ns.searchsorted(topic.log_ns[order])
    is_last = np.append(np.diff(publishers[order]) != 0, True)
    kept_before_next = np.where(is_last, len(kept_ns), np.roll(kept_before, -1))
    return np.asarray(order[kept_before_next > kept_before])


def _static_transforms(topic: TopicCopy) -> Array:
    """The rows that give each static edge for the last time."""
    kind = short_type(topic.stream.topic.type)
    is_static = is_static_topic(topic.name)
    if topic.messages is None or kind not in (TRANSFORMS if is_static else FOXGLOVE_TRANSFORMS):
        return np.empty(0, np.int64)
    edges, rows, _ = read_transforms(topic.messages).keys.T
    counts = np.bincount(edges)
    last = np.zeros(len(counts), np.int64)
    np.maximum.at(last, edges, rows)
    # Foxglove has no topic for static transforms: one that is sent once is static.
    return np.asarray(last[counts > 0 if is_static else counts == 1])


def _bring_along(topic: TopicCopy, rows: Array, kept_ns: Array) -> None:
    """Keep these messages, logged with the next kept one so that playback does not wait."""
    rows = rows[~topic.kept[rows]]
    following = kept_ns.searchsorted(topic.log_ns[rows])
    topic.log_ns = topic.log_ns.copy()
    topic.log_ns[rows] = kept_ns[np.where(following < len(kept_ns), following, 0)]
    topic.kept[rows] = True


def _keep_keyframes(topic: TopicCopy, video: VideoSamples, kept_ns: Array) -> int:
    """Keep the packets from each cut back to its keyframe. Returns how many were added."""
    frames, before = video.frames, int(topic.kept.sum())
    starts = np.flatnonzero(topic.kept & ~np.append(True, topic.kept[:-1])).tolist()
    for start in starts:
        with suppress(SampleError):  # The recording began after its keyframe.
            topic.kept[frames.key_before(start) : start] = True
    first_key = frames.first_key()
    if starts and first_key is not None:
        with suppress(SampleError):
            if not frames.has_parameter_sets(int(topic.kept.argmax())):
                _bring_along(topic, np.array([first_key]), kept_ns)
    return int(topic.kept.sum()) - before


def keep_survivors(copy: LogCopy) -> list[str]:
    """Add them to the copy's topics. Returns notes."""
    cut = [topic for topic in copy.topics if not topic.kept.all()]
    if not cut:
        return []
    running = [topic for topic in copy.topics if not _is_latched(topic)] or copy.topics
    kept_ns = np.concatenate([topic.log_ns[topic.kept] for topic in running])
    kept_ns.sort()
    notes: list[str] = []
    if not len(kept_ns):
        return notes
    for topic in cut:
        samples = topic.channel.samples if topic.channel is not None else None
        video = getattr(samples, "parent", samples)
        if isinstance(video, VideoSamples) and (count := _keep_keyframes(topic, video, kept_ns)):
            notes.append(
                f"{topic.name} keeps {counted(count, 'image')} from the parts that were cut, "
                "because the video can be decoded only from a keyframe."
            )
        if _holds_state(topic):
            _bring_along(topic, _still_latched(copy.log, topic, kept_ns), kept_ns)
        if len(rows := _static_transforms(topic)):
            _bring_along(topic, rows, kept_ns)
    return notes
