"""A correction from moments that someone picked on two channels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.channel import Channel
from hfcore.timing.clocks import Correction
from hfcore.timing.units import span_text

_WORST_DRIFT = 0.1
USUAL_DRIFT_PPM = 200
"""Quartz clocks drift much less than this. More suggests a wrong rate or a wrong mark."""


def correction_from_marks(channel: Channel, pairs: Sequence[tuple[int, int]]) -> Correction:
    """Fit a correction to pairs of marks.

    Each pair is one event: its uncorrected time on `channel`, and its time on the reference. One
    pair gives the offset, and two or more give the drift as well.
    """
    if not pairs:
        raise HyperframeError("There are no marks. Pick the same event on both channels first.")
    # Subtract as integers first, because a float cannot hold a timestamp exactly.
    base = int(pairs[0][1]) - int(pairs[0][0])
    since = np.array([int(own) - channel.timebase.first_ns for own, _ in pairs], float)
    gaps = np.array([int(other) - int(own) - base for own, other in pairs], float)
    spread = since - since.mean()
    drift = float(spread @ gaps / (spread @ spread)) if spread.any() else 0.0
    if abs(drift) > _WORST_DRIFT:
        raise HyperframeError(
            f"The marks disagree by {span_text(np.ptp(gaps))} within {span_text(np.ptp(since))}, "
            "which is more than a clock drifts. Check that each pair marks one event."
        )
    return Correction(base + round(gaps.mean() - drift * since.mean()), drift * 1e6)
