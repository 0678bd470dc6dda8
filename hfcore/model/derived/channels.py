"""Turn the definitions of derived signals into channels, without reading a sample."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.annotations.derivation import Derivation, Input
from hfcore.model.channel import Channel, assemble
from hfcore.model.derived.operands import Operand
from hfcore.model.derived.operations import OPERATIONS, Operation
from hfcore.model.frame_data import FrameData
from hfcore.model.layout import Layout
from hfcore.model.samples import DeferredSamples
from hfcore.timing.units import Array


def derived_channels(frame: FrameData) -> dict[str, Channel]:
    return {name: channel for name, channel in frame.channels.items() if channel.layout.derived}


class DerivedSamples(DeferredSamples):
    def __init__(self, name: str, derivation: Derivation, inputs: Sequence[Channel]) -> None:
        operation = OPERATIONS.get(derivation.operation)
        if operation is None or operation.inputs != len(inputs):
            raise HyperframeError(
                f"This version does not know the operation {derivation.operation!r}. "
                "Upgrade hfviewer."
            )
        self.name = name
        """Its name in the edits. The channel has another if the source has taken this one."""
        self.derivation = derivation
        self.operands = [
            operand_for(operation, item, channel)
            for item, channel in zip(derivation.inputs, inputs, strict=True)
        ]
        self._plan = plan = operation.plan(
            *self.operands, **operation.checked(derivation.parameters)
        )
        axes = ("time", "column")
        self.layout = Layout("signal", axes, plan.columns, plan.units, plan.groups, derived=True)
        super().__init__(len(inputs[0]), (len(plan.columns),), np.float64, self._computed)

    def _computed(self) -> Array:
        with np.errstate(all="ignore"):
            table = self._plan.compute()
        table.flags.writeable = False
        return table

    def holds_for(self, derivation: Derivation, inputs: Sequence[Channel]) -> bool:
        """Whether the values would come out the same. An offset changes only a difference."""
        if derivation != self.derivation:
            return False
        for operand, now in zip(self.operands, inputs, strict=True):
            old, new = operand.channel.timebase.correction, now.timebase.correction
            retimed = old != new if len(inputs) > 1 else old.drift_ppm != new.drift_ppm
            if retimed or operand.channel.samples is not now.samples:
                return False
        return True


def operand_for(operation: Operation, item: Input, channel: Channel) -> Operand:
    operand = Operand.of(item.channel, channel, item.columns)
    found = () if item.columns else operation.find(operand)
    return operand.only(found) if found else operand


@dataclass
class Built:
    channels: dict[str, Channel] = field(default_factory=dict)
    """By their names in the edits. Each comes after those that it is derived from."""
    problems: dict[str, str] = field(default_factory=dict)
    """Why each of the others cannot be shown."""


def build(
    derivations: Mapping[str, Derivation],
    recorded: Mapping[str, Channel],
    shown: FrameData | None = None,
) -> Built:
    """Values that were computed for `shown`, an earlier result, are kept where they still hold."""
    earlier = {
        channel.samples.name: channel
        for channel in (derived_channels(shown) if shown else {}).values()
        if isinstance(channel.samples, DerivedSamples)
    }
    built, waiting = Built(), dict(derivations)
    while waiting:
        ready = [n for n, d in waiting.items() if not any(i in waiting for i in d.derived_inputs)]
        for name in ready or list(waiting):
            derivation = waiting.pop(name)
            try:
                inputs = [_input(item, recorded, built.channels) for item in derivation.inputs]
                built.channels[name] = _channel(name, derivation, inputs, earlier.get(name))
            except HyperframeError as error:
                built.problems[name] = str(error)
    return built


def _input(item: Input, recorded: Mapping[str, Channel], derived: Mapping[str, Channel]) -> Channel:
    channel = (derived if item.derived else recorded).get(item.channel)
    if channel is None:
        raise HyperframeError(f"It needs {item.channel}, which is not there.")
    return channel


def _channel(
    name: str, derivation: Derivation, inputs: Sequence[Channel], earlier: Channel | None
) -> Channel:
    samples = earlier.samples if earlier is not None else None
    if not isinstance(samples, DerivedSamples) or not samples.holds_for(derivation, inputs):
        samples = DerivedSamples(name, derivation, inputs)
    timebase, excluded = inputs[0].timebase, _excluded(inputs)
    if earlier is not None and earlier.samples is samples and earlier.timebase is timebase:
        old = earlier._excluded
        if old is excluded or (old is not None and np.array_equal(old, excluded)):  # type: ignore[arg-type]
            return earlier
    metadata = {"derived": derivation.to_json()}
    if "clock" in inputs[0].metadata:
        metadata["clock"] = inputs[0].metadata["clock"]
    channel = assemble(samples, timebase, samples.layout, metadata)
    return channel._with(excluded=excluded, matched=inputs[0]._matched)


def _excluded(inputs: Sequence[Channel]) -> Array | None:
    """A row is excluded with the sample of either input."""
    first, last = inputs[0], inputs[-1]
    if last is first or last._excluded is None:
        return first._excluded
    rows = last.timestamps_ns.searchsorted(first.timestamps_ns)
    theirs: Array = last._excluded.take(rows, mode="clip")
    return theirs if first._excluded is None else theirs | first._excluded


def split_off(frame: FrameData) -> tuple[dict[str, Derivation], dict[str, Channel | None]]:
    """The definitions that still give `frame`'s derived signals, and what replaces each channel.

    A signal whose inputs were cut, resampled or left out would come out differently, and one from
    a message's fields needs the log. Those become ordinary channels; the others become `None`.
    """
    kept: dict[str, Derivation] = {}
    channels: dict[str, Channel | None] = {}
    derived = derived_channels(frame)
    for name, channel in derived.items():
        samples = channel.samples
        if isinstance(samples, DerivedSamples) and _is_repeatable(samples, frame, kept):
            kept[samples.name], channels[name] = samples.derivation, None
        else:
            channels[name] = channel._with(layout=replace(channel.layout, derived=False))
    if frame.context.zero_ns is None:
        defined = frame.context.edits.derived
        recorded = {n: c for n, c in frame.channels.items() if n not in derived}
        unshown = build(defined, recorded).problems
        kept |= {name: defined[name] for name in unshown if name not in derived}
    return kept, channels


def _is_repeatable(samples: DerivedSamples, frame: FrameData, kept: Mapping[str, object]) -> bool:
    for item, operand in zip(samples.derivation.inputs, samples.operands, strict=True):
        now = frame.channels.get(item.channel)
        if now is None or now.samples is not operand.channel.samples or operand.reads_fields:
            return False
    return all(name in kept for name in samples.derivation.derived_inputs)
