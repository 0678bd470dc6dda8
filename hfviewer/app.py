"""The `hfviewer` command. It uses argparse, as typer would delay every launch."""

from __future__ import annotations

import argparse
import builtins
import gc
import sys
from collections.abc import Sequence
from typing import NoReturn

import hfcore
from hfcore.errors import HyperframeError
from hfviewer.display import require_display
from hfviewer.state.heap import share_one_heap


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise HyperframeError(f"{message}. See hfviewer --help.")


def _parser() -> _Parser:
    summary = "Verify sync, tune alignment, annotate and export a multi-sensor recording."
    parser = _Parser("hfviewer", description=summary, allow_abbrev=False)
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files or folders; several merge into one")
    add("--demo", action="store_true", help="open the generated demo")
    add("--at", metavar="TIME", help='start here, such as "+8.5s"')
    add("--screenshot", metavar="PNG", help="draw, save and quit; it needs no display")
    add("--clock", default="auto", help="auto, capture or receive")
    add("--episode", help="an episode's name or number")
    add("--rate", type=float, help="hertz, for data without timestamps")
    add("--time-column", help="the column or array that holds time")
    add("--timestamp-unit", help="s, ms, us or ns")
    add("--encoding", help="of text files, such as cp1251")
    add("--date-order", help="day-first or month-first")
    add("--decimal-mark", help='"." or ",", in text tables')
    add("--bin-width", type=int, help="the values of a point in a .bin file")
    add("--msg-folder", help="the .msg files for a bag without definitions")
    add("--follow-links", action="store_true", help="read files outside the recording's folder")
    add("--skip-damaged-edits", action="store_true", help="open without edits that are damaged")
    add("--version", action="version", version=hfcore.__version__)
    return parser


def _load_qt() -> None:
    """Load PySide without its import hook, which reads the source of every later module.

    The hook serves `from __feature__ import`, which nothing in this process uses.
    """
    import PySide6.QtCore  # noqa: F401

    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)


def _view(given: argparse.Namespace) -> None:
    from hfcore.readers.base import Options
    from hfcore.readers.loading import REMEMBERED, as_paths, check_options
    from hfcore.timing.units import time_ns

    if given.demo and given.paths:
        raise HyperframeError("Give either --demo or a path, not both.")
    sources = as_paths(given.paths) if given.paths else []
    for source in sources:
        if not source.exists():
            raise HyperframeError(f"{source}: there is no such file or folder. Check the path.")
    names = ("clock", "follow_links", "skip_damaged_edits", *REMEMBERED)
    options = Options(**{name: getattr(given, name) for name in names})
    check_options(options)
    if given.at:
        time_ns(given.at)
    require_display(offscreen_will_do=given.screenshot is not None)
    from hfviewer.state.opening import EarlyOpening, Request

    request = None
    if given.demo or sources:
        request = Request(sources, options, given.episode, demo=given.demo, at=given.at)
    early = EarlyOpening(request) if request and given.screenshot is None else None
    _load_qt()
    from hfviewer.viewer import Viewer

    if given.screenshot is None:
        # This moves all that was imported to the oldest generation, which is seldom visited.
        gc.freeze()
        gc.unfreeze()
        Viewer(request, wait=False, block=True, early=early)
        return
    viewer = Viewer(request, wait=True, remember=False)
    try:
        viewer.screenshot(given.screenshot)
    finally:
        viewer.close()


def main(arguments: Sequence[str] | None = None) -> int:
    # Importing makes no garbage, and looking for some would add 40 ms to the launch. The window
    # collects it by itself.
    was_collecting = gc.isenabled()
    gc.disable()
    share_one_heap()
    try:
        _view(_parser().parse_intermixed_args(arguments))
    except HyperframeError as error:
        print("hfviewer:", *str(error).splitlines(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        if was_collecting:
            gc.enable()
    return 0
