"""Findings about edits that a change of their source has put in doubt or set aside."""

from __future__ import annotations

from collections import Counter
from operator import attrgetter

from hfcore.errors import some_of
from hfcore.identity.records import SampleIdentities
from hfcore.identity.register import IdentityRegister
from hfcore.model.annotations.aside import Aside
from hfcore.model.annotations.edits import Edits
from hfcore.model.derived.channels import build
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.model.frame_data import FrameData
from hfcore.timing.units import counted

DOUBTED = "edits_doubted"
SET_ASIDE = "edits_set_aside"
NOT_SHOWN = "edits_not_shown"
DAMAGED_EDITS = "damaged_edits"
_MOST_LISTED = 5


def warnings_about_edits(frame: FrameData) -> list[Finding]:
    """The findings that say that edits may be missing or misplaced."""
    from_opening = [f for f in frame.context.findings if f.code in (NOT_SHOWN, DAMAGED_EDITS)]
    return [*edit_findings(frame.context.edits), *from_opening]


def edit_findings(edits: Edits) -> list[Finding]:
    """These stay until the user deals with them."""
    found = [
        _finding(
            f"{name or 'The recording'} has changed since its edits were made: {reason}. "
            "Check that the edits still fit, and accept them.",
            DOUBTED,
        )
        for name, reason in edits.doubts.items()
    ]
    for group in filter(attrgetter("hides_edits"), edits.aside.values()):
        keyframes = sum(len(track.keys) for track in group.tracks)
        changes = sum(len(track.changes) for track in group.tracks)
        amounts = {"keyframe": keyframes, "attribute change": changes, "range": len(group.ranges)}
        what = " and ".join(counted(count, word) for word, count in amounts.items() if count)
        cause = "is gone" if group.channel_gone else "has changed, and some samples are gone"
        message = (
            f"{group.channel} {cause}. These edits are set aside: {what or 'empty tracks'} "
            f"({_listed(group)}). Restore the samples, or place or discard the edits."
        )
        found.append(_finding(message, SET_ASIDE, keyframes + len(group.ranges)))
    return found


def unshown_findings(edits: Edits, register: IdentityRegister) -> list[Finding]:
    """Findings for edits that stay as they are, on channels or samples that are not open."""
    counts: Counter[str] = Counter()
    for track in edits.tracks.values():
        size = len(register.samples.get(track.channel, ()))
        if track.reach[1] >= size:
            counts[track.channel] += int((track.keys["position"] >= size).sum())
    found = []
    for name in dict.fromkeys([*counts, *register.absent]):
        if name in register.absent and not register.is_gone(register.absent[name]):
            source = register.absent[name].origin.path.name
            message = f"The edits on {name} are kept, but not shown: {source} is not open."
            found.append(assumed(None, message, code="edits_elsewhere"))
        elif counts[name]:
            message = f"{name} lacks the frames of {counted(counts[name], 'keyframe')}. "
            message += "The keyframes are kept, but not shown."
            found.append(unreadable(None, message, code=NOT_SHOWN))
    recorded = {name: samples.channel for name, samples in register.samples.items()}
    for name, problem in build(edits.derived, recorded).problems.items():
        message = f"The derived signal {name} is kept, but not shown. {problem}"
        found.append(assumed(None, message, "warning", code="derived_not_shown"))
    return found


def _finding(message: str, code: str, count: int | None = None) -> Finding:
    return unreadable(None, message, code=code, count=count)


def _listed(group: Aside) -> str:
    known = SampleIdentities.from_json(group.identities).by_position

    def sample(position: int) -> str:
        key = known[position].key if position in known else None
        return key if isinstance(key, str) else f"sample {position}"

    items = [
        f"{track.label} #{track.id} on {sample(position)}"
        for track in group.tracks[: _MOST_LISTED + 1]
        for position in list(dict.fromkeys(track.positions))[: _MOST_LISTED + 1]
    ]
    items += [
        f"{item.label or item.kind} at {sample(item.anchors[0].position)}"
        for item in group.ranges[: _MOST_LISTED + 1]
    ]
    return some_of(items, _MOST_LISTED)
