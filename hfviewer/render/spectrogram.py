"""The power of a signal at each frequency, over a range of time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hfcore.timing.units import SECOND, Array

SHORTEST_WINDOW = 16
_LONGEST_WINDOW = 1024
_MOST_SAMPLES = 2_000_000
"""In a longer view, windows are spread evenly and leave out the samples between them."""
_LARGEST_VALUE = 1e150
"""The power of a larger one overflows, so it counts as missing."""
_LEVELS_DB = 70
"""The range of the colours, down from the strongest power in view."""


@dataclass(frozen=True, eq=False)
class Spectrogram:
    decibels: Array
    """Power per hertz: a row for each frequency, and a column for each slice of the view."""
    step_hz: float
    levels: tuple[float, float]

    @property
    def top_hz(self) -> float:
        return (len(self.decibels) - 1) * self.step_hz


def spectrogram(
    times_ns: Array,
    read: Callable[[Array], Array],
    rate: float,
    gaps_ns: Array,
    view: tuple[int, int],
    width: int,
) -> Spectrogram:
    """Welch's method for each slice. It is NaN where every window has a gap or a NaN.

    `read` gives the values at some rows.
    """
    start_ns, stop_ns = view
    in_view = min((stop_ns - start_ns) * rate / SECOND, len(times_ns))
    # This balances the detail in time against that in frequency.
    window = 2 ** int(np.log2(np.clip(4 * np.sqrt(in_view), SHORTEST_WINDOW, _LONGEST_WINDOW)))
    window = min(window, len(times_ns))
    slices = int(np.clip(8 * (stop_ns - start_ns) * rate / SECOND / window, 1, width))
    # Windows that overlap by half miss nothing between them.
    each = int(np.clip(np.ceil(2 * in_view / window / slices), 1, _MOST_SAMPLES / window / slices))
    shares = (np.arange(slices * each) + 0.5) / (slices * each)
    middles_ns = start_ns + (shares * (stop_ns - start_ns)).astype(np.int64)
    firsts = times_ns.searchsorted(middles_ns) - window // 2
    usable = (firsts >= 0) & (firsts + window <= len(times_ns))
    firsts = firsts.clip(0, len(times_ns) - window)
    gaps_before = gaps_ns.searchsorted(times_ns[[firsts, firsts + window - 1]])
    usable &= gaps_before[0] == gaps_before[1]
    pieces = read((firsts[:, None] + np.arange(window)).ravel()).reshape(-1, window).astype(float)
    usable &= (np.abs(pieces) < _LARGEST_VALUE).all(axis=1)
    pieces[~usable] = 0
    taper = np.hanning(window + 1)[:-1]
    spectra = np.fft.rfft((pieces - pieces.mean(axis=1, keepdims=True)) * taper)
    power = (spectra.real**2 + spectra.imag**2).reshape(slices, each, -1).sum(axis=1)
    power[:, 1 : (window + 1) // 2] *= 2  # The negative frequencies.
    counts = usable.reshape(slices, each).sum(axis=1)
    power /= np.where(counts, counts, np.nan)[:, None] * rate * (taper**2).sum()
    decibels = 10 * np.log10(np.maximum(power.T, 1e-30))
    top = float(np.fmax.reduce(decibels, axis=None, initial=-200))
    return Spectrogram(decibels, rate / window, (top - _LEVELS_DB, top))
