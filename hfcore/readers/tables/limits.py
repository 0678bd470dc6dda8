"""How large a table may be, and how far a compressed one may expand."""

from __future__ import annotations

from hfcore.errors import HyperframeError

MAX_CELLS = 10**9
GZIP_RATIO = 100
"""Real sensor tables unpack to 2 to 20 times their size."""
PARQUET_RATIO = 500
"""Higher than for gzip, because Parquet stores a constant column in almost no space."""
ALLOWANCE_BYTES = 128 * 10**6
"""What a table may take beyond its ratio, so that a small one opens however well it packs."""


def check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise HyperframeError(
            f"it has over {MAX_CELLS:,} cells. Split it into several files.", code="too_large"
        )


def expands_too_far(ratio: int, remedy: str) -> HyperframeError:
    return HyperframeError(
        f"it unpacks to more than {ALLOWANCE_BYTES // 10**6} MB plus {ratio} times its size. "
        f"If you trust it, {remedy}.",
        code="too_large",
    )
