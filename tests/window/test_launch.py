"""What is done early, or late, so that an image is on screen sooner."""

import threading

import pytest

from hfcore.errors import HyperframeError, no_progress
from hfviewer.state.opening import EarlyOpening, Request


def test_the_window_takes_over_an_opening_that_began_before_it(show, rig_path):
    request = Request([rig_path])
    early = EarlyOpening(request)
    ui = show()
    ui.window.files.open(request, early)
    ui.wait()
    assert ui.panel("camera").shown.row == 0


def test_the_error_of_an_early_opening_reaches_whoever_finishes_it(tmp_path):
    with pytest.raises(HyperframeError, match="no such file"):
        EarlyOpening(Request([tmp_path / "absent.mcap"])).finish(no_progress)


def test_a_title_says_how_late_its_sample_is_while_a_slow_one_loads(ui, qtbot):
    panel, release = ui.panel("camera"), threading.Event()
    panel.loader.ask(lambda: release.wait() and panel.shown)
    try:
        ui.playhead.seek(ui.playhead.time_ns + 10**9)
        qtbot.waitUntil(lambda: "before the playhead" in panel.status.toolTip())
    finally:
        release.set()
    ui.wait()
    assert panel.shown.row == ui.playhead.row_of("camera")
