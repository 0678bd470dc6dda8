"""Clock corrections, and the repair of invalid, reset or out-of-order timestamps."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.timing.jumps import jump_rows, jump_text, usual_step_ns
from hfcore.timing.units import DAY_NS, NO_TIMESTAMP, SECOND, Array, counted


def has_capture_time(capture_ns: Array) -> Array:
    """Which samples have a capture time. Drivers that set none leave it at zero."""
    return np.asarray((capture_ns != 0) & (capture_ns != NO_TIMESTAMP))


@dataclass(frozen=True)
class Correction:
    """`corrected = raw + offset + drift * (raw - first raw)`."""

    offset_ns: int = 0
    drift_ppm: float = 0.0

    def __post_init__(self) -> None:
        if not abs(self.drift_ppm) < 500_000:
            raise HyperframeError(
                f"A drift of {self.drift_ppm} ppm is too large for a clock. Check it."
            )

    def __bool__(self) -> bool:
        return bool(self.offset_ns or self.drift_ppm)

    def apply(self, raw_ns: Array, first_ns: int) -> Array:
        if not self.drift_ppm:
            return raw_ns + self.offset_ns if self.offset_ns else raw_ns
        drift: Array = np.rint((raw_ns - first_ns) * (self.drift_ppm * 1e-6)).astype(np.int64)
        drift += raw_ns + self.offset_ns
        return drift


@dataclass(frozen=True)
class Fault:
    """A problem that `repair` fixed. `text` is a phrase that follows the channel's name."""

    kind: str
    at_ns: int
    text: str


@dataclass(frozen=True)
class RepairedTimestamps:
    placed_ns: Array
    """The repaired timestamps, which never decrease."""
    order: Array | None
    """The input index of each repaired timestamp; `None` if the order did not change."""
    first_ns: int
    faults: tuple[Fault, ...] = ()


def repair(raw_ns: Array, find_resets: bool = True) -> RepairedTimestamps:
    """Replace impossible timestamps, move those after a clock reset to the end, and sort.

    `find_resets` is off for timestamps whose resets were already undone for their whole source.
    """
    if len(raw_ns) == 0 or _needs_no_repair(raw_ns):
        return RepairedTimestamps(raw_ns, None, int(raw_ns[0]) if len(raw_ns) else 0)
    bad = bad_timestamps(raw_ns)
    if bad.all():
        raise HyperframeError("None of the timestamps is a valid time. Give a rate instead.")
    good = np.flatnonzero(~bad)
    placed, faults = _join_resets(raw_ns[good]) if find_resets else (raw_ns[good], [])
    first = int(placed[0])
    if bad.any():
        joined = placed
        holes = np.flatnonzero(bad)
        placed = np.empty(len(raw_ns), np.int64)
        placed[good] = joined
        placed[holes] = first + np.rint(np.interp(holes, good, joined - first)).astype(np.int64)
        text = f"has {counted(len(holes), 'impossible timestamp')}, placed by the neighbouring ones"
        faults.append(Fault("bad_stamps", int(placed[holes[0]]), text))
    back = np.flatnonzero(placed[1:] < placed[:-1])
    if len(back) == 0:
        return RepairedTimestamps(placed, None, first, tuple(faults))
    text = f"has {counted(len(back), 'timestamp')} out of order, sorted with their samples"
    faults.append(Fault("out_of_order", int(placed[back[0] + 1]), text))
    order = np.argsort(placed, kind="stable")
    return RepairedTimestamps(placed[order], order, first, tuple(faults))


def _needs_no_repair(raw_ns: Array) -> bool:
    short = int(raw_ns[-1]) - int(raw_ns[0]) < DAY_NS
    return short and raw_ns[0] != NO_TIMESTAMP and bool((raw_ns[1:] >= raw_ns[:-1]).all())


def bad_timestamps(raw_ns: Array) -> Array:
    """Which timestamps are not set, or lie absurdly far from the rest."""
    bad: Array = raw_ns == NO_TIMESTAMP
    rest = raw_ns[~bad & (raw_ns != 0)]
    if len(rest) == 0:
        return bad
    if len(rest) >= 5:
        trim = min(max(len(rest) // 50, 1), 3)
        ranked = np.sort(rest)
        low, high = int(ranked[trim]), int(ranked[-1 - trim])
        reach = max(100 * (high - low), DAY_NS)
        bad |= (raw_ns < low - reach) | (raw_ns > high + reach)
    # Zero is valid on a clock that starts with the recording. On any other it means "not set".
    low, high = int(rest.min()), int(rest.max())
    if low > 365 * DAY_NS:
        bad |= raw_ns == 0
    elif low > max(high - low, 10 * SECOND):
        bad[1:] |= (raw_ns[1:] == 0) & (raw_ns[0] != 0)
    return bad


def _join_resets(timestamps: Array) -> tuple[Array, list[Fault]]:
    rows = jump_rows(timestamps)
    if not rows:
        return timestamps, []
    steps = np.diff(timestamps, prepend=0)[rows]
    shift = np.zeros(len(timestamps), np.int64)
    shift[rows] = usual_step_ns(timestamps) - steps
    joined = timestamps + np.cumsum(shift)
    pairs = zip(joined[rows].tolist(), steps.tolist(), strict=True)
    return joined, [Fault("clock_reset", at_ns, jump_text(step)) for at_ns, step in pairs]


@dataclass(frozen=True)
class Cadence:
    period_ns: int
    """The usual time between samples; 0 if there is none."""
    regular: bool

    @property
    def rate(self) -> float | None:
        return SECOND / self.period_ns if self.period_ns else None


def cadence(timestamps_ns: Array) -> Cadence:
    """Estimate a channel's period and whether it is regular, from a subsample of its timestamps."""
    # The stride is not a multiple of any common burst length, or it would sample the same position
    # in every burst.
    stride = len(timestamps_ns) // 120_000 * 30 + 1
    steps = timestamps_ns[1::stride] - timestamps_ns[:-1:stride]
    steps = steps[steps > 0]
    if len(steps) == 0:
        return Cadence(0, False)
    median = float(np.median(steps))
    usual = np.abs(steps - median) <= 0.25 * median
    if usual.mean() >= 0.7 and np.count_nonzero(steps > 8 * median) <= 3 + 0.03 * len(steps):
        period = float(steps[np.abs(steps - median) <= 0.5 * median].mean())
        # Gaps only lengthen the mean step. If it is shorter, other publishers' samples lie between.
        if steps.mean() >= 0.95 * period:
            return Cadence(round(period), True)
    # Drivers that deliver in bursts have irregular steps, but a steady rate over longer runs.
    mean = (int(timestamps_ns[-1]) - int(timestamps_ns[0])) / (len(timestamps_ns) - 1)
    if len(timestamps_ns) >= 40 and mean <= SECOND / 5:
        run = min(len(timestamps_ns) // 4, 25)
        runs = (timestamps_ns[run::stride] - timestamps_ns[:-run:stride]) / run
        typical = float(np.median(runs))
        if typical > 0 and (np.abs(runs - typical) <= 0.4 * typical).mean() >= 0.7:
            return Cadence(round(typical), True)
    return Cadence(max(round(mean), 1), False)
