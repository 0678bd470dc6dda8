"""Describes the public surface: names, arguments, commands, flags and the names of choices.

At each release, `python tests/release/surface.py > tests/release/v<N>/surface.json` records it.
"""

import dataclasses
import inspect
import json

import typer

import hfcore
import hfviewer

# Importing these adds their commands.
from hfcore.cli import batch, detecting, edits, inspecting, sync, trimming, writing  # noqa: F401
from hfcore.cli.app import app
from hfcore.exporters.recipe import Recipe
from hfcore.exporters.registry import FORMATS as EXPORT_FORMATS
from hfcore.labelformats.registry import FORMATS as LABEL_FORMATS
from hfcore.readers.base import Options
from hfcore.timing.matching import METHODS
from hfviewer.action_table import MENUS, SUBMENUS
from hfviewer.app import _parser

INTERNAL = {"context", "history", "layout", "samples", "timebase"}
"""Parts of a channel, frame or editor that the project shares, and that carry no promise."""
_PROTOCOLS = {
    "__array__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__", "_repr_html_",
}  # fmt: skip
_MADE_BY_THE_LIBRARY = {"Editor", "Fill", "Summary", "Viewer", "Windows"}


def arguments(function):
    """Each argument as [name, kind, default]. A required one has no default."""
    listed = []
    for item in inspect.signature(function).parameters.values():
        default = item.default.__name__ if callable(item.default) else repr(item.default)
        listed.append([item.name, item.kind.name, None if item.default is item.empty else default])
    return listed


def _members(kind):
    names = {*dir(kind), *(name for base in kind.__mro__ for name in inspect.get_annotations(base))}
    builtin = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    for name in sorted(names - set(dir(builtin))):
        internal = name in INTERNAL and kind.__name__ in ("Channel", "Editor", "Hyperframe")
        if name in _PROTOCOLS or not (name.startswith("_") or internal):
            member = getattr(kind, name, None)
            yield name, arguments(member) if inspect.isfunction(member) else None


def _python():
    found = {}
    for package in (hfcore, hfviewer):
        for name in package.__all__:
            item, path = getattr(package, name), f"{package.__name__}.{name}"
            called_by_users = name not in _MADE_BY_THE_LIBRARY and name != "HyperframeError"
            found[path] = arguments(item) if called_by_users else None
            if inspect.isclass(item):
                found |= {f"{path}.{member}": given for member, given in _members(item)}
    return found


def _commands(command, path):
    options = [item for item in command.params if item.param_type_name == "option"]
    yield path, sorted(flag for item in options for flag in (*item.opts, *item.secondary_opts))
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{path} {name}")


def surface():
    window_flags = [flag for action in _parser()._actions for flag in action.option_strings]
    entries = [entry for menu in (MENUS | SUBMENUS).values() for entry in menu]
    choices = dict(_commands(typer.main.get_command(app), "hfcore")) | {
        "hfviewer": window_flags,
        "export formats": list(EXPORT_FORMATS),
        "export settings": [item.name for item in dataclasses.fields(Recipe)],
        "options given to a reader plugin": [item.name for item in dataclasses.fields(Options)],
        "label formats": list(LABEL_FORMATS),
        "alignment methods": list(METHODS),
        "actions": [entry.name for entry in entries if hasattr(entry, "name")],
    }
    return {"python": _python(), "choices": choices}


if __name__ == "__main__":
    parts = [
        f'"{section}": {{\n'
        + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in items.items())
        + "\n}"
        for section, items in surface().items()
    ]
    print("{" + ",\n".join(parts) + "}")
