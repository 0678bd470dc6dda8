"""The `hfcore` command: parse, call, print."""

from __future__ import annotations

from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> int:
    # Importing these adds their commands.
    from hfcore.cli import batch, detecting, edits, inspecting, sync, trimming, writing  # noqa: F401
    from hfcore.cli.app import app, run

    return run(app, "hfcore", arguments)
