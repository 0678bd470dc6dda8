"""Parsing column names, units and metadata from the lines above a text table's data."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.columns import split_unit, tidy_unit
from hfcore.readers.infer_time import epoch_unit, is_counter_name, is_time_name
from hfcore.readers.stated import stated_rate
from hfcore.text.cells import UNIT, is_number
from hfcore.timing.units import SECOND, date_ns

Row = list[str]
_UNIT = re.compile(
    rf"(?i)[\[(].*[\])]|[-1]|{UNIT}|.*[/^²].*|no_units|unitless|n/?a|a\.u\.|counts?|local_flux"
    r"|(milli|micro|nano)?seconds?|degrees?|radians?|meters?|metres?|gauss|ticks?|N[.·]?mm?"
)
_RATE_IN_TEXT = re.compile(
    r"(?i)\b(?:sampled|recorded|logged|acquired|date format \S+) at (\d+(?:\.\d+)?) ?Hz\b"
    r"|\bsampl\w*[ _](?:rate|frequency)\s*[:=]\s*(\d+(?:\.\d+)?)\s*(?:Hz|[,;}]|$)"
    r"|^(?:Trajectories|Devices|Model Outputs|Joints|Segments|Objects)[,;\s]*\n(\d+)[,;\s]*$",
    re.MULTILINE,
)
"""Matches a rate in a sentence, in a line of several settings, or under a Vicon section title."""
START = "start: Unix seconds"
"""The fact that holds the time from which a table's own times count."""
DATE_FORMAT = "date format"
_SPACED_FACT = re.compile(r"([^\W\d][^:=,;\t\d(]{0,50}?(?: \([^()]*\))?) +(\d[\d:./ -]*(?:[AP]M)?)")
"""A key and a number or date with only a space between, as in `Start Time 09:00:00`."""
_FACT = re.compile(r"([^:=,;\t]{1,60}?)\s*[:=,;\t][:=,;\t ]*(.{1,500})")
_NAMES_KEY = re.compile(
    r'(?i)(?:^|")(?:data )?(?:col(?:umn)?s?|fields?|format|header|variables|channel ?titles?)'
    r'(?: ?(?:names|order|are))?"?\s*[:=]\s*(?:\[([^\]]*)\]|(.*))'
)
_NUMBERED_NAME = re.compile(r"(?i)(?:col(?:umn)?\.? ?#?)?(\d+)\s*[:=.)-]\s*(\D.*)")
_IDENTIFIER = re.compile(r"(?i)[\da-f-]{16,}|\d+")
_JSON_FACT = re.compile(r'"([^"]{1,60})":\s*(?:"([^"]+)"|([\d.]+))')
END_OF_HEADER = re.compile(r"(?i)\W*end[ _]?(of[ _]?)?header\W*")
_HEADER_ROWS = 7
_WIDE_BRACKETS = str.maketrans("（）［］", "()[]")


def is_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    return bool(cells) and sum(bool(_UNIT.fullmatch(cell)) for cell in cells) >= 0.7 * len(cells)


def _forward_filled(row: Row) -> Row:
    """Fill each empty cell from its left.

    A title that spans columns is written only in the first.
    """
    out: Row = []
    for cell in row:
        out.append(cell or (out[-1] if out else ""))
    return out


def _with_owners(names: Row, above: list[Row]) -> tuple[Row, int]:
    """Tell repeated names apart by the rows above them, and count the rows that this takes.

    Motion capture has rows for a column's kind of body, its body, an identifier and its quantity.
    """
    used = 0
    for count, row in enumerate(reversed(above), 1):
        taken = Counter(names)
        spans_table = not row[0] or all(row)
        if len(taken) == len(names) or not spans_table:
            break
        if all(_IDENTIFIER.fullmatch(cell) for cell in row[2:] if cell):
            continue
        longer = []
        for owner, name in zip(_forward_filled(row), names, strict=True):
            # The nearest row names every column's owner. Higher rows only settle what is left.
            is_clock = is_time_name(name) or is_counter_name(name)
            wanted = taken[name] > 1 or not (used or is_clock)
            longer.append(f"{owner} {name}".strip() if wanted else name)
        if len(set(longer)) > len(taken):
            names, used = longer, count
    return names, used


def names_in_titles(lines: list[str], width: int) -> Row | None:
    """Column names that are listed after a key such as `Columns:`, or numbered on a line each."""
    texts = [line.strip("#/% \t,;") for line in lines[:200]]
    for text in reversed(texts):
        # Devices that are recorded together each list their own columns.
        lists = [(found[1] or found[2] or "").strip() for found in _NAMES_KEY.finditer(text)]
        for separator in (r"\s*[,;|\t]\s*", r"\s+(?![\[(])"):
            names = [n for listed in lists for n in re.split(separator, listed.replace('"', ""))]
            if len(names) == width - 1 and text.startswith("ChannelTitle"):
                return ["Time", *names]  # LabChart gives its first column no title.
            if len(names) == width > 1 and not any(map(is_number, names)):
                return names
    numbered = {int(m[1]): m[2] for m in map(_NUMBERED_NAME.fullmatch, texts) if m}
    first = min(numbered, default=0)
    complete = first < 2 and list(numbered) == list(range(first, first + width))
    return list(numbered.values()) if complete and width > 1 else None


def names_and_units(rows: list[Row], width: int) -> tuple[Row, Row, int]:
    """The column names and units from the last of `rows`, and how many rows the header takes."""
    rows = [(row + [""] * width)[:width] for row in rows[-_HEADER_ROWS:]]
    units = [""] * width
    count = 1

    def names_most(row: Row) -> bool:
        return sum(map(bool, row)) >= max(0.6 * width, min(2, width))

    if len(rows) > 1 and is_units(rows[-1]) and names_most(rows[-2]):
        units = [tidy_unit(re.sub(r"^[\[(](.*)[\])]$|^-$", r"\1", cell)) for cell in rows.pop()]
        count += 1
    names = rows[-1]
    given = [name for name in names if name]
    grouped = len(rows) > 1 and sum(map(bool, rows[-2])) > 1
    timed_above = grouped and any(
        is_time_name(above) and not name for above, name in zip(rows[-2], names[:2], strict=False)
    )
    # Without its owner, a force plate's `Mx` would pass for a magnetometer's.
    owned = count > 1 and grouped and is_counter_name(names[0]) and not rows[-2][0]
    if timed_above or owned or (grouped and len(set(given)) < len(given)):
        names = [
            f"{above} {name}".strip()
            for above, name in zip(_forward_filled(rows[-2]), names, strict=True)
        ]
        names, more = _with_owners(names, rows[:-2])
        count += 1 + more
    named = [split_unit(" ".join(name.translate(_WIDE_BRACKETS).split())) for name in names]
    # A whole number in brackets is an index, not a unit. Brackets stay in the name if they are all
    # that distinguishes two columns.
    taken = Counter(bare for bare, _ in named)
    keep = [unit.isdigit() or taken[bare] > 1 for bare, unit in named]
    return (
        [name if kept else bare for name, (bare, _), kept in zip(names, named, keep, strict=True)],
        [row or ("" if own.isdigit() else own) for row, (_, own) in zip(units, named, strict=True)],
        count,
    )


def facts_in(lines: list[str]) -> dict[str, str]:
    facts: dict[str, str] = {}
    for line in lines[:200]:
        text = line.replace('"', "").strip("#/% \t,;")
        if text.startswith("{"):
            facts |= {key: word or number for key, word, number in _JSON_FACT.findall(line)}
        elif found := _SPACED_FACT.fullmatch(text[:200]) or _FACT.fullmatch(text):
            # A fact may be repeated for each column.
            value = "\t".join(dict.fromkeys(filter(None, found[2].split("\t"))))
            facts[found[1]] = re.sub(r"[,;\t]+(?=\D)", " ", value)
        if found := re.search(rf"(?i)\b{DATE_FORMAT}\W+([dmy]+[-/.][dmy]+[-/.][dmy]+)", text):
            facts[DATE_FORMAT] = found[1]
    within = _RATE_IN_TEXT.search("\n".join(line[:2000].replace('"', "") for line in lines[:200]))
    if within and not stated_rate(facts.items()):
        facts["sample rate"] = next(filter(None, within.groups()))
    return facts


def _unix_seconds(cell: str) -> str:
    """A start that is written in Unix seconds or as an ISO date and time, or else nothing."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?", cell):
        with suppress(HyperframeError):
            seconds, rest_ns = divmod(date_ns(cell), SECOND)
            return f"{seconds}.{rest_ns:09}"
    is_plain = re.fullmatch(r"\d+(\.\d*)?", cell)
    return cell if is_plain and epoch_unit(np.array([float(cell)])) == "s" else ""


def _is_small_number(cell: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d*)?", cell)) and abs(float(cell)) < 1e6


def start_and_rate(rows: list[Row]) -> dict[str, str]:
    """Parse Empatica's headerless files, whose first two rows are the start time and the rate."""
    if len(rows) < 3 or any(len(set(row)) != 1 for row in rows[:2]):
        return {}
    start, rate, first = (row[0] for row in rows[:3])
    plain = _is_small_number(rate) and _is_small_number(first)
    if plain and _unix_seconds(start) and 0 < float(rate) < 1e4:
        return {START: _unix_seconds(start), "sample rate": rate}
    return {}


def start_among_names(header: Row, first_row: Row) -> str:
    """The start time, if a header has it where the name of the elapsed seconds would be."""
    named = len(header) > 1 and not any(map(is_number, header[1:]))
    return _unix_seconds(header[0]) if named and _is_small_number(first_row[0]) else ""
