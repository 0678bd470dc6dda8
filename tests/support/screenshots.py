"""Makes the manual's images from the demo.

Run it with `PYTHONPATH=tests .venv/bin/python -m support.screenshots`.
"""

import os
import tempfile
from pathlib import Path

from hfcore.demo import demo_path
from support.driver import Driver

IMAGES = Path(__file__).resolve().parents[2] / "docs" / "images"


def take(ui):
    ui.window.resize(1600, 940)
    ui.act("reset_layout")
    ui.viewer.seek("+8.6s")
    ui.wait_for_clocks()
    ui.session.said.emit("")
    ui.viewer.screenshot(IMAGES / "window.png")
    ui.window.inspector.parentWidget().grab().save(str(IMAGES / "sync.png"))
    ui.type(ui.tab("Align").tolerance, "30")
    ui.window.timeline.grab().save(str(IMAGES / "coverage.png"))
    ui.key("Ctrl+Z", "P", "Z", "Ctrl+A", "R")
    ui.tab("Annotate")
    ui.viewer.screenshot(IMAGES / "annotate.jpg")
    ui.key("Ctrl+E")
    ui.dialog.output.setText("warehouse-coco")
    ui.dialog.grab().save(str(IMAGES / "export.png"))


with tempfile.TemporaryDirectory() as home:
    os.environ["HFVIEWER_HOME"] = home
    driver = Driver(demo_path())
    take(driver)
    driver.viewer.close()
