"""The trajectory panel, and the segments that it draws."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QGraphicsItem, QMenu

import hfcore as hf
from hfviewer.render import path_segments
from hfviewer.render.path_segments import MOST_SEGMENTS, segments_in


@pytest.fixture
def path(tmp_path):
    """East for 100 m, then north for 50 m, at 10 m/s. The samples from 40 to 60 m are lost."""
    times = np.delete(np.arange(151) / 10, range(41, 60))
    east, north = np.minimum(times, 10) * 10, np.maximum(times - 10, 0) * 10
    channels = {
        "pose": hf.Channel(
            np.column_stack([east, north, east * 0]),
            times,
            columns=["pos_x", "pos_y", "pos_z"],
            units="m",
        ),
        "gps": hf.Channel(
            np.array([[0, 0], [0, 9], [0.0002, 9]]), [0, 7, 14], columns=["lat", "lon"]
        ),
        "lost": hf.Channel(np.zeros((2, 2)), [0, 1], columns=["lat", "lon"]),
    }
    hf.save(hf.Hyperframe(channels), tmp_path / "a.hframe")
    return tmp_path / "a.hframe"


def opened(ui, name):
    for panel in list(ui.window.area.panels.values()):
        panel.close()
    panel = ui.window.area.add_panel([name], "trajectory")
    ui.wait()
    return panel


def on_screen(view, x, y):
    return view.mapFromScene(view.box.mapViewToScene(QPointF(x, y)))


def drawn(*strokes):
    """Segment, end, axis."""
    points = [np.column_stack(stroke.lines.getData()) for stroke in strokes]
    return np.vstack(points).reshape(-1, 2, 2)


def test_tabs_of_one_channel_have_different_names(show, path):
    ui = show(path)
    panels = [
        ui.window.area.add_panel(["pose"], type) for type in ("plot", "trajectory", "message")
    ]
    ui.wait()
    names = [panel.windowTitle() for panel in panels]
    assert names == ["pose", "pose (trajectory)", "pose (message)"]


def test_the_path_so_far_is_bright_and_a_click_seeks(show, path):
    ui = show(path)
    view = opened(ui, "pose").view
    (trace,) = view.traces
    lengths = np.linalg.norm(np.diff(drawn(trace.whole), axis=1), axis=2)
    assert lengths.sum() == pytest.approx(130) and lengths.max() == pytest.approx(1)
    ui.click(view.viewport(), on_screen(view, 100, 20) + QPoint(5, 0))
    assert ui.playhead.time_ns == 12 * 10**9
    assert trace.marker.pos().toTuple() == pytest.approx((100, 20))
    assert drawn(trace.earlier, trace.recent)[-1, 1] == pytest.approx([100, 20])
    ui.click(view.viewport(), on_screen(view, 50, 0))
    assert ui.playhead.time_ns == 12 * 10**9


def test_zoom_and_pan_keep_the_aspect_and_fit_undoes_them(show, path):
    ui = show(path)
    view = opened(ui, "pose").view
    whole, grid = view.box.viewRect(), view.grid
    assert view.caption == f"grid {grid:g} m"
    ui.wheel(view.viewport(), on_screen(view, 100, 0), 6)
    before = on_screen(view, 100, 0)
    QTest.qWait(20)  # pyqtgraph ignores a move that follows another at once.
    ui.drag(view.viewport(), QPoint(100, 100), QPoint(40, 60))
    moved = on_screen(view, 100, 0) - before
    assert moved.x() < -25 and moved.y() < -15 and ui.playhead.time_ns == 0
    side = on_screen(view, 110, 10) - on_screen(view, 100, 0)
    assert side.x() == pytest.approx(-side.y(), abs=1) and view.grid < grid
    assert drawn(view.traces[0].whole)[..., 0].min() > 10
    ui.act("fit")
    assert view.box.viewRect().getRect() == pytest.approx(whole.getRect())


def test_the_pixels_that_are_kept_follow_a_pan(show, path):
    ui = show(path)
    view = opened(ui, "pose").view
    ui.wheel(view.viewport(), on_screen(view, 100, 10), 2)
    for _ in range(5):
        ui.colours(view)  # Each paint uses the cache.
        view.box.translateBy((15 * view.pixel, 0))
        ui.wait()
    kept = ui.colours(view)
    view.traces[0].whole.lines.setCacheMode(QGraphicsItem.CacheMode.NoCache)
    difference = kept.view(np.uint8).astype(int) - ui.colours(view).view(np.uint8)
    assert np.abs(difference).max() < 16


def test_a_further_channel_is_added_from_the_menu_and_remembered(show, path):
    ui = show(path)
    panel = opened(ui, "pose")
    panel.show_menu()
    menu = panel.findChild(QMenu)
    next(action for action in menu.actions() if action.text() == "Also show gps").trigger()
    menu.close()
    ui.viewer.close()
    pose, gps = show(path).panel("pose").view.traces
    assert (pose.title, gps.title) == ("pose", "gps (east, north)") and pose.colour != gps.colour
    assert drawn(gps.whole).ravel() == pytest.approx([0, 0, 0, 22.11], abs=0.01)
    assert not gps.marker.isVisible()


def test_a_receiver_that_never_has_a_fix_says_so(show, path):
    assert opened(show(path), "lost").notice.text() == "No sample has a position."


def test_segments_stay_within_a_pixel_and_leave_gaps_across_blocks(monkeypatch):
    monkeypatch.setattr(path_segments, "_BLOCK_ROWS", 1000)
    turn = np.linspace(0, 6, 20_000)
    xy = 100 * np.column_stack([np.cos(turn), np.sin(turn)])
    joined = np.ones(len(xy) - 1, bool)
    joined[[2999, 3000, 7777]] = False
    found = segments_in(xy, joined, np.array([-200, -200]), np.array([200, 200]), 1)
    assert len(found.rows) < 900 and [3000, 3000] in found.rows.tolist()
    assert all(joined[first:last].all() for first, last in found.rows)
    assert max(found.nearest(place)[0] for place in xy[::37]) < 1.5


def test_a_scribble_is_limited_and_a_line_across_the_view_is_kept():
    corners = np.array([0, 0]), np.array([500, 500])
    noise = np.random.default_rng(0).uniform(0, 500, (100_000, 2))
    assert 1000 < len(segments_in(noise, np.ones(99_999, bool), *corners, 1).rows) <= MOST_SEGMENTS
    across = np.array([[-2e6, 9], [-1e6, 9], [1e6, 9]])
    assert segments_in(across, np.ones(2, bool), *corners, 1).rows.tolist() == [[1, 2]]
