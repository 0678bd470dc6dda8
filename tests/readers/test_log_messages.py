"""What each type of message becomes."""

import base64
import json
import struct

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, timestamp_pb2
from mcap.writer import Writer
from support.log_files import (
    MS,
    START,
    Sent,
    header,
    imu,
    timestamp,
    write_bag,
    write_mcap,
    write_raw_mcap,
)
from support.reader_findings import said
from support.video_files import number_of, packets

import hfcore as hf
from hfcore.model import imaging

COLOUR = np.full((4, 6, 3), (200, 100, 30), np.uint8)
DEPTH = np.arange(24, dtype=np.uint16).reshape(4, 6) * 2000


def channel_of(tmp_path, kind, *fields, topic="/topic", ros=2):
    sent = [
        Sent(topic, kind, START + n * 100 * MS, {"header": header(START + n * 100 * MS)} | own)
        for n, own in enumerate(fields)
    ]
    return hf.load(write_mcap(tmp_path / "a.mcap", sent, ros)).channels[topic]


def image(array, encoding, padding=0):
    rows = np.ascontiguousarray(array).view(np.uint8).reshape(len(array), -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    size = {"height": array.shape[0], "width": array.shape[1], "step": rows.shape[1]}
    order = {"is_bigendian": array.dtype.byteorder == ">"}
    return size | order | {"encoding": encoding, "data": rows.tobytes()}


def mosaic(pattern):
    cell = np.array([COLOUR[0, 0, "rgb".index(c)] for c in pattern]).reshape(2, 2)
    return np.tile(cell, (2, 3))


RAW = {
    "rgb8": (COLOUR, COLOUR),
    "bgr8": (COLOUR[..., ::-1], COLOUR),
    "bgra8": (np.dstack([COLOUR[..., ::-1], COLOUR[..., 0]]), COLOUR),
    "mono8": (COLOUR[..., 0], COLOUR[..., 0]),
    "mono16": (DEPTH.astype(">u2"), DEPTH),
    "16UC1": (DEPTH, DEPTH),
    "32FC1": (DEPTH / np.float32(7), DEPTH / np.float32(7)),
    **{f"bayer_{p}8": (mosaic(p), COLOUR) for p in ("rggb", "bggr", "gbrg", "grbg")},
    "yuv422": (np.tile(np.uint8([[81, 121], [177, 121]]), (4, 3, 1)), COLOUR),
    "yuv422_yuy2": (np.tile(np.uint8([[121, 81], [121, 177]]), (4, 3, 1)), COLOUR),
}


@pytest.mark.parametrize("encoding", RAW)
def test_raw_images_have_the_right_colours_and_bits(tmp_path, encoding):
    stored, expected = RAW[encoding]
    channel = channel_of(tmp_path, "sensor_msgs/Image", image(stored, encoding, padding=4))
    assert (channel.kind, channel.shape[1:]) == ("image", expected.shape)
    assert channel.dtype == channel[0].dtype == expected.dtype
    assert np.allclose(channel[0], expected.astype(float), 0, 4 if "yuv" in encoding else 0)
    assert channel.metadata.get("depth_scale") == {"16UC1": 0.001, "32FC1": 1}.get(encoding)


def test_a_short_image_is_empty_and_the_rest_play(tmp_path):
    good = image(COLOUR, "rgb8")
    short, huge = good | {"data": good["data"][:-5]}, good | {"height": 2**31, "width": 2**31}
    channel = channel_of(tmp_path, "sensor_msgs/Image", short, good, huge, good)
    assert [pixels is None for pixels in channel] == [True, False, True, False]


def test_compressed_images_keep_their_bytes(tmp_path):
    data = imaging.encode(COLOUR, ".jpg")
    fields = {"format": "rgb8; jpeg compressed bgr8", "data": data}
    channel = channel_of(tmp_path, "sensor_msgs/CompressedImage", fields, ros=1)
    assert np.allclose(channel[0], COLOUR, atol=3)
    assert (channel.samples.form, channel.samples.stored(0)) == ("encoded", data)


def rvl(depth):
    nibbles, last, values = [], 0, depth.ravel().tolist()

    def put(number):
        while number > 7:
            nibbles.append(number & 7 | 8)
            number >>= 3
        nibbles.append(number)

    while values:
        zeros = next((n for n, v in enumerate(values) if v), len(values))
        count = next((n for n, v in enumerate(values[zeros:]) if not v), len(values) - zeros)
        put(zeros), put(count)
        for value in values[zeros : zeros + count]:
            put(2 * (value - last) if value >= last else 2 * (last - value) - 1)
            last = value
        values = values[zeros + count :]
    text = "".join(f"{n:x}" for n in nibbles) + "0" * 7
    words = [int(text[n : n + 8], 16) for n in range(0, len(nibbles), 8)]
    return struct.pack(f"<II{len(words)}I", depth.shape[1], depth.shape[0], *words)


def test_compressed_depth(tmp_path):
    def read(form, body):
        fields = {"format": form, "data": struct.pack("<iff", 0, 1e4, -100) + body}
        return channel_of(tmp_path, "sensor_msgs/CompressedImage", fields)

    png, holes = imaging.encode(DEPTH), np.where(DEPTH % 7, DEPTH, 0)[::-1]
    assert np.array_equal(read("16UC1; compressedDepth png", png)[0], DEPTH)
    assert np.array_equal(read("16UC1; compressedDepth rvl", rvl(holes))[0], holes)
    metres = read("32FC1; compressedDepth", png)
    assert np.isnan(metres[0][0, 0]) and metres[0][0, 1] == pytest.approx(1e4 / 2100)
    assert metres.metadata["depth_scale"] == 1
    assert np.array_equal(metres.compact()[0], metres[0], equal_nan=True)


@pytest.mark.parametrize(
    ("codec", "form"), [("libx264", "h264"), ("libx265", "h265"), ("libvpx-vp9", "vp9")]
)
def test_video_in_messages_reads_in_any_order(tmp_path, codec, form):
    fields = [
        {"timestamp": timestamp(START + n * MS), "data": data, "format": form}
        for n, data in enumerate(packets(range(30), codec))
    ]
    channel = channel_of(tmp_path, "foxglove_msgs/CompressedVideo", *fields[3:])
    assert channel.shape == (27, 48, 64, 3) and channel.timestamps_ns[0] == START + 3 * MS
    assert channel[0] is None  # Its keyframe was before the recording.
    order = [26, 14, 5, 6, 7, 20, 19, 13]
    assert [number_of(channel[n]) - 3 for n in order] == order


@pytest.mark.parametrize("order", "<>")
def test_points_obey_offsets_and_steps(tmp_path, order):
    names, formats = ["ring", "z", "intensity", "x", "y"], ["u2", "f4", "u1", "f8", "f4"]
    layout = {"names": names, "formats": [order + f for f in formats]}
    offsets = [0, 3, 8, 12, 24]
    points = np.zeros((2, 3), np.dtype(layout | {"offsets": offsets, "itemsize": 32}))
    for at, name in enumerate(["x", "y", "z", "intensity", "ring"]):
        points[name] = np.arange(6).reshape(2, 3) + 10 * at
    points["y"][0, 1] = np.nan
    described = zip(names, offsets, [4, 7, 2, 8, 7], strict=True)
    fields = {
        "fields": [{"name": n, "offset": o, "datatype": t, "count": 1} for n, o, t in described],
        "data": b"".join(row.tobytes() + bytes(8) for row in points),
    }
    fields |= {"height": 2, "width": 3, "point_step": 32, "row_step": 104}
    fields["is_bigendian"] = order == ">"
    none, lying = fields | {"width": 0, "data": b""}, fields | {"width": 2**30}
    channel = channel_of(tmp_path, "sensor_msgs/PointCloud2", fields, none, lying)
    assert channel.columns == ["x", "y", "z", "intensity", "ring"]
    assert channel[0].tolist() == [[n + 10 * at for at in range(5)] for n in (0, 2, 3, 4, 5)]
    assert channel[1].shape == (0, 5) and channel[2] is None


def test_a_scan_becomes_points_within_its_range(tmp_path):
    fields = {"angle_increment": np.pi / 2, "range_min": 0.1, "range_max": 9}
    channel = channel_of(tmp_path, "sensor_msgs/LaserScan", fields | {"ranges": [1, 2, np.inf, 20]})
    assert np.allclose(channel[0][:, :3], [[1, 0, 0], [0, 2, 0]], atol=1e-6)


def test_odometry_and_fixes_have_their_groups(tmp_path):
    moving = {"pose": {"pose": {"position": {"y": 2}}}, "twist": {"twist": {"angular": {"z": 3}}}}
    odometry = channel_of(tmp_path, "nav_msgs/Odometry", moving)
    assert list(odometry.groups) == ["position", "orientation", "velocity", "gyro"]
    assert odometry.select("position")[0][1] == 2 and odometry.select("gyro")[0][2] == 3
    assert odometry.metadata["velocity_frame"] == "body"
    fix = channel_of(tmp_path, "sensor_msgs/NavSatFix", {"latitude": 48.5, "altitude": 3})
    assert fix.select("gps")[0].tolist() == [48.5, 0, 3]
    assert fix.columns[3:] == ["status.status", "status.service", "position_covariance_type"]


@pytest.mark.parametrize("ros", [1, 2])
def test_joints_go_by_name(tmp_path, ros):
    states = [(["a", "b"], [1, 2]), (["b", "a"], [4, 3]), (["grip"], [5]), (["a", "b"], [6, 7])]
    fields = [{"name": names, "position": values} for names, values in states]
    channel = channel_of(tmp_path, "sensor_msgs/JointState", *fields, ros=ros)
    assert channel.columns == ["a.position", "b.position", "grip.position"]
    expected = [[1, 2, np.nan], [3, 4, np.nan], [np.nan, np.nan, 5], [6, 7, np.nan]]
    assert np.array_equal(channel.to_numpy(), expected, equal_nan=True)


@pytest.mark.parametrize("ros", [1, 2])
def test_any_other_message_is_its_numbers_however_its_length_varies(tmp_path, ros):
    fields = [{"side": n, "note": "x" * 3 * n, "speeds": [n, -n], "load": -n} for n in range(40)]
    fields[5]["speeds"] = [9]
    channel = channel_of(tmp_path, "acme/Wheel", *fields, ros=ros)
    assert channel.columns == ["side", "speeds.0", "speeds.1", "load"]
    expected = [[n, 9, np.nan, -n] if n == 5 else [n, n, -n, -n] for n in range(40)]
    assert np.array_equal(channel.to_numpy(), expected, equal_nan=True)


def test_a_header_need_not_come_first(tmp_path):
    sent = [Sent("/late", "acme/Late", START + MS, {"header": header(START), "value": 2})]
    assert hf.load(write_mcap(tmp_path / "a.mcap", sent)).start_ns == START


def test_messages_without_numbers_are_text(tmp_path):
    assert channel_of(tmp_path, "std_msgs/String", {"data": "行人"})[0] == "行人"
    entry = {"level": 30, "name": "node", "msg": "low battery"}
    assert channel_of(tmp_path, "rcl_interfaces/Log", entry)[0] == "WARN node: low battery"
    assert channel_of(tmp_path, "std_msgs/Empty", {}, ros=1)[0] == "{}"


@pytest.mark.parametrize("write", [write_bag, write_mcap])
def test_calibration_comes_from_camera_info_and_static_transforms(tmp_path, write):
    def link(parent, child, x):
        move = {"translation": {"x": x}, "rotation": {"w": 1}}
        return {"header": header(0, parent), "child_frame_id": child, "transform": move}

    links = [link("base", "mast", 1), link("mast", "/optical", 2), link("base", "imu", -4)]
    seen = {"header": header(START, "optical")}
    info = {"width": 12, "height": 8, "k": [10, 0, 5.5, 0, 20, 3.5, 0, 0, 1], "d": [0.1]}
    sent = [
        Sent("/tf_static", "tf2_msgs/TFMessage", START, {"transforms": links}),
        Sent("/cam/camera_info", "sensor_msgs/CameraInfo", START, seen | info),
        Sent("/cam/image_raw", "sensor_msgs/Image", START, seen | image(COLOUR, "rgb8")),
        *imu(2),
    ]
    channels = hf.load(write(tmp_path / "log", sent)).channels
    camera = channels["/cam/image_raw"]
    found = camera.metadata["calibration"]
    assert (found["rig"], found["size"], found["intrinsics"]) == ("base", [6, 4], [5, 10, 2.5, 1.5])
    assert hf.Hyperframe(channels).transform("/imu", "/cam/image_raw")[0, 3] == 7
    assert channels["/tf_static"].metadata["latched"] and camera.metadata["frame_id"] == "optical"


def test_foxglove_messages_in_json(tmp_path):
    def message(**fields):
        fields["timestamp"] = {"sec": START // 10**9, "nsec": 5}
        return json.dumps(fields, default=lambda data: base64.b64encode(data).decode()).encode()

    layout = [{"name": n, "offset": 4 * at, "type": 7} for at, n in enumerate("xyz")]
    pose = {"position": {"x": 10, "y": 0, "z": 0}, "orientation": {"x": 0, "y": 0, "z": 0, "w": 1}}
    cloud = message(point_stride=12, fields=layout, data=struct.pack("<3f", 1, 2, 3), pose=pose)
    topics = {
        "raw": ("foxglove.RawImage", b"", [message(**image(COLOUR, "rgb8"))]),
        "cloud": ("foxglove.PointCloud", b"", [cloud]),
        "scan": ("foxglove.LaserScan", b"", [message(start_angle=0, end_angle=1, ranges=[2, 2])]),
        "sparse": ("Own", b"", [b'{"a": 1}', b'{"b": {"c": true}}', b"{broken"]),
    }
    channels = hf.load(write_raw_mcap(tmp_path / "a.mcap", "json", topics)).channels
    assert np.array_equal(channels["raw"][0], COLOUR)
    assert channels["raw"].timestamps_ns[0] == START + 5
    assert channels["cloud"][0].tolist() == [[11, 2, 3]]
    assert channels["scan"][0][0].tolist() == [2, 0, 0, 0]
    expected = [[1, np.nan], [np.nan, 1], [np.nan, np.nan]]
    assert np.array_equal(channels["sparse"].to_numpy(), expected, equal_nan=True)


def test_protobuf_messages(tmp_path):
    files, kinds = descriptor_pb2.FileDescriptorSet(), descriptor_pb2.FieldDescriptorProto
    own = files.file.add(name="own.proto", package="foxglove", syntax="proto3")
    own.dependency.append("google/protobuf/timestamp.proto")
    timestamp_pb2.DESCRIPTOR.CopyToProto(files.file.add())
    members = {
        "CompressedImage": {"data": kinds.TYPE_BYTES, "format": kinds.TYPE_STRING},
        "LocationFix": dict.fromkeys(["latitude", "longitude", "altitude"], kinds.TYPE_DOUBLE),
    }
    for name, fields in members.items():
        kind = own.message_type.add(name=name)
        kind.field.add(name="timestamp", number=1, type_name=".google.protobuf.Timestamp")
        for number, (field, form) in enumerate(fields.items(), 2):
            kind.field.add(name=field, number=number, type=form)
    pool = descriptor_pool.DescriptorPool()
    for file in reversed(files.file):
        pool.Add(file)

    def topic(name, **fields):
        kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
        data = kind(timestamp={"seconds": START // 10**9, "nanos": 7}, **fields).SerializeToString()
        return name, files.SerializeToString(), [data]

    topics = {
        "camera": topic("foxglove.CompressedImage", data=imaging.encode(COLOUR), format="png"),
        "fix": topic("foxglove.LocationFix", longitude=8.5),
        "odd": ("foxglove.Absent", files.SerializeToString(), [b""]),
    }
    frame = hf.load(write_raw_mcap(tmp_path / "a.mcap", "protobuf", topics))
    assert np.array_equal(frame.channels["camera"][0], COLOUR)
    assert frame.channels["fix"].select("gps")[0].tolist() == [0, 8.5, 0]
    assert frame.start_ns == START + 7 and "odd was skipped" in said(frame)


def test_a_type_defined_in_idl(tmp_path):
    idl = "module acme { module msg { struct Level { double depth; int32 count; }; }; };"
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        text = f"{'=' * 80}\nIDL: acme/msg/Level\n{idl}\n"
        schema = writer.register_schema("acme/msg/Level", "ros2idl", text.encode())
        channel = writer.register_channel("/level", "cdr", schema)
        writer.add_message(channel, START, b"\0\1\0\0" + struct.pack("<di", 1.5, 7), START)
        writer.finish()
    assert hf.load(tmp_path / "a.mcap").channels["/level"][0].tolist() == [1.5, 7]
