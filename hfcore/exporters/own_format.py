"""The export format that gives a recording back in the form that it came in."""

from __future__ import annotations

from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.tracks import DRAWN
from hfcore.model.frame import Hyperframe

_BY_SOURCE = {
    "MCAP": "mcap",
    "ROS 1 bag": "rosbag1",
    "ROS 2 bag": "rosbag2",
    "EuRoC": "euroc",
    "LeRobot v2": "lerobot2",
    "LeRobot v3": "lerobot",
    "KITTI object": "kitti",
    "nuScenes": "nuscenes",
}
_OURS = (".hframe", ".h5", ".hdf5", ".zarr")


def own_format(frame: Hyperframe) -> str | None:
    """`None` if no export format is the source's own."""
    source = str(frame.metadata.get("format", ""))
    paths, episode = frame.context.paths, frame.context.episode or ""
    if source == "Zarr" and episode.startswith("episode_") and "action" in frame.channels:
        return "diffusion-policy"
    if source == "HDF5" and episode.startswith("demo_"):
        return "robomimic"
    # Our layouts keep the metadata of the recording that they were made from.
    if paths and paths[0].suffix.lower() in _OURS:
        return None
    return _BY_SOURCE.get(source.partition(".")[0])


def usual_format(frame: Hyperframe) -> str:
    """The format that is offered first: the source's own, or else one that holds its labels."""
    if own := own_format(frame):
        return own
    tracks = frame.context.edits.tracks.values()
    boxes = (track for track in tracks if track.type != CUBOID and not track.projected_from)
    has_drawn_boxes = any((track.keys["origin"] == DRAWN).any() for track in boxes)
    if not has_drawn_boxes and any(track.type == CUBOID for track in tracks):
        return "kitti"
    return "coco" if tracks else "hframe"
