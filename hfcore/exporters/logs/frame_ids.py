"""A recording's coordinate frames as ROS has them: one tree, in which each has one parent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hfcore.geometry.rigid import pose_row, rigid_matrix
from hfcore.geometry.transform_tree import Edge, MovingEdge, is_rigid, parent_from_child
from hfcore.model.calibration import rig_from
from hfcore.model.frame import Hyperframe
from hfcore.model.recording_tree import RecordingTree, own_frame_id
from hfcore.timing.units import Array


@dataclass(frozen=True, eq=False)
class RosEdge:
    parent: str
    child: str
    poses: Array
    """Rows of x, y, z, qx, qy, qz, qw."""
    times_ns: Array | None = None
    """`None` for a static edge, which has one pose."""
    source: str = ""
    """The channel whose times those are."""


def _poses(matrices: list[Array], inverted: bool) -> Array:
    return np.array([pose_row(np.linalg.inv(m) if inverted else m) for m in matrices])


class RosFrames:
    def __init__(self, frame: Hyperframe) -> None:
        recorded = {n: c for n, c in frame.channels.items() if not c.layout.derived}
        self._recording = recording = RecordingTree(frame._derive(recorded))
        self.channels = frame.channels | recording.channels
        """Those with poses are whole, even in a view."""
        self._names: dict[str, str] = {}
        """Where a channel only stands for a frame that has a name of its own, that name."""
        for name, channel in recording.channels.items():
            node, own = recording.node(name), own_frame_id(channel)
            if own and not self._are_apart(own, node):
                self._names[node] = own

    def _are_apart(self, first: str, second: str) -> bool:
        tree = self._recording.tree
        if not tree.joins(first, second):
            return False
        if not all(is_rigid(edge) for edge, _ in tree.route(first, second)):
            return True
        return not np.allclose(tree.transform(first, second, 0), np.eye(4))

    def _name(self, node: str) -> str:
        return self._names.get(node, node).lstrip("/")

    def frame_id(self, channel: str) -> str:
        if channel not in self._recording.channels:
            return own_frame_id(self.channels[channel])
        return self._name(self._recording.node(channel))

    def _edge(self, edge: Edge, inverted: bool) -> RosEdge:
        parent, child = (edge.child, edge.parent) if inverted else (edge.parent, edge.child)
        ends = self._name(parent), self._name(child)
        if isinstance(edge, MovingEdge) and not edge.constant:
            trajectory = edge.read()
            poses = trajectory.poses
            if inverted:
                poses = _poses([rigid_matrix(pose[3:], pose[:3]) for pose in poses], True)
            return RosEdge(*ends, poses, trajectory.times_ns, edge.source)
        if not isinstance(edge, MovingEdge) and edge.at:
            channels = self._recording.channels
            name = next(n for n in channels if self._recording.node(n) == edge.child)
            sensor = channels[name]
            mounts = {
                row: found[1] for row in range(len(sensor)) if (found := rig_from(sensor, row))
            }
            poses = _poses(list(mounts.values()), inverted)
            return RosEdge(*ends, poses, sensor.timestamps_ns[list(mounts)], name)
        return RosEdge(*ends, _poses([parent_from_child(edge, None)], inverted))

    def edges(self) -> Iterator[RosEdge]:
        """An edge that points towards the root, as from a rig to its pose sensor, is inverted."""
        tree = self._recording.tree
        placed: set[str] = set()
        for node in tree.frame_ids:
            if self._name(node) in placed:
                continue
            root = tree.root_of(node)
            placed.add(self._name(root))
            for child, route in tree.below(root):
                if self._name(child) not in placed:
                    placed.add(self._name(child))
                    yield self._edge(*route[-1])
