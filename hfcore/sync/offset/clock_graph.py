"""Solve for all clocks together, from comparisons between pairs of them."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from hfcore.sync.offset.comparison import Clock, Comparison
from hfcore.sync.offset.outcome import Outcome, retimed

_BROKEN = 3
"""A loop that misses by this many times its uncertainty has a wrong link, and any may be it."""


@dataclass(frozen=True)
class OpenLoop:
    """Comparisons that lead from a clock back to itself, and do not add up to zero."""

    closing: Comparison
    sides: tuple[tuple[Comparison, ...], tuple[Comparison, ...]]
    """The routes from the two ends of `closing`, as far as where they meet."""
    miss: float

    @property
    def links(self) -> tuple[Comparison, ...]:
        return self.closing, *self.sides[0], *self.sides[1]

    @property
    def uncertainty(self) -> float:
        return _uncertainty(self.links)

    @property
    def broken(self) -> bool:
        return self.miss > _BROKEN * self.uncertainty

    def widening(self) -> Iterator[tuple[Clock, float]]:
        """The uncertainty to add to each clock. The weakest links are the likeliest to be off."""
        excess = math.sqrt(self.miss**2 - self.uncertainty**2)
        for side in self.sides:
            for at, step in enumerate(side):
                yield step.ours, excess * _uncertainty(side[at:]) / self.uncertainty


@dataclass(frozen=True)
class SolvedClock:
    """The clock's time `t` is the root's time `start + rate * t`."""

    start: float
    rate: float
    uncertainty: float
    route: tuple[Comparison, ...]
    """The most precise way from here to the root, each comparison seen from this end."""
    drift: float = 0.0
    """The drift that was measured along the route."""
    open_loop: OpenLoop | None = None
    """The worst of those that have widened the uncertainty."""

    @property
    def is_blamed(self) -> bool:
        """Whether it is, or is reached through, a channel that may have broken a loop."""
        return self.open_loop is not None and self.open_loop.broken

    def against_root(self, outcome: Outcome) -> Outcome:
        """An outcome against this clock, as one against the root."""
        return retimed(outcome, 1, self.start, self.rate)

    def followed_by(self, step: Comparison) -> SolvedClock:
        """The clock at the other end of a comparison with this one."""
        outcome = self.against_root(step.outcome)
        uncertainty = math.hypot(self.uncertainty, outcome.uncertainty)
        drift = self.drift + step.drift
        if not step.drift and outcome.largest_drift > abs(self.drift) > 0:
            # The comparison could not have seen this clock's drift, so it may be shared or not.
            outcome = replace(outcome, drift=outcome.drift - self.drift)
            uncertainty = math.hypot(uncertainty, self.drift * step.seconds / 2)
            drift = 0.0
        route = (step, *self.route)
        return SolvedClock(outcome.their_time(0), 1 + outcome.drift, uncertainty, route, drift)

    def time(self, own: float) -> float:
        return self.start + self.rate * own


def best_routes(links: Sequence[Comparison], root: Clock) -> dict[Clock, SolvedClock]:
    """Each clock that can be reached, by its least uncertain route alone (Dijkstra's algorithm)."""
    return _best_routes(links, root)[0]


def _best_routes(
    links: Sequence[Comparison], root: Clock
) -> tuple[dict[Clock, SolvedClock], list[Comparison]]:
    """Also returns the links between those clocks that no route uses."""
    touching = defaultdict(list)
    for link in links:
        touching[link.ours].append(link)
        touching[link.theirs].append(link)
    solved = {root: SolvedClock(0.0, 1.0, 0.0, ())}
    used = set()
    order = count()
    waiting = [(link.outcome.uncertainty, next(order), link) for link in touching[root]]
    heapq.heapify(waiting)
    while waiting:
        _, _, link = heapq.heappop(waiting)
        step = link if link.theirs in solved else link.mirrored()
        if step.ours in solved:
            continue
        solved[step.ours] = solved[step.theirs].followed_by(step)
        uncertainty = solved[step.ours].uncertainty
        used.add(link)
        for other in touching[step.ours]:
            total = math.hypot(uncertainty, other.outcome.uncertainty)
            heapq.heappush(waiting, (total, next(order), other))
    return solved, [link for link in links if link.ours in solved and link not in used]


def solve_clocks(links: Sequence[Comparison], root: Clock) -> dict[Clock, SolvedClock]:
    """Every clock that `links` join to `root`.

    The channels that are to blame for a broken loop have no say in the others' clocks. They, and
    those that are reached only through them, are widened by its whole miss.
    """
    blamed: dict[str, OpenLoop] = {}
    while suspects := _suspects(_without(links, blamed), root):
        blamed |= suspects
    solved = _fitted(_without(links, blamed), root)
    for clock, own in best_routes(links, root).items():
        if clock not in solved:
            loops = [blamed[step.ours[0]] for step in own.route if step.ours[0] in blamed]
            worst = max(loops, key=lambda loop: loop.miss)
            uncertainty = math.hypot(own.uncertainty, worst.miss)
            solved[clock] = replace(own, uncertainty=uncertainty, open_loop=worst)
    return solved


def _without(links: Sequence[Comparison], channels: Container[str]) -> list[Comparison]:
    return [c for c in links if c.ours[0] not in channels and c.theirs[0] not in channels]


def _suspects(links: Sequence[Comparison], root: Clock) -> dict[str, OpenLoop]:
    """The channels without which the fewest loops are broken. The root's is right by definition."""

    def broken(among: Sequence[Comparison]) -> list[OpenLoop]:
        return [loop for loop in _open_loops(*_best_routes(among, root)) if loop.broken]

    worst = {
        step.ours[0]: loop
        for loop in sorted(broken(links), key=lambda loop: loop.miss)
        for side in loop.sides
        for step in side
        if step.ours[0] != root[0]
    }
    left = {name: len(broken(_without(links, {name}))) for name in worst}
    return {name: loop for name, loop in worst.items() if left[name] == min(left.values())}


def _open_loops(solved: dict[Clock, SolvedClock], spare: Sequence[Comparison]) -> list[OpenLoop]:
    """Each link that no route uses closes a loop. Returns those that miss."""
    loops = []
    for link in spare:
        first, second = solved[link.ours].route, solved[link.theirs].route
        shared = set(first) & set(second)
        sides = [tuple(step for step in route if step not in shared) for route in (first, second)]
        loops.append(OpenLoop(link, (sides[0], sides[1]), abs(_miss(link, solved))))
    return [loop for loop in loops if loop.miss > loop.uncertainty]


def _fitted(links: Sequence[Comparison], root: Clock) -> dict[Clock, SolvedClock]:
    """The clocks fitted to all links by least squares.

    Comparisons share the noise of their sensors, so they are not independent. The uncertainty is
    therefore that of the best route alone, widened by each loop that does not close.
    """
    solved, spare = _best_routes(links, root)
    widened: dict[Clock, tuple[float, OpenLoop]] = {}
    for loop in _open_loops(solved, spare):
        for clock, extra in loop.widening():
            if extra > widened.get(clock, (0,))[0]:
                widened[clock] = extra, loop
    joined = [link for link in links if link.ours in solved]
    moves = _least_squares(joined, [_miss(link, solved) for link in joined], list(solved))
    result = {}
    for (clock, own), move in zip(solved.items(), moves, strict=True):
        on_route = [widened[step.ours] for step in own.route if step.ours in widened]
        extra, worst = max(on_route, key=lambda pair: pair[0], default=(0.0, None))
        uncertainty = max(math.hypot(own.uncertainty, extra), 2 * abs(move))
        result[clock] = replace(
            own, start=own.start + move, uncertainty=uncertainty, open_loop=worst
        )
    return result


def _miss(link: Comparison, solved: dict[Clock, SolvedClock]) -> float:
    """How much later the link puts its own clock than the routes do."""
    at = link.outcome.at
    return solved[link.theirs].time(link.outcome.their_time(at)) - solved[link.ours].time(at)


def _uncertainty(links: Sequence[Comparison]) -> float:
    return math.hypot(*(link.outcome.uncertainty for link in links))


def _least_squares(
    links: Sequence[Comparison], misses: Sequence[float], clocks: Sequence[Clock]
) -> list[float]:
    """How far to move each clock from where its route puts it. The first one stays."""
    column = {clock: at for at, clock in enumerate(clocks)}
    normal, right = np.zeros((len(clocks), len(clocks))), np.zeros(len(clocks))
    for link, miss in zip(links, misses, strict=True):
        # A weaker link has the stronger one's noise and more, so it counts for less than usual.
        weight = max(link.outcome.uncertainty, 1e-4) ** -3
        ends = [column[link.ours], column[link.theirs]]
        normal[np.ix_(ends, ends)] += weight * np.array([[1, -1], [-1, 1]])
        right[ends] += weight * miss * np.array([1, -1])
    return [0.0, *np.linalg.solve(normal[1:, 1:], right[1:]).tolist()]
