"""Find the samples of a changed channel again, from their stored identities."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hfcore.identity.records import SampleIdentities, SampleIdentity, SourceSamples
from hfcore.text.sorting import natural

_ALIKE_GREY_LEVELS = 3
"""Compressing an image again moves the mean of a sixteenth of it by about one grey level."""
_FEWEST_AGREEING = 3
"""A row of a table can recur by chance. This many rows that moved alike are no chance."""
_MOST_VOTES = 256
"""A sample that recurs more often than this says nothing about where the others went."""


class Neighbour(NamedTuple):
    old: int
    new: int


@dataclass(frozen=True)
class Located:
    """Where the samples with stored identities are now."""

    old: SampleIdentities
    now: SourceSamples
    positions: dict[int, int]
    """The new position of each old one that was found."""
    keys_hold: bool = False
    """Whether a file name or timestamp still means the sample that it meant."""
    unconfirmed: set[int] = field(default_factory=set)
    """The old positions that were found although their content has changed."""
    overwritten: set[int] = field(default_factory=set)
    """The old positions whose file name or timestamp another sample has now."""

    @cached_property
    def shift_ns(self) -> int | None:
        """How far the times of the samples that were found have moved, if they all moved alike."""
        pairs = (
            (self.old.by_position[old].time_ns, self.now.time_ns(new))
            for old, new in self.positions.items()
        )
        shifts = {new - old for old, new in pairs if old is not None and new is not None}
        return shifts.pop() if len(shifts) == 1 else None

    @cached_property
    def replaced(self) -> list[int]:
        """The old positions of the samples that have another in their place, in order."""
        if self.keys_hold:
            return sorted(self.overwritten)
        found = set(self.overwritten)
        for position in self.old.by_position.keys() - self.positions.keys():
            before, after = self.found_around(position)
            if before and after and after.new - before.new >= after.old - before.old:
                found.add(position)
        return sorted(found)

    def any_replaced(self, first: int, last: int) -> bool:
        return bisect_left(self.replaced, first) < bisect_left(self.replaced, last + 1)

    @cached_property
    def _found(self) -> list[int]:
        return sorted(self.positions)

    def found_around(self, position: int) -> tuple[Neighbour | None, Neighbour | None]:
        """The nearest samples that were found before and after one that was not."""
        at = bisect_left(self._found, position)
        before, after = (
            Neighbour(old[0], self.positions[old[0]]) if old else None
            for old in (self._found[max(at - 1, 0) : at], self._found[at : at + 1])
        )
        return before, after

    def gap(self, position: int) -> tuple[Neighbour, Neighbour] | None:
        """The samples on both sides of the place of one that is gone; `None` if that is unknown.

        At the channel's ends, a new position is -1 or the channel's length.
        """
        before, after = self.found_around(position)
        first = before.new + 1 if before else 0
        stop = after.new if after else len(self.now)
        if not (before or after) or first > stop or self.any_replaced(position, position):
            return None
        identity = self.old.by_position.get(position)
        if self.keys_hold and identity and identity.key is not None:
            between = range(first, stop)
            order = _order(identity.key)
            at = first + bisect_left(between, order, key=lambda p: _order(self.now.key(p)))
            low, high = at - 1, at
        elif sides := self._gap_by_counting(position, before, after):
            low, high = sides
        else:
            return None
        old_low = min(position - 1, before.old + low - before.new) if before else position - 1
        old_high = max(position + 1, after.old - after.new + high) if after else position + 1
        return Neighbour(old_low, low), Neighbour(old_high, high)

    def _gap_by_counting(
        self, position: int, before: Neighbour | None, after: Neighbour | None
    ) -> tuple[int, int] | None:
        if after and not before and after.new <= after.old - position - 1:
            return -1, 0
        if before and not after and len(self.now) - before.new <= position - before.old:
            return len(self.now) - 1, len(self.now)
        if before and after:
            removed = (after.old - before.old) - (after.new - before.new)
            at = before.new + position - before.old
            if after.new == before.new + 1:
                return before.new, after.new
            if removed == 1:
                return at - 1, at
        return None


def _order(key: Any) -> Any:
    return natural(key) if isinstance(key, str) else key


def in_place(old: SampleIdentities, now: SourceSamples) -> bool:
    """Whether every sample still has its position, key and content."""
    return len(now) >= old.count and all(
        (now.key(position), now.content(position)) == identity[:2]
        for position, identity in old.by_position.items()
    )


def locate(old: SampleIdentities, now: SourceSamples, keys_repeat: bool = False) -> Located:
    """Find samples by their file names or timestamps, and check them by their content.

    `keys_repeat` says that other recordings in this one's place have the same timestamps, as the
    episodes of a dataset do, so that a timestamp alone proves nothing.
    """
    known = old.by_position
    if in_place(old, now):
        return Located(old, now, {position: position for position in known}, keys_hold=True)
    confirmed: dict[int, int] = {}
    differing: dict[int, int] = {}
    unreadable: dict[int, int] = {}
    for position, identity in known.items():
        candidates = now.with_key(identity.key)
        same = [new for new in candidates if now.content(new) == identity.content]
        if len(same) == 1:
            confirmed[position] = same[0]
        elif len(candidates) == 1 and not now.content(candidates[0]):
            unreadable[position] = candidates[0]  # It is still listed, and nothing took its place.
        elif len(candidates) == 1:
            differing[position] = candidates[0]
    if differing or len(confirmed) < 2:  # One can be chance, as the time zero is in any unit.
        by_content = _by_content(old, now)
        # Samples under other keys than before were renamed or given new timestamps.
        if any(now.key(new) != known[position].key for position, new in by_content.items()):
            return Located(old, now, by_content)
        confirmed |= by_content
        differing = {p: new for p, new in differing.items() if p not in confirmed}
    if not now.named:
        # A sample could not be read if its source was rewritten before the edit. Its timestamp
        # counts only if the samples that were read at the opening are still at theirs.
        unread = {p: differing.pop(p) for p in list(differing) if not known[p].content}
        confirmed |= unread if confirmed and not differing else {}
    keyless = all(identity.key is None for identity in known.values())
    if keyless and not confirmed and len(now) == old.count:
        differing = {position: position for position in known if known[position].content}
    if now.channel.kind == "image":
        kept = _alike_images(old, now, differing)
    else:
        kept = {} if keyless or keys_repeat else differing
    found = _between_neighbours(Located(old, now, unreadable | confirmed | kept), same_key=True)
    return Located(old, now, found, not keyless, set(kept), differing.keys() - found.keys())


def forced(old: SampleIdentities, now: SourceSamples) -> dict[int, int]:
    """The samples that now have the same keys or, without keys, positions. Nothing is read."""
    found = {}
    for position, identity in old.by_position.items():
        if candidates := now.with_key(identity.key):
            found[position] = candidates[0]
        elif identity.key is None and position < len(now):
            found[position] = position
    return found


def _by_content(old: SampleIdentities, now: SourceSamples) -> dict[int, int]:
    known = old.by_position
    places = now.with_content({identity.content for identity in known.values()} - {""})
    candidates = {p: places[i.content] for p, i in known.items() if i.content in places}
    found = {}
    if now.channel.kind in ("image", "points"):
        copies = Counter(identity.content for identity in known.values())
        found = {
            position: new[0]
            for position, new in candidates.items()
            if len(new) == 1 and copies[known[position].content] == 1
        }
    elif len(in_order := _longest_in_order(candidates)) >= max(len(known) / 2, _FEWEST_AGREEING):
        found = in_order
    voters = {p: new for p, new in candidates.items() if p not in found and len(new) <= _MOST_VOTES}
    while voters:
        votes = Counter(new - position for position, news in voters.items() for new in news)
        shift, most = votes.most_common(1)[0]
        agreeing = {p: p + shift for p, news in voters.items() if p + shift in news}
        rivals = (new - p for p in agreeing for new in voters[p] if new != p + shift)
        if most < min(_FEWEST_AGREEING, len(known)) or any(votes[r] == most for r in rivals):
            break
        found |= agreeing
        voters = {p: news for p, news in voters.items() if p not in agreeing}
    return _between_neighbours(Located(old, now, found), same_key=False)


def _longest_in_order(candidates: dict[int, list[int]]) -> dict[int, int]:
    """The most samples with a single candidate whose new positions rise with their old ones."""
    ends: list[int] = []
    last_of_length: list[int] = []
    previous: dict[int, int | None] = {}
    for position in sorted(p for p, new in candidates.items() if len(new) == 1):
        length = bisect_left(ends, candidates[position][0])
        previous[position] = last_of_length[length - 1] if length else None
        ends[length : length + 1] = candidates[position]
        last_of_length[length : length + 1] = [position]
    found = {}
    at = last_of_length[-1] if last_of_length else None
    while at is not None:
        found[at] = candidates[at][0]
        at = previous[at]
    return found


def _between_neighbours(located: Located, same_key: bool) -> dict[int, int]:
    """Also find the samples that have twins, if the samples around them all moved alike."""
    found, now = dict(located.positions), located.now
    taken = set(found.values())
    for position, identity in located.old.by_position.items():
        if position in found:
            continue
        sides = located.found_around(position)
        between_two = all(sides) and not now.named
        shifts = {side.new - side.old for side in sides if side}
        new = position + shifts.pop() if len(shifts) == 1 else -1
        if (
            0 <= new < len(now)
            and new not in taken
            and (now.content(new) == identity.content if identity.content else between_two)
            and (not same_key or now.key(new) == identity.key)
        ):
            found[position] = new
    return found


def _alike_images(
    old: SampleIdentities, now: SourceSamples, differing: dict[int, int]
) -> dict[int, int]:
    """Of the images whose bytes changed, those that were only compressed or retouched."""
    if not now.named and len(now) != old.count:
        return {}  # Neighbouring frames look alike too, and a cut video counts from zero again.
    known = old.by_position
    alike = {p: _alike(known[p], now, new) for p, new in differing.items() if known[p].thumbnail}
    # An image without a thumbnail goes by the others, and one that was not read by its name.
    none_unlike = all(alike.values())
    return {
        position: new
        for position, new in differing.items()
        if alike.get(position, none_unlike and (bool(alike) or not known[position].content))
    }


def _alike(identity: SampleIdentity, now: SourceSamples, position: int) -> bool:
    old, new = (
        np.frombuffer(bytes.fromhex(text), np.uint8).astype(int)
        for text in (identity.thumbnail, now.thumbnail(position))
    )
    return len(old) == len(new) and int(np.abs(old - new).max()) <= _ALIKE_GREY_LEVELS
