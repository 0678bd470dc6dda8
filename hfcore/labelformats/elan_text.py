"""ELAN's tab-delimited text, in which the user chooses the columns and the formats of times."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product, takewhile
from pathlib import Path

from hfcore.errors import HyperframeError
from hfcore.labelformats import ranges_csv
from hfcore.labelformats.base import LabelFormat, Labels, head, is_comment
from hfcore.labelformats.documents import media_name, within_limit
from hfcore.labelformats.range_tables import MILLISECOND, add_range, is_table_file, require_ranges
from hfcore.text.cells import is_number
from hfcore.text.delimiter import MARKS, split
from hfcore.text.encoding import read_text
from hfcore.timing.units import SECOND, decimal_ns

_TIME_FORMATS = {
    "hh:mm:ss.ms": re.compile(r"(?:(\d{1,4}):)?(\d\d?):(\d\d(?:[.,]\d+)?)"),
    "ss.msec": re.compile(r"\d{1,7}([.,]\d+)?([eE][-+]?0?\d)?"),
    "msec": re.compile(r"\d{1,10}"),
    "timecode": re.compile(r"(\d\d):(\d\d):(\d\d)[:;](\d\d)"),
}
"""In the order of ELAN's columns."""
_TIME_TITLE = re.compile(r"(?i)(.+) - (hh:mm:ss\.ms|ss\.msec|msec|.*\b(?:PAL|NTSC).*)")
_MEDIA_LINE = re.compile(r"#(.+) -- offset: (-?\d+).*")
_SAMPLED_ROWS = 40
_MIN_MILLISECONDS = 1000
"""Whole numbers that all stay below this are seconds, which a spreadsheet wrote without `.0`."""
_ENDS = (("begin", "end", "duration"), ("begin", "end"), ("begin", "duration"))
_END_PREFIXES = {"begin": "begin", "end": "end", "du": "duration", "dauer": "duration"}

Row = list[str]


@dataclass(frozen=True)
class _Layout:
    """After `first` columns (tier and participant), each of `ends` comes in each of `formats`."""

    first: int
    ends: tuple[str, ...]
    formats: tuple[str, ...]
    timecode: str = ""
    """The name of the timecode's standard, if a header gives it."""
    order: tuple[int, ...] = ()
    """With a header, the file's columns in the order above. A spreadsheet may have moved them."""

    def arranged(self, row: Row) -> Row:
        if not self.order:
            return row
        return [row[at] if at < len(row) else "" for at in self.order] + row[max(self.order) + 1 :]

    @property
    def after(self) -> int:
        return self.first + len(self.ends) * len(self.formats)

    def times(self, row: Row) -> tuple[int, int] | None:
        """A row's start and stop, if its cells are times that agree with each other."""
        cells = iter(row[self.first : self.after])
        found = {}
        for end in self.ends:
            values = set()
            for format in self.formats:
                match = _TIME_FORMATS[format].fullmatch(next(cells, ""))
                if match is None:
                    return None
                if format != "timecode" or len(self.formats) == 1:
                    values.add(_time_ns(format, match, self.timecode))
            if len(values) > 1:
                return None
            found[end] = values.pop()
        start = found["begin"]
        stop = found["end"] if "end" in found else start + found["duration"]
        agrees = found.get("duration", stop - start) == stop - start
        return (start, stop) if stop >= start and (agrees or self.is_timecode) else None

    @property
    def is_timecode(self) -> bool:
        return self.formats == ("timecode",)


def _time_ns(format: str, match: re.Match[str], timecode: str) -> int:
    if format == "hh:mm:ss.ms":
        minutes = int(match[1] or 0) * 60 + int(match[2])
        return minutes * 60 * SECOND + decimal_ns(match[3].replace(",", "."))
    if format != "timecode":
        return decimal_ns(match[0].replace(",", "."), "ms" if format == "msec" else "s")
    hours, minutes, seconds, frames = map(int, match.groups())
    minutes += hours * 60
    if "NTSC" in timecode:  # Two frame numbers are dropped in every minute but each tenth.
        frames += (minutes * 60 + seconds) * 30 - 2 * (minutes - minutes // 10)
        return frames * 1001 * SECOND // 30000
    return (minutes * 60 + seconds) * SECOND + frames * SECOND // (50 if "50" in timecode else 25)


def _cells(line: str, delimiter: str) -> Row:
    if delimiter != "\t":
        return split(line, delimiter)
    # ELAN quotes nothing between tabs, so a quote may be part of the text. Spreadsheets do.
    cells = [cell.strip() for cell in line.split("\t")]
    return [c[1:-1].replace('""', '"') if re.fullmatch('"([^"]|"")*"', c) else c for c in cells]


def _end_named(title: str, position: int) -> str:
    """Titles are in the language of ELAN's menus. Unknown ones go by their usual position."""
    known = (end for prefix, end in _END_PREFIXES.items() if title.startswith(prefix))
    return next(known, _ENDS[0][min(position, 2)])


def _layout_in_header(row: Row) -> _Layout | None:
    titles = {at: found for at, cell in enumerate(row) if (found := _TIME_TITLE.fullmatch(cell))}
    names = list(dict.fromkeys(title[1].lower() for title in titles.values()))
    columns = {}
    timecode = ""
    for at, title in titles.items():
        end = _end_named(title[1].lower(), names.index(title[1].lower()))
        format = title[2].lower() if title[2].lower() in _TIME_FORMATS else "timecode"
        timecode = title[2].upper() if format == "timecode" else timecode
        columns[end, format] = at
    ends = tuple(end for end in _ENDS[0] if any(end == key[0] for key in columns))
    formats = tuple(f for f in _TIME_FORMATS if all((end, f) in columns for end in ends))
    if ends not in _ENDS or not formats:
        return None
    # Without a column of tiers, each of the other columns is a tier.
    tier = [at for at, cell in enumerate(row) if cell.lower() == "tier"][:1]
    times = [columns[key] for key in product(ends, formats)]
    values = [at for at in range(len(row)) if at not in titles and at not in tier]
    values.sort(key=lambda at: at < min(titles))
    return _Layout(len(tier), ends, formats, timecode, (*tier, *times, *values))


def _possible_layouts() -> list[_Layout]:
    """The likeliest first. The more columns agree, the less likely it is by chance."""
    choices = [c for count in range(1, 5) for c in combinations(_TIME_FORMATS, count)]
    layouts = [_Layout(*parts) for parts in product((2, 1, 0), _ENDS, choices)]
    return sorted(layouts, key=lambda item: (item.first - item.after, _ENDS.index(item.ends)))


def _layout_of(rows: list[Row]) -> _Layout | None:
    if header := next(filter(None, map(_layout_in_header, rows)), None):
        return header
    rows = [row for row in rows if sum(map(bool, row)) > 2 and not is_comment(row[0])]
    for layout in _possible_layouts():
        fitting = {n: t for n, row in enumerate(rows) if (t := layout.times(row))}
        texts = [rows[n] for n in fitting if len(rows[n]) > layout.after]
        if 2 * len(texts) <= len(rows):
            continue
        whole = all(cell.isdigit() for row in texts for cell in row[layout.first : layout.after])
        latest = max(stop for _, stop in fitting.values())
        if layout.formats != ("ss.msec",) or not whole or latest < _MIN_MILLISECONDS * SECOND:
            return layout
    return None


def _table(lines: list[str]) -> tuple[str, _Layout] | None:
    """The delimiter and the layout, judged by the first lines."""
    sample = [line for line in lines if line.strip()][:_SAMPLED_ROWS]
    for delimiter in MARKS:
        if layout := _layout_of([_cells(line, delimiter) for line in sample]):
            return delimiter, layout
    return None


def find(path: Path) -> Path | None:
    lines = head(path).splitlines() if is_table_file(path) else []
    if (table := _table(lines)) is None:
        return None
    delimiter, layout = table
    rows = [_cells(line, delimiter) for line in lines[:_SAMPLED_ROWS]]
    if any(map(_layout_in_header, rows)):
        return path
    timed = [row for row in rows if layout.times(row)]
    has_words = any(cell and not is_number(cell) for row in timed for cell in row)
    # Start, stop and text alone, or columns under a header of another kind, are plain ranges.
    above = list(_above(rows, layout))
    # A label's own commas may pass for the delimiter, so the header is tried with the others too.
    headers = [*above, *(split(line, mark) for line in lines[: len(above)] for mark in MARKS)]
    is_plain = layout.after == 2 or any(map(ranges_csv.column_roles, headers))
    return path if has_words and not is_plain and not _may_be_boxes(timed, layout) else None


def _may_be_boxes(rows: list[Row], layout: _Layout) -> bool:
    """Two plain numbers prove little: a table of boxes has them too, and then more numbers."""
    if layout.after - layout.first > 2 or layout.formats[0] not in ("ss.msec", "msec"):
        return False
    return all(len(row) > layout.after + 1 and is_number(row[layout.after]) for row in rows)


def _above(rows: list[Row], layout: _Layout) -> Iterator[Row]:
    return takewhile(lambda row: not layout.times(row), rows)


def read(path: Path, encoding: str | None) -> Labels:
    text = read_text(within_limit(path), encoding)
    lines = re.split("\r\n?|\n", text.rstrip("\0\x1a"))
    if (table := _table(lines)) is None:
        raise HyperframeError(
            "It has no columns of times as ELAN writes them. Export the begin and end times."
        )
    delimiter, layout = table
    if layout.is_timecode and not layout.timecode:
        raise HyperframeError(
            "Its times are timecodes of an unknown frame rate. Export them as hh:mm:ss.ms too."
        )
    labels = Labels("ELAN")
    by_file: dict[str, Labels] = {}
    file = ""
    media: dict[str, int] = {}
    header: Row = []
    in_header = False
    for number, line in enumerate(lines, 1):
        row = _cells(line, delimiter)
        if times := layout.times(layout.arranged(row)):
            row = layout.arranged(row)
            values = row[layout.after :]
            named = [cell for cell in values if cell.lower().endswith(".eaf")]
            file = media_name(named[0]) if named else file
            task = by_file.setdefault(file or next(iter(media), ""), _task(file, media))
            tiers = header[layout.after :] if layout.first == 0 else []
            _add_row(task, times, row[0] if layout.first else "", tiers, values)
            in_header = False
        elif found := _MEDIA_LINE.fullmatch(row[0] if row else ""):
            media = media if in_header else {}
            media[media_name(found[1])] = -int(found[2]) * MILLISECOND
            in_header = True
        elif _layout_in_header(row):
            header = layout.arranged(row)
        elif row and row[0].lower().endswith(".eaf"):
            file = media_name(row[0].removeprefix("#"))
        elif any(row) and not is_comment(row[0]) and (by_file or any(map(_is_time, row))):
            raise HyperframeError(
                f"Line {number} lacks a time, or its times disagree ({line[:60]!r}). Correct it.",
                code="malformed",
            )
    labels.tasks = list(by_file.values())
    labels.notes += _assumptions(layout, header, labels.tasks)
    return require_ranges(labels)


def _is_time(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _TIME_FORMATS.values())


def _task(file: str, media: dict[str, int]) -> Labels:
    made_for = (*media, file) if file else tuple(media)
    return Labels(
        "ELAN", from_start=True, resolution_ns=MILLISECOND, media_starts=media, made_for=made_for
    )


def _add_row(task: Labels, times: tuple[int, int], tier: str, tiers: Row, values: Row) -> None:
    """With `tiers`, each value belongs to its column's tier. Otherwise the first is the text."""
    values = ["" if cell.lower().endswith(".eaf") else cell for cell in values]
    for name, text in zip(tiers, values, strict=False):
        if text:
            add_range(task, *times, text, name)
    if not tiers or not any(values):
        add_range(task, *times, values[0] if values else "", tier)
    task.skipped["descriptions and other further columns"] += any(values[len(tiers) or 1 :])


def _assumptions(layout: _Layout, header: Row, tasks: list[Labels]) -> Iterator[str]:
    if not header and layout.formats == ("msec",):
        yield "Its times were read as milliseconds."
    if not header and "end" not in layout.ends:
        yield "Its second time was read as a duration."
    if any(any((task.media_starts or {}).values()) for task in tasks):
        yield "The media offset in its header was added to its times."


FORMAT = LabelFormat("ELAN", find, read)
