"""Dispatch from an action's name to its handler."""

from __future__ import annotations

from collections.abc import Callable

from hfcore.registry import Registry

_PREFIX = "do_"


class Dispatcher(Registry[Callable[[], object]]):
    """Each command has exactly one handler. Running a name that has none is a bug."""

    def __init__(self) -> None:
        super().__init__("command")

    def add_handlers(self, owner: object) -> None:
        """Register each method `do_<name>` of `owner` as the handler of that command."""
        for attribute in dir(type(owner)):
            if attribute.startswith(_PREFIX):
                self.register(attribute.removeprefix(_PREFIX), getattr(owner, attribute))

    def run(self, name: str) -> None:
        self[name]()
