"""Commands on the list of classes."""

from __future__ import annotations

import json
import re
from dataclasses import replace

from hfcore.editing.history import Commands
from hfcore.errors import HyperframeError, one_of, reading
from hfcore.model.annotations.edits import Change, Edits, LabelClass
from hfcore.storage.files import PathLike, as_path, write_whole
from hfcore.text.encoding import read_text

COLOURS = (
    "#f2b44d", "#5aa9ff", "#4fd1b0", "#c792ea", "#f0776c", "#a5d65a", "#f08fc8",
    "#5fd0e6", "#c9a27e",
)  # fmt: skip
_VERSION = 1
ClassList = list[tuple[str, str | None, int | None]]


def label_text(label: object) -> str:
    if not isinstance(label, str) or not label.strip() or "\0" in label:
        raise HyperframeError(f"A label must be non-empty text, not {label!r}.")
    return label


def read_classes(path: PathLike) -> ClassList:
    """Read a file that `write_classes` made, or a text file with a name on each line."""
    with reading(path, "a class list"):
        text = read_text(as_path(path))
        if not text.lstrip().startswith("{"):
            return [(line.strip(), None, None) for line in text.splitlines() if line.strip()]
        return [(c["name"], c.get("colour"), c.get("key")) for c in json.loads(text)["classes"]]


def write_classes(path: PathLike, edits: Edits) -> None:
    listed = [(name, edits.classes[name]) for name in edits.class_names() if name in edits.classes]
    classes = [{"name": name, "colour": item.colour, "key": item.key} for name, item in listed]
    text = json.dumps({"version": _VERSION, "classes": classes}, indent=2, ensure_ascii=False)
    write_whole(as_path(path), text.encode())


class ClassCommands(Commands):
    def set_class(self, name: str, colour: str | None = None, key: int | None = None) -> None:
        """Add a class, or change its colour (`"#rrggbb"`) or number key (1 to 9; 0 for none)."""
        if colour is not None and not re.fullmatch("#[0-9a-fA-F]{6}", colour):
            raise HyperframeError(f'A colour is written "#rrggbb", not {colour!r}.')
        if key is not None and key not in range(10):
            raise HyperframeError(f"A class's key is a number from 1 to 9, not {key!r}.")
        change = listing_classes(self.history.edits, label_text(name))
        item = change.get(("classes", name)) or self.history.edits.classes[name]
        item = replace(
            item, colour=colour or item.colour, key=item.key if key is None else key or None
        )
        for other, owner in self.history.edits.classes.items():
            if key and owner.key == key:
                change["classes", other] = replace(owner, key=None)
        self.history.apply("Change class", change | {("classes", name): item})

    def rename_class(self, old: str, new: str) -> None:
        """Rename a class. If `new` already exists, the two classes are merged."""
        one_of("class", old, self.history.edits.class_names())
        if label_text(new) == old:
            return
        tracks, classes = self.history.edits.tracks.values(), self.history.edits.classes
        change: Change = {("tracks", t.id): replace(t, label=new) for t in tracks if t.label == old}
        change |= {("classes", old): None, ("classes", new): classes.get(new, classes.get(old))}
        self.history.apply("Merge classes" if new in classes else "Rename class", change)

    def remove_class(self, name: str) -> None:
        one_of("class", name, self.history.edits.class_names())
        if any(track.label == name for track in self.history.edits.tracks.values()):
            raise HyperframeError(f"{name} is in use. Merge it into another class instead.")
        self.history.apply("Remove class", {("classes", name): None})


def add_classes(editor: ClassCommands, classes: ClassList) -> None:
    with editor.history.one_step("Add classes"):
        for name, colour, key in classes:
            editor.set_class(name, colour, key)


def listing_classes(edits: Edits, *names: str) -> Change:
    """The change that adds those of `names` that are new to the list of classes."""
    classes = dict(edits.classes)
    change: Change = {}
    for name in names:
        if name not in classes:
            used = {item.key for item in classes.values()}
            key = next((n for n in range(1, 10) if n not in used), None)
            order = max((item.order for item in classes.values()), default=-1) + 1
            classes[name] = LabelClass(COLOURS[order % len(COLOURS)], key, order)
            change["classes", name] = classes[name]
    return change
