"""Detecting how a text table is written: its delimiter, title lines, header and units."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile

from hfcore.errors import HyperframeError
from hfcore.readers.stated import states_timing
from hfcore.readers.tables.header import (
    END_OF_HEADER,
    START,
    Row,
    facts_in,
    names_and_units,
    names_in_titles,
    start_among_names,
    start_and_rate,
)
from hfcore.text.cells import is_absent, is_date
from hfcore.text.delimiter import SPACES, data_lines, delimiter_of, is_value, split

HEAD_BYTES = 2**20
MAX_COLUMNS = 20_000
COMMENTS = ("#", "//", "%")
HEAD_LINES = 600
_SAMPLE_CELLS = 6000
_MIN_DATA_RUN = 3
_DECLARED = re.compile(r'(?i)"?sep=(.)"?[,;\t]*')


class NoRowsError(HyperframeError):
    """The text holds no table."""


@dataclass(frozen=True)
class Dialect:
    separator: str
    skip: int
    """The number of lines above the data."""
    names: list[str]
    """The column names. A column without a name has an empty string."""
    units: list[str]
    sample: list[Row]
    facts: dict[str, str]
    """The key-value pairs found in the lines above the header."""


def is_comment(line: str) -> bool:
    text = line.lstrip(' "')
    return text.startswith(COMMENTS) and not re.match(r"#(N/A|[A-Z/0]+[!?])", text)


def used_width(row: Row) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell), default=0)


def _value_columns(rows: list[Row]) -> list[int]:
    counts: Counter[int] = Counter()
    for row in rows:
        counts.update(
            {at: 1 if is_value(c) else -1 for at, c in enumerate(row) if not is_absent(c)}
        )
    last = rows[-1]
    # With only one data row under the header the votes are tied, so the last row decides.
    return [
        at
        for at, n in counts.items()
        if n > 0 or (len(rows) < 6 and at < len(last) and is_value(last[at]))
    ]


def _is_data(row: Row, value_columns: list[int], width: int) -> bool:
    cells = [row[at] for at in value_columns[:200] if at < len(row) and not is_absent(row[at])]
    lone_number = width > 2 and used_width(row) == 1
    return bool(cells) and 2 * len(row) > width and not lone_number and all(map(is_value, cells))


def uncommented(line: str, separator: str) -> Row:
    text = re.sub(r'^(\s*"?)(#+|//|%) *', r"\1", line)
    if separator != SPACES:
        return split(text, separator)
    # "time (s)" is one name, and a comment may list the columns with commas.
    return [c.strip(",") for c in split(re.sub(r"\s+(?=[\[(])", "", text), separator)]


def marked_as_header(lines: list[str]) -> set[int]:
    """The settings that lead up to a line such as `***End_of_Header***`, and that line."""
    marked = set()
    for at, line in enumerate(lines):
        if END_OF_HEADER.fullmatch(line):
            marked.add(at)
            marked.update(takewhile(lambda n: lines[n][:1].isalpha(), reversed(range(at))))
    return marked


def head_lines(text: str, whole: bool) -> list[str]:
    """A table's first whole lines. `whole` says that `text` is the whole file."""
    lines = re.split(r"\r\n|\n|\r", text.replace("\0", "").rstrip("\x1a"))
    return (lines if whole else lines[:-1])[:HEAD_LINES]


def sniff(lines: list[str], separator: str | None = None) -> Dialect:
    """Detect the dialect from a table's first lines."""
    declared = _DECLARED.fullmatch(lines[0].strip(" ")) if lines else None
    numbered = [(at, line) for at, line in enumerate(lines) if line.strip(' \t,;|"')]
    numbered = numbered[1:] if declared else numbered
    body = [(at, line) for at, line in numbered if not is_comment(line)]
    if not body:
        raise NoRowsError("it has no rows. Check that the recording was saved.")
    texts = [line for _, line in body]
    separator = declared[1] if declared else separator or delimiter_of(texts)
    last = [split(line, separator) for line in data_lines(texts)]
    width = sorted(map(used_width, last))[len(last) // 2]
    if max(map(len, last)) > MAX_COLUMNS:
        raise HyperframeError(f"it has over {MAX_COLUMNS:,} columns. Put each sample on a row.")
    value_columns = _value_columns(last)
    is_data: list[bool] = []
    marked = marked_as_header(lines)
    for at, line in body:
        is_data.append(at not in marked and _is_data(split(line, separator), value_columns, width))
        if is_data[-_MIN_DATA_RUN:] == [True] * _MIN_DATA_RUN:
            break
    if not any(is_data):
        raise NoRowsError("it has no rows of numbers or dates, so it is not a sensor table.")
    start = len(is_data) - _MIN_DATA_RUN if all(is_data[-_MIN_DATA_RUN:]) else is_data.index(True)
    start = max(start, 0)
    sample = [
        split(line, separator)
        for _, line in body[start:][: max(_SAMPLE_CELLS // max(width, 1), 20)]
    ]
    width = max(width, sorted(map(used_width, sample))[len(sample) * 3 // 4])
    above = [(at, line) for at, line in numbered if at < body[start][0]]
    if not above and (facts := start_and_rate(sample)):
        return Dialect(separator, body[2][0], [""] * width, [""] * width, sample[2:], facts)
    top = split(above[0][1], separator) if len(above) == 1 else []
    if first_second := start_among_names(top, sample[0]):
        names, facts = ["elapsed", *top[1:]], {START: first_second}
        return Dialect(separator, body[start][0], names, ["s"] + [""] * len(top[1:]), sample, facts)
    return _with_header(above, body[start][0], separator, width, value_columns, sample)


def _with_header(
    above: list[tuple[int, str]],
    start: int,
    separator: str,
    width: int,
    value_columns: list[int],
    sample: list[Row],
) -> Dialect:
    rows = [uncommented(line, separator) for _, line in above]

    def is_header(at: int) -> bool:
        row = rows[at]
        texts = [cell for cell in row if cell and not is_value(cell)]
        numbered = row[1:width] in (list(map(str, range(n, n + width - 1))) for n in (0, 1))
        # A comment or a title can have any number of words, so it counts as a header only if it has
        # one per column.
        if separator == SPACES or is_comment(above[at][1]):
            fits = width <= used_width(row) <= len(sample[0])
        else:
            fits = 2 * used_width(row) > width
        mostly_text = 2 * len(texts) >= sum(map(bool, row)) or (numbered and width > 1)
        is_setting = used_width(row) == 2 and states_timing(row[0]) and is_value(row[1])
        is_metadata = any(map(is_date, row)) or row[0].endswith((":", "=")) or is_setting
        return bool(texts) and fits and mostly_text and not is_metadata and not is_value(row[0])

    def is_garbled_data(at: int) -> bool:
        values = sum(is_value(rows[at][n]) for n in value_columns if n < len(rows[at]))
        first = bool(rows[at]) and is_value(rows[at][0])
        alike = len(rows[at]) == len(sample[0]) or _is_data(rows[at], value_columns, width)
        return (
            not is_comment(above[at][1])
            and not rows[at][0].endswith("=")
            and alike
            and (first or 2 * values > len(value_columns) > 2)
        )

    end = next((at + 1 for at in reversed(range(len(rows))) if is_header(at)), 0)
    if end > 1 and is_header(end - 2) and is_garbled_data(end - 1):
        end -= 1  # The first row of data has text in place of its time, and the header is above it.
    # A bad cell in the first rows of data must not take those rows out of the table.
    skip = next((above[at][0] for at in range(end, len(rows)) if is_garbled_data(at)), start)
    if not rows and width > 2 and sample[0] == ["", *map(str, range(width - 1))]:
        return Dialect(separator, start + 1, sample[0], [""] * width, sample[1:] or sample, {})
    titled = end == 0 or is_comment(above[end - 1][1]) or ":" in rows[end - 1][0]
    if titled and (listed := names_in_titles([line for _, line in above], width)):
        names, units, count = *names_and_units([listed], width)[:2], 0
    elif end:
        names, units, count = names_and_units(rows[:end], max(width, used_width(rows[end - 1])))
    else:
        if len(set(map(len, sample[:-1]))) == 1:
            width = max(width, *map(used_width, sample[:-1]))
        names, units, count = [""] * width, [""] * width, 0
    titles = [
        line for n, (at, line) in enumerate(above) if at < skip and not end - count <= n < end
    ]
    return Dialect(separator, skip, names, units, sample, facts_in(titles))
