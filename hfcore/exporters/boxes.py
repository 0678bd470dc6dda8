"""Images with their boxes, as COCO, YOLO, MOT or CVAT."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from hfcore.exporters.base import AlignedFormat, Job
from hfcore.exporters.pieces import Piece, image_file
from hfcore.exporters.plan import Needs, boxes_of
from hfcore.exporters.rows import frame_rows, write_rows
from hfcore.labelformats import coco, cvat, mot, yolo
from hfcore.labelformats.base import SOURCE_NAMES, LabelledImage
from hfcore.model.annotations.box import BOX
from hfcore.storage.files import safe_names
from hfcore.timing.units import SECOND, Array


@dataclass(frozen=True)
class Sequence:
    """One camera's images in one episode and split."""

    name: str
    """Unique within its split."""
    split: str
    rate: float
    images: list[LabelledImage]


ImagePath = Callable[[Sequence, int], str]
"""Gives the path, without a suffix, of a sequence's next image, from its index in the source."""


def _boxes(piece: Piece, camera: str, row: int) -> Array:
    name = boxes_of(piece.frame, camera)
    found = piece.frame.channels[name][row] if name else None
    if found is None:
        return np.zeros(0, BOX.record_dtype(1))
    # A source's own boxes may lack some fields.
    length = found.dtype["label"].itemsize if "label" in found.dtype.names else 6
    boxes = np.array(
        [(0, 0, 0, 0, -1, "object", "imported", False)] * len(found), BOX.record_dtype(length)
    )
    for field in set(found.dtype.names) & set(boxes.dtype.names or ()):
        boxes[field] = found[field]
    return boxes


def _sequences(
    job: Job, image_path: ImagePath, suffixes: tuple[str, ...] = (".png", ".jpg")
) -> Iterator[Sequence]:
    """Write the images and the table of frames. Yield each sequence once it is on disk."""
    job.out.mkdir()
    pairs = [(piece, camera) for piece in job.pieces for camera in piece.usable]
    names = safe_names([f"{piece.name}/{camera}" for piece, camera in pairs], readable=True)
    parts = []
    for piece in job.pieces:
        files: dict[str, list[str | None]] = {
            camera: [None] * len(piece) for camera in piece.usable
        }
        tracks = piece.frame.context.edits.tracks.values()
        attributes = {track.id: track.attributes for track in tracks if track.attributes}
        for camera, usable in piece.usable.items():
            channel, name = piece.frame.channels[camera], names[f"{piece.name}/{camera}"]
            for split, wanted in (("train", ~piece.validation), ("val", piece.validation)):
                # An image that serves several frames is written once.
                period = max(
                    piece.period_ns, piece.source.channels[camera].timebase.cadence.period_ns
                )
                sequence = Sequence(name, split, SECOND / (period or SECOND), [])
                for row in np.flatnonzero(usable & wanted).tolist():
                    data, suffix = image_file(channel, row, suffixes)
                    index = int(channel.source_index[row])
                    files[camera][row] = path = image_path(sequence, index) + suffix
                    (job.out / path).parent.mkdir(parents=True, exist_ok=True)
                    (job.out / path).write_bytes(data)
                    facts = {
                        "channel": camera,
                        "source_index": index,
                        "time_ns": int(piece.times_ns[row]),
                    }
                    width, height = piece.sizes[camera][row].tolist()
                    boxes = _boxes(piece, camera, row)
                    for label in boxes["label"].tolist():
                        job.classes.setdefault(label, "#f2b44d")
                    sequence.images.append(
                        LabelledImage(path, (width, height), boxes, facts, attributes)
                    )
                    job.tick(1 / len(piece.usable))
                if sequence.images:
                    yield sequence
        parts.append(frame_rows(job, piece, files))
    write_rows(job.out, job.recipe.table, parts)


def _with_base_names(sequence: Sequence) -> list[LabelledImage]:
    return [replace(image, name=Path(image.name).name) for image in sequence.images]


def _coco(job: Job) -> None:
    splits: dict[str, list[LabelledImage]] = {}
    numbers, ids = count(1), dict[tuple[str, int], int]()
    for sequence in _sequences(job, lambda s, index: f"images/{s.name}_{index:06}"):
        for image in _with_base_names(sequence):
            if job.episodic:  # Each episode numbers its tracks from 1.
                old = image.boxes["track"].tolist()
                for track in old:
                    if track >= 0 and (sequence.name, track) not in ids:
                        ids[sequence.name, track] = next(numbers)
                new = [track if track < 0 else ids[sequence.name, track] for track in old]
                image.boxes["track"] = new
                image = replace(
                    image,
                    attributes={
                        n: image.attributes.get(t, {}) for t, n in zip(old, new, strict=True)
                    },
                )
            splits.setdefault(sequence.split, []).append(image)
    for split, images in splits.items():
        name = f"annotations_{split}.json" if job.recipe.validation else "annotations.json"
        coco.write(job.out / name, images, list(job.classes))


def _yolo(job: Job) -> None:
    splits = set()
    for sequence in _sequences(job, lambda s, index: f"images/{s.split}/{s.name}_{index:06}"):
        splits.add(sequence.split)
        folder = job.out / "labels" / sequence.split
        folder.mkdir(parents=True, exist_ok=True)
        for image in sequence.images:
            yolo.write_image(folder / f"{Path(image.name).stem}.txt", image, list(job.classes))
    # Training code requires both entries.
    folders = {
        split: f"images/{split if split in splits else min(splits)}" for split in ("train", "val")
    }
    if len(splits) == 1:
        job.notes.append("There is no split, so data.yaml names the same images for train and val.")
    yolo.write_index(job.out / "data.yaml", folders, list(job.classes))


def _folder(job: Job, sequence: Sequence) -> str:
    return f"{sequence.split}/{sequence.name}" if job.recipe.validation else sequence.name


def _note_source_names(folder: Path, sequence: Sequence) -> None:
    names = (f"{sequence.name}_{image.facts['source_index']:06}\n" for image in sequence.images)
    (folder / SOURCE_NAMES).write_text("".join(names), "utf-8")


def _mot(job: Job) -> None:
    def image_path(sequence: Sequence, index: int) -> str:
        return f"{_folder(job, sequence)}/img1/{len(sequence.images) + 1:06}"

    for sequence in list(_sequences(job, image_path)):
        folder = job.out / _folder(job, sequence)
        mot.write(folder, sequence.images, list(job.classes), sequence.rate)
        _note_source_names(folder, sequence)


def _cvat(job: Job) -> None:
    def image_path(sequence: Sequence, index: int) -> str:
        return f"{_folder(job, sequence)}/images/{sequence.name}_{index:06}"

    for sequence in list(_sequences(job, image_path)):
        folder = job.out / _folder(job, sequence)
        cvat.write(folder / "annotations.xml", _with_base_names(sequence), job.classes)
        _note_source_names(folder, sequence)


def _box_format(title: str, write: Callable[[Job], None]) -> AlignedFormat:
    needs = Needs(boxes=True, kinds=("image",))
    return AlignedFormat(title, write, needs, settings=("size", "unreviewed", "table"))


COCO = _box_format("COCO", _coco)
YOLO = _box_format("YOLO", _yolo)
MOT = _box_format("MOT", _mot)
CVAT = _box_format("CVAT XML", _cvat)
