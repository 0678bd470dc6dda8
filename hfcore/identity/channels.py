"""Find the channel that a record is about, whatever its name is now."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from hfcore.identity.records import ChannelRecord, SampleIdentity, SourceSamples, spread
from hfcore.model.frame_data import Origin

_TRIED_SAMPLES = 8


def overlap(a: Path, b: Path) -> bool:
    return a.is_relative_to(b) or b.is_relative_to(a)


def match_channels(
    records: Mapping[str, ChannelRecord],
    origins: Mapping[str, Origin],
    samples: Mapping[str, SourceSamples],
    unchanged: set[str],
) -> dict[str, str]:
    """The current name for each record whose channel is there.

    `unchanged` names the records whose source's files are as they were.
    """
    by_origin = {origin: name for name, origin in origins.items()}
    matched = {name: by_origin[r.origin] for name, r in records.items() if r.origin in by_origin}
    for name, record in records.items():
        if name not in matched:
            taken = set(matched.values())
            free = {
                new: origin
                for new, origin in origins.items()
                if new not in taken and samples[new].channel.kind == record.kind
            }
            if new_name := _under_another_name(record, free, samples, name in unchanged):
                matched[name] = new_name
    return matched


def mostly_there(record: ChannelRecord, now: SourceSamples) -> bool:
    """Whether a channel has most of a record's samples, at the same keys or positions."""
    tried = spread(list(record.samples.by_position.items()), _TRIED_SAMPLES)
    return record.kind == now.channel.kind and 2 * _count_same(tried, now, False) > len(tried)


def _under_another_name(
    record: ChannelRecord,
    origins: Mapping[str, Origin],
    samples: Mapping[str, SourceSamples],
    unchanged: bool,
) -> str | None:
    """Channels get other names from a renamed file, a parent folder or a newer reader."""
    path = record.origin.path
    tried = spread(list(record.samples.by_position.items()), _TRIED_SAMPLES)
    related = [name for name, origin in origins.items() if overlap(origin.path, path)]
    if not related and not path.exists():
        # A file or folder that was renamed inside the source has all of the samples.
        beside = [name for name, origin in origins.items() if origin.path.parent == path.parent]
        related = [n for n in beside if _count_same(tried, samples[n], False) == len(tried) > 0]
    counts = {name: _count_same(tried, samples[name], unchanged) for name in related}
    # A few equal samples are chance: many cameras begin with a black image.
    scores = {name: count if 2 * count > len(tried) else 0 for name, count in counts.items()}
    if unchanged and not any(scores.values()):
        # The files are the same, so the reader has changed, and the timestamps alone must do.
        scores = {n: sum(bool(samples[n].with_key(i.key)) for _, i in tried) for n in related}
    most = max(scores.values(), default=0)
    best = [name for name in related if scores[name] == most]
    named = [name for name in best if origins[name].name == record.origin.name]
    if len(named) == 1:
        return named[0]
    return best[0] if most and (len(best) == 1 or unchanged) else None


def _count_same(
    identities: Sequence[tuple[int, SampleIdentity]], now: SourceSamples, unchanged: bool
) -> int:
    count = 0
    for position, identity in identities:
        places = now.with_key(identity.key)
        if not identity.content:  # It could not be read, so its file name must do.
            count += bool(places) and now.named
            continue
        if (identity.key is None or unchanged) and position < len(now):
            places = [*places, position]
        count += identity.content in map(now.content, places)
    return count
