"""Recognising a file of tables and opening it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

from hfcore.diagnosis import unknown_format
from hfcore.errors import Advice, HyperframeError, UndecidedError, reason_of, refusal
from hfcore.model.channel import Channel
from hfcore.model.finding import NO_TIME, Finding
from hfcore.model.frame import Hyperframe
from hfcore.readers.base import Options, Reader, frame_of, head_of, skipped
from hfcore.readers.infer_time import NO_TIME_COLUMN
from hfcore.readers.tables import arrow, json_records, spreadsheets
from hfcore.readers.tables.cache import cached
from hfcore.readers.tables.channels import channels_from
from hfcore.readers.tables.dialect import head_lines, sniff
from hfcore.readers.tables.row_types import by_row_type
from hfcore.readers.tables.table import Table, distinct
from hfcore.readers.tables.text import head_text, read_text_tables
from hfcore.readers.tables.timed import TimedFile, TimedTable, timed_table
from hfcore.readers.tables.times import find_column

SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat", ".gcsv", ".parquet", ".pq")


def _has_suffix(path: Path, suffixes: tuple[str, ...]) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(suffixes)


def named_as_table(path: Path) -> bool:
    """Whether a folder's file is taken for a table. For JSON, its first lines decide."""
    if _has_suffix(path, json_records.SUFFIXES):
        return path.is_file() and json_records.has_timed_records(path)
    is_excel_lock = path.name.startswith("~$")
    return _has_suffix(path, SUFFIXES + spreadsheets.SUFFIXES) and not is_excel_lock


def is_often_notes(path: Path) -> bool:
    """Whether files of this type hold notes or settings as often as samples."""
    return _has_suffix(path, spreadsheets.SUFFIXES + json_records.SUFFIXES)


def stem_of(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def _detect(path: Path) -> bool:
    if not path.is_file():
        return False
    named = _has_suffix(path, SUFFIXES + spreadsheets.SUFFIXES + json_records.SUFFIXES)
    if named or head_of(path, 4) == arrow.MAGIC:
        return True
    try:
        text, _, whole = head_text(path, None, 2**16)
        if _is_binary(text) or text.lstrip().startswith(("{", "[", "<")):
            return _is_json(text) and json_records.has_timed_records(path)
        dialect = sniff(head_lines(text, whole))
    except HyperframeError:
        return False
    return len(dialect.names) > 1 and len(dialect.sample) > max(dialect.skip // 2, 1)


def _is_binary(text: str) -> bool:
    head = text[:2000].rstrip("\0")
    return sum(c < " " and c not in "\t\r\n\f\x1a" for c in head) > len(head) / 50


def _is_json(text: str) -> bool:
    return "".join(text[:200].split()).startswith(('{"', '[{"'))


def _tables_in(path: Path, options: Options) -> list[Table]:
    if head_of(path, 4) == arrow.MAGIC or path.suffix.lower() in (".parquet", ".pq"):
        return [arrow.read_parquet(path)]
    try:
        text = head_text(path, options.encoding, 4096)[0]
    except HyperframeError:
        text = None
    if text is None or _is_binary(text):
        if _has_suffix(path, spreadsheets.SUFFIXES):
            return spreadsheets.read_workbook(path, options)
        if path.suffix.lower() == ".dat":  # Many devices give this name to a format of their own.
            unknown = unknown_format(path)
            raise HyperframeError(unknown.text, path=path, code=unknown.code)
        raise refusal(path, "it is not text. If it is a workbook, name it .xlsx or .ods.")
    if _is_json(text) or _has_suffix(path, json_records.SUFFIXES):
        return json_records.read_json(path, options)
    return read_text_tables(path, options)


def read_table(path: Path, options: Options) -> Table:
    """The longest table in a file."""
    return max(_tables_in(path, options), key=lambda table: table.rows)


def _has_column(tables: list[Table], name: str) -> bool:
    return any(find_column(table, name) for table in tables)


def _timed_parts(
    tables: list[Table], path: Path, options: Options
) -> tuple[list[TimedTable], list[Finding]]:
    """Several tables with their times. One that cannot be read or placed in time is left out."""
    stem = stem_of(path)
    longest = max(tables, key=lambda table: table.rows)
    titles = [t.title or ("" if t is longest else f"table {n}") for n, t in enumerate(tables, 1)]
    names = distinct([f"{stem}/{title}".rstrip("/") for title in titles])
    asked = options.time_column
    read = {}
    errors: dict[str, HyperframeError] = {}
    for name, table in zip(names, tables, strict=True):
        for_others = asked and _has_column(tables, asked) and not find_column(table, asked)
        own = replace(options, time_column=None) if for_others else options
        try:
            read[name] = timed_table(table, name, path, own)
        except HyperframeError as error:
            errors[name] = error
    untimed = [name for name, t in read.items() if any(f.code == NO_TIME for f in t.findings)]
    if len(untimed) == len(read) and errors:
        undecided = [error for error in errors.values() if isinstance(error, UndecidedError)]
        if undecided:
            raise undecided[0]
        if not read:
            raise next(iter(errors.values()))
    findings = [skipped(n, Advice(reason_of(e), *e.options)) for n, e in errors.items()]
    if len(untimed) < len(read) and asked != NO_TIME_COLUMN:
        for name in untimed:
            del read[name]
            findings.append(
                skipped(name, Advice("it has no time. Give it one with --rate", "rate"))
            )
    if len(read) == 1:  # Notes on another sheet must not change the name of the only sensor.
        read = {stem: timed_table(tables[names.index(next(iter(read)))], stem, path, options)}
    return list(read.values()), findings


def _parsed(path: Path, options: Options, in_folder: bool) -> TimedFile:
    """A table for each sheet, section and type of row in a file."""
    parts = [part for table in _tables_in(path, options) for part in by_row_type(table)]
    tables = [replace(part, has_siblings=len(parts) > 1) for part in parts]
    asked = None if options.time_column == NO_TIME_COLUMN else options.time_column
    has_column = asked is not None and _has_column(tables, asked)
    if in_folder and asked is not None and not has_column:
        options = replace(options, time_column=None)
    if len(tables) == 1:
        timed, findings = [timed_table(tables[0], stem_of(path), path, options)], list[Finding]()
    else:
        timed, findings = _timed_parts(tables, path, options)
    # Facts on which the tables differ, such as their rates, are not true of the file.
    first, *rest = (table.facts for table in tables)
    facts = {k: v for k, v in first.items() if all(other.get(k, v) == v for other in rest)}
    return TimedFile(timed, findings, facts, has_column)


def read_file(path: Path, options: Options, in_folder: bool = False) -> TimedFile:
    """In a folder, the time column that was asked for may be another file's."""
    return cached(path, options, in_folder, partial(_parsed, path, options, in_folder))


def frame_from(file: TimedFile, path: Path, options: Options) -> Hyperframe:
    channels: dict[str, Channel] = {}
    findings = []
    for table in file.tables:
        own, found = channels_from(table, path, options)
        channels |= own
        findings += found
    metadata = {"format": "table"} | ({"attributes": file.facts} if file.facts else {})
    return frame_of(channels, metadata, findings + file.findings)


READER = Reader(
    "a table",
    _detect,
    lambda path, options: frame_from(read_file(path, options), path, options),
    general=True,
)
