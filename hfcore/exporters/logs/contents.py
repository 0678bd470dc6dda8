"""What one recording or episode puts into a log: the topics that are copied, and the new ones."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from hfcore.errors import Advice, HyperframeError, one_of
from hfcore.exporters.base import Output
from hfcore.exporters.cleaning import cleaned, emptied_notes
from hfcore.exporters.labelled import track_channels
from hfcore.exporters.logs.annotation_topics import can_be_drawn, label_topics, track_topic
from hfcore.exporters.logs.converting import Converter, NewTopic
from hfcore.exporters.logs.ros_messages import Encoder
from hfcore.exporters.logs.selection import common_lag_ns, logs_of, select, unread_topics
from hfcore.exporters.logs.survivors import keep_survivors
from hfcore.exporters.ownerless import ownerless_notes
from hfcore.exporters.recipe import Recipe
from hfcore.model.annotations.registry import annotation_kinds
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import extent
from hfcore.model.labels import labelled
from hfcore.model.poses import has_transforms
from hfcore.model.recording_tree import own_frame_id
from hfcore.timing.units import SECOND, Array

_LAST_ROS_TIME_NS = 2**31 * SECOND


def _calibration_topics(frame: Hyperframe, chosen: list[str]) -> list[str]:
    """The chosen cameras' `CameraInfo`, and the static transforms of cameras and lidars."""
    needed = []
    for channels in logs_of(frame).values():
        own = {name: frame.channels[name] for name in channels.values()}
        seeing = [own[n] for n in chosen if n in own and own[n].kind in ("image", "points")]
        needed += [channels.get(channel.metadata.get("camera_info", "")) for channel in seeing]
        if seeing:
            needed += [n for n, c in own.items() if has_transforms(c) and c.metadata.get("latched")]
    return [name for name in dict.fromkeys(needed) if name and name not in chosen]


class Contents:
    def __init__(self, frame: Hyperframe, recipe: Recipe) -> None:
        self.frame, self.recipe = frame, recipe
        self.notes: list[str] = []
        unread = unread_topics(frame)
        for name in recipe.channels or ():
            one_of("channel", name, [*frame.channels, *unread])
        chosen = [n for n in frame.channels if recipe.channels is None or n in recipe.channels]
        if added := _calibration_topics(frame, chosen):
            self.notes.append(f"Added for the sensors' calibration: {', '.join(added)}.")
        self._chosen = {*chosen, *added}
        self.copies = select(frame, recipe, self._chosen)
        for copy in self.copies:
            self.notes += [*copy.log.losses, *keep_survivors(copy)]
            if copy.left_out:
                names = ", ".join(copy.left_out)
                self.notes.append(f"Topics that cannot be decoded were not chosen: {names}.")
        self._copied = {topic.name: topic for copy in self.copies for topic in copy.topics}
        if edited := [name for name, _ in frame.context.edits.metadata if name in self._copied]:
            names = ", ".join(dict.fromkeys(filter(None, edited)))
            self.notes.append(f"Edits to the metadata of {names} are not in the copied messages.")
        self.notes += ownerless_notes(frame)
        kinds = annotation_kinds()
        converted = [
            name
            for name in chosen
            if name not in self._copied and frame.channels[name].kind not in kinds
        ]
        # The copied topics bring their own transforms, and a derived signal has none.
        uncut = {} if frame.context.aligned else frame.context.pose_channels or {}
        self._uncut = frame._derive(
            {name: frame.channels[name] for name in converted},
            pose_channels={name: uncut[name] for name in converted if name in uncut},
        )
        self.converted = cleaned(self._uncut, recipe, converted)
        """The channels that are no log's messages, after the cuts."""
        self.notes += emptied_notes(self._uncut, self.converted)

    @property
    def message_count(self) -> int:
        """With one message for each converted sample."""
        copied = sum(int(np.count_nonzero(topic.kept)) for topic in self._copied.values())
        return copied + sum(map(len, self.converted.channels.values()))

    def _track_topics(self, converter: Converter) -> Iterator[NewTopic]:
        for (owner, _), name in track_channels(self.frame).items():
            if owner not in self._chosen or not can_be_drawn(self.frame.channels[name]):
                continue
            kept = cleaned(self.frame, self.recipe, [owner])
            sensor = kept.channels[owner]
            if owner in self._copied:
                assert sensor._messages is not None
                log_ns: Array = self._copied[owner].log_ns[
                    np.array(sensor._messages.origin()[1], int)
                ]
                frame_id = own_frame_id(sensor)
            else:
                log_ns = converter.log_times(sensor.timestamps_ns)
                frame_id = converter.frames.frame_id(owner)
            yield track_topic(converter, name, kept, frame_id, log_ns)

    def _extent(self) -> tuple[int, int]:
        """Of all that is kept, in corrected time."""
        ends = [extent(self.converted.channels)] if any(self.converted.channels.values()) else []
        for topic in self._copied.values():
            if topic.channel is not None and not topic.channel.metadata.get("latched"):
                times_ns = topic.in_file_order(topic.channel.timestamps_ns)[topic.kept]
                ends += [(int(times_ns.min()), int(times_ns.max()) + 1)] if len(times_ns) else []
        return min((end[0] for end in ends), default=0), max((end[1] for end in ends), default=0)

    def new_topics(self, encoder: Encoder, output: Output, shift_ns: int) -> list[NewTopic]:
        has_annotations = track_channels(self.frame) or labelled(self.frame)
        if has_annotations and not self.recipe.annotations:
            text = "Boxes, cuboids and labels were left out. To keep them, pass --annotations."
            output.note(Advice(text, "annotations"))
        annotate = has_annotations and self.recipe.annotations
        if not annotate and not any(self.converted.channels.values()):
            return []
        taken = [topic.new_name or topic.stream.topic.name for topic in self._copied.values()]
        lag_ns = common_lag_ns(self.frame)
        converter = Converter(self._uncut, self.converted, encoder, output, taken, shift_ns, lag_ns)
        start_ns, stop_ns = self._extent()
        if start_ns + shift_ns < 0 or stop_ns + shift_ns > _LAST_ROS_TIME_NS:
            raise HyperframeError(
                "ROS holds times from 1970 to 2038, and some of these lie outside. Trim the "
                "recording, or move its clocks with an offset."
            )
        topics = list(converter.transform_topics(start_ns))
        for name in self.converted.channels:
            topics += converter.channel_topics(name)
        if annotate:
            topics += self._track_topics(converter)
            topics += label_topics(converter, self.frame, start_ns, stop_ns)
        return topics
