"""Imported ranges land on the samples that they were made for, whichever clock they are in."""

import numpy as np
import pytest
from support.small_recordings import START_NS, at, labels, saved

import hfcore as hf

MS = 10**6


def ranges(folder, *rows, name="a.csv"):
    lines = [f"{start},{stop},x,{channel}\n" for start, stop, channel in rows]
    (folder / name).write_text("start_ns,stop_ns,label,channel\n" + "".join(lines))
    return folder / name


@pytest.mark.parametrize("zero", [START_NS, 0])
@pytest.mark.parametrize("in_file", [True, False])
def test_a_correction_moves_ranges_alike_before_and_after_the_import(tmp_path, zero, in_file):
    path = ranges(tmp_path, (zero + 500 * MS, zero + 900 * MS, "imu" if in_file else ""))
    found = []
    for steps in ("import correct", "correct import"):
        with hf.edit(saved(tmp_path, name=f"{steps}.hframe")) as editor:
            for step in steps.split():
                if step == "import":
                    editor.import_labels(path, None if in_file else "imu")
                else:
                    editor.set_clock("imu", "-40ms", drift_ppm=1000)
            found += labels(editor.frame)
    assert found == [(START_NS + 460_500_000, START_NS + 860_900_000, "x")] * 2


@pytest.mark.parametrize("channel", ["gyro", ""])
@pytest.mark.parametrize("zero", [5000 * 10**9, START_NS])
def test_ranges_in_a_sources_own_time_or_in_the_timelines(tmp_path, channel, zero):
    steps = np.arange(20) * 100 * MS
    channels = {
        "gyro": hf.Channel(np.zeros(20), 5000 * 10**9 + steps, timestamp_unit="ns"),
        "imu": hf.Channel(np.zeros((20, 3)), START_NS + steps, timestamp_unit="ns"),
    }
    with hf.edit(saved(tmp_path, hf.Hyperframe(channels))) as editor:
        editor.set_clock("gyro", f"{START_NS - 5000 * 10**9}ns")
        editor.import_labels(ranges(tmp_path, (zero + 500 * MS, zero + 900 * MS, channel)))
        assert labels(editor.frame) == [(START_NS + 500 * MS, START_NS + 900 * MS, "x")]


def test_a_range_after_a_clock_reset_goes_with_its_samples(tmp_path):
    seconds = np.concatenate([np.arange(1000, 1020), np.arange(100, 120)])
    frame = hf.Hyperframe({"imu": hf.Channel(np.arange(40.0), seconds)})
    with hf.edit(saved(tmp_path, frame)) as editor:
        editor.import_labels(ranges(tmp_path, (105 * 10**9, 108 * 10**9, "imu")))
        times = editor.frame.channels["imu"].timestamps_ns
        assert labels(editor.frame) == [(times[25], times[28], "x")]


def test_our_own_export_is_not_corrected_twice(tmp_path):
    with hf.edit(saved(tmp_path)) as editor:
        editor.add_label(at(5), at(9), "x", "imu"), editor.add_label(at(12), None, "y")
        editor.set_clock("imu", "40ms", drift_ppm=1000), editor.set_clock("camera", "-7ms")
        path = hf.export(editor.frame, tmp_path / "a.csv").path
        assert editor.import_labels(path).ranges == 0
    with hf.edit(saved(tmp_path, name="again.hframe")) as again:
        again.import_labels(path)
        found = [(a - START_NS, b - START_NS) for a, b, _ in labels(again.frame)]
    assert found == [(500 * MS, 900 * MS), (1200 * MS, 1200 * MS + 1)]


def test_a_channel_that_the_recording_lacks_is_named(tmp_path):
    with hf.edit(saved(tmp_path)) as editor:
        assert "no channel gps" in str(editor.import_labels(ranges(tmp_path, (0, MS, "gps"))))
