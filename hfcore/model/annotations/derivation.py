"""The stored definition of a derived signal."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Input:
    channel: str
    columns: tuple[str, ...] = ()
    """Names of groups, columns or fields. Empty for the columns that suit the operation."""
    derived: bool = False
    """Whether `channel` names a derived signal. A source may gain a channel of the same name."""


@dataclass(frozen=True)
class Derivation:
    operation: str
    inputs: tuple[Input, ...]
    """The signal has the timestamps of the first."""
    parameters: Mapping[str, Any]

    @property
    def recorded_inputs(self) -> list[str]:
        return [item.channel for item in self.inputs if not item.derived]

    @property
    def derived_inputs(self) -> list[str]:
        return [item.channel for item in self.inputs if item.derived]

    def on_channels(self, new: Callable[[str], str], derived: bool = False) -> Derivation:
        """The same, with its recorded inputs, or else its `derived` ones, under `new` names."""
        inputs = (
            replace(item, channel=new(item.channel)) if item.derived == derived else item
            for item in self.inputs
        )
        return replace(self, inputs=tuple(inputs))

    def to_json(self) -> dict[str, Any]:
        inputs = [asdict(item) | {"columns": list(item.columns)} for item in self.inputs]
        return {"operation": self.operation, "inputs": inputs, "parameters": dict(self.parameters)}

    @staticmethod
    def from_json(data: dict[str, Any]) -> Derivation:
        inputs = (
            Input(str(item["channel"]), tuple(map(str, item["columns"])), bool(item["derived"]))
            for item in data["inputs"]
        )
        return Derivation(str(data["operation"]), tuple(inputs), dict(data["parameters"]))
