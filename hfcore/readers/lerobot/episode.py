"""One episode of a LeRobot dataset, as channels that share one timebase."""

from __future__ import annotations

from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, UndecidedError, reading
from hfcore.model.channel import assemble, in_order
from hfcore.model.finding import Finding, unreadable
from hfcore.model.frame import Hyperframe
from hfcore.model.layout import describe
from hfcore.model.samples import ArraySamples, Samples
from hfcore.model.sources import ListedSamples, as_samples
from hfcore.model.timebase import Timebase
from hfcore.readers import infer_time
from hfcore.readers.arrays.infer_layout import layout_of
from hfcore.readers.arrays.tree import plain
from hfcore.readers.base import Options, frame_of, skipped
from hfcore.readers.lerobot import cameras
from hfcore.readers.lerobot.dataset import Dataset, Record
from hfcore.readers.lerobot.depth import depth_scale
from hfcore.readers.lerobot.rows import Rows
from hfcore.readers.stated import stated_rate
from hfcore.readers.steps import disagreement
from hfcore.readers.tables.arrow import tensor
from hfcore.timing.units import Array, timestamps_ns

_BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index")
_LOCATION_PREFIXES = ("data/", "videos/", "meta/", "dataset_")


def _vector(rows: Rows, name: str) -> Array | None:
    values = tensor(rows.table[name]) if name in rows.table.column_names else None
    return values.reshape(-1) if values is not None and values.size == len(rows) else None


def _timebase(rows: Rows, fps: float | None, options: Options) -> tuple[Timebase, list[Finding]]:
    asked = options.time_column
    if asked not in (None, infer_time.NO_TIME_COLUMN):
        values = _vector(rows, asked or "")
        if values is None:
            names = [name for name in rows.table.column_names if _vector(rows, name) is not None]
            raise UndecidedError(
                f"it has no column of times named {asked!r}. Pass --time-column with "
                f"one of: {', '.join(names[:20])}.",
                "time_column",
                names,
                path=rows.path,
            )
        return Timebase.from_source(timestamps_ns(values, options.timestamp_unit or "s"), None), []
    rate, findings = infer_time.rate_for(None, "The dataset", fps, options)
    # LeRobot datasets are meant to be read at their declared rate, so that needs no note.
    findings = [finding for finding in findings if finding.severity != "note"]
    stored = _vector(rows, "timestamp")
    if stored is not None and rate == fps:
        unit = infer_time.epoch_unit(stored[np.isfinite(stored)])
        findings += disagreement(
            "timestamp", timestamps_ns(stored, unit or "s"), rate, unit is None
        )
    return Timebase.at_rate(len(rows), rate), findings


def _column_names(names: Any) -> list[str]:
    """Flatten a feature's names: a list, nested lists, or a dict of lists or of positions."""
    if isinstance(names, dict):
        if all(isinstance(value, int) for value in names.values()):
            return sorted(names, key=names.__getitem__)
        names = list(names.values())
    if isinstance(names, list):
        return [name for item in names for name in _column_names(item)]
    return [] if names is None else [str(names)]


def _values(rows: Rows, name: str) -> Samples:
    values = tensor(rows.table[name])
    return as_samples(rows.table[name].to_pylist()) if values is None else ArraySamples(values)


def _tasks(dataset: Dataset, record: Record, rows: Rows) -> list[str]:
    """The task of each row or, if the rows name none, the episode's first listed task."""
    numbers = _vector(rows, "task_index")
    known = numbers is not None and set(np.unique(numbers).tolist()) <= dataset.tasks.keys()
    if numbers is not None and known:
        return [dataset.tasks[number] for number in numbers.tolist()]
    listed = record.get("tasks") or []
    return [listed] if isinstance(listed, str) else [str(task) for task in listed[:1]]


def _numbered_tasks(dataset: Dataset) -> list[str] | None:
    """All tasks in order of their index, if annotation columns refer to tasks by index."""
    annotated = any(key.startswith("annotation.") for key in dataset.features)
    whole = annotated and sorted(dataset.tasks) == list(range(len(dataset.tasks)))
    return [dataset.tasks[number] for number in sorted(dataset.tasks)] if whole else None


def read_episode(dataset: Dataset, name: str, options: Options) -> Hyperframe:
    record = dataset.episodes[name]
    features = dataset.features
    path = dataset.file(record, "", options.follow_links)
    if path is None:
        raise HyperframeError(
            f"the rows of {name} are absent. Download its data folder.", path=dataset.root
        )
    image_keys = [key for key, feature in features.items() if feature.get("dtype") == "image"]
    with reading(path, "Parquet"):
        rows = Rows(path, record["episode_index"], image_keys)
    if not len(rows):
        raise HyperframeError(
            f"it has no rows of {name}. Choose another --episode.", path=path, options=["episode"]
        )
    fps = stated_rate([("fps", dataset.info.get("fps"))])
    timebase, findings = _timebase(rows, fps, options)
    findings += [unreadable(None, loss) for loss in dataset.losses]
    if record.get("length") not in (None, len(rows)):
        message = f"{name} is listed with {record['length']:,} rows and has {len(rows):,}."
        findings.append(unreadable(None, message))
    channels = {}
    for key in dict.fromkeys([*features, *rows.table.column_names]):
        feature = features.get(key, {})
        if feature.get("dtype") == "video":
            if not dataset.has_videos(key) and not dataset.file(record, key, options.follow_links):
                findings.append(
                    skipped(key, "the dataset lists this camera and has no video of it")
                )
                continue
            samples, found = cameras.video_images(
                dataset, record, key, len(rows), fps or 1, options
            )
            findings += found
        elif key in image_keys:
            samples = cameras.embedded_images(rows, key, dataset.root, options)
        elif key in _BOOKKEEPING or key.startswith(("__", "hfviewer.")):
            continue
        elif key not in rows.table.column_names:
            findings.append(skipped(key, "the dataset lists it and its rows lack it"))
            continue
        elif feature.get("dtype") == "language":
            samples = ListedSamples(rows.table[key].to_pylist(), "json", (), object)
        else:
            samples = _values(rows, key)
        layout = layout_of(samples, key, {}, _column_names(feature.get("names")) or None)
        metadata = {"feature": plain(feature)} if feature else {}
        if scale := depth_scale(feature, samples):
            metadata["depth_scale"] = scale
        channels[key] = assemble(in_order(samples, timebase), timebase, layout, metadata)
    tasks = _tasks(dataset, record, rows)
    if len(set(tasks)) > 1 and "task" not in channels:
        texts = ListedSamples(tasks, "text", (), object)
        channels["task"] = assemble(in_order(texts, timebase), timebase, describe(texts, "text"))
    facts = {
        "format": f"LeRobot {dataset.info.get('codebase_version', 'v2.0')}",
        "task": tasks[0] if tasks else None,
        "numbered_tasks": _numbered_tasks(dataset),
        "fps": (timebase.rate if options.rate else None) or fps,
        "robot_type": plain(dataset.info.get("robot_type")),
        "attributes": plain(dataset.attributes),
        "episode_attributes": {
            k: plain(v) for k, v in record.items() if not k.startswith(_LOCATION_PREFIXES)
        },
    }
    return frame_of(channels, {k: v for k, v in facts.items() if v is not None}, findings)
