"""Images with their boxes, as COCO, YOLO, MOT, CVAT or Pascal VOC."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import compress, count
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.exporters.base import AlignedFormat, Job
from hfcore.exporters.image_files import image_file
from hfcore.exporters.labelled import boxes_of, track_channels
from hfcore.exporters.losses import conversion_notes
from hfcore.exporters.plan import Needs
from hfcore.exporters.rows import frame_rows, in_table, track_attributes, write_rows
from hfcore.labelformats import coco, cvat, mot, voc, yolo
from hfcore.labelformats.attributes import FLAGS, SCORE, VISIBILITY, is_ignored
from hfcore.labelformats.base import SOURCE_NAMES, LabelledImage
from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.edits import COLOURS
from hfcore.storage.files import safe_names
from hfcore.timing.units import SECOND, Array, counted

_IMAGE_SUFFIXES = (".png", ".jpg")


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


def _boxes(found: Array | None) -> Array:
    if found is None:
        return np.zeros(0, BOX.record_dtype(1))
    # A source's own boxes may lack some fields.
    fields = set(found.dtype.names or ())
    length = found.dtype["label"].itemsize if "label" in fields else 6
    boxes = np.array(
        [(0, 0, 0, 0, -1, "object", "imported", False)] * len(found), BOX.record_dtype(length)
    )
    for field in fields & set(boxes.dtype.names or ()):
        boxes[field] = found[field]
    return boxes


def _with_scores(attributes: list[dict[str, Any]], records: Array | None) -> list[dict[str, Any]]:
    """Give the boxes of detected tracks their score as an attribute."""
    if records is None or SCORE not in (records.dtype.names or ()):
        return attributes
    pairs = zip(attributes, records[SCORE].tolist(), strict=True)
    return [own if np.isnan(score) else {SCORE: score} | own for own, score in pairs]


def _only(image: LabelledImage, keep: Any) -> LabelledImage:
    mask = np.array(keep, bool)
    return replace(
        image, boxes=image.boxes[mask], attributes=list(compress(image.attributes, mask))
    )


def _clipped(image: LabelledImage, changes: Counter[str]) -> LabelledImage:
    """The image with its boxes cut off at its edges, and without those that lie outside it."""
    boxes = image.boxes.copy()
    cut = np.zeros(len(boxes), bool)
    for start, length, size in zip("xy", "wh", image.size, strict=True):
        stops = boxes[start] + boxes[length]
        over = (boxes[start] < 0) | (stops > size)
        boxes[start] = boxes[start].clip(0, size)
        boxes[length][over] = (stops.clip(0, size) - boxes[start])[over]
        cut |= over
    inside = (boxes["w"] > 0) & (boxes["h"] > 0)
    changes["Cut {} off at the image's edge."] += int((cut & inside).sum())
    changes["Left out {} lying outside the image."] += int((~inside).sum())
    return _only(replace(image, boxes=boxes), inside)


def _note_changes(job: Job, changes: Counter[str]) -> None:
    """`changes` counts boxes by a sentence with a place for their number."""
    job.notes += [text.format(counted(count, "box")) for text, count in (+changes).items()]


def _note_unwritten(job: Job) -> None:
    written = {name for piece in job.pieces for name, rows in piece.usable.items() if rows.any()}
    for piece in job.pieces:
        for name, channel in piece.sensors().items():
            if name in piece.usable and name not in written:
                job.leave_out(name, channel, "none of its images is boxed or reviewed")
            elif name not in piece.usable and not in_table(channel):
                job.leave_out(name, channel, "this format holds only images and a table")
        for (_, kind), name in track_channels(piece.frame).items():
            if kind != BOX.kind:
                job.leave_out(name, piece.frame.channels[name], "this format holds only boxes")


def _sequences(
    job: Job,
    image_path: ImagePath,
    clip: bool = True,
    one_suffix: bool = False,
    allowed_suffixes: tuple[str, ...] = _IMAGE_SUFFIXES,
    with_scores: bool = False,
) -> Iterator[Sequence]:
    """Write the images and the table of frames. Yield each sequence once it is on disk.

    With `one_suffix`, all images of a sequence are encoded as its first one is.
    """
    job.out.mkdir()
    pairs = [(piece, camera) for piece in job.pieces for camera in piece.usable]
    names = safe_names([f"{piece.name}/{camera}" for piece, camera in pairs], readable=True)
    parts = []
    changes: Counter[str] = Counter()
    for piece in job.pieces:
        files: dict[str, list[str | None]] = {
            camera: [None] * len(piece) for camera in piece.usable
        }
        for camera, usable in piece.usable.items():
            channel, name = piece.frame.channels[camera], names[f"{piece.name}/{camera}"]
            tracks = piece.frame.channels.get(boxes_of(piece.frame, camera) or "")
            attributes = {} if tracks is None else track_attributes(tracks)
            for split, wanted in (("train", ~piece.validation), ("val", piece.validation)):
                # An image that serves several frames is written once.
                period = max(
                    piece.period_ns, piece.source.channels[camera].timebase.cadence.period_ns
                )
                sequence = Sequence(name, split, SECOND / (period or SECOND), [])
                suffixes = allowed_suffixes
                for row in np.flatnonzero(usable & wanted).tolist():
                    data, suffix = image_file(channel, row, suffixes)
                    suffixes = (suffix,) if one_suffix else suffixes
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
                    records = None if tracks is None else tracks[row]
                    boxes = _boxes(records)
                    own = attributes.get(row) or [{} for _ in boxes]
                    if with_scores:
                        own = _with_scores(own, records)
                    for label in boxes["label"].tolist():
                        job.classes.setdefault(label, COLOURS[0])
                    image = LabelledImage(path, (width, height), boxes, facts, own)
                    sequence.images.append(_clipped(image, changes) if clip else image)
                    job.tick(1 / len(piece.usable))
                if sequence.images:
                    yield sequence
        parts.append(frame_rows(job, piece, files))
    write_rows(job.out, job.recipe.table, parts)
    _note_changes(job, changes)
    _note_unwritten(job)
    job.notes += conversion_notes(piece.frame for piece in job.pieces)


def _with_other_attributes(images: list[LabelledImage], held: tuple[str, ...]) -> int:
    """How many boxes have attributes beyond those that a format holds."""
    return sum(bool(given.keys() - held) for image in images for given in image.attributes)


def _with_base_names(sequence: Sequence) -> list[LabelledImage]:
    return [replace(image, name=Path(image.name).name) for image in sequence.images]


def _coco(job: Job) -> None:
    splits: dict[str, list[LabelledImage]] = {}
    numbers, ids = count(1), dict[tuple[str, int], int]()
    for sequence in _sequences(job, lambda s, n: f"images/{s.name}_{n:06}", with_scores=True):
        for image in _with_base_names(sequence):
            if job.episodic:  # Each episode numbers its tracks from 1.
                old = image.boxes["track"].tolist()
                for track in old:
                    if track >= 0 and (sequence.name, track) not in ids:
                        ids[sequence.name, track] = next(numbers)
                image.boxes["track"] = [ids.get((sequence.name, track), track) for track in old]
            splits.setdefault(sequence.split, []).append(image)
    for split, images in splits.items():
        name = f"annotations_{split}.json" if job.recipe.validation else "annotations.json"
        coco.write(job.out / name, images, list(job.classes))


def _yolo(job: Job) -> None:
    splits = set()
    changes: Counter[str] = Counter()
    for sequence in _sequences(job, lambda s, index: f"images/{s.split}/{s.name}_{index:06}"):
        splits.add(sequence.split)
        folder = job.out / "labels" / sequence.split
        folder.mkdir(parents=True, exist_ok=True)
        for given in sequence.images:
            # YOLO cannot mark a box as ignored, and would train on it as on any object.
            image = _only(given, [not is_ignored(found) for found in given.attributes])
            yolo.write_image(folder / f"{Path(image.name).stem}.txt", image, list(job.classes))
            counts = {
                "Left out {} marked as ignored or as a crowd.": len(given.boxes) - len(image.boxes),
                "YOLO has no place for the track ids of {}.": (image.boxes["track"] >= 0).sum(),
                "YOLO has no place for the occlusion of {}.": image.boxes["occluded"].sum(),
                "YOLO has no place for the attributes of {}.": _with_other_attributes(
                    [image], FLAGS
                ),
            }
            changes.update(counts)
    _note_changes(job, changes)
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

    # MOT's own boxes reach beyond the image, to where a partly visible object is.
    sequences = list(_sequences(job, image_path, clip=False, one_suffix=True))
    for sequence in sequences:
        folder = job.out / _folder(job, sequence)
        mot.write(folder, sequence.images, list(job.classes), sequence.rate)
        _note_source_names(folder, sequence)
    images = [image for sequence in sequences for image in sequence.images]
    lost = _with_other_attributes(images, (*FLAGS, VISIBILITY))
    _note_changes(job, Counter({"MOT has no place for the attributes of {}.": lost}))
    used = {label for image in images for label in image.boxes["label"].tolist()}
    if others := [name for name in mot.other_classes(list(job.classes)) if name in used]:
        job.notes.append(
            f"MOT has no class number for {', '.join(others)}. gt/labels.txt names the numbers "
            "used, but TrackEval does not read it."
        )


def _cvat(job: Job) -> None:
    def image_path(sequence: Sequence, index: int) -> str:
        return f"{_folder(job, sequence)}/images/{sequence.name}_{index:06}"

    for sequence in list(_sequences(job, image_path, with_scores=True)):
        folder = job.out / _folder(job, sequence)
        cvat.write(folder / "annotations.xml", _with_base_names(sequence), job.classes)
        _note_source_names(folder, sequence)


def _voc(job: Job) -> None:
    def image_path(sequence: Sequence, index: int) -> str:
        return f"JPEGImages/{sequence.name}_{index:06}"

    # VOC's readers open `JPEGImages/<name>.jpg`, whatever the annotation says.
    sequences = list(_sequences(job, image_path, allowed_suffixes=(".jpg",)))
    (job.out / "Annotations").mkdir()
    lists: dict[str, list[str]] = {"train": [], "val": [], "trainval": []}
    for sequence in sequences:
        for image in sequence.images:
            stem = Path(image.name).stem
            voc.write_image(job.out / "Annotations" / f"{stem}.xml", image)
            lists[sequence.split].append(stem)
            lists["trainval"].append(stem)
    (job.out / "ImageSets/Main").mkdir(parents=True)
    for split, stems in lists.items():
        text = "".join(f"{stem}\n" for stem in stems)
        (job.out / f"ImageSets/Main/{split}.txt").write_text(text, "utf-8", newline="\n")
    job.notes.append("VOC holds JPEG images, so any others were compressed as JPEG.")


def _box_format(title: str, write: Callable[[Job], None]) -> AlignedFormat:
    needs = Needs(boxes=True, kinds=("image",))
    return AlignedFormat(
        title,
        write,
        needs,
        settings=("size", "unreviewed", "table", "bookkeeping"),
        holds_boxes=True,
    )


COCO = _box_format("COCO", _coco)
YOLO = _box_format("YOLO", _yolo)
MOT = _box_format("MOT", _mot)
CVAT = _box_format("CVAT XML", _cvat)
VOC = _box_format("Pascal VOC", _voc)
