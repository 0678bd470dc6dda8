"""The window's own defaults, its findings, and what the Align tab shows of the tolerance."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from support.driver import chart_x

import hfcore as hf
from hfcore.model.finding import Finding
from hfviewer.state.plots import TIME_ERROR, Field, Row


def signal(step, seconds=10, gaps=(), **options):
    times = np.arange(0, seconds, step)
    for start, stop in gaps:
        times = times[(times < start) | (times > stop)]
    return hf.Channel(np.sin(times), times, **options)


def titles(ui):
    listing = ui.window.findings.findings
    return [listing.model().describe(key).title for key in listing.keys]


def test_the_window_exports_with_its_own_target_and_required_channels(show, tmp_path):
    channels = {
        "battery": signal(0.01),
        "cmd_vel": signal(0.1, gaps=[(3, 6)]),
        "speed": signal(0.02),
    }
    hf.save(hf.Hyperframe(channels), path := tmp_path / "robot.hframe")
    ui = show(path)
    assert (ui.playhead.step_by, ui.document.coverage.target) == ("speed", "speed")
    assert ui.document.coverage.complete.all()
    ui.act("export")
    ui.dialog.output.setText(str(tmp_path / "out.hframe"))
    ui.press(ui.dialog.go)
    exported = hf.load(tmp_path / "out.hframe").channels
    assert len(exported["speed"]) == 500 and exported["cmd_vel"].valid.all()
    tab = ui.tab("Align")
    ui.pick(tab.channel, "cmd_vel")
    tab.required.click()
    ui.wait()
    assert ui.document.coverage.lacking()["cmd_vel"] == pytest.approx(150, abs=10)


def test_findings_unfold_from_a_group_to_a_line_to_the_whole_message(show):
    gappy = {"a": signal(0.01, gaps=[(2, 3)]), "b": signal(0.01, gaps=[(6, 7)])}
    ui = show(hf.Hyperframe(gappy))
    listing = ui.window.findings.findings
    assert titles(ui) == ["2 channels have gaps"]
    ui.pick_row(listing, 0)
    assert titles(ui) == ["2 channels have gaps", "a", "b"]
    ui.pick_row(listing, 2)
    assert ui.playhead.time_ns == pytest.approx(6.5e9, abs=2e7)
    assert listing.model().describe(listing.keys[2]).body == listing.keys[2].message
    assert ui.window.findings.exclude.isVisible()
    ui.pick_row(listing, 0)
    assert len(listing.keys) == 1 and not ui.window.findings.exclude.isVisible()


def test_thousands_of_findings_are_listed_a_part_at_a_time(show):
    ui = show(hf.Hyperframe({"a": signal(0.01)}))
    ui.document.set_deep_findings(
        [Finding("frozen", "warning", f"camera{n}", n, n + 1, "") for n in range(5000)]
    )
    listing = ui.window.findings.findings
    ui.pick_row(listing, 0)
    assert (titles(ui)[0], titles(ui)[-1]) == ("5,000 channels freeze", "4,950 more…")
    listing.scrollToBottom()
    ui.pick_row(listing, 51)
    assert titles(ui)[-1] == "4,900 more…"


def test_a_click_on_the_curve_sets_the_tolerance_and_gives_the_frames_that_it_shows(ui):
    chart = ui.tab("Align").curves
    for decades in (-2, -1, -0.6):
        complete = chart.plot.series[0]
        ui.click(chart, QPoint(round(chart_x(chart, decades)), 50))
        tolerance_ns = ui.document.settings.tolerance_ns
        assert tolerance_ns == pytest.approx(10 ** (9 + decades), rel=0.05)
        kept = ui.document.frame.align(tolerance=tolerance_ns / 1e9, missing="drop")
        plotted = np.interp(np.log10(tolerance_ns / 1e9), complete.x, complete.y)
        assert plotted * 40 == pytest.approx(len(kept.channels["camera"]))


def test_the_cost_of_the_tolerance_is_shown_in_the_signals_unit(show):
    times = np.arange(1000) / 100
    odometer = hf.Channel(2 * times, times, columns=["distance (m)"])
    camera = hf.Channel(np.zeros((100, 16, 16, 3), "u1"), times[::10] + 0.002)
    ui = show(hf.Hyperframe({"camera": camera, "odometer": odometer}))
    tab = ui.tab("Align")
    ui.type(tab.tolerance, "100 ms")
    assert (tab.cost.quantity.currentText(), tab.cost.limit.text()) == ("distance (m)", "At 100 ms")
    assert [cell.text() for cell in tab.cost.cells["nearest"]] == ["≤ 0.02", "0.2"]
    ui.type(tab.tolerance, "5 s")
    assert tab.cost.cells["linear"][1].text() == "?"
    assert tab.cost.remarks.text().startswith("Cannot tell, because the signal is too short")


def test_the_align_tab_plots_the_time_error_of_the_channel_that_it_shows(ui):
    tab, asked = ui.tab("Align"), []
    ui.session.rows_wanted.connect(lambda rows, _: asked.extend(rows))
    assert ui.chosen.channel == "camera"
    ui.press(tab.plot_error)
    assert asked == [Row.of([Field(tab.channel.value(), kind=TIME_ERROR)])]


def test_an_episode_without_an_optional_channel_is_exported_too(show, tmp_path):
    episodes = {
        "a": hf.Hyperframe({"speed": signal(0.1), "cmd_vel": signal(0.2)}),
        "b": hf.Hyperframe({"speed": signal(0.1)}),
    }
    hf.save(episodes, path := tmp_path / "runs.hframe")
    ui = show(path)
    ui.act("export")
    assert ui.dialog.headline.text().startswith("200 of 200 frames stay")
