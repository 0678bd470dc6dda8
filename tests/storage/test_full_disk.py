"""A disk that fills up at any point of a write gives an error, and leaves no partial file."""

import subprocess
import sys

import pytest

SCRIPT = """
import os, resource, signal, sys
import numpy as np
import hfcore as hf

os.chdir(sys.argv[1])
rng = np.random.default_rng(0)
frame = hf.Hyperframe({
    "camera": hf.Channel(rng.integers(0, 255, (20, 64, 64, 3), "u1"), sample_rate=10),
    "note": hf.Channel([str(n) * 200 for n in range(20)], sample_rate=10),
    "actions": hf.Channel(rng.random((20, 3)), sample_rate=10),
})

def record():
    with hf.Writer("out.hframe") as writer:
        for n, image in enumerate(frame.channels["camera"]):
            writer.append("camera", image, n)

writes = [
    lambda: hf.export(frame, "out.hdf5", "robomimic"),
    lambda: hf.export(frame, "out.hdf5", "robomimic", compression="gzip"),
    lambda: hf.export(frame, "out.h5"),
    lambda: hf.save(frame, "out.h5"),
    lambda: hf.save(frame, "out.h5", compression="gzip"),
]
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
for room in (0, 900, 5000, 20_000, 100_000, 240_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    for write in writes:
        try:
            write()
        except hf.HyperframeError as error:
            print(error.code, *os.listdir())
try:
    record()
except hf.HyperframeError as error:
    print(error.code)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file sizes")
def test_every_hdf5_write_survives_it(tmp_path):
    (folder := tmp_path / "out").mkdir()
    done = subprocess.run([sys.executable, "-c", SCRIPT, folder], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == ["disk_full"] * 31
