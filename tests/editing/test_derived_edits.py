"""Derived signals as edits."""

import json

import numpy as np
import pytest
import zarr
from support.log_files import imu, write_mcap
from support.small_recordings import STORES, store

import hfcore as hf
from hfcore.model.derived import derived_channels
from hfcore.model.derived.operands import Operand
from hfcore.storage import sidecar

TIMES = np.arange(200) / 100


def write_table(path, times=TIMES, header="time,x"):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join([header, *(f"{t:.2f},{3 * t:.2f}" for t in times)]))
    return path


@pytest.fixture
def folder(tmp_path):
    """Two tables, each with x = 3 t."""
    write_table(tmp_path / "run" / "a.csv")
    return write_table(tmp_path / "run" / "b.csv").parent


def column(frame, name):
    return frame.channels[name].to_numpy()[:, 0]


@pytest.mark.parametrize("kind", STORES)
def test_saved_undone_and_removed(tmp_path, kind):
    path = store(tmp_path, kind)
    with hf.edit(path) as editor:
        editor.derive("twice", "scale", "imu", factor=2)
        editor.derive("back", "scale", "twice", factor=0.5)
        editor.remove_derived("twice")
        assert not derived_channels(editor.frame)
        editor.undo()
        editor.save()
    frame = hf.load(path)
    assert list(derived_channels(frame)) == ["twice", "back"]
    assert frame.channels["back"].to_numpy().ravel() == pytest.approx(
        frame.channels["imu"].to_numpy().ravel()
    )


def test_a_copy_with_derived_signals_is_one_that_the_first_release_refuses(folder, tmp_path):
    with hf.edit(folder) as editor:
        editor.derive("speed", "derivative", "a")
        assert sidecar.read(editor.save()).version == 2
        hf.save(editor.frame, tmp_path / "copy.zarr")
    document = zarr.open_array(next((tmp_path / "copy.zarr/edits").glob("*/document")))
    assert json.loads(document[:].tobytes())["version"] == 2
    assert list(derived_channels(hf.load(tmp_path / "copy.zarr"))) == ["speed"]


def test_recovered_after_a_crash(folder):
    with pytest.raises(KeyError), hf.edit(folder) as editor:
        editor.derive("speed", "derivative", "a", "x")
        raise KeyError
    with hf.edit(folder) as editor:
        editor.recover()
        assert column(editor.frame, "speed") == pytest.approx(3)


def test_computed_on_demand_and_only_once(folder, monkeypatch):
    reads, read = [], Operand.read
    monkeypatch.setattr(Operand, "read", lambda self: reads.append(self.name) or read(self))
    with hf.edit(folder) as editor:
        editor.derive("speed", "derivative", "a")
        assert "speed" in editor.frame.summary() and not reads
        column(editor.frame, "speed")
        editor.add_label("+0s", "+1s", "walk")
        editor.exclude("+1s", "+1.5s", channel="a")
        editor.set_clock("a", "20ms")
        column(editor.frame, "speed")
        assert reads == ["a"]


def test_clocks_and_exclusions_of_the_inputs_carry_over(folder):
    with hf.edit(folder) as editor:
        editor.derive("error", "difference", "a", other="b")
        editor.derive("speed", "derivative", "a")
        assert column(editor.frame, "error") == pytest.approx(0)
        editor.set_clock("a", "100ms")
        channels = editor.frame.channels
        assert (channels["speed"].timestamps_ns == channels["a"].timestamps_ns).all()
        assert column(editor.frame, "error")[:190] == pytest.approx(-0.3)
        editor.exclude(0.5, 0.6, channel="a")
        editor.exclude(1.0, 1.2, channel="b")
        excluded = [(~editor.frame.channels[name].valid).sum() for name in ("speed", "error")]
        assert excluded == [10, 30]
        with pytest.raises(hf.HyperframeError, match="speed is derived from a"):
            editor.set_clock("speed", "1ms")
        editor.set_clock("a", 0, drift_ppm=1000)
        assert column(editor.frame, "speed") == pytest.approx(3 / 1.001)


def test_it_is_no_sensor_and_never_required(folder):
    write_table(folder / "b.csv", TIMES[:100])
    with hf.edit(folder) as editor:
        findings = hf.check(editor.frame, deep=True)
        editor.derive("0 flat", "scale", "b", factor=0)
        editor.derive("action", "scale", "a")
        assert hf.check(editor.frame, deep=True) == findings
        rows = editor.frame.align(channels=["0 flat"], tolerance="5ms", missing="drop")
        assert list(rows.channels) == ["a", "0 flat"] and len(rows.channels["a"]) == 200
        assert rows.channels["0 flat"].valid.sum() == 100


def test_a_cut_or_an_export_keeps_the_values_of_the_whole(folder, tmp_path):
    with hf.edit(folder) as editor:
        editor.derive("distance", "integral", "a")
        editor.derive("feet", "scale", "distance", factor=3)
        frame = editor.frame
    hf.save(frame.select_time(1.0), tmp_path / "cut.hframe")
    hf.export(frame, tmp_path / "rows.h5", start=1.0)
    hf.export(frame, tmp_path / "alone.h5", start=1.0, target="100Hz", channels=["feet"])
    copies = [hf.load(tmp_path / name) for name in ("cut.hframe", "rows.h5", "alone.h5")]
    for copy in (*copies, frame.select_time(1.0).compact()):
        assert column(copy, "feet") == pytest.approx(4.5 * TIMES[100:] ** 2)
        assert not copy.context.edits.derived
    assert list(derived_channels(frame.compact())) == ["distance", "feet"]


def test_it_follows_a_renamed_file_and_waits_for_a_missing_column(folder):
    write_table(folder / "b.csv", TIMES[50:])
    with hf.edit(folder) as editor:
        editor.derive("speed", "derivative", "b", "x")
        editor.save()
    (folder / "b.csv").rename(folder / "c.csv")
    assert column(hf.load(folder), "speed") == pytest.approx(3)
    write_table(folder / "c.csv", TIMES[50:], "time,y")
    with hf.edit(folder) as editor:
        assert "speed" not in editor.frame.channels
        assert any("speed is kept, but not shown" in f.message for f in hf.check(editor.frame))
        editor.add_label("+0s", "+1s", "walk")
        editor.save()
    write_table(folder / "c.csv", TIMES[50:])
    assert column(hf.load(folder), "speed") == pytest.approx(3)


def test_a_new_channel_of_the_same_name_takes_nothing_over(folder):
    with hf.edit(folder) as editor:
        editor.derive("speed", "derivative", "a")
        editor.derive("twice", "scale", "speed", factor=2)
        editor.save()
    write_table(folder / "speed.csv")
    with hf.edit(folder) as editor:
        assert list(derived_channels(editor.frame)) == ["hfviewer/speed", "twice"]
        assert column(editor.frame, "twice") == pytest.approx(6)
        editor.remove_derived("hfviewer/speed")
        assert list(editor.frame.channels) == ["a", "b", "speed"]


def test_two_editors_that_use_one_name_keep_both_signals(folder):
    with hf.edit(folder) as mine, hf.edit(folder) as theirs:
        theirs.derive("speed", "derivative", "a")
        theirs.derive("twice", "scale", "speed", factor=2)
        theirs.save()
        mine.derive("speed", "scale", "b", factor=0)
        mine.save(conflict="merge")
    frame = hf.load(folder)
    found = {name: column(frame, name)[5] for name in derived_channels(frame)}
    assert found == pytest.approx({"speed": 0, "speed 2": 3, "twice": 6})


def test_redefining(folder):
    with hf.edit(folder) as editor:
        editor.derive("one", "scale", "a", factor=0, offset=1)
        editor.derive("two", "scale", "one", "x", factor=2)
        editor.derive("one", "scale", "a", factor=0, offset=5)
        assert column(editor.frame, "two") == pytest.approx(10)
        for name, operation, source, message in [
            ("one", "scale", "two", "from itself"),
            ("one", "magnitude", "a", "two is derived from one"),
            ("b", "scale", "a", "already"),
        ]:
            with pytest.raises(hf.HyperframeError, match=message):
                editor.derive(name, operation, source)


def test_any_number_of_a_message_is_a_source(tmp_path):
    write_mcap(tmp_path / "log.mcap", imu(50))
    with hf.edit(tmp_path / "log.mcap") as editor:
        editor.derive("tick", "derivative", "/imu", "header.stamp.nanosec")
        for path, message in (("header.frame_id", "not a number"), ("acel", "groups are: gyro")):
            with pytest.raises(hf.HyperframeError, match=message):
                editor.derive("other", "scale", "/imu", path)
        editor.save()
    frame = hf.load(tmp_path / "log.mcap")
    assert list(derived_channels(frame)) == ["tick"]
    hf.save(frame, tmp_path / "copy.hframe")
    for copy in (frame, frame.compact(), hf.load(tmp_path / "copy.hframe")):
        assert column(copy, "tick") == pytest.approx(1e9)
