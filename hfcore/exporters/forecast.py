"""What an export would write, said beforehand."""

from __future__ import annotations

from collections import Counter

import numpy as np

from hfcore.exporters.plan import Plan, lost_labels
from hfcore.exporters.recipe import Recipe
from hfcore.exporters.run import FORMATS, left_out
from hfcore.model.channel import stored_or_none
from hfcore.model.frame import Hyperframe, is_rejected
from hfcore.timing.units import counted


def rough_size(plan: Plan) -> int:
    """Bytes, from a few samples of each channel."""
    total, rows = 0.0, plan.rows
    for name in plan.channels if len(rows) else ():
        channel, sizes = plan.frame.channels[name], []
        if plan.needs.boxes and channel.kind != "image":
            continue
        for index in plan.source_rows(name)[rows[:: max(len(rows) // 3, 1)]].tolist():
            if index >= 0 and channel.kind == "image" and channel._samples.form == "encoded":
                sizes.append(len(stored_or_none(channel._samples, index) or b""))
            elif index >= 0 and channel.kind != "signal":
                sizes.append(np.asarray(channel[index]).nbytes)
        size = float(np.mean(sizes)) if sizes else 8.0 * len(channel.columns)
        if channel.kind == "image" and None not in channel.shape:
            old = (channel.shape[2] or 1, channel.shape[1] or 1)
            new = plan.recipe.picture_size(old)
            per_pixel = {"lerobot": 0.15, "robomimic": 3.0}.get(
                plan.recipe.format or "", size / (old[0] * old[1])
            )
            size = per_pixel * new[0] * new[1]
        total += (size + 17) * len(rows)
    return int(total)


def _size_text(size: float) -> str:
    return next(
        (f"{size / s:.3g} {u}" for u, s in (("GB", 1e9), ("MB", 1e6)) if size >= s),
        f"{max(size / 1e3, 1):.0f} kB",
    )


def forecast(frames: dict[str, Hyperframe], recipe: Recipe) -> tuple[int, str, str]:
    """How many frames stay, that as a headline with the size, and why the others go."""
    plans = [
        Plan(f, recipe, FORMATS[recipe.format or ""].needs)
        for n, f in frames.items()
        if not (n and is_rejected(f))
    ]
    episodes = sum(len(plan.episodes()) for plan in plans)
    kept, total = sum(len(plan.rows) for plan in plans), sum(len(plan.why) for plan in plans)
    dropped = sum((Counter(plan.dropped()) for plan in plans), Counter[str]())
    sample = next((plan for plan in plans if len(plan.rows)), None)
    headline = f"{kept:,} of {counted(total, 'frame')} stay" + f", in {episodes:,} episodes" * (
        episodes > 1
    )
    if sample is None:
        return 0, headline, " ".join([left_out(dropped), *lost_labels(plans)])
    lowered = recipe.every > 1 or sample.coverage.target is None
    advice = sample.advice()[:1] if lowered and not sample.needs.boxes else []
    size = _size_text(rough_size(sample) * kept / len(sample.rows))
    return (
        kept,
        f"{headline} · about {size}",
        " ".join([left_out(dropped), *lost_labels(plans), *advice]).strip() or "None is left out.",
    )
