"""Solve for all clocks together, from comparisons between pairs of them."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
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

    links: tuple[Comparison, ...]
    miss: float
    uncertainty: float

    @property
    def broken(self) -> bool:
        return self.miss > _BROKEN * self.uncertainty


@dataclass(frozen=True)
class SolvedClock:
    """The clock's time `t` is the root's time `start + rate * t`."""

    start: float
    rate: float
    uncertainty: float
    route: tuple[Comparison, ...]
    """The most precise way from here to the root, each comparison seen from this end."""
    open_loop: OpenLoop | None = None
    """The worst of those that have widened the uncertainty."""

    def against_root(self, outcome: Outcome) -> Outcome:
        """An outcome against this clock, as one against the root."""
        return retimed(outcome, 1, self.start, self.rate)

    def time(self, own: float) -> float:
        return self.start + self.rate * own


def best_routes(links: Sequence[Comparison], root: Clock) -> dict[Clock, SolvedClock]:
    """Each clock that can be reached, by its least uncertain route alone (Dijkstra's algorithm)."""
    return _best_routes(links, root)[0]


def _best_routes(
    links: Sequence[Comparison], root: Clock
) -> tuple[dict[Clock, SolvedClock], set[Comparison]]:
    """Also returns the links that the routes use."""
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
        uncertainty, _, link = heapq.heappop(waiting)
        step = link if link.theirs in solved else link.mirrored()
        if step.ours in solved:
            continue
        parent = solved[step.theirs]
        outcome = parent.against_root(step.outcome)
        route = (step, *parent.route)
        solved[step.ours] = SolvedClock(
            outcome.their_time(0), 1 + outcome.drift, uncertainty, route
        )
        used.add(link)
        for other in touching[step.ours]:
            total = math.hypot(uncertainty, other.outcome.uncertainty)
            heapq.heappush(waiting, (total, next(order), other))
    return solved, used


def solve_clocks(links: Sequence[Comparison], root: Clock) -> dict[Clock, SolvedClock]:
    """Every clock that `links` join to `root`, fitted to all of them by least squares.

    Comparisons share the noise of their sensors, so they are not independent. The uncertainty is
    therefore that of the best route alone, widened by each loop that does not close.
    """
    solved, used = _best_routes(links, root)
    joined = [link for link in links if link.ours in solved]
    misses = [_miss(link, solved) for link in joined]
    widened: dict[Clock, tuple[float, OpenLoop]] = {}
    for link, miss in zip(joined, misses, strict=True):
        if link not in used:
            for clock, extra, loop in _widening(link, abs(miss), solved):
                if extra > widened.get(clock, (0,))[0]:
                    widened[clock] = extra, loop
    moves = _least_squares(joined, misses, list(solved))
    result = {}
    for (clock, own), move in zip(solved.items(), moves, strict=True):
        on_route = [widened[step.ours] for step in own.route if step.ours in widened]
        extra, worst = max(on_route, key=lambda pair: pair[0], default=(0.0, None))
        uncertainty = math.hypot(own.uncertainty, extra)
        result[clock] = replace(
            own, start=own.start + move, uncertainty=uncertainty, open_loop=worst
        )
    return result


def _miss(link: Comparison, solved: dict[Clock, SolvedClock]) -> float:
    """How much later the link puts its own clock than the routes do."""
    at = link.outcome.at
    return solved[link.theirs].time(link.outcome.their_time(at)) - solved[link.ours].time(at)


def _widening(
    link: Comparison, miss: float, solved: dict[Clock, SolvedClock]
) -> list[tuple[Clock, float, OpenLoop]]:
    """The uncertainty to add to each clock on the loop that `link` closes."""
    first, second = solved[link.ours].route, solved[link.theirs].route
    shared = set(first) & set(second)
    sides = [[step for step in route if step not in shared] for route in (first, second)]
    around = (link, *sides[0], *sides[1])
    loop = OpenLoop(around, miss, _uncertainty(around))
    if miss <= loop.uncertainty:
        return []
    excess = math.sqrt(miss**2 - loop.uncertainty**2)
    found = []
    for side in sides:
        for at, step in enumerate(side):
            # Unless the loop is broken, its weakest links are the likeliest to be off.
            share = 1 if loop.broken else _uncertainty(side[at:]) / loop.uncertainty
            found.append((step.ours, share * excess, loop))
    return found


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
