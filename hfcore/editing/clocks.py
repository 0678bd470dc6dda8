"""Applying all of a recording's measured clock offsets."""

from __future__ import annotations

from collections.abc import Iterable

from hfcore.editing.editor import Editor
from hfcore.sync.offset.all_sensors import device_of
from hfcore.sync.offset.estimate import Estimate
from hfcore.timing.units import SECOND

_NOISE_SECONDS = 1e-5


def _is_applied(editor: Editor, estimate: Estimate) -> bool:
    """Whether the current correction is within the estimate's uncertainty at both channel ends."""
    timebase = editor.frame.channels[estimate.channel].timebase
    current = timebase.correction
    seconds = (timebase.ends[1] - timebase.ends[0]) / SECOND
    first = estimate.offset - current.offset_ns / SECOND
    last = first + (estimate.drift_ppm - current.drift_ppm) * 1e-6 * seconds
    return max(abs(first), abs(last)) <= max(estimate.uncertainty, _NOISE_SECONDS)


def correct_clocks(editor: Editor, estimates: Iterable[Estimate], alone: bool) -> list[str]:
    """Correct each device by its least uncertain estimate, all in one undo step.

    Returns the corrected channels.
    """
    settled: set[str] = set()
    moved = []
    with editor.history.one_step("Correct clocks"):
        for estimate in sorted(estimates, key=lambda estimate: estimate.uncertainty):
            name = estimate.channel
            if name not in settled:
                device = [name] if alone else device_of(editor.frame, name, estimate.reference)
                names = [other for other in device if other not in settled]
                settled.update(names)
                if not _is_applied(editor, estimate):
                    editor.set_clock(names, estimate.offset, estimate.drift_ppm)
                    moved += names
    return moved
