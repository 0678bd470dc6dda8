"""The labels of fixed windows: the majority label, that of each tier, and every label."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hfcore.errors import some_of
from hfcore.exporters.pieces import Piece
from hfcore.model.annotations.ranges import RangeClass
from hfcore.model.labels import class_names
from hfcore.timing.units import Array


def window_labels(windows: Sequence[tuple[Piece, Array]], length: int) -> dict[str, Array]:
    """`windows` has each piece with the first row of each of its windows."""
    columns = [piece.label_columns_by_class() for piece, _ in windows]
    names = class_names({item for own in columns for item in own})
    classes = list(names)

    def count(among: Sequence[RangeClass]) -> Array:
        """For each window, how many of its frames have any of these classes."""
        parts = []
        for (piece, firsts), own in zip(windows, columns, strict=True):
            present = np.zeros(len(piece), bool)
            for item in filter(own.__contains__, among):
                present |= own[item].astype(bool)
            sums = np.pad(np.cumsum(present), (1, 0))
            parts.append(sums[firsts + length] - sums[firsts])
        return np.asarray(np.concatenate(parts))

    counts = np.zeros((sum(len(firsts) for _, firsts in windows), len(classes)), np.int32)
    for at, item in enumerate(classes):
        counts[:, at] = count([item])

    def majority(places: Sequence[int]) -> tuple[Array, Array]:
        # Unlabelled frames count as the label "", so that a brief event labels no whole window.
        among = [classes[at] for at in places]
        votes = np.column_stack([counts[:, places], length - count(among)])
        texts = np.array([*(item.label for item in among), ""])
        return texts[votes.argmax(axis=1)], votes.max(axis=1) / length

    arrays = dict(zip(("label", "label_share"), majority(range(len(classes))), strict=True))
    arrays["classes"] = np.array(list(names.values()), str)
    arrays["multi_label"] = counts > 0
    arrays["multi_label_share"] = (counts / length).astype(np.float32)
    tiers: dict[str, list[int]] = {}
    for at, item in enumerate(classes):
        tiers.setdefault(item.tier, []).append(at)
    if any(tiers):
        labels, shares = zip(*map(majority, tiers.values()), strict=True)
        arrays["tiers"] = np.array(list(tiers))
        arrays["tier_label"] = np.column_stack(labels)
        arrays["tier_label_share"] = np.column_stack(shares)
    return arrays


def label_notes(arrays: dict[str, Array], is_held: Array) -> list[str]:
    """How many windows have each majority label, and which labels one side of the split lacks."""
    if len(arrays["classes"]) == 0:
        return []
    labels = arrays["label"]
    counts = Counter(labels.tolist())
    parts = [f"{label or 'no label'} {count:,}" for label, count in counts.most_common()]
    notes = [f"Windows by majority label: {some_of(parts, 12)}."]
    for side, rows in (("Validation", is_held), ("Training", ~is_held)):
        if rows.any() and (lacking := sorted(counts.keys() - {"", *labels[rows].tolist()})):
            notes.append(f"{side} has no window of {some_of(lacking)}.")
    return notes
