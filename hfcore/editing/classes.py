"""Commands on the list of classes."""

from __future__ import annotations

import json
import re
from dataclasses import replace

from hfcore.editing.history import History
from hfcore.errors import HyperframeError, one_of, reading
from hfcore.model.edits import Change, Edits, LabelClass
from hfcore.storage.files import PathLike, as_path, read_text, write_whole

COLOURS = (
    "#f2b44d", "#5aa9ff", "#4fd1b0", "#c792ea", "#f0776c", "#a5d65a", "#f08fc8",
    "#5fd0e6", "#c9a27e",
)  # fmt: skip
_VERSION = 1
ClassList = list[tuple[str, str | None, int | None]]


def label_text(label: object) -> str:
    if not isinstance(label, str) or not label.strip() or "\0" in label:
        raise HyperframeError(f"A label is some text, not {label!r}.")
    return label


def read_classes(path: PathLike) -> ClassList:
    """A list that `write_classes` made, or a text file with a name on each line."""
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


class ClassCommands(History):
    def set_class(self, name: str, colour: str | None = None, key: int | None = None) -> None:
        """Add a class, or change its colour (`"#rrggbb"`) or number key (1 to 9; 0 for none)."""
        if colour is not None and not re.fullmatch("#[0-9a-fA-F]{6}", colour):
            raise HyperframeError(f'A colour is written "#rrggbb", not {colour!r}.')
        if key is not None and key not in range(10):
            raise HyperframeError(f"A class's key is a number from 1 to 9, not {key!r}.")
        change = self._with_classes(label_text(name))
        item = change.get(("classes", name)) or self._edits.classes[name]
        item = replace(
            item, colour=colour or item.colour, key=item.key if key is None else key or None
        )
        for other, owner in self._edits.classes.items():
            if key and owner.key == key:
                change["classes", other] = replace(owner, key=None)
        self._apply("Change class", change | {("classes", name): item})

    def rename_class(self, old: str, new: str) -> None:
        """If `new` exists, the two classes merge."""
        one_of("class", old, self._edits.class_names())
        if label_text(new) == old:
            return
        tracks, classes = self._edits.tracks.values(), self._edits.classes
        change: Change = {("tracks", t.id): replace(t, label=new) for t in tracks if t.label == old}
        change |= {("classes", old): None, ("classes", new): classes.get(new, classes.get(old))}
        self._apply("Merge classes" if new in classes else "Rename class", change)

    def remove_class(self, name: str) -> None:
        one_of("class", name, self._edits.class_names())
        if any(track.label == name for track in self._edits.tracks.values()):
            raise HyperframeError(f"{name} is in use. Merge it into another class instead.")
        self._apply("Remove class", {("classes", name): None})

    def _add_classes(self, classes: ClassList) -> None:
        with self._one_step("Add classes"):
            for name, colour, key in classes:
                self.set_class(name, colour, key)

    def _with_classes(self, *names: str) -> Change:
        """The change that lists those of `names` that are new."""
        classes, change = dict(self._edits.classes), {}
        for name in names:
            if name not in classes:
                used = {item.key for item in classes.values()}
                key = next((n for n in range(1, 10) if n not in used), None)
                order = max((item.order for item in classes.values()), default=-1) + 1
                classes[name] = LabelClass(COLOURS[order % len(COLOURS)], key, order)
                change["classes", name] = classes[name]
        return change
