"""The Annotate tab: a searchable list of tracks and ranges, their details, and classes."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import repeat

import numpy as np
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QGridLayout, QLineEdit, QListView

from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.ranges import LABEL, REVIEWED, Span
from hfcore.model.annotations.tracks import TRACKED, Track
from hfcore.model.resolved_ranges import KINDS
from hfcore.overview.contents import Contents
from hfcore.timing.units import SECOND, Array, counted
from hfviewer.inspector.attributes import AttributesField, attributes_text
from hfviewer.inspector.classes import ClassList
from hfviewer.inspector.cuboid_fields import CuboidFields
from hfviewer.inspector.detections import DetectionControls
from hfviewer.inspector.tab import Tab
from hfviewer.state.session import Session
from hfviewer.widgets.basic import action_button, column, form, framed, row
from hfviewer.widgets.fields import Choice
from hfviewer.widgets.label_prompts import tier_choices
from hfviewer.widgets.listing import Entry, Listing
from hfviewer.widgets.span_colours import span_colour
from hfviewer.widgets.theme import colours, icon
from hfviewer.widgets.track_colours import track_colour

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


def _has_all(words: list[str], text: str) -> bool:
    return all(map(text.casefold().__contains__, words))


def _searched_text(track: Track) -> str:
    attributes = map(attributes_text, [track.attributes, *track.changes.values()])
    state = "detected" if track.pending else ""
    return " ".join([track.label, f"#{track.id}", track.channel, state, *attributes])


def _how_to_begin(contents: Contents) -> str:
    shapes = {Contents.CAMERA: "a box", Contents.POINT_CLOUD: "a cuboid"}
    if drawn := " or ".join(shape for needed, shape in shapes.items() if needed in contents):
        return f"Draw {drawn}, or select a range on the timeline and label it."
    return "Select a range on the timeline and label it."


class AnnotateTab(Tab):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__(session)
        self._listed: tuple[object, ...] = (None, None, None)
        self.search = QLineEdit(clearButtonEnabled=True)
        self.search.textChanged.connect(self.outdated)
        self.search.returnPressed.connect(self.search.clearFocus)
        self.items = Listing(
            self._entry, "one line", self._pick, lambda key: session.commands.run("rename")
        )
        self.items.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.items.setMinimumHeight(96)
        self.track_class = Choice(session.relabel, editable=True)
        self.attributes = AttributesField(session)
        self.detections = DetectionControls(session, actions)
        grid = QGridLayout()
        grid.setSpacing(4)
        for at, name in enumerate(_TRACK_ACTIONS):
            grid.addWidget(action_button(actions[name]), *divmod(at, 3))
        attributes = column(self.attributes, self.attributes.from_here, spacing=3)
        self._track_box = framed(
            column(form(("Class", self.track_class), ("Attributes", attributes)), grid)
        )
        self.cuboid = CuboidFields(session, actions)
        self.range_label = Choice(session.relabel, editable=True)
        self.range_channel = Choice(self._attach)
        self.range_tier = Choice(self._move_to_tier, editable=True)
        self.range_tier.setToolTip("The label's tier. Type to add one.")
        delete = action_button(actions["delete"], "both")
        self._range_box = framed(
            form(
                ("Text, tier", row(self.range_label, self.range_tier, spacing=4)),
                ("Applies to", row(self.range_channel, delete, spacing=4)),
            )
        )
        self.classes = ClassList(session, actions)
        self.items.setProperty("role", "well")
        layout = column(
            self.detections,
            self.search,
            self.items,
            self._track_box,
            self.cuboid,
            self._range_box,
            2,
            self.classes,
            margins=(0, 8, 6, 0),
            spacing=5,
        )
        layout.setStretchFactor(self.items, 4)
        layout.setStretchFactor(self.classes, 5)
        self.setLayout(layout)

    def refresh(self) -> None:
        edits = self.document.edits
        spans = self.document.frame.context.spans
        chosen = self.session.selection.now
        wanted = self.search.text().casefold().split()
        if (
            self._listed[0] is not edits.tracks
            or self._listed[1] is not spans
            or self._listed[2] != (wanted, chosen.min_score)
        ):
            self._listed = (edits.tracks, spans, (wanted, chosen.min_score))
            tracks = [t for t in edits.tracks.values() if not chosen.filters_out(t)]
            if wanted:
                tracks = [track for track in tracks if _has_all(wanted, _searched_text(track))]
            keys = [("track", number) for number in sorted(track.id for track in tracks)]
            table = self._matching_ranges(wanted)
            in_time = table["id"][table["start_ns"].argsort(kind="stable")]
            keys += zip(repeat("range"), in_time.tolist())
            self.items.offer(keys)
        contents = self.document.contents
        self.items.set_empty_text("Nothing matches." if wanted else _how_to_begin(contents))
        listed = "labels, tiers and tracks" if Contents.OBJECTS in contents else "labels and tiers"
        self.search.setPlaceholderText(f"Search {listed}")
        selected = [("track", number) for number in chosen.tracks]
        if chosen.span is not None:
            selected.append(("range", chosen.span))
        self.items.choose(selected)
        names = edits.class_names()
        self._track_box.setVisible(bool(chosen.tracks))
        self.cuboid.setVisible(self.session.selected_cuboid() is not None)
        if chosen.tracks:
            track = edits.tracks[chosen.tracks[0]]
            self.track_class.offer(names, track.label)
        self.attributes.refresh()
        self.detections.refresh()
        span = self.document.frame.context.ranges.numbered(chosen.span)
        self._range_box.setVisible(span is not None)
        if span:
            self._show_range(span)
        self.classes.refresh()

    def _matching_ranges(self, wanted: list[str]) -> Array:
        """The rows of the ranges' table that have all these words. Labels are tried by class."""
        ranges = self.document.frame.context.ranges
        table = ranges.table
        if not wanted:
            return table
        found = np.zeros(len(table), bool)
        for number, kind in enumerate(KINDS):
            rows = table["kind"] == number
            if kind == LABEL:
                by_class = [_has_all(wanted, f"{c.name} {kind}") for c in ranges.classes]
                found[rows] = np.array(by_class, bool)[table["class"][rows]]
            else:
                found[rows] = [_has_all(wanted, f"{s.label} {kind}") for s in ranges.of_kind[kind]]
        return table.compress(found)

    def _show_range(self, span: Span) -> None:
        frame = self.document.frame
        tiers = self.document.dataset_classes.tiers(frame)
        if span.kind == LABEL:
            texts = tiers[span.tier]
        else:
            texts = list(dict.fromkeys(s.label for s in frame.context.ranges.of_kind[span.kind]))
        self.range_label.offer(texts, span.label)
        self.range_tier.offer(tier_choices(tiers), span.tier)
        self.range_tier.setEnabled(span.kind == LABEL)
        self.range_channel.offer([("all channels", ""), *self.document.sensors], span.channel or "")
        self.range_channel.setEnabled(span.kind != REVIEWED)

    def _entry(self, key: Key) -> Entry:
        edits, chosen = self.document.edits, self.session.selection.now
        if key[0] == "track" and (track := edits.tracks.get(key[1])):
            if track.id in chosen.hidden:
                detail = "hidden"
            elif track.id in chosen.locked:
                detail = "locked"
            elif track.pending:
                detail = f"detected · {track.score or 0:.3f}"
            elif track.single:
                detail = f"one {track.type.name}"
            elif track.projected_from:
                detail = f"boxes of #{track.projected_from}"
            else:
                detail = counted(int((track.keys["origin"] != TRACKED).sum()), "keyframe")
            if track.type != BOX and not track.single:
                detail = f"{track.type.name} · {detail}"
            if len(self.document.cameras if track.type == BOX else self.document.clouds) > 1:
                detail = f"{track.channel} · {detail}"
            return Entry(f"{track.label} #{track.id}", detail, track_colour(self.session, track))
        if span := self.document.frame.context.ranges.numbered(key[1]):
            times = dict.fromkeys(
                f"{(t - self.session.playhead.whole[0]) / SECOND:.1f}"
                for t in (span.start_ns, span.stop_ns)
            )
            title = " · ".join(filter(None, [span.label or span.kind, span.tier, span.channel]))
            symbol = icon("note" if span.kind == REVIEWED else "exclude", colours.muted)
            mark = span_colour(self.document, span) if span.kind == LABEL else symbol
            return Entry(title, "–".join(times) + " s", mark)
        return Entry("")

    def _pick(self, key: Key) -> None:
        session = self.session
        if key[0] == "range":
            session.selection.set(span=key[1], tracks=())
            if span := self.document.frame.context.ranges.numbered(key[1]):
                session.playhead.seek(span.start_ns)
            return
        track = self.document.edits.tracks[key[1]]
        tracks = tuple(number for kind, number in self.items.chosen() if kind == "track")
        session.selection.set(tracks=tracks, span=None, channel=track.channel)
        resolved, row = session.resolved(track), session.playhead.row_of(track.channel) or 0
        # The playhead stays, or the next drag would change a keyframe on another frame.
        if resolved and len(tracks) == 1 and row not in resolved.visible_rows:
            session.said.emit(f"{track.label} #{track.id} is not on this frame. E and R go to it.")

    def _move_to_tier(self, tier: str) -> None:
        with self.document.editing("Move to tier") as editor:
            editor.set_range(self.session.selection.now.span or 0, tier=tier)

    def _attach(self, channel: str) -> None:
        with self.document.editing("Attach range") as editor:
            editor.attach_range(self.session.selection.now.span or 0, channel or None)
