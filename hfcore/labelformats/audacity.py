"""Audacity's labels: start and stop in seconds, and text, separated by tabs."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path

from hfcore.labelformats.base import LabelFormat, Labels, head, is_comment
from hfcore.labelformats.documents import checking, within_limit
from hfcore.labelformats.range_tables import add_range, require_ranges
from hfcore.model.annotations.ranges import RangeClass, Span
from hfcore.storage.outputs import MANIFEST
from hfcore.text.encoding import read_text
from hfcore.timing.units import SECOND, decimal_ns

CLASSES_KEY = "label_classes"
"""In our export's manifest: the tier and label that each text stands for."""
_MICROSECOND = 1000
_LINE = re.compile(r"(-?\d+[.,]\d{6}\t-?\d+[.,]\d{6}|\\\t\S+\t\S+)(\t[^\t]*)?\s*")


def find(path: Path) -> Path | None:
    """Audacity writes six decimals. Lists that only look alike are read as plain ranges."""
    lines = head(path).strip().splitlines() if path.is_file() else []
    first = next((line for line in lines if not is_comment(line)), "")
    return path if _LINE.fullmatch(first) else None


def _exported_classes(path: Path) -> dict[str, RangeClass]:
    try:
        listed = json.loads(path.with_name(f"{path.name}.{MANIFEST}").read_bytes())[CLASSES_KEY]
        return {text: RangeClass(str(tier), str(label)) for text, (tier, label) in listed.items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}


def read(path: Path, encoding: str | None) -> Labels:
    labels = Labels("Audacity", media_starts={}, resolution_ns=_MICROSECOND)
    classes = _exported_classes(path)
    for number, line in enumerate(re.split("\r\n?|\n", read_text(within_limit(path), encoding)), 1):
        if line.startswith("\\"):
            labels.skipped["frequency ranges of labels"] += 1
        elif line.strip("\0\x1a\t ") and not is_comment(line):
            with checking(f"Line {number}"):
                start, stop, text = [*line.strip().split("\t", 2), "", ""][:3]
                start_ns, stop_ns = (decimal_ns(end.replace(",", ".")) for end in (start, stop))
            tier, label = classes.get(text, ("", text))
            add_range(labels, start_ns, stop_ns, label, tier)
    return require_ranges(labels)


def _seconds(time_ns: int) -> str:
    return f"{time_ns // SECOND}.{time_ns % SECOND // _MICROSECOND:06}"


def write(path: Path, spans: Sequence[Span]) -> dict[str, RangeClass]:
    """Write spans whose times count from zero. Returns the class that each text stands for."""
    texts: dict[RangeClass, str] = {}
    classes: dict[str, RangeClass] = {}
    for item in dict.fromkeys(RangeClass(span.tier, span.label) for span in spans):
        text = " ".join(item.name.split())
        if text in classes:
            text = f"{text} ({len(classes) + 1})"
        texts[item] = text
        classes[text] = item
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for span in spans:
            stop_ns = span.start_ns if span.stop_ns == span.start_ns + 1 else span.stop_ns
            text = texts[RangeClass(span.tier, span.label)]
            file.write(f"{_seconds(span.start_ns)}\t{_seconds(stop_ns)}\t{text}\n")
    return classes


FORMAT = LabelFormat("Audacity", find, read)
