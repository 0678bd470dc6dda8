"""Scans, images, calibration and labels in the layout of KITTI's object benchmark."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.exporters.base import AlignedFormat, Job
from hfcore.exporters.image_files import image_file
from hfcore.exporters.kitti_objects import FrameCamera, label_lines
from hfcore.exporters.losses import conversion_notes
from hfcore.exporters.plan import Needs, Plan
from hfcore.exporters.rows import Columns, frame_rows, write_rows
from hfcore.exporters.scans import Losses, Rig, RowLabels, note_unwritten, scan_values
from hfcore.geometry.lens import Lens
from hfcore.geometry.rigid import rigid_matrix
from hfcore.labelformats.kitti import CAMERAS, MANIFEST_KEY
from hfcore.labelformats.kitti_calibration import (
    FROM_IMU,
    FROM_LIDAR,
    PROJECTIONS,
    RECTIFICATION,
    KittiCalibration,
    calibration_in,
)
from hfcore.labelformats.kitti_lines import class_words
from hfcore.labelformats.scan_labels import frame_numbers
from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.calibration import lens_of
from hfcore.model.cuboid_projection import CameraView
from hfcore.model.frame_data import main_channel
from hfcore.timing.units import Array

_FOLDERS = {"velodyne": ".bin", "calib": ".txt", "label_2": ".txt", "image_2": ".png"}
_MOST_TILT_RAD = 0.05
"""KITTI's cuboids are upright in the camera's frame. Its own camera leans by 0.02 rad."""
_ROUNDING = 1e-9


def _camera_of(job: Job, rig: Rig) -> str | None:
    """KITTI has one camera: the target, or else the main one of those that are calibrated."""
    cameras = {name: rig.piece.frame.channels[name] for name in rig.calibrated("image")}
    named = [name for name in (job.recipe.target, *CAMERAS) if isinstance(name, str)]
    return next((name for name in named if name in cameras), None) or main_channel(cameras)


def _framed(rectified_from_lidar: Array) -> KittiCalibration:
    return KittiCalibration({RECTIFICATION: np.eye(3), FROM_LIDAR: rectified_from_lidar[:3]})


def _level_frame(lidar_from_camera: Array | None) -> KittiCalibration:
    """A frame at the camera that looks its way, but is upright as the lidar is."""
    x, y = (1, 0) if lidar_from_camera is None else lidar_from_camera[:2, 2]
    cos, sin = np.cos(np.arctan2(y, x)), np.sin(np.arctan2(y, x))
    origin = (0, 0, 0) if lidar_from_camera is None else lidar_from_camera[:3, 3]
    return _framed(np.linalg.inv(rigid_matrix([[sin, 0, cos], [-cos, 0, sin], [0, -1, 0]], origin)))


class _Writer:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.losses = Losses()
        self.words = class_words(job.classes)
        self.stems: dict[str, list[str]] = {"train": [], "val": []}
        self.renumbered: dict[str, dict[str, int]] = {}
        self._numbers = count()

    def _calibration(
        self, rig: Rig, camera: str | None, row: int
    ) -> tuple[KittiCalibration, FrameCamera | None]:
        """Labels stay in the frame that they came in, if the recording is KITTI's."""
        own = calibration_in(rig.piece.frame.channels[rig.lidar], row)
        mount = rig.lidar_from(camera, row) if camera else None
        base = own or (_level_frame(None) if mount is None else _framed(np.linalg.inv(mount)))
        if base.tilt_rad > _MOST_TILT_RAD:
            base = _level_frame(np.linalg.inv(base.rectified_from_lidar))
            self.losses["The camera is tilted, so P2 also turns the labels of {}.", "frame"] += 1
        matrices, view = dict(base.matrices), None
        if camera and mount is not None:
            intrinsics, size = rig.intrinsic_matrix(camera, row), rig.piece.sizes[camera][row]
            from_lidar = np.linalg.inv(mount)
            projection = intrinsics @ (from_lidar @ np.linalg.inv(base.rectified_from_lidar))[:3]
            matrices["P2"] = np.where(np.abs(projection) < _ROUNDING, 0, projection)
            lens = lens_of(rig.piece.frame.channels[camera], row)
            assert lens is not None
            view = FrameCamera(CameraView(lens, (int(size[0]), int(size[1]))), from_lidar)
            if lens.distorts:
                text = "KITTI has no place for lens distortion, so P2 is only roughly right for {}."
                self.losses[text, "image"] += 1
        elif "P2" in matrices:
            view = _absent_camera(base)
        else:
            self.losses["Without a calibrated camera, P0 to P3 are stand-ins in {}.", "frame"] += 1
        usual = dict.fromkeys(PROJECTIONS, matrices.get("P2", np.eye(4)[:3]))
        return KittiCalibration(usual | {FROM_IMU: np.eye(4)[:3]} | matrices), view

    def _file(self, folder: str, stem: str, data: bytes) -> str:
        path = self.job.out / "training" / folder / f"{stem}{_FOLDERS[folder]}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path.relative_to(self.job.out).as_posix()

    def piece(self, rig: Rig) -> Columns:
        job, piece, lidar = self.job, rig.piece, rig.lidar
        camera = _camera_of(job, rig)
        cuboids, boxes = RowLabels(piece, lidar, CUBOID), RowLabels(piece, camera, BOX)
        numbers = frame_numbers(piece.source.channels[lidar])
        files: dict[str, list[str | None]] = {n: [None] * len(piece) for n in (lidar, camera) if n}
        for row in rig.rows:
            number = numbers[rig.source_row(lidar, row)]
            stem = f"{number if len(job.pieces) == 1 else next(self._numbers):06}"
            if len(job.pieces) > 1:
                self.renumbered.setdefault(piece.name, {})[stem] = number
            self.stems["val" if piece.validation[row] else "train"].append(stem)
            points = scan_values(job, lidar, piece.frame.channels[lidar], row, ["intensity"])
            files[lidar][row] = self._file("velodyne", stem, points.tobytes())
            drawn = []
            if camera and rig.lidar_from(camera, row) is not None:
                image = image_file(piece.frame.channels[camera], row, (".png",))[0]
                files[camera][row] = self._file("image_2", stem, image)
                drawn = boxes.on(row)
            elif camera:
                self.losses["There is no calibrated image for {}.", "scan"] += 1
            calibration, view = self._calibration(rig, camera, row)
            self._file("calib", stem, calibration.text().encode())
            shown = cuboids.on(row)
            if unlisted := {item.label for item in (*shown, *drawn)} - self.words.keys():
                self.words = class_words([*self.words, *sorted(unlisted)])
            lines = label_lines(shown, drawn, calibration, view, self.words, self.losses)
            self._file("label_2", stem, lines.encode("utf-8", "replace"))
            job.tick(1)
        written = lidar, camera, cuboids.name, boxes.name
        note_unwritten(job, rig, written, "this format holds one lidar and one camera")
        return frame_rows(job, piece, files)


def _absent_camera(calibration: KittiCalibration) -> FrameCamera | None:
    """The camera that KITTI's calibration describes, for a drive that was saved without it."""
    try:
        intrinsics, from_lidar = calibration.camera(2)
    except HyperframeError:
        return None
    if calibration.image_size is None:
        return None
    lens = Lens(tuple(intrinsics), calibration.image_size, (0.0,) * 8, False)
    return FrameCamera(CameraView(lens, calibration.image_size), from_lidar)


def _write(job: Job) -> None:
    job.out.mkdir()
    writer = _Writer(job)
    write_rows(job.out, job.recipe.table, [writer.piece(Rig(piece)) for piece in job.pieces])
    (job.out / "ImageSets").mkdir()
    sets = writer.stems | {"trainval": sorted([*writer.stems["train"], *writer.stems["val"]])}
    for name, stems in sets.items():
        lines = "".join(f"{stem}\n" for stem in stems)
        (job.out / "ImageSets" / f"{name}.txt").write_bytes(lines.encode())
    respelled = {word: name for name, word in writer.words.items() if word != name}
    job.manifest[MANIFEST_KEY] = {"classes": respelled, "frames": writer.renumbered}
    if respelled:
        listed = ", ".join(f"{name!r} as {word}" for word, name in respelled.items())
        job.notes.append(f"A KITTI class is one word, so this writes {listed}.")
    writer.losses.note(job)
    job.notes += conversion_notes(piece.frame for piece in job.pieces)


def _warnings(plans: Sequence[Plan]) -> list[str]:
    tracks = (track for plan in plans for track in plan.frame.context.edits.tracks.values())
    if all(track.single for track in tracks):
        return []
    return ["To keep the track ids, export as nuScenes."]


FORMAT = AlignedFormat(
    "KITTI object",
    _write,
    Needs(cuboids=True, kinds=("points", "image")),
    settings=("size", "unreviewed", "table", "bookkeeping"),
    holds_calibration=True,
    holds_boxes=True,
    warnings=_warnings,
)
