"""Charts have true axes, and their library stays out of the launch."""

import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QColor
from support.driver import chart_x

from hfviewer.render.ticks import log_time_ticks, time_ticks
from hfviewer.widgets.chart import Chart
from hfviewer.widgets.chart_data import Bar, Plot, Series
from hfviewer.widgets.error_bars import ErrorBars


@pytest.mark.parametrize(
    ("low", "high", "labels"),
    [
        (-0.43, 0.41, ["−400 ms", "−200 ms", "0 ms", "200 ms", "400 ms"]),
        (103.7, 107.2, ["104 s", "105 s", "106 s", "107 s"]),
        (947848.2, 947849.7, ["947848.5 s", "947849 s", "947849.5 s"]),
        (-9000, 9000, ["−2 h", "−1 h", "0 h", "1 h", "2 h"]),
        (1e-4, 3.2e-4, ["100 µs", "150 µs", "200 µs", "250 µs", "300 µs"]),
    ],
)
def test_time_ticks_are_round_and_evenly_spaced(low, high, labels):
    values, texts = zip(*time_ticks(low, high, 5), strict=True)
    assert list(texts) == labels
    np.testing.assert_allclose(np.diff(values), values[1] - values[0])


def test_a_logarithmic_axis_is_labelled_at_decades():
    assert log_time_ticks(-3, 0, 7) == [(-3, "1 ms"), (-2, "10 ms"), (-1, "100 ms"), (0, "1 s")]


def test_a_curve_is_drawn_where_its_axis_says(qtbot):
    chart = Chart(100)
    qtbot.addWidget(chart)
    chart.resize(300, 100)
    chart.show()
    x = np.linspace(103.7, 107.2, 351)
    chart.show_plot(Plot([Series(x, np.exp(-(((x - 106) / 0.05) ** 2)), QColor("red"))]))
    image = chart.grab().toImage()
    pixels = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1, 4).astype(int)
    red = np.argwhere(pixels[..., 2] - pixels[..., 1] > 100)
    assert (106, "106 s") in chart.view.x_ticks
    assert red[0, 1] == pytest.approx(chart_x(chart, 106), abs=2)


def test_the_first_image_needs_neither_pyqtgraph_nor_the_estimator(rig_path):
    script = """
import os, sys
from hfviewer.app import main
from hfviewer.panels.image.panel import ImagePanel
from hfviewer.state import workers
workers._HEAD_START = 100  # Other work waits only so long, which a busy machine would exceed.
def report(panel, image):
    print({"pyqtgraph", "hfcore.sync.offset.survey"} & set(sys.modules), flush=True)
    os._exit(0)
ImagePanel.show_result = report
main(sys.argv[1:])
"""
    run = subprocess.run([sys.executable, "-c", script, rig_path], capture_output=True, timeout=120)
    assert run.stdout.strip() == b"set()"


def test_an_error_bar_is_drawn_at_its_value_in_its_row_also_after_scrolling(qtbot):
    bars = ErrorBars(3, "", centred=True)
    qtbot.addWidget(bars)
    bars.resize(300, 110)
    bars.show()
    grey = [Bar(n, "", value=-0.05, uncertainty=0.001, colour="#808080") for n in range(9)]
    bars.offer([*grey, Bar("last", "", colour="#ff0000", value=0.04, uncertainty=0.001)], "last")
    qtbot.waitUntil(bars.list.verticalScrollBar().isVisible)
    bars.list.scrollToBottom()
    image = bars.grab().toImage()
    pixels = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1, 4).astype(int)
    y, x = np.argwhere(pixels[..., 2] - pixels[..., 1] > 200).mean(axis=0)
    assert x == pytest.approx(bars.x_of(0.04), abs=2)
    assert bars.list.indexAt(QPoint(20, round(y))).row() == 9
    bars.close()  # Or it may be collected in the middle of its next painting.
