"""The statistics that LeRobot normalises features with."""

from __future__ import annotations

import warnings
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hfcore.timing.units import Array

_QUANTILES = (1, 10, 50, 90, 99)
_SAMPLED_VALUES = 2**18
_SLACK = 1.25


def _most_rows(rows: Array) -> int:
    return max(_SAMPLED_VALUES // int(rows.shape[1]), 256)


@dataclass
class Stats:
    """Running statistics along the first axis."""

    count: int = 0
    mean: Any = 0.0
    deviations: Any = 0.0
    """The sum of squared distances from the mean. Plain squares would round a UTM position away."""
    seen: Any = 0
    low: Any = np.inf
    high: Any = -np.inf
    _sampled: list[Array] = field(default_factory=list)
    """Rows for the quantiles, each with a random key as its first column."""
    _sampled_rows: int = 0
    _key_limit: float = 1.0

    @property
    def sample(self) -> Array:
        """A random sample of the rows: those with the smallest keys."""
        rows = np.concatenate(self._sampled)
        if len(rows) > (most := _most_rows(rows)):
            self._key_limit = min(self._key_limit, float(np.partition(rows[:, 0], most)[most]))
        self._sampled = [rows[rows[:, 0] < self._key_limit]]
        self._sampled_rows = len(self._sampled[0])
        return self._sampled[0]

    def _sample(self, rows: Array) -> None:
        """The rows are thinned only now and then, so that each is copied just a few times."""
        self._sampled.append(rows)
        self._sampled_rows += len(rows)
        if self._sampled_rows > _SLACK * _most_rows(rows):
            self._sampled = [self.sample]

    def _add_moments(self, seen: Any, mean: Any, deviations: Any) -> None:
        share = seen / np.maximum(self.seen + seen, 1)
        step = mean - self.mean
        self.deviations = self.deviations + deviations + step**2 * self.seen * share
        self.mean = self.mean + step * share
        self.seen = self.seen + seen

    def add(self, values: Array, frames: int) -> None:
        values = values.astype(np.float64)
        finite = np.isfinite(values)
        values[~finite] = np.nan
        seen = finite.sum(axis=0)
        mean = np.nansum(values, axis=0) / np.maximum(seen, 1)
        self.count += frames
        self._add_moments(seen, mean, np.nansum((values - mean) ** 2, axis=0))
        self.low = np.fmin(self.low, np.fmin.reduce(values, axis=0))
        self.high = np.fmax(self.high, np.fmax.reduce(values, axis=0))
        random_keys = np.random.default_rng([self.count, zlib.crc32(values.tobytes())]).random(
            len(values)
        )
        self._sample(np.column_stack([random_keys, values])[random_keys < self._key_limit])

    def add_image(self, image: Array) -> None:
        """Colours count from 0 to 1. Any other image, such as depth, counts as it is."""
        pixels = image[::8, ::8]
        self.add(pixels.reshape(-1, 3) / 255 if image.ndim == 3 else pixels.reshape(-1, 1), 1)

    def join(self, other: Stats) -> None:
        self.count += other.count
        self._add_moments(other.seen, other.mean, other.deviations)
        self.low, self.high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        self._sample(other.sample)
        self._key_limit = min(self._key_limit, other._key_limit)

    def to_json(self, shape: tuple[int, ...]) -> dict[str, Any]:
        spread = np.sqrt(self.deviations / np.maximum(self.seen, 1))
        values = {"min": self.low, "max": self.high, "mean": self.mean, "std": spread}
        with warnings.catch_warnings(action="ignore"):  # A column may be NaN throughout.
            sample = self.sample[:, 1:]
            percentile = np.nanpercentile if np.isnan(sample).any() else np.percentile
            found = percentile(sample, _QUANTILES, axis=0)
        values |= {f"q{share:02}": row for share, row in zip(_QUANTILES, found, strict=True)}
        finite = {
            k: np.nan_to_num(v, posinf=0, neginf=0).reshape(shape).tolist()
            for k, v in values.items()
        }
        return finite | {"count": [self.count]}
