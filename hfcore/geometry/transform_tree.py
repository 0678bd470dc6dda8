"""Coordinate frames, joined by rigid and moving transforms."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.geometry.trajectory import Trajectory
from hfcore.timing.units import Array

_AGREEMENT = 1e-3
"""Two routes that differ by less than a millimetre and a milliradian are the same answer."""


@dataclass(frozen=True, eq=False)
class StaticEdge:
    parent: str
    child: str
    parent_from_child: Array
    at: Callable[[int], Array] | None = None
    """The matrix at a time, if the samples were not all taken with one calibration."""


@dataclass(frozen=True, eq=False)
class MovingEdge:
    parent: str
    child: str
    source: str
    """The channel that gives it."""
    read: Callable[[], Trajectory]
    """The child's poses in the parent. It is called when they are needed, and must cache them."""
    constant: bool = False
    """Its poses never change, so it is rigid: ROS 1 repeats static transforms on `/tf`."""


Edge = StaticEdge | MovingEdge
Route = list[tuple[Edge, bool]]
"""Edges in the order of travel, each with whether it is crossed from child to parent."""


def is_rigid(edge: Edge) -> bool:
    return isinstance(edge, StaticEdge) or edge.constant


def parent_from_child(edge: Edge, time_ns: int | None) -> Array:
    if isinstance(edge, StaticEdge):
        if edge.at and time_ns is None:
            raise HyperframeError(
                f"A time is needed, because the calibration of {edge.child} differs from sample "
                "to sample.",
                code="time_needed",
                options=["time"],
            )
        return edge.at(time_ns) if edge.at and time_ns is not None else edge.parent_from_child
    trajectory = edge.read()
    if is_rigid(edge):
        return trajectory.at(int(trajectory.times_ns[0]))
    named = f"the transform from {edge.child} to {edge.parent}, given by {edge.source},"
    if time_ns is None:
        raise HyperframeError(
            f"A time is needed, because {named} moves.", code="time_needed", options=["time"]
        )
    try:
        return trajectory.at(time_ns)
    except HyperframeError as cause:
        raise HyperframeError(
            f"At that time {named} is unknown: {cause}. Choose another time, or check the clocks.",
            code="no_pose",
            options=["time"],
        ) from None


def _along(route: Route, time_ns: int | None) -> Array:
    matrix = np.eye(4)
    for edge, upward in route:
        step = parent_from_child(edge, time_ns)
        matrix = (step if upward else np.linalg.inv(step)) @ matrix
    return matrix


def _conflict(edge: MovingEdge, other: Route) -> HyperframeError:
    sources = dict.fromkeys(e.source for e, _ in other if isinstance(e, MovingEdge))
    return HyperframeError(
        f"At that time {edge.source} and {', '.join(sources)} disagree about where {edge.child} "
        "is. If they are of different robots or drives, open one at a time.",
        code="ambiguous",
    )


class TransformTree:
    """Edges are added in the order of their trust, and one that would close a loop is refused.

    The exception is an alternative: a moving edge that joins two frames at other times than the
    present route does, such as the second half of a split log.
    """

    def __init__(self) -> None:
        self._edges: dict[str, list[Edge]] = {}
        self._leader: dict[str, str] = {}
        """Following these from any frame leads to one frame that stands for all joined to it."""
        self._alternatives: set[Edge] = set()

    @property
    def frame_ids(self) -> list[str]:
        return list(self._edges)

    @property
    def edges(self) -> list[Edge]:
        return list(dict.fromkeys(edge for edges in self._edges.values() for edge in edges))

    def __contains__(self, frame_id: object) -> bool:
        return frame_id in self._edges

    def _group(self, frame_id: str) -> str:
        while (leader := self._leader[frame_id]) != frame_id:
            self._leader[frame_id] = self._leader[leader]
            frame_id = leader
        return frame_id

    def joins(self, first: str, second: str) -> bool:
        return first in self and second in self and self._group(first) == self._group(second)

    def add(self, edge: Edge) -> bool:
        """Returns whether the edge was taken: its two frames were not joined already."""
        if self.joins(edge.parent, edge.child):
            return False
        self._link(edge)
        return True

    def add_alternative(self, edge: MovingEdge) -> None:
        """Add an edge even if it closes a loop, unless a rigid route joins its frames."""
        if self.add(edge):
            return
        rivals = [other for other, _ in self.route(edge.parent, edge.child) if not is_rigid(other)]
        if rivals:
            self._link(edge)
            self._alternatives.update([edge, *rivals])

    def moving_parents(self) -> list[str]:
        """The frames in which others move."""
        return [
            frame_id
            for frame_id, edges in self._edges.items()
            if any(isinstance(edge, MovingEdge) and edge.parent == frame_id for edge in edges)
        ]

    def _link(self, edge: Edge) -> None:
        for frame_id in (edge.parent, edge.child):
            self._leader.setdefault(frame_id, frame_id)
            self._edges.setdefault(frame_id, []).append(edge)
        self._leader[self._group(edge.child)] = self._group(edge.parent)

    def _walk(
        self, start: str, usable: Callable[[Edge, bool], bool]
    ) -> Iterator[tuple[str, Route]]:
        """Each frame that can be reached from `start`, nearest first, with the route to it."""
        seen = {start}
        waiting: deque[tuple[str, Route]] = deque([(start, [])])
        while waiting:
            here, route = waiting.popleft()
            yield here, route
            for edge in self._edges[here]:
                upward = edge.child == here
                there = edge.parent if upward else edge.child
                if there not in seen and usable(edge, upward):
                    seen.add(there)
                    waiting.append((there, [*route, (edge, upward)]))

    def below(self, root: str) -> Iterator[tuple[str, Route]]:
        """Each frame that is joined to `root`, nearest first, with the route to it."""
        return self._walk(root, lambda edge, upward: True)

    def _search(self, target: str, source: str, without: set[Edge]) -> Route | None:
        walk = self._walk(source, lambda edge, upward: edge not in without)
        return next((route for frame_id, route in walk if frame_id == target), None)

    def route(self, target: str, source: str) -> Route:
        """The edges from `source` to `target`."""
        route = self._search(target, source, set()) if self.joins(target, source) else None
        if route is None:
            raise HyperframeError(
                f"No calibration, pose or transform links {source} to {target}.", code="no_link"
            )
        return route

    def transform(self, target: str, source: str, time_ns: int | None = None) -> Array:
        """The matrix `target_from_source`."""
        route = self.route(target, source)
        if time_ns is None or not self._alternatives:
            return _along(route, time_ns)
        moving = (edge for edge in self._alternatives if isinstance(edge, MovingEdge))
        silent: set[Edge] = {edge for edge in moving if not edge.read().covers(time_ns)}
        # If no route holds at that time, the first one's error names the edge that fails.
        route = self._search(target, source, silent) or route
        matrix = _along(route, time_ns)
        for edge, _ in route:
            if isinstance(edge, MovingEdge) and edge in self._alternatives:
                other = self._search(target, source, silent | {edge})
                if other and not np.allclose(_along(other, time_ns), matrix, 0, _AGREEMENT):
                    raise _conflict(edge, other)
        return matrix

    def root_of(self, frame_id: str) -> str:
        """The top of the frames joined to this one. Of several, that with most moving below it."""
        joined = [other for other in self._edges if self.joins(other, frame_id)]
        tops = [top for top in joined if all(edge.child != top for edge in self._edges[top])]

        def below(top: str) -> tuple[int, int]:
            routes = [route for _, route in self._walk(top, lambda edge, upward: not upward)]
            return sum(isinstance(route[-1][0], MovingEdge) for route in routes[1:]), len(routes)

        return max(tops, key=below, default=frame_id)
