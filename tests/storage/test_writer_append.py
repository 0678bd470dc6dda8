"""`Writer(path, append=True)`."""

import numpy as np
import pytest
from support.recordings import (
    EPOCH,
    METADATA,
    annotate,
    assert_same,
    core,
    every_kind,
    ramp,
    ticks,
    write_in_order,
)

import hfcore as hf
from hfcore.errors import ConflictError
from hfcore.model import imaging
from hfcore.storage import files, hframe_write
from hfcore.storage.hframe_read import HframeFile

LATER = EPOCH + 10**10


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.hframe"


def record(path, numbers, **options):
    with hf.Writer(path, METADATA, **options) as writer:
        writer.add_channel("imu", columns=["a", "b"], units="m", metadata={"id": 3})
        writer.add_channel("varied", shape=(None, None), kind="signal")
        for n in numbers:
            writer.append("imu", [n, 0.5], EPOCH + n, EPOCH + 2 * n)
            writer.append("varied", ramp(n, 2 + n), EPOCH + n)
            writer.append("lidar", ramp(n % 3, 4), EPOCH + n)
            writer.append("log", "é" * n, EPOCH + n)


def test_several_runs_equal_one(path, tmp_path):
    for numbers in ([], [0, 1], [], [3, 2], [4]):
        record(path, numbers, append=True)
    record(tmp_path / "once.hframe", [0, 1, 3, 2, 4])
    assert_same(hf.load(path), hf.load(tmp_path / "once.hframe"))


@pytest.mark.parametrize("order", "<>")
def test_every_kind_of_saved_channel_goes_on(path, order):
    write_in_order(every_kind(), path, order)
    hf.Writer(path, append=True).close()
    assert_same(hf.load(path), every_kind())
    before = every_kind().channels
    added = {"empty": "text", "empty table": [1, 2, 3], "empty lidar": ramp(2, 4)[:, :3]}
    added["empty camera"] = added["/cam"] = imaging.encode(before["/cam"][0])
    with hf.Writer(path, append=True) as writer:
        for lag in range(2):
            for name, channel in before.items():
                writer.append(name, added[name] if name in added else channel[0], LATER + lag)
            writer.flush()
    for name, channel in hf.load(path).channels.items():
        old = before[name]
        assert channel.timestamps_ns.tolist() == [*old.timestamps_ns, LATER, LATER + 1], name
        assert channel.raw_timestamps_ns.tolist() == [*old.raw_timestamps_ns, LATER, LATER + 1]
        if len(old):
            found = [repr(np.asarray(sample).tolist()) for sample in channel]
            assert found == [repr(np.asarray(s).tolist()) for s in (*old, old[0], old[0])], name
    assert HframeFile(path).verify() == []


def test_metadata_and_edits_stay(path):
    hf.save(core(), path)
    edited = annotate(path)
    with hf.Writer(path, {"day": 2}, append=True) as writer:
        writer.append("/cam", imaging.encode(ramp(16, 16, 3, dtype="u1")), LATER)
        writer.append("new", 1.5, LATER)
    frame = hf.load(path)
    assert frame.metadata == edited.metadata | {"day": 2}
    assert frame.context.edits.entries().keys() == edited.context.edits.entries().keys()
    assert [len(boxes) for boxes in frame.channels["/cam/boxes"]] == [1, 1, 1, 0, 0, 0]
    assert frame.channels["labels"][0] == edited.channels["labels"][0]
    assert frame.context.findings == edited.context.findings
    assert len(annotate(path).channels["labels"]) == 2


def test_the_last_episode_grows(path):
    first = {"/cam": core().channels["/cam"][:4], "x": hf.Channel(ramp(4), ticks(4))}
    last = {"x": hf.Channel(ramp(2), sample_rate=10)}
    episodes = {"first": hf.Hyperframe(first), "last": hf.Hyperframe(last)}
    hf.FrameTable(episodes, metadata=METADATA).save(path)
    edited = annotate(path, episode="first")
    with hf.Writer(path, append=True) as writer:
        writer.append("x", 7, 200_000_000)
    assert list(hf.load(path, episode="last").channels) == ["x"]
    assert hf.load(path, episode="last").channels["x"].sample_rate == 10
    with hf.Writer(path, append=True) as writer:
        writer.append("/cam", first["/cam"].samples.stored(1), 5)
        writer.append("new", "text", 6)
    assert hf.episodes(path) == ["first", "last"]
    assert_same(hf.load(path, episode="first"), edited)
    channels = hf.load(path, episode="last").channels
    assert channels["x"].to_numpy().tolist() == [0, 1, 7]
    assert np.array_equal(channels["/cam"][0], first["/cam"][1])
    assert [channels[name].timestamps_ns.tolist() for name in ("/cam", "new")] == [[5], [6]]


def test_a_rate_holds_until_a_timestamp_leaves_it(path):
    hf.save(hf.Hyperframe({"x": hf.Channel([0.0, 1.0], sample_rate=10)}), path)
    with hf.Writer(path, append=True) as writer:
        writer.append("x", 2, 200_000_000)
        writer.flush()
        assert hf.load(path).channels["x"].timebase.placed is None
        writer.append("x", 3, 300_000_000)
        writer.append("x", 4, 450_000_000)
    assert hf.load(path).channels["x"].timestamps.tolist() == [0, 0.1, 0.2, 0.3, 0.45]


def test_samples_that_do_not_fit_are_refused_and_change_nothing(path):
    rate = hf.Channel(np.zeros(5, int), sample_rate=10)
    hf.save(hf.Hyperframe(core().channels | {"rate": rate}), path)
    edited = annotate(path)
    with hf.Writer(path, append=True) as writer:
        for arguments, message in [
            (("imu", [1.0, 2.0], LATER), "shape"),
            (("imu", [1.0, 2.0, 3.0], EPOCH), "before its last one"),
            (("lidar", ramp(2, 4), LATER, LATER), "receive times"),
            (("/cam", "text", LATER), "cannot be appended"),
            (("rate", 0.5, 500_000_000), "would change"),
            (("rate", 1, 600_000_000), "Give the timestamp 500000000"),
        ]:
            with pytest.raises(hf.HyperframeError, match=message):
                writer.append(*arguments)
        with pytest.raises(hf.HyperframeError, match="stored with the units"):
            writer.add_channel("imu", units="deg/s")
    assert_same(hf.load(path), edited)


def test_a_crash_at_any_write_loses_nothing(path, monkeypatch):
    hf.save(core(), path)
    edited, original = annotate(path), path.read_bytes()
    states, write_at = [], hframe_write.write_at

    def recorded(file, offset, data):
        states.append(path.read_bytes())
        write_at(file, offset, data)

    with monkeypatch.context() as patch, hf.Writer(path, append=True) as writer:
        patch.setattr(hframe_write, "write_at", recorded)
        writer.append("imu", [1, 2, 3], LATER)
    assert len(states) > 5 and path.read_bytes()[1536:].startswith(original[1536:])
    for state in states:
        path.write_bytes(state)
        assert_same(hf.load(path), edited)
    with hf.Writer(path, append=True) as writer:
        writer.append("imu", [4, 5, 6], LATER)
    assert hf.load(path).channels["imu"][9:].to_numpy().tolist() == [[4, 5, 6]]


def test_one_writer_at_a_time(path, monkeypatch):
    monkeypatch.setattr(files, "_LOCK_WAIT_SECONDS", 0)
    hf.save(core(), path)
    opened_before = hf.load(path)
    with hf.Writer(path, append=True) as writer:
        writer.append("imu", [1, 2, 3], LATER)
        with pytest.raises(ConflictError, match="another program"):
            hf.Writer(path, append=True)
        with pytest.raises(ConflictError):
            annotate(path)
    assert_same(opened_before, core())
    assert len(hf.load(path).channels["imu"]) == 10


def test_files_that_cannot_be_continued_are_left_alone(path):
    def refused(message, **options):
        before = path.read_bytes()
        with pytest.raises(hf.HyperframeError, match=message):
            hf.Writer(path, {"day": 2}, append=True, **options)
        assert path.read_bytes() == before

    hf.save(core().align(target="imu"), path)
    refused("it is aligned")
    refused("Pass only one", overwrite=True)
    hf.save(core(), path, overwrite=True)
    annotate(path)
    path.write_bytes(path.read_bytes()[:-5])
    refused("cut short")
    path.write_text("time,x\n")
    refused("run.hframe")
    path.chmod(0o444)
    refused("read-only")
