"""Reading the rows of a text table, in batches."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from hfcore.errors import Advice, HyperframeError
from hfcore.model.columns import tidy_unit
from hfcore.readers.base import Options, head_of
from hfcore.readers.infer_time import is_time_name
from hfcore.readers.tables import limits
from hfcore.readers.tables.dialect import HEAD_BYTES, Dialect, is_comment, sniff
from hfcore.readers.tables.exact_rows import may_be_rounded
from hfcore.readers.tables.table import Column, Table, distinct
from hfcore.text import cells
from hfcore.text.delimiter import SPACES, split
from hfcore.text.encoding import encoding_of, legacy_note, whole_characters
from hfcore.timing.units import counted

MAX_LINE = 2**24
_GZIP = b"\x1f\x8b"
_BLOCK_BYTES = 2**22
_BATCH_CELLS = 2**19
_TRUNCATION_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)


class _IrregularError(Exception):
    """Arrow's CSV reader cannot parse these rows, so they must be read one by one."""


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, IO[bytes]]]:
    """The table's decompressed byte stream, and the underlying file."""
    with path.open("rb") as file:
        yield gzip.GzipFile(fileobj=file) if head_of(path, 2) == _GZIP else file, file


def _check_expansion(path: Path) -> None:
    """Unpack a gzip file without keeping it, which is far quicker than parsing it.

    The limit holds for every stretch of the file, so an ordinary start does not delay a refusal.
    """
    excess = position = 0
    with _opened(path) as (stream, file), suppress(*_TRUNCATION_ERRORS):
        while stream is not file and (block := stream.read(_BLOCK_BYTES)):
            excess = max(excess + len(block) - limits.GZIP_RATIO * (file.tell() - position), 0)
            position = file.tell()
            if excess > limits.ALLOWANCE_BYTES:
                raise limits.expands_too_far(limits.GZIP_RATIO, "unpack it and open the result")


def head_text(path: Path, encoding: str | None, size: int = HEAD_BYTES) -> tuple[str, str, bool]:
    """The first lines, their encoding, and whether they are the whole file."""
    head = b""
    with _opened(path) as (stream, _):
        try:
            while len(head) < size and (more := stream.read1(size - len(head))):
                head += more
        except _TRUNCATION_ERRORS:
            if not head:
                raise
    encoding = encoding or encoding_of(whole_characters(head))
    return head.decode(encoding, "replace").removeprefix("\ufeff"), encoding, len(head) < size


class _RowReader:
    """Reads rows as batches of Arrow string columns, and counts the lines that it skips."""

    def __init__(self, path: Path, encoding: str, dialect: Dialect, options: Options) -> None:
        self.path, self.encoding, self.dialect = path, encoding, dialect
        self.progress = options.progress
        self.size = path.stat().st_size
        self.lost = 0
        self.undecodable = 0
        self.cut = False

    def read_with_arrow(self) -> Iterator[list[Any]]:
        import pyarrow as pa
        from pyarrow import csv as arrow

        width, given = len(self.dialect.names), len(self.dialect.sample[0])
        if self.dialect.separator == SPACES or given < width or head_of(self.path, 2) == _GZIP:
            raise _IrregularError
        names = list(map(str, range(given)))
        encoding = codecs.lookup(self.encoding).name  # Arrow is quickest under the name "utf-8".
        reading = arrow.ReadOptions(
            skip_rows=self.dialect.skip,
            column_names=names,
            encoding=encoding,
            block_size=_BLOCK_BYTES,
        )
        parsing = arrow.ParseOptions(delimiter=self.dialect.separator)
        converting = arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        try:
            with pa.OSFile(str(self.path)) as file:
                for count, batch in enumerate(arrow.open_csv(file, reading, parsing, converting)):
                    self.progress(min(count * _BLOCK_BYTES, self.size), self.size)
                    yield batch.columns[:width]
        except (pa.ArrowException, UnicodeError) as error:
            raise _IrregularError from error

    def _lines(self, text: IO[str]) -> Iterator[str]:
        try:
            while line := text.readline(MAX_LINE):
                if len(line) == MAX_LINE:
                    raise HyperframeError(f"it has a line of over {MAX_LINE:,} characters.")
                self.undecodable += "\ufffd" in line
                yield line.replace("\0", "").replace("\x1a", "").removeprefix("\ufeff")
        except _TRUNCATION_ERRORS:
            self.cut = True

    def _split(self, lines: Iterator[str]) -> Iterator[list[str]]:
        separator = self.dialect.separator
        width = len(self.dialect.names)
        for line in lines:
            if is_comment(line):
                continue
            row = split(line, separator)
            if line.count('"') % 2 and (line.startswith('"') or f'{separator}"' in line):
                row = self._multiline_row(line, lines) or row
            # Only the last line can lack a newline. If it is also short, its writer was
            # interrupted.
            unfinished = len(row) < width and not line.endswith("\n")
            if any(row[width:]) or (unfinished and any(row)):
                self.lost += 1
            elif any(row):
                yield row[:width] + [""] * (width - len(row))

    def _multiline_row(self, line: str, lines: Iterator[str]) -> list[str] | None:
        """Read a row in which a quoted cell spans several lines."""
        for count, more in enumerate(islice(lines, 50)):
            line += more
            if line.count('"') % 2 == 0:
                try:
                    return next(csv.reader([line], delimiter=self.dialect.separator))
                except csv.Error:
                    self.lost += count + 1
                    return None
        self.lost += line.count("\n") - 1
        return None

    def read_line_by_line(self) -> Iterator[list[Any]]:
        import pyarrow as pa

        with _opened(self.path) as (stream, file):
            text = io.TextIOWrapper(stream, self.encoding, "replace")
            rows = self._split(islice(self._lines(text), self.dialect.skip, None))
            while batch := list(islice(rows, max(_BATCH_CELLS // len(self.dialect.names), 1))):
                self.progress(file.tell(), self.size)
                yield [pa.array(column, pa.string()) for column in zip(*batch, strict=True)]


def _sample_cells(dialect: Dialect, at: int) -> list[str]:
    return [row[at] for row in dialect.sample if at < len(row) and not cells.is_absent(row[at])]


def _decimal_marks(dialect: Dialect, numeric: list[bool]) -> tuple[list[str], str]:
    """Each column's decimal mark, and an example of an ambiguous number if the mark was guessed."""
    samples = [
        _sample_cells(dialect, at)[:200] if wanted else [] for at, wanted in enumerate(numeric)
    ]
    own = [cells.decimal_mark(sample) for sample in samples]
    found = [mark for mark in own if mark]
    comma = next((cell for sample in samples for cell in sample if "," in cell), "")
    if found:
        usual = max(".,", key=found.count)
        comma = ""
    else:
        dotted = any("." in cell for sample in samples for cell in sample)
        usual = "," if comma and not dotted and dialect.separator != "," else "."
    return [mark or usual for mark in own], comma


def _joined_digits(batches: list[Any]) -> Any:
    """A batch is its cells, or only their number if none of them is rounded."""
    import pyarrow as pa

    kinds = [batch.type for batch in batches if not isinstance(batch, int)]
    if not kinds:
        return None
    return pa.chunked_array([pa.nulls(b, kinds[0]) if isinstance(b, int) else b for b in batches])


def _columns(batches: Iterator[list[Any]], dialect: Dialect, options: Options) -> Table:
    import pyarrow as pa

    names = distinct(dialect.names)
    samples = [_sample_cells(dialect, at)[:60] for at in range(len(names))]
    numeric = [2 * sum(map(cells.is_number, sample)) >= len(sample) for sample in samples]
    marks, unclear = _decimal_marks(dialect, numeric)
    suffixes = [cells.unit_in(sample) for sample in samples]
    asked = (options.time_column or "").casefold()
    exact = [
        n == 0 or is_time_name(name) or name.casefold() in asked or asked == str(n)
        for n, name in enumerate(names)
    ]
    numbers: list[list[Any]] = [[] for _ in names]
    texts: list[list[Any]] = [[] for _ in names]
    digits: list[list[Any]] = [[] for _ in names]
    garbled = [0] * len(names)
    rows = 0
    for batch in batches:
        rows += len(batch[0])
        limits.check_cells(rows * len(names))
        for at, column in enumerate(batch):
            tidy = cells.tidy_numbers(column, marks[at], suffixes[at]) if numeric[at] else column
            if numeric[at]:
                numbers[at].append(cells.floats(tidy))
                wide = may_be_rounded(numbers[at][-1])
                digits[at].append(tidy if wide else len(tidy))
                garbled[at] += cells.garbled(column, tidy)
            # A column that is empty at first may turn out to be text.
            if not numeric[at] or exact[at] or not samples[at]:
                texts[at].append(tidy if samples[at] or exact[at] else column)
    table = Table([], rows, dict(dialect.facts))
    if rows:
        for at, name in enumerate(names):
            unit = tidy_unit(suffixes[at]) if numeric[at] and suffixes[at] else dialect.units[at]
            column = Column(name, unit, named=bool(dialect.names[at]))
            column.numbers = np.concatenate(numbers[at]) if numeric[at] else None
            column.digits = _joined_digits(digits[at])
            column.text = pa.concat_arrays(texts[at]) if texts[at] else None
            if column.numbers is not None and not samples[at] and not exact[at]:
                if garbled[at] > np.isfinite(column.numbers).sum():
                    column.numbers, garbled[at] = None, 0
                else:
                    column.text = None
            table.columns.append(column)
    if bad := [name for name, count in zip(names, garbled, strict=True) if count]:
        count = counted(sum(garbled), "cell")
        where = ", ".join(bad[:3])
        table.remarks.append(("unreadable", f"has {count} with no number (in {where}), left empty"))
    if unclear:
        role = "a decimal mark" if "," in marks else "a mark between thousands"
        table.remarks.append(
            ("assumed", f"has numbers like {unclear}, whose comma is read as {role}")
        )
    return table


def read_text_table(path: Path, options: Options) -> Table:
    text, encoding, whole = head_text(path, options.encoding)
    dialect = sniff(text, whole)
    _check_expansion(path)
    rows = _RowReader(path, encoding, dialect, options)
    try:
        if any(map(is_comment, text.splitlines()[dialect.skip :])):
            raise _IrregularError
        table = _columns(rows.read_with_arrow(), dialect, options)
    except _IrregularError:
        table = _columns(rows.read_line_by_line(), dialect, options)
    table.preview = "\n".join(
        line[:200] for line in text[: 2**16].splitlines()[max(dialect.skip - 4, 0) :][:12]
    )
    if rows.lost:
        table.remarks.append(
            ("unreadable", f"has {counted(rows.lost, 'cut or garbled line')}, left out")
        )
    if rows.undecodable or "\ufffd" in text[:-1]:
        remedy = "pass --encoding with the one it was saved in"
        text = (
            f"has bytes that are not {encoding.replace('_', '-')} text, shown as \ufffd: {remedy}"
        )
        table.remarks.append(("unreadable", Advice(text, "encoding")))
    if not options.encoding and (note := legacy_note(encoding)):
        table.notes.append(note)
    if rows.cut:
        table.remarks.append(("unreadable", "is cut short: the rows up to there were read"))
    return table
