"""Detecting the delimiter of a text table, for sensor tables, lists and label files alike."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from hfcore.text.cells import is_absent, is_date, is_number

MARKS = ("\t", ";", ",", "|")
SPACES = " "
"""The delimiter that stands for any run of spaces and tabs."""
_SAMPLED_LINES = 40


def split(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        cells = line.split(None if delimiter == SPACES else delimiter)
    else:
        text = line.strip().replace("\t", " ") if delimiter == SPACES else line
        try:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error:
            cells = [line]
    return [cell.strip() for cell in cells]


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def data_lines(lines: Sequence[str]) -> Sequence[str]:
    """Some lines from the end, where titles and headers are least likely."""
    return lines[len(lines) // 3 :][-_SAMPLED_LINES:]


def delimiter_of(lines: Sequence[str]) -> str:
    """The delimiter that splits the last lines into rows of equal width with the most values."""
    lines = data_lines([line for line in lines if line.strip()])
    scores = {}
    for delimiter in (*MARKS, SPACES):
        rows = [split(line, delimiter) for line in lines]
        cells = [cell for row in rows for cell in row[:50] if not is_absent(cell)]
        wide = [len(row) for row in rows if len(row) > 1]
        if 2 * len(wide) > len(rows) and cells:
            alike = Counter(wide).most_common(1)[0][1] / len(wide)
            values = sum(map(is_value, cells)) / len(cells)
            # Dates and sentences contain spaces, so spaces are chosen only if nothing else works.
            scores[delimiter] = (values > 0, delimiter != SPACES, values * (1 + alike))
    only_dates = sum(map(is_date, map(str.strip, lines))) > len(lines) / 2
    if not scores or (only_dates and "," not in scores):
        return "\t"
    best = max(scores, key=lambda delimiter: scores[delimiter])
    # In "1,5 2,5" the commas are decimal marks.
    spaced = lines[-1].split()
    return SPACES if best == "," and len(spaced) > 1 and all(map(_is_decimal, spaced)) else best


def likely_delimiters(lines: Sequence[str]) -> list[str]:
    """For a reader that knows the names in its header: the best fit first, then the other marks."""
    return list(dict.fromkeys([delimiter_of(lines), *MARKS]))


def _is_decimal(cell: str) -> bool:
    return is_number(cell) and cell[0] != "," != cell[-1]
