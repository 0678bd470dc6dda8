"""Choose the pairs of channels that are worth comparing, and compare them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from hfcore.errors import CancelledError, HyperframeError, Progress
from hfcore.model.block_samples import read_all_ahead
from hfcore.model.frame import Hyperframe
from hfcore.motion.cache import MotionCache
from hfcore.sync.offset.comparison import Comparer, Comparison
from hfcore.sync.offset.motion_signals import Columns, MotionSignals
from hfcore.sync.offset.pairings import chosen_pairings, own_pairings, pairings
from hfcore.sync.offset.windowed_offset import MOST_COSTLY_WINDOWS

USUAL_REACH = 1.0
"""Seconds. A user who searches less than this vouches that the offset lies within the search."""
_PARTNERS = 2
"""For each kind of motion, a channel is compared with this many others, so that loops form."""
_RETRIES = 2
"""A channel that matched none of its partners is compared with up to this many more."""
_MOST_CONSIDERED = 50
"""Partners are looked for among this many of the best channels, so that the work stays linear."""
_MANY = 20
"""With more channels than this, those further down have one partner and no retries."""
_STEPS_PER_CHANNEL = 150


class Measuring:
    """One run of comparisons, in which each channel's motion is extracted once."""

    def __init__(self, frame: Hyperframe, reach: float, progress: Progress) -> None:
        self._frame = frame
        self._reach = reach
        self._progress = progress
        self._done = self._total = 0
        self._cache = MotionCache(frame)
        self._signals: dict[str, MotionSignals] = {}
        self._tried: set[frozenset[str]] = set()
        self._comparer = Comparer(self._advance, narrow=reach < USUAL_REACH)
        self.comparisons: list[Comparison] = []
        self.shutters = self._comparer.shutters
        self.errors: dict[str, str] = {}
        """Why a channel could not be read."""

    def _advance(self) -> None:
        self._done += 1
        self._total = max(self._total, self._done + 1)
        self._progress(self._done, self._total)

    def signals(self, name: str) -> MotionSignals:
        if name not in self._signals:
            channel = self._frame._channel(name)
            self._signals[name] = MotionSignals(name, channel, self._cache, self._advance)
        return self._signals[name]

    @contextmanager
    def _running(self, names: Sequence[str]) -> Iterator[None]:
        for signals in map(self.signals, names):
            self._total += _STEPS_PER_CHANNEL + min(len(signals.channel), _most_read(signals))
        try:
            yield
        finally:
            self._cache.save()
        self._progress(self._total, self._total)

    def pair(self, name: str, other: str, columns: Columns, their_columns: Columns) -> None:
        """Compare two channels by all that they share, or by the chosen columns alone."""
        ours, theirs = self.signals(name), self.signals(other)
        if name == other:
            raise HyperframeError(f"{name} cannot be timed against itself. Name another reference.")
        with self._running([name, other]):
            if columns is None and their_columns is None:
                self._with_itself(ours)
                self._with_itself(theirs)
                ways = pairings(ours, theirs)
            else:
                ways = chosen_pairings(ours, theirs, columns, their_columns)
            self.comparisons += self._comparer.compare(ours, theirs, ways, self._reach)

    def everything(self, ranked: Sequence[str]) -> None:
        """Compare the channels, of which the first is the reference and the earlier are better."""
        every = list(map(self.signals, ranked))
        with self._running(ranked):
            pairs = []
            for at, ours in enumerate(every):
                self._advance()
                pairs += [(ours, theirs) for theirs in _partners(every, at)]
            compared = dict.fromkeys(signals for pair in pairs for signals in pair)
            with suppress(HyperframeError):  # It is noted when its own channel is read.
                read_all_ahead(signals.channel.samples for signals in compared)
            for signals in every:
                with self._noting_errors(signals):
                    self._with_itself(signals)
            for ours, theirs in sorted(pairs, key=lambda pair: all(s.cost for s in pair)):
                if not self._needs_more_reading(ours, theirs):
                    self._with_other(ours, theirs, every[0])
            self._retry_unmatched(every)

    def _retry_unmatched(self, every: Sequence[MotionSignals]) -> None:
        group = self.matched_with(self.best_reference([signals.name for signals in every]))
        for ours in (signals for signals in every[:_MANY] if signals.name not in group):
            others = (s for s in every if s.name in group and pairings(ours, s))
            new = [s for s in others if frozenset((ours.name, s.name)) not in self._tried]
            for theirs in new[:_RETRIES]:
                if ours.name not in group and self._with_other(ours, theirs, every[0]):
                    group = self.matched_with(theirs.name)

    def matched_with(self, name: str) -> set[str]:
        """The channels that reliable comparisons join to this one, itself among them."""
        joined = [{c.ours[0], c.theirs[0]} for c in self.comparisons if c.reliable]
        group, size = {name}, 0
        while size < len(group):
            size = len(group)
            group = group.union(*(pair for pair in joined if pair & group))
        return group

    def best_reference(self, ranked: Sequence[str]) -> str:
        """The first channel that matches any other. A dead IMU would make a useless reference."""
        across = [c for c in self.comparisons if c.reliable and c.ours[0] != c.theirs[0]]
        matched = {clock[0] for c in across for clock in (c.ours, c.theirs)}
        return next((name for name in ranked if name in matched), ranked[0])

    def _needs_more_reading(self, ours: MotionSignals, theirs: MotionSignals) -> bool:
        """Whether a mere cross-check of two cameras or lidars would read more of their samples."""
        long = any(len(s.channel) > _most_read(s) for s in (ours, theirs))
        return bool(
            ours.cost and theirs.cost and long and ours.name in self.matched_with(theirs.name)
        )

    def _with_itself(self, signals: MotionSignals) -> None:
        ways = own_pairings(signals)
        self.comparisons += self._comparer.compare(signals, signals, ways, USUAL_REACH)

    def _with_other(
        self, ours: MotionSignals, theirs: MotionSignals, reference: MotionSignals
    ) -> bool:
        """Returns whether the two match."""
        self._tried.add(frozenset((ours.name, theirs.name)))
        # Two clocks that are both within the search of the reference can be twice as far apart.
        reach = self._reach if reference in (ours, theirs) else 2 * self._reach
        found = []
        with self._noting_errors(ours):
            found = self._comparer.compare(ours, theirs, pairings(ours, theirs), reach)
        self.comparisons += found
        return any(comparison.reliable for comparison in found)

    @contextmanager
    def _noting_errors(self, signals: MotionSignals) -> Iterator[None]:
        try:
            yield
        except CancelledError:
            raise
        except HyperframeError as error:
            self.errors.setdefault(signals.name, str(error).rstrip("."))


def _most_read(signals: MotionSignals) -> int:
    """The number of images or scans that are read of a long channel."""
    return MOST_COSTLY_WINDOWS * signals.cost.samples_per_window if signals.cost else 0


def _partners(every: Sequence[MotionSignals], at: int) -> list[MotionSignals]:
    """The best channels before this one, for each kind of motion that it has."""
    ours = every[at]
    chosen: list[MotionSignals] = []
    counts: Counter[str] = Counter()
    for theirs in every[: min(at, _MOST_CONSIDERED)]:
        ways = pairings(ours, theirs)
        motions = {way.motion for way in ways if not (way.last_resort and chosen)}
        if any(counts[motion] < (_PARTNERS if at < _MANY else 1) for motion in motions):
            chosen.append(theirs)
            counts.update(motions)
    return chosen
