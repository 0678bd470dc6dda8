"""Gather what the scene shows at one moment."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from hfcore.errors import SampleError
from hfcore.geometry.rigid import rigid_matrix
from hfcore.model.calibration import lens_of
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors
from hfcore.motion.ego_motion import EgoMotion
from hfcore.scene import outlines
from hfcore.scene.colouring import is_current
from hfcore.scene.depth import has_points, is_depth_camera, points_of
from hfcore.scene.placement import Placement
from hfcore.scene.scans import Clipping, PlacedScan
from hfcore.timing.units import Array

MOST_POINTS = 2_000_000
"""Beyond this many, earlier scans are thinned, so that memory and drawing time stay bounded."""
_MOST_CLOUDS = 8
"""So many linked point clouds are shown before the user chooses."""
_FAR_M = 1000.0
"""Points this far from their frame's origin are in a map's coordinates."""


@dataclass(frozen=True)
class SceneRequest:
    lead: str
    rows: Mapping[str, int]
    """The current sample of the lead and of each channel that has points."""
    layers: Mapping[str, bool] = field(default_factory=dict)
    """The channels that the user has turned on or off."""
    fixed_frame_id: str = ""
    follow: bool = True
    scans: int = 1
    clipping: Clipping = field(default_factory=Clipping)
    all_axes: bool = False


@dataclass(frozen=True, eq=False)
class SceneContent:
    request: SceneRequest
    fixed_frame_id: str
    scene_from_fixed: Array
    moves: bool
    """Whether poses say how the rig moves."""
    scans: list[PlacedScan]
    layers: dict[str, bool]
    """Each channel that can be shown here, and whether it is."""
    frame_ids: list[str]
    """The frames that can be fixed."""
    cameras: list[str]
    """The cameras that can colour the points."""
    frusta: list[outlines.Frustum]
    axes: dict[str, Array]
    paths: list[outlines.Path]
    notes: list[str]
    problem: str
    """Why the lead's scan cannot be shown."""

    def current(self, channel: str) -> PlacedScan | None:
        return next((s for s in self.scans if s.channel == channel and s.age == 0), None)


def timing_of(frame: Hyperframe) -> tuple[object, ...]:
    """What the places of the sensors depend on. It is equal for frames that differ in labels."""
    edits = frame.context.edits
    samples = (id(channel.samples) for channel in sensors(frame.channels).values())
    return dict(edits.clocks), repr(edits.metadata), *samples


class SceneBuilder:
    """Keeps the scans of the last moment for the next. It is for one thread at a time."""

    def __init__(self) -> None:
        self._key: object = None
        self._placement: Placement | None = None
        self._ego_motions: dict[str, EgoMotion] = {}
        self._points: dict[tuple[str, int, int], Array] = {}
        self._anchor: tuple[str, Array] | None = None
        """The latest anchor, and the fixed frame that it lies in."""
        self._map_origin: Array | None = None

    def build(self, frame: Hyperframe, request: SceneRequest) -> SceneContent:
        key = timing_of(frame), request.lead, request.fixed_frame_id
        if key != self._key or self._placement is None:
            self._key = key
            self._placement = Placement(frame, request.lead, request.fixed_frame_id)
            self._ego_motions = {}
        placement, notes = self._placement, list[str]()
        time_ns = int(frame.channels[request.lead].timestamps_ns[request.rows[request.lead]])
        if placement.anchor(time_ns) is None:
            notes.append(f"no pose in {placement.fixed_frame_id} at this time")
            placement = placement.on_rig()
        layers = _layers(frame, placement, request)
        earlier_points, self._points = self._points, {}
        current, problem = self._read_current(frame, request, layers, earlier_points, notes)
        scene_from_fixed = np.linalg.inv(self._anchored(placement, request, time_ns, current))
        scans = []
        total = sum(len(points) for points in current.values()) * request.scans
        stride = max(math.ceil(total / MOST_POINTS), 1)
        for name, points in current.items():
            row = request.rows[name]
            pose = placement.fixed_from_channel(name, int(frame.channels[name].timestamps_ns[row]))
            if pose is None:
                notes.append(f"no transform to {name} at this time")
                continue
            scan = PlacedScan.of(name, row, 0, points, scene_from_fixed @ pose)
            earlier = self._earlier(frame, scan, request.scans, stride, earlier_points, notes)
            scans += [each.clipped(request.clipping) for each in (scan, *earlier)]
        if stride > 1 and request.scans > 1:
            notes.append(f"1 in {stride} points of earlier scans")
        cameras = {n: c for n, c in frame.channels.items() if c.kind == "image" and len(c)}
        linked = {name: camera for name, camera in cameras.items() if placement.is_linked(name)}
        named = placement.coordinates.frame_ids
        return SceneContent(
            request=request,
            fixed_frame_id=placement.fixed_frame_id,
            scene_from_fixed=scene_from_fixed,
            moves=placement.rig_edge is not None,
            scans=scans,
            layers=layers,
            frame_ids=[n for n in named if placement.tree.joins(n, placement.rig_frame_id)],
            cameras=[n for n, c in linked.items() if lens_of(c) and not is_depth_camera(c)],
            frusta=list(outlines.frusta(frame, placement, time_ns)),
            axes=outlines.frame_poses(placement, time_ns, request.all_axes),
            paths=list(outlines.paths(frame, placement, time_ns)),
            notes=list(dict.fromkeys(notes)),
            problem=problem,
        )

    def _read(
        self, frame: Hyperframe, key: tuple[str, int, int], known: dict[tuple[str, int, int], Array]
    ) -> Array:
        name, row, stride = key
        if key in known:
            points = known[key]
        else:
            whole = known.get((name, row, 1))
            points = points_of(frame.channels[name], row) if whole is None else whole
            if stride > 1:
                # Even steps would drop whole beams of a lidar that lists its points by column.
                points = points[np.random.default_rng(row).random(len(points)) < 1 / stride]
            # A copy of a memory map can be read without touching the disk.
            owner = points.base if isinstance(points.base, np.ndarray) else points
            points = points if owner.flags.owndata else np.array(points)
        self._points[key] = points
        return points

    def _read_current(
        self,
        frame: Hyperframe,
        request: SceneRequest,
        layers: dict[str, bool],
        known: dict[tuple[str, int, int], Array],
        notes: list[str],
    ) -> tuple[dict[str, Array], str]:
        time_ns = int(frame.channels[request.lead].timestamps_ns[request.rows[request.lead]])
        current, problem = {}, ""
        for name in [name for name, shown in layers.items() if shown]:
            row = request.rows[name]
            if not is_current(frame.channels[name], row, time_ns):
                notes.append(f"no scan of {name} at this time")
                continue
            try:
                current[name] = self._read(frame, (name, row, 1), known)
            except SampleError as error:
                notes.append(f"the scan of {name} is unreadable")
                problem = str(error) if name == request.lead else problem
        notes += [
            f"no transform links {name} to {request.lead}"
            for name, shown in request.layers.items()
            if shown and name in request.rows and name not in layers
        ]
        return current, problem

    def _anchored(
        self, placement: Placement, request: SceneRequest, time_ns: int, current: dict[str, Array]
    ) -> Array:
        """The matrix `fixed_from_scene`. A view that does not follow keeps the latest one."""
        frame_id = placement.fixed_frame_id
        if not request.follow and self._anchor and self._anchor[0] == frame_id:
            return self._anchor[1]
        anchor = placement.anchor(time_ns)
        anchor = np.eye(4) if anchor is None else anchor
        points = current.get(request.lead, np.zeros((0, 3)))
        if self._map_origin is None and len(points):
            middle = np.nan_to_num(np.median(points[:: len(points) // 100 + 1, :3], axis=0))
            self._map_origin = middle if np.linalg.norm(middle) > _FAR_M else np.zeros(3)
        lead = placement.fixed_from_channel(request.lead, time_ns)
        if self._map_origin is not None and lead is not None:
            anchor = rigid_matrix(anchor[:3, :3], lead[:3, :3] @ self._map_origin + lead[:3, 3])
        if request.follow or self._anchor is None or placement is self._placement:
            self._anchor = frame_id, anchor
        return anchor

    def _earlier(
        self,
        frame: Hyperframe,
        scan: PlacedScan,
        count: int,
        stride: int,
        known: dict[tuple[str, int, int], Array],
        notes: list[str],
    ) -> Iterator[PlacedScan]:
        """The scans before one, each moved by the ego-motion since."""
        name, channel = scan.channel, frame.channels[scan.channel]
        if count == 1:
            return
        if name not in self._ego_motions:
            self._ego_motions[name] = EgoMotion(frame, name)
        ego_motion = self._ego_motions[name]
        matrix = scan.scene_from_scan
        for row in range(scan.row - 1, max(scan.row - count, -1), -1):
            step = ego_motion.poses.between(row + 1, row)
            if step is None and channel.kind == "points":
                step = ego_motion.between(row + 1, row)
                notes += [] if step is None else ["by lidar odometry"]
            if step is None:
                notes.append(f"no ego-motion for earlier scans of {name}")
                return
            matrix = matrix @ step
            try:
                points = self._read(frame, (name, row, stride), known)
            except SampleError:
                notes.append(f"an earlier scan of {name} is unreadable")
                continue
            yield PlacedScan.of(name, row, scan.row - row, points, matrix)


def _layers(frame: Hyperframe, placement: Placement, request: SceneRequest) -> dict[str, bool]:
    """Point clouds are shown unless they are turned off, and other depth images if turned on."""
    names = [name for name in request.rows if has_points(frame.channels[name])]
    names = sorted(filter(placement.is_linked, names), key=lambda name: name != request.lead)
    clouds = [name for name in names if frame.channels[name].kind == "points"][:_MOST_CLOUDS]
    return {name: request.layers.get(name, name in (request.lead, *clouds)) for name in names}
