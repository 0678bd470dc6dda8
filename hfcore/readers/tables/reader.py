"""Recognising a table and opening it."""

from __future__ import annotations

from pathlib import Path

from hfcore.errors import HyperframeError, refusal
from hfcore.model.frame import Hyperframe
from hfcore.readers.base import Options, Reader, frame_of, head_of
from hfcore.readers.tables import arrow
from hfcore.readers.tables.channels import channels_of
from hfcore.readers.tables.dialect import sniff
from hfcore.readers.tables.table import Table
from hfcore.readers.tables.text import head_text, read_text_table

SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat", ".parquet", ".pq")


def named_as_table(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(SUFFIXES)


def stem_of(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def _detect(path: Path) -> bool:
    if not path.is_file():
        return False
    if named_as_table(path) or head_of(path, 4) == arrow.MAGIC:
        return True
    try:
        text, _, whole = head_text(path, None, 2**16)
        if _is_binary(text) or text.lstrip().startswith(("{", "[", "<")):
            return False
        dialect = sniff(text, whole)
    except HyperframeError:
        return False
    return len(dialect.names) > 1 and len(dialect.sample) > max(dialect.skip // 2, 1)


def _is_binary(text: str) -> bool:
    head = text[:2000].rstrip("\0")
    return sum(c < " " and c not in "\t\r\n\f\x1a" for c in head) > len(head) / 50


def read_table(path: Path, options: Options) -> Table:
    if head_of(path, 4) == arrow.MAGIC or path.suffix.lower() in (".parquet", ".pq"):
        return arrow.read_parquet(path)
    try:
        binary = _is_binary(head_text(path, options.encoding, 4096)[0])
    except HyperframeError:
        binary = True
    if binary:
        raise refusal(path, "it is not text. If it is a spreadsheet, save it as CSV.")
    return read_text_table(path, options)


def frame_from(table: Table, path: Path, options: Options) -> Hyperframe:
    channels, findings = channels_of(table, stem_of(path), path, options)
    metadata = {"format": "table"} | ({"attributes": table.facts} if table.facts else {})
    return frame_of(channels, metadata, findings)


READER = Reader(
    "a table",
    _detect,
    lambda path, options: frame_from(read_table(path, options), path, options),
    general=True,
)
