"""The seeded choice of what is held out for validation."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from hfcore.errors import HyperframeError


def validation_names(names: Sequence[str], share: float, seed: int) -> list[str]:
    """Choose the names to hold out: at least one, and never all.

    The choice uses a hash, so that it is the same in every version of numpy.
    """
    if not 0 <= share < 1:
        raise HyperframeError(f"The share for validation lies from 0 to below 1, not {share}.")
    if share and len(names) < 2:
        raise HyperframeError("One episode or recording cannot be split whole. Split it by time.")
    count = min(max(round(len(names) * share), 1), len(names) - 1) if share else 0
    ranked = sorted(names, key=lambda name: hashlib.sha256(ascii((seed, name)).encode()).digest())
    held = set(ranked[:count])
    return [name for name in names if name in held]
