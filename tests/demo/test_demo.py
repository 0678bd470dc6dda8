"""The demo: one consistent scene, with planted faults that are all found."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support.driver import Driver
from support.rigs import clocks_of

import hfcore as hf
from hfcore import demo
from hfcore.editing.clocks import correct_clocks
from hfcore.errors import CancelledError
from hfcore.geometry.cuboid import rows_inside
from hfcore.model.rules import is_sensor
from hfcore.sync.overlay import project
from hfcore.timing.clocks import Correction
from hfcore.timing.matching import closest


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HFVIEWER_HOME", str(tmp_path_factory.mktemp("demo")))
        made = demo.demo_path()
        patch.setattr(demo, "demo_frame", None)
        assert demo.demo_path() == made
    return made


def test_its_sensors_and_labels(path):
    frame = hf.load(path)
    rates = {name: round(ch.sample_rate) for name, ch in frame.channels.items() if is_sensor(ch)}
    labels = {"camera/boxes": 30, "lidar/cuboids": 10}
    assert rates == {"camera": 30, "imu": 100, "lidar": 10, "odometry": 50} | labels
    assert len(frame.channels["battery"]) > 8 and frame.duration == 20
    assert frame.channels["camera"][0].shape == (360, 640, 3)
    assert frame.channels["camera/boxes"][0][["label", "origin"]].tolist() == [
        ("forklift", "drawn")
    ]
    assert len(frame.channels["labels"]) == 3


def test_the_forklifts_cuboid_encloses_its_points_and_its_box(path):
    with hf.edit(path) as editor:
        editor.set_clock("camera", "-40ms")
        editor.set_clock("lidar", "25ms")
        track = editor.frame.context.edits.tracks[5]
        for key in track.keys[::20]:
            points = editor.frame.channels["lidar"][key["position"]]
            points = points[points[:, 2] > -1.1]
            inside, near = (len(rows_inside(key["geometry"], points, m)) for m in (0.03, 0.3))
            assert inside >= 0.98 * near > 50
        editor.project_track(track.id, "camera")
        for boxes in editor.frame.channels["camera/boxes"][::50]:
            drawn, projected = np.array(boxes[["x", "y", "w", "h"]].tolist())
            assert np.abs(drawn - projected).max() < 0.15 * drawn[3]


def test_the_planted_faults_are_found_and_nothing_else(path):
    found = hf.check(hf.load(path), deep=True)
    assert [(f.channel, f.kind) for f in found] == [
        ("camera", "late_start"),
        ("lidar", "offset"),
        ("camera", "offset"),
        ("camera", "gap"),
        ("lidar", "gap"),
        ("camera", "gap"),
    ]
    for finding, size, way in ((found[1], 25, "early"), (found[2], 40, "late")):
        words = finding.message.split()
        assert float(words[3]) == pytest.approx(size, abs=1) and words[4:6] == ["ms", way]


def test_correcting_the_measured_clocks_settles_the_overlay(path):
    def pixels(frame):
        found = project(frame, "camera", 280, "lidar", 100, (640, 360))
        return found.pixels[found.ranges.argmax()]

    with hf.edit(path) as editor:
        as_recorded = pixels(editor.frame)
        clocks = clocks_of(editor.frame)
        assert correct_clocks(editor, clocks.off, False) == ["camera", "lidar"]
        as_measured = pixels(editor.frame)
        editor.set_clock("camera", "-40ms")
        editor.set_clock("lidar", "25ms")
        true = pixels(editor.frame)
    assert np.abs(as_measured - true).max() < 0.2 and np.abs(as_recorded - true).max() > 3


@pytest.mark.parametrize("row", [0, 250, 400])
def test_the_lidar_lands_on_the_labelled_forklift(path, row):
    frame = hf.load(path)
    camera = frame.channels["camera"] = frame.channels["camera"]._corrected(Correction(-40_000_000))
    frame.channels["lidar"] = frame.channels["lidar"]._corrected(Correction(25_000_000))
    scan = closest(frame.channels["lidar"].timestamps_ns, int(camera.timestamps_ns[row]))
    found = project(frame, "camera", row, "lidar", scan, (640, 360))
    x, y, w, h = frame.channels["camera/boxes"][row][["x", "y", "w", "h"]][0].tolist()
    across, down = ((found.pixels - (x, y)) / (w, h)).T
    tail = found.ranges[(np.abs(across - 0.5) < 0.25) & (np.abs(down - 0.68) < 0.1)]
    beside = found.ranges[
        (np.abs(np.abs(across - 0.5) - 0.62) < 0.06) & (np.abs(down - 0.6) < 0.05)
    ]
    assert found.compensated and len(tail) > 10
    assert np.ptp(tail) < 0.3 and beside.min() > tail.max() + 1


def test_a_cancelled_run_leaves_no_file(tmp_path, monkeypatch):
    def cancel(done, total):
        if done > 3:
            raise CancelledError

    monkeypatch.setenv("HFVIEWER_HOME", str(tmp_path))
    with pytest.raises(CancelledError):
        demo.demo_path(cancel)
    assert not list(tmp_path.rglob("*.hframe*"))


def test_each_hint_does_what_it_says(path, tmp_path, monkeypatch, qtbot, request):
    copy = Path(shutil.copy(path, tmp_path))
    monkeypatch.setattr(demo, "demo_path", lambda progress, fresh: copy)
    ui = Driver(measuring=False)
    request.addfinalizer(ui.viewer.close)
    ui.act("demo")
    hints = ui.window.help.hints

    ui.press(hints.go)
    ui.wait_for_clocks()
    assert set(ui.measuring.off) == {"camera", "lidar"}
    ui.press(ui.window.sync.fix_all)
    assert not ui.measuring.off

    ui.press(hints.next)
    ui.press(hints.go)
    before = ui.document.coverage.lacking()["lidar"]
    ui.type(ui.window.align.tolerance, "30")
    assert ui.document.coverage.lacking()["lidar"] > before + 100

    ui.press(hints.next)
    ui.press(hints.go)
    ui.drag_pixels((448, 10), (518, 62))
    ui.key("T")
    track = ui.document.edits.tracks[ui.chosen.tracks[0]]
    rows = ui.session.resolved(track).visible_rows
    drawn = ui.document.frame.channels["camera"].timestamps_ns.searchsorted(
        ui.playhead.whole[0] + 2 * 10**9
    )
    assert track.label == "sign" and rows[0] < drawn - 10 and rows[-1] > drawn + 10

    ui.press(hints.next)
    ui.press(hints.go)
    assert "frames stay" in ui.dialog.headline.text()
