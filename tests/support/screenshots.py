"""Makes the manual's images from the demo.

Run it with `PYTHONPATH=tests .venv/bin/python -m support.screenshots`.
"""

import os
import tempfile
from pathlib import Path

from hfcore.demo import demo_path
from support.driver import Driver
from support.plots import Plot, Tree
from support.scenes import Scene

IMAGES = Path(__file__).resolve().parents[2] / "docs" / "images"


def take(ui):
    ui.window.resize(1600, 940)
    ui.act("reset_layout")
    ui.viewer.seek("+8.6s")
    ui.wait_for_clocks()
    ui.session.said.emit("")
    assert ui.window.sync.isVisible() and "clocks are off" in ui.window.sync.headline.text()
    shown = {panel.spec.type for panel in ui.window.area.panels.values() if panel.isVisible()}
    assert shown >= {"image", "scene", "plot"}
    ui.viewer.screenshot(IMAGES / "window.png")
    ui.window.inspector.parentWidget().grab().save(str(IMAGES / "sync.png"))
    take_palette(ui)
    ui.type(ui.tab("Align").tolerance, "30")
    ui.window.timeline.grab().save(str(IMAGES / "coverage.png"))
    ui.key("Ctrl+Z", "P", "Shift+Z", "Ctrl+A", "R")
    ui.tab("Annotate")
    ui.viewer.screenshot(IMAGES / "annotate.jpg")
    ui.key("Ctrl+E")
    ui.dialog.output.setText("warehouse-coco")
    ui.dialog.grab().save(str(IMAGES / "export.png"))
    ui.key("Esc", "Shift+Z")
    take_scene(ui)
    take_plot(ui)


def take_palette(ui):
    ui.key("Ctrl+K")
    ui.dialog.search.setText("clock")
    ui.dialog.resize(ui.dialog.width(), 200)
    ui.wait()
    ui.dialog.grab().save(str(IMAGES / "palette.png"))
    ui.key("Esc")


def take_scene(ui):
    ui.act("arrange_for_cuboids")
    ui.session.selection.set(tracks=(5,), channel="lidar")
    scene = Scene(ui)
    scene.panel.change(scans=10, highest_m=1.6)
    ui.press(scene.views.gather)
    ui.viewer.screenshot(IMAGES / "scene.jpg")
    ui.key("Esc")
    ui.act("reset_layout")


def take_plot(ui):
    tree, plot = Tree(ui), Plot(ui)
    tree.search("imu")
    tree.open("imu")
    gyro = next(line.strip() for line in tree.lines if "gyro" in line or "angular" in line)
    tree.menu(["imu", gyro], "Plot only this")
    tree.menu(["imu"], "Derive", "Magnitude of accel")
    tree.search("lidar")
    tree.menu(["lidar"], "Time error")
    plot.menu(plot.at(10), "Enlarge or shrink")
    ui.window.resize(1100, 620)
    ui.key("C")
    plot.panel.grab().save(str(IMAGES / "plot.png"))


with tempfile.TemporaryDirectory() as home:
    os.environ["HFVIEWER_HOME"] = home
    driver = Driver(demo_path())
    take(driver)
    driver.viewer.close()
