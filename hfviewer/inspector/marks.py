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
    """On the channel and on the reference."""
    gave: Correction


class Marks:
    def __init__(self, session: Session) -> None:
        self._session, self._names = session, ("", "")
        self.clear()

    def clear(self) -> None:
        self._pairs: list[Pair] = []
        self._half: dict[int, int] = {}
        self._problem = ""

    def use(self, channel: str, reference: str) -> None:
        if self._names != (channel, reference):
            self._names = (channel, reference)
            self.clear()

    @property
    def _standing(self) -> list[Pair]:
        """The pairs behind the present correction, which leaves out any that were undone."""
        channel = self._session.document.frame.channels[self._names[0]]
        given = [at for at, p in enumerate(self._pairs) if p.gave == channel.timebase.correction]
        return self._pairs[: max(given, default=-1) + 1]

    @property
    def places(self) -> tuple[tuple[str, int], ...]:
        rows = [*(mark for pair in self._standing for mark in enumerate(pair.rows))]
        return tuple((self._names[side], row) for side, row in [*rows, *self._half.items()])

    @property
    def note(self) -> str:
        pairs = self._standing
        if self._half:
            return f"Now find the same event on {self._names[0 in self._half]}."
        if self._problem or not pairs:
            return self._problem or "By hand: mark one event on both channels."
        text = f"{counted(len(pairs), 'pair')} of marks."
        if abs(pairs[-1].gave.drift_ppm) > USUAL_DRIFT_PPM:
            return f"{text} That drift is more than a clock's: check them, or undo the last."
        return text + " A second, far from it, gives the drift." * (len(pairs) == 1)

    def mark(self, side: int) -> None:
        """The sample at the playhead, of the channel (0) or of the reference (1)."""
        row, self._problem = self._session.playhead.row_of(self._names[side]), ""
        if row is not None:
            self._half[side] = row
        if len(self._half) < 2:
            return
        pairs, new, self._half = self._standing, (self._half[0], self._half[1]), {}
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
