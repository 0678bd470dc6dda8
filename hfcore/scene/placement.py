"""Where each sensor is in the scene.

Scene coordinates are those of the fixed frame, moved to an anchor and turned about z to its
heading. A view that follows the rig takes the rig as its anchor at every moment. The anchor also
keeps the coordinates small enough for float32.
"""

from __future__ import annotations

from copy import copy

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.geometry.rigid import rigid_matrix
from hfcore.geometry.transform_tree import MovingEdge, is_rigid
from hfcore.model.coordinates import Coordinates
from hfcore.model.frame_data import FrameData
from hfcore.timing.units import Array

_OPTICAL_FROM_UPRIGHT = rigid_matrix([0, -1, 0, 0, 0, -1, 1, 0, 0])
"""A camera looks along z, with y down. The scene looks along x, with z up."""


class Placement:
    """`lead` is the channel that the scene is about. Without a choice, its root is fixed."""

    def __init__(self, frame: FrameData, lead: str, fixed_frame_id: str = "") -> None:
        self._channels = frame.channels
        self.coordinates = Coordinates(frame)
        self.tree = self.coordinates.tree
        self.lead = lead
        self._lead_node = self.coordinates.node(lead)
        if self.tree.joins(fixed_frame_id, self._lead_node):
            self.fixed_frame_id = fixed_frame_id
        elif self._lead_node in self.tree:
            self.fixed_frame_id = self.coordinates.root(lead)
        else:
            self.fixed_frame_id = self._lead_node
        self.rig_edge: MovingEdge | None = None
        """The edge that moves the rig."""
        self.rig_frame_id = self._lead_node
        """The highest frame that is rigidly joined to the lead."""
        if self._lead_node in self.tree:
            for edge, upward in self.tree.route(self.coordinates.root(lead), self._lead_node):
                if isinstance(edge, MovingEdge) and not is_rigid(edge):
                    self.rig_edge = edge
                    break
                self.rig_frame_id = edge.parent if upward else edge.child

    def on_rig(self) -> Placement:
        """The same scene with the rig as its fixed frame, which needs no poses."""
        other = copy(self)
        other.fixed_frame_id = self.rig_frame_id
        return other

    def is_linked(self, name: str) -> bool:
        return name == self.lead or self.coordinates.joins(name, self.lead)

    def fixed_from_frame(self, frame_id: str, time_ns: int) -> Array | None:
        if frame_id == self.fixed_frame_id:
            return np.eye(4)
        try:
            return self.tree.transform(self.fixed_frame_id, frame_id, time_ns)
        except HyperframeError:
            return None

    def fixed_from_channel(self, name: str, time_ns: int) -> Array | None:
        return self.fixed_from_frame(self.coordinates.node(name), time_ns)

    def _is_optical(self, frame_id: str, time_ns: int) -> bool:
        if "optical" in frame_id.lower():
            return True
        if self._channels[self.lead].kind != "image":
            return False
        if frame_id == self._lead_node:
            return True
        try:
            frame_from_camera = self.tree.transform(frame_id, self._lead_node, time_ns)
        except HyperframeError:
            return False
        return bool(np.trace(frame_from_camera[:3, :3]) > 2.5)

    def anchor(self, time_ns: int) -> Array | None:
        """The matrix `fixed_from_scene` that puts the lead at the origin, with the rig along x."""
        lead = self.fixed_from_frame(self._lead_node, time_ns)
        rig = self.fixed_from_frame(self.rig_frame_id, time_ns)
        if lead is None or rig is None:
            return None
        rigid = self.fixed_frame_id == self._lead_node or all(
            is_rigid(edge) for edge, _ in self.tree.route(self.fixed_frame_id, self._lead_node)
        )
        if rigid and self._is_optical(self.fixed_frame_id, time_ns):
            return rigid_matrix(_OPTICAL_FROM_UPRIGHT[:3, :3], lead[:3, 3])
        ahead = rig[:3, 2 if self._is_optical(self.rig_frame_id, time_ns) else 0]
        half_turn = np.arctan2(ahead[1], ahead[0]) / 2
        return rigid_matrix([0, 0, np.sin(half_turn), np.cos(half_turn)], lead[:3, 3])
