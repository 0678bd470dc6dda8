"""Recording live: threads, crashes, a full disk, and readers meanwhile."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.recordings import EPOCH, METADATA, ramp

import hfcore as hf
from hfcore.errors import ConflictError
from hfcore.model import imaging
from hfcore.storage import files, writer_stream
from hfcore.storage.hframe_read import HframeFile

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and limits")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.hframe"


def test_every_kind_of_sample(path):
    image, buffer = ramp(16, 16, 3, dtype="u1"), np.zeros(2)
    with hf.Writer(path, METADATA) as w:
        w.add_channel("imu", columns=["a", "b"], units="m", metadata={"id": 3})
        w.add_channel("varied", shape=(None, None), kind="signal")
        for n in range(3):
            buffer[:] = n
            w.append("imu", buffer, EPOCH + n, receive_ns=EPOCH + 2 * n)
            w.append("raw", image + n, EPOCH + n)
            w.append("png", imaging.encode(image + n), EPOCH + n)
            w.append("lidar", ramp(5 * n, 4), EPOCH + n)
            w.append("varied", ramp(n, 3 - n), EPOCH + n)
            w.append("log", "行" * n, EPOCH - n)
            w.append("state", {"n": n}, np.datetime64(EPOCH + n, "ns"))
            w.flush()
    frame = hf.load(path)
    imu, found = frame.channels["imu"], frame.channels
    assert (frame.metadata, imu.columns, imu.metadata["id"]) == (METADATA, ["a", "b"], 3)
    assert imu.to_numpy().tolist() == [[0, 0], [1, 1], [2, 2]]
    assert (imu.receive_time_ns - imu.timestamps_ns).tolist() == [0, 1, 2]
    assert np.array_equal(found["raw"], found["png"])
    assert np.array_equal(found["png"][2], image + 2)
    assert (found["lidar"].kind, found["lidar"][2].tolist()) == ("points", ramp(10, 4).tolist())
    assert [cell.shape for cell in found["varied"]] == [(0, 3), (1, 2), (2, 1)]
    assert (list(found["log"]), found["state"][2]) == (["行行", "行", ""], {"n": 2})


def test_a_sensor_that_never_spoke_keeps_its_description(path):
    with hf.Writer(path) as w:
        w.add_channel("imu", columns=["a", "b"], units="m")
        w.add_channel("camera", kind="image")
        w.add_channel("lidar", kind="points")
        w.add_channel("log", kind="text")
    found = hf.load(path).channels
    assert [(c.kind, len(c)) for c in found.values()] == [
        ("signal", 0), ("image", 0), ("points", 0), ("text", 0),
    ]  # fmt: skip
    assert (found["imu"].columns, found["imu"].units) == (["a", "b"], ["m", "m"])


def test_threads_append_while_another_flushes_and_reads(path, monkeypatch):
    monkeypatch.setattr(writer_stream, "_BUFFER_BYTES", 20_000)

    def feed(sensor):
        for n in range(1500):
            w.append(str(sensor), [sensor, n], EPOCH + n)

    def counts():
        found = hf.load(path).channels
        for name, channel in found.items():
            assert channel.to_numpy().tolist() == [[int(name), n] for n in range(len(channel))]
            assert (channel.timestamps_ns - EPOCH).tolist() == list(range(len(channel)))
        return [len(channel) for channel in found.values()]

    with hf.Writer(path) as w, ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(feed, sensor) for sensor in range(4)]
        while not all(job.done() for job in jobs):
            w.flush()
            counts()
        assert [job.result() for job in jobs] == [None] * 4
    assert counts() == [1500] * 4
    assert HframeFile(path).verify() == []


def test_a_reader_sees_what_was_flushed_and_keeps_it(path):
    with hf.Writer(path) as w:
        w.append("x", 1.0, 1)
        assert hf.load(path).channels == {}
        w.flush()
        early = hf.load(path).channels["x"]
        w.append("x", 2, 2)
    assert (list(early), list(hf.load(path).channels["x"])) == ([1], [1, 2])


def test_edits_wait_until_the_recording_is_over(path, monkeypatch):
    monkeypatch.setattr(files, "_LOCK_WAIT_SECONDS", 0)
    with hf.Writer(path) as w, hf.edit(path) as ed:
        w.append("x", 1.0, 1)
        ed.set_metadata("a", 1)
        with pytest.raises(ConflictError, match="another program is writing"):
            ed.save()
        w.close()
        ed.save()
    assert (hf.load(path).metadata["a"], list(hf.load(path).channels["x"])) == (1, [1])


RECORDER = """
import itertools, resource, sys
import numpy as np, hfcore as hf
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
try:
    with hf.Writer(sys.argv[1]) as w:
        for n in itertools.count():
            w.append("lidar", np.full((50 + n % 7, 3), n, "f4"), n + 1)
            if n % 10 == 9:
                w.flush()
                print(n + 1, flush=True)
except hf.HyperframeError as error:
    sys.exit(str(error))
"""


def record(path, most_bytes):
    command = [sys.executable, "-c", RECORDER, path, str(most_bytes)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def assert_holds(path, flushed):
    frame = hf.load(path)
    lidar = frame.channels["lidar"]
    assert len(lidar) >= flushed > 0
    assert all(c.shape == (50 + n % 7, 3) and (c == n).all() for n, c in enumerate(lidar))
    assert (frame.context.findings, HframeFile(path).verify()) == ((), [])
    with hf.edit(path) as ed:
        ed.set_metadata("rescued", True)
        ed.save()
    assert len(hf.load(path).channels["lidar"]) == len(lidar)


@posix
@pytest.mark.parametrize("flushes", [1, 20])
def test_what_was_flushed_survives_a_kill(path, flushes):
    with record(path, 10**8) as child:
        try:
            for _ in range(flushes):
                flushed = int(child.stdout.readline())
                assert len(hf.load(path).channels["lidar"]) >= flushed
        finally:
            child.kill()
    assert_holds(path, flushed)


@posix
def test_what_was_flushed_survives_a_full_disk(path):
    counts, message = record(path, 100_000).communicate(timeout=60)
    assert "run.hframe: cannot be written (the disk is full)" in message
    assert_holds(path, int(counts.split()[-1]))


def test_a_mistake_costs_only_that_sample(path):
    with hf.Writer(path) as w:
        w.append("x", [1, 2], 1)
        for sample, timestamp in (
            ([1, 2, 3], 2), ([0.5, 1], 2), ("text", 2), (None, 2), ([1, [2]], 2), ([1, 2], 1.5),
        ):  # fmt: skip
            with pytest.raises(hf.HyperframeError):
                w.append("x", sample, timestamp)
        for name, options in (
            ("x", {}), ("y", {"metadata": {"a": {1}}}), ("y", {"shape": [2], "columns": ["a"]}),
        ):  # fmt: skip
            with pytest.raises(hf.HyperframeError):
                w.add_channel(name, **options)
        w.append("x", [3.0, 4.0], 2)
    assert hf.load(path).channels["x"].to_numpy().tolist() == [[1, 2], [3, 4]]
    with pytest.raises(hf.HyperframeError, match="closed"):
        w.append("x", [1, 2], 3)
    with pytest.raises(hf.HyperframeError, match="exists already"):
        hf.Writer(path)
