"""Coordinate frames, joined by rigid and moving transforms."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.geometry.trajectory import Trajectory
from hfcore.timing.units import Array


@dataclass(frozen=True, eq=False)
class StaticEdge:
    parent: str
    child: str
    parent_from_child: Array


@dataclass(frozen=True, eq=False)
class MovingEdge:
    parent: str
    child: str
    source: str
    """The channel that gives it."""
    read: Callable[[], Trajectory]
    """The child's poses in the parent. It is called when they are needed, and must cache them."""
    may_be_rigid: bool = False
    """Poses that never change make it rigid, as ROS 1 repeats static transforms on `/tf`."""


Edge = StaticEdge | MovingEdge
Route = list[tuple[Edge, bool]]
"""Edges in the order of travel, each with whether it is crossed from child to parent."""


def is_rigid(edge: Edge) -> bool:
    return isinstance(edge, StaticEdge) or (edge.may_be_rigid and edge.read().is_constant)


def _parent_from_child(edge: Edge, time_ns: int | None) -> Array:
    if isinstance(edge, StaticEdge):
        return edge.parent_from_child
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


class TransformTree:
    """Edges are added in the order of their trust, and one that would close a loop is refused."""

    def __init__(self) -> None:
        self._edges: dict[str, list[Edge]] = {}
        self._leader: dict[str, str] = {}
        """Following these from any frame leads to one frame that stands for all joined to it."""
        self._handed_over: set[Edge] = set()

    @property
    def frame_ids(self) -> list[str]:
        return list(self._edges)

    def __contains__(self, frame_id: object) -> bool:
        return frame_id in self._edges

    def add_frame(self, frame_id: str) -> None:
        self._edges.setdefault(frame_id, [])
        self._leader.setdefault(frame_id, frame_id)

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

    def add_handed_over(self, edges: list[MovingEdge]) -> None:
        """The edges of a child that has different parents at different times."""
        for edge in edges:
            self._link(edge)
        self._handed_over.update(edges)

    def swap(self, old: Edge, new: Edge) -> None:
        """Put `new` in the place of an edge between the same two frames."""
        for frame_id in (old.parent, old.child):
            self._edges[frame_id][self._edges[frame_id].index(old)] = new

    def moving_parents(self) -> list[str]:
        """The frames in which others move."""
        return [
            frame_id
            for frame_id, edges in self._edges.items()
            if any(isinstance(edge, MovingEdge) and edge.parent == frame_id for edge in edges)
        ]

    def _link(self, edge: Edge) -> None:
        for frame_id in (edge.parent, edge.child):
            self.add_frame(frame_id)
            self._edges[frame_id].append(edge)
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

    def route(self, target: str, source: str, time_ns: int | None = None) -> Route:
        """The edges from `source` to `target`."""
        if not self.joins(target, source):
            raise HyperframeError(
                f"No calibration, pose or transform links {source} to {target}.", code="no_link"
            )

        def holds(edge: Edge, upward: bool) -> bool:
            if time_ns is None or edge not in self._handed_over or isinstance(edge, StaticEdge):
                return True
            return edge.read().covers(time_ns)

        # If no route holds at that time, any route will do: its error names the edge that fails.
        walks = (self._walk(source, usable) for usable in (holds, lambda edge, upward: True))
        return next(route for walk in walks for frame_id, route in walk if frame_id == target)

    def transform(self, target: str, source: str, time_ns: int | None = None) -> Array:
        """The matrix `target_from_source`."""
        matrix = np.eye(4)
        for edge, upward in self.route(target, source, time_ns):
            step = _parent_from_child(edge, time_ns)
            matrix = (step if upward else np.linalg.inv(step)) @ matrix
        return matrix

    def root_of(self, frame_id: str) -> str:
        """The top of the frames joined to this one. Of several, that with most moving below it."""
        joined = [other for other in self._edges if self.joins(other, frame_id)]
        tops = [top for top in joined if all(edge.child != top for edge in self._edges[top])]

        def below(top: str) -> tuple[int, int]:
            routes = [route for _, route in self._walk(top, lambda edge, upward: not upward)]
            return sum(isinstance(route[-1][0], MovingEdge) for route in routes[1:]), len(routes)

        return max(tops, key=below, default=frame_id)
