"""Commands on derived signals."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from hfcore.editing.history import Commands, checked_name
from hfcore.errors import HyperframeError, one_of
from hfcore.model.annotations.derivation import Derivation
from hfcore.model.derived.channels import DerivedSamples, build
from hfcore.model.derived.defining import Columns, define


class DerivedCommands(Commands):
    def derive(
        self, name: str, operation: str, channel: str, columns: Columns = None, **parameters: Any
    ) -> None:
        """Add a channel that is computed from another when it is read, or redefine one.

        `operation` is `magnitude`, `euler`, `derivative`, `integral`, `filter`, `scale`,
        `difference` or `local_metres`. `columns` names a group, a column or a message's field, or
        is a list of such names. Further keywords are the operation's parameters.
        """
        checked_name("A channel's name", name)
        name, defined = self._name_in_edits(name), self.history.edits.derived
        if name in self.frame.channels and name not in defined:
            raise HyperframeError(f"There is a channel {name!r} already. Choose another name.")
        signal = define(self.frame, operation, channel, columns, parameters)
        derivation = signal.derivation
        for operand in signal.operands:
            if operand.reads_fields:
                self.history.on_disk(operand.check_fields)
        if name in defined:
            self._check_redefinition(name, derivation)
        self.history.apply("Derive signal", {("derived", name): derivation})

    def remove_derived(self, name: str) -> None:
        """Remove a derived signal, and those that are derived from it."""
        name, defined = self._name_in_edits(name), self.history.edits.derived
        one_of("derived signal", name, list(defined))
        removed = _with_dependents(name, defined)
        self.history.apply("Remove derived signal", {("derived", n): None for n in removed})

    def _name_in_edits(self, name: str) -> str:
        samples = getattr(self.frame.channels.get(name), "samples", None)
        return samples.name if isinstance(samples, DerivedSamples) else name

    def _check_redefinition(self, name: str, derivation: Derivation) -> None:
        defined, recorded = self.history.edits.derived, self.history.source.channels
        if set(derivation.derived_inputs) & set(_with_dependents(name, defined)):
            raise HyperframeError(f"{name} cannot be derived from itself. Choose another name.")
        known = build(defined, recorded).problems
        for other, problem in build({**defined, name: derivation}, recorded).problems.items():
            if other not in known:
                raise HyperframeError(f"{other} is derived from {name}, and would break. {problem}")


def _with_dependents(name: str, defined: Mapping[str, Derivation]) -> list[str]:
    found = [name]
    for parent in found:
        found += [n for n, d in defined.items() if parent in d.derived_inputs and n not in found]
    return found
