"""Helpers for step-indexed datasets, where row n of every channel is at time n / rate."""

from __future__ import annotations

import numpy as np

from hfcore.model.finding import Finding, assumed
from hfcore.timing.units import NO_TIMESTAMP, SECOND, Array, span_text


def disagreement(name: str, stored_ns: Array, rate: float, from_zero: bool) -> list[Finding]:
    """A finding if the stored timestamps differ from step / rate by more than half a step."""
    steps = np.flatnonzero(stored_ns != NO_TIMESTAMP)
    if len(steps) == 0:
        return []
    timestamps = stored_ns[steps] - (0 if from_zero else stored_ns[steps[0]])
    errors = timestamps - (steps - (0 if from_zero else steps[0])) * (SECOND / rate)
    worst = float(errors[np.abs(errors).argmax()])
    if abs(worst) <= 0.5 * SECOND / rate:
        return []
    side = "after" if worst > 0 else "before"
    message = (
        f"The stored {name!r} is up to {span_text(abs(worst))} {side} step / {rate:g} Hz. "
        "Rows are timed by their step number, so that row n lines up with image n; "
        f"set --time-column to {name} to use the stored times."
    )
    return [assumed(None, message, "warning", options=["time_column"])]
