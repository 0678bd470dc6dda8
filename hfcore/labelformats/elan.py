"""ELAN's annotation documents (.eaf)."""

from __future__ import annotations

import heapq
import json
import mimetypes
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import chain, count, pairwise
from pathlib import Path
from typing import Any
from xml.etree import ElementTree as xml

from hfcore.errors import HyperframeError
from hfcore.labelformats.base import LabelFormat, Labels, only
from hfcore.labelformats.documents import (
    add_element,
    checking,
    files_like,
    media_name,
    parse_xml,
    root_tag,
    within_limit,
    write_xml,
)
from hfcore.labelformats.range_tables import MILLISECOND, add_range, require_ranges
from hfcore.model.annotations.ranges import Span
from hfcore.timing.units import counted, decimal_ns

_ROOT = "ANNOTATION_DOCUMENT"
_OUR_TIERS = "hfviewer.tiers"
"""A property of our exports: the tier and channel that each of the document's tiers stands for."""
_DEFAULT_TIER = "default"
_TYPE = "default-lt"

Ends = tuple[int, int]


def find(path: Path) -> Path | None:
    return only(path, list(files_like(path, "*.[eE][aA][fF]", lambda f: root_tag(f) == _ROOT)))


def read(path: Path, encoding: str | None) -> Labels:
    root = parse_xml(within_limit(path), encoding, _ROOT)
    labels = Labels("ELAN", from_start=True, resolution_ns=MILLISECOND)
    with checking("Its header"):
        if any("frames" in item.get("TIME_UNITS", "") for item in root.iterfind("HEADER")):
            raise HyperframeError("its times are in frames. Save it again in ELAN.")
        labels.media_starts = {
            media_name(item.attrib["MEDIA_URL"]): -decimal_ns(item.get("TIME_ORIGIN") or "0", "ms")
            for item in root.iterfind("HEADER/MEDIA_DESCRIPTOR")
        }
        labels.made_for = tuple(labels.media_starts)
        ours = json.loads(root.findtext(f"HEADER/PROPERTY[@NAME='{_OUR_TIERS}']") or "{}")
        ours = {name: (str(tier), channel) for name, (tier, channel) in ours.items()}
    spaced: set[str] = set()
    with checking("An annotation or time slot"):
        ends = _aligned_ends(root, spaced)
        _add_reference_ends(root, ends, spaced)
        for element in root.iterfind("TIER"):
            name = element.attrib["TIER_ID"]
            tier, channel = ours.get(name, (name, None))
            for item in element.iterfind("ANNOTATION/*"):
                if (found := ends.get(item.attrib["ANNOTATION_ID"])) is None:
                    labels.skipped["annotations without a time"] += 1
                    continue
                start, stop = found
                # ELAN has no instants, so its shortest annotation stands for one.
                stop = start if stop - start == MILLISECOND else stop
                add_range(labels, start, stop, item.findtext("ANNOTATION_VALUE", ""), tier, channel)
    if spaced:
        labels.notes.append(
            f"{counted(len(spaced), 'annotation')} without exact times got equal shares of the "
            "annotation that they divide."
        )
    return require_ranges(labels)


def _aligned_ends(root: Any, spaced: set[str]) -> dict[str, Ends]:
    """The ends of the annotations that have time slots, by id. Estimated ones join `spaced`."""
    times: dict[str, int | None] = {}
    for slot in root.iterfind("TIME_ORDER/TIME_SLOT"):
        value = slot.get("TIME_VALUE")
        times[slot.attrib["TIME_SLOT_ID"]] = None if value is None else decimal_ns(value, "ms")
    unaligned = {slot for slot, time in times.items() if time is None}
    tiers = [
        {
            item.attrib["ANNOTATION_ID"]: (
                item.attrib["TIME_SLOT_REF1"],
                item.attrib["TIME_SLOT_REF2"],
            )
            for item in tier.iterfind("ANNOTATION/ALIGNABLE_ANNOTATION")
        }
        for tier in root.iterfind("TIER")
    ]
    # A child tier has its parent's slots and more, so the parent's are spaced out first.
    for slots in sorted(tiers, key=lambda t: len(unaligned & {stop for _, stop in t.values()})):
        _space_evenly(dict(slots.values()), times)
    ends = {}
    for name, (first, last) in (item for slots in tiers for item in slots.items()):
        start, stop = times[first], times[last]
        if start is not None and stop is not None:
            ends[name] = start, stop
            if first in unaligned or last in unaligned:
                spaced.add(name)
    return ends


def _space_evenly(following: dict[str, str], times: dict[str, int | None]) -> None:
    """Give times to each run of unaligned slots between two aligned ones, as ELAN shows them."""
    for first in list(following):
        start = times[first]
        if start is None or first not in following:
            continue
        run = [following.pop(first)]
        while times[run[-1]] is None and run[-1] in following:
            run.append(following.pop(run[-1]))
        stop = times[run[-1]]
        if stop is not None:
            for at, slot in enumerate(run, 1):
                times[slot] = start + (stop - start) * at // len(run)


def _add_reference_ends(root: Any, ends: dict[str, Ends], spaced: set[str]) -> None:
    """An annotation that refers to another has its time, shared evenly with its siblings."""
    children: dict[str, list[list[str]]] = {}
    for tier in root.iterfind("TIER"):
        siblings: dict[str, dict[str, str | None]] = {}
        for item in tier.iterfind("ANNOTATION/REF_ANNOTATION"):
            previous = siblings.setdefault(item.attrib["ANNOTATION_REF"], {})
            previous[item.attrib["ANNOTATION_ID"]] = item.get("PREVIOUS_ANNOTATION")
        for parent, previous in siblings.items():
            children.setdefault(parent, []).append(_in_order(previous))
    waiting = list(ends)
    while waiting:
        parent = waiting.pop()
        start, stop = ends[parent]
        for names in children.pop(parent, ()):
            cuts = [start + (stop - start) * at // len(names) for at in range(len(names) + 1)]
            ends.update(zip(names, pairwise(cuts), strict=True))
            waiting += names
            spaced.update(names if len(names) > 1 else ())


def _in_order(previous: dict[str, str | None]) -> list[str]:
    """Siblings by their links to the previous one, or in the file's order if those are broken."""
    following = {before: name for name, before in previous.items()}
    names: list[str] = []
    last = None
    while last in following:
        last = following.pop(last)
        names.append(last)
    return names if len(names) == len(previous) else list(previous)


def _milliseconds(span: Span) -> Ends:
    """Rounding down keeps a sample at the start inside the range, and one at the stop outside."""
    start = span.start_ns // MILLISECOND
    return start, max(span.stop_ns // MILLISECOND, start + 1)


def _without_overlaps(spans: Sequence[Span]) -> list[list[Span]]:
    """The spans in as few lanes as possible, because ELAN allows no overlap within a tier."""
    lanes: list[list[Span]] = []
    busy: list[Ends] = []
    free: list[int] = []
    for span in sorted(spans, key=_milliseconds):
        start, stop = _milliseconds(span)
        while busy and busy[0][0] <= start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        if not free:
            free.append(len(lanes))
            lanes.append([])
        lane = heapq.heappop(free)
        lanes[lane].append(span)
        heapq.heappush(busy, (stop, lane))
    return lanes


def _tiers(spans: Sequence[Span]) -> dict[str, list[Span]]:
    groups: dict[tuple[str, str | None], list[Span]] = {}
    for span in spans:
        groups.setdefault((span.tier, span.channel), []).append(span)
    tiers: dict[str, list[Span]] = {}
    for (tier, channel), group in groups.items():
        base = tier or _DEFAULT_TIER
        base += f"@{channel}" if channel else ""
        names = chain([base], (f"{base} ({number})" for number in count(2)))
        for lane in _without_overlaps(group):
            tiers[next(name for name in names if name not in tiers)] = lane
    return tiers


def write(path: Path, spans: Sequence[Span], video: Path | None) -> int:
    """Write spans whose times count from the video's start. Returns the number of tiers."""
    tiers = _tiers(spans)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    root = xml.Element(_ROOT, AUTHOR="", DATE=now, FORMAT="3.0", VERSION="3.0")
    schema = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
    root.set(schema, "http://www.mpi.nl/tools/elan/EAFv3.0.xsd")
    header = add_element(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if video:
        mime_type = mimetypes.guess_type(video.name)[0] or "video/*"
        add_element(header, "MEDIA_DESCRIPTOR", MEDIA_URL=video.as_uri(), MIME_TYPE=mime_type)
    ours = {name: (lane[0].tier, lane[0].channel) for name, lane in tiers.items()}
    add_element(header, "PROPERTY", json.dumps(ours), NAME=_OUR_TIERS)
    add_element(header, "PROPERTY", len(spans), NAME="lastUsedAnnotationId")
    order = add_element(root, "TIME_ORDER")
    slots: list[tuple[int, str]] = []
    numbers = count(1)
    for name, lane in tiers.items():
        tier = add_element(root, "TIER", LINGUISTIC_TYPE_REF=_TYPE, TIER_ID=name)
        for span in lane:
            number = next(numbers)
            first, last = f"ts{2 * number - 1}", f"ts{2 * number}"
            slots += zip(_milliseconds(span), (first, last), strict=True)
            ids = {"ANNOTATION_ID": f"a{number}", "TIME_SLOT_REF1": first, "TIME_SLOT_REF2": last}
            item = add_element(add_element(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", **ids)
            add_element(item, "ANNOTATION_VALUE", span.label)
    for time, slot in sorted(slots, key=lambda pair: pair[0]):
        add_element(order, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=time)
    add_element(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=_TYPE, TIME_ALIGNABLE="true")
    write_xml(path, root)
    return len(tiers)


FORMAT = LabelFormat("ELAN", find, read)
