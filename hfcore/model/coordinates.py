"""Transforms between a recording's coordinate frames and channels, asked for by name."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from hfcore.errors import HyperframeError, one_of
from hfcore.geometry.transform_tree import MovingEdge, TransformTree, is_rigid, parent_from_child
from hfcore.model.frame_data import FrameData
from hfcore.model.recording_tree import WORLD, RecordingTree, own_frame_id
from hfcore.timing.units import Array

_ODOMETRY = "odom"
"""By ROS's convention (REP 105) this frame never jumps, while `map` does."""


class Coordinates:
    def __init__(self, frame: FrameData) -> None:
        self._recording = RecordingTree(frame)
        self._roots: dict[str, str] = {}

    @cached_property
    def _world(self) -> str | None:
        """The root above the moving frames. Of several, the one with most cameras and lidars."""
        tree = self._recording.tree
        if WORLD in tree:
            return WORLD
        seeing = [n for n, c in self._recording.channels.items() if c.kind in ("image", "points")]

        def rank(frame_id: str) -> tuple[int, int]:
            cameras_and_lidars = sum(
                tree.joins(frame_id, self._recording.node(name)) for name in seeing
            )
            return cameras_and_lidars, sum(tree.joins(frame_id, other) for other in tree.frame_ids)

        parents = tree.moving_parents()
        return tree.root_of(max(parents, key=rank)) if parents else None

    @property
    def tree(self) -> TransformTree:
        return self._recording.tree

    @property
    def pose_edges(self) -> list[MovingEdge]:
        """The edge of each pose channel, whether or not it is what moves the rig."""
        return list(self._recording.pose_edges())

    def node(self, name: str) -> str:
        """A channel's place in the tree."""
        return self._recording.node(name)

    @property
    def frame_ids(self) -> list[str]:
        """Without the names of channels that only stand for a frame which has a name of its own."""
        tree = self._recording.tree
        aliases = {
            self._recording.node(name)
            for name, channel in self._recording.channels.items()
            if own_frame_id(channel)
        }
        return sorted(set(tree.frame_ids) - aliases)

    def _resolved(self, name: str) -> str:
        if name in self._recording.tree:
            return name
        if name in self._recording.channels:
            return self._recording.meant(name)
        if name == WORLD and self._world:
            return self._world
        if name == WORLD:
            raise HyperframeError(
                'There is no "world" frame: the recording has no poses and no moving transforms.',
                code="no_link",
            )
        one_of("coordinate frame", name, self.frame_ids)
        raise AssertionError

    def transform(self, target: str, source: str, time_ns: int | None = None) -> Array:
        """The matrix `target_from_source`."""
        ends = self._recording.meant(target), self._recording.meant(source)
        if self._recording.calibrated.joins(*ends):
            return self._recording.calibrated.transform(*ends, time_ns)
        if any(
            self._is_slashed(name) and name not in self._recording.channels
            for name in (target, source)
        ):
            # This is ROS 1's spelling of frames, so "/odom" means the frame and not the topic.
            target, source = (n[1:] if self._is_slashed(n) else n for n in (target, source))
        return self._between_nodes(self._resolved(target), self._resolved(source), time_ns)

    def _is_slashed(self, name: str) -> bool:
        return name.startswith("/") and name[1:] in self._recording.tree

    def _between_nodes(self, target: str, source: str, time_ns: int | None) -> Array:
        """A pose channel's own poses say where it is, even if others move its rig."""
        if target == source:
            return np.eye(4)
        tree, own_edges = self._recording.tree, self._recording.own_edges
        if all(is_rigid(edge) for edge, _ in tree.route(target, source)):
            return tree.transform(target, source, time_ns)
        first, last = own_edges.get(source), own_edges.get(target)
        matrix = tree.transform(
            last.parent if last else target, first.parent if first else source, time_ns
        )
        if first:
            matrix = matrix @ parent_from_child(first, time_ns)
        if last:
            matrix = np.linalg.inv(parent_from_child(last, time_ns)) @ matrix
        return matrix

    def joins(self, first: str, second: str) -> bool:
        """Whether any transform leads from one channel to the other."""
        return self._recording.tree.joins(self._recording.node(first), self._recording.node(second))

    def moves(self, name: str) -> bool:
        """Whether poses or moving transforms say where a channel is."""
        tree, node = self._recording.tree, self._recording.node(name)
        return node in tree and not all(is_rigid(e) for e, _ in tree.route(self.root(name), node))

    def is_fixed(self, name: str) -> bool:
        """Whether a channel's frame is rigidly joined to the world, as a map's is."""
        in_world = self._world and self.tree.joins(self._world, self.node(name))
        return bool(in_world) and not self.moves(name)

    def root(self, name: str) -> str:
        """The top of the frames that a channel is joined to."""
        if name not in self._roots:
            tree, node = self._recording.tree, self._recording.node(name)
            if self._world and tree.joins(self._world, node):
                self._roots[name] = self._world
            else:
                self._roots[name] = tree.root_of(node)
        return self._roots[name]

    def in_world(self, name: str, time_ns: int) -> Array:
        """The matrix from a channel's frame to its `root`."""
        return self._recording.tree.transform(self.root(name), self._recording.node(name), time_ns)

    def between(self, target: str, target_ns: int, source: str, source_ns: int) -> Array | None:
        """From one channel's frame at its time to another's at another time, by the poses.

        It is `None` where no poses say how either of the two moved.
        """
        tree = self._recording.tree
        ends = self._recording.node(target), self._recording.node(source)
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
        ends = self._recording.node(target), self._recording.node(source)
        if self._recording.calibrated.joins(*ends):
            return self._recording.calibrated.transform(*ends, time_ns)
        return self._recording.tree.transform(*ends, time_ns)
