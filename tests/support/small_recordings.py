"""Small recordings whose every value says which sample it is."""

import hashlib

import cv2
import h5py
import numpy as np

import hfcore as hf

START_NS = 1_700_000_000 * 10**9
STEP_NS = 10**8
STORES = ("hframe", "h5", "zarr", "sidecar")


def image(number, size=(64, 48)):
    return np.full((size[1], size[0], 3), (number * 5 % 256, 100, 200), np.uint8)


def encoded(number, suffix=".png", size=(64, 48)):
    return cv2.imencode(suffix, image(number, size)[..., ::-1])[1].tobytes()


def stamped(data, offsets_ns, **options):
    return hf.Channel(data, START_NS + np.asarray(offsets_ns), timestamp_unit="ns", **options)


def at(row):
    """The exact time of a camera frame."""
    return f"{START_NS + round(row * STEP_NS)}ns"


def drive(frames=20, images=None, imu_gap=None, **camera):
    """A camera at 10 Hz, and an IMU at 100 Hz whose first column is its time in seconds."""
    images = images or [encoded(n) for n in range(frames)]
    ticks = np.arange(len(images) * 10)
    if imu_gap:
        ticks = ticks[(ticks < imu_gap[0] * 10) | (ticks >= imu_gap[1] * 10)]
    values = np.stack([ticks / 100, ticks / -50], axis=1)
    channels = {
        "camera": stamped(images, np.arange(len(images)) * STEP_NS, **camera),
        "imu": stamped(values, ticks * 10**7, columns=["a", "b"]),
    }
    return hf.Hyperframe(channels, {"robot": "rover"})


def saved(folder, frame=None, name="run.hframe"):
    hf.save(frame or drive(), folder / name)
    return folder / name


def store(folder, kind, frames=20):
    """A recording of `drive`'s shape whose edits go into the store of this kind."""
    if kind != "sidecar":
        return saved(folder, drive(frames), f"run.{kind}")
    with h5py.File(folder / "theirs.h5", "w") as file:
        file["camera"] = np.stack([image(n) for n in range(frames)])
        file["imu"] = np.arange(frames * 2.0).reshape(-1, 2)
        file["timestamp_ns"] = START_NS + np.arange(frames) * STEP_NS
    return folder / "theirs.h5"


def blank_camera(folder, frames, size, name="blank.hframe"):
    one = cv2.imencode(".png", np.zeros(size[::-1], np.uint8))[1].tobytes()
    return saved(
        folder, hf.Hyperframe({"camera": hf.Channel([one] * frames, sample_rate=30)}), name
    )


def demos(folder, lengths=(6, 8, 10), rate=10):
    """A robomimic file. Episode e's action on step n is (e, n)."""
    with h5py.File(folder / "demos.hdf5", "w") as file:
        data = file.create_group("data")
        data.attrs["env_args"] = '{"env_name": "Lift", "type": 1}'
        if rate:
            data.attrs["fps"] = rate
        for number, length in enumerate(lengths):
            demo = data.create_group(f"demo_{number}")
            demo["actions"] = np.array([(number, n) for n in range(length)], np.float32)
            demo["actions"].attrs["frame"] = "base"
            demo["obs/image"] = np.stack([image(n, (32, 32)) for n in range(length)])
            demo["obs/count"] = np.arange(length, dtype=np.int16)
            demo["extra/phase"] = np.arange(length) // 2
            demo["initial_state/pose"] = np.float32([[0.1, 2, number]])
            demo.attrs.update(num_samples=length, task=f"lift {number}", success=number != 1)
    return folder / "demos.hdf5"


def boxes(frame, camera="camera", fields=("x", "y", "w", "h")):
    """The boxes shown on each frame that has any."""
    shown = frame.channels.get(f"{camera}/boxes", ())
    return {row: b[list(fields)].tolist() for row, b in enumerate(shown) if len(b)}


def labels(frame):
    found = frame.channels.get("labels")
    return [] if found is None else found.to_numpy()[["start_ns", "stop_ns", "label"]].tolist()


def content(path):
    files = sorted(p for p in path.rglob("*") if p.is_file()) if path.is_dir() else [path]
    return {file: hashlib.sha256(file.read_bytes()).digest() for file in files}
