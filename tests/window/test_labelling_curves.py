"""Labelling on a curve, beside a camera that has another clock."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from support.driver import SHIFT
from support.plots import plotted

import hfcore as hf
from hfviewer.widgets.span_colours import span_colour


@pytest.fixture
def ui(show):
    times = np.arange(1000) / 100
    camera = hf.Channel(np.zeros((100, 8, 8, 3), np.uint8), times[::10])
    imu = hf.Channel(np.sin(times), times, columns=["x"])
    return show(hf.Hyperframe({"camera": camera, "imu": imu}))


def spans(ui):
    return [(s.start_ns / 1e9, s.stop_ns / 1e9) for s in ui.document.frame.context.spans]


def about(*ranges):
    return [pytest.approx(ends, abs=0.02) for ends in ranges]


def label(ui, text, key="L"):
    ui.key(key)
    ui.reply(text)


def correct(ui, channel, offset):
    with ui.document.editing("Correct clock") as editor:
        editor.set_clock(channel, offset)
    ui.wait()


def test_ranges_stay_on_the_curve_that_they_were_selected_on(ui):
    plot = plotted(ui, ["imu.x"])
    ui.drag(plot.view, plot.at(1), plot.at(2), SHIFT)
    label(ui, "walk", "1")
    ui.drag(plot.view, plot.at(3), plot.at(3.5), SHIFT)
    ui.drag(ui.timeline, ui.on_lane("imu", 3.5), ui.on_lane("imu", 4))
    ui.key("1")
    ui.drag(plot.view, plot.at(5), plot.at(5.5), SHIFT)
    label(ui, "run")
    ui.drag(plot.view, plot.at(5.5), plot.at(6))
    ui.drag(plot.view, plot.at(7), plot.at(8), SHIFT)
    ui.key("X")
    ui.drag(ui.timeline, ui.on_lane("camera", 8.5), ui.on_lane("camera", 9), SHIFT)
    label(ui, "seen")
    correct(ui, "camera", "0.5s")
    assert spans(ui) == about((1, 2), (3, 4), (5, 6), (7, 8), (9, 9.5))
    correct(ui, "imu", "-1s")
    assert spans(ui) == about((0, 1), (2, 3), (4, 5), (6, 7), (9, 9.5))
    assert {span.channel for span in ui.document.frame.context.spans} == {None}


def test_a_label_on_a_derived_curve_moves_with_its_sensor(ui):
    with ui.document.editing("Derive") as editor:
        editor.derive("rate", "derivative", "imu")
        editor.derive("size", "scale", "rate", factor=2)
    ui.wait()
    plot = plotted(ui, ["size.x"])
    ui.drag(plot.view, plot.at(1), plot.at(2), SHIFT)
    label(ui, "walk")
    correct(ui, "imu", "1s")
    assert spans(ui) == about((2, 3))


def test_a_selection_meets_the_labels_beside_it(ui):
    plot, near = plotted(ui, ["imu.x"]), QPoint(3, 0)
    ui.drag(plot.view, plot.at(3.04), plot.at(4.04), SHIFT)
    label(ui, "walk", "1")
    ((start, stop),) = spans(ui)
    ui.drag(plot.view, plot.at(stop) + near, plot.at(6), SHIFT)
    ui.key("1")
    ui.drag(ui.timeline, ui.on_lane("camera", 1), ui.on_lane("camera", start) - near, SHIFT)
    ui.key("1")
    ui.drag(plot.view, plot.at(6.3), plot.at(7), SHIFT)
    ui.key("1")
    _, after, before, apart = spans(ui)
    assert (before[1], after[0]) == (start, stop)
    assert [apart] == about((6.3, 7))


def test_each_class_keeps_a_colour_of_its_own(ui):
    def colours():
        frame = ui.document.frame
        return [span_colour(ui.document, span).name() for span in frame.context.spans]

    first = []
    for text, tier in (("walk", ""), ("turn", ""), ("upright", "posture"), ("sit", "")):
        with ui.document.editing("Label") as editor:
            editor.add_label(1, 2, text, tier=tier)
        first.append(colours()[-1])
    with ui.document.editing("Give a key") as editor:
        editor.set_class("turn", key=5, tier="")
    assert colours() == first
    assert len(set(first)) == 4
