"""Commands on the list of classes."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any, NamedTuple

from hfcore.editing.history import Commands, checked_name
from hfcore.editing.tiers import listing_range_classes, optional_tier, reclassified
from hfcore.errors import HyperframeError, one_of, reading
from hfcore.model.annotations.edits import Change, Edits, listing_classes
from hfcore.model.annotations.ranges import RangeClass
from hfcore.model.labels import tiers_of
from hfcore.storage.files import PathLike, as_path, write_whole
from hfcore.text.encoding import read_text

_VERSION = 1


class ListedClass(NamedTuple):
    name: str
    colour: str | None = None
    key: int | None = None
    tier: str | None = None


ClassList = list[ListedClass]


def label_text(label: object) -> str:
    return checked_name("A label", label)


def read_classes(path: PathLike) -> ClassList:
    """Read a file that `write_classes` made, or a text file with a name on each line."""
    with reading(path, "a class list"):
        text = read_text(as_path(path))
        if not text.lstrip().startswith("{"):
            return [ListedClass(line.strip()) for line in text.splitlines() if line.strip()]
        document = json.loads(text)
        return [
            ListedClass(item["name"], item.get("colour"), item.get("key"), item.get("tier"))
            for item in [*document["classes"], *document.get("range_classes", ())]
        ]


def write_classes(path: PathLike, edits: Edits) -> None:
    listed = [(name, edits.classes[name]) for name in edits.class_names() if name in edits.classes]
    classes = [{"name": name, "colour": item.colour, "key": item.key} for name, item in listed]
    document = {"version": _VERSION, "classes": classes}
    if edits.range_classes:
        document["range_classes"] = [
            {"tier": tier, "name": name, "colour": item.colour, "key": item.key}
            for (tier, name), item in sorted(edits.range_classes.items(), key=lambda c: c[1].order)
        ]
    write_whole(as_path(path), json.dumps(document, indent=2, ensure_ascii=False).encode())


class ClassCommands(Commands):
    """With `tier`, these act on a class of that tier's labels; with `""`, of labels without one."""

    def set_class(
        self,
        name: str,
        colour: str | None = None,
        key: int | None = None,
        *,
        tier: str | None = None,
    ) -> None:
        """Add a class, or change its colour (`"#rrggbb"`) or number key (1 to 9; 0 for none).

        It is a class of tracks or, with `tier`, of that tier's labels.
        """
        if colour is not None and not re.fullmatch("#[0-9a-fA-F]{6}", colour):
            raise HyperframeError(f'A colour is written "#rrggbb", not {colour!r}.')
        if key is not None and key not in range(10):
            raise HyperframeError(f"A class's key is a number from 1 to 9, not {key!r}.")
        edits = self.history.edits
        entry: tuple[str, Any]
        if tier is None:
            entry = "classes", label_text(name)
            change = listing_classes(edits, name)
        else:
            entry = "range_classes", RangeClass(optional_tier(tier), label_text(name))
            change = listing_range_classes(edits, [entry[1]])
        listed = getattr(edits, entry[0])
        item = change.get(entry) or listed[entry[1]]
        item = replace(
            item, colour=colour or item.colour, key=item.key if key is None else key or None
        )
        for other, owner in listed.items():
            if key and owner.key == key:
                change[entry[0], other] = replace(owner, key=None)
        self.history.apply("Change class", change | {entry: item})

    def rename_class(self, old: str, new: str, *, tier: str | None = None) -> None:
        """Rename a class. If `new` already exists, the two classes are merged."""
        edits, names = self.history.edits, self._class_names(tier)
        one_of("class", old, names)
        if label_text(new) == old:
            return
        if tier is None:
            tracks, classes = edits.tracks.values(), edits.classes
            change: Change = {
                ("tracks", t.id): replace(t, label=new) for t in tracks if t.label == old
            }
            for key, group in edits.aside.items():
                if any(t.label == old for t in group.tracks):
                    parts = (replace(t, label=new) if t.label == old else t for t in group.tracks)
                    change["aside", key] = replace(group, tracks=tuple(parts))
            change |= {("classes", old): None, ("classes", new): classes.get(new, classes.get(old))}
        else:
            change = reclassified(edits, lambda c: c._replace(label=new) if c == (tier, old) else c)
        self.history.apply("Merge classes" if new in names else "Rename class", change)

    def remove_class(self, name: str, *, tier: str | None = None) -> None:
        one_of("class", name, self._class_names(tier))
        entry: tuple[str, Any]
        if tier is None:
            entry = "classes", name
            in_use = any(track.label == name for track in self.history.edits.tracks.values())
        else:
            entry = "range_classes", RangeClass(tier, name)
            in_use = entry[1] in self.frame.context.ranges.classes_in_use
        if in_use:
            raise HyperframeError(f"{name} is in use. Merge it into another class instead.")
        self.history.apply("Remove class", {entry: None})

    def _class_names(self, tier: str | None) -> list[str]:
        if tier is None:
            return self.history.edits.class_names()
        return tiers_of(self.frame).get(tier, [])


def add_classes(editor: ClassCommands, classes: ClassList) -> None:
    with editor.history.one_step("Add classes"):
        for name, colour, key, tier in classes:
            editor.set_class(name, colour, key, tier=tier)
