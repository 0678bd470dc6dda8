"""A recording's coordinate frames, from its calibration, transform topics and pose channels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from hfcore.errors import HyperframeError, one_of
from hfcore.geometry.transform_tree import MovingEdge, StaticEdge, TransformTree, is_rigid
from hfcore.model.calibration import lens_of, rig_from
from hfcore.model.channel import Channel
from hfcore.model.edited import owner_of
from hfcore.model.frame_data import FrameData
from hfcore.model.poses import (
    has_poses,
    has_transforms,
    trajectory_of,
)
from hfcore.model.transform_topics import TopicPoses, topic_edges
from hfcore.timing.units import Array

WORLD = "world"
_ODOMETRY = "odom"
"""By ROS's convention (REP 105) this frame never jumps, while `map` does."""


def _frame_id(channel: Channel, key: str = "frame_id") -> str:
    return str(channel.metadata.get(key) or "")


def _own_frame_id(channel: Channel) -> str:
    """The frame that a log's channel stands for. A pose's `frame_id` is the one it moves in."""
    return _frame_id(channel, "child_frame_id" if has_poses(channel) else "frame_id")


class Coordinates:
    """Names of frames and of channels, and the transforms between them.

    Calibration alone answers what it can. Transform topics and poses are read only when needed.
    """

    def __init__(self, frame: FrameData) -> None:
        self._frame = frame
        self._channels = frame.channels | dict(frame.context.pose_channels or {})
        self._named = {
            name
            for channel in self._channels.values()
            for name in (_frame_id(channel), _frame_id(channel, "child_frame_id"))
            if name
        }
        """The frames that a log's messages name. These win over channels of the same name."""

    def _node(self, name: str) -> str:
        """A channel's own place in the tree, apart from the frames that a log names."""
        in_log = name in self._named or _own_frame_id(self._channels[name])
        return f"{name} (channel)" if in_log else name

    def _meant(self, name: str) -> str:
        """The place in the tree that a name stands for, as far as metadata can tell."""
        if name not in self._channels or name in self._named:
            return name
        owner = owner_of(self._frame, name) if name in self._frame.channels else None
        return self._node(owner or name)

    def _mounts(self) -> Iterator[StaticEdge]:
        for name, channel in self._channels.items():
            own = _own_frame_id(channel)
            if mount := rig_from(channel):
                yield StaticEdge(mount[0], self._node(name), mount[1])
            elif own:
                yield StaticEdge(own, self._node(name), np.eye(4))

    @cached_property
    def _calibrated(self) -> TransformTree:
        tree = TransformTree()
        for edge in self._mounts():
            tree.add(edge)
        return tree

    @cached_property
    def tree(self) -> TransformTree:
        topics = {n: channel for n, channel in self._channels.items() if has_transforms(channel)}
        edges = [edge for name, channel in topics.items() for edge in self._edges_in(name, channel)]
        tree = TransformTree()
        static = {edge.child: edge for edge in edges if isinstance(edge, StaticEdge)}
        for rigid in (*static.values(), *self._mounts(), *self._frames_on_rigs()):
            tree.add(rigid)
        by_child: dict[str, dict[str, MovingEdge]] = {}
        for edge in edges:
            if isinstance(edge, MovingEdge) and edge.child not in static:
                by_child.setdefault(edge.child, {}).setdefault(edge.parent, edge)
        for rivals in by_child.values():
            if len(rivals) > 1:
                tree.add_handed_over([replace(e, may_be_rigid=False) for e in rivals.values()])
            else:
                tree.add(*rivals.values())
        self._add_poses(tree)
        return tree

    def _frames_on_rigs(self) -> Iterator[StaticEdge]:
        """What is left of the static transforms where their topic was not kept."""
        for channel in self._channels.values():
            own = _own_frame_id(channel)
            # A rectified camera projects from a place that may differ from the frame it names.
            if own and (mount := rig_from(channel)) and lens_of(channel) is None:
                yield StaticEdge(mount[0], own, mount[1])

    def _edges_in(self, name: str, channel: Channel) -> list[StaticEdge | MovingEdge]:
        memo = self._frame.context.memo
        depends_on = (channel.samples, channel.timebase)
        return memo.get(("edges", name), depends_on, lambda: list(topic_edges(name, channel)))

    def _add_poses(self, tree: TransformTree) -> None:
        """Ground truth is trusted first, and then the channels with the most poses."""
        posed = {name: channel for name, channel in self._channels.items() if has_poses(channel)}
        for name in sorted(posed, key=lambda n: ("groundtruth" not in n, -len(posed[n]))):
            channel, node = posed[name], self._node(name)
            read = partial(
                self._frame.context.memo.get,
                ("poses", name),
                (channel.samples, channel.timebase),
                partial(trajectory_of, channel),
            )
            edge = MovingEdge(_frame_id(channel) or WORLD, node, name, read)
            if not tree.add(edge) and channel.timebase.correction:
                self._share_correction(tree, edge, channel)

    def _share_correction(
        self, tree: TransformTree, odometry: MovingEdge, channel: Channel
    ) -> None:
        """Where `/tf` repeats the odometry, its edge takes the odometry's clock correction."""
        moving = [
            edge for edge, _ in tree.route(odometry.parent, odometry.child) if not is_rigid(edge)
        ]
        edge = moving[0] if len(moving) == 1 else None
        if isinstance(edge, MovingEdge) and isinstance(edge.read, TopicPoses):
            read = self._frame.context.memo.get(
                ("retimed", edge.parent, edge.child),
                (edge.read, channel.timebase),
                partial(replace, edge.read, clock=channel.timebase),
            )
            tree.swap(edge, replace(edge, read=read))

    @cached_property
    def _world(self) -> str | None:
        """The root above the moving frames. Of several, the one with most cameras and lidars."""
        tree = self.tree
        if WORLD in tree:
            return WORLD
        seeing = [n for n, c in self._channels.items() if c.kind in ("image", "points")]

        def rank(frame_id: str) -> tuple[int, int]:
            cameras_and_lidars = sum(tree.joins(frame_id, self._node(name)) for name in seeing)
            return cameras_and_lidars, sum(tree.joins(frame_id, other) for other in tree.frame_ids)

        parents = tree.moving_parents()
        return tree.root_of(max(parents, key=rank)) if parents else None

    @property
    def frame_ids(self) -> list[str]:
        """Without the names of channels that only stand for a frame which has a name of its own."""
        tree = self.tree
        aliases = {
            self._node(name) for name, channel in self._channels.items() if _own_frame_id(channel)
        }
        return sorted(set(tree.frame_ids) - aliases)

    def _resolved(self, name: str) -> str:
        if name in self.tree:
            return name
        if name in self._channels:
            return self._meant(name)
        if name == WORLD and self._world:
            return self._world
        if name == WORLD:
            raise HyperframeError(
                'There is no "world" frame: the recording has no poses and no moving transforms.',
                code="no_link",
            )
        # ROS 1 wrote frames with a slash in front.
        one_of("coordinate frame", str(name).lstrip("/"), self.frame_ids)
        return name.lstrip("/")

    def transform(self, target: str, source: str, time_ns: int | None = None) -> Array:
        """The matrix `target_from_source`."""
        ends = self._meant(target), self._meant(source)
        if self._calibrated.joins(*ends):
            return self._calibrated.transform(*ends)
        ends = self._resolved(target), self._resolved(source)
        return np.eye(4) if ends[0] == ends[1] else self.tree.transform(*ends, time_ns)

    def joins(self, first: str, second: str) -> bool:
        """Whether any transform leads from one channel to the other."""
        return self.tree.joins(self._node(first), self._node(second))

    def between(self, target: str, target_ns: int, source: str, source_ns: int) -> Array | None:
        """From one channel's frame at its time to another's at another time, by the poses.

        It is `None` where no poses say how either of the two moved.
        """
        tree = self.tree
        ends = self._node(target), self._node(source)
        if not tree.joins(*ends):
            return None
        fixed = _ODOMETRY if tree.joins(_ODOMETRY, ends[1]) else tree.root_of(ends[1])
        if all(is_rigid(edge) for end in ends for edge, _ in tree.route(fixed, end)):
            return None
        target_from_fixed = tree.transform(ends[0], fixed, target_ns)
        moved: Array = target_from_fixed @ tree.transform(fixed, ends[1], source_ns)
        return moved

    def of_channels(self, target: str, source: str, time_ns: int | None = None) -> Array:
        """`transform` for two channels, even if frames have the same names."""
        if self._calibrated.joins(self._node(target), self._node(source)):
            return self._calibrated.transform(self._node(target), self._node(source))
        return self.tree.transform(self._node(target), self._node(source), time_ns)
