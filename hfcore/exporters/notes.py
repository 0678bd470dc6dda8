"""Notes about the recording and the settings, whatever the export's format."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from hfcore.errors import Advice
from hfcore.exporters.own_format import own_format
from hfcore.exporters.pieces import Piece
from hfcore.exporters.plan import Plan
from hfcore.exporters.registry import FORMATS
from hfcore.identity.findings import warnings_about_edits
from hfcore.model.frame import Hyperframe
from hfcore.timing.units import counted, span_text


def notes_about_edits(frames: dict[str, Hyperframe]) -> list[str]:
    """Repeat every warning that edits may be missing or misplaced."""
    episodes: dict[str, list[str]] = {}
    for name, frame in frames.items():
        for finding in warnings_about_edits(frame):
            episodes.setdefault(finding.message, []).append(name)
    return [
        message if len(names) == len(frames) else f"{', '.join(names)}: {message}"
        for message, names in episodes.items()
    ]


def undecided_notes(kept: dict[str, Hyperframe]) -> list[str]:
    """Someone who has marked episodes as kept may expect only those to be exported."""
    undecided = sum("rejected" not in frame.context.edits.settings for frame in kept.values())
    if undecided in (0, len(kept)):
        return []
    return [f"Neither kept nor rejected, and so counted as kept: {counted(undecided, 'episode')}."]


def own_format_notes(frames: dict[str, Hyperframe]) -> list[str]:
    """A name without a suffix means the folder format, where the source's own may be expected."""
    own = next(map(own_format, frames.values()), None)
    if own is None or FORMATS[own].suffix:
        return []
    return [
        Advice(f"This is the folder format. For the source's own, set --format to {own}.", "format")
    ]


def differing_target_notes(plans: dict[str, Plan]) -> list[str]:
    """Warn about episodes whose saved target differs from that of most others.

    An episode's saved alignment applies wherever the export's settings name none.
    """
    used = {n: p.coverage.target or str(p.coverage.settings.target) for n, p in plans.items()}
    usual = max(set(used.values()), key=list(used.values()).count, default=None)
    odd = [name for name, how in used.items() if how != usual]
    text = "has another target than most. Set --target for all."
    return [Advice(f"{name} {text}", "target") for name in odd[:3]]


def one_sided_notes(pieces: Sequence[Piece]) -> list[str]:
    held = sum(int(piece.validation.sum()) for piece in pieces)
    if 0 < held < sum(map(len, pieces)):
        return []
    return [
        f"There are too few frames to split, so none is for {'training' if held else 'validation'}."
    ]


def stale_notes(plans: Sequence[Plan]) -> list[str]:
    worst: Counter[str] = Counter()
    for plan in plans:
        worst |= Counter(plan.stale())
    remedy = "set --tolerance to drop those"
    return [
        Advice(f"{name} is up to {span_text(distance)} from its frame: {remedy}.", "tolerance")
        for name, distance in worst.most_common(3)
    ]


def dropped_sensor_notes(plans: Sequence[Plan]) -> list[str]:
    """A policy needs the same cameras as in training, so a dataset names each that it lacks."""
    notes = []
    for plan in plans:
        notes += [f.message for f in plan.frame.context.findings if f.code == "skipped"]
        cameras = (name for name, ch in plan.frame.channels.items() if ch.kind == "image")
        chosen = plan.channels
        notes += [f"The camera {name} was not chosen." for name in cameras if name not in chosen]
    return list(dict.fromkeys(notes))
