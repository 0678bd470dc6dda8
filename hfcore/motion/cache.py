"""Motion that was computed from a channel's samples, kept on disk between runs."""

from __future__ import annotations

import hashlib
from functools import cached_property

import numpy as np

from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.readers import caches
from hfcore.storage.files import digest
from hfcore.storage.fingerprint import Fingerprint
from hfcore.timing.units import Array

_VERSION = 1
"""Increase this when optical flow or lidar odometry changes, so that old results are not used."""
_PROBED_SAMPLES = 3


class CachedRows(dict[int, Array]):
    """Equally shaped results, by the row of the sample that they were computed from."""

    def __init__(self, key: str | None) -> None:
        super().__init__()
        self._key = key
        if key and (stored := caches.recall(key)):
            rows, (values,) = stored
            self.update(zip(rows, np.array(values), strict=True))
        self._stored = len(self)

    def save(self) -> None:
        if self._key and len(self) > self._stored:
            caches.remember(self._key, list(self), [np.array(list(self.values()), float)])
            self._stored = len(self)


class MotionCache:
    """The cached rows of one recording. Those of a frame that has no files stay in memory."""

    def __init__(self, frame: Hyperframe) -> None:
        self._paths = frame.context.paths
        self._episode = frame.context.episode
        self._open: dict[tuple[str, str], CachedRows] = {}

    @cached_property
    def _sources(self) -> list[str]:
        return [Fingerprint.of(path).state for path in self._paths]

    def rows(self, name: str, channel: Channel, what: str) -> CachedRows:
        if (name, what) not in self._open:
            key = None
            if self._paths:
                parts = self._sources, self._episode, name, what, _content(channel)
                key = f"motion-{digest(_VERSION, *parts)}"
            self._open[name, what] = CachedRows(key)
        return self._open[name, what]

    def save(self) -> None:
        for rows in self._open.values():
            rows.save()


def _content(channel: Channel) -> str:
    """Tells a channel from one that a script has put in its place."""
    content = hashlib.blake2b(np.diff(channel.timebase.uncorrected_ns).tobytes())
    for row in np.linspace(0, len(channel) - 1, _PROBED_SAMPLES).astype(int).tolist():
        if (sample := channel[row]) is not None:
            content.update(np.asarray(sample).tobytes())
    return content.hexdigest()
