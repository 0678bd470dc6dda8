"""Decide which frames an export keeps, and why each other is dropped. No samples are read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from hfcore.errors import (
    Advice,
    HyperframeError,
    name_in_front,
    one_of,
)
from hfcore.exporters.labelled import looked_at, track_channels
from hfcore.exporters.recipe import Recipe
from hfcore.labelformats.scan_labels import main_lidar
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.ranges import EXCLUSION, RangeClass
from hfcore.model.annotations.registry import annotation_kinds
from hfcore.model.channel import is_table
from hfcore.model.coverage import Coverage, Matcher
from hfcore.model.finding import NO_TIME
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import owner_of, resolve_time, sensors
from hfcore.model.labels import labelled_as
from hfcore.model.rules import SUGGESTED, Settings
from hfcore.timing.clocks import cadence
from hfcore.timing.intervals import first_containing, touched
from hfcore.timing.units import Array, counted

THINNED = "between every Nth frame"
UNREVIEWED = "neither boxed nor reviewed"
REPEATED = "repeating an earlier picture"
UNREADABLE = "without a readable picture"
UNREVIEWED_SCAN = "with neither a cuboid nor a review"
REPEATED_SCAN = "repeating an earlier scan"
UNREADABLE_SCAN = "without a readable scan"
"""Reasons are keys of `Exported.dropped` and of the manifest, so their spelling is kept."""
_SAME_STEP = "1ms"
_POOLING = ("collect", "mean")


@dataclass(frozen=True)
class Needs:
    """What a format requires of its frames."""

    boxes: bool = False
    """The format takes only images that have a box or were marked as reviewed."""
    cuboids: bool = field(default=False, kw_only=True)
    """The format takes only the scans of one lidar that have a cuboid or were reviewed."""
    unbroken: bool = False
    """The format needs a constant rate, without gaps."""
    kinds: tuple[str, ...] | None = None
    """The kinds of channel that the format holds; `None` for all kinds."""

    @property
    def labels(self) -> bool:
        return self.boxes or self.cuboids

    def holds(self, kind: str) -> bool:
        return self.kinds is None or kind in self.kinds


class Plan:
    def __init__(self, frame: Hyperframe, recipe: Recipe, needs: Needs) -> None:
        recipe = for_cuboids(frame, recipe, Settings.saved(frame)) if needs.cuboids else recipe
        self.frame = frame
        self.recipe = recipe
        self.needs = needs
        self.matcher = Matcher(frame)
        self.coverage: Coverage = self.matcher.coverage(recipe.alignment(frame))
        coverage, times = self.coverage, self.coverage.times_ns
        if all(frame.channels[name].kind in annotation_kinds() for name in self.channels):
            raise HyperframeError(
                "No channel is chosen. Name one with --channel.", options=["channel"]
            )
        self.reasons = [""]
        self.why = np.zeros(len(times), np.int32)
        """For each target frame, an index into `reasons`; 0 keeps it."""
        self.validation = np.zeros(len(times), bool)
        """Which target frames are held out."""
        if recipe.start is not None:
            self.drop(times < resolve_time(frame, recipe.start), "outside the range")
        if recipe.stop is not None:
            self.drop(times >= resolve_time(frame, recipe.stop), "outside the range")
        if recipe.labels is not None:
            chosen = labelled_as(frame, recipe.labels)
            self.drop(~touched(times, times + 1, chosen), "without the chosen labels")
        first = int(np.argmax(self.why == 0)) if len(times) else 0
        self.drop((np.arange(len(times)) - first) % recipe.every != 0, THINNED)
        self._drop_exclusions()
        self.drop(coverage.excluded, "excluded")
        coverage.rows_to_keep("keep", recipe.min_coverage)
        wanted = self.why == 0
        for name, rule in coverage.rules.items():
            if rule.required:
                self.lack(~coverage.valid[name], f"lacking {name}")
        self.usable: dict[str, Array] = {}
        """For each camera or lidar, the frames that a format for labels takes its sample from."""
        self.labelled_but_incomplete = 0
        if needs.labels:
            self._keep_reviewed(incomplete=wanted & (self.why != 0))

    @property
    def rows(self) -> Array:
        return np.flatnonzero(self.why == 0)

    @property
    def channels(self) -> list[str]:
        return [
            n for n in self.frame.channels if n == self.coverage.target or n in self.coverage.rules
        ]

    @property
    def images_and_scans(self) -> list[str]:
        return [n for n in self.channels if self.frame.channels[n].kind in ("image", "points")]

    def required(self, name: str) -> bool:
        return name == self.coverage.target or self.coverage.rules[name].required

    def source_rows(self, name: str) -> Array:
        """For each frame, the row of the channel's sample; -1 if it has none."""
        if name == self.coverage.target:
            return np.arange(len(self.why))
        rows = self.coverage.found[name].source_index
        return np.where(self.coverage.valid[name], rows, np.int64(-1))

    def drop(self, frames: Array, reason: str) -> None:
        if reason not in self.reasons:
            self.reasons.append(reason)
        self.why[frames & (self.why == 0)] = self.reasons.index(reason)

    def _drop_exclusions(self) -> None:
        """A frame in several exclusions is counted for the first of them."""
        codes = {reason: code for code, reason in enumerate(self.reasons)}
        ranges, why = [], []
        for span in self.frame.context.spans:
            if span.kind == EXCLUSION and span.channel in (None, self.coverage.target):
                reason = f"excluded ({span.label})" if span.label else "excluded"
                ranges.append((span.start_ns, span.stop_ns))
                why.append(codes.setdefault(reason, len(codes)))
        self.reasons = list(codes)
        found = np.array([*why, 0], np.int32)[first_containing(self.coverage.times_ns, ranges)]
        self.why = np.where(self.why == 0, found, self.why)

    def lack(self, frames: Array, reason: str) -> None:
        """Handle incomplete frames as the `missing` setting says: raise, drop or keep."""
        count = int(np.count_nonzero(frames & (self.why == 0)))
        if count and self.recipe.missing == "raise":
            raise HyperframeError(
                f"The export has {counted(count, 'frame')} {reason}. Raise the tolerance, or "
                "set --missing to drop or keep.",
                options=["missing"],
            )
        if self.recipe.missing == "drop":
            self.drop(frames, reason)

    def _keep_reviewed(self, incomplete: Array) -> None:
        anywhere = np.zeros(len(self.why), bool)
        if self.needs.cuboids:
            owners = [labelled_lidar(self.frame, self.recipe)]
        else:
            owners = [name for name in self.channels if self.frame.channels[name].kind == "image"]
        if not owners:
            raise HyperframeError("This format is for images with boxes. Include a camera.")
        if owners[0] not in self.channels:
            raise HyperframeError(f"This format is for scans with cuboids. Include {owners[0]}.")
        for name in owners:
            rows = self.source_rows(name)
            looked = np.append(looked_at(self.frame, name) | self.recipe.unreviewed, False)
            # A sample that serves several frames is written once.
            kept = np.flatnonzero(self.why == 0)
            if self.needs.cuboids and name != self.coverage.target:
                distances = self.coverage.found[name].match.distances_ns(kept)
                kept = kept[np.argsort(distances, kind="stable")]
            first = np.zeros(len(rows), bool)
            first[kept[np.unique(rows[kept], return_index=True)[1]]] = True
            self.usable[name] = looked[rows] & first
            anywhere |= looked[rows]
        self.labelled_but_incomplete = int(np.count_nonzero(anywhere & incomplete))
        in_3d = self.needs.cuboids
        self.drop(~anywhere, UNREVIEWED_SCAN if in_3d else UNREVIEWED)
        self.drop(~np.any(list(self.usable.values()), axis=0), REPEATED_SCAN if in_3d else REPEATED)

    @cached_property
    def period_ns(self) -> int:
        return cadence(self.coverage.times_ns).period_ns * self.recipe.every

    def stretches(self) -> list[Array]:
        """The kept rows, split into runs wherever a frame is missing from the constant rate."""
        rows = self.rows
        broken = np.diff(rows) != self.recipe.every
        broken |= np.diff(self.coverage.times_ns[rows]) > self.period_ns * (
            1 + 0.5 / self.recipe.every
        )
        return np.split(rows, np.flatnonzero(broken) + 1) if len(rows) else []

    def episodes(self) -> list[Array]:
        """The kept rows of each output episode.

        A gap is closed only if the `gaps` setting says so.
        """
        parts = self.stretches() if self.needs.unbroken else []
        if len(parts) > 1 and self.recipe.gaps is None:
            raise HyperframeError(
                f"This format needs an unbroken rate, and the kept frames have "
                f"{counted(len(parts) - 1, 'gap')}. Set --gaps to split, close or drop.",
                options=["gaps"],
            )
        if len(parts) > 1 and self.recipe.gaps == "drop":
            self.drop(self.why == 0, "in an episode with a gap")
        if self.recipe.gaps == "split" and parts:
            return parts
        return [self.rows] if len(self.rows) else []

    def dropped(self) -> dict[str, int]:
        counts = np.bincount(self.why, minlength=len(self.reasons)).tolist()
        return {reason: n for reason, n in zip(self.reasons[1:], counts[1:], strict=True) if n}

    def dropped_stretches(self) -> list[dict[str, Any]]:
        considered = np.flatnonzero(self.why != self.reasons.index(THINNED))
        why, times = self.why[considered], self.coverage.times_ns[considered]
        edges = np.flatnonzero(np.diff(why, prepend=-1, append=-1)).tolist()
        return [
            {
                "start_ns": int(times[a]),
                "stop_ns": int(times[b - 1]) + 1,
                "frames": b - a,
                "reason": self.reasons[why[a]],
            }
            for a, b in pairwise(edges)
            if why[a]
        ]

    def stale(self) -> dict[str, int]:
        """The worst time error of each required channel that has a dropout and no tolerance."""
        found = {}
        for name, rule in self.coverage.rules.items():
            if rule.required and rule.tolerance_ns is None and rule.method not in _POOLING:
                kept = self.coverage.valid[name] & (self.why == 0)
                worst = self.coverage.found[name].farthest(kept)
                usual = self.frame.channels[name].timebase.cadence
                if usual.regular and worst > 2 * usual.period_ns > 0:
                    found[name] = worst
        return found

    def advice(self) -> list[str]:
        """Warnings for signals that would alias, as a low rate picks single samples of many."""
        fast = [
            name
            for name, rule in self.coverage.rules.items()
            if rule.method in ("linear", "spline", "nearest")
            and is_table(self.frame.channels[name])
            and 0 < 2 * self.frame.channels[name].timebase.cadence.period_ns <= self.period_ns
        ]  # fmt: skip
        text = "is much faster than the frames: the method mean would keep it from aliasing."
        return [f"{name} {text}" for name in fast[:3]]


def labelled_lidar(frame: Hyperframe, recipe: Recipe) -> str:
    """The target if it is a point cloud, or else the first chosen one that has cuboids."""
    clouds = {name: channel for name, channel in frame.channels.items() if channel.kind == "points"}
    if isinstance(recipe.target, str) and recipe.target in clouds:
        return recipe.target
    if recipe.channels is not None:
        chosen = {owner_of(frame, n) or n for n in recipe.channels if n in frame.channels}
        clouds = {name: channel for name, channel in clouds.items() if name in chosen}
    tracks = track_channels(frame)
    labelled = (name for name in clouds if (name, CUBOID.kind) in tracks)
    if lidar := next(labelled, None) or main_lidar(clouds):
        return lidar
    raise HyperframeError("This format is for scans with cuboids. Include a point cloud.")


def for_cuboids(frame: Hyperframe, recipe: Recipe, saved: Settings) -> Recipe:
    """The defaults under which a labelled scan is lost only if it has no image of its time."""
    lidar = labelled_lidar(frame, recipe)
    recorded = sensors(frame.channels)
    seeing = [name for name, channel in recorded.items() if channel.kind in ("image", "points")]
    optional = [n for n, channel in recorded.items() if n != lidar and channel.kind != "image"]
    limited = recipe.tolerance is not None or saved.tolerance_ns is not None
    # Without time, the neighbouring frame may show another place altogether.
    untimed = any(finding.code == NO_TIME for finding in frame.context.findings)
    usual = _SAME_STEP if untimed else SUGGESTED
    nearest = {name: "nearest" for name in seeing if name not in saved.methods}
    # A lone sample has no period by which to judge what is near.
    lone = all(len(recorded[name]) <= 1 for name in seeing) and recipe.allow_extrapolate is None
    return replace(
        recipe,
        allow_extrapolate=True if lone else recipe.allow_extrapolate,
        target=lidar if recipe.target is None else recipe.target,
        tolerance=recipe.tolerance if limited else usual,
        methods=({} if recipe.method else nearest) | dict(recipe.methods or {}),
        required=dict.fromkeys(optional, False) | dict(recipe.required or {}),
    )


def lost_labels(plans: Sequence[Plan]) -> list[str]:
    """A warning if annotated frames are dropped only because another sensor has no sample."""
    in_3d = any(plan.needs.cuboids for plan in plans)
    noun = "labelled or reviewed scan" if in_3d else "boxed or reviewed frame"
    count = sum(plan.labelled_but_incomplete for plan in plans if not plan.recipe.unreviewed)
    text = f"That includes {counted(count, noun)}: set --missing to keep them."
    return [Advice(text, "missing")] if count else []


def check_labels(recipe: Recipe, classes: list[RangeClass]) -> None:
    known = [*(item.name for item in classes), *(item.label for item in classes)]
    for label in recipe.labels or ():
        one_of("label", label, list(dict.fromkeys(known)))


def dropped_counts(plans: dict[str, Plan]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for plan in plans.values():
        counts.update(plan.dropped())
    return dict(counts)


def make_plan(name: str, frame: Hyperframe, recipe: Recipe, needs: Needs) -> Plan:
    try:
        plan = Plan(frame, recipe, needs)
        plan.episodes()
    except HyperframeError as error:
        if where := name or ", ".join(path.name for path in frame.context.paths):
            name_in_front(error, where)
        raise
    return plan
