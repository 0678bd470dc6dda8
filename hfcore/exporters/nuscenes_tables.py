"""nuScenes' thirteen tables, filled record by record."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.geometry import cuboid
from hfcore.labelformats.attributes import OCCLUDED_VISIBILITY, VISIBILITY_LEVEL
from hfcore.labelformats.rotations import pose_record
from hfcore.labelformats.scan_labels import Annotation
from hfcore.model import imaging
from hfcore.timing.units import Array

VERSION = "v1.0-trainval"
Record = dict[str, Any]
_TABLES = (
    "attribute", "calibrated_sensor", "category", "ego_pose", "instance", "log", "map", "sample",
    "sample_annotation", "sample_data", "scene", "sensor", "visibility",
)  # fmt: skip
_VISIBILITY_TOKENS = {"v0-40": "1", "v40-60": "2", "v60-80": "3", "v80-100": "4"}
_OCCLUDED_TOKEN = "2"
_MAP = "maps/blank.png"
"""The devkit refuses a log without a map."""


def link(records: Sequence[Record]) -> None:
    """Set `prev` and `next` of records that follow each other in time."""
    for record in records:
        record |= {"prev": "", "next": ""}
    for first, second in pairwise(records):
        first["next"], second["prev"] = second["token"], first["token"]


class Tables:
    def __init__(self) -> None:
        self._tables: dict[str, dict[str, Record]] = {name: {} for name in _TABLES}
        for level, token in _VISIBILITY_TOKENS.items():
            self.add("visibility", level, level=level, description="")["token"] = token

    def add(self, table: str, identity: object, /, **fields: Any) -> Record:
        """The record with this identity, which is added if it is new. Its token follows from it."""
        text = json.dumps([table, identity])
        token = hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
        return self._tables[table].setdefault(token, {"token": token, **fields})

    def category(self, name: str) -> Record:
        index = len(self._tables["category"])
        return self.add("category", name, name=name, description="", index=index)

    def _attribute(self, key: str, value: Any) -> Record:
        """nuScenes' attributes are names alone, so a value becomes a part of the name."""
        if value is True:
            return self.add("attribute", key, name=key, description="")
        name = f"{key}.{value if isinstance(value, str) else json.dumps(value)}"
        return self.add("attribute", [key, value], name=name, description="", key=key, value=value)

    def annotation(
        self, identity: object, item: Annotation, world_from_scan: Array, points: Array
    ) -> Record:
        """A record without its sample and its instance."""
        geometry = np.array(item.geometry)
        attributes = dict(item.attributes)
        level = str(attributes.pop(VISIBILITY_LEVEL, ""))
        # An imported level holds until the user changes whether the object is occluded.
        holds = level in _VISIBILITY_TOKENS and (level in OCCLUDED_VISIBILITY) == item.occluded
        unknown = _OCCLUDED_TOKEN if item.occluded else ""
        return self.add(
            "sample_annotation",
            identity,
            visibility_token=_VISIBILITY_TOKENS[level] if holds else unknown,
            attribute_tokens=[self._attribute(*pair)["token"] for pair in attributes.items()],
            size=geometry[[4, 3, 5]].tolist(),
            num_lidar_pts=len(cuboid.rows_inside(geometry, points)),
            num_radar_pts=0,
            **pose_record(world_from_scan @ cuboid.pose(geometry)),
        )

    def instance(self, item: Annotation, annotations: Sequence[Record]) -> None:
        link(annotations)
        instance = self.add(
            "instance",
            annotations[0]["token"],
            category_token=self.category(item.label)["token"],
            nbr_annotations=len(annotations),
            first_annotation_token=annotations[0]["token"],
            last_annotation_token=annotations[-1]["token"],
            **({"single": True} if item.track is None else {}),
        )
        for record in annotations:
            record["instance_token"] = instance["token"]

    def write(self, root: Path, splits: dict[str, list[str]]) -> None:
        logs = list(self._tables["log"])
        self.add("map", _MAP, category="semantic_prior", filename=_MAP, log_tokens=logs)
        (root / _MAP).parent.mkdir()
        (root / _MAP).write_bytes(imaging.encode(np.zeros((8, 8), np.uint8), ".png"))
        (root / VERSION).mkdir()
        documents = {name: list(records.values()) for name, records in self._tables.items()}
        for name, document in {**documents, "splits": splits}.items():
            with (root / VERSION / f"{name}.json").open("w", encoding="ascii") as file:
                json.dump(document, file, indent=0)
