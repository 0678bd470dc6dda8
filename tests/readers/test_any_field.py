"""`Channel.message` and `Channel.field`, on every kind of log and on every view of one."""

import json
import struct

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from support.log_files import (
    MS,
    START,
    Sent,
    by_time,
    header,
    imu,
    write_bag,
    write_db3,
    write_mcap,
    write_raw_mcap,
)

import hfcore as hf
from hfcore.model.combine import in_time
from hfcore.model.field_paths import format_path, parse_path
from hfcore.model.fields import MAX_LISTED_NUMBERS, has_messages, list_fields, value_at

WIDE = 2**63 - 25
NAN = np.nan


def values(channel, path):
    return channel.field(path).to_numpy()


def same(found, expected):
    np.testing.assert_array_equal(found, expected)


def json_log(tmp_path, messages):
    encoded = [m if isinstance(m, bytes) else json.dumps(m).encode() for m in messages]
    path = write_raw_mcap(tmp_path / "j.mcap", "json", {"/t": ("T", b"{}", encoded)})
    return hf.load(path).channels["/t"]


def wheels(count=6):
    return [
        Sent(
            "/w",
            "acme/Wheel",
            START + n * MS,
            {"side": n, "note": "ab" * n, "speeds": [n + 0.5] * n},
        )
        for n in range(count)
    ]


@pytest.mark.parametrize(("write", "name"), [(write_bag, "a.bag"), (write_mcap, "a.mcap")])
def test_arrays_that_grow_are_nan_until_they_reach_the_index(tmp_path, write, name):
    channel = hf.load(write(tmp_path / name, wheels())).channels["/w"]
    assert channel.message(2) == {"side": 2, "note": "abab", "speeds": [2.5, 2.5], "load": 0}
    same(values(channel, "speeds[3]"), [NAN] * 4 + [4.5, 5.5])
    same(values(channel[:2], "speeds[3]"), [NAN, NAN])
    same(values(channel, "speeds[900]"), [NAN] * 6)
    assert values(channel, "side").dtype == np.int64
    assert list(channel.field("note"))[:3] == ["", "ab", "abab"]
    assert channel.field("speeds")[-1] == [5.5] * 5
    listed = {field.path: field.numeric for field in list_fields(channel)}
    assert listed == {"side": True, "note": False, "load": True} | {
        f"speeds[{n}]": True for n in range(5)
    }


def test_a_field_has_its_unit_and_a_wrong_path_names_the_right_ones(tmp_path):
    channel = hf.load(write_db3(tmp_path / "a.db3", imu(5))).channels["/imu"]
    field = channel.field("angular_velocity.x")
    assert (field.columns, field.units, field.kind) == (["angular_velocity.x"], ["rad/s"], "signal")
    same(values(channel, "header.stamp.nanosec"), np.arange(5) * 10 * MS)
    with pytest.raises(hf.HyperframeError, match=r"no field 'orientation.q'.*orientation\.w"):
        channel.field("orientation.q")
    with pytest.raises(hf.HyperframeError, match="no field"):
        channel.field("orientation_covariance[9]")
    with pytest.raises(IndexError):
        channel.message(5)


def test_images_point_clouds_text_and_transforms_have_fields(tmp_path):
    image = {
        "height": 80,
        "width": 80,
        "step": 80,
        "encoding": "mono8",
        "data": bytes(range(80)) * 80,
    }
    scan = {"ranges": [2.0] * 400, "angle_increment": 0.01, "range_max": 9.0}
    move = {"header": header(START, "a"), "child_frame_id": "b"}
    move["transform"] = {"translation": {"x": 1.5}, "rotation": {"w": 1.0}}
    sent = [
        Sent("/image", "sensor_msgs/Image", START, image),
        Sent("/scan", "sensor_msgs/LaserScan", START, scan),
        Sent("/text", "std_msgs/String", START, {"data": "hello"}),
        Sent("/tf", "tf2_msgs/TFMessage", START, {"transforms": [move]}),
    ]
    channels = hf.load(write_mcap(tmp_path / "a.mcap", sent)).channels
    assert all(map(has_messages, channels.values()))
    assert channels["/image"].message(0)["data"] == image["data"]
    assert channels["/image"].field("data[81]")[0] == 1
    assert channels["/scan"].field("ranges[399]")[0] == 2
    assert channels["/text"].message(0) == {"data": "hello"}
    assert channels["/tf"].field("transforms[0].transform.translation.x")[0] == 1.5
    assert "data" in [field.path for field in list_fields(channels["/image"])]
    ranges = [f for f in list_fields(channels["/scan"]) if f.steps[0] == "ranges"]
    assert len(ranges) == MAX_LISTED_NUMBERS


@pytest.mark.parametrize(("kind", "number"), [("Int64", -WIDE), ("UInt64", 2**64 - 3)])
def test_64_bit_integers_are_exact(tmp_path, kind, number):
    sent = [Sent("/n", f"std_msgs/{kind}", START + n * MS, {"data": number + n}) for n in range(3)]
    frame = hf.load(write_mcap(tmp_path / "a.mcap", by_time(sent, imu(2))))
    assert values(frame.channels["/n"], "data").tolist() == [number, number + 1, number + 2]
    aligned = frame.align("/imu", method="nearest", tolerance="5ms").channels["/n"]
    assert list(aligned.field("data")) == [number, None]


def test_json_keys_that_appear_late_or_change(tmp_path):
    messages = [{"a": n} for n in range(300)]
    messages[177] |= {"late": {"x.y": 2.5}, "id": WIDE, "on": True, "odd": 1, "never": None}
    messages[178] |= {"odd": "one"}
    messages[5] = b"{broken"
    channel = json_log(tmp_path, messages)
    late = values(channel, 'late["x.y"]')
    assert late[177] == 2.5 and np.isnan(late).sum() == 299
    assert list(channel.field("id"))[176:178] == [None, WIDE]
    assert list(channel.field("odd"))[176:179] == [None, 1, "one"]
    assert np.isnan(values(channel, "never")).all()
    assert channel.message(5) is None and np.isnan(values(channel, "a")[5])
    assert np.isnan(values(channel[:9], "on")).all()
    paths = [field.path for field in list_fields(channel)]
    assert paths == ["a", 'late["x.y"]', "id", "on", "odd", "never"]
    assert [value_at(channel.message(177), path) for path in paths] == [
        177,
        2.5,
        WIDE,
        True,
        1,
        None,
    ]


def test_protobuf_fields_that_are_unset_are_absent_and_zeros_are_zero(tmp_path):
    file = descriptor_pb2.FileDescriptorProto(name="t.proto", syntax="proto3")
    file.message_type.add(name="Inner").field.add(name="x", number=1, type=1, label=1)
    outer = file.message_type.add(name="T")
    outer.oneof_decl.add(name="_gain")
    outer.field.add(name="id", number=1, type=3, label=1)
    outer.field.add(name="gain", number=2, type=1, label=1, oneof_index=0, proto3_optional=True)
    outer.field.add(name="inner", number=3, type=11, label=1, type_name=".Inner")
    outer.field.add(name="more", number=4, type=11, label=3, type_name=".Inner")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    make = message_factory.GetMessageClass(pool.FindMessageTypeByName("T"))
    sent = [make(id=WIDE), make(gain=0, inner={}, more=[{"x": 1}, {"x": 2}])]
    schema = descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString()
    topics = {"/t": ("T", schema, [message.SerializeToString() for message in sent])}
    channel = hf.load(write_raw_mcap(tmp_path / "a.mcap", "protobuf", topics)).channels["/t"]
    assert channel.message(0) == {"id": WIDE, "gain": None, "inner": None, "more": []}
    assert values(channel, "id").tolist() == [WIDE, 0]
    for path, last in (("gain", 0), ("inner.x", 0), ("more[1].x", 2)):
        same(values(channel, path), [NAN, last])
    assert [f.path for f in list_fields(channel) if f.numeric] == [
        "id",
        "gain",
        "inner.x",
        "more[0].x",
        "more[1].x",
    ]
    with pytest.raises(hf.HyperframeError, match="no field"):
        channel.field("inner.y")


def test_an_optional_member_of_idl_is_none_where_it_is_not_sent(tmp_path):
    head = bytes([0, 7, 0, 0])
    sent = [head + struct.pack("<iB", 1, 0), head + struct.pack("<iB3xi", 2, 1, 7)]
    schema = b"struct M { long a; @optional long b; };"
    path = write_raw_mcap(tmp_path / "a.mcap", "cdr", {"/t": ("M", schema, sent)}, "omgidl")
    channel = hf.load(path).channels["/t"]
    assert channel.message(0) == {"a": 1, "b": None}
    same(values(channel, "b"), [NAN, 7])


def follows_its_rows(channel):
    """The column and the message's field are read by different routes."""
    expected = channel.select("angular_velocity.x").to_numpy()
    field = channel.field("angular_velocity.x")
    same(field.to_numpy(), expected)
    same(field.timestamps_ns, channel.timestamps_ns)
    same(field.valid, channel.valid)
    found = [value_at(channel.message(n), "angular_velocity.x") for n in range(len(channel))]
    same(np.array(found, float), expected)
    return has_messages(channel)


def test_messages_stay_with_their_rows_in_every_view(tmp_path):
    shuffled = imu(40, capture=lambda n: START + 10 * MS * (n ^ 3))
    path = write_mcap(tmp_path / "a.mcap", by_time(shuffled, imu(60, "/other")))
    with hf.edit(path) as editor:
        editor.set_clock("/imu", offset="7ms")
        editor.exclude("+100ms", "+150ms")
    frame = hf.load(path)
    channel = frame.channels["/imu"]
    assert values(channel, "angular_velocity.x")[:4].tolist() == [3, 2, 1, 0]
    views = [
        frame,
        hf.load(path, clock="receive"),
        frame.window("100ms")[2],
        frame.align("/other", method="nearest", tolerance="4ms"),
        frame.align("/imu"),
    ]
    channels = [channel[5:30:3][1:], channel[:0], *(view.channels["/imu"] for view in views)]
    assert all(map(follows_its_rows, channels))
    assert not has_messages(channel.select("gyro")) and not follows_its_rows(channel.compact())


def test_messages_follow_several_sources(tmp_path):
    sent = imu(20)
    paths = [write_mcap(tmp_path / f"{n}.mcap", sent[n::2]) for n in range(2)]
    assert all(map(follows_its_rows, hf.load(paths).channels.values()))
    joined = in_time([hf.load(path) for path in paths]).channels["/imu"]
    assert follows_its_rows(joined) and follows_its_rows(joined[3:9])
    same(values(joined, "header.stamp.nanosec"), np.arange(20) * 10 * MS)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_tables_64_bit_integers_are_exact(tmp_path, suffix):
    columns = {
        "time": [2.0, 1.0, 3.0],
        "id": [WIDE, 5, -WIDE],
        "a.b": [None, WIDE, 1],
        "v": [0.5] * 3,
    }
    write = pyarrow.csv.write_csv if suffix == ".csv" else pyarrow.parquet.write_table
    write(pyarrow.table(columns), tmp_path / f"t{suffix}")
    channel = hf.load(tmp_path / f"t{suffix}").channels["t"]
    assert values(channel, "id").tolist() == [5, WIDE, -WIDE]
    assert list(channel.field("a.b")) == [WIDE, None, 1]
    assert values(channel[1:], "v").tolist() == [0.5, 0.5]
    assert channel.message(1) == {"id": WIDE, "a.b": None, "v": 0.5}


def test_any_channel_gives_its_row_and_its_columns():
    table = hf.Channel(np.array([[1, WIDE], [2, 5]]), [0, 1], columns=["a.b [m]", "id"])
    assert table.message(-2) == {"a.b [m]": 1, "id": WIDE}
    assert (values(table, "a.b [m]").tolist(), table.field("a.b [m]").units) == ([1, 2], ["m"])
    assert [field.path for field in list_fields(table)] == table.columns
    assert value_at(table.message(0), "a.b [m]") == 1 and not has_messages(table)
    frame = hf.Hyperframe({"table": table, "clock": hf.Channel([0.0, 0.0], [0, 9])})
    aligned = frame.align("clock", method="nearest", tolerance=0.1).channels["table"]
    assert aligned.message(1) is None and list(aligned.field("id")) == [WIDE, None]
    same(values(aligned, "a.b [m]"), [1, NAN])
    grid = hf.Channel(np.arange(8.0).reshape(2, 2, 2), [0, 1])
    assert values(grid, "value[1][0]").tolist() == [2, 6]
    assert hf.Channel(["go"], [0]).message(0) == {"text": "go"}
    same(values(hf.Channel([{"a": 1}, {"b": [2]}], [0, 1]), "b[0]"), [NAN, 2])
    with pytest.raises(hf.HyperframeError, match=r"no field 'c'.* id"):
        table.field("c")


@pytest.mark.parametrize("path", [("a", 1, 2, "b"), ("a.b", ""), ('"]', "é [m]", 0), ("a", "0")])
def test_any_name_survives_being_written_as_a_path(path):
    assert parse_path(format_path(path)) == path
