"""A nuScenes scene's annotations, moved from the global frame into the lidar's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.labelformats.attributes import OCCLUDED_VISIBILITY, VISIBILITY_LEVEL
from hfcore.labelformats.rotations import cuboid_angles
from hfcore.labelformats.scan_labels import NO_SCAN, Annotation
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.readers.bundled_labels import BAD_CALIBRATION, BAD_LABELS, BundledLabels
from hfcore.readers.labelled.nuscenes_tables import SampleAnnotation, SampleData, Tables
from hfcore.timing.units import Array

_TABLE = "sample_annotation"


def _attributes(tables: Tables, record: SampleAnnotation) -> dict[str, Any]:
    """nuScenes' attributes are flags. Those that we export also keep their own key and value."""
    attributes = {}
    if not isinstance(record.attribute_tokens, list | None):
        raise tables.fault(_TABLE, record.token, 'has no list of "attribute_tokens"')
    for token in record.attribute_tokens or ():
        found = tables.get("attribute", token)
        attributes[str(found.get("key", found.get("name")))] = found.get("value", True)
    if record.visibility_token not in (None, ""):
        level = tables.get("visibility", record.visibility_token).get("level")
        attributes[VISIBILITY_LEVEL] = str(level)
    return attributes


def _annotation(tables: Tables, record: SampleAnnotation, row: int) -> Annotation:
    """Its geometry is still the pose in the global frame, and then length, width and height."""
    pose = tables.pose(_TABLE, record.token, record.translation, record.rotation)
    size = tables.numbers(_TABLE, record.token, "size", record.size, 3)[[1, 0, 2]]
    if size.min() <= 0:
        raise tables.fault(_TABLE, record.token, 'has a "size" that is not above zero')
    instance = tables.find("instance", record.instance_token)
    label = record.category_name
    if instance or not label:
        instance = tables.get("instance", record.instance_token)
        label = tables.get("category", instance.get("category_token")).get("name")
        if not label:
            raise tables.fault("category", instance.get("category_token"), 'has no "name"')
    track = None if instance and instance.get("single") else str(record.instance_token)
    attributes = _attributes(tables, record)
    occluded = attributes.get(VISIBILITY_LEVEL) in OCCLUDED_VISIBILITY
    return Annotation(row, [*pose, *size], str(label), track, occluded, attributes)


def _in_scan(annotations: list[Annotation], world_from_scan: Array) -> list[Annotation]:
    from scipy.spatial.transform import Rotation

    rows = np.array([annotation.geometry for annotation in annotations])
    turn, shift = world_from_scan[:3, :3], world_from_scan[:3, 3]
    angles = cuboid_angles(turn.T @ Rotation.from_quat(rows[:, 3:7]).as_matrix())
    geometry = np.hstack([(rows[:, :3] - shift) @ turn, rows[:, 7:], angles])
    return [a._replace(geometry=row) for a, row in zip(annotations, geometry.tolist(), strict=True)]


def add_labels(
    labels: BundledLabels,
    tables: Tables,
    scene: dict[str, Any],
    lidar: str | None,
    scans: Sequence[SampleData],
    world_from_sensor: Callable[[SampleData], Array],
) -> None:
    """The cuboids lie on the lidar's keyframes, and are interpolated over the scans between."""
    if _TABLE in tables.faults and tables.file(_TABLE).exists():
        with labels.attempt(BAD_LABELS):
            raise HyperframeError(str(tables.faults[_TABLE]))
    rows = {str(scan.sample_token): row for row, scan in enumerate(scans) if scan.is_key_frame}
    by_row: dict[int, list[SampleAnnotation]] = {row: [] for row in rows.values()}
    for record in tables.annotations_of(scene):
        if str(record.sample_token) in rows:
            by_row[rows[str(record.sample_token)]].append(record)
        else:
            labels.skipped[NO_SCAN] += 1
    if lidar is None or not tables.has_annotations:
        return
    placed: list[tuple[int, Annotation]] = []
    complete = []
    for row, records in by_row.items():
        read, moved = [], []
        for record in records:
            with labels.attempt(BAD_LABELS):
                read.append(_annotation(tables, record, row))
        if read:
            with labels.attempt(BAD_CALIBRATION):
                moved = _in_scan(read, world_from_sensor(scans[row]))
        labels.skipped["cuboids on scans without a pose or calibration"] += len(read) - len(moved)
        placed += [(row, annotation) for annotation in moved]
        if len(moved) == len(records):
            complete.append(row)
    labels.add_on_rows(lidar, CUBOID, placed, complete, np.array(sorted(by_row)))
