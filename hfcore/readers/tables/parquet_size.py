"""Reading a Parquet file only if it does not expand past the limit."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from hfcore.readers.tables import limits

_VALUE_BYTES = 8


def read_within_limits(path: Path, columns: list[str] | None = None) -> Any:
    """The file as an Arrow table. Text stays dictionary-encoded where the file allows it."""
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(path)
    limits.check_cells(metadata.num_rows * metadata.num_columns)
    room = limits.ALLOWANCE_BYTES + limits.PARQUET_RATIO * path.stat().st_size

    def take(size: int) -> None:
        nonlocal room
        room -= size
        if room < 0:
            raise limits.expands_too_far(limits.PARQUET_RATIO, "save it as CSV")

    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    texts: list[str] = []
    prefixed: dict[str, int] = {}
    for number in range(metadata.num_columns):
        column = metadata.schema.column(number)
        if columns is not None and not any(
            column.path == name or column.path.startswith(f"{name}.") for name in columns
        ):
            continue
        chunks = [group.column(number) for group in groups]
        width = max(column.length, _VALUE_BYTES)
        take(sum(max(c.num_values * width, c.total_uncompressed_size) for c in chunks))
        # The metadata does not tell how often a long text is repeated.
        encodings = {encoding for chunk in chunks for encoding in chunk.encodings}
        if encodings & {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}:
            prefixed[column.path] = max(chunk.total_uncompressed_size for chunk in chunks)
        elif column.physical_type == "BYTE_ARRAY":
            texts.append(column.path)
    with pq.ParquetFile(path, metadata=metadata, read_dictionary=texts) as file:
        # Arrow cannot read these encodings as a dictionary, so they are measured in small batches.
        for name, longest in prefixed.items():
            for batch in file.iter_batches(limits.ALLOWANCE_BYTES // longest + 1, columns=[name]):
                take(batch.nbytes)
        table = file.read(columns)
    take(sum(_repeated_bytes(chunk) for column in table.columns for chunk in column.chunks))
    return table


def _repeated_bytes(array: Any) -> int:
    """The size of an array's dictionary-encoded text once it is written out."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_struct(array.type):
        return sum(map(_repeated_bytes, array.flatten()))
    if not pa.types.is_dictionary(array.type) or pa.types.is_primitive(array.type.value_type):
        return 0
    return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
