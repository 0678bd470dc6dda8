"""A small frame with every kind of sample, edits for it, and an exact comparison of frames."""

import numpy as np

import hfcore as hf
from hfcore.model import imaging
from hfcore.storage import hframe_write
from hfcore.storage.packing import Packer, describe_channel

EPOCH = 1403715273262142977
METADATA = {"robot": {"name": "火星 rover", "wheels": [1, 2.5, None, True], "id": 2**62 + 1}}


def ticks(count, step_ms=100, lag_ns=0):
    return (EPOCH + lag_ns + np.arange(count) * step_ms * 10**6).astype("M8[ns]")


def ramp(*shape, dtype="f4"):
    return (np.arange(np.prod(shape)) % 251).reshape(shape).astype(dtype)


def core():
    """The stored fixtures hold this frame, so it must never change."""
    return hf.Hyperframe(
        {
            "/cam": hf.Channel(
                [imaging.encode(ramp(16, 16, 3, dtype="u1") + n) for n in range(4)] + [None],
                ticks(5),
                metadata={"lens": {"fx": 1.5}},
            ),
            "imu": hf.Channel(
                ramp(9, 3, dtype="f8"),
                ticks(9, 50),
                receive_time=ticks(9, 51, 7),
                columns=["gyro_x", "gyro_y", "gyro_z"],
                units="rad/s",
            ),
            "lidar": hf.Channel([ramp(3, 4), ramp(0, 4), ramp(5, 4)], ticks(3, 200)),
            "日志": hf.Channel(["start", "", "行人"], ticks(3)[[0, 2, 1]]),
        },
        METADATA,
    )


def every_kind():
    records = np.array(
        [(1, 2.5, "行人"), (-2, np.nan, "")], [("a/b", "i2"), ("x", "f4"), ("s", "U3")]
    )
    types = ("?", "i1", "u8", "f2", ">f4", "c16")
    reset = ticks(40).astype(np.int64) - (np.arange(40) >= 20) * 947 * 10**9
    channels = {f"type {t}": hf.Channel(ramp(2, 2, dtype=t), ticks(2)) for t in types} | {
        "/cam/depth": hf.Channel(ramp(2, 16, 20, dtype="u2"), ticks(2)),
        "tensor": hf.Channel(ramp(2, 2, 3, 2), ticks(2), ["a", "b", "c"]),
        "rate": hf.Channel([np.inf, np.nan, -0.0], sample_rate=29.97),
        "holes": hf.Channel([[1, 2], None, [3, 4]], ticks(3)),
        "varied": hf.Channel([ramp(2, 3), None, ramp(4, 1), ramp(0, 2)], ticks(4), kind="signal"),
        "json": hf.Channel([{"a": [1, {"b": None}]}, [1, "x"], None], ticks(3)),
        "text": hf.Channel(["a\0b", None, "\ud800"], ticks(3)),
        "records": hf.Channel(records, ticks(2)),
        "ragged records": hf.Channel([records, records[:0], records[1:]], ticks(3)),
        "reset": hf.Channel(np.arange(40), reset, timestamp_unit="ns"),
        "empty": hf.Channel([]),
        "empty table": hf.Channel(ramp(0, 3)),
        "empty camera": hf.Channel([], kind="image"),
        "empty lidar": hf.Channel([], kind="points"),
        "no columns": hf.Channel(ramp(2, 0), ticks(2)),
    }
    return hf.Hyperframe(core().channels | channels, METADATA)


def annotate(path, camera="/cam", **options):
    """Save a track, a label, an exclusion, a clock and metadata. Returns the edited frame."""
    with hf.edit(path, **options) as ed:
        car = ed.add_track(camera, "行人")
        ed.set_box(car, 0, (1, 2, 4, 4))
        ed.set_box(car, 2, (5, 2, 4, 6))
        ed.set_clock(camera, offset="-40ms", drift_ppm=12.5)
        times = ed.frame.channels[camera].timestamps_ns.astype("M8[ns]")
        ed.add_label(times[1], times[2], "turn")
        ed.exclude(times[2], times[2] + 5, reason="idle")
        ed.set_metadata("scene", {"kind": "warehouse"})
        ed.save()
        return ed.frame


def write_in_order(frame, path, order):
    """A `.hframe` as a machine of that byte order writes it."""
    packers = [
        Packer(describe_channel(name, channel), channel, path.parent, lambda count: None)
        for name, channel in frame.channels.items()
    ]
    hframe_write.write(
        path, packers, lambda: {"metadata": frame.metadata, "findings": []}, b"", order
    )


def _plain(value):
    if isinstance(value, np.ndarray | np.generic):
        return value.shape, str(value.dtype.newbyteorder("=")), repr(value.tolist())
    return value


_FACTS = (
    "kind", "shape", "axis_labels", "columns", "units", "groups", "metadata", "sample_rate",
    "timestamps_ns", "raw_timestamps_ns", "receive_time_ns", "valid", "source_index",
    "time_error_ns",
)  # fmt: skip


def assert_same(found, expected):
    assert list(found.channels) == list(expected.channels)
    assert found.metadata == expected.metadata
    for name, theirs in expected.channels.items():
        ours = found.channels[name]
        for fact in _FACTS:
            a, b = (_plain(getattr(channel, fact)) for channel in (ours, theirs))
            assert a == b, (name, fact, a, b)
        assert ours.dtype.newbyteorder("=") == theirs.dtype.newbyteorder("="), name
        assert ours.timebase.faults == theirs.timebase.faults, name
        assert list(map(_plain, ours)) == list(map(_plain, theirs)), name
