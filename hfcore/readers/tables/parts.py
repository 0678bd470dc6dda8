"""Splitting the lines of a text file that holds several tables: sections, or tagged rows."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from hfcore.readers.infer_time import is_counter_name, is_time_name
from hfcore.readers.tables.dialect import is_comment, uncommented, used_width
from hfcore.readers.tables.header import END_OF_HEADER, Row
from hfcore.text.cells import is_absent
from hfcore.text.delimiter import SPACES, is_value, split

MAX_PARTS = 200
_TAG_COLUMNS = 3
"""A row's tag is looked for in this many of its first cells."""
_SAMPLED_LINES = 2000
_NUMBER_FIRST = re.compile(r'\s*"?[-+.]?\d')
_FILLERS = ' \t,;|"'


@dataclass
class Part:
    title: str
    lines: list[str] = field(default_factory=list)
    preamble: list[str] = field(default_factory=list)
    """The lines at the top of the file, which may state facts about every part."""


def _is_row_of_data(line: str, separator: str) -> bool:
    """Whether a line begins with a value and has more. A lone number is a section's rate."""
    filled = [cell for cell in split(line, separator) if cell]
    return len(filled) > 1 and is_value(filled[0])


def _texts_between_rows(lines: list[str], separator: str) -> list[range]:
    """The stretches of lines that are not data, and have some text in them."""
    stretches: list[range] = []
    for at, line in enumerate(lines):
        if (stretches and at < stretches[-1].stop) or _NUMBER_FIRST.match(line):
            continue
        stop = at
        while stop < len(lines) and not _is_row_of_data(lines[stop], separator):
            stop += 1
        if any(text.strip(_FILLERS) for text in lines[at:stop]):
            stretches.append(range(at, stop))
    return stretches


def _header_in(texts: list[str], first_row: Row, separator: str) -> Row | None:
    """The line among `texts` that names the columns of `first_row`."""
    rows = [uncommented(line, separator) for line in texts]
    headers = [
        row
        for row in rows
        if used_width(row) >= used_width(first_row)
        and sum(bool(cell) and not is_value(cell) for cell in row) > 1
    ]
    timed = [row for row in headers if _names_time(row)]
    return next(iter(timed or headers), None)


def _names_time(header: Row) -> bool:
    return any(is_time_name(name) or is_counter_name(name) for name in header[:2])


def _title_in(texts: list[str], separator: str) -> str:
    """The first line that is a few words and nothing else, as in `Trajectories` or `[GPS]`."""
    for line in texts:
        filled = [line] if separator == SPACES else list(filter(None, split(line, separator)))
        title = filled[0].strip(" #%/[]=-*:") if len(filled) == 1 else ""
        is_mark = "sep=" in line.lower() or END_OF_HEADER.fullmatch(line)
        if not is_mark and re.fullmatch(r"[^\W\d][\w-]*( [\w-]+){0,3}", title):
            return title
    return ""


def _sections(lines: list[str], separator: str) -> list[Part]:
    """A section begins where a new header follows rows of data.

    The same header again continues the table, unless it has a title of its own.
    """
    starts: list[tuple[int, str]] = [(0, "")]
    header: Row | None = None
    rows = read_up_to = 0
    for stretch in _texts_between_rows(lines, separator):
        if stretch.stop == len(lines):
            break
        rows += sum(bool(line.strip(_FILLERS)) for line in lines[read_up_to : stretch.start])
        read_up_to = stretch.stop
        texts = lines[stretch.start : stretch.stop]
        first_row = split(lines[stretch.stop], separator)
        new_header = _header_in(texts, first_row, separator)
        if new_header is None:
            continue
        title = _title_in(texts, separator)
        if rows < 2 and len(starts) == 1:  # One row of values is still part of the preamble.
            starts[0] = (0, title)
        else:
            repeated = new_header == header and title in ("", starts[-1][1])
            same_width = len(split(lines[stretch.start - 1], separator)) == len(first_row)
            # A message in the middle of a log may have as many words as the table has columns.
            if repeated or (same_width and len(texts) == 1 and not _names_time(new_header)):
                continue
            starts.append((stretch.start, title))
        header, rows = new_header, 0
    bounds = pairwise([*(start for start, _ in starts), len(lines)])
    return [Part(title, lines[a:b]) for (_, title), (a, b) in zip(starts, bounds, strict=True)]


def _rated_sections(lines: list[str], separator: str) -> list[Part]:
    """Sections that each begin with a title and a bare rate, whatever their rows begin with."""
    blanks = (at for at, line in enumerate(lines) if not line.strip(_FILLERS))
    starts = [
        at
        for at in (0, *(blank + 1 for blank in blanks))
        if at + 2 < len(lines)
        and lines[at + 1].strip(_FILLERS).isdecimal()
        and _title_in([lines[at]], separator)
        and len(split(lines[at + 2], separator)) > 2
    ]
    if len(starts) < 2:
        return []
    bounds = pairwise([*([0] if any(lines[: starts[0]]) else []), *starts, len(lines)])
    return [Part(_title_in(lines[a : a + 1], separator), lines[a:b]) for a, b in bounds]


def _is_tag(row: Row, column: int) -> bool:
    return column < len(row) and not is_absent(row[column]) and not is_value(row[column])


def _tag_column(lines: list[str], separator: str) -> int | None:
    """The first column that holds one of a few words in nearly every row of values."""
    sampled = lines[:: len(lines) // _SAMPLED_LINES + 1]
    rows = [split(line, separator) for line in sampled if not is_comment(line)]
    rows = [row for row in rows if any(map(is_value, row))]
    for column in range(_TAG_COLUMNS):
        tags = Counter(row[column] for row in rows if _is_tag(row, column))
        repeated = sum(count for count in tags.values() if count > 1)
        if repeated > 0.8 * len(rows):
            return column
    return None


def _tagged(lines: list[str], separator: str) -> list[Part]:
    """Rows whose tag says what their other cells mean, as in `Fix,...` and `Raw,...`.

    A tag is only a label if all rows are equally wide and no tag has a header of its own.
    """
    column = _tag_column(lines, separator)
    if column is None:
        return []
    rows: dict[str, list[str]] = {}
    headers: dict[str, str] = {}
    for line in lines:
        comment = is_comment(line)
        row = uncommented(line, separator) if comment else split(line, separator)
        tag = row[column] if _is_tag(row, column) else ""
        if tag and not any(map(is_value, row)) and used_width(row) > 2 and tag not in rows:
            headers[tag] = line
        elif not comment and any(row):
            rows.setdefault(tag, []).append(line)
    tags = [tag for tag in rows if tag and (len(rows[tag]) > 1 or tag in headers)]
    widths = {len(split(rows[tag][len(rows[tag]) // 2], separator)) for tag in tags}
    if len(widths) < 2 and len(headers.keys() & tags) < 2:
        return []
    first = min(lines.index(rows[tag][0]) for tag in tags)
    preamble = [line for line in lines[:first] if line not in headers.values()]
    parts = []
    for tag, own in rows.items():
        if tag in tags or own[0] not in preamble:
            cell = re.compile(rf'"?{re.escape(tag)}"?[ \t]*{re.escape(separator)}' if tag else "^")
            own = [headers[tag], *own] if tag in headers else own
            parts.append(Part(tag, [cell.sub("", line, count=1) for line in own], preamble))
    return parts


def parts_of(lines: list[str], separator: str) -> list[Part]:
    """The tables in these lines, or nothing if there is only one."""
    parts = (
        _rated_sections(lines, separator)
        or _tagged(lines, separator)
        or _sections(lines, separator)
    )
    return parts if 1 < len(parts) <= MAX_PARTS else []
