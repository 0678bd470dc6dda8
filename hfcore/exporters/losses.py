"""Name the episodes, the labelled samples and the image values that an export loses."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hfcore.errors import some_of
from hfcore.exporters.base import AlignedFormat
from hfcore.exporters.labelled import boxed
from hfcore.exporters.plan import REPEATED, UNREADABLE, UNREADABLE_SCAN, Plan
from hfcore.model import imaging
from hfcore.model.frame import Hyperframe
from hfcore.timing.units import counted

LOST_EPISODES, LOST_BOXES, LOST_CUBOIDS = "lost_episodes", "lost_boxes", "lost_cuboids"
"""Keys of the manifest."""
_WORDING = {REPEATED: "repeating an earlier image", UNREADABLE: "without a readable image"}
_UNMATCHED = "matched to no frame of the target"
_MOST_NAMED = 8
"""A note names this many episodes, cameras, or runs of a camera's images. The manifest has all."""
_MOST_EXPLAINED = 3
"""Up to this many lost episodes get a sentence each."""


def _counts(dropped: Mapping[str, int]) -> str:
    return ", ".join(f"{n:,} {_WORDING.get(reason, reason)}" for reason, n in dropped.items())


def left_out(dropped: Mapping[str, int]) -> str:
    return f"Left out: {_counts(dropped)}." if dropped else ""


def losses(plans: Mapping[str, Plan], kind: AlignedFormat) -> dict[str, Any]:
    """The manifest's entries for what is lost."""
    episodes = {
        name: f"no frame is left: {_counts(plan.dropped())}"
        if len(plan.why)
        else "it has no frames"
        for name, plan in plans.items()
        if name and not len(plan.rows)
    }

    def lost(owner_kind: str) -> list[dict[str, Any]]:
        return [
            {"episode": name, "channel": owner} | run
            for name, plan in plans.items()
            for owner in plan.channels
            if plan.frame.channels[owner].kind == owner_kind
            for run in _lost_images(plan, owner)
        ]

    return {
        LOST_EPISODES: episodes,
        LOST_BOXES: lost("image") if kind.holds_boxes else [],
        LOST_CUBOIDS: lost("points") if kind.holds_cuboids else [],
    }


def _lost_images(plan: Plan, camera: str) -> list[dict[str, Any]]:
    """The runs of a sensor's labelled images or scans that are not written, with the reasons."""
    images = plan.source_rows(camera)
    written = (plan.why == 0) & plan.usable.get(camera, True) & (images >= 0)
    lost = boxed(plan.frame, camera)
    lost[images[written]] = False
    if not lost.any():
        return []
    # A frame that is kept without its image could not read that image.
    unreadable = UNREADABLE if plan.frame.channels[camera].kind == "image" else UNREADABLE_SCAN
    reasons = [unreadable, *plan.reasons[1:], "excluded", _UNMATCHED]
    why = np.where(plan.frame.channels[camera].valid, len(reasons) - 1, len(reasons) - 2)
    matched, first_frames = np.unique(images, return_index=True)
    why[matched[matched >= 0]] = plan.why[first_frames[matched >= 0]]
    rows = np.flatnonzero(lost)
    breaks = np.flatnonzero((np.diff(rows) != 1) | (np.diff(why[rows]) != 0)) + 1
    firsts, lasts = rows[np.append(0, breaks)].tolist(), rows[np.append(breaks, 0) - 1].tolist()
    return [
        {"first": first, "last": last, "reason": reasons[why[first]]}
        for first, last in zip(firsts, lasts, strict=True)
    ]


def conversion_notes(frames: Iterable[Hyperframe]) -> list[str]:
    """For a format that writes image files: what PNG and TIFF do not keep of a camera's values."""
    notes = []
    for frame in frames:
        for name, channel in frame.channels.items():
            if channel.kind != "image":
                continue
            dtype = channel.dtype.newbyteorder("=")
            shape = [size or 0 for size in channel.shape[1:]]
            if channel.samples.form not in ("regular", "ragged") or not all(shape):
                continue
            kept = imaging.plain(np.broadcast_to(np.uint8(0), shape))
            if kept.size < math.prod(shape):
                notes.append(
                    f"Only the first {kept[0, 0].size} of {name}'s image channels were kept."
                )
            if dtype not in (np.uint8, np.uint16) and kept.ndim == 3:
                notes.append(f"{name}'s {dtype} images were converted to 8 bits.")
            elif not np.can_cast(dtype, np.float32):
                notes.append(f"{name}'s {dtype} images were rounded to float32.")
    return list(dict.fromkeys(notes))


def first_names(names: Sequence[str]) -> str:
    return some_of(names, _MOST_NAMED)


def episode_notes(lost: Mapping[str, str]) -> list[str]:
    if len(lost) > _MOST_EXPLAINED:
        return [f"Nothing is left of {len(lost):,} episodes: {first_names(list(lost))}."]
    return [f"Episode {name} was left out, as {reason}." for name, reason in lost.items()]


def loss_notes(manifest: Mapping[str, Any]) -> list[str]:
    by_sensor: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for key, noun in ((LOST_CUBOIDS, "labelled scan"), (LOST_BOXES, "boxed frame")):
        for run in manifest.get(key, ()):
            place = f"{run['channel']} in {run['episode']}" if run["episode"] else run["channel"]
            by_sensor.setdefault((place, noun), []).append(run)
    notes = [_boxes_note(*sensor, runs) for sensor, runs in by_sensor.items()]
    if len(notes) > _MOST_NAMED:
        more = len(notes) - _MOST_NAMED
        noun = "more sensor" if manifest.get(LOST_CUBOIDS) else "more camera"
        notes[_MOST_NAMED:] = [f"The manifest lists those of {counted(more, noun)}."]
    return episode_notes(manifest.get(LOST_EPISODES, {})) + notes


def _boxes_note(place: str, noun: str, runs: list[dict[str, Any]]) -> str:
    by_reason: dict[str, list[str]] = {}
    for run in runs[:_MOST_NAMED]:
        numbers = "–".join(map(str, dict.fromkeys((run["first"], run["last"]))))
        by_reason.setdefault(_WORDING.get(run["reason"], run["reason"]), []).append(numbers)
    named = "; ".join(f"{', '.join(numbers)} ({reason})" for reason, numbers in by_reason.items())
    more = ", and more that the manifest lists" if len(runs) > _MOST_NAMED else ""
    count = sum(run["last"] - run["first"] + 1 for run in runs)
    return f"Left out {counted(count, noun)} of {place}: {named}{more}."
