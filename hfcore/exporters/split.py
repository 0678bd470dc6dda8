"""Which of an export's frames are held out for validation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from hfcore.exporters.pieces import Piece
from hfcore.exporters.plan import Plan
from hfcore.exporters.recipe import Recipe
from hfcore.model.split import validation_names
from hfcore.timing.units import Array

_SHARED = "sharing an image or scan with a training frame"


def hold_out(plans: Mapping[str, Plan], recipe: Recipe, all_validation: bool | None) -> None:
    """Hold out whole episodes or blocks of time, because neighbouring frames are nearly alike."""
    if not recipe.validation:
        return
    if all_validation is not None:
        held = list(plans) if all_validation else []
    elif recipe.split_by == "time" or (recipe.split_by is None and len(plans) == 1):
        held = []
        for plan in plans.values():
            _hold_out_the_end(plan, recipe.validation)
    else:
        held = validation_names(list(plans), recipe.validation, recipe.seed)
    for name in held:
        plans[name].validation[:] = True


def _hold_out_the_end(plan: Plan, share: float) -> None:
    """Cut near the given share, so that no image or scan serves frames on both sides."""
    rows = plan.rows
    cut = len(rows) - round(len(rows) * share)
    if 0 < cut < len(rows):
        reach = _reach(plan, rows)
        # Only the frames that share a sample across the planned cut may change sides.
        near = np.arange(max(int(reach.searchsorted(cut)), 1), min(reach[cut - 1] + 2, len(rows)))
        clean = near[reach[near - 1] < near]
        if len(clean):
            cut = int(clean[np.abs(clean - cut).argmin()])
        else:
            shared = np.zeros(len(plan.why), bool)
            shared[rows[cut : reach[cut - 1] + 1]] = True
            plan.drop(shared, _SHARED)
    plan.validation[rows[cut:]] = True


def _reach(plan: Plan, rows: Array) -> Array:
    """For each of `rows`, the last one that has an image or scan of it or of an earlier row."""
    reach = np.arange(len(rows))
    for name in plan.images_and_scans:
        samples = np.where(plan.usable.get(name, True), plan.source_rows(name), -1)[rows]
        present = np.flatnonzero(samples >= 0)
        # A channel with one sample for all frames, such as a map, belongs to neither side.
        if len(present) and samples[present[0]] != samples[present[-1]]:
            last = np.searchsorted(samples[present], samples[present], "right") - 1
            reach[present] = np.maximum(reach[present], present[last])
    return np.maximum.accumulate(reach)


def on_one_side(pieces: list[Piece]) -> Iterator[Piece]:
    """For a format that splits by episode: two pieces wherever the split falls inside one."""
    for piece in pieces:
        training = int(np.count_nonzero(~piece.validation))
        if 0 < training < len(piece):
            yield piece.part(slice(training), "train")
            yield piece.part(slice(training, None), "val")
        else:
            yield piece
