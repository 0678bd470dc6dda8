"""How a text table is written: its encoding, separator, titles, header and units."""

from __future__ import annotations

import codecs
import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from hfcore.errors import HyperframeError
from hfcore.model.columns import split_unit, tidy_unit
from hfcore.readers.tables.cells import is_absent, is_date, is_number

HEAD_BYTES = 2**20
MAX_COLUMNS = 20_000
SPACES = " "
"""The separator that stands for any run of spaces and tabs."""
COMMENTS = ("#", "//", "%")
_HEAD_LINES = 600
_SAMPLE_CELLS = 6000
_RUN = 3
_DECLARED = re.compile(r'(?i)"?sep=(.)"?[,;\t]*')
_UNIT = re.compile(
    r"(?i)[\[(].*[\])]|[-1%]|no_units|unitless|n/?a|a\.u\.|counts?|local_flux|deg ?[cf]|°.*|.*[/^²].*"
    r"|[kmµunch]?(s|sec|m|g|v|a|t|pa|hz|n|nm|w|bar|rad|deg|k|c|ohm)|(milli|micro|nano)?seconds?"
    r"|degrees?|radians?|meters?|metres?|gauss|dps|rpm|lux|db|min|h|ticks?"
)

Row = list[str]


@dataclass(frozen=True)
class Dialect:
    separator: str
    skip: int
    """The number of lines above the data."""
    names: list[str]
    """Empty for a column that has none."""
    units: list[str]
    sample: list[Row]
    facts: dict[str, str]
    """What the lines above the header state."""


def encoding_of(head: bytes) -> str:
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    for name, zeros in (("utf-16-le", head[1:200:2]), ("utf-16-be", head[:200:2])):
        if len(zeros) > 1 and zeros.count(0) > 0.8 * len(zeros):
            return name
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


def split(line: str, separator: str) -> Row:
    if '"' not in line:
        cells = line.split(None if separator == SPACES else separator)
    else:
        text = line.strip().replace("\t", " ") if separator == SPACES else line
        try:
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
        except csv.Error:
            cells = [line]
    return [cell.strip() for cell in cells]


def is_comment(line: str) -> bool:
    text = line.lstrip(' "')
    return text.startswith(COMMENTS) and not re.match(r"#(N/A|[A-Z/0]+[!?])", text)


@lru_cache(maxsize=4096)
def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _used(row: Row) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell), default=0)


def _separator(lines: list[str]) -> str:
    """The one under which the last lines are equally wide and most cells are values."""
    scores = {}
    for separator in ("\t", ";", ",", "|", SPACES):
        rows = [split(line, separator) for line in lines]
        cells = [cell for row in rows for cell in row[:50] if not is_absent(cell)]
        wide = [len(row) for row in rows if len(row) > 1]
        if 2 * len(wide) > len(rows) and cells:
            alike = Counter(wide).most_common(1)[0][1] / len(wide)
            values = sum(map(_is_value, cells)) / len(cells)
            # Dates and sentences hold spaces, so those separate only where nothing else does.
            scores[separator] = (values > 0, separator != SPACES, values * (1 + alike))
    if sum(map(is_date, map(str.strip, lines))) > len(lines) / 2 or not scores:
        return "\t"
    best = max(scores, key=lambda separator: scores[separator])
    return (
        SPACES
        if scores.get(SPACES, (0, 0, 0))[2] > 1.5 * scores[best][2] > 0
        and best == ","
        and _commas_are_decimal(lines)
        else best
    )


def _commas_are_decimal(lines: list[str]) -> bool:
    return all(is_number(cell) for cell in lines[-1].split())


def _valued_columns(rows: list[Row]) -> list[int]:
    counts: Counter[int] = Counter()
    for row in rows:
        counts.update(
            {at: 1 if _is_value(c) else -1 for at, c in enumerate(row) if not is_absent(c)}
        )
    last = rows[-1]
    # With one line of data under the header, the votes are even.
    return [
        at
        for at, n in counts.items()
        if n > 0 or (len(rows) < 6 and at < len(last) and _is_value(last[at]))
    ]


def _is_data(row: Row, valued: list[int], width: int) -> bool:
    cells = [row[at] for at in valued[:200] if at < len(row) and not is_absent(row[at])]
    return bool(cells) and 2 * len(row) > width and all(map(_is_value, cells))


def _is_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    return bool(cells) and sum(bool(_UNIT.fullmatch(cell)) for cell in cells) >= 0.7 * len(cells)


def _filled(row: Row) -> Row:
    """A title over several columns stands in the first of them."""
    out: Row = []
    for cell in row:
        out.append(cell or (out[-1] if out else ""))
    return out


def _header(rows: list[Row], width: int) -> tuple[Row, Row, int]:
    """Names and units from the rows that end with the header, and how many rows those take."""
    rows = [(row + [""] * width)[:width] for row in rows[-3:]]
    units, count = [""] * width, 1

    def names_most(row: Row) -> bool:
        return sum(map(bool, row)) >= max(0.6 * width, min(2, width))

    if len(rows) > 1 and _is_units(rows[-1]) and names_most(rows[-2]):
        units = [tidy_unit(re.sub(r"^[\[(](.*)[\])]$|^-$", r"\1", cell)) for cell in rows.pop()]
        count += 1
    names = rows[-1]
    given = [name for name in names if name]
    if len(rows) > 1 and sum(map(bool, rows[-2])) > 1 and len(set(given)) < len(given):
        names = [
            f"{above} {name}".strip() for above, name in zip(_filled(rows[-2]), names, strict=True)
        ]
        count += 1
    named = [split_unit(" ".join(name.split())) for name in names]
    # A whole number in brackets is an index, and brackets that tell columns apart are no unit.
    taken = Counter(bare for bare, _ in named)
    keep = [unit.isdigit() or taken[bare] > 1 for bare, unit in named]
    return (
        [name if kept else bare for name, (bare, _), kept in zip(names, named, keep, strict=True)],
        [row or ("" if own.isdigit() else own) for row, (_, own) in zip(units, named, strict=True)],
        count,
    )


def _facts(lines: list[str]) -> dict[str, str]:
    facts = {}
    for line in lines[:200]:
        text = line.replace('"', "").strip("#/% \t,;")
        if found := re.fullmatch(r"([^:=,;\t]{1,60}?)\s*[:=,;\t][:=,;\t ]*(.{1,500})", text):
            facts[found[1]] = re.sub(r"[,;\t]+(?=\D)", " ", found[2])
    return facts


def _uncommented(line: str, separator: str) -> Row:
    text = re.sub(r'^(\s*"?)(#+|//|%) *', r"\1", line)
    if separator != SPACES:
        return split(text, separator)
    # "time (s)" is one name, and a comment may list the columns with commas.
    return [c.strip(",") for c in split(re.sub(r"\s+(?=[\[(])", "", text), separator)]


def sniff(text: str, whole: bool) -> Dialect:
    """From a table's first lines. `whole` says that they are all of it."""
    lines = re.split(r"\r\n|\n|\r", text.replace("\0", "").rstrip("\x1a"))
    lines = (lines if whole else lines[:-1])[:_HEAD_LINES]
    declared = _DECLARED.fullmatch(lines[0].strip(" ")) if lines else None
    numbered = [(at, line) for at, line in enumerate(lines) if line.strip(' \t,;|"')]
    numbered = numbered[1:] if declared else numbered
    body = [(at, line) for at, line in numbered if not is_comment(line)]
    if not body:
        raise HyperframeError("it has no rows. Check that the recording was saved.")
    tail = [line for _, line in body[len(body) // 3 :][-40:]]
    separator = declared[1] if declared else _separator(tail)
    last = [split(line, separator) for line in tail]
    width = sorted(map(_used, last))[len(last) // 2]
    if max(map(len, last)) > MAX_COLUMNS:
        raise HyperframeError(f"it has over {MAX_COLUMNS:,} columns. Put each sample on a row.")
    valued = _valued_columns(last)
    is_data: list[bool] = []
    for _, line in body:
        is_data.append(_is_data(split(line, separator), valued, width))
        if is_data[-_RUN:] == [True] * _RUN:
            break
    if not any(is_data):
        raise HyperframeError("it has no rows of numbers or dates, so it is not a sensor table.")
    start = len(is_data) - _RUN if all(is_data[-_RUN:]) else is_data.index(True)
    start = max(start, 0)
    sample = [
        split(line, separator)
        for _, line in body[start:][: max(_SAMPLE_CELLS // max(width, 1), 20)]
    ]
    width = max(width, sorted(map(_used, sample))[len(sample) * 3 // 4])
    above = [(at, line) for at, line in numbered if at < body[start][0]]
    return _with_header(above, body[start][0], separator, width, valued, sample)


def _with_header(
    above: list[tuple[int, str]],
    start: int,
    separator: str,
    width: int,
    valued: list[int],
    sample: list[Row],
) -> Dialect:
    rows = [_uncommented(line, separator) for _, line in above]

    def is_header(at: int) -> bool:
        row, comment = rows[at], is_comment(above[at][1])
        texts = [cell for cell in row if cell and not _is_value(cell)]
        numbered = row[1:width] in (list(map(str, range(n, n + width - 1))) for n in (0, 1))
        fits = _used(row) == width if comment or separator == SPACES else 2 * _used(row) > width
        worded = 2 * len(texts) >= sum(map(bool, row)) or (numbered and width > 1)
        dated = any(map(is_date, row))
        return bool(texts) and fits and worded and not dated and not row[0].endswith(":")

    end = next((at + 1 for at in reversed(range(len(rows))) if is_header(at)), 0)
    # Garbled lines among the first rows of data must not take those above them along.
    early = [
        at
        for at in range(end, len(rows))
        if not is_comment(above[at][1]) and _is_data(rows[at], valued, width)
    ]
    skip = above[early[0]][0] if early else start
    if end:
        width = max(width, _used(rows[end - 1]))
        names, units, count = _header(rows[:end], width)
    elif not rows and width > 2 and sample[0] == ["", *map(str, range(width - 1))]:
        return Dialect(separator, start + 1, sample[0], [""] * width, sample[1:], {})
    else:
        width = (
            max(width, *map(_used, sample[:-1] or sample))
            if len(set(map(len, sample[:-1]))) == 1
            else width
        )
        names, units, count = [""] * width, [""] * width, 0
    titles = [
        line for n, (at, line) in enumerate(above) if at < skip and not end - count <= n < end
    ]
    return Dialect(separator, skip, names, units, sample, _facts(titles))
