"""A number in a message as its capture time."""

import json

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from support.log_files import (
    MS,
    START,
    Sent,
    by_time,
    imu,
    mcap_messages,
    write_bag,
    write_mcap,
    write_raw_mcap,
)
from support.reader_findings import said

import hfcore as hf
from hfcore.readers.logs import channels as log_channels

TIMES = [START + n * 100 * MS - 7 * MS for n in range(20)]
"""`write_raw_mcap` logs a message every 100 ms from `START`."""


def px4(topic="/gyro", zero_ns=0):
    """Received in bursts of five."""
    return [
        Sent(
            topic,
            "px4_msgs/SensorGyro",
            START + (n // 5 * 500 + 400) * MS + n,
            {"timestamp": (ns - zero_ns) // 1000, "x": n},
        )
        for n, ns in enumerate(TIMES)
    ]


def in_seconds(path):
    fields = [{"note": "x" * n, "timestamp": ns / 1e9} for n, ns in enumerate(TIMES)]
    pairs = zip(TIMES, fields, strict=True)
    return write_mcap(path, [Sent("/gyro", "acme/Timed", ns + MS, f) for ns, f in pairs])


def in_json(path, value=lambda ns: ns // MS, name="timestamp"):
    messages = [json.dumps({"x": 1.50, name: value(ns)}).encode() for ns in TIMES]
    return write_raw_mcap(path, "json", {"/gyro": ("Gyro", b"{}", messages)}, "jsonschema")


def in_protobuf(path):
    file = descriptor_pb2.FileDescriptorProto(name="a.proto", syntax="proto3")
    fields = file.message_type.add(name="Gyro").field
    fields.add(name="x", number=1, type=1)
    fields.add(name="timestamp_ns", number=2, type=4)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName("Gyro"))
    schema = descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString()
    messages = [kind(x=2, timestamp_ns=ns).SerializeToString() for ns in TIMES]
    return write_raw_mcap(path, "protobuf", {"/gyro": ("Gyro", schema, messages)})


WRITERS = {
    "px4.mcap": lambda path: write_mcap(path, px4()),
    "big-endian.mcap": lambda path: write_mcap(path, px4(), little_endian=False),
    "px4.bag": lambda path: write_bag(path, px4()),
    "seconds.mcap": in_seconds,
    "json.mcap": in_json,
    "protobuf.mcap": in_protobuf,
}


@pytest.mark.parametrize("name", WRITERS)
def test_the_field_is_the_capture_time_and_takes_an_exported_correction(tmp_path, name):
    path = WRITERS[name](tmp_path / name)
    before = hf.load(path).channels["/gyro"]
    rounding_ns = 500 if name == "seconds.mcap" else 0
    assert np.abs(before.timestamps_ns - TIMES).max() <= rounding_ns
    with hf.edit(path) as editor:
        editor.set_clock("/gyro", offset="-30ms")
        editor.save()
    hf.export(hf.load(path), tmp_path / f"out-{name}")
    after = hf.load(tmp_path / f"out-{name}").channels["/gyro"]
    assert np.abs(after.timestamps_ns + 30 * MS - TIMES).max() <= rounding_ns
    assert after.receive_time_ns.tolist() == before.receive_time_ns.tolist()
    changed = {key for key, value in after.message(7).items() if value != before.message(7)[key]}
    assert changed <= {"timestamp", "timestamp_ns"}


def test_vectors_get_their_groups(tmp_path):
    gyro = hf.load(write_mcap(tmp_path / "a.mcap", px4())).channels["/gyro"]
    assert (gyro.groups, gyro.units[1]) == ({"gyro": ["x", "y", "z"]}, "rad/s")
    other = hf.load(in_seconds(tmp_path / "b.mcap")).channels["/gyro"]
    assert other.groups == {"gyro": ["gyro.0", "gyro.1", "gyro.2"]}


def test_the_unit_of_a_time_since_boot_is_found_from_its_pace(tmp_path):
    frame = hf.load(in_json(tmp_path / "a.mcap", lambda ns: (ns - START) // 1000 + 1_220_000_000))
    assert frame.channels["/gyro"].timestamps_ns[0] == 1_219_993 * MS
    assert "in microseconds" in said(frame)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (lambda ns: ns // 10**9, "too coarse"),
        (lambda ns: 1 + (ns - TIMES[0]) // (100 * MS), "in no unit"),
        (lambda ns: 0, "no capture timestamps"),
    ],
)
def test_a_number_that_is_no_usable_time_leaves_the_receive_time(tmp_path, value, words):
    frame = hf.load(in_json(tmp_path / "a.mcap", value))
    assert frame.channels["/gyro"].timestamps_ns[0] == START and words in said(frame)


def test_fields_on_their_own_clock_do_not_displace_headers(tmp_path):
    since_boot = [px4(topic, START - 5000 * MS) for topic in ("/a", "/b")]
    channels = hf.load(write_mcap(tmp_path / "a.mcap", by_time(imu(5), *since_boot))).channels
    assert channels["/imu"].timestamps_ns[0] == START
    assert channels["/a"].timestamps_ns[0] == START + 400 * MS


def test_an_export_without_edits_changes_no_byte(tmp_path):
    hf.export(hf.load(path := write_mcap(tmp_path / "a.mcap", px4())), tmp_path / "b.mcap")
    assert mcap_messages(tmp_path / "b.mcap") == mcap_messages(path)


def test_edits_saved_on_receive_times_stay_on_their_messages(tmp_path, monkeypatch):
    path = write_mcap(tmp_path / "a.mcap", px4())
    with monkeypatch.context() as earlier:
        earlier.setattr(log_channels, "find_time_field", lambda messages: (None, []))
        times = hf.load(path).channels["/gyro"].timestamps_ns
        with hf.edit(path) as editor:
            editor.add_label(f"{times[6]}ns", f"{times[12]}ns", "turn")
            editor.save()
    frame = hf.load(path)
    assert frame.channels["labels"][0].tolist()[:3] == (TIMES[6], TIMES[12], "turn")
    assert said(frame) == ""


def test_a_px4_bag(real):
    (channel,) = hf.load(real / "reports/px4-ros2-timestamp").channels.values()
    assert channel.timestamps_ns.tolist() == [START + n * 4 * MS for n in range(500)]
    assert {"gyro", "accel"} <= channel.groups.keys()
