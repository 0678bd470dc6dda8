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

from hfcore.errors import Advice, HyperframeError
from hfcore.readers.base import Options, head_of
from hfcore.readers.tables import limits
from hfcore.readers.tables.dialect import (
    HEAD_BYTES,
    HEAD_LINES,
    Dialect,
    NoRowsError,
    head_lines,
    is_comment,
    sniff,
)
from hfcore.readers.tables.header import facts_in
from hfcore.readers.tables.parts import Part, parts_of
from hfcore.readers.tables.table import Table
from hfcore.readers.tables.typed_columns import typed_table
from hfcore.text.delimiter import SPACES, split
from hfcore.text.encoding import decode, encoding_of, legacy_note, whole_characters
from hfcore.timing.units import counted

MAX_LINE = 2**24
_GZIP = b"\x1f\x8b"
_BLOCK_BYTES = 2**22
_LEAST_BLOCK_BYTES = 2**20
_BLOCK_BYTES_A_COLUMN = 2**12
_BATCH_CELLS = 2**19
_CUT_SHORT = ("unreadable", "is cut short: the rows up to there were read")
_TRUNCATION_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)


class _IrregularError(Exception):
    """Arrow's CSV reader cannot parse these rows, so they must be read one by one."""


Source = Path | bytes
"""A file, or the text of one of the tables in a file."""


def _is_gzip(source: Source) -> bool:
    return isinstance(source, Path) and head_of(source, 2) == _GZIP


@contextmanager
def _opened(source: Source) -> Iterator[tuple[Any, IO[bytes]]]:
    """The table's decompressed byte stream, and the underlying file."""
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        yield gzip.GzipFile(fileobj=file) if _is_gzip(source) else file, file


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

    def __init__(self, source: Source, encoding: str, dialect: Dialect, options: Options) -> None:
        self.source, self.encoding, self.dialect = source, encoding, dialect
        self.progress = options.progress
        self.size = source.stat().st_size if isinstance(source, Path) else len(source)
        self.lost = 0
        self.short = 0
        self.commented = 0
        self.undecodable = 0
        self.cut = False

    def read_with_arrow(self) -> Iterator[list[Any]]:
        import pyarrow as pa
        from pyarrow import csv as arrow

        width, given = len(self.dialect.names), len(self.dialect.sample[0])
        if self.dialect.separator == SPACES or given < width or _is_gzip(self.source):
            raise _IrregularError
        names = list(map(str, range(given)))
        encoding = codecs.lookup(self.encoding).name  # Arrow is quickest under the name "utf-8".
        # Arrow reads many blocks ahead, so they are small unless they would hold too few rows.
        block_bytes = min(max(_BLOCK_BYTES_A_COLUMN * given, _LEAST_BLOCK_BYTES), MAX_LINE)
        reading = arrow.ReadOptions(
            skip_rows=self.dialect.skip,
            column_names=names,
            encoding=encoding,
            block_size=block_bytes,
        )
        parsing = arrow.ParseOptions(delimiter=self.dialect.separator)
        converting = arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        try:
            source = self.source
            with pa.input_stream(
                source if isinstance(source, Path) else memoryview(source), None
            ) as file:
                for count, batch in enumerate(arrow.open_csv(file, reading, parsing, converting)):
                    self.progress(min(count * block_bytes, self.size), self.size)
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
            if len(row) > width and is_comment(row[width]):
                self.commented += 1
                row = row[:width]
            # Only the last line can lack a newline. If it is also short, its writer was
            # interrupted.
            unfinished = len(row) < width and not line.endswith("\n")
            if any(row[width:]) or (unfinished and any(row)):
                self.lost += 1
            elif any(row):
                self.short += len(row) < width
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

    def all_lines(self) -> list[str]:
        with _opened(self.source) as (stream, _):
            text = io.TextIOWrapper(stream, self.encoding, "replace")
            return [line.rstrip("\n") for line in self._lines(text)]

    def read_line_by_line(self) -> Iterator[list[Any]]:
        import pyarrow as pa

        with _opened(self.source) as (stream, file):
            text = io.TextIOWrapper(stream, self.encoding, "replace")
            rows = self._split(islice(self._lines(text), self.dialect.skip, None))
            while batch := list(islice(rows, max(_BATCH_CELLS // len(self.dialect.names), 1))):
                self.progress(file.tell(), self.size)
                yield [pa.array(column, pa.string()) for column in zip(*batch, strict=True)]


def _read_rows(
    source: Source, encoding: str, head: list[str], dialect: Dialect, options: Options
) -> tuple[Table, bool]:
    """The table that begins with the lines `head`, and whether some rows may be another table's."""
    rows = _RowReader(source, encoding, dialect, options)
    try:
        if any(map(is_comment, head[dialect.skip :])):
            raise _IrregularError
        table = typed_table(rows.read_with_arrow(), dialect, options)
    except _IrregularError:
        table = typed_table(rows.read_line_by_line(), dialect, options)
    table.preview = "\n".join(line[:200] for line in head[max(dialect.skip - 4, 0) :][:12])
    if rows.lost:
        table.remarks.append(
            ("unreadable", f"has {counted(rows.lost, 'cut or garbled line')}, left out")
        )
    if rows.commented:
        comments = counted(rows.commented, "comment")
        table.remarks.append(("unreadable", f"has {comments} after its last column, left out"))
    # One cut line or one column with a bad cell is ordinary, and no sign of another table.
    misfits = rows.short + rows.lost > 1 or table.garbled_columns > 1
    if rows.undecodable or any("\ufffd" in line for line in head):
        remedy = "pass --encoding with the one it was saved in"
        text = (
            f"has bytes that are not {encoding.replace('_', '-')} text, shown as \ufffd: {remedy}"
        )
        table.remarks.append(("unreadable", Advice(text, "encoding")))
    if rows.cut:
        table.remarks.append(_CUT_SHORT)
    return table, misfits


def _table_of(part: Part, separator: str, options: Options) -> Table:
    head = part.lines[:HEAD_LINES]
    try:
        dialect = sniff(head, separator)
    except NoRowsError:
        return Table([], 0, title=part.title)
    source = "".join(f"{line}\n" for line in part.lines).encode(errors="replace")
    table, _ = _read_rows(source, "utf-8", head, dialect, options)
    table.title = part.title
    table.facts = facts_in(part.preamble) | table.facts
    return table


def tables_in_lines(lines: list[str], separator: str, options: Options) -> list[Table]:
    """One table, or one for each section or tag. A part without values gives an empty table."""
    parts = parts_of(lines, separator) or [Part("", lines)]
    return [_table_of(part, separator, options) for part in parts]


def whole_text(path: Path, encoding: str | None, limit: int) -> str:
    with _opened(path) as (stream, _):
        data = stream.read(limit + 1)
    if len(data) > limit:
        raise HyperframeError(
            f"it holds over {limit // 2**20} MiB of text. Split it, or save it as CSV or Parquet.",
            code="too_large",
        )
    return decode(data, encoding or encoding_of(data))


def read_text_tables(path: Path, options: Options) -> list[Table]:
    text, encoding, whole = head_text(path, options.encoding)
    head = head_lines(text, whole)
    dialect = sniff(head)
    _check_expansion(path)
    tables = []
    # Looking through every line is slow, so it is done only if there is a sign of several tables.
    several = bool(parts_of(head, dialect.separator))
    if not several:
        table, several = _read_rows(path, encoding, head, dialect, options)
        tables = [table]
    reader = _RowReader(path, encoding, dialect, options)
    if several and (parts := parts_of(reader.all_lines(), dialect.separator)):
        tables = [_table_of(part, dialect.separator, options) for part in parts]
        if reader.cut:
            tables[-1].remarks.append(_CUT_SHORT)
    tables = tables or [_read_rows(path, encoding, head, dialect, options)[0]]
    if not options.encoding and (note := legacy_note(encoding)):
        tables[0].notes.append(note)
    return tables
