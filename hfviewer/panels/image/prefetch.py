"""Keeps a video's earlier frames decoded in the background while its panel may go backwards."""

from __future__ import annotations

from functools import partial

from hfcore.model.samples import Samples
from hfcore.readers.video.prefetch import Direction, ReversePrefetcher, video_frame_of
from hfviewer.state.session import Session
from hfviewer.state.workers import LatestRequest

_LONGEST_STEP = 10
"""A longer move is a seek, after which a step back is as likely as a step forward."""


class Prefetch:
    """The work is asked for in short slices, so it ends as soon as no more is asked for."""

    def __init__(self, session: Session) -> None:
        self._playhead = session.playhead
        self._request = LatestRequest(session.workers, self._continue, background=True)
        self._prefetcher: ReversePrefetcher | None = None
        self._index = 0
        self._direction: Direction = "forwards"
        self._row = 0
        self._paused = False

    def make_way_for(self, row: int) -> None:
        """Leave the processor to the row that is wanted now, unless it is just a step back."""
        self._paused = self._paused or not 0 <= self._row - row <= _LONGEST_STEP

    def follow(self, samples: Samples, row: int) -> None:
        """Go on from the row that has just been shown."""
        found = video_frame_of(samples, row)
        if found is None:
            return
        video, index = found
        if self._prefetcher is None or self._prefetcher.video is not video:
            self._prefetcher = ReversePrefetcher(video)
        if self._playhead.playing:
            self._direction = "backwards" if self._playhead.backwards else "forwards"
        elif abs(index - self._index) > _LONGEST_STEP:
            self._direction = "unknown"
        elif index != self._index:
            self._direction = "backwards" if index < self._index else "forwards"
        self._index = index
        self._row = row
        self._paused = False
        self._continue(True)

    def _continue(self, unfinished: bool) -> None:
        if unfinished and self._prefetcher and not self._paused:
            self._request.ask(partial(self._prefetcher.follow, self._index, self._direction))

    def release(self) -> None:
        """Stop, and free the frames."""
        self._prefetcher = None
        self._direction = "forwards"
