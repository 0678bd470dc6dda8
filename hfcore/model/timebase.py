"""A channel's timestamps: raw, repaired and corrected."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.samples import Rows, as_array
from hfcore.timing.clocks import Cadence, Correction, Fault, RepairedTimestamps, cadence, repair
from hfcore.timing.gaps import gap_rows
from hfcore.timing.units import LIMIT_NS, SECOND, Array


@dataclass(frozen=True, eq=False)
class Timebase:
    positions: range | Array
    """Each sample's position in the source, before sorting. Edits refer to these."""
    placed: Array | None = None
    """The timestamps, sorted and repaired but not yet corrected. `None` if `rate` gives them."""
    rate: float | None = None
    first_ns: int = 0
    """The source's first good timestamp, which drift counts from."""
    raw: Array | None = None
    """The timestamps as the source has them, if they differ from `placed`."""
    receive: Array | None = None
    correction: Correction = field(default_factory=Correction)
    faults: tuple[Fault, ...] = ()

    @staticmethod
    def at_rate(count: int, rate: float, first_ns: int = 0) -> Timebase:
        if not 0 < rate < np.inf or count * SECOND / rate > LIMIT_NS:
            raise HyperframeError(f"A rate is a number of hertz above zero, not {rate}.")
        return Timebase(range(count), rate=float(rate), first_ns=first_ns)

    @staticmethod
    def ordered(timestamps_ns: Array) -> Timebase:
        """A timebase from timestamps that are known never to decrease."""
        first = int(timestamps_ns[0]) if len(timestamps_ns) else 0
        return Timebase(range(len(timestamps_ns)), timestamps_ns, first_ns=first)

    @staticmethod
    def from_source(timestamps_ns: Array, receive: Array | None) -> Timebase:
        """A timebase from timestamps in the source's order.

        The caller must put the samples in the order of `positions`.
        """
        return Timebase._repaired(repair(timestamps_ns), timestamps_ns, None, receive)

    @staticmethod
    def from_joined(
        timestamps_ns: Array, resets: tuple[Fault, ...], raw: Array, receive: Array | None
    ) -> Timebase:
        """Like `from_source`, for timestamps whose `resets` were undone for the whole source."""
        fixed = repair(timestamps_ns, find_resets=False)
        fixed = replace(fixed, faults=(*resets, *fixed.faults))
        return Timebase._repaired(
            fixed, timestamps_ns, None if raw is timestamps_ns else raw, receive
        )

    @staticmethod
    def _repaired(
        fixed: RepairedTimestamps, given_ns: Array, raw: Array | None, receive: Array | None
    ) -> Timebase:
        if raw is None and any(fault.kind != "out_of_order" for fault in fixed.faults):
            raw = given_ns
        if fixed.order is not None:
            raw, receive = (None if a is None else a[fixed.order] for a in (raw, receive))
        positions = range(len(given_ns)) if fixed.order is None else fixed.order
        return Timebase(
            positions, fixed.placed_ns, None, fixed.first_ns, raw, receive, faults=fixed.faults
        )

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def uncorrected_ns(self) -> Array:
        if self.placed is not None:
            return self.placed
        steps = as_array(self.positions) * float(SECOND) / (self.rate or 1)
        return self.first_ns + np.rint(steps).astype(np.int64)

    @cached_property
    def ns(self) -> Array:
        view = self.correction.apply(self.uncorrected_ns, self.first_ns).view()
        view.flags.writeable = False
        return view

    @cached_property
    def ends(self) -> tuple[int, int]:
        """The first and the last corrected timestamp, without computing those between."""
        first, last = self.take(slice(0, None, max(len(self) - 1, 1))).ns[[0, -1]].tolist()
        return first, last

    @cached_property
    def cadence(self) -> Cadence:
        if self.rate and isinstance(self.positions, range):
            return Cadence(max(round(SECOND * self.positions.step / self.rate), 1), True)
        return cadence(self.ns)

    @cached_property
    def gaps_ns(self) -> Array:
        """The timestamps after which a regular channel skips at least one sample."""
        if not self.cadence.regular:
            return self.ns[:0]
        return np.asarray(self.ns[gap_rows(self.ns, float(self.cadence.period_ns))])

    def take(self, rows: Rows) -> Timebase:
        positions = self.positions[rows] if isinstance(rows, slice) else None
        placed, raw, receive = (
            None if a is None else a[rows] for a in (self.placed, self.raw, self.receive)
        )
        if positions is None:
            positions = as_array(self.positions)[rows]
        view = Timebase(
            positions, placed, self.rate, self.first_ns, raw, receive, self.correction, self.faults
        )
        if isinstance(rows, slice) and "ns" in self.__dict__:
            view.__dict__["ns"] = self.ns[rows]
        return view

    def renumbered(self) -> Timebase:
        """The same timestamps with positions from zero, for samples that become a new source."""
        whole = range(len(self))
        if isinstance(self.positions, range) and self.positions == whole:
            return self
        return replace(self, positions=whole, placed=self.uncorrected_ns, rate=None)

    def copied(self) -> Timebase:
        """A copy that shares no memory with this timebase."""
        names = ("positions", "placed", "raw", "receive")
        arrays = {n: a for n in names if isinstance(a := getattr(self, n), np.ndarray)}
        return replace(self, **{name: np.array(a) for name, a in arrays.items()})  # type: ignore[arg-type]

    @cached_property
    def _by_position(self) -> Array:
        return np.argsort(as_array(self.positions), kind="stable")

    def rows_of(self, positions: Array) -> Array:
        """The current rows of the samples at these source positions; -1 for absent samples."""
        mine = self.positions
        if len(mine) == 0:
            return np.full(len(positions), -1)
        if isinstance(mine, range):
            rows, rest = np.divmod(positions - mine.start, mine.step)
            return np.where((rest == 0) & (rows >= 0) & (rows < len(mine)), rows, -1)
        order = self._by_position
        rows = order.take(np.searchsorted(mine, positions, sorter=order), mode="clip")
        return np.where(mine[rows] == positions, rows, -1)
