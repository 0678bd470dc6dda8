"""A program written against a release keeps working."""

import json
from pathlib import Path

import pytest
from release.surface import surface

RELEASES = sorted(Path(__file__).parent.glob("v*/surface.json"))
_OPTIONAL = ("VAR_POSITIONAL", "VAR_KEYWORD")


def argument_breaks(released, now):
    """Released arguments keep their names, places and defaults. New ones are optional keywords."""
    positional = [item for item in released if item[1].startswith("POSITIONAL")]
    if [item for item in now if item[1].startswith("POSITIONAL")] != positional:
        yield "its positional arguments changed"
    for item in released:
        if item not in now:
            yield f"its argument {item[0]} is gone or changed"
    for name, kind, default in now:
        if default is None and kind not in _OPTIONAL and [name, kind, None] not in released:
            yield f"its argument {name} is now required"


def breaks(released, now):
    found = []
    for name, arguments in released["python"].items():
        if name not in now["python"]:
            found.append(f"{name} is gone")
        elif arguments is not None:
            found += [f"{name}: {b}" for b in argument_breaks(arguments, now["python"][name] or [])]
    for group, names in released["choices"].items():
        present = now["choices"].get(group, [])
        found += [f"{group}: {name} is gone" for name in names if name not in present]
        if group not in now["choices"]:
            found.append(f"{group} is gone")
    return found


def test_nothing_that_was_released_is_gone():
    assert RELEASES
    for release in RELEASES:
        assert breaks(json.loads(release.read_bytes()), surface()) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda now: now["python"].pop("hfcore.Editor.set_box"),
        lambda now: now["python"].pop("hfcore.Estimate.offset"),
        lambda now: now["python"]["hfcore.load"].pop(1),
        lambda now: now["python"]["hfcore.load"].reverse(),
        lambda now: now["python"]["hfcore.load"].append(["new", "KEYWORD_ONLY", None]),
        lambda now: now["python"]["hfcore.check"][1].__setitem__(2, "True"),
        lambda now: now["choices"].pop("hfcore batch check"),
        lambda now: now["choices"]["hfcore export"].remove("--every"),
        lambda now: now["choices"]["hfviewer"].remove("--demo"),
    ],
)
def test_each_kind_of_break_is_noticed(change):
    now = surface()
    change(now)
    assert breaks(json.loads(RELEASES[0].read_bytes()), now)
