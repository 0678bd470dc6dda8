"""A log exported as a log: the same messages, but for the corrected times and the cuts."""

import json
import sqlite3
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
import yaml
import zstandard
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, timestamp_pb2
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer
from rosbags.highlevel import AnyReader
from rosbags.rosbag1 import Writer as BagWriter
from support.log_files import (
    MS,
    START,
    Sent,
    bag_messages,
    by_time,
    header,
    imu,
    mcap_messages,
    stamp_ns,
    store,
    timestamp,
    transform,
    write_bag,
    write_db3,
    write_mcap,
    write_raw_mcap,
)
from support.small_recordings import encoded
from support.video_files import number_of, packets

import hfcore as hf
from hfcore.exporters.logs.ros_messages import latched_qos

SECOND = 10**9


def series(topic, kind, fields, count=10, step=100 * MS, lag=4 * MS):
    times = [START + n * step for n in range(count)]
    return [Sent(topic, kind, ns + lag, fields(n, ns)) for n, ns in enumerate(times)]


def camera(count=10):
    lens = {"width": 64, "height": 48, "k": [50, 0, 32, 0, 50, 24, 0, 0, 1]}
    images = series(
        "/cam/image/compressed",
        "sensor_msgs/CompressedImage",
        lambda n, ns: {"header": header(ns, "cam"), "format": "png", "data": encoded(n)},
        count,
    )
    infos = series(
        "/cam/camera_info",
        "sensor_msgs/CameraInfo",
        lambda n, ns: {"header": header(ns, "cam")} | lens,
        count,
    )
    return images + infos


def static(child, x, at=START):
    fields = {"transforms": [transform(at, "base", child, x)]}
    return [Sent("/tf_static", "tf2_msgs/TFMessage", at, fields)]


def commands(count=10, lag=4 * MS):
    return series("/cmd", "geometry_msgs/Twist", lambda n, _: {"linear": {"x": n}}, count, lag=lag)


def exported(path, out, edit, **settings):
    """The edited recording, and its export opened again."""
    with hf.edit(path) as editor:
        edit(editor)
        editor.save()
    frame = hf.load(path)
    done = hf.export(frame, out, **settings)
    return frame, hf.load(out), done


def assert_same_times(frame, copy, names=None):
    for name in names or frame.channels:
        channel = frame.channels[name]
        wanted = channel.timestamps_ns[channel.valid].tolist()
        assert copy.channels[name].timestamps_ns.tolist() == wanted, name


def on(topic, messages):
    return [message for message in messages if message[0] == topic]


def test_an_mcap_keeps_everything_that_it_holds(tmp_path):
    def everything(path):
        with path.open("rb") as file:
            reader = make_reader(file, validate_crcs=True)
            summary = reader.get_summary()
            return (
                reader.get_header().profile,
                list(reader.iter_messages(log_time_order=False)),
                list(reader.iter_attachments()),
                list(reader.iter_metadata()),
                summary.channels,
                {index.compression for index in summary.chunk_indexes},
            )

    with (source := tmp_path / "in.mcap").open("wb") as file:
        writer = Writer(file, compression=CompressionType.LZ4)
        writer.start("custom")
        writer.add_attachment(1, 2, "robot.urdf", "text/xml", b"<robot/>")
        writer.add_metadata("run", {"operator": "Zoë"})
        known = writer.register_schema("Reading", "jsonschema", b"{}")
        first = writer.register_channel("/a", "json", known, {"qos": "fast"})
        second = writer.register_channel("/a", "json", known, {"qos": "slow"})
        flat = writer.register_schema("Flat", "flatbuffer", b"\1\2")
        unread = writer.register_channel("/unread", "flatbuffer", flat)
        writer.register_channel("/silent", "json", 0)
        for n in range(9):
            data = json.dumps({"x": n}).encode()
            writer.add_message((first, second, unread)[n % 3], START + n, data, START - n, 7 + n)
        writer.finish()
    done = hf.export(source, tmp_path / "out.mcap")
    assert everything(done.path) == everything(source)
    assert str(done) == f"Wrote 9 messages to {done.path}."


@pytest.mark.parametrize("name", ["out.bag", "out.mcap"])
def test_a_ros1_bag_keeps_its_publishers_and_latching(tmp_path, name):
    with BagWriter(source := tmp_path / "in.bag") as writer:
        for n, caller in enumerate(("/left", "/right")):
            connection = writer.add_connection(
                "/say", "std_msgs/msg/String", typestore=store(1), callerid=caller, latching=n
            )
            writer.write(
                connection, START + n, Sent("", "std_msgs/String", 0, {"data": caller}).data(1)
            )
    out = hf.export(source, tmp_path / name).path
    if name.endswith("mcap"):
        assert mcap_messages(out) == bag_messages(source)
        with out.open("rb") as file:
            reader = make_reader(file)
            assert reader.get_header().profile == "ros1"
            assert reader.get_summary().channels[2].metadata["latching"] == "true"
        out = hf.export(out, tmp_path / "back.bag").path
    with AnyReader([source]) as theirs, AnyReader([out]) as ours:
        assert [c[:-1] for c in ours.connections] == [c[:-1] for c in theirs.connections]
    assert bag_messages(out) == bag_messages(source)


def test_an_mcap_without_checksums_of_its_types_becomes_a_bag_with_them(tmp_path):
    out = hf.export(write_mcap(tmp_path / "in.mcap", imu(3), ros=1), tmp_path / "out.bag").path
    with AnyReader([out]) as reader:
        assert reader.connections[0].digest == "6a62c6daae103f4ff57a132d6f95cec2"


@pytest.mark.parametrize("named_qos", [False, True])
def test_a_split_ros2_bag_comes_out_as_one_with_its_metadata(tmp_path, named_qos):
    (source := tmp_path / "run").mkdir()
    sent = by_time(imu(20), series("/wheel", "acme/Wheel", lambda n, _: {"load": n}, 2))
    for part, messages in enumerate((sent[:8], sent[8:])):
        with closing(sqlite3.connect(write_db3(source / f"run_{part}.db3", messages))) as database:
            database.execute("UPDATE topics SET offered_qos_profiles = ?", [latched_qos(named_qos)])
            database.commit()
    listed = {"relative_file_paths": ["run_0.db3", "run_1.db3"], "custom_data": {"site": "lab"}}
    (source / "metadata.yaml").write_text(yaml.dump({"rosbag2_bagfile_information": listed}))
    out = hf.export(source, tmp_path / "100% #1?" / "fixed", "rosbag2").path
    out = out.rename(tmp_path / "fixed")
    assert bag_messages(out) == [(s.topic, s.receive, s.data(2)) for s in sent]
    with AnyReader([out], default_typestore=store(2)) as reader:
        (profile,) = reader.connections[0].ext.offered_qos_profiles
        assert profile.durability.name == "TRANSIENT_LOCAL"
    facts = yaml.safe_load((out / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert (facts["version"], facts["custom_data"]) == (8 + named_qos, {"site": "lab"})
    assert (facts["relative_file_paths"], facts["message_count"]) == (["fixed_0.db3"], 22)


def test_an_old_ros2_bag_gets_the_standard_definitions_and_loses_its_message_compression(tmp_path):
    with closing(sqlite3.connect(source := write_db3(tmp_path / "in.db3", imu(3)))) as database:
        database.create_function("zstd", 1, zstandard.compress)
        database.execute("UPDATE messages SET data = zstd(data)")
        database.commit()
    with AnyReader([hf.export(source, tmp_path / "out.mcap").path]) as reader:
        found = [reader.deserialize(data, c.msgtype) for c, _, data in reader.messages()]
    assert [message.angular_velocity.x for message in found] == [0, 1, 2]


@pytest.mark.parametrize(("ros", "out", "name"), [(1, "out", "rosbag2"), (2, "out.bag", None)])
def test_a_bag_refuses_the_other_version_of_ros(tmp_path, ros, out, name):
    source = write_mcap(tmp_path / "in.mcap", imu(3), ros)
    with pytest.raises(hf.HyperframeError, match=f"cannot hold this log's ROS {ros} messages"):
        hf.export(source, tmp_path / out, name)
    assert not (tmp_path / out).exists()


@pytest.mark.parametrize("kind", ["bag", "little endian", "big endian"])
def test_a_correction_goes_into_the_time_that_a_channel_is_read_by(tmp_path, kind):
    late = series("/late", "acme/Late", lambda n, ns: {"value": n, "header": header(ns, "x" * n)})
    sent = by_time(imu(100), camera(), commands(), late)
    if kind == "bag":
        source, read = write_bag(tmp_path / "in.bag", sent), bag_messages
    else:
        source = write_mcap(tmp_path / "in.mcap", sent, little_endian=kind == "little endian")
        read = mcap_messages

    def edit(editor):
        editor.set_clock("/cam/image/compressed", "-81ms", drift_ppm=300)
        editor.set_clock(["/cmd", "/late"], "999ms")

    frame, copy, done = exported(source, tmp_path / f"out{source.suffix}", edit)
    assert_same_times(frame, copy, ["/imu", "/cam/image/compressed", "/cmd", "/late"])
    times = [copy.channels[f"/cam/{n}"].timestamps_ns for n in ("image/compressed", "camera_info")]
    np.testing.assert_array_equal(*times)
    before, after = read(source), read(done.path)
    assert on("/imu", after) == on("/imu", before)
    assert on("/cmd", after) == [(t, ns + 999 * MS, data) for t, ns, data in on("/cmd", before)]
    stamp_at = 4
    for topic, at in (("/cam/image/compressed", stamp_at), ("/late", stamp_at + 4)):
        for (_, old_ns, old), (_, new_ns, new) in zip(
            on(topic, before), on(topic, after), strict=True
        ):
            assert (old_ns, old[:at], old[at + 8 :]) == (new_ns, new[:at], new[at + 8 :])


def test_only_the_edge_that_repeats_a_corrected_odometry_moves_in_tf(tmp_path):
    def pose(n, ns):
        body = {"position": {"x": n}, "orientation": {"w": 1.0}}
        return {"header": header(ns, "odom"), "child_frame_id": "base", "pose": {"pose": body}}

    def edges(n, ns):
        return {"transforms": [transform(ns, "base", "arm", n), transform(ns, "odom", "base", n)]}

    sent = by_time(
        series("/odom", "nav_msgs/Odometry", pose), series("/tf", "tf2_msgs/TFMessage", edges)
    )
    source = write_bag(tmp_path / "in.bag", sent)

    def edit(editor):
        editor.set_clock("/odom", "-50ms")
        editor.set_clock("/tf", "20ms")

    frame, copy, done = exported(source, tmp_path / "out.bag", edit)
    _, _, message = on("/tf", bag_messages(done.path, decode=True))[0]
    assert [stamp_ns(t.header.stamp) - START for t in message.transforms] == [20 * MS, -50 * MS]
    unaligned = hf.load(hf.export(frame, tmp_path / "out.hframe", align=False).path)
    moment = f"{START + 400 * MS}ns"
    for found in (frame, copy, unaligned):
        assert found.transform("odom", "arm", moment)[0, 3] == pytest.approx(4.5 + 3.8)


def test_json_keeps_its_spacing_and_its_other_numbers(tmp_path):
    text = '{{ "note": "sec: 1", "old": {{"sec": 5}},\n'
    text += ' "timestamp" :{{"nsec": {}, "sec":"{}"}}, "x": 1.50}}'
    messages = [text.format(n * 100 * MS, START // SECOND).encode() for n in range(3)]
    source = write_raw_mcap(tmp_path / "in.mcap", "json", {"/j": ("J", b"{}", messages)})
    frame, copy, done = exported(source, tmp_path / "out.mcap", lambda e: e.set_clock("/j", "-1ms"))
    assert_same_times(frame, copy)
    assert mcap_messages(done.path)[0][2] == text.format(999 * MS, START // SECOND - 1).encode()


def test_protobuf_keeps_unknown_fields_and_their_order(tmp_path):
    files = descriptor_pb2.FileDescriptorSet()
    timestamp_pb2.DESCRIPTOR.CopyToProto(files.file.add())
    own = files.file.add(name="a.proto", syntax="proto3", dependency=[files.file[0].name])
    fields = own.message_type.add(name="Reading").field
    fields.add(name="timestamp", number=1, type=11, type_name=".google.protobuf.Timestamp")
    fields.add(name="x", number=2, type=1)
    pool = descriptor_pool.DescriptorPool()
    for file in files.file:
        pool.Add(file)
    reading = message_factory.GetMessageClass(pool.FindMessageTypeByName("Reading"))

    def data(ns):
        time = reading(timestamp={"seconds": ns // SECOND, "nanos": ns % SECOND})
        return (
            reading(x=2).SerializeToString()
            + b"\x48\x96\x01"
            + time.SerializeToString()
            + b"\x50\0"
        )

    messages = [data(START + n * 100 * MS) for n in range(3)]
    topics = {"/p": ("Reading", files.SerializeToString(), messages)}
    source = write_raw_mcap(tmp_path / "in.mcap", "protobuf", topics)
    frame, copy, done = exported(
        source, tmp_path / "out.mcap", lambda e: e.set_clock("/p", "-0.1s")
    )
    assert_same_times(frame, copy)
    assert [m[2] for m in mcap_messages(done.path)] == [
        data(START + n * 100 * MS) for n in (-1, 0, 1)
    ]


@pytest.mark.parametrize("lag", [4 * MS, 6 * 86400 * SECOND])
@pytest.mark.parametrize("offset", ["40ms", "-3600s"])
@pytest.mark.parametrize("names", [["/imu"], ["/cmd"], ["/imu", "/other", "/cmd"]])
def test_the_result_opens_with_the_corrected_times_on_any_clock(tmp_path, lag, offset, names):
    sensors = [
        imu(count, name, lag=lambda n: lag) for name, count in (("/imu", 90), ("/other", 50))
    ]
    source = write_mcap(tmp_path / "in.mcap", by_time(*sensors, commands(lag=lag)))
    frame, copy, _ = exported(source, tmp_path / "out.mcap", lambda e: e.set_clock(names, offset))
    assert_same_times(frame, copy)


@pytest.mark.parametrize(
    ("write", "name", "kind"),
    [
        (write_bag, "in.bag", "rosbag1"),
        (write_mcap, "in.mcap", "mcap"),
        (write_db3, "in.db3", "rosbag2"),
    ],
)
def test_a_topic_without_timestamps_stays_in_place_beside_a_simulators(tmp_path, write, name, kind):
    def lag(n):
        return 86400 * SECOND + n * 100_000

    source = write(tmp_path / name, by_time(imu(100, lag=lag), commands(lag=lag(0))))

    def edit(editor):
        editor.set_clock("/imu", "40ms")
        editor.trim("+0.5s")

    frame, copy, done = exported(source, tmp_path / f"out-{name}", edit, format=kind)
    again = hf.export(copy, tmp_path / f"again-{name}", kind).path
    for opened in (copy, hf.load(again)):
        assert_same_times(frame, opened)
    for topic, channel in frame.channels.items():
        wanted = channel.receive_time_ns[channel.valid].tolist()
        read = mcap_messages if kind == "mcap" else bag_messages
        assert [ns for _, ns, _ in on(topic, read(done.path))] == wanted


def test_single_messages_on_another_clock_keep_their_log_times(tmp_path):
    sent = by_time(*(imu(1, name, lag=lambda n: 86400 * SECOND) for name in ("/a", "/b")))
    source = write_bag(tmp_path / "in.bag", sent)
    frame, copy, done = exported(source, tmp_path / "out.bag", lambda e: e.set_clock("/a", "1ms"))
    assert_same_times(frame, copy)
    assert {ns for _, ns, _ in bag_messages(done.path)} == {sent[0].receive}


def test_unset_timestamps_stay_unset_and_a_reset_stays_a_reset(tmp_path):
    def capture(n):
        return 0 if n == 7 else START + 10 * MS * n - (5 * SECOND if n >= 150 else 0)

    source = write_bag(tmp_path / "in.bag", imu(300, capture=capture))
    frame, copy, _ = exported(source, tmp_path / "out.bag", lambda e: e.set_clock("/imu", "30ms"))
    assert_same_times(frame, copy)
    assert copy.channels["/imu"].raw_timestamps_ns[7] == 0


def test_messages_that_a_correction_puts_before_zero_are_counted(tmp_path):
    sent = imu(20, capture=lambda n: 10 * MS * (n + 1), lag=lambda n: 14 * MS - START)
    source = write_bag(tmp_path / "in.bag", sent)
    _, copy, done = exported(source, tmp_path / "out.bag", lambda e: e.set_clock("/imu", "-35ms"))
    assert "3 messages that the correction puts before time zero" in str(done)
    assert (done.frames, copy.channels["/imu"].timestamps_ns[0]) == (17, 5 * MS)


def test_cuts_apply_and_what_is_latched_survives_them(tmp_path):
    sent = by_time(imu(100), camera()[:11], static("cam", 1), static("imu", 2, START + MS))
    sent = by_time(sent, series("/wheel", "acme/Wheel", lambda n, _: {"load": n}))
    sent = by_time(
        sent,
        [
            Sent("/mode", "std_msgs/String", START + n * MS, {"data": str(n)})
            for n in (1, 2, 510, 520, 990)
        ],
    )
    with closing(sqlite3.connect(source := write_db3(tmp_path / "in.db3", sent))) as database:
        query = "UPDATE topics SET offered_qos_profiles = ? WHERE name = '/mode'"
        database.execute(query, [latched_qos(False)])
        database.commit()

    def edit(editor):
        editor.trim("+300ms", "+800ms")
        editor.exclude("+500ms", "+600ms")
        editor.exclude("+700ms", "+750ms", channel="/imu")

    frame, copy, done = exported(source, tmp_path / "out.mcap", edit)
    assert_same_times(frame, copy, ["/imu", "/cam/image/compressed"])
    assert len(copy.channels["/imu"]) == 35
    assert list(copy.channels["/mode"]) == ["2", "520"]
    assert copy.transform("imu", "cam")[0, 3] == -1
    assert copy.channels["/cam/image/compressed"].metadata["calibration"]["intrinsics"][0] == 50
    messages = mcap_messages(done.path)
    assert min(ns for _, ns, _ in messages) == START + 304 * MS
    assert [(ns - START) // (100 * MS) for _, ns, _ in on("/wheel", messages)] == [3, 4, 6, 7]


def test_the_choice_of_topics_applies_and_a_camera_brings_its_calibration(tmp_path):
    unread = series("/wheel", "acme/Wheel", lambda n, _: {"load": n})
    source = write_db3(tmp_path / "in.db3", by_time(imu(9), camera(), static("cam", 1), unread))

    def topics(*channels):
        done = hf.export(source, tmp_path / "out.mcap", channels=channels, overwrite=True)
        return {topic for topic, _, _ in mcap_messages(done.path)}, str(done)

    assert topics("/imu", "/wheel")[0] == {"/imu", "/wheel"}
    found, said = topics("/cam/image/compressed")
    assert found == {"/cam/image/compressed", "/cam/camera_info", "/tf_static"}
    assert "cannot be decoded were not chosen: /wheel" in said
    with pytest.raises(hf.HyperframeError, match="no channel '/nope'"):
        topics("/nope")
    with pytest.raises(hf.HyperframeError, match="no message is left"):
        hf.export(source, tmp_path / "none.mcap", channels=["/imu"], start="+9s")


def test_added_topics_leave_the_logs_own_alone(tmp_path):
    moving = series(
        "/tf",
        "tf2_msgs/TFMessage",
        lambda n, ns: {"transforms": [transform(ns, "odom", "base", n)]},
    )
    source = write_mcap(tmp_path / "in.mcap", by_time(imu(100), static("imu", 1), moving))

    def edit(editor):
        editor.derive("turn", "magnitude", "/imu", columns="gyro")
        editor.add_label("+0.1s", "+0.2s", "bump")
        editor.set_metadata("calibration", {}, "/imu")

    _, _, done = exported(source, tmp_path / "out.mcap", edit, annotations=True)
    messages = mcap_messages(done.path)
    assert [m for m in messages if m[0] not in ("/turn", "/labels")] == mcap_messages(source)
    assert (len(on("/turn", messages)), len(on("/labels", messages))) == (100, 2)
    assert "Edits to the metadata of /imu are not in the copied messages." in done.notes


def test_two_logs_keep_their_topics_apart(tmp_path):
    paths = [
        write_mcap(tmp_path / f"r{n}.mcap", by_time(imu(5 * n), static(f"imu{n}", n)))
        for n in (1, 2)
    ]
    done = hf.export(paths, tmp_path / "out.mcap")
    counts = {name: len(channel) for name, channel in hf.load(done.path).channels.items()}
    assert counts == {"/imu": 5, "/r2/imu": 10, "/tf_static": 2} and "/r2/imu" in str(done)


def test_a_name_without_a_suffix_still_gives_the_folder_format_and_says_so(tmp_path):
    done = hf.export(write_db3(tmp_path / "in.db3", imu(5)), tmp_path / "out")
    assert (done.path / "frames.parquet").exists() and "set --format to rosbag2" in str(done)


def test_a_view_gives_its_own_messages(tmp_path):
    source = write_mcap(tmp_path / "in.mcap", by_time(imu(100), static("imu", 1)))
    view = hf.load(source).select_time("+200ms", "+300ms")
    copy = hf.load(hf.export(view, tmp_path / "out.mcap").path)
    assert copy.channels["/imu"].to_numpy()[:, 0].tolist() == list(range(20, 30))
    assert copy.transform("base", "imu")[0, 3] == 1


@pytest.mark.parametrize(
    ("codec", "form"), [("libx264", "h264"), ("libvpx-vp9", "vp9"), ("once", "h264")]
)
def test_video_decodes_after_a_cut(tmp_path, codec, form):
    data = packets(range(30), "libx264" if codec == "once" else codec)
    if codec == "once":  # Only the first keyframe has the parameter sets.
        data[8::8] = [packet[packet.index(b"\0\0\1\x65") :] for packet in data[8::8]]

    def fields(n, ns):
        return {"timestamp": timestamp(ns), "format": form, "data": data[n]}

    source = write_mcap(
        tmp_path / "in.mcap", series("/v", "foxglove_msgs/CompressedVideo", fields, 30)
    )

    def edit(editor):
        editor.trim("+1.1s")
        editor.exclude("+1.4s", "+2.6s")

    _, copy, done = exported(source, tmp_path / "out.mcap", edit)
    wanted = [0] * (codec == "once") + [*range(8, 14), *range(24, 30)]
    assert [number_of(image) for image in copy.channels["/v"]] == wanted
    assert f"/v keeps {len(wanted) - 7} images from the parts that were cut" in str(done)


def test_damage_is_named_and_the_rest_is_written(tmp_path):
    source = write_mcap(tmp_path / "in.mcap", imu(60), compression=CompressionType.NONE)
    data = bytearray(source.read_bytes())
    data[data.index(b"imu\0", len(data) // 2)] ^= 1
    source.write_bytes(data)
    done = hf.export(source, tmp_path / "out.mcap")
    assert 0 < done.frames == len(mcap_messages(done.path)) < 60
    assert f"{60 - done.frames} messages that the log has lost to damage" in str(done)


def test_the_parts_of_a_split_ros1_recording_become_one_bag(tmp_path):
    (source := tmp_path / "run").mkdir()
    sent = imu(20)
    write_bag(source / "run_0.bag", sent[:10])
    write_bag(source / "run_1.bag", sent[10:])
    out = hf.export(source, tmp_path / "whole.bag").path
    assert bag_messages(out) == [(s.topic, s.receive, s.data(1)) for s in sent]


@pytest.mark.parametrize("name", ["out.bag", "out.mcap"])
def test_memory_does_not_hold_the_messages(tmp_path, name):
    def image(n, ns):
        pixels = np.random.default_rng(n).bytes(500 * 500)
        size = {"height": 500, "width": 500, "step": 500}
        return size | {"header": header(ns), "encoding": "mono8", "data": pixels}

    frame = hf.load(write_bag(tmp_path / "in.bag", series("/i", "sensor_msgs/Image", image, 120)))
    hf.export(frame, tmp_path / f"first-{name}", stop="+1ms")
    tracemalloc.start()
    hf.export(frame, tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / name).stat().st_size / 3


def test_real_logs_come_out_byte_for_byte(real, tmp_path):
    logs = [p for p in sorted(real.glob("ros/*/*")) if p.suffix in (".bag", ".mcap", ".db3")]
    assert len(logs) >= 17
    for number, source in enumerate(logs):
        out = tmp_path / f"{number}{source.suffix}"
        if (source.parent / "metadata.yaml").exists():
            folder = hf.export(source.parent, tmp_path / str(number), "rosbag2").path
            assert bag_messages(folder) == bag_messages(source.parent), source
        if source.suffix == ".mcap":
            assert mcap_messages(hf.export(source, out).path) == mcap_messages(source), source
        elif source.name == "scan_tools_demo.bag":  # rosbags rejects its index.
            count = sum(map(len, hf.load(source).channels.values()))
            assert len(bag_messages(hf.export(source, out).path, decode=True)) == count
        elif source.suffix == ".bag":
            wanted = bag_messages(source)
            assert bag_messages(hf.export(source, out).path) == wanted, source
            as_mcap = hf.export(source, out.with_suffix(".mcap")).path
            assert sorted(mcap_messages(as_mcap)) == sorted(wanted), source


def test_the_real_husky_bag_is_in_sync_once_corrected(real, tmp_path):
    source = tmp_path / "husky.bag"
    source.write_bytes((real / "ros/bag1-husky-imu-odom/test1.bag").read_bytes())
    odometry = "/husky_velocity_controller/odom"
    found = hf.estimate_offset(hf.load(source), odometry, "/imu/data")
    assert abs(found.offset) > 0.06

    def edit(editor):
        editor.set_clock(odometry, found.offset, found.drift_ppm)
        editor.trim("+20s", "+370s")

    frame, copy, done = exported(source, tmp_path / "fixed.bag", edit)
    assert_same_times(frame, copy)
    again = hf.estimate_offset(copy, odometry, "/imu/data")
    assert again.reliable and abs(again.offset) < again.uncertainty < 0.01
    before = {ns: m for _, ns, m in on(odometry, bag_messages(source, decode=True))}
    after = on(odometry, bag_messages(done.path, decode=True))
    shifts = [stamp_ns(m.header.stamp) - stamp_ns(before[ns].header.stamp) for _, ns, m in after]
    assert len(shifts) == pytest.approx(3500, abs=2)
    assert np.median(shifts) == pytest.approx(found.offset * SECOND, abs=5 * MS)
