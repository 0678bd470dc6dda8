"""Nothing is clipped at 1280 by 720, in either theme and at either scale."""

import os
import subprocess
import sys
from pathlib import Path

from PySide6.QtWidgets import QPushButton
from support.clipping import clipped, clipped_anywhere
from support.soak_recordings import write_recordings


def test_the_dark_theme(show, tmp_path):
    assert clipped_anywhere(show(), write_recordings(tmp_path)) == []


def test_the_light_theme_at_twice_the_scale():
    """Qt reads the scale once, so this needs a process of its own."""
    tests = Path(__file__).parents[1]
    paths = os.pathsep.join([str(tests.parent), str(tests)])
    environment = os.environ | {"QT_SCALE_FACTOR": "2", "PYTHONPATH": paths}
    command = [sys.executable, "-m", "support.clipping", "light"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_clipped_widget_is_found(ui):
    ui.window.resize(1280, 720)
    ui.window.sync.options_button.setFixedWidth(20)
    stray = QPushButton("Stray", ui.window.timeline)
    stray.move(-5, 0)
    stray.show()
    ui.wait()
    assert set(clipped(ui.window)) == {
        "QPushButton 'Options' is too small for its text",
        "QPushButton 'Stray' sticks out of its parent",
    }
