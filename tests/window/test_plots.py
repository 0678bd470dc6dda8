"""What a plot draws, and what the mouse does in it."""

import csv
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, QSize
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication
from support.driver import CTRL, MIDDLE, SHIFT, small_rig
from support.plots import Plot, Tree, double_click, plotted
from support.video_files import write_video

import hfcore as hf
from hfviewer.panels.plot.legend import lay_out_legend, small_font
from hfviewer.panels.plot.overlay import cross_area, time_difference
from hfviewer.panels.plot.saving import save_csv, save_svg
from hfviewer.state.plots import TIME_ERROR, Field, Row, Target
from hfviewer.widgets.basic import text_width
from hfviewer.widgets.theme import colours

START_NS = 1_700_000_000 * 10**9
TIMES = np.delete(np.arange(1000), slice(600, 700)) / 100
GYRO = np.sin(TIMES[:, None] * [1, 2, 3])


def robot():
    """The IMU has a gap from 6 to 7 s."""

    def channel(values, seconds, **options):
        times_ns = START_NS + np.rint(np.asarray(seconds) * 1e9).astype(int)
        return hf.Channel(values, times_ns, timestamp_unit="ns", **options)

    slow = np.arange(100) / 10
    return hf.Hyperframe(
        {
            "imu": channel(GYRO, TIMES, columns=["gyro_x", "gyro_y", "gyro_z"], units="rad/s"),
            "wheel": channel(100 + slow**2, slow + 0.003, columns=["speed"], units="m/s"),
            "mode": channel(np.array([2**60 + 1, 7, 3]), [1, 4, 4.5]),
        }
    )


XYZ = ["imu.gyro_x", "imu.gyro_y", "imu.gyro_z"]


@pytest.fixture
def ui(show):
    return show(robot())


def test_curves_are_the_samples_with_gaps_steps_and_dots(ui):
    plot = plotted(ui, XYZ, ["mode.value"])
    for (x, y), values in zip(plot.curves(), GYRO.T, strict=True):
        known = np.isfinite(y)
        np.testing.assert_allclose(x[known], TIMES, atol=1e-9)
        assert y[known].tolist() == values.tolist()
        assert x[~known] == pytest.approx([5.99])
    assert plot.dots() == []
    ((x, y),) = plot.curves(1)
    assert x == pytest.approx([1, 4, 4, 4.5, 4.5, plot.ranges()[0][1]])
    assert y.tolist() == [2.0**60, 2.0**60, 7, 7, 3, 3]
    ui.drag(plot.view, plot.at(2), plot.at(2.3), CTRL)
    assert plot.ranges(1)[0] == pytest.approx((2, 2.3), abs=0.02)
    x, y = plot.dots()[1]
    assert len(x) > 28
    np.testing.assert_allclose(y, np.sin(2 * x), atol=1e-9)
    assert plot.legend() == ["rad/s  imu: gyro", "x", "y", "z"]


def test_the_axes_have_round_ticks_where_their_values_are(ui):
    plot = plotted(ui, ["wheel.speed"])
    items = plot.view.figure.rows[0]
    ((*times,), (*values,)) = (axis._tickLevels[0] for axis in (items.time_axis, items.left.axis))
    assert (5, "5 s") in times
    assert (140, "140") in values
    layout = plot.view.placed
    expected = QPointF(layout.x(START_NS + 5 * 10**9), plot.box().left.y(140))
    assert (QPointF(plot.at(5, 140)) - expected).manhattanLength() < 1.5


def test_a_curve_of_another_unit_goes_on_the_right_axis(ui):
    plot = plotted(ui, XYZ)
    Tree(ui).drop(["wheel"], plot.view, plot.at(5))
    assert len(plot.curves()) == 3
    assert plot.curves(right=True)[0][1][:3] == pytest.approx([100, 100.01, 100.04])
    assert plot.ranges()[1] == pytest.approx((-1.16, 1.16), abs=0.01)
    assert plot.ranges(right=True)[1] == pytest.approx((92, 206), abs=1)
    assert plot.legend()[0] == "rad/s | m/s"
    plot.menu(plot.entry(0, 3), "On the right axis")
    assert len(plot.curves()) == 4
    assert not plot.side(right=True).box.isVisible()


def test_zooming_panning_and_fitting_in_both_directions(ui):
    plot = plotted(ui, ["wheel.speed"])
    whole = plot.ranges()
    ui.wheel(plot.view, plot.at(5), 1)
    assert plot.ranges()[0] == pytest.approx((1, 9), abs=0.03)
    ui.drag(plot.view, plot.at(5), plot.at(5.5), button=MIDDLE)
    assert plot.ranges()[0] == pytest.approx((0.5, 8.5), abs=0.04)
    low, high = plot.ranges()[1]
    ui.wheel(plot.view, QPoint(10, plot.at(5).y()), 1)
    assert np.ptp(plot.ranges()[1]) == pytest.approx(0.8 * (high - low))
    ui.drag(plot.view, plot.at(2, 110), plot.at(4, 130), CTRL)
    assert plot.ranges() == (pytest.approx((2, 4), abs=0.03), pytest.approx((110, 130), abs=0.4))
    ui.drag(plot.view, *(QPoint(10, plot.at(3, value).y()) for value in (125, 120)))
    assert plot.ranges()[1] == pytest.approx((115, 135), abs=0.5)
    double_click(ui, plot.view, plot.at(3))
    assert plot.ranges() == whole


def test_time_is_linked_across_plots_and_on_request_with_the_timeline(ui):
    first = plotted(ui, XYZ)
    second = Plot(ui, ui.window.area.add_panel(["wheel"]))
    ui.wait()
    ui.wheel(first.view, first.at(5), 3)
    assert second.ranges()[0] == first.ranges()[0] == pytest.approx((2.44, 7.56), abs=0.03)
    assert ui.playhead.view == ui.playhead.whole
    first.menu(first.at(5), "Link the plots' time to the timeline")
    assert ui.playhead.view == first.model.view != ui.playhead.whole
    second.menu(second.at(5), "Link time to the other plots")
    kept = second.ranges()[0]
    ui.wheel(ui.timeline, ui.on_lane("imu", 5), 2, CTRL)
    assert first.ranges()[0] == pytest.approx((np.array(ui.playhead.view) - START_NS) / 1e9)
    assert first.ranges()[0] != second.ranges()[0] == kept


def test_the_view_turns_a_page_when_the_playhead_leaves_it(ui):
    plot = plotted(ui, XYZ)
    ui.drag(plot.view, plot.at(1), plot.at(2), CTRL)
    ui.drag(plot.view, plot.at(1.2), plot.at(1.7))
    assert ui.playhead.time_ns - START_NS == pytest.approx(1.7e9, abs=5e6)
    ui.viewer.seek("+8s")
    ui.wait()
    assert plot.ranges()[0] == pytest.approx((7.5, 8.5), abs=0.02)


def test_the_legend_hides_solos_moves_and_removes_curves(ui):
    plot = plotted(ui, XYZ, ["wheel.speed"])

    def drawn(row=0):
        return [round(y[100] if row else np.arcsin(y[10]) * 10) for _, y in plot.curves(row)]

    ui.click(plot.view, plot.entry(0, 1))
    assert drawn() == [1, 3]
    double_click(ui, plot.view, plot.entry(0, 2))
    assert drawn() == [3]
    double_click(ui, plot.view, plot.entry(0, 2))
    assert drawn() == [1, 2, 3]
    ui.click(plot.view, cross_area(plot.box(), 0).center().toPoint())
    assert drawn() == [2, 3]
    ui.drag(plot.view, plot.entry(1, 0), plot.at(5))
    assert plot.fields == [[("imu", "gyro_y"), ("imu", "gyro_z"), ("wheel", "speed")]]
    ui.drag(plot.view, plot.entry(0, 0), QPoint(200, int(plot.box().area.bottom()) - 3))
    assert plot.fields == [[("imu", "gyro_z"), ("wheel", "speed")], [("imu", "gyro_y")]]


@pytest.mark.parametrize("width", [150, 210, 330, 900])
def test_a_legend_fits_and_cuts_no_word(qapp, width):
    names = tuple(f"left_arm/controller: actual.joint_{n}.position" for n in range(12))
    legend = lay_out_legend("rad  some/long/namespace: state", names, width, "")
    words = set(re.split(r"[ _./:…]+", "rad some long namespace state " + " ".join(names)))
    assert legend.more.text == f"+{12 - len(legend.entries)} more"
    areas = [entry.area for entry in (legend.title, *legend.entries, legend.more)]
    assert not any(a.intersects(b) for a in areas for b in areas if a is not b)
    for entry in (legend.title, *legend.entries):
        assert set(re.split(r"[ _./:…]+", entry.text)) - {""} <= words
        assert text_width(small_font(), entry.text) + entry.value_width <= entry.area.width()
        assert entry.area.left() + text_width(small_font(), entry.text) <= width


def test_hovering_gives_exact_values_and_none_in_a_gap(ui):
    plot = plotted(ui, ["imu.gyro_x", "wheel.speed"], ["mode.value"])
    ui.drag(plot.view, plot.at(1.9), plot.at(2.3), CTRL)
    assert plot.hover(plot.at(2)) == [
        ("2 s", ""),
        ("imu: gyro_x", f"{float(np.sin(2.0))!r} rad/s"),
        ("2.003 s", ""),
        ("wheel: speed", "104.0 m/s"),
    ]
    assert plot.hover(plot.at(2, row=1)) == [("1 s", ""), ("mode", str(2**60 + 1))]
    ui.key("Ctrl+F")
    assert [name for name, _ in plot.hover(plot.at(6.5))] == ["6.503 s", "wheel: speed"]
    assert plot.hover(plot.at(0.5, row=1)) == []


def test_two_cursors_give_the_difference_in_time_and_value(ui):
    plot = plotted(ui, ["wheel.speed"])
    ui.key("C")
    for which, seconds in enumerate((2, 8)):
        now = (plot.model.cursors[which] - START_NS) / 1e9
        ui.drag(plot.view, plot.at(now), plot.at(seconds))
    assert time_difference(plot.model.cursors) == "Δt 6 s (0.1667 Hz)"
    values = [samples[Field("wheel", "speed")].value for samples in plot.model.readings.cursors]
    assert values == [104, 164]
    assert ui.playhead.time_ns == START_NS


def test_aligned_values_lie_over_the_raw_ones(ui):
    plot = plotted(ui, ["wheel.speed"])
    ui.act("show_aligned")
    raw, (x, y) = plot.curves()
    expected = ui.document.frame.align(tolerance="suggested").channels["wheel"].to_numpy()
    assert len(raw[0]) == 100
    np.testing.assert_allclose(x, TIMES, atol=1e-9)
    np.testing.assert_array_equal(y, expected.ravel())


def test_a_clock_correction_moves_the_curve(ui):
    plot = plotted(ui, ["wheel.speed"])
    ui.session.correct_clock("wheel", 50_000_000)
    ui.wait()
    assert plot.curves()[0][0][:2] == pytest.approx([0.053, 0.153])


def test_a_range_is_selected_adjusted_and_labelled_on_the_signal(show, rig_path):
    ui = show(rig_path)
    plot = Plot(ui)
    ui.drag(plot.view, plot.at(1), plot.at(2), SHIFT)
    assert ui.chosen.range_ns == pytest.approx((1e9, 2e9), abs=1.1e7)
    assert ui.panel("camera").shown.row == 20
    stop_ns = ui.chosen.range_ns[1]
    ui.drag(plot.view, plot.at(1), plot.at(0.5))
    assert ui.chosen.range_ns == (pytest.approx(5e8, abs=1.1e7), stop_ns)
    assert ui.panel("camera").shown.row == 5
    ui.key("L")
    ui.reply("<b>turn</b>")
    ui.key("Esc", "Esc")
    ((span, tag),) = plot.view.tags
    assert (span.label, tag.left()) == ("<b>turn</b>", pytest.approx(plot.at(0.5).x(), abs=2))
    ui.click(plot.view, tag.center().toPoint())
    ui.drag(plot.view, plot.at(2), plot.at(3))
    assert ui.document.frame.context.spans[0].stop_ns == pytest.approx(3e9, abs=1.1e7)
    ui.key("Ctrl+Z")
    assert ui.document.frame.context.spans[0].stop_ns == stop_ns


def test_labels_and_a_channels_exclusions_tint_their_own_place(ui):
    plot = plotted(ui, ["wheel.speed"], ["imu.gyro_x"])
    with ui.document.editing("Mark") as editor:
        editor.add_label("+1.1s", "+1.9s", "walk")
        editor.exclude("+3.1s", "+3.9s", channel="imu")
    ui.wait()
    pixels = ui.colours(plot.view)

    def is_tinted(seconds, row):
        x, y = plot.at(seconds).x(), int(plot.box(row).area.top()) + 22
        return np.mean(pixels[y : y + 6, x - 8 : x + 8] != int(colours.well[1:], 16)) > 0.1

    assert [is_tinted(seconds, 0) for seconds in (0.5, 1.5, 3.5)] == [False, True, False]
    assert [is_tinted(seconds, 1) for seconds in (2.5, 3.5)] == [False, True]


def test_time_errors_with_a_band_that_sets_the_tolerance(ui):
    ui.document.change_settings(target="wheel", tolerance_ns=100_000_000)
    plot = plotted(ui, ["wheel.speed"])
    Tree(ui).menu(["imu"], "Time error")
    plot.menu(plot.at(5), "Remove this row")
    aligned = ui.document.frame.align("wheel", tolerance="10s").channels["imu"]
    np.testing.assert_allclose(plot.curves()[0][1], aligned.time_error_ns / 1e6)
    ui.click(plot.view, plot.at(2, 400))
    assert ui.playhead.time_ns - START_NS == 6_103_000_000
    assert len(plot.box().traced.outside_ns) == 8
    ui.drag(plot.view, plot.at(2, -100), plot.at(2, -350))
    assert ui.document.settings.tolerance_ns == pytest.approx(350e6, abs=11e6)
    assert plot.dots()[-1][0] == pytest.approx([6.403, 6.503, 6.603])
    ui.key("Ctrl+Z")
    assert ui.document.settings.tolerance_ns == 100_000_000


def test_a_row_says_why_it_is_empty(ui):
    plot = plotted(ui, ["imu.gone"])
    plot.model.add(
        [Row.of([Field("imu", kind=TIME_ERROR)]), Row.of([Field("mode", "value")], True)]
    )
    ui.wait()
    notices = [box.traced.notice for box in plot.view.placed.boxes]
    assert notices[0] == "Not in this recording"
    assert "is the target" in notices[1]
    assert "needs a steady rate" in notices[2]


def test_a_sound_has_a_waveform_and_a_spectrogram(show, tmp_path):
    tone = 0.5 * np.sin(2 * np.pi * 1000 * np.arange(16000) / 8000)
    ui = show(write_video(tmp_path / "clip.mov", range(60), sound=tone))
    tree = Tree(ui)
    tree.search("waveform")
    titles = [line.strip() for line in tree.lines]
    tree.menu(titles, "Plot only this")
    plot = Plot(ui)
    plot.menu(plot.entry(0, 0), "Spectrogram")
    assert np.nanmax(plot.curves()[0][1]) == pytest.approx(0.5, abs=1e-3)
    image = plot.view.figure.rows[1].image
    loudest = image.image[:, image.image.shape[1] // 2].argmax()
    assert image.mapToParent(QPointF(0, loudest + 0.5)).y() == pytest.approx(1000)
    plot.model.look((500_000_000, 505_000_000))
    ui.wait()
    x, y = plot.dots()[0]
    np.testing.assert_allclose(y, 0.5 * np.sin(2 * np.pi * 1000 * x), atol=1e-3)


def test_a_label_redraws_the_curves_and_a_box_does_not(show, monkeypatch):
    ui = show(small_rig())
    figure, drawn = Plot(ui).view.figure, []
    monkeypatch.setattr(figure, "paint_items", lambda *_: drawn.append(True))
    with ui.document.editing("Box") as editor:
        editor.set_box(editor.add_track("camera", "car"), 0, (1, 1, 9, 9))
    ui.wait()
    assert not drawn
    with ui.document.editing("Label") as editor:
        editor.add_label("+0.5s", "+1s", "turn")
    ui.wait()
    assert drawn


def test_plots_that_are_ready_together_leave_the_window_a_turn_between_them(ui, monkeypatch):
    plotted(ui, XYZ)
    ui.session.rows_wanted.emit([Row.of([Field("wheel", "speed")])], Target.NEW_PLOT)
    ui.wait()
    shown, workers = [], ui.session.workers
    for panel in ui.window.area.panels.values():
        monkeypatch.setattr(panel.view, "show_rows", shown.append)
    workers.quick.shutdown()
    workers.quick = ThreadPoolExecutor(1)
    ui.session.time_link.show((START_NS, START_NS + 10**9))
    workers.quick.submit(lambda: None).result()
    counts = set()
    while workers.busy:
        QApplication.processEvents()
        counts.add(len(shown))
    assert counts - {0} == {1, 2}


def test_many_rows_scroll(show):
    ui = show(hf.Hyperframe({"wide": hf.Channel(np.arange(30.0) * [[1], [2]], sample_rate=1)}))
    plot = plotted(ui, *([f"wide.{n}"] for n in range(30)))
    shown = len(plot.view.placed.boxes)
    assert 3 < shown < 30
    ui.wheel(plot.view, plot.entry(0, 0), -2)
    assert plot.curves()[0][1].tolist() == [2, 4]
    assert f"rows 3–{shown + 2} of 30" in plot.panel.status.text()
    ui.wheel(plot.view, plot.entry(0, 0), -99)
    assert plot.curves(shown - 1)[0][1].tolist() == [29, 58]


def test_the_visible_samples_are_saved_exactly_as_csv(ui, tmp_path):
    plot = plotted(ui, XYZ[:2], ["wheel.speed", "mode.value"])
    ui.click(plot.view, plot.entry(0, 1))
    plot.model.look((START_NS + 995_000_000, START_NS + 1_020_000_000))
    ui.wait()
    plot.menu(plot.at(1), "Save the visible data as CSV…")
    ui.choose_file(tmp_path / "a.csv")
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines())) == [
        ["timestamp_ns", "imu: gyro_x [rad/s]", "wheel: speed [m/s]", "mode: value"],
        [str(START_NS + 10**9), str(np.sin(1.0)), "", str(2**60 + 1)],
        [str(START_NS + 1_003_000_000), "", "101.0", ""],
        [str(START_NS + 1_010_000_000), str(np.sin(1.01)), "", ""],
        [str(START_NS + 1_020_000_000), str(np.sin(1.02)), "", ""],
    ]


def test_a_plot_is_saved_as_png_and_as_svg_with_its_text_as_text(show, tmp_path):
    values = 1e6 + np.sin(np.arange(4000) / 1000)
    ui = show(hf.Hyperframe({"a": hf.Channel(values, sample_rate=1, columns=["<b>x&y</b>"])}))
    plot = Plot(ui)
    plot.model.look((3000 * 10**9, 3100 * 10**9))
    ui.wait()
    for suffix in ("png", "svg"):
        plot.menu(plot.at(3050), f"Save as {suffix.upper()}…")
        ui.choose_file(tmp_path / f"a.{suffix}")
    image, on_curve = QImage(str(tmp_path / "a.png")), plot.at(3055.5, 1e6 + np.sin(3.0555))
    assert image.size() == QSize(plot.view.size() * 2)
    column = [image.pixelColor(on_curve.x() * 2, on_curve.y() * 2 + n).blue() for n in range(-4, 5)]
    assert max(column) > 200
    svg = ElementTree.parse(tmp_path / "a.svg")
    assert "<b>x&y</b>" in [text.text for text in svg.iterfind(".//{*}text")]
    longest = max((path.get("d") for path in svg.iterfind(".//{*}path")), key=len)
    x, y = np.array(re.findall(r"([-\d.]+),([-\d.]+)", longest), float).T
    assert np.interp(on_curve.x(), x, y) == pytest.approx(on_curve.y(), abs=1.5)


def test_a_legend_gives_no_value_that_could_be_misread(ui, tmp_path):
    plot = plotted(ui, ["imu.gyro_x"])
    errors = Row.of([Field("wheel", kind=TIME_ERROR)])
    plot.model.set_rows((replace(plot.model.rows[0], spectrogram=True), errors))
    ui.wait()
    save_svg(plot.model, plot.view, tmp_path / "a.svg")
    ui.wait()
    texts = [text.text for text in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}text")]
    assert texts[texts.index("imu: gyro_x") + 1] == "ms"
    assert "no match" in texts


def test_a_plot_is_never_saved_over_the_recording(show, tmp_path):
    (path := tmp_path / "log.csv").write_text("time,a\n0,1\n1,2\n2,4\n")
    ui = show(path)
    save_csv(Plot(ui).model, path)
    ui.wait()
    assert "would change the recording" in ui.dialog.message.text()
    assert path.read_text() == "time,a\n0,1\n1,2\n2,4\n"
