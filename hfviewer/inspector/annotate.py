"""The Annotate tab: a searchable list of tracks and ranges, their details, and classes."""

from __future__ import annotations

import json
from collections.abc import Mapping
from itertools import repeat
from typing import Any

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QGridLayout, QLineEdit, QListView

from hfcore.model.annotations.ranges import LABEL, REVIEWED
from hfcore.model.annotations.tracks import TRACKED
from hfcore.timing.units import SECOND, counted
from hfviewer.inspector.tab import Tab
from hfviewer.state.session import Session
from hfviewer.widgets.basic import action_button, column, form, framed, label, row
from hfviewer.widgets.fields import Choice
from hfviewer.widgets.listing import Entry, Listing
from hfviewer.widgets.theme import class_colour, colours, icon

_TRACK_ACTIONS = (
    "keyframe",
    "outside",
    "occluded",
    "fill",
    "hide",
    "lock",
    "split",
    "merge",
    "delete",
)
Key = tuple[str, int]


def typed_value(text: str) -> Any:
    """Parse `text` as JSON, or return it unchanged if it is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


class AnnotateTab(Tab):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__(session)
        self._listed: tuple[object, ...] = (None, None, None)
        self.search = QLineEdit(placeholderText="Search tracks and ranges", clearButtonEnabled=True)
        self.search.textChanged.connect(self.outdated)
        self.search.returnPressed.connect(self.search.clearFocus)
        self.items = Listing(
            self._entry, "one line", self._pick, lambda key: session.commands.run("rename")
        )
        self.items.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.items.setMinimumHeight(96)
        self.track_class = Choice(session.relabel, editable=True)
        self.attributes = QLineEdit(placeholderText="parked=true; colour=red")
        self.attributes.editingFinished.connect(self._set_attributes)
        grid = QGridLayout()
        grid.setSpacing(4)
        for at, name in enumerate(_TRACK_ACTIONS):
            grid.addWidget(action_button(actions[name]), *divmod(at, 3))
        self._track_box = framed(
            column(form(("Class", self.track_class), ("Attributes", self.attributes)), grid)
        )
        self.range_label = Choice(session.relabel, editable=True)
        self.range_channel = Choice(self._attach)
        fields = form(("Text", self.range_label), ("Applies to", self.range_channel))
        self._range_box = framed(column(fields, action_button(actions["delete"])))
        self.classes = Listing(
            self._class,
            "one line",
            lambda name: session.selection.set(label=name),
            lambda name: session.commands.run("rename_class"),
        )
        self.class_key = Choice(self._set_key)
        self.class_key.setMaximumWidth(84)
        tools = [
            action_button(actions[f"{n}_class"]) for n in ("add", "rename", "recolour", "remove")
        ]
        for listing in (self.items, self.classes):
            listing.setProperty("role", "well")
        layout = column(
            self.search,
            self.items,
            self._track_box,
            self._range_box,
            2,
            row(label("Classes", "heading"), None, self.class_key),
            self.classes,
            row(*tools, spacing=4),
            margins=(0, 8, 6, 0),
            spacing=5,
        )
        layout.setStretchFactor(self.items, 2)
        layout.setStretchFactor(self.classes, 1)
        self.setLayout(layout)

    def refresh(self) -> None:
        edits = self.document.edits
        spans = self.document.frame.context.spans
        chosen = self.session.selection.now
        wanted = self.search.text().casefold()
        if (
            self._listed[0] is not edits.tracks
            or self._listed[1] is not spans
            or self._listed[2] != wanted
        ):
            self._listed = (edits.tracks, spans, wanted)
            tracks = [
                t
                for t in edits.tracks.values()
                if not wanted
                or wanted in f"{t.label} #{t.id} {t.channel} {t.attributes or ''}".casefold()
            ]
            keys = [("track", number) for number in sorted(track.id for track in tracks)]
            table = self.document.frame.context.ranges.table
            if wanted:
                table = table[[wanted in f"{s.label} {s.kind}".casefold() for s in spans]]
            in_time = table["id"][table["start_ns"].argsort(kind="stable")]
            keys += zip(repeat("range"), in_time.tolist())
            empty = (
                "Nothing matches."
                if wanted
                else "Draw a box with the Box tool, or select a range on the timeline and label it."
            )
            self.items.offer(keys, empty)
        selected = [("track", number) for number in chosen.tracks]
        if chosen.span is not None:
            selected.append(("range", chosen.span))
        self.items.choose(selected)
        names = edits.class_names()
        self._track_box.setVisible(bool(chosen.tracks))
        if chosen.tracks:
            track = edits.tracks[chosen.tracks[0]]
            self.track_class.offer(names, track.label)
            if not self.attributes.isModified():
                self.attributes.setText(
                    "; ".join(
                        f"{k}={v if isinstance(v, str) else json.dumps(v)}"
                        for k, v in track.attributes.items()
                    )
                )
        span = self.document.frame.context.ranges.numbered(chosen.span)
        self._range_box.setVisible(span is not None)
        if span:
            self.range_label.offer(
                list(dict.fromkeys([s.label for s in spans if s.kind == span.kind])), span.label
            )
            self.range_channel.offer(
                [("all channels", ""), *self.document.sensors], span.channel or ""
            )
            self.range_channel.setEnabled(span.kind != REVIEWED)
        self.classes.offer(names, "Classes get a colour and a number key.")
        self.classes.choose([chosen.label] if chosen.label in names else [])
        self.class_key.setEnabled(chosen.label in names)
        item = edits.classes.get(chosen.label)
        self.class_key.offer(
            [("no key", 0), *((f"key {n}", n) for n in range(1, 10))], (item and item.key) or 0
        )

    def _entry(self, key: Key) -> Entry:
        edits, chosen = self.document.edits, self.session.selection.now
        if key[0] == "track" and (track := edits.tracks.get(key[1])):
            if track.id in chosen.hidden:
                detail = "hidden"
            elif track.id in chosen.locked:
                detail = "locked"
            elif track.single:
                detail = f"one {track.type.name}"
            else:
                detail = counted(int((track.keys["origin"] != TRACKED).sum()), "keyframe")
            if len(self.document.cameras) > 1:
                detail = f"{track.channel} · {detail}"
            return Entry(f"{track.label} #{track.id}", detail, class_colour(edits, track.label))
        if span := self.document.frame.context.ranges.numbered(key[1]):
            times = dict.fromkeys(
                f"{(t - self.session.playhead.whole[0]) / SECOND:.1f}"
                for t in (span.start_ns, span.stop_ns)
            )
            return Entry(
                " · ".join(filter(None, [span.label or span.kind, span.channel])),
                "–".join(times) + " s",
                icon({LABEL: "label", REVIEWED: "note"}.get(span.kind, "exclude"), colours.muted),
            )
        return Entry("")

    def _class(self, name: str) -> Entry:
        item = self.document.edits.classes.get(name)
        return Entry(
            name,
            f"key {item.key}" if item and item.key else "",
            class_colour(self.document.edits, name),
        )

    def _pick(self, key: Key) -> None:
        session = self.session
        if key[0] == "range":
            session.selection.set(span=key[1], tracks=())
            if span := self.document.frame.context.ranges.numbered(key[1]):
                session.playhead.seek(span.start_ns)
            return
        track = self.document.edits.tracks[key[1]]
        tracks = tuple(number for kind, number in self.items.chosen() if kind == "track")
        session.selection.set(tracks=tracks, span=None, camera=track.channel)
        resolved, row = session.resolved(track), session.playhead.row_of(track.channel) or 0
        if (
            resolved
            and len(resolved.rows)
            and len(tracks) == 1
            and not resolved.rows[0] <= row <= resolved.rows[-1]
        ):
            session.playhead.seek_sample(track.channel, int(resolved.rows[0]))

    def _attach(self, channel: str) -> None:
        with self.document.editing("Attach range") as editor:
            editor.attach_range(self.session.selection.now.span or 0, channel or None)

    def _set_attributes(self) -> None:
        if self.attributes.isModified():
            self.attributes.setModified(False)
            pairs = [
                part.partition("=") for part in self.attributes.text().split(";") if part.strip()
            ]
            new = {
                name.strip(): typed_value(text.strip()) if mark else True
                for name, mark, text in pairs
            }
            with self.document.editing("Set attributes") as editor:
                tracks = self.session.selection.now.tracks
                # Remove only attributes that the field showed, which are those of the first track.
                shown = dict(editor.history.edits.tracks[tracks[0]].attributes) if tracks else {}
                changed = {n: v for n, v in new.items() if n not in shown or shown[n] != v}
                for number in tracks:
                    for name, value in (dict.fromkeys(shown.keys() - new.keys()) | changed).items():
                        editor.set_attribute(number, name, value)
        self.attributes.clearFocus()

    def _set_key(self, key: int) -> None:
        with self.document.editing("Change class") as editor:
            editor.set_class(self.session.selection.now.label, key=key)
