"""What the formats for ranges share: rows of text, times, and adding a range."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from hfcore.errors import HyperframeError
from hfcore.labelformats.base import Labels, is_comment
from hfcore.model.annotations.ranges import LABEL, Span
from hfcore.text.delimiter import likely_delimiters
from hfcore.timing.units import decimal_ns, timestamps_ns

MILLISECOND = 10**6
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)")


def is_table_file(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in (".csv", ".tsv", ".txt")


def tables(text: str) -> Iterator[list[list[str]]]:
    """The rows under each delimiter, the likeliest first."""
    for delimiter in likely_delimiters([n for n in text.splitlines() if not is_comment(n)]):
        lines = io.StringIO(text, newline="")
        yield list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def parse_time(cell: str, unit: str, labels: Labels) -> int:
    """A number, a date or `1:05.5`. A time that counts from the start is noted in `labels`."""
    if re.fullmatch(r"\d{1,3},\d{3}", cell) and unit != "s":
        raise HyperframeError(f"the comma in {cell!r} could mark either a fraction or thousands")
    cell = cell.replace(",", ".")
    if clock := _CLOCK.fullmatch(cell):
        labels.from_start = True
        return decimal_ns(clock[1] or "0", "h") + decimal_ns(clock[2], "min") + decimal_ns(clock[3])
    labels.from_start |= cell.startswith("+")
    return int(timestamps_ns([cell], unit)[0])


def add_range(
    labels: Labels, start_ns: int, stop_ns: int, text: str, tier: str, channel: str | None = None
) -> None:
    """Add a range, or an instant if its ends are equal."""
    if stop_ns < start_ns:
        labels.skipped["ranges that stop before they start"] += 1
        return
    stop_ns = max(stop_ns, start_ns + 1)
    text, tier = (name.replace("\0", "").strip() for name in (text, tier))
    labels.ranges.append(Span(0, LABEL, text, start_ns, stop_ns, channel, tier))
    labels.episodes.append("")


def require_ranges(labels: Labels) -> Labels:
    if not any(task.ranges for task in labels.tasks or [labels]):
        left_out = sum((task.skipped for task in labels.tasks), labels.skipped.copy())
        found = f"only {', '.join(+left_out)}" if +left_out else "no labelled ranges"
        raise HyperframeError(f"It has {found}. Check that it is the right file.")
    return labels
