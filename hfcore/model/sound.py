"""The sound behind a loudness channel."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from hfcore.timing.units import Array

MAX_SAMPLES = 2**24
"""Of a waveform: 5.8 minutes at 48 kHz. Their timestamps take 128 MiB, and so do two columns."""
MAX_VALUES = 2 * MAX_SAMPLES


@dataclass(frozen=True, eq=False)
class DecodedSound:
    values: Array
    """A column for each audio channel, with full scale as 1, and NaN where there is no sound."""
    columns: list[str]
    rate: float
    recorded_rate: float
    """It is above `rate` where the sound was resampled to stay within the limits."""
    first_ns: int
    """The uncorrected time of the first sample."""


class Sound(ABC):
    @abstractmethod
    def decode(self, start_ns: int, stop_ns: int) -> DecodedSound:
        """The samples between two uncorrected times."""
