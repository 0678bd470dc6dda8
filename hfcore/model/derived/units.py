"""The units of a derivative and of an integral. An unknown unit stays unknown."""

from __future__ import annotations

_PER_SECOND = ("", "/s", "/s²", "/s³")


def per_second(unit: str) -> str:
    if not unit:
        return ""
    if unit.endswith("·s"):
        return unit.removesuffix("·s")
    base, power = _split(unit)
    return base + _PER_SECOND[power + 1] if power + 1 < len(_PER_SECOND) else f"({unit})/s"


def times_second(unit: str) -> str:
    if not unit:
        return ""
    base, power = _split(unit)
    return base + _PER_SECOND[power - 1] if power else f"{unit}·s"


def _split(unit: str) -> tuple[str, int]:
    """`"m/s²"` is `("m", 2)`."""
    power = max(at for at, suffix in enumerate(_PER_SECOND) if unit.endswith(suffix))
    return unit.removesuffix(_PER_SECOND[power]), power
