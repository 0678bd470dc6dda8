"""Numbers as short texts, for places where they change with the playhead."""

from __future__ import annotations

import math
import re

_NEEDS_PRECISION = re.compile(r"\b(lat|lon|latitude|longitude)\b", re.IGNORECASE)


def needs_precision(name: str) -> bool:
    """Whether the first four digits of a field hardly ever change."""
    return bool(_NEEDS_PRECISION.search(name.replace("_", " ")))


def rounded(value: float, digits: int) -> str:
    """With so many significant digits, and a short exponent where there must be one."""
    if math.isnan(value):
        return "NaN"
    return re.sub(r"e\+?(-?)0?", r"e\1", f"{value + 0.0:.{digits}g}").replace("-", "−")


def brief_number(value: float, name: str) -> str:
    """Four significant digits, or all those before the point."""
    whole_digits = len(f"{abs(value):.0f}") if abs(value) < 1e12 else 0
    return rounded(value, 10 if needs_precision(name) else max(4, whole_digits))
