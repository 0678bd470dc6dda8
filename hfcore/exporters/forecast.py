"""Estimate what an export would write, without writing it."""

from __future__ import annotations

import numpy as np

from hfcore.errors import joined
from hfcore.exporters.base import AlignedFormat, NativeRateFormat
from hfcore.exporters.cleaning import without_unaccepted
from hfcore.exporters.losses import left_out, loss_notes, losses
from hfcore.exporters.notes import undecided_notes
from hfcore.exporters.ownerless import lone_tracks_as_text
from hfcore.exporters.plan import Plan, dropped_counts, lost_labels, make_plan
from hfcore.exporters.recipe import Recipe
from hfcore.exporters.settings import format_of
from hfcore.model.coverage import suggest_tolerance
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import is_rejected, sensors
from hfcore.model.sample_copies import stored_or_none
from hfcore.model.sources import ListedSamples
from hfcore.timing.clocks import Correction
from hfcore.timing.units import counted, size_text, span_text

_MOST_LOSS_NOTES = 3
"""The dialog has room for a few lines. The export itself names every loss."""


def rough_size(plan: Plan, kind: AlignedFormat) -> int:
    """Estimate the output's size in bytes, from a few samples of each channel."""
    total = 0.0
    rows = plan.rows
    if len(rows) == 0:
        return 0
    for name in plan.channels:
        channel = plan.frame.channels[name]
        sizes = []
        if not kind.needs.holds(channel.kind):
            continue
        for index in plan.source_rows(name)[rows[:: max(len(rows) // 3, 1)]].tolist():
            if index >= 0 and channel.kind == "image" and channel.samples.form == "encoded":
                sizes.append(len(stored_or_none(channel.samples, index) or b""))
            elif index >= 0 and channel.kind != "signal":
                sizes.append(np.asarray(channel[index]).nbytes)
        size = float(np.mean(sizes)) if sizes else 8.0 * len(channel.columns)
        if channel.kind == "image" and None not in channel.shape:
            old = (channel.shape[2] or 1, channel.shape[1] or 1)
            new = plan.recipe.image_size(old)
            per_pixel = kind.bytes_per_pixel or size / (old[0] * old[1])
            size = per_pixel * new[0] * new[1]
        total += (size + 17) * len(rows)
    return int(total)


def _mark_absent_videos(plan: Plan) -> None:
    """Damaged images are found only by reading them, but an absent video is known at once."""
    for name in filter(plan.required, plan.images_and_scans):
        samples = plan.frame.channels[name].samples
        if isinstance(samples, ListedSamples) and all(item is None for item in samples.items):
            plan.lack(np.ones(len(plan.why), bool), f"with an unreadable sample of {name}")


def _correction_text(correction: Correction) -> str:
    sign = "−" if correction.offset_ns < 0 else "+"
    drift = f" and {correction.drift_ppm:+.1f} ppm" if correction.drift_ppm else ""
    return f"{sign}{span_text(abs(correction.offset_ns))}{drift}"


def _corrected_note(frames: dict[str, Hyperframe], recipe: Recipe) -> str:
    corrected = dict.fromkeys(
        (name, channel.timebase.correction)
        for frame in frames.values()
        for name, channel in sensors(frame.channels).items()
        if channel.timebase.correction and (recipe.channels is None or name in recipe.channels)
    )
    if len(corrected) > _MOST_LOSS_NOTES:
        channels = counted(len({name for name, _ in corrected}), "channel")
        return f"The timestamps of {channels} are corrected."
    listed = ", ".join(f"{name} by {_correction_text(by)}" for name, by in corrected)
    return f"Timestamps are corrected: {listed}." if corrected else ""


def forecast(frames: dict[str, Hyperframe], recipe: Recipe) -> tuple[int, str, str]:
    """Return the number of items to write, a headline with the size, and why frames are dropped."""
    chosen = {name: frame for name, frame in frames.items() if not (name and is_rejected(frame))}
    chosen, unaccepted = without_unaccepted(chosen, recipe)
    chosen, _ = lone_tracks_as_text(chosen)
    undecided = undecided_notes(chosen)
    kind = format_of(recipe)
    if isinstance(kind, NativeRateFormat):
        count = sum(kind.count(frame, recipe) for frame in chosen.values())
        notes = [
            "Nothing is aligned or resampled.",
            *undecided,
            *unaccepted,
            _corrected_note(chosen, recipe) if kind.writes_samples else "",
        ]
        return count, counted(count, kind.item), joined(notes)
    by_name = {name: make_plan(name, frame, recipe, kind.needs) for name, frame in chosen.items()}
    plans = list(by_name.values())
    for plan in plans:
        _mark_absent_videos(plan)
    episodes = sum(len(plan.episodes()) for plan in plans)
    kept, total = sum(len(plan.rows) for plan in plans), sum(len(plan.why) for plan in plans)
    sample = next((plan for plan in plans if len(plan.rows)), None)
    headline = f"{kept:,} of {counted(total, 'frame')} stay"
    if episodes > 1:
        headline += f", in {episodes:,} episodes"
    notes = [left_out(dropped_counts(by_name)), *undecided, *unaccepted, *lost_labels(plans)]
    lost = loss_notes(losses(by_name, kind))
    notes += lost[:_MOST_LOSS_NOTES]
    if len(lost) > _MOST_LOSS_NOTES:
        notes.append(f"The export names {len(lost) - _MOST_LOSS_NOTES:,} more such losses.")
    notes += kind.warnings(plans)
    notes += _hints(sample or plans[0]) if plans else []
    detail = joined(notes) or "None is left out."
    if sample is None:
        return 0, headline, detail
    if kind.most_items:
        kept = sum(kind.most_items(plan) for plan in plans if len(plan.rows))
        headline += f", for up to {counted(kept, kind.item)}"
    size = size_text(rough_size(sample, kind) * kept * kind.item_frames(sample) / len(sample.rows))
    features = (channel.metadata.get("feature", {}) for channel in sample.frame.channels.values())
    may_copy = kind.copies_videos and any(feature.get("dtype") == "video" for feature in features)
    if may_copy and recipe.size is None:
        size += ", or less where videos are copied"
    return kept, f"{headline} · about {size}", detail


def _hints(plan: Plan) -> list[str]:
    settings, lacking = plan.coverage.settings, plan.coverage.lacking()
    lowered = plan.recipe.every > 1 or plan.coverage.target is None
    hints = plan.advice()[:1] if lowered and not plan.needs.labels else []
    if lacking and settings.tolerance_ns is not None and plan.recipe.missing == "drop":
        fitting = suggest_tolerance(plan.frame, settings, plan.matcher)
        if fitting > settings.tolerance_ns:
            hints.insert(0, f"A tolerance of {span_text(fitting)} would suit this target.")
    unwritten = [name for name in lacking if not plan.needs.holds(plan.frame.channels[name].kind)]
    if (
        unwritten and not plan.needs.labels
    ):  # The formats for labels list other channels in a table.
        hints.insert(
            0, f"This format does not hold {unwritten[0]}: leave it out to keep its frames."
        )
    return hints
