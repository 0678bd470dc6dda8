"""All four jobs in one window, on a generated drive and on a real one."""

import shutil

import numpy as np
import pytest
from pycocotools.coco import COCO
from PySide6.QtCore import QPoint
from support.drives import write_kitti

RED = 0xF0776C


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(params=["generated", "real"])
def drive(request, tmp_path):
    if request.param == "generated":
        return write_kitti(tmp_path / "day")
    source = request.getfixturevalue("real") / "datasets/kitti-raw-0048/2011_09_26"
    shutil.copytree(source, tmp_path / "day", copy_function=shutil.copyfile)
    for folder in (tmp_path / "day", *(tmp_path / "day").rglob("*/")):
        folder.chmod(0o755)
    return next((tmp_path / "day").glob("*_sync"))


def test_scrub_tighten_box_save_reopen_export(show, drive, tmp_path):
    before, camera = contents(drive), "image_02"
    ui = show(drive)
    ui.drag(ui.timeline, ui.on_lane(camera, 0.1), ui.on_lane(camera, 0.55))
    assert ui.panel(camera).shown.row in (5, 6)

    slider, red = ui.tab("Align").slider, (ui.colours(ui.timeline) == RED).sum()
    handle = QPoint(
        7 + (slider.width() - 14) * slider.value() // slider.maximum(), slider.height() // 2
    )
    ui.drag(slider, handle, QPoint(0, handle.y()))
    assert ui.window.align.complete.text().startswith("0 of")
    assert (ui.colours(ui.timeline) == RED).sum() > red + 2000
    ui.key("Ctrl+Z")
    assert (ui.colours(ui.timeline) == RED).sum() == red

    ui.type(ui.window.toolbar.new_class, "car")
    ui.key("Home", "F", "F")
    first = ui.panel(camera).shown.row
    ui.draw(10, 10, 30, 24, camera)
    ui.key("F", "F", "F", "F")
    ui.drag_pixels((25, 22), (45, 30), camera)
    ui.key("Ctrl+S")
    assert ui.window.status.state.text().endswith("no unsaved edits")
    ui.viewer.close()

    ui = show(drive)
    ui.key(*["F"] * (first + 2))
    (box,) = ui.panel(camera).view.tool.boxes()
    assert box.origin == "interpolated"
    np.testing.assert_allclose(box.rect.getRect(), (20, 14, 30, 24), atol=2)

    ui.key("Ctrl+E")
    ui.dialog.output.setText(str(tmp_path / "coco"))
    assert ui.dialog.headline.text().startswith("5 of")
    ui.press(ui.dialog.go)
    assert "Wrote 5 frames" in ui.dialog.message.text()
    coco = COCO(tmp_path / "coco" / "annotations.json")
    assert [c["name"] for c in coco.cats.values()] == ["car"]
    np.testing.assert_allclose(coco.anns[3]["bbox"], box.rect.getRect())
    assert all(
        (tmp_path / "coco/images" / image["file_name"]).is_file() for image in coco.imgs.values()
    )
    assert contents(drive) == before


def test_a_short_camera_in_a_long_flight_opens_on_an_image(show, real):
    panel = show(real / "datasets/euroc-v101-flight").panel("cam0")
    assert panel.shown.image.shape == (480, 752)
    assert panel.view.notice == ""
