"""How the arrays of an HDF5 file or a Zarr store are compressed and chunked."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

from hfcore.errors import HyperframeError, one_of

_LEVELS = {"hdf5": ("gzip", range(10)), "zarr": ("Zstandard", range(1, 23))}
"""Each layout's codec, and the levels that it has."""


@dataclass(frozen=True)
class WriteSettings:
    """`None` stands for the layout's default."""

    compression: str | None = None
    compression_level: int | None = None
    chunk_rows: int | None = None
    """The samples in a chunk of a regular channel."""

    def check(self, layout: str, out: Path) -> None:
        if layout == "hframe":
            self.refuse_any("a .hframe is neither compressed nor chunked", "write .h5", out)
            return
        if self.compression is not None:
            choices = ["gzip"] if layout == "hdf5" else []
            one_of(f"compression for {layout}", self.compression, choices)
        codec, levels = _LEVELS[layout]
        level = self.compression_level
        if level is not None and not (_is_whole(level) and level in levels):
            raise HyperframeError(
                f"the compression level of {codec} is a whole number from {levels[0]} to "
                f"{levels[-1]}, not {level!r}.",
                path=out,
                options=["compression_level"],
            )
        rows = self.chunk_rows
        if rows is not None and not (_is_whole(rows) and rows > 0):
            raise HyperframeError(
                f"chunk_rows is a whole number of samples above zero, not {rows!r}.",
                path=out,
                options=["chunk_rows"],
            )

    def refuse_any(self, cause: str, alternative: str, out: Path) -> None:
        given = [name for name, value in vars(self).items() if value is not None]
        if given:
            raise HyperframeError(
                f"{cause}. Leave out {' and '.join(given)}, or {alternative}.",
                path=out,
                options=given,
            )


DEFAULTS = WriteSettings()


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)
