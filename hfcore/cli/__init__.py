"""The `hfcore` command: parse, call, print."""

from __future__ import annotations

from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> int:
    from hfcore.cli import batch, edits, inspecting, sync, writing  # noqa: F401  They add commands.
    from hfcore.cli.app import app, run

    return run(app, "hfcore", arguments)
