"""The absolute time and the frame number beside the playhead, and going to either."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication, QMenu

import hfcore as hf
from hfcore.timing.go_to import typed_row, typed_time_ns
from hfcore.timing.units import SECOND, absolute_text

START = 1_700_000_000 * SECOND  # 2023-11-14 22:13:20
HOUR = 3600 * SECOND


@pytest.mark.parametrize(
    ("text", "since_start"),
    [
        ("1.5", 1.5),
        ("1:05.5", 65.5),
        ("1:00:01", 3601),
        ("+250ms", 0.25),
        ("99999", 99999),
        ("2023-11-14 22:13:21.5 UTC", 1.5),
        ("2023-11-14T23:13:21+01:00", 1),
        ("22:13:22", 2),
        ("00:13:20 UTC", 7200),
        ("1700000001.5", 1.5),
        ("1700000001500", 1.5),
        ("1700000001500000000", 1.5),
        ("1700000001500000000 ns", 1.5),
    ],
)
def test_the_forms_of_a_time(text, since_start):
    assert typed_time_ns(text, START, START + 3 * HOUR) == START + round(since_start * SECOND)


@pytest.mark.parametrize("start", [START, 930 * SECOND, 0, -5 * SECOND])
def test_what_is_shown_can_be_typed_back_exactly(start):
    time_ns = start + SECOND + 123_456_789
    assert typed_time_ns(absolute_text(time_ns), start, start + 100 * SECOND) == time_ns


def test_bare_seconds_are_a_timestamp_only_if_they_are_too_many_to_count_from_the_start():
    found = [typed_time_ns(text, 930 * SECOND, 1030 * SECOND) for text in ("20", "950", "500")]
    assert found == [950 * SECOND, 950 * SECOND, 1430 * SECOND]


def test_frames_count_from_one_and_nonsense_is_refused():
    assert [typed_row(text, 2000) for text in ("Frame 1,200", "#1", "f2", "2")] == [
        1199,
        0,
        1,
        None,
    ]
    with pytest.raises(hf.HyperframeError, match="frames are 1 to 2,000"):
        typed_row("#0", 2000)
    with pytest.raises(hf.HyperframeError, match="'soon' is not a time or a frame"):
        typed_time_ns("soon", 0, SECOND)


def test_the_window_shows_copies_and_goes_to_dates_and_frames(show):
    times = START + 7 + np.arange(2000) * 10**8
    ui = show(hf.Hyperframe({"x": hf.Channel(np.arange(2000.0), times, timestamp_unit="ns")}))
    bar = ui.window.timeline
    ui.key("Ctrl+G")
    ui.reply("frame 1201")
    shown = bar.absolute.text(), bar.frame_number.text()
    assert shown == ("2023-11-14 22:15:20.000 UTC", "frame 1,201")
    for readout in (bar.time, bar.absolute, bar.frame_number):
        assert readout.fontMetrics().horizontalAdvance(readout.text()) <= readout.width()
    ui.click(bar.absolute, QPoint(5, 5))
    menu = bar.findChild(QMenu)
    menu.actions()[0].trigger()
    menu.close()
    ui.key("Home", "Ctrl+G")
    ui.reply(QApplication.clipboard().text())
    assert ui.playhead.time_ns == times[1200]
