"""Syncing by hand: the same event is picked on a channel and on its reference."""

from __future__ import annotations

from dataclasses import dataclass

from hfcore.errors import HyperframeError
from hfcore.sync.offset.marks import USUAL_DRIFT_PPM, correction_from_marks
from hfcore.timing.clocks import Correction
from hfcore.timing.units import counted
from hfviewer.state.session import Session


@dataclass(frozen=True)
class Pair:
    rows: tuple[int, int]
    """The marked rows on the channel and on the reference."""
    gave: Correction


class Marks:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._names = ("", "")
        self.clear()

    def clear(self) -> None:
        self._pairs: list[Pair] = []
        self._pending: dict[int, int] = {}
        self._problem = ""

    def use(self, channel: str, reference: str) -> None:
        if self._names != (channel, reference):
            self._names = (channel, reference)
            self.clear()

    @property
    def _active_pairs(self) -> list[Pair]:
        """The pairs that produced the current correction. Pairs that were undone are left out."""
        channel = self._session.document.frame.channels[self._names[0]]
        given = [at for at, p in enumerate(self._pairs) if p.gave == channel.timebase.correction]
        return self._pairs[: max(given, default=-1) + 1]

    @property
    def places(self) -> tuple[tuple[str, int], ...]:
        rows = [*(mark for pair in self._active_pairs for mark in enumerate(pair.rows))]
        return tuple((self._names[side], row) for side, row in [*rows, *self._pending.items()])

    @property
    def note(self) -> str:
        pairs = self._active_pairs
        if self._pending:
            return f"Now find the same event on {self._names[0 in self._pending]}."
        if self._problem or not pairs:
            return self._problem or "By hand: mark one event on both channels."
        text = f"{counted(len(pairs), 'pair')} of marks."
        if abs(pairs[-1].gave.drift_ppm) > USUAL_DRIFT_PPM:
            return f"{text} That drift is too large for a clock. Check the marks, or undo the last."
        if len(pairs) == 1:
            return f"{text} A second pair, far from the first, gives the drift."
        return text

    def mark(self, side: int) -> None:
        """Mark the sample at the playhead, on the channel (0) or on the reference (1)."""
        row = self._session.playhead.row_of(self._names[side])
        self._problem = ""
        if row is not None:
            self._pending[side] = row
        if len(self._pending) < 2:
            return
        pairs = self._active_pairs
        new = (self._pending[0], self._pending[1])
        self._pending = {}
        own, other = (self._session.document.frame.channels[name] for name in self._names)
        times = [
            (int(own.timebase.uncorrected_ns[a]), int(other.timestamps_ns[b]))
            for a, b in [*(pair.rows for pair in pairs), new]
        ]
        try:
            found = correction_from_marks(own, times)
        except HyperframeError as error:
            self._problem = str(error)
            return
        self._pairs = [*pairs, Pair(new, found)]
        self._session.correct_clock(
            self._names[0], found.offset_ns, found.drift_ppm, self._names[1]
        )
