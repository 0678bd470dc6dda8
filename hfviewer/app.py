"""The `hfviewer` command."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hfcore.cli.app import Version, new_app, run, with_groups
from hfcore.cli.flags import LoadFlags, Text
from hfcore.errors import HyperframeError
from hfcore.readers.loading import as_paths, check_options
from hfcore.timing.units import time_ns
from hfviewer.display import require_display

app = new_app("")


@app.command()
@with_groups
def view(
    load: LoadFlags,
    paths: Annotated[
        list[str] | None, Argument(metavar="[PATH]...", help="Several merge into one.")
    ] = None,
    demo: Annotated[bool, Option("--demo", help="Open the generated demo.")] = False,
    at: Annotated[Text, Option(metavar="TIME", help='Start here, such as "+8.5s".')] = None,
    screenshot: Annotated[Text, Option(metavar="PNG", help="Draw, save and quit.")] = None,
    version: Version = False,
) -> None:
    """Verify sync, tune alignment, annotate and export a multi-sensor recording."""
    if demo and paths:
        raise HyperframeError("Give either --demo or a path, not both.")
    sources: list[Path] = as_paths(paths) if paths else []
    for source in sources:
        if not source.exists():
            raise HyperframeError(f"{source}: there is no such file or folder. Check the path.")
    check_options(load.options())
    if at:
        time_ns(at)
    require_display(offscreen_will_do=screenshot is not None)
    from hfviewer.state.opening import Request
    from hfviewer.viewer import Viewer

    request = (
        Request(sources, load.options(), load.episode, demo=demo, at=at)
        if demo or sources
        else None
    )
    if screenshot is None:
        Viewer(request, wait=False)._run()
        return
    viewer = Viewer(request, wait=True, remember=False)
    try:
        viewer.screenshot(screenshot)
    finally:
        viewer.close()


def main(arguments: Sequence[str] | None = None) -> int:
    return run(app, "hfviewer", sys.argv[1:] if arguments is None else arguments)
