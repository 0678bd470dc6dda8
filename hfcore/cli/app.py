"""What all commands share: exit statuses, printing, progress and groups of flags."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import json
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, get_type_hints

import typer

import hfcore
from hfcore.errors import HyperframeError, Progress, no_progress


def new_app(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )


app = new_app("Inspect, check, convert and export multi-sensor recordings.")


def print_version(asked: bool) -> None:
    if asked:
        say(hfcore.__version__)
        raise typer.Exit


Version = Annotated[
    bool,
    typer.Option("--version", callback=print_version, is_eager=True, help="Print the version."),
]


@app.callback()
def _root(version: Version = False) -> None:
    """Exit status: 0 fine, 1 a check found an error or part of a batch failed, 2 bad input."""


def say(text: object, error: bool = False) -> None:
    """Print text with control characters replaced, so a recording cannot drive the terminal."""
    stream = sys.stderr if error else sys.stdout
    safe = re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", "?", str(text))
    encoding = getattr(stream, "encoding", None) or "utf-8"
    print(safe.encode(encoding, "replace").decode(encoding), file=stream)


def say_json(document: Any) -> None:
    # JSON has no NaN or infinity.
    print(
        json.dumps(
            json.loads(json.dumps(document, default=str), parse_constant=lambda _: None), indent=2
        )
    )


def run(commands: typer.Typer, name: str, arguments: Sequence[str] | None) -> int:
    try:
        command = typer.main.get_command(commands)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say(f"warning: {message}", error=True)
            return int(command.main(arguments, name, standalone_mode=False) or 0)
    except HyperframeError as error:
        say(f"{name}: {' '.join(str(error).splitlines())}", error=True)
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer does not export its usage errors.
            raise
        say(f"{name}: {' '.join(error.format_message().split())} See {name} --help.", error=True)
    return 2


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def with_groups(function: Callable[..., Any]) -> Callable[..., Any]:
    """Turn each parameter whose type is a dataclass into a flag for each of its fields."""
    hints = get_type_hints(function, include_extras=True)
    parameters = []
    groups = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if isinstance(hints[name], type) and dataclasses.is_dataclass(hints[name]):
            groups[name] = hints[name]
            inner = get_type_hints(hints[name], include_extras=True)
            listed = [(f.name, f.default, inner[f.name]) for f in dataclasses.fields(hints[name])]
        else:
            listed = [(name, parameter.default, hints[name])]
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters += [inspect.Parameter(n, kind, default=d, annotation=a) for n, d, a in listed]

    @functools.wraps(function)
    def command(**given: Any) -> Any:
        for name, group in groups.items():
            given[name] = group(**{f.name: given.pop(f.name) for f in dataclasses.fields(group)})
        return function(**given)

    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    del command.__wrapped__
    return command
