import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF
from support.driver import CTRL, MIDDLE, SHIFT

import hfcore as hf
from hfviewer.timeline.sample_lanes import HeatLane

RED, AMBER = 0xF0776C, 0xF2B44D


def spans(ui):
    return [
        (s.label or s.kind, s.start_ns / 1e9, s.stop_ns / 1e9)
        for s in ui.document.frame.context.spans
    ]


def test_every_panel_follows_and_says_how_far_its_sample_is(ui):
    ui.viewer.seek("+1.23s")
    ui.wait()
    assert ui.panel("camera").shown.image[0, 0, 0] == 12
    assert ui.panel("camera").status.text().endswith("frame 13 of 40 · 30 ms before the playhead")
    assert ui.panel("lidar").status.text().endswith("10 ms before the playhead")
    values = [sample.value for sample in ui.panel("imu").plot.readings.playhead.values()]
    np.testing.assert_allclose(values, np.sin(1.23 * np.array([1, 2, 3])))
    ui.viewer.seek("+2.2s")
    ui.wait()
    assert ui.panel("lidar").view.notice.startswith("No sample within 20 ms")


def test_stepping_goes_by_the_chosen_channel(ui):
    ui.key("Right", "Shift+Right", "D")
    assert ui.playhead.time_ns == 10**9
    ui.pick(ui.window.timeline.step_by, "Step by imu")
    ui.key("F")
    assert ui.playhead.time_ns == 1_010_000_000
    ui.key("End", "F")
    assert ui.playhead.time_ns == 3_990_000_000


def test_samples_on_one_timestamp_can_each_be_stepped_to(show):
    images = np.arange(3, dtype=np.uint8)[:, None, None] * np.ones((16, 16), np.uint8)
    ui = show(hf.Hyperframe({"camera": hf.Channel(images, [0, 1, 1])}))
    ui.key("F")
    assert ui.panel("camera").shown.row == 1
    ui.key("F")
    assert ui.panel("camera").shown.row == 2


def test_play_stops_at_the_end_unless_it_loops(ui, qtbot):
    ui.pick(ui.window.timeline.speed, "8×")
    ui.playhead.play(True)
    qtbot.waitUntil(lambda: not ui.playhead.playing, timeout=30000)
    assert ui.playhead.time_ns == 3_990_000_000
    ui.act("loop")
    ui.session.selection.set(range_ns=(10**9, 2 * 10**9))
    ui.viewer.seek(1.9)
    ui.playhead.play(True)
    qtbot.waitUntil(lambda: 10**9 <= ui.playhead.time_ns < 1.9e9, timeout=30000)
    assert ui.playhead.playing


def test_zoom_pan_and_fit(ui):
    at = ui.on_lane("camera", 2)
    ui.wheel(ui.timeline, at, 6, CTRL)
    start, stop = ui.playhead.view
    assert stop - start == pytest.approx(3.99e9 * 0.8**6, rel=1e-3)
    assert (ui.on_lane("camera", 2) - at).manhattanLength() <= 1
    ui.drag(ui.timeline, at, at - QPoint(100, 0), button=MIDDLE)
    assert (ui.on_lane("camera", 2) - at).x() == pytest.approx(-100, abs=1)
    ui.key("Ctrl+F")
    assert ui.playhead.view == ui.playhead.whole


def test_a_range_snaps_is_labelled_and_its_end_drags(ui):
    ui.drag(ui.timeline, ui.on_lane("camera", 0.52), ui.on_lane("camera", 1.48), SHIFT)
    ui.key("L")
    ui.reply("turn")
    ui.drag(ui.timeline, ui.on_lane("labels", 1.5), ui.on_lane("labels", 2.81))
    assert spans(ui) == [("turn", 0.5, 2.8)]
    ui.key("Ctrl+Z")
    assert spans(ui) == [("turn", 0.5, 1.5)]


def test_keys_mark_label_exclude_and_review(ui):
    ui.key("L", "Shift+F", "L")
    ui.reply("go")
    ui.key("X", "F", "W", "W")
    assert spans(ui) == [("go", 0, 1), ("exclusion", 1, 1.1), ("reviewed", 1.1, 1.3)]
    assert ui.tab("Align").complete.text() == "34 of 39 frames complete"


def test_the_heatmap_explains_itself_and_leads_to_the_next_hole(ui):
    assert ui.tab("Align").complete.text() == "35 of 40 frames complete"
    assert ui.window.align.lacking.text().startswith("5 lack lidar")
    text = ui.timeline.explain(QPointF(ui.on_lane("lidar", 2.1, nth=1)))
    assert "180 ms before it, beyond the tolerance of 20 ms" in text
    ui.key("M")
    assert ui.playhead.time_ns == 2 * 10**9
    ui.type(ui.window.align.tolerance, "100")
    assert ui.window.align.complete.text() == "36 of 40 frames complete"
    ui.pick(ui.window.align.channel, "lidar")
    ui.window.align.required.click()
    ui.wait()
    assert ui.window.align.complete.text() == "40 of 40 frames complete"


def test_one_missing_frame_and_one_nan_show_among_many(show):
    times = np.arange(200_000) / 100
    values = np.zeros(len(times))
    values[150_000] = np.nan
    other = hf.Channel(np.delete(values, 50_000), np.delete(times, 50_000))
    ui = show(hf.Hyperframe({"a": hf.Channel(times, times), "b": other}))
    pixels = ui.colours(ui.timeline)
    for colour, seconds in ((RED, 500), (AMBER, 1500)):
        at = ui.on_lane("b", seconds, nth=1)
        found = np.flatnonzero((pixels[at.y() - 4 : at.y() + 4] == colour).any(axis=0))
        assert found.mean() == pytest.approx(at.x(), abs=2)
    assert "NaN in the data" in ui.timeline.explain(QPointF(ui.on_lane("b", 1500, nth=1)))


def test_a_lane_has_a_hole_for_lost_samples_and_none_for_bursts(show):
    times = (np.arange(3000)[:, None] * 0.04 + [0, 0.002, 0.004]).ravel()
    times = times[(times < 60) | (times > 60.3)]
    ui = show(hf.Hyperframe({"a": hf.Channel(times, times)}))
    start, gap, stop = (ui.on_lane("a", seconds) for seconds in (1, 60.15, 119))
    row = ui.colours(ui.timeline)[gap.y(), start.x() : stop.x()]
    holes = start.x() + np.flatnonzero(row != np.median(row))
    assert len(holes)
    assert holes == pytest.approx(gap.x(), abs=3)


def test_a_finding_leads_to_its_place_and_becomes_an_exclusion(ui):
    card = ui.window.findings
    ui.pick_row(card.findings, [f.kind for f in card.findings.keys].index("gap"))
    assert ui.panel("lidar").view.notice.startswith("No sample within")
    ui.press(card.exclude)
    assert [span[0] for span in spans(ui)] == ["lidar gap"]
    # The scans at 1.92 s and 2.52 s are the gap's ends, and are good.
    assert spans(ui)[0][1:] == pytest.approx((1.97, 2.47))
    assert ui.document.frame.channels["lidar"].valid.all()
    assert not ui.document.coverage.lacking()


def test_dragging_a_lane_shifts_its_clock_in_one_step(ui):
    ui.drag(ui.timeline, ui.on_lane("imu", 1), ui.on_lane("imu", 1.5), CTRL)
    assert ui.document.frame.channels["imu"].timestamps[0] == pytest.approx(0.5, abs=0.01)
    assert ui.document.coverage.lacking()["imu"] in (5, 6)
    ui.key("Ctrl+Z")
    assert ui.document.frame.channels["imu"].timestamps[0] == 0


def test_the_last_tick_does_not_come_round_to_the_start(show):
    times = np.arange(11) / 10
    ui = show(hf.Hyperframe({"a": hf.Channel(times, times), "b": hf.Channel(times[5:], times[5:])}))
    at, pixels = ui.on_lane("b", 0), ui.colours(ui.timeline)
    assert 0x4FD1B0 in pixels[at.y()]
    assert 0x4FD1B0 not in pixels[at.y(), : at.x() + 20]


def test_on_a_short_timeline_the_lane_that_changes_comes_into_view(show):
    times = np.arange(40) / 10
    ui = show(hf.Hyperframe({name: hf.Channel(times, times) for name in "abcdef"}))
    ui.timeline.setFixedHeight(110)
    ui.type(ui.tab("Align").tolerance, "30")
    assert sum(isinstance(lane, HeatLane) for lane, _ in ui.timeline.placed_lanes()) == 5
    ui.key("X")
    assert "excluded" in [lane.title for lane, _ in ui.timeline.placed_lanes()]


def test_the_first_save_leaves_the_selected_track_in_view(ui):
    def titles():
        return [lane.title for lane, _ in ui.timeline.placed_lanes()]

    ui.timeline.setFixedHeight(62)
    ui.draw(20, 40, 24, 24)
    assert "object #1" in titles()
    scrolled = []
    ui.timeline._scrollbar.valueChanged.connect(scrolled.append)
    ui.key("Ctrl+S")
    assert not ui.document.workspace.unsaved
    assert "object #1" in titles() and not scrolled


def test_a_plot_turns_a_whole_page_when_playing_backwards(ui):
    plot = ui.panel("imu").plot
    ui.viewer.seek("+2.5s")
    plot.look((2 * 10**9, 3 * 10**9))
    ui.playhead.play(True, backwards=True)
    ui.playhead.seek(1_900_000_000)
    ui.playhead.play(False)
    assert plot.view == (10**9, 2 * 10**9)


def test_the_range_to_loop_goes_with_its_recording(ui, rig_path):
    ui.session.selection.set(range_ns=(10**9, 2 * 10**9))
    ui.window.files.open_paths([rig_path])
    ui.wait()
    assert ui.chosen.range_ns is None
    assert ui.playhead.loop_range is None
