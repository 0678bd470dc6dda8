"""Excel and ODS workbooks. Each sheet is read as the text table that it would be saved as."""

from __future__ import annotations

import re
import zipfile
from datetime import timedelta
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError
from hfcore.readers.base import Options
from hfcore.readers.isolated import isolated
from hfcore.readers.tables import limits
from hfcore.readers.tables.table import Table
from hfcore.readers.tables.text import tables_in_lines

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_SHEET_CELLS = 10**8
"""A sheet is held as a full rectangle, from its first cell to its last."""
_ZIP_RATIO = 200
_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def _check_extent(rows: int, columns: int) -> None:
    if rows * columns > MAX_SHEET_CELLS:
        raise HyperframeError(
            f"a sheet spans {rows:,} rows and {columns:,} columns, and the limit is "
            f"{MAX_SHEET_CELLS:,} cells. Delete the unused rows and columns.",
            code="too_large",
        )


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > limits.ALLOWANCE_BYTES + _ZIP_RATIO * path.stat().st_size:
            raise limits.expands_too_far(_ZIP_RATIO, "save its sheets as CSV")
        for name in archive.namelist():
            found = "worksheets/" in name and _EXTENT.search(archive.open(name).read(4096))
            if found:
                letters = enumerate(found[1][::-1])
                _check_extent(int(found[2]), sum((letter - 64) * 26**at for at, letter in letters))


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        # The added zero keeps 1.234 from being taken for a number with a mark between thousands.
        return f"{cell:.0f}" if cell.is_integer() else re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell))
    if isinstance(cell, timedelta):
        return f"{cell.days} days {cell - timedelta(cell.days)}"
    # A tab or a line break inside a cell would end it.
    return " ".join(str(cell).replace('"', "'").split())


def _lines_by_sheet(path: Path) -> dict[str, list[str]]:
    from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum

    try:
        with path.open("rb") as file:  # Given a file and not its name, the library goes by content.
            workbook = CalamineWorkbook.from_filelike(file)
    except PasswordError:
        raise HyperframeError("it has a password. Save a copy without one.") from None
    lines = {}
    for name in [s.name for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        _check_extent(sheet.height, sheet.width)
        lines[name] = ["\t".join(map(_text, row)) for row in sheet.to_python()]
    return lines


def read_workbook(path: Path, options: Options) -> list[Table]:
    if zipfile.is_zipfile(path):
        _check_size(path)
    tables: list[Table] = []
    for name, lines in isolated(_lines_by_sheet, path, options.progress).items():
        if lines:
            for table in tables_in_lines(lines, "\t", options):
                table.title = "/".join(filter(None, (name, table.title)))
                tables.append(table)
    if not tables:
        raise HyperframeError("its sheets are empty. Check that the recording was saved.")
    return tables
