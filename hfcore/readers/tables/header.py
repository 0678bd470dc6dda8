"""Parsing column names, units and metadata from the lines above a text table's data."""

from __future__ import annotations

import re
from collections import Counter

import numpy as np

from hfcore.model.columns import split_unit, tidy_unit
from hfcore.readers.infer_time import epoch_unit, is_time_name, stated_rate
from hfcore.text.cells import UNIT

Row = list[str]
_UNIT = re.compile(
    rf"(?i)[\[(].*[\])]|[-1]|{UNIT}|.*[/^²].*|no_units|unitless|n/?a|a\.u\.|counts?|local_flux"
    r"|(milli|micro|nano)?seconds?|degrees?|radians?|meters?|metres?|gauss|ticks?"
)
_RATE_IN_TEXT = re.compile(
    r"(?i)\b(?:sampled|recorded|logged|acquired|date format \S+) at (\d+(?:\.\d+)?) ?Hz\b"
    r'|\bsampl\w*[ _](?:rate|frequency)"?\s*[:=]\s*(\d+(?:\.\d+)?)\s*(?:Hz|[,;}]|$)'
    r"|^(?:Trajectories|Devices|Model Outputs|Joints|Objects)[,\s]*\n(\d+)[,\s]*$",
    re.MULTILINE,
)
"""Matches a rate in a sentence, in a line of several settings, or under a Vicon section title."""
START = "start: Unix seconds"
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


def names_and_units(rows: list[Row], width: int) -> tuple[Row, Row, int]:
    """The column names and units from the last of `rows`, and how many rows the header takes."""
    rows = [(row + [""] * width)[:width] for row in rows[-3:]]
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
    if timed_above or (grouped and len(set(given)) < len(given)):
        names = [
            f"{above} {name}".strip()
            for above, name in zip(_forward_filled(rows[-2]), names, strict=True)
        ]
        count += 1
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
    facts = {}
    for line in lines[:200]:
        text = line.replace('"', "").strip("#/% \t,;")
        if found := re.fullmatch(r"([^:=,;\t]{1,60}?)\s*[:=,;\t][:=,;\t ]*(.{1,500})", text):
            facts[found[1]] = re.sub(r"[,;\t]+(?=\D)", " ", found[2])
    within = _RATE_IN_TEXT.search("\n".join(line[:2000] for line in lines[:200]))
    if within and not stated_rate(facts.items()):
        facts["sample rate"] = next(filter(None, within.groups()))
    return facts


def start_and_rate(rows: list[Row]) -> dict[str, str]:
    """Parse Empatica's headerless files, whose first two rows are the start time and the rate."""
    if len(rows) < 3 or any(len(set(row)) != 1 for row in rows[:2]):
        return {}
    start, rate, first = (row[0] for row in rows[:3])
    plain = all(re.fullmatch(r"-?\d+(\.\d*)?", cell) for cell in (start, rate, first))
    dated = plain and epoch_unit(np.array([float(start)])) == "s"
    if dated and 0 < float(rate) < 1e4 and abs(float(first)) < 1e6:
        return {START: start, "sample rate": rate}
    return {}
