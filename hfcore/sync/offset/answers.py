"""Turn the comparisons of a recording into an estimate for each channel."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hfcore.model.frame import Hyperframe
from hfcore.sync.offset import notes
from hfcore.sync.offset.clock_graph import SolvedClock, solve_clocks
from hfcore.sync.offset.column_lags import join_parts
from hfcore.sync.offset.comparison import Comparison, rate_of, within_channel
from hfcore.sync.offset.estimate import Estimate, estimate_from, unmeasured
from hfcore.sync.offset.motion_signals import MotionSignals, Part
from hfcore.sync.offset.outcome import (
    NO_EVIDENCE,
    NOTHING_IN_COMMON,
    FailureReason,
    Outcome,
    retimed,
)
from hfcore.sync.offset.pairings import why_not
from hfcore.sync.offset.rolling_shutter import RollingShutter
from hfcore.sync.offset.wording import stabilisation_text
from hfcore.timing.units import SECOND

_WORST_MISS = 0.02
"""Seconds. A broken loop that misses by more makes its clocks unreliable, and not just vague."""


class Answers:
    """The joint solution against one reference, for the frame's present corrections."""

    def __init__(
        self,
        frame: Hyperframe,
        reference: str,
        comparisons: Sequence[Comparison],
        shutters: Mapping[str, RollingShutter | None],
    ) -> None:
        self._frame = frame
        self._reference = reference
        self._shutters = {name: shutter for name, shutter in shutters.items() if shutter}
        names = {reference, *(clock[0] for c in comparisons for clock in (c.ours, c.theirs))}
        signals = {n: MotionSignals(n, ch) for n, ch in frame.channels.items() if n in names}
        links, self.lags = join_parts(comparisons, signals)
        self._main = {name: (name, Part.POSE) for name in names}
        failed = [comparison for comparison in comparisons if not comparison.reliable]
        for name, shutter in self._shutters.items():
            self._main[name] = (name, Part.MIDDLE_ROW)
            middle = shutter.middle_row, shutter.middle_row_uncertainty
            links.append(within_channel(self._main[name], (name, Part.POSE), *middle))
        self._solved = solve_clocks(links, self._main[reference])
        self._with_others: dict[str, list[Comparison]] = defaultdict(list)
        for comparison in [*links, *failed]:
            if comparison.ours[0] != comparison.theirs[0]:
                self._with_others[comparison.ours[0]].append(comparison)
                self._with_others[comparison.theirs[0]].append(comparison.mirrored())

    def was_compared(self, name: str) -> bool:
        """Whether it was compared with the reference, or with a channel that is timed by that."""
        return any(c.theirs in self._solved for c in self._with_others.get(name, ()))

    def estimate(self, name: str) -> Estimate:
        solved = self._solved.get(self._main[name]) if name in self._main else None
        usable = [c for c in self._with_others.get(name, ()) if c.theirs in self._solved]
        if solved and not (jump := self._jump(usable)):
            return self._from_solution(name, solved, usable)
        failed = [jump] if solved and jump else [c for c in usable if not c.reliable]
        if failed:
            return self._from_failure(name, min(failed, key=self._least_telling))
        if (others := self._with_others.get(name)) and self._reference in self._with_others:
            reason = (
                f"it shares motion only with {others[0].theirs[0]}, which cannot be timed either"
            )
        else:
            both = (MotionSignals(n, self._frame.channels[n]) for n in (self._reference, name))
            reason = why_not(*both)
        return unmeasured(self._frame.channels[name], name, self._reference, reason)

    def _least_telling(self, failed: Comparison) -> tuple[bool, ...]:
        failure = failed.outcome.failure
        indirect = failed.theirs[0] != self._reference
        return (
            failure in NOTHING_IN_COMMON and not failed.stabilised,
            failure in NO_EVIDENCE,
            self._lags(failed),
            indirect,
        )

    def _jump(self, comparisons: Sequence[Comparison]) -> Comparison | None:
        """A comparison that saw the offset jump, unless a reliable one would have seen it too."""
        best = min((c.outcome.uncertainty for c in comparisons if c.reliable), default=0)
        jumps = [c for c in comparisons if c.outcome.failure is FailureReason.OFFSET_JUMPS]
        return next(
            (c for c in jumps if abs(c.outcome.size) < 2 * best and not self._lags(c)), None
        )

    def _lags(self, comparison: Comparison) -> bool:
        """Whether either side is known to come through a filter."""
        return any(lag.concerns(comparison) for lag in self.lags)

    def _corrected(self, name: str, outcome: Outcome, drifts: bool) -> Outcome:
        """An outcome against the reference, from uncorrected time to corrected time."""
        channel, reference = (self._frame.channels[n] for n in (name, self._reference))
        outcome = retimed(outcome, rate_of(channel), 0, rate_of(reference))
        first, last = channel.timebase.ends
        # Unless a drift was measured, the present one stands for as long as it does no harm.
        if not drifts and abs(outcome.drift) * (last - first) / SECOND < 2 * outcome.uncertainty:
            return replace(outcome, drift=0.0)
        return outcome

    def _against_reference(self, comparison: Comparison) -> Outcome:
        return self._solved[comparison.theirs].against_root(comparison.outcome)

    def _from_failure(self, name: str, failed: Comparison) -> Estimate:
        outcome = self._corrected(name, self._against_reference(failed), bool(failed.drift))
        if outcome.failure in NOTHING_IN_COMMON:
            firsts = [self._frame.channels[n].timebase.ends[0] for n in (name, self._reference)]
            unmoved = (firsts[0] - firsts[1]) / SECOND
            outcome = replace(outcome, shift=unmoved, drift=0.0, uncertainty=math.inf)
        estimate = estimate_from(self._frame, name, self._reference, outcome, failed.theirs[0])
        if failed.stabilised and outcome.failure in NOTHING_IN_COMMON:
            (other,) = {name, failed.theirs[0]} - {failed.stabilised}
            cause = stabilisation_text(failed.stabilised, other)
            return replace(estimate, sentence=f"{estimate.sentence}. {cause}", notes=(f"{cause}.",))
        channels = {n: self._frame.channels[n] for n in (name, failed.theirs[0])}
        receivers = [n for n, ch in channels.items() if MotionSignals(n, ch).is_gps_alone]
        if receivers and outcome.failure in NO_EVIDENCE and outcome.curves:
            reason = (
                f"the changes in speed and heading are too small for the noise of {receivers[0]}"
            )
            reason += ", or they are unrelated"
            sentence = f"{name} cannot be timed against {self._reference}: {reason}"
            return replace(estimate, reason=reason, sentence=sentence)
        return estimate

    def _from_solution(
        self, name: str, solved: SolvedClock, comparisons: Sequence[Comparison]
    ) -> Estimate:
        direct = self._cross_checks(name, comparisons)
        shown = min(direct, key=lambda comparison: comparison.outcome.uncertainty)
        seen = self._against_reference(shown)
        shift = solved.time(seen.at) - seen.at
        outcome = replace(seen, shift=shift, drift=solved.rate - 1, uncertainty=solved.uncertainty)
        drifts = bool(solved.drift)
        outcome = self._corrected(name, outcome, drifts)
        loop, doubt = solved.open_loop, ""
        if loop and solved.is_blamed and loop.miss > _WORST_MISS:
            doubt = notes.open_loop_text(loop)
        estimate = estimate_from(
            self._frame, name, self._reference, outcome, shown.theirs[0], doubt
        )
        channel, shutter = self._frame.channels[name], self._shutters.get(name)
        answers = [(c, self._residual_by(c, estimate)) for c in direct]
        involved = {name, self._reference} | {
            clock[0] for step in solved.route for clock in (step.ours, step.theirs)
        }
        sentences = [
            *notes.comparisons(answers, estimate, None if doubt else loop),
            *notes.drift(channel, solved, self._reference),
            *(notes.shutter(n, s) for n, s in self._shutters.items() if n in involved),
            *notes.suspected_lags(solved.route),
            *notes.narrow_search(solved.route),
            *notes.scan_timestamp(channel, estimate),
            *(lag.sentence for lag in self.lags if lag.channel in involved),
        ]
        return replace(
            estimate,
            readout=shutter.readout if shutter else None,
            candidates=tuple(estimate.offset - estimate.residual + r for _, r in answers if doubt),
            notes=tuple(f"{sentence}." for sentence in sentences),
        )

    def _cross_checks(self, name: str, comparisons: Sequence[Comparison]) -> list[Comparison]:
        """The best comparison of each motion with each channel that is not timed through this."""

        def merit(c: Comparison) -> tuple[bool, float]:
            return self._lags(c), c.outcome.uncertainty

        best: dict[tuple[str, str], Comparison] = {}
        for comparison in sorted((c for c in comparisons if c.reliable), key=merit):
            partner = self._solved[comparison.theirs]
            trusted = not partner.is_blamed or self._solved[comparison.ours].is_blamed
            if trusted and all(step.theirs[0] != name for step in partner.route):
                best.setdefault((comparison.motion, comparison.theirs[0]), comparison)
        return list(best.values())

    def _residual_by(self, comparison: Comparison, joint: Estimate) -> float:
        """The channel's residual by one comparison alone."""
        outcome = self._against_reference(comparison)
        own = self._solved[comparison.ours]
        return joint.residual + outcome.their_time(outcome.at) - own.time(outcome.at)
