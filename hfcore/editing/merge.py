"""Merge one editor's changes into edits that someone else has saved meanwhile."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from hfcore.model.annotations.edits import Change, Edits, change_to_json

NUMBERED = ("tracks", "ranges")


def last_id(*versions: Edits) -> int:
    return max(
        (key for edits in versions for name in NUMBERED for key in getattr(edits, name)), default=0
    )


def difference(old: Edits, new: Edits) -> Change:
    before, after = old.entries(), new.entries()
    return {key: after.get(key) for key in before | after if before.get(key) is not after.get(key)}


def _same(key: tuple[str, Any], a: Any, b: Any) -> bool:
    return a is b or change_to_json({key: a}) == change_to_json({key: b})


def changes_anything(change: Change, edits: Edits) -> bool:
    now = edits.undoing(change)
    return not all(_same(key, value, now[key]) for key, value in change.items())


def rebased(mine: Change, base: Edits, theirs: Edits) -> Change:
    """Turn `mine`, a change to `base`, into a change to `theirs` that loses nothing of either.

    A track or range that both changed is kept twice. For a setting, mine wins.
    """
    before, now = base.entries(), theirs.entries()
    free = max([last_id(base, theirs), *(key for name, key in mine if name in NUMBERED)])
    change: Change = {}
    for key, value in mine.items():
        if key[0] not in NUMBERED or key not in now or _same(key, before.get(key), now[key]):
            change[key] = value
        elif value is not None and not _same(key, value, now[key]):
            free += 1
            change[key[0], free] = replace(value, id=free)
    # Both sides give their first new class the same number key.
    taken = {item.key for name, item in theirs.classes.items() if ("classes", name) not in change}
    for key, value in change.items():
        if key[0] == "classes" and value and value.key in taken:
            change[key] = replace(value, key=None)
    return change
