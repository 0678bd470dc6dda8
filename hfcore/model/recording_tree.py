"""Building a recording's `TransformTree` from its calibration, transform topics and poses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.geometry.transform_tree import MovingEdge, StaticEdge, TransformTree
from hfcore.model.calibration import lens_of, rig_from, varies
from hfcore.model.channel import Channel
from hfcore.model.frame_data import FrameData, owner_of
from hfcore.model.poses import has_poses, has_transforms, trajectory_of
from hfcore.model.transform_topics import TopicPoses, topic_edges
from hfcore.timing.matching import closest
from hfcore.timing.units import Array

WORLD = "world"


def _frame_id(channel: Channel, key: str = "frame_id") -> str:
    return str(channel.metadata.get(key) or "")


def own_frame_id(channel: Channel) -> str:
    """The frame that a log's channel stands for. A pose's `frame_id` is the one it moves in."""
    if channel.metadata.get("mixed_frames"):
        return ""
    return _frame_id(channel, "child_frame_id" if has_poses(channel) else "frame_id")


def _mount_at(name: str, channel: Channel, time_ns: int) -> Array:
    mount = rig_from(channel, closest(channel.timestamps_ns, time_ns))
    if mount is None:
        raise HyperframeError(f"At that time {name} has no calibration.", code="no_link")
    return mount[1]


def _listed_edges(name: str, channel: Channel, by_headers: bool) -> list[StaticEdge | MovingEdge]:
    return list(topic_edges(name, channel, by_headers))


class RecordingTree:
    """The trees of one recording, and the place that each channel has in them.

    Calibration alone answers what it can. Transform topics and poses are read only when needed.
    """

    def __init__(self, frame: FrameData) -> None:
        self._frame = frame
        self.channels = frame.channels | dict(frame.context.pose_channels or {})
        self._named = {
            name
            for channel in self.channels.values()
            for name in (_frame_id(channel), _frame_id(channel, "child_frame_id"))
            if name
        }
        """The frames that a log's messages name. These win over channels of the same name."""

    def node(self, name: str) -> str:
        """A channel's own place in the tree, apart from the frames that a log names."""
        in_log = name in self._named or own_frame_id(self.channels[name])
        return f"{name} (channel)" if in_log else name

    def meant(self, name: str) -> str:
        """The place in the tree that a name stands for, as far as metadata can tell."""
        if name not in self.channels or name in self._named:
            return name
        owner = owner_of(self._frame, name) if name in self._frame.channels else None
        return self.node(owner or name)

    def _mounts(self) -> Iterator[StaticEdge]:
        for name, channel in self.channels.items():
            own = own_frame_id(channel)
            if mount := rig_from(channel):
                at = partial(_mount_at, name, channel) if varies(channel) and len(channel) else None
                yield StaticEdge(mount[0], self.node(name), mount[1], at)
            elif own:
                yield StaticEdge(own, self.node(name), np.eye(4))

    @cached_property
    def calibrated(self) -> TransformTree:
        tree = TransformTree()
        for edge in self._mounts():
            tree.add(edge)
        return tree

    @property
    def tree(self) -> TransformTree:
        return self._built[0]

    @property
    def own_edges(self) -> dict[str, MovingEdge]:
        """By its node, the edge of each pose channel that `/tf` does not replace."""
        return self._built[1]

    @cached_property
    def _built(self) -> tuple[TransformTree, dict[str, MovingEdge]]:
        edges = self._topic_edges()
        static = {edge.child: edge for edge in edges if isinstance(edge, StaticEdge)}
        moving = [e for e in edges if isinstance(e, MovingEdge) and e.child not in static]
        counts = Counter(edge.child for edge in moving)
        constant = [edge for edge in moving if edge.constant and counts[edge.child] == 1]
        moving = [replace(edge, constant=False) for edge in moving if edge not in constant]
        tree = TransformTree()
        for rigid in (*static.values(), *self._mounts(), *self._frames_on_rigs()):
            tree.add(rigid)
        for edge in constant:
            tree.add(edge)
        own_edges = {}
        for pose in self.pose_edges():
            same = [
                at
                for at, edge in enumerate(moving)
                if edge.parent == pose.parent and tree.joins(edge.child, pose.child)
            ]
            near = [at for at in same if self._file_of(moving[at]) == self._file_of(pose)]
            for at in near or same:
                moving[at] = self._corrected_as(moving[at], self.channels[pose.source])
            if not same:
                own_edges[pose.child] = pose
        for edge in moving:
            tree.add_alternative(edge)
        for pose in own_edges.values():
            # Within one file the most trusted poses move the rig. Another file may be another
            # drive.
            if not tree.add(pose) and self._file_of(pose) not in self._files_between(tree, pose):
                tree.add_alternative(pose)
        return tree, own_edges

    def _file_of(self, edge: MovingEdge) -> object:
        """Which of several sources that were opened together gives an edge."""
        return self.channels[edge.source].metadata.get("source")

    def _files_between(self, tree: TransformTree, pose: MovingEdge) -> list[object]:
        route = tree.route(pose.parent, pose.child)
        return [self._file_of(edge) for edge, _ in route if isinstance(edge, MovingEdge)]

    def _frames_on_rigs(self) -> Iterator[StaticEdge]:
        """What is left of the static transforms where their topic was not kept."""
        for channel in self.channels.values():
            own = own_frame_id(channel)
            # A rectified camera projects from a place that may differ from the frame it names.
            if own and (mount := rig_from(channel)) and lens_of(channel) is None:
                yield StaticEdge(mount[0], own, mount[1])

    def _topic_edges(self) -> list[StaticEdge | MovingEdge]:
        """The edges of all transform topics. As in ROS, `/tf` wins over others of its file."""
        by_headers = any(
            c.metadata.get("clock") == "capture" and len(c) for c in self.channels.values()
        )
        edges: list[StaticEdge | MovingEdge] = []
        for name, channel in self.channels.items():
            if has_transforms(channel):
                make = partial(_listed_edges, name, channel, by_headers)
                depends_on = (channel.samples, channel.timebase, by_headers)
                edges += self._frame.context.memo.get(("edges", name), depends_on, make)
        main = [e for e in edges if isinstance(e, MovingEdge) and e.source in ("/tf", "tf")]
        taken = {(self._file_of(edge), edge.child) for edge in main}
        return [
            edge
            for edge in edges
            if isinstance(edge, StaticEdge)
            or edge in main
            or (self._file_of(edge), edge.child) not in taken
        ]

    def pose_edges(self) -> Iterator[MovingEdge]:
        """Ground truth is trusted first, and then the channels with the most poses."""
        posed = {name: channel for name, channel in self.channels.items() if has_poses(channel)}
        for name in sorted(posed, key=lambda n: ("groundtruth" not in n, -len(posed[n]))):
            channel = posed[name]
            read = partial(
                self._frame.context.memo.get,
                ("poses", name),
                (channel.samples, channel.timebase),
                partial(trajectory_of, channel),
            )
            yield MovingEdge(_frame_id(channel) or WORLD, self.node(name), name, read)

    def _corrected_as(self, edge: MovingEdge, odometry: Channel) -> MovingEdge:
        """Where `/tf` repeats the odometry, its edge takes the odometry's clock correction."""
        if not odometry.timebase.correction or not isinstance(edge.read, TopicPoses):
            return edge
        read = self._frame.context.memo.get(
            ("retimed", edge.source, edge.parent, edge.child),
            (edge.read, odometry.timebase),
            partial(replace, edge.read, clock=odometry.timebase),
        )
        return replace(edge, read=read)
