"""Labelling ranges of time, by dialog or by number key, and the tiers of those labels."""

from __future__ import annotations

from functools import partial

from PySide6.QtWidgets import QWidget

from hfcore.model.annotations.edits import NUMBER_KEYS
from hfcore.model.annotations.ranges import LABEL, RangeClass
from hfcore.model.labels import tiers_of
from hfcore.timing.units import counted, exact, span_text
from hfviewer.commands import Commands
from hfviewer.state.session import Session
from hfviewer.widgets.fields import Choice
from hfviewer.widgets.label_prompts import ask_label, ask_tier, tier_choices
from hfviewer.widgets.prompts import Prompt, ask_text


class LabelCommands(Commands):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window, session)
        self._last = RangeClass("", "")
        for key in NUMBER_KEYS:
            session.commands.register(f"class_{key}", partial(self._number_key, key))

    def _marked_range(self) -> tuple[int, int] | None:
        """The selected range, or else the one from the mark to the playhead."""
        chosen, now = self.selection.now, self.session.snapped(self.playhead.time_ns)
        if chosen.range_ns or chosen.mark_ns is None or chosen.mark_ns == now:
            return chosen.range_ns
        return min(chosen.mark_ns, now), max(chosen.mark_ns, now)

    def _number_key(self, key: int) -> None:
        """Label the selected range, unless the key is a class of boxes and those are in hand."""
        chosen, ends = self.selection.now, self._marked_range()
        of_ranges = self.selection.range_keys().get(key)
        classes = self.document.edits.classes if chosen.canvas else {}
        of_boxes = next((name for name, item in classes.items() if item.key == key), None)
        span = self.document.frame.context.ranges.numbered(chosen.span)
        if of_boxes is not None and not (of_ranges and ends and chosen.range_is_latest):
            if chosen.tracks and chosen.tool == "select":
                self.session.relabel(of_boxes)
            else:
                self.selection.set(label=of_boxes)
        elif ends and of_ranges:
            self._add(*ends, chosen.range_channel, of_ranges[0], key, of_ranges[1])
        elif ends:
            self._ask(*ends, f"these {span_text(ends[1] - ends[0])}", key)
        elif of_ranges and span and span.kind == LABEL:
            item, colour = of_ranges
            with self.document.editing("Relabel") as editor:
                editor.set_class(item.label, colour, key, tier=item.tier)
                editor.set_range(span.id, label=item.label, tier=item.tier)
        elif of_ranges:
            self.session.said.emit(f"Shift+drag a range first, to label it {of_ranges[0].name}.")
        else:
            self.session.said.emit(f"No class has the key {key}. Add one in the Annotate tab.")

    def _add(
        self,
        start: int | None,
        stop: int | None,
        drawn_on: str | None,
        item: RangeClass,
        key: int | None = None,
        colour: str | None = None,
    ) -> None:
        first, last = (None if time is None else exact(time) for time in (start, stop))
        classes = self.document.dataset_classes
        colour = colour or classes.colour(item) or classes.spare_colour()
        is_listed = item in self.document.edits.range_classes
        with self.document.editing("Label range") as editor:
            # A label on a tier lists its class, which must not get another colour here.
            if key or (colour and item.tier and not is_listed):
                editor.set_class(item.label, colour, key, tier=item.tier)
            number = editor.add_label(first, last, item.label, tier=item.tier, moves_with=drawn_on)
            self._last = item
        if self._last is item:
            # After a key the label is not selected, or the next key would relabel it.
            span = None if key else number
            self.selection.set(range_ns=None, mark_ns=None, span=span, tracks=())

    def _ask(self, start: int | None, stop: int | None, what: str, key: int | None = None) -> None:
        def add(item: RangeClass) -> None:
            self._add(start, stop, drawn_on, item, key)
            self.playhead.play(playing, self.playhead.backwards)

        drawn_on = None if stop is None else self.selection.now.range_channel
        playing = self.playhead.playing
        tiers = self.document.dataset_classes.tiers(self.document.frame)
        self.playhead.play(False)
        current = self._last if self._last.tier in tiers else self._last._replace(tier="")
        picked = self.selection.now.range_class
        if picked and picked.tier != current.tier:
            current = picked
        text = "Type a label, or pick one that is in use."
        if key:
            text += f" From now on, the key {key} gives that label at once."
            current = current._replace(label="")
        ask_label(self.window, f"Label {what}", text, tiers, current, add)

    def do_label_range(self) -> None:
        if ends := self._marked_range():
            drawn_on = self.selection.now.range_channel
            self.selection.set(range_ns=ends, range_channel=drawn_on, mark_ns=None)
            self._ask(*ends, f"these {span_text(ends[1] - ends[0])}")
        elif self.selection.now.mark_ns is None:
            self.selection.set(mark_ns=self.session.snapped(self.playhead.time_ns))
        else:
            self.selection.set(mark_ns=None)

    def do_label_instant(self) -> None:
        self._ask(self.session.snapped(self.playhead.time_ns), None, "this instant")

    def do_label_all(self) -> None:
        self._ask(None, None, "the whole recording")

    def do_add_tier(self) -> None:
        def add(name: str, labels: list[str]) -> None:
            with self.document.editing("Add tier") as editor:
                editor.add_tier(name)
                for label in labels:
                    editor.set_class(label, tier=name)
            if name in self.document.edits.tiers:
                self.selection.set(range_class=RangeClass(name, ""))

        ask_tier(self.window, add)

    def do_rename_tier(self) -> None:
        old = self.selection.now.tier

        def rename(new: str) -> None:
            with self.document.editing("Rename tier") as editor:
                editor.rename_tier(old, new)
            self.selection.set(range_class=RangeClass(new, ""))

        names = list(filter(None, tiers_of(self.document.frame)))
        text = "Choosing another tier merges the two."
        ask_text(self.window, "Rename the tier", text, rename, names, old)

    def do_remove_tier(self) -> None:
        name, in_use = self.selection.now.tier, self.document.frame.context.ranges.classes_in_use

        def remove() -> None:
            with self.document.editing("Remove tier") as editor:
                editor.remove_tier(name)

        if count := sum(count for item, count in in_use.items() if item.tier == name):
            text = f"That also removes the {counted(count, 'label')} on {name}."
            Prompt(self.window, "Remove the tier?", text, {"Remove": remove, "Cancel": None})
        else:
            remove()

    def do_move_to_tier(self) -> None:
        item = self.document.edits.ranges[self.selection.now.span or 0]
        field = Choice(editable=True)
        field.offer(tier_choices(tiers_of(self.document.frame)), item.tier)

        def move() -> None:
            with self.document.editing("Move to tier") as editor:
                editor.set_range(item.id, tier=field.value() or "")

        text = "Pick a tier, or type the name of a new one."
        Prompt(self.window, "Move to a tier", text, {"OK": move, "Cancel": None}, field)
        field.start_typing()
