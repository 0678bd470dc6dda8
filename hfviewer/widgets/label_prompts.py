"""The questions about range labels and tiers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtWidgets import QLineEdit, QWidget

from hfcore.model.annotations.ranges import RangeClass
from hfviewer.widgets.basic import form
from hfviewer.widgets.fields import Choice
from hfviewer.widgets.prompts import Prompt

NO_TIER = "no tier"


def tier_choices(tiers: Mapping[str, object]) -> list[tuple[str, str]]:
    return [(NO_TIER, ""), *((name, name) for name in tiers if name)]


def ask_label(
    parent: QWidget,
    title: str,
    text: str,
    tiers: Mapping[str, Sequence[str]],
    current: RangeClass,
    then: Callable[[RangeClass], object],
) -> None:
    """`tiers` has the classes of each tier. The user may also type a new label or tier."""
    label = Choice(editable=True)

    def offer_classes(name: str) -> None:
        typed = label.currentText()
        label.offer(tiers.get(name, ()))
        label.setEditText(typed)

    def answer() -> None:
        if label.currentText().strip():
            then(RangeClass(tier.value() or "", label.currentText().strip()))

    tier = Choice(offer_classes, editable=True)
    tier.offer(tier_choices(tiers), current.tier)
    label.setEditText(current.label)
    offer_classes(current.tier)
    fields = form(("Label", label), ("Tier", tier))
    Prompt(parent, title, text, {"OK": answer, "Cancel": None}, fields)
    label.start_typing()


def ask_tier(parent: QWidget, then: Callable[[str, list[str]], object]) -> None:
    """Ask for a new tier's name and its classes."""
    name = QLineEdit(placeholderText="gait")
    classes = QLineEdit(placeholderText="walk, run, stand")

    def answer() -> None:
        labels = [part.strip() for part in classes.text().split(",")]
        then(name.text().strip(), [label for label in labels if label])

    Prompt(
        parent,
        "Add a tier",
        "A tier is a lane of labels with its own classes. Separate them with commas. "
        "Each gets a number key that labels the selected range.",
        {"OK": answer, "Cancel": None},
        form(("Name", name), ("Classes", classes)),
    )
    name.setFocus()
