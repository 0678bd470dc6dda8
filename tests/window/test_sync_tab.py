"""What the Sync tab and the findings show, and the ways to correct a clock."""

import h5py
import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QMenu
from support.driver import chart_x
from support.gyros import gyros

import hfcore as hf


def starts(ui):
    return {name: channel.timestamps[0] for name, channel in ui.document.sensors.items()}


def rows(bars):
    return {bar.title: bar for bar in bars.bars}


def fixable(ui):
    listing = ui.window.findings.findings
    areas = [listing.button_area(listing.model().index(at)) for at in range(len(listing.keys))]
    pairs = zip(listing.keys, areas, strict=True)
    return {finding.channel: area.center().toPoint() for finding, area in pairs if area}


@pytest.fixture
def two_off(show):
    ui = show(gyros(wrist=0.12, head=-0.05, foot=0), measuring=True)
    ui.wait_for_clocks()
    return ui


def test_wrong_clocks_show_with_no_click_and_fix_all_is_one_step(two_off):
    ui, tab = two_off, two_off.window.sync
    assert ui.window.inspector.currentWidget() is tab
    assert tab.headline.text() == "2 of 4 clocks are off"
    assert tab.reference.whole_text == "Measured on opening, against body"
    errors = {name: bar.value for name, bar in rows(tab.sensors).items()}
    assert errors == pytest.approx({"body": 0, "wrist": 0.12, "head": -0.05, "foot": 0}, abs=1e-3)
    assert ui.chosen.channel in fixable(ui)
    ui.press(tab.fix_all)
    assert list(starts(ui).values()) == pytest.approx([0] * 4, abs=1e-3)
    assert tab.headline.text() == "All 4 clocks agree"
    assert not fixable(ui)
    assert ui.document.editor.unsaved == 1
    ui.key("Ctrl+Z")
    assert starts(ui)["wrist"] == 0.12
    assert fixable(ui).keys() == {"wrist", "head"}


def test_a_finding_fixes_its_own_clock_and_the_deep_check_does_not_repeat_it(two_off):
    ui = two_off
    ui.act("deep_check")
    assert [f.channel for f in ui.document.findings if f.kind == "offset"].count("wrist") == 1
    ui.click(ui.window.findings.findings.viewport(), fixable(ui)["wrist"])
    assert starts(ui) == pytest.approx({"body": 0, "wrist": 0, "head": -0.05, "foot": 0}, abs=1e-3)
    assert fixable(ui).keys() == {"head"}


def test_the_charts_show_the_selected_sensor_and_apply_corrects_it(two_off):
    ui, tab = two_off, two_off.window.sync
    ui.pick_row(tab.sensors.list, list(rows(tab.sensors)).index("wrist"))
    assert tab.apply.text() == "Apply −120 ms"
    reference, recorded, corrected = tab.details.motion.plot.series

    def misfit(curve, shift=0):
        return np.std(np.interp(curve.x + shift, reference.x, reference.y) - curve.y)

    assert max(misfit(corrected), misfit(recorded, -0.12)) < 0.2 * misfit(recorded)
    ui.press(tab.apply)
    assert starts(ui)["wrist"] == pytest.approx(0, abs=1e-3)
    assert not tab.apply.isEnabled()


def test_another_reference_is_chosen_under_the_headline(two_off):
    ui, tab = two_off, two_off.window.sync
    ui.press(tab.reference)
    menu = tab.reference.findChild(QMenu)
    next(action for action in menu.actions() if action.text() == "wrist").trigger()
    menu.close()
    ui.wait()
    assert tab.reference.whole_text == "Measured against wrist"
    assert rows(tab.sensors)["body"].value == pytest.approx(-0.12, abs=1e-3)


def test_a_candidate_of_a_repeating_motion_is_tried_and_confirmed(show):
    ui = show(gyros(period=0.6, wrist=0.1))
    ui.session.selection.set(channel="wrist")
    ui.act("measure_all")
    tab = ui.window.sync
    assert ui.measuring.sensor("wrist").status == "unreliable"
    assert not tab.apply.isEnabled()
    ui.press(tab.details.candidates[0])
    assert starts(ui)["wrist"] == pytest.approx(0.6 * round(starts(ui)["wrist"] / 0.6), abs=0.01)
    chart = tab.details.fit
    ui.click(chart, QPoint(round(chart_x(chart, -0.1)) + 3, 40))
    assert starts(ui)["wrist"] == pytest.approx(0, abs=0.01)
    ui.press(tab.details.confirm)
    assert ui.measuring.sensor("wrist").status == "measured"
    assert ui.document.editor.unsaved == 1


def test_unrelated_clocks_are_found_and_do_not_squeeze_the_axis(show):
    ui = show(gyros(wrist=0.005, phone=7200))
    ui.session.selection.set(channel="phone")
    ui.act("measure_all")
    tab = ui.window.sync
    ui.press(tab.details.search_all)
    assert rows(tab.sensors)["phone"].value == pytest.approx(7200, abs=1e-3)
    assert tab.sensors.range == (-0.01, 0.01)


def test_sensors_without_motion_are_folded_and_chosen_columns_measure_them(show):
    frame = gyros(wrist=0)
    times, turning = frame.channels["body"].timestamps, frame.channels["body"].to_numpy()[:, :1]
    others = {f"gauge{n}": hf.Channel(turning, times + 0.03, columns=["load"]) for n in range(30)}
    ui = show(hf.Hyperframe(dict(frame.channels) | others))
    ui.act("measure_all")
    tab = ui.window.sync
    assert list(rows(tab.sensors)) == ["body", "wrist", "▸ 30 sensors not measured"]
    ui.pick_row(tab.sensors.list, 2)
    ui.pick_row(tab.sensors.list, 3)
    assert ui.measuring.sensor("gauge0").reason in tab.details.verdict.text()
    ui.press(tab.options_button)
    ui.pick(tab.options.columns[0], "load")
    ui.pick(tab.options.columns[1], "gyro_x")
    ui.pick(tab.options.search, "within 100 ms")
    ui.press(tab.options.measure)
    assert rows(tab.sensors)["gauge0"].value == pytest.approx(0.03, abs=1e-3)
    assert tab.options.intervals.plot.caption == "median 10 ms"


def test_an_offset_is_typed_nudged_or_set_by_marks(show):
    ui = show(gyros(wrist=0))
    tab = ui.window.sync
    ui.press(tab.by_hand_button)
    ui.pick(tab.pairing.channel, "wrist")
    ui.type(tab.by_hand.offset, "-25")
    ui.key("]", "]")
    assert ui.document.frame.channels["wrist"].timestamps_ns[0] == -23 * 10**6
    for seen, true in ((1.0, 1.5), (11.0, 11.51)):
        ui.playhead.seek_sample("wrist", round(seen * 100))
        ui.press(tab.by_hand.mark_buttons[0])
        ui.playhead.seek_sample("body", round(true * 100))
        ui.press(tab.by_hand.mark_buttons[1])
    np.testing.assert_allclose(
        ui.document.frame.channels["wrist"].timestamps[[100, 1100]], [1.5, 11.51]
    )


def test_an_undone_pair_of_marks_no_longer_counts(show):
    ui = show(gyros(wrist=0))
    ui.session.selection.set(channel="wrist")
    for seen, true, then in ((100, 150, ["Ctrl+Z"]), (1100, 1120, [])):
        ui.playhead.seek_sample("wrist", seen)
        ui.act("mark_channel")
        ui.playhead.seek_sample("body", true)
        ui.act("mark_reference")
        ui.key(*then)
    assert ui.document.frame.channels["wrist"].timestamps[[0, 1100]].tolist() == [0.2, 11.2]
    assert ui.chosen.sync_marks == (("wrist", 1100), ("body", 1120))


def test_joints_get_a_latency_each_and_a_correction_goes_to_all_episodes(show, tmp_path):
    commands = gyros().channels["body"].to_numpy()[:, :2]
    with h5py.File(tmp_path / "demos.hdf5", "w") as file:
        for n in range(3):
            file[f"data/demo_{n}/actions"] = commands[30:]
            joints = np.column_stack([commands[20:-10, 0], commands[:-30, 1]])
            file[f"data/demo_{n}/obs/joint_pos"] = joints
    ui = show(tmp_path / "demos.hdf5", rate=100)
    ui.act("measure_all")
    tab = ui.window.sync
    assert [bar.value for bar in tab.joints.bars] == pytest.approx([0.1, 0.3], abs=0.005)
    assert not fixable(ui)
    name = ui.chosen.channel
    ui.key("]")
    ui.press(tab.all_episodes)
    ui.press("Apply")
    ui.key("Ctrl+S")
    assert hf.load(tmp_path / "demos.hdf5", episode=2).channels[name].timestamps_ns[0] == 10**6


def test_selecting_another_sensor_scrolls_back_to_its_name(two_off):
    ui, tab = two_off, two_off.window.sync
    tab.scroller.setMaximumHeight(120)
    ui.wait()
    bar = tab.scroller.verticalScrollBar()
    bar.setValue(bar.maximum())
    ui.press(tab.apply)
    assert bar.value() > tab.details.y()
    ui.session.selection.set(channel="foot")
    ui.wait()
    assert bar.value() == 0


def two_gyros(folder, seconds, second_start=0.0):
    """Two tables of one motion. The second one's logger started 0.3 s into it."""
    times = np.arange(round(seconds * 100) + 30) / 100
    rng = np.random.default_rng(0)
    motion = np.sin(times[:, None, None] * rng.uniform(1, 15, (3, 8)) + rng.uniform(0, 6, (3, 8)))
    paths = [folder / "first.csv", folder / "second.csv"]
    parts = slice(-30), slice(30, None)
    for path, start, rows in zip(paths, (0, second_start), parts, strict=True):
        table = np.column_stack([start + times[:-30], motion.sum(axis=2)[rows]])
        np.savetxt(path, table, delimiter=",", header="time_s,gyro_x,gyro_y,gyro_z", comments="")
    return paths


def test_no_wider_search_is_offered_for_a_recording_that_is_too_short(show, tmp_path):
    ui = show(two_gyros(tmp_path, 0.12), measuring=True)
    ui.wait_for_clocks()
    details = ui.window.sync.details
    assert details.verdict.isVisible() and "too short" in details.verdict.text()
    assert not details.search_all.isVisible()


def test_lining_up_the_starts_measures_again_and_selects_the_sensor_that_is_off(show, tmp_path):
    ui = show(two_gyros(tmp_path, 20, second_start=5000), measuring=True)
    ui.press("Leave them")
    ui.wait_for_clocks()
    reference = ui.measuring.reference_in_use
    ui.session.selection.set(channel=reference)
    ui.act("line_up")
    ui.wait_for_clocks()
    assert [ui.chosen.channel] == list(ui.measuring.off) != [reference]
    assert ui.window.sync.apply.isEnabled()
    assert ui.window.sync.apply.text().endswith("300 ms")
